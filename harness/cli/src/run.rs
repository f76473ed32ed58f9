//! `wavediff run`.

use std::path::PathBuf;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Result, bail};
use clap::Args;
use indicatif::{HumanCount, ProgressBar, ProgressStyle};
use wavediff_engine::campaign::{self, Plan, Summary};
use wavediff_engine::lanes::{self, DEFAULT_TARGETS};
use wavediff_engine::survey::survey;
use wavediff_engine::{Error, Examiner, Finding, Lane, Options, Place, Store, in_parallel};
use wavediff_isa::Target;
use wavediff_llvm::Build;

use crate::options::{Database, Features, Format, Jobs, Llvm, Steering, keyword};
use crate::suppressions::Suppressions;
use crate::{Out, Status, list, print_json};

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
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = keyword::<Lane>)]
    lane: Vec<Lane>,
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
    /// Exit with 1 if a finding is new to the database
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
    pub fn run(mut self, out: Out) -> Result<Status> {
        let start = Instant::now();
        ctrlc::set_handler(wavediff_llvm::interrupt)?;
        self.lane.sort();
        self.lane.dedup();
        let builds = self.llvm.or_newest()?;
        let clock = SystemTime::UNIX_EPOCH.elapsed()?.as_micros() as u32;
        let options = Options { corpus: self.corpus.clone(), ..self.steering.options() };
        let plan = Plan {
            examiners: self.examiners(&builds, &options)?,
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
            bar.set_message(tally(summary, start.elapsed().as_secs_f64()));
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
        match survey(&new, &builds, &options, plan.jobs, &mut store) {
            Err(Error::Llvm(wavediff_llvm::Error::Interrupted)) => {}
            other => other?,
        }
        bar.finish_and_clear();
        list::print_list(out, &entries, self.format.json)?;
        let matched =
            |index| summary.suppressed.iter().filter(|(by, _)| *by == index).count() as u64;
        let counts: Vec<u64> = (0..plan.suppressions.len()).map(matched).collect();
        let stale = self.suppressions.report(&plan.suppressions, &counts, &builds);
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
                }),
            )?;
        } else {
            print_counts(out, &summary)?;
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
    fn examiners(&self, builds: &[Build], options: &Options) -> Result<Vec<Box<dyn Examiner>>> {
        let features = &self.features.mattr;
        let lanes = if self.lane.is_empty() { options.default_lanes() } else { &self.lane };
        let fits = |chip: &str| lanes.iter().any(|lane| lane.fits(chip));
        let mut chips: Vec<String> = self.target.iter().map(|t| t.trim().to_lowercase()).collect();
        let is_named = !chips.is_empty();
        if !is_named {
            let has_features =
                |chip: &&str| features.is_empty() || Target::new(chip, features).is_ok();
            chips.extend(DEFAULT_TARGETS.into_iter().filter(has_features).map(String::from));
            if chips.is_empty() {
                Target::new(DEFAULT_TARGETS[0], features)?;
            }
            chips.retain(|chip| fits(chip));
        }
        let places: Vec<Place> = chips
            .iter()
            .flat_map(|chip| builds.iter().map(move |build| Place::new(build, chip, features)))
            .collect();
        let lacks_llc = |build: &Build| self.lane.is_empty() && build.tool("llc").is_err();
        for build in builds.iter().filter(|build| lacks_llc(build)) {
            eprintln!(
                "wavediff: LLVM {} has no llc; leaving out the lanes that need it",
                build.version
            );
        }
        let set_up = |place: &Place| {
            let mut lanes = lanes.to_vec();
            lanes.retain(|lane| !(lane.needs_llc() && lacks_llc(&place.build)));
            lanes::examiners(place, &lanes, options)
        };
        let mut results = in_parallel(&places, self.jobs.get(), set_up).into_iter();
        let mut examiners = Vec::new();
        for chip in &chips {
            if !fits(chip) {
                bail!(
                    "none of these lanes is for '{chip}'; ptx is for sm_NN, asm and bytes for any gfx chip, and the others for those that we have tables for"
                );
            }
            let (before, mut unknown) = (examiners.len(), Vec::new());
            for result in results.by_ref().take(builds.len()) {
                match result {
                    Err(
                        error @ Error::Llvm(
                            wavediff_llvm::Error::Unknown { .. }
                            | wavediff_llvm::Error::Unserved(_),
                        ),
                    ) => unknown.push(error),
                    result => examiners.extend(result?),
                }
            }
            if is_named
                && examiners.len() == before
                && let Some(error) = unknown.pop()
            {
                return Err(error.into());
            }
            unknown.iter().for_each(|error| eprintln!("wavediff: {error}; leaving that out"));
        }
        if examiners.is_empty() {
            bail!("nothing is left to run");
        }
        Ok(interleaved(examiners, |examiner| examiner.lane()))
    }
}

/// The lanes take turns, each starting at another chip. A short run does not get through one round
/// of all streams, and so still meets every lane and every chip.
fn interleaved<T>(streams: Vec<T>, lane_of: impl Fn(&T) -> Lane) -> Vec<T> {
    let lanes: Vec<Lane> = streams.iter().map(lane_of).collect();
    let turn = |index: usize| {
        let lane = lanes[index];
        let count = |lanes: &[Lane]| lanes.iter().filter(|&&other| other == lane).count();
        let (position, total) = (count(&lanes[..index]), count(&lanes));
        ((position + lane as usize * total * 2 / 3) % total, lane)
    };
    let mut numbered: Vec<_> = streams.into_iter().enumerate().collect();
    numbered.sort_by_cached_key(|(index, _)| turn(*index));
    numbered.into_iter().map(|(_, stream)| stream).collect()
}

fn print_counts(out: Out, summary: &Summary) -> std::io::Result<()> {
    let mut reasons: Vec<_> = summary.unsupported.iter().collect();
    reasons.sort_by_key(|(_, count)| std::cmp::Reverse(**count));
    for (reason, count) in reasons.iter().take(5) {
        eprintln!("wavediff: {count} cases were not judged: {reason}");
    }
    if !summary.counts.is_empty() {
        writeln!(out)?;
    }
    summary.counts.iter().try_for_each(|(label, count)| writeln!(out, "{count:10}  {label}"))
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

#[cfg(test)]
mod tests {
    use super::Lane::{Asm, Bytes, Ptx};

    #[test]
    fn the_first_turns_meet_every_lane_on_different_chips() {
        let mut streams: Vec<_> = (0..3).flat_map(|chip| [(Asm, chip), (Bytes, chip)]).collect();
        streams.push((Ptx, 3));
        let turns = super::interleaved(streams, |(lane, _)| *lane);
        assert_eq!((&turns[..3], turns.len()), (&[(Asm, 0), (Bytes, 1), (Ptx, 3)][..], 7));
    }
}
