//! The IR crate through its public interface. The tests of `llc` compare it with `lli`.

mod meaning;
mod memory;
mod mutants;
mod properties;
mod reading;
mod waves;

use wavediff_ir::{Evaluator, Launch, Module, Target, Trial, Trials, Undefined, parse};

/// As a compiler writes it.
const COMPILED: &str = include_str!("../../../../corpus/fuzz/ir_parses/compiled.ll");
/// With much of what LLVM's tests for AMDGPU have.
const KERNEL: &str = include_str!("../../../../corpus/fuzz/ir_parses/kernel.ll");

fn module(text: &str) -> Module {
    let parsed = parse(text, Target::Amdgpu).unwrap();
    assert_eq!(parsed.refusals, []);
    parsed.module
}

/// Of the first function.
fn trial(text: &str, launch: &Launch) -> Result<Trial, Undefined> {
    let module = module(text);
    let evaluator = Evaluator::new(&module);
    assert_eq!(evaluator.obstacle(0), None);
    Trials::new(&evaluator, 0, 0).next(launch)
}
