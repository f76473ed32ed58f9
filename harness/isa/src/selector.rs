//! Selectors: the numbers by which an operand field names a register or a constant.
//!
//! 0 to 511 are the hardware's 9-bit source codes. 512 to 767 stand for the accumulation registers.

use crate::features::Features;
use crate::target::Target;

pub const VCC: u16 = 106;
pub const EXEC: u16 = 126;
pub const ZERO: u16 = 128;
pub const DPP8: u16 = 233;
pub const FIRST_FLOAT: u16 = 240;
pub const INVERSE_TWO_PI: u16 = 248;
pub const SDWA: u16 = 249;
pub const DPP16: u16 = 250;
pub const VCCZ: u16 = 251;
pub const EXECZ: u16 = 252;
pub const SCC: u16 = 253;
pub const LDS_DIRECT: u16 = 254;
pub const LITERAL_64: u16 = 254;
pub const LITERAL: u16 = 255;
pub const VGPR: u16 = 256;
pub const AGPR: u16 = 512;
pub const END: u16 = 768;
/// The MODE register, which no operand can name. Only effects use this and the next two numbers.
pub const MODE: u16 = END;
/// The FLAT_SCRATCH pair, on chips where no operand can name it.
pub const FLAT_SCRATCH: u16 = END + 1;
/// Every register in an instruction's effects is below this.
pub const EFFECTS_END: u16 = END + 3;

/// What a selector stands for on one chip.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Sgpr,
    Ttmp,
    Vcc,
    Exec,
    /// `flat_scratch`, `xnack_mask`, `tba` and `tma`.
    SpecialPair,
    M0,
    Null,
    InlineInteger,
    InlineFloat,
    Aperture,
    /// `src_scc`, `src_vccz` and the like.
    Status,
    LdsDirect,
    Literal,
    Reserved,
    Vgpr,
    Agpr,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Kind::Sgpr => "sgpr",
            Kind::Ttmp => "ttmp",
            Kind::Vcc => "vcc",
            Kind::Exec => "exec",
            Kind::SpecialPair => "special-register",
            Kind::M0 => "m0",
            Kind::Null => "null",
            Kind::InlineInteger => "inline-integer",
            Kind::InlineFloat => "inline-float",
            Kind::Aperture => "aperture",
            Kind::Status => "status-source",
            Kind::LdsDirect => "lds-direct",
            Kind::Literal => "literal",
            Kind::Reserved => "reserved",
            Kind::Vgpr => "vgpr",
            Kind::Agpr => "agpr",
        }
    }

    pub fn is_constant(self) -> bool {
        matches!(self, Kind::InlineInteger | Kind::InlineFloat | Kind::Literal)
    }

    pub fn is_vector(self) -> bool {
        matches!(self, Kind::Vgpr | Kind::Agpr)
    }

    /// Whether one spelling serves operands of every size.
    pub fn is_sizeless(self) -> bool {
        self.is_constant() || matches!(self, Kind::Null | Kind::Aperture | Kind::Status)
    }
}

/// A register with a name of its own. A pair is also named by halves, with `_lo` and `_hi`.
pub(crate) struct Named {
    pub name: &'static str,
    pub selector: u16,
    pub kind: Kind,
    chips: &'static str,
}

impl Named {
    pub fn is_pair(&self) -> bool {
        matches!(self.kind, Kind::Vcc | Kind::Exec | Kind::SpecialPair)
    }
}

const fn named(name: &'static str, selector: u16, kind: Kind, chips: &'static str) -> Named {
    Named { name, selector, kind, chips }
}

/// From the "Scalar Operands" table of each ISA manual, and AMD's headers for GFX6 to GFX8.
pub(crate) static NAMED: [Named; 20] = [
    named("vcc", VCC, Kind::Vcc, "6+"),
    named("exec", EXEC, Kind::Exec, "6+"),
    named("m0", 124, Kind::M0, "6-10"),
    named("m0", 125, Kind::M0, "11+"),
    named("null", 125, Kind::Null, "10"),
    named("null", 124, Kind::Null, "11+"),
    named("flat_scratch", 104, Kind::SpecialPair, "7"),
    named("flat_scratch", 102, Kind::SpecialPair, "8-9"),
    named("xnack_mask", 104, Kind::SpecialPair, "gfx801 gfx810 9"),
    named("tba", 108, Kind::SpecialPair, "6-8"),
    named("tma", 110, Kind::SpecialPair, "6-8"),
    named("src_shared_base", 235, Kind::Aperture, "9+"),
    named("src_shared_limit", 236, Kind::Aperture, "9+"),
    named("src_private_base", 237, Kind::Aperture, "9+"),
    named("src_private_limit", 238, Kind::Aperture, "9+"),
    named("src_pops_exiting_wave_id", 239, Kind::Status, "9-10"),
    named("src_vccz", VCCZ, Kind::Status, "6-10"),
    named("src_execz", EXECZ, Kind::Status, "6-10"),
    named("src_scc", SCC, Kind::Status, "6+"),
    named("src_lds_direct", LDS_DIRECT, Kind::LdsDirect, "6-10 !cdna2 !cdna3 !cdna4"),
];

