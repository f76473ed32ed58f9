//! The local data share, and the lane moves that borrow its hardware.

use wavediff_isa::{Features, Instruction, Modifier, Role};

use super::access::{Access, Located, Path, Piece, Transfer};
use super::rules::AddressRules;
use super::transfer::{Atomic, Width};
use super::{LDS_SIZE, Segment};
use crate::error::Fault;
use crate::operand::Operands;
use crate::program::{Lowered, action};
use crate::register::slot;
use crate::vector::swizzle;
use crate::wave::Registers;

/// The spellings of the opcodes with two addresses, and the number of elements in an offset's unit.
const PAIRS: [(&str, u32); 4] = [("_2addr_stride64", 64), ("_2addr", 1), ("2st64", 64), ("2", 1)];

pub fn lower(instruction: &Instruction, operation: &str) -> Lowered {
    if instruction.flag(Modifier::Gds) {
        return Err(Fault::Unsupported("GDS"));
    }
    match operation {
        "swizzle_b32" => return swizzle(instruction),
        "permute_b32" | "bpermute_b32" | "bpermute_fi_b32" => {
            return permute(instruction, operation);
        }
        _ => {}
    }
    let pair = PAIRS.iter().find_map(|&(marker, stride)| {
        let (verb, rest) = operation.split_once(marker)?;
        (!verb.contains('_')).then(|| (format!("{verb}{rest}"), stride))
    });
    let adds_lane = operation.contains("_addtid");
    let (operation, stride) = pair.unwrap_or((operation.replace("_addtid", ""), 0));
    let transfer = transfer(instruction, &operation)?;
    let offsets = match stride {
        0 => [instruction.number(Modifier::Offset), 0],
        _ => {
            let unit = stride * if operation.ends_with("64") { 8 } else { 4 };
            [Modifier::Offset0, Modifier::Offset1].map(|name| unit * instruction.number(name))
        }
    };
    let base = if adds_lane { None } else { Some(instruction.place(Role::Addr)?) };
    let is_limited_by_m0 = instruction.form.isa.has(Features::M0_LIMITS_LDS);
    let locate = move |registers: &Registers, rules: &AddressRules, piece: Piece| -> Located {
        let m0 = registers.scalar(slot::M0);
        let by_lane = (m0 & 0xffff) + 4 * piece.lane as u32;
        let base = base.map_or(by_lane, |base| base.word(registers, piece.lane));
        let address = u64::from(base.wrapping_add(offsets[piece.element])) + piece.offset;
        // After a launch, an access outside the declared size is reported, and not dropped.
        let size =
            if rules.scratch_base.is_some() && rules.are_enforced { u64::MAX } else { LDS_SIZE };
        let limit = if is_limited_by_m0 && m0 != u32::MAX { size.min(m0.into()) } else { size };
        Ok((address + piece.bytes as u64 <= limit).then_some((Segment::Lds, address)))
    };
    Access { transfer, elements: if stride == 0 { 1 } else { 2 }, path: Path::Lds, locate }.lower()
}

fn transfer(instruction: &Instruction, operation: &str) -> Result<Transfer, Fault> {
    let data = || -> Result<_, Fault> {
        let first = instruction.place(Role::Data0).map_err(|_| Fault::OPCODE)?;
        Ok([first, instruction.place(Role::Data1).unwrap_or(first)])
    };
    let mut words = operation.split('_');
    Ok(match words.next() {
        Some("read" | "load") => {
            Transfer::Load { width: Width::parse(words)?, to: instruction.place(Role::Vdst)? }
        }
        Some("write" | "store") => Transfer::Store { width: Width::parse(words)?, from: data()? },
        _ => Transfer::Atomic {
            atomic: Atomic::parse(operation)?,
            data: data()?,
            returned: instruction.place(Role::Vdst).ok(),
        },
    })
}

/// Each lane pushes its data to the lane at its address, or pulls data from there.
fn permute(instruction: &Instruction, operation: &str) -> Lowered {
    let (address, data) = (instruction.place(Role::Addr)?, instruction.place(Role::Data0)?);
    let destination = instruction.place(Role::Vdst)?.vector()?;
    let (pushes, reads_inactive) = (operation.starts_with("permute"), operation.contains("_fi_"));
    let offset = instruction.number(Modifier::Offset);
    let reach = match instruction.has(Features::PERMUTE_WITHIN_32_LANES) {
        true => 32,
        false => instruction.form.isa.target.lanes(),
    };
    action(move |wave| {
        let registers = &mut wave.registers;
        let mut values = [0; 64];
        for lane in registers.active_lanes() {
            let index = address.word(registers, lane).wrapping_add(offset) as usize / 4;
            let other = lane / reach * reach + index % reach;
            if pushes {
                values[other] = data.word(registers, lane);
            } else if reads_inactive || registers.exec() >> other & 1 != 0 {
                values[lane] = data.word(registers, other);
            }
        }
        for lane in registers.active_lanes() {
            registers.lanes_mut(destination)[lane] = values[lane];
        }
    })
}
