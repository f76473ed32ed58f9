//! `wavediff emit`.

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use clap::Args;
use wavediff_core::DEFAULT_TARGETS;
use wavediff_core::corpus::Corpus;
use wavediff_core::{Blame, Finding, State, triple::Triple};
use wavediff_engine::Entry;
use wavediff_engine::Store;
use wavediff_engine::emit::{EmitConfig, TestTools};
use wavediff_isa::Target;

use crate::options::{Database, Features, Format, Jobs, Llvm};
use crate::selection::{named_or, pick};
use crate::{Out, Status, print_json};

#[derive(Args)]
pub struct Emit {
    /// The causes or findings to write [default: all that are not ignored or fixed]
    #[arg(value_name = "ID")]
    ids: Vec<String>,
    /// The folder to write to
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Write a test for each finding of a cause, and not only for the worst
    #[arg(long)]
    all: bool,
    /// Use the folders of llvm/test, and one file for each generation and encoding. Crashes stay apart
    #[arg(long)]
    group: bool,
    /// amdgcn writes `-triple=amdgcn -mcpu=gfx1250`; amdgpu writes `-triple=amdgpu12.50`
    #[arg(long, value_name = "NAME", default_value = "amdgcn", value_parser = triple)]
    triple: Triple,
    /// Write passing tests for the faults of ours that have been fixed
    #[arg(long, conflicts_with = "group")]
    ours: bool,
    /// Write passing tests for what the corpus does not cover, in place of findings
    #[arg(long, conflicts_with_all = ["ids", "ours"])]
    gaps: bool,
    /// With --gaps: the suite, as `mine` stored it
    #[arg(long, value_name = "DIR", requires = "gaps")]
    corpus: Option<PathBuf>,
    /// With --gaps: LLVM processor names [default: one of each generation]
    #[arg(long, value_name = "T", value_delimiter = ',', requires = "gaps")]
    target: Vec<String>,
    #[command(flatten)]
    features: Features,
    #[command(flatten)]
    llvm: Llvm,
    #[command(flatten)]
    jobs: Jobs,
    #[command(flatten)]
    database: Database,
    #[command(flatten)]
    format: Format,
}

fn triple(name: &str) -> Result<Triple> {
    name.parse().or_else(|_| bail!("the spellings are amdgcn and amdgpu"))
}

impl Emit {
    pub fn run(self, out: Out) -> Result<Status> {
        self.jobs.start()?;
        ensure!(self.gaps || self.features.mattr.is_empty(), "--mattr needs --gaps");
        let only_passes = self.gaps || self.ours;
        let builds = if only_passes { self.llvm.or_newest()? } else { self.llvm.or_all()? };
        let config = EmitConfig {
            tools: TestTools::new(builds)?,
            folder: self.out.clone(),
            triple: self.triple,
            is_grouped: self.group,
        };
        let (summary, is_incomplete) = if self.gaps {
            (self.gaps(out, &config)?, false)
        } else {
            self.findings(out, &config)?
        };
        if !self.format.json {
            let folder = self.out.display();
            writeln!(out, "\n{summary} With LLVM's tools on PATH, `lit {folder}` runs them.")?;
        }
        Ok(Status::of(false, is_incomplete))
    }

    /// Also says whether a finding that was named got no test.
    fn findings(&self, out: Out, config: &EmitConfig) -> Result<(String, bool)> {
        let store = Store::open(&self.database.path)?;
        let is_default: fn(&Entry) -> bool = match self.ours {
            true => |e| e.finding.blame == Blame::Wavediff && e.finding.state != State::Ignored,
            false => |e| e.finding.state.is_open(),
        };
        let mut entries = named_or(&store, &self.ids, is_default)?;
        // The tests that `--group` joins cost no further file.
        if !(self.all || self.group || self.ours) {
            let all = store.entries()?;
            let named = self.ids.iter().map(|id| pick(&all, id)).collect::<Result<Vec<_>>>()?;
            match named.is_empty() {
                true => {
                    entries.dedup_by(|later, first| later.standing.cause == first.standing.cause)
                }
                false => entries
                    .retain(|entry| named.iter().any(|own| own.finding.id == entry.finding.id)),
            }
        }
        let findings: Vec<Finding> = entries.into_iter().map(|entry| entry.finding).collect();
        let emitted = match self.ours {
            true => config.ours(&findings)?,
            false => config.findings(&findings, &store)?,
        };
        for test in &emitted {
            match &test.file {
                _ if self.format.json => print_json(out, test)?,
                Some(file) => writeln!(out, "{}  {}", file.display(), test.status)?,
                None => note!("no test for {}. {}", test.id, test.status),
            }
        }
        let written = emitted.iter().filter(|test| test.file.is_some()).count();
        Ok((
            format!("Wrote {written} of {} tests.", emitted.len()),
            !self.ids.is_empty() && written < emitted.len(),
        ))
    }

    fn gaps(&self, out: Out, config: &EmitConfig) -> Result<String> {
        let corpus = self.corpus.as_deref().map(Corpus::open).transpose()?;
        let features = &self.features.mattr;
        let mut chips: Vec<String> = self.target.iter().map(|t| t.trim().to_lowercase()).collect();
        if chips.is_empty() {
            let fitting = DEFAULT_TARGETS.into_iter().filter(|t| Target::new(t, features).is_ok());
            chips.extend(fitting.map(String::from));
            ensure!(!chips.is_empty(), "no chip that we know has the features '{features}'");
        }
        let mut checks = 0;
        for chip in chips {
            for test in config.gaps(&(chip, features.clone()), corpus.as_ref())? {
                checks += if test.file.is_some() { test.checks } else { 0 };
                match &test.file {
                    _ if self.format.json => print_json(out, &test)?,
                    Some(file) => writeln!(out, "{}  {} checks", file.display(), test.checks)?,
                    None => note!("{}", test.status),
                }
            }
        }
        Ok(format!("Wrote {checks} checks."))
    }
}
