//! `wavediff merge`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use wavediff_engine::Store;

use crate::options::{Database, Format};
use crate::{Out, Status, print_json};

#[derive(Args)]
pub struct Merge {
    /// The databases to take into the one that --db names
    #[arg(value_name = "DB", required = true)]
    sources: Vec<PathBuf>,
    /// Exit with 1 if an open finding is new to the database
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
        let mut added = std::collections::HashSet::new();
        for source in &self.sources {
            added.extend(store.merge(source)?);
        }
        let findings = store.findings()?;
        let new = findings.iter().filter(|f| f.state.is_open() && added.contains(&f.signature));
        let (merged, findings, new) = (self.sources.len(), findings.len(), new.count());
        if self.format.json {
            print_json(
                out,
                &serde_json::json!({"merged": merged, "findings": findings, "new": new}),
            )?;
        } else {
            let path = self.database.path.display();
            writeln!(
                out,
                "Merged {merged} databases into {path}: {findings} findings, {new} new."
            )?;
        }
        Ok(Status::objection_if(self.fail_on_new && new > 0))
    }
}
