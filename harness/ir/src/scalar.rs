//! Integers, floats and pointers, and what each target makes of them.

/// It decides the sizes of pointers and the alignment of wide integers. llc ignores the data layout
/// that a file states, and so do we.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Target {
    #[default]
    Amdgpu,
    /// With 64-bit pointers.
    Nvptx,
}

/// The numbers of address spaces, from AMDGPUUsage. NVPTX agrees up to `PRIVATE`.
pub mod space {
    pub const FLAT: u32 = 0;
    pub const GLOBAL: u32 = 1;
    pub const REGION: u32 = 2;
    pub const SHARED: u32 = 3;
    pub const CONSTANT: u32 = 4;
    pub const PRIVATE: u32 = 5;
    pub const CONSTANT_32: u32 = 6;
    pub const BUFFER_POINTER: u32 = 7;
    pub const BUFFER_RESOURCE: u32 = 8;
    pub const STRIDED_BUFFER_POINTER: u32 = 9;
}

impl Target {
    pub fn pointer(self, space: u32) -> Scalar {
        let bits = match (self, space) {
            (_, space::CONSTANT_32) => 32,
            (Self::Amdgpu, space::REGION | space::SHARED | space::PRIVATE) => 32,
            (Self::Amdgpu, space::BUFFER_POINTER) => 160,
            (Self::Amdgpu, space::BUFFER_RESOURCE) => 128,
            (Self::Amdgpu, space::STRIDED_BUFFER_POINTER) => 192,
            _ => 64,
        };
        Scalar::Pointer { space, bits }
    }

    pub fn int(self, bits: u32) -> Scalar {
        match self {
            _ if bits <= 64 => Scalar::Int(bits),
            Self::Amdgpu => Scalar::Wide { bits, align: 8 },
            Self::Nvptx => Scalar::Wide { bits, align: 16 },
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Scalar {
    /// From 1 to 64 bits.
    Int(u32),
    /// An integer of more than 64 bits.
    Wide {
        bits: u32,
        align: u32,
    },
    Half,
    BFloat,
    Float,
    Double,
    Pointer {
        space: u32,
        bits: u32,
    },
}

impl Scalar {
    pub fn bits(self) -> u32 {
        match self {
            Self::Int(bits) | Self::Wide { bits, .. } | Self::Pointer { bits, .. } => bits,
            Self::Half | Self::BFloat => 16,
            Self::Float => 32,
            Self::Double => 64,
        }
    }

    /// How many cells hold a value.
    pub fn leaf_count(self) -> usize {
        self.bits().div_ceil(64) as usize
    }

    /// The type itself or, if it is over 64 bits wide, its words from the lowest.
    pub fn leaves(self) -> impl Iterator<Item = Self> + Clone {
        (0..self.bits()).step_by(64).map(move |first| match self.bits() {
            ..=64 => self,
            bits => Self::Int((bits - first).min(64)),
        })
    }

    /// This and what follows speak of the first leaf.
    pub fn mask(self) -> u64 {
        u64::MAX >> 64_u32.saturating_sub(self.bits())
    }

    pub fn sign_bit(self) -> u64 {
        1 << (self.bits().min(64) - 1)
    }

    pub fn is_int(self) -> bool {
        matches!(self, Self::Int(_) | Self::Wide { .. })
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::Half | Self::BFloat | Self::Float | Self::Double)
    }

    pub fn is_pointer(self) -> bool {
        self.space().is_some()
    }

    /// The address space of a pointer.
    pub fn space(self) -> Option<u32> {
        match self {
            Self::Pointer { space, .. } => Some(space),
            _ => None,
        }
    }

    pub fn signed(self, bits: u64) -> i64 {
        let unused = 64_u32.saturating_sub(self.bits());
        (bits << unused) as i64 >> unused
    }

    /// The number that a float's bits stand for.
    pub fn to_f64(self, bits: u64) -> f64 {
        match self {
            Self::Half => half::f16::from_bits(bits as u16).to_f64(),
            Self::BFloat => f32::from_bits((bits as u32) << 16).into(),
            Self::Float => f32::from_bits(bits as u32).into(),
            _ => f64::from_bits(bits),
        }
    }

    /// The bits of the float nearest to `value`, with ties to even.
    pub fn round(self, value: f64) -> u64 {
        match self {
            Self::Half => half::f16::from_f32(round_to_odd(value)).to_bits().into(),
            Self::BFloat => half::bf16::from_f32(round_to_odd(value)).to_bits().into(),
            Self::Float => (value as f32).to_bits().into(),
            _ => value.to_bits(),
        }
    }

    pub fn is_nan(self, bits: u64) -> bool {
        self.is_float() && bits & !self.sign_bit() > self.infinity()
    }

    pub fn is_signalling(self, bits: u64) -> bool {
        self.is_nan(bits) && bits & self.quiet_bit() == 0
    }

    pub fn infinity(self) -> u64 {
        (self.mask() >> 1) & !(2 * self.quiet_bit() - 1)
    }

    /// The highest bit of a float's fraction.
    pub fn quiet_bit(self) -> u64 {
        match self {
            Self::Half => 1 << 9,
            Self::BFloat => 1 << 6,
            Self::Float => 1 << 22,
            _ => 1 << 51,
        }
    }

    /// The significant bits of a float, with the hidden one.
    pub fn precision(self) -> u32 {
        self.quiet_bit().ilog2() + 2
    }

    pub fn least_normal(self) -> f64 {
        self.to_f64(2 * self.quiet_bit())
    }
}

/// Keeps inexactness in the last bit, so that rounding further is as good as rounding once.
fn round_to_odd(value: f64) -> f32 {
    let nearest = value as f32;
    if f64::from(nearest) == value || !nearest.is_finite() {
        return nearest;
    }
    let is_too_large = f64::from(nearest).abs() > value.abs();
    f32::from_bits((nearest.to_bits() - u32::from(is_too_large)) | 1)
}
