//! Gives each fault of a batch its signature, and investigates only those that are new.
//!
//! A fault is a repeat if it has a known symptom, the features of a known cause, and a form that
//! the cause reaches. Cases that would repeat a crash are held back from llvm-mc.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, OnceLock, RwLock};
use std::time::Instant;

use rustc_hash::{FxHashMap, FxHashSet};
use wavediff_isa::Form;
use wavediff_llvm::Build;

use crate::Result;
use crate::examiner::{Found, Report, Signature};
use crate::finding::Kind;
use crate::lanes::mc::case::{Case, McLane};
use crate::lanes::mc::draft::{Draft, Edit, Feature};
use crate::lanes::mc::fault::{Fault, Symptom};
use crate::lanes::mc::judge::{Outcome, judge, judge_stage};
use crate::lanes::mc::minimize::{Minimal, minimize, tails};
use crate::lanes::mc::oracle::Oracle;
use crate::lanes::mc::scope::{Scope, Tallies, name_pattern, probes, scopes};
use crate::lanes::mc::{describe, evidence};

/// New faults of one symptom are mostly one cause, so a round takes only a few of each.
const PER_SYMPTOM: usize = 64;

/// Features that have killed llvm-mc this often are taken to do so with any value and opcode.
const PARTICULAR_DEATHS: usize = 4;

pub const INCOMPARABLE: &str = "it cannot be compared by itself, as when it names a label";

const FLUKE: &str = "llvm-mc died at it, and does not die of it alone";

/// In one batch.
const MAX_FLUKES: usize = 50;

/// What is known of a fault before it is minimized.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Traits {
    form: Option<&'static Form>,
    features: Vec<Feature>,
    edits: Vec<Edit>,
    /// For text that is no form of ours.
    mnemonic: String,
}

#[derive(Clone)]
struct Pattern {
    features: Vec<Feature>,
    /// For a crash, the edits that a case must have exactly to be held back.
    edits: Vec<Edit>,
    reach: Option<Arc<FxHashSet<&'static Form>>>,
    signature: Signature,
}

#[derive(Clone, Default)]
struct Knowledge {
    patterns: FxHashMap<Symptom, Vec<Pattern>>,
    /// The faults that were investigated, whether or not a pattern matches them.
    exact: FxHashMap<(Symptom, Traits), Signature>,
    /// Opcodes that llvm-mc lacks. Its spell check makes each as dear as fifty other lines.
    missing_opcodes: FxHashMap<&'static str, Signature>,
    signatures: FxHashSet<Signature>,
    deadly: Vec<Symptom>,
    deaths: FxHashMap<Vec<Feature>, usize>,
    split_opcodes: FxHashSet<&'static str>,
    /// Text and legal bytes of other opcodes have not killed llvm-mc, and need no screening.
    deadly_opcodes: FxHashSet<&'static str>,
}

pub struct Detective {
    pub oracle: Oracle,
    /// Whether a later release that is installed may be asked to settle the blame.
    pub asks_later_releases: bool,
    later: Arc<OnceLock<Vec<Oracle>>>,
    knowledge: RwLock<Knowledge>,
    tallies: Mutex<Tallies>,
}

impl Detective {
    pub fn new(oracle: Oracle) -> Detective {
        Detective {
            oracle,
            asks_later_releases: true,
            later: Arc::default(),
            knowledge: RwLock::default(),
            tallies: Mutex::default(),
        }
    }

    /// A copy that knows what this one knows now, and learns for itself.
    pub fn fork(&self) -> Detective {
        Detective {
            oracle: self.oracle.clone(),
            asks_later_releases: self.asks_later_releases,
            later: self.later.clone(),
            knowledge: RwLock::new(self.knowledge.read().expect("no detective panicked").clone()),
            tallies: Mutex::new(self.tallies.lock().expect("no detective panicked").clone()),
        }
    }

    /// Judges the cases. `found` gets each finding as soon as this detective first meets it.
    pub fn examine(&self, lane: McLane, cases: &[Case], found: Found) -> Result<Report> {
        self.examine_until(None, lane, cases, found)
    }

