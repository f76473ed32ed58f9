//! One input on which a function is defined, with all that the IR says of the outcome.

use crate::{Cell, Scalar};

#[derive(Clone, Debug, Default)]
pub struct Trial {
    /// For each work-item of the launch, the leaves of all parameters.
    pub arguments: Vec<Vec<u64>>,
    /// For each work-item.
    pub results: Vec<Vec<Cell>>,
    /// The number of each `byval` and `byref` parameter, with its bytes in each work-item. The
    /// caller places them, so their leaves in `arguments` mean nothing.
    pub pointees: Vec<(usize, Vec<Vec<u8>>)>,
    pub buffers: Vec<Buffer>,
    /// In the order of execution.
    pub asm: Vec<AsmEvent>,
    /// The instructions that were run, each counted once for all work-items that ran it together,
    /// and a step for every byte that was copied or set.
    pub steps: usize,
}

impl Trial {
    /// False if the function gives something out, but all of it may be anything.
    pub fn says_something(&self) -> bool {
        let inputs = self.asm.iter().flat_map(|event| &event.inputs);
        let cells = self.results.iter().flatten().chain(inputs).map(|cell| !cell.says_nothing());
        let pieces = self.buffers.iter().flat_map(|buffer| &buffer.pieces);
        let stores = pieces.filter(|piece| piece.is_written.contains(&true));
        let mut outputs = cells.chain(stores.map(Piece::says_something)).peekable();
        outputs.peek().is_none() || outputs.any(|says_something| says_something)
    }
}

/// A work-item passed inline assembly.
#[derive(Clone, Debug)]
pub struct AsmEvent {
    pub function: usize,
    pub instruction: usize,
    pub item: usize,
    /// The leaves of its operands.
    pub inputs: Vec<Cell>,
    /// The leaves that it is taken to give, which are the same each time that the item passes it.
    pub outputs: Vec<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Segment {
    Global,
    Shared,
    /// Of this work-item.
    Private(usize),
}

/// What a pointer points to, as far as it is accessed.
#[derive(Clone, Debug)]
pub struct Buffer {
    /// Such as `%a0` or `@table`.
    pub name: String,
    pub segment: Segment,
    /// Where in the segment the pointer points.
    pub pointer: u64,
    pub pieces: Vec<Piece>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Byte {
    /// Zero where not known.
    pub bits: u8,
    /// The bits that are defined: not padding, poison or never written.
    pub known: u8,
}

impl Byte {
    pub fn exact(bits: u8) -> Self {
        Self { bits, known: 0xff }
    }

    pub fn admits(self, actual: u8) -> bool {
        actual & self.known == self.bits
    }
}

/// Bytes in a row that compiled code may touch.
#[derive(Clone, Debug, Default)]
pub struct Piece {
    /// In the segment.
    pub address: u64,
    pub before: Vec<u8>,
    /// It is part of an initializer, so the compiled object has put it there.
    pub is_from_object: bool,
    pub after: Vec<Byte>,
    pub(crate) is_written: Vec<bool>,
    /// Floats of which several are allowed, by their offsets. `after` admits anything there.
    pub(crate) sets: Vec<(usize, Scalar, Cell)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Difference {
    pub address: u64,
    pub expected: String,
    pub actual: String,
    /// Whether the IR writes there at all.
    pub is_written: bool,
}

impl Piece {
    pub fn is_written(&self, offset: usize) -> bool {
        self.is_written[offset]
    }

    fn says_something(&self) -> bool {
        let mut bytes = self.after.iter().zip(&self.is_written);
        !self.sets.is_empty() || bytes.any(|(byte, &is_written)| is_written && byte.known != 0)
    }

    /// The first place where `actual`, which is as long as the piece, is not allowed.
    pub fn difference(&self, actual: &[u8]) -> Option<Difference> {
        let difference = |offset: usize, expected, actual| Difference {
            address: self.address + offset as u64,
            expected,
            actual,
            is_written: self.is_written[offset],
        };
        for (offset, (byte, &actual)) in self.after.iter().zip(actual).enumerate() {
            if !byte.admits(actual) {
                let (expected, actual) = (format!("{:#04x}", byte.bits), format!("{actual:#04x}"));
                return Some(difference(offset, expected, actual));
            }
        }
        self.sets.iter().find_map(|&(offset, scalar, cell)| {
            let bytes = actual[offset..][..scalar.bits() as usize / 8].iter().rev();
            let bits = bytes.fold(0, |bits, &byte| bits << 8 | u64::from(byte));
            let actual = Cell::exact(bits).describe(scalar);
            (!cell.admits(scalar, bits)).then(|| difference(offset, cell.describe(scalar), actual))
        })
    }
}
