//! Turns the registers of a listing into FileCheck variables, so that a test survives a change of
//! allocation.

use rustc_hash::FxHashMap;

/// The variables of one function.
#[derive(Default)]
pub struct Captures {
    /// The variable that holds each register.
    names: FxHashMap<String, String>,
    count: usize,
}

impl Captures {
    /// `[[R1:pattern]]` for a register that is met for the first time, and `[[R1]]` after that.
    pub fn mention(&mut self, register: &str, pattern: &str) -> String {
        match self.names.get(register) {
            Some(name) => format!("[[{name}]]"),
            None => self.define(register, pattern),
        }
    }

    /// A new variable, for a register that gets a new value.
    pub fn define(&mut self, register: &str, pattern: &str) -> String {
        let name = format!("R{}", self.count);
        self.count += 1;
        self.names.insert(register.into(), name.clone());
        format!("[[{name}:{pattern}]]")
    }
}
