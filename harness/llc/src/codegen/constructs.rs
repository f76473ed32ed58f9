//! Ways of calling and of laying out a frame, for which llc has code of their own.
//!
//! A fault in one shows in whatever follows it, so no operation names it. The construct does, if
//! the program is right when it is written the plain way.

use std::fmt;

use wavediff_core::{Cut, Kind, Symptom};
use wavediff_ir::{Function, Instruction, Module, Op, Type};

use super::{CodegenFault, Problem};
use crate::machine::may_end_block;

/// The stack pointer's own.
const PLAIN_ALIGN: u64 = 16;

/// Of an alloca whose count is not known, so many elements are taken to be enough.
const PLAIN_COUNT: u32 = 8;

/// The most telling first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Construct {
    InregArgument,
    /// Also one of a fixed size outside the entry block.
    DynamicAlloca,
    RealignedFrame,
    TailCall,
    RegisterBudget,
}

impl Construct {
    pub const ALL: [Construct; 5] = [
        Construct::InregArgument,
        Construct::DynamicAlloca,
        Construct::RealignedFrame,
        Construct::TailCall,
        Construct::RegisterBudget,
    ];

    /// What faults of a construct are known by, as each of them may show in another way.
    pub fn symptom(fault: &CodegenFault) -> Option<Symptom> {
        let detail = format!("a construct in {}", fault.case.config.selector());
        matches!(fault.problem, Problem::Wrong(_))
            .then_some(Symptom { kind: Kind::WrongResult, detail })
    }

    /// The program with the same meaning, written without it.
    pub fn cut(self, program: &Module) -> Cut<Module> {
        let mut plain = program.clone();
        for (number, function) in plain.functions.iter_mut().enumerate() {
            match self {
                Construct::InregArgument if number > 0 => {
                    function
                        .parameters
                        .iter_mut()
                        .for_each(|each| each.attributes.is_inreg = false);
                }
                Construct::DynamicAlloca => hoist_allocas(function),
                Construct::RegisterBudget => {
                    function.attributes.retain(|each| !each.starts_with("\"amdgpu-num-"));
                }
                _ => {}
            }
            function.body.iter_mut().for_each(|instruction| self.simplify(instruction));
        }
        if plain == *program { Cut::Impossible } else { Cut::Rest(plain) }
    }

    fn simplify(self, instruction: &mut Instruction) {
        if let (Construct::RealignedFrame, Op::Alloca { align, .. }) = (self, &mut instruction.op) {
            *align = PLAIN_ALIGN.min(*align);
        }
        if !matches!(instruction.op, Op::Call(_) | Op::CallIndirect) {
            return;
        }
        instruction.edit_details(|details| match (self, &mut details.call) {
            (Construct::InregArgument, Some(site)) => {
                site.arguments.iter_mut().for_each(|each| each.is_inreg = false);
            }
            (Construct::TailCall, Some(site)) => site.marker.clear(),
            _ => {}
        });
    }
}

fn hoist_allocas(function: &mut Function) {
    let mut is_in_first_block = true;
    for index in 0..function.body.len() {
        let Instruction { op, ty: pointer, operands, .. } = function.body[index].clone();
        is_in_first_block &= !may_end_block(&op);
        let Op::Alloca { ty, align } = op else { continue };
        let (ty, operands) = match operands.iter().all(|count| count.known().is_some()) {
            true if is_in_first_block => continue,
            true => (ty, operands),
            false => (Type::array(PLAIN_COUNT, ty), Vec::new()),
        };
        let fixed =
            function.insert(0, Instruction::new(Op::Alloca { ty, align }, pointer, operands));
        function.replace_uses(function.parameters.len() + index + 1, &fixed);
        function.remove(index + 1);
    }
}

impl fmt::Display for Construct {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Construct::InregArgument => "inreg-argument",
            Construct::DynamicAlloca => "dynamic-alloca",
            Construct::RealignedFrame => "realigned-frame",
            Construct::TailCall => "tail-call",
            Construct::RegisterBudget => "register-budget",
        })
    }
}
