//! The `mir` lane: one pass on machine IR must keep what a function computes.
//!
//! A pass is blamed if the code made of its input is right and the code made of its output is not,
//! or if it fails on verified input. Both go through the same tail of llc, which optimizes nothing.
//! Agreement proves only the inputs that were tried.

mod compare;
mod describe;
mod direct;
mod document;
mod generate;
mod judge;
mod machine;
pub mod planted;
mod reduce;
mod regression;
mod tools;
mod trace;

use std::collections::BTreeMap;

use arbitrary::Unstructured;
use wavediff_ir::{Module, Vocabulary};
use wavediff_isa::{Isa, Target};
use wavediff_llvm::Failure;

use crate::corpus::{Corpus, Language};
use crate::emit::ProgramTest;
use crate::examiner::{Document, Options, Place};
use crate::finding::{Finding, Kind, Lane};
use crate::hunter::{Judgement, Located, ProgramLane, Symptom};
use crate::lanes::codegen::abi;
use crate::lanes::codegen::runner::{Mismatch, Runner};
use crate::lanes::codegen::trials::{Effort, Search, Trials};
use crate::lanes::program::{cause, compile};
use crate::{Error, Result};
use generate::{Family, Generator};
use machine::Machine;
pub use machine::parses_and_prints;
use tools::{LEGALIZER, Stage, Tools};

/// In llc's order. Each meets what the earlier ones leave.
const OPTIMIZERS: [&str; 7] = [
    "peephole-opt",
    "dead-mi-elimination",
    "si-fold-operands",
    "si-peephole-sdwa",
    "si-fold-operands",
    "dead-mi-elimination",
    "si-shrink-instructions",
];

/// How IR becomes machine IR.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Origin {
    /// llc selects it, and stops where the first pass of the case can start.
    Selected,
    /// We write it, with the choices that follow from this seed.
    Direct(u32),
}

#[derive(Clone, Debug, Hash)]
enum Program {
    Generated(Module, Origin),
    Given(Given),
}

#[derive(Clone, Debug, Hash)]
struct Given {
    machine: Machine,
    /// Adapted IR that computes the same. Without it, a pass's input is the measure of its output.
    meaning: Option<Module>,
    /// The bits of each result register that the function's type defines.
    result_mask: u32,
}

#[derive(Clone, Debug, Hash)]
pub struct Case {
    program: Program,
    /// They run in this order, one in each call of llc.
    passes: Vec<String>,
    /// So many of the first only prepare the input, and are not blamed.
    prelude: usize,
    /// That of the last pass.
    stage: Stage,
    search: Search,
}

#[derive(Clone, Debug)]
pub struct Fault {
    /// Its last pass is the one at fault.
    case: Case,
    /// The input of that pass.
    before: Machine,
    problem: Problem,
}

#[derive(Clone, Debug)]
enum Problem {
    /// With the pass's output.
    Wrong(Machine, Mismatch),
    /// The verifier accepts the output, and the tail fails on it.
    Uncompilable(Failure),
    /// The pass dies, or the verifier refuses its output.
    Failed(Failure),
}

pub struct Mir {
    place: Place,
    isa: &'static Isa,
    tools: Tools,
    runner: Runner,
    spelling: direct::Spelling,
    direct: Generator,
    narrow: Generator,
    vocabulary: Vocabulary,
    /// The passes that the user named.
    named: Vec<(String, Stage)>,
}

impl Case {
    fn new(program: Program, passes: &[&str]) -> Case {
        let passes = passes.iter().map(|&pass| pass.into()).collect();
        // Beside so many calls of llc, more inputs cost little.
        let search = Search { effort: Effort::Shrinking, hints: Vec::new() };
        Case { program, passes, prelude: 0, stage: Stage::Ssa, search }
    }

    /// Makes all its passes the prelude of another.
    fn then(mut self, pass: &str, stage: Stage) -> Case {
        (self.prelude, self.stage) = (self.passes.len(), stage);
        self.passes.push(pass.into());
        self
    }

