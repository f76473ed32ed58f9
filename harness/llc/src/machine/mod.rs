//! Runs llc's AMDGPU code in the simulator, and compares it with what the IR allows.

pub mod abi;
pub mod object;
pub mod runner;
pub mod trials;
