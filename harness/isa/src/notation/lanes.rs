//! The notations that move data between lanes: DPP controls and swizzle patterns.

use std::fmt::Write;

use super::{push_list, push_reserved};
use crate::features::Features;
use crate::isa::Isa;
use crate::parse::{Cursor, Parsed};
use crate::print::push_decimal;
use crate::rule::Rule;

struct Control {
    name: &'static str,
    /// The code of the first argument.
    code: u32,
    /// The first and last argument, if there is one.
    arguments: Option<(u32, u32)>,
    needs: Features,
}

const fn control(name: &'static str, code: u32, first: u32, last: u32, needs: Features) -> Control {
    let arguments = if last == 0 { None } else { Some((first, last)) };
    Control { name, code, arguments, needs }
}

/// From the DPP_CTRL tables of the Vega, CDNA2 and RDNA2 manuals.
const CONTROLS: [Control; 14] = [
    control("row_shl", 0x101, 1, 15, Features::empty()),
    control("row_shr", 0x111, 1, 15, Features::empty()),
    control("row_ror", 0x121, 1, 15, Features::empty()),
    control("wave_shl", 0x130, 1, 1, Features::DPP_WAVE_SHIFTS),
    control("wave_rol", 0x134, 1, 1, Features::DPP_WAVE_SHIFTS),
    control("wave_shr", 0x138, 1, 1, Features::DPP_WAVE_SHIFTS),
    control("wave_ror", 0x13c, 1, 1, Features::DPP_WAVE_SHIFTS),
    control("row_mirror", 0x140, 0, 0, Features::empty()),
    control("row_half_mirror", 0x141, 0, 0, Features::empty()),
    control("row_bcast", 0x142, 15, 15, Features::DPP_WAVE_SHIFTS),
    control("row_bcast", 0x143, 31, 31, Features::DPP_WAVE_SHIFTS),
    control("row_newbcast", 0x150, 0, 15, Features::DPP_64),
    control("row_share", 0x150, 0, 15, Features::DPP_ROW_SHARE),
    control("row_xmask", 0x160, 0, 15, Features::DPP_ROW_SHARE),
];

fn controls(isa: &Isa) -> impl Iterator<Item = &'static Control> {
    CONTROLS.iter().filter(|control| isa.has(control.needs))
}

fn control_of(isa: &Isa, value: u32) -> Option<&'static Control> {
    controls(isa).find(|control| {
        let count = control.arguments.map_or(0, |(first, last)| last - first);
        (control.code..=control.code + count).contains(&value)
    })
}

pub fn is_dpp_name(word: &str) -> bool {
    word == "quad_perm" || CONTROLS.iter().any(|control| control.name == word)
}

/// 64-bit operations take only `row_newbcast`.
pub fn is_dpp_control(isa: &Isa, value: u32, is_wide: bool) -> bool {
    match control_of(isa, value) {
        Some(control) => !is_wide || control.name == "row_newbcast",
        None => !is_wide && value < 0x100,
    }
}

pub fn print_dpp_control(out: &mut String, isa: &Isa, value: u32) {
    if value < 0x100 {
        out.push_str("quad_perm:");
        return push_list(out, value, 2, 4);
    }
    let Some(control) = control_of(isa, value) else {
        return push_reserved(out, value);
    };
    out.push_str(control.name);
    if let Some((first, _)) = control.arguments {
        out.push(':');
        push_decimal(out, (first + value - control.code).into());
    }
}

pub fn parse_dpp_control(word: &str, isa: &Isa, text: &mut Cursor) -> Parsed<u32> {
    if word == "quad_perm" {
        text.expect(b':')?;
        return Ok(text.list(2, 4..=4)?.0);
    }
    let mut named = controls(isa).filter(|control| control.name == word).peekable();
    let first = named.peek().ok_or(Rule::ReservedValue)?;
    if first.arguments.is_none() {
        return Ok(first.code);
    }
    text.expect(b':')?;
    let argument = text.bounded(0..=31)?;
    let code = named.find_map(|control| {
        let (first, last) = control.arguments?;
        (first..=last).contains(&argument).then(|| control.code + argument - first)
    });
    code.ok_or(Rule::TooWide)
}

/// The modes of `ds_swizzle_b32` (RDNA2 ISA 12.13.1).
const QUAD: u32 = 0x8000;
const ROTATE: u32 = 0xc000;
const FFT: u32 = 0xe000;

fn bitmask(and: u32, or: u32, xor: u32) -> u32 {
    and | or << 5 | xor << 10
}

