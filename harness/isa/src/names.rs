//! The names that the tables give to operands, modifiers and properties of opcodes.

use strum::{AsRefStr, EnumString, IntoStaticStr};

/// An operand, by the name of its field in the longest encoding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, AsRefStr, EnumString, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
#[rustfmt::skip]
pub enum Role {
    Sdst, Ssrc0, Ssrc1, Simm16, Literal,
    Vdst, Src0, Src1, Src2, ScaleSrc0, ScaleSrc1, Attr, Param,
    Vdstx, Srcx0, Vsrcx1, Vdsty, Srcy0, Vsrcy1,
    Sdata, Sbase, Soffset, Offset,
    Addr, Saddr, Data, Data0, Data1, Vdata, Vaddr, Srsrc, Ssamp,
    Tgt, Vsrc0, Vsrc1, Vsrc2, Vsrc3,
}

/// A modifier, by its name in assembly, or its field's where assembly has several.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, AsRefStr, EnumString, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
#[rustfmt::skip]
pub enum Modifier {
    Clamp, Omod, OpSel, OpSelHi, Neg, NegLo, NegHi, ByteSel, Bitop3, High, IndexKey, Cbsz, Abid, Blgp,
    DstSel, DstUnused, Src0Sel, Src1Sel, DppCtrl, Dpp8, RowMask, BankMask, BoundCtrl, Fi,
    WaitExp, WaitVdst, WaitVaVdst, WaitVmVsrc,
    Glc, Slc, Dlc, Scc, Sc0, Sc1, Nt, Nv, Th, Scope,
    Offset, Offset0, Offset1, Gds, Lds, Tfe, Format, Idxen, Offen, Addr64, Swz,
    Dmask, Dim, Unorm, R128, A16, D16, Lwe, Da,
    Done, Compr, Vm, RowEn, Simm16,
}

impl PartialEq<Role> for &str {
    fn eq(&self, role: &Role) -> bool {
        *self == role.as_ref()
    }
}

/// A property of an opcode. The tables write it in lower case, with hyphens.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, AsRefStr, EnumString)]
#[strum(serialize_all = "kebab-case")]
#[rustfmt::skip]
pub enum Tag {
    // Implicit operands.
    ReadsScc, WritesScc, ReadsExec, WritesExec, ReadsM0, WritesM0, ReadsVcc, ReadsPc, WritesPc,
    ReadsFlatScratch, ReadsMemory, WritesMemory, WritesMode,
    /// A vector instruction that runs whatever EXEC holds.
    IgnoresExec,
    /// M0 is added to the number of a register operand.
    Relative,

    // Kinds of instruction.
    Branch, Conditional, EndsProgram, Message, WaveControl, Transcendental, Matrix, Dot,
    Atomic, Sample, Bvh, Invalidate, WriteBack, Prefetch,
    /// An atomic that takes two values and returns one.
    CompareSwap,
    /// Its data goes to LDS, or comes from there, without an `lds` modifier to say so.
    DirectLds,
    /// No wait counter follows it.
    Uncounted,
    /// Its result, or the data that it stores, is this half of a register.
    LowHalf, HighHalf,
    /// Its ADDR operand holds data.
    DataInAddr,
    /// Each source is a 32-bit float or either half of a register.
    Mixed,
}
