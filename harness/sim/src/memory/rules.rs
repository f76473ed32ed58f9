//! What a wave's addresses must obey, and where its scratch memory lies.

use super::Segment;
use crate::error::{Fault, Violation};
use crate::operand::ones;

/// The bytes of global memory that are set aside for the scratch of each wave.
pub const SCRATCH_SPAN: u64 = 1 << 26;

/// `SH_HIDDEN_PRIVATE_BASE_VIMID`, from which GFX7 and GFX8 count FLAT_SCRATCH.
pub const HIDDEN_PRIVATE_BASE: u64 = 0x4000_e000_0000;

/// A way in which the hardware does not just add the parts of an address. If wrong code is right
/// without one, the compiler has overlooked it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AddressQuirk {
    /// A scalar access ignores the low bits of each part, and not of their sum.
    ScalarParts,
    /// A flat access chooses its aperture before it adds its offset.
    FlatAperture,
}

impl AddressQuirk {
    pub const ALL: [AddressQuirk; 2] = [AddressQuirk::ScalarParts, AddressQuirk::FlatAperture];

    /// As a signature names it.
    pub fn name(self) -> &'static str {
        match self {
            AddressQuirk::ScalarParts => "unaligned-scalar-address-parts",
            AddressQuirk::FlatAperture => "flat-base-outside-aperture",
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct AddressRules {
    /// Whether an address that the manuals forbid ends the run. Otherwise it is used as it is.
    pub are_enforced: bool,
    /// Whether `SH_MEM_CONFIG.alignment_mode` is UNALIGNED, and not DWORD.
    pub allows_unaligned: bool,
    /// With ECC, a D16 load clears the other half of its register (CDNA3 ISA 9.1.6).
    pub has_ecc: bool,
    pub waived: Option<AddressQuirk>,
    /// Where a launch put the wave's scratch in global memory. The mapped scratch and LDS are then
    /// those that the code declares.
    pub(crate) scratch_base: Option<u64>,
}

impl Default for AddressRules {
    fn default() -> AddressRules {
        AddressRules {
            are_enforced: true,
            allows_unaligned: true,
            has_ecc: false,
            waived: None,
            scratch_base: None,
        }
    }
}

impl AddressRules {
    #[inline]
    pub(super) fn require(&self, holds: bool, violation: Violation) -> Result<(), Violation> {
        if holds || !self.are_enforced { Ok(()) } else { Err(violation) }
    }

    /// Undoes the interleaving of lanes for a global address that lies in the wave's scratch.
    #[inline]
    pub(super) fn resolve(&self, address: u64, lanes: u64) -> (Segment, u64) {
        match self.scratch_base.map(|base| address.wrapping_sub(base)) {
            Some(at @ ..SCRATCH_SPAN) => {
                let (word, lane) = ((at / 4) >> lanes.trailing_zeros(), (at / 4) & (lanes - 1));
                (Segment::Scratch, lane << 32 | (4 * word + at % 4))
            }
            _ => (Segment::Global, address),
        }
    }

    /// After a launch, to leave the mapped scratch or LDS is to use what was not declared.
    #[cold]
    pub(super) fn explain(&self, fault: Fault) -> Fault {
        match fault {
            Fault::Unmapped { segment, address } | Fault::ReadOnly { segment, address }
                if segment != Segment::Global && self.scratch_base.is_some() =>
            {
                Violation::UndeclaredMemory { segment, offset: address & ones(32) }.into()
            }
            _ => fault,
        }
    }
}
