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

use crate::aim;
use std::collections::BTreeMap;
use std::sync::Arc;
use wavediff_core::Aim;

use arbitrary::Unstructured;
use wavediff_core::corpus::Language;
use wavediff_core::{
    Counts, Cut, Document, Finding, Judgement, Kind, KnownCauses, Lane, LaneSpec, LlcConfig,
    Located, Mode, Options, ProgramTest, Repeat, Result, Symptom, TargetBuild, Tool, Unit, fuzzer,
    gist, stable_hash,
};
use wavediff_ir::{Machine, Module, Target, Vocabulary};
use wavediff_llvm::{Failure, Piece, Ptxas};
use wavediff_ptx::Stop;

use crate::compile::{self, Compiler};
use crate::document;

use crate::trigger::{Operations, some_neighbours};
use execute::Misbehaviour;
use parts::Part;
use passing::Passing;
use steering::Steering;

pub static LANE: LaneSpec = LaneSpec {
    name: "ptx",
    tool: Tool::Llc,
    backend: "NVPTX",
    reads: Mode::Ll,
    takes_subject: false,
    // It has one chip, where the other lanes have nine.
    weight: 12,
    fits: |chip| chip.starts_with("sm_"),
    open: |target, options| Ok(fuzzer(Ptx::new(target, options)?)),
};

/// As many bytes as one case draws.
const ENTROPY: usize = 1024;
/// A whole program takes llc as long as about this many small functions.
const FUNCTIONS_PER_PROGRAM: u8 = 8;
/// The usual one first. NVPTX has only SelectionDAG.
const CONFIGS: [LlcConfig; 2] = [LlcConfig::ALL[0], LlcConfig::ALL[2]];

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
    config: LlcConfig,
    trials: usize,
}

impl Case {
    fn of_passing(passing: Passing, config: LlcConfig) -> Case {
        let module = passing.module().into();
        Case { module, passing: Some(passing), config, trials: PASSING_TRIALS }
    }

    /// The case without what a known cause needs. `is_failure` if that cause makes llc fail.
    fn without(&self, (config, needs): &(LlcConfig, Needs), is_failure: bool) -> Cut<Case> {
        let needed = match needs {
            _ if *config != CONFIGS[0] && self.config != *config => return Cut::Impossible,
            Needs::Parts(needed) => needed,
            Needs::Operations(operations) => {
                let cut = if is_failure { Operations::remove } else { Operations::cut };
                return cut(operations, &self.module)
                    .map(|rest| Case::of_module(rest, self.config, self.trials));
            }
        };
        let has = |parts: &[Part], needed: &Part| {
            parts.iter().any(|part| {
                if is_failure { part.fails_like(needed) } else { part.shrinks_to(needed) }
            })
        };
        let parts = parts::parts(&self.module);
        if !needed.iter().all(|needed| has(&parts, needed)) {
            return Cut::Impossible;
        }
        let Some(mut rest) = self.passing.clone() else {
            return if is_failure { Cut::Nothing } else { Cut::Impossible };
        };
        let (whole, count) = (rest.clone(), rest.values.len());
        rest.values.retain(|value| {
            let alone = Passing { values: vec![value.clone()], ..whole.clone() };
            needed.first().is_some_and(|needed| !has(&parts::parts(&alone.module()), needed))
        });
        if (1..count).contains(&rest.values.len()) {
            Cut::Rest(Case::of_passing(rest, self.config))
        } else {
            Cut::Nothing
        }
    }

    fn of_module(module: Module, config: LlcConfig, trials: usize) -> Case {
        Case { module: module.into(), passing: None, config, trials }
    }
}

#[derive(Clone)]
pub struct PtxFault {
    case: Case,
    problem: Problem,
}

impl PtxFault {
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

/// What a case needs to repeat a known cause.
#[derive(Clone)]
enum Needs {
    Operations(Box<Operations>),
    /// Parts of the values that it moves.
    Parts(Vec<Part>),
}

#[derive(Clone)]
pub struct Ptx {
    aim: Aim,
    target: TargetBuild,
    compiler: Compiler,
    ptxas: Option<Ptxas>,
    steering: Steering,
    vocabulary: Vocabulary,
    known: KnownCauses<(LlcConfig, Needs)>,
}

impl Ptx {
    pub fn new(target: &TargetBuild, options: &Options) -> Result<Ptx> {
        let compiler = Compiler::new(target, "nvptx64")?;
        let steering = Steering::new(&options.fragments(Language::Ptx)?);
        let (ptxas, vocabulary) = (Ptxas::find(&target.chip), Vocabulary::default());
        Ok(Ptx {
            aim: options.only.clone(),
            target: target.clone(),
            compiler,
            ptxas,
            steering,
            vocabulary,
            known: KnownCauses::default(),
        })
    }

