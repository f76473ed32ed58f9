//! The passes that insert waits and wait states. Their input computes the same as their output in
//! the simulator, so the static checker judges them.

use arbitrary::Unstructured;
use wavediff_core::{
    Cause, Finding, Judgement, Lane, Mode, ProgramReproducer, ProgramTest, Result, Stage,
};

use super::document::PASS;
use super::machine::{self, Machine};
use super::tools::{self, LEGALIZER, Phase};
use super::trace::Trace;
use super::{Case, Given, Mir, MirFault, Origin, Problem, Program, compare};
use crate::machine::{Code, Effort, Search};
use crate::static_check::{self, INSERTS_WAITS, PADS_HAZARDS, Violation};

pub const GUARDS: [&str; 2] = [INSERTS_WAITS, PADS_HAZARDS];

/// A function has as many neighbours as lines.
const MAX_LINES: usize = 400;

/// Makes llc print the assembly of a pass's input.
fn to_assembly(pass: &str) -> [String; 3] {
    ["-x=mir".into(), "-O2".into(), format!("-start-before={pass}")]
}

fn alone(program: Program, pass: &str) -> Case {
    Case::new(program, &[]).then(pass, Phase::Late)
}

/// The same, for the static checker only.
fn inspected(program: Program, pass: &str) -> Case {
    Case { search: Search::new(Effort::Inspecting, Vec::new()), ..alone(program, pass) }
}

fn given(machine: Machine) -> Program {
    Program::Given(Given { machine, meaning: None, result_mask: u32::MAX })
}

impl Mir {
    pub(super) fn draw_for_guard(
        &self,
        u: &mut Unstructured,
        pass: &str,
    ) -> arbitrary::Result<Case> {
        let module = static_check::generate(u, self.isa.target)?;
        self.adapt(&module).ok_or(arbitrary::Error::IncorrectFormat)?;
        Ok(alone(Program::Generated(module, Origin::Selected), pass))
    }

    /// Adds what the checker says of each output of these passes, also where they changed nothing.
    pub(super) fn audit_outputs(
        &self,
        traces: &[Trace],
        judgements: &mut [Judgement<MirFault>],
    ) -> Result<()> {
        let mut due = Vec::new();
        for (trace, judgement) in traces.iter().zip(judgements) {
            let is_open = trace.stop.is_none() && !matches!(judgement, Judgement::Fault(_));
            if is_open && GUARDS.contains(&trace.case.last_pass()) {
                due.push((trace, judgement, compare::runnable(trace.current.clone())));
            }
        }
        let jobs = due
            .iter()
            .map(|(trace, _, output)| (tools::tail("-O2", trace.case.last_pass()), output));
        let attempts = self.tools.finish(&jobs.collect::<Vec<_>>())?;
        for ((trace, judgement, _), attempt) in due.into_iter().zip(attempts) {
            let Some(Ok(code)) = attempt else {
                *judgement = trace.not_run("llc cannot make code of the pass's output".into());
                continue;
            };
            let stage = Stage::Pass(trace.case.last_pass().into());
            let mut violations = self.checker.of_machine(&code).into_iter();
            if let Some(violation) = violations.find(|violation| violation.cause.stage == stage) {
                let last = trace.changes.last().filter(|change| change.at + 1 == trace.done);
                let before = last.map_or(&trace.current, |change| &change.before).clone();
                let problem = Problem::Unguarded(Box::new(violation));
                *judgement =
                    Judgement::Fault(MirFault { case: trace.case.clone(), before, problem });
            } else if let Judgement::Unsupported(why) = judgement {
                *judgement = Judgement::StaticOnly(std::mem::take(why));
            }
        }
        Ok(())
    }

    /// Notes the first trace of each cause in the code that a tail has made.
    pub(super) fn inspect_tail(&self, at: usize, code: &Code, found: &mut Vec<(usize, Cause)>) {
        for Violation { cause, .. } in self.checker.of_machine(code) {
            if found.iter().all(|(_, known)| *known != cause) {
                found.push((at, cause));
            }
        }
    }

