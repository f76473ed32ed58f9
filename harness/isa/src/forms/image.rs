//! The image encodings, with their non-sequential addresses (NSA).

use super::builder::Builder;
use super::memory::cache_policy;
use super::row::Spec;
use crate::bits::Field;
use crate::form::{Encoding, Form, OperandKind, Value};
use crate::names::{Modifier, Role};
use crate::notation::Notation;
use crate::size::{ImageAddress, ImageData, Size};
use crate::tags::Tag;

pub fn forms<'a>(start: impl Fn() -> Builder<'a>) -> Vec<Form> {
    (0..=start().field("nsa").max()).map(|words| form(start(), words)).collect()
}

fn form(mut b: Builder, address_words: u32) -> Form {
    b.fix(b.field("nsa"), address_words);
    b.form.words += address_words as u8;
    b.form.shortcuts.image = address(&b);
    if address_words > 0 && b.row.has(Tag::DoubleSpace) {
        b.form.mnemonic.push(' ');
    }
    let is_ray = b.form.shortcuts.image.ray.is_some();
    let has_d16 = b.row.support(Modifier::D16, None);
    for spec in &b.row.specs {
        match spec.role {
            Role::Vdata if !is_ray => {
                let is_packed = has_d16.is_some() && !b.row.has(Tag::UnpackedD16);
                let size = Size::ImageData(ImageData {
                    dmask: b.field("dmask"),
                    is_gather: b.row.has(Tag::FourTexels),
                    d16: if is_packed { b.field("d16") } else { Field::NONE },
                    tfe: b.field("tfe"),
                });
                b.push_value(spec, Value { size, ..b.value(spec, b.field("vdata")) });
            }
            Role::Vaddr => push_address(&mut b, spec, address_words),
            _ => b.push_plain(spec),
        }
    }
    if is_ray {
        const SOURCE: &str = "RDNA2 ISA 8.2.10 lists the values that a ray needs";
        b.fix(b.field("dmask"), 15);
        b.prescribe("unorm", u32::from(b.form.encoding == Encoding::Mimg), SOURCE);
        b.prescribe("r128", 1, SOURCE);
        b.flags(&[Modifier::A16]);
        return b.finish();
    }
    b.modifier(b.immediate(Modifier::Dmask, Notation::Hex));
    b.modifier(b.immediate(Modifier::Dim, Notation::Dimension).required(0));
    b.flags(&[Modifier::Unorm]);
    cache_policy(&mut b, None);
    b.flags(&[Modifier::R128, Modifier::A16, Modifier::Tfe, Modifier::Lwe]);
    // The RDNA1 data still has DA, which DIM has replaced.
    if !b.field("dim").exists() {
        b.flags(&[Modifier::Da]);
    }
    b.modifier_if(None, b.immediate(Modifier::D16, Notation::Flag));
    b.finish()
}

fn push_address(b: &mut Builder, spec: &Spec, address_words: u32) {
    let fields: Vec<Field> = if b.form.encoding == Encoding::Mimg {
        let extra = (0..4 * address_words).map(|index| Field::new(64 + 8 * index, 8));
        std::iter::once(b.field("vaddr")).chain(extra).collect()
    } else {
        let names = ["vaddr0", "vaddr1", "vaddr2", "vaddr3", "vaddr4"];
        names.map(|name| b.field(name)).into_iter().filter(|field| field.exists()).collect()
    };
    match fields[..] {
        [only] => b.push_value(spec, Value { size: Size::ImageAddress, ..b.value(spec, only) }),
        _ => b.push(spec, OperandKind::Addresses(fields)),
    }
}

fn address(b: &Builder) -> ImageAddress {
    let name = b.row.opcode.name;
    let has = |part: &str| name.split('_').any(|word| word == part);
    let ray: Option<[&'static [u8]; 2]> = match name {
        _ if has("bvh8") => Some([&[2, 2, 3, 3, 1]; 2]),
        _ if has("dual") => Some([&[2, 2, 3, 3, 2]; 2]),
        _ if has("bvh64") => Some([&[2, 1, 3, 3, 3], &[2, 1, 3, 3]]),
        _ if has("bvh") => Some([&[1, 1, 3, 3, 3], &[1, 1, 3, 3]]),
        _ => None,
    };
    // Without DIM, the size is not encoded, and the least that the opcode can take is printed.
    let has_dim = b.field("dim").exists();
    ImageAddress {
        dim: b.field("dim"),
        a16: if has_dim { b.field("a16") } else { Field::NONE },
        extras: ["o", "b", "c"].into_iter().filter(|part| has(part)).count() as u8,
        has_gradients: has("d") || has("cd"),
        has_packed_gradients: has("g16"),
        has_coordinates: !has("resinfo") || !has_dim,
        has_level: has_dim && ["l", "cl", "mip", "resinfo"].into_iter().any(has),
        ray,
    }
}
