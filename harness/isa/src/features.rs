//! What sets one chip apart from another. Code asks for a feature, never for a generation.

use crate::chip::Chip;

/// Each row gives a feature and the chips that have it, as [`Chip::is_among`] reads them.
macro_rules! features {
    ($($(#[doc = $doc:literal])* $name:ident $chips:literal;)+) => {
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        enum Bit { $($name),+ }

        bitflags::bitflags! {
            #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
            pub struct Features: u128 {
                $($(#[doc = $doc])* const $name = 1 << Bit::$name as u32;)+
            }
        }

        const OWNERS: &[(Features, &str)] = &[$((Features::$name, $chips)),+];
    };
}

features! {
    // The target features of AMDGPUUsage's table of processors.
    WAVE32 "10+";
    /// Two compute units form a workgroup processor.
    WGP "10+";
    XNACK "gfx801 gfx810 9 rdna1";
    SRAMECC "gfx906 cdna1 cdna2 cdna3 cdna4";
    TGSPLIT "cdna2 cdna3 cdna4";

    // The start of a wave. The first three are that table's target properties.
    OFFSET_FLAT_SCRATCH "7-8";
    ARCHITECTED_FLAT_SCRATCH "cdna3 cdna4 11+";
    PACKED_WORKITEM_IDS "cdna2 cdna3 cdna4 11+";
    /// The workgroup's ids arrive in trap temporaries (RDNA4 ISA 3.5.3.4).
    ARCHITECTED_SGPRS "12";
    /// VGPRs and AGPRs share one allocation (CDNA3 ISA 3.6.4).
    UNIFIED_VGPRS "cdna2 cdna3 cdna4";
    /// MODE has the bits IEEE and DX10_CLAMP.
    IEEE_MODE "6-11";
    /// The hull and geometry stages are merged with the ones before them.
    MERGED_SHADERS "9+";

    /// It has 16-bit arithmetic, and passes 16-bit elements in pairs.
    HALVES "8+";
    /// The manual says that a minimum or maximum takes -0 for less than +0. Vega's is the first.
    ORDERED_ZEROS "9+";

    // Addresses.
    M0_LIMITS_LDS "6-8";
    /// The registers of a scratch address have a sign (RDNA4 ISA 11.2).
    SIGNED_SCRATCH_OFFSETS "12";
    /// A scalar buffer load drops the low bits of each offset, not of their sum (RDNA4 ISA 8.1.2).
    ALIGNED_BUFFER_OFFSETS "12";
    /// With ECC, a D16 load clears the other half of its register (CDNA3 ISA 9.1.6).
    D16_CLEARS_UNDER_ECC "cdna1 cdna2 cdna3 cdna4";
    /// A buffer descriptor has a field for the size of its swizzled elements.
    ELEMENT_SIZE "6-8";
    /// The two bits that turn its swizzle on also give that size (RDNA3 ISA 9.6).
    SWIZZLE_SIZES "11+";
    /// It has a field that chooses the range check (RDNA3 ISA 9.4.1).
    OOB_SELECT "10+";

    // Registers and operands.
    AGPRS "cdna1 cdna2 cdna3 cdna4";
    /// A tuple of vector registers starts at an even one.
    ALIGNED_VGPRS "cdna2 cdna3 cdna4";
    /// `s_set_gpr_idx_on` makes M0 index the operands of any vector instruction.
    VGPR_INDEX_MODE "8-9";
    /// A 16-bit operand may be either half of a vector register.
    TRUE16 "11+";
    /// LLVM 22 writes those halves as `v1.l` and `v1.h` by default.
    REAL_TRUE16 "11";
    /// Every 16-bit result leaves the other half alone. Elsewhere only opcodes with `op_sel` do.
    PRESERVED_HALVES "10+";
    /// 1/(2 pi) is an inline constant.
    INVERSE_TWO_PI "8+";
    VOP3_LITERAL "10+";
    /// A 64-bit source of a one-word instruction may be a literal of two words. No chip that has a
    /// table has it; probing finds it on the others.
    LITERAL_64 "";
    /// A vector instruction may read two scalar values.
    TWO_SCALAR_SOURCES "10+";
    /// The halves of a dual instruction may read the same register.
    DUAL_SHARED_SOURCES "12";

    // Arithmetic.
    /// Without it, f16 is only a format for storage.
    HALF_ARITHMETIC "8+";
    INTEGER_CLAMP "8+";
    /// Float minima and maxima flush denormals if MODE says so.
    MIN_MAX_FLUSH "9+";
    /// Dot products flush their 16-bit factors.
    DOT_FLUSH "9";
    DOT_IGNORES_CLAMP "11+";
    /// `v_sin` and `v_cos` take only a limited range.
    NARROW_TRIGONOMETRY "6-8";
    FREXP_OF_INFINITY_IS_NAN "6";
    MAX_SETS_SCC_IF_EQUAL "cdna3 cdna4 rdna3_5 12";
    FP8_WITHOUT_NEGATIVE_ZERO "cdna3";

    // Moves between lanes.
    /// In `ds_permute_b32` and `ds_bpermute_b32`, each half of a wave64 keeps to itself.
    PERMUTE_WITHIN_32_LANES "10-11";
    /// `wave_shl` and its kin, and `row_bcast`.
    DPP_WAVE_SHIFTS "8-9";
    /// `row_share` and `row_xmask`.
    DPP_ROW_SHARE "10+";
    /// `row_newbcast`, which also works on 64 bits.
    DPP_64 "cdna2 cdna3 cdna4";
    /// The rotate and FFT modes of `ds_swizzle_b32`.
    SWIZZLE_ROTATE "9+";

    // Memory.
    ADDR64 "6-7";
    SIGNED_SMEM_OFFSET "9+";
    /// The offset of a flat access uses every bit of its field, without a sign.
    WIDE_FLAT_OFFSET "9";
    SIGNED_FLAT_OFFSET "12";
    /// One number gives both the data format and the numeric format of a buffer.
    UNIFIED_BUFFER_FORMAT "10+";
    FEWER_BUFFER_FORMATS "11+";
    SNORM_OGL "6-7";
    /// The addresses of an image need not be in consecutive registers.
    NSA "10+";
    /// The last of them may stand for all that are left.
    PARTIAL_NSA "11+";
    /// A message has an operation and a stream.
    MESSAGE_OPERATIONS "6-10";

    // LLVM's syntax.
    /// `bound_ctrl:0` sets the bit, as `bound_ctrl:1` does.
    BOUND_CTRL_ZERO_SETS "6-10";
    /// The VCC of a carry need not be written out.
    OPTIONAL_CARRY "10+";
    NULL_FOR_OFF "11+";

    // Wait counters.
    /// Vector stores have a counter of their own (RDNA2 ISA 4.4).
    STORE_COUNTER "10+";
    /// So do samples, BVH reads, and scalar memory with messages (RDNA4 ISA 5.7.1).
    SPLIT_COUNTERS "12";
    /// EXP_CNT also counts the data of vector stores, for which the S_WAITCNT of Vega ISA 12.5
    /// still names it.
    STORE_DATA_COUNTER "6";
    /// Each half of a flat access is counted in order with its like (RDNA3 ISA 11.1.1).
    ORDERED_FLAT_COUNTS "10+";
    /// Samples, BVH reads and other loads write their results in no order with each other (RDNA2 ISA
    /// 4.4, RDNA3 ISA 5.6).
    VMEM_RETURN_TYPES "10+";
    /// LLVM pull request 141726.
    MSAA_LOAD_IS_SAMPLE "10+";
    /// LLVM pull request 127991 and issue 139880.
    POINT_SAMPLE_ACCELERATION "gfx1150 gfx1151 gfx1152";
    /// A load of 16 bits can disturb the other half (LLVM pull requests 157795 and 165587).
    D16_WRITES_VGPR32 "11+";
    /// Global memory has instructions of its own, besides the flat ones.
    GLOBAL_INSTRUCTIONS "9+";
}

impl Chip {
    /// [`crate::Isa::has`] is quicker.
    pub fn has(&self, features: Features) -> bool {
        OWNERS.iter().all(|&(feature, chips)| !features.contains(feature) || self.is_among(chips))
    }

    pub(crate) fn features(&self) -> Features {
        Features::all().iter().filter(|&feature| self.has(feature)).collect()
    }
}
