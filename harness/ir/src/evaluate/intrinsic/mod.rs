//! What intrinsics mean. Each is one row of a table, by its name without `llvm.` and its types.
//!
//! The meanings come from LangRef, AMDGPUUsage, NVPTXUsage and the vendors' manuals. None shares
//! code with the simulator or the PTX interpreter, where the same mistake would cancel out.

mod amdgcn;
mod buffer;
mod compound;
mod generic;
mod nvvm;
mod wave;

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

pub(super) use buffer::locate_buffer_pointer;
pub(super) use wave::Wave;

use super::float::{Accuracy, Operation};
use super::machine::Machine;
use super::memory::Memory;
use super::plan::{Call, Role};
use super::{Result, atomic};
use crate::instruction::without_types;
use crate::text::Fragment;
use crate::{Cell, Launch, Operand, Scalar, Source, WorkItem};

/// Gives the result in the lane of this number.
pub(super) type InWave = fn(&Wave, &Call, usize, &mut Vec<Cell>) -> Result<()>;

/// A function that gives no cells gives poison.
#[derive(Clone, Copy)]
pub(super) enum Meaning {
    /// It has no effect that can be seen, and nothing is known of its result.
    Nothing,
    /// It gives its first operand.
    First,
    /// As `First`, where all lanes are active. Otherwise it lets inactive lanes take part.
    WholeWave,
    /// All work-items meet.
    Barrier,
    /// From the operands, a vector's elements packed from the lowest bits, to the result likewise.
    Bits(fn(&[u64]) -> u64),
    /// On each element of up to three floats of the result's type.
    Floats(Shape, fn([f64; 3]) -> f64),
    Launch(fn(&Launch, &WorkItem) -> Option<u64>),
    /// From the number of its lane.
    Lane(fn(u32, &Call, &mut Vec<Cell>)),
    Item(fn(&Call, &mut Vec<Cell>) -> Result<()>),
    Address(fn(&Memory, &Call, &mut Vec<Cell>) -> Result<()>),
    Memory(fn(&mut Machine, &Call, &mut Vec<Cell>) -> Result<()>),
    /// As `Memory`, with a first operand that must be the same in all lanes.
    ScalarMemory(fn(&mut Machine, &Call, &mut Vec<Cell>) -> Result<()>),
    Atomic(atomic::Reader),
    Wave(InWave),
}

/// How a function of floats behaves.
#[derive(Clone, Copy)]
pub(super) enum Shape {
    /// Rising or falling on each side of zero.
    Monotonic(Accuracy),
    Other(Accuracy),
}

