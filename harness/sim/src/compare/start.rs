//! The start states that a comparison tries.

use std::collections::BTreeSet;

use fastrand::Rng;
use wavediff_isa::{Encoding, Instruction, Isa, selector};

use super::counterexample::Input;
use crate::control::Relative;
use crate::memory::Segment;
use crate::mode::Mode;
use crate::operand::{Place, Uniform, ones};
use crate::register::Register;
use crate::wave::Wave;

/// The limits of each integer size and the special floats of each format.
#[rustfmt::skip]
const EDGES: &[u64] = &[
    0, 1, 2, 3, 4, 8, 15, 16, 31, 32, 63, 64, 0x7f, 0x80, 0xff, 0x7fff, 0x8000, 0xffff, 0x1_0000,
    0x7f_ffff, 0x80_0000, 0xff_ffff, 0x7fff_ffff, 0x8000_0000, 0xffff_ffff, 0x1_0000_0000,
    0x8_0004, 0x20_0010, i64::MAX as u64, i64::MIN as u64, u64::MAX, u64::MAX - 1,
    0x3c00, 0xbc00, 0x3800_4000, 0x4200_3c00, 0x0400_03ff, 0x7bff_fbff, 0x7c00_fc00, 0x7e00_7d00,
    0x3f80_0000, 0xbf80_0000, 0x3f00_0000, 0x4020_0000, 0xc060_0000, 0x3eaa_aaab, 0x4f00_0000,
    0x7f7f_ffff, 0x7f80_0000, 0xff80_0000, 0x7fc0_0000, 0x7fa0_0000, 0x8000_0001,
    0x3ff0 << 48, 0xbff0 << 48, 0x4004 << 48, 0x3fd5_5555_5555_5555, 0x7ff0 << 48, 0x7ff8 << 48,
];

#[derive(Clone)]
pub struct Start {
    /// Every register that the instructions can read or write.
    pub inputs: Vec<Input>,
    pub memory_seed: Option<u64>,
}

impl Start {
    pub fn registers(&self) -> impl Iterator<Item = Register> {
        self.inputs.iter().map(|input| input.register)
    }

    pub fn load(&self, wave: &mut Wave) {
        wave.rewind();
        Segment::ALL.into_iter().for_each(|segment| wave.memory[segment].reset(self.memory_seed));
        for Input { register, values } in &self.inputs {
            match values[..] {
                [value] => wave.set(*register, value),
                _ => wave.set_lanes(*register, |lane| values[lane]),
            }
        }
    }
}

/// What a set of instructions can touch.
pub struct Footprint {
    isa: &'static Isa,
    /// In order, so that the two registers of a pair are neighbours.
    registers: Vec<Register>,
    /// The instructions' own constants and their neighbours.
    constants: Vec<u64>,
    has_memory: bool,
}

