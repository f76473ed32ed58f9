//! What must hold for any text, for cargo-fuzz and the tests.

use crate::{Evaluator, Launch, Target, Trials, parse};

/// Panics unless what is accepted can be run, and prints as text that is read back the
/// same. Gives the number of functions that ran.
pub fn parses_and_runs(text: &str) -> usize {
    let Ok(parsed) = parse(text, Target::Amdgpu) else { return 0 };
    let (module, mut run_count) = (&parsed.module, 0);
    let (evaluator, launch) = (Evaluator::new(module), Launch::wave(0b1011, 32));
    for (at, function) in module.functions.iter().enumerate() {
        if let Ok(trial) = Trials::new(&evaluator, at, 0).next(&launch) {
            assert!(trial.results.iter().all(|own| own.len() == function.result.leaf_count()));
            run_count += 1;
        }
    }
    // Verbatim text may be anything, which only llc can tell.
    let functions = module.functions.iter().chain(&module.declarations);
    let mut texts = functions
        .map(|each| &each.verbatim)
        .chain(module.globals.iter().map(|each| &each.verbatim));
    if !module.functions.is_empty() && texts.all(Option::is_none) {
        let printed = module.to_string();
        let again = parse(&printed, Target::Amdgpu).map(|again| again.module.to_string());
        assert_eq!(again, Ok(printed));
    }
    run_count
}
