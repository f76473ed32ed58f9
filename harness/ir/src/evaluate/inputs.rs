//! Draws arguments and the contents of memory, and finds a place for what pointers point to.

use std::ops::Range;

use super::facts::Usage;
use super::memory::{Area, Memory, Object};
use super::plan::Role;
use super::promise::Promises;
use crate::cell::ObjectId;
use crate::sample::{Palette, Stream};
use crate::{Launch, Scalar, Type, space};

/// Enough for an index of 32 bits into elements of 16 bytes, both ways.
const GLOBAL_WINDOW: u64 = 1 << 38;
/// Of the records of a descriptor, if the program uses structured buffers.
const RECORD_BYTES: u64 = 0x2000;
const RECORD_COUNT: u64 = 0x7fff_fff0;

/// How far values are kept small, so that the function is defined on them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Restraint {
    #[default]
    None,
    /// Indices have at most 24 bits.
    ShortIndices,
    /// Indices are small, and not negative.
    SmallIndices,
    /// So are all other numbers.
    SmallNumbers,
}

/// All that decides an input.
#[derive(Clone, Default)]
pub(super) struct Recipe {
    pub seed: u64,
    /// For each work-item, the seed of the values that are its own.
    pub item_seeds: Vec<u64>,
    pub restraint: Restraint,
    /// Whether the pointers of different work-items lie far apart.
    pub is_spread: bool,
    /// An object whose pointer is to be this much lower, which makes its accesses aligned.
    pub skew: Option<(ObjectId, u64)>,
}

/// The part of an arena that is still free.
struct Arena {
    free: Range<u64>,
    /// How many more objects it is likely to be asked for.
    expected: u64,
}

/// Where a new pointer leads.
#[derive(Clone, Copy, Default)]
pub(super) struct Placed {
    pub bits: u64,
    /// From one work-item's pointer to the next one's.
    pub stride: u64,
}

/// What a pointer is wanted for.
pub(super) struct Request<'a> {
    pub name: &'a str,
    pub promises: Option<&'a Promises>,
    pub is_uniform: bool,
    /// Whether a flat pointer may lead to LDS or scratch.
    pub may_be_local: bool,
}

pub(super) struct Inputs<'a> {
    launch: &'a Launch,
    palette: Option<&'a Palette>,
    usage: Usage,
    recipe: Recipe,
    /// For what all work-items share.
    common: Stream,
    own: Vec<Stream>,
    /// For the global, 32-bit constant, shared and private address spaces.
    arenas: [Arena; 4],
}

impl<'a> Inputs<'a> {
    /// `pointers` holds the address space of each pointer among the arguments.
    pub fn new(
        launch: &'a Launch,
        palette: Option<&'a Palette>,
        usage: Usage,
        recipe: Recipe,
        pointers: &[u32],
    ) -> Self {
        let arena = |range: &Range<u64>, spaces: &[u32]| {
            let count = pointers.iter().filter(|space| spaces.contains(space)).count() as u64;
            Arena { free: range.clone(), expected: count + 2 * u64::from(usage.loads_pointers) }
        };
        let arenas = &launch.arenas;
        Self {
            launch,
            palette,
            usage,
            common: Stream::new(recipe.seed),
            own: recipe.item_seeds.iter().map(|&seed| Stream::new(seed)).collect(),
            recipe,
            arenas: [
                Arena { free: arenas.global.clone(), expected: 0 },
                arena(&arenas.constant32, &[space::CONSTANT_32]),
                arena(&arenas.shared, &[space::SHARED, space::FLAT]),
                arena(&arenas.private, &[space::PRIVATE, space::FLAT]),
            ],
        }
    }

    /// For a run whose caller gives the arguments.
    pub fn none(launch: &'a Launch) -> Self {
        let recipe =
            Recipe { item_seeds: (0..launch.items.len() as u64).collect(), ..Recipe::default() };
        Self::new(launch, None, Usage::default(), recipe, &[])
    }

    pub fn byte(&mut self, item: usize) -> u8 {
        self.own[item].rng.u8(..)
    }

