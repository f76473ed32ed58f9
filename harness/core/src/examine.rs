//! The one loop: judge a batch, prove which faults are repeats, and investigate the others.
//!
//! A fault that has the symptom and the trigger of a known cause is only suspected of being a
//! repeat. The case is judged again with that trigger taken out. If it is then right, the known
//! cause explains it. If it still fails, that is a further fault, so a known bug hides no other.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use crate::error::Result;
use crate::finding::Finding;
use crate::lane::{Judgement, Lane, Repeat, Symptom};
use crate::reduce::reduce;
use crate::work::{Counts, Hit, Report};

/// Gets a finding as soon as it is understood. It may get one several times.
pub type Found<'a> = &'a mut dyn FnMut(&Arc<Finding>) -> Result<()>;

/// In one batch, of the deaths that do not come again when their case is tried alone.
const MAX_FLUKES: usize = 50;
/// No case is cut more often than this, so that the loop ends even if a cut leaves its trigger.
const MAX_CUTS: usize = 16;

/// A fault that has no finding yet.
struct Open<L: Lane> {
    index: usize,
    fault: L::Fault,
    /// How many triggers have been taken out of the case.
    cuts: usize,
    /// Whether no repeat could be proved, so that only reduction can name it.
    needs_reduction: bool,
}

/// A case without a known trigger, which is to be judged.
struct Proof<L: Lane> {
    open: Open<L>,
    rest: L::Case,
    /// The finding that is hit if the rest is right. Nothing if reduction has shown it already.
    suspected: Option<Arc<Finding>>,
}

struct Examination<'a, L: Lane> {
    lane: &'a L,
    baseline: Option<&'a L>,
    report: &'a mut Report,
    found: Found<'a>,
    flukes: usize,
}

/// After the deadline, the rest of a unit that kills the tool again and again is given up.
pub fn examine<L: Lane>(
    lane: &L,
    cases: Vec<L::Case>,
    deadline: Option<Instant>,
    found: Found,
) -> Result<Report> {
    examine_against(lane, None, cases, deadline, found)
}

/// Passes over the faults that `baseline`, the same lane under another build, has too.
pub(crate) fn examine_against<L: Lane>(
    lane: &L,
    baseline: Option<&L>,
    cases: Vec<L::Case>,
    deadline: Option<Instant>,
    found: Found,
) -> Result<Report> {
    let mut report = Report { is_complete: true, ..Report::default() };
    report.counts.is_wanted = true;
    let mut cases = cases.into_iter().enumerate().peekable();
    while cases.peek().is_some() {
        let (mut indices, mut batch): (Vec<_>, Vec<_>) =
            cases.by_ref().take(lane.unit_size()).unzip();
        let mut examination = Examination { lane, baseline, report: &mut report, found, flukes: 0 };
        loop {
            examination.avoid_known_crashes(&mut indices, &mut batch);
            (indices, batch) = examination.judge(indices, batch)?;
            if batch.is_empty() || deadline.is_some_and(|deadline| Instant::now() > deadline) {
                break;
            }
        }
        report.is_complete &= batch.is_empty();
    }
    Ok(report)
}

