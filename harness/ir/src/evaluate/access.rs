//! Allocas, loads, stores and copies.

use super::machine::Machine;
use super::memory::{Area, Intent, Location, Object, Stored, pack, unpack};
use super::plan::{Call, Role};
use super::{Result, Undefined, intrinsic};
use crate::cell::Certainty;
use crate::{Byte, Cell, Op, Parameter, Scalar, Type, space};

/// In one work-item. The compiler cannot say how much of this a launch must provide.
const MAX_DYNAMIC_STACK: u64 = 1024;
/// Of one copy.
const MAX_COPY: u64 = 1 << 16;

impl Machine<'_> {
    fn push(&mut self, size: u64, align: u64) -> Cell {
        self.stack.push(self.memory.next_id());
        self.memory.add(Object::hidden(Area::Private, size, align))
    }

    /// Checks an access through an operand.
    pub fn locate(
        &mut self,
        call: &Call,
        operand: usize,
        size: u64,
        align: u64,
    ) -> Result<Location> {
        let pointer = call.element(operand);
        match (pointer.bits(), pointer.space()) {
            (..=64, _) => {
                self.memory.locate((pointer, call.at(operand, 0)), size, align, call.item)
            }
            (_, Some(space::BUFFER_POINTER)) => {
                intrinsic::locate_buffer_pointer(self, call, operand, size, align)
            }
            _ => Err(Undefined::BadAccess),
        }
    }

    /// Draws what is still missing there, as a value of the type `ty`.
    pub fn supply(&mut self, at: Location, ty: &Type, call: &Call) {
        if self.memory.lacks_input(at) {
            let drawn = self.draw(ty, call.step, call.item);
            self.supply_value(at, ty, &drawn.into_iter().map(Cell::exact).collect::<Vec<_>>());
        }
    }

    pub fn supply_value(&mut self, at: Location, ty: &Type, cells: &[Cell]) {
        let mut value = pack(cells, ty);
        value.bytes.iter_mut().for_each(|byte| byte.known = 0xff);
        value.sets.clear();
        self.memory.object_mut(at.object).initialize(at.owner, at.address, &value);
    }

    pub fn read(
        &mut self,
        at: Location,
        intent: Intent,
        call: &Call,
        out: &mut Vec<Cell>,
    ) -> Result<()> {
        let ty = &call.instruction().ty;
        self.supply(at, ty, call);
        self.memory.claim(at, call.item, intent)?;
        let (value, mut first) = (self.memory.get(at), out.len());
        unpack(&value, ty, out);
        ty.for_each_part(0, &mut |part, offset| {
            // An `i1` must have been stored as one, which a set bit beside it disproves.
            let (spare, last) = (part.bits() % 8, (offset + part.store_size() - 1) as usize);
            if spare != 0 && value.bytes[last].bits >> spare != 0 {
                out[first..][..part.leaf_count()].fill(Cell::POISON);
            }
            first += part.leaf_count();
        });
        Ok(())
    }

    /// Reads bytes of no particular type.
    pub fn read_bytes(&mut self, at: Location, item: usize) -> Result<Stored> {
        self.spend(0, at.size as usize / 4)?;
        if self.memory.lacks_input(at) {
            let bytes = (0..at.size).map(|_| Byte::exact(self.inputs.byte(item))).collect();
            let value = Stored { bytes, sets: Vec::new() };
            self.memory.object_mut(at.object).initialize(at.owner, at.address, &value);
        }
        self.memory.claim(at, item, Intent::Read)?;
        Ok(self.memory.get(at))
    }

    /// Checks that an operand may be written through.
    pub fn locate_store(
        &mut self,
        call: &Call,
        operand: usize,
        size: u64,
        align: u64,
    ) -> Result<Location> {
        match call.element(operand).space() {
            Some(space::CONSTANT | space::CONSTANT_32) => Err(Undefined::Promise),
            _ => self.locate(call, operand, size, align),
        }
    }
}

pub(super) fn alloca(machine: &mut Machine, call: &Call, out: &mut Vec<Cell>) -> Result<()> {
    let Op::Alloca { ty, align } = &call.instruction().op else { unreachable!("it is an alloca") };
    let count = if call.all(0).is_empty() { Some(1) } else { call.known(0) };
    let size = count.and_then(|count| count.checked_mul(ty.size())).ok_or(Undefined::BadAccess)?;
    let align = if *align == 0 { ty.alignment() } else { *align };
    let flow = &machine.evaluator.plan(*machine.calls.last().expect("a call is in progress")).flow;
    let is_fixed = call.step.operands.iter().all(|count| count.is_constant)
        && flow.starts.get(1).is_none_or(|&second| call.step.index < second);
    if !is_fixed {
        let used = &mut machine.dynamic_stack[call.item];
        *used = used.saturating_add(size).saturating_add(align);
        if *used > MAX_DYNAMIC_STACK {
            return Err(Undefined::BadAccess);
        }
    }
    let id = machine.memory.next_id();
    out.push(machine.push(size, align));
    machine.memory.object_mut(id).allocator = (!is_fixed).then_some(call.item);
    Ok(())
}

pub(super) fn load(machine: &mut Machine, call: &Call, out: &mut Vec<Cell>) -> Result<()> {
    let instruction = call.instruction();
    let Op::Load { align } = instruction.op else { unreachable!("it is a load") };
    let at = machine.locate(call, 0, instruction.ty.store_size(), align)?;
    let is_invariant =
        matches!(call.element(0).space(), Some(space::CONSTANT | space::CONSTANT_32))
            || instruction.metadata().iter().any(|each| each.kind == "invariant.load");
    machine.read(at, if is_invariant { Intent::ReadInvariant } else { Intent::Read }, call, out)
}

