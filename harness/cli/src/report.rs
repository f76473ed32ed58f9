//! `wavediff report`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;
use wavediff_engine::Store;
use wavediff_report::{News, Snapshot};

use crate::options::{Database, Format, Jobs, Since};
use crate::{Out, Status, print_json};

const DEFAULT_TESTS: &str = "reports/tests";

#[derive(Args)]
pub struct Report {
    /// The folder to write to
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// What counts as news: since last-run, a time in UTC, or a while ago such as 12h
    #[arg(long, value_name = "WHEN", num_args = 0..=1)]
    #[arg(default_value = "last-run", default_missing_value = "last-run")]
    since: Since,
    /// The folder that `emit` wrote, whose tests are shown [default: reports/tests, if it exists]
    #[arg(long, value_name = "DIR")]
    tests: Option<PathBuf>,
    #[command(flatten)]
    jobs: Jobs,
    #[command(flatten)]
    database: Database,
    #[command(flatten)]
    format: Format,
}

impl Report {
    pub fn run(self, out: Out) -> Result<Status> {
        self.jobs.start()?;
        let store = Store::open(&self.database.path)?;
        let tests = self.tests.as_deref().or(Some(Path::new(DEFAULT_TESTS)).filter(|p| p.is_dir()));
        let snapshot = Snapshot::read(&store, self.since.time(&store)?, tests)?;
        let written = wavediff_report::write(&snapshot, &self.out)?;
        let (findings, open) = (snapshot.records.len(), snapshot.open().count());
        let [new, regressed, fixed] =
            [News::New, News::Regressed, News::Fixed].map(|news| snapshot.with(news).count());
        if self.format.json {
            let [index, summary, junit] = written.map(|path| path.display().to_string());
            let object = serde_json::json!({
                "index": index, "summary": summary, "junit": junit, "findings": findings,
                "open": open, "new": new, "regressed": regressed, "fixed": fixed,
            });
            print_json(out, &object)?;
        } else {
            written.iter().try_for_each(|path| writeln!(out, "{}", path.display()))?;
            writeln!(out, "\n{new} new, {regressed} regressed, {fixed} fixed; {open} open.")?;
        }
        Ok(Status::Done)
    }
}
