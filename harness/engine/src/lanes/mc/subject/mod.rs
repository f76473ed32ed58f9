//! The `asm` and `bytes` lanes with an outside encoder or decoder under test.
//!
//! A finding proves that the subject differs from both LLVM and us. Where we two differ, or the
//! manuals leave the answer open, the subject is not judged.

mod cause;
mod vote;

use std::sync::{Arc, RwLock};
use std::time::Instant;

use rustc_hash::{FxHashMap, FxHashSet};
use wavediff_isa::hex;
use wavediff_llvm::{Answer, Reply, Subject};
use wavediff_sim::Comparison;

use super::case::{Case, McLane};
use super::draft::Draft;
use super::oracle::Oracle;
use super::{generate, retry};
use crate::examiner::{Document, Examiner, Found, Place, Report, Signature, Unit};
use crate::finding::{Blame, Details, Evidence, Expectation, Finding, Kind, Lane, Severity, State};
use crate::{Result, input};
use cause::{Cause, Minimal};
use vote::{Dissent, Panel, Vote};

/// A subject may be a script.
const UNIT_SIZE: usize = 20_000;

/// Deaths are understood before the rest of a batch is tried, so that their like is held back.
const DEATHS_AT_ONCE: usize = 2;

/// New faults are mostly a few causes, so a round shrinks only so many.
const PER_ROUND: usize = 100;

struct SubjectExaminer {
    lane: McLane,
    panel: Arc<Panel>,
    causes: RwLock<Vec<Cause>>,
    /// For the stored findings that are about LLVM.
    llvm: Box<dyn Examiner>,
}

/// Puts the subject in the place of llvm-mc in each of the examiners.
pub fn examiners(
    oracle: Oracle,
    command: &str,
    llvm: Vec<Box<dyn Examiner>>,
) -> Result<Vec<Box<dyn Examiner>>> {
    let Place { chip, features, .. } = &oracle.place;
    if !oracle.has_table {
        return Err(wavediff_isa::TargetError::UnknownChip(chip.clone()).into());
    }
    let subject = Subject::new(command, chip, features)?;
    let panel = Arc::new(Panel { oracle, subject });
    let examiner = |llvm: Box<dyn Examiner>| {
        let lane = if llvm.lane() == Lane::Asm { McLane::Asm } else { McLane::Bytes };
        Box::new(SubjectExaminer { lane, panel: panel.clone(), causes: RwLock::default(), llvm })
            as _
    };
    Ok(llvm.into_iter().map(examiner).collect())
}

impl SubjectExaminer {
    fn known(&self, case: &Case, fits: impl Fn(&Cause) -> bool) -> Option<Signature> {
        let causes = self.causes.read().expect("no job panicked");
        let mut fitting = causes.iter().filter(|cause| fits(cause)).peekable();
        fitting.peek()?;
        let draft = Draft::of(self.panel.oracle.catalog, case);
        let features = draft.as_ref().map_or(Vec::new(), Draft::features);
        fitting.find(|cause| cause.explains(draft.as_ref(), &features)).map(|c| c.signature.clone())
    }

    fn examine(&self, cases: &[Case], deadline: Option<Instant>, found: Found) -> Result<Report> {
        let mut report = Report::default();
        let mut waiting: Vec<usize> = (0..cases.len()).collect();
        let has_time = || deadline.is_none_or(|deadline| Instant::now() < deadline);
        while !waiting.is_empty() {
            waiting.retain(|&index| {
                let kills = |cause: &Cause| matches!(cause.symptom.kind, Kind::Crash | Kind::Hang);
                let signature = self.known(&cases[index], kills);
                report.held_back += u64::from(signature.is_some());
                signature.map(|signature| report.hits.push((index, signature))).is_none()
            });
            let batch: Vec<Case> = waiting.iter().map(|&index| cases[index].clone()).collect();
            let (votes, mut open) = (self.panel.judge(&batch, DEATHS_AT_ONCE)?, Vec::new());
            for (index, vote) in std::mem::take(&mut waiting).into_iter().zip(votes) {
                report.checked += u64::from(matches!(vote, Vote::Agreed | Vote::Against(_)));
                match vote {
                    Vote::Agreed => {}
                    Vote::Against(dissent) => open.push((index, *dissent)),
                    Vote::Open(why) => report.unsupported.push((index, why)),
                    Vote::Unasked => report.unsupported.push((index, UNASKED.into())),
                    Vote::Untried => waiting.push(index),
                }
            }
            while !open.is_empty() {
                open = self.sign_some(open, &mut report.hits, found)?;
            }
            if !has_time() {
                break;
            }
        }
        // It stays incomplete: a unit that is stored as done is done for LLVM.
        Ok(report)
    }

