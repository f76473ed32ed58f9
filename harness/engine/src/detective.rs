//! Gives each fault of a batch its signature, and investigates only those that are new.
//!
//! A fault is a repeat if it has a known symptom, the features of a known cause, and a form that
//! the cause reaches. Cases that would repeat a crash are held back from llvm-mc.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, OnceLock, RwLock};

use rustc_hash::{FxHashMap, FxHashSet};
use wavediff_isa::Form;
use wavediff_llvm::Build;

use crate::case::{Case, Lane};
use crate::coverage::Coverage;
use crate::draft::{Draft, Feature};
use crate::fault::{Fault, Symptom};
use crate::finding::{Finding, Kind};
use crate::judge::{Outcome, judge};
use crate::minimize::{Minimal, minimize};
use crate::oracle::Oracle;
use crate::scope::{Scope, Tallies, name_pattern, scopes};
use crate::{Result, describe, evidence};

pub type Signature = Arc<str>;

/// New faults of one symptom are mostly one cause, so a round takes only a few of each.
const PER_SYMPTOM: usize = 12;

/// What is known of a fault before it is minimized.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Traits {
    form: Option<&'static Form>,
    features: Vec<Feature>,
    /// For text that is no form of ours.
    mnemonic: String,
}

struct Pattern {
    features: Vec<Feature>,
    reach: Option<Arc<FxHashSet<&'static Form>>>,
    signature: Signature,
}

#[derive(Default)]
struct Knowledge {
    patterns: FxHashMap<Symptom, Vec<Pattern>>,
    /// Faults that their own cause's pattern does not match, as when their form is unknown.
    exact: FxHashMap<(Symptom, Traits), Signature>,
    signatures: FxHashSet<Signature>,
    deadly: Vec<Symptom>,
    /// Until a legal instruction has killed llvm-mc, none needs screening.
    legal_can_kill: bool,
}

/// What became of a batch.
#[derive(Default)]
pub struct Report {
    /// The cases that went through every step.
    pub checked: u64,
    pub held_back: u64,
    /// The index of each case that shows a finding, with its signature.
    pub hits: Vec<(usize, Signature)>,
    pub coverage: Coverage,
}

pub struct Detective {
    pub oracle: Oracle,
    /// Whether a later release that is installed may be asked to settle the blame.
    pub asks_later_releases: bool,
    later: OnceLock<Vec<Oracle>>,
    knowledge: RwLock<Knowledge>,
    tallies: Mutex<Tallies>,
}

impl Detective {
    pub fn new(oracle: Oracle) -> Detective {
        Detective {
            oracle,
            asks_later_releases: true,
            later: OnceLock::new(),
            knowledge: RwLock::default(),
            tallies: Mutex::default(),
        }
    }

    /// Judges the cases. `found` gets each finding as soon as this detective first meets it.
    pub fn examine(
        &self,
        lane: Lane,
        cases: &[Case],
        found: &mut dyn FnMut(Finding) -> Result<()>,
    ) -> Result<Report> {
        let mut report = Report::default();
        let mut waiting: Vec<usize> = (0..cases.len()).collect();
        while !waiting.is_empty() {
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
                    Outcome::Fault(fault) => faults.push((index, *fault)),
                    Outcome::Untried => untried.push(index),
                    Outcome::Skipped => {}
                }
            }
            self.sign(lane, faults, &mut report.hits, found)?;
            waiting = untried;
        }
        Ok(report)
    }

    fn traits(&self, case: &Case) -> Traits {
        let draft = Draft::of(self.oracle.catalog, case);
        let mnemonic = match (case, &draft) {
            (Case::Text(text), None) => name_pattern(text.split_whitespace().next().unwrap_or("")),
            _ => String::new(),
        };
        Traits {
            form: draft.as_ref().map(|d| d.form),
            features: draft.map_or(Vec::new(), |d| d.features()),
            mnemonic,
        }
    }

    fn hold_back(&self, cases: &[Case], waiting: &mut Vec<usize>, report: &mut Report) {
        let knowledge = self.knowledge.read().expect("no detective panicked");
        waiting.retain(|&index| {
            let case = &cases[index];
            let mut symptoms =
                knowledge.deadly.iter().filter(|symptom| symptom.lane == case.lane()).peekable();
            if symptoms.peek().is_none() || (!knowledge.legal_can_kill && self.is_legal(case)) {
                return true;
            }
            let traits = self.traits(case);
            let signature = symptoms.find_map(|symptom| knowledge.by_pattern(symptom, &traits));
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
        lane: Lane,
        faults: Vec<(usize, Fault)>,
        hits: &mut Vec<(usize, Signature)>,
        found: &mut dyn FnMut(Finding) -> Result<()>,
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
                        (form.encoding, form.extension, crate::catalog::shape(form) % 4)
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
            let (traits, faults): (Vec<_>, Vec<_>) =
                chosen.into_values().flatten().map(|(t, f)| (t.clone(), f.clone())).unzip();
            self.investigate(lane, traits, faults, found)?;
        }
    }

    fn investigate(
        &self,
        lane: Lane,
        traits: Vec<Traits>,
        faults: Vec<Fault>,
        found: &mut dyn FnMut(Finding) -> Result<()>,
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
            knowledge.legal_can_kill |=
                minimal.fault.is_death() && self.is_legal(&minimal.fault.case);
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
        };
        self.patterns.get(symptom)?.iter().find(matches).map(|pattern| pattern.signature.clone())
    }

    fn recognize(&self, key: &(Symptom, Traits)) -> Option<Signature> {
        self.by_pattern(&key.0, &key.1).or_else(|| self.exact.get(key).cloned())
    }

    fn learn(&mut self, minimal: &Minimal, scope: Scope, signature: Signature, traits: Traits) {
        let symptom = &minimal.symptom;
        self.signatures.insert(signature.clone());
        if minimal.draft.is_some() {
            let reach = scope.reach.map(Arc::new);
            // The rule alone names a lenient decoding, whatever else the case has.
            let is_lenient = (symptom.lane, symptom.kind) == (Lane::Bytes, Kind::AcceptsInvalid);
            let mut sets = if is_lenient {
                vec![Vec::new()]
            } else {
                vec![minimal.features(), minimal.needed.clone()]
            };
            sets.dedup();
            let patterns = sets.into_iter().map(|features| Pattern {
                features,
                reach: reach.clone(),
                signature: signature.clone(),
            });
            self.patterns.entry(symptom.clone()).or_default().extend(patterns);
            if minimal.fault.is_death() && !self.deadly.contains(symptom) {
                self.deadly.push(symptom.clone());
            }
        }
        if self.by_pattern(symptom, &traits).is_none() {
            self.exact.insert((symptom.clone(), traits), signature);
        }
    }
}
