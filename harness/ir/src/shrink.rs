//! The simpler neighbours of a program. Besides removing parts, they move it towards a plain
//! form (`add`, `i32`, no vector, no constant), so that what remains tells the cause.

use std::collections::BTreeSet;

use crate::{
    Attributes, Cell, Flags, Function, Instruction, IntPredicate, Math, Module, Op, Operand,
    Parameter, Scalar, Shape, Source, Type,
};

/// Up to this many, an instruction or constant may be replaced by a new parameter.
const MAX_PARAMETERS: usize = 8;

impl Module {
    /// Valid modules that are simpler by `cost`, simplest first. The first function is the entry:
    /// only it may change its signature, and what it no longer calls is dropped.
    pub fn neighbours(&self) -> Vec<Self> {
        let mut seen = rustc_hash::FxHashSet::default();
        let mut neighbours = Vec::new();
        for (at, function) in self.functions.iter().enumerate() {
            let is_called = self.functions.iter().any(|f| f.callees().any(|c| c == function.name));
            for mut variant in variants(function, !is_called) {
                variant.tidy();
                if variant.verify(self).is_err() {
                    continue;
                }
                if !is_called {
                    variant.remove_unused_parameters();
                }
                let mut module = self.clone();
                module.functions[at] = variant;
                let module = module.extract(0);
                if module.cost() < self.cost() && seen.insert(module.clone()) {
                    neighbours.push(module);
                }
            }
        }
        neighbours.sort_by_cached_key(Self::cost);
        neighbours
    }

    /// The number of instructions, then how unusual they are.
    pub fn cost(&self) -> (usize, usize) {
        let count = self.functions.iter().map(|function| function.body.len()).sum();
        (count, self.functions.iter().map(oddness).sum())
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
        _ => 2 + type_oddness(&operand.ty),
    };
    let instruction = |instruction: &Instruction| {
        type_oddness(&instruction.ty)
            + instruction.operands.iter().map(operand).sum::<usize>()
            + usize::from(instruction.flags != Flags::NONE)
            + instruction.blocks.len()
            + if instruction.op.is_plain() { 0 } else { 8 }
            + usize::from(matches!(instruction.op, Op::Math(Math::NearbyInt | Math::RoundEven)))
    };
    let uses: Vec<_> = function.operands().filter_map(Operand::value).collect();
    let repeated_uses = uses.len() - uses.iter().collect::<BTreeSet<_>>().len();
    function.parameters.iter().map(parameter).sum::<usize>()
        + function.body.iter().map(instruction).sum::<usize>()
        + repeated_uses * 2
}

fn is_plain_data(ty: &Type) -> bool {
    ty.element().is_some_and(|element| !element.is_pointer())
}

/// Changed copies, which may be invalid.
fn variants(function: &Function, may_change_signature: bool) -> Vec<Function> {
    let mut variants = Vec::new();
    let mut add = |edit: &dyn Fn(&mut Function)| {
        let mut variant = function.clone();
        edit(&mut variant);
        variants.push(variant);
    };
    let first = function.parameters.len();
    let may_add_parameter = may_change_signature && first < MAX_PARAMETERS;
    // A new parameter cannot tell whether the value that it replaces was uniform.
    let has_uniform = function.parameters.iter().any(|parameter| parameter.attributes.is_inreg);
    let new_parameters = |ty: &Type| {
        let choices = [false, true].into_iter().take(1 + usize::from(has_uniform));
        let choices = choices.filter(|_| may_add_parameter && is_plain_data(ty));
        let attributes = choices.map(|is_inreg| Attributes { is_inreg, ..Default::default() });
        attributes.map(|attributes| Parameter { ty: ty.clone(), attributes }).collect::<Vec<_>>()
    };
    for (index, instruction) in function.body.iter().enumerate() {
        let (value, ty) = (first + index, &instruction.ty);
        for parameter in new_parameters(ty) {
            add(&|f| {
                let new = f.add_parameter(parameter.clone());
                f.replace_uses(value + 1, &new);
            });
        }
        if may_change_signature && is_plain_data(ty) {
            add(&|f| return_instead(f, index));
            add(&|f| {
                end_with_return(f, index);
                return_instead(f, index);
            });
        }
        if is_plain_data(ty) {
            add(&|f| f.replace_uses(value, &Operand::splat(ty.clone(), 0)));
        }
        for (position, operand) in instruction.operands.iter().enumerate() {
            if operand.ty == *ty {
                add(&|f| f.replace_uses(value, operand));
            }
            let is_shared = function.operands().filter(|other| *other == operand).count() > 1;
            if is_shared || operand.value().is_none() {
                for parameter in new_parameters(&operand.ty) {
                    add(&|f| f.body[index].operands[position] = f.add_parameter(parameter.clone()));
                }
            }
            for cell in operand.cells().filter(|_| operand.ty.is_vector()).unwrap_or_default() {
                let splat = Operand::splat(operand.ty.clone(), cell.bits);
                add(&|f| f.body[index].operands[position] = splat.clone());
            }
        }
        for simpler in simpler_instructions(instruction) {
            add(&|f| f.body[index] = simpler.clone());
        }
        if matches!(instruction.op, Op::Store { .. } | Op::Call(_)) {
            add(&|f| f.remove(index));
        }
    }
    if may_change_signature {
        add(&|f| f.parameters.iter_mut().for_each(|each| each.attributes.is_inreg = false));
        for at in 0..first {
            add(&|f| f.parameters[at].attributes = Attributes::default());
        }
        add(&|_| {});
        variants.extend(retypings(function));
    }
    variants.retain(|variant| variant.operands().all(|o| o.value() != Some(usize::MAX)));
    variants
}

