//! The three helpers of a correctly rounded division.
//!
//! The manuals' pseudocode for them cannot give the quotient that they promise. Where this departs
//! from it, a comment says so, and the tests divide with the sequence that compilers emit.

use rustc_apfloat::ieee::Quad;
use rustc_apfloat::{Float as _, FloatConvert, Round, Status};

use super::kernel::lanewise;
use super::number::{Float, NEAREST};
use super::semantics::{Denormals, Semantics};
use crate::mode::Mode;

pub fn semantics<F: Float>(stem: &str) -> Option<Semantics> {
    let (kernel, inputs, results) = match stem {
        "div_scale" => (lanewise(scale::<F>), Denormals::ByMode, Denormals::Kept),
        "div_fmas" => (lanewise(scaled_fma::<F>), Denormals::Kept, Denormals::ByMode),
        "div_fixup" | "div_fixup_legacy" => {
            (lanewise(fix_up::<F>), Denormals::ByMode, Denormals::ByMode)
        }
        _ => return None,
    };
    Some(Semantics { kernel, inputs, results })
}

/// The power of two by which operands are moved away from the limits of the format.
fn step<F: Float>() -> i32 {
    2 * F::BITS as i32
}

/// Scales `value`, which is the numerator or the denominator. The flag says that only one of the
/// two is scaled, so that the quotient must be scaled back.
fn scale<F: Float>(value: F, denominator: F, numerator: F) -> (F, bool) {
    let (bias, ratio) = (F::one().exponent(), numerator.exponent() - denominator.exponent());
    let has_huge_quotient = ratio >= if F::BITS == 32 { 96 } else { 768 };
    // Only the exponents decide what is too small, also for zeros, as recorded RDNA3 results show.
    let has_tiny_quotient = ratio <= 1 - bias;
    let has_tiny_reciprocal = denominator.exponent() >= 2 * bias - 1;
    let has_tiny_numerator = numerator.exponent() <= if F::BITS == 32 { 23 } else { 53 };
    let (numerator_steps, denominator_steps) = match (has_tiny_reciprocal, has_tiny_quotient) {
        _ if has_huge_quotient => (0, 1),
        _ if denominator.exponent() == 0 => (1, 1),
        // The manuals scale this denominator up, which would make it infinite.
        (true, true) => (0, -1),
        (true, false) => (-1, -1),
        (false, true) => (1, 0),
        (false, false) if has_tiny_numerator => (1, 1),
        (false, false) => (0, 0),
    };
    let steps = match value {
        _ if numerator_steps == denominator_steps || value == numerator => numerator_steps,
        _ if value == denominator => denominator_steps,
        _ => 0,
    };
    let scaled = match steps {
        // A gfx1200 gives this NaN its sign.
        _ if numerator.is_zero() || denominator.is_zero() => -F::nan(),
        0 => value,
        _ => value.scaled(steps * step::<F>(), NEAREST),
    };
    (scaled, numerator_steps != denominator_steps)
}

/// The manuals scale by half a step, and only up. This undoes what [`scale`] did.
fn scaled_fma<F: Float>(a: F, b: F, quotient: F, is_scaled: bool, mode: Mode) -> F {
    let round = mode.rounding(F::BITS);
    if !is_scaled {
        return a.fma(b, quotient, round);
    }
    let quad = |x: F| -> Quad { x.widened().soft().convert(&mut false).value };
    // Rounding to odd in a wider format leaves the last rounding as the only one.
    let sum = quad(a).mul_add_r(quad(b), quad(quotient), Round::TowardZero);
    let odd =
        Quad::from_bits(sum.value.to_bits() | u128::from(sum.status.contains(Status::INEXACT)));
    let is_large = quotient.exponent() > F::one().exponent();
    F::from_quad(odd.scalbn(if is_large { step::<F>() } else { -step::<F>() }), round)
}

fn fix_up<F: Float>(quotient: F, denominator: F, numerator: F) -> F {
    let underflow = -(F::one().exponent() + F::FRACTION_BITS as i32);
    let magnitude = match (numerator.abs(), denominator.abs()) {
        _ if numerator.is_nan() => return numerator.quieted(),
        _ if denominator.is_nan() => return denominator.quieted(),
        (n, d) if n == d && (n.is_zero() || n.is_infinite()) => return -F::nan(),
        (n, d) if d.is_zero() || n.is_infinite() => F::infinity(),
        (n, d) if d.is_infinite() || n.is_zero() => F::zero(),
        _ if F::BITS == 16 => quotient.abs(),
        (n, d) if n.exponent() - d.exponent() < underflow => F::zero(),
        // The manuals test the denominator here, which is known to be finite.
        _ if !quotient.is_finite() => F::infinity(),
        _ => quotient.abs(),
    };
    if numerator.is_sign_negative() == denominator.is_sign_negative() {
        magnitude
    } else {
        -magnitude
    }
}
