//! Gives each section an address and applies the relocations, as a linker and a loader would.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::{CodeObject, ObjectError, Place, Relocation, SectionId, SymbolId};

const MAX_SIZE: u64 = 1 << 32;

/// A code object in memory.
#[derive(Clone, Debug, Default)]
pub struct Linked {
    /// One for each section, in their order, and then the global offset table.
    pub segments: Vec<Segment>,
    /// The address of each relocation that could not be applied, with the name that it lacks.
    pub unresolved: BTreeMap<u64, String>,
    /// By [`SymbolId`].
    addresses: Vec<Option<u64>>,
}

#[derive(Clone, Debug, Default)]
pub struct Segment {
    pub address: u64,
    /// Zeros follow these up to the size.
    pub bytes: Vec<u8>,
    pub size: u64,
    pub is_code: bool,
    pub is_writable: bool,
}

impl Linked {
    pub fn address_of(&self, symbol: SymbolId) -> Option<u64> {
        self.addresses[symbol.0]
    }

    pub fn address_in(&self, section: SectionId, offset: u64) -> u64 {
        self.segments[section.0].address + offset
    }
}

/// What a relocation's value is measured from and to.
#[derive(Clone, Copy, PartialEq)]
enum Formula {
    Absolute,
    Relative,
    /// From the field to the symbol's entry in the global offset table.
    TableRelative,
    /// From zero to the address at which the object is loaded.
    Base,
    /// In dwords, from the instruction after a branch.
    Branch,
}

/// The formula, how far its value is shifted down, and the field's size in bytes.
fn meaning(kind: u32) -> Option<(Formula, u32, usize)> {
    use Formula::*;
    Some(match kind {
        1 | 6 => (Absolute, 0, 4),
        2 => (Absolute, 32, 4),
        3 => (Absolute, 0, 8),
        4 | 10 => (Relative, 0, 4),
        5 => (Relative, 0, 8),
        7 | 8 => (TableRelative, 0, 4),
        9 => (TableRelative, 32, 4),
        11 => (Relative, 32, 4),
        13 => (Base, 0, 8),
        14 => (Branch, 2, 2),
        _ => return None,
    })
}

impl CodeObject<'_> {
    /// Loads the object at `base`, which is a multiple of 64 KiB. If it is not linked yet, its code
    /// comes first. `resolve` gives the addresses of the symbols that it does not place itself:
    /// those that are undefined or in LDS.
    pub fn link(
        &self,
        base: u64,
        mut resolve: impl FnMut(&super::Symbol) -> Option<u64>,
    ) -> Result<Linked, ObjectError> {
        let (segments, end) = self.place_sections(base)?;
        let mut linked = Linked { segments, ..Linked::default() };
        for symbol in &self.symbols {
            linked.addresses.push(match symbol.place {
                Place::Section(section, offset) => Some(linked.address_in(section, offset)),
                Place::Absolute(value) => Some(value),
                Place::Lds { .. } | Place::Undefined => resolve(symbol),
            });
        }
        let table = Segment { address: end.next_multiple_of(8), ..Segment::default() };
        let mut linker = Linker { base, linked, table, entries: FxHashMap::default() };
        for (index, section) in self.sections.iter().enumerate() {
            for relocation in section.relocations.iter().filter(|each| each.kind != 0) {
                if linker.apply(SectionId(index), relocation).is_none() {
                    let name = relocation.symbol.map_or("", |symbol| self.symbols[symbol.0].name);
                    let place =
                        linker.linked.segments[index].address.wrapping_add(relocation.offset);
                    linker.linked.unresolved.insert(place, name.into());
                }
            }
        }
        linker.linked.segments.push(linker.table);
        Ok(linker.linked)
    }

    /// The segments, and the address at which the last ends.
    fn place_sections(&self, base: u64) -> Result<(Vec<Segment>, u64), ObjectError> {
        let mut segments = vec![Segment::default(); self.sections.len()];
        let mut order: Vec<usize> = (0..segments.len()).collect();
        order.sort_by_key(|&index| !self.sections[index].is_code);
        let mut end = 0u64;
        for index in order {
            let section = &self.sections[index];
            if section.address.max(section.size).max(section.alignment) > MAX_SIZE {
                return Err(ObjectError::TooLarge);
            }
            let start = match self.is_linked {
                true => section.address,
                false => end.next_multiple_of(section.alignment),
            };
            end = end.max(start + section.size);
            if end > MAX_SIZE {
                return Err(ObjectError::TooLarge);
            }
            segments[index] = Segment {
                address: base + start,
                bytes: section.data.to_vec(),
                size: section.size,
                is_code: section.is_code,
                is_writable: section.is_writable,
            };
        }
        Ok((segments, base + end))
    }
}

struct Linker {
    base: u64,
    linked: Linked,
    table: Segment,
    /// The address of the table's entry for each address that it holds.
    entries: FxHashMap<u64, u64>,
}

impl Linker {
    fn apply(&mut self, section: SectionId, relocation: &Relocation) -> Option<()> {
        let (formula, shift, size) = meaning(relocation.kind)?;
        let symbol = relocation.symbol.map_or(Some(0), |symbol| self.linked.address_of(symbol))?;
        let segment = &self.linked.segments[section.0];
        let field = segment.bytes.get(relocation.offset as usize..)?.get(..size)?;
        let place = segment.address + relocation.offset;
        // The user guide has an addend in the field extended with zeros.
        let stored = field.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte));
        let addend = relocation.addend.map_or(stored, |addend| addend as u64);
        let value = match formula {
            Formula::Absolute => symbol,
            Formula::Relative => symbol.wrapping_sub(place),
            Formula::TableRelative => self.entry(symbol).wrapping_sub(place),
            Formula::Base => self.base,
            Formula::Branch => symbol.wrapping_sub(place + 4),
        };
        let bytes = (value.wrapping_add(addend) >> shift).to_le_bytes();
        let field = &mut self.linked.segments[section.0].bytes[relocation.offset as usize..];
        field[..size].copy_from_slice(&bytes[..size]);
        Some(())
    }

    fn entry(&mut self, address: u64) -> u64 {
        *self.entries.entry(address).or_insert_with(|| {
            self.table.bytes.extend(address.to_le_bytes());
            self.table.size += 8;
            self.table.address + self.table.size - 8
        })
    }
}
