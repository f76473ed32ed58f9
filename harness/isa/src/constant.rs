//! Inline constants and literals: how a number reaches an operand of each type.

use half::{bf16, f16};

use crate::data_type::{DataType, Element};
use crate::rule::Rule;
use crate::selector::{FIRST_FLOAT, INVERSE_TWO_PI, ZERO};

/// A number as it was written.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    Integer(i64),
    Float(f64),
}

impl Number {
    /// As a 64-bit operand holds it.
    pub(crate) fn bits(self) -> u64 {
        match self {
            Number::Integer(value) => value as u64,
            Number::Float(value) => value.to_bits(),
        }
    }
}

const FLOATS: [f64; 8] = [0.5, -0.5, 1.0, -1.0, 2.0, -2.0, 4.0, -4.0];

/// The number format in which an operand takes constants.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Format {
    Integer16,
    Half,
    Brain,
    PackedHalf,
    PackedBrain,
    /// The same two, where an inline float fills both halves.
    SplatHalf,
    SplatBrain,
    Word,
    Integer64,
    Double,
}

impl Format {
    pub fn of(data_type: DataType) -> Format {
        match (data_type.element, data_type.element_bits, data_type.count) {
            (Element::Float, 16, 1) => Format::Half,
            (Element::BrainFloat, _, 1) => Format::Brain,
            (Element::Float, 16, _) => Format::PackedHalf,
            (Element::BrainFloat, ..) => Format::PackedBrain,
            (Element::Float, 64, _) => Format::Double,
            (_, 16, 1) => Format::Integer16,
            (_, 64, _) => Format::Integer64,
            _ => Format::Word,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Format::Integer16 => "i16",
            Format::Half => "f16",
            Format::Brain => "bf16",
            Format::PackedHalf | Format::SplatHalf => "f16x2",
            Format::PackedBrain | Format::SplatBrain => "bf16x2",
            Format::Word => "b32",
            Format::Integer64 => "i64",
            Format::Double => "f64",
        }
    }

    pub fn bits(self) -> u32 {
        match self {
            Format::Integer16 | Format::Half | Format::Brain => 16,
            Format::Integer64 | Format::Double => 64,
            _ => 32,
        }
    }

    pub fn is_packed(self) -> bool {
        self.element() != self
    }

    pub(crate) fn splat(self) -> Format {
        match self {
            Format::PackedHalf => Format::SplatHalf,
            Format::PackedBrain => Format::SplatBrain,
            other => other,
        }
    }

    fn is_splat(self) -> bool {
        matches!(self, Format::SplatHalf | Format::SplatBrain)
    }

    /// The format of one of the numbers in the operand.
    fn element(self) -> Format {
        match self {
            Format::PackedHalf | Format::SplatHalf => Format::Half,
            Format::PackedBrain | Format::SplatBrain => Format::Brain,
            other => other,
        }
    }

    /// The bits of an inline constant, as wide as the operand.
    pub fn inline_value(self, selector: u16) -> u64 {
        let value = match selector {
            ..=192 => u64::from(selector - ZERO),
            193..FIRST_FLOAT => (192 - i64::from(selector)) as u64,
            _ if self.is_splat() => self.element().inline_value(selector) * 0x1_0001,
            INVERSE_TWO_PI => match self.element() {
                Format::Half => 0x3118,
                Format::Brain => 0x3e22,
                Format::Integer64 | Format::Double => 0x3fc4_5f30_6dc9_c882,
                _ => 0x3e22_f983,
            },
            _ => {
                let value = FLOATS[usize::from(selector - FIRST_FLOAT)];
                match self.element() {
                    Format::Half => f16::from_f64(value).to_bits().into(),
                    Format::Brain => bf16::from_f64(value).to_bits().into(),
                    Format::Integer64 | Format::Double => value.to_bits(),
                    _ => (value as f32).to_bits().into(),
                }
            }
        };
        value & (u64::MAX >> (64 - self.bits()))
    }