impl<L: Lane> Examination<'_, L> {
    fn avoid_known_crashes(&mut self, indices: &mut Vec<usize>, cases: &mut Vec<L::Case>) {
        for _ in 0..MAX_CUTS {
            let (mut is_kept, mut is_rewritten) = (vec![true; cases.len()], false);
            for (at, Repeat { finding, rest }) in self.lane.avoid(cases) {
                self.report.held_back += 1;
                self.report.hits.push(Hit { case: indices[at], finding });
                match rest {
                    Some(rest) => (cases[at], is_rewritten) = (rest, true),
                    None => is_kept[at] = false,
                }
            }
            let (mut of_indices, mut of_cases) = (is_kept.iter(), is_kept.iter());
            indices.retain(|_| of_indices.next() == Some(&true));
            cases.retain(|_| of_cases.next() == Some(&true));
            if !is_rewritten {
                return;
            }
        }
    }

    /// Gives back the cases that the tool did not get to.
    fn judge(
        &mut self,
        indices: Vec<usize>,
        cases: Vec<L::Case>,
    ) -> Result<(Vec<usize>, Vec<L::Case>)> {
        let judgements = self.lane.judge(&cases, L::DEATHS_AT_ONCE, &mut self.report.counts)?;
        let (mut untried, mut open) = ((Vec::new(), Vec::new()), Vec::new());
        let judgements = self.without_shared_faults(&cases, judgements)?;
        for ((index, case), judgement) in indices.into_iter().zip(cases).zip(judgements) {
            match judgement {
                Judgement::Untried => untried.extend([(index, case)]),
                judgement => open.extend(self.note(index, &case, judgement)?),
            }
        }
        self.settle(open)?;
        Ok(untried)
    }

    /// A fault that kills the tool stays, as it must be understood to be avoided.
    fn without_shared_faults(
        &self,
        cases: &[L::Case],
        mut judgements: Vec<Judgement<L::Fault>>,
    ) -> Result<Vec<Judgement<L::Fault>>> {
        let Some(baseline) = self.baseline else { return Ok(judgements) };
        let (mut symptoms, mut faulty) = (Vec::new(), Vec::new());
        for (at, judgement) in judgements.iter().enumerate() {
            if let Judgement::Fault(fault) = judgement
                && !self.lane.kills_tool(fault)
            {
                symptoms.push((at, self.lane.symptom(fault)));
                faulty.push(cases[at].clone());
            }
        }
        let others = baseline.judge(&faulty, L::DEATHS_AT_ONCE, &mut Counts::default())?;
        for ((at, symptom), other) in symptoms.into_iter().zip(others) {
            if matches!(other, Judgement::Fault(fault) if baseline.symptom(&fault) == symptom) {
                judgements[at] = Judgement::Agreed;
            }
        }
        Ok(judgements)
    }

    /// Counts a case, and gives its fault.
    fn note(
        &mut self,
        index: usize,
        case: &L::Case,
        mut judgement: Judgement<L::Fault>,
    ) -> Result<Option<Open<L>>> {
        if let Judgement::Fault(fault) = &judgement
            && self.lane.kills_tool(fault)
            && self.lane.symptom(fault).kind.is_death()
            && self.lane.recognize(fault).is_none()
        {
            judgement = self.judge_alone(case)?;
        }
        if matches!(judgement, Judgement::Agreed | Judgement::Refused | Judgement::Fault(_)) {
            self.report.checked += self.lane.weight(case);
        }
        match judgement {
            Judgement::Agreed => {}
            Judgement::Refused => self.report.refused.push(index),
            Judgement::StaticOnly(why) => self.report.static_only.push((index, why)),
            Judgement::Unsupported(why) => self.report.unsupported.push((index, why)),
            Judgement::NoCase(why) => self.report.no_case.push((index, why.into())),
            Judgement::Untried => self.report.unsupported.push((index, "it was not tried".into())),
            Judgement::Fault(fault) => {
                return Ok(Some(Open { index, fault, cuts: 0, needs_reduction: false }));
            }
        }
        Ok(None)
    }

    /// A tool can also die of something that befalls the machine.
    fn judge_alone(&mut self, case: &L::Case) -> Result<Judgement<L::Fault>> {
        let judgement = self.lane.judge_all(std::slice::from_ref(case))?.remove(0);
        let dies = matches!(&judgement, Judgement::Fault(fault) if self.lane.kills_tool(fault));
        self.flukes += usize::from(!dies);
        if self.flukes > MAX_FLUKES {
            let tool = self.lane.target().build.llvm_mc.clone();
            return Err(
                wavediff_llvm::Error::Broken(tool, "it keeps dying at random".into()).into()
            );
        }
        Ok(judgement)
    }

    /// Finds the findings of each fault.
    fn settle(&mut self, mut open: Vec<Open<L>>) -> Result<()> {
        let mut proofs = Vec::new();
        while !(open.is_empty() && proofs.is_empty()) {
            let mut unknown = Vec::new();
            for each in open {
                let repeat =
                    if each.needs_reduction { None } else { self.lane.recognize(&each.fault) };
                match repeat {
                    None => unknown.push(each),
                    Some(Repeat { finding, rest: None }) => {
                        self.report.hits.push(Hit { case: each.index, finding });
                    }
                    Some(Repeat { finding, rest: Some(rest) }) => {
                        proofs.push(Proof { open: each, rest, suspected: Some(finding) });
                    }
                }
            }
            // The proofs wait until they can all share one call.
            open = match unknown.is_empty() {
                true => self.prove(std::mem::take(&mut proofs))?,
                false => self.investigate_some(unknown, &mut proofs)?,
            };
        }
        Ok(())
    }

    /// Gives the faults that no known cause explains.
    fn prove(&mut self, proofs: Vec<Proof<L>>) -> Result<Vec<Open<L>>> {
        let rests: Vec<L::Case> = proofs.iter().map(|proof| proof.rest.clone()).collect();
        let mut unexplained = Vec::new();
        for (Proof { open, suspected, .. }, judgement) in
            proofs.into_iter().zip(self.lane.judge_all(&rests)?)
        {
            match (judgement, suspected) {
                (Judgement::Fault(fault), _) if open.cuts < MAX_CUTS => {
                    let (index, cuts) = (open.index, open.cuts + 1);
                    unexplained.push(Open { index, fault, cuts, needs_reduction: false });
                }
                (_, None) => {}
                (Judgement::Agreed | Judgement::Refused, Some(finding)) => {
                    self.report.hits.push(Hit { case: open.index, finding });
                }
                (_, Some(_)) => unexplained.push(Open { needs_reduction: true, ..open }),
            }
        }
        Ok(unexplained)
    }

    /// Reduces and describes a few faults of each symptom, and gives back the others.
    fn investigate_some(
        &mut self,
        mut unknown: Vec<Open<L>>,
        proofs: &mut Vec<Proof<L>>,
    ) -> Result<Vec<Open<L>>> {
        let lane = self.lane;
        unknown
            .sort_by_cached_key(|open| (lane.complexity_and_likeness(&open.fault).0, open.index));
        let mut taken: BTreeMap<Symptom, Vec<Option<u64>>> = BTreeMap::new();
        let (mut chosen, mut others) = (Vec::new(), Vec::new());
        for open in unknown {
            let peers = taken.entry(lane.symptom(&open.fault)).or_default();
            let room = if lane.kills_tool(&open.fault) { 1 } else { L::FAULTS_PER_SYMPTOM };
            let (_, likeness) = lane.complexity_and_likeness(&open.fault);
            if peers.len() < room && (likeness.is_none() || !peers.contains(&likeness)) {
                peers.push(likeness);
                chosen.push(open);
            } else {
                others.push(open);
            }
        }
        let reduced = reduce(lane, chosen.iter().map(|open| open.fault.clone()))?;
        for (open, finding) in chosen.into_iter().zip(lane.describe(&reduced)?) {
            (self.found)(&finding)?;
            self.report.hits.push(Hit { case: open.index, finding });
            // Reduction ends at one cause, and the case may hold another.
            if let Some(Repeat { rest: Some(rest), .. }) = lane.recognize(&open.fault) {
                proofs.push(Proof { open, rest, suspected: None });
            }
        }
        Ok(others)
    }
}
