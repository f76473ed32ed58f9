//! Checks that a function is valid LLVM IR, so that llc is never blamed for refusing it and the
//! evaluator can rely on its types.

use crate::flow::{Dominators, Flow};
use crate::{Attributes, Flags, Function, Instruction, Math, Module, Op, Scalar, Source, Type};

/// The index of the instruction at fault, and the reason.
type Fault = (usize, &'static str);

impl Function {
    /// `module` holds the functions that this one calls.
    pub fn verify(&self, module: &Module) -> Result<(), Fault> {
        for (index, call) in self.body.iter().enumerate() {
            let Op::Call(name) = &call.op else { continue };
            let mut known = module.functions.iter().chain(&module.declarations);
            let callee = known.find(|function| function.name == *name);
            if !callee.is_some_and(|callee| callee.accepts(&call.operands, &call.ty)) {
                return Err((index, "the call does not fit its callee"));
            }
        }
        self.verify_body()
    }

    /// All but that calls fit their callees.
    pub(crate) fn verify_body(&self) -> Result<(), Fault> {
        if self.verbatim.is_some() {
            return Ok(());
        }
        let last = self.body.len().saturating_sub(1);
        if !self.body.last().is_some_and(|instruction| instruction.op.is_terminator()) {
            return Err((last, "the block has no terminator"));
        }
        let parameters_fit =
            self.parameters.iter().all(|p| p.ty != Type::Void && p.attributes.fit(&p.ty));
        if !parameters_fit || !self.result_attributes.fit(&self.result) {
            return Err((0, "an attribute in the function's header does not fit its type"));
        }
        if self.is_kernel() && self.convention != "ptx_kernel" && self.result != Type::Void {
            return Err((0, "a kernel cannot return a value"));
        }
        let flow = Flow::of(self);
        for (index, instruction) in self.body.iter().enumerate() {
            if instruction.blocks.iter().any(|&block| block >= flow.starts.len()) {
                return Err((index, "there is no such block"));
            }
            if instruction.op.is_terminator() && instruction.blocks.contains(&0) {
                return Err((index, "the entry block cannot be branched to"));
            }
            let operands_fit = instruction.operands.iter().all(|operand| match &operand.source {
                _ if operand.ty == Type::Void => false,
                Source::Value(at) => *at < self.value_count() && *self.type_of(*at) == operand.ty,
                Source::Constant(cells) => cells.len() == operand.ty.leaf_count(),
                Source::Filled(_) => false,
                _ => true,
            });
            if !operands_fit {
                return Err((index, "an operand is used with another type than it has"));
            }
            if !instruction.types_fit(&self.result) {
                return Err((index, "the types do not fit the operation"));
            }
            if !instruction.op.allowed_flags().has(instruction.flags) {
                return Err((index, "the operation does not take this flag"));
            }
        }
        self.verify_flow(&flow)
    }

    fn verify_flow(&self, flow: &Flow) -> Result<(), Fault> {
        let (dominators, predecessors) = (Dominators::of(flow), flow.predecessors());
        let is_reached = flow.reached();
        for (index, instruction) in self.body.iter().enumerate() {
            let (block, is_phi) = (flow.block_of[index], instruction.op == Op::Phi);
            if is_phi {
                if index != flow.starts[block] && self.body[index - 1].op != Op::Phi {
                    return Err((index, "a phi must be at the top of its block"));
                }
                let mut edges: Vec<_> =
                    instruction.blocks.iter().copied().zip(&instruction.operands).collect();
                edges.sort_by_key(|edge| edge.0);
                if edges.windows(2).any(|pair| pair[0].0 == pair[1].0 && pair[0].1 != pair[1].1)
                    || !edges.iter().map(|edge| edge.0).eq(predecessors[block].iter().copied())
                {
                    return Err((index, "a phi needs one value for each edge into its block"));
                }
            }
            for (position, operand) in instruction.operands.iter().enumerate() {
                let definition = operand.value().and_then(|v| v.checked_sub(self.parameters.len()));
                let Some(definition) = definition else { continue };
                let home = flow.block_of[definition];
                let place = if is_phi { instruction.blocks[position] } else { block };
                let is_dominated = match home == place {
                    true => is_phi || definition < index || !is_reached[place],
                    false => dominators.dominates(home, place),
                };
                let attributes = instruction.call_site().and_then(|s| s.arguments.get(position));
                if !is_dominated && !attributes.is_some_and(|own| own.is_metadata) {
                    return Err((index, "a value is used where it may not be defined"));
                }
            }
        }
        Ok(())
    }
}

impl Instruction {
    /// `returned` is the result type of its function. llc checks the types of intrinsics.
    pub(crate) fn types_fit(&self, returned: &Type) -> bool {
        let Self { op, ty, operands, blocks, .. } = self;
        let types: Vec<&Type> = operands.iter().map(|operand| &operand.ty).collect();
        let holds = |ty: &Type, test: fn(Scalar) -> bool| ty.element().is_some_and(test);
        let is_index = |ty: &Type| matches!(ty, Type::Scalar(scalar) if scalar.is_int());
        let (ints, pointers) = (|ty| holds(ty, Scalar::is_int), |ty| holds(ty, Scalar::is_pointer));
        let truth = |of: &Type| of.with_element(Scalar::Int(1));
        match (op, &types[..]) {
            (Op::Math(math), _) => math.fits(&types, ty),
            (Op::ICmp(_), [a, b]) => a == b && (ints(a) || pointers(a)) && *ty == truth(a),
            (Op::FCmp(_), [a, b]) => a == b && holds(a, Scalar::is_float) && *ty == truth(a),
            (Op::IsClass(mask), [a]) => {
                *mask < 1024 && holds(a, Scalar::is_float) && *ty == truth(a)
            }
            (Op::Overflow { .. }, [a, _]) => {
                Math::Add.fits(&types, a)
                    && *ty == Type::structure(vec![(*a).clone(), truth(a)], false)
            }
            (Op::Reduce(_), [Type::Vector(_, int)]) => int.is_int() && *ty == (*int).into(),
            (Op::Select, [condition, a, b]) => {
                a == b && *a == ty && (**condition == Type::BOOL || **condition == truth(ty))
            }
            (Op::Intrinsic(_) | Op::Asm(_) | Op::Call(_), _) => true,
            (Op::CallIndirect, [.., callee]) => is_pointer(callee),
            (Op::Freeze, [a]) => *a == ty,
            (Op::Bitcast, [a]) if pointers(a) || pointers(ty) => {
                a.element() == ty.element() && a.length() == ty.length()
            }
            (Op::Bitcast, [a]) => a.bits() == ty.bits() && ty.bits() > 0,
            (Op::AddrSpaceCast, [a]) => {
                pointers(a) && pointers(ty) && *a != ty && truth(a) == truth(ty)
            }
            (Op::PtrToInt, [a]) => pointers(a) && ints(ty) && truth(a) == truth(ty),
            (Op::IntToPtr, [a]) => ints(a) && pointers(ty) && truth(a) == truth(ty),
            (Op::ExtractElement, [Type::Vector(_, element), index]) => {
                *ty == (*element).into() && is_index(index)
            }
            (Op::InsertElement, [vector @ Type::Vector(_, element), Type::Scalar(new), index]) => {
                *vector == ty && element == new && is_index(index)
            }
            (Op::Shuffle, [a @ Type::Vector(length, element), b, mask]) => {
                let limit = 2 * u64::from(*length);
                let is_in_range = |cells: &[crate::Cell]| cells.iter().all(|c| c.bits < limit);
                a == b
                    && matches!(mask, Type::Vector(_, Scalar::Int(32)))
                    && *ty == mask.with_element(*element)
                    && operands[2].cells().is_some_and(is_in_range)
            }
            (Op::ExtractValue(path), [a]) => {
                !path.is_empty() && a.member(path).is_some_and(|(member, _)| member == ty)
            }
            (Op::InsertValue(path), [a, new]) => {
                !path.is_empty() && *a == ty && a.member(path).is_some_and(|m| m.0 == *new)
            }
            (Op::Alloca { ty: held, .. }, [] | [_]) => {
                is_pointer(ty) && *held != Type::Void && types.iter().all(|count| is_index(count))
            }
            (Op::AtomicRmw { update, .. }, [address, value]) => {
                is_pointer(address) && *value == ty && ty.element().is_some_and(|e| update.takes(e))
            }
            (Op::CmpXchg { .. }, [address, old, new]) => {
                is_pointer(address)
                    && old == new
                    && (is_index(old) || is_pointer(old))
                    && *ty == Type::structure(vec![(*old).clone(), Type::BOOL], false)
            }
            (Op::Fence, []) => true,
            (Op::Load { .. }, [address]) => is_pointer(address) && *ty != Type::Void,
            (Op::Store { .. }, [_, address]) => is_pointer(address),
            (Op::GetElementPtr(base), [address, indices @ ..]) => {
                let step = |within: Type, index: &crate::Operand| match within {
                    Type::Array(_, element) => Some((*element).clone()),
                    Type::Vector(_, element) => Some(element.into()),
                    Type::Struct(structure) if index.ty.element() == Some(Scalar::Int(32)) => {
                        structure.fields.get(index.cells()?.first()?.known()? as usize).cloned()
                    }
                    _ => None,
                };
                pointers(address)
                    && address.element() == ty.element()
                    && types.iter().all(|each| !each.is_vector() || truth(each) == truth(ty))
                    && *base != Type::Void
                    && indices.iter().all(|index| ints(index))
                    && operands.iter().skip(2).try_fold(base.clone(), step).is_some()
            }
            (Op::Phi, _) => types.iter().all(|&a| a == ty) && blocks.len() == types.len(),
            (Op::Branch, []) => blocks.len() == 1,
            (Op::Branch, [condition]) => blocks.len() == 2 && **condition == Type::BOOL,
            (Op::Switch, [value, cases @ ..]) => {
                let mut seen = rustc_hash::FxHashSet::default();
                is_index(value)
                    && blocks.len() == types.len()
                    && cases.iter().all(|case| case == value)
                    && operands[1..].iter().all(|c| c.cells().is_some_and(|c| seen.insert(c)))
            }
            (Op::Return, []) => *returned == Type::Void,
            (Op::Return, [value]) => returned == *value,
            (Op::Unreachable, []) => true,
            _ => false,
        }
    }
}

fn is_pointer(ty: &Type) -> bool {
    matches!(ty, Type::Scalar(Scalar::Pointer { .. }))
}

impl Attributes {
    fn fit(&self, ty: &Type) -> bool {
        let extensions = u8::from(self.is_zeroext) + u8::from(self.is_signext);
        extensions <= u8::from(ty.element().is_some_and(Scalar::is_int))
            && (is_pointer(ty) || self.pointee().is_none())
            && (ty.element().is_some_and(Scalar::is_pointer) || self.align.is_none())
            && self.byval.as_ref().is_none_or(|held| *held != Type::Void && !self.is_inreg)
    }
}

impl Op {
    pub fn allowed_flags(&self) -> Flags {
        match self {
            Self::Math(math) => math.allowed_flags(),
            Self::ICmp(_) => Flags::SAME_SIGN,
            Self::GetElementPtr(_) => Flags::INBOUNDS | Flags::NUW | Flags::NUSW,
            Self::FCmp(_) | Self::Select | Self::Phi => Flags::FAST,
            Self::Load { .. } | Self::Store { .. } | Self::AtomicRmw { .. } => Flags::VOLATILE,
            Self::CmpXchg { .. } => Flags::VOLATILE | Flags::WEAK,
            _ if self.is_call() => Flags::FAST,
            _ => Flags::NONE,
        }
    }
}
