//! The MODE register (RDNA2 ISA 3.5).

use rustc_apfloat::Round;
use wavediff_isa::{Features, Isa};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Mode(pub u32);

impl Mode {
    /// What graphics shaders run with: round to nearest, denormals kept, IEEE mode off.
    pub const SHADER: Mode = Mode(Mode::DENORMALS | Mode::DX10_CLAMP);

    pub const ROUNDING: u32 = 0xf;
    pub const DENORMALS: u32 = 0xf0;
    pub const DX10_CLAMP: u32 = 1 << 8;
    pub const IEEE: u32 = 1 << 9;
    pub const HALF_SATURATES: u32 = 1 << 23;
    pub const INDEXING: u32 = 1 << 27;

    /// `float_mode` has the rounding and denormal bits. GFX12 has neither of the other two.
    pub fn new(isa: &Isa, float_mode: u32, dx10_clamp: bool, ieee: bool) -> Mode {
        let flags = (Mode::DX10_CLAMP * u32::from(dx10_clamp)) | (Mode::IEEE * u32::from(ieee));
        Mode(float_mode & 0xff | if isa.has(Features::IEEE_MODE) { flags } else { 0 })
    }

    #[inline]
    pub fn has(self, flag: u32) -> bool {
        self.0 & flag != 0
    }

    /// Floats of 32 bits have one pair of bits in each field, and the other sizes share the next.
    #[inline]
    fn for_size(self, bits: u32) -> u32 {
        if bits == 32 { self.0 } else { self.0 >> 2 }
    }

    #[inline]
    pub(crate) fn rounding(self, bits: u32) -> Round {
        match self.for_size(bits) & 3 {
            0 => Round::NearestTiesToEven,
            1 => Round::TowardPositive,
            2 => Round::TowardNegative,
            _ => Round::TowardZero,
        }
    }

    #[inline]
    pub fn flushes_inputs(self, bits: u32) -> bool {
        self.for_size(bits) & 0x10 == 0
    }

    #[inline]
    pub fn flushes_results(self, bits: u32) -> bool {
        self.for_size(bits) & 0x20 == 0
    }
}
