//! Puts a form together, operand by operand.

use std::borrow::Cow;

use super::Shortcuts;
use super::pool::Pool;
use super::row::{Row, Spec};
use crate::bits::{Bits, Field};
use crate::constant::Format;
use crate::form::{
    Access, Coding, Encoding, Form, Half, Operand, OperandKind, Setting, Standing, Value,
};
use crate::notation::Notation;
use crate::selector::{self, Class, Kind};
use crate::size::Size;

static OPERANDS: Pool<Operand> = Pool::new();
static MODIFIERS: Pool<Setting> = Pool::new();

pub struct Builder<'a> {
    pub row: &'a Row,
    pub form: Form,
}

impl Setting {
    /// A setting that takes every value of its bits and is left out when 0.
    pub(super) fn new(name: &'static str, bits: impl Into<Bits>, notation: Notation) -> Setting {
        let bits = bits.into();
        Setting {
            name,
            range: 0..=bits.max().into(),
            bits,
            notation,
            reserved_bits: 0,
            default: 0,
            is_always_printed: false,
            is_required: false,
            rank: 0,
            standing: Standing::Listed,
        }
    }

    pub(super) fn signed(self) -> Setting {
        let half = i64::from(self.bits.max() / 2);
        Setting { range: -half - 1..=half, ..self }
    }

    pub(super) fn non_negative(self) -> Setting {
        Setting { range: 0..=*self.range.end(), ..self }
    }

    /// Takes both the signed and the unsigned reading of its bits.
    pub(super) fn any_sign(self) -> Setting {
        Setting { range: *self.clone().signed().range.start()..=self.bits.max().into(), ..self }
    }

    pub(super) fn always_printed(self, default: u32) -> Setting {
        Setting { default, is_always_printed: true, ..self }
    }

    pub(super) fn required(self, default: u32) -> Setting {
        Setting { is_required: true, ..self.always_printed(default) }
    }
}

impl<'a> Builder<'a> {
    pub fn new(row: &'a Row, encoding: Encoding, number: u32) -> Builder<'a> {
        let has_two_results = encoding == Encoding::Vop3 && row.spec("sdst").is_some();
        let layout = row.isa.layout(if has_two_results { "VOP3B" } else { encoding.name() });
        let layout = layout.expect("a layout for each encoding");
        let (mask, identifier) = super::identifier(layout);
        let mut form = Form {
            isa: row.isa,
            opcode: row.opcode,
            partner: None,
            encoding,
            extension: None,
            mnemonic: row.opcode.name.into(),
            words: layout.words,
            template: [identifier, 0, 0, 0, 0],
            identifying: [mask, 0, 0, 0, 0],
            used: [0; 5],
            operands: Cow::default(),
            modifiers: Cow::default(),
            fields: layout.fields.clone(),
            tags: row.tags.clone(),
            is_optional: row.has("optional") || (row.has("true16-only") && !row.isa.target.true16),
            shortcuts: Shortcuts::default(),
            effects: Default::default(),
        };
        let opcode = super::opcode_bits(layout);
        opcode.set(&mut form.template, number);
        opcode.set(&mut form.identifying, !0);
        Builder { row, form }
    }

    pub fn generation(&self) -> u8 {
        self.row.isa.generation()
    }

    pub fn name(&self) -> &'static str {
        self.row.opcode.name
    }

    pub fn field(&self, name: &str) -> Field {
        self.form.field(name)
    }

    /// Makes a value of a field part of what identifies the form.
    pub fn fix(&mut self, field: Field, value: u32) {
        field.set(&mut self.form.template, value);
        field.set(&mut self.form.identifying, !0);
    }

    /// Sets a field that the form does not read to the value that it should be written with.
    pub fn preset(&mut self, field: Field, value: u32) {
        field.set(&mut self.form.template, value);
    }

    /// An operand in `field`, coded as the field's width and the operand's class imply.
    pub fn value(&self, spec: &Spec, field: Field) -> Value {
        let class = self.row.isa.class(spec.class);
        let (has_vgprs, has_agprs) = (class.has(selector::VGPR), class.has(selector::AGPR));
        let coding = match field.width() {
            5 => Coding::Aligned(2),
            6 => Coding::Aligned(1),
            8 if has_vgprs || has_agprs => Coding::Vector,
            _ => Coding::Selector,
        };
        Value {
            field,
            coding,
            class,
            doubtful: self.row.isa.doubtful_class(spec.class),
            is_written: spec.access != Access::Read,
            data_type: spec.data_type,
            format: Format::of(spec.data_type),
            size: Size::Fixed(spec.data_type.registers()),
            half: Half::None,
            accumulator: if has_vgprs && has_agprs { self.field("acc") } else { Field::NONE },
            is_always_accumulator: has_agprs && !has_vgprs,
            is_unaligned: self.row.has("unaligned"),
            neg: Field::NONE,
            abs: Field::NONE,
            sext: Field::NONE,
            standing: Standing::Listed,
        }
    }

    pub fn push(&mut self, spec: &Spec, kind: OperandKind) {
        self.form.operands.to_mut().push(Operand { role: spec.role, access: spec.access, kind });
    }

