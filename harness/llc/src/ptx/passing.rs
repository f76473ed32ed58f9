//! Programs that only move values: from a buffer, through a call, to another buffer.

use arbitrary::{Result, Unstructured};
use wavediff_ir::{
    Attributes, Function, Module, Op, Operand, Parameter, Scalar, Struct, Target, Type,
};

use super::execute::{KERNEL, has_known_layout};
use super::steering::Steering;

const MAX_LEAVES: usize = 24;

/// The simplest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Way {
    /// Loaded and stored, with no call.
    Copy,
    Argument,
    Result,
    /// Passed and returned.
    Echo,
    ByVal,
    /// Given to a kernel, whose parameters the host lays out.
    Kernel,
}

impl Way {
    pub fn is_in_memory(self) -> bool {
        matches!(self, Way::Copy | Way::ByVal)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Passing {
    /// At most one is returned.
    pub values: Vec<(Type, Way)>,
    /// Of the buffers, if not each type's own.
    pub align: Option<u64>,
}

impl Passing {
    pub fn one(ty: Type, way: Way) -> Passing {
        Passing { values: vec![(ty, way)], align: None }
    }

    pub fn generate(u: &mut Unstructured, steering: &Steering) -> Result<Passing> {
        use Way::*;
        let mut values = Vec::new();
        let mut has_result = false;
        for _ in 0..*u.choose(&[1, 1, 1, 1, 2, 3])? {
            let depth = *u.choose(&[1, 1, 1, 2, 2, 2, 3, 0])?;
            let ty = any_type(u, steering, depth)?;
            let ty = if ty.leaf_count() > MAX_LEAVES { part(u, steering)? } else { ty };
            let way =
                match *u.choose(&[Echo, Echo, Echo, Argument, Result, ByVal, ByVal, Kernel])? {
                    Echo | Result if has_result => Argument,
                    Kernel if !has_known_layout(&ty) => Argument,
                    way => way,
                };
            has_result |= matches!(way, Echo | Result);
            values.push((ty, way));
        }
        let align =
            *u.choose(&[None, None, None, Some(16), Some(16), Some(1), Some(2), Some(4)])?;
        Ok(Passing { values, align })
    }

    /// `caller` takes a source and a destination for each value.
    pub fn module(&self) -> Module {
        let sources = self.values.iter().flat_map(|(ty, way)| {
            let source = if *way == Way::Kernel { ty.clone() } else { Type::POINTER };
            [source.into(), Type::POINTER.into()]
        });
        let mut caller = Function::new("caller", sources.collect(), Type::Void);
        let align = |ty: &Type| self.align.unwrap_or(ty.alignment());
        let load = |function: &mut Function, ty: &Type, address| {
            function.push(Op::Load { align: align(ty) }, ty.clone(), vec![address])
        };
        let store = |function: &mut Function, value: Operand, address| {
            function.push(Op::Store { align: align(&value.ty) }, Type::Void, vec![value, address]);
        };
        // The values come first in the call, so that they are neighbours there.
        let (mut passed, mut destinations, mut returned_to) = (Vec::new(), Vec::new(), None);
        for (index, (ty, way)) in self.values.iter().enumerate() {
            let (source, destination) = (caller.value(2 * index), caller.value(2 * index + 1));
            let argument = match way {
                Way::Copy | Way::Argument | Way::Echo => load(&mut caller, ty, source),
                Way::Result | Way::ByVal | Way::Kernel => source,
            };
            match way {
                Way::Copy | Way::Kernel => {
                    store(&mut caller, argument, destination);
                    continue;
                }
                Way::Argument | Way::ByVal => destinations.push(destination),
                Way::Result | Way::Echo => returned_to = Some(destination),
            }
            passed.push((argument, ty, *way));
        }
        if self.values.iter().any(|(_, way)| *way == Way::Kernel) {
            caller.convention = KERNEL.into();
        }

        let parameters = passed.iter().map(|(argument, ty, way)| {
            let byval = (*way == Way::ByVal).then(|| (*ty).clone());
            let align = byval.as_ref().map(align);
            let attributes = Attributes { byval, align, ..Attributes::default() };
            Parameter { ty: argument.ty.clone(), attributes }
        });
        let parameters = parameters.chain(destinations.iter().map(|_| Type::POINTER.into()));
        let mut callee = Function::new("callee", parameters.collect(), Type::Void);
        callee.attributes.push("noinline".into());
        let (mut next_destination, mut result) = (passed.len(), Vec::new());
        for (index, (_, ty, way)) in passed.iter().enumerate() {
            let mut value = callee.value(index);
            if matches!(way, Way::Result | Way::ByVal) {
                value = load(&mut callee, ty, value);
            }
            if matches!(way, Way::Result | Way::Echo) {
                callee.result = value.ty.clone();
                result.push(value);
            } else {
                let destination = callee.value(next_destination);
                store(&mut callee, value, destination);
                next_destination += 1;
            }
        }
        callee.push(Op::Return, Type::Void, result);

        if !passed.is_empty() {
            let arguments = passed.into_iter().map(|(argument, ..)| argument).chain(destinations);
            let call = Op::Call(callee.name.clone());
            let result = caller.push(call, callee.result.clone(), arguments.collect());
            if let Some(destination) = returned_to {
                store(&mut caller, result, destination);
            }
        }
        caller.push(Op::Return, Type::Void, Vec::new());
        Module { target: Target::Nvptx, ..Module::from(vec![caller, callee]) }.extract(0)
    }
}

fn any_type(u: &mut Unstructured, steering: &Steering, depth: u32) -> Result<Type> {
    if depth == 0 {
        return part(u, steering);
    }
    let member = |u: &mut Unstructured| {
        let depth = if u.ratio(1, 2)? { depth - 1 } else { 0 };
        any_type(u, steering, depth)
    };
    if u.ratio(1, 5)? {
        return Ok(Type::array(u.int_in_range(1..=4)?, member(u)?));
    }
    let fields = (0..u.int_in_range(1..=4)?).map(|_| member(u)).collect::<Result<_>>()?;
    Ok(Type::Struct(Struct { fields, is_packed: u.ratio(2, 5)?, is_named: false }.into()))
}

fn part(u: &mut Unstructured, steering: &Steering) -> Result<Type> {
    use Scalar::*;
    if !steering.accessed.is_empty() && u.ratio(1, 2)? {
        return u.choose(&steering.accessed).cloned();
    }
    let scalars = [Int(8), Int(8), Int(16), Int(16), Int(32), Int(64), Int(1), Half, Float, Double];
    let scalar = *u.choose(&scalars)?;
    // Narrow elements share a register, which gives a back end more to get wrong.
    Ok(match u.ratio(if scalar == Int(8) { 2 } else { 1 }, 5)? {
        true => Type::Vector(*u.choose(&[2, 2, 2, 2, 3, 4, 4, 1, 8])?, scalar),
        false => scalar.into(),
    })
}