    /// One leaf. Without an item, it is for all of them.
    pub fn number(
        &mut self,
        scalar: Scalar,
        role: Role,
        promises: Option<&Promises>,
        item: Option<usize>,
    ) -> u64 {
        let stream = item.map_or(&mut self.common, |item| &mut self.own[item]);
        let any = match self.palette {
            Some(palette) => stream.draw(palette, scalar),
            None => stream.rng.u64(..),
        };
        let rng = &mut stream.rng;
        let bits = match (self.recipe.restraint, role) {
            (Restraint::SmallNumbers, _) if scalar.is_float() => {
                scalar.round(f64::from(rng.u8(1..=6)) * [1.0, 1.0, 1.0, -1.0][rng.usize(..4)])
            }
            (Restraint::SmallNumbers, Role::Index) => rng.u64(..4) * [1, 1, 4][rng.usize(..3)],
            (Restraint::SmallNumbers, _) => rng.u64(..16),
            _ if scalar.is_float() => any,
            (Restraint::SmallIndices, Role::Index) => rng.u64(..64) * [1, 1, 4, 16][rng.usize(..4)],
            (Restraint::ShortIndices, Role::Index) => Scalar::Int(24).signed(any) as u64,
            _ => any,
        } & scalar.mask();
        promises.map_or(bits, |promises| promises.steer(scalar, bits))
    }

    /// A value that one work-item finds in memory or in a register.
    pub fn found_value(
        &mut self,
        memory: &mut Memory,
        ty: &Type,
        role: Role,
        promises: Option<&Promises>,
        item: usize,
    ) -> Vec<u64> {
        let request = Request { name: "", promises, is_uniform: true, may_be_local: false };
        self.values(memory, ty, role, &request, &[Some(item)])
    }

    /// The leaves of a value for each of `items` in a row. What its pointers point to is added.
    pub fn values(
        &mut self,
        memory: &mut Memory,
        ty: &Type,
        role: Role,
        request: &Request,
        items: &[Option<usize>],
    ) -> Vec<u64> {
        let count = ty.leaf_count();
        let (mut leaves, mut first) = (vec![0; count * items.len()], 0);
        ty.for_each_part(0, &mut |part, _| {
            let scalar = part.element().expect("a part has elements");
            let is_descriptor = role == Role::Descriptor && part.bits() == 128;
            let (shape, repeats) =
                if is_descriptor { (part.clone(), 1) } else { (scalar.into(), part.length()) };
            for _ in 0..repeats {
                let space =
                    if is_descriptor { Some(space::BUFFER_RESOURCE) } else { scalar.space() };
                let placed = space.and_then(|space| self.place(memory, space, request));
                for (at, &item) in items.iter().enumerate() {
                    let own = &mut leaves[at * count + first..][..shape.leaf_count()];
                    match placed {
                        Some(placed) => {
                            self.pointer(&shape, placed.bits + at as u64 * placed.stride, own)
                        }
                        None => {
                            for (bits, leaf) in own.iter_mut().zip(scalar.leaves().cycle()) {
                                *bits = self.number(leaf, role, request.promises, item);
                            }
                        }
                    }
                }
                first += shape.leaf_count();
            }
        });
        leaves
    }

    /// Writes a pointer, or a descriptor of a buffer that starts there.
    fn pointer(&self, ty: &Type, address: u64, leaves: &mut [u64]) {
        let stride = if self.usage.has_struct_buffers { RECORD_BYTES } else { 0 };
        let (low, high) =
            (address | stride << 48, RECORD_COUNT | u64::from(self.launch.buffer_word3) << 32);
        match leaves.len() {
            1 => leaves[0] = address,
            // The offset is 0.
            3 => leaves.copy_from_slice(&[low << 32, low >> 32 | high << 32, high >> 32]),
            _ => {
                let descriptor = u128::from(high) << 64 | u128::from(low);
                for (bits, leaf) in leaves.iter_mut().zip(ty.leaves()) {
                    *bits = (descriptor >> leaf.bit_offset) as u64 & leaf.scalar.mask();
                }
            }
        }
    }

