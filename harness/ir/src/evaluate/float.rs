//! Float operations on one element, rounding to nearest and keeping denormals.
//!
//! Narrow types compute in double, which has enough bits for the second rounding to be harmless.

use std::cmp::Ordering;

use rustc_apfloat::{Float, ieee::Double};

use crate::{Cell, Certainty, FloatPredicate, Math, Scalar};

/// The exponent of `Ldexp` comes sign-extended to 64 bits.
pub(super) fn apply(math: Math, (from, to): (Scalar, Scalar), cells: [Cell; 3]) -> Cell {
    if cells.iter().any(|cell| cell.is_poison()) {
        return Cell::POISON;
    }
    let Some(open) = cells.iter().position(|&cell| cell == Cell::ANY_ZERO) else {
        return compute(math, from, to, cells);
    };
    let [positive, negative] = [0, from.sign_bit()].map(|zero| {
        let mut cells = cells;
        cells[open] = Cell::exact(zero);
        apply(math, (from, to), cells)
    });
    let is_zero = |cell: Cell| !cell.is_poison() && cell.bits & !to.sign_bit() == 0;
    match () {
        () if positive == negative => positive,
        () if to.is_float() && is_zero(positive) && is_zero(negative) => Cell::ANY_ZERO,
        () => Cell::POISON,
    }
}

fn compute(math: Math, ty: Scalar, to: Scalar, cells: [Cell; 3]) -> Cell {
    let [first, second, _] = cells;
    let [a, b, c] = cells.map(|cell| ty.to_f64(cell.bits));
    let floats = if math == Math::Ldexp { &cells[..1] } else { &cells[..] };
    // An operation may hand a signalling NaN on unchanged.
    let may_signal = floats.iter().any(|cell| ty.is_signalling(cell.bits));
    let with_sign =
        |sign: u64| Cell { bits: first.bits & !ty.sign_bit() | sign & ty.sign_bit(), ..first };
    let ordered = |is_minimum| if a.total_cmp(&b).is_lt() == is_minimum { a } else { b };
    let value = match math {
        Math::FNeg => return with_sign(!first.bits),
        Math::FAbs => return with_sign(0),
        Math::CopySign => return second.known().map_or(Cell::POISON, with_sign),
        Math::FpToSi | Math::FpToUi | Math::FpToSiSat | Math::FpToUiSat => {
            return to_integer(math, a, to);
        }
        Math::FAdd => a + b,
        Math::FSub => a - b,
        Math::FMul => a * b,
        Math::FDiv => a / b,
        Math::FRem => a % b,
        Math::Fma if ty == Scalar::Float => (a as f32).mul_add(b as f32, c as f32).into(),
        Math::Fma => a.mul_add(b, c),
        Math::Sqrt => a.sqrt(),
        Math::Canonicalize | Math::FpTrunc | Math::FpExt => a,
        Math::Floor => a.floor(),
        Math::Ceil => a.ceil(),
        Math::FTrunc => a.trunc(),
        Math::Rint | Math::NearbyInt | Math::RoundEven => a.round_ties_even(),
        Math::Round => a.round(),
        // Releases of the language reference differ on both cases.
        Math::MinNum | Math::MaxNum if may_signal => return Cell::POISON,
        Math::MinNum | Math::MaxNum if a == b && first.bits != second.bits => {
            return Cell::ANY_ZERO;
        }
        Math::Minimum | Math::Maximum if a.is_nan() || b.is_nan() => f64::NAN,
        Math::MinNum | Math::MaxNum | Math::MinimumNum | Math::MaximumNum if a.is_nan() => b,
        Math::MinNum | Math::MaxNum | Math::MinimumNum | Math::MaximumNum if b.is_nan() => a,
        Math::MinNum | Math::Minimum | Math::MinimumNum => ordered(true),
        Math::MaxNum | Math::Maximum | Math::MaximumNum => ordered(false),
        Math::Ldexp => {
            let exponent = (second.bits as i64).clamp(-5000, 5000) as i32;
            f64::from_bits(Double::from_bits(a.to_bits().into()).scalbn(exponent).to_bits() as u64)
        }
        _ => unreachable!("{math:?} takes integers"),
    };
    if !value.is_nan() {
        return Cell::exact(to.round(value));
    }
    let payload = if may_signal { 1 } else { to.quiet_bit() };
    Cell { bits: to.infinity() | payload, certainty: Certainty::AnyNan }
}

fn to_integer(math: Math, value: f64, to: Scalar) -> Cell {
    let (low, high) = match math {
        Math::FpToSi | Math::FpToSiSat => (-i128::from(to.sign_bit()), i128::from(to.mask() >> 1)),
        _ => (0, i128::from(to.mask())),
    };
    let whole = value as i128;
    let saturates = matches!(math, Math::FpToSiSat | Math::FpToUiSat);
    if !saturates && (value.is_nan() || !(low..=high).contains(&whole)) {
        return Cell::POISON;
    }
    Cell::exact(whole.clamp(low, high) as u64 & to.mask())
}

pub(super) fn compare(how: FloatPredicate, ty: Scalar, a: Cell, b: Cell) -> Cell {
    if a.is_poison() || b.is_poison() {
        return Cell::POISON;
    }
    let outcome = match ty.to_f64(a.bits).partial_cmp(&ty.to_f64(b.bits)) {
        Some(Ordering::Equal) => 1,
        Some(Ordering::Greater) => 2,
        Some(Ordering::Less) => 4,
        None => 8,
    };
    Cell::exact((how.0 & outcome != 0).into())
}

/// The mask's bits, from 0: signalling and quiet NaN, then the classes from -inf to +inf.
pub(super) fn is_class(mask: u16, ty: Scalar, cell: Cell) -> Cell {
    let magnitude = cell.bits & !ty.sign_bit();
    let possible: u16 = match cell.certainty {
        Certainty::Poison => return Cell::POISON,
        Certainty::AnyZero => 0b11 << 5,
        Certainty::AnyNan if ty.is_signalling(cell.bits) => 0b11,
        _ if ty.is_nan(cell.bits) => 2 >> u8::from(ty.is_signalling(cell.bits)),
        _ => {
            let bounds = [1, 2 * ty.quiet_bit(), ty.infinity()];
            let rank = bounds.iter().filter(|&&bound| magnitude >= bound).count();
            1 << if magnitude == cell.bits { 6 + rank } else { 5 - rank }
        }
    };
    match mask & possible {
        0 => Cell::exact(0),
        hit if hit == possible => Cell::exact(1),
        _ => Cell::POISON,
    }
}
