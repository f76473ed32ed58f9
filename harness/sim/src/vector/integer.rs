//! Vector integer and bit operations.

use num_traits::{AsPrimitive, PrimInt, WrappingAdd, WrappingMul, WrappingSub};

use super::kernel::{Kernel, Number, lanewise};
use crate::operand::{ones, sign_extend};
use crate::scalar::{highest_one, lowest_one, sign_bits};

/// The parts of an instruction that choose among variants of one opcode.
#[derive(Clone, Copy)]
pub struct Variant {
    /// The clamp bit, which makes integer results saturate.
    pub saturates: bool,
    pub has_carry_out: bool,
    /// The truth table of `v_bitop3`.
    pub table: u32,
    /// One bit for each source of a dot product whose signs the instruction chooses.
    pub signed_sources: u32,
}

pub fn kernel(name: &str, variant: Variant) -> Option<Kernel> {
    let (stem, suffix) = name.rsplit_once('_')?;
    let by_type = || match suffix {
        "u16" | "b16" => of_type::<u16>(stem, variant),
        "u32" | "b32" => of_type::<u32>(stem, variant),
        "i16" => of_type::<i16>(stem, variant),
        "i32" => of_type::<i32>(stem, variant),
        _ => None,
    };
    let with_carry = || with_carry(stem, variant.saturates).filter(|_| variant.has_carry_out);
    with_carry()
        .or_else(|| bits(name))
        .or_else(|| multiply(name, variant.saturates))
        .or_else(|| bytes(name, variant.saturates))
        .or_else(|| dot(name, variant))
        .or_else(by_type)
}

trait Integer: Number + PrimInt + WrappingAdd + WrappingSub + WrappingMul + AsPrimitive<i64> {}

impl<T: Number + PrimInt + WrappingAdd + WrappingSub + WrappingMul + AsPrimitive<i64>> Integer
    for T
{
}

/// Wraps or saturates an exact result.
#[inline]
fn fit<T: Integer>(exact: i64, saturates: bool) -> T {
    let (min, max): (i64, i64) = (T::min_value().as_(), T::max_value().as_());
    T::from_raw(if saturates { exact.clamp(min, max) } else { exact } as u64)
}

fn of_type<T: Integer>(stem: &str, Variant { saturates, table, .. }: Variant) -> Option<Kernel> {
    let shift = |amount: u32| (amount & (T::BITS - 1)) as usize;
    Some(match stem.trim_end_matches("_nc").trim_end_matches("_legacy") {
        "mov" | "movrels" | "movreld" | "movrelsd" | "movrelsd_2" | "swap" | "swaprel"
        | "accvgpr_mov" | "accvgpr_read" | "accvgpr_write" => lanewise(|a: T| a),
        "cndmask" => lanewise(|a: T, b: T, takes_b: bool| if takes_b { b } else { a }),
        "add" if saturates => lanewise(|a: T, b: T| a.saturating_add(b)),
        "sub" if saturates => lanewise(|a: T, b: T| a.saturating_sub(b)),
        "subrev" if saturates => lanewise(|a: T, b: T| b.saturating_sub(a)),
        "add" => lanewise(|a: T, b: T| a.wrapping_add(&b)),
        "sub" => lanewise(|a: T, b: T| a.wrapping_sub(&b)),
        "subrev" => lanewise(|a: T, b: T| b.wrapping_sub(&a)),
        // Only the 16-bit one supports saturation (Vega ISA 12.7, RDNA3 ISA 16.12).
        "mul_lo" if saturates && T::BITS == 16 => {
            lanewise(|a: T, b: T| fit::<T>(a.as_() * b.as_(), true))
        }
        "mul_lo" => lanewise(|a: T, b: T| a.wrapping_mul(&b)),
        "mad" if T::BITS == 16 => {
            lanewise(move |a: T, b: T, c: T| fit::<T>(a.as_() * b.as_() + c.as_(), saturates))
        }
        "min" => lanewise(T::min),
        "max" => lanewise(T::max),
        "min3" => lanewise(|a: T, b: T, c: T| a.min(b).min(c)),
        "max3" => lanewise(|a: T, b: T, c: T| a.max(b).max(c)),
        "med3" => lanewise(|a: T, b: T, c: T| a.min(b).max(a.max(b).min(c))),
        "minmax" => lanewise(|a: T, b: T, c: T| a.min(b).max(c)),
        "maxmin" => lanewise(|a: T, b: T, c: T| a.max(b).min(c)),
        "not" => lanewise(|a: T| !a),
        "and" => lanewise(|a: T, b: T| a & b),
        "or" => lanewise(|a: T, b: T| a | b),
        "xor" => lanewise(|a: T, b: T| a ^ b),
        "lshl" => lanewise(move |a: T, b: u32| a << shift(b)),
        "lshr" | "ashr" => lanewise(move |a: T, b: u32| a >> shift(b)),
        "lshlrev" => lanewise(move |a: u32, b: T| b << shift(a)),
        "lshrrev" | "ashrrev" => lanewise(move |a: u32, b: T| b >> shift(a)),
        "bitop3" => lanewise(move |a: T, b: T, c: T| {
            let literal = |value: T, is_true: u32| if is_true != 0 { value } else { !value };
            let rows = (0..8).filter(|row| table >> row & 1 != 0);
            rows.map(|row| literal(a, row & 4) & literal(b, row & 2) & literal(c, row & 1))
                .fold(T::zero(), |sum, term| sum | term)
        }),
        _ => return None,
    })
}