    pub fn push_value(&mut self, spec: &Spec, value: Value) {
        self.push(spec, OperandKind::Value(value));
    }

    /// An operand in the field that its role names.
    pub fn push_plain(&mut self, spec: &Spec) {
        self.push_value(spec, self.value(spec, self.field(spec.role)));
    }

    pub fn push_immediate(&mut self, setting: Setting) {
        let (role, kind) = (setting.name, OperandKind::Immediate(setting));
        self.form.operands.to_mut().push(Operand { role, access: Access::Read, kind });
    }

    pub fn push_literal(&mut self, spec: &Spec) {
        self.push(spec, OperandKind::Literal(Format::of(spec.data_type)));
    }

    /// Adds a modifier unless the chip lacks its field or a tag rules it out.
    pub fn modifier_if(&mut self, untagged: Option<Standing>, setting: Setting) {
        let standing = self.row.standing(setting.name, untagged);
        // Scripts written for later chips may say `offset:0` where there is no offset.
        if let Some(standing) =
            standing.filter(|_| setting.bits.width() > 0 || setting.name == "offset")
        {
            let rank = self.form.modifiers.last().map_or(0, |last| last.rank + 1);
            let reserved_bits = self.row.reserved_bits(setting.name);
            self.form.modifiers.to_mut().push(Setting { standing, rank, reserved_bits, ..setting });
        }
    }

    pub fn modifier(&mut self, setting: Setting) {
        self.modifier_if(Some(Standing::Listed), setting);
    }

    /// The modifier that fills the field of its own name.
    pub fn setting(&self, name: &'static str, notation: Notation) -> Setting {
        Setting::new(name, self.field(name), notation)
    }

    /// A flag, which the tag `needs-NAME` makes mandatory.
    pub fn flag(&mut self, name: &'static str) {
        let flag = self.setting(name, Notation::Flag);
        if self.row.tags.iter().any(|(tag, _)| tag.strip_prefix("needs-") == Some(name)) {
            self.modifier(Setting { range: 1..=1, ..flag.required(1) });
        } else {
            self.modifier(flag);
        }
    }

    /// A flag whose value tells this form from a sibling.
    pub fn distinguishing_flag(&mut self, name: &'static str, is_set: bool) {
        self.fix(self.field(name), is_set.into());
        let flag = self.setting(name, Notation::Flag);
        self.modifier(if is_set { flag.required(1) } else { flag });
    }

    /// Lets the modifiers from index `first` on be written in any order.
    pub fn unorder_from(&mut self, first: usize) {
        if let Some((leader, rest)) = self.form.modifiers.to_mut()[first..].split_first_mut() {
            rest.iter_mut().for_each(|modifier| modifier.rank = leader.rank);
        }
    }

    pub fn finish(self) -> Form {
        let Builder { row, mut form } = self;
        let (mut template, mut used) = (form.template, form.identifying);
        for setting in form.settings() {
            setting.bits.set(&mut used, !0);
            setting.bits.set(&mut template, setting.default);
        }
        form.shortcuts.reads_hidden_vcc |= row.has("reads-vcc");
        let mut scalar_sources = u8::from(form.shortcuts.reads_hidden_vcc);
        for operand in form.operands.iter() {
            match &operand.kind {
                OperandKind::Value(value) => {
                    value.fields().iter().for_each(|field| field.set(&mut used, !0));
                    if let Size::Flagged { flags, .. } = value.size {
                        flags.iter().for_each(|(flag, _)| flag.set(&mut used, !0));
                    }
                    if value.class.has(selector::LITERAL) {
                        form.shortcuts.literal_fields.push(value.field);
                    }
                    let is_scalar = value.class.has(selector::VCC);
                    scalar_sources += u8::from(is_scalar && operand.access != Access::Write);
                }
                OperandKind::Literal(_) => {
                    form.shortcuts.always_has_literal = true;
                    scalar_sources += 1;
                }
                OperandKind::Addresses(fields) => fields.iter().for_each(|f| f.set(&mut used, !0)),
                OperandKind::Immediate(_) | OperandKind::Off => {}
            }
        }
        let limit = if row.isa.generation() < 10 || row.has("one-scalar") { 1 } else { 2 };
        form.shortcuts.reads_hidden_m0 = row.has("m0-on-constant-bus");
        scalar_sources += u8::from(form.shortcuts.reads_hidden_m0);
        let is_limited = form.encoding.is_vector_alu() && scalar_sources > limit;
        form.shortcuts.scalar_limit = is_limited.then_some(limit);
        let restricted = |&index: &usize| form.modifiers[index].has_illegal_values();
        let restricted_modifiers = (0..form.modifiers.len()).filter(restricted).collect();
        form.shortcuts.restricted_modifiers = restricted_modifiers;
        (form.template, form.used) = (template, used);
        form.operands = OPERANDS.share(form.operands);
        form.modifiers = MODIFIERS.share(form.modifiers);
        form
    }
}

/// The selectors of `class` that are scalar registers.
pub fn scalar_registers(row: &Row, class: Class) -> Class {
    let is_register = |&s: &u16| row.isa.selectors.kind(s) != Kind::Reserved;
    class.and(Class::of((0..selector::ZERO).filter(is_register)))
}
