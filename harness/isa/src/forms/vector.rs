//! VOP1, VOP2, VOPC, VOP3 and VOPD, with their SDWA and DPP words.

use super::builder::Builder;
use super::row::{Row, Spec};
use crate::bits::{Bits, Field};
use crate::data_type::Element;
use crate::features::Features;
use crate::form::{Coding, Encoding, Extension, Form, Half, Immediate, Support, Value};
use crate::names::{Modifier, Role};
use crate::notation::Notation;
use crate::selector::{self, Class, LITERAL};
use crate::tags::{Answer, Tag};

const INPUT_MODIFIERS: Support = Support::Documented("RDNA2 ISA 6.2.1, RDNA3 ISA 7.2.2.1");
const OUTPUT_MODIFIER: Support = Support::Documented("RDNA2 ISA 6.2.2, RDNA3 ISA 7.2.3.1");
const CLAMP: Support = Support::Documented("RDNA2 ISA 6.5, RDNA3 ISA 7.2.3.1");
const SELECTS: &[&str] = &["BYTE_0", "BYTE_1", "BYTE_2", "BYTE_3", "WORD_0", "WORD_1", "DWORD"];
const UNUSED: &[&str] = &["UNUSED_PAD", "UNUSED_SEXT", "UNUSED_PRESERVE"];

pub fn forms<'a>(start: impl Fn() -> Builder<'a>) -> Vec<Form> {
    let build = |mut b: Builder<'a>| {
        let is_wide = b.form.encoding == Encoding::Vop3;
        let has_twin = b.row.opcode.numbers().count() > 1;
        // LLVM leaves the suffix off these even in VOP3, where the text then stands for the short form.
        let is_bare = b.row.specs.is_empty() || b.row.has(Tag::BareMnemonic);
        if b.row.specs.is_empty() && b.form.extension.is_some_and(|e| e != Extension::Sdwa) {
            b.form.mnemonic = b.row.opcode.name.into();
        } else if b.form.extension.is_none() && has_twin && (is_wide || !is_bare) {
            b.form.mnemonic += if is_wide { "_e64" } else { "_e32" };
        }
        for spec in &b.row.specs {
            push_operand(&mut b, spec);
        }
        if is_wide {
            vop3_modifiers(&mut b);
        }
        b
    };
    with_extensions(start, build)
}

/// The plain form, then one for each extension word that the opcode allows.
pub fn with_extensions<'a>(
    start: impl Fn() -> Builder<'a>,
    build: impl Fn(Builder<'a>) -> Builder<'a>,
) -> Vec<Form> {
    let plain = start();
    let (row, is_wide) = (plain.row, plain.form.words == 2);
    let mut forms = vec![build(plain).finish()];
    let dpp8 = Some(if is_wide { Tag::Vop3Dpp8 } else { Tag::Dpp8 });
    let extensions = [
        (Extension::Sdwa, selector::SDWA, (!is_wide).then_some(Tag::Sdwa)),
        (
            Extension::Dpp16,
            selector::DPP16,
            Some(if is_wide { Tag::Vop3Dpp16 } else { Tag::Dpp16 }),
        ),
        (Extension::Dpp8, selector::DPP8, dpp8),
        (Extension::Dpp8, selector::DPP8 + 1, dpp8),
    ];
    for (extension, marker, tag) in extensions {
        if let Some(support) = tag.and_then(|tag| row.support(tag, None)) {
            let mut b = build(extend(start(), extension, marker));
            b.form.is_optional |= support == Support::Optional;
            extension_modifiers(&mut b, extension, marker);
            forms.push(b.finish());
        }
    }
    forms
}

fn extend(mut b: Builder, extension: Extension, marker: u16) -> Builder {
    let is_compare = extension == Extension::Sdwa && b.form.encoding == Encoding::Vopc;
    let isa = b.row.isa;
    let layout = isa.layout("SDWAB").filter(|_| is_compare).or(isa.layout(extension.name()));
    b.fix(b.field("src0"), marker.into());
    let words = b.form.words;
    let fields = layout.expect("a layout for each extension").fields.iter();
    b.form.fields.extend(fields.map(|&(name, field)| (name, field.moved_by_words(words))));
    b.form.mnemonic += match extension {
        Extension::Sdwa if is_compare && isa.layout("SDWAB").is_none() => "",
        Extension::Sdwa => "_sdwa",
        _ if words == 2 => "_e64_dpp",
        _ if b.form.encoding == Encoding::Vopc => "",
        _ => "_dpp",
    };
    b.form.words += 1;
    b.form.extension = Some(extension);
    b
}

