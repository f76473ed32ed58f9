//! The symbols of a program, and the values of its expressions at given addresses.

use std::cell::Cell;

use rustc_hash::{FxHashMap, FxHashSet};
use wavediff_core::quick_hash;
use wavediff_isa::program::evaluate;

use super::program::{is_in_word, replace_words};

/// How many definitions one expression may lead through, in all and in depth.
const FUEL: u32 = 10_000;
const DEPTH: u32 = 40;

#[derive(Clone, Debug)]
pub enum Definition {
    Constant(i64),
    /// A section's index, and an offset in it.
    Label(usize, u64),
    Expression(String),
    /// It is defined, in a way that we do not follow.
    Unknown,
}

/// What only a linker gives an address.
#[derive(Clone, Copy, Hash)]
pub enum Base<'a> {
    Section(usize),
    Undefined(&'a str),
}

pub type Addresses<'a> = &'a dyn Fn(Base) -> Option<i64>;

#[derive(Default)]
pub struct Symbols {
    pub definitions: FxHashMap<String, Definition>,
    /// Those that an expression keeps by name, so that a second definition would be ambiguous.
    awaited: FxHashSet<String>,
}

/// Splits at the commas outside parentheses.
pub fn arguments(text: &str) -> Vec<&str> {
    let mut depth = 0;
    let is_boundary = |c| {
        depth += i32::from(c == '(') - i32::from(c == ')');
        c == ',' && depth == 0
    };
    text.split(is_boundary).map(str::trim).collect()
}

pub fn symbols_in(expression: &str) -> impl Iterator<Item = &str> {
    expression
        .split(|c| !is_in_word(c))
        .filter(|word| word.starts_with(|c: char| !c.is_ascii_digit()))
}

/// The first call of one of the named functions: what is before it, the call, and what is after it.
pub fn split_call(text: &str, is_function: impl Fn(&str) -> bool) -> Option<(&str, &str, &str)> {
    let name_start = |open: usize| text[..open].trim_end_matches(is_in_word).len();
    let mut opens = text.match_indices('(').map(|(open, _)| open);
    let open = opens.find(|&open| is_function(&text[name_start(open)..open]))?;
    let mut depth = 0;
    let length = text[open..].find(|c| {
        depth += i32::from(c == '(') - i32::from(c == ')');
        depth == 0
    })?;
    let (start, end) = (name_start(open), open + length + 1);
    Some((&text[..start], &text[start..end], &text[end..]))
}

/// `max` and `or` are in AMDGPUUsage. The other functions but `alignto` have no stated meaning.
fn apply(function: &str, values: &[i64]) -> Option<i64> {
    match (function, values) {
        ("max", _) => values.iter().copied().max(),
        ("or", _) => values.iter().copied().reduce(|all, value| all | value),
        ("alignto", &[value, step]) if value >= 0 && step > 0 => {
            value.checked_add(step - 1).map(|up| up / step * step)
        }
        _ => None,
    }
}

impl Symbols {
    pub fn define(&mut self, name: &str, definition: Definition) {
        let is_ambiguous = self.definitions.contains_key(name) && self.awaited.contains(name);
        self.definitions
            .insert(name.into(), if is_ambiguous { Definition::Unknown } else { definition });
    }

    pub fn assign(&mut self, name: &str, expression: &str) {
        let expression = self.freeze(expression);
        let constant = self.value(&expression, &|_| None);
        self.define(
            name,
            constant.map_or(Definition::Expression(expression), Definition::Constant),
        );
    }

    /// The expression with the values that its constants have now, since they may be set again.
    pub fn freeze(&mut self, expression: &str) -> String {
        replace_words(expression, |word| match self.definitions.get(word) {
            Some(Definition::Constant(value)) => Some(format!("({value})")),
            _ => {
                self.awaited.insert(word.into());
                None
            }
        })
    }

    pub fn value(&self, expression: &str, addresses: Addresses) -> Option<i64> {
        self.evaluate(expression, addresses, &Cell::new(FUEL), 0)
    }

    /// The value, if it is the same wherever the sections and the undefined symbols are.
    pub fn constant(&self, expression: &str) -> Option<i64> {
        let at = |seed: u8| {
            self.value(expression, &|base| Some((quick_hash((base, seed)) >> 20) as i64))
        };
        at(0).filter(|_| at(0) == at(1))
    }

    fn evaluate(
        &self,
        expression: &str,
        addresses: Addresses,
        fuel: &Cell<u32>,
        depth: u32,
    ) -> Option<i64> {
        fuel.set(fuel.get().checked_sub(1).filter(|_| depth < DEPTH)?);
        let inner = |expression: &str| self.evaluate(expression, addresses, fuel, depth + 1);
        let (mut flat, mut rest) = (String::new(), expression);
        while let Some((before, call, after)) = split_call(rest, |name| !name.is_empty()) {
            let (function, list) = call[..call.len() - 1].split_once('(')?;
            let values: Vec<i64> = arguments(list).into_iter().map(inner).collect::<Option<_>>()?;
            flat += &format!("{before}({})", apply(function, &values)?);
            rest = after;
        }
        let look_up = |name: &str| match self.definitions.get(name) {
            Some(Definition::Constant(value)) => Some(*value),
            Some(&Definition::Label(section, offset)) => {
                Some(addresses(Base::Section(section))? + offset as i64)
            }
            Some(Definition::Expression(expression)) => inner(expression),
            Some(Definition::Unknown) => None,
            // The assembler has symbols of its own, and a specifier that is left is none of ours.
            None if name.contains('@')
                || (name.starts_with('.') && !name.starts_with(".L"))
                || name.starts_with("UC_VERSION") =>
            {
                None
            }
            None => addresses(Base::Undefined(name)),
        };
        evaluate(&(flat + rest), &look_up)
    }
}
