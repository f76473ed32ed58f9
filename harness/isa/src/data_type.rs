//! What an operand holds.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Element {
    Bits,
    Signed,
    Unsigned,
    Float,
    BrainFloat,
    /// One bit for each lane.
    Mask,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct DataType {
    pub element: Element,
    pub element_bits: u16,
    pub count: u16,
}

const PREFIXES: [(&str, Element); 5] = [
    ("bf", Element::BrainFloat),
    ("b", Element::Bits),
    ("i", Element::Signed),
    ("u", Element::Unsigned),
    ("f", Element::Float),
];

impl DataType {
    /// Reads the tables' notation: `f32`, `f16x2`, `b128` or `mask`.
    pub(crate) fn parse(text: &str, lanes: usize) -> Option<DataType> {
        if text == "mask" {
            return Some(DataType { element: Element::Mask, element_bits: lanes as u16, count: 1 });
        }
        let (prefix, element) = PREFIXES.iter().find(|(prefix, _)| text.starts_with(prefix))?;
        let size = &text[prefix.len()..];
        let (bits, count) = size.split_once('x').unwrap_or((size, "1"));
        let (element_bits, count) = (bits.parse().ok()?, count.parse().ok()?);
        Some(DataType { element: *element, element_bits, count })
    }

    pub fn bits(self) -> u32 {
        u32::from(self.element_bits) * u32::from(self.count)
    }

    pub fn registers(self) -> u8 {
        self.bits().div_ceil(32) as u8
    }

    /// The type that takes half as many registers, but at least one.
    pub(crate) fn halved(self) -> DataType {
        match (self.registers(), self.count) {
            (1, _) => self,
            (_, 1) => DataType { element_bits: self.element_bits / 2, ..self },
            _ => DataType { count: self.count / 2, ..self },
        }
    }

    pub fn is_float(self) -> bool {
        matches!(self.element, Element::Float | Element::BrainFloat)
    }

    pub fn is_mask(self) -> bool {
        self.element == Element::Mask
    }
}

impl fmt::Display for DataType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match PREFIXES.iter().find(|(_, element)| *element == self.element) {
            None => f.write_str("mask"),
            Some((prefix, _)) if self.count == 1 => write!(f, "{prefix}{}", self.element_bits),
            Some((prefix, _)) => write!(f, "{prefix}{}x{}", self.element_bits, self.count),
        }
    }
}
