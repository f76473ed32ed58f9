//! The `object` lane: kernel descriptors, symbols, expressions, relocations, data and alignment.
//!
//! It proves that llvm-mc's object, once linked, holds the values that our assembler works out from
//! the source, and that the text which llvm-mc and llvm-objdump print assembles to the same object.
//! It leaves single instructions to the other lanes, and does not read metadata or debug sections.

mod compare;
mod descriptor;
mod dump;
mod field;
mod flaw;
mod generate;
mod judge;
mod model;
mod program;
mod symbols;

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use wavediff_core::{
    Counts, Cut, Document, Finding, Judgement, Kind, KnownCauses, Lane, LaneSpec, Located, Mode,
    ProgramTest, Repeat, Result, Symptom, TargetBuild, Tool, Unit, fuzzer, gist,
};
use wavediff_isa::Subtarget;
use wavediff_llvm::{Mc, Piece};

use crate::oracle::Oracle;
use flaw::Flaw;
use generate::Generator;
use judge::{Batch, Ending, Member, Outcome, Steps};
use model::Model;
use program::{HSA, Naming, Program, split_word};

pub static LANE: LaneSpec = LaneSpec {
    name: "object",
    tool: Tool::LlvmMc,
    backend: "AMDGPU",
    reads: Mode::Asm,
    takes_subject: false,
    weight: 1,
    fits: |chip| !chip.starts_with("sm_"),
    open: |target, _| {
        let oracle = Oracle::new(&target.build, &target.chip, &target.features)?;
        Ok(fuzzer(ObjectLane { oracle, probed: Arc::default(), known: KnownCauses::default() }))
    },
};

const UNIT_SIZE: usize = 1000;
/// As many bytes as one case draws.
const ENTROPY: usize = 1024;

#[derive(Clone)]
struct ObjectLane {
    oracle: Oracle,
    /// Only a run needs it.
    probed: Arc<OnceLock<Probed>>,
    /// A death has the features that it needs.
    known: KnownCauses<BTreeSet<String>>,
}

struct Probed {
    generator: Generator,
    /// How long llvm-mc may take over a generated program.
    patience: Duration,
}

#[derive(Clone)]
struct Case {
    program: Program,
    /// An error if it must not reach llvm-mc.
    model: Arc<std::result::Result<Model, String>>,
    /// The flaws that known causes explain.
    explained: Vec<Symptom>,
    steps: Steps,
    /// For a neighbour, the symptom that it is tried for.
    goal: Option<Symptom>,
}

#[derive(Clone)]
struct Fault {
    case: Case,
    /// The first is the one in question.
    flaws: Vec<Flaw>,
}

impl Case {
    fn features(&self) -> Option<&BTreeSet<String>> {
        self.model.as_ref().as_ref().ok().map(|model| &model.features)
    }
}

impl ObjectLane {
    /// llvm-mc, set up as the program's `.amdgcn_target` asks.
    fn mc_for(&self, program: Option<&Program>) -> Mc {
        let mut mc = Mc { triple: program.map_or(HSA, Program::triple), ..self.oracle.mc.clone() };
        let declared = program.and_then(Program::declared_target).unwrap_or_default();
        for (name, setting) in [("xnack", declared.xnack), ("sramecc", declared.sramecc)] {
            if let Some(is_on) = setting.filter(|_| !mc.features.contains(name)) {
                let comma = if mc.features.is_empty() { "" } else { "," };
                mc.features += &format!("{comma}{}{name}", if is_on { '+' } else { '-' });
            }
        }
        mc
    }

    fn subtarget(&self, mc: &Mc) -> Subtarget {
        let chip = self.oracle.isa().target.chip.name;
        Subtarget::new(chip, &mc.features).expect("the oracle took these features")
    }

    fn case(&self, program: Program, steps: Steps) -> Case {
        let subtarget = self.subtarget(&self.mc_for(Some(&program)));
        let model =
            Model::of(self.oracle.isa(), self.oracle.has_table.then_some(&subtarget), &program);
        Case { program, model: model.into(), explained: Vec::new(), steps, goal: None }
    }

