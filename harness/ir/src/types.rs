//! Types and their place in memory. AMDGPU, NVPTX and x86-64 agree on the layout of all of them,
//! except that pointers count as 64 bits wide in every address space.

use std::sync::Arc;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Scalar {
    /// From 1 to 64 bits.
    Int(u32),
    Half,
    Float,
    Double,
    /// Holds the address space.
    Pointer(u32),
}

impl Scalar {
    pub fn bits(self) -> u32 {
        match self {
            Self::Int(bits) => bits,
            Self::Half => 16,
            Self::Float => 32,
            Self::Double | Self::Pointer(_) => 64,
        }
    }

    pub fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits())
    }

    pub fn sign_bit(self) -> u64 {
        1 << (self.bits() - 1)
    }

    pub fn is_int(self) -> bool {
        matches!(self, Self::Int(_))
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::Half | Self::Float | Self::Double)
    }

    pub fn is_pointer(self) -> bool {
        matches!(self, Self::Pointer(_))
    }

    pub fn signed(self, bits: u64) -> i64 {
        let unused = 64 - self.bits();
        (bits << unused) as i64 >> unused
    }

    /// The number that a float's bits stand for.
    pub fn to_f64(self, bits: u64) -> f64 {
        match self {
            Self::Half => half::f16::from_bits(bits as u16).to_f64(),
            Self::Float => f32::from_bits(bits as u32).into(),
            _ => f64::from_bits(bits),
        }
    }

    /// The bits of the float nearest to `value`, with ties to even.
    pub fn round(self, value: f64) -> u64 {
        match self {
            Self::Half => half::f16::from_f32(round_to_odd(value)).to_bits().into(),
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
            Self::Float => 1 << 22,
            _ => 1 << 51,
        }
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

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Type {
    Void,
    Scalar(Scalar),
    Vector(u32, Scalar),
    Array(u32, Arc<Type>),
    Struct(Arc<Struct>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Struct {
    pub fields: Vec<Type>,
    pub is_packed: bool,
    /// The printer declares it at the top of the module, under a name of its own choice.
    pub is_named: bool,
}

/// One scalar inside a type. A value is one `Cell` for each leaf, in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Leaf {
    pub scalar: Scalar,
    /// In bits, as vectors of `i1` are packed.
    pub bit_offset: u64,
}

impl From<Scalar> for Type {
    fn from(scalar: Scalar) -> Self {
        Self::Scalar(scalar)
    }
}

impl Type {
    pub const BOOL: Self = Self::int(1);
    pub const POINTER: Self = Self::Scalar(Scalar::Pointer(0));

    pub const fn int(bits: u32) -> Self {
        Self::Scalar(Scalar::Int(bits))
    }

    pub fn array(length: u32, element: Self) -> Self {
        Self::Array(length, Arc::new(element))
    }

    pub fn structure(fields: Vec<Self>, is_packed: bool) -> Self {
        Self::Struct(Arc::new(Struct { fields, is_packed, is_named: false }))
    }

    /// The type itself if it is a scalar, or the element of a vector.
    pub fn element(&self) -> Option<Scalar> {
        match self {
            Self::Scalar(scalar) | Self::Vector(_, scalar) => Some(*scalar),
            _ => None,
        }
    }

    /// `element`, or a vector of it if this is a vector.
    pub fn with_element(&self, element: Scalar) -> Self {
        match self {
            Self::Vector(length, _) => Self::Vector(*length, element),
            _ => Self::Scalar(element),
        }
    }

    pub fn is_vector(&self) -> bool {
        matches!(self, Self::Vector(..))
    }

    pub fn is_aggregate(&self) -> bool {
        matches!(self, Self::Array(..) | Self::Struct(_))
    }

    /// The width of a scalar or vector, and 0 for other types.
    pub fn bits(&self) -> u32 {
        self.element().map_or(0, |element| element.bits() * self.leaf_count() as u32)
    }

    pub fn leaf_count(&self) -> usize {
        match self {
            Self::Void => 0,
            Self::Scalar(_) => 1,
            Self::Vector(length, _) => *length as usize,
            Self::Array(length, element) => *length as usize * element.leaf_count(),
            Self::Struct(structure) => structure.fields.iter().map(Self::leaf_count).sum(),
        }
    }

    pub fn leaves(&self) -> Vec<Leaf> {
        let mut leaves = Vec::new();
        self.for_each_part(0, &mut |part, offset| {
            let Some(scalar) = part.element() else { return };
            let offsets = (0..part.leaf_count() as u64).map(|at| at * u64::from(scalar.bits()));
            leaves.extend(offsets.map(|bit| Leaf { scalar, bit_offset: 8 * offset + bit }));
        });
        leaves
    }

    /// Visits each scalar and vector inside this type, with `base` plus its offset in bytes.
    pub fn for_each_part(&self, base: u64, visit: &mut impl FnMut(&Self, u64)) {
        if self.element().is_some() {
            visit(self, base);
        }
        for (member, offset) in self.members() {
            member.for_each_part(base + offset, visit);
        }
    }

    /// The fields or elements of an aggregate, with their offsets in bytes.
    pub fn members(&self) -> impl Iterator<Item = (&Self, u64)> {
        let (types, repeats, is_packed) = match self {
            Self::Array(length, element) => (std::slice::from_ref(&**element), *length, false),
            Self::Struct(structure) => (&structure.fields[..], 1, structure.is_packed),
            _ => (&[][..], 0, false),
        };
        (0..repeats).flat_map(move |_| types).scan(0_u64, move |end, member| {
            let (size, alignment) = member.layout();
            let offset = end.next_multiple_of(if is_packed { 1 } else { alignment });
            *end = offset + size;
            Some((member, offset))
        })
    }

    /// The member that the indices of `extractvalue` name, and the number of its first leaf.
    pub fn member(&self, path: &[u32]) -> Option<(&Self, usize)> {
        let Some((&index, rest)) = path.split_first() else { return Some((self, 0)) };
        let (member, _) = self.members().nth(index as usize)?;
        let before: usize = self.members().take(index as usize).map(|m| m.0.leaf_count()).sum();
        member.member(rest).map(|(inner, first)| (inner, before + first))
    }

    /// Where an index of `getelementptr`, other than the first, leads: the type and its offset.
    pub fn step(&self, index: i64) -> (Self, u64) {
        let element = match self {
            Self::Array(_, element) => (**element).clone(),
            Self::Vector(_, element) => (*element).into(),
            _ => {
                let field = self.members().nth(index as usize);
                return field.map_or((Self::Void, 0), |(field, offset)| (field.clone(), offset));
            }
        };
        let offset = element.size().wrapping_mul(index as u64);
        (element, offset)
    }

    pub fn alignment(&self) -> u64 {
        self.layout().1
    }

    /// The bytes from one element of an array to the next.
    pub fn size(&self) -> u64 {
        self.layout().0
    }

    /// The bytes that a store may change.
    pub fn store_size(&self) -> u64 {
        if self.is_aggregate() { self.size() } else { self.bits().div_ceil(8).into() }
    }

    /// For each byte of `size()`, the bits that hold data. Padding has none.
    pub fn data_bits(&self) -> Vec<u8> {
        let mut bytes = vec![0; self.size() as usize];
        for leaf in self.leaves() {
            for bit in leaf.bit_offset..leaf.bit_offset + u64::from(leaf.scalar.bits()) {
                bytes[(bit / 8) as usize] |= 1 << (bit % 8);
            }
        }
        bytes
    }

    fn layout(&self) -> (u64, u64) {
        match self {
            Self::Void => (0, 1),
            Self::Scalar(_) | Self::Vector(..) => {
                let size = self.store_size().next_power_of_two();
                (size, size)
            }
            Self::Array(length, element) => {
                let (size, alignment) = element.layout();
                (u64::from(*length) * size, alignment)
            }
            Self::Struct(structure) => {
                let (mut end, mut widest) = (0_u64, 1);
                for (size, alignment) in structure.fields.iter().map(Self::layout) {
                    let alignment = if structure.is_packed { 1 } else { alignment };
                    end = end.next_multiple_of(alignment) + size;
                    widest = widest.max(alignment);
                }
                (end.next_multiple_of(widest), widest)
            }
        }
    }
}
