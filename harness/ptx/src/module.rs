//! Parsed PTX, with registers, variables and labels resolved to numbers.

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::memory::{FREE_NEAR, Space, Variable};
use crate::opcode::Opcode;
use crate::stop::Stop;

#[derive(Default)]
pub struct Module<'a> {
    /// A function that did not parse holds the reason.
    pub(crate) functions: FxHashMap<&'a str, Result<Function<'a>, String>>,
    pub(crate) globals: Vec<Global<'a>>,
    pub(crate) global_numbers: FxHashMap<&'a str, usize>,
}

/// Each has an address range of its own, and those of shared memory fit in 32 bits.
pub(crate) const MAX_GLOBALS: usize = 1 << 13;
const GLOBAL_BASE: u64 = 1 << 50;

/// A variable in global, constant or shared memory.
pub(crate) struct Global<'a> {
    pub variable: Variable<'a>,
    /// Global memory holds zeros after them. `None` if the initializer could not be read.
    pub first_bytes: Option<Vec<u8>>,
}

/// The address of the first variable of a state space, and the distance to the next.
fn placement(space: Space) -> (u64, u64) {
    if space == Space::Shared { (FREE_NEAR.end, 1 << 18) } else { (GLOBAL_BASE, 1 << 32) }
}

impl Global<'_> {
    /// It is aligned no better than it is declared.
    pub fn address(&self, number: usize) -> u64 {
        let (base, stride) = placement(self.variable.space);
        base + number as u64 * stride + self.variable.align as u64
    }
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
    /// A fence or barrier, which one thread cannot notice.
    Nothing,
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
    /// The number of a special register among those of `Thread`.
    Special(usize),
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

    /// Where a variable of the module is, in its own state space.
    pub fn address(&self, name: &str) -> Option<u64> {
        let number = *self.global_numbers.get(name)?;
        Some(self.globals[number].address(number))
    }

    /// The variable that an address is near, and where it starts.
    pub(crate) fn global_at(&self, space: Space, address: u64) -> Option<(&Global<'a>, u64)> {
        let (base, stride) = placement(space);
        let number = usize::try_from(address.checked_sub(base)? / stride).ok()?;
        let global = self.globals.get(number).filter(|global| global.variable.space == space)?;
        Some((global, global.address(number)))
    }

    pub(crate) fn function(&self, name: &str) -> Result<&Function<'a>, Stop> {
        match self.functions.get(name) {
            Some(Ok(function)) => Ok(function),
            Some(Err(reason)) => Err(Stop::Unsupported(format!("in {name}: {reason}"))),
            None => Err(Stop::Unsupported(format!("{name} has no body"))),
        }
    }
}