    /// Has llvm-mc print a descriptor, which shows every directive that it has for the chip.
    fn probed(&self) -> Result<&Probed> {
        if let Some(probed) = self.probed.get() {
            return Ok(probed);
        }
        let (mc, start) = (self.mc_for(None), Instant::now());
        let subtarget = self.subtarget(&mc);
        let plain = generate::descriptor_text(&generate::required(&subtarget), &[]);
        let Some(Piece::Passed(_, printed)) = mc.reprint(&[plain])?.pop() else {
            let why = format!("takes no kernel descriptor for {}", mc.chip);
            return Err(wavediff_llvm::Error::CannotRun { version: mc.build.version, why }.into());
        };
        let patience = (4 * start.elapsed()).clamp(Duration::from_millis(250), mc.patience);
        let names = printed
            .lines()
            .filter_map(|line| split_word(line.trim()).0.strip_prefix(descriptor::PREFIX));
        let names: Vec<String> = names
            .filter(|name| !["kernel", "code_object_version"].contains(name))
            .map(String::from)
            .collect();
        let generator =
            Generator::new(self.oracle.catalog, &subtarget, self.oracle.has_table, &names);
        Ok(self.probed.get_or_init(|| Probed { generator, patience }))
    }

    /// Judges cases that can share a call of llvm-mc, or one that cannot.
    fn judge_together(&self, cases: &[(&Case, &Model)], max_deaths: usize) -> Result<Vec<Outcome>> {
        let Some((first, _)) = cases.first() else { return Ok(Vec::new()) };
        let mut mc = self.mc_for(Some(&first.program));
        if first.program.is_generated {
            // Tracing a hang waits for it many times.
            let patience = self.probed.get().map_or(mc.patience / 5, |probed| probed.patience);
            mc.patience = patience * (1 + cases.len() as u32 / 100);
        }
        let members = cases.iter().enumerate().map(|(index, &(case, model))| Member {
            program: &case.program,
            model,
            naming: Naming((cases.len() > 1).then_some(index)),
            steps: case.steps,
        });
        Batch {
            subtarget: self.subtarget(&mc),
            mc,
            isa: self.oracle.isa(),
            members: members.collect(),
        }
        .judge(max_deaths)
    }

    fn judgement(case: &Case, Outcome { ending, mut flaws }: Outcome) -> Judgement<Fault> {
        let mut seen = case.explained.clone();
        flaws.retain(|flaw| {
            let is_new = !seen.contains(&flaw.symptom());
            seen.push(flaw.symptom());
            is_new
        });
        match ending {
            _ if !flaws.is_empty() => Judgement::Fault(Fault { case: case.clone(), flaws }),
            Ending::Untried => Judgement::Untried,
            Ending::Refused => Judgement::Refused,
            Ending::Compared => Judgement::Agreed,
            // The sweep asks for much that an assembler need not do.
            Ending::Declined(_) if case.program.is_generated => Judgement::Refused,
            Ending::Declined(why) => Judgement::Unsupported(format!(
                "as an object: llvm-mc refuses it, as it may: {}",
                gist(&why).replace('-', " ")
            )),
            Ending::Partial(why) => Judgement::Unsupported(format!("as an object: {why}")),
        }
    }
}

/// Whether it has more than instructions and labels.
fn has_directive(text: &str) -> bool {
    let is_directive = |line: &str| {
        let (word, rest) = split_word(line.trim_start());
        let (word, rest) =
            rest.strip_prefix(':').map_or((word, rest), |after| split_word(after.trim_start()));
        (word.starts_with('.') && word != ".text")
            || (!word.is_empty()
                && (rest.starts_with('=')
                    || rest.split([';', '/']).next().is_some_and(|code| code.contains('@'))))
    };
    text.lines().any(is_directive)
}

impl Lane for ObjectLane {
    type Case = Case;
    type Fault = Fault;
    const DEATHS_AT_ONCE: usize = 1;
    const FAULTS_PER_SYMPTOM: usize = 1;
    const CANDIDATES_PER_CALL: usize = 36;