    fn last_pass(&self) -> &str {
        self.passes.last().expect("a case has a pass")
    }
}

impl Mir {
    pub fn new(place: &Place, options: &Options) -> Result<Mir> {
        let isa = Isa::of(Target::new(&place.chip, &place.features)?);
        let tools = Tools::new(place)?;
        let mut named = Vec::new();
        for pass in options.passes.iter().map(|pass| pass.trim()) {
            let (version, shown) = (&place.build.version, pass.escape_debug());
            let why = format!("LLVM {version} has no machine pass '{shown}'");
            let stage = tools.stage(pass)?.ok_or(Error::Input("--pass".into(), why))?;
            named.push((pass.into(), stage));
        }
        let corpus = options.corpus.as_deref().map(Corpus::open).transpose()?;
        let fragments = corpus.map(|corpus| corpus.fragments(Language::Mir)).transpose()?;
        let fragments = fragments.unwrap_or_default();
        Ok(Mir {
            place: place.clone(),
            isa,
            runner: Runner::new(isa),
            spelling: direct::Spelling::probe(&tools, isa)?,
            direct: Generator::new(Family::Wide, &fragments),
            narrow: Generator::new(Family::Narrow, &fragments),
            vocabulary: Vocabulary { has_uniform_parameters: true, ..Vocabulary::default() },
            tools,
            named,
        })
    }

    /// The IR that the machine IR computes, where that is known.
    fn meaning(&self, program: &Program) -> Option<Module> {
        match program {
            Program::Generated(module, _) => abi::adapt(module, self.isa.generation()).ok(),
            Program::Given(given) => given.meaning.clone(),
        }
    }

    fn can_judge(&self, program: &Program) -> bool {
        self.meaning(program).is_some_and(|module| match program {
            Program::Generated(_, Origin::Direct(style)) => {
                direct::write(&module.functions[0], *style, &self.spelling).is_some()
            }
            _ => Trials::is_worthwhile(&module),
        })
    }
}

impl ProgramLane for Mir {
    type Case = Case;
    type Fault = Fault;

    const LANE: Lane = Lane::Mir;
    const UNIT_SIZE: usize = 300;
    const ENTROPY: usize = 768;

    fn place(&self) -> &Place {
        &self.place
    }

    fn generate(&self, u: &mut Unstructured) -> arbitrary::Result<Case> {
        let named = if self.named.is_empty() { None } else { Some(u.choose(&self.named)?) };
        let is_late = matches!(named, Some((_, Stage::Late)));
        let only_legalizes = named.map_or(u.ratio(1, 10)?, |(pass, _)| pass == LEGALIZER);
        let is_direct = !is_late && u.ratio(if only_legalizes { 2 } else { 1 }, 4)?;
        // Later passes may cover up a fault, and earlier ones may take away what it needs.
        let some: u8 = u.arbitrary()?;
        let chosen = if is_late || only_legalizes { 0 } else { *u.choose(&[u8::MAX, some])? };
        let all = (0..).zip(OPTIMIZERS).filter(|(at, _)| chosen >> at & 1 == 1);
        let mut passes: Vec<_> = all.map(|(_, pass)| pass).collect();
        if let Some((pass, _)) = named {
            // In llc, a pass that is not one of these runs before shrinking, if at all.
            let end = passes.iter().position(|each| each == pass);
            passes.truncate(end.unwrap_or(passes.len().saturating_sub(1)));
        }
        if only_legalizes && named.is_none() || is_direct && !only_legalizes {
            passes.insert(0, LEGALIZER);
        }
        let (function, origin) = match () {
            () if is_direct => (self.direct.draw(u)?, Origin::Direct(u.arbitrary()?)),
            () if u.ratio(2, 5)? => (self.narrow.draw(u)?, Origin::Selected),
            () => (wavediff_ir::generate(u, &self.vocabulary)?, Origin::Selected),
        };
        let program = Program::Generated(function.into(), origin);
        if passes.is_empty() && named.is_none() || !self.can_judge(&program) {
            return Err(arbitrary::Error::IncorrectFormat);
        }
        let case = Case::new(program, &passes);
        Ok(match named {
            Some((pass, stage)) => case.then(pass, *stage),
            None => case,
        })
    }

