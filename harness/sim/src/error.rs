//! Why a run ends early.

use thiserror::Error;
use wavediff_isa::{DecodeError, Instruction};

use crate::memory::Segment;

/// Why one instruction cannot be executed.
#[derive(Clone, Copy, Debug, Error, PartialEq, Eq)]
pub enum Fault {
    #[error("it is illegal: {0}")]
    Illegal(&'static str),
    #[error("the simulator does not model {0}")]
    Unsupported(&'static str),
    #[error("its relative index leaves the register file")]
    RegisterIndex,
    #[error("{segment} address {address:#x} is not mapped")]
    Unmapped { segment: Segment, address: u64 },
}

impl Fault {
    pub(crate) const OPCODE: Fault = Fault::Unsupported("this opcode");
    pub(crate) const OPERANDS: Fault = Fault::Unsupported("these operands");
}

#[derive(Clone, Debug, Error)]
pub enum RunError {
    #[error("cannot run '{instruction}' at {address:#x}: {fault}")]
    Fault { address: u64, instruction: Instruction, fault: Fault },
    #[error("cannot decode the bytes at {address:#x}: {error}")]
    Undecodable { address: u64, error: DecodeError },
    #[error("a jump to {address:#x} leaves the program")]
    LeftProgram { address: u64 },
    #[error("still running after {0} instructions")]
    OutOfSteps(u64),
    #[error("the wave and the program are for different targets")]
    OtherTarget,
}
