//! Conversions to and from floats.

use half::f16;
use num_traits::AsPrimitive;
use rustc_apfloat::{Float as _, Round};
use wavediff_isa::{Chip, Features};

use super::integer::pack;
use super::kernel::{Kernel, Number, lanewise};
use super::number::{Float, to_brain_float};
use super::semantics::{Denormals, Semantics};
use crate::mode::Mode;

pub fn semantics(name: &str, chip: &Chip) -> Option<Semantics> {
    let name = name.strip_prefix("cvt_")?;
    // Before GFX8, f16 is only a storage format: it keeps its denormals and rounds as f32 does.
    let has_half_mode = chip.has(Features::HALF_ARITHMETIC);
    let kernel = match name {
        "f16_f32" if !has_half_mode => {
            let kernel = lanewise(|a: f32, mode: Mode| f16::rounded(a.into(), mode.rounding(32)));
            return Some(Semantics::new(kernel, Denormals::Kept));
        }
        "f32_f16" if !has_half_mode => {
            return Some(Semantics::new(to_float::<f16, f32>(), Denormals::Kept));
        }
        "rtz_f16_f32" => {
            let kernel = lanewise(|a: f32| f16::rounded(a.into(), Round::TowardZero));
            let denormals = if has_half_mode { Denormals::ByMode } else { Denormals::Kept };
            return Some(Semantics::new(kernel, denormals));
        }
        "f16_f32" => to_float::<f32, f16>(),
        "f32_f16" => to_float::<f16, f32>(),
        "f32_f64" => to_float::<f64, f32>(),
        "f64_f32" => to_float::<f32, f64>(),
        "f16_i16" => to_float::<i16, f16>(),
        "f16_u16" => to_float::<u16, f16>(),
        "f32_i32" => to_float::<i32, f32>(),
        "f32_u32" => to_float::<u32, f32>(),
        "f64_i32" => to_float::<i32, f64>(),
        "f64_u32" => to_float::<u32, f64>(),
        "bf16_f32" => lanewise(to_brain_float),
        "f32_bf16" => lanewise(|a: u32| a << 16),
        "f32_ubyte0" => byte_to_float(0),
        "f32_ubyte1" => byte_to_float(1),
        "f32_ubyte2" => byte_to_float(2),
        "f32_ubyte3" => byte_to_float(3),
        "off_f32_i4" => lanewise(|a: i32| (a << 28 >> 28) as f32 / 16.0),

        // Rust's casts are the hardware's: toward zero, saturating, and 0 for NaN.
        "i16_f16" => lanewise(|a: f16| a.to_f32() as i16),
        "u16_f16" => lanewise(|a: f16| a.to_f32() as u16),
        "i32_f32" => lanewise(|a: f32| a as i32),
        "u32_f32" => lanewise(|a: f32| a as u32),
        "i32_f64" => lanewise(|a: f64| a as i32),
        "u32_f64" => lanewise(|a: f64| a as u32),
        "flr_i32_f32" | "floor_i32_f32" => lanewise(|a: f32| a.floor() as i32),
        "rpi_i32_f32" | "nearest_i32_f32" => lanewise(|a: f32| (a + 0.5).floor() as i32),
        "pk_i16_f32" => lanewise(|a: f32, b: f32| pack(a as i16, b as i16)),
        "pk_u16_f32" => lanewise(|a: f32, b: f32| pack(a as u16, b as u16)),
        "pk_u8_f32" | "pkaccum_u8_f32" => lanewise(|a: f32, index: u32, word: u32, mode: Mode| {
            let mut bytes = word.to_le_bytes();
            let integral = f32::from_soft(a.soft().round_to_integral(mode.rounding(32)).value);
            bytes[index as usize % 4] = integral as u8;
            u32::from_le_bytes(bytes)
        }),
        "norm_i16_f16" => lanewise(|a: f16| normalized(a, true)),
        "norm_u16_f16" => lanewise(|a: f16| normalized(a, false)),
        "pknorm_i16_f16" | "pk_norm_i16_f16" => pack_normalized::<f16>(true),
        "pknorm_u16_f16" | "pk_norm_u16_f16" => pack_normalized::<f16>(false),
        "pknorm_i16_f32" | "pk_norm_i16_f32" => pack_normalized::<f32>(true),
        "pknorm_u16_f32" | "pk_norm_u16_f32" => pack_normalized::<f32>(false),
        _ => return None,
    };
    Some(Semantics::new(kernel, Denormals::ByMode))
}

/// Every source type fits an f64 exactly, so there is one rounding.
fn to_float<From: Number + AsPrimitive<f64>, To: Float>() -> Kernel {
    lanewise(|a: From, mode: Mode| To::rounded(a.as_(), mode.rounding(To::BITS)))
}

fn byte_to_float(index: u32) -> Kernel {
    lanewise(move |a: u32| f32::from((a >> (8 * index)) as u8))
}

/// Maps -1 to 1, or 0 to 1, onto the range of a 16-bit integer.
fn normalized<F: Float>(value: F, is_signed: bool) -> u16 {
    let (lowest, scale) = if is_signed { (-1.0, 32767.0) } else { (0.0, 65535.0) };
    (value.widened().clamp(lowest, 1.0) * scale).round_ties_even() as i32 as u16
}

fn pack_normalized<F: Float>(is_signed: bool) -> Kernel {
    lanewise(move |a: F, b: F| pack(normalized(a, is_signed), normalized(b, is_signed)))
}
