//! The `codegen` lane: llc compiles small IR functions, and the simulator runs the code.
//!
//! A wrong result is proved by an input on which the IR is defined and the code gives something
//! that it does not allow. Agreement proves only the inputs that were tried, and nothing about
//! waits, hazards or more than one wave.

mod checks;
pub mod compiler;
mod describe;
mod regression;
mod values;

use std::sync::{Arc, Mutex};

use arbitrary::Unstructured;
use rustc_hash::FxHashMap;
use wavediff_core::{
    Counts, Cut, Document, Finding, Judgement, Kind, KnownCauses, Lane, LaneSpec, LlcConfig,
    Located, Mode, ProgramTest, Repeat, Result, Symptom, TargetBuild, Tool, Unit, fuzzer,
};
use wavediff_ir::{Flags, Module, Type, Vocabulary};
use wavediff_isa::{Chip, Isa, Target};

use crate::document::{self, IR_HINT};
use crate::machine::abi;
use crate::machine::runner::{Mismatch, Outcome, Runner};
use crate::machine::trials::{Effort, Search, Trials};
use crate::trigger::Operations;
use compiler::{Compiled, Compiler, LlcFailure};
use values::ValueUse;

pub static LANE: LaneSpec = LaneSpec {
    name: "codegen",
    tool: Tool::Llc,
    backend: "AMDGPU",
    reads: Mode::Ll,
    takes_subject: false,
    fits: |chip| Chip::named(chip).is_some(),
    open: |target, _| Ok(fuzzer(Codegen::new(target)?)),
};

/// As many bytes as one case draws.
const ENTROPY: usize = 768;

#[derive(Clone, Debug, Hash)]
pub struct Case {
    /// The entry first, with the signature that it was written with.
    pub module: Module,
    pub config: LlcConfig,
    pub search: Search,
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
}

/// What a case needs to repeat a known cause.
#[derive(Clone)]
enum Needs {
    /// llc's message says it all.
    Message,
    Operations(Box<Operations>),
    Values(ValueUse),
}

#[derive(Clone)]
pub struct Codegen {
    target: TargetBuild,
    isa: &'static Isa,
    compiler: Compiler,
    runner: Runner,
    vocabulary: Vocabulary,
    /// Whether each use of values that was probed is broken.
    probed_uses: Arc<Mutex<FxHashMap<(ValueUse, LlcConfig), bool>>>,
    known: KnownCauses<(LlcConfig, Needs)>,
}

impl Codegen {
    pub fn new(target: &TargetBuild) -> Result<Codegen> {
        let isa = Isa::of(Target::new(&target.chip, &target.features)?);
        let flags = Flags::KEYWORDS.iter().fold(Flags::EDGE_IS_POISON, |all, each| all | each.0);
        let vocabulary = Vocabulary {
            has_uniform_parameters: true,
            flags,
            excluded: Vec::new(),
            ..Default::default()
        };
        let (compiler, runner) = (Compiler::new(target)?, Runner::new(isa));
        Ok(Codegen {
            target: target.clone(),
            isa,
            compiler,
            runner,
            vocabulary,
            probed_uses: Arc::default(),
            known: KnownCauses::default(),
        })
    }

    fn draw(&self, u: &mut Unstructured) -> arbitrary::Result<Case> {
        let config = LlcConfig::ALL[*u.choose(&[0, 0, 0, 0, 1, 1, 1, 2, 3])?];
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
        match abi::adapt(&module, self.isa.target.chip.generation) {
            Ok(adapted) if Trials::is_worthwhile(&adapted) => {
                Ok(Case { module, config, search: Search::default() })
            }
            _ => Err(arbitrary::Error::IncorrectFormat),
        }
    }

    /// The module that llc is given, or why there is none.
    fn adapt(&self, module: &Module) -> Result<std::result::Result<Module, String>> {
        Ok(match self.compiler.spell(module)? {
            Ok(spelled) => abi::adapt(&spelled, self.isa.target.chip.generation),
            Err(why) => Err(why),
        })
    }

    /// `module` is the case's, adapted.
    fn simulate(
        &self,
        case: &Case,
        module: &Module,
        compiled: Compiled,
    ) -> Judgement<CodegenFault> {
        let fault = |problem| Judgement::Fault(CodegenFault { case: case.clone(), problem });
        let code = match compiled {
            Compiled::Code(code) => code,
            Compiled::Failed(failure) => return fault(Problem::Failed(failure)),
            Compiled::Unsupported(why) => return Judgement::Unsupported(why),
            Compiled::Untried => return Judgement::Untried,
        };
        let outcome = match Trials::new(module, self.isa.target.lanes(), &case.search) {
            Ok(trials) => self.runner.run(&module.functions[0], &trials, &code),
            Err(why) => Outcome::Unsupported(why),
        };
        match outcome {
            Outcome::Agreed => Judgement::Agreed,
            Outcome::Wrong(mismatch) => fault(Problem::Wrong(mismatch)),
            Outcome::Unsupported(why) => Judgement::Unsupported(why),
        }
    }
}

