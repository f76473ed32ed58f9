//! Operands: values and constants.

use std::sync::Arc;

use crate::{Cell, Instruction, Scalar, Text, Type};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Operand {
    pub ty: Type,
    pub source: Source,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    Value(usize),
    /// One cell for each leaf: exact, poison or undef.
    Constant(Arc<[Cell]>),
    /// An initializer too large to spell out, with this in every leaf.
    Filled(Cell),
    /// The address of a function or global.
    Symbol(String),
    /// A constant expression.
    Expression(Arc<Instruction>),
    /// The members of a vector or aggregate that holds a symbol or an expression.
    Members(Vec<Operand>),
    Metadata(Text),
}

impl Operand {
    pub fn constant(ty: Type, cells: impl IntoIterator<Item = Cell>) -> Self {
        Self { ty, source: Source::Constant(cells.into_iter().collect()) }
    }

    /// A constant with `bits`, cut to size, in every leaf. A pointer can only be null.
    pub fn splat(ty: Type, bits: u64) -> Self {
        let mut cells = Vec::new();
        ty.for_each_part(0, &mut |part, _| {
            let bits = if part.element().is_some_and(Scalar::is_pointer) { 0 } else { bits };
            cells.extend(part.leaves().iter().map(|leaf| Cell::exact(bits & leaf.scalar.mask())));
        });
        Self::constant(ty, cells)
    }

    pub fn poison(ty: Type) -> Self {
        let count = ty.leaf_count();
        Self::constant(ty, std::iter::repeat_n(Cell::POISON, count))
    }

    pub fn undef(ty: Type) -> Self {
        let count = ty.leaf_count();
        Self::constant(ty, std::iter::repeat_n(Cell::UNDEF, count))
    }

    pub fn value(&self) -> Option<usize> {
        match self.source {
            Source::Value(value) => Some(value),
            _ => None,
        }
    }

    pub fn cells(&self) -> Option<&[Cell]> {
        match &self.source {
            Source::Constant(cells) => Some(cells),
            _ => None,
        }
    }

    /// The bits of a scalar constant.
    pub fn known(&self) -> Option<u64> {
        match self.cells()? {
            [cell] => cell.known(),
            _ => None,
        }
    }
}
