//! `wavediff diff`.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::Result;
use clap::Args;
use wavediff_core::{Finding, Options};
use wavediff_engine::causes::{self, RootCause};
use wavediff_engine::diff::{Change, Changes, changes};
use wavediff_engine::suppression::Suppression;
use wavediff_engine::{Entry, Store};
use wavediff_llvm::Build;

use crate::check::Examination;
use crate::options::Format;
use crate::run::Setup;
use crate::run::search::{self, Search};
use crate::run::summary::print_counts;
use crate::{Out, Status, print_json, table};

#[derive(Args)]
pub struct Diff {
    /// The build to compare with: a major version, a bin folder or a path to llvm-mc
    old: String,
    /// The build to judge
    new: String,
    /// Files or folders to send to both, as `check` reads them [default: generated cases]
    #[arg(value_name = "PATH", conflicts_with_all = ["lane", "only",  "corpus", "time", "cases", "shard"])]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    search: Search,
    /// Store what is broken in this database, for `show` and `emit`
    #[arg(long, value_name = "FILE")]
    db: Option<PathBuf>,
    #[command(flatten)]
    format: Format,
}

/// The findings of either build, and why there may be others.
#[derive(Default)]
struct Candidates {
    findings: Vec<Finding>,
    shortfalls: Vec<String>,
}

impl Diff {
    pub fn run(self, out: Out) -> Result<Status> {
        self.search.jobs.start()?;
        let builds = [Build::find(self.old.trim())?, Build::find(self.new.trim())?];
        let (options, suppressions) = (self.search.options()?, self.search.suppressions.read()?);
        let mut store = self.db.as_deref().map(Store::create).transpose()?;
        let Candidates { mut findings, shortfalls } = match self.paths.is_empty() {
            true => self.generated(out, &builds, &options)?,
            false => self.given(&builds, &options)?,
        };
        findings
            .retain(|own| Suppression::find(&suppressions, &own.signature, &own.llvm).is_none());
        let Changes { findings, undecided } = changes(&findings, &builds, &options)?;
        if let Some((store, broken)) = store.as_mut().zip(findings.get(&Change::Broken)) {
            store.save_alone(broken, &builds[1])?;
        }
        let mut counts = [0; 2];
        for (change, findings) in findings {
            let entries = causes::rank(findings.into_iter().map(Entry::from).collect());
            counts[change as usize] = RootCause::all(&entries).count();
            self.print(out, change, &entries)?;
        }
        let [broken, fixed] = counts;
        if !self.format.json {
            writeln!(out, "\nFrom {} to {}: {broken} broken, {fixed} fixed.", self.old, self.new)?;
        }
        if !undecided.is_empty() {
            let names: String =
                undecided.iter().take(5).map(|signature| format!("\n  {signature}")).collect();
            note!(
                "{} findings are left out, as the other build lacks the instruction or has another fault there:{names}",
                undecided.len()
            );
        }
        shortfalls.iter().for_each(|why| note!("{why}"));
        Ok(Status::of(broken > 0, !shortfalls.is_empty()))
    }

    fn print(&self, out: Out, change: Change, entries: &[Entry]) -> Result<()> {
        if self.format.json {
            for entry in entries {
                let mut object = serde_json::to_value(entry)?;
                object["change"] = change.to_string().into();
                print_json(out, &object)?;
            }
            return Ok(());
        }
        writeln!(
            out,
            "\n{} in {}:",
            if change == Change::Broken { "Broken" } else { "Fixed" },
            self.new
        )?;
        let mut rows = Vec::new();
        for cause in RootCause::all(entries) {
            let Entry { finding, standing, .. } = cause.lead();
            let input =
                if finding.input.contains('\n') { &finding.signature } else { &finding.input };
            rows.push(vec![
                finding.id.clone(),
                finding.severity.to_string(),
                finding.target.clone(),
                standing.title.clone(),
            ]);
            rows.push([String::new(), String::new(), String::new(), format!("  {input}")].into());
        }
        Ok(table::print_columns(out, &rows)?)
    }

    /// Each lane runs under both builds, and spends no time on the faults that they share.
    fn generated(
        &self,
        out: Out,
        [old, new]: &[Build; 2],
        options: &Options,
    ) -> Result<Candidates> {
        let start = Instant::now();
        ctrlc::set_handler(wavediff_llvm::interrupt)?;
        let set_up = |build| self.search.set_up(std::slice::from_ref(build), options);
        let (old, new, mut fuzzers) = (set_up(old)?, set_up(new)?, Vec::new());
        for own in &new.fuzzers {
            let place = (own.lane(), &own.target().chip);
            if let Some(other) =
                old.fuzzers.iter().find(|other| (other.lane(), &other.target().chip) == place)
            {
                fuzzers.extend([own.against(&**other), other.against(&**own)]);
            }
        }
        anyhow::ensure!(!fuzzers.is_empty(), "the builds have no lane and chip in common");
        let mut plan = self
            .search
            .plan(Setup { fuzzers, left_out: [old.left_out, new.left_out].concat() }, start)?;
        // Both builds get that many.
        plan.cases = plan.cases.map(|cases| cases.saturating_mul(2));
        let file = wavediff_llvm::scratch_file()?;
        let mut store = Store::create(file.path())?;
        let (mut summary, bar) = search::carry_out(&plan, &mut store, start)?;
        bar.finish_and_clear();
        wavediff_llvm::resume();
        if !self.format.json {
            print_counts(out, &summary, false)?;
        }
        // A minute is too short for every chip. It is enough that each lane has run.
        let reached: BTreeSet<_> =
            summary.streams.iter().filter(|own| own.reached).map(|own| own.lane).collect();
        summary.streams.retain(|own| {
            own.reached || !reached.contains(own.lane) || !self.search.target.is_empty()
        });
        let mut findings = Vec::new();
        for finding in store.findings()? {
            findings.extend(store.as_seen(&finding)?.into_iter().map(|(own, ..)| own));
        }
        Ok(Candidates { findings, shortfalls: summary.shortfalls() })
    }

    fn given(&self, builds: &[Build; 2], options: &Options) -> Result<Candidates> {
        let named = self.search.target.iter().map(|chip| Some(chip.trim()));
        let mut candidates = Candidates::default();
        for target in named.chain(self.search.target.is_empty().then_some(None)) {
            let examination = Examination {
                target,
                features: &self.search.features.mattr,
                options,
                paths: &self.paths,
            };
            for build in builds {
                let (findings, unjudged) = examination.findings_under(build)?;
                candidates.findings.extend(findings);
                candidates.shortfalls.extend(unjudged);
            }
        }
        candidates.shortfalls.dedup();
        Ok(candidates)
    }
}
