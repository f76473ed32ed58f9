//! Float instructions on one element of f16, bf16, f32 or f64.

use half::{bf16, f16};
use rustc_apfloat::ieee::{BFloat, Double, Half, Single};
use rustc_apfloat::{Float, FloatConvert, Round};

use crate::opcode::{Class, Name, Opcode, Type, category, flag, mask};

/// Evaluates `$body` with `$soft` as the software float of a type.
macro_rules! in_format {
    ($kind:expr, $soft:ident => $body:expr) => {
        match $kind.bits {
            16 if $kind.class == Class::BFloat => in_format!(@as BFloat, $soft, $body),
            16 => in_format!(@as Half, $soft, $body),
            32 => in_format!(@as Single, $soft, $body),
            _ => in_format!(@as Double, $soft, $body),
        }
    };
    (@as $format:ty, $soft:ident, $body:expr) => {{
        type $soft = $format;
        $body
    }};
}

/// Exact.
pub fn value(raw: u64, kind: Type) -> f64 {
    match kind.bits {
        16 if kind.class == Class::BFloat => bf16::from_bits(raw as u16).to_f64(),
        16 => f16::from_bits(raw as u16).to_f64(),
        32 => f32::from_bits(raw as u32).into(),
        _ => f64::from_bits(raw),
    }
}

pub fn rounded(value: f64, kind: Type, round: Round) -> u64 {
    let double = Double::from_bits(value.to_bits().into());
    in_format!(kind, F => {
        FloatConvert::<F>::convert_r(double, round, &mut false).value.to_bits() as u64
    })
}

pub fn from_integer(number: i128, kind: Type, round: Round) -> u64 {
    in_format!(kind, F => F::from_i128_r(number, round).value.to_bits() as u64)
}

fn sign(kind: Type) -> u64 {
    1 << (kind.bits - 1)
}

fn is_subnormal(raw: u64, kind: Type) -> bool {
    let fraction = in_format!(kind, F => F::PRECISION as u32 - 1);
    (1..=mask(fraction)).contains(&(raw & mask(kind.bits - 1)))
}

/// `.ftz` spares f64, and in a conversion also f16.
pub fn flushed(opcode: &Opcode, raw: u64, kind: Type) -> u64 {
    let applies =
        opcode.has(flag::FTZ) && (kind.bits == 32 || kind.bits == 16 && opcode.name != Name::Cvt);
    raw & if applies && is_subnormal(raw, kind) { sign(kind) } else { mask(kind.bits) }
}

/// Applies `.sat`, `.relu` and `.ftz` to a result. Only f64 keeps the payload of a NaN.
pub fn finish(opcode: &Opcode, raw: u64) -> u64 {
    let kind = opcode.result;
    let number = value(raw, kind);
    if number.is_nan() {
        return match kind.bits {
            _ if opcode.has(flag::SAT) => 0,
            64 => raw,
            _ => mask(kind.bits - 1),
        };
    }
    if opcode.has(flag::SAT | flag::RELU) && number.is_sign_negative() {
        0
    } else if opcode.has(flag::SAT) && number > 1.0 {
        rounded(1.0, kind, opcode.round)
    } else {
        flushed(opcode, raw, kind)
    }
}

pub fn compute(opcode: &Opcode, inputs: &[u64]) -> Option<u64> {
    let kind = opcode.result;
    let operand = |index: usize| {
        let raw = inputs.get(index).copied().unwrap_or(0);
        // With two types, all operands but the last have the narrow one.
        if opcode.source != opcode.result && index + 1 < inputs.len() {
            return rounded(value(raw, opcode.source), kind, opcode.round);
        }
        flushed(opcode, raw, kind)
    };
    let [a, b, c] = std::array::from_fn(operand);
    let raw = match opcode.name {
        // PTX ISA 9.7.3.9: `abs.f64` passes a NaN through with its sign.
        Name::Abs if kind.bits == 64 && value(a, kind).is_nan() => return Some(a),
        // Of a NaN the others give an unspecified one, so the one that IR asks for will do.
        Name::Abs => return Some(a & !sign(kind)),
        Name::Neg => return Some(a ^ sign(kind)),
        Name::Copysign => return Some(a & sign(kind) | b & !sign(kind)),
        Name::Testp => return Some((classify(a, kind) & opcode.accepted != 0).into()),
        Name::Min | Name::Max if inputs.len() == 3 => extreme(opcode, extreme(opcode, a, b), c),
        Name::Min | Name::Max => extreme(opcode, a, b),
        // f64 has over twice the digits of the shorter formats, so rounding twice is harmless.
        Name::Sqrt => rounded(value(a, kind).sqrt(), kind, opcode.round),
        _ => in_format!(kind, F => arithmetic::<F>(opcode, [a, b, c])?),
    };
    Some(finish(opcode, raw))
}

fn arithmetic<F: Float>(opcode: &Opcode, operands: [u64; 3]) -> Option<u64> {
    let [a, b, c] = operands.map(|raw| F::from_bits(raw.into()));
    let result = match opcode.name {
        Name::Add => a.add_r(b, opcode.round),
        Name::Sub => a.sub_r(b, opcode.round),
        Name::Mul => a.mul_r(b, opcode.round),
        Name::Div => a.div_r(b, opcode.round),
        Name::Fma => a.mul_add_r(b, c, opcode.round),
        Name::Rcp => F::from_u128(1).value.div_r(a, opcode.round),
        _ => return None,
    };
    Some(result.value.to_bits() as u64)
}

/// A NaN loses unless `.NaN` is given, and -0 is below +0.
fn extreme(opcode: &Opcode, a: u64, b: u64) -> u64 {
    let (x, y) = (value(a, opcode.result), value(b, opcode.result));
    let takes_first = match x.is_nan() || y.is_nan() {
        true => x.is_nan() == opcode.has(flag::NAN),
        false => x.total_cmp(&y).is_lt() == (opcode.name == Name::Min),
    };
    if takes_first { a } else { b }
}

fn classify(raw: u64, kind: Type) -> u8 {
    match value(raw, kind) {
        number if number.is_nan() => category::NAN,
        number if number.is_infinite() => category::INFINITE,
        _ if is_subnormal(raw, kind) => category::SUBNORMAL,
        _ => category::NORMAL,
    }
}
