//! Float arithmetic in any rounding mode. The host's own does round to nearest.

use half::{bf16, f16};
use rustc_apfloat::ieee::{Double, Half, Quad, Single};
use rustc_apfloat::{Float as _, FloatConvert, Round};

use super::kernel::{Number, Words};
use crate::wave::ROW;

pub const NEAREST: Round = Round::NearestTiesToEven;

pub trait Float: Number + num_traits::Float {
    type Soft: rustc_apfloat::Float;
    const FRACTION_BITS: u32;
    const SIGN: u64 = 1 << (Self::BITS - 1);
    const QUIET: u64 = 1 << (Self::FRACTION_BITS - 1);

    /// Exact.
    fn widened(self) -> f64;
    fn nearest(value: f64) -> Self;
    fn nearest_fma(self, factor: Self, addend: Self) -> Self;
    fn rounded(value: f64, round: Round) -> Self;
    fn from_quad(value: Quad, round: Round) -> Self;

    fn soft(self) -> Self::Soft {
        Self::Soft::from_bits(self.raw().into())
    }

    fn from_soft(soft: Self::Soft) -> Self {
        Self::from_raw(soft.to_bits() as u64)
    }

    /// With its bias, as stored.
    #[inline(always)]
    fn exponent(self) -> i32 {
        ((self.raw() & !Self::SIGN) >> Self::FRACTION_BITS) as i32
    }

    #[inline(always)]
    fn flushed(self) -> Self {
        if self.exponent() == 0 { Self::from_raw(self.raw() & Self::SIGN) } else { self }
    }

    #[inline(always)]
    fn is_signaling(self) -> bool {
        self.is_nan() && self.raw() & Self::QUIET == 0
    }

    #[inline(always)]
    fn quieted(self) -> Self {
        if self.is_nan() { Self::from_raw(self.raw() | Self::QUIET) } else { self }
    }

    #[inline(always)]
    fn sum(self, other: Self, round: Round) -> Self {
        match round {
            NEAREST => self + other,
            _ => Self::from_soft(self.soft().add_r(other.soft(), round).value),
        }
    }

    #[inline(always)]
    fn product(self, other: Self, round: Round) -> Self {
        match round {
            NEAREST => self * other,
            _ => Self::from_soft(self.soft().mul_r(other.soft(), round).value),
        }
    }

    #[inline(always)]
    fn fma(self, factor: Self, addend: Self, round: Round) -> Self {
        match round {
            NEAREST => self.nearest_fma(factor, addend),
            _ => Self::from_soft(self.soft().mul_add_r(factor.soft(), addend.soft(), round).value),
        }
    }

    /// Times a power of two.
    fn scaled(self, exponent: i32, round: Round) -> Self {
        Self::from_soft(self.soft().scalbn_r(exponent, round)).quieted()
    }
}

macro_rules! floats {
    ($($type:ty, $soft:ty, $fraction_bits:literal, $nearest:expr, $fma:expr;)+) => {$(
        impl Float for $type {
            type Soft = $soft;
            const FRACTION_BITS: u32 = $fraction_bits;

            #[inline(always)]
            fn widened(self) -> f64 {
                self.into()
            }

            #[inline(always)]
            fn nearest(value: f64) -> Self {
                $nearest(value)
            }

            #[inline(always)]
            fn nearest_fma(self, factor: Self, addend: Self) -> Self {
                $fma(self, factor, addend)
            }

            #[inline(always)]
            fn rounded(value: f64, round: Round) -> Self {
                match round {
                    NEAREST => Self::nearest(value),
                    _ => Self::from_soft(value.soft().convert_r(round, &mut false).value),
                }
            }

            fn from_quad(value: Quad, round: Round) -> Self {
                Self::from_soft(value.convert_r(round, &mut false).value)
            }
        }
    )+};
}

floats! {
    f16, Half, 10, |value| f16::from_f32(round_to_odd(value)), half_fma;
    f32, Single, 23, |value| value as f32, f32::mul_add;
    f64, Double, 52, f64::from, f64::mul_add;
}

pub fn to_brain_float(value: f32) -> u16 {
    bf16::from_f32(value).to_bits()
}

/// The product is exact in f64, and an inexact sum is too far from a tie to round wrongly twice.
fn half_fma(a: f16, b: f16, c: f16) -> f16 {
    f16::nearest(a.widened() * b.widened() + c.widened())
}

/// An f32 that rounds to any shorter format as `value` itself does. `f16::from_f64` rounds twice.
fn round_to_odd(value: f64) -> f32 {
    let single = value as f32;
    if single.widened() == value || value.is_nan() {
        return single;
    }
    f32::from_bits((single.to_bits() - u32::from(single.widened().abs() > value.abs())) | 1)
}

#[inline(always)]
pub fn update_floats<F: Float>([low, high]: &mut Words, function: impl Fn(F) -> F) {
    for lane in 0..ROW {
        let upper = if F::BITS == 64 { u64::from(high[lane]) << 32 } else { 0 };
        let raw = function(F::from_raw(upper | u64::from(low[lane]))).raw();
        low[lane] = raw as u32;
        if F::BITS == 64 {
            high[lane] = (raw >> 32) as u32;
        }
    }
}

#[inline(always)]
pub fn flush_row(bits: u32, words: &mut Words) {
    match bits {
        16 => update_floats(words, f16::flushed),
        32 => update_floats(words, f32::flushed),
        _ => update_floats(words, f64::flushed),
    }
}
