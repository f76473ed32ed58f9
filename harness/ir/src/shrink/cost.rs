//! What makes one program simpler than another.

use std::collections::BTreeSet;

use crate::{
    Attributes, Flags, Function, Instruction, IntPredicate, Math, Module, Op, Operand, Parameter,
    Scalar, Source, Type,
};

impl Module {
    /// The number of instructions, then how unusual they are.
    pub fn cost(&self) -> (usize, usize) {
        let count = self.functions.iter().map(|function| function.body.len()).sum();
        let named: usize = self.named_metadata.iter().map(|named| named.nodes.len()).sum();
        let symbols = self.declarations.len() + self.globals.len();
        (count, self.functions.iter().map(oddness).sum::<usize>() + named + symbols)
    }
}

impl Op {
    /// Whether this is what shrinking puts in place of an operation that does not matter.
    pub fn is_plain(&self) -> bool {
        matches!(self, Self::Math(Math::Add | Math::FAdd) | Self::ICmp(IntPredicate::Eq))
    }
}

fn type_oddness(ty: &Type) -> usize {
    let element = match ty.element() {
        Some(Scalar::Int(32) | Scalar::Float) => 0,
        Some(Scalar::Int(bits)) if bits != 16 && bits != 64 => 2 + usize::from(bits != 8),
        _ => 1,
    };
    element + 4 * (ty.leaf_count() + usize::from(ty.is_vector())).saturating_sub(1)
}

fn oddness(function: &Function) -> usize {
    let parameter = |parameter: &Parameter| {
        type_oddness(&parameter.ty) + usize::from(parameter.attributes != Attributes::default())
    };
    let operand = |operand: &Operand| match &operand.source {
        Source::Value(_) => 0,
        Source::Constant(cells) if cells.iter().any(|cell| *cell != cells[0]) => {
            3 + type_oddness(&operand.ty)
        }
        Source::Constant(_) => 2 + type_oddness(&operand.ty),
        _ => 4 + type_oddness(&operand.ty),
    };
    let instruction = |instruction: &Instruction| {
        type_oddness(&instruction.ty)
            + instruction.operands.iter().map(operand).sum::<usize>()
            + usize::from(instruction.flags != Flags::NONE)
            + instruction.blocks.len()
            + instruction.metadata().len()
            + usize::from(instruction.call_site().is_some())
            + usize::from(!instruction.ordering().is_empty())
            + if instruction.op.is_plain() { 0 } else { 8 }
            + usize::from(matches!(instruction.op, Op::Math(Math::NearbyInt | Math::RoundEven)))
    };
    let uses: Vec<_> = function.operands().filter_map(Operand::value).collect();
    let repeated_uses = uses.len() - uses.iter().collect::<BTreeSet<_>>().len();
    function.parameters.iter().map(parameter).sum::<usize>()
        + function.body.iter().map(instruction).sum::<usize>()
        + repeated_uses * 2
        + function.attributes.len()
        + function.metadata.len()
        + usize::from(!function.linkage.is_empty())
}
