//! Flat, global and scratch addressing.

use wavediff_isa::{Encoding, Instruction};

use super::access::{Access, Address, Piece};
use super::{PRIVATE_APERTURE, SHARED_APERTURE, Segment, transfer};
use crate::operand::{Operands, Place, Uniform, ones};
use crate::program::Lowered;
use crate::wave::Registers;

pub fn lower(instruction: &Instruction, operation: &str) -> Lowered {
    let adds_lane = operation.contains("_addtid");
    let transfer = transfer(instruction, &operation.replace("_addtid", ""), ["vdst", "data"])?;
    let term = |role| match instruction.registers(role) {
        0 => Ok((Place::Uniform(Uniform::Constant(0)), false)),
        count => instruction.place(role).map(|place| (place, count == 2)),
    };
    let terms = [term("addr")?, term("saddr")?];
    let (immediate, encoding) = (instruction.signed_number("offset"), instruction.form.encoding);
    let locate = move |registers: &Registers, Piece { lane, offset, .. }| -> Address {
        let [vector, scalar] = terms.map(|(place, is_wide)| place.number(registers, lane, is_wide));
        let offset = offset + if adds_lane { 4 * lane as u64 } else { 0 };
        let address =
            vector.wrapping_add(scalar).wrapping_add(offset).wrapping_add_signed(immediate);
        let private = (Segment::Scratch, (lane as u64) << 32 | address & ones(32));
        // The aperture is chosen before the immediate offset is added.
        Some(match (encoding, vector & !ones(32)) {
            (Encoding::Scratch, _) | (Encoding::Flat, PRIVATE_APERTURE) => private,
            (Encoding::Flat, SHARED_APERTURE) => (Segment::Lds, address & ones(32)),
            _ => (Segment::Global, address),
        })
    };
    Access { transfer, elements: 1, is_scalar: false, locate }.lower()
}