    fn draw(&self, u: &mut Unstructured) -> arbitrary::Result<Case> {
        let config = CONFIGS[usize::from(u.ratio(1, 4)?)];
        if u.ratio(1, 2)? {
            return Ok(Case::of_passing(Passing::generate(u, &self.steering)?, config));
        }
        let module = if u.ratio(1, FUNCTIONS_PER_PROGRAM + 1)? {
            wavediff_ir::generate_program(u, Machine::Nvptx)?
        } else {
            let mut function = wavediff_ir::generate(u, &self.vocabulary)?;
            if !self.steering.favours(&function) {
                function = wavediff_ir::generate(u, &self.vocabulary)?;
            }
            Module { target: Target::Nvptx, ..Module::from(function) }
        };
        match execute::obstacle(&module) {
            None if execute::is_worthwhile(&module) => {
                Ok(Case::of_module(module, config, QUICK_TRIALS))
            }
            _ => Err(arbitrary::Error::IncorrectFormat),
        }
    }

    /// The first error of ptxas in each function. An error elsewhere means that this ptxas does not
    /// know the chip or the version of PTX, and then it judges nothing.
    fn syntax_errors(
        &self,
        text: &str,
        ptx: &wavediff_ptx::Module,
        counts: &mut Counts,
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
                counts.add(format!("batches that ptxas refused: {message}"), 1);
                return Ok(BTreeMap::new());
            };
            errors.entry(name.into()).or_insert(message);
        }
        counts.add("functions checked by ptxas", ptx.names().count() as u64);
        Ok(errors)
    }
}

impl Lane for Ptx {
    type Case = Case;
    type Fault = PtxFault;

