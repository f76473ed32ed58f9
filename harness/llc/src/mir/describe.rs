//! Turns minimal faults into findings. A cause is named from the pass's input and output alone, so
//! that a file of machine IR gets the name that its IR would.

use std::collections::BTreeSet;

use wavediff_core::{
    Blame, Cause, Details, Evidence, Finding, Grade, Judgement, Kind, Lane, Mode,
    ProgramReproducer, Reproducer, Result, Stage, Trigger, gist,
};

use super::document::{HINT, MEANING, PASS};
use super::machine::{self, Machine};
use super::tools::Phase;
use super::{Case, Given, Mir, MirFault, Problem, Program, generic, tools};
use crate::compile;

/// The instructions of one function that the other lacks.
pub fn only_in<'a>(one: &'a Machine, other: &Machine) -> Vec<&'a String> {
    let others: BTreeSet<_> = other.body.iter().map(|line| machine::without_flags(line)).collect();
    let instructions = one.body.iter().filter(|line| machine::opcode(line).is_some());
    instructions.filter(|line| !others.contains(&machine::without_flags(line))).collect()
}

/// The most telling instruction that the pass did away with. One that it folded into its user
/// tells more than the user, which could be any of many.
fn culprit(before: &Machine, after: &Machine) -> String {
    let reads = |function: &Machine, register: &str| {
        let mut all = function.body.iter().map(|line| machine::sides(line).1);
        all.any(|rest| machine::registers(rest).any(|each| each == register))
    };
    // An instruction that only reads another register now was not the one rewritten.
    let shape = |line: &str| machine::map_registers(&machine::without_flags(line), |_| "%".into());
    let (changed, shapes) = (only_in(before, after), after.body.iter().map(|line| shape(line)));
    let shapes: BTreeSet<_> = shapes.collect();
    let candidates = before.body.iter().filter_map(|line| {
        let is_folded = machine::result(line)
            .is_some_and(|(register, _)| reads(before, register) && !reads(after, register));
        let opcode = machine::opcode(line).filter(|_| is_folded || changed.contains(&line))?;
        let is = |parts: &[&str]| parts.iter().any(|part| opcode.contains(part));
        let only_moves =
            is(&["G_CONSTANT", "COPY", "_MOV_B", "REG_SEQUENCE", "PHI", "IMPLICIT_DEF"]);
        // Suffixes in lower case name the encoding.
        let words = opcode.split('_').take_while(|word| !word.starts_with(char::is_lowercase));
        let name = words.collect::<Vec<_>>().join("_").to_lowercase();
        let tells = !only_moves && (is_folded || !shapes.contains(&shape(line)));
        Some((tells, is_folded, !is(&["_ADD_", "_CMP_"]), name.len(), name))
    });
    candidates.max().map_or_else(|| "flags".into(), |best| best.4)
}

impl Mir {
    pub(super) fn findings(&self, minimal: &[MirFault]) -> Result<Vec<Finding>> {
        let portable = |fault: &MirFault| {
            let result_mask = match &fault.case.program {
                Program::Given(given) => given.result_mask,
                Program::Generated(..) => u32::MAX,
            };
            let meaning = self.meaning(&fault.case.program);
            let given = Given { machine: fault.before.portable(), meaning, result_mask };
            let passes = vec![fault.case.last_pass().into()];
            Case { program: Program::Given(given), passes, prelude: 0, ..fault.case.clone() }
        };
        let cases: Vec<_> = minimal.iter().map(portable).collect();
        let judgements = self.judge_all(&cases)?;
        let describe = |(fault, judgement): (&MirFault, Judgement<MirFault>)| match judgement {
            Judgement::Fault(same) if self.symptom(&same) == self.symptom(fault) => {
                self.finding(&same, &same.before.portable())
            }
            _ => self.finding(fault, &fault.before),
        };
        minimal.iter().zip(judgements).map(describe).collect()
    }

