//! What must hold for any text, for cargo-fuzz and the tests.

use crate::{Cell, Evaluator, Memory, Sampler, parse};

/// Panics unless what is accepted can be run, and prints as text that is read back the same.
pub fn parses_and_runs(text: &str) {
    let Ok(parsed) = parse(text) else { return };
    let module = &parsed.module;
    let (evaluator, mut sampler) = (Evaluator::new(module), Sampler::new(module, 0));
    for (at, function) in module.functions.iter().enumerate() {
        let mut memory = Memory::default();
        let leaves = function.parameters.iter().flat_map(|parameter| parameter.ty.leaves());
        let arguments = leaves.map(|leaf| match leaf.scalar.is_pointer() {
            true => Cell::exact(memory.allocate(&[1; 64], 16)),
            false => Cell::exact(sampler.draw(leaf.scalar)),
        });
        if let Ok(result) = evaluator.run(at, &arguments.collect::<Vec<_>>(), &mut memory) {
            assert_eq!(result.len(), function.result.leaf_count());
        }
    }
    if !module.functions.is_empty() {
        let printed = module.to_string();
        assert_eq!(parse(&printed).map(|again| again.module).as_ref(), Ok(module), "{printed}");
    }
}
