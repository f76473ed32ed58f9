//! One scalar at run time, with how much of it LLVM IR defines.

use crate::Scalar;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Certainty {
    Exact,
    /// A NaN of any sign and payload. It may be signalling only if `bits` is.
    AnyNan,
    /// Zero of either sign.
    AnyZero,
    /// Any bits at all: poison, undef, frozen poison, or what depends on a choice left to the
    /// compiler. Treating these alike can miss a bug, but never invents one.
    Poison,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Cell {
    /// Zero above the type's width.
    pub bits: u64,
    pub certainty: Certainty,
}

impl Cell {
    pub const POISON: Self = Self { bits: 0, certainty: Certainty::Poison };
    pub const ANY_ZERO: Self = Self { bits: 0, certainty: Certainty::AnyZero };

    pub const fn exact(bits: u64) -> Self {
        Self { bits, certainty: Certainty::Exact }
    }

    /// The bits, if no others are allowed.
    pub fn known(self) -> Option<u64> {
        (self.certainty == Certainty::Exact).then_some(self.bits)
    }

    pub fn is_poison(self) -> bool {
        self.certainty == Certainty::Poison
    }

    /// Whether compiled code may give `actual`. All NaNs count as equal, and bits above the
    /// type's width are ignored.
    pub fn admits(self, scalar: Scalar, actual: u64) -> bool {
        let actual = actual & scalar.mask();
        match self.certainty {
            Certainty::Poison => true,
            Certainty::AnyZero => actual & !scalar.sign_bit() == 0,
            _ => actual == self.bits || scalar.is_nan(actual) && scalar.is_nan(self.bits),
        }
    }

    /// For people: `0xff80 (-128)`, `0x3c00 (1.0)`, `any NaN`.
    pub fn describe(self, scalar: Scalar) -> String {
        let bits = self.bits;
        match self.certainty {
            Certainty::Poison => "poison".into(),
            Certainty::AnyNan => "any NaN".into(),
            Certainty::AnyZero => "either zero".into(),
            _ if scalar.is_float() => format!("{bits:#x} ({:?})", scalar.to_f64(bits)),
            _ if bits < 10 => bits.to_string(),
            _ => format!("{bits:#x} ({})", scalar.signed(bits)),
        }
    }
}
