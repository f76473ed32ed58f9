//! Gives the results that LLVM's language reference allows for a function.

mod float;
mod integer;
mod memory;

pub use memory::{Byte, Memory};

use crate::flow::Flow;
use crate::{Cell, Flags, Function, Instruction, Math, Module, Op, Operand, Scalar, Source, Type};

const MAX_STEPS: usize = 20_000;
const MAX_CALL_DEPTH: usize = 16;

/// Why a run says nothing about what compiled code must do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Undefined {
    #[error("a division by zero or with overflow")]
    Division,
    #[error("a branch on poison")]
    Branch,
    #[error("a memory access out of bounds or misaligned")]
    BadAccess,
    #[error("`unreachable` is reached")]
    Unreachable,
    #[error("more than {MAX_STEPS} steps or {MAX_CALL_DEPTH} nested calls")]
    TooLong,
}

/// Runs the functions of a module that passes `Function::verify`. Build it once for many runs.
pub struct Evaluator<'a> {
    module: &'a Module,
    plans: Vec<std::cell::OnceCell<Plan>>,
}

/// Where a function's values lie in its frame.
struct Plan {
    /// The first cell of each value, and the end of the last.
    slots: Vec<usize>,
    /// For each instruction, the first cell of each operand.
    operands: Vec<Vec<usize>>,
    /// The values, then the constants.
    frame: Vec<Cell>,
    flow: Flow,
}

impl Plan {
    fn of(function: &Function) -> Self {
        let mut slots = vec![0];
        for value in 0..function.value_count() {
            slots.push(slots[value] + function.type_of(value).leaf_count());
        }
        let mut frame = vec![Cell::POISON; slots[function.value_count()]];
        let mut place = |operand: &Operand| {
            let start = frame.len();
            match &operand.source {
                Source::Value(value) => return slots[*value],
                Source::Constant(cells) => frame.extend_from_slice(cells),
                Source::Undef => frame.resize(start + operand.ty.leaf_count(), Cell::POISON),
            }
            start
        };
        let body = function.body.iter();
        let operands = body.map(|each| each.operands.iter().map(&mut place).collect()).collect();
        Self { slots, operands, frame, flow: Flow::of(function) }
    }
}

/// The operands of one instruction.
struct Inputs<'a> {
    operands: &'a [Operand],
    starts: &'a [usize],
    frame: &'a [Cell],
}

impl Inputs<'_> {
    fn all(&self, operand: usize) -> &[Cell] {
        &self.frame[self.starts[operand]..][..self.operands[operand].ty.leaf_count()]
    }

    /// Zero for an operand that the instruction does not have.
    fn at(&self, operand: usize, element: usize) -> Cell {
        self.starts.get(operand).map_or(Cell::exact(0), |start| self.frame[start + element])
    }

    fn element(&self, operand: usize) -> Scalar {
        self.operands[operand].ty.element().expect("a verified operand")
    }

    fn known(&self, operand: usize, otherwise: Undefined) -> Result<u64, Undefined> {
        self.at(operand, 0).known().ok_or(otherwise)
    }
}

struct Machine<'a> {
    memory: &'a mut Memory,
    steps: usize,
    /// The allocations of the calls in progress.
    stack: Vec<u64>,
}

impl Machine<'_> {
    fn push(&mut self, bytes: Vec<Byte>, align: u64) -> Cell {
        let address = self.memory.adopt(bytes, align);
        self.stack.push(address);
        Cell::exact(address)
    }
}

impl<'a> Evaluator<'a> {
    pub fn new(module: &'a Module) -> Self {
        Self { module, plans: module.functions.iter().map(|_| Default::default()).collect() }
    }

    /// Calls the module's function number `function`. `arguments` holds the leaves of all its
    /// parameters in a row, and the result is the leaves of what it returns.
    pub fn run(
        &self,
        function: usize,
        arguments: &[Cell],
        memory: &mut Memory,
    ) -> Result<Vec<Cell>, Undefined> {
        self.call(function, arguments, &mut Machine { memory, steps: 0, stack: Vec::new() }, 0)
    }

