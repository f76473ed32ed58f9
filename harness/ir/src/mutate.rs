//! Small changes of a program, which keep it valid. They may make it undefined on some inputs, and the
//! evaluator then passes those over.

use arbitrary::{Error, Result, Unstructured};

use crate::shrink::retype::retypings;
use crate::{
    Flags, Function, Instruction, IntPredicate, Math, Module, Op, Operand, Pointers, Sampler,
    Source, Type, parse,
};

/// An edit that does not fit the program.
const UNFIT: Error = Error::IncorrectFormat;

impl Module {
    /// With one to three changes of its entry. Parts of `donor` may be spliced in.
    pub fn mutant(&self, donor: &Module, u: &mut Unstructured) -> Result<Module> {
        let (mut mutant, mut changes) = (self.clone(), u.int_in_range(1..=3)?);
        for _ in 0..24 {
            if let Ok(changed) = mutant.changed(donor, u) {
                (mutant, changes) = (changed, changes - 1);
            }
            if changes == 0 {
                break;
            }
        }
        if mutant == *self { Err(UNFIT) } else { Ok(mutant) }
    }

    fn changed(&self, donor: &Module, u: &mut Unstructured) -> Result<Module> {
        let mut function = self.functions[0].clone();
        let index = u.choose_index(function.body.len())?;
        // Its callers would have to follow a change of its signature.
        let is_free =
            !self.functions.iter().flat_map(Function::callees).any(|name| name == function.name);
        match u.int_in_range(0..=11)? {
            0..=2 => change_constant(
                &mut function.body[index],
                &mut Sampler::new(self, u.arbitrary()?),
                u,
            )?,
            3 => change_operation(&mut function.body[index], u)?,
            4 => change_flag(&mut function.body[index], u)?,
            5 => change_operand(&mut function, index, u)?,
            6 if is_free && !function.is_kernel() => {
                let at = u.choose_index(function.parameters.len())?;
                function.parameters[at].attributes.is_inreg ^= true;
            }
            7 if is_free => function = u.choose(&retypings(&function))?.clone(),
            8 => return self.in_another_space(u),
            _ => splice(&mut function, index, &donor.functions[0], u)?,
        }
        function.verify(self).map_err(|_| UNFIT)?;
        function.tidy();
        let mut changed = self.clone();
        changed.functions[0] = function;
        Ok(changed)
    }

    /// Global pointers become flat, LDS or private ones. Those of variables and intrinsics cannot.
    fn in_another_space(&self, u: &mut Unstructured) -> Result<Module> {
        let (text, global) = (self.print(Pointers::Opaque), "ptr addrspace(1)");
        let has_casts = text.contains("addrspacecast") || text.contains(".p1");
        if !text.contains(global) || has_casts || !self.globals.is_empty() {
            return Err(UNFIT);
        }
        let spaces = ["ptr", "ptr addrspace(3)", "ptr addrspace(5)"];
        // The host cannot give a kernel a pointer into private memory.
        let space = u.choose(&spaces[..if self.functions[0].is_kernel() { 2 } else { 3 }])?;
        let parsed = parse(&text.replace(global, space), self.target).map_err(|_| UNFIT)?;
        if parsed.refusals.is_empty() { Ok(parsed.module) } else { Err(UNFIT) }
    }
}

fn is_data(ty: &Type) -> bool {
    ty.element().is_some_and(|element| !element.is_pointer() && element.bits() <= 64)
}

/// An operand that may be any value of its type.
fn free_operand<'a>(
    instruction: &'a mut Instruction,
    u: &mut Unstructured,
) -> Result<&'a mut Operand> {
    if !matches!(
        instruction.op,
        Op::Math(_) | Op::ICmp(_) | Op::FCmp(_) | Op::Select | Op::Store { .. }
    ) {
        return Err(UNFIT);
    }
    let at = u.choose_index(instruction.operands.len())?;
    Some(&mut instruction.operands[at]).filter(|operand| is_data(&operand.ty)).ok_or(UNFIT)
}

fn change_constant(
    instruction: &mut Instruction,
    sampler: &mut Sampler,
    u: &mut Unstructured,
) -> Result<()> {
    let operand = free_operand(instruction, u)?;
    let element = operand.ty.element().filter(|_| operand.value().is_none()).ok_or(UNFIT)?;
    let bits = match operand.known() {
        Some(old) if u.arbitrary()? => {
            *u.choose(&[old.wrapping_add(1), old.wrapping_sub(1), old << 1, old >> 1])?
        }
        _ => sampler.draw(element),
    };
    *operand = Operand::splat(operand.ty.clone(), bits & element.mask());
    Ok(())
}

fn change_operation(instruction: &mut Instruction, u: &mut Unstructured) -> Result<()> {
    instruction.op = match instruction.op {
        Op::ICmp(_) => Op::ICmp(*u.choose(&IntPredicate::ALL)?),
        Op::Math(old) => {
            let alike = Math::ALL.iter().filter(|other| other.shape() == old.shape());
            Op::Math(**u.choose(&alike.collect::<Vec<_>>())?)
        }
        _ => return Err(UNFIT),
    };
    instruction.flags &= instruction.op.allowed_flags();
    Ok(())
}

fn change_flag(instruction: &mut Instruction, u: &mut Unstructured) -> Result<()> {
    let allowed: Vec<Flags> = (instruction.op.allowed_flags() & Flags::PROMISES).iter().collect();
    instruction.flags ^= *u.choose(&allowed)?;
    Ok(())
}

/// A parameter or an earlier result. The verifier says whether it dominates.
fn earlier_value(
    function: &Function,
    end: usize,
    ty: &Type,
    u: &mut Unstructured,
) -> Result<Operand> {
    let values: Vec<usize> = (0..end).filter(|&value| function.type_of(value) == ty).collect();
    Ok(function.value(*u.choose(&values)?))
}

fn change_operand(function: &mut Function, index: usize, u: &mut Unstructured) -> Result<()> {
    let mut instruction = function.body[index].clone();
    let operand = free_operand(&mut instruction, u)?;
    *operand = earlier_value(function, function.parameters.len() + index, &operand.ty, u)?;
    function.body[index] = instruction;
    Ok(())
}

/// Puts one pure instruction of the donor after instruction `index`, whose result it takes and replaces.
/// Its other operands are the donor's constants, or values that are at hand.
fn splice(
    function: &mut Function,
    index: usize,
    donor: &Function,
    u: &mut Unstructured,
) -> Result<()> {
    let (value, site) = (function.parameters.len() + index, &function.body[index]);
    let fits = |each: &&Instruction| {
        matches!(each.op, Op::Math(_) | Op::Select | Op::Shuffle | Op::InsertElement)
            && each.details.is_none()
            && each.ty == site.ty
            && each
                .operands
                .iter()
                .all(|operand| operand.value().is_some() || operand.cells().is_some())
    };
    let mut new =
        Instruction::clone(u.choose(&donor.body.iter().filter(fits).collect::<Vec<_>>())?);
    let mut own = Some(function.value(value)).filter(|_| site.op != Op::Phi);
    for operand in new.operands.iter_mut().filter(|each| matches!(each.source, Source::Value(_))) {
        *operand = match own.take_if(|own| own.ty == operand.ty) {
            Some(own) => own,
            None => earlier_value(function, value, &operand.ty, u)?,
        };
    }
    let result = function.insert(index + 1, new.clone());
    function.replace_uses(value, &result);
    function.body[index + 1] = new;
    Ok(())
}
