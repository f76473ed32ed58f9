//! The registers of a wave, named alike on every generation.

use std::fmt;
use std::str::FromStr;

use thiserror::Error;
use wavediff_isa::selector::{self, Kind};
use wavediff_isa::{Instruction, Isa};

/// A 32-bit register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Register {
    Vgpr(u8),
    Agpr(u8),
    /// Numbers past 105 stand for `s105`.
    Sgpr(u8),
    /// Numbers past 15 stand for `ttmp15`.
    Ttmp(u8),
    VccLo,
    VccHi,
    M0,
    FlatScratchLo,
    FlatScratchHi,
    Scc,
    Mode,
    ExecLo,
    ExecHi,
}

/// How many registers of each file there are, from number 0 on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RegisterCounts {
    pub vgprs: u16,
    pub agprs: u16,
    pub sgprs: u16,
}

impl RegisterCounts {
    pub const ALL: RegisterCounts = RegisterCounts { vgprs: 256, agprs: 256, sgprs: SGPRS as u16 };

    /// Enough for the operands of an instruction.
    pub(crate) fn of(instruction: &Instruction) -> RegisterCounts {
        let mut counts = RegisterCounts::default();
        for value in instruction.form.values() {
            let source = instruction.selection(value);
            if source.registers > 0 && matches!(source.kind, Kind::Vgpr | Kind::Agpr | Kind::Sgpr) {
                let last = source.selector + u16::from(source.registers) - 1;
                let last = Register::selected(instruction.form.isa, last.min(selector::END - 1));
                last.into_iter().for_each(|register| counts.include(register));
            }
        }
        counts
    }

    pub(crate) fn registers(self) -> impl Iterator<Item = Register> {
        let file =
            |count: u16, register: fn(u8) -> Register| (0..count).map(move |at| register(at as u8));
        let scalars = file(self.sgprs, Register::Sgpr);
        scalars.chain(file(self.vgprs, Register::Vgpr)).chain(file(self.agprs, Register::Agpr))
    }

    pub(crate) fn include(&mut self, register: Register) {
        let (count, number) = match register {
            Register::Vgpr(number) => (&mut self.vgprs, number),
            Register::Agpr(number) => (&mut self.agprs, number),
            Register::Sgpr(number) => (&mut self.sgprs, number),
            _ => return,
        };
        *count = (*count).max(u16::from(number) + 1);
    }

    /// The last register of a file in which there are more than in `limit`.
    #[inline]
    pub(crate) fn beyond(self, limit: RegisterCounts) -> Option<Register> {
        match self {
            _ if self.vgprs > limit.vgprs => Some(Register::Vgpr((self.vgprs - 1) as u8)),
            _ if self.sgprs > limit.sgprs => Some(Register::Sgpr((self.sgprs - 1) as u8)),
            _ if self.agprs > limit.agprs => Some(Register::Agpr((self.agprs - 1) as u8)),
            _ => None,
        }
    }
}

const SGPRS: u8 = 106;
const TTMPS: u8 = 16;

/// An index into the scalar state of a wave.
pub(crate) type Slot = u8;

pub(crate) mod slot {
    use super::Slot;

    pub const VCC: Slot = 106;
    pub const TTMP: Slot = 108;
    pub const M0: Slot = 124;
    pub const EXEC: Slot = 126;
    pub const FLAT_SCRATCH: Slot = 128;
    pub const SCC: Slot = 130;
    pub const MODE: Slot = 131;
    /// The first of 16 slots that are never written, for reads of `null`.
    pub const ZERO: Slot = 160;
    /// The first of 16 slots that are never read, for writes to `null`.
    pub const DISCARD: Slot = 192;
}

pub(crate) enum Storage {
    Scalar(Slot),
    /// The accumulation registers follow the 256 ordinary ones.
    Vector(usize),
}

