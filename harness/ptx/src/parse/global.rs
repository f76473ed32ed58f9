//! Reads the variables of a module, with their initializers.

use super::Parser;
use crate::memory::Space;
use crate::module::{Global, MAX_GLOBALS};

impl Parser<'_> {
    /// From the name of the state space to the semicolon.
    pub(super) fn global(&mut self) -> Option<()> {
        let space = if self.tokens.take() == ".shared" { Space::Shared } else { Space::Global };
        let (variable, element_size) = self.declarator(space)?;
        let mut first_bytes = Some(Vec::new());
        if self.tokens.eat("=") {
            first_bytes = self.initializer(element_size);
        }
        if self.globals.len() == MAX_GLOBALS {
            return None;
        }
        self.global_numbers.insert(variable.name, self.globals.len());
        self.globals.push(Global { variable, first_bytes });
        Some(())
    }

    /// `None` for one with an address or an expression in it.
    fn initializer(&mut self, element_size: usize) -> Option<Vec<u8>> {
        let mut bytes = Vec::new();
        while self.tokens.current != ";" {
            if !["{", "}", ","].iter().any(|mark| self.tokens.eat(mark)) {
                bytes.extend(self.tokens.constant()?.to_le_bytes().iter().take(element_size));
            }
        }
        Some(bytes)
    }
}