type Row = (&'static str, Meaning);

static MEANINGS: LazyLock<FxHashMap<String, Meaning>> = LazyLock::new(|| {
    let tables: [(&str, &[Row]); 6] = [
        ("llvm.", generic::ROWS),
        ("llvm.amdgcn.", amdgcn::ROWS),
        ("llvm.amdgcn.", compound::ROWS),
        ("llvm.amdgcn.", wave::ROWS),
        ("llvm.amdgcn.", buffer::ROWS),
        ("llvm.nvvm.", nvvm::ROWS),
    ];
    let mut meanings = FxHashMap::default();
    for (prefix, rows) in tables {
        for (names, meaning) in rows {
            for name in names.split_whitespace() {
                let earlier = meanings.insert(format!("{prefix}{name}"), *meaning);
                assert!(earlier.is_none(), "{prefix}{name} has two rows");
            }
        }
    }
    meanings
});

pub(super) fn meaning(name: &str) -> Option<Meaning> {
    if let Some(meaning) =
        buffer::atomic_meaning(name).or_else(|| generic::constrained_meaning(name))
    {
        return Some(meaning);
    }
    // What looks like a type may belong to the name, as in `mul.i24`.
    let (stem, mut name) = (without_types(name), name);
    loop {
        match MEANINGS.get(name) {
            None if name.len() > stem.len() => name = name.rsplit_once('.')?.0,
            found => return found.copied(),
        }
    }
}

/// The start of a name, which intrinsics that are lacking for the same reason share.
pub(super) fn family(name: &str) -> &str {
    let stem = without_types(name);
    let families = [
        ".image.",
        ".mfma.",
        ".smfmac.",
        ".wmma.",
        ".swmmac.",
        ".interp.",
        ".tbuffer.",
        ".scalef32.",
        ".tcgen05.",
        ".cp.async.",
    ];
    let end = families.iter().find_map(|family| Some(stem.find(family)? + family.len() - 1));
    &stem[..end.unwrap_or(stem.len())]
}

pub(super) fn accesses_memory(name: &str) -> bool {
    matches!(
        meaning(name),
        Some(Meaning::Memory(_) | Meaning::ScalarMemory(_) | Meaning::Atomic(_))
    )
}

/// Whether the operands ask for no other rounding than the default.
pub(super) fn rounds_to_nearest(operands: &[Operand]) -> bool {
    let is_other = |fragment: &Fragment| {
        matches!(fragment, Fragment::Words(words)
            if words.contains("round.") && !words.contains("round.dynamic") && !words.contains("round.tonearest\""))
    };
    !operands
        .iter()
        .any(|each| matches!(&each.source, Source::Metadata(text) if text.0.iter().any(is_other)))
}

/// What an operand is used for.
pub(super) fn role(name: &str, operands: &[Operand], position: usize) -> Role {
    match buffer::descriptor_position(name, operands) {
        Some(descriptor) if position == descriptor => Role::Descriptor,
        Some(descriptor) if position > descriptor => Role::Index,
        None if name.starts_with("llvm.mem") && position == 2 => Role::Index,
        _ => Role::Data,
    }
}

pub(super) fn on_bits(call: &Call, compute: fn(&[u64]) -> u64, out: &mut Vec<Cell>) {
    let mut operands = [0; 8];
    for (at, packed) in operands.iter_mut().enumerate() {
        for cell in call.all(at).iter().rev() {
            let Some(bits) = cell.known() else { return };
            *packed = u64::unbounded_shl(*packed, call.element(at).bits()) | bits;
        }
    }
    let result = compute(&operands);
    let leaves = call.instruction().ty.leaves().into_iter();
    out.extend(leaves.map(|leaf| {
        Cell::exact(result.unbounded_shr(leaf.bit_offset as u32) & leaf.scalar.mask())
    }));
}

pub(super) fn operation(call: &Call, shape: Shape) -> Operation {
    let (Shape::Monotonic(accuracy) | Shape::Other(accuracy)) = shape;
    let mut mode = call.step.float_mode;
    let accuracy = match accuracy {
        Accuracy::Within(_) | Accuracy::Flushing(_)
            if mode.flags.has(crate::Flags::AFN) || mode.is_regrouped =>
        {
            Accuracy::Rough { is_absolute: true }
        }
        other => other,
    };
    mode.is_regrouped = false;
    let is_monotonic = matches!(shape, Shape::Monotonic(_));
    Operation { mode, from: call.element(0), to: call.result_element(), accuracy, is_monotonic }
}

pub(super) fn on_floats(
    call: &Call,
    shape: Shape,
    compute: impl Fn([f64; 3]) -> f64,
    out: &mut Vec<Cell>,
) {
    let operation = operation(call, shape);
    let count =
        (0..3).take_while(|&at| call.ty(at).element().is_some_and(Scalar::is_float)).count();
    for at in 0..call.instruction().ty.length() {
        out.push(
            operation.apply(&[0, 1, 2].map(|operand| call.at(operand, at))[..count], &compute),
        );
    }
}

/// The exact value of a float operand, unless the function's mode or flags leave it open.
fn exact_float(call: &Call, operand: usize, element: usize) -> Option<f64> {
    let (mode, scalar) = (call.step.float_mode, call.element(operand));
    let set = mode.admit(call.at(operand, element).floats(scalar)?, scalar, mode.inputs)?;
    match set.numbers {
        None => Some(f64::NAN),
        Some((low, high))
            if set.nans == crate::cell::Nans::None && low.to_bits() == high.to_bits() =>
        {
            Some(low)
        }
        _ => None,
    }
}

/// The float of a type that is next to `value` in one direction, or equal to it.
fn round_towards(direction: f64, scalar: Scalar, value: f64) -> f64 {
    let bits = scalar.round(value);
    let nearest = scalar.to_f64(bits);
    let has_passed = if direction == 0.0 {
        nearest.abs() > value.abs()
    } else {
        (value - nearest) * direction > 0.0
    };
    match has_passed {
        true if nearest.abs() > value.abs() => scalar.to_f64(bits - 1),
        true => scalar.to_f64(bits + 1),
        false => nearest,
    }
}
