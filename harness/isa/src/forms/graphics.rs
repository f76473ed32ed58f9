//! Parameter interpolation and export.

use super::builder::Builder;
use super::row::Spec;
use super::vector::{op_sel, op_sel_bit};
use crate::bits::{Bits, Field};
use crate::form::{Form, Half, Immediate, Support, Value};
use crate::names::{Modifier, Role};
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
                b.push_immediate(Immediate::new(Role::Attr, bits, Notation::Attribute));
            }
            "param" => b.push_immediate(Immediate::new(Role::Param, b.field("vsrc"), PARAMETERS)),
            _ if spec.role == Role::Vdst => b.push_plain(spec),
            _ => b.push_value(spec, b.value(spec, b.field("vsrc"))),
        }
    }
    for name in [Modifier::WaitVdst, Modifier::WaitVaVdst, Modifier::WaitVmVsrc] {
        b.modifier(b.immediate(name, Notation::Decimal).always_printed(0));
    }
    b.finish()
}

pub fn push_vop3_parameter(b: &mut Builder, spec: &Spec) {
    let field = b.field(spec.field);
    b.push_immediate(match spec.class {
        "attr" => Immediate::new(Role::Attr, field.low(8), Notation::Attribute),
        _ => Immediate::new(Role::Param, field, PARAMETERS),
    });
}

/// VINTERP.
pub fn interpolation(mut b: Builder) -> Form {
    let is_half = |spec: &Spec| spec.data_type.bits() == 16;
    for spec in &b.row.specs {
        let mut value = b.value(spec, b.field(spec.field));
        value.neg = spec.role.source_index().map_or(Field::NONE, |index| b.field("neg").bit(index));
        if is_half(spec) && b.row.isa.target.true16 {
            value.half = Half::Bit(op_sel_bit(&b, spec));
        }
        b.push_value(spec, value);
    }
    b.flags(&[Modifier::Clamp]);
    b.modifier_if(b.row.specs.iter().any(is_half).then_some(Support::Listed), op_sel(&b));
    b.modifier(b.immediate(Modifier::WaitExp, Notation::Decimal).always_printed(0));
    b.finish()
}

pub fn export<'a>(start: impl Fn() -> Builder<'a>) -> Vec<Form> {
    let form = |is_compressed: bool| {
        let mut b = start();
        b.push_immediate(b.immediate(Role::Tgt, Notation::ExportTarget));
        let sources = &b.row.specs[1..];
        for (index, spec) in sources.iter().enumerate() {
            // A compressed export holds two components in each register, which is written twice.
            let field = b.field(sources[index >> u8::from(is_compressed)].field);
            let flags = [(b.field("en").bit(index as u32), 1), (Field::NONE, 0), (Field::NONE, 0)];
            b.push_value(
                spec,
                Value { size: Size::Flagged { base: 0, flags }, ..b.value(spec, field) },
            );
        }
        b.flags(&[Modifier::Done]);
        b.distinguishing_flag(Modifier::Compr, is_compressed);
        b.flags(&[Modifier::Vm, Modifier::RowEn]);
        b.finish()
    };
    let variants = if start().field("compr").exists() { &[false, true][..] } else { &[false] };
    variants.iter().copied().map(form).collect()
}
