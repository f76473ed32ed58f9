//! `wavediff bisect`, and `check --bisect` for `git bisect run`.

use std::path::Path;

use anyhow::Result;
use clap::Args;
use wavediff_engine::replay::{Range, bisect};
use wavediff_engine::survey::{Chips, try_out};
use wavediff_engine::{Finding, Options, Store};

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
        let builds = self.llvm.or_all()?;
        if builds.is_empty() {
            return Err(wavediff_llvm::Error::NoneFound.into());
        }
        let mut store = Store::open(&self.database.path)?;
        let entries =
            named_or(&store, &self.ids, |e| e.finding.state != wavediff_engine::State::Ignored)?;
        let findings: Vec<Finding> = entries.into_iter().map(|entry| entry.finding).collect();
        let options = self.steering.options();
        let ranges = bisect(&findings, &builds, &options, self.jobs.get(), &mut store)?;
        if self.format.json {
            ranges.iter().try_for_each(|range| print_json(out, range))?;
            return Ok(Status::Done);
        }
        writeln!(out, "ID        LAST GOOD  FIRST BAD  FIRST FIXED  SIGNATURE")?;
        for Range { id, signature, last_good, first_bad, first_fixed, .. } in &ranges {
            let [good, bad, fixed] = [last_good, first_bad, first_fixed]
                .map(|version| version.as_deref().unwrap_or("-"));
            writeln!(out, "{id}  {good:9}  {bad:9}  {fixed:11}  {signature}")?;
        }
        let versions: Vec<&str> = builds.iter().map(|build| build.version.as_str()).collect();
        writeln!(out, "\nTried LLVM {}.", versions.join(", "))?;
        Ok(Status::Done)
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
        let trials = try_out(&finding, &builds[builds.len() - 1..], Chips::Own, options, 1)?;
        Ok(trials[0].shows)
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
