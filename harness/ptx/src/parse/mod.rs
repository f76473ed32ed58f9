//! Reads functions and variables. Whatever else stands between them is skipped.

mod global;
mod instruction;
mod tokens;

use rustc_hash::FxHashMap;

use crate::machine::SPECIAL_REGISTERS;
use crate::memory::{Space, Variable};
use crate::module::{Action, Function, Global, Label, Module, Operand, Statement};
use crate::opcode::{Opcode, Type, mask};
use crate::stop::quote;
use tokens::Tokens;

const MAX_REGISTERS: usize = 1 << 16;
const MAX_NAMES: usize = 1 << 10;
const MAX_ALIGN: usize = 1 << 16;

enum Meaning {
    One(Operand),
    /// `%r<9>`: the registers from this index on, and how many.
    Numbered(usize, usize),
}

struct Parser<'a> {
    tokens: Tokens<'a>,
    /// A module uses few distinct words, so each is read once.
    opcodes: FxHashMap<&'a str, Option<Opcode>>,
    function: Function<'a>,
    /// Innermost last.
    names: Vec<(&'a str, Meaning)>,
    labels: FxHashMap<&'a str, usize>,
    statement_start: usize,
    globals: Vec<Global<'a>>,
    global_numbers: FxHashMap<&'a str, usize>,
}

pub fn module(text: &str) -> Module<'_> {
    let mut module = Module::default();
    let mut parser = Parser {
        tokens: Tokens::new(text),
        opcodes: FxHashMap::default(),
        function: Function::default(),
        names: Vec::new(),
        labels: FxHashMap::default(),
        statement_start: 0,
        globals: Vec::new(),
        global_numbers: FxHashMap::default(),
    };
    while !parser.tokens.current.is_empty() {
        if matches!(parser.tokens.current, ".global" | ".const" | ".shared") {
            parser.global();
        } else if !parser.tokens.at_boundary() {
            parser.tokens.take();
        } else if let Some((name, function)) = parser.function() {
            module.functions.insert(name, function);
        }
    }
    Module { globals: parser.globals, global_numbers: parser.global_numbers, ..module }
}

impl<'a> Parser<'a> {
    /// `None` for a prototype, or where not even the name can be read.
    fn function(&mut self) -> Option<(&'a str, Result<Function<'a>, String>)> {
        self.function = Function::default();
        self.names.clear();
        self.labels.clear();
        let start = self.tokens.start;
        self.statement_start = start;
        self.tokens.take();
        let results = self.parameters().filter(|&count| count <= 1)?;
        let name = self.word()?;
        let parsed = self.parameters().and_then(|count| {
            self.function.parameters = results..results + count;
            while !matches!(self.tokens.current, "{" | ";") {
                self.word()?;
            }
            if self.tokens.current == "{" { self.body().map(|()| true) } else { Some(false) }
        });
        self.function.text = self.tokens.since(start);
        let Some(has_body) = parsed else {
            let statement = quote(self.tokens.since(self.statement_start));
            return Some((name, Err(format!("cannot read `{statement}`"))));
        };
        has_body.then(|| (name, Ok(std::mem::take(&mut self.function))))
    }

