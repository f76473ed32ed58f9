//! The engine through its public interface, against the real llvm-mc 19 and 22.

mod codegen;
mod evaluator;
mod every_form;
mod known_bugs;
mod minimization;
mod mining;
mod mir;
mod planted_faults;
mod properties;
mod regressions;
mod sources;
mod store;

use wavediff_engine::{Case, Detective, Finding, McLane, Oracle, Report};
use wavediff_llvm::Build;

fn detective(release: &str, chip: &str, features: &str) -> Detective {
    Detective::new(Oracle::new(&Build::find(release).unwrap(), chip, features).unwrap())
}

/// Bytes if it starts with `0x`, and otherwise assembly.
fn case(input: &str) -> Case {
    Case::parse(if input.starts_with("0x") { McLane::Bytes } else { McLane::Asm }, input).unwrap()
}

/// The findings that are new to the detective. The inputs are of one lane.
fn examine(detective: &Detective, inputs: &[&str]) -> (Vec<Finding>, Report) {
    let (cases, mut findings): (Vec<_>, _) = (inputs.iter().copied().map(case).collect(), vec![]);
    let report = detective.examine(cases[0].lane(), &cases, &mut |finding| {
        findings.push(finding);
        Ok(())
    });
    (findings, report.unwrap())
}

#[track_caller]
fn only_finding(detective: &Detective, input: &str) -> Finding {
    let (mut findings, _) = examine(detective, &[input]);
    assert_eq!(findings.len(), 1, "{input}: {findings:?}");
    findings.remove(0)
}
