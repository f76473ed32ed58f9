//! `wavediff doctor`.

use anyhow::Result;
use clap::Args;
use wavediff_engine::lanes::DEFAULT_TARGETS;
use wavediff_engine::{Lane, Store};
use wavediff_llvm::{Error, Mc};

use crate::options::{Database, Format, Llvm};
use crate::{Out, Status, print_json};

#[derive(Args)]
pub struct Doctor {
    #[command(flatten)]
    llvm: Llvm,
    #[command(flatten)]
    database: Database,
    #[command(flatten)]
    format: Format,
}

impl Doctor {
    pub fn run(self, out: Out) -> Result<Status> {
        let builds = self.llvm.or_all()?;
        if builds.is_empty() {
            return Err(Error::NoneFound.into());
        }
        for build in builds.iter().rev() {
            let missing: Vec<_> = ["llc", "FileCheck", "not", "lit"]
                .into_iter()
                .filter(|tool| build.tool(tool).is_err())
                .collect();
            let mut unknown = Vec::new();
            for chip in DEFAULT_TARGETS.into_iter().filter(|chip| Lane::Asm.fits(chip)) {
                match Mc::new(build, chip, "") {
                    Err(Error::Unknown { .. }) => unknown.push(chip),
                    other => drop(other?),
                }
            }
            let fingerprint = build.fingerprint()?;
            if self.format.json {
                print_json(
                    out,
                    &serde_json::json!({
                        "llvm": build.version, "llvm_mc": build.llvm_mc, "fingerprint": fingerprint,
                        "assertions": build.has_assertions, "missing_tools": missing, "unknown_chips": unknown,
                    }),
                )?;
                continue;
            }
            let assertions = if build.has_assertions { ", with assertions" } else { "" };
            writeln!(
                out,
                "LLVM {}{assertions}: {} ({fingerprint})",
                build.version,
                build.llvm_mc.display()
            )?;
            for (what, names) in [("lacks the test tools", missing), ("does not know", unknown)] {
                if !names.is_empty() {
                    writeln!(out, "  {what} {}", names.join(", "))?;
                }
            }
        }
        if self.database.path.exists() {
            let findings = Store::open(&self.database.path)?.findings()?.len();
            if !self.format.json {
                writeln!(out, "{} holds {findings} findings", self.database.path.display())?;
            }
        }
        Ok(Status::Done)
    }
}
