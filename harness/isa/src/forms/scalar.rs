//! The scalar ALU and scalar memory encodings.

use super::builder::{Builder, scalar_registers};
use super::memory::cache_policy;
use super::row::Spec;
use crate::bits::Field;
use crate::features::Features;
use crate::form::{Encoding, Form, Immediate, OperandKind, Value};
use crate::names::{Modifier, Role};
use crate::notation::Notation;
use crate::selector::LITERAL;
use crate::tags::Tag;

pub fn alu(mut b: Builder) -> Form {
    for spec in &b.row.specs {
        match immediate(&b, spec) {
            Some(immediate) => b.push_immediate(immediate),
            None if spec.role == Role::Literal => b.push_literal(spec),
            None => b.push_plain(spec),
        }
    }
    if b.row.has(Tag::BareImmediate) {
        b.modifier(b.immediate(Role::Simm16, Notation::Bare));
    }
    b.finish()
}

fn immediate(b: &Builder, spec: &Spec) -> Option<Immediate> {
    let written = |notation| b.immediate(spec.role, notation);
    Some(match spec.class {
        "label" => written(Notation::Label).any_sign(),
        "hwreg" => written(Notation::HardwareRegister),
        "sendmsg" | "sendmsg_rtn" => written(Notation::Message),
        "waitcnt" => written(Notation::Waitcnt).any_sign(),
        "waitcnt_depctr" | "wait_alu" => written(Notation::Depctr).any_sign(),
        "delay" => written(Notation::Delay).any_sign(),
        "simm4" => Immediate::new(spec.role, b.field(spec.field).low(4), Notation::GprIndex),
        // RDNA4 ISA 16.6: a prefetch takes its length modulo 32.
        "simm5" => Immediate { ignored_bits: !31, ..written(Notation::Small) },
        "simm8" => written(Notation::Small),
        "simm24" if b.row.has(Tag::Unsigned) => written(Notation::Hex).signed().non_negative(),
        "simm24" => written(Notation::Hex).signed(),
        _ if spec.role != Role::Simm16 => return None,
        _ if b.row.has(Tag::Unsigned) => written(Notation::Hex),
        _ if b.row.has(Tag::Decimal) => written(Notation::Small).any_sign(),
        _ => written(Notation::Hex).any_sign(),
    })
}

/// Where a scalar memory instruction takes its offset from.
#[derive(Clone, Copy, PartialEq)]
enum Offset {
    Constant,
    Register,
    /// The same, in the field that `Both` uses. It has no text of its own.
    SecondRegister,
    Both,
    Literal,
}

const OFFSETS: [(&str, &[Offset]); 5] = {
    use Offset::*;
    [
        ("6 8", &[Constant, Register]),
        ("7", &[Constant, Register, Literal]),
        ("9", &[Constant, Register, Both, SecondRegister]),
        ("10-11", &[Constant, Register, Both]),
        ("12", &[Constant, Both]),
    ]
};

pub fn memory<'a>(start: impl Fn() -> Builder<'a>) -> Vec<Form> {
    let b = start();
    let offsets: &[Offset] = match b.row.spec(Role::Soffset) {
        Some(Spec { class: "smem_offset", .. }) => b.row.isa.target.chip.choose(&OFFSETS),
        _ => &[Offset::Both],
    };
    offsets.iter().map(|&offset| memory_form(start(), offset)).collect()
}

fn memory_form(mut b: Builder, offset: Offset) -> Form {
    for spec in &b.row.specs {
        match immediate(&b, spec) {
            Some(immediate) => b.push_immediate(immediate),
            None if spec.class == "smem_offset" => push_offset(&mut b, spec, offset),
            None if spec.role == Role::Sdata && b.form.encoding == Encoding::Smrd => {
                b.push_value(spec, b.value(spec, b.field("sdst")));
            }
            None => b.push_plain(spec),
        }
    }
    if b.row.spec(Role::Sbase).is_some()
        && b.row.spec(Role::Sdata).is_some_and(|s| !s.class.starts_with("simm"))
    {
        cache_policy(&mut b, None);
    }
    b.finish()
}

fn push_offset(b: &mut Builder, spec: &Spec, offset: Offset) {
    let (field, soffset) = (b.field("offset"), b.field("soffset"));
    let mut immediate = Immediate::new(Modifier::Offset, field, Notation::Hex);
    if b.has(Features::SIGNED_SMEM_OFFSET) {
        immediate = immediate.signed();
        if b.row.spec(Role::Sbase).is_some_and(|base| base.data_type.registers() == 4) {
            immediate = immediate.non_negative();
        }
    }
    b.fix(b.field("imm"), matches!(offset, Offset::Constant | Offset::Both).into());
    b.fix(b.field("soffset_en"), matches!(offset, Offset::Both | Offset::SecondRegister).into());
    let register = |b: &Builder, field: Field| {
        let value = b.value(spec, field);
        Value { class: scalar_registers(b.row, value.class), ..value }
    };
    match (offset, b.row.isa.selectors.null) {
        (Offset::Constant, null) => {
            null.into_iter().for_each(|null| b.fix(soffset, null.into()));
            b.push_immediate(immediate);
        }
        (Offset::Register, None) => b.push_value(spec, register(b, field.low(8))),
        (Offset::Register, Some(_)) => {
            b.fix(field, 0);
            b.push_value(spec, register(b, soffset));
        }
        // Vega ISA 7.2.1
        (Offset::SecondRegister, _) => {
            b.form.is_optional = true;
            b.push_value(spec, register(b, soffset));
        }
        (Offset::Both, _) => {
            b.push_value(spec, register(b, soffset));
            b.modifier(if b.row.isa.target.chip.choose(&OFFSETS).contains(&Offset::Register) {
                immediate.required(0)
            } else {
                immediate.always_printed(0)
            });
        }
        (Offset::Literal, _) => {
            b.fix(field, LITERAL.into());
            b.form.words += 1;
            let word = Immediate::new(Modifier::Offset, Field::new(32, 32), Notation::Hex);
            b.push(spec, OperandKind::Immediate(Immediate { default: field.max() + 1, ..word }));
        }
    }
}
