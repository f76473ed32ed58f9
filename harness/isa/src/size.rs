//! How many registers an operand takes. For memory and matrix operands, modifiers decide.

use arrayvec::ArrayVec;

use crate::bits::{Field, Words};
use crate::features::Features;
use crate::form::Form;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Size {
    Fixed(u8),
    /// `base` registers, and `each` more for every flag that is set. No registers is `off`.
    Flagged {
        base: u8,
        flags: [(Field, u8); 3],
    },
    ImageData(ImageData),
    ImageAddress,
    /// A matrix whose element format is in this field.
    Matrix(Field),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ImageData {
    pub(crate) dmask: Field,
    /// A gather returns four texels, whatever the mask.
    pub(crate) is_gather: bool,
    /// Absent where 16-bit data is not packed.
    pub(crate) d16: Field,
    pub(crate) tfe: Field,
}

/// What the address of an image opcode consists of (RDNA2 ISA 8.2.3 to 8.2.5).
#[derive(Clone, Debug, Default)]
pub(crate) struct ImageAddress {
    pub dim: Field,
    pub a16: Field,
    /// Offset, bias and z-compare take a register each.
    pub extras: u8,
    pub has_gradients: bool,
    pub has_packed_gradients: bool,
    pub has_coordinates: bool,
    pub has_level: bool,
    /// For ray tracing, the register groups without and with `a16`.
    pub ray: Option<[&'static [u8]; 2]>,
}

impl Size {
    /// The number of registers. Before GFX10 an image address has no encoded size, and gives its least.
    #[inline]
    pub fn registers(&self, form: &Form, words: &Words) -> u8 {
        match self {
            Size::Fixed(registers) => *registers,
            Size::Flagged { base, flags } => {
                flags.iter().fold(*base, |sum, (flag, each)| sum + each * flag.get(words) as u8)
            }
            Size::ImageData(data) => {
                let texels = if data.is_gather { 4 } else { data.dmask.get(words).count_ones() };
                let texels = texels.max(1).div_ceil(1 + data.d16.get(words));
                (texels + data.tfe.get(words)) as u8
            }
            // There is no register tuple of 13 to 15.
            Size::ImageAddress => match form.shortcuts.image.registers(words) {
                13.. => 16,
                registers => registers,
            },
            Size::Matrix(format) => match format.get(words) {
                2 | 3 => 6,
                4 => 4,
                _ => 8,
            },
        }
    }
}

impl ImageAddress {
    pub fn registers(&self, words: &Words) -> u8 {
        let a16 = self.a16.get(words) as u8;
        if let Some(ray) = self.ray {
            return ray[usize::from(a16)].iter().sum();
        }
        const COORDINATES: [u8; 8] = [1, 2, 3, 3, 2, 3, 3, 4];
        const GRADIENTS: [u8; 8] = [1, 2, 3, 2, 1, 2, 2, 2];
        let dim = self.dim.get(words) as usize;
        let body = COORDINATES[dim] * u8::from(self.has_coordinates) + u8::from(self.has_level);
        let gradients = GRADIENTS[dim].div_ceil(1 + u8::from(self.has_packed_gradients));
        self.extras + 2 * gradients * u8::from(self.has_gradients) + body.div_ceil(1 + a16)
    }
}

impl Form {
    /// The size of each entry of an address list with room for `fields` of them. From GFX11 on,
    /// the last entry holds all that are left over.
    pub fn address_groups(&self, words: &Words, fields: usize) -> ArrayVec<u8, 16> {
        let image = &self.shortcuts.image;
        let is_grouped = self.isa.has(Features::PARTIAL_NSA);
        if let Some(ray) = image.ray.filter(|_| is_grouped) {
            return ray[image.a16.get(words) as usize].iter().copied().collect();
        }
        let registers = usize::from(image.registers(words));
        let entries = if is_grouped { registers.min(fields) } else { registers };
        let last = (registers - entries + 1) as u8;
        (1..=entries).map(|entry| if entry == entries { last } else { 1 }).collect()
    }
}
