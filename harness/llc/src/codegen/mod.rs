//! The `codegen` lane: llc compiles small IR functions, and the simulator runs the code.
//!
//! [`crate::machine`] says what a fault proves, and what agreement does.

mod bisect;
mod checks;
pub mod compiler;
mod constructs;
mod describe;
mod document;
mod regression;
mod settings;
mod steering;
mod unguarded;
mod unsupported;
mod values;
mod variants;

use std::borrow::Cow;
use std::sync::{Arc, Mutex};

use arbitrary::Unstructured;
use rustc_hash::FxHashMap;
use wavediff_core::run_lines::RunLineUse;
use wavediff_core::{
    Counts, Cut, Document, Finding, Judgement, Kind, KnownCauses, Lane, LaneSpec, Lesson,
    LlcConfig, Located, Mode, Options, ProgramTest, Repeat, Result, Symptom, TargetBuild, Tool,
    Unit, fuzzer,
};
use wavediff_ir::{Flags, Function, INTRINSICS, Machine, Module, Type, Vocabulary};
use wavediff_isa::Chip;

use crate::machine::{self, Convention, Effort, Judge, Mismatch, Outcome, Search};
use crate::static_check::{self, Violation};
use crate::trigger::{Operations, TINY, some_neighbours};
use compiler::{Compiled, Compiler, LlcFailure, TRACE, VERIFY};
use constructs::Construct;
use steering::Steering;
use values::ValueUse;
use variants::Backends;

pub static LANE: LaneSpec = LaneSpec {
    name: "codegen",
    tool: Tool::Llc,
    backend: "AMDGPU",
    reads: Mode::Ll,
    takes_subject: false,
    weight: 4,
    fits: |chip| Chip::named(chip).is_some(),
    open: |target, options| Ok(fuzzer(Codegen::new(target, options)?)),
};

/// As many bytes as one case draws.
const ENTROPY: usize = 4096;

/// A whole program takes llc as long as about this many small functions.
const FUNCTIONS_PER_PROGRAM: u8 = 8;

/// One function in so many is made to need waits and wait states.
const CASES_PER_GUARDED: u8 = 20;

const CASES_PER_TRACED: usize = 32;

/// The machine verifier triples the time that llc takes, so it runs on one unit in so many.
const UNITS_PER_VERIFIED: u64 = 8;

#[derive(Clone, Debug, Hash)]
pub struct Case {
    /// The entry first, with the signature that it was written with.
    pub module: Module,
    pub config: LlcConfig,
    /// Whether llc runs its machine verifier.
    pub is_verified: bool,
    /// Whether llc tells which passes change it.
    is_traced: bool,
    /// Further flags for llc, from a user's file.
    pub flags: Vec<String>,
    /// Whether it is small and comes from a case that hangs llc, so that a short wait tells.
    pub is_impatient: bool,
    /// Why a failure of llc on it would be no bug.
    excuse: Option<&'static str>,
    pub search: Search,
}

impl Case {
    /// What llc is given beside its configuration.
    fn more_arguments(&self) -> Vec<&str> {
        self.flags
            .iter()
            .map(String::as_str)
            .chain(self.is_verified.then_some(VERIFY))
            .chain(self.is_traced.then_some(TRACE))
            .collect()
    }

    fn generated(module: Module, config: LlcConfig, is_verified: bool) -> Case {
        Case {
            module,
            config,
            is_verified,
            is_traced: false,
            flags: Vec::new(),
            is_impatient: false,
            excuse: None,
            search: Search::default(),
        }
    }
}

/// A case's module as llc gets it.
struct Prepared<'a> {
    module: Cow<'a, Module>,
    /// Why its code cannot be run, if that is known already.
    obstacle: Option<String>,
}

#[derive(Clone, Debug)]
pub struct CodegenFault {
    pub case: Case,
    pub problem: Problem,
}

#[derive(Clone, Debug)]
pub enum Problem {
    Wrong(Mismatch),
    Failed(LlcFailure),
    /// One for each cause, and never none.
    Unguarded(Vec<Violation>),
}

/// What a case needs to repeat a known cause.
#[derive(Clone)]
enum Needs {
    /// llc's message says it all.
    Message,
    Operations(Box<Operations>),
    Values(ValueUse),
    Construct(Construct),
}

