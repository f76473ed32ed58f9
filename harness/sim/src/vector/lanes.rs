//! Moves between lanes: DPP, permutes, swizzles, and reads and writes of one lane.

use wavediff_isa::{Extension, Features, Instruction, Modifier, Role};

use crate::error::Fault;
use crate::operand::{Operands, Uniform};
use crate::program::{Lowered, action};
use crate::wave::{ROW, Registers};

const LANES: usize = 2 * ROW;

/// Which lane each lane reads, before EXEC is known.
pub struct Shuffle {
    /// `None` is out of range.
    sources: [Option<u8>; LANES],
    /// The lanes that may write.
    enabled: u64,
    reads_inactive: bool,
    /// Whether a lane without a valid source reads 0. Otherwise it does not write.
    reads_zero: bool,
}

/// A shuffle under one EXEC mask.
pub struct Route<'a> {
    sources: &'a [Option<u8>; LANES],
    valid: u64,
    pub written: u64,
}

impl Shuffle {
    pub fn of(instruction: &Instruction) -> Option<Shuffle> {
        let reads_inactive = instruction.flag(Modifier::Fi);
        match instruction.form.extension? {
            Extension::Sdwa => None,
            Extension::Dpp8 => {
                let selects = instruction.number(Modifier::Dpp8) as usize;
                let sources = table(|lane| Some(lane & !7 | selects >> (3 * (lane & 7)) & 7));
                Some(Shuffle { sources, enabled: !0, reads_inactive, reads_zero: true })
            }
            Extension::Dpp16 => {
                let control = instruction.number(Modifier::DppCtrl) as usize;
                let (rows, banks) =
                    (instruction.number(Modifier::RowMask), instruction.number(Modifier::BankMask));
                Some(Shuffle {
                    sources: table(|lane| dpp_source(control, lane)),
                    enabled: mask(|lane| rows >> (lane / 16) & banks >> (lane / 4 % 4) & 1 != 0),
                    reads_inactive,
                    reads_zero: instruction.flag(Modifier::BoundCtrl),
                })
            }
        }
    }

    pub fn route(&self, exec: u64) -> Route<'_> {
        let readable = if self.reads_inactive { !0 } else { exec };
        let valid = mask(|lane| self.sources[lane].is_some_and(|from| readable >> from & 1 != 0));
        let written = exec & self.enabled & if self.reads_zero { !0 } else { valid };
        Route { sources: &self.sources, valid, written }
    }

    /// Shuffles one whole register into another.
    fn apply(&self, registers: &mut Registers, from: usize, to: usize) {
        let route = self.route(registers.exec());
        let mut values = [0; LANES];
        route.gather(registers.lanes(from), 0, &mut values);
        for (lane, word) in registers.lanes_mut(to).iter_mut().enumerate() {
            *word = if route.written >> lane & 1 != 0 { values[lane] } else { *word };
        }
    }
}

impl Route<'_> {
    /// What the lanes from `first` on read from a register.
    pub fn gather(&self, register: &[u32], first: usize, into: &mut [u32]) {
        for (word, lane) in into.iter_mut().zip(first..) {
            let from = self.sources[lane].filter(|_| self.valid >> lane & 1 != 0);
            *word = from.and_then(|from| register.get(usize::from(from))).map_or(0, |word| *word);
        }
    }
}

fn table(source: impl Fn(usize) -> Option<usize>) -> [Option<u8>; LANES] {
    std::array::from_fn(|lane| source(lane).filter(|&from| from < LANES).map(|from| from as u8))
}

fn mask(has: impl Fn(usize) -> bool) -> u64 {
    (0..LANES).fold(0, |mask, lane| mask | u64::from(has(lane)) << lane)
}

fn quad_source(selects: usize, lane: usize) -> usize {
    lane & !3 | selects >> (2 * (lane & 3)) & 3
}

/// From the DPP_CTRL tables of the Vega and RDNA2 manuals. A row is 16 lanes here.
fn dpp_source(control: usize, lane: usize) -> Option<usize> {
    let (row, column, amount) = (lane & !15, lane & 15, control & 15);
    match control {
        0..=0xff => Some(quad_source(control, lane)),
        0x101..=0x10f => (column + amount < 16).then_some(lane + amount),
        0x111..=0x11f => column.checked_sub(amount).map(|column| row | column),
        0x121..=0x12f => Some(row | column.wrapping_sub(amount) & 15),
        0x130 => Some(lane + 1),
        0x134 => Some((lane + 1) % LANES),
        0x138 => lane.checked_sub(1),
        0x13c => Some(lane.wrapping_sub(1) % LANES),
        0x140 => Some(lane ^ 15),
        0x141 => Some(lane ^ 7),
        0x142 => row.checked_sub(1),
        0x143 => (lane >= 32).then_some(31),
        0x150..=0x15f => Some(row | amount),
        0x160..=0x16f => Some(lane ^ amount),
        _ => None,
    }
}

