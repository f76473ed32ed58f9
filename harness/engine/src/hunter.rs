//! The loop of the lanes whose cases are programs: judge in batches, count the repeats, shrink
//! what is new, and describe it.

use std::collections::BTreeMap;
use std::hash::Hash;
use std::sync::{Arc, RwLock};
use std::time::Instant;

use arbitrary::Unstructured;
use rustc_hash::FxHashSet;

use crate::emit::ProgramTest;
use crate::examiner::{Document, Examiner, Found, Place, Report, Signature, Unit};
use crate::finding::{Finding, Kind, Lane};
use crate::{Result, shrink};

pub enum Judgement<Fault> {
    Agreed,
    Fault(Fault),
    /// With a reason that many cases can share, such as the opcode that is not modelled.
    Unsupported(String),
    /// The tool died too often before it got to this case.
    Untried,
}

/// What must stay the same while a case shrinks, lest it slide to another bug.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Symptom {
    pub kind: Kind,
    /// Such as the configuration, and the message without its numbers and names.
    pub detail: String,
}

/// A case of a document with its place there, or why that part is outside the supported subset.
pub type Located<Case> = (String, std::result::Result<Case, String>);

/// What is a lane's own.
pub trait ProgramLane: Send + Sync + 'static {
    /// A program with the one configuration that it is compiled in.
    type Case: Clone + Hash;
    /// A case and what went wrong with it.
    type Fault: Clone + Send + Sync;

    const LANE: Lane;
    /// As many cases as take about a second.
    const UNIT_SIZE: usize;
    /// As many bytes as one case draws.
    const ENTROPY: usize;

    fn place(&self) -> &Place;

    /// A lane that learns for itself gives a copy.
    fn fork(self: &Arc<Self>) -> Arc<Self> {
        self.clone()
    }

    /// How much a case adds to the count of what was checked.
    fn weight(&self, _case: &Self::Case) -> u64 {
        1
    }

    fn generate(&self, u: &mut Unstructured) -> arbitrary::Result<Self::Case>;

    /// Each program in every configuration that `generate` could give it. Nothing if the document
    /// is not for this lane. It also reads the `input` of the lane's findings.
    fn read(&self, document: Document) -> Result<Vec<Located<Self::Case>>>;

    /// A call of a tool may give up after `max_deaths` cases have killed it. `counts` go to the
    /// run's summary.
    fn judge(
        &self,
        cases: &[Self::Case],
        max_deaths: usize,
        counts: &mut BTreeMap<String, u64>,
    ) -> Result<Vec<Judgement<Self::Fault>>>;

    fn symptom(&self, fault: &Self::Fault) -> Symptom;

    /// Cases that are strictly smaller or simpler, the smallest first.
    fn neighbours(&self, fault: &Self::Fault) -> Vec<Self::Case>;

    /// Whether the case has all that a minimal fault needs. Such a case is taken for a repeat if
    /// it has the same symptom, and is held back if the fault kills the tool.
    fn has_cause_of(&self, case: &Self::Case, minimal: &Self::Fault) -> bool;

    /// Whether each case with this fault costs a process.
    fn kills_tool(&self, fault: &Self::Fault) -> bool;

    /// Whether the cases that have the cause of this minimal fault are kept from the tool.
    fn holds_back(&self, minimal: &Self::Fault) -> bool {
        self.kills_tool(minimal)
    }

    /// One finding for each minimal fault. It may probe with more cases to name the cause.
    fn describe(&self, minimal: &[Self::Fault]) -> Result<Vec<Finding>>;

    /// Whether a fault of a finding's input is that finding, and not another.
    fn is_finding(&self, fault: &Self::Fault, finding: &Finding) -> bool;

    /// See [`Examiner::tests`].
    fn tests(&self, finding: &Finding, is_good_here: bool) -> Result<Vec<ProgramTest>>;
}

/// Deaths are understood before the rest of a batch is tried, so that their like is held back.
const DEATHS_AT_ONCE: usize = 3;

/// New faults of one symptom are mostly a few causes, so a round shrinks only so many of each.
const PER_SYMPTOM: usize = 6;

#[derive(Clone)]
struct Cause<Fault> {
    minimal: Fault,
    symptom: Symptom,
    signature: Signature,
}

pub struct Hunter<L: ProgramLane> {
    lane: Arc<L>,
    causes: RwLock<Vec<Cause<L::Fault>>>,
}

struct Shrinking<L: ProgramLane> {
    fault: L::Fault,
    /// The neighbours that are still to be tried, the smallest last.
    untried: Vec<L::Case>,
    /// How many of them the next round tries.
    ration: usize,
}

