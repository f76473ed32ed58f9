//! Tells the caller what memory must hold before a run, and may hold after it.

use std::hash::BuildHasher;

use super::bytes::{CHUNK_SIZE, State};
use super::{Area, Fill, Memory, Object};
use crate::cell::{Certainty, ObjectId};
use crate::{Buffer, Byte, Piece, Segment};

impl Memory {
    pub fn buffers(&self) -> Vec<Buffer> {
        let shown = self.objects.iter().filter(|object| !object.is_hidden && !object.is_given);
        shown.flat_map(Object::buffers).collect()
    }

    /// What a hidden object held at the start.
    pub fn first_contents(&self, id: ObjectId, item: usize) -> Vec<u8> {
        let object = self.object(id);
        let owner = if object.area == Area::Private { item } else { 0 };
        let byte = |address| {
            let chunk = object.chunks.get(&(owner, address / CHUNK_SIZE));
            let before =
                chunk.and_then(|chunk| chunk.bytes[(address % CHUNK_SIZE) as usize].before);
            before.unwrap_or_else(|| filler(address))
        };
        object.window.clone().map(byte).collect()
    }
}

/// For a byte that the IR never reads. Neighbours differ, so that a misplaced store shows.
fn filler(address: u64) -> u8 {
    (rustc_hash::FxBuildHasher.hash_one(address.wrapping_add(1)) >> 11) as u8
}

impl Object {
    /// One for each owner.
    fn buffers(&self) -> Vec<Buffer> {
        let mut keys: Vec<_> = self.chunks.keys().copied().collect();
        keys.sort_unstable();
        let buffer = |keys: &[(usize, u64)]| {
            let (owner, mut pieces) = (keys[0].0, Vec::new());
            for key in keys {
                let states = (key.1 * CHUNK_SIZE..).zip(&self.chunks[key].bytes);
                for (address, state) in states.filter(|(_, state)| state.is_touched) {
                    self.append(&mut pieces, owner, address, state);
                }
            }
            let segment = match self.area {
                Area::Global => Segment::Global,
                Area::Shared => Segment::Shared,
                Area::Private => Segment::Private(owner),
            };
            Buffer { name: self.name.clone(), segment, pointer: self.pointer, pieces }
        };
        keys.chunk_by(|a, b| a.0 == b.0).map(buffer).collect()
    }

    fn append(&self, pieces: &mut Vec<Piece>, owner: usize, address: u64, state: &State) {
        if pieces.last().is_none_or(|last| last.address + last.before.len() as u64 != address) {
            pieces.push(Piece {
                address,
                is_from_object: self.fill != Fill::Drawn,
                ..Piece::default()
            });
        }
        let piece = pieces.last_mut().expect("there is one");
        let (before, unwritten) = match self.fill {
            Fill::Drawn => {
                let before = state.before.unwrap_or_else(|| filler(address));
                (before, Byte::exact(before))
            }
            Fill::Zero => (0, Byte::exact(0)),
            Fill::Undefined => (state.before.unwrap_or(0), Byte::default()),
        };
        if let Some(&(scalar, cell)) = self.sets.get(&(owner, address))
            && matches!(cell.certainty, Certainty::Floats { .. })
        {
            piece.sets.push((piece.before.len(), scalar, cell));
        }
        piece.before.push(before);
        piece.after.push(state.now.unwrap_or(unwritten));
        piece.is_written.push(state.is_written);
    }
}