    fn call(
        &self,
        number: usize,
        arguments: &[Cell],
        machine: &mut Machine,
        depth: usize,
    ) -> Result<Vec<Cell>, Undefined> {
        let function = &self.module.functions[number];
        let plan = self.plans[number].get_or_init(|| Plan::of(function));
        let slots = &plan.slots[function.parameters.len()..];
        let mut frame = plan.frame.clone();
        frame[..slots[0]].copy_from_slice(arguments);
        let stack_base = machine.stack.len();
        for (parameter, &slot) in function.parameters.iter().zip(&plan.slots) {
            let Some(held) = &parameter.attributes.byval else { continue };
            let address = frame[slot].known().ok_or(Undefined::BadAccess)?;
            let mut copy = machine.memory.range(address, held.size(), 1)?.to_vec();
            for (byte, data) in copy.iter_mut().zip(held.data_bits()) {
                *byte = if data == 0 { Byte::default() } else { *byte };
            }
            frame[slot] =
                machine.push(copy, parameter.attributes.align.unwrap_or(held.alignment()));
        }
        let (mut index, mut result) = (0, Vec::new());
        loop {
            machine.steps += 1;
            if machine.steps > MAX_STEPS || depth > MAX_CALL_DEPTH {
                return Err(Undefined::TooLong);
            }
            let instruction = &function.body[index];
            let operands = &instruction.operands;
            let inputs = Inputs { operands, starts: &plan.operands[index], frame: &frame };
            result.clear();
            let mut target = index;
            match &instruction.op {
                Op::Return => {
                    machine.stack.drain(stack_base..).for_each(|own| machine.memory.free(own));
                    result.extend((0..operands.len()).flat_map(|at| inputs.all(at)));
                    return Ok(result);
                }
                Op::Unreachable => return Err(Undefined::Unreachable),
                Op::Branch | Op::Switch => {
                    let from = plan.flow.block_of[index];
                    target = plan.flow.starts[instruction.blocks[edge(instruction, &inputs)?]];
                    index = target;
                    // All phis read before any is written.
                    while let phi @ Instruction { op: Op::Phi, .. } = &function.body[index] {
                        let edge = phi.blocks.iter().position(|&block| block == from);
                        let start = plan.operands[index][edge.expect("a verified phi")];
                        result.extend_from_slice(&frame[start..][..phi.ty.leaf_count()]);
                        index += 1;
                    }
                }
                Op::Call(name) => {
                    let callee = self.module.position(name).expect("a verified call");
                    let arguments = (0..operands.len()).flat_map(|at| inputs.all(at));
                    let arguments: Vec<Cell> = arguments.copied().collect();
                    result = self.call(callee, &arguments, machine, depth + 1)?;
                    index += 1;
                }
                _ => {
                    execute(instruction, &inputs, machine, &mut result)?;
                    index += 1;
                }
            }
            frame[slots[target]..][..result.len()].copy_from_slice(&result);
        }
    }
}

/// Which of a terminator's blocks is next.
fn edge(terminator: &Instruction, inputs: &Inputs) -> Result<usize, Undefined> {
    let value = inputs.known(0, Undefined::Branch)?;
    Ok(match terminator.op {
        Op::Branch => usize::from(terminator.blocks.len() == 2 && value == 0),
        _ => (1..terminator.blocks.len()).find(|&at| inputs.at(at, 0).bits == value).unwrap_or(0),
    })
}