    /// Counts the repeats, investigates some of the others, and gives back the rest.
    fn sign_some(
        &self,
        mut open: Vec<(usize, Dissent)>,
        hits: &mut Vec<(usize, Signature)>,
        found: Found,
    ) -> Result<Vec<(usize, Dissent)>> {
        open.retain(|(index, dissent)| {
            let signature = self.known(&dissent.case, |cause| cause.symptom == dissent.symptom);
            signature.map(|signature| hits.push((*index, signature))).is_none()
        });
        let draft = |dissent: &Dissent| Draft::of(self.panel.oracle.catalog, &dissent.case);
        open.sort_by_cached_key(|(_, dissent)| draft(dissent).map(|draft| draft.edits.len()));
        let mut peers = FxHashMap::<_, usize>::default();
        let mut room = PER_ROUND;
        let (chosen, rest): (Vec<_>, Vec<_>) = open.into_iter().partition(|(_, dissent)| {
            let form = draft(dissent).map(|draft| draft.form).filter(|_| !dissent.is_death());
            let kind = form.map(|form| (form.encoding, form.extension));
            let peers = peers.entry((dissent.symptom.clone(), kind)).or_default();
            *peers += 1;
            let is_chosen = room > 0 && *peers <= if dissent.is_death() { 1 } else { 6 };
            room -= usize::from(is_chosen);
            is_chosen
        });
        let (indices, dissents): (Vec<_>, Vec<_>) = chosen.into_iter().unzip();
        let minimals = cause::minimize(&self.panel, dissents)?;
        let mut seen = FxHashSet::default();
        let leaders: Vec<&Minimal> = minimals.iter().filter(|m| seen.insert(m.key())).collect();
        let tallies = cause::probe(&self.panel, &leaders)?;
        let tallies: FxHashMap<_, _> = leaders.iter().map(|m| m.key()).zip(tallies).collect();
        for (index, minimal) in indices.into_iter().zip(&minimals) {
            let cause = cause::name(minimal, &tallies[&minimal.key()]);
            found(self.finding(&minimal.dissent, &cause))?;
            hits.push((index, cause.signature.clone()));
            self.causes.write().expect("no job panicked").push(cause);
        }
        Ok(rest)
    }

    fn finding(&self, dissent: &Dissent, cause: &Cause) -> Finding {
        let Panel { oracle, subject } = &*self.panel;
        let Dissent { case, symptom, ours, reply, theirs } = dissent;
        let pair = ours.as_ref().ok().zip(theirs.as_ref());
        let comparison = pair.map(|(ours, theirs)| wavediff_sim::compare(&[*ours], &[*theirs]));
        let bytes = ours.as_ref().map(|ours| hex::to_string(&ours.bytes()));
        let details = Details {
            ours: match ours {
                Ok(ours) => format!("{ours}  [{}]", hex::to_string(&ours.bytes())),
                Err(rule) => format!("refuses it: {rule}"),
            },
            theirs: "agrees with wavediff".into(),
            subject: Some(match (reply, theirs) {
                (Reply::Died(death), _) => death.to_string(),
                (Reply::Answer(Answer::Ok(bytes)), Some(theirs)) if symptom.lane == McLane::Asm => {
                    format!("answers {bytes}, which is `{theirs}`")
                }
                (Reply::Answer(Answer::Ok(answer)), _) => format!("answers `{answer}`"),
                (Reply::Answer(Answer::Invalid(why)), _) => format!("refuses it: {why}"),
                _ => String::new(),
            }),
            reason: "LLVM and wavediff, which share no tables, agree against the subject.".into(),
            extent: cause.extent.clone(),
            behaviour: match &comparison {
                Some(Comparison::Different(example)) => Some(example.to_string()),
                _ => None,
            },
            expectation: bytes.map_or(Expectation::Refusal, Expectation::Encoding),
            command: subject.command.clone(),
            requests: Some(subject.input(&[vote::request(case)])),
            ..Details::default()
        };
        let (evidence, severity) = match comparison {
            _ if dissent.is_death() => (Evidence::Law, Severity::High),
            Some(Comparison::Different(_)) => (Evidence::Simulator, Severity::High),
            Some(Comparison::Same) => (Evidence::OtherRelease, Severity::Low),
            _ if (symptom.lane, symptom.kind) == (McLane::Bytes, Kind::AcceptsInvalid) => {
                (Evidence::OtherRelease, Severity::Low)
            }
            _ => (Evidence::OtherRelease, Severity::Medium),
        };
        Finding {
            id: Finding::id_of(&cause.signature),
            signature: cause.signature.to_string(),
            lane: symptom.lane.into(),
            kind: symptom.kind,
            blame: Blame::Subject,
            evidence,
            severity,
            state: State::New,
            target: oracle.mc.chip.clone(),
            mattr: oracle.mc.features.clone(),
            llvm: oracle.mc.build.version.clone(),
            mode: symptom.lane.into(),
            input: case.to_string(),
            hits: 0,
            details,
        }
    }
}

