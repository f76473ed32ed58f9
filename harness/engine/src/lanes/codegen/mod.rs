//! The `codegen` lane: llc compiles small IR functions, and the simulator runs the code.
//!
//! A wrong result is proved by an input on which the IR is defined and the code gives something
//! that it does not allow. Agreement proves only the inputs that were tried, and nothing about
//! waits, hazards or more than one wave.

pub mod abi;
mod cause;
pub mod checks;
pub mod compiler;
mod describe;
pub mod object;
mod regression;
pub mod runner;
pub mod trials;

use std::collections::BTreeMap;
use std::sync::Mutex;

use arbitrary::Unstructured;
use rustc_hash::FxHashMap;
use wavediff_ir::{Flags, Module, Type, Vocabulary};
use wavediff_isa::{Isa, Target};

use crate::Result;
use crate::emit::ProgramTest;
use crate::examiner::{Document, Place};
use crate::finding::{Finding, Kind, Lane, Mode};
use crate::hunter::{Judgement, Located, ProgramLane, Symptom};
use crate::lanes::program;
use compiler::{Breakdown, Compiled, Compiler, Config};
use runner::{Mismatch, Outcome, Runner};
use trials::{Effort, Search, Trials};

/// The numbers in a comment that starts so are tried as the first input.
pub(crate) const HINT: &str = "; try:";

#[derive(Clone, Debug, Hash)]
pub struct Case {
    /// The entry first, with the signature that it was written with.
    pub module: Module,
    pub config: Config,
    pub search: Search,
}

#[derive(Clone, Debug)]
pub struct Fault {
    pub case: Case,
    pub problem: Problem,
}

#[derive(Clone, Debug)]
pub enum Problem {
    Wrong(Mismatch),
    Broken(Breakdown),
}

pub struct Codegen {
    place: Place,
    isa: &'static Isa,
    compiler: Compiler,
    runner: Runner,
    vocabulary: Vocabulary,
    /// Whether each setting that was probed is broken.
    settings: Mutex<FxHashMap<(&'static str, Config), bool>>,
}

impl Codegen {
    pub fn new(place: &Place) -> Result<Codegen> {
        let isa = Isa::of(Target::new(&place.chip, &place.features)?);
        let flags = Flags::KEYWORDS.iter().fold(Flags::EDGE_IS_POISON, |all, each| all | each.0);
        let vocabulary = Vocabulary {
            has_uniform_parameters: true,
            flags,
            excluded: Vec::new(),
            ..Default::default()
        };
        let (compiler, runner) = (Compiler::new(place)?, Runner::new(isa));
        Ok(Codegen {
            place: place.clone(),
            isa,
            compiler,
            runner,
            vocabulary,
            settings: Mutex::default(),
        })
    }

    /// The module that llc is given, or why there is none.
    fn adapt(&self, module: &Module) -> Result<std::result::Result<Module, String>> {
        Ok(match self.compiler.spell(module)? {
            Ok(spelled) => abi::adapt(&spelled, self.isa.generation()),
            Err(why) => Err(why),
        })
    }

