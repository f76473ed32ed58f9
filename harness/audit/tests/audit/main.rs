//! The checker on hand-written code. Its tests against real LLVM are among those of the command.

mod cases;
mod memory_model;
mod properties;

use wavediff_audit::{Assumptions, Diagnostic, Function, audit};
use wavediff_isa::{Isa, Subtarget};

/// A target ID, and features after a space.
fn subtarget(target: &str) -> Subtarget {
    let (id, features) = target.split_once(' ').unwrap_or((target, ""));
    Subtarget::new(id, features).unwrap()
}

fn assemble(subtarget: Subtarget, lines: &[impl AsRef<str>]) -> Vec<u8> {
    let parse = |line: &str| {
        Isa::of(subtarget.target).parse(line).unwrap_or_else(|error| panic!("{line}: {error}"))
    };
    lines.iter().flat_map(|line| parse(line.as_ref()).bytes()).collect()
}

fn diagnose(target: &str, lines: &[impl AsRef<str>], assumptions: Assumptions) -> Vec<Diagnostic> {
    let subtarget = subtarget(target);
    let code = assemble(subtarget, lines);
    audit(&Function { assumptions, ..Function::new(subtarget, &code) }).diagnostics
}

fn rules(target: &str, program: &str, assumptions: Assumptions) -> Vec<&'static str> {
    let lines: Vec<&str> = program.split("; ").collect();
    diagnose(target, &lines, assumptions).iter().map(|diagnostic| diagnostic.rule.name).collect()
}