    fn name(&self) -> &'static str {
        LANE.name
    }

    fn target(&self) -> &TargetBuild {
        &self.oracle.target
    }

    fn fork(&self) -> Self {
        self.clone()
    }

    fn unit_size(&self) -> usize {
        UNIT_SIZE
    }

    fn opening_units(&self) -> u64 {
        2
    }

    fn generate(&self, unit: Unit) -> Result<Vec<Case>> {
        let generator = &self.probed()?.generator;
        let mut programs = Vec::new();
        if unit.number < self.opening_units() {
            programs = generator
                .sweep(&mut Unit { number: 0, ..unit }.rng(self.name(), &self.target().chip));
            programs = programs
                .into_iter()
                .skip(unit.number as usize * UNIT_SIZE)
                .take(unit.cases)
                .collect();
        }
        let rest = Unit { cases: unit.cases - programs.len(), ..unit };
        programs.extend(
            rest.draw(unit.rng(self.name(), &self.target().chip), ENTROPY, |u| generator.random(u)),
        );
        Ok(programs.into_iter().map(|program| self.case(program, Steps::ALL)).collect())
    }

    fn read(&self, document: Document) -> Result<Vec<Located<Case>>> {
        let text = document.text()?;
        if !has_directive(&text) {
            return Ok(Vec::new());
        }
        let case = Program::read(&text).map(|program| self.case(program, Steps::ALL));
        Ok(vec![Located::new(
            document.name,
            None,
            case.map_err(|why| format!("as an object: {why}")),
        )])
    }

    fn judge(
        &self,
        cases: &[Case],
        max_deaths: usize,
        _: &mut Counts,
    ) -> Result<Vec<Judgement<Fault>>> {
        let mut judgements = Vec::new();
        // Only padding makes an assembler loop, and a hang is cheaper to trace among a few programs.
        let (mut groups, mut padded, mut others) = (Vec::new(), Vec::new(), Vec::new());
        for (index, case) in cases.iter().enumerate() {
            judgements.push(Judgement::Untried);
            match &*case.model {
                Err(why) => {
                    judgements[index] = Judgement::Unsupported(format!("as an object: {why}"))
                }
                Ok(model)
                    if !case.program.is_generated || case.program.header().next().is_some() =>
                {
                    groups.push((vec![(index, model)], 0))
                }
                Ok(model) if model.features.iter().any(|own| own.ends_with(":odd")) => {
                    padded.push((index, model))
                }
                Ok(model) => others.push((index, model)),
            }
        }
        // A call in which some programs are refused counts as a death.
        for (group, refusals) in groups.into_iter().chain([(padded, 0), (others, 1)]) {
            let members: Vec<_> =
                group.iter().map(|&(index, model)| (&cases[index], model)).collect();
            for ((index, _), outcome) in group
                .into_iter()
                .zip(self.judge_together(&members, max_deaths.saturating_add(refusals))?)
            {
                judgements[index] = ObjectLane::judgement(&cases[index], outcome);
            }
        }
        Ok(judgements)
    }

    fn symptom(&self, fault: &Fault) -> Symptom {
        fault.flaws[0].symptom()
    }

    fn avoid(&self, cases: &[Case]) -> Vec<(usize, Repeat<Case>)> {
        self.known.avoid(cases, |needed, case| match case.features() {
            Some(own)
                if case.program.is_generated && !needed.is_empty() && own.is_superset(needed) =>
            {
                Cut::Nothing
            }
            _ => Cut::Impossible,
        })
    }

    fn recognize(&self, fault: &Fault) -> Option<Repeat<Case>> {
        let symptom = self.symptom(fault);
        self.known.recognize(&symptom, |needed| {
            if !fault.case.features().is_some_and(|own| own.is_superset(needed)) {
                return Cut::Impossible;
            }
            let explained = [fault.case.explained.clone(), vec![symptom.clone()]].concat();
            if fault.flaws.len() > 1 {
                Cut::Rest(Case { explained, ..fault.case.clone() })
            } else {
                Cut::Nothing
            }
        })
    }

    fn complexity_and_likeness(&self, fault: &Fault) -> (usize, Option<u64>) {
        (fault.case.program.statements.len(), None)
    }

    fn neighbours(&self, fault: &Fault) -> Vec<Case> {
        let Case { program, model, .. } = &fault.case;
        let mut programs = Vec::new();
        // The descriptor alone can share its calls with others, which a user's file cannot.
        for kernel in
            model.iter().flat_map(|model| &model.kernels).filter(|_| !program.is_generated)
        {
            let entries = kernel
                .entries
                .iter()
                .map(|own| (own.name.clone(), own.value.unwrap_or(4).to_string()));
            let text = generate::descriptor_text(&[], &entries.collect::<Vec<_>>());
            programs.push(Program::generated(&format!(".rodata\n.p2align 6\n{text}")));
        }
        programs.extend(program.smaller());
        let steps = Steps::to_meet(&fault.flaws[0].cause(), self.oracle.has_table);
        let case = |program: Program| Case {
            goal: Some(self.symptom(fault)),
            ..self.case(program.shared_if_plain(), steps)
        };
        programs.into_iter().map(case).collect()
    }

    /// Those that need a call of their own are tried only until one keeps the fault.
    fn judge_neighbours(&self, cases: &[Case]) -> Result<Vec<Judgement<Fault>>> {
        let shared: Vec<Case> =
            cases.iter().filter(|case| case.program.is_generated).cloned().collect();
        let (mut shared, mut reached, mut judgements) =
            (self.judge_all(&shared)?.into_iter(), Vec::new(), Vec::new());
        for case in cases {
            let judgement = match case.program.is_generated {
                true => shared.next(),
                false if reached.contains(&case.goal) => None,
                false => self.judge_all(std::slice::from_ref(case))?.pop(),
            };
            if let Some(Judgement::Fault(fault)) = &judgement {
                reached.extend(
                    fault
                        .flaws
                        .iter()
                        .map(|flaw| Some(flaw.symptom()))
                        .filter(|own| *own == case.goal),
                );
            }
            judgements.push(judgement.unwrap_or(Judgement::Untried));
        }
        Ok(judgements)
    }

    fn accept(&self, fault: &Fault, _: &Case, mut its_fault: Fault) -> Option<Fault> {
        its_fault.flaws.retain(|flaw| flaw.symptom() == self.symptom(fault));
        (!its_fault.flaws.is_empty()).then_some(its_fault)
    }

    fn describe(&self, reduced: &[Fault]) -> Result<Vec<Arc<Finding>>> {
        let learn = |Fault { case, flaws }: &Fault| {
            let (flaw, is_death) = (&flaws[0], flaws[0].kind.is_death());
            let finding =
                flaw.finding(self.target(), &self.mc_for(Some(&case.program)), &case.program);
            let needed = case.features().filter(|_| is_death).cloned().unwrap_or_default();
            self.known.learn(flaw.symptom(), needed, is_death, finding)
        };
        Ok(reduced.iter().map(learn).collect())
    }

    fn cases_of(&self, finding: &Finding) -> Result<Vec<Case>> {
        if finding.kind == Kind::Hang {
            // It learns how long to wait. If it fails, the wait is only longer.
            _ = self.probed();
        }
        let steps = Steps::to_meet(&finding.cause, self.oracle.has_table);
        let case = |program: Program| self.case(program.shared_if_plain(), steps);
        Ok(Vec::from_iter(Program::read(&finding.input).map(case)))
    }

    fn is_finding(&self, fault: &Fault, finding: &Finding) -> bool {
        fault.flaws.iter().any(|flaw| flaw.cause() == finding.cause)
    }

    /// Only a release that has the finding shows what to check.
    fn tests(&self, finding: &Finding, _: bool) -> Result<Vec<ProgramTest>> {
        let mut tests = Vec::new();
        for judgement in self.judge_all(&self.cases_of(finding)?)? {
            let Judgement::Fault(Fault { case, flaws }) = judgement else { continue };
            for flaw in flaws.iter().filter(|flaw| flaw.cause() == finding.cause) {
                tests.extend(flaw.check.tests(&self.mc_for(Some(&case.program)), &case.program));
            }
        }
        Ok(tests)
    }
}
