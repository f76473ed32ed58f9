//! The HSA kernel descriptor, and the resource registers that it shares with PAL.

use crate::features::Features;
use crate::target::Target;

fn bits(word: u32, low: u32, width: u32) -> u32 {
    word >> low & ((1 << width) - 1)
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct KernelDescriptor {
    /// Bytes of LDS for a workgroup, without what the dispatch adds.
    pub group_segment_size: u32,
    /// Bytes of scratch for a work-item, without a dynamic stack.
    pub private_segment_size: u32,
    pub kernarg_size: u32,
    /// From the descriptor to the code. It is zero until the object is linked.
    pub entry_offset: i64,
    pub rsrc1: Rsrc1,
    pub rsrc2: Rsrc2,
    pub rsrc3: u32,
    pub properties: u16,
    pub kernarg_preload: u16,
}

/// The values that a kernel may ask for in its first SGPRs, in their order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UserSgpr {
    PrivateSegmentBuffer,
    DispatchPtr,
    QueuePtr,
    KernargSegmentPtr,
    DispatchId,
    FlatScratchInit,
    PrivateSegmentSize,
}

impl KernelDescriptor {
    pub const SIZE: usize = 64;

    pub fn from_bytes(bytes: &[u8; Self::SIZE]) -> KernelDescriptor {
        let word = |at: usize| u32::from_le_bytes(*bytes[at..].first_chunk().expect("a word"));
        KernelDescriptor {
            group_segment_size: word(0),
            private_segment_size: word(4),
            kernarg_size: word(8),
            entry_offset: i64::from(word(16)) | i64::from(word(20)) << 32,
            rsrc3: word(44),
            rsrc1: Rsrc1(word(48)),
            rsrc2: Rsrc2(word(52)),
            properties: word(56) as u16,
            kernarg_preload: (word(56) >> 16) as u16,
        }
    }

    pub fn user_sgprs(&self) -> impl Iterator<Item = UserSgpr> {
        use UserSgpr::*;
        let all = [
            PrivateSegmentBuffer,
            DispatchPtr,
            QueuePtr,
            KernargSegmentPtr,
            DispatchId,
            FlatScratchInit,
            PrivateSegmentSize,
        ];
        all.into_iter().filter(|&each| self.properties >> each as u16 & 1 != 0)
    }

    pub fn is_wave32(&self) -> bool {
        bits(self.properties.into(), 10, 1) != 0
    }

    pub fn uses_dynamic_stack(&self) -> bool {
        bits(self.properties.into(), 11, 1) != 0
    }

    /// The dwords of the arguments that arrive in SGPRs.
    pub fn preloaded_dwords(&self) -> std::ops::Range<usize> {
        let first = bits(self.kernarg_preload.into(), 7, 9) as usize;
        first..first + bits(self.kernarg_preload.into(), 0, 7) as usize
    }

    /// Where AGPRs start among the vector registers, on chips that keep both in one file.
    pub fn accum_offset(&self) -> u32 {
        4 * (bits(self.rsrc3, 0, 6) + 1)
    }
}

/// `COMPUTE_PGM_RSRC1`. The other shader stages have these fields in the same places.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Rsrc1(pub u32);

impl Rsrc1 {
    /// How many vector registers a wave gets. From CDNA2 on, that includes AGPRs.
    pub fn vgprs(self, target: Target) -> u32 {
        let has_large_blocks = !target.wave64 || target.chip.has(Features::UNIFIED_VGPRS);
        (bits(self.0, 0, 6) + 1) * if has_large_blocks { 8 } else { 4 }
    }

    /// How many SGPRs a wave gets, with VCC and the other special ones. From GFX10 on it gets all.
    pub fn sgprs(self, target: Target) -> Option<u32> {
        let count = 8 * (bits(self.0, 6, 4) + 1);
        let block = target.chip.choose(&[("6-8", Some(8)), ("9", Some(16)), ("10+", None)]);
        block.map(|block| count.next_multiple_of(block))
    }

    /// The round and denormal modes, as in the low byte of the MODE register.
    pub fn float_mode(self) -> u32 {
        bits(self.0, 12, 8)
    }

    /// Up to GFX11.
    pub fn dx10_clamp(self) -> bool {
        bits(self.0, 21, 1) != 0
    }

    /// Up to GFX11.
    pub fn ieee_mode(self) -> bool {
        bits(self.0, 23, 1) != 0
    }

    /// From GFX9 on, and in this place only for compute.
    pub fn fp16_overflow(self) -> bool {
        bits(self.0, 26, 1) != 0
    }

    /// From GFX10 on, and in this place only for compute.
    pub fn wgp_mode(self) -> bool {
        bits(self.0, 29, 1) != 0
    }
}

/// `COMPUTE_PGM_RSRC2`. The other shader stages share its first two fields.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Rsrc2(pub u32);

impl Rsrc2 {
    pub fn has_scratch(self) -> bool {
        bits(self.0, 0, 1) != 0
    }

    pub fn user_sgpr_count(self) -> u32 {
        bits(self.0, 1, 5)
    }

    /// Which of the workgroup's ids in X, Y and Z arrive in SGPRs.
    pub fn workgroup_ids(self) -> [bool; 3] {
        [7, 8, 9].map(|bit| bits(self.0, bit, 1) != 0)
    }

    pub fn has_workgroup_info(self) -> bool {
        bits(self.0, 10, 1) != 0
    }

    /// How many of the work-item's ids arrive in VGPRs.
    pub fn workitem_ids(self) -> usize {
        (bits(self.0, 11, 2) as usize + 1).min(3)
    }

    /// Bytes of LDS. Under HSA the dispatch gives them instead.
    pub fn lds_size(self, target: Target) -> u32 {
        let block = target.chip.choose(&[("6", 256), ("cdna4", 1280), ("7+", 512)]);
        bits(self.0, 15, 9) * block
    }
}
