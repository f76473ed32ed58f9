//! Buffer addressing and range checks (Vega ISA 8.1.5, RDNA3 ISA 9.4), and scalar memory.

use wavediff_isa::{Encoding, Features, Instruction, Isa, Modifier, Role};

use super::access::{Access, Located, Path, Piece};
use super::rules::{AddressQuirk, AddressRules};
use super::{Segment, transfer};
use crate::error::{Fault, Violation};
use crate::operand::{Operands, Place, Uniform, ones};
use crate::program::Lowered;
use crate::wave::Registers;

struct Descriptor {
    bits: u128,
    isa: &'static Isa,
}

impl Descriptor {
    fn read(place: Place, registers: &Registers, isa: &'static Isa) -> Descriptor {
        let half = |first| u128::from(place.plus(first).number(registers, 0, true));
        Descriptor { bits: half(2) << 64 | half(0), isa }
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
        if self.isa.has(Features::SWIZZLE_SIZES) {
            return (self.field(62, 2) != 0).then(|| 2 << self.field(62, 2));
        }
        let has_size = self.isa.has(Features::ELEMENT_SIZE);
        (self.field(63, 1) != 0).then(|| if has_size { 2 << self.field(115, 2) } else { 4 })
    }

    fn displacement(&self, index: u64, offset: u64) -> u64 {
        let Some(element) = self.swizzle() else { return index * self.stride() + offset };
        let interleave: u64 = 8 << self.field(117, 2);
        // Both sizes are powers of two.
        let (index_lsb, offset_lsb) = (index & (interleave - 1), offset & (element - 1));
        let outer = (index - index_lsb) * self.stride() + (offset - offset_lsb) * interleave;
        outer + index_lsb * element + offset_lsb
    }

    fn holds(&self, index: Option<u64>, offset: u64, scalar_offset: u64, bytes: u64) -> bool {
        let has_record = index.unwrap_or(0) < self.records();
        let is_structured = self.swizzle().is_some() && self.stride() != 0;
        match (self.isa.has(Features::OOB_SELECT), self.field(124, 2)) {
            (false, _) if self.adds_lane() => true,
            (false, _) if index.is_some() && self.stride() != 0 => has_record,
            (false, _) => offset < self.records(),
            (_, 1) => has_record,
            (_, 2) => self.records() != 0,
            (_, 3) if !is_structured => scalar_offset + offset + bytes <= self.records(),
            _ => has_record && offset + bytes <= self.stride(),
        }
    }
}

pub fn lower_vector(instruction: &Instruction, operation: &str) -> Lowered {
    let transfer = transfer(instruction, operation, [Role::Vdata, Role::Vdata])?;
    let (resource, vector) = (instruction.place(Role::Srsrc)?, instruction.place(Role::Vaddr)?);
    let scalar_offset = instruction.place(Role::Soffset)?;
    let [has_index, has_offset, is_absolute] =
        [Modifier::Idxen, Modifier::Offen, Modifier::Addr64].map(|f| instruction.flag(f));
    let (immediate, isa) = (instruction.number(Modifier::Offset), instruction.form.isa);
    let lanes = instruction.form.isa.target.lanes() as u64;
    let locate = move |registers: &Registers, rules: &AddressRules, piece: Piece| -> Located {
        let Piece { lane, bytes, .. } = piece;
        let descriptor = Descriptor::read(resource, registers, isa);
        let scalar_offset = u64::from(scalar_offset.word(registers, lane));
        let vector_offset = has_offset.then(|| vector.plus(has_index.into()).word(registers, lane));
        let offset = u64::from(immediate.wrapping_add(vector_offset.unwrap_or(0))) + piece.offset;
        let start = descriptor.base() + scalar_offset;
        if is_absolute {
            let address = vector.number(registers, lane, true).wrapping_add(start + offset);
            // An address has no more bits than the base, so a negative base subtracts.
            return Ok(Some((Segment::Global, address & crate::operand::ones(48))));
        }
        let own_index = has_index.then(|| u64::from(vector.word(registers, lane)));
        let lane_index = descriptor.adds_lane().then_some(lane as u64);
        let index = own_index.into_iter().chain(lane_index).reduce(|a, b| a + b);
        let address = start + descriptor.displacement(index.unwrap_or(0), offset);
        let is_in_range = descriptor.holds(index, offset, scalar_offset, bytes as u64);
        Ok(is_in_range.then(|| rules.resolve(address, lanes)))
    };
    Access { transfer, elements: 1, path: Path::Vector, locate }.lower()
}

pub fn lower_scalar(instruction: &Instruction, operation: &str) -> Lowered {
    let (is_buffer, operation) =
        operation.strip_prefix("buffer_").map_or((false, operation), |o| (true, o));
    let transfer = transfer(instruction, operation, [Role::Sdata, Role::Sdata])?;
    let (base, isa) = (instruction.place(Role::Sbase)?, instruction.form.isa);
    let no_offset = Place::Uniform(Uniform::Constant(0));
    let has_register = instruction.registers(Role::Soffset) != 0;
    let register = if has_register { instruction.place(Role::Soffset)? } else { no_offset };
    let unit = if instruction.form.encoding == Encoding::Smrd { 4 } else { 1 };
    let immediate = unit * instruction.signed_number(Modifier::Offset);
    if is_buffer && immediate < 0 {
        return Err(Fault::OPERANDS);
    }
    let aligns_parts = !is_buffer || instruction.form.isa.has(Features::ALIGNED_BUFFER_OFFSETS);
    let locate = move |registers: &Registers, rules: &AddressRules, piece: Piece| -> Located {
        // The low bits of each part are ignored (Vega ISA 7.2.1, RDNA4 ISA 8.1.1). Before RDNA4, a
        // buffer adds its two offsets first (RDNA3 ISA 8.1.2).
        let is_waived = rules.waived == Some(AddressQuirk::ScalarParts);
        let low_bits = if is_waived { 0 } else { piece.bytes.min(4) as i64 - 1 };
        let parts = [i64::from(register.word(registers, 0)), immediate];
        let sum = parts[0] + parts[1];
        rules.require(sum >= 0, Violation::NegativeScalarOffset(sum))?;
        let sum = if aligns_parts { (parts[0] & !low_bits) + (parts[1] & !low_bits) } else { sum };
        let offset = piece.offset.wrapping_add_signed(sum & !low_bits);
        let from = |base: u64| (Segment::Global, (base & !low_bits as u64).wrapping_add(offset));
        if !is_buffer {
            return Ok(Some(from(base.number(registers, 0, true))));
        }
        let descriptor = Descriptor::read(base, registers, isa);
        let is_in_range = offset < descriptor.stride().max(1) * descriptor.records();
        Ok(is_in_range.then(|| from(descriptor.base())))
    };
    Access { transfer, elements: 1, path: Path::Scalar, locate }.lower()
}
