//! Gives a function plainer types.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::{Cell, Function, Instruction, Op, Operand, Scalar, Struct, Type};

/// The function with shorter vectors or none, and with one scalar type for another.
pub(crate) fn retypings(function: &Function) -> Vec<Function> {
    let types = (0..function.value_count()).map(|value| function.type_of(value));
    let types: BTreeSet<_> = types.chain(function.operands().map(|operand| &operand.ty)).collect();
    let lengths = types.iter().filter(|ty| ty.is_vector()).map(|ty| ty.length() as u32);
    let mut variants = Vec::new();
    for length in lengths.collect::<BTreeSet<_>>() {
        for (new, skipped) in (0..length.min(4)).map(|at| (1, at)).chain([(2, 0), (4, 0)]) {
            variants.extend((new < length || new == 1).then(|| {
                retype(function, skipped as usize, &|ty| match *ty {
                    Type::Vector(old, element) if old == length && new == 1 => element.into(),
                    Type::Vector(old, element) if old == length => Type::Vector(new, element),
                    _ => ty.clone(),
                })
            }));
        }
    }
    for old in types.iter().filter_map(|ty| ty.element()).collect::<BTreeSet<_>>() {
        let others =
            [Scalar::Float, Scalar::Int(32), Scalar::Int(16), Scalar::Int(64), Scalar::Int(8)];
        for new in
            others.into_iter().filter(|new| new.is_int() == old.is_int() && !old.is_pointer())
        {
            let change = |ty: &Type| match ty.element() == Some(old) {
                true => ty.with_element(new),
                false => ty.clone(),
            };
            variants.push(retype(function, 0, &change));
        }
    }
    variants
}

/// Vector constants that get shorter lose their first `skipped` elements.
fn retype(function: &Function, skipped: usize, change: &dyn Fn(&Type) -> Type) -> Function {
    let change = |ty: &Type| match ty {
        Type::Struct(body) => {
            let fields = body.fields.iter().map(change).collect();
            Type::Struct(Arc::new(Struct { fields, ..**body }))
        }
        _ => change(ty),
    };
    let mut function = function.clone();
    function.result = change(&function.result);
    function.parameters.iter_mut().for_each(|parameter| parameter.ty = change(&parameter.ty));
    // Only llc knows which types an intrinsic or a constraint takes.
    let is_free = |each: &&mut Instruction| !matches!(each.op, Op::Intrinsic(_) | Op::Asm(_));
    for instruction in function.body.iter_mut().filter(is_free) {
        instruction.ty = change(&instruction.ty);
        for operand in &mut instruction.operands {
            let (old, ty) = (operand.ty.leaves(), change(&operand.ty));
            let new = ty.leaves();
            let Some(cells) = operand.cells() else {
                if operand.value().is_some() {
                    operand.ty = ty;
                }
                continue;
            };
            let kept =
                cells.iter().zip(&old).skip(skipped.min(old.len().saturating_sub(new.len())));
            let cells =
                kept.zip(new).map(|((&cell, old), new)| convert(cell, old.scalar, new.scalar));
            *operand = Operand::constant(ty, cells.collect::<Vec<_>>());
        }
    }
    function
}

fn convert(cell: Cell, from: Scalar, to: Scalar) -> Cell {
    match cell.known() {
        Some(bits) if from != to && to.is_float() => Cell::exact(to.round(from.to_f64(bits))),
        Some(bits) => Cell::exact(from.signed(bits) as u64 & to.mask()),
        None => cell,
    }
}
