//! `wavediff coverage`.

use anyhow::Result;
use clap::Args;
use wavediff_engine::Store;
use wavediff_engine::coverage::{Ratio, emitted, tables};

use crate::options::{Database, Format};
use crate::{Out, Status, print_json};

#[derive(Args)]
pub struct Coverage {
    /// LLVM processor names [default: all that have been run]
    #[arg(long, value_name = "T", value_delimiter = ',')]
    target: Vec<String>,
    /// How many gaps to name for each encoding. JSON has all
    #[arg(long, value_name = "N", default_value_t = 3)]
    gaps: usize,
    #[command(flatten)]
    database: Database,
    #[command(flatten)]
    format: Format,
}

impl Coverage {
    pub fn run(self, out: Out) -> Result<Status> {
        let store = Store::open(&self.database.path)?;
        let chips = if self.target.is_empty() { store.covered_chips()? } else { self.target };
        for (chip, rows) in chips.iter().zip(tables(&store, &chips)?) {
            let emitted = emitted(&store, chip)?;
            if self.format.json {
                print_json(
                    out,
                    &serde_json::json!({ "target": chip, "encodings": rows, "llc": emitted }),
                )?;
                continue;
            }
            let ratio = |(covered, total): Ratio| format!("{covered}/{total}");
            writeln!(out, "{chip:14}{:>12}{:>18}{:>14}", "forms", "operand classes", "modifiers")?;
            for row in &rows {
                writeln!(
                    out,
                    "  {:12}{:>12}{:>18}{:>14}",
                    row.encoding,
                    ratio(row.forms),
                    ratio(row.operand_classes),
                    ratio(row.modifiers)
                )?;
            }
            for row in &rows {
                row.gaps
                    .iter()
                    .take(self.gaps)
                    .try_for_each(|gap| writeln!(out, "  gap  {gap}"))?;
                if row.gaps.len() > self.gaps {
                    writeln!(
                        out,
                        "  gap  and {} more in {}",
                        row.gaps.len() - self.gaps,
                        row.encoding
                    )?;
                }
            }
            emitted.sentence().iter().try_for_each(|sentence| writeln!(out, "  {sentence}"))?;
            emitted
                .gaps
                .iter()
                .take(10 * self.gaps)
                .try_for_each(|gap| writeln!(out, "  gap  llc: {gap}"))?;
            writeln!(out)?;
        }
        Ok(Status::Done)
    }
}
