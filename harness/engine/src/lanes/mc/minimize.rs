//! Shrinks the faults of single instructions.
//!
//! A candidate has fewer edits, or one edit replaced by a simpler one of its kind. A replacement
//! must show the same symptom with the same message, lest it slide to another bug. A subset of the
//! edits is part of the case already, so any fault of legal input that it shows explains the case.

use crate::Result;
use crate::lanes::mc::case::Case;
use crate::lanes::mc::draft::{Draft, Edit, Feature};
use crate::lanes::mc::fault::{Fault, Symptom};
use crate::lanes::mc::generate::choices::{self, Depth};
use crate::lanes::mc::judge::judge_stage;
use crate::lanes::mc::oracle::Oracle;

pub struct Minimal {
    pub fault: Fault,
    pub symptom: Symptom,
    /// Nothing if we know no form that the case could be.
    pub draft: Option<Draft>,
    /// The edits of the original case that it could not do without, before any was replaced.
    pub needed: Option<Draft>,
    is_replaced: bool,
    is_done: bool,
}

struct Candidate {
    case: Case,
    draft: Option<Draft>,
    is_subset: bool,
}

pub fn minimize(oracle: &Oracle, faults: Vec<Fault>) -> Result<Vec<Minimal>> {
    let start = |fault: Fault| {
        let draft = Draft::of(oracle.catalog, &fault.case);
        Minimal {
            symptom: fault.symptom(),
            fault,
            needed: draft.clone(),
            draft,
            is_replaced: false,
            is_done: false,
        }
    };
    let mut all: Vec<Minimal> = faults.into_iter().map(start).collect();
    let judge = |candidates: &[Candidate]| {
        judge_stage(oracle, &candidates.iter().map(|c| c.case.clone()).collect::<Vec<_>>())
    };
    crate::shrink::in_rounds(&mut all, Minimal::candidates, judge, |minimal, tried| {
        let kept = tried.into_iter().find_map(|(candidate, outcome)| {
            let fault = outcome.fault().filter(|fault| minimal.is_kept_by(&candidate, fault))?;
            Some((fault.clone(), candidate))
        });
        minimal.advance(oracle, kept);
    })?;
    Ok(all)
}

impl Minimal {
    /// The smallest first.
    fn candidates(&self) -> Vec<Candidate> {
        let mut candidates = Vec::new();
        let candidate = |draft: Draft, is_subset| Candidate {
            case: draft.case(),
            draft: Some(draft),
            is_subset,
        };
        if let Some(draft) = self.draft.as_ref().filter(|_| !self.is_done) {
            // Each death costs a process, so its candidates are rationed.
            let is_rationed = self.fault.is_death();
            candidates.extend(
                with_fewer_edits(draft, !is_rationed)
                    .into_iter()
                    .map(|draft| candidate(draft, true)),
            );
            if draft.edits.len() <= if is_rationed { 2 } else { 4 } {
                let simpler =
                    (0..draft.edits.len()).flat_map(|index| with_simpler_edit(draft, index));
                candidates.extend(simpler.map(|draft| candidate(draft, false)));
            }
        }

        if let (Case::Bytes(code), true) =
            (&self.fault.case, self.fault.is_death() && !self.is_done)
        {
            let tail = |case| Candidate { case, draft: None, is_subset: false };
            candidates.splice(..0, tails(code).map(tail));
        }
        candidates.retain(|candidate| candidate.case != self.fault.case);
        candidates
    }

    fn is_kept_by(&self, candidate: &Candidate, fault: &Fault) -> bool {
        if candidate.is_subset && self.fault.is_about_legal_input() {
            return fault.is_about_legal_input();
        }
        fault.case == candidate.case
            && fault.symptom() == self.symptom
            && fault.message() == self.fault.message()
    }

    fn advance(&mut self, oracle: &Oracle, kept: Option<(Fault, Candidate)>) {
        let Some((fault, candidate)) = kept else {
            self.is_done = true;
            return;
        };
        let is_handed_over = fault.case != candidate.case;
        if candidate.is_subset && !self.is_replaced {
            self.needed.clone_from(&candidate.draft);
        }
        self.is_replaced |= !candidate.is_subset || is_handed_over;
        self.draft = Draft::of(oracle.catalog, &fault.case);
        // With one edit, every simpler candidate has just been tried.
        self.is_done = !candidate.is_subset
            && !fault.is_death()
            && self.draft.as_ref().is_some_and(|draft| draft.edits.len() == 1);
        (self.symptom, self.fault) = (fault.symptom(), fault);
    }

