//! The simpler neighbours of a program, beyond those that the IR crate offers.

use wavediff_ir::{Function, Instruction, Module, Op, Scalar, Type};

use super::parts::{moved, parts};
use super::passing::{Passing, Way};

/// Programs that pass one of the vectors or aggregates of any program, and do nothing else. They
/// lead a user's file to the signature that a generated case would get.
pub fn isolated(module: &Module) -> Vec<Passing> {
    let is_data = |ty: &Type| ty.leaves().iter().all(|leaf| !leaf.scalar.is_pointer());
    let mut wholes = moved(module);
    wholes.retain(|(ty, ..)| (ty.is_aggregate() || ty.is_vector()) && is_data(ty));
    let wholes = wholes.into_iter().flat_map(|(ty, way, align)| {
        let align = (align != ty.alignment()).then_some(align);
        let ways = [way].into_iter().chain((way == Way::Result).then_some(Way::Echo));
        ways.map(move |way| Passing { align, ..Passing::one(ty.clone(), way) })
    });
    let mut passings = lone_parts(module);
    passings.retain(|passing| is_data(&passing.values[0].0));
    passings.extend(wholes);
    distinct(passings)
}

/// Each instruction whose name llc's message ends with, as a function of its own.
pub fn named_instructions(module: &Module, message: &str) -> Vec<Module> {
    let is_named = |instruction: &&Instruction| {
        matches!(instruction.op, Op::Math(_))
            && message.ends_with(instruction.op.name().trim_start_matches("llvm."))
    };
    let alone = |instruction: &Instruction| {
        let parameters = instruction.operands.iter().map(|operand| operand.ty.clone().into());
        let mut function = Function::new("f", parameters.collect(), instruction.ty.clone());
        let operands = (0..instruction.operands.len()).map(|at| function.value(at)).collect();
        let result = function.push(instruction.op.clone(), instruction.ty.clone(), operands);
        function.push(Op::Return, Type::Void, vec![result]);
        Module::from(function)
    };
    let instructions = module.functions.iter().flat_map(|function| &function.body);
    instructions.filter(is_named).map(alone).filter(|alone| alone.cost() < module.cost()).collect()
}

/// With `keeps_parts`, scalars and vectors are dropped but never changed, and one that is alone is
/// the end. That is for faults that cost a process each, and whose like is to be held back.
pub fn neighbours(passing: &Passing, keeps_parts: bool) -> Vec<Passing> {
    let mut neighbours = lone_parts(&passing.module());
    if keeps_parts && neighbours.first().is_some_and(|lone| is_alone(passing, lone)) {
        return Vec::new();
    }
    let mut edits = vec![Passing { align: None, ..passing.clone() }];
    for (index, (ty, way)) in passing.values.iter().enumerate() {
        let replaced = |values: &[(Type, Way)]| {
            let mut edited = passing.clone();
            edited.values.splice(index..=index, values.iter().cloned());
            edited
        };
        let ways: &[Way] = match way {
            Way::Copy => &[],
            Way::Echo => &[Way::Copy, Way::Argument, Way::Result],
            Way::ByVal if keeps_parts => &[Way::Copy],
            Way::ByVal | Way::Kernel => &[Way::Copy, Way::Argument],
            Way::Argument | Way::Result => &[Way::Copy],
        };
        edits.extend((passing.values.len() > 1).then(|| replaced(&[])));
        edits.extend(ways.iter().map(|&way| replaced(&[(ty.clone(), way)])));
        edits.extend(smaller(ty, keeps_parts).into_iter().map(|ty| replaced(&[(ty, *way)])));
    }
    edits.sort_by_cached_key(cost);
    neighbours.extend(edits);
    neighbours.retain(|neighbour| cost(neighbour) < cost(passing));
    distinct(neighbours)
}

fn is_alone(passing: &Passing, lone: &Passing) -> bool {
    let is_plainly = |(ty, way): &(Type, Way)| *way != Way::Echo && *ty == lone.values[0].0;
    passing.align.is_none() && matches!(&passing.values[..], [only] if is_plainly(only))
}

/// Most faults need one unusual part, so trying those alone saves many rounds.
fn lone_parts(module: &Module) -> Vec<Passing> {
    let parts = parts(module).into_iter().filter(|part| part.way != Way::Copy);
    let unusual = parts.filter(|part| part.ty.is_vector() || part.align < part.ty.alignment());
    let mut lone: Vec<_> = unusual.map(|part| Passing::one(part.alone(), part.way)).collect();
    // One way for each is enough, and leaves room for other parts in a round.
    let mut seen = rustc_hash::FxHashSet::default();
    lone.retain(|passing| seen.insert(passing.values[0].0.clone()));
    lone.truncate(8);
    lone
}

fn distinct(mut passings: Vec<Passing>) -> Vec<Passing> {
    let mut seen = rustc_hash::FxHashSet::default();
    passings.retain(|passing| seen.insert(passing.clone()));
    passings
}

fn cost(passing: &Passing) -> usize {
    let values = passing.values.iter().map(|(ty, way)| type_cost(ty) + *way as usize);
    values.sum::<usize>() + if passing.align.is_some() { 40 } else { 0 }
}

fn type_cost(ty: &Type) -> usize {
    match ty {
        Type::Scalar(Scalar::Int(bits)) if bits % 8 == 0 => 4 + bits.ilog2() as usize,
        Type::Vector(length, element) => 9 + *length as usize * type_cost(&(*element).into()),
        Type::Struct(structure) => {
            let flags = usize::from(structure.is_packed) + usize::from(structure.is_named);
            1 + flags + structure.fields.iter().map(type_cost).sum::<usize>()
        }
        Type::Array(length, element) => 3 + *length as usize * type_cost(element),
        _ => 11,
    }
}

fn smaller(ty: &Type, keeps_parts: bool) -> Vec<Type> {
    let mut types: Vec<Type> = Vec::new();
    match ty {
        Type::Struct(structure) => {
            let (fields, is_packed) = (&structure.fields, structure.is_packed);
            types.extend(fields.iter().cloned());
            types.extend([false, is_packed].map(|packed| Type::structure(fields.clone(), packed)));
            for (index, field) in fields.iter().enumerate() {
                let replaced = |by: Vec<Type>| {
                    Type::structure(
                        [&fields[..index], &by, &fields[index + 1..]].concat(),
                        is_packed,
                    )
                };
                types.extend((fields.len() > 1).then(|| replaced(Vec::new())));
                if field.is_aggregate() {
                    types.push(replaced(field.members().map(|(ty, _)| ty.clone()).collect()));
                }
                types.extend(smaller(field, keeps_parts).into_iter().map(|by| replaced(vec![by])));
            }
        }
        Type::Array(length, element) => {
            types.push((**element).clone());
            let lengths = [length / 2, length.saturating_sub(1)].into_iter().filter(|&n| n > 0);
            types.extend(lengths.map(|length| Type::Array(length, element.clone())));
            let elements = smaller(element, keeps_parts).into_iter();
            types.extend(elements.map(|element| Type::array(*length, element)));
        }
        _ if keeps_parts => {}
        _ => {
            let integers = [8, 16, 32, 64].map(Scalar::Int);
            types.extend(integers.map(Type::from));
            if let Type::Vector(length, element) = *ty {
                types.push(element.into());
                types.extend((2..length.min(9)).map(|length| Type::Vector(length, element)));
                let alike = integers.into_iter().filter(|plain| plain.bits() == element.bits());
                types.extend(alike.map(|plain| Type::Vector(length, plain)));
            }
        }
    }
    types
}
