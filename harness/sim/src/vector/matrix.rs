//! The float WMMA instructions of GFX11 (RDNA3 ISA 7.9).
//!
//! The manual gives the layout, but not the order or the precision of the sums. So this runs only
//! where no order could round, and anything else is unsupported.

use half::{bf16, f16};
use wavediff_isa::Instruction;

use crate::error::Fault;
use crate::operand::Operands;
use crate::program::Lowered;

const SIDE: usize = 16;
const OPEN: Fault = Fault::Unsupported("matrices whose sums could round, as no manual orders them");

#[derive(Clone, Copy, PartialEq)]
enum Format {
    Single,
    Half,
    Brain,
}

impl Format {
    fn named(name: &str) -> Option<Format> {
        let formats = [("f32", Format::Single), ("f16", Format::Half), ("bf16", Format::Brain)];
        formats.into_iter().find_map(|(known, format)| (known == name).then_some(format))
    }

    fn value(self, bits: u32) -> f64 {
        match self {
            Format::Single => f32::from_bits(bits).into(),
            Format::Half => f16::from_bits(bits as u16).into(),
            Format::Brain => bf16::from_bits(bits as u16).into(),
        }
    }

    fn bits(self, value: f64) -> u32 {
        match self {
            Format::Single => (value as f32).to_bits(),
            Format::Half => f16::from_f64(value).to_bits().into(),
            Format::Brain => bf16::from_f64(value).to_bits().into(),
        }
    }

    /// The bits of precision, and the smallest and largest normal numbers.
    fn limits(self) -> (u32, f64, f64) {
        match self {
            Format::Single => (f32::MANTISSA_DIGITS, f32::MIN_POSITIVE.into(), f32::MAX.into()),
            Format::Half => (f16::MANTISSA_DIGITS, f16::MIN_POSITIVE.into(), f16::MAX.into()),
            Format::Brain => (bf16::MANTISSA_DIGITS, bf16::MIN_POSITIVE.into(), bf16::MAX.into()),
        }
    }

    /// The sum, if every partial sum is zero or a normal number of this format.
    fn exact_sum(self, terms: &[f64]) -> Option<f64> {
        let (precision, smallest, largest) = self.limits();
        let bound: f64 = terms.iter().map(|term| term.abs()).sum();
        let lowest_bit = |term: &f64| {
            let (mantissa, exponent, _) = num_traits::Float::integer_decode(*term);
            2f64.powi(i32::from(exponent) + mantissa.trailing_zeros() as i32)
        };
        let step = terms.iter().filter(|t| **t != 0.0).map(lowest_bit).fold(largest, f64::min);
        let is_exact =
            bound <= largest && step >= smallest && bound <= step * f64::from(1 << precision);
        is_exact.then(|| terms.iter().sum())
    }
}

pub fn lower(instruction: &Instruction) -> Lowered {
    let words: Vec<&str> = instruction.name().split('_').collect();
    let is_plain = ["neg_lo", "neg_hi", "op_sel", "clamp"].iter().all(|m| !instruction.flag(m));
    let formats = Format::named(words[2]).zip(Format::named(words[words.len() - 1]));
    let (result, factor) = formats
        .filter(|_| instruction.generation() == 11 && is_plain)
        .ok_or(Fault::Unsupported("matrices"))?;
    let first = |role| instruction.place(role)?.vector();
    let [a, b, c, d] = [first("src0")?, first("src1")?, first("src2")?, first("vdst")?];
    Ok(Box::new(move |wave| {
        let registers = &mut wave.registers;
        let lanes = registers.lanes(d).len();
        // The lanes from 16 on must repeat the first 16.
        let is_repeated = |register| {
            let words = registers.lanes(register);
            words[SIDE..] == words[..lanes - SIDE]
        };
        if !(a..a + SIDE / 2).chain(b..b + SIDE / 2).all(is_repeated) {
            return Err(Fault::Unsupported("matrices that differ between groups of 16 lanes"));
        }
        let element = |first: usize, lane: usize, k: usize| {
            let value = factor.value(registers.lanes(first + k / 2)[lane] >> (16 * (k % 2)));
            // The manual does not say whether denormals are flushed.
            if value != 0.0 && value.abs() < factor.limits().1 { f64::NAN } else { value }
        };
        let mut sums = Vec::new();
        for index in 0..SIDE * SIDE {
            let (row, column) = (index / SIDE, index % SIDE);
            let addend = result.value(registers.lanes(c + index / lanes)[index % lanes]);
            let products = (0..SIDE).map(|k| element(a, row, k) * element(b, column, k));
            sums.push(result.exact_sum(&products.chain([addend]).collect::<Vec<_>>()).ok_or(OPEN)?);
        }
        let kept = if result == Format::Single { 0 } else { 0xffff_0000 };
        for (index, sum) in sums.into_iter().enumerate() {
            let word = &mut registers.lanes_mut(d + index / lanes)[index % lanes];
            *word = *word & kept | result.bits(sum);
        }
        Ok(())
    }))
}