    /// After the deadline, the rest of a batch that kills llvm-mc again and again is given up.
    pub fn examine_until(
        &self,
        deadline: Option<Instant>,
        lane: McLane,
        cases: &[Case],
        found: Found,
    ) -> Result<Report> {
        let mut report = Report::default();
        let (mut waiting, mut flukes): (Vec<usize>, _) = ((0..cases.len()).collect(), 0);
        while !waiting.is_empty() {
            if flukes > MAX_FLUKES {
                let (tool, why) =
                    (self.oracle.mc.build.llvm_mc.clone(), "it keeps dying at random");
                return Err(wavediff_llvm::Error::Broken(tool, why.into()).into());
            }
            self.hold_back(cases, &mut waiting, &mut report);
            let subset: Vec<Case>;
            let batch = if waiting.len() == cases.len() {
                cases
            } else {
                subset = waiting.iter().map(|&index| cases[index].clone()).collect();
                &subset
            };
            let (mut untried, mut faults) = (Vec::new(), Vec::new());
            for (index, outcome) in waiting.into_iter().zip(judge(&self.oracle, batch, 1)?) {
                report.checked +=
                    u64::from(matches!(outcome, Outcome::Agreed(_) | Outcome::Fault(_)));
                match outcome {
                    Outcome::Agreed(instruction) => report.coverage.extend(instruction),
                    Outcome::Fault(fault)
                        if fault.is_death() && !self.dies_alone(&fault.case)? =>
                    {
                        flukes += 1;
                        report.unsupported.push((index, FLUKE.into()));
                    }
                    Outcome::Fault(fault) => faults.push((index, *fault)),
                    Outcome::Untried => untried.push(index),
                    Outcome::Skipped => report.unsupported.push((index, INCOMPARABLE.into())),
                }
            }
            self.sign(lane, faults, &mut report.hits, found)?;
            report.is_complete = untried.is_empty();
            waiting = untried;
            if deadline.is_some_and(|deadline| Instant::now() > deadline) {
                break;
            }
        }
        Ok(report)
    }

    /// A tool can also die of something that befalls the machine.
    fn dies_alone(&self, case: &Case) -> Result<bool> {
        let outcomes = judge_stage(&self.oracle, std::slice::from_ref(case))?;
        Ok(outcomes[0].fault().is_some_and(Fault::is_death))
    }

    fn traits(&self, case: &Case) -> Traits {
        let draft = Draft::of(self.oracle.catalog, case);
        let mnemonic = match (case, &draft) {
            (Case::Text(text), None) => name_pattern(text.split_whitespace().next().unwrap_or("")),
            _ => String::new(),
        };
        let form = draft.as_ref().map(|draft| self.oracle.catalog.representative(draft.form));
        let (features, edits) =
            draft.map_or_else(Default::default, |draft| (draft.features(), draft.edits));
        Traits { form, features, edits, mnemonic }
    }

    /// The cases that would not be held back.
    pub(crate) fn screened(&self, cases: &[Case]) -> Vec<Case> {
        let mut waiting = (0..cases.len()).collect();
        self.hold_back(cases, &mut waiting, &mut Report::default());
        waiting.into_iter().map(|index| cases[index].clone()).collect()
    }

    fn hold_back(&self, cases: &[Case], waiting: &mut Vec<usize>, report: &mut Report) {
        let knowledge = self.knowledge.read().expect("no detective panicked");
        let isa = self.oracle.isa();
        let known_signature = |case: &Case| {
            let mut symptoms =
                knowledge.deadly.iter().filter(|symptom| symptom.lane == case.lane()).peekable();
            if symptoms.peek().is_none() && knowledge.missing_opcodes.is_empty() {
                return None;
            }
            let opcode = match case {
                Case::Text(text) => isa.opcode_of(text.split(' ').next()?),
                Case::Bytes(code) => {
                    self.oracle.read(code).ok().map(|instruction| instruction.form.opcode)
                }
            };
            let name = opcode.map(|opcode| opcode.name);
            if let Some(signature) = name.and_then(|name| knowledge.missing_opcodes.get(name)) {
                return self.is_legal(case).then(|| signature.clone());
            }
            let may_kill = symptoms.peek().is_some()
                && name.is_none_or(|name| knowledge.deadly_opcodes.contains(name));
            let matching = |case: &Case| {
                let traits = self.traits(case);
                symptoms.clone().find_map(|symptom| knowledge.by_pattern(symptom, &traits))
            };
            may_kill.then(|| matching(case))?.or_else(|| match case {
                Case::Bytes(code) if knowledge.splits(isa, code) => {
                    tails(code).find_map(|tail| matching(&tail))
                }
                _ => None,
            })
        };
        waiting.retain(|&index| {
            let signature = known_signature(&cases[index]);
            report.held_back += u64::from(signature.is_some());
            signature.map(|signature| report.hits.push((index, signature))).is_none()
        });
    }

