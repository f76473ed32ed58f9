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

    /// In rising order, with one entry for each edge.
    pub fn predecessors(&self, block: usize) -> Vec<usize> {
        let edges = self.successors.iter().enumerate();
        let edges = edges.flat_map(|(from, targets)| targets.iter().map(move |&to| (from, to)));
        edges.filter(|&(_, to)| to == block).map(|(from, _)| from).collect()
    }

    /// Which blocks control can reach without entering `avoided`. That block dominates the rest.
    pub fn reachable(&self, avoided: Option<usize>) -> Vec<bool> {
        let mut is_reached = vec![false; self.successors.len()];
        let mut pending = vec![0];
        while let Some(block) = pending.pop() {
            if Some(block) != avoided && !std::mem::replace(&mut is_reached[block], true) {
                pending.extend(&self.successors[block]);
            }
        }
        is_reached
    }
}
