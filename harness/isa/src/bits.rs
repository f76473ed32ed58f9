//! Bit fields of an instruction.

use arrayvec::ArrayVec;

/// Room for the longest instruction, an image with three words of addresses.
pub type Words = [u32; 5];

/// A run of bits within one word. The default has no bits: it reads as 0 and ignores writes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Field {
    mask: u32,
    word: u8,
    shift: u8,
}

impl Field {
    pub const NONE: Field = Field { mask: 0, word: 0, shift: 0 };

    pub const fn new(lsb: u32, width: u32) -> Field {
        let mask = ((1u64 << width) - 1) as u32;
        Field { mask, word: (lsb / 32) as u8, shift: (lsb % 32) as u8 }
    }

    pub fn exists(self) -> bool {
        self.mask != 0
    }

    pub fn lsb(self) -> u32 {
        32 * u32::from(self.word) + u32::from(self.shift)
    }

    pub fn width(self) -> u32 {
        self.mask.trailing_ones()
    }

    pub fn max(self) -> u32 {
        self.mask
    }

    /// The bit at `index`, or no field if this one is too short.
    pub fn bit(self, index: u32) -> Field {
        if index < self.width() { Field::new(self.lsb() + index, 1) } else { Field::NONE }
    }

    /// The lowest `width` bits.
    pub fn low(self, width: u32) -> Field {
        Field::new(self.lsb(), width.min(self.width()))
    }

    pub fn moved_by_words(self, words: u8) -> Field {
        Field { word: self.word + words, ..self }
    }

    #[inline]
    pub fn get(self, words: &[u32]) -> u32 {
        (words[usize::from(self.word)] >> self.shift) & self.mask
    }

    #[inline]
    pub fn is_set(self, words: &[u32]) -> bool {
        self.get(words) != 0
    }

    #[inline]
    pub fn set(self, words: &mut [u32], value: u32) {
        let word = &mut words[usize::from(self.word)];
        *word = (*word & !(self.mask << self.shift)) | ((value & self.mask) << self.shift);
    }
}

/// Fields read as one number, lowest bits first.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Bits(ArrayVec<Field, 4>);

impl Bits {
    pub fn of(fields: impl IntoIterator<Item = Field>) -> Bits {
        Bits(fields.into_iter().filter(|field| field.exists()).collect())
    }

    pub fn width(&self) -> u32 {
        self.0.iter().map(|field| field.width()).sum()
    }

    pub fn max(&self) -> u32 {
        ((1u64 << self.width()) - 1) as u32
    }

    #[inline]
    pub fn get(&self, words: &[u32]) -> u32 {
        match self.0.as_slice() {
            [only] => only.get(words),
            fields => fields.iter().rfold(0, |high, f| (high << f.width()) | f.get(words)),
        }
    }

    pub fn set(&self, words: &mut [u32], mut value: u32) {
        for field in &self.0 {
            field.set(words, value);
            value = value.unbounded_shr(field.width());
        }
    }
}

impl From<Field> for Bits {
    fn from(field: Field) -> Bits {
        Bits::of([field])
    }
}
