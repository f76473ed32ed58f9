//! Turns a minimal fault into a finding.

use wavediff_ir::Module;
use wavediff_ptx::Stop;

use super::execute::{self, Misbehaviour};
use super::{Fault, LEVELS, Problem, Ptx, checks, parts};
use crate::Result;
use crate::finding::{
    Blame, Details, Evidence, Expectation, Finding, Kind, Lane, Mode, Severity, State,
};
use crate::hunter::{ProgramLane, Symptom};
use crate::lanes::program::{cause, compile};

const ALIGNMENT_RULE: &str = "PTX ISA, 6.4.1: an address must be a multiple of the access size, \
                              or the behaviour is undefined.";
const BOUNDS_RULE: &str = "The IR is defined on this input, and the PTX reaches outside the \
                           variable or state space that it names.";
const RESULT_RULE: &str = "The IR is defined on this input, and the interpreted PTX gives a \
                           result that it does not allow.";

impl Ptx {
    pub(super) fn finding(&self, fault: &Fault) -> Result<Finding> {
        let (module, level) = (&*fault.case.module, fault.case.level);
        let Symptom { kind, detail } = self.symptom(fault);
        let ptx = if self.kills_tool(fault) { None } else { self.compiled(module, level)? };
        let mut details = Details {
            extent: if level == LEVELS[0] { String::new() } else { format!("only at {level}") },
            expectation: Expectation::Meaning,
            command: self.compiler.command(&[level]),
            listing: ptx.as_deref().map(checks::listing),
            ..Details::default()
        };
        let (evidence, ours, theirs, reason) = match &fault.problem {
            Problem::Fails(failure) => {
                details.pass = failure.pass.clone();
                let theirs = compile::behaviour(failure);
                (Evidence::Law, "valid IR".into(), theirs, "llc must compile valid IR.")
            }
            Problem::Malformed(message) => {
                let theirs = format!("emits PTX that ptxas refuses: {message}");
                (Evidence::Law, "valid IR".into(), theirs, "ptxas must accept what llc emits.")
            }
            Problem::Misbehaves(in_batch) => {
                // Compiled alone, its names are those of the listing.
                let alone = ptx.as_deref().and_then(|ptx| rerun(module, ptx, fault.case.trials));
                match alone.as_ref().unwrap_or(in_batch) {
                    Misbehaviour::Stopped(stop) => {
                        let theirs = format!("emits code in which {stop}");
                        let (ours, rule) = match stop {
                            Stop::Misaligned(_) => ("every access is aligned", ALIGNMENT_RULE),
                            _ => ("every access stays within its variable", BOUNDS_RULE),
                        };
                        (Evidence::Simulator, ours.into(), theirs, rule)
                    }
                    Misbehaviour::Differs(example) => {
                        details.counterexample = Some(example.clone());
                        let theirs = format!("compiles this to wrong code at {level}");
                        (Evidence::Simulator, example.expected.clone(), theirs, RESULT_RULE)
                    }
                }
            }
        };
        let signature = signature(fault, kind, detail);
        Ok(Finding {
            id: Finding::id_of(&signature),
            signature,
            lane: Lane::Ptx,
            kind,
            blame: Blame::Llvm,
            evidence,
            severity: if kind == Kind::CompileFailure { Severity::Medium } else { Severity::High },
            state: State::New,
            target: self.place.chip.clone(),
            mattr: self.place.features.clone(),
            llvm: self.place.build.version.clone(),
            mode: Mode::Ll,
            input: module.print(self.compiler.pointers),
            hits: 0,
            details: Details { ours, theirs, reason: reason.into(), ..details },
        })
    }

    /// The PTX of one program under its own names, unless llc fails.
    pub(super) fn compiled(&self, module: &Module, level: &str) -> Result<Option<String>> {
        let output = self.compiler.llc.run(&[level], &module.print(self.compiler.pointers))?;
        Ok(output.ok().map(|output| String::from_utf8_lossy(&output.stdout).into()))
    }
}

pub fn rerun(module: &Module, ptx: &str, trials: usize) -> Option<Misbehaviour> {
    let ptx = wavediff_ptx::Module::parse(ptx);
    execute::compare(module, &ptx, &module.functions[0].name, trials).ok()?
}

/// A message tells its cause by itself. Otherwise what is left of the program does.
fn signature(fault: &Fault, kind: Kind, detail: String) -> String {
    let case = &fault.case;
    let is_silent =
        matches!(&fault.problem, Problem::Fails(failure) if failure.message().is_none());
    if !detail.is_empty() && !is_silent {
        return format!("nvptx/{kind}/{detail}");
    }
    let part = parts::essential(&case.module).into_iter().find(|_| fault.is_about_moving());
    let cause = part.map_or_else(|| cause::name(&case.module), |part| part.name());
    let pass = if is_silent { detail + ":" } else { String::new() };
    let level = if case.level == LEVELS[0] || fault.is_about_moving() { "" } else { ":O0" };
    format!("nvptx/{kind}/{pass}{cause}{level}")
}
