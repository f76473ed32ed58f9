//! The calls of llc that take a function from IR through passes to machine code, many at a time.

use std::collections::BTreeMap;

use wavediff_ir::Module;
use wavediff_isa::code_object::Os;
use wavediff_isa::{Isa, Target};
use wavediff_llvm::{Failure, Output, Piece};

use super::compare;
use super::machine::{self, Machine};
use crate::compile::Compiler;
use crate::machine::{Code, Convention};
use wavediff_core::Result;
use wavediff_core::TargetBuild;

/// The one pass whose input is not legal yet.
pub const LEGALIZER: &str = "si-fix-sgpr-copies";

/// Nothing if llc died too often before it got to the function.
pub type Attempt<T> = Option<std::result::Result<T, Failure>>;

/// The arguments of llc, and what it is given.
pub type Job<'a, T> = (Vec<String>, &'a T);

/// Where a pass belongs in llc's pipeline.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Phase {
    /// Also any pass that the pipeline lacks.
    Ssa,
    /// After SSA form has been left.
    Late,
    /// Any pass on generic machine IR.
    Generic,
}

#[derive(Clone)]
pub struct Tools {
    pal: Compiler,
    hsa: Compiler,
    isa: &'static Isa,
}

pub fn stop(option: &str, pass: &str) -> Vec<String> {
    vec!["-O2".into(), "-simplify-mir".into(), format!("-stop-{option}={pass}")]
}

/// The pass `none` only reads, verifies and prints.
pub fn run_pass(pass: &str) -> Vec<String> {
    vec!["-x=mir".into(), format!("-run-pass={pass}"), "-verify-machineinstrs".into()]
}

/// At `-O0` it runs none of the optimizing passes.
pub fn tail(level: &str, after: &str) -> Vec<String> {
    vec!["-x=mir".into(), level.into(), format!("-start-after={after}"), "-filetype=obj".into()]
}

fn module(compiler: &Compiler, machines: &[&Machine], numbers: &[usize]) -> String {
    let stubs: String =
        numbers.iter().map(|&at| machines[at].stub(&Module::symbol(at, 0))).collect();
    let mut text = machine::ir_section(&compiler.with_module_flags(stubs));
    numbers.iter().for_each(|&at| machines[at].write(&Module::symbol(at, 0), &mut text));
    text
}

/// Under PAL a kernel needs no descriptor, which machine IR would have to match.
fn os_of(convention: &str) -> Os {
    if Convention::named(convention) == Convention::Callable { Os::Hsa } else { Os::Pal }
}

/// Makes one batch of the jobs that have the same arguments and runtime.
/// `take` gets one of the inputs, and the names of the
/// functions that llc got through.
fn in_groups<T, R>(
    jobs: &[Job<T>],
    os: impl Fn(&T) -> Os,
    batch: impl Fn(&[String], &[&T]) -> Result<Vec<Piece<Output, Failure>>>,
    take: impl Fn(&T, &Output, &[String]) -> Result<Vec<R>>,
) -> Result<Vec<Attempt<R>>> {
    let mut groups: BTreeMap<(&[String], bool), Vec<usize>> = BTreeMap::new();
    for (at, (arguments, input)) in jobs.iter().enumerate() {
        groups.entry((arguments, os(input) == Os::Hsa)).or_default().push(at);
    }
    let mut attempts: Vec<Attempt<R>> = jobs.iter().map(|_| None).collect();
    for ((arguments, _), members) in groups {
        let inputs: Vec<&T> = members.iter().map(|&at| jobs[at].1).collect();
        for piece in batch(arguments, &inputs)? {
            match piece {
                Piece::Failed(number, failure) => attempts[members[number]] = Some(Err(failure)),
                Piece::Passed(numbers, output) => {
                    let names: Vec<_> =
                        numbers.iter().map(|&number| Module::symbol(number, 0)).collect();
                    for (number, result) in
                        numbers.into_iter().zip(take(inputs[0], &output, &names)?)
                    {
                        attempts[members[number]] = Some(Ok(result));
                    }
                }
            }
        }
    }
    Ok(attempts)
}

impl Tools {
    pub fn new(target: &TargetBuild) -> Result<Tools> {
        let (hsa, isa) =
            (Compiler::for_amdgpu(target)?, Isa::of(Target::new(&target.chip, &target.features)?));
        Ok(Tools { pal: hsa.for_os(Os::Pal), hsa, isa })
    }

    /// llc for a function of this calling convention.
    pub fn compiler(&self, convention: &str) -> &Compiler {
        if os_of(convention) == Os::Hsa { &self.hsa } else { &self.pal }
    }

