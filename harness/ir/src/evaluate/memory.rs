//! Memory as separate allocations, whose bits are each known or not.

use super::Undefined;
use crate::{Cell, Type};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Byte {
    /// Zero where not known.
    pub bits: u8,
    /// The bits that are defined: not padding, poison or never written.
    pub known: u8,
}

impl Byte {
    pub fn admits(self, actual: u8) -> bool {
        actual & self.known == self.bits
    }
}

/// An address holds its allocation's number in the high half. All address spaces are one.
#[derive(Clone, Debug, Default)]
pub struct Memory {
    allocations: Vec<Allocation>,
}

#[derive(Clone, Debug)]
struct Allocation {
    bytes: Vec<Byte>,
    align: u64,
}

impl Memory {
    /// Adds an allocation that holds `bytes`, and gives its address. An access that claims more
    /// than `align` is undefined.
    pub fn allocate(&mut self, bytes: &[u8], align: u64) -> u64 {
        self.adopt(bytes.iter().map(|&bits| Byte { bits, known: 0xff }).collect(), align)
    }

    pub(super) fn adopt(&mut self, bytes: Vec<Byte>, align: u64) -> u64 {
        self.allocations.push(Allocation { bytes, align });
        (self.allocations.len() as u64) << 32
    }

    /// Leaves the number taken, so that a dangling pointer is noticed.
    pub(super) fn free(&mut self, address: u64) {
        self.allocations[(address >> 32) as usize - 1].bytes = Vec::new();
    }

    /// The whole allocation that `address` points into.
    pub fn bytes(&self, address: u64) -> &[Byte] {
        let number = ((address >> 32) as usize).wrapping_sub(1);
        self.allocations.get(number).map_or(&[], |allocation| &allocation.bytes)
    }

    pub(super) fn range(
        &mut self,
        address: u64,
        size: u64,
        align: u64,
    ) -> Result<&mut [Byte], Undefined> {
        let (number, offset) =
            (((address >> 32) as usize).wrapping_sub(1), address as u32 as usize);
        let allocation = self.allocations.get_mut(number).ok_or(Undefined::BadAccess)?;
        if align > allocation.align || !address.is_multiple_of(align) {
            return Err(Undefined::BadAccess);
        }
        allocation.bytes.get_mut(offset..offset + size as usize).ok_or(Undefined::BadAccess)
    }

    pub fn load(&mut self, address: u64, ty: &Type, align: u64) -> Result<Vec<Cell>, Undefined> {
        let bytes = self.range(address, ty.store_size(), align)?;
        let mut cells = Vec::new();
        ty.for_each_part(0, &mut |part, offset| {
            let start = cells.len();
            let bytes = &bytes[offset as usize..][..part.store_size() as usize];
            cells.extend(unpack(bytes, part));
            // An `i1` must have been stored as one, which a set bit beside it disproves.
            let spare = part.bits() % 8;
            if spare != 0 && bytes[bytes.len() - 1].bits >> spare != 0 {
                cells[start..].fill(Cell::POISON);
            }
        });
        Ok(cells)
    }

    pub fn store(
        &mut self,
        address: u64,
        ty: &Type,
        align: u64,
        cells: &[Cell],
    ) -> Result<(), Undefined> {
        pack(cells, ty, self.range(address, ty.store_size(), align)?);
        Ok(())
    }
}

pub(super) fn pack(cells: &[Cell], ty: &Type, bytes: &mut [Byte]) {
    bytes.fill(Byte::default());
    for (leaf, cell) in ty.leaves().into_iter().zip(cells) {
        let Some(bits) = cell.known() else { continue };
        let shift = leaf.bit_offset % 8;
        let (mut bits, mut mask) =
            (u128::from(bits) << shift, u128::from(leaf.scalar.mask()) << shift);
        for byte in bytes[(leaf.bit_offset / 8) as usize..].iter_mut().take(9) {
            byte.bits |= bits as u8;
            byte.known |= mask as u8;
            (bits, mask) = (bits >> 8, mask >> 8);
        }
    }
}

pub(super) fn unpack(bytes: &[Byte], ty: &Type) -> impl Iterator<Item = Cell> {
    ty.leaves().into_iter().map(|leaf| {
        let gather = |of: fn(&Byte) -> u8| {
            let bytes = bytes[(leaf.bit_offset / 8) as usize..].iter().take(9).rev();
            let wide = bytes.fold(0, |wide, byte| wide << 8 | u128::from(of(byte)));
            (wide >> (leaf.bit_offset % 8)) as u64 & leaf.scalar.mask()
        };
        match gather(|byte| byte.known) == leaf.scalar.mask() {
            true => Cell::exact(gather(|byte| byte.bits)),
            false => Cell::POISON,
        }
    })
}
