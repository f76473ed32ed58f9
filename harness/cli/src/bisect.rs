//! `wavediff bisect`, and `check --bisect` for `git bisect run`.

use std::path::Path;

use anyhow::Result;
use clap::Args;
use wavediff_core::{Finding, Options};
use wavediff_engine::Store;
use wavediff_engine::recheck::{on_own_chip, try_out};
use wavediff_engine::replay::{Range, bisect};

use crate::options::{Database, Format, Jobs, Llvm, Steering};
use crate::selection::{named_or, pick};
use crate::{Out, Status, print_json};

#[derive(Args)]
pub struct Bisect {
    /// The findings to try [default: all that are not ignored]
    #[arg(value_name = "ID")]
    ids: Vec<String>,
    #[command(flatten)]
    llvm: Llvm,
    #[command(flatten)]
    steering: Steering,
    #[command(flatten)]
    jobs: Jobs,
    #[command(flatten)]
    database: Database,
    #[command(flatten)]
    format: Format,
}

impl Bisect {
    pub fn run(self, out: Out) -> Result<Status> {
        self.jobs.start()?;
        let builds = self.llvm.or_all()?;
        if builds.is_empty() {
            return Err(wavediff_llvm::Error::NoneFound.into());
        }
        let mut store = Store::open(&self.database.path)?;
        let entries =
            named_or(&store, &self.ids, |e| e.finding.state != wavediff_core::State::Ignored)?;
        let findings: Vec<Finding> = entries.into_iter().map(|entry| entry.finding).collect();
        let options = self.steering.options();
        let ranges = bisect(&findings, &builds, &options, &mut store)?;
        let is_untold = |range: &Range| range.bad.is_empty() && range.good.is_empty();
        let status = Status::of(false, !ranges.is_empty() && ranges.iter().all(is_untold));
        if self.format.json {
            ranges.iter().try_for_each(|range| print_json(out, range))?;
            return Ok(status);
        }
        writeln!(out, "ID        LAST GOOD  FIRST BAD  FIRST FIXED  SIGNATURE")?;
        for Range { id, signature, last_good, first_bad, first_fixed, .. } in &ranges {
            let [good, bad, fixed] = [last_good, first_bad, first_fixed]
                .map(|version| version.as_deref().unwrap_or("-"));
            writeln!(out, "{id}  {good:9}  {bad:9}  {fixed:11}  {signature}")?;
        }
        let versions: Vec<&str> = builds.iter().map(|build| build.version.as_str()).collect();
        writeln!(out, "\nTried LLVM {}.", versions.join(", "))?;
        for version in versions {
            let count = ranges
                .iter()
                .filter(|range| range.undecided.iter().any(|each| each == version))
                .count();
            if count > 0 {
                writeln!(out, "LLVM {version} cannot tell for {count} of the findings.")?;
            }
        }
        Ok(status)
    }
}

/// Tries one finding on one build, and stores nothing.
pub fn one_step(
    out: Out,
    database: &Path,
    id: &str,
    llvm: &Llvm,
    options: &Options,
) -> Result<Status> {
    let finding = [pick(&Store::open(database)?.entries()?, id)?.finding.clone()];
    let shows = llvm.or_newest().and_then(|builds| {
        let trials = try_out(&[on_own_chip(&finding[0])], &builds[builds.len() - 1..], options)?;
        Ok(trials[0][0].shows)
    });
    let (verdict, status) = match shows {
        Ok(Some(true)) => ("shows".into(), Status::Objection),
        Ok(Some(false)) => ("does not show".into(), Status::Done),
        Ok(None) => ("cannot be tried on this build".into(), Status::Untestable),
        Err(error) => (format!("cannot be tried: {error:#}"), Status::Untestable),
    };
    writeln!(out, "{} {verdict}", finding[0].signature)?;
    Ok(status)
}
