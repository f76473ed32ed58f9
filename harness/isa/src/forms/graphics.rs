//! Parameter interpolation and export.

use super::builder::Builder;
use super::row::Spec;
use super::vector::{op_sel, op_sel_bit};
use crate::bits::{Bits, Field};
use crate::form::{Form, Half, Setting, Standing, Value};
use crate::notation::Notation;
use crate::size::Size;

const PARAMETERS: Notation = Notation::Names(&["p10", "p20", "p0"]);

/// VINTRP and LDSDIR.
pub fn parameter(mut b: Builder) -> Form {
    if b.row.opcode.numbers().count() > 1 {
        b.form.mnemonic += "_e32";
    }
    for spec in &b.row.specs {
        match spec.class {
            "attr" => {
                let bits = Bits::of([b.field("attr"), b.field("attrchan")]);
                b.push_immediate(Setting::new("attr", bits, Notation::Attribute));
            }
            "param" => b.push_immediate(Setting::new("param", b.field("vsrc"), PARAMETERS)),
            _ if spec.role == "vdst" => b.push_plain(spec),
            _ => b.push_value(spec, b.value(spec, b.field("vsrc"))),
        }
    }
    for name in ["wait_vdst", "wait_va_vdst", "wait_vm_vsrc"] {
        b.modifier(b.setting(name, Notation::Decimal).always_printed(0));
    }
    b.finish()
}

pub fn push_vop3_parameter(b: &mut Builder, spec: &Spec) {
    let field = b.field(spec.role);
    b.push_immediate(match spec.class {
        "attr" => Setting::new("attr", field.low(8), Notation::Attribute),
        _ => Setting::new("param", field, PARAMETERS),
    });
}

/// VINTERP.
pub fn interpolation(mut b: Builder) -> Form {
    let is_half = |spec: &Spec| spec.data_type.bits() == 16;
    for spec in &b.row.specs {
        let mut value = b.value(spec, b.field(spec.role));
        value.neg = spec.source_index().map_or(Field::NONE, |index| b.field("neg").bit(index));
        if is_half(spec) && b.row.isa.target.true16 {
            value.half = Half::Bit(op_sel_bit(&b, spec));
        }
        b.push_value(spec, value);
    }
    b.flag("clamp");
    b.modifier_if(b.row.specs.iter().any(is_half).then_some(Standing::Listed), op_sel(&b));
    b.modifier(b.setting("wait_exp", Notation::Decimal).always_printed(0));
    b.finish()
}

pub fn export<'a>(start: impl Fn() -> Builder<'a>) -> Vec<Form> {
    let form = |is_compressed: bool| {
        let mut b = start();
        b.push_immediate(b.setting("tgt", Notation::ExportTarget));
        let sources = &b.row.specs[1..];
        for (index, spec) in sources.iter().enumerate() {
            // A compressed export holds two components in each register, which is written twice.
            let field = b.field(sources[index >> u8::from(is_compressed)].role);
            let flags = [(b.field("en").bit(index as u32), 1), (Field::NONE, 0), (Field::NONE, 0)];
            b.push_value(
                spec,
                Value { size: Size::Flagged { base: 0, flags }, ..b.value(spec, field) },
            );
        }
        b.flag("done");
        b.distinguishing_flag("compr", is_compressed);
        b.flag("vm");
        b.flag("row_en");
        b.finish()
    };
    let variants = if start().field("compr").exists() { &[false, true][..] } else { &[false] };
    variants.iter().copied().map(form).collect()
}
