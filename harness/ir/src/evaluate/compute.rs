//! The instructions whose result depends on nothing but their operands.

use super::float::FloatMode;
use super::memory::{pack, unpack};
use super::plan::Call;
use super::{Result, float_math, integer, pointer, wide_integer};
use crate::cell::Certainty;
use crate::{Cell, Flags, Math, Op, Scalar};

/// One element of at most 64 bits. The exponent of `Ldexp` comes sign-extended.
pub(super) fn element(
    math: Math,
    flags: Flags,
    mode: FloatMode,
    types: (Scalar, Scalar),
    cells: [Cell; 3],
) -> Result<Cell> {
    if types.0.is_float() {
        return Ok(float_math::apply(math, mode, types, cells));
    }
    let is_hidden = |cell: Cell| matches!(cell.certainty, Certainty::Hidden(_));
    let result = integer::apply(math, flags, types, cells)?;
    Ok(match is_hidden(cells[0]) || is_hidden(cells[1]) {
        true if flags == Flags::NONE => pointer::on_hidden(math, types.0, cells[0], cells[1]),
        _ => result,
    })
}

/// `Op::Math`
pub(super) fn elementwise(call: &Call, out: &mut Vec<Cell>) -> Result<()> {
    let Op::Math(math) = call.instruction().op else { unreachable!("it is arithmetic") };
    math_on(math, call, out)
}

/// `math` on the call's first operands.
pub(super) fn math_on(math: Math, call: &Call, out: &mut Vec<Cell>) -> Result<()> {
    let (instruction, arity) = (call.instruction(), math.shape().arity());
    let types = (call.element(0), call.result_element());
    for at in 0..instruction.ty.length() {
        if types.0.bits().max(types.1.bits()) > 64 {
            let operands = [0, 1, 2].map(|n| if n < arity { call.element_at(n, at) } else { &[] });
            out.extend(wide_integer::apply(math, instruction.flags, types, operands)?);
            continue;
        }
        let mut cells = [Cell::exact(0); 3];
        (0..arity).for_each(|operand| cells[operand] = call.at(operand, at));
        if math == Math::Ldexp {
            let exponent = call.element(1);
            let bits = cells[1].known().filter(|_| exponent.bits() <= 64);
            cells[1] = Cell::exact_or_poison(bits.map(|bits| exponent.signed(bits) as u64));
        }
        out.push(element(math, instruction.flags, call.step.float_mode, types, cells)?);
    }
    Ok(())
}

/// For an intrinsic, whose types only llc checks.
pub(super) fn math_if_fitting(math: Math, call: &Call, out: &mut Vec<Cell>) -> Result<()> {
    let types: Vec<_> = (0..math.shape().arity()).map(|at| call.ty(at)).collect();
    if math.fits(&types, &call.instruction().ty) { math_on(math, call, out) } else { Ok(()) }
}

