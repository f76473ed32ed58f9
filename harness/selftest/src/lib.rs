//! What only the benchmarks, the tests and the cargo-fuzz targets need.

pub mod planted;
pub mod properties;
