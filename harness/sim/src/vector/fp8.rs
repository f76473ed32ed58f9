//! Conversions of the 8-bit floats (CDNA3 ISA 7.2, RDNA4 ISA 7.5 and 7.6.2).

use wavediff_isa::{Chip, Features};

use super::kernel::{Kernel, lanewise};
use super::semantics::{Denormals, Semantics};

#[derive(Clone, Copy)]
struct Format {
    fraction_bits: u32,
    /// CDNA3's variant: the bias is one higher, and the code of -0 is the only NaN.
    has_unsigned_zero: bool,
}

impl Format {
    fn named(name: &str, chip: &Chip) -> Option<Format> {
        let fraction_bits = match name {
            "fp8" => 3,
            "bf8" => 2,
            _ => return None,
        };
        Some(Format {
            fraction_bits,
            has_unsigned_zero: chip.has(Features::FP8_WITHOUT_NEGATIVE_ZERO),
        })
    }

    /// The value of a code without its sign, as if every code were a number.
    fn magnitude(self, code: u8) -> f32 {
        let bias = (1 << (6 - self.fraction_bits)) - 1 + i32::from(self.has_unsigned_zero);
        let exponent = i32::from(code >> self.fraction_bits);
        let significand = i32::from(code) - ((exponent - 1).max(0) << self.fraction_bits);
        significand as f32 * 2f32.powi(exponent.max(1) - bias - self.fraction_bits as i32)
    }

    /// The code after the largest number: infinity where there is one, and otherwise NaN.
    fn overflow(self) -> u8 {
        match self.fraction_bits {
            _ if self.has_unsigned_zero => 0x80,
            3 => 0x7f,
            _ => 0x7c,
        }
    }

    fn decode(self, code: u8) -> f32 {
        let magnitude = match code & 0x7f {
            0 if self.has_unsigned_zero && code != 0 => f32::NAN,
            number if number < self.overflow() => self.magnitude(number),
            0x7c => f32::INFINITY,
            _ => f32::NAN,
        };
        if code & 0x80 != 0 { -magnitude } else { magnitude }
    }

    /// Rounds to nearest even.
    fn encode(self, value: f32) -> u8 {
        let rounds_past = |&code: &u8| {
            let tie = self.magnitude(code).midpoint(self.magnitude(code + 1));
            value.abs() > tie || value.abs() == tie && code % 2 == 1
        };
        let code = match value.is_nan() {
            true => self.overflow().max(0x7f),
            false => (0..self.overflow()).take_while(rounds_past).count() as u8,
        };
        let has_sign = value.is_sign_negative() && (code != 0 || !self.has_unsigned_zero);
        code | u8::from(has_sign) << 7
    }
}

pub fn semantics(name: &str, chip: &Chip) -> Option<Semantics> {
    let format = |name| Format::named(name, chip);
    let kernel = match name.split('_').collect::<Vec<_>>()[..] {
        ["cvt", "f32", from] => {
            let format = format(from)?;
            lanewise(move |a: u32| format.decode(a as u8))
        }
        ["cvt", "pk", to, "f32"] => {
            let format = format(to)?;
            lanewise(move |a: f32, b: f32| u16::from_le_bytes([a, b].map(|x| format.encode(x))))
        }
        ["dot4", "f32", first, second] => dot(format(first)?, format(second)?),
        _ => return None,
    };
    Some(Semantics::new(kernel, Denormals::Kept))
}

fn dot(first: Format, second: Format) -> Kernel {
    lanewise(move |a: u32, b: u32, c: f32| {
        let pairs = a.to_le_bytes().into_iter().zip(b.to_le_bytes());
        pairs.fold(c, |sum, (a, b)| sum + first.decode(a) * second.decode(b))
    })
}