    pub fn broken(&self, why: &str) -> wavediff_core::Error {
        wavediff_llvm::Error::Broken(self.pal.llc.path.clone(), why.into()).into()
    }

    pub fn machines(&self, output: &Output, names: &[String]) -> Result<Vec<Machine>> {
        let file = machine::split(&String::from_utf8_lossy(&output.stdout)).unwrap_or_default();
        let mut all: BTreeMap<_, _> =
            file.functions.into_iter().map(|entry| (entry.name, entry.machine)).collect();
        let machines = names.iter().map(|name| all.remove(name)).collect::<Option<_>>();
        machines.ok_or_else(|| self.broken("it left a function out of its machine IR"))
    }

    /// Each module is one function.
    pub fn select(&self, jobs: &[Job<Module>]) -> Result<Vec<Attempt<Machine>>> {
        let batch = |arguments: &[String], modules: &[&Module]| {
            self.compiler(&modules[0].functions[0].convention).batch(arguments, modules, usize::MAX)
        };
        let os = |module: &Module| os_of(&module.functions[0].convention);
        let mut attempts =
            in_groups(jobs, os, batch, |_, output, names| self.machines(output, names))?;
        for (attempt, (_, module)) in attempts.iter_mut().zip(jobs) {
            if let Some(Ok(machine)) = attempt {
                machine.convention.clone_from(&module.functions[0].convention);
            }
        }
        Ok(attempts)
    }

    pub fn transform(&self, jobs: &[Job<Machine>], deaths: usize) -> Result<Vec<Attempt<Machine>>> {
        let batch = |arguments: &[String], machines: &[&Machine]| {
            self.batch(&[arguments, &["-simplify-mir".into()]].concat(), machines, deaths)
        };
        let os = |machine: &Machine| os_of(&machine.convention);
        let mut attempts =
            in_groups(jobs, os, batch, |_, output, names| self.machines(output, names))?;
        for (attempt, (_, input)) in attempts.iter_mut().zip(jobs) {
            if let Some(Ok(machine)) = attempt {
                machine.convention.clone_from(&input.convention);
            }
        }
        Ok(attempts)
    }

    pub fn finish(&self, jobs: &[Job<Machine>]) -> Result<Vec<Attempt<Code>>> {
        let batch = |arguments: &[String], all: &[&Machine]| self.batch(arguments, all, usize::MAX);
        let os = |machine: &Machine| os_of(&machine.convention);
        let mut attempts = in_groups(jobs, os, batch, |first, output, names| {
            let code = self.compiler(&first.convention).load(self.isa, output)?;
            Ok(names.iter().map(|name| code.of_function(name)).collect())
        })?;
        for (attempt, (_, machine)) in attempts.iter_mut().zip(jobs) {
            if let Some(Ok(code)) = attempt {
                code.scratch_offset_sgpr = compare::scratch_offset_sgpr(machine);
            }
        }
        Ok(attempts)
    }

    fn batch(
        &self,
        arguments: &[String],
        all: &[&Machine],
        deaths: usize,
    ) -> Result<Vec<Piece<Output, Failure>>> {
        let compiler = self.compiler(&all[0].convention);
        Ok(compiler
            .llc
            .batch(arguments, all.len(), deaths, |numbers| module(compiler, all, numbers))?)
    }

    /// Nothing if this build has no machine pass of that name.
    pub fn stage(&self, pass: &str) -> Result<Option<Phase>> {
        // A comma would name a second pass, and a RUN line goes to a shell.
        let is_name = pass.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
        if !is_name || pass.is_empty() || pass == "none" {
            return Ok(None);
        }
        let llc = &self.pal.llc;
        let refusal = llc.run(&run_pass(pass), "--- |\n  ; empty\n...\n")?.err();
        if refusal.is_some_and(|refusal| refusal.stderr.contains(pass) && refusal.pass.is_none()) {
            return Ok(None);
        }
        let listed = llc.run(&["-O2", "-debug-pass=Arguments", "-filetype=null"], "")?;
        let listed = listed.map_err(|_| self.broken("it does not list its passes"))?.stderr;
        let order: Vec<_> = listed.lines().next().unwrap_or_default().split(" -").collect();
        let at = |name: &str| order.iter().position(|each| *each == name);
        Ok(match at(pass) {
            None => Some(Phase::Ssa),
            own if own < at(LEGALIZER) => None,
            own if own < at("livevars") => Some(Phase::Ssa),
            _ => Some(Phase::Late),
        })
    }
}
