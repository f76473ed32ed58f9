//! What the lanes have learned of the causes on one chip.
//!
//! A fault is suspected of being a repeat if it has a known symptom, the features of a known cause,
//! and a form that the cause reaches. Cases that would repeat a crash are held back from the tool.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use wavediff_core::{Finding, Kind, Repeat};
use wavediff_isa::Form;

use super::reduce::{Outline, Suspect, tails};
use super::scope::{Scope, probes};
use crate::case::{Case, McLane};
use crate::draft::{Draft, Edit, Feature};
use crate::fault::InstructionSymptom;
use crate::oracle::Oracle;

/// Features that have killed the tool this often are taken to do so with any value and opcode.
const PARTICULAR_DEATHS: usize = 4;

#[derive(Clone)]
struct Pattern {
    features: Vec<Feature>,
    /// For a crash, the edits that a case must have exactly to be held back.
    edits: Vec<Edit>,
    reach: Option<Arc<FxHashSet<&'static Form>>>,
    finding: Arc<Finding>,
}

#[derive(Clone, Default)]
pub struct Knowledge {
    /// By signature.
    pub findings: FxHashMap<String, Arc<Finding>>,
    patterns: FxHashMap<InstructionSymptom, Vec<Pattern>>,
    /// The faults that were investigated, whether or not a pattern matches them.
    exact: FxHashMap<Outline, Arc<Finding>>,
    /// Opcodes that llvm-mc lacks. Its spell check makes each as dear as fifty other lines.
    missing_opcodes: FxHashMap<&'static str, Arc<Finding>>,
    deadly: Vec<InstructionSymptom>,
    deaths: FxHashMap<Vec<Feature>, usize>,
    split_opcodes: FxHashSet<&'static str>,
    /// Text of other opcodes has not killed the assembler, and needs no screening.
    deadly_opcodes: FxHashSet<&'static str>,
    /// Likewise for legal bytes and the disassembler.
    deadly_forms: FxHashSet<&'static Form>,
}

impl Knowledge {
    fn pattern(
        &self,
        symptom: &InstructionSymptom,
        draft: &Draft,
        features: &[Feature],
    ) -> Option<&Pattern> {
        let form = draft.catalog.representative(draft.form);
        self.patterns.get(symptom)?.iter().find(|pattern| {
            pattern.reach.as_ref().is_none_or(|forms| forms.contains(form))
                && pattern.features.iter().all(|feature| features.contains(feature))
                && pattern.edits.iter().all(|edit| draft.edits.contains(edit))
        })
    }

    pub fn recognize(&self, suspect: &Suspect) -> Option<Repeat<Case>> {
        let outline = suspect.outline();
        let pattern = suspect
            .draft()
            .and_then(|draft| self.pattern(&outline.symptom, draft, &outline.features));
        let finding = self.exact.get(outline).or(pattern.map(|pattern| &pattern.finding))?.clone();
        // A broken rule or a crash ends a case before any other fault can show, and its symptom tells it apart.
        let rest = match (suspect.draft(), pattern) {
            (Some(draft), Some(pattern)) if suspect.fault.is_about_legal_input() => {
                draft.without(&pattern.features)
            }
            _ => None,
        };
        Some(Repeat { finding, rest: rest.as_ref().map(Draft::case) })
    }

    /// The crash or the missing opcode that a case would show again.
    pub fn would_repeat(&self, oracle: &Oracle, case: &Case) -> Option<Arc<Finding>> {
        let has_died = self.deadly.iter().any(|symptom| symptom.lane == case.lane());
        if !has_died && self.missing_opcodes.is_empty() {
            return None;
        }
        let (name, is_harmless) = match case {
            Case::Text(text) => {
                let name = oracle.isa().opcode_of(text.split(' ').next()?).map(|own| own.name);
                (name, name.is_some_and(|name| !self.deadly_opcodes.contains(name)))
            }
            Case::Bytes(code) => {
                let form = oracle.read(code).ok().map(|instruction| instruction.form);
                let is_harmless = form.is_some_and(|form| {
                    !self.deadly_forms.contains(form)
                        && !self.split_opcodes.contains(form.opcode.name)
                });
                (form.map(|form| form.opcode.name), is_harmless)
            }
        };
        if let Some(finding) = name.and_then(|name| self.missing_opcodes.get(name)) {
            return is_legal(oracle, case).then(|| finding.clone());
        } else if !has_died || is_harmless {
            return None;
        }
        let matching = |case: &Case| Some(self.deadly_pattern(oracle, case)?.finding.clone());
        matching(case).or_else(|| match case {
            Case::Bytes(code) if self.splits(oracle, code) => {
                tails(code).find_map(|tail| matching(&tail))
            }
            _ => None,
        })
    }