pub(super) fn other(call: &Call, out: &mut Vec<Cell>) -> Result<()> {
    let (instruction, mode) = (call.instruction(), call.step.float_mode);
    let (ty, scalar, first) = (&instruction.ty, call.element(0), call.all(0));
    let poison = std::iter::repeat_n(Cell::POISON, scalar.leaf_count());
    let index = |operand| {
        let (low, high) = call.all(operand).split_first()?;
        let is_small = high.iter().all(|cell| cell.known() == Some(0));
        low.known().map(|at| at as usize).filter(|&at| is_small && at < call.ty(0).length())
    };
    match &instruction.op {
        Op::FCmp(how) => {
            let pairs = first.iter().zip(call.all(1));
            out.extend(pairs.map(|(&a, &b)| float_math::compare(*how, mode, scalar, [a, b])));
        }
        Op::IsClass(mask) => {
            out.extend(first.iter().map(|&a| float_math::is_class(*mask, scalar, a)));
        }
        Op::Overflow { math, is_signed } => overflow(*math, *is_signed, call, out),
        Op::Reduce(math) => reduce(*math, call, out)?,
        Op::Select => {
            let count =
                if call.ty(0).is_vector() { call.element(1).leaf_count() } else { usize::MAX };
            // LangRef lets these flags speak of the operand that is not chosen, too.
            let is_barred = |at| {
                mode.flags.intersects(Flags::NNAN | Flags::NINF)
                    && [1, 2].iter().any(|&side| mode.pass(ty, call.at(side, at)).is_poison())
            };
            out.extend((0..ty.leaf_count()).map(|at| match first[at / count].known() {
                Some(_) if is_barred(at) => Cell::POISON,
                Some(holds) => mode.pass(ty, call.at(2 - holds as usize, at)),
                None => Cell::POISON,
            }));
        }
        Op::Freeze => out.extend_from_slice(first),
        Op::Bitcast if ty.length() == call.ty(0).length() => out.extend_from_slice(first),
        Op::Bitcast => unpack(&pack(first, call.ty(0)), ty, out),
        Op::PtrToInt | Op::IntToPtr => {
            let to = call.result_element();
            for cells in first.chunks(scalar.leaf_count()) {
                match to.bits() == scalar.bits() {
                    true => out.extend_from_slice(cells),
                    false => out.extend(wide_integer::resize(cells, to)),
                }
            }
        }
        Op::ExtractElement => match index(1) {
            Some(at) => out.extend_from_slice(call.element_at(0, at)),
            None => out.extend(poison),
        },
        // Giving nothing gives poison.
        Op::InsertElement => {
            if let Some(at) = index(2) {
                out.extend_from_slice(first);
                out[at * scalar.leaf_count()..][..scalar.leaf_count()].copy_from_slice(call.all(1));
            }
        }
        Op::Shuffle => {
            let length = call.ty(0).length();
            for at in call.all(2).iter().map(|at| at.known().map(|at| at as usize)) {
                match at {
                    Some(at) => out.extend_from_slice(call.element_at(at / length, at % length)),
                    None => out.extend(poison.clone()),
                }
            }
        }
        Op::ExtractValue(path) => {
            let (_, start) = call.ty(0).member(path).expect("a verified path");
            out.extend_from_slice(&first[start..][..ty.leaf_count()]);
        }
        Op::InsertValue(path) => {
            let (_, start) = ty.member(path).expect("a verified path");
            out.extend_from_slice(first);
            out[start..][..call.all(1).len()].copy_from_slice(call.all(1));
        }
        op => unreachable!("{op:?} has a meaning of its own"),
    }
    Ok(())
}

fn overflow(math: Math, is_signed: bool, call: &Call, out: &mut Vec<Cell>) {
    let (scalar, mut flags) = (call.element(0), Vec::new());
    for at in 0..call.ty(0).length() {
        let (a, b) = (call.element_at(0, at), call.element_at(1, at));
        if let ([a], [b]) = (a, b) {
            let pair = a.known().zip(b.known());
            let result = pair.map(|(a, b)| integer::with_overflow(math, is_signed, scalar, a, b));
            out.push(Cell::exact_or_poison(result.map(|result| result.0)));
            flags.push(Cell::exact_or_poison(result.map(|result| result.1.into())));
        } else {
            let (cells, wraps) = wide_integer::with_overflow(math, is_signed, scalar, a, b);
            out.extend(cells);
            flags.push(wraps);
        }
    }
    out.extend(flags);
}

fn reduce(math: Math, call: &Call, out: &mut Vec<Cell>) -> Result<()> {
    let types = (call.element(0), call.element(0));
    out.extend_from_slice(call.element_at(0, 0));
    for next in call.all(0).chunks(types.0.leaf_count()).skip(1) {
        match next {
            [next] => out[0] = integer::apply(math, Flags::NONE, types, [out[0], *next, *next])?,
            _ => *out = wide_integer::apply(math, Flags::NONE, types, [out, next, &[]])?,
        }
    }
    Ok(())
}
