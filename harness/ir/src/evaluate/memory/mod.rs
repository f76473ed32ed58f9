//! Memory as separate objects. They are sparse, so one may have gigabytes that nothing touches.

mod bytes;
mod report;

use std::collections::BTreeMap;
use std::ops::Range;

use rustc_hash::FxHashMap;

pub(super) use bytes::{Intent, Stored, pack, unpack};

use super::{Result, Undefined};
use crate::cell::{Certainty, ObjectId};
use crate::{Byte, Cell, Launch, Scalar, Type, space};
use bytes::Chunk;

/// A `Segment` without the work-item.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Area {
    Global,
    Shared,
    /// Each work-item has its own bytes at the same addresses.
    Private,
}

/// What a byte holds that nothing has written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fill {
    Undefined,
    Zero,
    /// Part of the input, which is drawn when it is first read, to suit the type that is read.
    Drawn,
}

pub(super) struct Object {
    pub name: String,
    pub area: Area,
    /// Where the pointer to it points.
    pub pointer: u64,
    /// All that belongs to it.
    pub window: Range<u64>,
    /// Only the compiler knows where it is, so its addresses here are offsets.
    pub is_hidden: bool,
    /// Of a hidden one.
    pub align: u64,
    pub fill: Fill,
    pub is_constant: bool,
    pub is_alive: bool,
    /// The launch has put it there, and need not be told.
    pub is_given: bool,
    /// The work-item that made it, if it is a dynamic alloca.
    pub allocator: Option<usize>,
    /// The function whose code it is.
    pub function: Option<usize>,
    /// By the owner, which is 0 outside private memory, and the address over the size of a chunk.
    pub chunks: FxHashMap<(usize, u64), Box<Chunk>>,
    /// Values that bytes cannot express, by owner and address.
    pub sets: BTreeMap<(usize, u64), (Scalar, Cell)>,
}

impl Object {
    pub fn placed(area: Area, pointer: u64, window: Range<u64>) -> Self {
        Self {
            name: String::new(),
            area,
            pointer,
            window,
            is_hidden: false,
            align: 1,
            fill: Fill::Drawn,
            is_constant: false,
            is_alive: true,
            is_given: false,
            allocator: None,
            function: None,
            chunks: FxHashMap::default(),
            sets: BTreeMap::new(),
        }
    }

    pub fn hidden(area: Area, size: u64, align: u64) -> Self {
        Self { is_hidden: true, align, fill: Fill::Undefined, ..Self::placed(area, 0, 0..size) }
    }
}

/// Bytes that an access may use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Location {
    pub object: ObjectId,
    pub owner: usize,
    pub address: u64,
    pub size: u64,
}

pub(super) struct Memory {
    objects: Vec<Object>,
    /// The objects that are not hidden, by where their windows start.
    by_address: BTreeMap<(Area, u64), ObjectId>,
    shared_aperture: u64,
    private_aperture: u64,
    /// What address space 6 leaves out.
    constant32_base: u64,
    /// The number of barriers so far. Only accesses between the same two can race.
    epoch: u32,
    /// The first placed object that was accessed at a wrong alignment, and by how much.
    pub misalignment: Option<(ObjectId, u64)>,
}

const APERTURE_SIZE: u64 = 1 << 32;

impl Memory {
    pub fn new(launch: &Launch) -> Self {
        let mut memory = Self {
            objects: Vec::new(),
            by_address: BTreeMap::new(),
            shared_aperture: launch.shared_aperture,
            private_aperture: launch.private_aperture,
            constant32_base: launch.arenas.constant32.start >> 32 << 32,
            epoch: 0,
            misalignment: None,
        };
        for (address, bytes) in &launch.constants {
            let mut object =
                Object::placed(Area::Global, *address, *address..address + bytes.len() as u64);
            (object.fill, object.is_constant, object.is_given) = (Fill::Undefined, true, true);
            let bytes = bytes.iter().map(|byte| byte.map_or(Byte::default(), Byte::exact));
            object.initialize(0, *address, &Stored { bytes: bytes.collect(), sets: Vec::new() });
            memory.add(object);
        }
        memory
    }

    pub fn next_id(&self) -> ObjectId {
        ObjectId(self.objects.len() as u32)
    }