fn masks(value: u32) -> (u32, u32, u32) {
    (value & 31, value >> 5 & 31, value >> 10 & 31)
}

pub fn normalize_swizzle(isa: &Isa, value: u32) -> u32 {
    let (and, or, xor) = masks(value);
    let kept = and & !or;
    match value {
        ..QUAD => bitmask(kept, (or ^ xor) & !kept, xor & kept),
        FFT.. if isa.has(Features::SWIZZLE_ROTATE) => value & (FFT | 31),
        ROTATE.. if isa.has(Features::SWIZZLE_ROTATE) => value & (ROTATE | 63 << 5),
        _ => value,
    }
}

pub fn print_swizzle(out: &mut String, isa: &Isa, value: u32) {
    let (and, or, xor) = masks(value);
    let group = 32 - and;
    let _ = match value {
        FFT.. if isa.has(Features::SWIZZLE_ROTATE) => write!(out, "swizzle(FFT,{and})"),
        ROTATE.. if isa.has(Features::SWIZZLE_ROTATE) => {
            write!(out, "swizzle(ROTATE,{},{or})", xor & 1)
        }
        QUAD..0x8100 => {
            let [a, b, c, d] = [0, 2, 4, 6].map(|shift| value >> shift & 3);
            write!(out, "swizzle(QUAD_PERM,{a},{b},{c},{d})")
        }
        0x8100.. => write!(out, "{value}"),
        _ if and == 31 && or == 0 && xor.is_power_of_two() => write!(out, "swizzle(SWAP,{xor})"),
        _ if and == 31 && or == 0 && xor > 0 && (xor + 1).is_power_of_two() => {
            write!(out, "swizzle(REVERSE,{})", xor + 1)
        }
        _ if group > 1 && group.is_power_of_two() && or < group && xor == 0 => {
            write!(out, "swizzle(BROADCAST,{group},{or})")
        }
        _ => {
            let (from_zero, from_one) = (or ^ xor, (and | or) ^ xor);
            let letter = |bit: u32| {
                ['0', 'p', 'i', '1']
                    [(from_zero >> bit & 1) as usize * 2 + (from_one >> bit & 1) as usize]
            };
            write!(
                out,
                "swizzle(BITMASK_PERM,\"{}\")",
                (0..5).rev().map(letter).collect::<String>()
            )
        }
    };
}

pub fn parse_swizzle(isa: &Isa, text: &mut Cursor) -> Parsed<Option<u32>> {
    if !text.eat_call("swizzle") {
        return Ok(None);
    }
    let argument = |text: &mut Cursor, last: u32| {
        text.expect(b',')?;
        text.bounded(0..=last.into())
    };
    let power_of_two = |text: &mut Cursor, first, last| match argument(text, last)? {
        size if size >= first && size.is_power_of_two() => Ok(size),
        _ => Err(Rule::TooWide),
    };
    let value = match text.word() {
        "QUAD_PERM" => (0..4).try_fold(QUAD, |v, lane| Ok(v | argument(text, 3)? << (2 * lane)))?,
        "SWAP" => bitmask(31, 0, power_of_two(text, 1, 16)?),
        "REVERSE" => bitmask(31, 0, power_of_two(text, 2, 32)? - 1),
        "BROADCAST" => {
            let group = power_of_two(text, 2, 32)?;
            bitmask(32 - group, argument(text, group - 1)?, 0)
        }
        "FFT" if isa.has(Features::SWIZZLE_ROTATE) => FFT | argument(text, 31)?,
        "ROTATE" if isa.has(Features::SWIZZLE_ROTATE) => {
            ROTATE | argument(text, 1)? << 10 | argument(text, 31)? << 5
        }
        "BITMASK_PERM" => {
            text.expect(b',')?;
            text.expect(b'"')?;
            let pattern = Some(text.word()).filter(|word| word.len() == 5).ok_or(Rule::Syntax)?;
            text.expect(b'"')?;
            pattern.bytes().try_fold(0, |value, letter| match letter {
                b'0' => Ok(value << 1),
                b'1' => Ok(value << 1 | bitmask(0, 1, 0)),
                b'p' => Ok(value << 1 | bitmask(1, 0, 0)),
                b'i' => Ok(value << 1 | bitmask(1, 0, 1)),
                _ => Err(Rule::Syntax),
            })?
        }
        _ => return Err(Rule::UnknownName),
    };
    text.expect(b')')?;
    Ok(Some(value))
}
