//! Reduces many faults at once: each round judges the candidates of all of them in one batch.

use crate::error::Result;
use crate::lane::{Judgement, Lane};

/// Every step makes a case smaller or simpler. This only bounds a fault that flickers.
const MAX_ROUNDS: usize = 200;

struct Reduction<L: Lane> {
    fault: L::Fault,
    /// The neighbours that are still to be tried, the smallest first.
    untried: std::vec::IntoIter<L::Case>,
    /// How many of them the next round tries.
    per_round: usize,
}

impl<L: Lane> Reduction<L> {
    fn new(lane: &L, fault: L::Fault) -> Self {
        // Each candidate that still kills the tool costs a process.
        let per_round = L::CANDIDATES_PER_CALL / if lane.kills_tool(&fault) { 6 } else { 1 };
        Reduction { untried: lane.neighbours(&fault).into_iter(), per_round, fault }
    }
}

/// Goes on until no fault has a neighbour that keeps it.
pub fn reduce<L: Lane>(lane: &L, faults: impl Iterator<Item = L::Fault>) -> Result<Vec<L::Fault>> {
    let mut reductions: Vec<_> = faults.map(|fault| Reduction::new(lane, fault)).collect();
    for _ in 0..MAX_ROUNDS {
        let (mut batch, mut counts) = (Vec::new(), Vec::new());
        for Reduction { untried, per_round, .. } in &mut reductions {
            counts.push(untried.len().min(*per_round));
            batch.extend(untried.take(*per_round));
        }
        if batch.is_empty() {
            break;
        }
        let mut tried = batch.iter().zip(lane.judge_neighbours(&batch)?);
        for (reduction, count) in reductions.iter_mut().zip(counts) {
            let mut kept = None;
            for (neighbour, judgement) in tried.by_ref().take(count) {
                if let (None, Judgement::Fault(fault)) = (&kept, judgement) {
                    kept = lane.accept(&reduction.fault, neighbour, fault);
                }
            }
            match kept {
                Some(fault) => *reduction = Reduction::new(lane, fault),
                // Where few candidates keep the fault, rounds cost more than candidates.
                None => reduction.per_round = reduction.per_round.saturating_mul(3),
            }
        }
    }
    Ok(reductions.into_iter().map(|reduction| reduction.fault).collect())
}
