//! `wavediff merge`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use wavediff_engine::Store;
use wavediff_engine::store::Merged;

use crate::options::{Database, Format};
use crate::{Out, Status, print_json};

#[derive(Args)]
pub struct Merge {
    /// The databases to take into the one that --db names
    #[arg(value_name = "DB", required = true)]
    sources: Vec<PathBuf>,
    /// Exit with 1 if an open finding is new or back, and with 3 if a shard did not finish
    #[arg(long)]
    fail_on_new: bool,
    #[command(flatten)]
    database: Database,
    #[command(flatten)]
    format: Format,
}

impl Merge {
    pub fn run(self, out: Out) -> Result<Status> {
        self.sources.iter().try_for_each(|source| Store::open(source).map(drop))?;
        let mut store = Store::create(&self.database.path)?;
        let Merged { new, regressed, unfinished } = store.merge(&self.sources)?;
        let (merged, findings, new, regressed) =
            (self.sources.len(), store.findings()?.len(), new.len(), regressed.len());
        if self.format.json {
            print_json(
                out,
                &serde_json::json!({"merged": merged, "findings": findings, "new": new, "regressed": regressed}),
            )?;
        } else {
            let path = self.database.path.display();
            writeln!(
                out,
                "Merged {merged} databases into {path}: {findings} findings, {new} new, {regressed} regressed."
            )?;
        }
        let shortfall =
            |path: &PathBuf| format!("{} holds no run that did all its work", path.display());
        let shortfalls: Vec<String> = unfinished.iter().map(shortfall).collect();
        Ok(if self.fail_on_new {
            Status::of_gate(new + regressed > 0, &shortfalls)
        } else {
            Status::Done
        })
    }
}
