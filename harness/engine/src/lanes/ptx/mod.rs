//! The `ptx` lane: llc compiles calls that pass aggregates, and small IR functions, for NVPTX, and
//! our interpreter runs the PTX.
//!
//! A fault is proved by an input on which the IR is defined, and the PTX makes an access that the
//! PTX ISA manual leaves undefined or gives a result that the IR does not allow. Agreement proves
//! only the inputs that were tried, on one thread, and nothing of what ptxas makes of the code.

mod checks;
mod describe;
mod execute;
mod parts;
mod passing;
mod simplify;
mod steering;

use std::collections::BTreeMap;
use std::sync::Arc;

use arbitrary::Unstructured;
use wavediff_ir::{Module, Vocabulary};
use wavediff_llvm::{Failure, Piece, Ptxas};
use wavediff_ptx::Stop;

use super::codegen::trials::Trials;
use super::program::compile::{self, Compiler};
use super::program::{cause, document};
use crate::Result;
use crate::corpus::{Corpus, Language};
use crate::emit::ProgramTest;
use crate::examiner::{Document, Options, Place};
use crate::finding::{Finding, Kind, Lane};
use crate::hunter::{Judgement, Located, ProgramLane, Symptom};
use execute::{KERNEL, Misbehaviour};
use passing::Passing;
use steering::Steering;

/// The usual one first.
const LEVELS: [&str; 2] = ["-O2", "-O0"];

/// How many inputs a case gets. Moving bytes goes wrong on nearly any.
const PASSING_TRIALS: usize = 8;
const QUICK_TRIALS: usize = 24;
const THOROUGH_TRIALS: usize = 400;

#[derive(Clone, Hash)]
pub struct Case {
    /// The entry first.
    module: Arc<Module>,
    /// What the module was made from, if it only moves values.
    passing: Option<Passing>,
    level: &'static str,
    trials: usize,
}

impl Case {
    fn of_passing(passing: Passing, level: &'static str) -> Case {
        let module = passing.module().into();
        Case { module, passing: Some(passing), level, trials: PASSING_TRIALS }
    }

    fn of_module(module: Module, level: &'static str, trials: usize) -> Case {
        Case { module: module.into(), passing: None, level, trials }
    }
}

#[derive(Clone)]
pub struct Fault {
    case: Case,
    problem: Problem,
}

impl Fault {
    /// Whether the cause is in how a value is moved. A function may have to compute with an
    /// argument for a bad access to it to be made at all.
    fn is_about_moving(&self) -> bool {
        let is_bad_access = matches!(
            self.problem,
            Problem::Misbehaves(Misbehaviour::Stopped(Stop::Misaligned(_) | Stop::OutOfBounds(_)))
        );
        self.case.passing.is_some() || is_bad_access
    }
}

#[derive(Clone)]
enum Problem {
    Fails(Failure),
    Misbehaves(Misbehaviour),
    /// With the message of ptxas.
    Malformed(String),
}

pub struct Ptx {
    place: Place,
    compiler: Compiler,
    ptxas: Option<Ptxas>,
    steering: Steering,
    vocabulary: Vocabulary,
}

impl Ptx {
    pub fn new(place: &Place, options: &Options) -> Result<Ptx> {
        let compiler = Compiler::new(place, "nvptx64")?;
        let corpus = options.corpus.as_deref().map(Corpus::open).transpose()?;
        let fragments = corpus.map(|corpus| corpus.fragments(Language::Ptx)).transpose()?;
        let steering = Steering::new(&fragments.unwrap_or_default());
        let (ptxas, vocabulary) = (Ptxas::find(&place.chip), Vocabulary::default());
        Ok(Ptx { place: place.clone(), compiler, ptxas, steering, vocabulary })
    }

    /// The first error of ptxas in each function. An error elsewhere means that this ptxas does not
    /// know the chip or the version of PTX, and then it judges nothing.
    fn syntax_errors(
        &self,
        text: &str,
        ptx: &wavediff_ptx::Module,
        counts: &mut BTreeMap<String, u64>,
    ) -> Result<BTreeMap<String, String>> {
        let Some(ptxas) = &self.ptxas else { return Ok(BTreeMap::new()) };
        let lines: Vec<&str> = text.lines().collect();
        let mut errors = BTreeMap::new();
        for (number, message) in ptxas.errors(text)? {
            let end =
                lines.get(number.wrapping_sub(1)).map(|line| line.as_bytes().as_ptr_range().end);
            let has_line = |name: &&str| {
                let range = ptx.text(name).unwrap_or_default().as_bytes().as_ptr_range();
                end.is_some_and(|end| range.contains(&end))
            };
            let Some(name) = ptx.names().find(has_line) else {
                *counts.entry(format!("batches that ptxas refused: {message}")).or_default() += 1;
                return Ok(BTreeMap::new());
            };
            errors.entry(name.into()).or_insert(message);
        }
        *counts.entry("functions checked by ptxas".into()).or_default() +=
            ptx.names().count() as u64;
        Ok(errors)
    }
}

