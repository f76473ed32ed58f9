//! The vector ALU.
//!
//! An instruction is one or more passes. Each fetches its sources, runs a kernel over all lanes
//! and writes one destination. Packed math and VOPD are two passes of ordinary kernels.

mod approximate;
mod compound;
mod condition;
mod convert;
mod destination;
mod divide;
mod float;
mod fp8;
mod integer;
mod kernel;
mod lanes;
mod lower;
mod number;
mod semantics;
mod source;

use std::slice;

use multiversion::multiversion;

use self::destination::Destination;
pub use self::kernel::Accuracy;
use self::kernel::{Inputs, Kernel, Outputs};
pub use self::lanes::swizzle;
use self::lanes::{Route, Shuffle};
pub use self::lower::lower;
pub use self::number::Float;
use self::source::Source;
use crate::control::Relative;
use crate::error::Fault;
use crate::mode::Mode;
use crate::register::slot;
use crate::wave::{Registers, VECTOR_REGISTERS, Wave};

const MOST_PASSES: usize = 4;

/// Buffers that every instruction reuses.
#[derive(Clone, Default)]
pub struct Workspace {
    inputs: Inputs,
    /// For each pass, the results of each row.
    outputs: [[Outputs; 2]; MOST_PASSES],
}

struct Pass {
    sources: Vec<Source>,
    kernel: Kernel,
    destination: Destination,
}

struct Operation {
    passes: Vec<Pass>,
    /// DPP, which applies to the first source.
    shuffle: Option<Shuffle>,
    relative: Option<Relative>,
    /// Whether `s_set_gpr_idx_on` applies.
    can_be_indexed: bool,
}

/// A vector register operand, which an index may move.
#[derive(Clone, Copy)]
struct Indexable {
    first: usize,
    /// 0 to 2 for the sources, or [`Indexable::DESTINATION`].
    position: usize,
}

type Offsets = [u32; 4];

impl Indexable {
    const DESTINATION: usize = 3;

    #[inline(always)]
    fn resolve(self, offsets: &Offsets, is_wide: bool) -> Result<usize, Fault> {
        let first = self.first + offsets[self.position % 4] as usize;
        let last = first + usize::from(is_wide);
        let file_size = VECTOR_REGISTERS / 2;
        let is_valid = first == self.first || last / file_size == self.first / file_size;
        if is_valid { Ok(first) } else { Err(Fault::RegisterIndex) }
    }
}

impl Operation {
    #[inline(always)]
    fn offsets(&self, registers: &Registers) -> Offsets {
        let m0 = registers.scalar(slot::M0);
        if let Some(relative) = self.relative {
            let (source, destination) = relative.offsets(m0);
            [source, 0, 0, destination]
        } else if self.can_be_indexed && registers.mode().has(Mode::INDEXING) {
            std::array::from_fn(|position| (m0 >> (12 + position) & 1) * (m0 & 0xff))
        } else {
            [0; 4]
        }
    }
}

#[multiversion(targets("x86_64+avx2+fma"))]
fn execute(operation: &Operation, wave: &mut Wave) -> Result<(), Fault> {
    // Most instructions are plain, and get copies of `run` from which the rest is compiled away.
    let is_plain = operation.shuffle.is_none()
        && operation.relative.is_none()
        && !wave.registers.mode().has(Mode::INDEXING);
    match (&operation.passes[..], wave.registers.rows) {
        ([pass], 1) if is_plain => run(slice::from_ref(pass), None, &[0; 4], 1, wave),
        ([pass], _) if is_plain => run(slice::from_ref(pass), None, &[0; 4], 2, wave),
        _ => execute_any(operation, wave),
    }
}

#[multiversion(targets("x86_64+avx2+fma"))]
#[inline(never)]
fn execute_any(operation: &Operation, wave: &mut Wave) -> Result<(), Fault> {
    let offsets = operation.offsets(&wave.registers);
    wave.registers.were_indexed |= offsets != [0; 4];
    let route = operation.shuffle.as_ref().map(|shuffle| shuffle.route(wave.registers.exec()));
    run(&operation.passes, route.as_ref(), &offsets, wave.registers.rows, wave)
}

/// All passes read before any writes, as a destination may also be a source.
#[inline(always)]
fn run(
    passes: &[Pass],
    route: Option<&Route>,
    offsets: &Offsets,
    rows: usize,
    wave: &mut Wave,
) -> Result<(), Fault> {
    let registers = &mut wave.registers;
    let Workspace { inputs, outputs } = &mut *wave.workspace;
    (inputs.mode, inputs.accuracy) = (registers.mode(), wave.accuracy);
    for (pass, outputs) in passes.iter().zip(&mut *outputs) {
        for (row, outputs) in outputs[..rows].iter_mut().enumerate() {
            let mut route = route;
            for (source, words) in pass.sources.iter().zip(&mut inputs.sources) {
                source.fetch(registers, offsets, route.take(), row, words)?;
            }
            (pass.kernel)(inputs, outputs);
            pass.destination.finish(inputs.mode, wave.has_canonical_nans, &mut outputs.value)?;
        }
    }
    let written = route.map_or(registers.exec(), |route| route.written);
    for (pass, outputs) in passes.iter().zip(&*outputs) {
        pass.destination.write(registers, offsets, written, &outputs[..rows])?;
    }
    Ok(())
}
