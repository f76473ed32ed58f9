//! LDS, scratch, buffer, global and scalar memory.

mod space;

use wavediff_isa::Instruction;

pub use self::space::{Segment, Space};
use crate::error::Fault;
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
        (0..64).for_each(|lane| {
            memory[Segment::Scratch].map(lane << 32..=lane << 32 | (SCRATCH_SIZE - 1))
        });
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

pub fn lower(_: &Instruction) -> Lowered {
    Err(Fault::Unsupported("memory"))
}
