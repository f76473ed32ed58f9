//! Shares numbered units of work out among jobs, until time or cases run out.
//!
//! What an examiner knows decides whether it takes a fault for a repeat, so its findings depend on
//! the order of its units. A run of a given number of cases must not depend on jobs or shards.
//! There, the opening units of a stream are examined in order, and each later unit starts from what
//! they taught and learns for itself.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use crate::examiner::{Examiner, Signature, Unit};
use crate::finding::Finding;
use crate::store::Store;
use crate::suppression::Suppression;
use crate::{Error, Result};

pub struct Plan {
    /// Each is a stream of units. The streams take turns.
    pub examiners: Vec<Box<dyn Examiner>>,
    pub seed: u64,
    /// No unit starts after this long.
    pub time: Option<Duration>,
    /// The total over all shards.
    pub cases: Option<u64>,
    pub jobs: usize,
    /// This shard's number from 0, and the number of shards.
    pub shard: (u64, u64),
    /// Whether to skip the units that the store has as done.
    pub resumes: bool,
    pub suppressions: Vec<Suppression>,
}

#[derive(Default)]
pub struct Summary {
    pub checked: u64,
    /// Cases that were counted as a known crash and not sent to the tool.
    pub held_back: u64,
    /// How many cases could not be judged, for each reason.
    pub unsupported: BTreeMap<String, u64>,
    /// What else the lanes count.
    pub counts: BTreeMap<String, u64>,
    /// The signatures met.
    pub findings: BTreeSet<String>,
    /// Those that the store did not have.
    pub new: BTreeSet<String>,
    /// The signatures that were met and suppressed, each after the index of its suppression.
    pub suppressed: BTreeSet<(usize, String)>,
    pub was_interrupted: bool,
}

/// Called after each unit, and with each finding that is new to the store.
pub type Progress<'a> = &'a (dyn Fn(&Summary, Option<&Finding>) + Sync);

struct Stream<'a> {
    index: u64,
    examiner: &'a dyn Examiner,
    quota: u64,
    /// For a repeatable run: the examiner after its opening units.
    taught: Mutex<Option<Box<dyn Examiner>>>,
    /// The findings of opening units that are not ours to store, until a unit of ours meets them.
    overheard: Mutex<BTreeMap<Signature, Finding>>,
}

struct Campaign<'a> {
    plan: &'a Plan,
    deadline: Option<Instant>,
    state: Mutex<(&'a mut Store, Summary)>,
    progress: Progress<'a>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("no job panicked")
}

pub fn run(plan: &Plan, store: &mut Store, progress: Progress) -> Result<Summary> {
    let deadline = plan.time.and_then(|time| Instant::now().checked_add(time));
    store.begin_shard(Some(plan.seed), plan.shard)?;
    let state = Mutex::new((store, Summary::default()));
    let campaign = Campaign { plan, deadline, state, progress };
    let streams = plan.streams();
    let rounds = streams.iter().map(Stream::units).max().unwrap_or(0);
    let (next, has_failed) = (AtomicU64::new(0), AtomicBool::new(false));
    let results = crate::in_parallel(&vec![(); plan.jobs], plan.jobs, |()| {
        while campaign.has_time() && !has_failed.load(Relaxed) && rounds > 0 {
            let turn = next.fetch_add(1, Relaxed);
            let (number, stream) = (turn / streams.len() as u64, turn as usize % streams.len());
            if number >= rounds {
                break;
            }
            campaign
                .turn(&streams[stream], number)
                .inspect_err(|_| has_failed.store(true, Relaxed))?;
        }
        Ok(())
    });
    let (store, mut summary) = campaign.state.into_inner().expect("no job panicked");
    for result in results {
        match result {
            Err(Error::Llvm(wavediff_llvm::Error::Interrupted)) => summary.was_interrupted = true,
            other => other?,
        }
    }
    store.finish_run()?;
    Ok(summary)
}

impl Plan {
    /// The cases are shared out by the size of the units, so that each stream takes as long.
    fn streams(&self) -> Vec<Stream<'_>> {
        let sizes = self.examiners.iter().map(|examiner| examiner.unit_size() as u128);
        let round: u128 = sizes.clone().sum();
        let mut before = 0;
        let streams = self.examiners.iter().zip(sizes).zip(0..).map(|((examiner, size), index)| {
            let share = |total: u64| {
                let up_to = |part: u128| (u128::from(total) * part).div_ceil(round) as u64;
                up_to(before + size) - up_to(before)
            };
            let quota = self.cases.map_or(u64::MAX, share);
            before += size;
            let (taught, overheard) = Default::default();
            Stream { index, examiner: &**examiner, quota, taught, overheard }
        });
        streams.collect()
    }
}

