//! Reads the blocks of one function, and resolves the names in them.

use std::borrow::Cow;

use rustc_hash::FxHashMap;

use super::cursor::{Cursor, Problem, Result};
use super::header::Names;
use super::limits;
use super::token::Kind;
use crate::{Function, Instruction, Operand, Source, Type};

pub(super) struct Body<'c, 'a> {
    pub cursor: &'c mut Cursor<'a>,
    /// The names used so far. Operands hold an index into this until all are defined.
    uses: Vec<&'a str>,
    values: FxHashMap<Cow<'a, str>, usize>,
    blocks: FxHashMap<Cow<'a, str>, usize>,
    /// What the next value or block without a name is called.
    next_number: u64,
}

impl<'c, 'a> Body<'c, 'a> {
    /// Reads from brace to brace, and gives the line of each instruction.
    pub fn read(
        cursor: &'c mut Cursor<'a>,
        function: &mut Function,
        parameters: Names<'a>,
    ) -> Result<Vec<usize>> {
        cursor.expect("{")?;
        let (values, blocks) = Default::default();
        let mut body = Self { cursor, uses: Vec::new(), values, blocks, next_number: 0 };
        for (value, name) in parameters.into_iter().enumerate() {
            let name = body.define(name)?;
            body.values.insert(name, value);
        }
        let (mut lines, mut starts_block) = (Vec::new(), true);
        while !body.cursor.accept("}") {
            if starts_block {
                let has_label = body.cursor.peek().kind == Kind::Label;
                let label = has_label.then(|| body.cursor.take().text);
                let name = body.define(label)?;
                body.blocks.insert(name, body.blocks.len());
            }
            let first = body.cursor.peek();
            let is_named = first.kind == Kind::Local;
            if is_named {
                body.cursor.take();
                body.cursor.expect("=")?;
            }
            let instruction = body.instruction()?;
            if instruction.ty != Type::Void {
                let name = body.define(is_named.then_some(first.text))?;
                body.values.insert(name, function.value_count());
            } else if is_named {
                return invalid(first.line, format!("%{:.40} names no value", first.text));
            }
            if lines.len() == limits::INSTRUCTIONS {
                let limit = limits::INSTRUCTIONS;
                return body.cursor.beyond(format!("a function of over {limit} instructions"));
            }
            starts_block = instruction.op.is_terminator();
            lines.push(first.line);
            function.body.push(instruction);
        }
        for (instruction, &line) in function.body.iter_mut().zip(&lines) {
            body.resolve(instruction, line)?;
        }
        Ok(lines)
    }

    fn define(&mut self, name: Option<&'a str>) -> Result<Cow<'a, str>> {
        let name = name.map_or_else(|| Cow::Owned(self.next_number.to_string()), Cow::Borrowed);
        if let Ok(number) = name.parse::<u32>() {
            self.next_number = u64::from(number) + 1;
        }
        if self.values.contains_key(&name) || self.blocks.contains_key(&name) {
            let line = self.cursor.tokens[self.cursor.at - 1].line;
            return invalid(line, format!("%{name:.40} is defined twice"));
        }
        Ok(name)
    }

    fn resolve(&self, instruction: &mut Instruction, line: usize) -> Result<()> {
        let find = |names: &FxHashMap<Cow<str>, usize>, index: usize| {
            let name = self.uses[index];
            match names.get(name) {
                Some(&number) => Ok(number),
                None => invalid(line, format!("%{name:.40} is not defined")),
            }
        };
        for operand in &mut instruction.operands {
            if let Source::Value(index) = &mut operand.source {
                *index = find(&self.values, *index)?;
            }
        }
        for index in &mut instruction.blocks {
            *index = find(&self.blocks, *index)?;
        }
        Ok(())
    }

    pub fn name(&mut self) -> Result<usize> {
        self.uses.push(self.cursor.expect_kind(Kind::Local, "a name")?);
        Ok(self.uses.len() - 1)
    }

    pub fn value(&mut self, ty: Type) -> Result<Operand> {
        match self.cursor.peek().kind {
            Kind::Local => Ok(Operand { ty, source: Source::Value(self.name()?) }),
            _ => self.cursor.constant(ty),
        }
    }

    pub fn operand(&mut self) -> Result<Operand> {
        let ty = self.cursor.value_type()?;
        self.value(ty)
    }
}

pub(super) fn invalid<T>(line: usize, reason: String) -> Result<T> {
    Err(Problem { line, reason, is_beyond_model: false })
}
