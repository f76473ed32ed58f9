//! Fetches a source for a row of lanes and applies its modifiers.

use half::f16;
use multiversion::multiversion;

use super::kernel::Words;
use super::lanes::Route;
use super::number::flush_row;
use super::semantics::Denormals;
use super::{Indexable, Offsets};
use crate::error::Fault;
use crate::operand::Uniform;
use crate::wave::{ROW, Registers, Row};

#[derive(Clone, Copy)]
pub enum Origin {
    Vector(Indexable),
    Uniform(Uniform),
    /// Each lane gets its own bit.
    Mask(Uniform),
    LaneNumber,
}

/// Which bits of a word the kernel gets.
#[derive(Clone, Copy)]
pub enum Part {
    Whole,
    Field {
        shift: u32,
        bits: u32,
        is_signed: bool,
    },
    /// The low and the high half, each taken from this shift.
    Halves([u32; 2]),
    /// An f16 at this shift, converted to f32.
    WidenedHalf {
        shift: u32,
    },
    /// A word that starts at this bit of a register pair.
    Window {
        shift: u32,
    },
}

impl Part {
    pub fn byte(index: u32) -> Part {
        Part::Field { shift: 8 * index, bits: 8, is_signed: false }
    }

    pub fn half(is_high: bool) -> Part {
        if is_high { Part::Field { shift: 16, bits: 16, is_signed: false } } else { Part::Whole }
    }
}

#[derive(Clone, Copy)]
pub struct Source {
    pub origin: Origin,
    pub is_wide: bool,
    pub part: Part,
    /// The bits of the top word that `abs` clears.
    pub cleared: u32,
    /// The bits of the top word that `neg` flips.
    pub flipped: u32,
    /// For a float, its size and what becomes of denormals.
    pub float: Option<(u32, Denormals)>,
}

impl Source {
    pub fn plain(origin: Origin) -> Source {
        Source { origin, is_wide: false, part: Part::Whole, cleared: 0, flipped: 0, float: None }
    }

    #[inline(always)]
    pub fn fetch(
        &self,
        registers: &Registers,
        offsets: &Offsets,
        route: Option<&Route>,
        row: usize,
        words: &mut Words,
    ) -> Result<(), Fault> {
        let [low, high] = words;
        match self.origin {
            Origin::Vector(register) => {
                let first = register.resolve(offsets, self.is_wide)?;
                read_row(registers, first, route, row, low);
                if self.is_wide {
                    read_row(registers, first + 1, route, row, high);
                }
            }
            Origin::Uniform(uniform) => {
                let value = uniform.read(registers);
                *low = [value as u32; ROW];
                if self.is_wide {
                    *high = [(value >> 32) as u32; ROW];
                }
            }
            Origin::Mask(uniform) => {
                let mask = (uniform.read(registers) >> (row * ROW)) as u32;
                (0..ROW).for_each(|lane| low[lane] = mask >> lane & 1);
            }
            Origin::LaneNumber => (0..ROW).for_each(|lane| low[lane] = (row * ROW + lane) as u32),
        }
        if !matches!(self.part, Part::Whole) {
            extract(self.part, low, high);
        }
        if self.cleared | self.flipped != 0 {
            update(if self.is_wide { high } else { low }, |word| {
                word & !self.cleared ^ self.flipped
            });
        }
        if let Some((bits, denormals)) = self.float
            && denormals.are_flushed(registers.mode().flushes_inputs(bits))
        {
            flush_row(bits, words);
        }
        Ok(())
    }
}

#[multiversion(targets("x86_64+avx2+fma"))]
#[inline(never)]
fn extract(part: Part, low: &mut Row, high: &Row) {
    match part {
        Part::Whole => {}
        Part::Field { shift, bits, is_signed } => {
            let (above, outside) = (32 - shift - bits, 32 - bits);
            match is_signed {
                true => update(low, |word| ((word << above) as i32 >> outside) as u32),
                false => update(low, |word| word << above >> outside),
            }
        }
        Part::Halves([first, second]) => {
            update(low, |word| word >> first & 0xffff | word >> second << 16);
        }
        Part::WidenedHalf { shift } => {
            update(low, |word| f16::from_bits((word >> shift) as u16).to_f32().to_bits());
        }
        Part::Window { shift } => {
            let joined = |low: u32, high: u32| low >> shift | high.unbounded_shl(32 - shift);
            (0..ROW).for_each(|lane| low[lane] = joined(low[lane], high[lane]));
        }
    }
}

#[inline(always)]
fn read_row(
    registers: &Registers,
    index: usize,
    route: Option<&Route>,
    row: usize,
    into: &mut Row,
) {
    match route {
        None => *into = *registers.row(index, row),
        Some(route) => route.gather(registers.lanes(index), row * ROW, into),
    }
}

#[inline(always)]
fn update(row: &mut Row, function: impl Fn(u32) -> u32) {
    for word in row {
        *word = function(*word);
    }
}