impl Stream<'_> {
    fn units(&self) -> u64 {
        self.quota.div_ceil(self.examiner.unit_size() as u64)
    }

    fn unit(&self, seed: u64, number: u64) -> Unit {
        let size = self.examiner.unit_size() as u64;
        let cases = self.quota.saturating_sub(number * size).min(size) as usize;
        Unit { seed, lane: self.examiner.lane(), number, cases }
    }
}

impl Campaign<'_> {
    fn has_time(&self) -> bool {
        self.deadline.is_none_or(|deadline| Instant::now() < deadline)
    }

    /// Whether the unit is this shard's, and still to do.
    fn is_due(&self, stream: &Stream, unit: Unit) -> Result<bool> {
        let (shard, shards) = self.plan.shard;
        let place = stream.examiner.place();
        Ok(unit.cases > 0
            && (unit.number + stream.index) % shards == shard
            && !(self.plan.resumes && lock(&self.state).0.is_done(place, unit)?))
    }

    fn turn(&self, stream: &Stream, number: u64) -> Result<()> {
        let unit = stream.unit(self.plan.seed, number);
        if self.plan.cases.is_none() {
            return self.work_if_due(stream, stream.examiner, unit).map(drop);
        }
        let opening = stream.examiner.opening_units();
        // The first turn of a stream stands for all its opening units.
        if (1..opening).contains(&number) || (number > 0 && !self.is_due(stream, unit)?) {
            return Ok(());
        }
        let mut taught = lock(&stream.taught);
        if taught.is_none() {
            *taught = Some(self.open(stream)?);
        }
        let examiner = taught.as_ref().expect("it was just taught").fork();
        drop(taught);
        if number > 0 && self.has_time() {
            self.work_if_due(stream, &*examiner, unit)?;
        }
        Ok(())
    }

    /// Examines the opening units in order, as far as a unit that is due depends on them.
    fn open(&self, stream: &Stream) -> Result<Box<dyn Examiner>> {
        let examiner = stream.examiner.fork();
        let unit = |number| stream.unit(self.plan.seed, number);
        for number in 0..examiner.opening_units().min(stream.units()) {
            if !self.has_time() || self.work_if_due(stream, &*examiner, unit(number))? {
                continue;
            }
            let mut later = (number + 1..stream.units()).map(|n| self.is_due(stream, unit(n)));
            if later.find(|is_due| !matches!(is_due, Ok(false))).transpose()?.is_none() {
                break;
            }
            examiner.fuzz(unit(number), self.deadline, &mut |finding| {
                lock(&stream.overheard).entry(finding.signature.as_str().into()).or_insert(finding);
                Ok(())
            })?;
        }
        Ok(examiner)
    }

    /// Says whether it was due.
    fn work_if_due(&self, stream: &Stream, examiner: &dyn Examiner, unit: Unit) -> Result<bool> {
        if !self.is_due(stream, unit)? {
            return Ok(false);
        }
        let place = examiner.place();
        let mut save = |finding: Finding| {
            let (store, summary) = &mut *lock(&self.state);
            let signature = &finding.signature;
            let suppression = Suppression::find(&self.plan.suppressions, signature, &finding.llvm);
            // It may be suppressed for one release of the run and not for another.
            if let Some(index) = suppression.filter(|_| !summary.findings.contains(signature)) {
                summary.suppressed.insert((index, signature.clone()));
                return store.save_suppressed(place, &finding);
            }
            summary.findings.insert(finding.signature.clone());
            if store.save(place, &finding)? {
                summary.new.insert(finding.signature.clone());
                (self.progress)(summary, Some(&finding));
            }
            Ok(())
        };
        let report = examiner.fuzz(unit, self.deadline, &mut save)?;
        let mut overheard = lock(&stream.overheard);
        for (_, signature) in &report.hits {
            overheard.remove(signature).map_or(Ok(()), &mut save)?;
        }
        let (store, summary) = &mut *lock(&self.state);
        store.record(place, &report, Some(unit).filter(|_| report.is_complete))?;
        summary.checked += report.checked;
        summary.held_back += report.held_back;
        for (_, reason) in report.unsupported {
            *summary.unsupported.entry(reason).or_default() += 1;
        }
        for (label, count) in report.counts {
            *summary.counts.entry(label).or_default() += count;
        }
        (self.progress)(summary, None);
        Ok(true)
    }
}