/// These are unsigned, whatever their names on GFX6 and GFX7 say.
fn with_carry(stem: &str, saturates: bool) -> Option<Kernel> {
    let add = move |a: u32, b: u32, carry: bool| {
        let (sum, first) = a.overflowing_add(b);
        let (sum, second) = sum.overflowing_add(carry.into());
        (if saturates & (first | second) { u32::MAX } else { sum }, first | second)
    };
    let subtract = move |a: u32, b: u32, borrow: bool| {
        let (complement, borrow) = add(!a, b, borrow);
        (!complement, borrow)
    };
    Some(match stem {
        "add" | "add_co" => lanewise(move |a: u32, b: u32| add(a, b, false)),
        "sub" | "sub_co" => lanewise(move |a: u32, b: u32| subtract(a, b, false)),
        "subrev" | "subrev_co" => lanewise(move |a: u32, b: u32| subtract(b, a, false)),
        "addc" | "addc_co" | "add_co_ci" => lanewise(add),
        "subb" | "subb_co" | "sub_co_ci" => lanewise(subtract),
        "subbrev" | "subbrev_co" | "subrev_co_ci" => {
            lanewise(move |a: u32, b: u32, borrow: bool| subtract(b, a, borrow))
        }
        _ => return None,
    })
}

fn bits(name: &str) -> Option<Kernel> {
    let pair = |high: u32, low: u32| u64::from(high) << 32 | u64::from(low);
    Some(match name {
        "mov_b64" => lanewise(|a: u64| a),
        "xnor_b32" => lanewise(|a: u32, b: u32| !(a ^ b)),
        "or3_b32" => lanewise(|a: u32, b: u32, c: u32| a | b | c),
        "xor3_b32" => lanewise(|a: u32, b: u32, c: u32| a ^ b ^ c),
        "and_or_b32" => lanewise(|a: u32, b: u32, c: u32| a & b | c),
        "xad_u32" | "xor_add_u32" => lanewise(|a: u32, b: u32, c: u32| (a ^ b).wrapping_add(c)),
        "add3_u32" | "add3_nc_u32" => {
            lanewise(|a: u32, b: u32, c: u32| a.wrapping_add(b).wrapping_add(c))
        }
        "lshl_or_b32" => lanewise(|a: u32, b: u32, c: u32| a.wrapping_shl(b) | c),
        "lshl_add_u32" => lanewise(|a: u32, b: u32, c: u32| a.wrapping_shl(b).wrapping_add(c)),
        "add_lshl_u32" => lanewise(|a: u32, b: u32, c: u32| a.wrapping_add(b).wrapping_shl(c)),
        "lshl_add_u64" => lanewise(|a: u64, b: u32, c: u64| {
            // A count above 4 acts as 0 (CDNA4 ISA, V_LSHL_ADD_U64).
            (if b & 7 > 4 { a } else { a << (b & 7) }).wrapping_add(c)
        }),
        "prng_b32" => lanewise(|a: u32| a << 1 ^ if a >> 31 != 0 { 197 } else { 0 }),
        "lshl_b64" => lanewise(u64::wrapping_shl),
        "lshr_b64" => lanewise(u64::wrapping_shr),
        "ashr_i64" => lanewise(i64::wrapping_shr),
        "lshlrev_b64" => lanewise(|a: u32, b: u64| b.wrapping_shl(a)),
        "lshrrev_b64" => lanewise(|a: u32, b: u64| b.wrapping_shr(a)),
        "ashrrev_i64" => lanewise(|a: u32, b: i64| b.wrapping_shr(a)),
        "bfe_u32" => lanewise(|a: u32, b: u32, c: u32| a.wrapping_shr(b) & ones(c & 31) as u32),
        "bfe_i32" => {
            lanewise(|a: i32, b: u32, c: u32| sign_extend(a.wrapping_shr(b) as u64, c & 31) as i32)
        }
        "bfi_b32" => lanewise(|a: u32, b: u32, c: u32| a & b | !a & c),
        "bfm_b32" => lanewise(|a: u32, b: u32| (ones(a & 31) as u32).wrapping_shl(b)),
        "bfrev_b32" => lanewise(u32::reverse_bits),
        "alignbit_b32" => lanewise(move |a: u32, b: u32, c: u32| (pair(a, b) >> (c & 31)) as u32),
        "alignbyte_b32" => {
            lanewise(move |a: u32, b: u32, c: u32| (pair(a, b) >> (8 * (c & 3))) as u32)
        }
        "perm_b32" => lanewise(move |a: u32, b: u32, c: u32| {
            u32::from_le_bytes(c.to_le_bytes().map(|selector| permuted_byte(pair(a, b), selector)))
        }),
        "bcnt_u32_b32" => lanewise(|a: u32, b: u32| a.count_ones().wrapping_add(b)),
        "mbcnt_lo_u32_b32" => lanewise(|a: u32, b: u32, lane: u32| {
            (a & ones(lane) as u32).count_ones().wrapping_add(b)
        }),
        "mbcnt_hi_u32_b32" => lanewise(|a: u32, b: u32, lane: u32| {
            (a & (ones(lane) >> 32) as u32).count_ones().wrapping_add(b)
        }),
        "ffbl_b32" | "ctz_i32_b32" => lanewise(|a: u32| lowest_one(a.into())),
        "ffbh_u32" | "clz_i32_u32" => lanewise(|a: u32| highest_one(a.into(), 32)),
        "ffbh_i32" | "cls_i32" => lanewise(|a: i32| sign_bits(a.into(), 32)),
        "cvt_i32_i16" => lanewise(|a: i16| i32::from(a)),
        "cvt_u32_u16" => lanewise(|a: u16| u32::from(a)),
        "cvt_pk_u16_u32" => {
            lanewise(|a: u32, b: u32| pack(fit::<u16>(a.into(), true), fit(b.into(), true)))
        }
        "cvt_pk_i16_i32" => {
            lanewise(|a: i32, b: i32| pack(fit::<i16>(a.into(), true), fit(b.into(), true)))
        }
        "sat_pk_u8_i16" => lanewise(|a: u32| {
            u16::from_le_bytes([a as i16, (a >> 16) as i16].map(|half| half.clamp(0, 255) as u8))
        }),
        "ashr_pk_i8_i32" => shift_and_pack(-128, 127),
        "ashr_pk_u8_i32" => shift_and_pack(0, 255),
        _ => return None,
    })
}

