//! Parsed PTX, with registers, variables and labels resolved to numbers.

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::memory::Variable;
use crate::opcode::Opcode;
use crate::stop::Stop;

#[derive(Default)]
pub struct Module<'a> {
    /// A function that did not parse holds the reason.
    pub(crate) functions: FxHashMap<&'a str, Result<Function<'a>, String>>,
}

#[derive(Default)]
pub(crate) struct Function<'a> {
    pub text: &'a str,
    /// The bits that each register has.
    pub registers: Vec<u64>,
    /// The result if there is one, the parameters, then what the body declares.
    pub variables: Vec<Variable<'a>>,
    pub parameters: Range<usize>,
    pub statements: Vec<Statement<'a>>,
    pub operands: Vec<Operand>,
    pub labels: Vec<Label>,
}

#[derive(Clone, Default)]
pub(crate) enum Label {
    #[default]
    Undefined,
    Statement(usize),
    /// The labels of a `.branchtargets` list.
    Table(Vec<usize>),
}

pub(crate) struct Statement<'a> {
    pub text: &'a str,
    pub guard: Option<Operand>,
    pub action: Action<'a>,
    pub outputs: Range<usize>,
    pub inputs: Range<usize>,
}

#[derive(Clone, Copy)]
pub(crate) enum Action<'a> {
    /// The first two inputs of a load or store are its base and offset.
    Compute(Opcode),
    Branch(usize),
    Call(&'a str),
    /// Entering the scope of a variable, which forgets what it held.
    Declare(usize),
    Return,
    Trap,
    Unsupported,
}

#[derive(Clone, Copy)]
pub(crate) enum Operand {
    Register(usize),
    Negated(usize),
    Constant(u64),
    /// Its address.
    Variable(usize),
    Sink,
}

impl<'a> Module<'a> {
    /// Never fails: what cannot be read is [`Stop::Unsupported`] when a run reaches it.
    pub fn parse(text: &'a str) -> Self {
        crate::parse::module(text)
    }

    /// The functions that have a body, in no order.
    pub fn names(&self) -> impl Iterator<Item = &'a str> {
        self.functions.keys().copied()
    }

    /// A function's source, from `.func` or `.entry` to its closing brace.
    pub fn text(&self, name: &str) -> Result<&'a str, Stop> {
        Ok(self.function(name)?.text)
    }

    pub fn arity(&self, name: &str) -> Result<usize, Stop> {
        Ok(self.function(name)?.parameters.len())
    }

    pub(crate) fn function(&self, name: &str) -> Result<&Function<'a>, Stop> {
        match self.functions.get(name) {
            Some(Ok(function)) => Ok(function),
            Some(Err(reason)) => Err(Stop::Unsupported(format!("in {name}: {reason}"))),
            None => Err(Stop::Unsupported(format!("{name} has no body"))),
        }
    }
}