    /// `module` is the case's, adapted.
    fn simulate(&self, case: &Case, module: &Module, compiled: Compiled) -> Judgement<Fault> {
        let fault = |problem| Judgement::Fault(Fault { case: case.clone(), problem });
        let code = match compiled {
            Compiled::Code(code) => code,
            Compiled::Failed(breakdown) => return fault(Problem::Broken(breakdown)),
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

impl Fault {
    /// Another case to look for this fault in, starting from its input.
    fn retry(&self, module: Module, config: Config) -> Case {
        let search = match &self.problem {
            Problem::Wrong(mismatch) => {
                Search { effort: Effort::Shrinking, hints: mismatch.arguments.clone() }
            }
            Problem::Broken(_) => Search::default(),
        };
        Case { module, config, search }
    }
}

impl ProgramLane for Codegen {
    type Case = Case;
    type Fault = Fault;

    const LANE: Lane = Lane::Codegen;
    const UNIT_SIZE: usize = 1000;
    const ENTROPY: usize = 768;

    fn place(&self) -> &Place {
        &self.place
    }

    fn generate(&self, u: &mut Unstructured) -> arbitrary::Result<Case> {
        let config = Config::ALL[*u.choose(&[0, 0, 0, 0, 1, 1, 1, 2, 3])?];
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
        match abi::adapt(&module, self.isa.generation()) {
            Ok(adapted) if Trials::is_worthwhile(&adapted) => {
                Ok(Case { module, config, search: Search::default() })
            }
            _ => Err(arbitrary::Error::IncorrectFormat),
        }
    }

    fn read(&self, document: Document) -> Result<Vec<Located<Case>>> {
        if document.mode != Mode::Ll {
            return Ok(Vec::new());
        }
        let search = Search { effort: Effort::Checking, hints: hints(&document.text()?) };
        let mut cases = Vec::new();
        for (place, original) in super::program::document::programs(document)? {
            let Ok(original) = original else {
                cases.extend(original.err().map(|why| (place, Err(why))));
                continue;
            };
            let mut module = original.clone();
            module.rename(|name| match original.position(name) {
                Some(number @ 1..) => format!("g{number}"),
                _ => "f".into(),
            });
            let case = |config| Case { module: module.clone(), config, search: search.clone() };
            cases.extend(Config::ALL.map(|config| (place.clone(), Ok(case(config)))));
        }
        Ok(cases)
    }

    fn judge(
        &self,
        cases: &[Case],
        max_deaths: usize,
        _: &mut BTreeMap<String, u64>,
    ) -> Result<Vec<Judgement<Fault>>> {
        let mut judgements: Vec<_> = cases.iter().map(|_| Judgement::Untried).collect();
        for config in Config::ALL {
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

    fn symptom(&self, fault: &Fault) -> Symptom {
        let config = fault.case.config;
        match &fault.problem {
            Problem::Wrong(_) => Symptom { kind: Kind::WrongResult, detail: config.to_string() },
            Problem::Broken(gap @ Breakdown { is_gap: true, .. }) => {
                Symptom { kind: Kind::CompileFailure, detail: gap.gist.clone() }
            }
            Problem::Broken(Breakdown { kind, pass, gist, .. }) => {
                Symptom { kind: *kind, detail: format!("{} {pass:?} {gist}", config.selector()) }
            }
        }
    }

    fn neighbours(&self, fault: &Fault) -> Vec<Case> {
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

    fn has_cause_of(&self, case: &Case, minimal: &Fault) -> bool {
        let Case { module, config, .. } = &minimal.case;
        let setting = match &minimal.problem {
            Problem::Broken(Breakdown { is_gap: true, .. }) => return true,
            _ if case.config != *config => return false,
            Problem::Broken(_) => None,
            Problem::Wrong(_) => self.broken_setting(module, *config),
        };
        match setting {
            Some(setting) => (setting.is_in)(&case.module),
            None => program::cause::is_in(&case.module, module),
        }
    }

    fn kills_tool(&self, fault: &Fault) -> bool {
        matches!(fault.problem, Problem::Broken(Breakdown { is_gap: false, .. }))
    }

    fn describe(&self, minimal: &[Fault]) -> Result<Vec<Finding>> {
        self.findings(minimal)
    }

    fn is_finding(&self, fault: &Fault, finding: &Finding) -> bool {
        Config::of_command(&finding.details.command) == Some(fault.case.config)
            && matches!(fault.problem, Problem::Wrong(_)) == (finding.kind == Kind::WrongResult)
    }

    fn tests(&self, finding: &Finding, is_good_here: bool) -> Result<Vec<ProgramTest>> {
        self.regression_tests(finding, is_good_here)
    }
}

pub(crate) fn hints(text: &str) -> Vec<u64> {
    let lines = text.lines().filter_map(|line| line.trim_start().strip_prefix(HINT));
    let number = |word: &str| match word.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None => word.parse::<i128>().ok().map(|number| number as u64),
    };
    lines.flat_map(|line| line.split([' ', '\t', ','])).filter_map(number).take(1024).collect()
}