pub(super) fn store(machine: &mut Machine, call: &Call, _: &mut Vec<Cell>) -> Result<()> {
    let Op::Store { align } = call.instruction().op else { unreachable!("it is a store") };
    let at = machine.locate_store(call, 1, call.ty(0).store_size(), align)?;
    machine.memory.write(at, &pack(call.all(0), call.ty(0)), call.item)
}

/// Puts a pointer to a copy in place of a `byval` argument.
pub(super) fn copy_by_value(
    machine: &mut Machine,
    parameter: &Parameter,
    pointer: &mut [Cell],
    item: usize,
) -> Result<()> {
    let (Some(held), Some(scalar)) = (&parameter.attributes.byval, parameter.ty.element()) else {
        unreachable!("it is a pointer that is passed by value")
    };
    if held.size() > MAX_COPY {
        return Err(Undefined::TooLong);
    }
    let align = parameter.attributes.align.unwrap_or(held.alignment());
    let claimed = parameter.attributes.align.unwrap_or(1);
    let from = machine.memory.locate((scalar, pointer[0]), held.size(), claimed, item)?;
    if machine.memory.lacks_input(from) {
        let drawn = machine.inputs.found_value(&mut machine.memory, held, Role::Data, None, item);
        machine.supply_value(from, held, &drawn.into_iter().map(Cell::exact).collect::<Vec<_>>());
    }
    let mut value = machine.read_bytes(from, item)?;
    for (byte, data) in value.bytes.iter_mut().zip(held.data_bits()) {
        *byte = if data == 0 { Byte::default() } else { *byte };
    }
    pointer[0] = machine.push(held.size(), align);
    let to = machine.memory.locate((scalar, pointer[0]), held.size(), 1, item)?;
    machine.memory.write(to, &value, item)
}

/// Where `llvm.memcpy`, `llvm.memmove` or `llvm.memset` writes, unless it writes nothing.
fn destination(machine: &mut Machine, call: &Call) -> Result<Option<Location>> {
    match call.known(2) {
        Some(0) => Ok(None),
        Some(size @ ..=MAX_COPY) => {
            machine.spend(0, size as usize / 4)?;
            machine.longest_copy = machine.longest_copy.max(size as usize);
            machine.locate_store(call, 0, size, call.claimed_alignment(0)).map(Some)
        }
        _ => Err(Undefined::BadAccess),
    }
}

pub(super) fn copy(machine: &mut Machine, call: &Call, _: &mut Vec<Cell>) -> Result<()> {
    let Some(to) = destination(machine, call)? else { return Ok(()) };
    let from = machine.locate(call, 1, to.size, call.claimed_alignment(1))?;
    let overlaps =
        from.object == to.object && (1..to.size).contains(&from.address.abs_diff(to.address));
    if overlaps && call.name().starts_with("llvm.memcpy") {
        return Err(Undefined::BadAccess);
    }
    let value = machine.read_bytes(from, call.item)?;
    machine.memory.write(to, &value, call.item)
}

pub(super) fn fill(machine: &mut Machine, call: &Call, _: &mut Vec<Cell>) -> Result<()> {
    let Some(to) = destination(machine, call)? else { return Ok(()) };
    let byte = call.known(1).map_or(Byte::default(), |bits| Byte::exact(bits as u8));
    machine.memory.write(
        to,
        &Stored { bytes: vec![byte; to.size as usize], sets: Vec::new() },
        call.item,
    )
}

/// `llvm.lifetime.start` and `llvm.lifetime.end`, whose pointer is the last operand.
pub(super) fn lifetime(machine: &mut Machine, call: &Call, _: &mut Vec<Cell>) -> Result<()> {
    let pointer = call.at(call.step.operands.len().saturating_sub(1), 0);
    match pointer.certainty {
        Certainty::Hidden(id) if machine.stack.contains(&id) => {
            machine.memory.free(id);
            machine.memory.object_mut(id).is_alive = call.name().starts_with("llvm.lifetime.start");
            Ok(())
        }
        _ => Err(Undefined::Open),
    }
}

/// The mark is an object of no size.
pub(super) fn save_stack(machine: &mut Machine, _: &Call, out: &mut Vec<Cell>) -> Result<()> {
    out.push(machine.push(0, 1));
    Ok(())
}

/// What the work-item has allocated since the mark is gone.
pub(super) fn restore_stack(machine: &mut Machine, call: &Call, _: &mut Vec<Cell>) -> Result<()> {
    let Cell { bits: 0, certainty: Certainty::Hidden(mark) } = call.at(0, 0) else {
        return Err(Undefined::Open);
    };
    let place = machine.stack.iter().rposition(|&id| id == mark).ok_or(Undefined::Open)?;
    if !machine.memory.object(mark).window.is_empty() {
        return Err(Undefined::Open);
    }
    machine.spend(0, machine.stack.len() - place)?;
    for &id in &machine.stack[place + 1..] {
        if machine.memory.object(id).allocator == Some(call.item) {
            machine.memory.free(id);
        }
    }
    Ok(())
}

/// A load of global memory whose first operand is the address, as `llvm.nvvm.ldg.global.i`.
pub(super) fn load_invariant(
    machine: &mut Machine,
    call: &Call,
    out: &mut Vec<Cell>,
) -> Result<()> {
    let ty = &call.instruction().ty;
    let align = call
        .known(1)
        .unwrap_or(1)
        .max(ty.element().map_or(1, |each: Scalar| Type::from(each).size()));
    let at = machine.locate(call, 0, ty.store_size(), align)?;
    if machine.memory.object(at.object).area != Area::Global {
        return Err(Undefined::Promise);
    }
    machine.read(at, Intent::ReadInvariant, call, out)
}
