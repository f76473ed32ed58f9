//! The float instructions and LLVM's own float intrinsics, on one element.

use std::cmp::Ordering;

use super::float::{Accuracy, FloatMode, Operation, corners, is_small_integer};
use crate::cell::{FloatSet, Nans};
use crate::{Cell, Denormals, Flags, FloatPredicate, Math, Scalar};

/// The exponent of `Ldexp` comes sign-extended to 64 bits.
pub(super) fn apply(
    math: Math,
    mut mode: FloatMode,
    (from, to): (Scalar, Scalar),
    cells: [Cell; 3],
) -> Cell {
    let operands = &cells[..if math == Math::Ldexp { 1 } else { math.shape().arity() }];
    // Of the rest, no grouping changes the result.
    mode.is_regrouped &=
        matches!(math, Math::FAdd | Math::FSub | Math::FMul | Math::FDiv | Math::Fma | Math::Sqrt);
    let accuracy = accuracy(math, mode, from, operands);
    let operation = Operation { mode, from, to, accuracy, is_monotonic: math != Math::FRem };
    let compute: fn([f64; 3]) -> f64 = match math {
        Math::FNeg | Math::FAbs | Math::CopySign => return change_sign(math, mode, from, cells),
        Math::FpToSi | Math::FpToUi | Math::FpToSiSat | Math::FpToUiSat => {
            return agreed(mode, from, &cells[..1], |[a, _]| to_integer(math, a, to));
        }
        Math::MinNum | Math::MaxNum => {
            return number_extreme(math == Math::MinNum, operation, operands);
        }
        Math::Canonicalize => return canonicalize(operation, cells[0]),
        Math::Ldexp => {
            let Some(exponent) = cells[1].known() else { return Cell::POISON };
            let exponent = (exponent as i64).clamp(-5000, 5000) as i32;
            return operation.apply(operands, |[a, ..]| libm::scalbn(a, exponent));
        }
        // The error of a rough quotient is as large as the divisor.
        Math::FRem if mode.flags.intersects(Flags::AFN | Flags::ARCP) => return Cell::POISON,
        Math::FAdd => |[a, b, _]| a + b,
        Math::FSub => |[a, b, _]| a - b,
        Math::FMul => |[a, b, _]| a * b,
        Math::FDiv => |[a, b, _]| a / b,
        Math::FRem => |[a, b, _]| a % b,
        Math::Fma if from == Scalar::Double => |[a, b, c]| a.mul_add(b, c),
        Math::Fma => |[a, b, c]| sum_to_odd(a * b, c),
        Math::Sqrt => |[a, ..]| a.sqrt(),
        Math::FpTrunc | Math::FpExt => |[a, ..]| a,
        Math::Floor => |[a, ..]| a.floor(),
        Math::Ceil => |[a, ..]| a.ceil(),
        Math::FTrunc => |[a, ..]| a.trunc(),
        Math::Rint | Math::NearbyInt | Math::RoundEven => |[a, ..]| a.round_ties_even(),
        Math::Round => |[a, ..]| a.round(),
        Math::Minimum => |[a, b, _]| if a.is_nan() || b.is_nan() { f64::NAN } else { least(a, b) },
        Math::Maximum => {
            |[a, b, _]| if a.is_nan() || b.is_nan() { f64::NAN } else { greatest(a, b) }
        }
        Math::MinimumNum => |[a, b, _]| least(a, b),
        Math::MaximumNum => |[a, b, _]| greatest(a, b),
        _ => unreachable!("{math:?} takes integers"),
    };
    operation.apply(operands, compute)
}