impl<L: ProgramLane> Hunter<L> {
    pub fn boxed(lane: L) -> Box<dyn Examiner> {
        Box::new(Hunter { lane: Arc::new(lane), causes: RwLock::default() })
    }

    fn known(&self, case: &L::Case, fits: impl Fn(&Cause<L::Fault>) -> bool) -> Option<Signature> {
        let causes = self.causes.read().expect("no job panicked");
        let is_it = |cause: &&Cause<_>| fits(cause) && self.lane.has_cause_of(case, &cause.minimal);
        causes.iter().find(is_it).map(|cause| cause.signature.clone())
    }

    /// A user's cases are `each_in_full`: none is held back or taken for a repeat.
    fn examine(
        &self,
        cases: &[L::Case],
        each_in_full: bool,
        deadline: Option<Instant>,
        found: Found,
    ) -> Result<Report> {
        let mut report = Report::default();
        let mut waiting: Vec<usize> = (0..cases.len()).collect();
        while !waiting.is_empty() {
            waiting.retain(|&index| {
                let kills =
                    |cause: &Cause<_>| !each_in_full && self.lane.holds_back(&cause.minimal);
                let signature = self.known(&cases[index], kills);
                report.held_back += u64::from(signature.is_some());
                signature.map(|signature| report.hits.push((index, signature))).is_none()
            });
            let batch: Vec<L::Case> = waiting.iter().map(|&index| cases[index].clone()).collect();
            let judgements = self.lane.judge(&batch, DEATHS_AT_ONCE, &mut report.counts)?;
            let mut faults = Vec::new();
            for (index, judgement) in std::mem::take(&mut waiting).into_iter().zip(judgements) {
                if matches!(judgement, Judgement::Agreed | Judgement::Fault(_)) {
                    report.checked += self.lane.weight(&cases[index]);
                }
                match judgement {
                    Judgement::Agreed => {}
                    Judgement::Fault(fault) => faults.push((index, fault)),
                    Judgement::Unsupported(why) => report.unsupported.push((index, why)),
                    Judgement::Untried => waiting.push(index),
                }
            }
            match each_in_full {
                true => self.investigate(faults, &mut report.hits, found)?,
                false => self.sign(cases, faults, &mut report.hits, found)?,
            }
            if deadline.is_some_and(|deadline| Instant::now() > deadline) {
                break;
            }
        }
        report.is_complete = waiting.is_empty();
        Ok(report)
    }

    fn sign(
        &self,
        cases: &[L::Case],
        mut open: Vec<(usize, L::Fault)>,
        hits: &mut Vec<(usize, Signature)>,
        found: Found,
    ) -> Result<()> {
        while !open.is_empty() {
            let (mut chosen, mut taken) = (Vec::new(), BTreeMap::<Symptom, usize>::new());
            for (index, fault) in std::mem::take(&mut open) {
                let symptom = self.lane.symptom(&fault);
                if let Some(signature) = self.known(&cases[index], |cause| cause.symptom == symptom)
                {
                    hits.push((index, signature));
                    continue;
                }
                let peers = taken.entry(symptom).or_default();
                *peers += 1;
                let room = if self.lane.kills_tool(&fault) { 1 } else { PER_SYMPTOM };
                if *peers <= room { &mut chosen } else { &mut open }.push((index, fault));
            }
            self.investigate(chosen, hits, found)?;
        }
        Ok(())
    }

    fn investigate(
        &self,
        faults: Vec<(usize, L::Fault)>,
        hits: &mut Vec<(usize, Signature)>,
        found: Found,
    ) -> Result<()> {
        if faults.is_empty() {
            return Ok(());
        }
        let (indices, faults): (Vec<_>, Vec<_>) = faults.into_iter().unzip();
        let minimal = self.minimize(faults)?;
        let findings = self.lane.describe(&minimal)?;
        for ((index, minimal), finding) in indices.into_iter().zip(minimal).zip(findings) {
            let signature = Signature::from(finding.signature.as_str());
            found(finding)?;
            hits.push((index, signature.clone()));
            let cause = Cause { symptom: self.lane.symptom(&minimal), minimal, signature };
            self.causes.write().expect("no job panicked").push(cause);
        }
        Ok(())
    }

