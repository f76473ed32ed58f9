//! Integer operations on one element of any width. They are slower than those of `integer`.

use num_bigint::{BigInt, BigUint, Sign};

use super::{Result, Undefined, integer};
use crate::wide::{known, signed, split, wrap};
use crate::{Cell, Flags, IntPredicate, Math, Scalar};

/// An operand, read both ways.
struct Number {
    unsigned: BigInt,
    signed: BigInt,
}

impl Number {
    fn of(cells: &[Cell], bits: u32) -> Option<Self> {
        let value = known(cells)?;
        Some(Self { signed: signed(&value, bits), unsigned: value.into() })
    }

    fn read(&self, is_signed: bool) -> &BigInt {
        if is_signed { &self.signed } else { &self.unsigned }
    }
}

/// The least and the greatest value of a width.
fn bounds(bits: u32, is_signed: bool) -> (BigInt, BigInt) {
    let end = BigInt::from(1) << (bits - u32::from(is_signed));
    (if is_signed { -&end } else { BigInt::ZERO }, end - 1)
}

fn fits(value: &BigInt, bits: u32, is_signed: bool) -> bool {
    let (least, greatest) = bounds(bits, is_signed);
    (least..=greatest).contains(value)
}

fn saturate(value: BigInt, bits: u32, is_signed: bool) -> BigInt {
    let (least, greatest) = bounds(bits, is_signed);
    value.clamp(least, greatest)
}

fn cells(value: Option<BigInt>, to: Scalar) -> Vec<Cell> {
    value.map_or_else(|| vec![Cell::POISON; to.leaf_count()], |value| split(&value, to.bits()))
}

/// An operand that the operation lacks is empty.
pub(super) fn apply(
    math: Math,
    flags: Flags,
    (from, to): (Scalar, Scalar),
    operands: [&[Cell]; 3],
) -> Result<Vec<Cell>> {
    if from.is_float() {
        return Ok(cells(from_float(math, from, to, operands[0][0]), to));
    }
    let [a, b, c] = operands.map(|cells| Number::of(cells, from.bits()));
    if matches!(math, Math::UDiv | Math::URem | Math::SDiv | Math::SRem) {
        let Some(b) = b.as_ref().filter(|b| b.unsigned != BigInt::ZERO) else {
            return Err(Undefined::Division);
        };
        let may_be_least = a.as_ref().is_none_or(|a| a.signed == bounds(from.bits(), true).0);
        if matches!(math, Math::SDiv | Math::SRem) && b.signed == BigInt::from(-1) && may_be_least {
            return Err(Undefined::Division);
        }
    }
    let result = match (a, b, c) {
        (Some(a), Some(b), Some(c)) => compute(math, flags, from.bits(), to, [&a, &b, &c]),
        _ => None,
    };
    Ok(cells(result, to))
}

/// The result of `Add`, `Sub`, `Mul` or `Shl` before it wraps.
fn unbounded(math: Math, a: &BigInt, b: &BigInt) -> BigInt {
    match math {
        Math::Add => a + b,
        Math::Sub => a - b,
        _ => a * b,
    }
}

