//! The data share, buffer and flat encodings.

use super::builder::Builder;
use super::row::Spec;
use crate::bits::{Bits, Field};
use crate::form::{Access, Encoding, Form, OperandKind, Setting, Standing, Value};
use crate::notation::{Hint, Notation};
use crate::size::Size;

const NO_FLAG: (Field, u8) = (Field::NONE, 0);
const SCOPES: Notation = Notation::Names(&["SCOPE_CU", "SCOPE_SE", "SCOPE_DEV", "SCOPE_SYS"]);

/// `returns` is set where the bit that makes an atomic return its old value tells two forms apart.
pub fn cache_policy(b: &mut Builder, returns: Option<bool>) {
    let first = b.form.modifiers.len();
    for name in ["glc", "sc0", "slc", "nt", "dlc", "scc", "sc1"] {
        match returns {
            Some(returns) if name == "glc" || name == "sc0" => b.distinguishing_flag(name, returns),
            _ => b.flag(name),
        }
    }
    let kind = match b.name() {
        name if name.contains("atomic") => Hint::Atomic,
        name if name.contains("store") => Hint::Store,
        _ => Hint::Load,
    };
    let hint = b.setting("th", Notation::TemporalHint(kind, b.field("scope")));
    if let Some(returns) = returns {
        b.fix(b.field("th").bit(0), returns.into());
    }
    b.modifier(if returns == Some(true) { hint.required(1) } else { hint });
    b.modifier(b.setting("scope", SCOPES));
    b.modifier_if(Some(Standing::Optional), b.setting("nv", Notation::Flag));
    b.unorder_from(first);
}

pub fn data_share(mut b: Builder) -> Form {
    for spec in &b.row.specs {
        b.push_plain(spec);
    }
    let halves = [b.field("offset0"), b.field("offset1")];
    if b.row.has("two-offsets") {
        b.modifier(Setting::new("offset0", halves[0], Notation::Decimal));
        b.modifier(Setting::new("offset1", halves[1], Notation::Decimal));
    } else {
        let notation = if b.row.has("swizzle") { Notation::Swizzle } else { Notation::Decimal };
        b.modifier(Setting::new("offset", Bits::of(halves), notation));
    }
    b.flag("gds");
    b.finish()
}

pub fn buffer<'a>(start: impl Fn() -> Builder<'a>) -> Vec<Form> {
    let row = start().row;
    let to_lds: &[bool] = match (row.has("always-lds"), row.standing("lds", None)) {
        (true, _) => &[true],
        (false, Some(_)) => &[false, true],
        (false, None) => &[false],
    };
    to_lds.iter().map(|&to_lds| buffer_form(start(), to_lds)).collect()
}

fn buffer_form(mut b: Builder, to_lds: bool) -> Form {
    if b.row.specs.is_empty() {
        if b.row.has("cache-policy") {
            cache_policy(&mut b, None);
        }
        return b.finish();
    }
    let has_tfe = !to_lds && b.row.standing("tfe", Some(Standing::Listed)).is_some();
    for spec in &b.row.specs {
        let mut value = b.value(spec, b.field(spec.role));
        match spec.role {
            "vdata" if to_lds => continue,
            "vdata" if has_tfe => {
                let flags = [(b.field("tfe"), 1), NO_FLAG, NO_FLAG];
                value.size = Size::Flagged { base: spec.data_type.registers(), flags };
            }
            "vaddr" => {
                let flags = [("offen", 1), ("idxen", 1), ("addr64", 2)];
                value.size = Size::Flagged { base: 0, flags: flags.map(|(f, n)| (b.field(f), n)) };
            }
            _ => {}
        }
        b.push_value(spec, value);
    }
    if b.name().starts_with("tbuffer") {
        let bits = Bits::of(["format", "dfmt", "nfmt"].map(|name| b.field(name)));
        b.modifier(Setting { default: 1, ..Setting::new("format", bits, Notation::BufferFormat) });
    } else {
        b.preset(b.field("format"), 1);
    }
    if b.row.spec("vaddr").is_some() {
        ["idxen", "offen", "addr64"].into_iter().for_each(|name| b.flag(name));
    }
    let mut offset = b.setting("offset", Notation::Decimal);
    if b.form.encoding == Encoding::Vbuffer {
        offset = offset.signed().non_negative();
    }
    b.modifier(offset);
    let lds_comes_first = b.row.spec("vaddr").is_none();
    if lds_comes_first {
        b.distinguishing_flag("lds", true);
    }
    cache_policy(&mut b, None);
    if b.row.standing("lds", None).is_some() && !lds_comes_first {
        b.distinguishing_flag("lds", to_lds);
    }
    if has_tfe {
        b.flag("tfe");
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
        _ if b.row.spec("saddr").is_none() => &[(true, false)],
        Encoding::Global => &[(true, false), (true, true)],
        _ if b.field("sve").exists() => {
            &[(true, false), (false, true), (true, true), (false, false)]
        }
        _ if b.row.has("no-address") => &[(true, false), (false, true), (false, false)],
        _ => &[(true, false), (false, true)],
    };
    let returns: &[Option<bool>] = match b.name().contains("atomic") {
        true if b.row.has("always-returns") => &[Some(true)],
        true if b.row.has("never-returns") => &[Some(false)],
        true => &[Some(false), Some(true)],
        false => &[None],
    };
    let to_lds: &[bool] =
        if b.row.standing("lds", None).is_some() { &[false, true] } else { &[false] };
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
        Encoding::Flat if b.generation() >= 10 => b.preset(saddr, null),
        _ if encoding == Encoding::Flat || mode.scalar => {}
        // Without SVE, only a second "off" code can say that there is no address at all.
        _ if !mode.vector && !sve.exists() => b.fix(saddr, saddr.max()),
        _ => b.fix(saddr, null),
    }
    if encoding == Encoding::Scratch {
        b.fix(sve, mode.vector.into());
    }
    for spec in &b.row.specs {
        let field = b.field(spec.role);
        let spec = &Spec { role: flat_role(spec.role), ..*spec };
        let value = b.value(spec, field);
        match spec.role {
            "vdst" if to_lds || returns == Some(false) => {}
            "addr" if !mode.vector => b.push(spec, OperandKind::Off),
            "saddr" if !mode.scalar => b.push(spec, OperandKind::Off),
            "addr" if mode.scalar => b.push_value(spec, Value { size: Size::Fixed(1), ..value }),
            "saddr" => {
                let class = value.class.with(null as u16, false).with(saddr.max() as u16, false);
                b.push_value(spec, Value { class, ..value });
            }
            _ => b.push_value(spec, value),
        }
    }
    if b.form.operands.iter().any(|operand| operand.access == Access::Read) {
        let offset = b.setting("offset", Notation::Decimal);
        b.modifier(match encoding {
            Encoding::Flat if b.generation() == 9 => offset,
            // The field is shared with the other segments, but a flat offset has no sign.
            Encoding::Flat if b.generation() < 12 => offset.signed().non_negative(),
            _ => offset.signed(),
        });
    }
    cache_policy(&mut b, returns);
    if b.row.standing("lds", None).is_some() {
        b.distinguishing_flag("lds", to_lds);
    }
    b.finish()
}

/// GFX12 renamed two fields.
fn flat_role(field: &'static str) -> &'static str {
    match field {
        "vaddr" => "addr",
        "vsrc" => "data",
        other => other,
    }
}
