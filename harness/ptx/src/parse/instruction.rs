//! Reads one instruction and its operands.

use super::Parser;
use crate::module::{Action, Operand, Statement};
use crate::opcode::{Name, Opcode, Type};

fn is_synchronization(word: &str) -> bool {
    word.starts_with("fence.")
        || word.starts_with("membar.")
        || matches!(word, "bar.sync" | "barrier.sync")
}

impl<'a> Parser<'a> {
    pub(super) fn instruction(&mut self) -> Option<()> {
        let guard = if self.tokens.eat("@") { Some(self.operand(None)?) } else { None };
        let first = self.function.operands.len();
        let (action, outputs) = match self.word()? {
            "ret" | "ret.uni" => (Action::Return, 0),
            "exit" | "trap" => (Action::Trap, 0),
            "bra" | "bra.uni" => (self.branch()?, 0),
            "brx.idx" | "brx.idx.uni" => {
                self.group(None)?;
                self.tokens.expect(",")?;
                (self.branch()?, 0)
            }
            "call" | "call.uni" => self.call()?,
            word if is_synchronization(word) => {
                while self.tokens.current != ";" {
                    self.word()?;
                }
                (Action::Nothing, 0)
            }
            word => self.computation(word)?,
        };
        self.tokens.expect(";")?;
        self.function.statements.push(Statement {
            text: self.tokens.since(self.statement_start),
            guard,
            action,
            outputs: first..first + outputs,
            inputs: first + outputs..self.function.operands.len(),
        });
        Some(())
    }

    fn branch(&mut self) -> Option<Action<'a>> {
        let name = self.word()?;
        Some(Action::Branch(self.label(name)))
    }

    /// Gives the action and its number of outputs.
    fn computation(&mut self, word: &'a str) -> Option<(Action<'a>, usize)> {
        let opcode = (*self.opcodes.entry(word).or_insert_with(|| Opcode::parse(word)))?;
        let first = self.function.operands.len();
        self.group(None)?;
        let destination = &self.function.operands[first..];
        let outputs = if opcode.name == Name::St { 0 } else { destination.len() };
        let is_writable = |output: &Operand| matches!(output, Operand::Register(_) | Operand::Sink);
        let writable = destination[..outputs].iter().all(is_writable);
        while self.tokens.eat(",") {
            self.group(Some(opcode.source))?;
        }
        let inputs = self.function.operands.len() - first - outputs;
        (writable && opcode.takes(outputs, inputs)).then_some((Action::Compute(opcode), outputs))
    }

    fn call(&mut self) -> Option<(Action<'a>, usize)> {
        let mut outputs = 0;
        if self.tokens.current == "(" {
            outputs = self.variables().filter(|&count| count <= 1)?;
            self.tokens.expect(",")?;
        }
        let name = self.word()?;
        if self.tokens.eat(",") {
            self.variables()?;
        }
        Some((Action::Call(name), outputs))
    }

    fn variables(&mut self) -> Option<usize> {
        self.tokens.expect("(")?;
        let first = self.function.operands.len();
        while !self.tokens.eat(")") {
            let operand = self.operand(None).filter(|found| matches!(found, Operand::Variable(_)));
            self.function.operands.push(operand?);
            self.tokens.eat(",");
        }
        Some(self.function.operands.len() - first)
    }

    /// What stands between two commas: `a`, `p|q`, `{a, b}` or `[base+offset]`.
    fn group(&mut self, kind: Option<Type>) -> Option<()> {
        if self.tokens.eat("[") {
            let base = self.operand(None)?;
            let displaced = self.tokens.eat("+") || self.tokens.current == "-";
            let offset = if displaced { self.tokens.constant()? } else { 0 };
            self.function.operands.extend([base, Operand::Constant(offset)]);
            return self.tokens.expect("]");
        }
        let braced = self.tokens.eat("{");
        loop {
            let operand = self.operand(kind)?;
            self.function.operands.push(operand);
            if !self.tokens.eat(if braced { "," } else { "|" }) {
                return if braced { self.tokens.expect("}") } else { Some(()) };
            }
        }
    }

    fn operand(&mut self, kind: Option<Type>) -> Option<Operand> {
        let word = self.tokens.current;
        if word.starts_with(|first: char| first.is_ascii_digit() || first == '-') {
            // The bits of a constant are only right for a float of the format it is written in.
            let fits = match kind.filter(|kind| kind.is_float()).map(Type::width) {
                Some(32) => word.starts_with("0f") || word.starts_with("0F"),
                Some(64) => word.starts_with("0d") || word.starts_with("0D"),
                _ => true,
            };
            return self.tokens.constant().filter(|_| fits).map(Operand::Constant);
        }
        match self.word()? {
            "_" => Some(Operand::Sink),
            "!" => match self.word().and_then(|name| self.lookup(name))? {
                Operand::Register(index) => Some(Operand::Negated(index)),
                _ => None,
            },
            name => self.lookup(name),
        }
    }
}
