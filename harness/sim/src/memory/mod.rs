//! LDS, scratch, buffer, global and scalar memory.

mod access;
mod buffer;
mod flat;
mod lds;
mod rules;
mod space;
mod transfer;

use wavediff_isa::{Encoding, Instruction, Modifier, Role};

use self::access::Transfer;
pub use self::rules::{AddressQuirk, AddressRules, HIDDEN_PRIVATE_BASE, SCRATCH_SPAN};
pub use self::space::{Region, Segment, Space};
use self::transfer::{Atomic, Width};
use crate::error::Fault;
use crate::operand::Operands;
use crate::program::Lowered;

/// Flat addresses with these high words lead to LDS and to scratch.
pub const SHARED_APERTURE: u64 = 0x1_0000 << 32;
pub const PRIVATE_APERTURE: u64 = 0x2_0000 << 32;

const LDS_SIZE: u64 = 1 << 16;
const SCRATCH_SIZE: u64 = 1 << 16;

/// At first, 64 KiB of LDS and 64 KiB of scratch for each lane are mapped, and no global memory.
#[derive(Clone, Debug)]
pub struct Memory {
    spaces: [Space; 3],
}

impl Segment {
    pub const ALL: [Segment; 3] = [Segment::Global, Segment::Lds, Segment::Scratch];
}

impl Default for Memory {
    fn default() -> Memory {
        let mut memory = Memory { spaces: Segment::ALL.map(Space::new) };
        memory[Segment::Lds].map(0..=LDS_SIZE - 1);
        memory[Segment::Scratch].map(0..=SCRATCH_SIZE - 1);
        memory
    }
}

impl std::ops::Index<Segment> for Memory {
    type Output = Space;

    fn index(&self, segment: Segment) -> &Space {
        &self.spaces[segment as usize]
    }
}

impl std::ops::IndexMut<Segment> for Memory {
    fn index_mut(&mut self, segment: Segment) -> &mut Space {
        &mut self.spaces[segment as usize]
    }
}

pub fn lower(instruction: &Instruction) -> Lowered {
    if instruction.flag(Modifier::Lds) || instruction.flag(Modifier::Tfe) {
        return Err(Fault::Unsupported("loads to LDS or with TFE"));
    }
    let (_, operation) = instruction.name().split_once('_').ok_or(Fault::OPCODE)?;
    match instruction.form.encoding {
        Encoding::Ds => lds::lower(instruction, operation),
        Encoding::Smrd | Encoding::Smem => buffer::lower_scalar(instruction, operation),
        Encoding::Flat | Encoding::Global | Encoding::Scratch => {
            flat::lower(instruction, operation)
        }
        _ => buffer::lower_vector(instruction, operation),
    }
}

/// `operation` starts with `load`, `store` or `atomic`. The roles are those of the operands that
/// receive and supply data, which may be one.
fn transfer(
    instruction: &Instruction,
    operation: &str,
    [result, data]: [Role; 2],
) -> Result<Transfer, Fault> {
    let (verb, rest) = operation.split_once('_').ok_or(Fault::OPCODE)?;
    let width = || Width::parse(rest.split('_'));
    Ok(match verb {
        "load" => Transfer::Load { width: width()?, to: instruction.place(result)? },
        "store" => Transfer::Store { width: width()?, from: [instruction.place(data)?; 2] },
        "atomic" => {
            let (atomic, first) = (Atomic::parse(rest)?, instruction.place(data)?);
            let second = first.plus(if atomic.is_ternary { atomic.bytes / 4 } else { 0 });
            let returns = [Modifier::Glc, Modifier::Sc0, Modifier::Th]
                .iter()
                .any(|&name| instruction.number(name) & 1 != 0);
            let returned = returns.then(|| instruction.place(result)).transpose()?;
            Transfer::Atomic { atomic, data: [first, second], returned }
        }
        _ => return Err(Fault::OPCODE),
    })
}