fn execute(
    instruction: &Instruction,
    inputs: &Inputs,
    machine: &mut Machine,
    out: &mut Vec<Cell>,
) -> Result<(), Undefined> {
    let Instruction { op, flags, ty, operands, .. } = instruction;
    let elements = 0..ty.leaf_count();
    let pairs = elements.clone().map(|at| (inputs.at(0, at), inputs.at(1, at)));
    match op {
        Op::Math(math) => {
            let types = (inputs.element(0), ty.element().expect("a verified result"));
            for at in elements {
                let mut cells = [0, 1, 2].map(|operand| inputs.at(operand, at));
                if *math == Math::Ldexp {
                    cells[1].bits = inputs.element(1).signed(cells[1].bits) as u64;
                }
                out.push(match types.0.is_float() {
                    true => float::apply(*math, types, cells),
                    false => integer::apply(*math, *flags, types, cells)?,
                });
            }
        }
        Op::ICmp(how) => {
            out.extend(pairs.map(|(a, b)| integer::compare(*how, *flags, inputs.element(0), a, b)));
        }
        Op::FCmp(how) => {
            out.extend(pairs.map(|(a, b)| float::compare(*how, inputs.element(0), a, b)))
        }
        Op::IsClass(mask) => {
            out.extend(pairs.map(|(a, _)| float::is_class(*mask, inputs.element(0), a)))
        }
        Op::Overflow { math, is_signed } => {
            let (length, scalar) = (elements.len() / 2, inputs.element(0));
            out.resize(2 * length, Cell::POISON);
            for (at, (a, b)) in pairs.take(length).enumerate() {
                let (Some(a), Some(b)) = (a.known(), b.known()) else { continue };
                let (bits, wraps) = integer::with_overflow(*math, *is_signed, scalar, a, b);
                (out[at], out[length + at]) = (Cell::exact(bits), Cell::exact(wraps.into()));
            }
        }
        Op::Reduce(math) => {
            let (types, cells) = ((inputs.element(0), inputs.element(0)), inputs.all(0));
            let combine = |a, &b| integer::apply(*math, Flags::NONE, types, [a, b, b]);
            out.push(cells[1..].iter().try_fold(cells[0], combine)?);
        }
        Op::Select => out.extend(elements.map(|at| {
            let condition = inputs.at(0, if operands[0].ty.is_vector() { at } else { 0 });
            condition.known().map_or(Cell::POISON, |holds| inputs.at(2 - holds as usize, at))
        })),
        Op::WorkItem => out.push(Cell::POISON),
        Op::Freeze | Op::AddrSpaceCast => out.extend_from_slice(inputs.all(0)),
        Op::Bitcast if operands[0].ty == *ty => out.extend_from_slice(inputs.all(0)),
        Op::Bitcast if elements.len() == inputs.all(0).len() => {
            out.extend(pairs.map(|(a, _)| a.known().map_or(Cell::POISON, Cell::exact)));
        }
        Op::Bitcast => {
            let mut bytes = vec![Byte::default(); ty.store_size() as usize];
            memory::pack(inputs.all(0), &operands[0].ty, &mut bytes);
            out.extend(memory::unpack(&bytes, ty));
        }
        Op::ExtractElement => {
            let element = inputs.at(1, 0).known().and_then(|at| inputs.all(0).get(at as usize));
            out.push(*element.unwrap_or(&Cell::POISON));
        }
        Op::InsertElement => {
            out.extend_from_slice(inputs.all(0));
            match inputs.at(2, 0).known().and_then(|at| out.get_mut(at as usize)) {
                Some(element) => *element = inputs.at(1, 0),
                None => out.fill(Cell::POISON),
            }
        }
        Op::Shuffle => {
            let length = inputs.all(0).len();
            let pick = |at: u64| inputs.at(at as usize / length, at as usize % length);
            out.extend(inputs.all(2).iter().map(|at| at.known().map_or(Cell::POISON, pick)));
        }
        Op::ExtractValue(path) => {
            let (_, first) = operands[0].ty.member(path).expect("a verified path");
            out.extend_from_slice(&inputs.all(0)[first..][..elements.len()]);
        }
        Op::InsertValue(path) => {
            let (_, first) = ty.member(path).expect("a verified path");
            out.extend_from_slice(inputs.all(0));
            out[first..][..inputs.all(1).len()].copy_from_slice(inputs.all(1));
        }
        Op::Alloca { ty: held, align } => {
            out.push(machine.push(vec![Byte::default(); held.size() as usize], *align));
        }
        Op::Load { align } => {
            *out = machine.memory.load(inputs.known(0, Undefined::BadAccess)?, ty, *align)?;
        }
        Op::Store { align } => {
            let address = inputs.known(1, Undefined::BadAccess)?;
            machine.memory.store(address, &operands[0].ty, *align, inputs.all(0))?;
        }
        Op::GetElementPtr(base) => {
            let address = offset_address(base, *flags, inputs, machine.memory);
            out.push(address.map_or(Cell::POISON, Cell::exact));
        }
        _ => unreachable!("{op:?} changes the flow of control"),
    }
    Ok(())
}

/// `None` for poison, and for any step out of the allocation, whatever the flags.
fn offset_address(base: &Type, flags: Flags, inputs: &Inputs, memory: &Memory) -> Option<u64> {
    let mut address = inputs.at(0, 0).known()?;
    let (start, size) = (address >> 32 << 32, memory.bytes(address).len() as u64);
    let mut within = Type::array(0, base.clone());
    for operand in 1..inputs.operands.len() {
        let index = inputs.element(operand).signed(inputs.at(operand, 0).known()?);
        let offset;
        (within, offset) = within.step(i32::try_from(index).ok()?.into());
        address = address.wrapping_add(offset);
        if address.wrapping_sub(start) > size || index < 0 && flags.has(Flags::NUW) {
            return None;
        }
    }
    Some(address)
}
