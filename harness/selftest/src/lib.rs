//! What only the benchmarks, the tests and the cargo-fuzz targets need.

pub mod known_bugs;
pub mod planted;
pub mod properties;
