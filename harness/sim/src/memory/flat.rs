//! Flat, global and scratch addressing (RDNA3 ISA 11.2, RDNA4 ISA 11.2).

use wavediff_isa::{Encoding, Features, Instruction, Modifier, Role};

use super::access::{Access, Located, Path, Piece};
use super::rules::{AddressQuirk, AddressRules, HIDDEN_PRIVATE_BASE};
use super::{PRIVATE_APERTURE, SHARED_APERTURE, Segment, transfer};
use crate::error::Violation;
use crate::operand::{Operands, Place, Uniform, ones};
use crate::program::Lowered;
use crate::register::slot;
use crate::wave::Registers;

pub fn lower(instruction: &Instruction, operation: &str) -> Lowered {
    let adds_lane = operation.contains("_addtid");
    let transfer =
        transfer(instruction, &operation.replace("_addtid", ""), [Role::Vdst, Role::Data])?;
    let term = |role| match instruction.registers(role) {
        0 => Ok((Place::Uniform(Uniform::Constant(0)), false)),
        count => instruction.place(role).map(|place| (place, count == 2)),
    };
    let terms = [term(Role::Addr)?, term(Role::Saddr)?];
    let (immediate, encoding) =
        (instruction.signed_number(Modifier::Offset), instruction.form.encoding);
    let isa = instruction.form.isa;
    let has_signed_scratch = isa.has(Features::SIGNED_SCRATCH_OFFSETS);
    let has_offset_flat_scratch = isa.has(Features::OFFSET_FLAT_SCRATCH);
    let locate = move |registers: &Registers, rules: &AddressRules, piece: Piece| -> Located {
        let Piece { lane, offset, .. } = piece;
        let [vector, scalar] = terms.map(|(place, is_wide)| place.number(registers, lane, is_wide));
        let offset = offset + if adds_lane { 4 * lane as u64 } else { 0 };
        let address =
            vector.wrapping_add(scalar).wrapping_add(offset).wrapping_add_signed(immediate);
        let private = || -> Located {
            let base = match has_offset_flat_scratch {
                true => HIDDEN_PRIVATE_BASE + 256 * registers.read(slot::FLAT_SCRATCH + 1, false),
                false => registers.read(slot::FLAT_SCRATCH, true),
            };
            let is_set = rules.scratch_base.is_none_or(|own| own == base);
            rules.require(is_set, Violation::FlatScratch)?;
            Ok(Some((Segment::Scratch, (lane as u64) << 32 | address & ones(32))))
        };
        // The aperture is chosen before the immediate offset is added.
        let tested =
            if rules.waived == Some(AddressQuirk::FlatAperture) { address } else { vector };
        match (encoding, tested & !ones(32)) {
            (Encoding::Scratch, _) => {
                let part = |bits| if has_signed_scratch { bits as i32 as i64 } else { bits as i64 };
                let sum = part(vector) + part(scalar) + immediate;
                rules.require(u32::try_from(sum).is_ok(), Violation::ScratchOffset(sum))?;
                private()
            }
            (Encoding::Flat, PRIVATE_APERTURE) => private(),
            (Encoding::Flat, SHARED_APERTURE) => Ok(Some((Segment::Lds, address & ones(32)))),
            _ => Ok(Some((Segment::Global, address))),
        }
    };
    let path = if encoding == Encoding::Scratch { Path::Scratch } else { Path::Vector };
    Access { transfer, elements: 1, path, locate }.lower()
}