#[derive(Clone)]
pub struct Codegen {
    target: TargetBuild,
    backends: Backends,
    vocabulary: Vocabulary,
    run_lines: RunLineUse,
    steering: Steering,
    /// Whether each use of values that was probed is broken.
    probed_uses: Arc<Mutex<FxHashMap<(ValueUse, LlcConfig), bool>>>,
    known: KnownCauses<(LlcConfig, Needs)>,
}

impl Codegen {
    pub fn new(target: &TargetBuild, options: &Options) -> Result<Codegen> {
        let backends = Backends::new(target)?;
        let chip = backends.usual.compiler.isa.target.chip;
        let vocabulary = Vocabulary {
            has_uniform_parameters: true,
            flags: Flags::PROMISES,
            has_float_modes: true,
            intrinsics: INTRINSICS.iter().filter(|row| chip.is_among(row.chips)).collect(),
            excluded: Vec::new(),
            ..Default::default()
        };
        Ok(Codegen {
            target: target.clone(),
            backends,
            vocabulary,
            run_lines: options.run_lines,
            steering: Steering::new(options)?,
            probed_uses: Arc::default(),
            known: KnownCauses::default(),
        })
    }

    /// llc in the usual setting of the chip.
    fn compiler(&self) -> &Compiler {
        &self.backends.usual.compiler
    }

    /// Gives some cases of every other unit one of the rarer flags, and has a few traced.
    fn vary(&self, unit: Unit, cases: &mut [Case]) -> Result<()> {
        let offered =
            variants::variants_for(self.compiler().isa.target.chip, &self.target.features);
        let flag = offered[unit.rng("variant", &self.target.chip).usize(..offered.len())];
        let flags = self
            .backends
            .known_flags(&Vec::from_iter((unit.number % 2 == 1).then(|| flag.into())))?;
        // Each configuration costs calls of llc, so only the usual one is varied.
        let usual = cases.iter_mut().filter(|case| case.config == LlcConfig::ALL[0]);
        // Matrices have other types in the other wave size.
        let is_portable = |case: &&mut Case| !case.module.functions[0].calls("llvm.amdgcn.wmma.");
        for (at, case) in usual.filter(is_portable).enumerate() {
            (case.flags, case.is_traced) =
                (flags.clone(), at % CASES_PER_TRACED == CASES_PER_TRACED - 1);
        }
        Ok(())
    }

    fn draw(&self, u: &mut Unstructured, is_verified: bool) -> arbitrary::Result<Case> {
        if u.ratio(1, FUNCTIONS_PER_PROGRAM + 1)? {
            // GlobalISel's known faults are in so many programs that they would take up the run.
            let config = LlcConfig::ALL[*u.choose(&[0, 0, 0, 0, 0, 0, 0, 0, 0, 2, 2, 1])?];
            let (generation, intrinsics) =
                (self.compiler().isa.target.chip.generation, &self.vocabulary.intrinsics);
            let module =
                wavediff_ir::generate_program(u, Machine::Amdgpu { generation, intrinsics })?;
            let search = Search { ends_soon: true, ..Search::default() };
            return Ok(Case { search, ..Case::generated(module, config, is_verified) });
        }
        let config = LlcConfig::ALL[*u.choose(&[0, 0, 0, 0, 1, 1, 1, 2, 3])?];
        self.small(u, config, is_verified)
    }

    fn small(
        &self,
        u: &mut Unstructured,
        config: LlcConfig,
        is_verified: bool,
    ) -> arbitrary::Result<Case> {
        if u.ratio(1, CASES_PER_GUARDED)? {
            let module = static_check::generate(u, self.compiler().isa.target)?;
            return Ok(Case::generated(module, config, is_verified));
        }
        let (is_shader, extensions): (bool, u32) = u.arbitrary()?;
        let mut function = wavediff_ir::generate(u, &self.vocabulary)?;
        function.convention = if is_shader { "amdgpu_cs".into() } else { String::new() };
        let values = function.parameters.iter_mut().map(|each| (&each.ty, &mut each.attributes));
        let values = values.chain([(&function.result, &mut function.result_attributes)]);
        for (at, (ty, attributes)) in values.enumerate().filter(|_| !is_shader) {
            if [1, 8, 16].map(Type::int).contains(ty) {
                let choice = extensions >> (4 * at) & 15;
                (attributes.is_zeroext, attributes.is_signext) = (choice == 1, choice == 2);
            }
        }
        let module = Module::from(function);
        match machine::is_worthwhile(&module) {
            true => Ok(Case::generated(module, config, is_verified)),
            false => Err(arbitrary::Error::IncorrectFormat),
        }
    }