    fn minimize(&self, faults: Vec<L::Fault>) -> Result<Vec<L::Fault>> {
        let lane = &*self.lane;
        let start = |fault: L::Fault| Shrinking::<L> {
            untried: lane.neighbours(&fault).into_iter().rev().collect(),
            // Each candidate that still kills the tool costs a process.
            ration: if lane.kills_tool(&fault) { 4 } else { 24 },
            fault,
        };
        let mut all: Vec<_> = faults.into_iter().map(start).collect();
        shrink::in_rounds(
            &mut all,
            |Shrinking { untried, ration, .. }| {
                untried.iter().rev().take(*ration).cloned().collect()
            },
            |cases| lane.judge(cases, usize::MAX, &mut BTreeMap::new()),
            |shrinking, tried| {
                shrinking.untried.truncate(shrinking.untried.len() - tried.len());
                let symptom = lane.symptom(&shrinking.fault);
                let kept = tried.into_iter().find_map(|(_, judgement)| match judgement {
                    Judgement::Fault(fault) if lane.symptom(&fault) == symptom => Some(fault),
                    _ => None,
                });
                match kept {
                    Some(fault) => *shrinking = start(fault),
                    // So does each round, and where few candidates keep the fault, rounds cost more.
                    None => shrinking.ration *= 3,
                }
            },
        )?;
        Ok(all.into_iter().map(|shrinking| shrinking.fault).collect())
    }
}

impl<L: ProgramLane> Examiner for Hunter<L> {
    fn lane(&self) -> Lane {
        L::LANE
    }

    fn place(&self) -> &Place {
        self.lane.place()
    }

    fn unit_size(&self) -> usize {
        L::UNIT_SIZE
    }

    fn fork(&self) -> Box<dyn Examiner> {
        let causes = self.causes.read().expect("no job panicked").clone();
        Box::new(Hunter { lane: self.lane.fork(), causes: RwLock::new(causes) })
    }

    fn fuzz(&self, unit: Unit, deadline: Option<Instant>, found: Found) -> Result<Report> {
        let key = (unit.seed, &self.place().chip, L::LANE, unit.number);
        let mut rng = fastrand::Rng::with_seed(crate::stable_hash(key));
        let (mut entropy, mut seen) = (vec![0; L::ENTROPY], FxHashSet::default());
        let draws = std::iter::repeat_with(|| {
            rng.fill(&mut entropy);
            self.lane.generate(&mut Unstructured::new(&entropy)).ok()
        });
        let distinct = draws.flatten().filter(|case| seen.insert(crate::stable_hash(case)));
        self.examine(&distinct.take(unit.cases).collect::<Vec<_>>(), false, deadline, found)
    }

    fn check(&self, document: Document, found: Found) -> Result<(Vec<String>, Report)> {
        let (mut places, mut cases, mut outside) = (Vec::new(), Vec::new(), Vec::new());
        for (place, case) in self.lane.read(document)? {
            match case {
                Ok(case) => {
                    places.push(place);
                    cases.push(case);
                }
                Err(why) => outside.push((place, why)),
            }
        }
        let mut report = Report::default();
        for (number, cases) in cases.chunks(L::UNIT_SIZE).enumerate() {
            report.append(number * L::UNIT_SIZE, self.examine(cases, true, None, found)?);
        }
        for (place, why) in outside {
            report.unsupported.push((places.len(), why));
            places.push(place);
        }
        Ok((places, report))
    }

    fn shows(&self, findings: &[&Finding]) -> Result<Vec<Option<bool>>> {
        let (mut owners, mut cases) = (Vec::new(), Vec::new());
        for (owner, finding) in findings.iter().enumerate() {
            // An input that this release or chip cannot read tells nothing.
            let read = self.lane.read(finding.document()).unwrap_or_default();
            for case in read.into_iter().filter_map(|(_, case)| case.ok()) {
                owners.push(owner);
                cases.push(case);
            }
        }
        // For each finding: whether it showed, and whether a case could not be judged.
        let mut seen: Vec<Option<(bool, bool)>> = vec![None; findings.len()];
        let judgements = self.lane.judge(&cases, usize::MAX, &mut BTreeMap::new())?;
        for (owner, judgement) in owners.into_iter().zip(judgements) {
            let (shows, is_open) = seen[owner].get_or_insert_default();
            match judgement {
                Judgement::Agreed => {}
                Judgement::Fault(fault) => *shows |= self.lane.is_finding(&fault, findings[owner]),
                Judgement::Unsupported(_) | Judgement::Untried => *is_open = true,
            }
        }
        let verdict = |(shows, is_open): (bool, bool)| (shows || !is_open).then_some(shows);
        Ok(seen.into_iter().map(|seen| seen.and_then(verdict)).collect())
    }

    fn tests(&self, finding: &Finding, is_good_here: bool) -> Result<Vec<ProgramTest>> {
        self.lane.tests(finding, is_good_here)
    }
}
