//! `wavediff conformance`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use wavediff_engine::conformance::{self, Agreements};

use crate::options::{Format, Jobs, Llvm};
use crate::{Out, Status, print_json};

#[derive(Args)]
pub struct Conformance {
    /// A folder of LLVM's .s and .txt tests
    folder: PathBuf,
    /// Also print each line on which we differ and LLVM is not to blame
    #[arg(long)]
    differences: bool,
    #[command(flatten)]
    llvm: Llvm,
    #[command(flatten)]
    jobs: Jobs,
    #[command(flatten)]
    format: Format,
}

impl Conformance {
    pub fn run(self, out: Out) -> Result<Status> {
        self.jobs.start()?;
        let mut is_incomplete = false;
        for build in self.llvm.or_newest()? {
            let result = conformance::run(&self.folder, &build)?;
            let mut total = Agreements::default();
            result.tallies.values().for_each(|tally| total.add(*tally));
            is_incomplete |= total.accepted + total.refused + total.set_aside == 0;
            let rows = result
                .tallies
                .iter()
                .map(|((_, family), tally)| (*family, *tally))
                .chain([("all", total)]);
            if self.format.json {
                let families: std::collections::BTreeMap<_, _> = rows.collect();
                let set_aside: Vec<_> = result.findings.values().collect();
                let differences = &result.differences;
                print_json(
                    out,
                    &serde_json::json!({ "llvm": build.version, "families": families, "set_aside": set_aside, "differences": differences }),
                )?;
                continue;
            }
            writeln!(
                out,
                "| Family | Set aside | LLVM {} accepts | Same bytes and text | It refuses | We refuse too |",
                build.version
            )?;
            writeln!(out, "|---|--:|--:|--:|--:|--:|")?;
            let share = |part: u64, whole: u64| {
                if whole == 0 {
                    "-".into()
                } else {
                    format!("{:.3}%", 100.0 * part as f64 / whole as f64)
                }
            };
            for (family, Agreements { set_aside, accepted, same, refused, also_refused }) in rows {
                writeln!(
                    out,
                    "| {family} | {set_aside} | {accepted} | {} | {refused} | {} |",
                    share(same, accepted),
                    share(also_refused, refused)
                )?;
            }
            writeln!(out, "\n| Lines set aside | Finding | Evidence |\n|--:|---|---|")?;
            for finding in result.findings.values() {
                writeln!(
                    out,
                    "| {} | `{}` | {}: {} |",
                    finding.hits, finding.signature, finding.evidence, finding.details.reason
                )?;
            }
            result
                .differences
                .iter()
                .filter(|_| self.differences)
                .try_for_each(|line| writeln!(out, "{line}"))?;
        }
        if is_incomplete {
            note!("no line could be compared");
        }
        Ok(Status::of(false, is_incomplete))
    }
}
