//! Changes to a function that keep its numbering straight.

use crate::flow::Flow;
use crate::{Function, Instruction, Op, Operand, Parameter, Source};

impl Function {
    fn renumber(&mut self, new_number: impl Fn(usize) -> usize) {
        for operand in self.body.iter_mut().flat_map(|instruction| &mut instruction.operands) {
            if let Source::Value(value) = &mut operand.source {
                *value = new_number(*value);
            }
        }
    }

    /// Adds a last parameter, which raises the number of every instruction's value.
    pub fn add_parameter(&mut self, parameter: Parameter) -> Operand {
        let count = self.parameters.len();
        self.renumber(|value| value + usize::from(value >= count));
        self.parameters.push(parameter);
        self.value(count)
    }

    /// Puts an instruction before number `index` of the body, and gives its result. The operands
    /// of the new instruction must be defined before it.
    pub fn insert(&mut self, index: usize, instruction: Instruction) -> Operand {
        let new = self.parameters.len() + index;
        self.renumber(|value| value + usize::from(value >= new));
        self.body.insert(index, instruction);
        self.value(new)
    }

    /// Takes out number `index` of the body, whose result must be unused.
    pub fn remove(&mut self, index: usize) {
        let removed = self.parameters.len() + index;
        self.retain_values(&(0..self.value_count()).map(|at| at != removed).collect::<Vec<_>>());
    }

    pub fn replace_uses(&mut self, value: usize, replacement: &Operand) {
        for operand in self.body.iter_mut().flat_map(|instruction| &mut instruction.operands) {
            if operand.value() == Some(value) {
                *operand = replacement.clone();
            }
        }
    }

    pub fn remove_unused_parameters(&mut self) {
        let mut is_kept: Vec<_> =
            (0..self.value_count()).map(|v| v >= self.parameters.len()).collect();
        self.operands().filter_map(Operand::value).for_each(|value| is_kept[value] = true);
        self.retain_values(&is_kept);
    }

    /// Removes blocks that cannot be reached, needless jumps and phis, and unused results.
    pub fn tidy(&mut self) {
        if self.verbatim.is_some() {
            return;
        }
        self.remove_unreachable_blocks();
        self.join_blocks();
        let first = self.parameters.len();
        let mut is_live: Vec<_> = (0..self.value_count()).map(|value| value < first).collect();
        let effects = self.body.iter().enumerate().filter(|(_, each)| each.has_effect());
        let mut pending: Vec<_> = effects.map(|(index, _)| first + index).collect();
        while let Some(value) = pending.pop() {
            if !std::mem::replace(&mut is_live[value], true) {
                pending.extend(self.body[value - first].operands.iter().filter_map(Operand::value));
            }
        }
        self.retain_values(&is_live);
    }

    /// A use of a value that is not kept becomes one that does not verify.
    pub(crate) fn retain_values(&mut self, is_kept: &[bool]) {
        let numbers = new_numbers(is_kept);
        self.renumber(|value| numbers[value]);
        let mut is_kept = is_kept.iter();
        self.parameters.retain(|_| is_kept.next() == Some(&true));
        self.body.retain(|_| is_kept.next() == Some(&true));
    }

    fn remove_unreachable_blocks(&mut self) {
        let flow = Flow::of(self);
        let (is_reached, predecessors) = (flow.reached(), flow.predecessors());
        let (numbers, first) = (new_numbers(&is_reached), self.parameters.len());
        for (index, &block) in flow.block_of.iter().enumerate().filter(|(_, b)| is_reached[**b]) {
            let instruction = &mut self.body[index];
            if instruction.op == Op::Phi {
                let old = instruction.clone();
                let edges = predecessors[block].iter().copied().filter(|&from| is_reached[from]);
                let edges = edges.filter_map(|from| old.blocks.iter().position(|&b| b == from));
                (instruction.blocks, instruction.operands) =
                    edges.map(|edge| (old.blocks[edge], old.operands[edge].clone())).unzip();
            }
            instruction.blocks.iter_mut().for_each(|block| *block = numbers[*block]);
            if let (Op::Phi, [only]) = (&instruction.op, &instruction.operands[..]) {
                let only = only.clone();
                self.replace_uses(first + index, &only);
            }
        }
        let instructions = flow.block_of.iter().zip(&self.body);
        let is_kept = instructions.map(|(&block, each)| {
            is_reached[block] && (each.op != Op::Phi || each.blocks.len() > 1)
        });
        self.retain_values(&std::iter::repeat_n(true, first).chain(is_kept).collect::<Vec<_>>());
    }

    /// Joins each block to the next, if that is all it leads to and the only way there.
    fn join_blocks(&mut self) {
        let flow = Flow::of(self);
        let (mut numbers, mut is_kept) = (vec![0], vec![true; self.value_count()]);
        for (block, predecessors) in flow.predecessors().iter().enumerate().skip(1) {
            let is_joined = flow.successors[block - 1] == [block] && *predecessors == [block - 1];
            is_kept[self.parameters.len() + flow.starts[block] - 1] = !is_joined;
            numbers.push(numbers[block - 1] + usize::from(!is_joined));
        }
        for block in self.body.iter_mut().flat_map(|instruction| &mut instruction.blocks) {
            *block = numbers[*block];
        }
        self.retain_values(&is_kept);
    }
}

fn new_numbers(is_kept: &[bool]) -> Vec<usize> {
    let mut next = 0..;
    is_kept.iter().map(|&kept| kept.then(|| next.next()).flatten().unwrap_or(usize::MAX)).collect()
}
