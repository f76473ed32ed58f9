//! Decodes what control can reach, and cuts it into basic blocks.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::{Index, Range};

use arrayvec::ArrayVec;
use wavediff_isa::{Flow, Isa, Modifier, Role};

use crate::class::{Class, Usage};
use crate::diagnostic::{Diagnostic, Place, Rule};
use crate::op::{Op, Operand};
use crate::{Entry, Function};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct OpId(u32);

impl OpId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct BlockId(pub usize);

pub struct Block {
    ops: Range<u32>,
    pub successors: ArrayVec<BlockId, 2>,
    /// Control may run off the end of the function from here.
    pub reaches_end: bool,
}

/// The first block is the entry.
pub struct Graph {
    pub isa: &'static Isa,
    pub ops: Vec<Op>,
    operands: Vec<Operand>,
    pub blocks: Vec<Block>,
    /// Whether it returns to a caller that follows LLVM's calling convention.
    pub is_callable: bool,
    pub end: u32,
}

impl Index<OpId> for Graph {
    type Output = Op;

    fn index(&self, id: OpId) -> &Op {
        &self.ops[id.index()]
    }
}

impl Block {
    pub fn ops(&self) -> impl DoubleEndedIterator<Item = OpId> + use<> {
        self.ops.clone().map(OpId)
    }
}

struct Decoder<'a> {
    function: &'a Function<'a>,
    graph: Graph,
    /// By word, up to the last that was reached.
    visits: Vec<Visit>,
    /// The offsets at which blocks start.
    targets: Vec<u32>,
    has_local_call: bool,
    diagnostics: Vec<Diagnostic>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Visit {
    None,
    Undecodable,
    Op(OpId),
}

impl Graph {
    /// The diagnostics are those of invalid code.
    pub fn decode(function: &Function) -> (Graph, Vec<Diagnostic>) {
        let graph = Graph {
            isa: Isa::of(function.subtarget.target),
            ops: Vec::new(),
            operands: Vec::new(),
            blocks: Vec::new(),
            is_callable: false,
            end: 0,
        };
        let mut decoder = Decoder {
            function,
            graph,
            visits: Vec::new(),
            targets: Vec::new(),
            has_local_call: false,
            diagnostics: Vec::new(),
        };
        decoder.follow_control();
        decoder.form_blocks();
        decoder.graph.find_last_vgpr();
        decoder.graph.is_callable = match function.entry {
            Entry::Function | Entry::Label => decoder.returns() && !decoder.has_local_call,
            entry => entry == Entry::Callable,
        };
        (decoder.graph, decoder.diagnostics)
    }

    pub fn operands(&self, op: &Op) -> &[Operand] {
        &self.operands[op.operands.start as usize..op.operands.end as usize]
    }

    /// The lanes that scalar instructions take EXEC, or failing that VCC, to have.
    pub fn shown_wave_size(&self) -> Option<u16> {
        let mut lanes = None;
        for op in self.ops.iter().filter(|op| op.is(Class::SALU)) {
            for &Operand { span, usage } in self.operands(op) {
                let is_pair = span.end - span.first == 2;
                if usage.contains(Usage::EXEC) && is_pair {
                    return Some(64);
                } else if usage.contains(Usage::EXEC | Usage::WRITE) {
                    lanes = Some(32);
                } else if usage.contains(Usage::VCC | Usage::WRITE) && is_pair {
                    lanes = lanes.or(Some(64));
                }
            }
        }
        lanes
    }

    /// The first computed jump, if the function has instructions that nothing else leads to.
    pub fn unfollowed(&self, function: &Function) -> Option<Place> {
        let is_computed = |op: &&Op| {
            matches!(op.flow, Flow::IndirectJump | Flow::IndirectBranch) && !op.is(Class::RETURN)
        };
        let jump = self.ops.iter().find(is_computed)?;
        let mut reached: Vec<_> =
            self.ops.iter().map(|op| (op.offset as usize, op.instruction.size())).collect();
        reached.sort_unstable();
        // What follows a label's code is checked from the next label.
        reached.extend((function.entry != Entry::Label).then_some((function.code.len(), 0)));
        let is_padding = |word: &[u8]| {
            let name = self.isa.decode(word).map(|instruction| instruction.form.opcode.name);
            word == [0; 4] || matches!(name, Ok("s_nop" | "s_code_end" | "s_endpgm"))
        };
        let has_code = |pair: &[(usize, usize)]| {
            let between = function.code.get(pair[0].0 + pair[0].1..pair[1].0).unwrap_or_default();
            !between.chunks(4).all(is_padding)
        };
        reached.windows(2).any(has_code).then(|| jump.place())
    }

