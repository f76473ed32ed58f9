//! Many programs as one module for llc, and what its failures mean.

use std::collections::BTreeMap;

use wavediff_core::{Kind, Result, Symptom, TargetBuild, Trigger, gist};
use wavediff_ir::{Module, Pointers};
use wavediff_llvm::{Failure, Llc, Output, Piece, Pipeline, Step};

#[derive(Clone)]
pub struct Compiler {
    pub llc: Llc,
    /// The kind that this build reads.
    pub pointers: Pointers,
}

impl Compiler {
    pub fn new(target: &TargetBuild, triple: &str) -> Result<Compiler> {
        let llc = Llc::new(&target.build, triple, &target.chip, &target.features)?;
        let is_opaque = llc.run(&["-filetype=null"], "declare void @probe(ptr)\n")?.is_ok();
        Ok(Compiler { llc, pointers: if is_opaque { Pointers::Opaque } else { Pointers::Typed } })
    }

    /// Symbols are renamed by [`Module::symbol`].
    pub fn batch(
        &self,
        arguments: &[impl AsRef<str>],
        programs: &[&Module],
        max_deaths: usize,
    ) -> Result<Vec<Piece<Output, Failure>>> {
        // Module flags and PAL's metadata hold for a whole module, so they decide who shares one.
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for (number, program) in programs.iter().enumerate() {
            groups.entry(program.batch_key()).or_default().push(number);
        }
        let mut pieces = Vec::new();
        for numbers in groups.into_values() {
            pieces.extend(self.llc.batch_of(arguments, &numbers, max_deaths, |numbers| {
                let chosen = numbers.iter().map(|&number| (number, programs[number]));
                Module::join(chosen).print(self.pointers)
            })?);
        }
        Ok(pieces)
    }

    /// The tool and all its arguments.
    pub fn command(&self, arguments: &[impl AsRef<str>]) -> Vec<String> {
        let target = self.llc.target_arguments.iter().map(String::as_str);
        let words = ["llc"].into_iter().chain(target).chain(arguments.iter().map(AsRef::as_ref));
        words.map(String::from).collect()
    }

    /// The RUN line that checks the assembly of a test.
    pub fn pipeline(&self, arguments: &[&str]) -> Pipeline {
        let arguments = self.command(&[arguments, &["%s", "-o", "-"]].concat()).split_off(1);
        let step = Step { tool: "llc", arguments, must_fail: false, passes_on_stderr: false };
        Pipeline { steps: vec![step], filecheck_arguments: vec!["%s".into()] }
    }
}

/// Why llc could not read the IR, as when it is newer than the release. That is no finding.
pub fn unreadable(failure: &Failure) -> Option<String> {
    let line = failure.stderr.lines().find(|line| line.contains("<stdin>:"))?;
    let (_, why) = line.rsplit_once("error: ")?;
    failure.death.is_none().then(|| format!("this release of llc cannot read it: {why}"))
}

/// What the message says of the cause, if there is one.
pub fn trigger(failure: &Failure) -> Option<Trigger> {
    let site = failure.death.as_ref().and_then(Trigger::of_death);
    site.or_else(|| Some(Trigger::Message(gist(failure.message()?))))
}

/// The trigger or, without a message, the pass that was running.
pub fn trigger_or_pass(failure: &Failure) -> Trigger {
    trigger(failure)
        .unwrap_or_else(|| Trigger::Message(gist(failure.pass.as_deref().unwrap_or("llc"))))
}

pub fn symptom(failure: &Failure) -> Symptom {
    let kind = failure.death.as_ref().map_or(Kind::CompileFailure, Kind::of_death);
    Symptom { kind, detail: trigger_or_pass(failure).to_string() }
}

/// What llc does, as the end of a sentence.
pub fn behaviour(failure: &Failure) -> String {
    let pass = failure.pass.as_ref().map(|pass| format!(" (in {pass})")).unwrap_or_default();
    match &failure.death {
        Some(death) => format!("{death}{pass}"),
        None => format!("fails to compile it: {}", failure.message().unwrap_or("no message")),
    }
}
