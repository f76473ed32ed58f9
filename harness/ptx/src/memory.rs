//! The state spaces. Each variable has addresses of its own, far from any other's, so that every
//! access can be checked against its declaration.

use std::ops::Range;

use crate::stop::{Access, Stop, quote};

/// `None` is a byte that nothing wrote.
pub type Bytes = Vec<Option<u8>>;

const MAX_BYTES: usize = 1 << 22;
const MAX_VARIABLES: usize = 1 << 16;
/// Set in the generic address of what is not global.
const WINDOW: u64 = 1 << 62;
/// Variables are 4 GiB apart, and an address belongs to the nearest.
const REACH: u64 = 1 << 31;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    Param,
    Local,
    Global,
}

#[derive(Clone, Copy)]
pub(crate) struct Variable<'a> {
    pub name: &'a str,
    pub space: Space,
    pub align: usize,
    pub length: usize,
}

/// A stack of variables, known by their position in it.
#[derive(Default)]
pub(crate) struct Memory<'a> {
    variables: Vec<(Variable<'a>, usize)>,
    pub bytes: Bytes,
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
        let number = (address.wrapping_add(REACH) & !WINDOW) >> 32;
        (number as usize).checked_sub(1).filter(|&at| at < self.depth())
    }

    pub fn range(&self, position: usize) -> Range<usize> {
        let (variable, start) = self.variables[position];
        start..start + variable.length
    }

    /// Between a generic address and one in `space`. Converting from the wrong side gives an
    /// address that no access accepts.
    pub fn convert(address: u64, space: Option<Space>, to_generic: bool) -> u64 {
        match space {
            Some(Space::Global) => address,
            _ if to_generic => address.wrapping_add(WINDOW),
            _ => address.wrapping_sub(WINDOW),
        }
    }

    /// The bytes that an access touches. A load may run on into the padding that the variable's
    /// alignment implies, as it cannot fault there, and then gets fewer than `size`.
    pub fn locate(&self, request: Request) -> Result<Range<usize>, Stop> {
        let Request { address, space, size, stores, statement } = request;
        let bad_address = || Stop::BadAddress(quote(statement));
        let (variable, start) = self.variables[self.position(address).ok_or_else(bad_address)?];
        let reaches = match (space, variable.space, address & WINDOW != 0) {
            (None, home, windowed) => windowed == (home != Space::Global),
            // Taking the address of a function's parameter copies it to the local space.
            (Some(Space::Local), Space::Param, windowed) => !windowed,
            (Some(space), home, windowed) => space == home && !windowed,
        };
        if !reaches {
            return Err(bad_address());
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
                Ok(start + at.min(length)..start + length.min(at + size))
            }
            _ => Err(Stop::OutOfBounds(access())),
        }
    }
}

pub(crate) struct Request<'a> {
    pub address: u64,
    /// `None` is the generic space.
    pub space: Option<Space>,
    pub size: usize,
    pub stores: bool,
    pub statement: &'a str,
}
