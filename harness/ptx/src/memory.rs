//! The state spaces. Each variable has addresses of its own, far from any other's, so that every
//! access can be checked against its declaration.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::stop::{Access, Stop, quote};

/// `None` is a byte that nothing wrote.
pub type Bytes = Vec<Option<u8>>;

const MAX_BYTES: usize = 1 << 22;
const MAX_VARIABLES: usize = 1 << 16;
/// The generic address of the start of local memory, and of parameters.
pub const LOCAL_WINDOW: u64 = 1 << 62;
pub const SHARED_WINDOW: u64 = 1 << 61;
/// The addresses of global memory that are left to the caller.
pub const FREE_GLOBAL: Range<u64> = 1 << 52..1 << 53;
/// Likewise of shared and of local memory.
pub const FREE_NEAR: Range<u64> = 0..1 << 24;
/// Variables are 4 GiB apart, and an address belongs to the nearest.
const REACH: u64 = 1 << 31;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Space {
    Param,
    Local,
    /// With constant memory, which has the same addresses here.
    Global,
    Shared,
}

#[derive(Clone, Copy)]
pub(crate) struct Variable<'a> {
    pub name: &'a str,
    pub space: Space,
    pub align: usize,
    pub length: usize,
}

/// Bytes at a fixed address: a variable of the module, or a part of what an argument points to.
struct Region {
    name: String,
    /// What offsets in messages count from.
    origin: u64,
    bytes: Bytes,
}

/// A stack of the variables of calls, known by their position in it, and the regions.
#[derive(Default)]
pub(crate) struct Memory<'a> {
    variables: Vec<(Variable<'a>, usize)>,
    pub bytes: Bytes,
    regions: BTreeMap<(Space, u64), Region>,
}

impl<'a> Memory<'a> {
    pub fn depth(&self) -> usize {
        self.variables.len()
    }

    pub fn push(&mut self, variable: Variable<'a>) -> Result<(), Stop> {
        let start = self.bytes.len();
        if variable.length > MAX_BYTES - start || self.depth() == MAX_VARIABLES {
            return Err(Stop::Unsupported(format!("{} does not fit in memory", variable.name)));
        }
        self.variables.push((variable, start));
        self.bytes.resize(start + variable.length, None);
        Ok(())
    }

    pub fn truncate(&mut self, depth: usize) {
        if let Some(&(_, start)) = self.variables.get(depth) {
            self.bytes.truncate(start);
            self.variables.truncate(depth);
        }
    }

    pub fn address(position: usize) -> u64 {
        (position as u64 + 1) << 32
    }

    pub fn position(&self, address: u64) -> Option<usize> {
        let number = (address.wrapping_add(REACH) & !LOCAL_WINDOW) >> 32;
        (number as usize).checked_sub(1).filter(|&at| at < self.depth())
    }

    pub fn range(&self, position: usize) -> Range<usize> {
        let (variable, start) = self.variables[position];
        start..start + variable.length
    }

    pub fn map(&mut self, name: &str, space: Space, origin: u64, address: u64, bytes: Bytes) {
        self.regions.insert((space, address), Region { name: name.into(), origin, bytes });
    }

    /// The mapped bytes from an address to the end of their region.
    pub fn mapped(&mut self, space: Space, address: u64) -> Option<&mut [Option<u8>]> {
        let (&(_, start), region) =
            self.regions.range_mut((space, 0)..=(space, address)).next_back()?;
        region
            .bytes
            .get_mut(usize::try_from(address - start).ok()?..)
            .filter(|rest| !rest.is_empty())
    }

    /// Between a generic address and one in `space`. Converting from the wrong side gives an
    /// address that no access accepts.
    pub fn convert(address: u64, space: Option<Space>, to_generic: bool) -> u64 {
        let window = match space {
            Some(Space::Global) => 0,
            Some(Space::Shared) => SHARED_WINDOW,
            _ => LOCAL_WINDOW,
        };
        if to_generic { address.wrapping_add(window) } else { address.wrapping_sub(window) }
    }

    /// The state space that a generic address lies in, and its address there.
    pub fn resolve(address: u64, space: Option<Space>) -> (Space, u64) {
        match (space, address) {
            (Some(space), _) => (space, address),
            (None, LOCAL_WINDOW..) => (Space::Local, address - LOCAL_WINDOW),
            (None, SHARED_WINDOW..) => (Space::Shared, address - SHARED_WINDOW),
            (None, _) => (Space::Global, address),
        }
    }

    /// The bytes that an access touches. A load may run on into the padding that the variable's
    /// alignment implies, as it cannot fault there, and then gets fewer than `size`.
    pub fn locate(&mut self, request: Request) -> Result<&mut [Option<u8>], Stop> {
        let Request { size, stores, statement, .. } = request;
        let (space, address) = Self::resolve(request.address, request.space);
        let position = self.position(address).filter(|_| address < LOCAL_WINDOW);
        let Some((variable, start)) = position.map(|at| self.variables[at]) else {
            return self.locate_in_region(space, address, request);
        };
        // Taking the address of a function's parameter copies it to the local space.
        if space != variable.space && (space, variable.space) != (Space::Local, Space::Param) {
            return Err(Stop::BadAddress(quote(statement)));
        }
        let offset = i64::from(address as i32);
        let Variable { name, space, align, length } = variable;
        let access = || {
            let (instruction, variable) = (quote(statement), name.to_owned());
            Access { instruction, size, offset, variable, space, align, length }
        };
        if align < size || offset % size as i64 != 0 {
            return Err(Stop::Misaligned(access()));
        }
        let limit = if stores { length } else { length.next_multiple_of(align) };
        match usize::try_from(offset) {
            Ok(at) if at + size <= limit => {
                Ok(&mut self.bytes[start + at.min(length)..start + length.min(at + size)])
            }
            _ => Err(Stop::OutOfBounds(access())),
        }
    }

    fn locate_in_region(
        &mut self,
        space: Space,
        address: u64,
        request: Request,
    ) -> Result<&mut [Option<u8>], Stop> {
        let Request { size, statement, .. } = request;
        let near = (space, address.saturating_sub(REACH))..=(space, address.saturating_add(REACH));
        let distance = |start: u64, length: usize| match address.checked_sub(start) {
            Some(offset) => (offset + 1).saturating_sub(length as u64),
            None => start - address,
        };
        let nearest = self
            .regions
            .range_mut(near)
            .min_by_key(|(key, region)| distance(key.1, region.bytes.len()));
        let Some((&(_, start), region)) = nearest else {
            return Err(Stop::BadAddress(quote(statement)));
        };
        let is_aligned = address.is_multiple_of(size as u64);
        let at = address
            .checked_sub(start)
            .map(|at| at as usize)
            .filter(|at| at + size <= region.bytes.len());
        if let (Some(at), true) = (at, is_aligned) {
            return Ok(&mut region.bytes[at..at + size]);
        }
        let access = Access {
            instruction: quote(statement),
            size,
            offset: address.wrapping_sub(region.origin) as i64,
            variable: region.name.clone(),
            space,
            align: 1 << region.origin.trailing_zeros().min(16),
            length: (start + region.bytes.len() as u64).saturating_sub(region.origin) as usize,
        };
        Err(if is_aligned { Stop::OutOfBounds(access) } else { Stop::Misaligned(access) })
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Request<'a> {
    pub address: u64,
    /// `None` is the generic space.
    pub space: Option<Space>,
    pub size: usize,
    pub stores: bool,
    pub statement: &'a str,
}
