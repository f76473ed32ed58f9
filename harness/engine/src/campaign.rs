//! Shares numbered units of work out among jobs, until time or cases run out.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use crate::case::Lane;
use crate::detective::Detective;
use crate::finding::Finding;
use crate::generate::{self, UNIT_SIZE};
use crate::store::{Store, Unit};
use crate::{Error, Result};

pub struct Plan {
    /// One for each chip and build.
    pub detectives: Vec<Detective>,
    pub lanes: Vec<Lane>,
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
}

#[derive(Default)]
pub struct Summary {
    pub checked: u64,
    /// Cases that were counted as a known crash and not sent to llvm-mc.
    pub held_back: u64,
    /// The signatures met.
    pub findings: BTreeSet<String>,
    /// Those that the store did not have.
    pub new: BTreeSet<String>,
    pub was_interrupted: bool,
}

/// Called after each unit, and with each finding that is new to the store.
pub type Progress<'a> = &'a (dyn Fn(&Summary, Option<&Finding>) + Sync);

struct Campaign<'a> {
    plan: &'a Plan,
    state: Mutex<(&'a mut Store, Summary)>,
    progress: Progress<'a>,
}

pub fn run(plan: &mut Plan, store: &mut Store, progress: Progress) -> Result<Summary> {
    let deadline = plan.time.and_then(|time| Instant::now().checked_add(time));
    plan.detectives.iter_mut().for_each(|detective| detective.deadline = deadline);
    let plan = &*plan;
    store.begin_run(Some(plan.seed))?;
    let campaign = Campaign { plan, state: Mutex::new((store, Summary::default())), progress };
    let (next, has_failed) = (AtomicU64::new(0), AtomicBool::new(false));
    let results = crate::in_parallel(&vec![(); plan.jobs], plan.jobs, |()| {
        while deadline.is_none_or(|deadline| Instant::now() < deadline) && !has_failed.load(Relaxed)
        {
            let Some((detective, unit)) = plan.unit(next.fetch_add(1, Relaxed)) else { break };
            campaign.work(detective, unit).inspect_err(|_| has_failed.store(true, Relaxed))?;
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
    /// The streams of cases, one for each detective and lane, take turns. A unit of another shard
    /// comes with no cases.
    fn unit(&self, turn: u64) -> Option<(&Detective, Unit)> {
        let streams = (self.detectives.len() * self.lanes.len()) as u64;
        let (number, stream) = (turn / streams, turn % streams);
        let quota = self
            .cases
            .map_or(u64::MAX, |total| total / streams + u64::from(stream < total % streams));
        let left = quota.saturating_sub(number * UNIT_SIZE as u64);
        // The first stream has the largest quota.
        if left == 0 && (stream == 0 || number > 0) {
            return None;
        }
        let is_ours = (number + stream) % self.shard.1 == self.shard.0;
        let cases = if is_ours { left.min(UNIT_SIZE as u64) as usize } else { 0 };
        let (detective, lane) =
            (stream as usize / self.lanes.len(), stream as usize % self.lanes.len());
        Some((
            &self.detectives[detective],
            Unit { seed: self.seed, lane: self.lanes[lane], number, cases },
        ))
    }
}

impl Campaign<'_> {
    fn work(&self, detective: &Detective, unit: Unit) -> Result<()> {
        let oracle = &detective.oracle;
        let lock = || self.state.lock().expect("no job panicked");
        if unit.cases == 0 || (self.plan.resumes && lock().0.is_done(oracle, unit)?) {
            return Ok(());
        }
        let cases = generate::unit(oracle.catalog, unit.lane, unit.seed, unit.number, unit.cases);
        let report = detective.examine(unit.lane, &cases, &mut |finding| {
            let (store, summary) = &mut *lock();
            summary.findings.insert(finding.signature.clone());
            if store.save(oracle, &finding)? {
                summary.new.insert(finding.signature.clone());
                (self.progress)(summary, Some(&finding));
            }
            Ok(())
        })?;
        let (store, summary) = &mut *lock();
        store.record(oracle, &report, Some(unit).filter(|_| report.is_complete))?;
        summary.checked += report.checked;
        summary.held_back += report.held_back;
        (self.progress)(summary, None);
        Ok(())
    }
}
