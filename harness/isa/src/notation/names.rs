//! Values with names: dimensions, temporal hints, attributes and export targets.

use super::push_reserved;
use crate::parse::{Cursor, Parsed};
use crate::print::push_decimal;
use crate::rule::Rule;

pub const DIMENSIONS: [&str; 8] =
    ["1D", "2D", "3D", "CUBE", "1D_ARRAY", "2D_ARRAY", "2D_MSAA", "2D_MSAA_ARRAY"];

pub fn parse_dimension(text: &mut Cursor) -> Parsed<u32> {
    let word = text.word();
    let name = word.strip_prefix("SQ_RSRC_IMG_").unwrap_or(word);
    DIMENSIONS
        .iter()
        .position(|known| *known == name)
        .map(|dim| dim as u32)
        .ok_or(Rule::UnknownName)
}

/// The kind of access, which decides what a temporal hint means (RDNA4 ISA 4.1.1).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Hint {
    Load,
    Store,
    Atomic,
}

const SYSTEM_SCOPE: u32 = 3;

pub fn hint_name(kind: Hint, value: u32, scope: u32) -> Option<[&'static str; 2]> {
    let (prefix, names) = match kind {
        Hint::Load => ("TH_LOAD_", ["RT", "NT", "HT", "LU", "NT_RT", "RT_NT", "NT_HT", ""]),
        Hint::Store => ("TH_STORE_", ["RT", "NT", "HT", "WB", "NT_RT", "RT_NT", "NT_HT", "NT_WB"]),
        Hint::Atomic => {
            ("TH_ATOMIC_", ["RT", "RETURN", "NT", "NT_RETURN", "CASCADE_RT", "", "CASCADE_NT", ""])
        }
    };
    let is_bypass = kind != Hint::Atomic && value == 3 && scope == SYSTEM_SCOPE;
    let name = if is_bypass { "BYPASS" } else { names[value as usize] };
    (!name.is_empty()).then_some([prefix, name])
}

pub fn print_hint(out: &mut String, kind: Hint, value: u32, scope: u32) {
    match hint_name(kind, value, scope) {
        Some(name) => out.extend(name),
        None => push_reserved(out, value),
    }
}

pub fn parse_hint(kind: Hint, text: &mut Cursor) -> Parsed<u32> {
    let word = match text.word() {
        "TH_DEFAULT" => return Ok(0),
        "TH_ATOMIC_RT_RETURN" => "TH_ATOMIC_RETURN",
        word => word,
    };
    let is_word = |value, scope| {
        hint_name(kind, value, scope).is_some_and(|[p, name]| word.strip_prefix(p) == Some(name))
    };
    (0..8).find(|&value| is_word(value, 0) || is_word(value, SYSTEM_SCOPE)).ok_or(Rule::UnknownName)
}

const CHANNELS: [&str; 4] = ["x", "y", "z", "w"];

pub fn print_attribute(out: &mut String, value: u32) {
    out.push_str("attr");
    push_decimal(out, (value & 63).into());
    out.extend([".", CHANNELS[value as usize >> 6]]);
}

pub fn parse_attribute(text: &mut Cursor) -> Parsed<u32> {
    let word = text.word().strip_prefix("attr").and_then(|rest| rest.split_once('.'));
    let (number, channel) = word.ok_or(Rule::Syntax)?;
    let channel = CHANNELS.iter().position(|known| *known == channel).ok_or(Rule::Syntax)?;
    match number.parse::<u32>().map_err(|_| Rule::Syntax)? {
        number @ ..64 => Ok(number | (channel as u32) << 6),
        _ => Err(Rule::TooWide),
    }
}

/// Name, first value and count. A count of 0 is a single target without a number.
const EXPORT_TARGETS: [(&str, u32, u32); 7] = [
    ("mrtz", 8, 0),
    ("null", 9, 0),
    ("prim", 20, 0),
    ("mrt", 0, 8),
    ("pos", 12, 5),
    ("dual_src_blend", 21, 2),
    ("param", 32, 32),
];

pub fn print_export_target(out: &mut String, value: u32) {
    let covers =
        |(_, first, count): &&(&str, u32, u32)| (*first..first + count.max(&1)).contains(&value);
    let Some(&(name, first, count)) = EXPORT_TARGETS.iter().find(covers) else {
        return push_reserved(out, value);
    };
    out.push_str(name);
    if count > 0 {
        push_decimal(out, (value - first).into());
    }
}

pub fn parse_export_target(text: &mut Cursor) -> Parsed<u32> {
    let word = text.word();
    let value =
        EXPORT_TARGETS.iter().find_map(|&(name, first, count)| match word.strip_prefix(name)? {
            "" => (count == 0).then_some(first),
            digits if digits.len() > 1 && digits.starts_with('0') => None,
            digits => digits.parse::<u32>().ok().filter(|index| *index < count).map(|i| first + i),
        });
    value.ok_or(Rule::UnknownName)
}