impl CodegenFault {
    /// Another case to look for this fault in, starting from its input.
    fn retry(&self, module: Module, config: LlcConfig) -> Case {
        let search = match &self.problem {
            Problem::Wrong(mismatch) => {
                Search { effort: Effort::Shrinking, hints: mismatch.arguments.clone() }
            }
            Problem::Failed(_) => Search::default(),
        };
        Case { module, config, search }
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
        Ok(unit.draw(unit.rng(self.name(), &self.target.chip), ENTROPY, |u| self.draw(u)))
    }

    fn read(&self, document: Document) -> Result<Vec<Located<Case>>> {
        let hints = document::hints(&document.text()?, IR_HINT);
        let (search, mut cases) = (Search { effort: Effort::Checking, hints }, Vec::new());
        for program in document::programs(document)? {
            let original = match &program.module {
                Ok(original) => original,
                Err(why) => {
                    cases.push(program.locate(Err(why.clone())));
                    continue;
                }
            };
            let mut module = original.clone();
            module.rename(|name| match original.position(name) {
                Some(number @ 1..) => format!("g{number}"),
                _ => "f".into(),
            });
            let case = |config| Case { module: module.clone(), config, search: search.clone() };
            cases.extend(LlcConfig::ALL.map(|config| program.locate(Ok(case(config)))));
        }
        Ok(cases)
    }

    fn judge(
        &self,
        cases: &[Case],
        max_deaths: usize,
        _: &mut Counts,
    ) -> Result<Vec<Judgement<CodegenFault>>> {
        let mut judgements: Vec<_> = cases.iter().map(|_| Judgement::Untried).collect();
        for config in LlcConfig::ALL {
            let mut batch = Vec::new();
            for (index, case) in cases.iter().enumerate().filter(|(_, case)| case.config == config)
            {
                match self.adapt(&case.module)? {
                    Ok(module) => batch.push((index, module)),
                    Err(why) => judgements[index] = Judgement::Unsupported(why),
                }
            }
            let modules: Vec<_> = batch.iter().map(|(_, module)| module).collect();
            let compiled = self.compiler.compile(&modules, config, max_deaths)?;
            for ((index, module), compiled) in batch.iter().zip(compiled) {
                judgements[*index] = self.simulate(&cases[*index], module, compiled);
            }
        }
        Ok(judgements)
    }

    fn symptom(&self, fault: &CodegenFault) -> Symptom {
        let config = fault.case.config;
        match &fault.problem {
            Problem::Wrong(_) => Symptom { kind: Kind::WrongResult, detail: config.to_string() },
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
        let mut modules = module.neighbours();
        let entry = &module.functions[0];
        // Whether llc fails often turns on the registers of a convention, and so does the release.
        let may_move = matches!(fault.problem, Problem::Wrong(_))
            && abi::Convention::of(entry) != abi::Convention::Kernel;
        if may_move && !entry.convention.is_empty() {
            let mut callable = module.clone();
            callable.functions[0].convention.clear();
            modules.insert(0, callable);
        }
        modules.into_iter().map(|module| fault.retry(module, *config)).collect()
    }

    fn avoid(&self, cases: &[Case]) -> Vec<(usize, Repeat<Case>)> {
        self.known.avoid(cases, |(config, needs), case| match needs {
            // A user's function is compiled as it is.
            Needs::Operations(operations)
                if case.config == *config && case.search.effort != Effort::Checking =>
            {
                operations.remove(&case.module).map(|module| Case { module, ..case.clone() })
            }
            _ => Cut::Impossible,
        })
    }

    fn recognize(&self, fault: &CodegenFault) -> Option<Repeat<Case>> {
        let Case { module, config, .. } = &fault.case;
        self.known.recognize(&self.symptom(fault), |(_, needs)| {
            let cut = match (needs, &fault.problem) {
                (Needs::Message, _) => Cut::Nothing,
                (Needs::Values(broken), _) => broken.cut(module),
                (Needs::Operations(operations), Problem::Wrong(_)) => operations.cut(module),
                (Needs::Operations(operations), Problem::Failed(_)) => operations.remove(module),
            };
            cut.map(|rest| fault.retry(rest, *config))
        })
    }

    fn kills_tool(&self, fault: &CodegenFault) -> bool {
        matches!(fault.problem, Problem::Failed(LlcFailure { is_gap: false, .. }))
    }

    fn describe(&self, reduced: &[CodegenFault]) -> Result<Vec<Arc<Finding>>> {
        self.findings(reduced)
    }

    fn is_finding(&self, fault: &CodegenFault, finding: &Finding) -> bool {
        finding.reproducer().config() == Some(fault.case.config)
            && matches!(fault.problem, Problem::Wrong(_)) == (finding.kind == Kind::WrongResult)
    }

    fn tests(&self, finding: &Finding, is_good_here: bool) -> Result<Vec<ProgramTest>> {
        self.regression_tests(finding, is_good_here)
    }
}
