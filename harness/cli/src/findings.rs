//! `wavediff list`, `show` and `emit`.

use std::collections::BTreeSet;
use std::io;
use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::Args;
use wavediff_engine::{Finding, Mode, Sighting, State, Store, emit};
use wavediff_isa::Chip;
use wavediff_llvm::Mc;

use crate::options::{Database, Format, Jobs, Llvm};
use crate::{Out, Status, print_json};

#[derive(Args)]
pub struct List {
    /// Print a Markdown table, with each input and what LLVM makes of it
    #[arg(long, conflicts_with = "json")]
    markdown: bool,
    #[command(flatten)]
    database: Database,
    #[command(flatten)]
    format: Format,
}

#[derive(Args)]
pub struct Show {
    /// A finding's id, the start of one, or its signature
    id: String,
    #[command(flatten)]
    database: Database,
    #[command(flatten)]
    format: Format,
}

#[derive(Args)]
pub struct Emit {
    /// The findings to write [default: all that are not ignored or fixed]
    #[arg(value_name = "ID")]
    ids: Vec<String>,
    /// The folder to write to
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    #[command(flatten)]
    llvm: Llvm,
    #[command(flatten)]
    jobs: Jobs,
    #[command(flatten)]
    database: Database,
    #[command(flatten)]
    format: Format,
}

fn open_findings(store: &Store) -> Result<Vec<Finding>> {
    let mut findings = store.findings()?;
    findings.retain(|finding| !matches!(finding.state, State::Ignored | State::Fixed));
    Ok(findings)
}

fn pick(findings: &[Finding], id: &str) -> Result<Finding> {
    let is_meant =
        |finding: &&Finding| finding.signature == id || finding.id.starts_with(&id.to_lowercase());
    match findings.iter().filter(is_meant).collect::<Vec<_>>()[..] {
        [only] => Ok(only.clone()),
        [] => bail!("no finding is '{id}'; `wavediff list` shows them"),
        _ => bail!("several findings start with '{id}'"),
    }
}

impl List {
    pub fn run(self, out: Out) -> Result<Status> {
        let findings = open_findings(&Store::open(&self.database.path)?)?;
        if self.markdown {
            print_markdown(out, &findings)?
        } else {
            print_list(out, &findings, self.format.json)?
        }
        Ok(Status::Done)
    }
}

fn print_markdown(out: Out, findings: &[Finding]) -> io::Result<()> {
    let code = |text: &str| format!("`{}`", text.replace('`', "'").replace('|', "\\|"));
    writeln!(
        out,
        "| ID | Severity | Blame | Signature | Chip | Input | LLVM |\n|---|---|---|---|---|---|---|"
    )?;
    findings.iter().try_for_each(|Finding { id, severity, blame, evidence, signature, target, input, details, .. }| {
 let [signature, input, theirs] = [signature, input, &details.theirs].map(|text| code(text));
 writeln!(out, "| {id} | {severity} | {blame} ({evidence}) | {signature} | {target} | {input} | {theirs} |")
 })
}

pub fn print_list(out: Out, findings: &[Finding], json: bool) -> io::Result<()> {
    if json {
        return findings.iter().try_for_each(|finding| print_json(out, finding));
    } else if findings.is_empty() {
        return writeln!(out, "No findings.");
    }
    writeln!(out, "ID        SEVERITY  BLAME     TARGET        HITS  SIGNATURE")?;
    findings.iter().try_for_each(
        |Finding { id, severity, blame, target, hits, signature, .. }| {
            writeln!(out, "{id}  {severity:8}  {blame:8}  {target:8}  {hits:8}  {signature}")
        },
    )
}

impl Show {
    pub fn run(self, out: Out) -> Result<Status> {
        let store = Store::open(&self.database.path)?;
        let finding = pick(&store.findings()?, &self.id)?;
        let sightings = store.sightings(&finding.signature)?;
        if self.format.json {
            let mut object = serde_json::to_value(&finding)?;
            object["reproduce"] = reproducer(&finding).into();
            object["sightings"] = serde_json::to_value(sightings)?;
            print_json(out, &object)?;
        } else {
            print_details(out, &finding)?;
            print_sightings(out, &sightings)?;
        }
        Ok(Status::Done)
    }
}

fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// A shell line that shows the fault with LLVM's tools alone.
fn reproducer(finding: &Finding) -> String {
    let is_plain =
        |word: &str| word.chars().all(|c| c.is_ascii_alphanumeric() || "+-=,_".contains(c));
    let join = |words: &[String]| {
        let words =
            words.iter().map(|word| if is_plain(word) { word.clone() } else { quoted(word) });
        words.collect::<Vec<_>>().join(" ")
    };
    let tool = format!("llvm-mc {}", join(&Mc::target_arguments(&finding.target, &finding.mattr)));
    let steps = match finding.mode {
        _ if !finding.details.command.is_empty() => join(&finding.details.command),
        Mode::Bytes if finding.details.theirs.starts_with("prints") => {
            format!("{tool} -disassemble | {tool} -show-encoding")
        }
        Mode::Bytes => format!("{tool} -disassemble"),
        _ => format!("{tool} -show-encoding"),
    };
    format!("printf '%s\\n' {} | {steps}", quoted(finding.input.trim_end()))
}

