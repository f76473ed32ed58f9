//! Why a run ends early.

use thiserror::Error;
use wavediff_isa::{DecodeError, Instruction};

use crate::memory::Segment;
use crate::register::Register;

/// Why one instruction cannot be executed.
#[derive(Clone, Copy, Debug, Error, PartialEq, Eq)]
pub enum Fault {
    #[error("it is illegal: {0}")]
    Illegal(&'static str),
    #[error(transparent)]
    Violation(#[from] Violation),
    #[error("the simulator does not model {0}")]
    Unsupported(&'static str),
    #[error("its relative index leaves the register file")]
    RegisterIndex,
    #[error("{segment} address {address:#x} is not mapped")]
    Unmapped { segment: Segment, address: u64 },
    #[error("{segment} address {address:#x} is read-only")]
    ReadOnly { segment: Segment, address: u64 },
}

impl Fault {
    pub(crate) const OPCODE: Fault = Fault::Unsupported("this opcode");
    pub(crate) const OPERANDS: Fault = Fault::Unsupported("these operands");
}

/// A legal instruction that breaks a rule of the manuals or of the launch on the values at hand.
#[derive(Clone, Copy, Debug, Error, PartialEq, Eq)]
pub enum Violation {
    /// Vega ISA 7.2.1, RDNA4 ISA 8.1.1.
    #[error("the offsets of a scalar address add up to {0}, and may not be negative")]
    NegativeScalarOffset(i64),
    /// RDNA3 ISA 11.2, RDNA4 ISA 11.2.
    #[error("the offsets of a scratch address add up to {0}, which is negative or over 32 bits")]
    ScratchOffset(i64),
    /// RDNA3 ISA 3.3.3.
    #[error("address {address:#x} is not a multiple of {alignment}")]
    Misaligned { address: u64, alignment: u64 },
    /// RDNA2 ISA 9.8.
    #[error("FLAT_SCRATCH does not hold the address of the wave's scratch memory")]
    FlatScratch,
    #[error("{0} is not among the registers that the code declares")]
    UndeclaredRegister(Register),
    #[error("byte {offset:#x} of {segment} is not in the memory that the code declares")]
    UndeclaredMemory { segment: Segment, offset: u64 },
}

impl Violation {
    /// The rule without its values, as a signature names it.
    pub fn name(self) -> &'static str {
        match self {
            Violation::NegativeScalarOffset(_) => "negative-scalar-offset",
            Violation::ScratchOffset(_) => "scratch-offset",
            Violation::Misaligned { .. } => "misaligned-access",
            Violation::FlatScratch => "flat-scratch-not-set",
            Violation::UndeclaredRegister(_) => "undeclared-register",
            Violation::UndeclaredMemory { segment: Segment::Lds, .. } => "undeclared-lds",
            Violation::UndeclaredMemory { .. } => "undeclared-scratch",
        }
    }
}

#[derive(Clone, Debug, Error)]
pub enum RunError {
    #[error("cannot run '{instruction}' at {address:#x}: {fault}")]
    Fault { address: u64, instruction: Instruction, fault: Fault },
    #[error("cannot decode the bytes at {address:#x}: {error}")]
    Undecodable { address: u64, error: DecodeError },
    #[error("cannot run it until '{symbol}' is linked")]
    Unlinked { address: u64, symbol: String },
    #[error("a jump to {address:#x} leaves the program")]
    LeftProgram { address: u64 },
    #[error("still running after {0} instructions")]
    OutOfSteps(u64),
    #[error("every wave that is left waits at a barrier that the others never signal")]
    Deadlock,
    #[error("the wave and the program are for different targets")]
    OtherTarget,
}
