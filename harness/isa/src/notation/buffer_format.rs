//! The formats of typed buffers: a data and a numeric format, which GFX10 numbers as one.

use crate::features::Features;
use crate::isa::Isa;
use crate::parse::{Cursor, Parsed};
use crate::print::push_decimal;
use crate::rule::Rule;

const DATA: [&str; 16] = [
    "INVALID",
    "8",
    "16",
    "8_8",
    "32",
    "16_16",
    "10_11_11",
    "11_11_10",
    "10_10_10_2",
    "2_10_10_10",
    "8_8_8_8",
    "32_32",
    "16_16_16_16",
    "32_32_32",
    "32_32_32_32",
    "RESERVED_15",
];

fn numeric_names(isa: &Isa) -> [&'static str; 8] {
    let sixth = if isa.has(Features::SNORM_OGL) { "SNORM_OGL" } else { "RESERVED_6" };
    ["UNORM", "SNORM", "USCALED", "SSCALED", "UINT", "SINT", sixth, "FLOAT"]
}

/// The pairs that have a unified number, in the order of those numbers (RDNA3 ISA 10.7, and the
/// same table of the RDNA2 ISA).
fn unified(isa: &Isa) -> impl Iterator<Item = (u32, u32)> {
    const FIXED_POINT: u8 = 0b0011_1111;
    const FLOAT: u8 = 0b1000_0000;
    const INTEGER: u8 = 0b0011_0000;
    let is_reduced = isa.has(Features::FEWER_BUFFER_FORMATS);
    (0..15).flat_map(move |data| {
        let numerics = match DATA[data as usize] {
            "INVALID" => 1,
            "10_11_11" | "11_11_10" if is_reduced => FLOAT,
            "10_10_10_2" if is_reduced => INTEGER | 0b11,
            name if name.starts_with("32") => INTEGER | FLOAT,
            name if name.starts_with("16") || name.contains("11") => FIXED_POINT | FLOAT,
            _ => FIXED_POINT,
        };
        (0..8).filter(move |numeric| numerics >> numeric & 1 != 0).map(move |n| (data, n))
    })
}

/// The value of the format bits for a data and a numeric format.
pub fn join(isa: &Isa, data: u32, numeric: u32) -> Parsed<u32> {
    if !isa.has(Features::UNIFIED_BUFFER_FORMAT) {
        return Ok(data | numeric << 4);
    }
    let index = unified(isa).position(|pair| pair == (data, numeric));
    index.map(|index| index as u32).ok_or(Rule::UnknownName)
}

pub fn print(out: &mut String, isa: &Isa, value: u32) {
    let numerics = numeric_names(isa);
    if isa.has(Features::UNIFIED_BUFFER_FORMAT) {
        return match unified(isa).nth(value as usize) {
            Some((0, _)) => out.push_str("[BUF_FMT_INVALID]"),
            Some((data, numeric)) => {
                out.extend([
                    "[BUF_FMT_",
                    DATA[data as usize],
                    "_",
                    numerics[numeric as usize],
                    "]",
                ]);
            }
            None => push_decimal(out, value.into()),
        };
    }
    let (data, numeric) = (value as usize & 15, value as usize >> 4);
    out.push('[');
    if data != 1 {
        out.extend(["BUF_DATA_FORMAT_", DATA[data], if numeric != 0 { "," } else { "" }]);
    }
    if numeric != 0 {
        out.extend(["BUF_NUM_FORMAT_", numerics[numeric]]);
    }
    out.push(']');
}

pub fn parse(isa: &Isa, text: &mut Cursor) -> Parsed<Option<u32>> {
    if !text.eat(b'[') {
        return Ok(None);
    }
    let numerics = numeric_names(isa);
    let index = |names: &[&str], name| {
        names.iter().position(|known| *known == name).map(|i| i as u32).ok_or(Rule::UnknownName)
    };
    let (mut data, mut numeric) = (None, None);
    loop {
        let word = text.word();
        let (data_name, numeric_name) = match word.strip_prefix("BUF_FMT_") {
            Some(name) if isa.has(Features::UNIFIED_BUFFER_FORMAT) => {
                let (data, numeric) = name.rsplit_once('_').unwrap_or((name, numerics[0]));
                (Some(data), Some(numeric))
            }
            _ => (word.strip_prefix("BUF_DATA_FORMAT_"), word.strip_prefix("BUF_NUM_FORMAT_")),
        };
        data_name.or(numeric_name).ok_or(Rule::UnknownName)?;
        let parts = [(data_name, &DATA[..], &mut data), (numeric_name, &numerics, &mut numeric)];
        for (name, names, part) in parts {
            if let Some(name) = name
                && part.replace(index(names, name)?).is_some()
            {
                return Err(Rule::ModifierOrder);
            }
        }
        if !text.eat(b',') {
            break;
        }
    }
    text.expect(b']')?;
    join(isa, data.unwrap_or(1), numeric.unwrap_or(0)).map(Some)
}