pub fn print_details(out: Out, finding: &Finding) -> io::Result<()> {
    let Finding { id, signature, kind, severity, blame, evidence, state, hits, details, .. } =
        finding;
    writeln!(out, "{id}  {signature}")?;
    let mut row = |label: &str, text: &str| {
        let labels = [label].into_iter().chain(std::iter::repeat(""));
        labels.zip(text.lines()).try_for_each(|(label, line)| writeln!(out, "  {label:12} {line}"))
    };
    row("Finding", &format!("{kind}, {severity} severity, {state}, {hits} hits"))?;
    row("Input", &finding.input)?;
    row("Target", format!("{} {}", finding.target, finding.mattr).trim_end())?;
    row("wavediff", &details.ours)?;
    row(&format!("LLVM {}", finding.llvm), &details.theirs)?;
    details.differing_fields.iter().try_for_each(|field| row("Differs in", field))?;
    row("Code", details.listing.as_deref().unwrap_or(""))?;
    row("Pass", details.pass.as_deref().unwrap_or(""))?;
    details.counterexample.iter().try_for_each(|example| row("Example", &example.to_string()))?;
    row("Simulator", details.behaviour.as_deref().unwrap_or(""))?;
    row("Blame", &format!("{blame}, by {evidence}. {}", details.reason))?;
    row("Affects", &details.extent)?;
    // Indenting the lines of a quoted program would change what is pasted.
    writeln!(out, "  {:12} {}", "Reproduce", reproducer(finding))
}

fn print_sightings(out: Out, sightings: &[Sighting]) -> io::Result<()> {
    let generation =
        |sighting: &Sighting| Chip::named(&sighting.target).map_or(u8::MAX, |chip| chip.generation);
    let release = |sighting: &Sighting| {
        (
            sighting.llvm.split('.').next().and_then(|major| major.parse::<u32>().ok()),
            sighting.llvm.clone(),
        )
    };
    let affected = || sightings.iter().filter(|sighting| sighting.is_affected);
    let span = |names: Vec<String>| match &names[..] {
        [first, .., last] => format!("{first} to {last}"),
        _ => names.concat(),
    };
    let generations: BTreeSet<u8> =
        affected().map(generation).filter(|&generation| generation != u8::MAX).collect();
    let generations: Vec<u8> = generations.into_iter().collect();
    let runs = generations
        .chunk_by(|a, b| a + 1 == *b)
        .map(|run| span(run.iter().map(|g| format!("GFX{g}")).collect()));
    let releases = span(
        affected()
            .map(release)
            .collect::<BTreeSet<_>>()
            .into_iter()
            .map(|(_, version)| version)
            .collect(),
    );
    writeln!(
        out,
        "  Seen on      {}",
        runs.chain([format!("LLVM {releases}")]).collect::<Vec<_>>().join(", ")
    )?;
    let chips: BTreeSet<_> =
        sightings.iter().map(|s| (generation(s), &s.target, &s.mattr)).collect();
    let columns: BTreeSet<_> = sightings.iter().map(release).collect();
    let header: String = columns.iter().map(|(_, version)| format!("{version:>10}")).collect();
    writeln!(out, "\n  {:28}{header}", "")?;
    for (_, chip, features) in chips {
        let cell = |(_, version): &(_, String)| {
            let sighting = sightings
                .iter()
                .find(|s| (&s.target, &s.mattr, &s.llvm) == (chip, features, version));
            format!(
                "{:>10}",
                sighting.map_or("-", |sighting| if sighting.is_affected { "bad" } else { "good" })
            )
        };
        writeln!(
            out,
            "  {:28}{}",
            format!("{chip} {features}"),
            columns.iter().map(cell).collect::<String>()
        )?;
    }
    Ok(())
}

impl Emit {
    pub fn run(self, out: Out) -> Result<Status> {
        let store = Store::open(&self.database.path)?;
        let findings = match self.ids.as_slice() {
            [] => open_findings(&store)?,
            ids => {
                let all = store.findings()?;
                ids.iter().map(|id| pick(&all, id)).collect::<Result<_>>()?
            }
        };
        let emitted = emit::emit(&findings, &self.llvm.or_all()?, &self.out, self.jobs.get())?;
        for test in &emitted {
            match &test.file {
                _ if self.format.json => print_json(out, test)?,
                Some(file) => writeln!(out, "{}  {}", file.display(), test.status)?,
                None => eprintln!("wavediff: no test for {}. {}", test.id, test.status),
            }
        }
        if !self.format.json {
            let written = emitted.iter().filter(|test| test.file.is_some()).count();
            writeln!(
                out,
                "\nWrote {written} of {} tests. With LLVM's tools on PATH, `lit {}` runs them.",
                emitted.len(),
                self.out.display()
            )?;
        }
        Ok(Status::Done)
    }
}