    /// The inline constant that gives the operand these bits.
    pub fn inline_for(self, bits: u64, has_inverse_two_pi: bool) -> Option<u16> {
        let unused = 64 - self.bits();
        match (bits << unused) as i64 >> unused {
            small @ 0..=64 => Some(ZERO + small as u16),
            small @ -16..0 => Some((192 - small) as u16),
            _ if self == Format::Integer16 => None,
            // No document says whether an integer fills both halves too, so either reading stands.
            _ if self.is_splat() && bits >> 16 == bits & 0xffff => {
                self.element().inline_for(bits & 0xffff, has_inverse_two_pi)
            }
            _ => (FIRST_FLOAT..INVERSE_TWO_PI + u16::from(has_inverse_two_pi))
                .find(|&selector| self.inline_value(selector) == bits),
        }
    }

    /// The bits that the operand gets from a literal word. A 64-bit integer is not sign-extended.
    pub fn literal_value(self, literal: u32) -> u64 {
        match self.bits() {
            16 => u64::from(literal & 0xffff),
            _ if self == Format::Double => u64::from(literal) << 32,
            _ => u64::from(literal),
        }
    }

    /// Converts a written number to an inline constant where there is one, and to a literal word
    /// where there is one, by the rules of LLVM's operand syntax manual.
    pub fn convert(self, number: Number, has_inverse_two_pi: bool) -> Conversion {
        let inline = |bits| self.inline_for(bits, has_inverse_two_pi);
        match (number, self.bits()) {
            (Number::Integer(value), 64) => {
                Conversion { inline: inline(value as u64), literal: truncate(value, 32) }
            }
            (Number::Integer(value), bits) => {
                let literal = truncate(value, bits);
                let inline = literal.ok().and_then(|word| inline(word.into()));
                // The syntax gives a negative integer its sign in the unused half too.
                let extended = |word| if self == Format::Integer16 { value as u32 } else { word };
                Conversion { inline, literal: literal.map(extended) }
            }
            (Number::Float(value), 64) => Conversion {
                inline: inline(value.to_bits()),
                literal: match self {
                    Format::Double => Ok((value.to_bits() >> 32) as u32),
                    _ => Err(Rule::FloatForInteger),
                },
            },
            (Number::Float(value), _) => {
                let literal = self.narrow(value);
                let inline = match self.element() {
                    Format::Integer16 => Format::Word.convert(number, has_inverse_two_pi).inline,
                    // The constant is 1/(2 pi) cut short, not rounded, so no conversion gives it.
                    Format::Brain if value as f32 == 0.159_154_94 => Some(INVERSE_TWO_PI),
                    element => literal
                        .ok()
                        .and_then(|word| element.inline_for(word.into(), has_inverse_two_pi)),
                };
                Conversion { inline, literal }
            }
        }
    }

    /// Rounding is allowed, but not overflow or underflow.
    fn narrow(self, value: f64) -> Result<u32, Rule> {
        let (bits, rounded, is_normal) = match self.element() {
            Format::Word => {
                let single = value as f32;
                (single.to_bits(), f64::from(single), single.is_normal())
            }
            Format::Brain => {
                let brain = bf16::from_f64(value);
                (brain.to_bits().into(), brain.to_f64(), brain.is_normal())
            }
            _ => {
                let half = f16::from_f64_const(value);
                (half.to_bits().into(), half.to_f64(), half.is_normal())
            }
        };
        if is_normal || rounded == value { Ok(bits) } else { Err(Rule::FloatRange) }
    }
}

/// The ways in which a written number can be encoded.
pub struct Conversion {
    pub inline: Option<u16>,
    pub literal: Result<u32, Rule>,
}

fn truncate(value: i64, bits: u32) -> Result<u32, Rule> {
    if (-(1 << (bits - 1))..1 << bits).contains(&value) {
        Ok((value & ((1 << bits) - 1)) as u32)
    } else {
        Err(Rule::TooWide)
    }
}

pub(crate) fn float_spelling(selector: u16, format: Format) -> &'static str {
    const SPELLINGS: [&str; 8] = ["0.5", "-0.5", "1.0", "-1.0", "2.0", "-2.0", "4.0", "-4.0"];
    match SPELLINGS.get(usize::from(selector - FIRST_FLOAT)) {
        Some(spelling) => spelling,
        None if format.bits() == 64 => "0.15915494309189532",
        None => "0.15915494",
    }
}