/// `None` is poison. Bits above the result's width are left for the caller to cut.
fn compute(
    math: Math,
    flags: Flags,
    bits: u32,
    to: Scalar,
    [a, b, c]: [&Number; 3],
) -> Option<BigInt> {
    let unless = |flag, is_broken: bool, value| (!(flags.has(flag) && is_broken)).then_some(value);
    let shift = u32::try_from(&b.unsigned).ok().filter(|&shift| shift < bits);
    let (zero, magnitude) = (BigInt::ZERO, a.unsigned.magnitude());
    let is_signed = matches!(
        math,
        Math::SDiv
            | Math::SRem
            | Math::AShr
            | Math::SMin
            | Math::SMax
            | Math::SAddSat
            | Math::SSubSat
            | Math::SShlSat
            | Math::SCmp
            | Math::SExt
            | Math::SiToFp
    );
    let (x, y) = (a.read(is_signed), b.read(is_signed));
    let funnel = || (((x << bits) | y), u32::try_from(&c.unsigned % bits).unwrap_or(0));
    Some(match math {
        Math::Add | Math::Sub | Math::Mul | Math::Shl => {
            let exact = |is_signed| match math {
                Math::Shl => Some(a.read(is_signed) << shift?),
                _ => Some(unbounded(math, a.read(is_signed), b.read(is_signed))),
            };
            let (unsigned, signed) = (exact(false)?, exact(true)?);
            unless(Flags::NSW, !fits(&signed, bits, true), signed)?;
            unless(Flags::NUW, !fits(&unsigned, bits, false), unsigned)?
        }
        Math::UDiv | Math::SDiv => unless(Flags::EXACT, x % y != zero, x / y)?,
        Math::URem | Math::SRem => x % y,
        Math::LShr | Math::AShr => unless(Flags::EXACT, x >> shift? << shift? != *x, x >> shift?)?,
        Math::And => x & y,
        Math::Or => unless(Flags::DISJOINT, x & y != zero, x | y)?,
        Math::Xor => x ^ y,
        Math::SMin | Math::UMin => x.min(y).clone(),
        Math::SMax | Math::UMax => x.max(y).clone(),
        Math::Abs => {
            let size = BigInt::from(a.signed.magnitude().clone());
            unless(Flags::EDGE_IS_POISON, !fits(&size, bits, true), size)?
        }
        Math::CtPop => magnitude.count_ones().into(),
        Math::Ctlz => {
            unless(Flags::EDGE_IS_POISON, *x == zero, (u64::from(bits) - x.bits()).into())?
        }
        Math::Cttz => unless(
            Flags::EDGE_IS_POISON,
            *x == zero,
            x.trailing_zeros().unwrap_or(bits.into()).into(),
        )?,
        Math::BSwap => {
            let mut bytes = magnitude.to_bytes_le();
            bytes.resize(bits as usize / 8, 0);
            BigUint::from_bytes_be(&bytes).into()
        }
        Math::BitReverse => {
            (0..bits).fold(zero, |sum, bit| (sum << 1) + u8::from(x.bit(bit.into())))
        }
        Math::FShl => funnel().0 << funnel().1 >> bits,
        Math::FShr => funnel().0 >> funnel().1,
        Math::SAddSat | Math::UAddSat => saturate(x + y, bits, is_signed),
        Math::SSubSat | Math::USubSat => saturate(x - y, bits, is_signed),
        Math::SShlSat | Math::UShlSat => saturate(x << shift?, bits, is_signed),
        Math::SCmp | Math::UCmp => (x.cmp(y) as i8).into(),
        Math::Trunc => {
            unless(Flags::NSW, !fits(&a.signed, to.bits(), true), zero)?;
            unless(Flags::NUW, !fits(x, to.bits(), false), x.clone())?
        }
        Math::ZExt | Math::SExt => unless(Flags::NNEG, a.signed < zero, x.clone())?,
        Math::SiToFp | Math::UiToFp => {
            unless(Flags::NNEG, a.signed < zero, to_float(x, to).into())?
        }
        _ => unreachable!("{math:?} takes floats"),
    })
}

/// The bits of the nearest float.
fn to_float(value: &BigInt, to: Scalar) -> u64 {
    // Two bits more than are kept, with all further ones ORed into the last, round as all would.
    let dropped = value.bits().saturating_sub(u64::from(to.precision()) + 2);
    let is_inexact = value.trailing_zeros().is_some_and(|zeros| zeros < dropped);
    let top = u64::try_from(value.magnitude() >> dropped).unwrap_or(0) | u64::from(is_inexact);
    let size = libm::scalbn(top as f64, dropped as i32);
    to.round(if value.sign() == Sign::Minus { -size } else { size })
}

