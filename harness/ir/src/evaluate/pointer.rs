//! Computing and comparing addresses, also those that only the compiler knows.

use num_bigint::BigInt;

use super::memory::{Area, Memory};
use super::plan::Call;
use super::{Result, integer, wide_integer};
use crate::cell::Certainty;
use crate::{Cell, Flags, IntPredicate, Math, Op, Scalar, Type, space, wide};

/// `getelementptr`
pub(super) fn offset(memory: &Memory, call: &Call, out: &mut Vec<Cell>) -> Result<()> {
    let pointer = call.element(0);
    for element in 0..call.instruction().ty.length() {
        let base = call.element_at(0, element);
        let first = match pointer.space() {
            _ if pointer.bits() <= 64 => walk(memory, call, element, pointer, base[0]),
            // The offset is the low 32 bits, and the descriptor does not change.
            Some(space::BUFFER_POINTER | space::STRIDED_BUFFER_POINTER) => {
                base[0].known().and_then(|bits| {
                    let offset = walk(
                        memory,
                        call,
                        element,
                        Scalar::Int(32),
                        Cell::exact(bits & 0xffff_ffff),
                    )?;
                    Some(Cell::exact(bits >> 32 << 32 | offset.bits))
                })
            }
            _ => None,
        };
        out.push(first.unwrap_or(Cell::POISON));
        out.extend_from_slice(&base[1..]);
    }
    Ok(())
}

/// `None` is poison.
fn walk(memory: &Memory, call: &Call, element: usize, pointer: Scalar, base: Cell) -> Option<Cell> {
    let Op::GetElementPtr(ty) = &call.instruction().op else { return None };
    let (flags, target) = (call.instruction().flags, memory.target(pointer, base));
    let is_hidden = matches!(base.certainty, Certainty::Hidden(_));
    if !is_hidden {
        base.known()?;
    }
    let (mut within, mut total) = (Type::array(0, ty.clone()), 0_i128);
    for operand in 1..call.step.operands.len() {
        let written = call.element(operand).signed(call.element_at(operand, element)[0].known()?);
        let index = pointer.signed(written as u64);
        let (member, offset) = within.step(index);
        let offset = match within {
            Type::Struct(_) => i128::from(offset),
            _ => i128::from(index) * i128::from(member.size()),
        };
        (within, total) = (member, total + offset);
        if flags == Flags::NONE {
            continue;
        }
        let fits = |number: i128| i128::from(pointer.signed(number as u64)) == number;
        let address = i128::from(base.bits) + total;
        let wraps = !is_hidden && !(0..=i128::from(pointer.mask())).contains(&address);
        if index != written
            || !fits(offset)
            || !fits(total)
            || wraps
            || flags.has(Flags::NUW) && offset < 0
        {
            return None;
        }
        if (flags.has(Flags::INBOUNDS) || is_hidden) && pointer.is_pointer() && total != 0 {
            let (object, start) = target?;
            let window = &memory.object(object).window;
            let is_inside = |at: i128| (window.start.into()..=window.end.into()).contains(&at);
            if !is_inside(start.into()) || !is_inside(i128::from(start) + total) {
                return None;
            }
        }
    }
    let certainty = match target {
        Some((object, _)) if !is_hidden => Certainty::Within(object),
        _ => base.certainty,
    };
    Some(Cell { bits: base.bits.wrapping_add(total as u64) & pointer.mask(), certainty })
}

/// `addrspacecast`, and the intrinsics that do the same.
pub(super) fn cast(memory: &Memory, call: &Call, out: &mut Vec<Cell>) -> Result<()> {
    let (from, to) = (call.element(0), call.result_element());
    for element in 0..call.instruction().ty.length() {
        let cells = call.element_at(0, element);
        match (from.space(), to.space(), wide::known(cells)) {
            (Some(space::BUFFER_RESOURCE), Some(space::BUFFER_POINTER), Some(descriptor)) => {
                out.extend(wide::split(&(BigInt::from(descriptor) << 32), to.bits()));
            }
            _ if from.bits() > 64 || to.bits() > 64 => {
                out.extend(to.leaves().map(|_| Cell::POISON));
            }
            _ => {
                let has_null = call.instruction().op == Op::AddrSpaceCast;
                out.push(cast_one(memory, (from, to), cells[0], has_null).unwrap_or(Cell::POISON));
            }
        }
    }
    Ok(())
}

