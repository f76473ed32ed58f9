//! VOP3P: packed math, dot products and matrix instructions.

use super::builder::Builder;
use super::vector::{bare_source, clamp_support, with_extensions};
use crate::bits::{Bits, Field};
use crate::form::{Encoding, Form, Immediate, Support, Value};
use crate::names::{Modifier, Role};
use crate::notation::Notation;
use crate::size::Size;
use crate::tags::Tag;

const PACKED_MATH: Support = Support::Documented("RDNA2 ISA 6.7");

pub fn forms<'a>(start: impl Fn() -> Builder<'a>) -> Vec<Form> {
    with_extensions(start, build)
}

fn build(mut b: Builder) -> Builder {
    // The mixed-precision opcodes use NEG_HI as ABS, and OP_SEL_HI to mark a 16-bit source.
    let is_mixed = b.row.has(Tag::Mixed);
    for spec in &b.row.specs {
        let value = match spec.role.source_index() {
            Some(index) if is_mixed => {
                let (neg, abs) = (b.field("neg").bit(index), b.field("neg_hi").bit(index));
                Value { neg, abs, ..bare_source(&b, spec, index) }
            }
            Some(index) => bare_source(&b, spec, index),
            None => b.value(spec, b.field(spec.field)),
        };
        b.push_value(spec, value);
    }
    let sources = b.row.sources().count() as u32;
    let high = [b.field("op_sel_hi"), b.field("op_sel_hi_2")];
    high.into_iter().for_each(|field| b.preset(field, !0));
    let list = |b: &Builder, name: Modifier, field| {
        Immediate::new(name, Field::low(b.field(field), sources), Notation::BitList)
    };
    let high = Bits::of([high[0].low(sources), high[1].low(sources.saturating_sub(2))]);
    let default = if is_mixed { 0 } else { high.max() };
    let high = Immediate { default, ..Immediate::new(Modifier::OpSelHi, high, Notation::BitList) };
    b.modifier_if(Some(PACKED_MATH), list(&b, Modifier::OpSel, "op_sel"));
    b.modifier_if(Some(PACKED_MATH), high);
    let sets =
        [b.row.has(Modifier::IndexKey), b.row.has(Tag::Wave64IndexKey) && b.row.isa.target.wave64];
    let key_bits = sets.into_iter().map(u32::from).sum();
    b.modifier(Immediate::new(
        Modifier::IndexKey,
        b.field("op_sel").low(key_bits),
        Notation::Decimal,
    ));
    if !is_mixed {
        let is_float = b.row.sources().any(|spec| spec.data_type.is_float());
        let support = Some(if is_float { PACKED_MATH } else { Support::Optional });
        b.modifier_if(support, list(&b, Modifier::NegLo, "neg"));
        b.modifier_if(support, list(&b, Modifier::NegHi, "neg_hi"));
    }
    let support = clamp_support(b.row).or(Some(Support::Optional));
    b.modifier_if(support, b.immediate(Modifier::Clamp, Notation::Flag));
    b
}

pub fn matrix(mut b: Builder) -> Form {
    let has_formats = b.row.has(Tag::MatrixFormats);
    for spec in &b.row.specs {
        let mut value = b.value(spec, b.field(spec.field));
        if value.accumulator.exists() {
            value.accumulator = match spec.role.source_index() {
                Some(index @ 0..2) => b.field("acc").bit(index),
                _ => b.field("acc_cd"),
            };
        }
        match spec.role {
            Role::Src0 if has_formats => value.size = Size::Matrix(b.field("cbsz")),
            Role::Src1 if has_formats => value.size = Size::Matrix(b.field("blgp")),
            _ => {}
        }
        b.push_value(spec, value);
    }
    if b.form.encoding == Encoding::MfmaScale {
        scale_prefix(&mut b);
    }
    let limited = |b: &Builder, name: Modifier| match b.immediate(name, Notation::Decimal) {
        format if has_formats => Immediate { range: 0..=4, ..format },
        other => other,
    };
    b.modifier(limited(&b, Modifier::Cbsz));
    b.modifier_if(
        (!has_formats).then_some(Support::Listed),
        b.immediate(Modifier::Abid, Notation::Decimal),
    );
    b.modifier(limited(&b, Modifier::Blgp));
    b.modifier_if(None, Immediate::new(Modifier::Neg, b.field("blgp"), Notation::BitList));
    b.finish()
}

/// A scaled MFMA is `v_mfma_ld_scale_b32` and an MFMA with bit 0 of ABID set, in one instruction.
fn scale_prefix(b: &mut Builder) {
    let mfma = b.row.isa.layout("MFMA").expect("MFMA comes with MFMA_SCALE");
    b.fix(b.field("encoding"), mfma.field("encoding").get(&[mfma.identifier]));
    b.preset(b.field("abid"), 1);

    let list = |b: &Builder, name: Modifier| {
        Immediate::new(name, b.field(name.name()).low(2), Notation::PaddedBitList)
    };
    b.modifier(list(b, Modifier::OpSel));
    b.modifier(list(b, Modifier::OpSelHi).always_printed(0));
}