fn from_float(math: Math, from: Scalar, to: Scalar, cell: Cell) -> Option<BigInt> {
    let value = from.to_f64(cell.known()?);
    let is_signed = matches!(math, Math::FpToSi | Math::FpToSiSat);
    let (fraction, exponent) = match value {
        _ if value.is_nan() => (0.0, 0),
        _ if value.is_infinite() => (value.signum(), to.bits() as i32 + 1),
        _ => libm::frexp(value.trunc()),
    };
    let whole = BigInt::from(libm::scalbn(fraction, 53) as i64) << exponent >> 53;
    match math {
        Math::FpToSiSat | Math::FpToUiSat => Some(saturate(whole, to.bits(), is_signed)),
        _ => (!value.is_nan() && fits(&whole, to.bits(), is_signed)).then_some(whole),
    }
}

/// The wrapped result of `Add`, `Sub` or `Mul`, and whether it is not the exact one.
pub(super) fn with_overflow(
    math: Math,
    is_signed: bool,
    ty: Scalar,
    a: &[Cell],
    b: &[Cell],
) -> (Vec<Cell>, Cell) {
    let pair = Number::of(a, ty.bits()).zip(Number::of(b, ty.bits()));
    let exact = pair.map(|(a, b)| unbounded(math, a.read(is_signed), b.read(is_signed)));
    let wraps = exact.as_ref().map(|exact| (!fits(exact, ty.bits(), is_signed)).into());
    (cells(exact, ty), Cell::exact_or_poison(wraps))
}

pub(super) fn compare(how: IntPredicate, flags: Flags, bits: u32, a: &[Cell], b: &[Cell]) -> Cell {
    let (Some(a), Some(b)) = (Number::of(a, bits), Number::of(b, bits)) else {
        return Cell::POISON;
    };
    // Two small numbers with the same signs and order compare alike.
    let stand_in = |own: &Number, other: &Number| {
        Cell::exact(
            u64::from(own.signed.sign() == Sign::Minus) << 1
                | u64::from(own.unsigned > other.unsigned),
        )
    };
    integer::compare(how, flags, Scalar::Int(2), stand_in(&a, &b), stand_in(&b, &a))
}

/// `ptrtoint` and `inttoptr`.
pub(super) fn resize(value: &[Cell], to: Scalar) -> Vec<Cell> {
    cells(known(value).map(|value| wrap(&value.into(), to.bits()).into()), to)
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;
    use crate::evaluate::compute;
    use crate::{Shape, sample};

    /// The two were written apart, so each checks the other.
    #[test]
    fn narrow_integers_give_the_same_both_ways() {
        let mut rng = Rng::with_seed(3);
        let floats = [Scalar::Half, Scalar::BFloat, Scalar::Float, Scalar::Double];
        let scalars: Vec<_> =
            [1, 8, 13, 16, 32, 33, 64].map(Scalar::Int).into_iter().chain(floats).collect();
        let mut compared = 0;
        for _ in 0..200_000 {
            let math = Math::ALL[rng.usize(..Math::ALL.len())];
            let from = scalars[rng.usize(..scalars.len())];
            let to = if rng.bool() { from } else { scalars[rng.usize(..scalars.len())] };
            let (from_type, arity) = (from.into(), math.shape().arity());
            let has_integer = from.is_int() || math.shape() == Shape::FloatToInt;
            if !has_integer || !math.fits(&vec![&from_type; arity], &to.into()) {
                continue;
            }
            let flags = Flags::from_bits_truncate(rng.u32(..)) & math.allowed_flags();
            let draw = if from.is_float() { sample::float } else { sample::integer };
            let cells =
                [0, 1, 2].map(|at| Cell::exact(if at < arity { draw(from, &mut rng) } else { 0 }));
            let narrow = compute::element(math, flags, Default::default(), (from, to), cells);
            let wide = apply(math, flags, (from, to), [&cells[..1], &cells[1..2], &cells[2..]]);
            assert_eq!(
                narrow.map(|cell| vec![cell]),
                wide,
                "{math:?} {flags:?} {from} {to} {cells:x?}"
            );
            compared += 1;
        }
        assert!(compared > 20_000);
    }
}
