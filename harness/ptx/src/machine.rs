//! One thread: control flow, calls, and the moving of data.

use std::cmp::Ordering;
use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use crate::fusion::Products;
use crate::integer::Context;
use crate::memory::{Bytes, Memory, Request, Space, Variable};
use crate::module::{Action, Function, Label, Module, Operand, Statement};
use crate::opcode::{Name, Opcode, flag, mask, outcome};
use crate::stop::{Stop, quote};
use crate::{atomic, convert, float, integer};

const STEPS: usize = 1_000_000;
const MAX_CALL_DEPTH: usize = 64;
/// An address and the elements of `st.v8`.
const MAX_OPERANDS: usize = 10;

/// Which thread of which grid is run.
#[derive(Clone, Copy, Debug)]
pub struct Thread {
    pub id: [u32; 3],
    pub block_size: [u32; 3],
    pub block_id: [u32; 3],
    pub block_count: [u32; 3],
    pub lane: u32,
}

#[rustfmt::skip]
pub(crate) const SPECIAL_REGISTERS: [&str; 14] = [
    "%tid.x", "%tid.y", "%tid.z", "%ntid.x", "%ntid.y", "%ntid.z",
    "%ctaid.x", "%ctaid.y", "%ctaid.z", "%nctaid.x", "%nctaid.y", "%nctaid.z",
    "%laneid", "WARP_SZ",
];

/// Of a variable of the module that a run touches.
const MAX_GLOBAL_BYTES: usize = 1 << 17;

impl Thread {
    const ONLY: Self =
        Self { id: [0; 3], block_size: [1; 3], block_id: [0; 3], block_count: [1; 3], lane: 0 };

    fn special(&self, number: usize) -> u32 {
        let rows = [self.id, self.block_size, self.block_id, self.block_count, [self.lane, 32, 0]];
        rows[number / 3][number % 3]
    }
}

pub struct Machine<'a> {
    thread: Thread,
    module: &'a Module<'a>,
    memory: Memory<'a>,
    context: Context,
    steps: usize,
    depth: usize,
    fuses: bool,
}

struct Frame<'a> {
    function: &'a Function<'a>,
    registers: Vec<u64>,
    thread: Thread,
    /// The position in memory of the function's first variable.
    base: usize,
}

impl Frame<'_> {
    fn read(&self, operand: Operand) -> u64 {
        match operand {
            Operand::Register(index) => self.registers[index],
            Operand::Negated(index) => self.registers[index] ^ 1,
            Operand::Constant(value) => value,
            Operand::Variable(index) => Memory::address(self.base + index),
            Operand::Special(number) => self.thread.special(number).into(),
            Operand::Sink => 0,
        }
    }
}

fn unsupported(statement: &Statement) -> Stop {
    Stop::Unsupported(format!("`{}` is not supported", quote(statement.text)))
}

/// The variables of a call must be as large as those that the callee declares.
fn check_sizes(call: &Statement, caller: &Function, callee: &Function) -> Result<(), Stop> {
    let sides = [
        (call.outputs.clone(), 0..callee.parameters.start),
        (call.inputs.clone(), callee.parameters.clone()),
    ];
    for (operands, parameters) in sides {
        for (operand, own) in caller.operands[operands].iter().zip(&callee.variables[parameters]) {
            if let Operand::Variable(index) = *operand
                && caller.variables[index].length != own.length
            {
                return Err(Stop::ParameterSize {
                    instruction: quote(call.text),
                    parameter: own.name.into(),
                    passed: caller.variables[index].length,
                    declared: own.length,
                });
            }
        }
    }
    Ok(())
}

impl<'a> Machine<'a> {
    /// `seed` picks the garbage that is read from unwritten registers and bytes.
    pub fn new(module: &'a Module<'a>, seed: u64) -> Self {
        let context = Context { carry: false, garbage: FxBuildHasher.hash_one((seed, "garbage")) };
        Self {
            thread: Thread::ONLY,
            module,
            memory: Memory::default(),
            context,
            steps: STEPS,
            depth: 0,
            fuses: false,
        }
    }

    pub fn with_steps(self, steps: usize) -> Self {
        Self { steps, ..self }
    }

