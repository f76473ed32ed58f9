//! Turns the registers of a listing into FileCheck variables, so that a test survives a change of
//! allocation.

use rustc_hash::FxHashMap;

/// The variables of one function.
#[derive(Default)]
pub struct Captures {
    numbers: FxHashMap<String, usize>,
}

impl Captures {
    /// `[[R0:pattern]]` for a register that is met for the first time, and `[[R0]]` after that.
    pub fn mention(&mut self, register: &str, pattern: &str) -> String {
        if let Some(number) = self.numbers.get(register) {
            return format!("[[R{number}]]");
        }
        let number = self.numbers.len();
        self.numbers.insert(register.into(), number);
        format!("[[R{number}:{pattern}]]")
    }
}