fn extension_modifiers(b: &mut Builder, extension: Extension, marker: u16) {
    match extension {
        Extension::Sdwa => {
            b.modifier_if(
                b.row.spec(Role::Vdst).map(|_| Support::Listed),
                b.immediate(Modifier::Clamp, Notation::Flag),
            );
            b.modifier_if(omod_support(b.row), b.immediate(Modifier::Omod, Notation::Omod));
            let select = |b: &Builder, name: Modifier| b.immediate(name, Notation::Names(SELECTS));
            if b.row.facts.answer(Modifier::DstSel) == Answer::No {
                b.preset(b.field("dst_sel"), 6);
            } else if b.row.spec(Role::Vdst).is_some_and(|spec| !spec.data_type.is_mask()) {
                let whole = select(b, Modifier::DstSel).always_printed(6);
                b.modifier(if b.row.has(Tag::WholeDstSel) {
                    Immediate { range: 6..=6, ..whole }
                } else {
                    whole
                });
                b.modifier(
                    b.immediate(Modifier::DstUnused, Notation::Names(UNUSED)).always_printed(2),
                );
            }
            for (role, name) in [(Role::Src0, Modifier::Src0Sel), (Role::Src1, Modifier::Src1Sel)] {
                if b.row.spec(role).is_some() {
                    b.modifier(select(b, name).always_printed(6));
                }
            }
        }
        Extension::Dpp16 => {
            let is_wide = b
                .row
                .specs
                .iter()
                .any(|spec| spec.data_type.element_bits == 64 && !spec.data_type.is_mask());
            let control = b.immediate(Modifier::DppCtrl, Notation::DppControl { is_wide });
            b.modifier(control.required(if is_wide { 0x151 } else { 0xe4 }));
            b.modifier(b.immediate(Modifier::RowMask, Notation::Hex).always_printed(15));
            b.modifier(b.immediate(Modifier::BankMask, Notation::Hex).always_printed(15));
            b.modifier(b.immediate(Modifier::BoundCtrl, Notation::BoundControl));
            b.modifier(b.immediate(Modifier::Fi, Notation::Decimal));
        }
        Extension::Dpp8 => {
            let lanes = Field::new(b.field("lane_sel_0").lsb(), 24);
            b.modifier(Immediate::new(Modifier::Dpp8, lanes, Notation::Lanes).required(0o76543210));
            // The two markers differ in bit 1, and so stand for `fi:0` and `fi:1`.
            let fi = Immediate::new(Modifier::Fi, b.field("src0").bit(1), Notation::Decimal);
            b.modifier(if marker == selector::DPP8 { fi } else { fi.required(1) });
        }
    }
}

fn push_operand(b: &mut Builder, spec: &Spec) {
    let is_wide = b.form.encoding == Encoding::Vop3;
    match spec.class {
        "simm32" => b.push_literal(spec),
        "attr" | "param" => super::graphics::push_vop3_parameter(b, spec),
        "exec" if is_wide => {
            b.prescribe("vdst", selector::EXEC.into(), "AMD's data makes EXEC the destination")
        }
        "exec" => {}
        _ if spec.data_type.is_mask() && !is_wide => {
            let (sdst, sd) = (b.field("sdst"), b.field("sd"));
            let value = if sd.exists() {
                Value { coding: Coding::SdwaDestination(sd), ..b.value(spec, sdst) }
            } else {
                implied_vcc(b, spec)
            };
            b.push_value(spec, value);
        }
        _ => {
            let mut value = match spec.role.source_index() {
                Some(index) => source(b, spec, index),
                None => b.value(spec, b.field(spec.field)),
            };
            let is_half = spec.data_type.bits() == 16;
            if is_half && b.has(Features::TRUE16) && value.class.has(selector::VGPR) {
                value.half = match op_sel_bit(b, spec) {
                    _ if !is_wide => Half::InNumber,
                    bit if b.row.isa.target.true16 => Half::Bit(bit),
                    _ => Half::None,
                };
            }
            b.push_value(spec, value);
        }
    }
}