    /// Fuses products into sums wherever the manual lets ptxas do so.
    pub fn fusing(self) -> Self {
        Self { fuses: true, ..self }
    }

    /// Without this, it is the only thread of its grid.
    pub fn on_thread(self, thread: Thread) -> Self {
        Self { thread, ..self }
    }

    /// Puts bytes into a variable of the module or, at a free address, into new memory. Messages
    /// count their offsets from `origin`, which they call `name`.
    pub fn map(
        &mut self,
        name: &str,
        space: Space,
        origin: u64,
        address: u64,
        bytes: &[u8],
    ) -> Result<(), Stop> {
        self.load_global(space, address)?;
        let bytes = bytes.iter().copied().map(Some);
        match self.memory.mapped(space, address) {
            Some(old) => old.iter_mut().zip(bytes).for_each(|(old, new)| *old = new),
            None => self.memory.map(name, space, origin, address, bytes.collect()),
        }
        Ok(())
    }

    /// What memory holds now. It is shorter if not all of that is mapped.
    pub fn read(&mut self, space: Space, address: u64, length: usize) -> Result<Bytes, Stop> {
        self.load_global(space, address)?;
        Ok(self
            .memory
            .mapped(space, address)
            .unwrap_or_default()
            .iter()
            .take(length)
            .copied()
            .collect())
    }

    /// A variable of the module gets its memory when it is first needed.
    fn load_global(&mut self, space: Space, address: u64) -> Result<(), Stop> {
        let Some((global, start)) = self.module.global_at(space, address) else { return Ok(()) };
        if self.memory.mapped(space, start).is_some() {
            return Ok(());
        }
        let Variable { name, align, length, .. } = global.variable;
        let (Some(first_bytes), ..=MAX_GLOBAL_BYTES) = (&global.first_bytes, length) else {
            return Err(Stop::Unsupported(
                "a variable is too large, or is initialized with an address".into(),
            ));
        };
        let mut bytes: Bytes = first_bytes.iter().copied().map(Some).collect();
        bytes.resize(length, (space == Space::Global).then_some(0));
        // Code may load the padding that the alignment implies, and atomics work on whole words.
        bytes.resize(length.next_multiple_of(align.max(4)), None);
        self.memory.map(name, space, start, start, bytes);
        Ok(())
    }

    fn contents(&self, address: u64) -> &[Option<u8>] {
        self.memory.position(address).map_or(&[], |at| &self.memory.bytes[self.memory.range(at)])
    }

    /// Gives the bytes of the return value. An argument is cut or padded to its parameter's size.
    pub fn call(&mut self, name: &str, arguments: &[Bytes]) -> Result<Bytes, Stop> {
        let function = self.module.function(name)?;
        if function.parameters.len() != arguments.len() {
            let count = function.parameters.len();
            return Err(Stop::Unsupported(format!("{name} takes {count} arguments")));
        }
        if self.depth == MAX_CALL_DEPTH {
            return Err(Stop::Unsupported(format!("calls nest deeper than {MAX_CALL_DEPTH}")));
        }
        let base = self.memory.depth();
        self.depth += 1;
        let result = self.enter(function, base, arguments);
        self.depth -= 1;
        self.memory.truncate(base);
        result
    }

    fn enter(
        &mut self,
        function: &'a Function<'a>,
        base: usize,
        arguments: &[Bytes],
    ) -> Result<Bytes, Stop> {
        function.variables.iter().try_for_each(|&variable| self.memory.push(variable))?;
        // Setting up a frame is work too, or a loop of calls could outlast any budget.
        let bytes: usize = function.variables.iter().map(|variable| variable.length + 1).sum();
        self.spend((function.registers.len() + bytes) / 64)?;
        for (index, argument) in function.parameters.clone().zip(arguments) {
            self.fill(base + index, argument);
        }
        let registers = function.registers.iter().enumerate();
        let registers = registers.map(|(index, bits)| self.garbage(index) & bits).collect();
        self.run(&mut Frame { function, registers, thread: self.thread, base })?;
        let returns = function.parameters.start > 0;
        Ok(if returns { self.contents(Memory::address(base)).to_vec() } else { Vec::new() })
    }