    fn input(&self, fault: &MirFault, machine: &Machine) -> String {
        let mut text = format!("{PASS} {}\n", fault.case.last_pass());
        let hints: Vec<_> =
            fault.case.search.hints.iter().map(|bits| format!("{bits:#x}")).collect();
        if !hints.is_empty() {
            text += &format!("{HINT} {}\n", hints.join(", "));
        }
        let ir = match (self.meaning(&fault.case.program), &fault.case.program) {
            // It is translated again when it is read.
            _ if fault.case.stage == Phase::Generic => machine.stub("f"),
            (Some(mut module), _) => {
                text += &format!("{MEANING} {}\n", self.target.chip);
                module.rename(|_| "f".into());
                module.print(self.tools.compiler(&machine.convention).pointers)
            }
            (None, Program::Given(Given { result_mask: mask, .. })) if *mask != u32::MAX => {
                machine.stub("f").replacen("void", &format!("i{}", mask.count_ones()), 1)
            }
            (None, _) => machine.stub("f"),
        };
        text += &machine::ir_section(&ir);
        machine.write("f", &mut text);
        text
    }

    fn finding(&self, fault: &MirFault, machine: &Machine) -> Result<Finding> {
        let (pass, kind) = (fault.case.last_pass(), self.symptom(fault).kind);
        let mut reproducer = ProgramReproducer {
            command: self.tools.compiler(&machine.convention).command(&tools::run_pass(pass)),
            pass: Some(pass.into()),
            ..ProgramReproducer::default()
        };
        if let Problem::Failed(failure) | Problem::Uncompilable(failure) = &fault.problem {
            reproducer.diagnostics = failure.diagnostics();
        }
        let mut ours = String::from("machine IR that the verifier accepts");
        let mut reason = "A pass must turn valid machine IR into valid machine IR.";
        // The code of both sides goes through all later steps, and any of them may be at fault.
        let is_of_whole = fault.case.stage == Phase::Generic
            && kind == Kind::WrongResult
            && generic::is_needed(pass);
        let later = if is_of_whole { " or a later step of GlobalISel" } else { "" };
        let (trigger, theirs) = match &fault.problem {
            Problem::Unguarded(violation) => {
                return self.unguarded_finding(fault, violation, machine);
            }
            Problem::Wrong(after, mismatch) => {
                ours.clone_from(&mismatch.example.expected);
                reason =
                    "In the simulator, the pass's output gives another result than its input must.";
                reproducer.counterexample = Some(mismatch.example.clone());
                let [old, new] =
                    [&fault.before, after].map(|function| function.body.join("\n") + "\n");
                (reproducer.diff, reproducer.listing) =
                    (Some(compile::mir_diff(&old, &new)), Some(new));
                (
                    Trigger::part(culprit(&fault.before, after)),
                    format!("changes what this computes in {pass}{later}"),
                )
            }
            Problem::Uncompilable(failure) => {
                let why = super::trace::refusal(failure);
                (
                    Trigger::UncompilableOutput(gist(&why)),
                    format!("cannot compile what {pass} makes of this: {why}"),
                )
            }
            Problem::Failed(failure) if failure.stderr.contains("*** Bad machine code") => {
                let why = failure.message().unwrap_or_default();
                (
                    Trigger::InvalidOutput(gist(why)),
                    format!("fails the machine verifier after {pass}: {why}"),
                )
            }
            Problem::Failed(failure) => {
                (compile::trigger_or_pass(failure), format!("{:.300}", compile::behaviour(failure)))
            }
        };
        let grade = Grade(
            Blame::Llvm,
            if kind.needs_running() { Evidence::Simulator } else { Evidence::Law },
        );
        let reproducer = Reproducer::Program(reproducer);
        let details =
            Details { ours, theirs, reason: reason.into(), extent: String::new(), reproducer };
        let stage = if is_of_whole { Stage::GlobalIsel } else { Stage::Pass(pass.into()) };
        let (cause, input) = (Cause::new(stage, kind, trigger), self.input(fault, machine));
        Ok(self.target.finding(self.name(), cause, grade, (Mode::Mir, input), details))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_forwarded_register_does_not_name_the_cause() {
        let function =
            |body: [&str; 3]| Machine { body: body.map(Into::into).into(), ..Machine::default() };
        let constant = "%0:sreg_64 = S_MOV_B64_IMM_PSEUDO 1";
        let before = function([constant, "%1:sreg_64 = COPY %0", "V_CMP_GE_F64_e64 %1, %2"]);
        let after = function([constant, "%1:sreg_64 = S_MOV_B64 1", "V_CMP_GE_F64_e64 %1, %3"]);
        assert_eq!(culprit(&before, &after), "s_mov_b64_imm_pseudo");
    }
}
