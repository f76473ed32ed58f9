//! Reciprocals, roots, exponentials and trigonometry.
//!
//! These are computed in f64, and then err as the wave's [`Accuracy`] says.

use std::f64::consts::TAU;

use rustc_apfloat::Round;
use wavediff_isa::{Chip, Features};

use super::kernel::{Accuracy, lanewise};
use super::number::Float;
use super::semantics::{Denormals, Semantics};

pub fn semantics<F: Float>(stem: &str, chip: &Chip) -> Option<Semantics> {
    if stem == "trig_preop" {
        return Some(Semantics::new(lanewise(two_over_pi_segment), Denormals::ByMode));
    }
    let (function, variant) = stem.split_once('_').unwrap_or((stem, ""));
    // What stands in for an infinite result.
    let limit = match (function, variant) {
        (_, "clamp") => F::max_value(),
        ("rcp" | "rsq", "legacy") => F::zero(),
        (_, "" | "legacy" | "iflag") => F::infinity(),
        _ => return None,
    };
    let limited =
        move |result: F| if result.is_infinite() { limit.copysign(result) } else { result };
    // `is_exact` is asked only in f64, where there is no wider result to compare with.
    let is_reciprocal = function == "rcp";
    let bounded = |function: fn(f64) -> f64, is_exact: fn(f64, f64) -> bool| {
        lanewise(move |a: F, accuracy: Accuracy| {
            let wide = function(a.widened());
            // From a reciprocal that errs, Newton's steps may not reach the right one if the
            // fraction is all ones (Markstein, 1990). A division could not rely on such hardware.
            let is_hard = is_reciprocal && a.raw().trailing_ones() >= F::FRACTION_BITS;
            let accuracy = if is_hard { Accuracy::Nearest } else { accuracy };
            limited(erring(wide, accuracy, || is_exact(a.widened(), wide)))
        })
    };
    // The manuals give no bound for sines and cosines.
    let in_double =
        |function: fn(f64) -> f64| lanewise(move |a: F| F::nearest(function(a.widened())));
    let kernel = match function {
        "rcp" => bounded(f64::recip, |x, y| x.mul_add(y, -1.0) == 0.0),
        "rsq" => {
            bounded(|x| x.sqrt().recip(), |x, y| is_root(x, y.recip()) && y.to_bits() << 12 == 0)
        }
        "sqrt" => bounded(f64::sqrt, is_root),
        "exp" => bounded(f64::exp2, |_, _| true),
        "log" => bounded(f64::log2, |_, _| true),
        "sin" if chip.has(Features::NARROW_TRIGONOMETRY) => {
            in_double(|x| sine(within_early_range(x)))
        }
        "cos" if chip.has(Features::NARROW_TRIGONOMETRY) => {
            in_double(|x| cosine(within_early_range(x)))
        }
        "sin" => in_double(sine),
        "cos" => in_double(cosine),
        _ => return None,
    };
    let flushes = F::BITS == 32 && !matches!(function, "sin" | "cos");
    Some(Semantics::new(kernel, if flushes { Denormals::Flushed } else { Denormals::ByMode }))
}

fn is_root(square: f64, root: f64) -> bool {
    root.mul_add(root, -square) == 0.0
}

/// Exact results stay so, as the manuals' examples show. An f16 is within 0.51 ULP (RDNA3 ISA,
/// V_RCP_F16), which leaves no room to err.
#[inline(always)]
fn erring<F: Float>(wide: f64, accuracy: Accuracy, is_exact: impl Fn() -> bool) -> F {
    // Rounding to nearest has already used up to half an ULP.
    const MOST_ULPS_IN_DOUBLE: u64 = (1 << 29) - 1;
    let nearest = F::nearest(wide);
    let raw = match (F::BITS, accuracy) {
        _ if !nearest.is_normal() => return nearest,
        (32, Accuracy::Low) if nearest.widened().abs() < wide.abs() => nearest.raw() + 1,
        (32, Accuracy::Low) if nearest.widened().abs() > wide.abs() => nearest.raw() - 1,
        (64, Accuracy::High) if !is_exact() => nearest.raw() + MOST_ULPS_IN_DOUBLE,
        (64, Accuracy::Low) if !is_exact() => nearest.raw() - MOST_ULPS_IN_DOUBLE,
        _ => return nearest,
    };
    if F::from_raw(raw).is_normal() { F::from_raw(raw) } else { nearest }
}

/// Before GFX9, a finite angle of more than 256 turns acts as 0.
fn within_early_range(turns: f64) -> f64 {
    if turns.is_finite() && turns.abs() > 256.0 { 0.0 } else { turns }
}

/// Folds the angle into a quarter turn first, so that the zeros are exact.
fn sine(turns: f64) -> f64 {
    let centered = if turns.abs() <= 0.5 { turns } else { turns - turns.round() };
    let folded =
        if centered.abs() > 0.25 { 0.5f64.copysign(centered) - centered } else { centered };
    (TAU * folded).sin()
}

fn cosine(turns: f64) -> f64 {
    sine(0.25 - (turns - turns.round()).abs())
}

/// The first 1201 bits of the fraction of 2/pi.
const TWO_OVER_PI: [u64; 19] = [
    0xa2f9_836e_4e44_1529,
    0xfc27_57d1_f534_ddc0,
    0xdb62_9599_3c43_9041,
    0xfe51_63ab_debb_c561,
    0xb724_6e3a_424d_d2e0,
    0x0649_2eea_09d1_921c,
    0xfe1d_eb1c_b129_a73e,
    0xe882_35f5_2ebb_4484,
    0xe99c_7026_b45f_7e41,
    0x3991_d639_8353_39f4,
    0x9c84_5f8b_bdf9_283b,
    0x1ff8_97ff_de05_980f,
    0xef2f_118b_5a0a_6d1f,
    0x6d36_7ecf_27cb_09b7,
    0x4f46_3f66_9e5f_ea2d,
    0x7527_bac7_ebe5_f17b,
    0x3d07_39f7_8a52_92ea,
    0x6bfb_5fb1_1f8d_5d08,
    0x5603_3046_fc7b_0000,
];

/// 53 bits of 2/pi, from where the range reduction of `angle` needs them.
fn two_over_pi_segment(angle: f64, segment: u32) -> f64 {
    let skipped = 53 * (segment & 31) as i32 + (angle.exponent() - 1077).max(0);
    let word = |index: i32| u128::from(TWO_OVER_PI.get(index as usize).copied().unwrap_or(0));
    let window = (word(skipped / 64) << 64 | word(skipped / 64 + 1)) << (skipped % 64);
    let scale = if angle.exponent() >= 1968 { 128 } else { 0 };
    ((window >> (128 - 53)) as f64).scaled(scale - 53 - skipped, Round::TowardZero)
}
