//! The lanes of llvm-mc, against the real LLVM 19 and 22.

mod minimization;
mod not_bugs;
mod sources;
mod tableless;

use wavediff_core::{Finding, Report};
use wavediff_llvm::Build;
use wavediff_mc::{Case, InstructionLane, McLane, Oracle};

fn lane(release: &str, chip: &str, features: &str) -> InstructionLane {
    InstructionLane::new(Oracle::new(&Build::find(release).unwrap(), chip, features).unwrap())
}

/// An input is bytes if it starts with `0x`, and otherwise assembly. Each must be judged.
#[track_caller]
fn examine(lane: &InstructionLane, inputs: &[&str]) -> (Vec<Finding>, Report) {
    let mode = |input: &str| if input.starts_with("0x") { McLane::Bytes } else { McLane::Asm };
    let cases = inputs.iter().map(|input| Case::parse(mode(input), input).unwrap());
    let report = lane.examine(cases.collect()).unwrap();
    assert_eq!(report.checked + report.held_back, inputs.len() as u64, "{inputs:?}");
    (report.findings().into_iter().map(|finding| Finding::clone(finding)).collect(), report)
}

#[track_caller]
fn only_finding(lane: &InstructionLane, input: &str) -> Finding {
    let (mut findings, _) = examine(lane, &[input]);
    assert_eq!(findings.len(), 1, "{input}: {findings:?}");
    findings.remove(0)
}
