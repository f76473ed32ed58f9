//! Shrinks many faults at once: each round judges the candidates of all of them in one batch.

use crate::Result;

/// Every step makes a case smaller or simpler. This only bounds a fault that flickers.
const MAX_ROUNDS: usize = 200;

/// Goes on until no fault has a candidate. `advance` gets a fault's candidates with their outcomes.
pub fn in_rounds<Fault, Candidate, Outcome>(
    faults: &mut [Fault],
    candidates: impl Fn(&Fault) -> Vec<Candidate>,
    judge: impl Fn(&[Candidate]) -> Result<Vec<Outcome>>,
    advance: impl Fn(&mut Fault, Vec<(Candidate, Outcome)>),
) -> Result<()> {
    for _ in 0..MAX_ROUNDS {
        let (mut batch, mut counts) = (Vec::new(), Vec::new());
        for own in faults.iter().map(&candidates) {
            counts.push(own.len());
            batch.extend(own);
        }
        if batch.is_empty() {
            break;
        }
        let outcomes = judge(&batch)?;
        let mut tried = batch.into_iter().zip(outcomes);
        for (fault, count) in faults.iter_mut().zip(counts) {
            advance(fault, tried.by_ref().take(count).collect());
        }
    }
    Ok(())
}
