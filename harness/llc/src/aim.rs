//! Aims the lanes of llc at IR operations.

use std::collections::BTreeSet;

use arbitrary::Unstructured;
use wavediff_core::{Aim, Unit};
use wavediff_ir::Module;

/// The operations and intrinsics in a program, such as `add` and `llvm.fshl`.
pub fn operations(module: &Module) -> impl Iterator<Item = String> {
    module.functions.iter().flat_map(|function| &function.body).map(|each| each.op.name().into())
}

pub fn holds(aim: &Aim, module: &Module) -> bool {
    operations(module).any(|name| aim.matches(&name))
}

/// Passes a drawn case on unless the run is aimed at operations that it lacks.
pub fn admitted<Case>(
    aim: &Aim,
    case: Case,
    module: impl Fn(&Case) -> Option<&Module>,
) -> arbitrary::Result<Case> {
    match !aim.is_set() || module(&case).is_some_and(|module| holds(aim, module)) {
        true => Ok(case),
        false => Err(arbitrary::Error::IncorrectFormat),
    }
}

/// The operations that a generator makes, from a sample that is the same in every run.
pub fn sampled_operations(
    generate: impl Fn(&mut Unstructured) -> arbitrary::Result<Module>,
) -> Vec<String> {
    let unit = Unit { seed: 0, number: 0, cases: 1500 };
    let sample = unit.draw(unit.rng("", ""), 2048, generate);
    sample.iter().flat_map(operations).collect::<BTreeSet<_>>().into_iter().collect()
}
