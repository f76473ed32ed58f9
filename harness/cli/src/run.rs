//! `wavediff run`.

use std::time::{Duration, Instant, SystemTime};

use anyhow::{Result, bail};
use clap::Args;
use indicatif::{HumanCount, ProgressBar, ProgressStyle};
use wavediff_engine::campaign::{self, Plan, Summary};
use wavediff_engine::{DEFAULT_TARGETS, Detective, Error, Finding, Lane, Oracle, Store, survey};
use wavediff_llvm::Build;

use crate::options::{Database, Features, Format, Jobs, Llvm};
use crate::{Out, Status, findings, print_json};

#[derive(Args)]
pub struct Run {
    /// LLVM processor names [default: one of each generation]
    #[arg(long, value_name = "T", value_delimiter = ',')]
    target: Vec<String>,
    #[command(flatten)]
    features: Features,
    #[command(flatten)]
    llvm: Llvm,
    /// The lanes to run
    #[arg(long, value_name = "NAME", value_delimiter = ',', default_value = "asm,bytes", value_parser = lane)]
    lane: Vec<Lane>,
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
    #[arg(long, requires = "seed")]
    resume: bool,
    #[command(flatten)]
    jobs: Jobs,
    /// Do only share K of N, counting from 0
    #[arg(long, value_name = "K/N", value_parser = shard, requires = "seed")]
    shard: Option<(u64, u64)>,
    /// Exit with 1 if a finding is new to the database
    #[arg(long)]
    fail_on_new: bool,
    #[command(flatten)]
    database: Database,
    #[command(flatten)]
    format: Format,
}

fn lane(name: &str) -> Result<Lane> {
    name.trim().parse().or_else(|_| bail!("the lanes are asm and bytes"))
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
    pub fn run(mut self, out: Out) -> Result<Status> {
        let start = Instant::now();
        ctrlc::set_handler(wavediff_llvm::interrupt)?;
        self.lane.sort();
        self.lane.dedup();
        let builds = self.llvm.or_newest()?;
        let clock = SystemTime::UNIX_EPOCH.elapsed()?.as_micros() as u32;
        let mut plan = Plan {
            detectives: self.oracles(&builds)?.into_iter().map(Detective::new).collect(),
            lanes: self.lane.clone(),
            seed: self.seed.unwrap_or(clock.into()),
            time: self.time.or(self.cases.is_none().then_some(Duration::from_secs(60))),
            cases: self.cases,
            jobs: self.jobs.get(),
            shard: self.shard.unwrap_or((0, 1)),
            resumes: self.resume,
        };
        let mut store = Store::create(&self.database.path)?;
        let bar = ProgressBar::new_spinner()
            .with_style(ProgressStyle::with_template("{spinner} {elapsed:>3} {msg}")?);
        bar.enable_steady_tick(Duration::from_millis(200));
        let summary = campaign::run(&mut plan, &mut store, &|summary, new| {
            bar.set_message(tally(summary, start.elapsed().as_secs_f64()));
            new.inspect(|finding| {
                bar.println(format!("new {}  {}", finding.id, finding.signature))
            });
        })?;
        let seconds = start.elapsed().as_secs_f64();
        let mut findings = store.findings()?;
        findings.retain(|finding| summary.findings.contains(&finding.signature));
        bar.set_message("trying the new findings on other chips");
        let new: Vec<Finding> =
            findings.iter().filter(|f| summary.new.contains(&f.signature)).cloned().collect();
        let homes: Vec<&Oracle> =
            plan.detectives.iter().map(|detective| &detective.oracle).collect();
        match survey(&new, &homes, &builds, plan.jobs, &mut store) {
            Err(Error::Llvm(wavediff_llvm::Error::Interrupted)) => {}
            other => other?,
        }
        bar.finish_and_clear();
        findings::print_list(out, &findings, self.format.json)?;
        if self.format.json {
            print_json(
                out,
                &serde_json::json!({
                    "checked": summary.checked,
                    "seconds": seconds,
                    "findings": summary.findings.len(),
                    "new": summary.new.len(),
                    "held_back": summary.held_back,
                    "seed": plan.seed,
                    "interrupted": summary.was_interrupted,
                }),
            )?;
        } else {
            let ending = if summary.was_interrupted { "Interrupted" } else { "Done" };
            writeln!(
                out,
                "\n{ending} after {seconds:.1} s with seed {}: {}.",
                plan.seed,
                tally(&summary, seconds)
            )?;
            writeln!(
                out,
                "Stored in {}. Next: `wavediff show ID`, `wavediff emit --out DIR`.",
                self.database.path.display()
            )?;
        }
        Ok(Status::objection_if(self.fail_on_new && !summary.new.is_empty()))
    }

    /// A default chip that a build does not know is left out. A named one must be known to some build.
    fn oracles(&self, builds: &[Build]) -> Result<Vec<Oracle>> {
        let mut chips: Vec<&str> = self.target.iter().map(|chip| chip.trim()).collect();
        let is_named = !chips.is_empty();
        if !is_named {
            chips.extend(
                DEFAULT_TARGETS
                    .iter()
                    .filter(|chip| wavediff_isa::Target::new(chip, &self.features.mattr).is_ok()),
            );
        }
        if chips.is_empty() {
            wavediff_isa::Target::new(DEFAULT_TARGETS[0], &self.features.mattr)?;
        }
        let mut oracles = Vec::new();
        for chip in chips {
            let (before, mut unknown) = (oracles.len(), Vec::new());
            for build in builds {
                match Oracle::new(build, chip, &self.features.mattr) {
                    Err(error @ Error::Llvm(wavediff_llvm::Error::Unknown { .. })) => {
                        unknown.push(error)
                    }
                    oracle => oracles.push(oracle?),
                }
            }
            if is_named && oracles.len() == before {
                return Err(unknown.pop().expect("there is a build").into());
            }
            unknown.iter().for_each(|error| eprintln!("wavediff: {error}; leaving that out"));
        }
        if oracles.is_empty() {
            bail!("nothing is left to run");
        }
        Ok(oracles)
    }
}

fn tally(summary: &Summary, seconds: f64) -> String {
    let rate = HumanCount((summary.checked as f64 / seconds) as u64);
    format!(
        "{} checked, {rate}/s, {} findings, {} new",
        HumanCount(summary.checked),
        summary.findings.len(),
        summary.new.len()
    )
}
