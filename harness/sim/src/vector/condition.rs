//! Comparisons and class tests.

use std::num::FpCategory;

use half::f16;

use super::kernel::{Kernel, Number, lanewise};
use super::number::Float;
use super::semantics::{Denormals, Semantics};

const LESS: u8 = 1;
const EQUAL: u8 = 2;
const GREATER: u8 = 4;
const UNORDERED: u8 = 8;

pub fn semantics(name: &str) -> Option<Semantics> {
    let (condition, suffix) = name.strip_prefix("cmp")?.split_once('_')?.1.split_once('_')?;
    if condition == "class" {
        let kernel = match suffix {
            "f16" => lanewise(is_in_class::<f16>),
            "f32" => lanewise(is_in_class::<f32>),
            _ => lanewise(is_in_class::<f64>),
        };
        return Some(Semantics::new(kernel, Denormals::Kept));
    }
    let compare = match suffix {
        "u16" => compare::<u16>,
        "i16" => compare::<i16>,
        "f16" => compare::<f16>,
        "u32" => compare::<u32>,
        "i32" => compare::<i32>,
        "f32" => compare::<f32>,
        "u64" => compare::<u64>,
        "i64" => compare::<i64>,
        "f64" => compare::<f64>,
        _ => return None,
    };
    Some(Semantics::new(compare(relations(condition)?), Denormals::ByMode))
}

/// The relations under which a condition holds.
fn relations(condition: &str) -> Option<u8> {
    Some(match condition {
        "f" => 0,
        "lt" => LESS,
        "eq" => EQUAL,
        "le" => LESS | EQUAL,
        "gt" => GREATER,
        "lg" | "ne" => LESS | GREATER,
        "ge" => GREATER | EQUAL,
        "o" => !UNORDERED,
        "u" => UNORDERED,
        "t" | "tru" => !0,
        _ => !relations(condition.strip_prefix('n')?)?,
    })
}

fn compare<T: Number + PartialOrd>(relations: u8) -> Kernel {
    let [if_less, if_equal, if_greater, if_unordered] =
        [LESS, EQUAL, GREATER, UNORDERED].map(|relation| relations & relation != 0);
    lanewise(move |a: T, b: T| {
        let (less, equal, greater) = (a < b, a == b, a > b);
        let unordered = !(less | equal | greater);
        less & if_less | equal & if_equal | greater & if_greater | unordered & if_unordered
    })
}

/// The classes run: signaling and quiet NaN, then from minus to plus infinity.
fn is_in_class<F: Float>(value: F, classes: u32) -> bool {
    let from_zero = |steps: u32| if value.is_sign_negative() { 5 - steps } else { 6 + steps };
    let class = match value.classify() {
        FpCategory::Nan => u32::from(!value.is_signaling()),
        FpCategory::Zero => from_zero(0),
        FpCategory::Subnormal => from_zero(1),
        FpCategory::Normal => from_zero(2),
        FpCategory::Infinite => from_zero(3),
    };
    classes >> class & 1 != 0
}