    fn spend(&mut self, steps: usize) -> Result<(), Stop> {
        self.steps = self.steps.checked_sub(steps).ok_or(Stop::OutOfSteps)?;
        Ok(())
    }

    fn garbage(&self, place: usize) -> u64 {
        FxBuildHasher.hash_one((self.context.garbage, place))
    }

    fn fill(&mut self, position: usize, bytes: &[Option<u8>]) {
        let range = self.memory.range(position);
        for (index, byte) in self.memory.bytes[range].iter_mut().enumerate() {
            *byte = bytes.get(index).copied().flatten();
        }
    }

    fn run(&mut self, frame: &mut Frame<'a>) -> Result<(), Stop> {
        let function = frame.function;
        let (mut next, mut products) = (0, Products::default());
        while let Some(statement) = function.statements.get(next) {
            self.spend(1)?;
            next += 1;
            if statement.guard.is_some_and(|guard| frame.read(guard) & 1 == 0) {
                continue;
            }
            let outputs = &function.operands[statement.outputs.clone()];
            let inputs = &function.operands[statement.inputs.clone()];
            match statement.action {
                Action::Compute(ref opcode) => {
                    let (mut values, mut results) = ([0; MAX_OPERANDS], [0; MAX_OPERANDS]);
                    values.iter_mut().zip(inputs).for_each(|(value, &i)| *value = frame.read(i));
                    let results = &mut results[..outputs.len()];
                    let values = &values[..inputs.len()];
                    match products.fuse(opcode, inputs, values) {
                        Some((fma, values)) => self.compute(statement, &fma, &values, results)?,
                        None => self.compute(statement, opcode, values, results)?,
                    }
                    for (&output, &mut result) in outputs.iter().zip(results) {
                        if let Operand::Register(index) = output {
                            frame.registers[index] = result & function.registers[index];
                            if self.fuses {
                                products.note(index, opcode, values);
                            }
                        }
                    }
                }
                Action::Branch(label) => {
                    let label = match (&function.labels[label], inputs) {
                        (Label::Table(table), &[index]) => {
                            let entry = table.get(frame.read(index) as usize);
                            *entry.ok_or_else(|| Stop::Trapped(quote(statement.text)))?
                        }
                        _ => label,
                    };
                    let Label::Statement(target) = function.labels[label] else {
                        return Err(unsupported(statement));
                    };
                    next = target;
                }
                Action::Call(name) => {
                    check_sizes(statement, function, self.module.function(name)?)?;
                    let contents = |&input| self.contents(frame.read(input)).to_vec();
                    let arguments: Vec<_> = inputs.iter().map(contents).collect();
                    let result = self.call(name, &arguments)?;
                    if let [Operand::Variable(index)] = outputs {
                        self.fill(frame.base + index, &result);
                    }
                }
                Action::Declare(index) => {
                    self.spend(function.variables[index].length / 64)?;
                    self.fill(frame.base + index, &[]);
                }
                Action::Nothing => {}
                Action::Return => break,
                Action::Trap => return Err(Stop::Trapped(quote(statement.text))),
                Action::Unsupported => return Err(unsupported(statement)),
            }
        }
        Ok(())
    }