impl ProgramLane for Ptx {
    type Case = Case;
    type Fault = Fault;

    const LANE: Lane = Lane::Ptx;
    const UNIT_SIZE: usize = 500;
    const ENTROPY: usize = 1024;

    fn place(&self) -> &Place {
        &self.place
    }

    fn generate(&self, u: &mut Unstructured) -> arbitrary::Result<Case> {
        let level = LEVELS[usize::from(u.ratio(1, 4)?)];
        if u.ratio(1, 2)? {
            return Ok(Case::of_passing(Passing::generate(u, &self.steering)?, level));
        }
        let mut function = wavediff_ir::generate(u, &self.vocabulary)?;
        if !self.steering.favours(&function) {
            function = wavediff_ir::generate(u, &self.vocabulary)?;
        }
        let module = Module::from(function);
        match execute::obstacle(&module) {
            None if Trials::is_worthwhile(&module) => {
                Ok(Case::of_module(module, level, QUICK_TRIALS))
            }
            _ => Err(arbitrary::Error::IncorrectFormat),
        }
    }

    fn read(&self, document: Document) -> Result<Vec<Located<Case>>> {
        let programs = document::programs(document)?;
        let callees = |module: &Module| module.functions[1..].to_vec();
        let called = programs.iter().flat_map(|(_, program)| program.as_ref().map(callees));
        let called: Vec<String> = called.flatten().map(|function| function.name).collect();
        let mut cases = Vec::new();
        for (place, program) in programs {
            let mut module = match program {
                Ok(module) => module,
                Err(why) => {
                    cases.push((place, Err(why)));
                    continue;
                }
            };
            let is_called = called.contains(&module.functions[0].name);
            match execute::obstacle(&module) {
                // Its caller is judged in its stead.
                Some(_) if is_called => {}
                Some(why) => cases.push((place, Err(why.into()))),
                None => {
                    normalize(&mut module);
                    let case = |level| Case::of_module(module.clone(), level, THOROUGH_TRIALS);
                    cases.extend(LEVELS.map(|level| (place.clone(), Ok(case(level)))));
                }
            }
        }
        Ok(cases)
    }

    fn judge(
        &self,
        cases: &[Case],
        max_deaths: usize,
        counts: &mut BTreeMap<String, u64>,
    ) -> Result<Vec<Judgement<Fault>>> {
        let mut judgements: Vec<_> = cases.iter().map(|_| Judgement::Untried).collect();
        for level in LEVELS {
            let indices: Vec<usize> =
                (0..cases.len()).filter(|&at| cases[at].level == level).collect();
            let modules: Vec<&Module> = indices.iter().map(|&at| &*cases[at].module).collect();
            let fault = |number: usize, problem| {
                Judgement::Fault(Fault { case: cases[indices[number]].clone(), problem })
            };
            for piece in self.compiler.batch(&[level], &modules, max_deaths)? {
                let (numbers, output) = match piece {
                    Piece::Compiled(numbers, output) => (numbers, output),
                    Piece::Failed(number, failure) => {
                        judgements[indices[number]] = match compile::unreadable(&failure) {
                            Some(why) => Judgement::Unsupported(why),
                            None => fault(number, Problem::Fails(failure)),
                        };
                        continue;
                    }
                };
                let text = String::from_utf8_lossy(&output.stdout);
                let ptx = wavediff_ptx::Module::parse(&text);
                let mut errors = self.syntax_errors(&text, &ptx, counts)?;
                for number in numbers {
                    let Case { module, trials, .. } = &cases[indices[number]];
                    let symbol = |function| compile::symbol(number, function);
                    let error =
                        (0..module.functions.len()).find_map(|at| errors.remove(&symbol(at)));
                    let outcome = execute::compare(module, &ptx, &symbol(0), *trials);
                    judgements[indices[number]] = match (outcome, error) {
                        (Ok(Some(how)), _) => fault(number, Problem::Misbehaves(how)),
                        (_, Some(message)) => fault(number, Problem::Malformed(message)),
                        (Ok(None), None) => Judgement::Agreed,
                        // Without the case's number, many can share the reason.
                        (Err(why), None) => Judgement::Unsupported(why.replace(&symbol(0), "f")),
                    };
                }
            }
        }
        Ok(judgements)
    }

