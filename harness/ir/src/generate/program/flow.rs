//! Control flow as a random graph, which may be nested, divergent and irreducible.

use super::{Swarm, Value, WORD, Writer};
use crate::Type;

/// The first is the block that leads into the graph, and the last the one in which it ends.
#[derive(Default)]
struct Block {
    label: String,
    /// Another than its first, if it has an early exit.
    last_label: String,
    successors: Vec<usize>,
    /// The variables at its end.
    variables: Vec<Value>,
    /// The line, the number and the new value of each variable that has a phi.
    phis: Vec<(usize, usize, Value)>,
}

fn predecessors(blocks: &[Block], block: usize) -> Vec<usize> {
    (0..blocks.len()).filter(|&from| blocks[from].successors.contains(&block)).collect()
}

impl Writer<'_, '_> {
    pub(super) fn start_block(&mut self, label: String) {
        self.effect(format!("{label}:"));
        self.body.block = label;
    }

    /// Every block is reached, and an edge that goes back comes last.
    fn plan_graph(&mut self) -> Vec<Block> {
        let count = self.pick(&[3, 3, 4, 4, 5, 6, 8]);
        let mut blocks = Vec::from_iter(
            (0..count).map(|_| Block { label: self.fresh("b"), ..Block::default() }),
        );
        for at in 0..count - 1 {
            let goes_back = at > 0 && self.sometimes(Swarm::LOOPS, 2);
            let ways = if goes_back || !self.has(Swarm::BRANCHES) {
                1
            } else {
                self.pick(&[1, 2, 2, 2, 2, 3])
            };
            let mut successors =
                Vec::from_iter((0..ways).map(|_| at + 1 + self.below(count - 1 - at)));
            if predecessors(&blocks, at + 1).is_empty() {
                successors[0] = at + 1;
            }
            successors.sort_unstable();
            successors.dedup();
            successors.extend(goes_back.then(|| 1 + self.below(at)));
            blocks[at].successors = successors;
        }
        blocks
    }

    pub(super) fn write_graph(&mut self) {
        let mut blocks = self.plan_graph();
        // The fuel for going back is a last variable, which statements do not see.
        let few = self.masked_word(3);
        let mut fuel = self.emit(&WORD, format!("add {few}, 2"));
        let (windows, last) = (self.body.windows.len(), blocks.len() - 1);
        for at in 0..=last {
            if at > 0 {
                self.enter(&mut blocks, at);
                fuel = self.body.variables.pop().expect("it was pushed");
            }
            self.body.is_nested = at < last;
            if at < last {
                (0..self.below(3)).for_each(|_| self.statement());
                self.exit_early();
                blocks[at].last_label = self.body.block.clone();
                self.branch(&blocks, at, &mut fuel);
                blocks[at].variables = [&self.body.variables[..], &[fuel.clone()]].concat();
                self.body.windows.truncate(windows);
            }
        }
        for (at, block) in blocks.iter().enumerate() {
            for (line, number, Value { ty, name }) in &block.phis {
                let edge = |from: usize| {
                    format!(
                        "[ {}, %{} ]",
                        blocks[from].variables[*number].name, blocks[from].last_label
                    )
                };
                let edges =
                    Vec::from_iter(predecessors(&blocks, at).into_iter().map(edge)).join(", ");
                self.body.lines[*line] = format!("{name} = phi {ty} {edges}");
            }
        }
    }

    /// Leaves a line for each phi, as not all edges are known yet.
    fn enter(&mut self, blocks: &mut [Block], at: usize) {
        self.start_block(blocks[at].label.clone());
        let from = predecessors(blocks, at);
        let mut variables = blocks[from[0]].variables.clone();
        for (number, variable) in variables.iter_mut().enumerate() {
            if from.iter().any(|&each| each >= at || blocks[each].variables[number] != *variable) {
                variable.name = self.fresh("%v");
                blocks[at].phis.push((self.body.lines.len(), number, variable.clone()));
                self.effect(String::new());
            }
        }
        self.body.variables = variables;
    }

    fn exit_early(&mut self) {
        if self.sometimes(Swarm::EARLY_EXITS, 4) {
            let (condition, exit, rest) = (self.condition(), self.fresh("b"), self.fresh("b"));
            self.effect(format!("br {condition}, label %{exit}, label %{rest}"));
            self.start_block(exit);
            let variables = self.body.variables.clone();
            self.write_return();
            self.body.variables = variables;
            self.start_block(rest);
        }
    }

    fn branch(&mut self, blocks: &[Block], at: usize, fuel: &mut Value) {
        let successors = &blocks[at].successors;
        let labels =
            Vec::from_iter(successors.iter().map(|&to| format!("label %{}", blocks[to].label)));
        let line = match &labels[..] {
            [on, back] if successors[1] <= at => {
                *fuel = self.emit(&WORD, format!("sub {fuel}, 1"));
                let mut again = self.emit(&Type::BOOL, format!("icmp sgt {fuel}, 0"));
                if self.one_in(2) {
                    let also = self.condition();
                    again = self.emit(&Type::BOOL, format!("and {again}, {}", also.name));
                }
                format!("br {again}, {back}, {on}")
            }
            [only] => format!("br {only}"),
            [near, far] => format!("br {}, {near}, {far}", self.condition()),
            [a, b, c] => format!("switch {}, {a} [ i32 1, {b} i32 2, {c} ]", self.masked_word(3)),
            _ => unreachable!("a block has one to three successors"),
        };
        self.effect(line);
    }
}