    /// `None` if any bits will do, or there is no room.
    fn place(&mut self, memory: &mut Memory, space: u32, request: &Request) -> Option<Placed> {
        let rng = &mut self.common.rng;
        if self.usage.size == 0 && request.promises.is_none() && rng.u8(..4) == 0 {
            return None;
        }
        let local = [(2, Area::Shared), (3, Area::Private)].get(rng.usize(..4)).copied();
        let (arena, area) = match (space, local) {
            (space::FLAT, Some(local))
                if request.may_be_local && !self.arenas[local.0].free.is_empty() =>
            {
                local
            }
            (space::CONSTANT_32, _) => (1, Area::Global),
            (space::SHARED, _) => (2, Area::Shared),
            (space::PRIVATE, _) => (3, Area::Private),
            (space::REGION | space::STRIDED_BUFFER_POINTER.., _) => return None,
            _ => (0, Area::Global),
        };
        let promised = request.promises.map_or(0, |promises| promises.align);
        let least = if space >= space::BUFFER_POINTER { 16 } else { 1 };
        let align = self.usage.align.max(promised).max(least);
        let window = self.arenas[arena].take(align.max(16))?;
        let lanes = if request.is_uniform || area == Area::Private {
            0
        } else {
            self.launch.items.len() as u64
        };
        let stride = self.stride(&window, lanes, align);
        let mut pointer = self.position(
            &window,
            stride * lanes.saturating_sub(1) + self.usage.size.min(1 << 20),
            align,
        );
        if let Some((_, skew)) = self.recipe.skew.filter(|skew| skew.0 == memory.next_id()) {
            pointer += (align - skew % align) % align;
        }
        let mut object = Object::placed(area, pointer, window);
        object.name = match request.name {
            "" => format!("the memory at {pointer:#x}"),
            name => name.into(),
        };
        let readable = request.promises.map_or(0, |promises| promises.dereferenceable);
        if readable > 0 {
            if readable > 1 << 16 || pointer + stride * lanes + readable > object.window.end {
                return None;
            }
            for item in
                0..if lanes == 0 && area != Area::Private { 1 } else { self.launch.items.len() }
            {
                let start = pointer + stride * item as u64;
                object.touch(if area == Area::Private { item } else { 0 }, start..start + readable);
            }
        }
        memory.add(object);
        let bits = match space {
            space::FLAT => memory.aperture(area) + pointer,
            space::CONSTANT_32 => pointer & 0xffff_ffff,
            _ => pointer,
        };
        Some(Placed { bits, stride })
    }

    fn stride(&self, window: &Range<u64>, lanes: u64, align: u64) -> u64 {
        let size = window.end - window.start;
        let wanted = match (self.recipe.is_spread, size > 1 << 30) {
            (true, true) => 1 << 22,
            (true, false) => size,
            (false, true) => self.usage.size.max(1 << 10),
            (false, false) => self.usage.size,
        };
        let most = (size / 2).checked_div(lanes).unwrap_or(0);
        wanted.next_multiple_of(align).min(most / align * align)
    }

    /// Where in its window a pointer points, if about `extent` bytes are used.
    fn position(&mut self, window: &Range<u64>, extent: u64, align: u64) -> u64 {
        let (rng, size) = (&mut self.common.rng, window.end - window.start);
        let middle = window.start + size / 2;
        let choice = rng.u8(..4);
        let position = match choice {
            // An address that is computed without its carry goes wrong across such a line.
            0 | 1 if size >= 1 << 34 => (middle >> 32 << 32) - rng.u64(..=extent.min(1 << 30)),
            // The last access ends a page, so that one that is too wide faults.
            2 if size >= 1 << 34 => {
                (middle + rng.u64(..1 << 28)) / 4096 * 4096 - extent.min(1 << 30)
            }
            _ if size >= 1 << 30 => middle + rng.u64(..1 << 28),
            0 | 1 => window.start,
            2 => window.start + rng.u64(..=(size / 8).min(256)),
            _ => window.start + size / 4,
        };
        // An access that needs more alignment than the IR claims must show.
        let is_free = size >= 1 << 30 && choice != 2;
        (position / align * align) | if is_free { align } else { 0 }
    }
}

impl Arena {
    fn take(&mut self, align: u64) -> Option<Range<u64>> {
        let start = self.free.start.checked_next_multiple_of(align)?;
        let parts = if self.expected == 0 { 16 } else { self.expected };
        let size = (self.free.end.checked_sub(start)? / parts).min(GLOBAL_WINDOW) / 16 * 16;
        if size == 0 {
            return None;
        }
        (self.free.start, self.expected) = (start + size, self.expected.saturating_sub(1));
        Some(start..start + size)
    }
}