fn accuracy(math: Math, mode: FloatMode, scalar: Scalar, operands: &[Cell]) -> Accuracy {
    let is_small = |cell: &Cell| {
        cell.known().is_some_and(|bits| is_small_integer(scalar, scalar.to_f64(bits)))
    };
    let (is_rough, may_contract) = (mode.flags.has(Flags::AFN), mode.flags.has(Flags::CONTRACT));
    match math {
        Math::FDiv if is_rough || mode.is_regrouped || mode.flags.has(Flags::ARCP) => {
            Accuracy::Rough { is_absolute: false }
        }
        Math::Sqrt if is_rough || mode.is_regrouped => Accuracy::Rough { is_absolute: false },
        // The two may become one reciprocal square root.
        Math::FDiv | Math::Sqrt if may_contract => Accuracy::Within(2.0),
        // Its user may get the value before it is rounded, which lies between two floats.
        Math::FMul | Math::Fma | Math::FAdd | Math::FSub | Math::FpTrunc
            if may_contract && !operands.iter().all(is_small) =>
        {
            Accuracy::Within(if math == Math::FpTrunc { 1.0 } else { 0.5 })
        }
        _ => Accuracy::Rounded,
    }
}

/// Keeps inexactness in the last bit, so that rounding to a narrow type is as good as rounding once.
fn sum_to_odd(a: f64, b: f64) -> f64 {
    let sum = a + b;
    let from_b = sum - a;
    let lost = (a - (sum - from_b)) + (b - from_b);
    match lost.partial_cmp(&0.0) {
        Some(Ordering::Greater) if sum.to_bits() & 1 == 0 => sum.next_up(),
        Some(Ordering::Less) if sum.to_bits() & 1 == 0 => sum.next_down(),
        _ => sum,
    }
}

/// With -0 below +0. A NaN loses to a number.
pub(super) fn least(a: f64, b: f64) -> f64 {
    if b.is_nan() || !a.is_nan() && a.total_cmp(&b).is_lt() { a } else { b }
}

pub(super) fn greatest(a: f64, b: f64) -> f64 {
    -least(-a, -b)
}

/// Releases of the language reference differ on signalling NaNs, and on the order of the zeros.
pub(super) fn number_extreme(is_minimum: bool, operation: Operation, operands: &[Cell]) -> Cell {
    let pick = if is_minimum { least } else { greatest };
    if operands
        .iter()
        .any(|cell| cell.floats(operation.from).is_none_or(|set| set.nans == Nans::Any))
    {
        return Cell::POISON;
    }
    let in_order = operation.set(operands, |[a, b, _]| pick(a, b));
    let other_zero =
        operation.set(operands, |[a, b, _]| if a == b { -pick(-a, -b) } else { pick(a, b) });
    in_order.zip(other_zero).map_or(Cell::POISON, |(a, b)| a.union(b).cell(operation.to))
}

fn canonicalize(operation: Operation, cell: Cell) -> Cell {
    let (scalar, must_flush) = (operation.to, operation.mode.inputs == Denormals::Flushed);
    let flush =
        |a: f64| if must_flush && a.abs() < scalar.least_normal() { 0_f64.copysign(a) } else { a };
    let set = operation.set(&[cell], |[a, ..]| flush(a));
    let most = if operation.mode.keeps_signalling { Nans::Any } else { Nans::Quiet };
    set.map_or(Cell::POISON, |set| FloatSet { nans: set.nans.min(most), ..set }.cell(scalar))
}

/// These keep every other bit, of a NaN or a denormal too.
fn change_sign(math: Math, mode: FloatMode, scalar: Scalar, [a, b, _]: [Cell; 3]) -> Cell {
    let (ty, sign) = (scalar.into(), scalar.sign_bit());
    let a = mode.pass(&ty, a);
    let negative = match (math, mode.pass(&ty, b)) {
        (Math::FNeg, _) => None,
        (Math::FAbs, _) => Some(false),
        (_, b) if b.known().is_some() => Some(b.bits & sign != 0),
        (_, b) => match b.floats(scalar) {
            Some(FloatSet { numbers: Some((low, high)), nans: Nans::None })
                if low.is_sign_negative() == high.is_sign_negative() =>
            {
                Some(low.is_sign_negative())
            }
            _ => return Cell::POISON,
        },
    };
    let result =
        if let Some(bits) = a.known() {
            Cell::exact(
                negative
                    .map_or(bits ^ sign, |negative| bits & !sign | if negative { sign } else { 0 }),
            )
        } else if let Some(set) = a.floats(scalar) {
            let mut result = FloatSet { numbers: None, nans: set.nans };
            for number in corners(set) {
                result.insert(negative.map_or(-number, |negative| {
                    if negative { -number.abs() } else { number.abs() }
                }));
            }
            result.cell(scalar)
        } else {
            Cell::POISON
        };
    mode.pass(&ty, result)
}

