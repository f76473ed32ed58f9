//! VOP3P: packed math, dot products and matrix instructions.

use super::builder::Builder;
use super::vector::{bare_source, clamp_standing, with_extensions};
use crate::bits::{Bits, Field};
use crate::form::{Encoding, Form, Setting, Standing, Value};
use crate::notation::Notation;
use crate::size::Size;

const PACKED_MATH: Standing = Standing::Documented("RDNA2 ISA 6.7");

pub fn forms<'a>(start: impl Fn() -> Builder<'a>) -> Vec<Form> {
    with_extensions(start, build)
}

fn build(mut b: Builder) -> Builder {
    // The mixed-precision opcodes use NEG_HI as ABS, and OP_SEL_HI to mark a 16-bit source.
    let is_mixed = b.row.has("mixed");
    for spec in &b.row.specs {
        let value = match spec.source_index() {
            Some(index) if is_mixed => {
                let (neg, abs) = (b.field("neg").bit(index), b.field("neg_hi").bit(index));
                Value { neg, abs, ..bare_source(&b, spec, index) }
            }
            Some(index) => bare_source(&b, spec, index),
            None => b.value(spec, b.field(spec.role)),
        };
        b.push_value(spec, value);
    }
    let sources = b.row.sources().count() as u32;
    let high = [b.field("op_sel_hi"), b.field("op_sel_hi_2")];
    high.into_iter().for_each(|field| b.preset(field, !0));
    let list = |b: &Builder, name, field| {
        Setting::new(name, Field::low(b.field(field), sources), Notation::BitList)
    };
    let high = Bits::of([high[0].low(sources), high[1].low(sources.saturating_sub(2))]);
    let default = if is_mixed { 0 } else { high.max() };
    let high = Setting { default, ..Setting::new("op_sel_hi", high, Notation::BitList) };
    b.modifier_if(Some(PACKED_MATH), list(&b, "op_sel", "op_sel"));
    b.modifier_if(Some(PACKED_MATH), high);
    let sets = [b.row.has("index_key"), b.row.has("wave64-index_key") && b.row.isa.target.wave64];
    let key_bits = sets.into_iter().map(u32::from).sum();
    b.modifier(Setting::new("index_key", b.field("op_sel").low(key_bits), Notation::Decimal));
    if !is_mixed {
        let is_float = b.row.sources().any(|spec| spec.data_type.is_float());
        let standing = Some(if is_float { PACKED_MATH } else { Standing::Optional });
        b.modifier_if(standing, list(&b, "neg_lo", "neg"));
        b.modifier_if(standing, list(&b, "neg_hi", "neg_hi"));
    }
    let standing = clamp_standing(b.row).or(Some(Standing::Optional));
    b.modifier_if(standing, b.setting("clamp", Notation::Flag));
    b
}

pub fn matrix(mut b: Builder) -> Form {
    let has_formats = b.name().ends_with("f8f6f4");
    for spec in &b.row.specs {
        let mut value = b.value(spec, b.field(spec.role));
        if value.accumulator.exists() {
            value.accumulator = match spec.source_index() {
                Some(index @ 0..2) => b.field("acc").bit(index),
                _ => b.field("acc_cd"),
            };
        }
        match spec.role {
            "src0" if has_formats => value.size = Size::Matrix(b.field("cbsz")),
            "src1" if has_formats => value.size = Size::Matrix(b.field("blgp")),
            _ => {}
        }
        b.push_value(spec, value);
    }
    if b.form.encoding == Encoding::MfmaScale {
        scale_prefix(&mut b);
    }
    let limited = |b: &Builder, name| match b.setting(name, Notation::Decimal) {
        format if has_formats => Setting { range: 0..=4, ..format },
        other => other,
    };
    b.modifier(limited(&b, "cbsz"));
    b.modifier_if((!has_formats).then_some(Standing::Listed), b.setting("abid", Notation::Decimal));
    b.modifier(limited(&b, "blgp"));
    b.modifier_if(None, Setting::new("neg", b.field("blgp"), Notation::BitList));
    b.finish()
}

/// A scaled MFMA is `v_mfma_ld_scale_b32` and an MFMA with bit 0 of ABID set, in one instruction.
fn scale_prefix(b: &mut Builder) {
    let mfma = b.row.isa.layout("MFMA").expect("MFMA comes with MFMA_SCALE");
    b.fix(b.field("encoding"), mfma.field("encoding").get(&[mfma.identifier]));
    b.preset(b.field("abid"), 1);

    let list =
        |b: &Builder, name| Setting::new(name, b.field(name).low(2), Notation::PaddedBitList);
    b.modifier(list(b, "op_sel"));
    b.modifier(list(b, "op_sel_hi").always_printed(0));
}
