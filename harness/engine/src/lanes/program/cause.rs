//! Names the cause of a fault by what is left of a program once it cannot shrink. Shrinking puts
//! plain operations and types wherever it can, so those that are not plain matter.

use std::collections::BTreeSet;

use wavediff_ir::{Instruction, Module, Op, Scalar, Type};

/// More would make a signature hard to read, and tell apart what is one cause.
const MAX_NAMED: usize = 4;

fn instructions(module: &Module) -> impl Iterator<Item = &Instruction> {
    module.functions.iter().flat_map(|function| &function.body)
}

/// The operations that are not plain or, if all are, the plain ones.
fn telling(module: &Module) -> Vec<&Instruction> {
    let working = instructions(module).filter(|instruction| instruction.op != Op::Return);
    let (plain, others): (Vec<_>, Vec<_>) = working.partition(|found| found.op.is_plain());
    [others, plain]
        .into_iter()
        .find(|set| !set.is_empty())
        .unwrap_or_else(|| instructions(module).collect())
}

/// The types of an instruction's first operand and result, where they are not plain.
fn odd_types(instruction: &Instruction) -> impl Iterator<Item = &Type> {
    let (first, result) = match instruction.op {
        Op::ICmp(_) | Op::FCmp(_) => (instruction.operands.first(), None),
        Op::Select | Op::Branch => (None, Some(&instruction.ty)),
        _ => (instruction.operands.first(), Some(&instruction.ty)),
    };
    let first = first.map(|operand| &operand.ty).filter(|&ty| Some(ty) != result);
    let is_plain = |ty: &Type| matches!(ty, Type::Scalar(Scalar::Int(32) | Scalar::Float));
    first.into_iter().chain(result).filter(move |ty| ty.element().is_some() && !is_plain(ty))
}

/// Such as `ashr.i16+zext.i16`.
pub fn name(minimal: &Module) -> String {
    let label = |instruction: &Instruction| {
        let suffixes = odd_types(instruction).map(|ty| format!(".{}", ty.suffix()));
        let name = instruction.op.name();
        format!("{}{}", name.trim_start_matches("llvm."), suffixes.collect::<String>())
    };
    let labels: BTreeSet<String> = telling(minimal).into_iter().map(label).collect();
    labels.into_iter().take(MAX_NAMED).collect::<Vec<_>>().join("+")
}

/// Whether a program has each telling operation of a minimal one, on types that shrink to its.
pub fn is_in(program: &Module, minimal: &Module) -> bool {
    let has_type = |instruction: &Instruction, wanted: &Type| {
        let mut types = instruction.operands.iter().map(|o| &o.ty).chain([&instruction.ty]);
        types.any(|ty| ty.element() == wanted.element() && ty.is_vector() >= wanted.is_vector())
    };
    telling(minimal).into_iter().all(|wanted| {
        instructions(program).any(|instruction| {
            instruction.op.name() == wanted.op.name()
                && odd_types(wanted).all(|ty| has_type(instruction, ty))
        })
    })
}
