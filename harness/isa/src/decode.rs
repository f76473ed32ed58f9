//! Finds the form of a run of bytes.

use std::sync::OnceLock;

use arrayvec::ArrayVec;
use thiserror::Error;

use crate::bits::{Bits, Words};
use crate::form::{Encoding, Form};
use crate::instruction::Instruction;
use crate::isa::Isa;
use crate::table::Opcode;

#[derive(Clone, Copy, Debug, Error, PartialEq, Eq)]
pub enum DecodeError {
    #[error("the input ends inside an instruction")]
    Truncated {
        /// The form, if there were enough bytes to tell.
        form: Option<&'static Form>,
        /// Whether all is there but some of the literal.
        in_literal: bool,
    },
    #[error("no encoding starts with these bits")]
    UnknownEncoding,
    #[error("{} has no opcode {}", .0.name(), .1)]
    UnknownOpcode(Encoding, u32),
    #[error("no form of {} has these bits", .0)]
    UnknownForm(&'static str),
}

struct Slot {
    opcode: &'static Opcode,
    /// Those with more identifying bits come first, as they are special cases of the others.
    forms: OnceLock<Vec<Candidate>>,
}

/// A form with a copy of its identifying bits, so that trying it touches no other memory.
struct Candidate {
    mask: [u32; 3],
    value: [u32; 3],
    form: &'static Form,
}

impl Candidate {
    fn new(form: &'static Form) -> Candidate {
        let mask = std::array::from_fn(|i| form.identifying[i]);
        Candidate { mask, value: std::array::from_fn(|i| form.template[i]), form }
    }

    fn fits(&self, words: &Words) -> bool {
        (0..3).fold(0, |misfit, i| misfit | (words[i] ^ self.value[i]) & self.mask[i]) == 0
    }
}

struct Space {
    encoding: Encoding,
    mask: u32,
    identifier: u32,
    /// How many bits the mask has.
    specificity: u32,
    number: Bits,
    slots: Vec<Option<Slot>>,
}

pub(crate) struct Decoder {
    spaces: Vec<Space>,
    /// For each value of the top nine bits, the spaces that it may belong to.
    candidates: Vec<ArrayVec<u8, 12>>,
}

impl Decoder {
    pub fn new(isa: &'static Isa) -> Decoder {
        let mut spaces: Vec<Space> = Vec::new();
        for opcode in isa.opcodes() {
            for (encoding, number) in opcode.numbers().filter(|(e, _)| *e != Encoding::VopdY) {
                let known = spaces.iter().position(|space| space.encoding == encoding);
                let index = known.unwrap_or_else(|| {
                    spaces.push(Space::new(isa, encoding));
                    spaces.len() - 1
                });
                let slot = Slot { opcode, forms: OnceLock::new() };
                if let Some(other) = spaces[index].slots[number as usize].replace(slot) {
                    let (first, second) = (other.opcode.name, opcode.name);
                    panic!("{first} and {second} are both {} opcode {number}", encoding.name());
                }
            }
        }
        spaces.sort_by_key(|space| std::cmp::Reverse(space.specificity));
        let candidates = (0..512u32).map(|top| {
            let fits = |space: &Space| ((top << 23) ^ space.identifier) & space.mask < 1 << 23;
            (0..spaces.len() as u8).filter(|&index| fits(&spaces[usize::from(index)])).collect()
        });
        Decoder { candidates: candidates.collect(), spaces }
    }
}

impl Space {
    fn new(isa: &Isa, encoding: Encoding) -> Space {
        let layout = isa.layout(encoding.name()).expect("a layout for each encoding");
        let (mask, identifier) = crate::forms::identifier(layout);
        let number = crate::forms::opcode_bits(layout);
        let slots = (0..=number.max()).map(|_| None).collect();
        Space { encoding, mask, identifier, specificity: mask.count_ones(), number, slots }
    }
}

impl Isa {
    /// Decodes the instruction that `bytes` starts with, legal or not.
    #[inline]
    pub fn decode(&'static self, bytes: &[u8]) -> Result<Instruction, DecodeError> {
        let mut padded = [0; 20];
        let source = bytes.first_chunk::<20>().unwrap_or_else(|| {
            padded[..bytes.len()].copy_from_slice(bytes);
            &padded
        });
        let (chunks, _) = source.as_chunks();
        let words: Words = std::array::from_fn(|i| u32::from_le_bytes(chunks[i]));
        if bytes.len() < 4 {
            return Err(DecodeError::Truncated { form: None, in_literal: false });
        }
        let form = self.find_form(&words)?;
        let instruction = Instruction::new(form, words);
        if instruction.size() > bytes.len() {
            let in_literal = bytes.len() >= 4 * usize::from(form.words);
            return Err(DecodeError::Truncated { form: Some(form), in_literal });
        }
        Ok(instruction)
    }

    fn find_form(&'static self, words: &Words) -> Result<&'static Form, DecodeError> {
        let decoder = self.decoder();
        let mut error = DecodeError::UnknownEncoding;
        let mut longest_match = 0;
        for &index in &decoder.candidates[(words[0] >> 23) as usize] {
            let space = &decoder.spaces[usize::from(index)];
            // Only encodings that share their identifier, as MFMA and VOP3P do, get a second try.
            if words[0] & space.mask != space.identifier || space.specificity < longest_match {
                continue;
            }
            longest_match = space.specificity.min(9);
            let number = space.number.get(words);
            let Some(slot) = &space.slots[number as usize] else {
                error = DecodeError::UnknownOpcode(space.encoding, number);
                continue;
            };
            let forms = slot.forms.get_or_init(|| {
                let forms = self.forms_of(slot.opcode).iter();
                let mut forms: Vec<_> = forms.filter(|f| f.encoding == space.encoding).collect();
                forms.sort_by_key(|form| {
                    std::cmp::Reverse(form.identifying.iter().map(|w| w.count_ones()).sum::<u32>())
                });
                forms.into_iter().map(Candidate::new).collect()
            });
            match forms.iter().find(|candidate| candidate.fits(words)) {
                Some(candidate) => return Ok(candidate.form),
                None => error = DecodeError::UnknownForm(slot.opcode.name),
            }
        }
        Err(error)
    }
}