    /// Gives the pointer to it, in the address space of its area.
    pub fn add(&mut self, object: Object) -> Cell {
        let (id, bits) = (self.next_id(), object.pointer);
        let certainty =
            if object.is_hidden { Certainty::Hidden(id) } else { Certainty::Within(id) };
        if !object.is_hidden {
            self.by_address.insert((object.area, object.window.start), id);
        }
        self.objects.push(object);
        Cell { bits, certainty }
    }

    pub fn object(&self, id: ObjectId) -> &Object {
        &self.objects[id.0 as usize]
    }

    pub fn object_mut(&mut self, id: ObjectId) -> &mut Object {
        &mut self.objects[id.0 as usize]
    }

    /// Leaves the number taken, so that a dangling pointer is noticed.
    pub fn free(&mut self, id: ObjectId) {
        let object = self.object_mut(id);
        (object.is_alive, object.chunks, object.sets) = Default::default();
    }

    pub fn pass_barrier(&mut self) {
        self.epoch += 1;
    }

    /// Puts a global's initializer into it.
    pub fn initialize(&mut self, id: ObjectId, ty: &Type, cells: &[Cell]) {
        let object = self.object_mut(id);
        object.initialize(0, object.pointer, &pack(cells, ty));
    }

    /// The flat address of an area's start.
    pub fn aperture(&self, area: Area) -> u64 {
        match area {
            Area::Global => 0,
            Area::Shared => self.shared_aperture,
            Area::Private => self.private_aperture,
        }
    }

    /// Where a pointer of an address space leads.
    pub fn resolve(&self, space: u32, bits: u64) -> Option<(Area, u64)> {
        Some(match space {
            space::FLAT => {
                let is_inside =
                    |&area: &Area| bits.wrapping_sub(self.aperture(area)) < APERTURE_SIZE;
                let area = [Area::Shared, Area::Private].into_iter().find(is_inside);
                let area = area.unwrap_or(Area::Global);
                (area, bits - self.aperture(area))
            }
            space::GLOBAL | space::CONSTANT => (Area::Global, bits),
            space::CONSTANT_32 => (Area::Global, self.constant32_base | bits),
            space::SHARED => (Area::Shared, bits),
            space::PRIVATE => (Area::Private, bits),
            _ => return None,
        })
    }

    /// The object that a pointer is based on, and its address there, which may be out of bounds.
    pub fn target(&self, pointer: Scalar, cell: Cell) -> Option<(ObjectId, u64)> {
        let space = pointer.space()?;
        if let Certainty::Hidden(id) = cell.certainty {
            let is_reachable =
                space == space::FLAT || self.resolve(space, 0)?.0 == self.object(id).area;
            return is_reachable.then_some((id, pointer.signed(cell.bits) as u64));
        }
        let (area, address) = self.resolve(space, cell.known()?)?;
        let id = match cell.certainty {
            Certainty::Within(id) => id,
            _ => {
                let (_, &id) = self.by_address.range(..=(area, address)).next_back()?;
                Some(id).filter(|&id| address <= self.object(id).window.end)?
            }
        };
        (self.object(id).area == area).then_some((id, address))
    }

    /// Checks an access, and notes that compiled code may touch all that its alignment allows.
    pub fn locate(
        &mut self,
        (pointer, cell): (Scalar, Cell),
        size: u64,
        align: u64,
        item: usize,
    ) -> Result<Location> {
        let (id, address) = self.target(pointer, cell).ok_or(Undefined::BadAccess)?;
        let object = &mut self.objects[id.0 as usize];
        let end = address.checked_add(size).ok_or(Undefined::BadAccess)?;
        if !object.is_alive || address < object.window.start || end > object.window.end {
            return Err(Undefined::BadAccess);
        }
        if !address.is_multiple_of(align) || object.is_hidden && align > object.align {
            self.misalignment = self.misalignment.or(Some((id, address % align)));
            return Err(Undefined::Misaligned);
        }
        let owner = if object.area == Area::Private { item } else { 0 };
        if !object.is_hidden {
            // Scalar loads take whole words, and no instruction loads more than 128 bytes.
            let unit = align.clamp(4, 128);
            object.touch(owner, address / unit * unit..end.next_multiple_of(unit));
        }
        Ok(Location { object: id, owner, address, size })
    }
}