const NAMED: [(&str, Register, Slot); 9] = [
    ("vcc_lo", Register::VccLo, slot::VCC),
    ("vcc_hi", Register::VccHi, slot::VCC + 1),
    ("m0", Register::M0, slot::M0),
    ("flat_scratch_lo", Register::FlatScratchLo, slot::FLAT_SCRATCH),
    ("flat_scratch_hi", Register::FlatScratchHi, slot::FLAT_SCRATCH + 1),
    ("scc", Register::Scc, slot::SCC),
    ("mode", Register::Mode, slot::MODE),
    ("exec_lo", Register::ExecLo, slot::EXEC),
    ("exec_hi", Register::ExecHi, slot::EXEC + 1),
];

impl Register {
    /// Every register: the vector ones, then the scalar ones.
    pub fn all() -> impl Iterator<Item = Register> {
        let vectors = (0..=255).map(Register::Vgpr).chain((0..=255).map(Register::Agpr));
        let scalars = (0..SGPRS).map(Register::Sgpr).chain((0..TTMPS).map(Register::Ttmp));
        vectors.chain(scalars).chain(NAMED.map(|(_, register, _)| register))
    }

    pub fn is_vector(self) -> bool {
        matches!(self, Register::Vgpr(_) | Register::Agpr(_))
    }

    /// The register that an operand's selector names, if the simulator has it.
    pub fn selected(isa: &Isa, selector: u16) -> Option<Register> {
        let half = |halves: [Register; 2]| halves[usize::from(selector % 2)];
        let flat_scratch = isa.selectors.sgprs..isa.selectors.sgprs + 2;
        Some(match isa.selectors.kind(selector) {
            Kind::Vgpr => Register::Vgpr((selector - selector::VGPR) as u8),
            Kind::Agpr => Register::Agpr((selector - selector::AGPR) as u8),
            Kind::Sgpr => Register::Sgpr(selector as u8),
            Kind::Ttmp => Register::Ttmp((selector - isa.selectors.first_ttmp) as u8),
            Kind::Vcc => half([Register::VccLo, Register::VccHi]),
            Kind::Exec => half([Register::ExecLo, Register::ExecHi]),
            Kind::M0 => Register::M0,
            Kind::SpecialPair if flat_scratch.contains(&selector) => {
                half([Register::FlatScratchLo, Register::FlatScratchHi])
            }
            _ => return None,
        })
    }

    pub(crate) fn storage(self) -> Storage {
        match self {
            Register::Vgpr(number) => Storage::Vector(number.into()),
            Register::Agpr(number) => Storage::Vector(256 + usize::from(number)),
            Register::Sgpr(number) => Storage::Scalar(number.min(SGPRS - 1)),
            Register::Ttmp(number) => Storage::Scalar(slot::TTMP + number.min(TTMPS - 1)),
            _ => Storage::Scalar(self.name_and_slot().1),
        }
    }

    fn name_and_slot(self) -> (&'static str, Slot) {
        let entry = NAMED.iter().find(|(_, register, _)| *register == self);
        entry.map(|&(name, _, slot)| (name, slot)).expect("a register without a number has a name")
    }
}

impl fmt::Display for Register {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Register::Vgpr(number) => write!(f, "v{number}"),
            Register::Agpr(number) => write!(f, "a{number}"),
            Register::Sgpr(number) => write!(f, "s{number}"),
            Register::Ttmp(number) => write!(f, "ttmp{number}"),
            _ => f.write_str(self.name_and_slot().0),
        }
    }
}

#[derive(Debug, Error, PartialEq, Eq)]
#[error(
    "unknown register '{0}'; use a 32-bit one such as v4, s6, vcc_lo, exec_lo, m0, scc or mode"
)]
pub struct UnknownRegister(pub String);

impl FromStr for Register {
    type Err = UnknownRegister;

    fn from_str(name: &str) -> Result<Register, UnknownRegister> {
        let register = Register::all().find(|register| register.to_string() == name);
        register.ok_or_else(|| UnknownRegister(name.into()))
    }
}