    /// Leaves [`Class::SHIFTS_BY_LAST`] only on the shifts of which it is true. A callee may have more.
    fn find_last_vgpr(&mut self) {
        if !self.ops.iter().any(|op| op.is(Class::SHIFTS_BY_LAST)) {
            return;
        }
        let is_vector = |operand: &&Operand| operand.usage.intersects(Usage::VGPR | Usage::AGPR);
        let end = self.operands.iter().filter(is_vector).map(|operand| operand.span.end).max();
        let calls = self.ops.iter().any(|op| op.is(Class::CALL));
        let is_last = |operand: &Operand| {
            operand.usage.contains(Usage::SRC0 | Usage::VGPR)
                && Some(operand.span.end) == end
                && operand.span.end.is_multiple_of(8)
        };
        for index in 0..self.ops.len() {
            let op = &self.ops[index];
            if op.is(Class::SHIFTS_BY_LAST) && (calls || !self.operands(op).iter().any(is_last)) {
                self.ops[index].class.remove(Class::SHIFTS_BY_LAST);
            }
        }
    }

    pub fn start_of(&self, block: BlockId) -> u32 {
        self[OpId(self.blocks[block.0].ops.start)].offset
    }

    /// The instructions before the last one, nearest first, as far as a `s_getpc_b64` sequence goes.
    fn recent(&self) -> impl Iterator<Item = &Op> + Clone {
        self.ops.iter().rev().skip(1).take(8)
    }
}