/// The selectors of one target.
pub struct Selectors {
    kinds: [Kind; END as usize],
    pub(crate) named: Vec<&'static Named>,
    pub sgprs: u16,
    pub first_ttmp: u16,
    pub m0: u16,
    pub null: Option<u16>,
    pub flat_scratch: u16,
}

impl Selectors {
    pub(crate) fn new(target: Target, features: Features) -> Selectors {
        let sgprs = target.chip.choose(&[("6-7", 104), ("8-9", 102), ("10+", 106)]);
        let first_ttmp = target.chip.choose(&[("6-8", 112), ("9+", 108)]);
        let has_agprs = target.chip.has(Features::AGPRS);
        let mut kinds = std::array::from_fn(|selector| match selector as u16 {
            s if s < sgprs => Kind::Sgpr,
            s if (first_ttmp..124).contains(&s) => Kind::Ttmp,
            ZERO..=208 => Kind::InlineInteger,
            FIRST_FLOAT..INVERSE_TWO_PI => Kind::InlineFloat,
            INVERSE_TWO_PI if target.chip.has(Features::INVERSE_TWO_PI) => Kind::InlineFloat,
            LITERAL => Kind::Literal,
            LITERAL_64 if features.contains(Features::LITERAL_64) => Kind::Literal,
            VGPR..AGPR => Kind::Vgpr,
            AGPR.. if has_agprs => Kind::Agpr,
            _ => Kind::Reserved,
        });
        let exists = |n: &&Named| target.chip.is_among(n.chips);
        let named: Vec<_> = NAMED.iter().filter(exists).collect();
        for register in &named {
            let first = usize::from(register.selector);
            kinds[first..=first + usize::from(register.is_pair())].fill(register.kind);
        }
        let find = |kind| named.iter().find(|n| n.kind == kind).map(|n| n.selector);
        let (m0, null) = (find(Kind::M0).expect("every chip has m0"), find(Kind::Null));
        let flat_scratch = named.iter().find(|n| n.name == "flat_scratch");
        let flat_scratch = flat_scratch.map_or(FLAT_SCRATCH, |n| n.selector);
        Selectors { kinds, named, sgprs, first_ttmp, m0, null, flat_scratch }
    }

    #[inline]
    pub fn kind(&self, selector: u16) -> Kind {
        self.kinds.get(usize::from(selector)).copied().unwrap_or(Kind::Reserved)
    }

    /// The register file of a numbered register: its prefix, first selector and size.
    pub fn file(&self, kind: Kind) -> Option<(&'static str, u16, u16)> {
        match kind {
            Kind::Sgpr => Some(("s", 0, self.sgprs)),
            Kind::Ttmp => Some(("ttmp", self.first_ttmp, 124 - self.first_ttmp)),
            Kind::Vgpr => Some(("v", VGPR, 256)),
            Kind::Agpr => Some(("a", AGPR, 256)),
            _ => None,
        }
    }
}

/// The selectors that an operand allows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Class([u64; 12]);

impl Class {
    pub const VGPRS: Class = Class([0, 0, 0, 0, !0, !0, !0, !0, 0, 0, 0, 0]);
    pub const AGPRS: Class = Class([0, 0, 0, 0, 0, 0, 0, 0, !0, !0, !0, !0]);

    pub fn of(selectors: impl IntoIterator<Item = u16>) -> Class {
        selectors.into_iter().fold(Class::default(), |class, s| class.with(s, true))
    }

    #[inline]
    pub fn has(&self, selector: u16) -> bool {
        self.0.get(usize::from(selector / 64)).is_some_and(|word| word >> (selector % 64) & 1 != 0)
    }

    pub fn with(mut self, selector: u16, allowed: bool) -> Class {
        let word = &mut self.0[usize::from(selector / 64)];
        *word = *word & !(1 << (selector % 64)) | u64::from(allowed) << (selector % 64);
        self
    }

    pub fn or(self, other: Class) -> Class {
        Class(std::array::from_fn(|i| self.0[i] | other.0[i]))
    }

    pub fn and(self, other: Class) -> Class {
        Class(std::array::from_fn(|i| self.0[i] & other.0[i]))
    }
}