/// `ds_swizzle_b32` (RDNA2 ISA 12.13.1).
pub fn swizzle(instruction: &Instruction) -> Lowered {
    let pattern = instruction.number(Modifier::Offset) as usize;
    let (from, to) =
        (instruction.place(Role::Addr)?.vector()?, instruction.place(Role::Vdst)?.vector()?);
    let [and, or, xor] = [0, 5, 10].map(|shift| pattern >> shift & 31);
    let sources = match pattern {
        0xe000.. if instruction.has(Features::SWIZZLE_ROTATE) => {
            return Err(Fault::Unsupported("FFT swizzles"));
        }
        0xc000.. if instruction.has(Features::SWIZZLE_ROTATE) => {
            let step = if pattern & 0x400 == 0 { or } else { 32 - or };
            table(|lane| Some(lane & (32 | and) | (lane + step) & !and & 31))
        }
        0x8000.. => table(|lane| Some(quad_source(pattern, lane))),
        _ => table(|lane| Some((lane & (32 | and) | or) ^ xor)),
    };
    let shuffle = Shuffle { sources, enabled: !0, reads_inactive: false, reads_zero: true };
    action(move |wave| shuffle.apply(&mut wave.registers, from, to))
}

pub fn lower(instruction: &Instruction) -> Lowered {
    match &instruction.name()[2..] {
        "readfirstlane_b32" => read_lane(instruction, None),
        "readlane_b32" => read_lane(instruction, Some(instruction.place(Role::Src1)?.uniform()?)),
        "writelane_b32" => {
            let register = instruction.place(Role::Vdst)?.vector()?;
            let value = instruction.place(Role::Src0)?.uniform()?;
            let lane = instruction.place(Role::Src1)?.uniform()?;
            action(move |wave| {
                let (value, lane) = (value.read(&wave.registers), lane.read(&wave.registers));
                let lanes = wave.registers.lanes_mut(register);
                lanes[lane as usize % lanes.len()] = value as u32;
            })
        }
        "permlane64_b32" if !instruction.form.isa.target.wave64 => action(|_| {}),
        "permlane64_b32" => {
            let (from, to) = vector_operands(instruction)?;
            let sources = table(|lane| Some(lane ^ 32));
            let shuffle = Shuffle { sources, enabled: !0, reads_inactive: true, reads_zero: false };
            action(move |wave| shuffle.apply(&mut wave.registers, from, to))
        }
        "permlane16_b32" | "permlane16_var_b32" => permute_rows(instruction, 0),
        "permlanex16_b32" | "permlanex16_var_b32" => permute_rows(instruction, 16),
        "permlane16_swap_b32" => swap_rows(instruction, 16),
        "permlane32_swap_b32" => swap_rows(instruction, 32),
        _ => Err(Fault::OPCODE),
    }
}

/// Swaps the source's even rows of `size` lanes with the destination's odd ones. The manual does
/// not say what inactive lanes do.
fn swap_rows(instruction: &Instruction, size: usize) -> Lowered {
    let (even, odd) = vector_operands(instruction)?;
    Ok(Box::new(move |wave| {
        let registers = &mut wave.registers;
        if registers.exec() != u64::MAX {
            return Err(Fault::Unsupported("row swaps with inactive lanes"));
        }
        for lane in (0..LANES).filter(|lane| lane & size == 0) {
            let (low, high) = (registers.lanes(even)[lane], registers.lanes(odd)[lane + size]);
            registers.lanes_mut(even)[lane] = high;
            registers.lanes_mut(odd)[lane + size] = low;
        }
        Ok(())
    }))
}

fn vector_operands(instruction: &Instruction) -> Result<(usize, usize), Fault> {
    Ok((instruction.place(Role::Src0)?.vector()?, instruction.place(Role::Vdst)?.vector()?))
}

fn read_lane(instruction: &Instruction, lane: Option<Uniform>) -> Lowered {
    let source = instruction.place(Role::Src0)?;
    let destination = instruction.place(Role::Vdst)?.destination()?;
    action(move |wave| {
        let registers = &mut wave.registers;
        // With no lane active, the count wraps around to lane 0.
        let lane = lane.map_or(registers.exec().trailing_zeros().into(), |at| at.read(registers));
        let value = source.word(registers, lane as usize % (registers.rows * ROW));
        registers.set_scalar(destination, value);
    })
}

/// Each lane picks one of its own row of 16, or of the row that `row_flip` leads to.
fn permute_rows(instruction: &Instruction, row_flip: usize) -> Lowered {
    let (from, to) = vector_operands(instruction)?;
    let (low, high) = (instruction.place(Role::Src1)?, instruction.place(Role::Src2).ok());
    let options = instruction.number(Modifier::OpSel);
    action(move |wave| {
        let registers = &mut wave.registers;
        let column = |lane: usize| match high {
            None => low.word(registers, lane % (registers.rows * ROW)),
            Some(high) => {
                (if lane & 8 == 0 { low } else { high }).word(registers, 0) >> (4 * (lane & 7))
            }
        };
        let sources = table(|lane| Some((lane & !15 ^ row_flip) | column(lane) as usize & 15));
        let (reads_inactive, reads_zero) = (options & 1 != 0, options & 2 != 0);
        Shuffle { sources, enabled: !0, reads_inactive, reads_zero }.apply(registers, from, to);
    })
}
