//! The order in which waiting lanes go on, so that they meet again as early as they can.

use crate::flow::{Dominators, Flow};

/// The lanes with the least rank go first. The blocks of a loop have ranks in a row, and the way
/// back to its header comes after all of them.
pub(super) struct Order {
    dominators: Dominators,
    /// For each block.
    forward: Vec<usize>,
    /// For each header.
    backward: Vec<usize>,
}

impl Order {
    pub fn of(flow: &Flow) -> Self {
        let (blocks, predecessors) = (flow.reverse_postorder(), flow.predecessors());
        let (dominators, is_reached) = (Dominators::of(flow), flow.reached());
        // For each block, the places in `blocks` of the headers around it, outermost first.
        let mut headers = vec![Vec::new(); flow.starts.len()];
        for (place, &header) in blocks.iter().enumerate() {
            let latches = predecessors[header].iter().copied();
            let mut pending: Vec<_> =
                latches.filter(|&from| dominators.dominates(header, from)).collect();
            while let Some(block) = pending.pop() {
                if is_reached[block] && headers[block].last() != Some(&place) {
                    headers[block].push(place);
                    if block != header {
                        pending.extend(&predecessors[block]);
                    }
                }
            }
        }
        let mut keys = Vec::new();
        for (place, &block) in blocks.iter().enumerate() {
            let key = |last| [&headers[block][..], &[last]].concat();
            keys.push((key(place), block, false));
            if headers[block].last() == Some(&place) {
                keys.push((key(usize::MAX), block, true));
            }
        }
        keys.sort_unstable();
        let ranks = vec![0; flow.starts.len()];
        let mut order = Self { dominators, forward: ranks.clone(), backward: ranks };
        for (rank, (_, block, is_back)) in keys.into_iter().enumerate() {
            *(if is_back { &mut order.backward[block] } else { &mut order.forward[block] }) = rank;
        }
        order
    }

    pub fn rank(&self, from: usize, to: usize) -> usize {
        if self.dominators.dominates(to, from) { self.backward[to] } else { self.forward[to] }
    }

    /// Whether the edge closes a cycle, which need not be a natural loop.
    pub fn goes_back(&self, from: usize, to: usize) -> bool {
        self.forward[to] <= self.forward[from]
    }
}
