//! `wavediff crashes`.

use std::fs::File;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use wavediff_core::{Hit, Report, TargetBuild, files};
use wavediff_engine::{Store, own_crash};

use crate::options::{Database, Format, Llvm};
use crate::table::print_findings;
use crate::{Out, Status};

#[derive(Args)]
pub struct Crashes {
    /// What `cargo fuzz run` printed
    #[arg(value_name = "LOG", required = true)]
    logs: Vec<PathBuf>,
    #[command(flatten)]
    llvm: Llvm,
    #[command(flatten)]
    database: Database,
    #[command(flatten)]
    format: Format,
}

impl Crashes {
    pub fn run(self, out: Out) -> Result<Status> {
        let build = self.llvm.or_newest()?.pop().expect("there is a build");
        let mut findings = Vec::new();
        for path in &self.logs {
            let name = path.to_string_lossy();
            let log =
                files::read_whole(&name, File::open(path).with_context(|| name.to_string())?)?;
            findings.extend(own_crash::findings(&String::from_utf8_lossy(&log), &build)?);
        }
        let mut store = Store::create(&self.database.path)?;
        store.begin_run(None)?;
        for finding in &findings {
            let hits = vec![Hit { case: 0, finding: finding.clone().into() }];
            store.save_report(
                &TargetBuild::of(finding, &build),
                &Report { hits, ..Report::default() },
            )?;
        }
        store.finish_run(true)?;
        let mut entries = store.entries()?;
        entries.retain(|entry| findings.iter().any(|finding| finding.id == entry.finding.id));
        print_findings(out, &entries, self.format.json)?;
        Ok(Status::Done)
    }
}
