//! The words by which rules pick instructions and operands. `rules/*.txt` writes them in lower
//! case, with hyphens.

macro_rules! flags {
    ($(#[doc = $about:literal])* $name:ident: $bits:ty { $($(#[doc = $doc:literal])* $flag:ident)+ }) => {
        const _: () = {
            #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
            enum Bit { $($flag),+ }

            bitflags::bitflags! {
                impl $name: $bits { $($(#[doc = $doc])* const $flag = 1 << Bit::$flag as u32;)+ }
            }
        };

        $(#[doc = $about])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
        pub struct $name($bits);
    };
}

flags! {
    /// What an instruction is. The bits from [`FIRST_OPCODE_SET`] on are the table's opcode sets.
    Class: u128 {
        SALU CONTROL MESSAGE SMEM
        /// With the next three.
        VALU TRANS DOT MATRIX
        /// With the next four.
        VMEM FLAT SCRATCH BUFFER IMAGE
        LDS GDS LDS_DIRECT EXPORT
        LOAD STORE ATOMIC SAMPLE BVH WRITE_BACK INVALIDATE
        /// A vector memory instruction whose data is in LDS.
        USES_LDS
        /// An access with the cache bits of a scope above the wave.
        COHERENT
        /// On GFX12.
        SYSTEM_SCOPE_STORE
        MSAA_LOAD
        /// A sample that needs no filtering if its sampler says so.
        POINT_SAMPLE
        BRANCH CALL RETURN END BARRIER BARRIER_IS_FIRST
        DPP NSA
        /// SDWA or `op_sel` puts the result into a part of its register.
        MOVES_RESULT
        /// A buffer access with an offset in a scalar register.
        SGPR_OFFSET
        /// Its result overlaps a source other than SRC2.
        OVERWRITES_SOURCE
        /// A scalar load that is not aligned to its size, and so may lie in two pages.
        UNALIGNED
        /// An `s_clause` of more than 32 instructions, and one of 64.
        LONG_CLAUSE FULL_CLAUSE
        /// A 64-bit shift by the highest VGPR that the function has, if that ends a block of 8.
        SHIFTS_BY_LAST
        DEALLOC_VGPRS SETS_VSKIP OFFSET_3F PRIORITY_0
        /// It waits for a memory counter.
        WAITS
        /// It waits until this counter is 0.
        LOAD_0 STORE_0 DS_0 VA_VDST_0 VM_VSRC_0 SA_SDST_0 VA_SDST_0 VA_VCC_0
    }
}

pub const FIRST_OPCODE_SET: u32 = 64;

pub const HALVES: Usage = Usage::LOW_HALF.union(Usage::HIGH_HALF);

flags! {
    /// What a run of registers is to an instruction.
    Usage: u32 {
        READ WRITE
        /// Any numbered scalar register, or FLAT_SCRATCH.
        SGPR VCC EXEC M0 VGPR AGPR
        /// What `s_getreg` and `s_setreg` name, with the next two.
        HWREG MODE TRAPSTS
        LOW_HALF HIGH_HALF
        /// The role. `SRC2` is also an accumulator that is the destination, and not the index of a
        /// sparse matrix.
        SRC0 SRC2
        DATA LANE_MASK LANE_SELECT ZERO_FLAG
        /// No operand names it.
        IMPLICIT
        /// More than 64 bits.
        WIDE
        /// The registers of a callee, or at a return those of the caller, which may read any.
        UNKNOWN
        /// The very registers of the step before.
        SAME_REGISTERS
        /// The same, in an instruction with as many passes.
        EXACT
        /// In an instruction with the opcode of the step before.
        SAME_OPCODE
        /// It shares a half of its register with a result of the step before.
        SAME_HALF
    }
}