fn implied_vcc(b: &Builder, spec: &Spec) -> Value {
    let (coding, class) = (Coding::Implied(selector::VCC), Class::of([selector::VCC]));
    Value { coding, class, ..b.value(spec, Field::NONE) }
}

pub fn op_sel_bit(b: &Builder, spec: &Spec) -> Field {
    b.field("op_sel").bit(spec.role.source_index().unwrap_or(3))
}

/// A source without its input modifiers, in the field and class that the form gives it.
pub fn bare_source(b: &Builder, spec: &Spec, index: u32) -> Value {
    let extension = b.form.extension;
    let is_wide = b.form.words - u8::from(extension.is_some()) == 2;
    let field = match index {
        0 if extension.is_some() => b.field("vsrc0"),
        1 if !is_wide => b.field("vsrc1"),
        _ => b.field(spec.field),
    };
    let mut value = b.value(spec, field);
    let takes_constants = value.class.has(selector::ZERO) || value.class.has(LITERAL);
    if extension == Some(Extension::Sdwa) && b.field("s0").exists() {
        value.coding = Coding::Sdwa(b.field(["s0", "s1"][index as usize]));
        value.class = value.class.and(b.row.isa.class("src_simple"));
    } else if value.coding == Coding::Vector && !value.is_always_accumulator {
        value.class = Class::VGPRS;
    } else if extension.is_some() || (is_wide && !b.has(Features::VOP3_LITERAL)) {
        let is_vector_only = extension.is_some() && index == 1 && b.row.has(Tag::DppVectorSrc1);
        value.class = if is_vector_only { Class::VGPRS } else { value.class.with(LITERAL, false) };
    } else if !is_wide && index == 0 && takes_constants {
        value.class = value.class.with(LITERAL, true);
    }
    value
}

fn source(b: &Builder, spec: &Spec, index: u32) -> Value {
    let value = bare_source(b, spec, index);
    let by_index = |names: [&str; 2]| names.get(index as usize).map_or(Field::NONE, |n| b.field(n));
    let (neg, abs) = match b.form.encoding {
        Encoding::Vop3 => (b.field("neg").bit(index), b.field("abs").bit(index)),
        _ => (by_index(["src0_neg", "src1_neg"]), by_index(["src0_abs", "src1_abs"])),
    };
    let unsaid = spec.data_type.is_float().then_some(INPUT_MODIFIERS);
    let support = b.row.support([Tag::Neg0, Tag::Neg1, Tag::Neg2][index as usize], unsaid);
    let is_sdwa = b.form.extension == Some(Extension::Sdwa);
    let sext = by_index(["src0_sext", "src1_sext"]);
    match (b.row.support(Tag::Sext, None), support) {
        (Some(support), _) if is_sdwa => Value { sext, support, ..value },
        (_, Some(support)) => Value { neg, abs, support, ..value },
        _ => Value { sext, ..value },
    }
}

fn result_element(row: &Row) -> Option<(Element, u16)> {
    row.spec(Role::Vdst).map(|spec| (spec.data_type.element, spec.data_type.count))
}

/// Integer and packed results ignore the output modifier.
fn omod_support(row: &Row) -> Option<Support> {
    match result_element(row)? {
        (Element::Float, 1) => Some(OUTPUT_MODIFIER),
        (Element::Mask, _) => None,
        _ => row.has_float().then_some(Support::Optional),
    }
}

pub fn clamp_support(row: &Row) -> Option<Support> {
    match result_element(row)? {
        (Element::Float, _) => Some(CLAMP),
        _ => row.has_float().then_some(Support::Optional),
    }
}

