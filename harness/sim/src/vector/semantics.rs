//! What an opcode computes in one lane, found by its name.

use wavediff_isa::Chip;

use super::integer::Variant;
use super::kernel::Kernel;
use super::{condition, float, fp8, integer};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Denormals {
    ByMode,
    Flushed,
    Kept,
}

impl Denormals {
    #[inline(always)]
    pub fn are_flushed(self, mode_flushes: bool) -> bool {
        self == Denormals::Flushed || self == Denormals::ByMode && mode_flushes
    }
}

pub struct Semantics {
    pub kernel: Kernel,
    pub inputs: Denormals,
    pub results: Denormals,
}

impl Semantics {
    pub fn new(kernel: Kernel, denormals: Denormals) -> Semantics {
        Semantics { kernel, inputs: denormals, results: denormals }
    }

    /// `name` lacks the prefixes `v_`, `s_`, `dual_` and `pk_`.
    pub fn of(name: &str, chip: &Chip, variant: Variant) -> Option<Semantics> {
        let integer = || Some(Semantics::new(integer::kernel(name, variant)?, Denormals::Kept));
        condition::semantics(name)
            .or_else(integer)
            .or_else(|| float::semantics(name, chip))
            .or_else(|| fp8::semantics(name, chip))
    }
}
