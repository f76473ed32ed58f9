//! Shrinks many faults at once: each round tries the candidates of all of them in one batch.
//!
//! First edits are dropped, then those that remain are replaced by the simplest of their kind. A
//! candidate counts only if it has the same symptom.

use crate::Result;
use crate::case::Case;
use crate::draft::{Draft, Edit, Feature};
use crate::fault::{Fault, Symptom};
use crate::generate::choices::{self, Depth};
use crate::judge::judge;
use crate::oracle::Oracle;

pub struct Minimal {
    pub fault: Fault,
    pub symptom: Symptom,
    /// Nothing if we know no form that the case could be.
    pub draft: Option<Draft>,
    /// The features that the original case could not do without, before they were simplified.
    pub needed: Vec<Feature>,
    stage: Stage,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Dropping,
    /// The index of the edit that is next.
    Simplifying(usize),
    Done,
}

pub fn minimize(oracle: &Oracle, faults: Vec<Fault>) -> Result<Vec<Minimal>> {
    let start = |fault: Fault| {
        let draft = Draft::of(oracle.catalog, &fault.case);
        Minimal {
            symptom: fault.symptom(),
            fault,
            draft,
            needed: Vec::new(),
            stage: Stage::Dropping,
        }
    };
    let mut all: Vec<Minimal> = faults.into_iter().map(start).collect();
    while all.iter().any(|minimal| minimal.stage != Stage::Done) {
        let candidates: Vec<_> = all.iter().map(Minimal::candidates).collect();
        let cases: Vec<Case> = candidates.iter().flatten().map(|(case, _)| case.clone()).collect();
        let mut outcomes = judge(oracle, &cases, usize::MAX)?.into_iter();
        for (minimal, candidates) in all.iter_mut().zip(candidates) {
            let tried: Vec<_> = candidates.into_iter().zip(outcomes.by_ref()).collect();
            let kept = tried.into_iter().find_map(|((case, draft), outcome)| {
                let fault =
                    outcome.fault().filter(|f| f.case == case && f.symptom() == minimal.symptom)?;
                Some((fault.clone(), draft))
            });
            minimal.advance(oracle, kept);
        }
    }
    Ok(all)
}

impl Minimal {
    /// The smallest first.
    fn candidates(&self) -> Vec<(Case, Option<Draft>)> {
        let drafts = match (&self.draft, self.stage) {
            (Some(draft), Stage::Dropping) => with_fewer_edits(draft),
            (Some(draft), Stage::Simplifying(index)) => with_simpler_edit(draft, index),
            _ => Vec::new(),
        };
        let mut candidates: Vec<_> =
            drafts.into_iter().map(|draft| (draft.case(), Some(draft))).collect();
        // llvm-mc may see a second instruction in bytes that we take for one.
        if let (Case::Bytes(code), Stage::Dropping, true) =
            (&self.fault.case, self.stage, self.fault.is_death())
        {
            candidates.extend(
                (4..code.len()).step_by(4).map(|skip| (Case::of_bytes(&code[skip..]), None)),
            );
        }
        candidates
    }

    fn advance(&mut self, oracle: &Oracle, kept: Option<(Fault, Option<Draft>)>) {
        let has_shrunk = kept.is_some();
        if let Some((fault, draft)) = kept {
            self.draft = draft.or_else(|| Draft::of(oracle.catalog, &fault.case));
            self.fault = fault;
        }
        let edits = self.draft.as_ref().map_or(0, |draft| draft.edits.len());
        let next = match self.stage {
            Stage::Dropping if has_shrunk && edits > 1 => return,
            Stage::Dropping => {
                self.needed = self.draft.as_ref().map_or(Vec::new(), Draft::features);
                0
            }
            Stage::Simplifying(index) => index + 1,
            Stage::Done => return,
        };
        self.stage = if next < edits { Stage::Simplifying(next) } else { Stage::Done };
    }

    pub fn features(&self) -> Vec<Feature> {
        self.draft.as_ref().map_or(Vec::new(), Draft::features)
    }
}

/// No edit, each edit alone, each pair, and all but one.
fn with_fewer_edits(draft: &Draft) -> Vec<Draft> {
    let count = draft.edits.len();
    let mut subsets: Vec<Vec<usize>> = vec![Vec::new()];
    subsets.extend((0..count).map(|only| vec![only]));
    subsets.extend(
        (0..count.min(8)).flat_map(|second| (0..second).map(move |first| vec![first, second])),
    );
    subsets.extend(
        (0..count)
            .filter(|_| count > 3)
            .map(|dropped| (0..count).filter(|&i| i != dropped).collect()),
    );
    subsets.retain(|subset| subset.len() < count);
    let keep = |subset: Vec<usize>| {
        draft.with_edits(subset.into_iter().map(|i| draft.edits[i].clone()).collect())
    };
    subsets.into_iter().map(keep).collect()
}

fn with_simpler_edit(draft: &Draft, index: usize) -> Vec<Draft> {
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
    alternatives.into_iter().take_while(|edit| edit != current).map(replace).collect()
}
