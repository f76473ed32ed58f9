//! Turns the registers of a listing into FileCheck variables, so that a test survives a change of
//! allocation.

use rustc_hash::FxHashMap;

/// The variables of one function.
#[derive(Default)]
pub struct Captures {
    /// The pattern that stands for each register.
    uses: FxHashMap<String, String>,
    count: usize,
}

impl Captures {
    /// `[[R0:pattern]]` for a register that is met for the first time, and `[[R0]]` after that.
    pub fn mention(&mut self, register: &str, pattern: &str) -> String {
        self.use_of(register).unwrap_or_else(|| {
            let (definition, used) = self.variable(pattern);
            self.bind(register, used);
            definition
        })
    }

    pub fn use_of(&self, register: &str) -> Option<String> {
        self.uses.get(register).cloned()
    }

    /// The definition of a new variable, and its use.
    pub fn variable(&mut self, pattern: &str) -> (String, String) {
        let number = self.count;
        self.count += 1;
        (format!("[[R{number}:{pattern}]]"), format!("[[R{number}]]"))
    }

    pub fn bind(&mut self, register: &str, used: String) {
        self.uses.insert(register.into(), used);
    }
}
