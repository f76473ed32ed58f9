//! Runs a forward analysis to its fixed point. A state is a list of facts that each hold on some
//! path, so paths join by union.

use std::collections::BTreeSet;

use crate::diagnostic::Diagnostic;
use crate::graph::{BlockId, Graph, OpId};

/// Where a fact comes from.
#[derive(Clone, Copy, Debug, Default)]
pub struct Origin {
    /// Nothing for the function's caller.
    pub producer: Option<OpId>,
    /// The last block that it was carried into.
    trail: Option<TrailId>,
}

impl Origin {
    pub fn of(producer: OpId) -> Origin {
        Origin { producer: Some(producer), trail: None }
    }
}

pub trait Fact: Copy {
    /// There are few keys, however large the function, which keeps the time linear.
    type Key: Ord;

    fn key(&self) -> Self::Key;

    /// Of two facts with one key, the younger implies the other.
    fn age(&self) -> u8;

    fn origin(&mut self) -> &mut Origin;
}

pub trait Analysis {
    type Fact: Fact;

    /// Checks an instruction against the facts before it, and turns them into those after it.
    fn step(&mut self, facts: &mut Vec<Self::Fact>, op: OpId);

    /// Control runs off the end of the function.
    fn reach_end(&mut self, _facts: &mut Vec<Self::Fact>) {}
}

#[derive(Clone, Copy, Debug)]
struct TrailId(u32);

struct Trail {
    block: BlockId,
    before: Option<TrailId>,
}

/// The ways that facts took, as lists that share their beginnings.
#[derive(Default)]
pub struct Trails(Vec<Trail>);

impl Trails {
    /// The offsets of the blocks between a fact's producer and the place where it was used.
    pub fn path(&self, graph: &Graph, origin: Origin) -> Vec<u32> {
        let trail = |id: Option<TrailId>| id.map(|id| &self.0[id.0 as usize]);
        let steps = std::iter::successors(trail(origin.trail), |step| trail(step.before));
        let mut path: Vec<u32> =
            steps.take(Diagnostic::MAX_PATH).map(|step| graph.start_of(step.block)).collect();
        path.reverse();
        path
    }

    /// Adds to a block's state, and says whether it changed. Both lists are sorted by key.
    fn join<F: Fact>(&mut self, state: &mut Vec<F>, incoming: &[F], block: BlockId) -> bool {
        let (known, trails) = (state.len(), self.0.len());
        let mut at = 0;
        for fact in incoming {
            while at < known && state[at].key() < fact.key() {
                at += 1;
            }
            let has_key = at < known && state[at].key() == fact.key();
            if has_key && state[at].age() <= fact.age() {
                continue;
            }
            let mut fact = *fact;
            let before = fact.origin().trail.replace(TrailId(self.0.len() as u32));
            self.0.push(Trail { block, before });
            if has_key { state[at] = fact } else { state.push(fact) }
        }
        if known > 0 && state.len() > known {
            state.sort_by_key(Fact::key);
        }
        self.0.len() > trails
    }
}

pub fn solve<A: Analysis>(graph: &Graph, analysis: &mut A, mut entry: Vec<A::Fact>) -> Trails {
    let mut trails = Trails::default();
    let mut states = vec![Vec::new(); graph.blocks.len()];
    if let Some(first) = states.first_mut() {
        entry.sort_by_key(Fact::key);
        *first = entry;
    }
    // Every block is reachable, and is checked even if no fact comes to it.
    let mut this_round: BTreeSet<BlockId> = (0..graph.blocks.len()).map(BlockId).collect();
    let mut next_round = BTreeSet::new();
    let mut facts = Vec::new();
    while let Some(id) = this_round.pop_first() {
        let block = &graph.blocks[id.0];
        facts.clone_from(&states[id.0]);
        for op in block.ops() {
            analysis.step(&mut facts, op);
        }
        facts.sort_by_key(|fact| (fact.key(), fact.age()));
        facts.dedup_by_key(|fact| fact.key());
        for &successor in &block.successors {
            if trails.join(&mut states[successor.0], &facts, successor) {
                let round = if successor > id { &mut this_round } else { &mut next_round };
                round.insert(successor);
            }
        }
        if block.reaches_end {
            analysis.reach_end(&mut facts);
        }
        if this_round.is_empty() {
            std::mem::swap(&mut this_round, &mut next_round);
        }
    }
    trails
}
