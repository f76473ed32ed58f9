//! A finding in the words that people pass on: a line to paste, a table of release by chip, and a
//! draft of a bug report.

use std::collections::BTreeSet;

use wavediff_isa::Chip;
use wavediff_llvm::Mc;

use crate::lanes;

use wavediff_core::release_order;
use wavediff_core::{Blame, Expectation, Finding, Mode, Reproducer, Sighting, Tool};

fn quoted(text: &str) -> String {
    shlex::Quoter::new().allow_nul(true).quote(text).unwrap_or_default().into_owned()
}

/// A command as a shell reads it.
fn join(words: &[String]) -> String {
    let is_plain =
        |word: &str| word.chars().all(|c| c.is_ascii_alphanumeric() || "+-=,_".contains(c));
    let words = words.iter().map(|word| if is_plain(word) { word.clone() } else { quoted(word) });
    words.collect::<Vec<_>>().join(" ")
}

/// A shell line that shows the fault with LLVM's tools or the subject alone.
pub fn reproducer(finding: &Finding) -> String {
    let tool = format!("llvm-mc {}", join(&Mc::target_arguments(&finding.target, &finding.mattr)));
    let (input, steps) = match (finding.reproducer(), finding.mode) {
        (Reproducer::FuzzInput { command }, _) => {
            let escapes = quoted(&finding.input.replace("0x", r"\x").replace(',', ""));
            return format!("printf {escapes} > input && {} input", join(command));
        }
        (Reproducer::Subject(subject), _) => (&*subject.requests, join(&subject.command)),
        (Reproducer::Program(program), _) => (finding.program(), join(&program.command)),
        (Reproducer::Instruction(instruction), Mode::Bytes) if instruction.is_round_trip => {
            (&*finding.input, format!("{tool} -disassemble | {tool} -show-encoding"))
        }
        (Reproducer::Instruction(_), Mode::Bytes) => {
            (&*finding.input, format!("{tool} -disassemble"))
        }
        (Reproducer::Instruction(_), _) => (&*finding.input, format!("{tool} -show-encoding")),
    };
    format!("printf '%s\\n' {} | {steps}", quoted(input.trim_end()))
}

/// Where a finding shows.
pub struct Matrix {
    /// The oldest first.
    pub releases: Vec<String>,
    /// Each chip with its features, and for each release whether it is affected, if it was tried.
    pub rows: Vec<(String, Vec<Option<bool>>)>,
    /// Such as `GFX6 to GFX11, LLVM 13.0.1 to 22.1.8`.
    pub summary: String,
}

impl Matrix {
    pub fn of(sightings: &[Sighting]) -> Matrix {
        let generation = |s: &Sighting| Chip::named(&s.target).map(|chip| chip.generation);
        let releases_of = |sightings: &mut dyn Iterator<Item = &Sighting>| {
            let sorted: BTreeSet<_> =
                sightings.map(|s| (release_order(&s.llvm), &s.llvm)).collect();
            sorted.into_iter().map(|(_, version)| version.clone()).collect::<Vec<_>>()
        };
        let span = |names: Vec<String>| match &names[..] {
            [first, .., last] => format!("{first} to {last}"),
            _ => names.concat(),
        };
        let affected = || sightings.iter().filter(|sighting| sighting.is_affected);
        let generations =
            Vec::from_iter(affected().filter_map(generation).collect::<BTreeSet<_>>());
        let runs = generations
            .chunk_by(|a, b| a + 1 == *b)
            .map(|run| span(run.iter().map(|g| format!("GFX{g}")).collect()));
        let llvm = format!("LLVM {}", span(releases_of(&mut affected())));
        let releases = releases_of(&mut sightings.iter());
        let chips: BTreeSet<_> = sightings
            .iter()
            .map(|s| (generation(s).unwrap_or(u8::MAX), &s.target, &s.mattr))
            .collect();
        let row = |(_, chip, features): (u8, &String, &String)| {
            let cell = |version| {
                let is_it =
                    |s: &&Sighting| (&s.target, &s.mattr, &s.llvm) == (chip, features, version);
                sightings.iter().find(is_it).map(|sighting| sighting.is_affected)
            };
            (format!("{chip} {features}").trim_end().into(), releases.iter().map(cell).collect())
        };
        let rows = chips.into_iter().map(row).collect();
        Matrix { releases, rows, summary: runs.chain([llvm]).collect::<Vec<_>>().join(", ") }
    }

