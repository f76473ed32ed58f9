//! `wavediff emit`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use wavediff_engine::{Finding, Store, emit};

use crate::options::{Database, Format, Jobs, Llvm};
use crate::selection::named_or;
use crate::{Out, Status, print_json};

#[derive(Args)]
pub struct Emit {
    /// The findings to write [default: all that are not ignored or fixed]
    #[arg(value_name = "ID")]
    ids: Vec<String>,
    /// The folder to write to
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    #[command(flatten)]
    llvm: Llvm,
    #[command(flatten)]
    jobs: Jobs,
    #[command(flatten)]
    database: Database,
    #[command(flatten)]
    format: Format,
}

impl Emit {
    pub fn run(self, out: Out) -> Result<Status> {
        let store = Store::open(&self.database.path)?;
        let entries = named_or(&store, &self.ids, |entry| entry.finding.state.is_open())?;
        let findings: Vec<Finding> = entries.into_iter().map(|entry| entry.finding).collect();
        let emitted = emit::emit(&findings, &self.llvm.or_all()?, &self.out, self.jobs.get())?;
        for test in &emitted {
            match &test.file {
                _ if self.format.json => print_json(out, test)?,
                Some(file) => writeln!(out, "{}  {}", file.display(), test.status)?,
                None => eprintln!("wavediff: no test for {}. {}", test.id, test.status),
            }
        }
        if !self.format.json {
            let written = emitted.iter().filter(|test| test.file.is_some()).count();
            writeln!(
                out,
                "\nWrote {written} of {} tests. With LLVM's tools on PATH, `lit {}` runs them.",
                emitted.len(),
                self.out.display()
            )?;
        }
        Ok(Status::Done)
    }
}