    fn symptom(&self, fault: &Fault) -> Symptom {
        let (kind, detail) = match &fault.problem {
            Problem::Fails(failure) => return compile::symptom(failure),
            Problem::Malformed(message) => {
                (Kind::CompileFailure, format!("ptxas:{}", compile::gist(message)))
            }
            Problem::Misbehaves(Misbehaviour::Stopped(Stop::Misaligned(_))) => {
                (Kind::Misaligned, String::new())
            }
            Problem::Misbehaves(Misbehaviour::Stopped(Stop::BadAddress(_))) => {
                (Kind::WrongResult, "address-in-wrong-space".into())
            }
            // A store that is too wide hits a neighbour or, without one, leaves its variable.
            Problem::Misbehaves(_) => (Kind::WrongResult, String::new()),
        };
        Symptom { kind, detail }
    }

    fn neighbours(&self, fault: &Fault) -> Vec<Case> {
        let Case { module, passing, level, .. } = &fault.case;
        let (passings, modules) = match passing {
            Some(passing) => (simplify::neighbours(passing, self.kills_tool(fault)), Vec::new()),
            None => {
                let named = simplify::named_instructions(module, &self.symptom(fault).detail);
                (simplify::isolated(module), [named, module.neighbours()].concat())
            }
        };
        let usual = (*level != LEVELS[0]).then(|| Case { level: LEVELS[0], ..fault.case.clone() });
        // Changing the program and the level at once mostly saves a round.
        let leap = passings.first().filter(|_| usual.is_some()).cloned();
        let leap = leap.map(|passing| Case::of_passing(passing, LEVELS[0]));
        let passings = passings.into_iter().map(|passing| Case::of_passing(passing, level));
        let modules = modules.into_iter().filter(|module| execute::obstacle(module).is_none());
        let trials = if self.kills_tool(fault) { 1 } else { THOROUGH_TRIALS };
        let modules = modules.map(|module| Case::of_module(module, level, trials));
        leap.into_iter().chain(usual).chain(passings).chain(modules).collect()
    }

    fn has_cause_of(&self, case: &Case, minimal: &Fault) -> bool {
        if minimal.case.level != LEVELS[0] && case.level != minimal.case.level {
            return false;
        }
        if !minimal.is_about_moving() {
            return cause::is_in(&case.module, &minimal.case.module);
        }
        let parts = parts::parts(&case.module);
        parts::essential(&minimal.case.module).iter().all(|needed| {
            parts.iter().any(|part| match self.kills_tool(minimal) {
                true => part.fails_like(needed),
                false => part.shrinks_to(needed),
            })
        })
    }

    fn kills_tool(&self, fault: &Fault) -> bool {
        matches!(fault.problem, Problem::Fails(_))
    }

    fn describe(&self, minimal: &[Fault]) -> Result<Vec<Finding>> {
        minimal.iter().map(|fault| self.finding(fault)).collect()
    }

    fn is_finding(&self, fault: &Fault, finding: &Finding) -> bool {
        self.symptom(fault).kind == finding.kind && fault.case.level == level_of(finding)
    }

    fn tests(&self, finding: &Finding, is_good_here: bool) -> Result<Vec<ProgramTest>> {
        self.draft_tests(finding, is_good_here)
    }
}

fn level_of(finding: &Finding) -> &'static str {
    let is_given = |level: &&str| finding.details.command.iter().any(|given| given == level);
    LEVELS.into_iter().find(is_given).unwrap_or(LEVELS[0])
}

/// Gives a user's functions names that are valid in PTX and harmless in a test, and conventions
/// that NVPTX has.
fn normalize(module: &mut Module) {
    let original = module.clone();
    module.rename(|name| match (original.position(name), original.functions.len()) {
        (_, 1) => "f".into(),
        (Some(0), _) => "caller".into(),
        (Some(1), _) => "callee".into(),
        (number, _) => format!("callee{}", number.unwrap_or(0)),
    });
    for function in module.functions.iter_mut().filter(|each| each.convention != KERNEL) {
        function.convention.clear();
    }
}
