//! `wavediff run`.

mod setup;
mod summary;

use std::path::PathBuf;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Result, bail};
use clap::Args;
use indicatif::{ProgressBar, ProgressStyle};
use wavediff_core::corpus::Corpus;
use wavediff_core::{Error, Finding, LaneSpec, Options};
use wavediff_engine::Store;
use wavediff_engine::campaign::{self, Plan};
use wavediff_engine::recheck::survey;

use crate::options::{Database, Features, Format, Jobs, Llvm, Steering, lane};
use crate::suppressions::Suppressions;
use crate::{Out, Status, list, print_json};
use setup::Setup;
use summary::{print_counts, progress};

#[derive(Args)]
pub struct Run {
    /// LLVM processor names [default: one of each generation]
    #[arg(long, value_name = "T", value_delimiter = ',')]
    target: Vec<String>,
    #[command(flatten)]
    features: Features,
    #[command(flatten)]
    llvm: Llvm,
    /// asm, bytes, exec, codegen, mir or ptx [default: all that fit]
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = lane)]
    lane: Vec<&'static LaneSpec>,
    #[command(flatten)]
    steering: Steering,
    /// Also mutate the cases that `mine` put in this folder
    #[arg(long, value_name = "DIR")]
    corpus: Option<PathBuf>,
    /// How long to go on, such as 30s or 2h [default: 60s, unless --cases is given]
    #[arg(long, value_parser = duration)]
    time: Option<Duration>,
    /// How many cases to generate, over all shards
    #[arg(long, value_name = "N")]
    cases: Option<u64>,
    /// Decides the cases [default: from the clock]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Skip the work that the database has as done for this seed
    #[arg(long, requires = "seed", conflicts_with = "subject")]
    resume: bool,
    #[command(flatten)]
    jobs: Jobs,
    /// Do only share K of N, counting from 0
    #[arg(long, value_name = "K/N", value_parser = shard, requires = "seed")]
    shard: Option<(u64, u64)>,
    #[command(flatten)]
    suppressions: Suppressions,
    /// Exit with 1 if a finding is new or back, and with 3 if some of the work was not done
    #[arg(long)]
    fail_on_new: bool,
    #[command(flatten)]
    database: Database,
    #[command(flatten)]
    format: Format,
}

/// A bare number is in seconds.
fn duration(text: &str) -> Result<Duration> {
    Ok(text.parse().map(Duration::from_secs).or_else(|_| humantime::parse_duration(text))?)
}

fn shard(text: &str) -> Result<(u64, u64)> {
    match text.split_once('/').map(|(k, n)| (k.parse(), n.parse())) {
        Some((Ok(k), Ok(n))) if k < n => Ok((k, n)),
        _ => bail!("write K/N with K from 0 to N-1"),
    }
}

impl Run {
    pub fn run(self, out: Out) -> Result<Status> {
        self.jobs.start()?;
        let start = Instant::now();
        ctrlc::set_handler(wavediff_llvm::interrupt)?;

        let builds = self.llvm.or_newest()?;
        let clock = SystemTime::UNIX_EPOCH.elapsed()?.as_micros() as u32;
        let options = Options {
            corpus: self.corpus.as_deref().map(Corpus::open).transpose()?,
            ..self.steering.options()
        };
        let Setup { fuzzers, left_out } = self.set_up(&builds, &options)?;
        let plan = Plan {
            fuzzers,
            left_out,
            seed: self.seed.unwrap_or(clock.into()),
            time: self.time.or(self.cases.is_none().then_some(Duration::from_secs(60))),
            cases: self.cases,
            jobs: self.jobs.get(),
            shard: self.shard.unwrap_or((0, 1)),
            resumes: self.resume,
            suppressions: self.suppressions.read()?,
        };
        let mut store = Store::create(&self.database.path)?;
        let bar = ProgressBar::new_spinner()
            .with_style(ProgressStyle::with_template("{spinner} {elapsed:>3} {msg}")?);
        bar.enable_steady_tick(Duration::from_millis(200));
        let summary = campaign::run(&plan, &mut store, &|summary, new| {
            bar.set_message(progress(summary, start.elapsed().as_secs_f64()));
            new.inspect(|finding| {
                bar.println(format!("new {}  {}", finding.id, finding.signature))
            });
        })?;
        let seconds = start.elapsed().as_secs_f64();
        let mut entries = store.entries()?;
        entries.retain(|entry| summary.findings.contains(&entry.finding.signature));
        bar.set_message("trying the new findings on other chips");
        let findings = entries.iter().map(|entry| &entry.finding);
        let new: Vec<Finding> =
            findings.filter(|f| summary.new.contains(&f.signature)).cloned().collect();
        match survey(&new, &builds, &options, &mut store) {
            Err(Error::Llvm(
                wavediff_llvm::Error::Interrupted | wavediff_llvm::Error::Killed(_),
            )) => {}
            other => other?,
        }
        bar.finish_and_clear();
        list::print_list(out, &entries, self.format.json)?;
        let matched =
            |index| summary.suppressed.iter().filter(|(by, _)| *by == index).count() as u64;
        let counts: Vec<u64> = (0..plan.suppressions.len()).map(matched).collect();
        let stale = self.suppressions.report(&plan.suppressions, &counts, &builds);
        let shortfalls = summary.shortfalls();
        if self.format.json {
            print_json(
                out,
                &serde_json::json!({
                    "checked": summary.checked,
                    "seconds": seconds,
                    "findings": summary.findings.len(),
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
            print_counts(out, &summary)?;
            let ending = if summary.was_interrupted { "Interrupted" } else { "Done" };
            writeln!(
                out,
                "\n{ending} after {seconds:.1} s with seed {}: {}.",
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