    pub fn features(&self) -> Vec<Feature> {
        self.draft.as_ref().map_or(Vec::new(), Draft::features)
    }

    /// The edits whose exact value matters: a simpler value of the same class did not do.
    pub fn particular_edits(&self) -> Vec<Edit> {
        let Some(draft) = &self.draft else { return Vec::new() };
        let is_particular = |&index: &usize| {
            with_simpler_edit(draft, index)
                .iter()
                .any(|simpler| simpler.features() == draft.features())
        };
        (0..draft.edits.len())
            .filter(is_particular)
            .map(|index| draft.edits[index].clone())
            .collect()
    }
}

/// llvm-mc may see a second instruction in bytes that we take for one.
pub fn tails(code: &[u8]) -> impl Iterator<Item = Case> {
    (4..code.len()).step_by(4).map(|skip| Case::of_bytes(&code[skip..]))
}

/// No edit, each edit alone, each pair, each half, and all but one.
pub fn with_fewer_edits(draft: &Draft, tries_pairs: bool) -> Vec<Draft> {
    let count = draft.edits.len();
    let mut subsets: Vec<Vec<usize>> = vec![Vec::new()];
    subsets.extend(
        [(0..count / 2).collect(), (count / 2..count).collect()].into_iter().filter(|_| count > 4),
    );
    subsets.extend((0..count).map(|only| vec![only]));
    subsets.extend(
        (0..count.min(if tries_pairs { 8 } else { 3 }))
            .flat_map(|second| (0..second).map(move |first| vec![first, second])),
    );
    subsets.extend(
        (0..count)
            .filter(|_| count > 3)
            .map(|dropped| (0..count).filter(|&i| i != dropped).collect()),
    );
    subsets.retain(|subset| subset.len() < count);
    subsets.sort_by_key(Vec::len);
    let keep = |subset: Vec<usize>| {
        draft.with_edits(subset.into_iter().map(|i| draft.edits[i].clone()).collect())
    };
    subsets.into_iter().map(keep).collect()
}

pub fn with_simpler_edit(draft: &Draft, index: usize) -> Vec<Draft> {
    let (frame, lane, current) = (draft.frame(), draft.lane, &draft.edits[index]);
    let alternatives: Vec<Edit> = match current {
        Edit::Token(_, text) | Edit::Modifier(_, text) if text.is_empty() => Vec::new(),
        Edit::Token(operand, _) | Edit::Selector(operand, ..) => {
            choices::operand_edits(&frame, *operand, lane, Depth::Classes)
        }
        Edit::Modifier(name, _) | Edit::Setting(name, _) => {
            match draft.form.settings().find(|s| s.name == *name) {
                Some(setting) => choices::modifier_edits(&frame, setting, lane, Depth::Classes),
                None => choices::foreign_modifiers(draft.form)
                    .filter(|e| matches!(e, Edit::Modifier(n, _) if n == name))
                    .collect(),
            }
        }
        Edit::Literal(_) => choices::literal_edits(Depth::Classes).collect(),
        Edit::Unused(name, field, bits) => (0..32)
            .map(|bit| 1 << bit)
            .filter(|bit| bits & bit != 0)
            .map(|bit| Edit::Unused(name, *field, bit))
            .collect(),
        Edit::Cut(bytes) => vec![Edit::Cut(bytes.next_multiple_of(4))],
        Edit::Flag(..) | Edit::Mnemonic(_) => Vec::new(),
    };
    let replace = |edit| {
        let mut simpler = draft.clone();
        simpler.edits[index] = edit;
        simpler
    };
    // Kinds of number take different paths through a tool, so one stands in for another only if
    // it is the plainest.
    let class = |edit: &Edit| draft.with_edits(vec![edit.clone()]).features()[0].class;
    let is_number =
        |class: &str| ["literal", "lit", "float-literal", "float-bits"].contains(&class);
    let is_the_cause =
        draft.edits.len() == 1 && ["float-literal", "float-bits"].contains(&class(current));
    let is_fair = |edit: &Edit| {
        if is_the_cause {
            return class(edit) == class(current);
        }
        !is_number(class(edit))
            || [class(edit), "lit"].contains(&class(current))
            || matches!(edit, Edit::Token(_, token) if token == "0x1234")
    };
    alternatives
        .into_iter()
        .take_while(|edit| edit != current)
        .filter(is_fair)
        .map(replace)
        .collect()
}