const UNASKED: &str = "the subject is not asked, as it is illegal or has no one right answer";

impl Examiner for SubjectExaminer {
    fn lane(&self) -> Lane {
        self.lane.into()
    }

    fn place(&self) -> &Place {
        &self.panel.oracle.place
    }

    fn unit_size(&self) -> usize {
        UNIT_SIZE
    }

    fn fork(&self) -> Box<dyn Examiner> {
        let causes = RwLock::new(self.causes.read().expect("no job panicked").clone());
        let (panel, llvm) = (self.panel.clone(), self.llvm.fork());
        Box::new(SubjectExaminer { lane: self.lane, panel, causes, llvm })
    }

    fn fuzz(&self, unit: Unit, deadline: Option<Instant>, found: Found) -> Result<Report> {
        if !self.panel.serves(self.lane) {
            return Ok(Report::default());
        }
        // These units are smaller than llvm-mc's, so every other one draws from the sweep.
        let (turn, sweeps) = (unit.number / 2, generate::SWEEP_UNITS);
        let index = if unit.number.is_multiple_of(2) { turn % sweeps } else { sweeps };
        let seed = crate::stable_hash((unit.seed, unit.number));
        let cases = generate::unit(self.panel.oracle.catalog, self.lane, seed, index, unit.cases);
        self.examine(&cases, deadline, found)
    }

    fn check(&self, document: Document, found: Found) -> Result<(Vec<String>, Report)> {
        if document.mode != self.lane.into() {
            return Ok(Default::default());
        }
        let (places, cases): (Vec<_>, Vec<_>) =
            input::cases_of(&self.panel.oracle, document)?.into_iter().unzip();
        Ok((places, self.examine(&cases, None, found)?))
    }

    fn shows(&self, findings: &[&Finding]) -> Result<Vec<Option<bool>>> {
        let mut verdicts = self.llvm.shows(findings)?;
        let own = findings.iter().enumerate().filter(|(_, f)| f.blame == Blame::Subject);
        let trials = own.flat_map(|(index, finding)| {
            retry::cases_of(finding, &self.panel.oracle).into_iter().map(move |case| (index, case))
        });
        let (owners, cases): (Vec<_>, Vec<_>) = trials.unzip();
        for (owner, vote) in owners.into_iter().zip(self.panel.judge(&cases, usize::MAX)?) {
            match vote {
                Vote::Agreed => _ = verdicts[owner].get_or_insert(false),
                Vote::Against(dissent) if dissent.symptom.kind == findings[owner].kind => {
                    verdicts[owner] = Some(true);
                }
                _ => {}
            }
        }
        Ok(verdicts)
    }

    fn sign(&self, findings: &[&Finding], found: Found) -> Result<Vec<(usize, Signature)>> {
        let own = findings.iter().enumerate().filter(|(_, f)| f.blame == Blame::Subject);
        let (owners, cases): (Vec<usize>, Vec<Case>) =
            own.filter_map(|(index, finding)| Some((index, finding.instruction()?))).unzip();
        let hits = self.examine(&cases, None, found)?.hits.into_iter();
        let hits = hits.map(|(index, signature)| (owners[index], signature));
        Ok(hits.chain(self.llvm.sign(findings, found)?).collect())
    }
}
