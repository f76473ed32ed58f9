//! Types and their place in memory.

use std::sync::Arc;

use crate::Scalar;

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Type {
    Void,
    /// Of the arguments of some intrinsics. It has no leaves.
    Metadata,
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

/// One scalar inside a type, or up to 64 bits of a wider one. A value is one `Cell` for each leaf, in order.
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
    pub const POINTER: Self = Self::Scalar(Scalar::Pointer { space: 0, bits: 64 });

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
        self.element().map_or(0, |element| element.bits() * self.length() as u32)
    }

    /// The number of a vector's elements, and 1 for other types.
    pub fn length(&self) -> usize {
        match self {
            Self::Vector(length, _) => *length as usize,
            _ => 1,
        }
    }

    pub fn leaf_count(&self) -> usize {
        match self {
            Self::Void | Self::Metadata => 0,
            Self::Scalar(scalar) => scalar.leaf_count(),
            Self::Vector(length, element) => *length as usize * element.leaf_count(),
            Self::Array(length, element) => *length as usize * element.leaf_count(),
            Self::Struct(structure) => structure.fields.iter().map(Self::leaf_count).sum(),
        }
    }

    pub fn leaves(&self) -> Vec<Leaf> {
        let mut leaves = Vec::new();
        self.for_each_part(0, &mut |part, offset| {
            let Some(scalar) = part.element() else { return };
            let mut bit_offset = 8 * offset;
            for scalar in (0..part.length()).flat_map(|_| scalar.leaves()) {
                leaves.push(Leaf { scalar, bit_offset });
                bit_offset += u64::from(scalar.bits());
            }
        });
        leaves
    }

    /// Visits each scalar and vector inside this type, with `base` plus its offset in bytes.
    pub fn for_each_part(&self, base: u64, visit: &mut impl FnMut(&Self, u64)) {
        if self.element().is_some() {
            visit(self, base);
        }
        if self.leaf_count() == 0 {
            return;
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
        let (member, before) = match self {
            Self::Array(length, element) if index < *length => {
                (&**element, index as usize * element.leaf_count())
            }
            Self::Struct(structure) => {
                let (before, from) = structure.fields.split_at_checked(index as usize)?;
                (from.first()?, before.iter().map(Self::leaf_count).sum())
            }
            _ => return None,
        };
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
            Self::Void | Self::Metadata => (0, 1),
            Self::Scalar(Scalar::Wide { align, .. }) => {
                (self.store_size().next_multiple_of((*align).into()), (*align).into())
            }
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
