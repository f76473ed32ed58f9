//! The rules that concern several operands or modifiers at once.

use arrayvec::ArrayVec;

use super::check_tuple;
use crate::form::{Access, Encoding, OperandKind};
use crate::instruction::{Instruction, Source};
use crate::rule::{Refusal, Rule};
use crate::selector::{self, Kind};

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
        Encoding::Mubuf | Encoding::Mtbuf if form.isa.generation() < 8 => {
            let is_set = |name| instruction.setting(name) == Some(1);
            let is_indexed = is_set("offen") || is_set("idxen");
            require(!(is_set("addr64") && is_indexed), Rule::Combination, "addr64")
        }
        Encoding::Mfma | Encoding::MfmaScale => matrix(instruction),
        Encoding::Ds if form.isa.has_aligned_vgprs() && form.opcode.name.contains("gws") => {
            let data = source(instruction, "addr");
            require(data.is_none_or(|data| data.selector % 2 == 0), Rule::Alignment, "addr")
        }
        _ => Ok(()),
    }
}

fn source(instruction: &Instruction, role: &str) -> Option<Source> {
    Some(instruction.source(instruction.form.operand(role)?.value()?))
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
            OperandKind::Value(value) => match instruction.source(value) {
                Source { kind: Kind::Vgpr | Kind::Agpr | Kind::Null | Kind::LdsDirect, .. }
                | Source { kind: Kind::InlineInteger | Kind::InlineFloat, .. } => continue,
                Source { kind: Kind::M0, .. } if form.tag("free-m0").is_some() => continue,
                Source { selector, kind: Kind::Status, .. } => (selector, 1),
                Source { selector, registers, .. } => (selector, registers),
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
    let (partner, _) = form.partner.expect("a dual form has a partner");
    let vgpr =
        |role| source(instruction, role).filter(|s| s.kind == Kind::Vgpr).map(|s| s.selector);
    // The register that each half reads through the SRC0, SRC1 and SRC2 ports.
    let ports = |name: &str, [vdst, src0, src1]: [&'static str; 3]| {
        let accumulates = form.operand(vdst).is_some_and(|o| o.access == Access::ReadWrite);
        match name.contains("fmamk") {
            true => [vgpr(src0), None, vgpr(src1)],
            false => [vgpr(src0), vgpr(src1), vgpr(vdst).filter(|_| accumulates)],
        }
    };
    let x = ports(form.opcode.name, ["vdstx", "srcx0", "vsrcx1"]);
    let y = ports(partner.name, ["vdsty", "srcy0", "vsrcy1"]);
    let is_gfx12 = form.isa.generation() >= 12;
    if is_gfx12 && [form.opcode, partner].iter().all(|opcode| opcode.name == "v_dual_mov_b32") {
        return Ok(());
    }
    for (port, (subject, banks)) in [("src0", 4), ("src1", 4), ("src2", 2)].into_iter().enumerate()
    {
        if let (Some(x), Some(y)) = (x[port], y[port]) {
            let is_shared = is_gfx12 && port < 2 && x == y;
            require(x % banks != y % banks || is_shared, Rule::DualBank, subject)?;
        }
    }
    Ok(())
}

fn image(instruction: &Instruction) -> Checked {
    let form = instruction.form;
    if let Some(dmask) = instruction.setting("dmask") {
        let is_legal = match form.opcode.name {
            name if name.contains("cmpswap") => matches!(dmask, 0x3 | 0xf),
            name if name.contains("atomic") => matches!(dmask, 0x1 | 0x3),
            _ => form.tag("one-component").is_none() || dmask.count_ones() == 1,
        };
        require(is_legal, Rule::ImageMask, "dmask")?;
    }
    let is_multisampled = instruction.setting("dim").is_some_and(|dim| dim >= 6);
    require(is_multisampled || form.tag("dim-illegal-dim").is_none(), Rule::ImageDimension, "dim")?;
    let Some(OperandKind::Addresses(fields)) = form.operand("vaddr").map(|o| &o.kind) else {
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
    let (Some(result), Some(addend)) = (source(instruction, "vdst"), source(instruction, "src2"))
    else {
        return Ok(());
    };
    let distance = result.selector.abs_diff(addend.selector);
    let is_large = result.registers > 4 && addend.registers == result.registers;
    let overlaps = addend.kind.is_vector() && (1..result.registers.into()).contains(&distance);
    require(!(is_large && overlaps), Rule::Overlap, "src2")
}