    /// The parser has checked the numbers of inputs and results.
    fn compute(
        &mut self,
        statement: &Statement,
        opcode: &Opcode,
        inputs: &[u64],
        results: &mut [u64],
    ) -> Result<(), Stop> {
        let width = opcode.result.width();
        match opcode.name {
            Name::Ld | Name::St | Name::Atom => {
                self.transfer(statement, opcode, inputs, results)?
            }
            Name::Mov => {
                let whole = pack(inputs.iter().copied(), width / inputs.len() as u32);
                let part = width / results.len() as u32;
                for (index, result) in (0..).zip(results) {
                    *result = whole >> (index * part) & mask(part);
                }
            }
            Name::Selp => results[0] = inputs[usize::from(inputs[2] & 1 == 0)],
            Name::Setp => compare(opcode, inputs, results),
            Name::Cvta => {
                results[0] = Memory::convert(inputs[0], opcode.space, !opcode.has(flag::TO));
            }
            Name::Cvt if inputs.len() == 1 => results[0] = convert::convert(opcode, inputs[0]),
            Name::Cvt => {
                let halves = inputs.iter().rev().map(|&input| convert::convert(opcode, input));
                results[0] = pack(halves, opcode.result.bits);
            }
            _ => {
                let bits = opcode.result.bits * if opcode.has(flag::WIDE) { 2 } else { 1 };
                for shift in (0..opcode.result.lanes).map(|lane| lane * opcode.result.bits) {
                    let elements: [u64; 4] =
                        std::array::from_fn(|index| inputs.get(index).map_or(0, |i| i >> shift));
                    let element = match opcode.result.is_float() {
                        true => float::compute(opcode, &elements[..inputs.len()]),
                        false => integer::compute(opcode, elements, &mut self.context),
                    };
                    let element = element.ok_or_else(|| unsupported(statement))?;
                    results[0] |= (element & mask(bits)) << shift;
                }
            }
        }
        Ok(())
    }

    fn transfer(
        &mut self,
        statement: &Statement,
        opcode: &Opcode,
        inputs: &[u64],
        results: &mut [u64],
    ) -> Result<(), Stop> {
        let size = opcode.result.width().div_ceil(8) as usize;
        let (address, garbage) = (inputs[0].wrapping_add(inputs[1]), self.context.garbage);
        let (space, resolved) = Memory::resolve(address, opcode.space);
        self.load_global(space, resolved)?;
        let bytes = self.memory.locate(Request {
            address,
            space: opcode.space,
            size: size * opcode.elements,
            stores: opcode.name != Name::Ld,
            statement: statement.text,
        })?;
        let mut old = 0;
        for (start, result) in (0..).step_by(size).zip(results) {
            let unwritten =
                |at| FxBuildHasher.hash_one((garbage, resolved.wrapping_add(at as u64))) >> 24;
            let byte = |at: usize| {
                bytes.get(at).copied().flatten().map_or_else(|| unwritten(at), u64::from)
            };
            old = pack((start..start + size).map(byte), 8);
            *result = if opcode.result.lanes == 1 { opcode.result.number(old) as u64 } else { old };
        }
        let updated;
        let stored = match opcode.name {
            Name::Atom => {
                let operands = [inputs[2], inputs[inputs.len() - 1]];
                let new = atomic::updated(opcode, space, old, operands);
                updated = [new.ok_or_else(|| unsupported(statement))?];
                &updated
            }
            _ => &inputs[2..],
        };
        for (element, value) in bytes.chunks_mut(size).zip(stored) {
            element.copy_from_slice(&value.to_le_bytes().map(Some)[..size]);
        }
        Ok(())
    }
}

/// The first part is the lowest.
fn pack(parts: impl Iterator<Item = u64>, bits: u32) -> u64 {
    (0..).zip(parts).fold(0, |whole, (index, part)| whole | (part & mask(bits)) << (index * bits))
}

/// A second result is the upper element's answer, or without one the opposite of the first.
fn compare(opcode: &Opcode, inputs: &[u64], results: &mut [u64]) {
    let kind = opcode.source;
    for (index, result) in (0..).zip(results) {
        let [a, b] = [0, 1].map(|input| inputs[input] >> (index % kind.lanes * kind.bits));
        let value = |raw| float::value(float::flushed(opcode, raw, kind), kind);
        let order = match kind.is_float() {
            true => value(a).partial_cmp(&value(b)),
            false => Some(kind.number(a).cmp(&kind.number(b))),
        };
        let outcome = match order {
            Some(Ordering::Less) => outcome::LESS,
            Some(Ordering::Equal) => outcome::EQUAL,
            Some(Ordering::Greater) => outcome::GREATER,
            None => outcome::UNORDERED,
        };
        let answer = u64::from((opcode.accepted & outcome != 0) != (index >= kind.lanes));
        *result = match opcode.join {
            Some(Name::And) => answer & inputs[2],
            Some(Name::Or) => answer | inputs[2],
            Some(_) => answer ^ inputs[2],
            None => answer,
        };
    }
}
