//! The data share, buffer and flat encodings.

use super::builder::Builder;
use super::row::Spec;
use crate::bits::{Bits, Field};
use crate::features::Features;
use crate::form::{Access, Encoding, Form, Immediate, OperandKind, Support, Value};
use crate::names::{Modifier, Role};
use crate::notation::{Hint, Notation};
use crate::size::Size;
use crate::tags::Tag;

const NO_FLAG: (Field, u8) = (Field::NONE, 0);
const SCOPES: Notation = Notation::Names(&["SCOPE_CU", "SCOPE_SE", "SCOPE_DEV", "SCOPE_SYS"]);

/// `returns` is set where the bit that makes an atomic return its old value tells two forms apart.
pub fn cache_policy(b: &mut Builder, returns: Option<bool>) {
    use Modifier::{Dlc, Glc, Nt, Sc0, Sc1, Scc, Slc};
    let first = b.form.modifiers.len();
    for name in [Glc, Sc0, Slc, Nt, Dlc, Scc, Sc1] {
        match (name, returns) {
            (Glc | Sc0, Some(returns)) => b.distinguishing_flag(name, returns),
            _ => b.flags(&[name]),
        }
    }
    let is_stored =
        |spec: &Spec| matches!(spec.role, Role::Data | Role::Vdata) && spec.access == Access::Read;
    let kind = match b.row.specs.iter().any(is_stored) {
        _ if b.row.has(Tag::Atomic) => Hint::Atomic,
        true => Hint::Store,
        false => Hint::Load,
    };
    let hint = b.immediate(Modifier::Th, Notation::TemporalHint(kind, b.field("scope")));
    if let Some(returns) = returns {
        b.fix(b.field("th").bit(0), returns.into());
    }
    b.modifier(if returns == Some(true) { hint.required(1) } else { hint });
    b.modifier(b.immediate(Modifier::Scope, SCOPES));
    b.modifier_if(Some(Support::Optional), b.immediate(Modifier::Nv, Notation::Flag));
    b.unorder_from(first);
}

pub fn data_share(mut b: Builder) -> Form {
    for spec in &b.row.specs {
        b.push_plain(spec);
    }
    let halves = [b.field("offset0"), b.field("offset1")];
    if b.row.has(Tag::TwoOffsets) {
        b.modifier(Immediate::new(Modifier::Offset0, halves[0], Notation::Decimal));
        b.modifier(Immediate::new(Modifier::Offset1, halves[1], Notation::Decimal));
    } else {
        let notation = if b.row.has(Tag::Swizzle) { Notation::Swizzle } else { Notation::Decimal };
        b.modifier(Immediate::new(Modifier::Offset, Bits::of(halves), notation));
    }
    b.flags(&[Modifier::Gds]);
    b.finish()
}

pub fn buffer<'a>(start: impl Fn() -> Builder<'a>) -> Vec<Form> {
    let row = start().row;
    let to_lds: &[bool] = match (row.has(Tag::AlwaysLds), row.support(Modifier::Lds, None)) {
        (true, _) => &[true],
        (false, Some(_)) => &[false, true],
        (false, None) => &[false],
    };
    to_lds.iter().map(|&to_lds| buffer_form(start(), to_lds)).collect()
}

fn buffer_form(mut b: Builder, to_lds: bool) -> Form {
    if b.row.specs.is_empty() {
        if b.row.has(Tag::CachePolicy) {
            cache_policy(&mut b, None);
        }
        return b.finish();
    }
    let has_tfe = !to_lds && b.row.support(Modifier::Tfe, Some(Support::Listed)).is_some();
    for spec in &b.row.specs {
        let mut value = b.value(spec, b.field(spec.field));
        match spec.role {
            Role::Vdata if to_lds => continue,
            Role::Vdata if has_tfe && spec.access == Access::Write => {
                let flags = [(b.field("tfe"), 1), NO_FLAG, NO_FLAG];
                value.size = Size::Flagged { base: spec.data_type.registers(), flags };
            }
            Role::Vaddr => {
                let flags = [("offen", 1), ("idxen", 1), ("addr64", 2)];
                value.size = Size::Flagged { base: 0, flags: flags.map(|(f, n)| (b.field(f), n)) };
            }
            _ => {}
        }
        b.push_value(spec, value);
    }
    if b.row.has(Modifier::Format) {
        let bits = Bits::of(["format", "dfmt", "nfmt"].map(|name| b.field(name)));
        b.modifier(Immediate {
            default: 1,
            ..Immediate::new(Modifier::Format, bits, Notation::BufferFormat)
        });
    } else {
        b.preset(b.field("format"), 1);
    }
    if b.row.spec(Role::Vaddr).is_some() {
        b.flags(&[Modifier::Idxen, Modifier::Offen, Modifier::Addr64]);
    }
    let mut offset = b.immediate(Modifier::Offset, Notation::Decimal);
    if b.form.encoding == Encoding::Vbuffer {
        offset = offset.signed().non_negative();
    }
    b.modifier(offset);
    let lds_comes_first = b.row.spec(Role::Vaddr).is_none();
    if lds_comes_first {
        b.distinguishing_flag(Modifier::Lds, true);
    }
    cache_policy(&mut b, None);
    if b.row.support(Modifier::Lds, None).is_some() && !lds_comes_first {
        b.distinguishing_flag(Modifier::Lds, to_lds);
    }
    if has_tfe {
        b.flags(&[Modifier::Tfe]);
    }
    b.finish()
}

