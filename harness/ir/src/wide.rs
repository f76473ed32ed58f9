//! Integers of any width, to and from the cells that hold them.

use num_bigint::{BigInt, BigUint};

use crate::Cell;

/// The lowest word comes first.
pub(crate) fn join(cells: &[Cell]) -> BigUint {
    let bytes: Vec<u8> = cells.iter().flat_map(|cell| cell.bits.to_le_bytes()).collect();
    BigUint::from_bytes_le(&bytes)
}

pub(crate) fn known(cells: &[Cell]) -> Option<BigUint> {
    cells.iter().all(|cell| cell.known().is_some()).then(|| join(cells))
}

pub(crate) fn signed(value: &BigUint, bits: u32) -> BigInt {
    let sign = BigInt::from(u8::from(value.bit(u64::from(bits) - 1)));
    BigInt::from(value.clone()) - (sign << bits)
}

/// `value` modulo 2 to the power of `bits`.
pub(crate) fn wrap(value: &BigInt, bits: u32) -> BigUint {
    (value & ((BigInt::from(1) << bits) - 1_u8)).into_parts().1
}

/// The cells of `value`, cut to `bits`.
pub(crate) fn split(value: &BigInt, bits: u32) -> Vec<Cell> {
    let mut words = wrap(value, bits).to_u64_digits();
    words.resize(bits.div_ceil(64) as usize, 0);
    words.into_iter().map(Cell::exact).collect()
}