    /// The module that llc is given, or why this release cannot read it.
    fn prepare<'a>(&self, case: &'a Case) -> Result<std::result::Result<Prepared<'a>, String>> {
        let compiler = &self.backends.of(&case.flags).compiler;
        Ok(self.compiler().spell(&case.module)?.map(|spelled| match compiler.adapt(&spelled) {
            Ok(Cow::Owned(adapted)) => Prepared { module: Cow::Owned(adapted), obstacle: None },
            Ok(Cow::Borrowed(_)) => Prepared { module: spelled, obstacle: None },
            Err(why) => Prepared { module: spelled, obstacle: Some(why) },
        }))
    }

    fn simulate(
        &self,
        case: &Case,
        prepared: &Prepared,
        compiled: Compiled,
    ) -> Judgement<CodegenFault> {
        let fault = |problem| Judgement::Fault(CodegenFault::new(case, problem));
        let code = match compiled {
            Compiled::Code(code) => code,
            Compiled::Failed(failure) => {
                let excused = case.excuse.map(|why| Judgement::Unsupported(why.into()));
                return excused.unwrap_or_else(|| fault(Problem::Failed(failure)));
            }
            Compiled::Unsupported(why) => return Judgement::Unsupported(why),
            Compiled::Untried => return Judgement::Untried,
        };
        if let Some(why) = &prepared.obstacle {
            return Judgement::StaticOnly(why.clone());
        }
        if case.search.effort == Effort::Inspecting {
            return Judgement::StaticOnly("running it was not asked for".into());
        }
        let is_removed = |(at, function): (usize, &Function)| {
            function.attribute("target-features").is_some()
                && code.addresses(at, &function.name).is_none()
        };
        if prepared.module.functions.iter().enumerate().any(is_removed) {
            return Judgement::StaticOnly("llc removed a function for its target features".into());
        }
        match Judge::new(&prepared.module).run(0, &code, &case.search) {
            Outcome::Agreed => Judgement::Agreed,
            Outcome::Wrong(mismatch) => fault(Problem::Wrong(mismatch)),
            Outcome::Unsupported(why) => Judgement::StaticOnly(why),
        }
    }
}

impl CodegenFault {
    fn new(case: &Case, problem: Problem) -> CodegenFault {
        CodegenFault { case: Case { is_traced: false, ..case.clone() }, problem }
    }

    /// The case with each of its flags left out, and in the default calling convention.
    fn plainer(&self) -> impl Iterator<Item = Case> {
        let Case { module, config, flags, .. } = &self.case;
        let without_flag = (0..flags.len()).map(|at| {
            let mut case = self.retry(module.clone(), *config);
            case.flags.remove(at);
            case
        });
        // Whether llc fails often turns on the registers of a convention, and so does the release.
        let may_move = matches!(self.problem, Problem::Wrong(_))
            && Convention::of(&module.functions[0]) != Convention::Kernel
            && !module.functions[0].convention.is_empty();
        without_flag.chain(may_move.then(|| {
            let mut callable = module.clone();
            callable.functions[0].convention.clear();
            self.retry(callable, *config)
        }))
    }

    /// Another case to look for this fault in, starting from its input.
    fn retry(&self, module: Module, config: LlcConfig) -> Case {
        let search = match &self.problem {
            Problem::Wrong(mismatch) => {
                let effort =
                    if module.cost().0 <= TINY { Effort::Shrinking } else { Effort::Fuzzing };
                Search { effort, hints: mismatch.arguments.clone(), ..self.case.search }
            }
            Problem::Failed(_) => {
                Search { ends_soon: self.case.search.ends_soon, ..Search::default() }
            }
            Problem::Unguarded(_) => Search::new(Effort::Inspecting, Vec::new()),
        };
        let is_verified = self.case.is_verified && matches!(self.problem, Problem::Failed(_));
        let is_impatient = module.is_small()
            && matches!(&self.problem, Problem::Failed(failure) if failure.is_endless);
        let flags = self.case.flags.clone();
        Case { flags, is_impatient, search, ..Case::generated(module, config, is_verified) }
    }
}

impl Lane for Codegen {
    type Case = Case;
    type Fault = CodegenFault;

