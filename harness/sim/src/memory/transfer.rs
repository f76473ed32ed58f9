//! What a memory opcode does with the bytes at an address, whichever way it finds them.

use half::{bf16, f16};

use crate::error::Fault;
use crate::operand::{ones, sign_extend};
use crate::vector::Float;

/// The size of a load or store, and the part of a register that it uses.
#[derive(Clone, Copy)]
pub struct Width {
    pub bytes: usize,
    is_signed: bool,
    /// The shift of the half that a `d16` opcode uses.
    half: Option<u32>,
}

impl Width {
    /// From the words of a mnemonic after its verb, in the spelling of any generation.
    pub fn parse<'a>(words: impl Iterator<Item = &'a str>) -> Result<Width, Fault> {
        let mut width = Width { bytes: 0, is_signed: false, half: None };
        for word in words {
            width.is_signed |= matches!(word, "sbyte" | "sshort" | "i8" | "i16");
            match word {
                "d16" => width.half = Some(0),
                "hi" => width.half = Some(16),
                "byte" | "ubyte" | "sbyte" => width.bytes = 1,
                "short" | "ushort" | "sshort" => width.bytes = 2,
                "dword" => width.bytes = 4,
                "format" => return Err(Fault::Unsupported("buffer formats")),
                _ => {
                    let number = |text: &str| text.parse::<usize>().ok();
                    let dwords =
                        word.strip_prefix("dwordx").and_then(number).map(|count| 4 * count);
                    let bits = || Some(number(word.strip_prefix(['b', 'u', 'i'])?)? / 8);
                    width.bytes = dwords.or_else(bits).ok_or(Fault::OPCODE)?;
                }
            }
        }
        Ok(width)
    }

    pub fn registers(self) -> usize {
        self.bytes.div_ceil(4)
    }

    /// The bytes that go to or come from each register.
    pub fn piece(self) -> usize {
        self.bytes.min(4)
    }

    /// What a register holds after `loaded` has arrived.
    pub fn merge(self, old: u32, loaded: u32) -> u32 {
        let bits = 8 * self.piece() as u32;
        let value = if self.is_signed { sign_extend(loaded.into(), bits) as u32 } else { loaded };
        self.half.map_or(value, |shift| old & !(0xffff << shift) | (value & 0xffff) << shift)
    }

    pub fn stored(self, register: u32) -> u32 {
        register >> self.half.unwrap_or(0)
    }
}

/// The new value in memory, from the old one, two data operands and the size in bits.
type Combine = fn(u64, u64, u64, u32) -> u64;

#[derive(Clone, Copy)]
pub struct Atomic {
    pub bytes: usize,
    /// Whether there is a second data operand.
    pub is_ternary: bool,
    combine: Combine,
}

impl Atomic {
    /// From a mnemonic without its encoding, such as `min_rtn_i32` or `smin_x2`.
    pub fn parse(name: &str) -> Result<Atomic, Fault> {
        let name = name.replace("_rtn", "").replace("_num", "");
        let bytes = if name.ends_with("64") || name.ends_with("_x2") { 8 } else { 4 };
        let is_type = |word: &str| word.ends_with(|c: char| c.is_ascii_digit());
        let typed = name.rsplit_once('_').filter(|(_, suffix)| is_type(suffix));
        let (stem, suffix) = typed.unwrap_or((&name, ""));
        let combine: Combine = match (stem, suffix) {
            ("fmin", _) | ("min", "f32" | "f64") => |old, a, _, bits| float(old, a, bits, smaller),
            ("fmax", _) | ("max", "f32" | "f64") => {
                |old, a, _, bits| float(old, a, bits, |old, a| -smaller(-old, -a))
            }
            ("add", "f32" | "f64") => |old, a, _, bits| float(old, a, bits, |old, a| old + a),
            ("pk_add", "f16") => |old, a, _, _| {
                halves(old, a, |x, y| (f16::from_bits(x) + f16::from_bits(y)).to_bits())
            },
            ("pk_add", "bf16") => |old, a, _, _| {
                halves(old, a, |x, y| (bf16::from_bits(x) + bf16::from_bits(y)).to_bits())
            },
            ("fcmpswap", _) | ("cmpswap" | "cmpstore", "f32" | "f64") => {
                |old, a, b, bits| if widen(old, bits) == widen(b, bits) { a } else { old }
            }
            ("cmpst", "f32" | "f64") => {
                |old, a, b, bits| if widen(old, bits) == widen(a, bits) { b } else { old }
            }
            ("cmpswap" | "cmpstore", _) => |old, a, b, _| if old == b { a } else { old },
            ("cmpst", _) => |old, a, b, _| if old == a { b } else { old },
            ("smin", _) | ("min", "i32" | "i64") => {
                |old, a, _, bits| sign_extend(old, bits).min(sign_extend(a, bits)) as u64
            }
            ("smax", _) | ("max", "i32" | "i64") => {
                |old, a, _, bits| sign_extend(old, bits).max(sign_extend(a, bits)) as u64
            }
            ("umin" | "min", _) => |old, a, _, _| old.min(a),
            ("umax" | "max", _) => |old, a, _, _| old.max(a),
            ("swap" | "wrxchg" | "storexchg", _) => |_, a, _, _| a,
            ("add", _) => |old, a, _, _| old.wrapping_add(a),
            ("sub", _) => |old, a, _, _| old.wrapping_sub(a),
            ("rsub", _) => |old, a, _, _| a.wrapping_sub(old),
            ("csub" | "sub_clamp", _) => |old, a, _, _| old.saturating_sub(a),
            ("cond_sub", _) => |old, a, _, _| old.checked_sub(a).unwrap_or(old),
            ("wrap", _) => |old, a, b, _| old.checked_sub(a).unwrap_or(old.wrapping_add(b)),
            ("inc", _) => |old, a, _, _| if old >= a { 0 } else { old + 1 },
            ("dec", _) => |old, a, _, _| if old == 0 || old > a { a } else { old - 1 },
            ("and", _) => |old, a, _, _| old & a,
            ("or", _) => |old, a, _, _| old | a,
            ("xor", _) => |old, a, _, _| old ^ a,
            ("mskor", _) => |old, a, b, _| old & !a | b,
            _ => return Err(Fault::OPCODE),
        };
        let is_ternary = stem.contains("cmp") || matches!(stem, "mskor" | "wrap");
        Ok(Atomic { bytes, is_ternary, combine })
    }

    pub fn apply(self, old: u64, [a, b]: [u64; 2]) -> u64 {
        let bits = 8 * self.bytes as u32;
        (self.combine)(old, a, b, bits) & ones(bits)
    }
}

fn widen(raw: u64, bits: u32) -> f64 {
    if bits == 32 { f32::from_bits(raw as u32).widened() } else { f64::from_bits(raw) }
}

/// A sum of two f32 that is rounded to f64 first still rounds correctly.
fn float(old: u64, data: u64, bits: u32, function: fn(f64, f64) -> f64) -> u64 {
    let result = function(widen(old, bits), widen(data, bits));
    if bits == 32 { (result as f32).to_bits().into() } else { result.to_bits() }
}

/// A number wins over a NaN, and -0 is less than +0.
fn smaller(old: f64, data: f64) -> f64 {
    if old.is_nan() || !data.is_nan() && data.total_cmp(&old).is_lt() { data } else { old }
}

fn halves(old: u64, data: u64, function: fn(u16, u16) -> u16) -> u64 {
    let half = |shift| u64::from(function((old >> shift) as u16, (data >> shift) as u16)) << shift;
    half(0) | half(16)
}
