//! The two kinds of hash.

use std::hash::{BuildHasher, Hash};

/// The first eight bytes of BLAKE3, in little-endian order. What is stored may rest on it.
pub fn stable_hash(text: impl AsRef<[u8]>) -> u64 {
    let hash = blake3::hash(text.as_ref());
    u64::from_le_bytes(*hash.as_bytes().first_chunk().expect("a hash has 32 bytes"))
}

/// The same on every run of one build of wavediff. Nothing that is stored may rest on it.
pub fn quick_hash(value: impl Hash) -> u64 {
    rustc_hash::FxBuildHasher.hash_one(value)
}
