//! The state of one wave.

use wavediff_isa::Isa;

use crate::memory::Memory;
use crate::mode::Mode;
use crate::register::{Register, Slot, Storage, slot};
use crate::vector::{Accuracy, Workspace};

/// Vector instructions work on this many lanes at a time, so twice in a wave64.
pub(crate) const ROW: usize = 32;
pub(crate) type Row = [u32; ROW];
pub(crate) const VECTOR_REGISTERS: usize = 512;

/// A wave32 uses only the first row of each register.
#[derive(Clone)]
#[repr(align(64))]
struct VectorFile([[Row; 2]; VECTOR_REGISTERS]);

#[derive(Clone)]
pub(crate) struct Registers {
    pub scalars: [u32; 256],
    vectors: Box<VectorFile>,
    /// 1 in a wave32, 2 in a wave64.
    pub rows: usize,
}

impl Registers {
    #[inline]
    pub fn scalar(&self, slot: Slot) -> u32 {
        self.scalars[usize::from(slot)]
    }

    #[inline]
    pub fn set_scalar(&mut self, slot: Slot, value: u32) {
        self.scalars[usize::from(slot)] = value;
    }

    /// One register, or two if `is_wide`.
    #[inline]
    pub fn read(&self, slot: Slot, is_wide: bool) -> u64 {
        let high = if is_wide { self.scalar(slot.wrapping_add(1)) } else { 0 };
        u64::from(high) << 32 | u64::from(self.scalar(slot))
    }

    #[inline]
    pub fn write(&mut self, slot: Slot, is_wide: bool, value: u64) {
        self.set_scalar(slot, value as u32);
        if is_wide {
            self.set_scalar(slot.wrapping_add(1), (value >> 32) as u32);
        }
    }

    /// A value with one bit for each lane.
    #[inline]
    pub fn mask(&self, slot: Slot) -> u64 {
        self.read(slot, self.rows == 2)
    }

    #[inline]
    pub fn set_mask(&mut self, slot: Slot, mask: u64) {
        self.write(slot, self.rows == 2, mask);
    }

    #[inline]
    pub fn exec(&self) -> u64 {
        self.mask(slot::EXEC)
    }

    pub fn active_lanes(&self) -> impl Iterator<Item = usize> + use<> {
        let exec = self.exec();
        (0..self.rows * ROW).filter(move |lane| exec >> lane & 1 != 0)
    }

    #[inline]
    pub fn scc(&self) -> bool {
        self.scalar(slot::SCC) != 0
    }

    #[inline]
    pub fn set_scc(&mut self, scc: bool) {
        self.set_scalar(slot::SCC, scc.into());
    }

    #[inline]
    pub fn mode(&self) -> Mode {
        Mode(self.scalar(slot::MODE))
    }

    #[inline]
    pub fn row(&self, register: usize, row: usize) -> &Row {
        &self.vectors.0[register][row]
    }

    #[inline]
    pub fn row_mut(&mut self, register: usize, row: usize) -> &mut Row {
        &mut self.vectors.0[register][row]
    }

    pub fn lanes(&self, register: usize) -> &[u32] {
        self.vectors.0[register][..self.rows].as_flattened()
    }

    pub fn lanes_mut(&mut self, register: usize) -> &mut [u32] {
        self.vectors.0[register][..self.rows].as_flattened_mut()
    }
}

/// The registers, program counter and memory of one wave.
#[derive(Clone)]
pub struct Wave {
    pub(crate) isa: &'static Isa,
    pub(crate) registers: Registers,
    pub(crate) workspace: Box<Workspace>,
    /// The address of the next instruction. A program starts at 0.
    pub pc: u64,
    /// Set by `s_endpgm`.
    pub has_ended: bool,
    /// Whether float arithmetic gives the same NaN whatever its inputs. The manuals leave most
    /// payloads open, so set this before comparing the results of two programs.
    pub has_canonical_nans: bool,
    /// How `v_rcp` rounds. A result that depends on it may differ on hardware.
    pub reciprocals: Accuracy,
    pub memory: Memory,
}

impl Wave {
    /// All lanes are active, MODE is that of a graphics shader, and every other register is 0.
    pub fn new(isa: &'static Isa) -> Wave {
        let rows = isa.target.lanes() / ROW;
        let vectors = Box::new(VectorFile([[[0; ROW]; 2]; VECTOR_REGISTERS]));
        let mut wave = Wave {
            isa,
            registers: Registers { scalars: [0; 256], vectors, rows },
            workspace: Box::default(),
            pc: 0,
            has_ended: false,
            has_canonical_nans: false,
            reciprocals: Accuracy::Nearest,
            memory: Memory::default(),
        };
        wave.set_exec(u64::MAX);
        wave.set(Register::Mode, Mode::SHADER.0);
        wave
    }

    /// Goes back to the start of the program, and keeps registers and memory.
    pub fn rewind(&mut self) {
        (self.pc, self.has_ended) = (0, false);
    }

    /// A scalar register, or lane 0 of a vector register.
    pub fn get(&self, register: Register) -> u32 {
        self.lanes(register)[0]
    }

    /// The value in each lane. A scalar register has one.
    pub fn lanes(&self, register: Register) -> &[u32] {
        match register.storage() {
            Storage::Scalar(slot) => std::slice::from_ref(&self.registers.scalars[slot as usize]),
            Storage::Vector(index) => self.registers.lanes(index),
        }
    }

    /// Sets a scalar register, or every lane of a vector register.
    pub fn set(&mut self, register: Register, value: u32) {
        self.set_lanes(register, |_| value);
    }

    /// Sets each lane, active or not, from its number.
    pub fn set_lanes(&mut self, register: Register, mut value: impl FnMut(usize) -> u32) {
        match register.storage() {
            Storage::Scalar(slot::SCC) => self.registers.set_scc(value(0) != 0),
            Storage::Scalar(slot) => self.registers.set_scalar(slot, value(0)),
            Storage::Vector(index) => {
                let lanes = self.registers.lanes_mut(index).iter_mut();
                lanes.enumerate().for_each(|(lane, word)| *word = value(lane));
            }
        }
    }

    /// EXEC, as wide as the wave.
    pub fn exec(&self) -> u64 {
        self.registers.exec()
    }

    pub fn set_exec(&mut self, mask: u64) {
        self.registers.set_mask(slot::EXEC, mask);
    }

    /// VCC, as wide as the wave.
    pub fn vcc(&self) -> u64 {
        self.registers.mask(slot::VCC)
    }

    /// The registers whose values differ from those in `other`.
    pub fn changes_from<'a>(&'a self, other: &'a Wave) -> impl Iterator<Item = Register> + 'a {
        Register::all().filter(|&register| self.lanes(register) != other.lanes(register))
    }
}
