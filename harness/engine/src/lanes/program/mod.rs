//! What the lanes that give IR to llc have in common.

pub mod capture;
pub mod cause;
pub mod compile;
pub mod document;