#[inline]
pub fn pack<T: Number>(low: T, high: T) -> u32 {
    (low.raw() | high.raw() << 16) as u32
}

fn shift_and_pack(min: i32, max: i32) -> Kernel {
    lanewise(move |a: i32, b: i32, shift: u32| {
        u16::from_le_bytes([a, b].map(|value| value.wrapping_shr(shift).clamp(min, max) as u8))
    })
}

fn permuted_byte(data: u64, selector: u8) -> u8 {
    match selector {
        0..8 => (data >> (8 * selector)) as u8,
        8..12 => ((data >> (16 * (selector - 8))) as i16 >> 15) as u8,
        12 => 0,
        _ => 0xff,
    }
}

fn multiply(name: &str, saturates: bool) -> Option<Kernel> {
    let unsigned = |a: u32, b: u32| i64::from(a & 0xff_ffff) * i64::from(b & 0xff_ffff);
    let signed = |a: i32, b: i32| i64::from(a << 8 >> 8) * i64::from(b << 8 >> 8);
    Some(match name {
        "mul_hi_u32" => lanewise(|a: u32, b: u32| ((u64::from(a) * u64::from(b)) >> 32) as u32),
        "mul_hi_i32" => lanewise(|a: i32, b: i32| ((i64::from(a) * i64::from(b)) >> 32) as i32),
        "mul_u32_u24" => lanewise(move |a: u32, b: u32| fit::<u32>(unsigned(a, b), saturates)),
        "mul_i32_i24" => lanewise(move |a: i32, b: i32| fit::<i32>(signed(a, b), saturates)),
        "mul_hi_u32_u24" => lanewise(move |a: u32, b: u32| (unsigned(a, b) >> 32) as u32),
        "mul_hi_i32_i24" => lanewise(move |a: i32, b: i32| (signed(a, b) >> 32) as i32),
        "mad_u32_u24" => lanewise(move |a: u32, b: u32, c: u32| {
            fit::<u32>(unsigned(a, b) + i64::from(c), saturates)
        }),
        "mad_i32_i24" => lanewise(move |a: i32, b: i32, c: i32| {
            fit::<i32>(signed(a, b) + i64::from(c), saturates)
        }),
        "mad_u32_u16" => widening_mad::<u16, u32>(saturates),
        "mad_i32_i16" => widening_mad::<i16, i32>(saturates),
        "mad_u64_u32" | "mad_co_u64_u32" => lanewise(move |a: u32, b: u32, c: u64| {
            let (sum, carry) = (u64::from(a) * u64::from(b)).overflowing_add(c);
            (if saturates && carry { u64::MAX } else { sum }, carry)
        }),
        // The flag is bit 64 of the signed sum, not an overflow.
        "mad_i64_i32" | "mad_co_i64_i32" => lanewise(move |a: i32, b: i32, c: i64| {
            let product = i64::from(a) * i64::from(b);
            let saturated = product.saturating_add(c);
            (if saturates { saturated } else { product.wrapping_add(c) }, saturated < 0)
        }),
        _ => return None,
    })
}

