//! The names of operands and modifiers.

use strum::{EnumString, IntoStaticStr};

/// An operand, by the name of its field in the longest encoding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, EnumString, IntoStaticStr)]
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

impl Role {
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// 0 for `src0`, and so on.
    pub fn source_index(self) -> Option<u32> {
        [Role::Src0, Role::Src1, Role::Src2].iter().position(|&role| role == self).map(|i| i as u32)
    }

    /// Some scalar instructions only read the register in their destination field.
    pub fn is_destination(self) -> bool {
        matches!(self, Role::Sdst | Role::Vdst | Role::Vdstx | Role::Vdsty)
    }
}

/// A modifier, by its name in assembly, or its field's where assembly has several.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, EnumString, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
#[rustfmt::skip]
pub enum Modifier {
    Clamp, Omod, OpSel, OpSelHi, Neg, NegLo, NegHi, ByteSel, Bitop3, High, IndexKey, Cbsz, Abid, Blgp,
    DstSel, DstUnused, Src0Sel, Src1Sel, DppCtrl, Dpp8, RowMask, BankMask, BoundCtrl, Fi,
    WaitExp, WaitVdst, WaitVaVdst, WaitVmVsrc,
    Glc, Slc, Dlc, Scc, Sc0, Sc1, Nt, Nv, Th, Scope,
    Offset, Offset0, Offset1, Gds, Lds, Tfe, Format, Idxen, Offen, Addr64, Swz,
    Dmask, Dim, Unorm, R128, A16, D16, Lwe, Da,
    Done, Compr, Vm, RowEn,
}

impl Modifier {
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// The modifier, of any chip, whose text starts with `word`.
    pub fn starting_with(word: &str) -> Option<Modifier> {
        match word {
            "mul" | "div" => Some(Modifier::Omod),
            _ if crate::notation::is_dpp_name(word) => Some(Modifier::DppCtrl),
            _ => {
                let named = word.strip_prefix("no").unwrap_or(word).parse().ok();
                named.filter(|named| !matches!(named, Modifier::Omod | Modifier::DppCtrl))
            }
        }
    }
}

/// What an [`crate::Immediate`] is called.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Name {
    Operand(Role),
    Modifier(Modifier),
}

impl Name {
    #[inline]
    pub fn as_str(self) -> &'static str {
        match self {
            Name::Operand(role) => role.name(),
            Name::Modifier(modifier) => modifier.name(),
        }
    }
}

/// A scalar load has its offset as an operand or as a modifier, and one name serves both.
impl From<Role> for Name {
    fn from(role: Role) -> Name {
        if role == Role::Offset { Modifier::Offset.into() } else { Name::Operand(role) }
    }
}

impl From<Modifier> for Name {
    fn from(modifier: Modifier) -> Name {
        Name::Modifier(modifier)
    }
}

impl PartialEq<Modifier> for Name {
    fn eq(&self, modifier: &Modifier) -> bool {
        *self == Name::Modifier(*modifier)
    }
}

impl std::fmt::Display for Name {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(self.as_str())
    }
}