    pub fn word(cell: Option<bool>) -> &'static str {
        cell.map_or("-", |is_affected| if is_affected { "bad" } else { "good" })
    }
}

/// A fence that no run of backticks in the text can close.
fn code_block(language: &str, text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(3.max(longest + 1));
    format!("{fence}{language}\n{}\n{fence}", text.trim_end())
}

/// Text for a cell of a Markdown table, in which markup, links and mentions stay text.
pub fn code_cell(text: &str) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control());
    let one_line = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
    let safe = one_line.replace('`', "'").replace('|', "\\|");
    if safe.is_empty() { safe } else { format!("`{safe}`") }
}

/// A report for LLVM's tracker, in Markdown, with its title on the first line.
pub fn issue(finding: &Finding, sightings: &[Sighting], has_assertions: bool) -> String {
    let (details, own) = (&finding.details, finding.reproducer());
    let (backend, tool) = lanes::named(&finding.lane)
        .map_or(("AMDGPU", Tool::LlvmMc), |lane| (lane.backend, lane.tool));
    let layer = if tool == Tool::LlvmMc { "[MC]" } else { "" };
    let assertions = if has_assertions { "with" } else { "without" };
    let file = format!("reduced.{}", finding.mode.extension());
    let (language, command) = match (own.program(), finding.mode) {
        (Some(program), Mode::Asm) => ("asm", format!("{} < {file}", join(&program.command))),
        (Some(program), mode) => (
            if mode == Mode::Mir { "yaml" } else { "llvm" },
            format!("{} < {file}", join(&program.command)),
        ),
        (None, _) => ("asm", reproducer(finding)),
    };
    let mut parts = vec![
        format!("# [{backend}]{layer} {}", finding.title()),
        format!(
            "With LLVM {}, built {assertions} assertions, on {}:",
            finding.llvm, finding.target
        ),
        code_block(language, finding.program()),
        code_block("sh", &command),
        "## Actual".into(),
        format!("LLVM {}.", details.theirs),
    ];
    let example = own.counterexample();
    parts.extend(
        example.map(|example| format!("With `{}`, it gives `{}`.", example.input, example.actual)),
    );
    if !own.diagnostics().is_empty() {
        parts.push(code_block("", &own.diagnostics().join("\n")));
    }
    match (own.pass().zip(own.diff()), own.listing()) {
        (Some((pass, diff)), _) => {
            parts.extend([format!("`{pass}` changes this:"), code_block("diff", diff)])
        }
        (None, listing) => parts.extend(listing.map(|listing| code_block("asm", listing))),
    }
    parts.push("## Expected".into());
    parts.push(match (example, own.instruction().map(|own| &own.expectation)) {
        (Some(example), _) => format!("`{}`.", example.expected),
        (_, Some(Expectation::Encoding(bytes))) if finding.mode == Mode::Bytes => {
            format!("Text that assembles to `[{bytes}]`.")
        }
        (_, Some(Expectation::Encoding(bytes))) => format!("The encoding `[{bytes}]`."),
        (_, Some(Expectation::Refusal)) => "The input is refused with a diagnostic.".into(),
        (_, Some(Expectation::Lawful)) => {
            "A diagnostic, or output that reads back as the input.".into()
        }
        (_, None) if own.unguarded().is_some() => format!("It emits {}.", details.ours),
        (_, None) => "The program compiles to code that does what it says.".into(),
    });
    parts.push(details.reason.clone());
    parts.extend(own.behaviour().map(|behaviour| format!("In simulation, {behaviour}.")));
    parts.push("## Affected".into());
    parts
        .extend((!details.extent.is_empty()).then(|| format!("It shows with {}.", details.extent)));
    let Matrix { releases, rows, .. } = Matrix::of(sightings);
    let mut table =
        format!("| | {} |\n|---|{}", releases.join(" | "), "---|".repeat(releases.len()));
    for (chip, cells) in rows {
        let cells: Vec<_> = cells.into_iter().map(Matrix::word).collect();
        table += &format!("\n| {chip} | {} |", cells.join(" | "));
    }
    parts.push(table);
    let doubt = match finding.blame {
        Blame::Llvm => "",
        _ => " The evidence does not settle that the fault is LLVM's.",
    };
    parts.push(format!(
        "Found by differential fuzzing with wavediff, and not confirmed on hardware.{doubt}"
    ));
    parts.join("\n\n") + "\n"
}