    fn name(&self) -> &'static str {
        LANE.name
    }

    fn fork(&self) -> Self {
        self.clone()
    }

    fn unit_size(&self) -> usize {
        1000
    }

    fn target(&self) -> &TargetBuild {
        &self.target
    }

    fn generate(&self, unit: Unit) -> Result<Vec<Case>> {
        let is_verified = unit.number % UNITS_PER_VERIFIED == UNITS_PER_VERIFIED - 1;
        let mut cases = self.steered(unit, is_verified)?;
        self.vary(unit, &mut cases)?;
        Ok(cases)
    }

    fn arbitrary_case(&self, input: &[u8]) -> Option<Case> {
        self.draw(&mut Unstructured::new(input), false).ok()
    }

    fn steering(&self) -> Result<u64> {
        Ok(self.steering.hash())
    }

    fn names(&self) -> Vec<String> {
        let mut names = crate::aim::sampled_operations(|u| Ok(self.draw(u, false)?.module));
        names.extend(
            self.compiler()
                .isa
                .forms()
                .flat_map(|form| [form.opcode.name.into(), form.mnemonic.to_string()]),
        );
        names
    }

    fn read(&self, document: Document) -> Result<Vec<Located<Case>>> {
        self.cases_in(document)
    }

    fn judge(
        &self,
        cases: &[Case],
        max_deaths: usize,
        counts: &mut Counts,
    ) -> Result<Vec<Judgement<CodegenFault>>> {
        let mut judgements: Vec<_> = cases.iter().map(|_| Judgement::Untried).collect();
        let mut batches = FxHashMap::<_, Vec<_>>::default();
        for (index, case) in cases.iter().enumerate() {
            match self.prepare(case)? {
                Ok(prepared) => {
                    // PAL's metadata describes a shader only if its module has no other. That
                    // costs a call of llc for each, which only the functions of a small file get.
                    let is_alone = case.search.effort == Effort::checking(1, false)
                        && Convention::of(&prepared.module.functions[0]).is_shader();
                    let group = (compiler::batch_key(&prepared.module), is_alone.then_some(index));
                    let key = (case.config, case.more_arguments(), case.is_impatient, group);
                    batches.entry(key).or_default().push((index, prepared));
                }
                Err(why) => judgements[index] = Judgement::Unsupported(why),
            }
        }
        for ((config, more, is_impatient, _), batch) in batches {
            let modules: Vec<_> = batch.iter().map(|(_, prepared)| &*prepared.module).collect();
            let compiler = &self.backends.of(&cases[batch[0].0].flags).compiler;
            let impatient = is_impatient.then(|| compiler.impatient(modules.len()));
            let compiled = impatient
                .as_ref()
                .unwrap_or(compiler)
                .compile(&modules, config, &more, max_deaths)?;
            for ((index, prepared), compiled) in batch.iter().zip(compiled) {
                if let (Compiled::Code(code), true) = (&compiled, counts.is_wanted) {
                    self.steering.observe(&cases[*index].module, &prepared.module, code, counts);
                }
                let (case, module) = (&cases[*index], &prepared.module);
                let unguarded = match &compiled {
                    Compiled::Code(code) => self.audit(case, module, code),
                    _ => None,
                };
                judgements[*index] = match self.simulate(case, prepared, compiled) {
                    fault @ Judgement::Fault(_) => fault,
                    other => unguarded.map_or(other, Judgement::Fault),
                };
            }
        }
        Ok(judgements)
    }

    fn symptom(&self, fault: &CodegenFault) -> Symptom {
        let config = fault.case.config;
        match &fault.problem {
            Problem::Wrong(Mismatch { kind, what, .. }) => {
                Symptom { kind: *kind, detail: format!("{config} {what}") }
            }
            Problem::Unguarded(all) => all[0].symptom(),
            Problem::Failed(gap @ LlcFailure { is_gap: true, .. }) => {
                Symptom { kind: Kind::CompileFailure, detail: format!("{:?}", gap.trigger) }
            }
            Problem::Failed(LlcFailure { kind, pass, trigger, .. }) => Symptom {
                kind: *kind,
                detail: format!("{} {pass:?} {trigger:?}", config.selector()),
            },
        }
    }

    fn neighbours(&self, fault: &CodegenFault) -> Vec<Case> {
        let Case { module, config, .. } = &fault.case;
        let smaller = crate::trigger::neighbours(module).into_iter();
        fault.plainer().chain(smaller.map(|module| fault.retry(module, *config))).collect()
    }

    fn neighbours_from(
        &self,
        fault: &CodegenFault,
        first: usize,
        misses: u32,
    ) -> Option<Vec<(usize, Case)>> {
        let page = some_neighbours(&fault.case.module, first, misses, self.kills_tool(fault))?;
        let retry = |(edit, module)| (edit, fault.retry(module, fault.case.config));
        let plainer = fault.plainer().take_while(|_| first == 0).map(|case| (0, case));
        Some(plainer.chain(page.into_iter().map(retry)).collect())
    }

    fn complexity_and_likeness(&self, fault: &CodegenFault) -> (usize, Option<u64>) {
        // Reducing a large program takes long, so its like wait for what that teaches.
        let module = &fault.case.module;
        (module.cost().0, (!module.is_small()).then_some(0))
    }

    fn accept(&self, fault: &CodegenFault, _: &Case, other: CodegenFault) -> Option<CodegenFault> {
        match &fault.problem {
            Problem::Unguarded(all) => other.like(&all[0]),
            _ => (self.symptom(&other) == self.symptom(fault)).then_some(other),
        }
    }

    fn avoid(&self, cases: &[Case]) -> Vec<(usize, Repeat<Case>)> {
        self.known.avoid(cases, |(config, needs), case| match needs {
            // A user's function is compiled as it is.
            Needs::Operations(operations)
                if case.config == *config && !matches!(case.search.effort, Effort::Checking(_)) =>
            {
                operations.remove(&case.module).map(|module| Case { module, ..case.clone() })
            }
            _ => Cut::Impossible,
        })
    }

    fn recognize(&self, fault: &CodegenFault) -> Option<Repeat<Case>> {
        let Case { module, config, .. } = &fault.case;
        let cut = |(_, needs): &(LlcConfig, Needs)| {
            let cut = match (needs, &fault.problem) {
                (_, Problem::Unguarded(all)) => return self.without_first(fault, all),
                (Needs::Message, _) => Cut::Nothing,
                (Needs::Values(broken), _) => broken.cut(module),
                (Needs::Construct(construct), _) => construct.cut(module),
                (Needs::Operations(operations), Problem::Wrong(_)) => operations.cut(module),
                // Reducing it would take long, and end at the same signature.
                (Needs::Operations(_), Problem::Failed(failure))
                    if !module.is_small() && failure.names_itself() =>
                {
                    Cut::Nothing
                }
                (Needs::Operations(operations), Problem::Failed(_)) => operations.remove(module),
            };
            cut.map(|rest| fault.retry(rest, *config))
        };
        let mut symptoms = Construct::symptom(fault).into_iter().chain([self.symptom(fault)]);
        symptoms.find_map(|symptom| self.known.recognize(&symptom, cut))
    }

    fn kills_tool(&self, fault: &CodegenFault) -> bool {
        matches!(fault.problem, Problem::Failed(LlcFailure { is_gap: false, .. }))
    }

    fn describe(&self, reduced: &[CodegenFault]) -> Result<Vec<Arc<Finding>>> {
        self.findings(reduced)
    }

    fn adopt(&self, lessons: &[Lesson<CodegenFault>]) -> Result<()> {
        self.learn_those_that_show(lessons)
    }

    fn cases_that_show(&self, finding: &Finding) -> Result<Vec<Case>> {
        let mut cases = self.cases_of(finding)?;
        cases.retain(|case| finding.reproducer().config() == Some(case.config));
        // Its input comes with the arguments that showed it. A shader must stay alone in its module.
        let is_shader = |case: &Case| Convention::of(&case.module.functions[0]).is_shader();
        for case in
            cases.iter_mut().filter(|case| !is_shader(case) || finding.kind != Kind::InvalidCode)
        {
            case.search.effort = Effort::Checking(8);
            case.is_impatient = finding.kind == Kind::Hang && case.module.is_small();
        }
        Ok(cases)
    }

    fn is_finding(&self, fault: &CodegenFault, finding: &Finding) -> bool {
        finding.reproducer().config() == Some(fault.case.config)
            && match &fault.problem {
                Problem::Wrong(mismatch) => mismatch.kind == finding.kind,
                Problem::Failed(_) => {
                    !finding.kind.needs_running() && finding.reproducer().unguarded().is_none()
                }
                Problem::Unguarded(all) => all.iter().any(|each| each.cause == finding.cause),
            }
    }

    fn tests(&self, finding: &Finding, is_good_here: bool) -> Result<Vec<ProgramTest>> {
        self.regression_tests(finding, is_good_here)
    }
}