    /// What a tail leaves out is not the fault of a case's passes. The tail is stopped before the
    /// pass whose job it is, and that makes a case of its own.
    pub(super) fn audit_tails(
        &self,
        traces: &[Trace],
        found: Vec<(usize, Cause)>,
        judgements: &mut [Judgement<MirFault>],
    ) -> Result<()> {
        for (at, cause) in found {
            let (trace, Stage::Pass(pass)) = (&traces[at], cause.stage) else { continue };
            let is_open =
                trace.case.stage == Phase::Ssa && !matches!(judgements[at], Judgement::Fault(_));
            if !is_open || !GUARDS.contains(&pass.as_str()) {
                continue;
            }
            let start = format!("-start-after={LEGALIZER}");
            let arguments =
                vec!["-x=mir".into(), "-O0".into(), start, format!("-stop-before={pass}")];
            let end = compare::runnable(trace.current.clone());
            if let Some(Some(Ok(machine))) =
                self.tools.transform(&[(arguments, &end)], usize::MAX)?.pop()
                && let Some(fault @ Judgement::Fault(_)) =
                    self.judge_all(&[inspected(given(machine), &pass)])?.pop()
            {
                judgements[at] = fault;
            }
        }
        Ok(())
    }

    /// Smaller IR first, and then the pass's input without one instruction.
    pub(super) fn unguarded_neighbours(&self, fault: &MirFault) -> Vec<Case> {
        let mut programs = Vec::new();
        if let Program::Generated(module, origin) = &fault.case.program {
            let smaller = module.neighbours().filter(|module| self.adapt(module).is_some());
            programs.extend(smaller.map(|module| Program::Generated(module, *origin)));
        }
        let body = &fault.before.body;
        for at in (0..body.len()).rev().filter(|_| body.len() <= MAX_LINES) {
            // The checker looks at no value, so registers need not be defined.
            let is_kept = |entry: &&String| !entry.starts_with("tracksRegLiveness");
            let header = fault.before.header.iter().filter(is_kept).cloned().collect();
            let machine = Machine {
                header,
                body: [&body[..at], &body[at + 1..]].concat(),
                ..fault.before.clone()
            };
            let is_optional = machine::opcode(&body[at]).is_some()
                && !compare::is_return(&body[at])
                && !body[at].ends_with('{');
            programs.extend(is_optional.then(|| given(machine)));
        }
        programs.into_iter().map(|program| inspected(program, fault.case.last_pass())).collect()
    }

    pub(super) fn unguarded_finding(
        &self,
        fault: &MirFault,
        violation: &Violation,
        machine: &Machine,
    ) -> Result<Finding> {
        let (pass, compiler) = (fault.case.last_pass(), self.tools.compiler(&machine.convention));
        let mut input = format!("{PASS} {pass}\n{}", machine::ir_section(&machine.stub("f")));
        machine.write("f", &mut input);
        let output = compiler.llc.run(&to_assembly(pass), &input)?.ok();
        let reproducer = ProgramReproducer {
            command: compiler.command(&to_assembly(pass)),
            pass: Some(pass.into()),
            listing: output.map(|output| {
                crate::compile::statements(&String::from_utf8_lossy(&output.stdout)).join("\n")
            }),
            ..ProgramReproducer::default()
        };
        let details = violation.details(&format!("from {pass}"), String::new(), reproducer);
        let cause = violation.cause.clone();
        Ok(self.target.finding(self.name(), cause, violation.grade(), (Mode::Mir, input), details))
    }

    pub(super) fn unguarded_tests(&self, finding: &Finding, trace: &Trace) -> Vec<ProgramTest> {
        let arguments = to_assembly(trace.case.last_pass());
        let arguments = arguments.each_ref().map(String::as_str);
        let test = |checks| ProgramTest {
            pipeline: self.tools.compiler(&trace.current.convention).pipeline(&arguments),
            body: format!("# CHECK-LABEL: {{{{^}}}}f:\n{checks}\n{}", finding.input),
            origin: None,
        };
        static_check::checks(finding).into_iter().map(test).collect()
    }
}