    fn name(&self) -> &'static str {
        LANE.name
    }

    fn fork(&self) -> Self {
        self.clone()
    }

    fn unit_size(&self) -> usize {
        500
    }

    fn steering(&self) -> Result<u64> {
        Ok(stable_hash(format!("{:?}", self.steering)))
    }

    fn target(&self) -> &TargetBuild {
        &self.target
    }

    fn generate(&self, unit: Unit) -> Result<Vec<Case>> {
        Ok(unit.draw(unit.rng(self.name(), &self.target.chip), ENTROPY, |u| {
            aim::admitted(&self.aim, self.draw(u)?, |case| Some(&case.module))
        }))
    }

    fn names(&self) -> Vec<String> {
        aim::sampled_operations(|u| Ok(Module::clone(&self.draw(u)?.module)))
    }

    fn read(&self, document: Document) -> Result<Vec<Located<Case>>> {
        let mut cases = Vec::new();
        for program in document::programs(document, Target::Nvptx)? {
            match program.module.clone() {
                Ok(mut module) => {
                    normalize(&mut module);
                    let case = |config| Case::of_module(module.clone(), config, THOROUGH_TRIALS);
                    cases.extend(CONFIGS.map(|config| program.locate(Ok(case(config)))));
                }
                Err(why) => cases.push(program.locate(Err(why))),
            }
        }
        Ok(cases)
    }

    fn judge(
        &self,
        cases: &[Case],
        max_deaths: usize,
        counts: &mut Counts,
    ) -> Result<Vec<Judgement<PtxFault>>> {
        let mut judgements: Vec<_> = cases.iter().map(|_| Judgement::Untried).collect();
        for config in CONFIGS {
            let indices: Vec<usize> =
                (0..cases.len()).filter(|&at| cases[at].config == config).collect();
            let modules: Vec<&Module> = indices.iter().map(|&at| &*cases[at].module).collect();
            let fault = |number: usize, problem| {
                Judgement::Fault(PtxFault { case: cases[indices[number]].clone(), problem })
            };
            for piece in self.compiler.batch(&[config.level()], &modules, max_deaths)? {
                let (numbers, output) = match piece {
                    Piece::Passed(numbers, output) => (numbers, output),
                    Piece::Failed(number, failure) => {
                        judgements[indices[number]] =
                            match compile::refusal(&failure, modules[number]) {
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
                    let symbol = |function| Module::symbol(number, function);
                    let error =
                        (0..module.functions.len()).find_map(|at| errors.remove(&symbol(at)));
                    let outcome = execute::compare(module, &ptx, Some(number), *trials);
                    judgements[indices[number]] = match (outcome, error) {
                        (Ok(Some(how)), _) => fault(number, Problem::Misbehaves(how)),
                        (_, Some(message)) => fault(number, Problem::Malformed(message)),
                        (Ok(None), None) => Judgement::Agreed,
                        (Err(why), None) => {
                            Judgement::StaticOnly(shared_reason(&why.replace(&symbol(0), "f")))
                        }
                    };
                }
            }
        }
        Ok(judgements)
    }

    fn symptom(&self, fault: &PtxFault) -> Symptom {
        let (kind, detail) = match &fault.problem {
            Problem::Fails(failure) => return compile::symptom(failure),
            Problem::Malformed(message) => {
                (Kind::CompileFailure, format!("ptxas:{}", gist(message)))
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

    fn neighbours(&self, fault: &PtxFault) -> Vec<Case> {
        let Case { module, passing, config, .. } = &fault.case;
        let (passings, modules) = match passing {
            Some(passing) => (simplify::neighbours(passing, self.kills_tool(fault)), Vec::new()),
            None => {
                let named = simplify::named_instructions(module, &self.symptom(fault).detail);
                (
                    simplify::isolated(module),
                    named.into_iter().chain(crate::trigger::neighbours(module)).collect(),
                )
            }
        };
        let usual =
            (*config != CONFIGS[0]).then(|| Case { config: CONFIGS[0], ..fault.case.clone() });
        // Changing the program and the level at once mostly saves a round.
        let leap = passings.first().filter(|_| usual.is_some()).cloned();
        let leap = leap.map(|passing| Case::of_passing(passing, CONFIGS[0]));
        let passings = passings.into_iter().map(|passing| Case::of_passing(passing, *config));
        let must_run = matches!(fault.problem, Problem::Misbehaves(_));
        let modules =
            modules.into_iter().filter(|module| !must_run || execute::obstacle(module).is_none());
        let trials = if self.kills_tool(fault) { 1 } else { THOROUGH_TRIALS };
        let modules = modules.map(|module| Case::of_module(module, *config, trials));
        leap.into_iter().chain(usual).chain(passings).chain(modules).collect()
    }

    fn neighbours_from(
        &self,
        fault: &PtxFault,
        first: usize,
        misses: u32,
    ) -> Option<Vec<(usize, Case)>> {
        let Case { module, passing, config, .. } = &fault.case;
        if passing.is_some() || module.is_small() {
            return None;
        }
        let page = some_neighbours(module, first, misses, self.kills_tool(fault))?.into_iter();
        Some(
            page.map(|(edit, module)| (edit, Case::of_module(module, *config, QUICK_TRIALS)))
                .collect(),
        )
    }

    fn avoid(&self, cases: &[Case]) -> Vec<(usize, Repeat<Case>)> {
        // A user's function is compiled as it is.
        let is_generated = |case: &Case| case.trials != THOROUGH_TRIALS;
        self.known.avoid(cases, |needs, case| {
            if is_generated(case) { case.without(needs, true) } else { Cut::Impossible }
        })
    }

    fn recognize(&self, fault: &PtxFault) -> Option<Repeat<Case>> {
        self.known.recognize(&self.symptom(fault), |needs| {
            fault.case.without(needs, self.kills_tool(fault))
        })
    }

    fn kills_tool(&self, fault: &PtxFault) -> bool {
        matches!(fault.problem, Problem::Fails(_))
    }

    fn describe(&self, reduced: &[PtxFault]) -> Result<Vec<Arc<Finding>>> {
        let mut findings = Vec::new();
        for fault in reduced {
            let needs = match fault.is_about_moving() {
                true => Needs::Parts(parts::essential(&fault.case.module)),
                false => Needs::Operations(Box::new(Operations::of(&fault.case.module))),
            };
            let (needs, finding) = ((fault.case.config, needs), self.finding(fault)?);
            findings.push(self.known.learn(
                self.symptom(fault),
                needs,
                self.kills_tool(fault),
                finding,
            ));
        }
        Ok(findings)
    }

    fn is_finding(&self, fault: &PtxFault, finding: &Finding) -> bool {
        self.symptom(fault).kind == finding.kind
            && fault.case.config == finding.reproducer().config().unwrap_or(CONFIGS[0])
    }

    fn tests(&self, finding: &Finding, is_good_here: bool) -> Result<Vec<ProgramTest>> {
        self.draft_tests(finding, is_good_here)
    }
}

/// Without the operands of an instruction that it quotes, so that many cases can share it.
fn shared_reason(why: &str) -> String {
    match why.strip_prefix('`').and_then(|rest| rest.split_once('`')) {
        Some((statement, rest)) => {
            let opcode = statement.split(' ').find(|word| !word.starts_with('@'));
            format!("this `{}`{rest}", opcode.unwrap_or_default().trim_end_matches(';'))
        }
        None => why.into(),
    }
}

/// Gives a user's symbols names that are valid in PTX and harmless in a test, and takes away the
/// conventions of AMDGPU.
fn normalize(module: &mut Module) {
    let (function_count, mut names) = (module.functions.len(), BTreeMap::new());
    for (number, name) in module.symbols().enumerate() {
        let new = match number {
            // llc puts the value of a setting in place of a call of this.
            _ if name.starts_with("__nvvm_reflect") => name.into(),
            0 if function_count == 1 => "f".into(),
            0 => "caller".into(),
            1 if function_count > 1 => "callee".into(),
            _ if number < function_count => format!("callee{number}"),
            _ => format!("g{number}"),
        };
        names.insert(name.to_owned(), new);
    }
    module.rename(|name| names.get(name).cloned().unwrap_or_default());
    for function in
        module.functions.iter_mut().filter(|each| each.convention.starts_with("amdgpu_"))
    {
        function.convention.clear();
    }
}