/// The result that all corners of one or two operands agree on, or poison.
pub(super) fn agreed(
    mode: FloatMode,
    scalar: Scalar,
    operands: &[Cell],
    compute: impl Fn([f64; 2]) -> Option<u64>,
) -> Cell {
    let mut sets = [FloatSet::of(0.0); 2];
    for (set, cell) in sets.iter_mut().zip(operands) {
        match cell.floats(scalar).and_then(|set| mode.admit(set, scalar, mode.inputs)) {
            Some(admitted) => *set = admitted,
            None => return Cell::POISON,
        }
    }
    // Where two intervals overlap, an end of one lies in both, and so they may be equal.
    let shared = corners(sets[0])
        .chain(corners(sets[1]))
        .filter(|&n| sets.iter().all(|set| set.contains(n)));
    let pairs = corners(sets[0]).flat_map(|a| corners(sets[1]).map(move |b| [a, b]));
    let mut results = pairs.chain(shared.map(|number| [number; 2])).map(compute);
    let first = results.next().flatten();
    Cell::exact_or_poison(if results.all(|other| other == first) { first } else { None })
}

pub(super) fn to_integer(math: Math, value: f64, to: Scalar) -> Option<u64> {
    let (low, high) = match math {
        Math::FpToSi | Math::FpToSiSat => (-i128::from(to.sign_bit()), i128::from(to.mask() >> 1)),
        _ => (0, i128::from(to.mask())),
    };
    let whole = value as i128;
    let saturates = matches!(math, Math::FpToSiSat | Math::FpToUiSat);
    let fits = !value.is_nan() && (low..=high).contains(&whole);
    (saturates || fits).then_some(whole.clamp(low, high) as u64 & to.mask())
}

pub(super) fn compare(
    how: FloatPredicate,
    mode: FloatMode,
    scalar: Scalar,
    cells: [Cell; 2],
) -> Cell {
    agreed(mode, scalar, &cells, |[a, b]| {
        let outcome = match a.partial_cmp(&b) {
            Some(Ordering::Equal) => 1,
            Some(Ordering::Greater) => 2,
            Some(Ordering::Less) => 4,
            None => 8,
        };
        Some((how.0 & outcome != 0).into())
    })
}

/// The mask's bits, from 0: signalling and quiet NaN, then the classes from -inf to +inf.
pub(super) fn is_class(mask: u16, scalar: Scalar, cell: Cell) -> Cell {
    let class = |number: f64| {
        let bounds = [f64::from_bits(1), scalar.least_normal(), f64::INFINITY];
        let rank = bounds.iter().filter(|&&bound| number.abs() >= bound).count();
        if number.is_sign_positive() { 6 + rank } else { 5 - rank }
    };
    let Some(set) = cell.floats(scalar) else { return Cell::POISON };
    let mut possible: u16 = match set.nans {
        Nans::None => 0,
        Nans::Quiet => 2,
        Nans::Any if cell.known().is_some() => 1,
        Nans::Any => 3,
    };
    if let Some((low, high)) = set.numbers {
        (class(low)..=class(high)).for_each(|class| possible |= 1 << class);
    }
    match mask & possible {
        0 => Cell::exact(0),
        hit if hit == possible => Cell::exact(1),
        _ => Cell::POISON,
    }
}

/// `llvm.fmuladd`: fused or not.
pub(super) fn multiply_add(mode: FloatMode, scalar: Scalar, [a, b, c]: [Cell; 3]) -> Cell {
    let types = (scalar, scalar);
    let product = apply(Math::FMul, mode, types, [a, b, c]);
    let apart = apply(Math::FAdd, mode, types, [product, c, c]).floats(scalar);
    let fused = apply(Math::Fma, mode, types, [a, b, c]).floats(scalar);
    apart.zip(fused).map_or(Cell::POISON, |(apart, fused)| apart.union(fused).cell(scalar))
}
