//! Attributes and metadata that promise something of a value.

use super::{Result, Undefined, float_math};
use crate::{Attachment, Attributes, Cell, Module, Scalar, Type};

/// The classes of `nofpclass`, as masks of `llvm.is.fpclass`.
const CLASSES: [(&str, u16); 16] = [
    ("snan", 0x1),
    ("qnan", 0x2),
    ("nan", 0x3),
    ("ninf", 0x4),
    ("nnorm", 0x8),
    ("nsub", 0x10),
    ("nzero", 0x20),
    ("pzero", 0x40),
    ("psub", 0x80),
    ("pnorm", 0x100),
    ("pinf", 0x200),
    ("inf", 0x204),
    ("norm", 0x108),
    ("sub", 0x90),
    ("zero", 0x60),
    ("all", 0x3ff),
];

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Promises {
    /// The value lies in one range of each list. A range starts at the first number, may wrap
    /// around, and ends before the second.
    ranges: Vec<Vec<(u64, u64)>>,
    excluded_classes: u16,
    is_nonnull: bool,
    is_defined: bool,
    pub align: u64,
    pub dereferenceable: u64,
}

impl Promises {
    pub fn add_attributes(&mut self, attributes: &Attributes) {
        self.align = self.align.max(attributes.align.unwrap_or(0));
        if let Some(sret) = &attributes.sret {
            self.align = self.align.max(sret.alignment());
            self.dereferenceable = self.dereferenceable.max(sret.size());
        }
        if attributes.others.is_empty() {
            return;
        }
        self.is_nonnull |= attributes.other("nonnull").is_some();
        self.is_defined |= attributes.other("noundef").is_some();
        for name in ["dereferenceable", "dereferenceable_or_null"] {
            let bytes = attributes.other(name).and_then(|bytes| bytes.parse().ok());
            self.dereferenceable = self.dereferenceable.max(bytes.unwrap_or(0));
        }
        for word in attributes.other("nofpclass").unwrap_or_default().split_whitespace() {
            let named = CLASSES.iter().find(|class| class.0 == word).map(|class| class.1);
            self.excluded_classes |= named.or(word.parse().ok()).unwrap_or(0x3ff);
        }
        if let Some(range) = attributes.other("range") {
            let numbers = range.split([' ', ',']).filter_map(|word| word.parse::<i128>().ok());
            let numbers: Vec<_> = numbers.map(|number| number as u64).collect();
            self.ranges.push(pairs(&numbers));
        }
    }

    pub fn add_metadata(&mut self, module: &Module, attachments: &[Attachment]) {
        if attachments.is_empty() {
            return;
        }
        let numbers = |kind| {
            let constants = module.attached(attachments, kind)?;
            Some(constants.iter().filter_map(|constant| constant.known()).collect::<Vec<_>>())
        };
        let first = |kind| numbers(kind).and_then(|all| all.first().copied()).unwrap_or(0);
        self.ranges.extend(numbers("range").map(|all| pairs(&all)));
        self.is_nonnull |= numbers("nonnull").is_some();
        self.is_defined |= numbers("noundef").is_some();
        self.excluded_classes |= first("nofpclass") as u16;
        self.align = self.align.max(first("align"));
        let bytes = first("dereferenceable").max(first("dereferenceable_or_null"));
        self.dereferenceable = self.dereferenceable.max(bytes);
    }

    /// `None` if there are none.
    pub fn boxed(self) -> Option<Box<Self>> {
        (self != Self::default()).then(|| Box::new(self))
    }

    /// Makes poison of what breaks a promise.
    pub fn apply(&self, ty: &Type, cells: &mut [Cell]) -> Result<()> {
        for (leaf, cell) in ty.leaves().into_iter().zip(&mut *cells) {
            let is_wide = ty.element().is_some_and(|element| element.bits() > 64);
            if is_wide && !self.ranges.is_empty() || !is_wide && !self.holds(leaf.scalar, *cell) {
                *cell = Cell::POISON;
            }
        }
        let is_broken = self.is_defined && cells.iter().any(|cell| cell.is_poison());
        if is_broken { Err(Undefined::Promise) } else { Ok(()) }
    }

    fn holds(&self, scalar: Scalar, cell: Cell) -> bool {
        if scalar.is_float() {
            let is_excluded = float_math::is_class(self.excluded_classes, scalar, cell);
            return self.excluded_classes == 0 || is_excluded == Cell::exact(0);
        }
        let Some(bits) = cell.known() else { return self.ranges.is_empty() };
        let is_inside = |&(low, high): &(u64, u64)| {
            bits.wrapping_sub(low) & scalar.mask() < high.wrapping_sub(low) & scalar.mask()
        };
        self.ranges.iter().all(|list| list.iter().any(is_inside))
            && !(self.is_nonnull && bits == 0)
            && (!scalar.is_pointer() || bits.is_multiple_of(self.align.max(1)))
    }

    /// A drawn value, or another that is more likely to keep the promises.
    pub fn steer(&self, scalar: Scalar, bits: u64) -> u64 {
        match self.ranges.first().and_then(|list| list.first()) {
            _ if self.holds(scalar, Cell::exact(bits)) => bits,
            Some(&(low, high)) => {
                let length = high.wrapping_sub(low) & scalar.mask();
                low.wrapping_add(bits % length.max(1)) & scalar.mask()
            }
            None => bits,
        }
    }
}

fn pairs(numbers: &[u64]) -> Vec<(u64, u64)> {
    numbers.chunks_exact(2).map(|pair| (pair[0], pair[1])).collect()
}
