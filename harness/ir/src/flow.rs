//! The blocks of a function and how control passes between them.

use crate::Function;

pub(crate) struct Flow {
    /// For each block, the index of its first instruction.
    pub starts: Vec<usize>,
    /// For each instruction.
    pub block_of: Vec<usize>,
    /// For each block, with one entry for each edge.
    pub successors: Vec<Vec<usize>>,
}

impl Flow {
    pub fn of(function: &Function) -> Self {
        let mut flow = Self { starts: Vec::new(), block_of: Vec::new(), successors: Vec::new() };
        for (index, instruction) in function.body.iter().enumerate() {
            if flow.starts.len() == flow.successors.len() {
                flow.starts.push(index);
            }
            flow.block_of.push(flow.successors.len());
            if instruction.op.is_terminator() {
                flow.successors.push(instruction.blocks.clone());
            }
        }
        flow
    }

    /// For each block, in rising order, with one entry for each edge.
    pub fn predecessors(&self) -> Vec<Vec<usize>> {
        let mut predecessors = vec![Vec::new(); self.successors.len()];
        for (from, targets) in self.successors.iter().enumerate() {
            targets.iter().for_each(|&to| predecessors[to].push(from));
        }
        predecessors
    }

    /// The blocks that control can reach.
    pub fn reverse_postorder(&self) -> Vec<usize> {
        postorder(&self.successors).into_iter().rev().collect()
    }

    /// For each block, whether control can reach it.
    pub fn reached(&self) -> Vec<bool> {
        let mut is_reached = vec![false; self.successors.len()];
        postorder(&self.successors).into_iter().for_each(|block| is_reached[block] = true);
        is_reached
    }
}

/// Of a search from node 0.
fn postorder(successors: &[Vec<usize>]) -> Vec<usize> {
    let (mut order, mut is_seen) = (Vec::new(), vec![false; successors.len()]);
    let mut path = vec![(0, successors[0].iter())];
    is_seen[0] = true;
    while let Some((node, rest)) = path.last_mut() {
        match rest.find(|&&next| !is_seen[next]) {
            Some(&next) => {
                is_seen[next] = true;
                path.push((next, successors[next].iter()));
            }
            None => {
                order.push(*node);
                path.pop();
            }
        }
    }
    order
}

/// By the iteration of Cooper, Harvey and Kennedy.
pub(crate) struct Dominators {
    /// For each block that is reached, the places in a postorder of the dominator tree that it and
    /// the blocks under it have.
    subtrees: Vec<Option<std::ops::RangeInclusive<usize>>>,
}

impl Dominators {
    pub fn of(flow: &Flow) -> Self {
        let (order, predecessors) = (flow.reverse_postorder(), flow.predecessors());
        let count = flow.successors.len();
        let mut rank = vec![usize::MAX; count];
        order.iter().enumerate().for_each(|(at, &block)| rank[block] = at);
        let mut parents: Vec<Option<usize>> = vec![None; count];
        parents[0] = Some(0);
        let mut has_changed = true;
        while std::mem::take(&mut has_changed) {
            for &block in &order[1..] {
                let known = predecessors[block].iter().copied().filter(|&p| parents[p].is_some());
                let common = known.reduce(|mut a, mut b| {
                    while a != b {
                        let later = if rank[a] > rank[b] { &mut a } else { &mut b };
                        *later = parents[*later].expect("its parent came first");
                    }
                    a
                });
                has_changed |= std::mem::replace(&mut parents[block], common) != common;
            }
        }
        let mut children = vec![Vec::new(); count];
        for &block in &order[1..] {
            children[parents[block].expect("it is reached")].push(block);
        }
        let mut subtrees: Vec<Option<std::ops::RangeInclusive<usize>>> = vec![None; count];
        for (place, block) in postorder(&children).into_iter().enumerate() {
            let eldest = children[block].first().and_then(|&child| subtrees[child].as_ref());
            subtrees[block] = Some(eldest.map_or(place, |range| *range.start())..=place);
        }
        Self { subtrees }
    }

    /// Every block dominates one that is never reached.
    pub fn dominates(&self, upper: usize, lower: usize) -> bool {
        let Some(lower) = &self.subtrees[lower] else { return true };
        self.subtrees[upper].as_ref().is_some_and(|upper| upper.contains(lower.end()))
    }
}
