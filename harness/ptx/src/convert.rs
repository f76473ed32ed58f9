//! `cvt`, on one element.

use rustc_apfloat::Round;

use crate::float;
use crate::opcode::{Opcode, flag};

/// A signed result is extended, since its register may be wider than its type.
pub fn convert(opcode: &Opcode, raw: u64) -> u64 {
    let (to, from) = (opcode.result, opcode.source);
    if !from.is_float() {
        let number = from.number(raw);
        return match to.is_float() {
            true => float::finish(opcode, float::from_integer(number, to, opcode.round)),
            false if opcode.has(flag::SAT) => to.clamp(number) as u64,
            false => to.number(number as u64) as u64,
        };
    }
    let mut value = float::value(float::flushed(opcode, raw, from), from);
    if opcode.has(flag::INTEGRAL) {
        value = match opcode.round {
            Round::TowardZero => value.trunc(),
            Round::TowardNegative => value.floor(),
            Round::TowardPositive => value.ceil(),
            _ => value.round_ties_even(),
        };
    }
    if to.is_float() {
        float::finish(opcode, float::rounded(value, to, opcode.round))
    } else if value.is_nan() && (from.bits == 64 || to.bits == 64) {
        // PTX ISA 9.0 says so. Earlier editions give zero for every type.
        to.number(1 << (to.bits - 1)) as u64
    } else {
        to.clamp(value as i128) as u64
    }
}
