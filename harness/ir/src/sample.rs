//! Values that are likely to show a fault: edges of each type, a program's own constants and
//! their neighbours, and random ones.

use fastrand::Rng;

use crate::{Function, Module, Scalar};

/// The same seed gives the same values.
pub struct Sampler {
    palette: Palette,
    stream: Stream,
}

impl Sampler {
    pub fn new(module: &Module, seed: u64) -> Self {
        Self { palette: Palette::of(&module.functions), stream: Stream::new(seed) }
    }

    /// Bit patterns to draw often, in any type.
    pub fn suggest(&mut self, values: &[u64]) {
        self.palette.suggested.extend(values);
    }

    /// `scalar` is that of a leaf.
    pub fn draw(&mut self, scalar: Scalar) -> u64 {
        self.stream.draw(&self.palette, scalar)
    }
}

/// The values that are worth trying for one program.
#[derive(Default)]
pub(crate) struct Palette {
    constants: Vec<(Scalar, u64)>,
    pub suggested: Vec<u64>,
}

impl Palette {
    pub fn of<'a>(functions: impl IntoIterator<Item = &'a Function>) -> Self {
        let mut palette = Self::default();
        for operand in functions.into_iter().flat_map(Function::operands) {
            let (Some(element), Some(cells)) = (operand.ty.element(), operand.cells()) else {
                continue;
            };
            let leaves = (0..operand.ty.length()).flat_map(|_| element.leaves());
            palette.constants.extend(leaves.zip(cells.iter().map(|cell| cell.bits)));
        }
        palette
    }
}

pub(crate) struct Stream {
    pub rng: Rng,
    previous: (Scalar, u64),
}

impl Stream {
    pub fn new(seed: u64) -> Self {
        Self { rng: Rng::with_seed(seed), previous: (Scalar::Int(64), 0) }
    }

    pub fn draw(&mut self, Palette { constants, suggested }: &Palette, scalar: Scalar) -> u64 {
        let rng = &mut self.rng;
        let bits = match rng.u8(..16) {
            0 | 1 if !constants.is_empty() => {
                near(constants[rng.usize(..constants.len())], scalar, rng)
            }
            2 => near(self.previous, scalar, rng),
            6..10 if !suggested.is_empty() => suggested[rng.usize(..suggested.len())],
            3..6 => rng.u64(..),
            _ if scalar.is_float() => float(scalar, rng),
            _ => integer(scalar, rng),
        };
        self.previous = (scalar, bits & scalar.mask());
        self.previous.1
    }
}

/// The same number in the type `to`, or one next to it.
fn near((from, bits): (Scalar, u64), to: Scalar, rng: &mut Rng) -> u64 {
    let same = match (from.is_float(), to.is_float()) {
        (true, true) => to.round(from.to_f64(bits)),
        (true, false) => from.to_f64(bits) as i64 as u64,
        (false, true) if rng.bool() => to.round(from.signed(bits) as f64),
        (false, _) => from.signed(bits) as u64,
    };
    match rng.u8(..8) {
        0 => same.wrapping_add(1),
        1 => same.wrapping_sub(1),
        2 if to.is_float() => same ^ to.sign_bit(),
        2 => same.wrapping_neg(),
        _ => same,
    }
}

pub(crate) fn integer(ty: Scalar, rng: &mut Rng) -> u64 {
    let width = ty.bits();
    let bits = match rng.u8(..10) {
        0 | 1 => [0, 1, u64::MAX, ty.sign_bit(), ty.sign_bit() - 1, 2][rng.usize(..6)],
        2 | 3 => rng.u64(..=u64::from(width)),
        4 => rng.i64(-17..=65) as u64,
        5 | 6 => {
            let is_at_a_field = rng.bool();
            let power =
                if is_at_a_field { 8 * rng.u32(1..=4) - rng.u32(..2) } else { rng.u32(..64) };
            let bits = (1_u64 << (power % width)).wrapping_add_signed(rng.i64(-1..=1));
            if rng.u8(..4) == 0 { bits.wrapping_neg() } else { bits }
        }
        7 => u64::from_le_bytes([0; 8].map(|_| [0, 0, 0xff, 0xff, 0x80, 0x7f, 1][rng.usize(..7)])),
        8 => (rng.i64(..) >> (63 - rng.u32(..width))) as u64,
        // The bits of floats that fit an instruction without a literal.
        _ => {
            let float = [Scalar::Half, Scalar::Float, Scalar::Double][rng.usize(..3)];
            let bits = float.round(SIMPLE_FLOATS[rng.usize(..SIMPLE_FLOATS.len())]);
            if bits <= ty.mask() { bits } else { rng.u64(..) }
        }
    };
    bits & ty.mask()
}

const SIMPLE_FLOATS: [f64; 10] = [0.0, -0.0, 1.0, -1.0, 0.5, -0.5, 2.0, -2.0, 4.0, -4.0];

pub(crate) fn float(ty: Scalar, rng: &mut Rng) -> u64 {
    let (infinity, quiet) = (ty.infinity(), ty.quiet_bit());
    let step = rng.i64(-1..=1);
    let magnitude = match rng.u8(..12) {
        0..3 => ty.round(SIMPLE_FLOATS[rng.usize(..SIMPLE_FLOATS.len())]),
        3 | 4 => {
            let (nan, normal) = (infinity | quiet, 2 * quiet);
            [infinity, nan, infinity + 1, infinity - 1, normal, normal - 1, 1, 0][rng.usize(..8)]
        }
        5 => ty.round(f64::from(rng.u8(..40)) / 4.0).saturating_add_signed(step),
        // Where conversions and rounding to integers change their ways.
        6 => {
            let powers = [-1, 0, 7, 8, 10, 11, 15, 16, 23, 24, 31, 32, 52, 53, 63, 64];
            ty.round(2_f64.powi(powers[rng.usize(..16)])).saturating_add_signed(step)
        }
        // Halfway between two values of a narrower type, or next to that.
        7 if ty != Scalar::Half => {
            let narrow =
                if ty == Scalar::Double && rng.bool() { Scalar::Float } else { Scalar::Half };
            let below = rng.u64(..narrow.infinity());
            let middle = (narrow.to_f64(below) + narrow.to_f64(below + 1)) / 2.0;
            ty.round(middle).saturating_add_signed(step)
        }
        8 => ty.round((rng.u64(..) >> rng.u32(..64)) as f64),
        9 => rng.u64(..2 * quiet),
        _ => ty.round(rng.f64() * 2_f64.powi(rng.i32(-4..12))),
    };
    magnitude ^ (u64::from(rng.u8(..3) == 0) * ty.sign_bit())
}