/// The block of instruction `index` goes nowhere else.
fn end_with_return(function: &mut Function, index: usize) {
    let terminator = function.body[index..].iter_mut().find(|each| each.op.is_terminator());
    *terminator.expect("a verified block") = Instruction::new(Op::Return, Type::Void, Vec::new());
}

/// Every `ret` gives the result of instruction `index`.
fn return_instead(function: &mut Function, index: usize) {
    let value = function.value(function.parameters.len() + index);
    (function.result, function.result_attributes) = (value.ty.clone(), Attributes::default());
    let returns = function.body.iter_mut().filter(|instruction| instruction.op == Op::Return);
    returns.for_each(|instruction| instruction.operands = vec![value.clone()]);
}

fn simpler_instructions(instruction: &Instruction) -> Vec<Instruction> {
    let mut simpler = vec![Instruction { flags: Flags::NONE, ..instruction.clone() }];
    let Instruction { op, ty, operands, blocks, .. } = instruction;
    let mut replace = |op, operands: &[Operand]| {
        simpler.push(Instruction::new(op, ty.clone(), operands.to_vec()));
    };
    let plain = if ty.element().is_some_and(Scalar::is_float) { Math::FAdd } else { Math::Add };
    match op {
        Op::ICmp(_) => replace(Op::ICmp(IntPredicate::Eq), operands),
        // These mean the same in the default float environment.
        Op::Math(Math::NearbyInt | Math::RoundEven) => replace(Op::Math(Math::Rint), operands),
        Op::Math(math) if matches!(math.shape(), Shape::Int(_) | Shape::Float(_)) => {
            operands.windows(2).for_each(|pair| replace(Op::Math(plain), pair));
        }
        Op::Select => replace(Op::Math(plain), &operands[1..]),
        Op::Branch | Op::Switch if blocks.len() > 1 => {
            let jump = Instruction::new(Op::Branch, Type::Void, Vec::new());
            simpler
                .extend(blocks.iter().map(|&to| Instruction { blocks: vec![to], ..jump.clone() }));
        }
        _ => {}
    }
    simpler
}

/// The function with shorter vectors or none, and with one scalar type for another.
fn retypings(function: &Function) -> Vec<Function> {
    let types = (0..function.value_count()).map(|value| function.type_of(value));
    let types: BTreeSet<_> = types.chain(function.operands().map(|operand| &operand.ty)).collect();
    let lengths = types.iter().filter(|ty| ty.is_vector()).map(|ty| ty.leaf_count() as u32);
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
            Type::structure(body.fields.iter().map(change).collect(), body.is_packed)
        }
        _ => change(ty),
    };
    let mut function = function.clone();
    function.result = change(&function.result);
    function.parameters.iter_mut().for_each(|parameter| parameter.ty = change(&parameter.ty));
    for instruction in &mut function.body {
        instruction.ty = change(&instruction.ty);
        for operand in &mut instruction.operands {
            let (old, ty) = (operand.ty.leaves(), change(&operand.ty));
            let new = ty.leaves();
            let Some(cells) = operand.cells() else {
                operand.ty = ty;
                continue;
            };
            let kept = cells.iter().zip(&old).skip(skipped.min(old.len() - new.len()));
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