    /// Any token that belongs to this function.
    fn word(&mut self) -> Option<&'a str> {
        (!self.tokens.at_boundary()).then(|| self.tokens.take())
    }

    fn parameters(&mut self) -> Option<usize> {
        let mut count = 0;
        if self.tokens.eat("(") {
            while !self.tokens.eat(")") {
                self.statement_start = self.tokens.start;
                self.tokens.expect(".param")?;
                self.variable(Space::Param)?;
                self.tokens.eat(",");
                count += 1;
            }
        }
        Some(count)
    }

    fn count(&mut self) -> Option<usize> {
        self.tokens.constant()?.try_into().ok()
    }

    fn name(&mut self, name: &'a str, meaning: Meaning) -> Option<()> {
        self.names.push((name, meaning));
        (self.names.len() <= MAX_NAMES).then_some(())
    }

    fn element(&mut self) -> Option<Type> {
        Type::parse(self.word()?.strip_prefix('.')?)
    }

    fn variable(&mut self, space: Space) -> Option<usize> {
        let ((variable, _), index) = (self.declarator(space)?, self.function.variables.len());
        self.function.variables.push(variable);
        self.name(variable.name, Meaning::One(Operand::Variable(index)))?;
        Some(index)
    }

    /// What follows the name of a state space, and the size of an element.
    fn declarator(&mut self, space: Space) -> Option<(Variable<'a>, usize)> {
        let declared = if self.tokens.eat(".align") { Some(self.count()?) } else { None };
        let size = self.element()?.width().div_ceil(8) as usize;
        // `.ptr .global .align 4` describes what a kernel's pointer points to.
        while self.tokens.current.starts_with('.') {
            if self.word()? == ".align" {
                self.count()?;
            }
        }
        let name = self.word()?;
        let mut length = size;
        while self.tokens.eat("[") {
            length = length.checked_mul(self.count()?)?;
            self.tokens.expect("]")?;
        }
        let align = Some(declared.unwrap_or(size));
        let align = align.filter(|&align| align.is_power_of_two() && align <= MAX_ALIGN)?;
        Some((Variable { name, space, align, length }, size))
    }

    fn registers(&mut self) -> Option<()> {
        let bits = mask(self.element()?.width());
        loop {
            let (name, first) = (self.word()?, self.function.registers.len());
            let mut count = 1;
            if self.tokens.eat("<") {
                count = self.count()?;
                self.tokens.expect(">")?;
                self.name(name, Meaning::Numbered(first, count))?;
            } else {
                self.name(name, Meaning::One(Operand::Register(first)))?;
            }
            let total = first.checked_add(count).filter(|&total| total <= MAX_REGISTERS)?;
            self.function.registers.resize(total, bits);
            if !self.tokens.eat(",") {
                return self.tokens.expect(";");
            }
        }
    }

    fn lookup(&self, word: &str) -> Option<Operand> {
        let stem = word.trim_end_matches(|letter: char| letter.is_ascii_digit());
        let own = self.names.iter().rev().find_map(|(name, meaning)| match *meaning {
            Meaning::One(operand) if *name == word => Some(operand),
            Meaning::Numbered(first, count) if *name == stem => {
                let number = word[stem.len()..].parse().ok().filter(|number| *number < count);
                number.map(|number: usize| Operand::Register(first + number))
            }
            _ => None,
        });
        own.or_else(|| {
            SPECIAL_REGISTERS.iter().position(|name| *name == word).map(Operand::Special)
        })
        .or_else(|| {
            self.global_numbers.get(word).map(|&at| Operand::Constant(self.globals[at].address(at)))
        })
    }

    fn label(&mut self, name: &'a str) -> usize {
        *self.labels.entry(name).or_insert_with(|| {
            self.function.labels.push(Label::Undefined);
            self.function.labels.len() - 1
        })
    }

    fn body(&mut self) -> Option<()> {
        let mut scopes = Vec::new();
        loop {
            self.statement_start = self.tokens.start;
            let before = self.tokens;
            match self.word()? {
                "{" => scopes.push(self.names.len()),
                "}" => {
                    self.names.truncate(scopes.pop()?);
                    if scopes.is_empty() {
                        return Some(());
                    }
                }
                ";" => {}
                ".reg" => self.registers()?,
                ".param" => self.declaration(Space::Param)?,
                ".local" => self.declaration(Space::Local)?,
                // llc moves a variable into the only kernel that uses it.
                ".shared" => {
                    self.tokens = before;
                    self.global()?;
                }
                ".loc" | ".pragma" => {
                    self.tokens = before;
                    self.tokens.skip_line();
                }
                name if self.tokens.eat(":") => self.define(name)?,
                _ => {
                    self.tokens = before;
                    if self.instruction().is_none() {
                        self.tokens = before;
                        while self.word()? != ";" {}
                        self.push_bare(Action::Unsupported);
                    }
                }
            }
        }
    }

    fn declaration(&mut self, space: Space) -> Option<()> {
        let index = self.variable(space)?;
        self.tokens.expect(";")?;
        self.push_bare(Action::Declare(index));
        Some(())
    }

    fn push_bare(&mut self, action: Action<'a>) {
        let text = self.tokens.since(self.statement_start);
        let statement = Statement { text, guard: None, action, outputs: 0..0, inputs: 0..0 };
        self.function.statements.push(statement);
    }

    fn define(&mut self, name: &'a str) -> Option<()> {
        let mut label = Label::Statement(self.function.statements.len());
        if self.tokens.eat(".branchtargets") {
            let mut table = Vec::new();
            while !self.tokens.eat(";") {
                let target = self.word()?;
                table.push(self.label(target));
                self.tokens.eat(",");
            }
            label = Label::Table(table);
        }
        let index = self.label(name);
        let earlier = std::mem::replace(&mut self.function.labels[index], label);
        matches!(earlier, Label::Undefined).then_some(())
    }
}
