//! `wavediff run`.

pub mod search;
mod setup;
pub mod summary;

use std::time::Instant;
use wavediff_core::corpus::Language;

use anyhow::Result;
use clap::Args;
use wavediff_core::{Error, Finding, Fuzzer};
use wavediff_engine::Store;
use wavediff_engine::causes::RootCause;
use wavediff_engine::recheck::survey;

use crate::options::{Database, Format, Llvm};
use crate::{Out, Status, print_json, table};
use search::Search;
use summary::{print_counts, progress};

/// With what follows them, they fill one screen.
const LISTED_CAUSES: usize = 15;

pub struct Setup {
    pub fuzzers: Vec<Box<dyn Fuzzer>>,
    /// What was asked for and cannot be run. A default chip that a build does not know is not.
    pub left_out: Vec<String>,
}

#[derive(Args)]
pub struct Run {
    #[command(flatten)]
    llvm: Llvm,
    #[command(flatten)]
    search: Search,
    /// Exit with 1 if a finding is new or back, and with 3 if some of the work was not done
    #[arg(long)]
    fail_on_new: bool,
    #[command(flatten)]
    database: Database,
    #[command(flatten)]
    format: Format,
}

impl Run {
    pub fn run(self, out: Out) -> Result<Status> {
        self.search.jobs.start()?;
        let start = Instant::now();
        ctrlc::set_handler(wavediff_llvm::interrupt)?;

        let builds = self.llvm.or_newest()?;
        let options = self.search.options()?;
        let plan = self.search.plan(self.search.set_up(&builds, &options)?, start)?;
        let mut store = Store::create(&self.database.path)?;
        let (summary, bar) = search::carry_out(&plan, &mut store, start)?;
        // A run of a number of cases must give the same when it is repeated.
        if let (Some(corpus), None) = (&options.corpus, plan.cases)
            && let Err(error) =
                corpus.add(&Language::Ir.file(), summary.novel_programs.iter().cloned())
        {
            note!("the corpus is not added to: {error}");
        }
        let seconds = start.elapsed().as_secs_f64();
        bar.set_message("trying the new findings on other chips");
        let mut new: Vec<Finding> = store.findings()?;
        new.retain(|finding| summary.new.contains(&finding.signature));
        match survey(&new, &builds, &options, &mut store) {
            Err(Error::Llvm(
                wavediff_llvm::Error::Interrupted | wavediff_llvm::Error::Killed(_),
            )) => {}
            other => other?,
        }
        bar.finish_and_clear();
        let mut entries = store.entries()?;
        entries.retain(|entry| summary.findings.contains(&entry.finding.signature));
        let causes = RootCause::all(&entries).count();
        match self.format.json {
            true => table::print_findings(out, &entries, true)?,
            false => table::print_causes(out, &entries, LISTED_CAUSES, true)?,
        }
        let matched =
            |index| summary.suppressed.iter().filter(|(by, _)| *by == index).count() as u64;
        let counts: Vec<u64> = (0..plan.suppressions.len()).map(matched).collect();
        let stale = self.search.suppressions.report(&plan.suppressions, &counts, &builds);
        let shortfalls = summary.shortfalls();
        if self.format.json {
            print_json(
                out,
                &serde_json::json!({
                    "checked": summary.checked,
                    "seconds": seconds,
                    "findings": summary.findings.len(),
                    "causes": causes,
                    "new": summary.new.len(),
                    "held_back": summary.held_back,
                    "unsupported": summary.unsupported,
                    "counts": summary.counts,
                    "suppressed": summary.suppressed.len(),
                    "stale_suppressions": stale,
                    "seed": plan.seed,
                    "interrupted": summary.was_interrupted,
                    "lanes": summary.streams, "incomplete": shortfalls,
                }),
            )?;
        } else {
            print_counts(out, &summary, !self.search.lane.is_empty())?;
            let ending = if summary.was_interrupted { "Interrupted" } else { "Done" };
            writeln!(
                out,
                "{ending} after {seconds:.1} s with seed {}: {}, from {causes} causes.",
                plan.seed,
                progress(&summary, seconds)
            )?;
            writeln!(
                out,
                "Stored in {}. Next: `wavediff show ID`, `wavediff emit --out DIR`.",
                self.database.path.display()
            )?;
        }
        if self.fail_on_new {
            return Ok(Status::of_gate(!summary.new.is_empty(), &shortfalls));
        }
        // Ctrl-C is the usual way to end a run.
        Ok(Status::of(
            false,
            summary.checked == 0 && !shortfalls.is_empty() && !summary.was_interrupted,
        ))
    }
}
