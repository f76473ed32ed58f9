//! What can be said of a function without running it.

use rustc_hash::FxHashSet;

use super::{Evaluator, intrinsic};
use crate::extract::Symbol;
use crate::{Instruction, Op, Operand, Scalar, Source, Target, Type, space};

#[derive(Default)]
pub(super) struct Facts {
    pub obstacle: Option<String>,
    /// The functions that it calls, or whose address it takes.
    pub callees: Vec<usize>,
    pub usage: Usage,
}

/// What decides where pointers are best put.
#[derive(Clone, Copy, Default)]
pub(super) struct Usage {
    /// The greatest that any access claims.
    pub align: u64,
    /// Of the largest access. 0 if there is none.
    pub size: u64,
    pub loads_pointers: bool,
    pub has_struct_buffers: bool,
}

impl Usage {
    pub fn add(&mut self, other: Self) {
        self.align = self.align.max(other.align);
        self.size = self.size.max(other.size);
        self.loads_pointers |= other.loads_pointers;
        self.has_struct_buffers |= other.has_struct_buffers;
    }

    fn of(instruction: &Instruction) -> Self {
        let Instruction { op, ty, operands, .. } = instruction;
        let size = || operands.iter().map(|operand| operand.ty.size()).fold(ty.size(), u64::max);
        match op {
            Op::Load { align } => {
                let loads_pointers = ty.leaves().iter().any(|leaf| leaf.scalar.is_pointer());
                Self { align: *align, size: ty.size(), loads_pointers, ..Self::default() }
            }
            Op::Store { align } | Op::AtomicRmw { align, .. } | Op::CmpXchg { align } => {
                Self { align: *align, size: size(), ..Self::default() }
            }
            Op::Intrinsic(name) if intrinsic::accesses_memory(name) => {
                let arguments =
                    instruction.call_site().into_iter().flat_map(|site| &site.arguments);
                let align = arguments.filter_map(|each| each.align).fold(4, u64::max);
                let length = if name.starts_with("llvm.mem") { operands.get(2) } else { None };
                let size = length.and_then(Operand::known).unwrap_or(64);
                Self {
                    align,
                    size,
                    loads_pointers: false,
                    has_struct_buffers: name.contains(".struct."),
                }
            }
            _ => Self::default(),
        }
    }
}

impl Evaluator<'_> {
    /// `entry`, and then every function that it may call.
    pub(super) fn reachable(&self, entry: usize) -> Vec<usize> {
        let (mut functions, mut seen, mut next) = (vec![entry], FxHashSet::from_iter([entry]), 0);
        while let Some(&caller) = functions.get(next) {
            functions.extend(self.facts(caller).callees.iter().filter(|&&at| seen.insert(at)));
            next += 1;
        }
        functions
    }

    pub(super) fn facts(&self, function: usize) -> &Facts {
        self.facts[function].get_or_init(|| {
            let function = &self.module.functions[function];
            let mut facts = Facts::default();
            if let Some(verbatim) = &function.verbatim {
                facts.obstacle = Some(format!("the evaluator lacks {}", verbatim.reason));
            } else if function.attribute("naked").is_some() {
                facts.obstacle = Some("the function is naked".into());
            }
            for instruction in &function.body {
                facts.usage.add(Usage::of(instruction));
                if facts.obstacle.is_none() {
                    facts.obstacle = self.obstacle_in(instruction);
                }
                let names = instruction.operands.iter().filter_map(|each| match &each.source {
                    Source::Symbol(name) => Some(name),
                    _ => None,
                });
                let callee = if let Op::Call(name) = &instruction.op { Some(name) } else { None };
                for name in names.chain(callee) {
                    if let Some(&Symbol::Function(at)) = self.symbols.get(name.as_str()) {
                        facts.callees.push(at);
                    }
                }
            }
            facts
        })
    }

    fn obstacle_in(&self, instruction: &Instruction) -> Option<String> {
        let Instruction { op, ty, operands, .. } = instruction;
        let types = || operands.iter().map(|operand| &operand.ty).chain([ty]);
        let is_foreign = |space: u32| match self.module.target {
            Target::Amdgpu => space == space::REGION || space > space::BUFFER_RESOURCE,
            Target::Nvptx => space == space::REGION || space > space::PRIVATE,
        };
        let address = match op {
            Op::Load { .. } | Op::AtomicRmw { .. } | Op::CmpXchg { .. } => operands.first(),
            Op::Store { .. } => operands.last(),
            _ => None,
        };
        let space = address.and_then(|address| address.ty.element()?.space());
        let is_in_registers = |ty: &Type| {
            let mut is_plain = true;
            ty.for_each_part(0, &mut |part, _| {
                is_plain &= part.element().is_some_and(|each| each.bits().is_multiple_of(16));
            });
            is_plain
        };
        match op {
            _ if space.is_some_and(is_foreign) => {
                Some(format!("the evaluator lacks address space {}", space?))
            }
            Op::Call(name) if !matches!(self.symbols.get(&**name), Some(Symbol::Function(_))) => {
                Some("it calls a function that the file does not define".into())
            }
            Op::Intrinsic(name) if intrinsic::meaning(name).is_none() => {
                Some(format!("the evaluator lacks {}", intrinsic::family(name)))
            }
            Op::Intrinsic(name)
                if name.contains(".constrained.") && !intrinsic::rounds_to_nearest(operands) =>
            {
                Some("the evaluator lacks other rounding modes".into())
            }
            // NVPTX leaves the text to ptxas, and our interpreter would run it.
            Op::Asm(asm)
                if self.module.target == Target::Nvptx
                    && !(asm.is_comment() && asm.constraints.is_empty()) =>
            {
                Some("it has inline assembly".into())
            }
            Op::Asm(asm) if asm.operand_constraints().any(|each| each.contains(['*', '!'])) => {
                Some("it has inline assembly with an operand in memory".into())
            }
            Op::Asm(_) if !types().all(is_in_registers) => {
                Some("it has inline assembly with an operand that fills no register".into())
            }
            Op::Alloca { .. } if self.module.target == Target::Amdgpu => {
                let is_private = ty.element().and_then(Scalar::space) == Some(space::PRIVATE);
                (!is_private).then(|| "it has an alloca outside address space 5".into())
            }
            _ => None,
        }
    }
}
