//! The rules that concern several operands or modifiers at once.

use arrayvec::ArrayVec;

use super::check_tuple;
use crate::features::Features;
use crate::form::{Access, Encoding, OperandKind};
use crate::instruction::{Instruction, Selection};
use crate::names::{Modifier, Role};
use crate::rule::{Refusal, Rule};
use crate::selector::{self, Kind};
use crate::tags::{Answer, Tag};

type Checked = Result<(), Refusal>;

fn require(holds: bool, rule: Rule, subject: &'static str) -> Checked {
    if holds { Ok(()) } else { Err(Refusal::new(rule, subject)) }
}

#[inline]
pub fn check(instruction: &Instruction) -> Checked {
    let form = instruction.form;
    if let Some(limit) = form.shortcuts.scalar_limit {
        constant_bus(instruction, limit)?;
    }
    match form.encoding {
        Encoding::Vopd => dual(instruction),
        Encoding::Mimg | Encoding::Vimage | Encoding::Vsample => image(instruction),
        Encoding::Mubuf | Encoding::Mtbuf if form.isa.has(Features::ADDR64) => {
            let is_set = |name| instruction.modifier(name) == Some(1);
            let is_indexed = is_set(Modifier::Offen) || is_set(Modifier::Idxen);
            require(!(is_set(Modifier::Addr64) && is_indexed), Rule::Combination, "addr64")
        }
        Encoding::Mfma | Encoding::MfmaScale => matrix(instruction),
        Encoding::Ds if form.has(Tag::EvenAddr) => {
            let data = instruction.operand(Role::Addr);
            require(data.is_none_or(|data| data.selector % 2 == 0), Rule::Alignment, "addr")
        }
        _ => Ok(()),
    }
}

fn constant_bus(instruction: &Instruction, limit: u8) -> Checked {
    let form = instruction.form;
    let mut read = ArrayVec::<(u16, u8), 8>::new();
    if form.shortcuts.reads_hidden_vcc {
        read.push((selector::VCC, 1 + u8::from(form.isa.target.wave64)));
    }
    if form.shortcuts.reads_hidden_m0 {
        read.push((form.isa.selectors.m0, 1));
    }
    for operand in form.operands.iter().filter(|operand| operand.access != Access::Write) {
        let scalar = match &operand.kind {
            OperandKind::Literal(_) => (selector::LITERAL, 1),
            OperandKind::Value(value) => match instruction.selection(value) {
                Selection {
                    kind: Kind::Vgpr | Kind::Agpr | Kind::Null | Kind::LdsDirect, ..
                }
                | Selection { kind: Kind::InlineInteger | Kind::InlineFloat, .. } => continue,
                Selection { kind: Kind::M0, .. }
                    if operand.role == Role::Src1 && form.has(Tag::FreeM0) =>
                {
                    continue;
                }
                Selection { selector, kind: Kind::Status, .. } => (selector, 1),
                Selection { selector, registers, .. } => (selector, registers),
            },
            _ => continue,
        };
        if !read.contains(&scalar) {
            read.push(scalar);
        }
    }
    require(read.len() <= limit.into(), Rule::ConstantBus, "")
}

fn dual(instruction: &Instruction) -> Checked {
    let form = instruction.form;
    require(!form.isa.target.wave64, Rule::DualWave, "")?;
    let vgpr =
        |role| instruction.operand(role).filter(|s| s.kind == Kind::Vgpr).map(|s| s.selector);
    // The register that each half reads through the SRC0, SRC1 and SRC2 ports.
    let ports = |[vdst, src0, src1]: [Role; 3]| {
        let place = |role| form.operands.iter().position(|operand| operand.role == role);
        let accumulates = form.operand(vdst).is_some_and(|o| o.access == Access::ReadWrite);
        // Where a literal stands between the two registers, the second is the addend.
        match place(src0).zip(place(src1)) {
            Some((first, second)) if second > first + 1 => [vgpr(src0), None, vgpr(src1)],
            _ if accumulates => [vgpr(src0), vgpr(src1), vgpr(vdst)],
            _ => [vgpr(src0), vgpr(src1), None],
        }
    };
    let x = ports([Role::Vdstx, Role::Srcx0, Role::Vsrcx1]);
    let y = ports([Role::Vdsty, Role::Srcy0, Role::Vsrcy1]);
    let shares = form.isa.has(Features::DUAL_SHARED_SOURCES);
    // Of two moves, which have one source each, the second reads through the SRC2 port.
    if shares && form.operands.len() == 4 {
        return Ok(());
    }
    for (port, (subject, banks)) in [("src0", 4), ("src1", 4), ("src2", 2)].into_iter().enumerate()
    {
        if let (Some(x), Some(y)) = (x[port], y[port]) {
            let is_shared = shares && port < 2 && x == y;
            require(x % banks != y % banks || is_shared, Rule::DualBank, subject)?;
        }
    }
    Ok(())
}

fn image(instruction: &Instruction) -> Checked {
    let form = instruction.form;
    if let Some(dmask) = instruction.modifier(Modifier::Dmask) {
        let is_legal = match dmask {
            _ if form.has(Tag::CompareSwap) => matches!(dmask, 0x3 | 0xf),
            _ if form.has(Tag::Atomic) => matches!(dmask, 0x1 | 0x3),
            _ => !form.has(Tag::FourTexels) || dmask.count_ones() == 1,
        };
        require(is_legal, Rule::ImageMask, "dmask")?;
    }
    let is_multisampled = instruction.modifier(Modifier::Dim).is_some_and(|dim| dim >= 6);
    let takes_dim = match is_multisampled {
        true => form.facts.answer(Tag::Msaa) != Answer::No,
        false => !form.has(Tag::MsaaOnly),
    };
    require(takes_dim, Rule::ImageDimension, "dim")?;
    let Some(OperandKind::Addresses(fields)) = form.operand(Role::Vaddr).map(|o| &o.kind) else {
        return Ok(());
    };
    let groups = form.address_groups(&instruction.words, fields.len());
    let needs_last_word = form.encoding != Encoding::Mimg || groups.len() + 4 > fields.len();
    require(groups.len() <= fields.len() && needs_last_word, Rule::AddressCount, "vaddr")?;
    fields.iter().zip(groups).try_for_each(|(field, registers)| {
        let first = selector::VGPR + field.get(&instruction.words) as u16;
        check_tuple(form.isa, first, registers).map_err(|r| Refusal::new(r, "vaddr").of("vgpr"))
    })
}

/// A result of more than four registers may be its own accumulator, but not part of it.
fn matrix(instruction: &Instruction) -> Checked {
    let (Some(result), Some(addend)) =
        (instruction.operand(Role::Vdst), instruction.operand(Role::Src2))
    else {
        return Ok(());
    };
    let distance = result.selector.abs_diff(addend.selector);
    let is_large = result.registers > 4 && addend.registers == result.registers;
    let overlaps = addend.kind.is_vector() && (1..result.registers.into()).contains(&distance);
    require(!(is_large && overlaps), Rule::Overlap, "src2")
}
