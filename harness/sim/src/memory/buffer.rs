//! Buffer addressing and range checks (Vega ISA 8.1.5, RDNA3 ISA 9.4), and scalar memory.

use wavediff_isa::{Encoding, Instruction};

use super::access::{Access, Address, Piece};
use super::{Segment, transfer};
use crate::error::Fault;
use crate::operand::{Operands, Place, Uniform, ones};
use crate::program::Lowered;
use crate::wave::Registers;

struct Descriptor {
    bits: u128,
    generation: u8,
}

impl Descriptor {
    fn read(place: Place, registers: &Registers, generation: u8) -> Descriptor {
        let half = |first| u128::from(place.plus(first).number(registers, 0, true));
        Descriptor { bits: half(2) << 64 | half(0), generation }
    }

    fn field(&self, lsb: u32, width: u32) -> u64 {
        (self.bits >> lsb) as u64 & ones(width)
    }

    fn base(&self) -> u64 {
        self.field(0, 48)
    }

    fn stride(&self) -> u64 {
        self.field(48, 14)
    }

    fn records(&self) -> u64 {
        self.field(64, 32)
    }

    fn adds_lane(&self) -> bool {
        self.field(119, 1) != 0
    }

    /// The size of the elements that a swizzled buffer interleaves.
    fn swizzle(&self) -> Option<u64> {
        match self.generation {
            11.. => (self.field(62, 2) != 0).then(|| 2 << self.field(62, 2)),
            _ if self.field(63, 1) == 0 => None,
            9.. => Some(4),
            _ => Some(2 << self.field(115, 2)),
        }
    }

    fn displacement(&self, index: u64, offset: u64) -> u64 {
        let Some(element) = self.swizzle() else { return index * self.stride() + offset };
        let interleave = 8 << self.field(117, 2);
        let group = index / interleave * self.stride() + offset / element * element;
        group * interleave + index % interleave * element + offset % element
    }

    fn holds(&self, index: Option<u64>, offset: u64, scalar_offset: u64, bytes: u64) -> bool {
        let has_record = index.unwrap_or(0) < self.records();
        let is_structured = self.swizzle().is_some() && self.stride() != 0;
        match (self.generation, self.field(124, 2)) {
            (..10, _) if self.adds_lane() => true,
            (..10, _) if index.is_some() && self.stride() != 0 => has_record,
            (..10, _) => offset < self.records(),
            (_, 1) => has_record,
            (_, 2) => self.records() != 0,
            (_, 3) if !is_structured => scalar_offset + offset + bytes <= self.records(),
            _ => has_record && offset + bytes <= self.stride(),
        }
    }
}

pub fn lower_vector(instruction: &Instruction, operation: &str) -> Lowered {
    let transfer = transfer(instruction, operation, ["vdata", "vdata"])?;
    let (resource, vector) = (instruction.place("srsrc")?, instruction.place("vaddr")?);
    let scalar_offset = instruction.place("soffset")?;
    let [has_index, has_offset, is_absolute] =
        ["idxen", "offen", "addr64"].map(|f| instruction.flag(f));
    let (immediate, generation) = (instruction.number("offset"), instruction.generation());
    let locate = move |registers: &Registers, piece: Piece| -> Address {
        let Piece { lane, bytes, .. } = piece;
        let descriptor = Descriptor::read(resource, registers, generation);
        let scalar_offset = u64::from(scalar_offset.word(registers, lane));
        let vector_offset = has_offset.then(|| vector.plus(has_index.into()).word(registers, lane));
        let offset = u64::from(immediate.wrapping_add(vector_offset.unwrap_or(0))) + piece.offset;
        let start = descriptor.base() + scalar_offset;
        if is_absolute {
            let address = vector.number(registers, lane, true).wrapping_add(start + offset);
            return Some((Segment::Global, address));
        }
        let own_index = has_index.then(|| u64::from(vector.word(registers, lane)));
        let lane_index = descriptor.adds_lane().then_some(lane as u64);
        let index = own_index.into_iter().chain(lane_index).reduce(|a, b| a + b);
        let address = start + descriptor.displacement(index.unwrap_or(0), offset);
        descriptor
            .holds(index, offset, scalar_offset, bytes as u64)
            .then_some((Segment::Global, address))
    };
    Access { transfer, elements: 1, is_scalar: false, locate }.lower()
}

pub fn lower_scalar(instruction: &Instruction, operation: &str) -> Lowered {
    let (is_buffer, operation) =
        operation.strip_prefix("buffer_").map_or((false, operation), |o| (true, o));
    let transfer = transfer(instruction, operation, ["sdata", "sdata"])?;
    let (base, generation) = (instruction.place("sbase")?, instruction.generation());
    let no_offset = Place::Uniform(Uniform::Constant(0));
    let has_register = instruction.registers("soffset") != 0;
    let register = if has_register { instruction.place("soffset")? } else { no_offset };
    let unit = if instruction.form.encoding == Encoding::Smrd { 4 } else { 1 };
    let immediate = unit * instruction.signed_number("offset");
    if is_buffer && immediate < 0 {
        return Err(Fault::OPERANDS);
    }
    let locate = move |registers: &Registers, piece: Piece| -> Address {
        let aligned = |address: u64| address & !(piece.bytes.min(4) as u64 - 1);
        let offset =
            (u64::from(register.word(registers, 0)) + piece.offset).wrapping_add_signed(immediate);
        if !is_buffer {
            let address = base.number(registers, 0, true).wrapping_add(offset);
            return Some((Segment::Global, aligned(address)));
        }
        let descriptor = Descriptor::read(base, registers, generation);
        let is_in_range = offset < descriptor.stride().max(1) * descriptor.records();
        is_in_range.then(|| (Segment::Global, aligned(descriptor.base()) + aligned(offset)))
    };
    Access { transfer, elements: 1, is_scalar: true, locate }.lower()
}
