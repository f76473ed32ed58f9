//! The float intrinsics of AMDGPU that take several steps: dot products, the parts of a division,
//! and conversions that pack.

use super::Meaning::Item;
use super::{Row, exact_float};
use crate::cell::FloatSet;
use crate::evaluate::Result;
use crate::evaluate::float_math;
use crate::evaluate::plan::Call;
use crate::{Cell, Math, Scalar};

pub(super) const ROWS: &[Row] = &[
    ("fdot2 fdot2.f16.f16 fdot2.f32.bf16 fdot2.bf16.bf16 fdot2c.f32.bf16", Item(dot)),
    ("div.scale", Item(scale_for_division)),
    ("div.fmas", Item(scaled_multiply_add)),
    ("div.fixup", Item(fix_quotient)),
    ("cvt.pknorm.i16", Item(|call, out| normalize(-1.0, 32767.0, call, out))),
    ("cvt.pknorm.u16", Item(|call, out| normalize(0.0, 65535.0, call, out))),
    ("cvt.pk.u8.f32", Item(pack_byte)),
];

/// Far from denormals, which chips treat differently here, and from overflow.
fn is_moderate(scalar: Scalar, number: f64) -> bool {
    let limit = 2_f64.powi(if scalar == Scalar::Half { 6 } else { 20 });
    (1.0 / limit..=limit).contains(&number.abs())
}

fn moderate(call: &Call, operand: usize, element: usize) -> Option<f64> {
    let scalar = call.element(operand);
    let number = exact_float(call, operand, element).filter(|_| scalar.is_float())?;
    (number == 0.0 || is_moderate(scalar, number)).then_some(number)
}

/// The manuals give neither the order of the sums nor their rounding, so each step may be off by a
/// unit in the last place of the greatest term.
fn dot(call: &Call, out: &mut Vec<Cell>) -> Result<()> {
    let product = |at| Some(moderate(call, 0, at)? * moderate(call, 1, at)?);
    let (Some(low), Some(high), Some(addend)) = (product(0), product(1), moderate(call, 2, 0))
    else {
        return Ok(());
    };
    let (scalar, terms) = (call.result_element(), [low, high, addend]);
    // Whether these instructions heed the clamp bit differs between chips.
    let clamps = call.known(3) == Some(1);
    let size: f64 = terms.iter().map(|term| term.abs()).sum();
    let error = size * 2_f64.powi(3 - scalar.precision() as i32) + scalar.least_normal();
    let mut set = FloatSet::default();
    for end in [-error, error].map(|error| terms.iter().sum::<f64>() + error) {
        set.insert(scalar.to_f64(scalar.round(end)));
        if clamps {
            set.insert(scalar.to_f64(scalar.round(end.clamp(0.0, 1.0))));
        }
    }
    out.push(call.step.float_mode.pass(&scalar.into(), set.cell(scalar)));
    Ok(())
}

/// Of a numerator and a denominator that need no scaling, the one that the third operand picks.
fn scale_for_division(call: &Call, out: &mut Vec<Cell>) -> Result<()> {
    let is_plain = |operand| moderate(call, operand, 0).is_some_and(|number| number != 0.0);
    if let (true, Some(picks_numerator)) = (is_plain(0) && is_plain(1), call.known(2)) {
        out.extend([call.at(usize::from(picks_numerator == 0), 0), Cell::exact(0)]);
    }
    Ok(())
}

/// The manuals differ on the scale that a set flag applies.
fn scaled_multiply_add(call: &Call, out: &mut Vec<Cell>) -> Result<()> {
    if call.known(3) == Some(0) && (0..3).all(|operand| moderate(call, operand, 0).is_some()) {
        let (types, cells) =
            ((call.element(0), call.element(0)), [0, 1, 2].map(|at| call.at(at, 0)));
        out.push(float_math::apply(Math::Fma, call.step.float_mode, types, cells));
    }
    Ok(())
}

/// From a quotient, the denominator and the numerator.
fn fix_quotient(call: &Call, out: &mut Vec<Cell>) -> Result<()> {
    let [Some(quotient), Some(denominator), Some(numerator)] =
        [0, 1, 2].map(|at| moderate(call, at, 0))
    else {
        return Ok(());
    };
    let (scalar, true_quotient) = (call.element(0), numerator / denominator);
    let is_special = numerator == 0.0 || denominator == 0.0;
    let result = if is_special { true_quotient } else { quotient.copysign(true_quotient) };
    out.push(call.step.float_mode.pass(&scalar.into(), FloatSet::of(result).cell(scalar)));
    Ok(())
}

/// The manuals do not say how these conversions round, so only whole numbers are known.
fn whole(number: f64) -> Option<u64> {
    (number.fract() == 0.0).then_some(number as i64 as u64)
}

fn normalize(least: f64, scale: f64, call: &Call, out: &mut Vec<Cell>) -> Result<()> {
    out.extend([0, 1].map(|operand| {
        let bits = exact_float(call, operand, 0).and_then(|a| whole(a.clamp(least, 1.0) * scale));
        Cell::exact_or_poison(bits.map(|bits| bits & 0xffff))
    }));
    Ok(())
}

fn pack_byte(call: &Call, out: &mut Vec<Cell>) -> Result<()> {
    let byte = exact_float(call, 0, 0).filter(|a| (0.0..=255.0).contains(a)).and_then(whole);
    if let (Some(byte), Some(place), Some(word)) = (byte, call.known(1), call.known(2)) {
        let shift = 8 * (place & 3);
        out.push(Cell::exact(word & !(0xff << shift) | byte << shift));
    }
    Ok(())
}