/// A list with one entry for each source, then one for the destination.
pub fn op_sel(b: &Builder) -> Immediate {
    let sources = b.row.sources().filter(|spec| !spec.data_type.is_mask()).count() as u32;
    let field = b.field("op_sel");
    let has_result = !b.row.spec(Role::Vdst).is_some_and(|spec| spec.data_type.is_mask());
    let bits = match sources {
        _ if b.row.has(Tag::TwoOpSel) => field.low(2).into(),
        _ if b.row.has(Tag::FourOpSel) => field.into(),
        _ => Bits::of([field.low(sources), if has_result { field.bit(3) } else { Field::NONE }]),
    };
    let notation = match b.row.has(Tag::TiedOpSel) {
        true => Notation::TiedBitList,
        false if !has_result && !b.row.has(Tag::WritesExec) && b.form.extension.is_none() => {
            Notation::PaddedBitList
        }
        false => Notation::BitList,
    };
    Immediate::new(Modifier::OpSel, bits, notation)
}

fn vop3_modifiers(b: &mut Builder) {
    if b.row
        .spec(Role::Src0)
        .is_some_and(|spec| spec.class == "attr" && spec.data_type.bits() == 16)
    {
        b.modifier(Immediate::new(Modifier::High, b.field("src0").bit(8), Notation::Flag));
    }
    if b.row.has(Modifier::Bitop3) {
        let table = Bits::of(["neg", "abs", "omod"].map(|name| b.field(name)));
        b.modifier(Immediate::new(Modifier::Bitop3, table, Notation::TruthTable));
    }
    let has_half = b.row.specs.iter().any(|spec| spec.data_type.bits() == 16);
    let unsaid = match b.row.isa.target.true16 {
        true => Support::Documented("RDNA3 ISA 7.2.2.4"),
        false => Support::Optional,
    };
    b.modifier_if((has_half && b.has(Features::TRUE16)).then_some(unsaid), op_sel(b));
    let op_sel = b.field("op_sel");
    if b.row.has(Tag::LaneFlags) {
        b.modifier(Immediate::new(Modifier::BoundCtrl, op_sel.bit(1), Notation::BoundControl));
        b.modifier(Immediate::new(Modifier::Fi, op_sel.bit(0), Notation::Decimal));
    } else if b.row.has(Tag::SourceByteSel) {
        let bits = Bits::of([op_sel.bit(1), op_sel.bit(0)]);
        b.modifier(Immediate::new(Modifier::ByteSel, bits, Notation::Decimal));
    } else if b.row.has(Tag::ResultByteSel) {
        let bits = Bits::of([op_sel.bit(2), op_sel.bit(3)]);
        b.modifier(Immediate::new(Modifier::ByteSel, bits, Notation::Decimal));
    }
    b.modifier_if(clamp_support(b.row), b.immediate(Modifier::Clamp, Notation::Flag));
    b.modifier_if(omod_support(b.row), b.immediate(Modifier::Omod, Notation::Omod));
}

/// The opcode as X, with each opcode that can be Y.
pub fn dual<'a>(start: impl Fn() -> Builder<'a>) -> Vec<Form> {
    let isa = start().row.isa;
    let partners = isa.opcodes().iter().filter(|opcode| opcode.numbers.contains("VOPDY"));
    let partners = partners.filter_map(|opcode| {
        opcode.numbers().find(|(e, _)| *e == Encoding::VopdY).map(|(_, number)| (opcode, number))
    });
    let form = |(partner, number)| {
        let mut b = start();
        b.fix(b.field("opy"), number);
        let row = b.row;
        push_dual_half(&mut b, row, [Role::Vdstx, Role::Srcx0, Role::Vsrcx1]);
        b.form.partner = Some((partner, b.form.operands.len()));
        push_dual_half(&mut b, &Row::new(isa, partner), [Role::Vdsty, Role::Srcy0, Role::Vsrcy1]);
        b.finish()
    };
    partners.map(form).collect()
}

fn push_dual_half(b: &mut Builder, row: &Row, roles: [Role; 3]) {
    for spec in &row.specs {
        match spec.class {
            "simm32" => b.push_literal(spec),
            "vcc" => b.form.shortcuts.reads_hidden_vcc = true,
            _ => {
                let role = roles[spec.role.source_index().map_or(0, |index| index as usize + 1)];
                let mut value = b.value(spec, b.field(role.name()));
                if role == Role::Vdsty {
                    value.coding = Coding::DualDestination(b.field("vdstx").bit(0));
                }
                b.push_value(&Spec { role, ..*spec }, value);
            }
        }
    }
}
