//! Sparse memory with bounds.

use std::fmt;
use std::ops::RangeInclusive;

use rustc_hash::FxHashMap;

use crate::error::Fault;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Segment {
    Global,
    Lds,
    /// The lane's number is in the high word of an address.
    Scratch,
}

impl fmt::Display for Segment {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Segment::Global => "global",
            Segment::Lds => "LDS",
            Segment::Scratch => "scratch",
        })
    }
}

/// One address space. An access outside what is mapped is a fault.
#[derive(Clone, Debug)]
pub struct Space {
    segment: Segment,
    mapped: Vec<RangeInclusive<u64>>,
    /// What has been written, by the address of each word.
    words: FxHashMap<u64, u32>,
    garbage_seed: Option<u64>,
}

impl Space {
    pub(super) fn new(segment: Segment) -> Space {
        Space { segment, mapped: Vec::new(), words: FxHashMap::default(), garbage_seed: None }
    }

    /// Makes addresses accessible. Mapping costs no memory until it is written.
    pub fn map(&mut self, addresses: RangeInclusive<u64>) {
        self.mapped.push(addresses);
    }

    /// Forgets all writes. Memory then reads as zeros, or as garbage that depends on the seed.
    pub fn reset(&mut self, garbage_seed: Option<u64>) {
        self.words.clear();
        self.garbage_seed = garbage_seed;
    }

    pub fn read(&self, address: u64, bytes: &mut [u8]) -> Result<(), Fault> {
        self.check(address, bytes.len())?;
        for (byte, offset) in bytes.iter_mut().zip(0..) {
            let address = address + offset;
            *byte = self.word(address & !3).to_le_bytes()[address as usize % 4];
        }
        Ok(())
    }

    pub fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), Fault> {
        self.check(address, bytes.len())?;
        for (&byte, offset) in bytes.iter().zip(0..) {
            let address = address + offset;
            let mut word = self.word(address & !3).to_le_bytes();
            word[address as usize % 4] = byte;
            self.words.insert(address & !3, u32::from_le_bytes(word));
        }
        Ok(())
    }

    /// The address and value of each word that was written, in no order.
    pub fn written(&self) -> impl Iterator<Item = (u64, u32)> {
        self.words.iter().map(|(&address, &word)| (address, word))
    }

    /// `address` is a multiple of 4.
    pub(crate) fn word(&self, address: u64) -> u32 {
        let garbage = |seed: u64| fastrand::Rng::with_seed(seed ^ address).u32(..);
        let written = self.words.get(&address).copied();
        written.or_else(|| self.garbage_seed.map(garbage)).unwrap_or(0)
    }

    fn check(&self, address: u64, size: usize) -> Result<(), Fault> {
        let last = address.checked_add(size.saturating_sub(1) as u64);
        let holds = |range: &RangeInclusive<u64>| {
            range.contains(&address) && last.is_some_and(|last| range.contains(&last))
        };
        match self.mapped.iter().any(holds) {
            true => Ok(()),
            false => Err(Fault::Unmapped { segment: self.segment, address }),
        }
    }
}