    fn is_legal(&self, case: &Case) -> bool {
        match case {
            Case::Text(text) => self.oracle.isa().parse(text).is_ok(),
            Case::Bytes(code) => self.oracle.read(code).is_ok(),
        }
    }

    fn sign(
        &self,
        lane: McLane,
        faults: Vec<(usize, Fault)>,
        hits: &mut Vec<(usize, Signature)>,
        found: Found,
    ) -> Result<()> {
        let describe = |(index, fault): (usize, Fault)| {
            (index, (fault.symptom(), self.traits(&fault.case)), fault)
        };
        let mut open: Vec<_> = faults.into_iter().map(describe).collect();
        open.sort_by_key(|(index, (_, traits), _)| (traits.features.len(), *index));
        loop {
            let knowledge = self.knowledge.read().expect("no detective panicked");
            open.retain(|(index, key, _)| {
                knowledge.recognize(key).map(|signature| hits.push((*index, signature))).is_none()
            });
            drop(knowledge);
            if open.is_empty() {
                return Ok(());
            }
            let mut chosen: BTreeMap<&Symptom, Vec<(&Traits, &Fault)>> = BTreeMap::new();
            for (_, (symptom, traits), fault) in &open {
                let peers = chosen.entry(symptom).or_default();
                let place = |traits: &Traits| {
                    traits.form.map(|form| {
                        (form.encoding, form.extension, crate::lanes::mc::catalog::shape(form) % 4)
                    })
                };
                let is_alike = |(other, _): &(&Traits, _)| {
                    other.features == traits.features
                        && place(other) == place(traits)
                        && other.mnemonic == traits.mnemonic
                };
                if peers.len() < if fault.is_death() { 1 } else { PER_SYMPTOM }
                    && !peers.iter().any(is_alike)
                {
                    peers.push((traits, fault));
                }
            }
            let (traits, faults): (Vec<_>, Vec<_>) = chosen
                .into_values()
                .flatten()
                .map(|(t, f)| ((f.symptom(), t.clone()), f.clone()))
                .unzip();
            self.investigate(lane, traits, faults, found)?;
        }
    }

    fn investigate(
        &self,
        lane: McLane,
        traits: Vec<(Symptom, Traits)>,
        faults: Vec<Fault>,
        found: Found,
    ) -> Result<()> {
        let minimals = minimize(&self.oracle, faults)?;
        let scopes = scopes(
            &self.oracle,
            &minimals,
            &mut self.tallies.lock().expect("no detective panicked"),
        )?;
        let signatures: Vec<Signature> =
            minimals.iter().zip(&scopes).map(|(m, s)| describe::signature(m, s).into()).collect();
        let mut unseen = self.knowledge.read().expect("no detective panicked").signatures.clone();
        let new: Vec<usize> =
            (0..minimals.len()).filter(|&index| unseen.insert(signatures[index].clone())).collect();
        if !new.is_empty() {
            let asked: Vec<&Minimal> = new.iter().map(|&index| &minimals[index]).collect();
            let verdicts = evidence::verdicts(&self.oracle, || self.later_releases(), &asked)?;
            for (index, verdict) in new.into_iter().zip(verdicts) {
                found(describe::finding(
                    &self.oracle,
                    lane,
                    &minimals[index],
                    &scopes[index],
                    verdict,
                ))?;
            }
        }
        let mut knowledge = self.knowledge.write().expect("no detective panicked");
        for (((minimal, scope), signature), traits) in
            minimals.iter().zip(scopes).zip(signatures).zip(traits)
        {
            let case = &minimal.fault.case;
            if minimal.fault.is_death() && (case.lane() == McLane::Asm || self.is_legal(case)) {
                let catalog = self.oracle.catalog;
                let is_reached = |form: &&&'static Form| {
                    scope
                        .reach
                        .as_ref()
                        .is_none_or(|reach| reach.contains(catalog.representative(form)))
                };
                let takes_edits = |form: &&&'static Form| {
                    minimal.draft.as_ref().is_some_and(|draft| {
                        probes(&self.oracle, draft, &self.oracle, [**form].into_iter())
                            .next()
                            .is_some()
                    })
                };
                knowledge.deadly_opcodes.extend(
                    catalog
                        .forms
                        .iter()
                        .filter(is_reached)
                        .filter(takes_edits)
                        .map(|form| form.opcode.name),
                );
            }
            knowledge.learn(minimal, scope, signature, traits);
        }
        Ok(())
    }

    fn later_releases(&self) -> &[Oracle] {
        self.later.get_or_init(|| {
            let mc = &self.oracle.mc;
            let builds = if self.asks_later_releases { Build::all() } else { Vec::new() };
            let later = builds.into_iter().filter(|build| build.order() > mc.build.order());
            let oracles =
                later.filter_map(|build| Oracle::new(&build, &mc.chip, &mc.features).ok());
            oracles.map(|oracle| oracle.with_isa(self.oracle.isa())).collect()
        })
    }
}