impl Decoder<'_> {
    /// Takes the lowest offset first, so that blocks come in the order of a forward analysis.
    fn follow_control(&mut self) {
        let mut pending = BinaryHeap::from([Reverse(0)]);
        while let Some(Reverse(mut offset)) = pending.pop() {
            self.targets.push(offset);
            while let Some(op) = self.decode_at(offset) {
                let [target, next] = self.successors(op);
                pending.extend(target.map(Reverse));
                let Some(next) = next else { break };
                if target.is_some() || self.visit(next) != Visit::None {
                    self.targets.push(next);
                }
                offset = next;
            }
        }
    }

    /// A tail call returns too. Unlike a shader's jump to a chain function, it leaves EXEC alone.
    fn returns(&self) -> bool {
        let ops = &self.graph.ops;
        let sets_exec = |op: &Op| {
            let mut operands = self.graph.operands(op).iter();
            operands.any(|operand| operand.usage.contains(Usage::EXEC | Usage::WRITE))
        };
        let is_tail_call = || {
            ops.last().is_some_and(|op| op.flow == Flow::IndirectJump)
                && ops.iter().any(|op| op.instruction.form.opcode.name == "s_getpc_b64")
                && !ops.iter().any(|op| op.is(Class::END) || sets_exec(op))
        };
        ops.iter().any(|op| op.is(Class::RETURN)) || is_tail_call()
    }

    fn visit(&self, offset: u32) -> Visit {
        self.visits.get(offset as usize / 4).copied().unwrap_or(Visit::None)
    }

    fn decode_at(&mut self, offset: u32) -> Option<OpId> {
        let bytes = self.function.code.get(offset as usize..).filter(|bytes| !bytes.is_empty())?;
        if self.visit(offset) != Visit::None {
            return None;
        }
        let word = offset as usize / 4;
        if word >= self.visits.len() {
            self.visits.resize(word + 64, Visit::None);
        }
        let instruction = match self.graph.isa.decode(bytes) {
            Ok(instruction) => instruction,
            Err(error) => {
                self.visits[word] = Visit::Undecodable;
                self.graph.end = self.graph.end.max(offset + 4);
                let place = Place { offset, instruction: None };
                self.diagnostics.push(Diagnostic::at(place, Rule::UNDECODABLE, error.to_string()));
                return None;
            }
        };
        let id = OpId(self.graph.ops.len() as u32);
        let op = Op::new(instruction, offset, &mut self.graph.operands);
        if let Err(refusal) = instruction.check() {
            let rule = Rule::of_refusal(&refusal);
            self.diagnostics.push(Diagnostic::at(op.place(), rule, refusal.to_string()));
        }
        self.visits[word] = Visit::Op(id);
        self.graph.end = self.graph.end.max(offset + instruction.size() as u32);
        self.graph.ops.push(op);
        self.refine_last();
        Some(id)
    }

    /// Adds what takes the instructions before the last one to know.
    fn refine_last(&mut self) {
        let graph = &self.graph;
        let last = graph.ops.len() - 1;
        let op = &graph.ops[last];
        if op.flow == Flow::IndirectJump
            && let Some(distance) = self.long_branch(op)
        {
            let op = &mut self.graph.ops[last];
            op.flow = Flow::Jump(distance);
            op.class = op.class.difference(Class::RETURN) | Class::BRANCH;
        } else if op.class.contains(Class::SMEM | Class::OVERWRITES_SOURCE) && self.is_unaligned(op)
        {
            self.graph.ops[last].class |= Class::UNALIGNED;
        } else if matches!(op.flow, Flow::Call(Some(distance)) if self.target(op, distance).is_some())
        {
            self.has_local_call = true;
        }
    }

    /// The distance of `s_getpc_b64`, `s_add_u32` of a literal, `s_addc_u32` and `s_setpc_b64`.
    fn long_branch(&self, jump: &Op) -> Option<i32> {
        let address = self.graph.operands(jump).first()?.span;
        let mut writers = self.graph.recent().filter(|op| {
            let result = self.graph.operands(op).first();
            result.is_some_and(|r| r.usage.contains(Usage::WRITE) && r.span.first == address.first)
        });
        let (add, base) = (writers.next()?, writers.next()?);
        let name = |op: &Op| op.instruction.form.opcode.name;
        if name(base) != "s_getpc_b64" || !matches!(name(add), "s_add_u32" | "s_add_co_u32") {
            return None;
        }
        let target = i64::from(base.offset) + 4 + i64::from(add.instruction.literal() as i32);
        // A tail call leads to a function's start, or within the sequence until it is relocated.
        let is_call = target == 0 || (base.offset.into()..=jump.offset.into()).contains(&target);
        let distance = i32::try_from(target - i64::from(jump.offset)).ok()?;
        self.target(jump, distance)?;
        (add.instruction.has_literal() && !is_call).then_some(distance)
    }

    /// A base address is taken to be aligned unless the source program says otherwise.
    fn is_unaligned(&self, load: &Op) -> bool {
        let Some(result) = self.graph.operands(load).first() else { return false };
        let bytes = 4 * u32::from(result.span.end - result.span.first);
        if bytes == 4 {
            return false;
        }
        // The compiler's own tables, which it finds from the PC, are not in the source program.
        let is_table =
            || self.graph.recent().any(|op| op.instruction.form.mnemonic == "s_getpc_b64");
        if let Some(alignment) = self.function.assumptions.max_alignment {
            return alignment < bytes && !is_table();
        }
        let instruction = &load.instruction;
        let offset = instruction.immediate(Role::Offset).or(instruction.immediate(Role::Soffset));
        let offset = offset.or(instruction.modifier(Modifier::Offset));
        !load.is(Class::SGPR_OFFSET | Class::BUFFER) && offset.is_some_and(|at| at % bytes != 0)
    }

    /// Nothing for a target in another function.
    fn target(&self, op: &Op, distance: i32) -> Option<u32> {
        let target = op.offset.checked_add_signed(distance)?;
        let is_call = matches!(op.flow, Flow::Call(_));
        let end = self.function.code.len() + usize::from(!is_call);
        (target.is_multiple_of(4) && (target as usize) < end).then_some(target)
    }

    /// The offsets of the branch target and of the next instruction, where control can go there.
    fn successors(&self, id: OpId) -> [Option<u32>; 2] {
        let op = &self.graph[id];
        let next = Some(op.offset + op.instruction.size() as u32);
        match op.flow {
            Flow::Next | Flow::Trap | Flow::IndirectBranch | Flow::Call(None) => [None, next],
            Flow::Jump(distance) => [self.target(op, distance), None],
            Flow::Branch(distance) | Flow::Call(Some(distance)) => {
                [self.target(op, distance), next]
            }
            Flow::IndirectJump | Flow::End => [None, None],
        }
    }

    fn op_at(&self, offset: u32) -> Option<OpId> {
        if let Visit::Op(id) = self.visit(offset) { Some(id) } else { None }
    }

    fn form_blocks(&mut self) {
        let mut starts: Vec<OpId> = self.targets.iter().filter_map(|&at| self.op_at(at)).collect();
        starts.sort_unstable();
        starts.dedup();
        for (index, start) in starts.iter().enumerate() {
            let end = starts.get(index + 1).map_or(self.graph.ops.len() as u32, |next| next.0);
            let mut block =
                Block { ops: start.0..end, successors: ArrayVec::new(), reaches_end: false };
            for offset in self.successors(OpId(end - 1)).into_iter().flatten() {
                let found = self.op_at(offset).and_then(|op| starts.binary_search(&op).ok());
                block.successors.extend(found.map(BlockId));
                block.reaches_end |= offset as usize == self.function.code.len();
            }
            self.graph.blocks.push(block);
        }
    }
}
