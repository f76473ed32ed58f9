//! The IR crate through its public interface. The engine's tests compare it with `lli`.

mod meaning;
mod properties;
mod reading;

/// As a compiler writes it.
const COMPILED: &str = include_str!("../../../../corpus/fuzz/ir_parses/compiled.ll");
