//! `wavediff doctor`.

use std::collections::BTreeMap;

use anyhow::Result;
use clap::Args;
use wavediff_core::{DEFAULT_TARGETS, Options, TargetBuild};
use wavediff_engine::{Store, lanes};
use wavediff_llvm::{Build, Error, Mc};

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
            for chip in DEFAULT_TARGETS.into_iter().filter(|chip| chip.starts_with("gfx")) {
                match Mc::new(build, chip, "") {
                    Err(Error::Unknown { .. }) => unknown.push(chip),
                    other => drop(other?),
                }
            }
            let (llc, unfit) =
                (build.of_llc().ok().map(|llc| llc.version), lanes_that_cannot_run(build)?);
            let fingerprint = build.fingerprint()?;
            if self.format.json {
                print_json(
                    out,
                    &serde_json::json!({
                        "llvm": build.version, "llvm_mc": build.llvm_mc, "fingerprint": fingerprint,
                        "assertions": build.has_assertions, "missing_tools": missing, "unknown_chips": unknown,
                        "llc": llc, "cannot_run": unfit,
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
            if let Some(llc) = llc.filter(|llc| *llc != build.version) {
                writeln!(out, "  its llc is LLVM {llc}")?;
            }
            for (lane, why) in unfit {
                writeln!(out, "  cannot tell for the {lane} lane: {why}")?;
            }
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

/// Each with the reason. A lane is tried on the first default chip that it is for.
fn lanes_that_cannot_run(build: &Build) -> Result<BTreeMap<&'static str, String>> {
    let mut unfit = BTreeMap::new();
    for &lane in lanes::LANES {
        let chip = DEFAULT_TARGETS
            .into_iter()
            .find(|chip| (lane.fits)(chip))
            .expect("a default chip fits");
        match lanes::open_all(&TargetBuild::new(build, chip, ""), &[lane], &Options::default())
            .remove(0)
            .1
        {
            Err(error) if error.is_unsupported() => _ = unfit.insert(lane.name, error.to_string()),
            opened => drop(opened?),
        }
    }
    Ok(unfit)
}
