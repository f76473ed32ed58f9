//! Names the cause of a fault from what is left of its program after shrinking.

use std::collections::BTreeSet;

use wavediff_ir::{Instruction, Module, Op, Scalar, Type};

/// An operation with the types that it works on.
type Ingredient<'a> = (std::borrow::Cow<'static, str>, Option<Scalar>, Option<Scalar>, bool);

fn instructions(module: &Module) -> impl Iterator<Item = &Instruction> {
    module.functions.iter().flat_map(|function| &function.body)
}

fn ingredients(module: &Module) -> BTreeSet<Ingredient<'_>> {
    let matters = |each: &&Instruction| each.op != Op::Return;
    instructions(module)
        .filter(matters)
        .map(|Instruction { op, ty, operands, .. }| {
            (
                op.name(),
                operands.first().and_then(|first| first.ty.element()),
                ty.element(),
                ty.is_vector(),
            )
        })
        .collect()
}

/// Whether `module` has all the ingredients of `minimal`.
pub fn contains(module: &Module, minimal: &Module) -> bool {
    ingredients(minimal).is_subset(&ingredients(module))
}

pub fn name(module: &Module) -> String {
    let names: BTreeSet<_> = instructions(module)
        .filter(|each| each.op != Op::Return)
        .map(|each| {
            format!("{}.{}", each.op.name().trim_start_matches("llvm."), Type::suffix(&each.ty))
        })
        .collect();
    names.into_iter().collect::<Vec<_>>().join("+")
}
