//! The scalar ALU and scalar memory encodings.

use super::builder::{Builder, scalar_registers};
use super::memory::cache_policy;
use super::row::Spec;
use crate::bits::Field;
use crate::form::{Encoding, Form, OperandKind, Setting, Value};
use crate::notation::Notation;
use crate::selector::LITERAL;

pub fn alu(mut b: Builder) -> Form {
    for spec in &b.row.specs {
        match immediate(&b, spec) {
            Some(setting) => b.push_immediate(setting),
            None if spec.role == "literal" => b.push_literal(spec),
            None => b.push_plain(spec),
        }
    }
    if b.row.has("bare-immediate") {
        b.modifier(b.setting("simm16", Notation::Bare));
    }
    b.finish()
}

fn immediate(b: &Builder, spec: &Spec) -> Option<Setting> {
    let setting = |notation| b.setting(spec.role, notation);
    Some(match spec.class {
        "label" => setting(Notation::Label).any_sign(),
        "hwreg" => setting(Notation::HardwareRegister),
        "sendmsg" | "sendmsg_rtn" => setting(Notation::Message),
        "waitcnt" => setting(Notation::Waitcnt).any_sign(),
        "waitcnt_depctr" | "wait_alu" => setting(Notation::Depctr).any_sign(),
        "delay" => setting(Notation::Delay).any_sign(),
        "simm4" => Setting::new(spec.role, b.field(spec.role).low(4), Notation::GprIndex),
        "simm5" | "simm8" => setting(Notation::Small),
        "simm24" if b.row.has("unsigned") => setting(Notation::Hex).signed().non_negative(),
        "simm24" => setting(Notation::Hex).signed(),
        _ if spec.role != "simm16" => return None,
        _ if b.row.has("unsigned") => setting(Notation::Hex),
        _ if b.row.has("decimal") => setting(Notation::Small).any_sign(),
        _ => setting(Notation::Hex).any_sign(),
    })
}

/// Where a scalar memory instruction takes its offset from.
#[derive(Clone, Copy, PartialEq)]
enum Offset {
    Immediate,
    Register,
    /// The same, in the field that `Both` uses. It has no text of its own.
    SecondRegister,
    Both,
    Literal,
}

pub fn memory<'a>(start: impl Fn() -> Builder<'a>) -> Vec<Form> {
    let b = start();
    let offsets: &[Offset] = match b.generation() {
        _ if b.row.spec("soffset").is_none_or(|s| s.class != "smem_offset") => &[Offset::Both],
        6 | 8 => &[Offset::Immediate, Offset::Register],
        7 => &[Offset::Immediate, Offset::Register, Offset::Literal],
        9 => &[Offset::Immediate, Offset::Register, Offset::Both, Offset::SecondRegister],
        12 => &[Offset::Immediate, Offset::Both],
        _ => &[Offset::Immediate, Offset::Register, Offset::Both],
    };
    offsets.iter().map(|&offset| memory_form(start(), offset)).collect()
}

fn memory_form(mut b: Builder, offset: Offset) -> Form {
    for spec in &b.row.specs {
        match immediate(&b, spec) {
            Some(setting) => b.push_immediate(setting),
            None if spec.class == "smem_offset" => push_offset(&mut b, spec, offset),
            None if spec.role == "sdata" && b.form.encoding == Encoding::Smrd => {
                b.push_value(spec, b.value(spec, b.field("sdst")));
            }
            None => b.push_plain(spec),
        }
    }
    if b.row.spec("sbase").is_some()
        && b.row.spec("sdata").is_some_and(|s| !s.class.starts_with("simm"))
    {
        cache_policy(&mut b, None);
    }
    b.finish()
}

fn push_offset(b: &mut Builder, spec: &Spec, offset: Offset) {
    let (field, soffset) = (b.field("offset"), b.field("soffset"));
    let mut immediate = Setting::new("offset", field, Notation::Hex);
    if b.generation() >= 9 {
        immediate = immediate.signed();
        if b.name().contains("buffer") {
            immediate = immediate.non_negative();
        }
    }
    b.fix(b.field("imm"), matches!(offset, Offset::Immediate | Offset::Both).into());
    b.fix(b.field("soffset_en"), matches!(offset, Offset::Both | Offset::SecondRegister).into());
    let register = |b: &Builder, field: Field| {
        let value = b.value(spec, field);
        Value { class: scalar_registers(b.row, value.class), ..value }
    };
    match (offset, b.row.isa.selectors.null) {
        (Offset::Immediate, null) => {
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
            b.modifier(if b.generation() < 12 {
                immediate.required(0)
            } else {
                immediate.always_printed(0)
            });
        }
        (Offset::Literal, _) => {
            b.fix(field, LITERAL.into());
            b.form.words += 1;
            let word = Setting::new("offset", Field::new(32, 32), Notation::Hex);
            b.push(spec, OperandKind::Immediate(Setting { default: field.max() + 1, ..word }));
        }
    }
}