    fn deadly_pattern(&self, oracle: &Oracle, case: &Case) -> Option<&Pattern> {
        let draft = Draft::of(oracle.catalog, case)?;
        let features = draft.features();
        let mut symptoms = self.deadly.iter().filter(|symptom| symptom.lane == case.lane());
        symptoms.find_map(|symptom| self.pattern(symptom, &draft, &features))
    }

    /// Whether llvm-mc is known to find a second instruction in such bytes.
    fn splits(&self, oracle: &Oracle, code: &[u8]) -> bool {
        let first = oracle.isa().decode(code);
        first.is_ok_and(|first| {
            first.size() < code.len() || self.split_opcodes.contains(first.form.opcode.name)
        })
    }

    pub fn learn(
        &mut self,
        oracle: &Oracle,
        reduced: &Suspect,
        scope: Scope,
        finding: &Arc<Finding>,
    ) {
        let (symptom, original) = (&reduced.outline().symptom, reduced.original());
        self.findings.insert(finding.signature.clone(), finding.clone());
        self.exact.insert(original.clone(), finding.clone());
        let Some((draft, needed)) = reduced.draft().zip(reduced.needed()) else { return };
        let reach = scope.reach.map(Arc::new);
        let mut pattern = Pattern {
            features: draft.features(),
            edits: Vec::new(),
            reach,
            finding: finding.clone(),
        };
        if (symptom.lane, symptom.kind) == (McLane::Bytes, Kind::AcceptsInvalid) {
            // The rule alone names a lenient decoding, whatever else the case has.
            (pattern.features, pattern.reach) = (Vec::new(), None);
        } else if reduced.fault.is_death() {
            self.learn_death(oracle, reduced, draft, &mut pattern);
            self.split_opcodes
                .extend((needed.form != draft.form).then_some(needed.form.opcode.name));
        }
        self.patterns.entry(symptom.clone()).or_default().push(pattern.clone());
        let is_lenient = (symptom.lane, symptom.kind) == (McLane::Bytes, Kind::AcceptsInvalid);
        let is_other = (&original.symptom, &needed.features()) != (symptom, &pattern.features);
        // Without features, the pattern would take in every fault of the form.
        let is_specific = !needed.edits.is_empty() || pattern.reach.is_some();
        if is_other && is_specific && !is_lenient && !reduced.fault.is_death() {
            let pattern = Pattern { features: needed.features(), ..pattern };
            self.patterns.entry(original.symptom.clone()).or_default().push(pattern);
        }
        let lacks_opcode = |message: &str| {
            message.starts_with("invalid instruction")
                || message.starts_with("instruction not supported")
        };
        if draft.edits.is_empty() && reduced.fault.message().is_some_and(lacks_opcode) {
            self.missing_opcodes.insert(draft.form.opcode.name, finding.clone());
        }
    }

    fn learn_death(
        &mut self,
        oracle: &Oracle,
        reduced: &Suspect,
        draft: &Draft,
        pattern: &mut Pattern,
    ) {
        let (symptom, case) = (&reduced.outline().symptom, &reduced.fault.case);
        if !self.deadly.contains(symptom) {
            self.deadly.push(symptom.clone());
        }
        if case.lane() == McLane::Asm || is_legal(oracle, case) {
            for &form in &oracle.catalog.forms {
                let like = oracle.catalog.representative(form);
                if pattern.reach.as_ref().is_none_or(|reach| reach.contains(like))
                    && probes(oracle, draft, oracle, [form].into_iter()).next().is_some()
                {
                    match case.lane() {
                        McLane::Asm => self.deadly_opcodes.insert(form.opcode.name),
                        McLane::Bytes => self.deadly_forms.insert(form),
                    };
                }
            }
        }
        let deaths = self.deaths.entry(draft.features()).or_default();
        *deaths += 1;
        // A crash must not eat the run, even at the price of holding back too much.
        match *deaths < PARTICULAR_DEATHS || draft.edits.is_empty() {
            true => pattern.edits = reduced.particular_edits(),
            false => pattern.reach = None,
        }
    }
}

fn is_legal(oracle: &Oracle, case: &Case) -> bool {
    match case {
        Case::Text(text) => oracle.isa().parse(text).is_ok(),
        Case::Bytes(code) => oracle.read(code).is_ok(),
    }
}
