//! Makes the cases of a unit of work. They depend only on seed, target, lane, index and corpus.

pub(crate) mod choices;
pub mod random;
mod sweep;

use arbitrary::Unstructured;
use rustc_hash::FxHashSet;
use wavediff_core::Unit;

use crate::case::{Case, McLane};
use crate::catalog::Catalog;

/// Large enough that starting llvm-mc costs a few percent, and small enough to end in a second.
pub const UNIT_SIZE: usize = 100_000;

/// The first units of a run share the sweep, which takes about half of each.
pub const SWEEP_UNITS: u64 = 3;

/// In one unit. A small corpus has no more to give.
const MUTANTS_OF_A_CASE: usize = 256;

/// As much as a case draws, short of retries.
pub const ENTROPY: usize = 192;

/// The cases of a unit, without repeats. Up to a quarter are made from those of a corpus.
pub fn unit(catalog: &'static Catalog, corpus: &[Case], lane: McLane, unit: Unit) -> Vec<Case> {
    let Unit { number: index, cases: count, .. } = unit;
    let mut rng = unit.rng(lane.name(), catalog.isa.target.chip.name);
    let mut cases = match index {
        ..SWEEP_UNITS => sweep::share(catalog, lane, index as usize, SWEEP_UNITS as usize),
        _ => Vec::new(),
    };
    let mut entropy = [0; ENTROPY];
    let room = (UNIT_SIZE / 4).min(UNIT_SIZE.saturating_sub(cases.len()));
    for _ in 0..room.min(MUTANTS_OF_A_CASE * corpus.len()) {
        let mined = &corpus[rng.usize(..corpus.len())];
        rng.fill(&mut entropy);
        let mutant = random::mutant(catalog, lane, mined, &mut Unstructured::new(&entropy));
        cases.extend(mutant.ok().flatten());
    }
    rng.shuffle(&mut cases);
    let mut seen = FxHashSet::with_capacity_and_hasher(count, Default::default());
    cases.retain(|case| seen.len() < count && seen.insert(wavediff_core::quick_hash(case)));
    let draw = |u: &mut Unstructured| match random::case(catalog, lane, u)? {
        case if seen.contains(&wavediff_core::quick_hash(&case)) => {
            Err(arbitrary::Error::IncorrectFormat)
        }
        case => Ok(case),
    };
    cases.extend(Unit { cases: count - cases.len(), ..unit }.draw(rng, ENTROPY, draw));
    cases
}
