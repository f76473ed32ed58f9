//! What the faults of passing depend on: each scalar or vector that a program moves, how it is
//! moved, and how well it is aligned there.

use std::cmp::Reverse;

use wavediff_ir::{Module, Op, Scalar, Type};

use super::execute::KERNEL;
use super::passing::Way;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Part {
    pub ty: Type,
    pub way: Way,
    /// What its offset and the alignment of the whole guarantee.
    pub align: u64,
}

/// Each whole value that the program moves, with its alignment.
pub fn moved(module: &Module) -> Vec<(&Type, Way, u64)> {
    let mut moved = Vec::new();
    for function in &module.functions {
        for parameter in &function.parameters {
            let (ty, way) = match &parameter.attributes.byval {
                Some(held) => (held, Way::ByVal),
                None if parameter.ty.element().is_some_and(Scalar::is_pointer) => continue,
                None if function.convention == KERNEL => (&parameter.ty, Way::Kernel),
                None => (&parameter.ty, Way::Argument),
            };
            moved.push((ty, way, parameter.attributes.align.unwrap_or(ty.alignment())));
        }
        moved.push((&function.result, Way::Result, function.result.alignment()));
        moved.extend(function.body.iter().filter_map(|instruction| match instruction.op {
            Op::Load { align } => Some((&instruction.ty, Way::Copy, align)),
            Op::Store { align } => Some((&instruction.operands[0].ty, Way::Copy, align)),
            _ => None,
        }));
    }
    moved
}

/// The most unusual first.
pub fn parts(module: &Module) -> Vec<Part> {
    let mut parts = Vec::new();
    for (whole, way, align) in moved(module) {
        whole.for_each_part(0, &mut |ty, offset| {
            let align = 1 << (offset | align).trailing_zeros();
            let part = Part { ty: ty.clone(), way, align };
            if !parts.contains(&part) {
                parts.push(part);
            }
        });
    }
    parts.sort_by_key(|part| Reverse((part.oddness(), part.way != Way::Copy)));
    parts
}

/// The parts without which a minimal program would have shrunk further. Every program copies its
/// values, so copies count only where there is no call.
pub fn essential(minimal: &Module) -> Vec<Part> {
    let mut parts = parts(minimal);
    if parts.iter().any(|part| part.way != Way::Copy) {
        parts.retain(|part| part.way != Way::Copy);
    }
    if parts.iter().any(|part| part.oddness() > 0) {
        parts.retain(|part| part.oddness() > 0);
    }
    parts
}

impl Part {
    fn is_unaligned(&self) -> bool {
        self.align < self.ty.alignment()
    }

    fn is_bits(&self) -> bool {
        self.ty.element().is_some_and(|element| element.bits() % 8 != 0)
    }

    fn oddness(&self) -> u8 {
        4 * u8::from(self.ty.is_vector()) + 2 * u8::from(self.is_bits()) + self.is_unaligned() as u8
    }

    /// The smallest type that holds this part and aligns it alike.
    pub fn alone(&self) -> Type {
        let (part, filler) = (self.ty.clone(), Type::int(8 * self.align.min(8) as u32));
        match self.align {
            1 if self.is_unaligned() => Type::structure(vec![filler, part], true),
            _ if self.is_unaligned() => {
                let packed = Type::structure(vec![filler.clone(), part], true);
                Type::structure(vec![packed, filler], false)
            }
            _ if filler.alignment() > part.alignment() => {
                Type::structure(vec![part, filler], false)
            }
            _ => part,
        }
    }

    /// The end of a signature, such as `parameter:unaligned-field`.
    pub fn name(&self) -> String {
        let site = match self.way {
            Way::Copy => "memory",
            // A vector is split alike however it is passed, but only `byval` copies from memory.
            Way::ByVal if !self.ty.is_vector() => "byval",
            _ => "parameter",
        };
        match self.ty {
            Type::Vector(_, element) if self.is_bits() => format!("{site}:vector-of-{element}"),
            Type::Scalar(_) if self.is_unaligned() => format!("{site}:unaligned-field"),
            _ => format!("{site}:{}", self.ty.suffix()),
        }
    }

    /// Whether shrinking could turn this part into `minimal`.
    pub fn shrinks_to(&self, minimal: &Part) -> bool {
        let is_alike = self.ty.element() == minimal.ty.element()
            && (self.ty.is_vector() || !minimal.ty.is_vector());
        (self.way == minimal.way || minimal.way == Way::Argument && self.way > Way::Echo)
            && (self.is_unaligned() || !minimal.is_unaligned())
            && (is_alike || minimal.oddness() == 1)
    }

    /// Stricter, since a case that is held back is not run at all: a vector that kills llc at one
    /// alignment may be compiled wrongly at another.
    pub fn fails_like(&self, minimal: &Part) -> bool {
        let shape = |ty: &Type| (ty.element(), ty.is_vector(), ty.leaf_count() % 2);
        let is_as_unaligned = self.is_unaligned() && minimal.is_unaligned();
        (self.way == minimal.way || !self.way.is_in_memory() && !minimal.way.is_in_memory())
            && (self.alone() == minimal.alone()
                || is_as_unaligned
                    && self.align <= minimal.align
                    && shape(&self.ty) == shape(&minimal.ty))
    }
}