/// Which of the two address operands a flat form has.
#[derive(Clone, Copy)]
struct Addressing {
    vector: bool,
    scalar: bool,
}

pub fn flat<'a>(start: impl Fn() -> Builder<'a>) -> Vec<Form> {
    let b = start();
    let modes: &[(bool, bool)] = match b.form.encoding {
        _ if b.row.spec(Role::Saddr).is_none() => &[(true, false)],
        Encoding::Global => &[(true, false), (true, true)],
        _ if b.field("sve").exists() => {
            &[(true, false), (false, true), (true, true), (false, false)]
        }
        _ if b.row.has(Tag::AddressOptional) => &[(true, false), (false, true), (false, false)],
        _ => &[(true, false), (false, true)],
    };
    let returns: &[Option<bool>] = match b.row.has(Tag::Atomic) {
        true if b.row.has(Tag::NeverReturns) => &[Some(false)],
        true => &[Some(false), Some(true)],
        false => &[None],
    };
    let to_lds: &[bool] =
        if b.row.support(Modifier::Lds, None).is_some() { &[false, true] } else { &[false] };
    let mut forms = Vec::new();
    for &(vector, scalar) in modes {
        for &returns in returns {
            for &to_lds in to_lds {
                forms.push(flat_form(start(), Addressing { vector, scalar }, returns, to_lds));
            }
        }
    }
    forms
}

fn flat_form(mut b: Builder, mode: Addressing, returns: Option<bool>, to_lds: bool) -> Form {
    let (encoding, saddr, sve) = (b.form.encoding, b.field("saddr"), b.field("sve"));
    let null = b.row.isa.selectors.null.map_or(saddr.max(), u32::from);
    match encoding {
        Encoding::Flat if b.row.isa.selectors.null.is_some() => {
            b.prescribe("saddr", null, "RDNA2 ISA 9.3.1: SADDR of a flat access must be NULL")
        }
        _ if encoding == Encoding::Flat || mode.scalar => {}
        // Without SVE, only a second "off" code can say that there is no address at all.
        _ if !mode.vector && !sve.exists() => b.fix(saddr, saddr.max()),
        _ => b.fix(saddr, null),
    }
    if encoding == Encoding::Scratch {
        b.fix(sve, mode.vector.into());
    }
    for spec in &b.row.specs {
        // GFX12 renamed the field.
        let spec =
            &Spec { role: if spec.role == Role::Vaddr { Role::Addr } else { spec.role }, ..*spec };
        let value = b.value(spec, b.field(spec.field));
        match spec.role {
            Role::Vdst if to_lds || returns == Some(false) => {}
            Role::Addr if !mode.vector => b.push(spec, OperandKind::Off),
            Role::Saddr if !mode.scalar => b.push(spec, OperandKind::Off),
            Role::Addr if mode.scalar => {
                b.push_value(spec, Value { size: Size::Fixed(1), ..value })
            }
            Role::Saddr => {
                let class = value.class.with(null as u16, false).with(saddr.max() as u16, false);
                b.push_value(spec, Value { class, ..value });
            }
            _ => b.push_value(spec, value),
        }
    }
    if b.form.operands.iter().any(|operand| operand.access == Access::Read) {
        let offset = b.immediate(Modifier::Offset, Notation::Decimal);
        b.modifier(match encoding {
            Encoding::Flat if b.has(Features::WIDE_FLAT_OFFSET) => offset,
            // The field is shared with the other segments, but a flat offset has no sign.
            Encoding::Flat if !b.has(Features::SIGNED_FLAT_OFFSET) => {
                offset.signed().non_negative()
            }
            _ => offset.signed(),
        });
    }
    cache_policy(&mut b, returns);
    if b.row.support(Modifier::Lds, None).is_some() {
        b.distinguishing_flag(Modifier::Lds, to_lds);
    }
    b.finish()
}