impl Footprint {
    pub fn of<'a>(
        isa: &'static Isa,
        instructions: impl Iterator<Item = &'a Instruction>,
    ) -> Footprint {
        use Register::{ExecHi, ExecLo, M0, Scc, VccHi, VccLo};
        let mut registers = BTreeSet::from([VccLo, VccHi, M0, Scc, Register::Mode, ExecLo, ExecHi]);
        let (mut constants, mut has_memory) = (Vec::new(), false);
        for instruction in instructions {
            let form = instruction.form;
            for operand in form.operands.iter() {
                if let Ok(Place::Uniform(Uniform::Constant(value))) =
                    Place::of(instruction, operand)
                {
                    let extended = value as i16 as u64;
                    constants.extend([
                        value,
                        value.wrapping_sub(1),
                        value.wrapping_add(1),
                        extended,
                    ]);
                } else if let Some(value) = operand.value() {
                    let source = instruction.selection(value);
                    let selectors = source.selector..source.selector + u16::from(source.registers);
                    registers.extend(selectors.filter_map(|s| Register::selected(isa, s)));
                }
            }
            if form.opcode.name.starts_with("s_setreg") {
                registers.extend([Register::FlatScratchLo, Register::FlatScratchHi]);
            }
            let is_indexed = Relative::of(form.opcode.name).is_some();
            if is_indexed && form.encoding == Encoding::Sop1 {
                registers.extend((0..isa.selectors.sgprs as u8).map(Register::Sgpr));
            } else if is_indexed || can_turn_on_indexing(instruction) {
                let vectors = selector::VGPR..selector::END;
                registers.extend(vectors.filter_map(|s| Register::selected(isa, s)));
            }
            has_memory |= !form.encoding.is_scalar_alu() && !form.encoding.is_vector_alu();
        }
        Footprint { isa, registers: registers.into_iter().collect(), constants, has_memory }
    }

    /// As many states as fit a fixed amount of work. Each lane is a test of its own, so vector
    /// code needs fewer.
    pub fn starts(&self, fewest: usize) -> impl Iterator<Item = Start> {
        let words: usize = self.registers.iter().map(|&register| self.lanes(register)).sum();
        let work = if self.has_memory { 3000 } else { 8000 };
        let mut rng = Rng::with_seed(0);
        (0..(work / words).clamp(fewest, 256)).map(move |index| self.start(index, &mut rng))
    }

    fn lanes(&self, register: Register) -> usize {
        if register.is_vector() { self.isa.target.lanes() } else { 1 }
    }

    fn start(&self, index: usize, rng: &mut Rng) -> Start {
        // Small values keep addresses and indices in range.
        let is_small = index % 4 == 1 || self.has_memory && index % 2 == 1;
        let exec = match index % 8 {
            0..4 => u64::MAX,
            7 if index % 16 == 7 => 0,
            7 => 1 << rng.usize(..self.isa.target.lanes()),
            _ => rng.u64(..),
        };
        // For each lane, the last 64-bit value, and whether its high word is still unused.
        let mut previous = [(0, false); 64];
        let inputs = self.registers.iter().map(|&register| {
            let values = match register {
                Register::ExecLo => vec![exec as u32],
                Register::ExecHi => {
                    vec![(exec >> 32 & ones(self.isa.target.lanes() as u32 - 32)) as u32]
                }
                Register::Scc => vec![rng.u32(..2)],
                Register::Mode => vec![mode(index, rng)],
                // Before GFX9, M0 is the size of LDS.
                Register::M0 if self.has_memory && index % 4 == 3 => vec![u32::MAX],
                Register::M0 if is_small => vec![rng.u32(..3)],
                Register::VccLo | Register::VccHi if index % 8 == 2 => vec![0],
                _ => {
                    let lanes = previous.iter_mut().take(self.lanes(register));
                    lanes.map(|previous| self.word(previous, is_small, rng)).collect()
                }
            };
            Input { register, values }
        });
        // A compare-and-swap would hardly ever match garbage.
        let has_garbage = self.has_memory && index % 4 != 1;
        Start { inputs: inputs.collect(), memory_seed: has_garbage.then_some(index as u64) }
    }

    fn word(&self, (last, has_high_word): &mut (u64, bool), is_small: bool, rng: &mut Rng) -> u32 {
        let random = rng.u64(..);
        if std::mem::take(has_high_word) && random & 0x10 != 0 {
            return (*last >> 32) as u32;
        }
        let pick = |values: &[u64]| values[(random >> 32) as usize % values.len()];
        *last = match random % 8 {
            _ if is_small => random >> 58 << (random % 4 * 2),
            0 => *last,
            1 | 2 if !self.constants.is_empty() => pick(&self.constants),
            1..5 => pick(EDGES),
            _ => rng.u64(..),
        };
        *has_high_word = true;
        *last as u32
    }
}

fn can_turn_on_indexing(instruction: &Instruction) -> bool {
    let name = instruction.form.opcode.name;
    let has_indexing = instruction.form.isa.opcode("s_set_gpr_idx_on").is_some();
    has_indexing && (name == "s_set_gpr_idx_on" || name.starts_with("s_setreg"))
}

/// Output modifiers act only where denormals are flushed, so that mode comes early and often.
fn mode(index: usize, rng: &mut Rng) -> u32 {
    match index % 3 {
        0 => Mode::SHADER.0,
        1 => Mode::DX10_CLAMP,
        _ if index.is_multiple_of(4) => rng.u32(..) & (Mode::ROUNDING | Mode::DENORMALS),
        _ => rng.u32(..) & (Mode::DENORMALS | Mode::DX10_CLAMP | Mode::IEEE),
    }
}
