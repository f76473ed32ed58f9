//! Integer operations on one element.

use super::Undefined;
use crate::{Cell, Flags, IntPredicate, Math, Scalar};

pub(super) fn apply(
    math: Math,
    flags: Flags,
    (from, to): (Scalar, Scalar),
    cells: [Cell; 3],
) -> Result<Cell, Undefined> {
    let [a, b, _] = cells.map(Cell::known);
    if matches!(math, Math::UDiv | Math::URem | Math::SDiv | Math::SRem) {
        let may_overflow = matches!(math, Math::SDiv | Math::SRem)
            && b == Some(from.mask())
            && a.is_none_or(|a| a == from.sign_bit());
        if b.is_none_or(|b| b == 0) || may_overflow {
            return Err(Undefined::Division);
        }
    }
    if cells.iter().any(|cell| cell.known().is_none()) {
        return Ok(Cell::POISON);
    }
    let result = compute(math, flags, from, to, cells.map(|cell| cell.bits));
    Ok(result.map_or(Cell::POISON, |bits| Cell::exact(bits & to.mask())))
}

/// `None` is poison. Bits above the result's width are left for the caller to cut.
fn compute(math: Math, flags: Flags, ty: Scalar, to: Scalar, [a, b, c]: [u64; 3]) -> Option<u64> {
    let width = u64::from(ty.bits());
    let (signed_a, signed_b) = (ty.signed(a), ty.signed(b));
    let unless = |flag, is_broken: bool, bits| (!(flags.has(flag) && is_broken)).then_some(bits);
    let shift = (b < width).then_some(b);
    let limit = i128::from(ty.sign_bit());
    let saturate = |exact: i128| exact.clamp(-limit, limit - 1) as u64;
    let saturate_unsigned = |exact: u128| exact.min(ty.mask().into()) as u64;
    let joined = u128::from(a) << width | u128::from(b);
    Some(match math {
        Math::Add | Math::Sub | Math::Mul | Math::Shl => {
            if math == Math::Shl {
                shift?;
            }
            let (bits, wraps) = with_overflow(math, false, ty, a, b);
            unless(Flags::NSW, with_overflow(math, true, ty, a, b).1, bits)?;
            unless(Flags::NUW, wraps, bits)?
        }
        Math::UDiv => unless(Flags::EXACT, a % b != 0, a / b)?,
        Math::SDiv => unless(Flags::EXACT, signed_a % signed_b != 0, (signed_a / signed_b) as u64)?,
        Math::URem => a % b,
        Math::SRem => (signed_a % signed_b) as u64,
        Math::LShr => unless(Flags::EXACT, a >> shift? << b != a, a >> b)?,
        Math::AShr => unless(Flags::EXACT, a >> shift? << b != a, (signed_a >> b) as u64)?,
        Math::And => a & b,
        Math::Or => unless(Flags::DISJOINT, a & b != 0, a | b)?,
        Math::Xor => a ^ b,
        Math::SMin => signed_a.min(signed_b) as u64,
        Math::SMax => signed_a.max(signed_b) as u64,
        Math::UMin => a.min(b),
        Math::UMax => a.max(b),
        Math::Abs => unless(Flags::EDGE_IS_POISON, a == ty.sign_bit(), signed_a.unsigned_abs())?,
        Math::CtPop => a.count_ones().into(),
        Math::Ctlz => {
            unless(Flags::EDGE_IS_POISON, a == 0, u64::from(a.leading_zeros()) + width - 64)?
        }
        Math::Cttz => unless(Flags::EDGE_IS_POISON, a == 0, width.min(a.trailing_zeros().into()))?,
        Math::BSwap => a.swap_bytes() >> (64 - width),
        Math::BitReverse => a.reverse_bits() >> (64 - width),
        Math::FShl => (joined << (c % width) >> width) as u64,
        Math::FShr => (joined >> (c % width)) as u64,
        Math::SAddSat => saturate(i128::from(signed_a) + i128::from(signed_b)),
        Math::SSubSat => saturate(i128::from(signed_a) - i128::from(signed_b)),
        Math::SShlSat => saturate(i128::from(signed_a) << shift?),
        Math::UAddSat => saturate_unsigned(u128::from(a) + u128::from(b)),
        Math::USubSat => a.saturating_sub(b),
        Math::UShlSat => saturate_unsigned(u128::from(a) << shift?),
        Math::SCmp => signed_a.cmp(&signed_b) as i64 as u64,
        Math::UCmp => a.cmp(&b) as i64 as u64,
        Math::Trunc => {
            unless(Flags::NSW, to.signed(a) != signed_a, a)?;
            unless(Flags::NUW, a > to.mask(), a)?
        }
        Math::ZExt => unless(Flags::NNEG, signed_a < 0, a)?,
        Math::SExt => signed_a as u64,
        Math::SiToFp => {
            to_float(signed_a.unsigned_abs(), to) | if signed_a < 0 { to.sign_bit() } else { 0 }
        }
        Math::UiToFp => unless(Flags::NNEG, signed_a < 0, to_float(a, to))?,
        _ => unreachable!("{math:?} takes floats"),
    })
}

fn to_float(value: u64, to: Scalar) -> u64 {
    // The bits that a double has no room for go into its last one, so that nothing rounds twice.
    let is_cut = to != Scalar::Double && value >> 53 != 0 && value & 0x7ff != 0;
    to.round(if is_cut { value & !0x7ff | 0x800 } else { value } as f64)
}

/// The wrapped result of `Add`, `Sub`, `Mul` or `Shl`, and whether it is not the exact one.
pub(super) fn with_overflow(
    math: Math,
    is_signed: bool,
    ty: Scalar,
    a: u64,
    b: u64,
) -> (u64, bool) {
    let widen = |bits: u64| if is_signed { i128::from(ty.signed(bits)) } else { i128::from(bits) };
    let exact = match math {
        Math::Add => widen(a) + widen(b),
        Math::Sub => widen(a) - widen(b),
        Math::Mul => widen(a).wrapping_mul(widen(b)),
        _ => widen(a) << b,
    };
    let bits = exact as u64 & ty.mask();
    (bits, widen(bits) != exact)
}

pub(super) fn compare(how: IntPredicate, flags: Flags, ty: Scalar, a: Cell, b: Cell) -> Cell {
    let (Some(a), Some(b)) = (a.known(), b.known()) else { return Cell::POISON };
    if flags.has(Flags::SAME_SIGN) && (a ^ b) & ty.sign_bit() != 0 {
        return Cell::POISON;
    }
    let holds = match how {
        IntPredicate::Eq => a == b,
        IntPredicate::Ne => a != b,
        IntPredicate::Ult => a < b,
        IntPredicate::Ule => a <= b,
        IntPredicate::Ugt => a > b,
        IntPredicate::Uge => a >= b,
        IntPredicate::Slt => ty.signed(a) < ty.signed(b),
        IntPredicate::Sle => ty.signed(a) <= ty.signed(b),
        IntPredicate::Sgt => ty.signed(a) > ty.signed(b),
        IntPredicate::Sge => ty.signed(a) >= ty.signed(b),
    };
    Cell::exact(holds.into())
}