impl Knowledge {
    fn by_pattern(&self, symptom: &Symptom, traits: &Traits) -> Option<Signature> {
        let form = traits.form?;
        let matches = |pattern: &&Pattern| {
            pattern.reach.as_ref().is_none_or(|forms| forms.contains(form))
                && pattern.features.iter().all(|feature| traits.features.contains(feature))
                && pattern.edits.iter().all(|edit| traits.edits.contains(edit))
        };
        self.patterns.get(symptom)?.iter().find(matches).map(|pattern| pattern.signature.clone())
    }

    /// Whether llvm-mc is known to find a second instruction in such bytes.
    fn splits(&self, isa: &'static wavediff_isa::Isa, code: &[u8]) -> bool {
        isa.decode(code).is_ok_and(|first| {
            first.size() < code.len() || self.split_opcodes.contains(first.form.opcode.name)
        })
    }

    fn recognize(&self, key: &(Symptom, Traits)) -> Option<Signature> {
        self.exact.get(key).cloned().or_else(|| self.by_pattern(&key.0, &key.1))
    }

    /// `origin` is the fault that was minimized.
    fn learn(
        &mut self,
        minimal: &Minimal,
        scope: Scope,
        signature: Signature,
        origin: (Symptom, Traits),
    ) {
        let symptom = &minimal.symptom;
        self.signatures.insert(signature.clone());
        let mut add = |symptom: &Symptom, features, edits, reach| {
            self.patterns.entry(symptom.clone()).or_default().push(Pattern {
                features,
                edits,
                reach,
                signature: signature.clone(),
            });
        };
        if let (Some(draft), Some(needed)) = (&minimal.draft, &minimal.needed) {
            let reach = scope.reach.map(Arc::new);
            if (symptom.lane, symptom.kind) == (McLane::Bytes, Kind::AcceptsInvalid) {
                // The rule alone names a lenient decoding, whatever else the case has.
                add(symptom, Vec::new(), Vec::new(), None);
            } else if minimal.fault.is_death() {
                let deaths = self.deaths.entry(draft.features()).or_default();
                *deaths += 1;
                // A crash must not eat the run, even at the price of holding back too much.
                match *deaths < PARTICULAR_DEATHS || draft.edits.is_empty() {
                    true => add(symptom, draft.features(), minimal.particular_edits(), reach),
                    false => add(symptom, draft.features(), Vec::new(), None),
                }
                if needed.form != draft.form {
                    self.split_opcodes.insert(needed.form.opcode.name);
                }
            } else {
                add(symptom, draft.features(), Vec::new(), reach.clone());
                // Without features, the pattern would take in every fault of the form.
                let is_new = (&origin.0, needed.features()) != (symptom, draft.features());
                if is_new && (!needed.edits.is_empty() || reach.is_some()) {
                    add(&origin.0, needed.features(), Vec::new(), reach);
                }
            }
            if minimal.fault.message().is_some_and(|message| {
                ["invalid instruction", "instruction not supported"]
                    .iter()
                    .any(|start| message.starts_with(start))
            }) && draft.edits.is_empty()
            {
                self.missing_opcodes.insert(draft.form.opcode.name, signature.clone());
            }
            if minimal.fault.is_death() && !self.deadly.contains(symptom) {
                self.deadly.push(symptom.clone());
            }
        }
        self.exact.insert(origin, signature);
    }
}
