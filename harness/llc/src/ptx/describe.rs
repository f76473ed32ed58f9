//! Turns a minimal fault into a finding.

use wavediff_core::{
    Blame, Cause, Details, Evidence, Finding, Grade, Lane, Mode, ProgramReproducer, Reproducer,
    Result, Stage, Symptom, Trigger,
};
use wavediff_ir::Module;
use wavediff_ptx::Stop;

use super::execute::{self, Misbehaviour};
use super::{Problem, Ptx, PtxFault, checks, parts};
use crate::compile;
use crate::trigger::Operations;

const ALIGNMENT_RULE: &str = "PTX ISA, 6.4.1: an address must be a multiple of the access size, \
                              or the behaviour is undefined.";
const BOUNDS_RULE: &str = "The IR is defined on this input, and the PTX reaches outside the \
                           variable or state space that it names.";
const RESULT_RULE: &str = "The IR is defined on this input, and the interpreted PTX gives a \
                           result that it does not allow.";

impl Ptx {
    pub(super) fn finding(&self, fault: &PtxFault) -> Result<Finding> {
        let (module, config) = (&*fault.case.module, fault.case.config);
        let (level, cause) = (config.level(), cause(fault, self.symptom(fault)));
        let ptx = if self.kills_tool(fault) { None } else { self.compiled(module, level)? };
        let mut reproducer = ProgramReproducer {
            command: self.compiler.command(&[level]),
            config: Some(config),
            listing: ptx.as_deref().map(checks::listing),
            ..ProgramReproducer::default()
        };
        let (evidence, ours, theirs, reason) = match &fault.problem {
            Problem::Fails(failure) => {
                (reproducer.pass, reproducer.diagnostics) =
                    (failure.pass.clone(), failure.diagnostics());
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
                        reproducer.counterexample = Some(example.clone());
                        let theirs = format!("compiles this to wrong code at {level}");
                        (Evidence::Simulator, example.expected.clone(), theirs, RESULT_RULE)
                    }
                }
            }
        };
        let extent = if config.is_optimized { String::new() } else { format!("only at {level}") };
        let details = Details {
            ours,
            theirs,
            reason: reason.into(),
            extent,
            reproducer: Reproducer::Program(reproducer),
        };
        let input = (Mode::Ll, module.print(self.compiler.pointers));
        Ok(self.target.finding(self.name(), cause, Grade(Blame::Llvm, evidence), input, details))
    }

    /// The PTX of one program under its own names, unless llc fails.
    pub(super) fn compiled(&self, module: &Module, level: &str) -> Result<Option<String>> {
        let output = self.compiler.llc.run(&[level], &module.print(self.compiler.pointers))?;
        Ok(output.ok().map(|output| String::from_utf8_lossy(&output.stdout).into()))
    }
}

pub fn rerun(module: &Module, ptx: &str, trials: usize) -> Option<Misbehaviour> {
    let ptx = wavediff_ptx::Module::parse(ptx);
    execute::compare(module, &ptx, None, trials).ok()?
}

/// A message tells its cause by itself. Otherwise what is left of the program does.
fn cause(fault: &PtxFault, Symptom { kind, detail }: Symptom) -> Cause {
    let (case, is_about_moving) = (&fault.case, fault.is_about_moving());
    let said = match &fault.problem {
        Problem::Fails(failure) => compile::trigger(failure),
        _ => (!detail.is_empty()).then(|| Trigger::Message(detail.clone())),
    };
    if let Some(trigger) = said {
        return Cause::new(Stage::Nvptx, kind, trigger);
    }
    let part =
        if is_about_moving { parts::essential(&case.module).into_iter().next() } else { None };
    let name = part.map_or_else(|| Operations::of(&case.module).name(), |part| part.name());
    // The detail of a silent crash is the pass that was running.
    let trigger = Trigger::part(if detail.is_empty() { name } else { format!("{detail}:{name}") });
    let config = (!case.config.is_optimized && !is_about_moving).then_some(case.config);
    Cause { config, ..Cause::new(Stage::Nvptx, kind, trigger) }
}