/// AMDGPUUsage gives the null pointer of LDS and scratch as all ones. NVPTX has no such rule.
fn cast_one(
    memory: &Memory,
    (from, to): (Scalar, Scalar),
    cell: Cell,
    has_null: bool,
) -> Option<Cell> {
    let (from_space, to_space) = (from.space()?, to.space()?);
    let is_local = |space| matches!(space, space::SHARED | space::PRIVATE);
    let to_area = memory.resolve(to_space, 0)?.0;
    if let Certainty::Hidden(object) = cell.certainty {
        let is_valid = to_space == space::FLAT || to_area == memory.object(object).area;
        return is_valid
            .then_some(Cell { bits: from.signed(cell.bits) as u64 & to.mask(), ..cell });
    }
    let null = |pointer: Scalar, space| if is_local(space) { pointer.mask() } else { 0 };
    let bits = cell.known()?;
    if bits == null(from, from_space) || bits == 0 && from.bits() == 64 {
        let is_amdgpu = from.bits() == 32 || to.bits() == 32;
        let is_flat = from_space == space::FLAT || to_space == space::FLAT;
        let is_defined = match is_local(from_space) || is_local(to_space) {
            true => is_amdgpu && is_flat && has_null,
            false => from_space != space::CONSTANT_32,
        };
        return is_defined.then_some(Cell::exact(null(to, to_space)));
    }
    let (area, address) = memory.resolve(from_space, bits)?;
    let bits = match to_space {
        space::FLAT if area != Area::Global && address >> 32 != 0 => return None,
        space::FLAT => memory.aperture(area) + address,
        _ if to_area != area => return None,
        _ => address & to.mask(),
    };
    Some(Cell { bits, ..cell })
}

/// `llvm.amdgcn.is.shared` and its like.
pub(super) fn is_in(area: Area, memory: &Memory, call: &Call, out: &mut Vec<Cell>) -> Result<()> {
    let found = match call.at(0, 0) {
        Cell { certainty: Certainty::Hidden(object), .. } => Some(memory.object(object).area),
        cell => {
            cell.known().and_then(|bits| memory.resolve(space::FLAT, bits)).map(|found| found.0)
        }
    };
    out.push(Cell::exact_or_poison(found.map(|found| (found == area).into())));
    Ok(())
}

/// `icmp`
pub(super) fn compare(memory: &Memory, call: &Call, out: &mut Vec<Cell>) -> Result<()> {
    let Op::ICmp(how) = call.instruction().op else { unreachable!("it is a comparison") };
    let (scalar, flags) = (call.element(0), call.instruction().flags);
    for element in 0..call.instruction().ty.length() {
        if scalar.bits() > 64 {
            let [a, b] = [0, 1].map(|operand| call.element_at(operand, element));
            // Releases differ on whether a buffer's descriptor is compared, or only the offset.
            let is_open =
                scalar.is_pointer() && (a[0].bits >> 32, &a[1..]) != (b[0].bits >> 32, &b[1..]);
            out.push(if is_open {
                Cell::POISON
            } else {
                wide_integer::compare(how, flags, scalar.bits(), a, b)
            });
            continue;
        }
        let (a, b) = (call.at(0, element), call.at(1, element));
        out.push(match (a.certainty, b.certainty) {
            (Certainty::Hidden(object), Certainty::Hidden(other)) if object == other => {
                use IntPredicate::{Eq, Ne, Uge, Ugt, Ule, Ult};
                let is_inside = a.bits.max(b.bits) <= memory.object(object).window.end;
                let is_known =
                    matches!(how, Eq | Ne) || is_inside && matches!(how, Ult | Ule | Ugt | Uge);
                let [a, b] =
                    [a, b].map(|cell| Cell::exact_or_poison(is_known.then_some(cell.bits)));
                integer::compare(how, Flags::NONE, scalar, a, b)
            }
            _ => integer::compare(how, flags, scalar, a, b),
        });
    }
    Ok(())
}

/// What is known of an integer operation on an address that only the compiler knows.
pub(super) fn on_hidden(math: Math, scalar: Scalar, a: Cell, b: Cell) -> Cell {
    let (sum, difference) = (a.bits.wrapping_add(b.bits), a.bits.wrapping_sub(b.bits));
    let (bits, certainty) = match (math, a.certainty, b.certainty) {
        (Math::Add, Certainty::Hidden(_), Certainty::Exact) => (sum, a.certainty),
        (Math::Add, Certainty::Exact, Certainty::Hidden(_)) => (sum, b.certainty),
        (Math::Sub, Certainty::Hidden(_), Certainty::Exact) => (difference, a.certainty),
        (Math::Sub, Certainty::Hidden(x), Certainty::Hidden(y)) if x == y => {
            (difference, Certainty::Exact)
        }
        _ => return Cell::POISON,
    };
    Cell { bits: bits & scalar.mask(), certainty }
}