fn widening_mad<Narrow: Integer, Wide: Integer>(saturates: bool) -> Kernel {
    lanewise(move |a: Narrow, b: Narrow, c: Wide| {
        fit::<Wide>(a.as_() * b.as_() + c.as_(), saturates)
    })
}

/// The sum of absolute differences of fields of `bits` bits. The masked kind skips the fields
/// that are zero in `reference`.
fn differences(value: u32, reference: u32, bits: u32, is_masked: bool) -> i64 {
    let field = |word: u32, index| u64::from(word) >> (index * bits) & ones(bits);
    let counted = (0..32 / bits).filter(|&index| !is_masked || field(reference, index) != 0);
    counted.map(|index| field(value, index).abs_diff(field(reference, index)) as i64).sum()
}

fn bytes(name: &str, saturates: bool) -> Option<Kernel> {
    let single = |bits, is_masked, shift: u32| {
        lanewise(move |a: u32, b: u32, c: u32| {
            fit::<u32>((differences(a, b, bits, is_masked) << shift) + i64::from(c), saturates)
        })
    };
    let quad = |is_masked| {
        lanewise(move |a: u64, b: u32, c: u64| {
            let sums = (0..4).map(|i| {
                let sum = differences((a >> (8 * i)) as u32, b, 8, is_masked);
                fit::<u16>(sum + i64::from((c >> (16 * i)) as u16), saturates).raw() << (16 * i)
            });
            sums.sum::<u64>()
        })
    };
    Some(match name {
        "sad_u8" => single(8, false, 0),
        "sad_hi_u8" => single(8, false, 16),
        "sad_u16" => single(16, false, 0),
        "sad_u32" => single(32, false, 0),
        "msad_u8" => single(8, true, 0),
        "qsad_pk_u16_u8" => quad(false),
        "mqsad_pk_u16_u8" => quad(true),
        "lerp_u8" => lanewise(|a: u32, b: u32, c: u32| {
            let byte = |word: u32, shift: u32| word >> shift & 0xff;
            let mean = |shift| ((byte(a, shift) + byte(b, shift) + (c >> shift & 1)) / 2) << shift;
            [0, 8, 16, 24].map(mean).iter().sum::<u32>()
        }),
        _ => return None,
    })
}

fn dot(name: &str, Variant { saturates, signed_sources, .. }: Variant) -> Option<Kernel> {
    let (bits, signed_sources, is_signed) = match name.strip_prefix("dot")?.split_once('_')?.1 {
        "u32_u16" => (16, 0, false),
        "u32_u8" => (8, 0, false),
        "u32_u4" => (4, 0, false),
        "i32_i16" => (16, 3, true),
        "i32_i8" => (8, 3, true),
        "i32_i4" => (4, 3, true),
        "i32_iu8" => (8, signed_sources, true),
        "i32_iu4" => (4, signed_sources, true),
        _ => return None,
    };
    Some(lanewise(move |a: u32, b: u32, c: u32| {
        let element = |word: u32, source: u32, index: u32| {
            let field = u64::from(word) >> (index * bits) & ones(bits);
            if signed_sources >> source & 1 != 0 { sign_extend(field, bits) } else { field as i64 }
        };
        let sum: i64 = (0..32 / bits).map(|i| element(a, 0, i) * element(b, 1, i)).sum();
        match is_signed {
            true => fit::<i32>(sum + i64::from(c as i32), saturates) as u32,
            false => fit::<u32>(sum + i64::from(c), saturates),
        }
    }))
}