    fn read(&self, document: Document) -> Result<Vec<Located<Case>>> {
        self.cases_of(document)
    }

    fn judge(
        &self,
        cases: &[Case],
        max_deaths: usize,
        counts: &mut BTreeMap<String, u64>,
    ) -> Result<Vec<Judgement<Fault>>> {
        let traces = self.trace(cases, max_deaths)?;
        traces.iter().for_each(|trace| trace.count(counts));
        self.attribute(&traces)
    }

    fn symptom(&self, fault: &Fault) -> Symptom {
        let pass = fault.case.last_pass();
        match &fault.problem {
            Problem::Wrong(..) => Symptom { kind: Kind::WrongResult, detail: pass.into() },
            Problem::Failed(failure) | Problem::Uncompilable(failure) => {
                let Symptom { kind, detail } = compile::symptom(failure);
                Symptom { kind, detail: format!("{pass} {detail}") }
            }
        }
    }

    fn neighbours(&self, fault: &Fault) -> Vec<Case> {
        let case = &fault.case;
        let with = |program| Case { program, ..case.clone() };
        match &case.program {
            Program::Generated(module, origin) => {
                let programs = module.neighbours().into_iter();
                let programs = programs.map(|module| Program::Generated(module, *origin));
                let without = |at: usize| {
                    let mut shorter = case.clone();
                    shorter.passes.remove(at);
                    shorter.prelude = shorter.prelude.saturating_sub(1);
                    shorter
                };
                let optional =
                    (0..case.passes.len() - 1).filter(|&at| case.passes[at] != LEGALIZER);
                let smaller = programs.filter(|program| self.can_judge(program)).map(with);
                smaller.chain(optional.map(without)).collect()
            }
            // Another function would not have that meaning.
            Program::Given(Given { meaning: Some(_), .. }) => Vec::new(),
            Program::Given(given) => {
                let alone = |machine| Case {
                    passes: vec![case.last_pass().into()],
                    prelude: 0,
                    ..with(Program::Given(Given { machine, ..given.clone() }))
                };
                reduce::neighbours(&fault.before).into_iter().map(alone).collect()
            }
        }
    }

    fn has_cause_of(&self, case: &Case, minimal: &Fault) -> bool {
        // A failure is named by its message alone, which the symptom has.
        if self.kills_tool(minimal) && !self.holds_back(minimal) {
            return true;
        }
        let (Program::Generated(module, origin), Program::Generated(least, its_origin)) =
            (&case.program, &minimal.case.program)
        else {
            return false;
        };
        (*origin == Origin::Selected) == (*its_origin == Origin::Selected)
            && minimal.case.passes.iter().all(|pass| case.passes.contains(pass))
            && cause::is_in(module, least)
    }

    fn kills_tool(&self, fault: &Fault) -> bool {
        !matches!(fault.problem, Problem::Wrong(..))
    }

    /// A pass fails on more than some operations, so holding their like back would hide other
    /// faults. Only a hang costs enough for that.
    fn holds_back(&self, fault: &Fault) -> bool {
        self.symptom(fault).kind == Kind::Hang
    }

    fn describe(&self, minimal: &[Fault]) -> Result<Vec<Finding>> {
        self.findings(minimal)
    }

    fn is_finding(&self, fault: &Fault, finding: &Finding) -> bool {
        finding.details.pass.as_deref() == Some(fault.case.last_pass())
            && matches!(fault.problem, Problem::Wrong(..)) == (finding.kind == Kind::WrongResult)
    }

    fn tests(&self, finding: &Finding, is_good_here: bool) -> Result<Vec<ProgramTest>> {
        self.regression_tests(finding, is_good_here)
    }
}
