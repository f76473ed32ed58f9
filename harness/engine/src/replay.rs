//! Tries stored findings on other builds: which are fixed, which are back, and since when.

use std::collections::BTreeMap;
use std::sync::Mutex;

use rustc_hash::FxHashMap;
use serde::Serialize;
use wavediff_llvm::Build;

use crate::examiner::{Options, Place};
use crate::finding::{Finding, Lane, SIGNATURE_VERSION, State};
use crate::store::{Cause, Change, Entry, Store};
use crate::suppression::Suppression;
use crate::survey::{Chips, Trial, try_out};
use crate::{Result, in_parallel, lanes};

pub struct Replay<'a> {
    /// The oldest first. States follow the last.
    pub builds: &'a [Build],
    pub options: &'a Options,
    pub suppressions: &'a [Suppression],
    pub jobs: usize,
}

#[derive(Default)]
pub struct Replayed {
    /// Signatures, by what became of them.
    pub fixed: Vec<String>,
    pub regressed: Vec<String>,
    /// What the input of a stored finding shows now in its place.
    pub new: Vec<String>,
    pub showing: usize,
    pub undecided: usize,
    pub signed_anew: usize,
    /// For each suppression, how many findings that show it matched.
    pub suppressed: Vec<u64>,
}

impl Replay<'_> {
    pub fn run(&self, entries: &[Entry], store: &mut Store) -> Result<Replayed> {
        let newest = self.builds.last().expect("there is a build");
        let findings: Vec<Finding> = entries.iter().map(|entry| entry.finding.clone()).collect();
        let trials = try_out(&findings, self.builds, Chips::Own, self.options, self.jobs)?;
        store.record_trials(&trials)?;
        let mut replayed =
            Replayed { suppressed: vec![0; self.suppressions.len()], ..Replayed::default() };
        let is_outdated: FxHashMap<&str, bool> = entries
            .iter()
            .map(|entry| (&*entry.finding.signature, entry.signature_version < SIGNATURE_VERSION))
            .collect();
        let (mut changes, mut to_sign) = (Vec::new(), Vec::new());
        for trial in trials.iter().filter(|trial| trial.place.build == *newest) {
            let Finding { signature, state, .. } = trial.finding;
            let suppression = Suppression::find(self.suppressions, signature, &newest.version);
            let suppression = suppression.filter(|_| trial.shows == Some(true));
            suppression.inspect(|&index| replayed.suppressed[index] += 1);
            replayed.showing += usize::from(trial.shows == Some(true));
            replayed.undecided += usize::from(trial.shows.is_none());
            match (trial.shows, state) {
                (Some(true), State::Fixed) if suppression.is_none() => {
                    changes.push((signature.as_str(), Change::State(State::Regressed)));
                    replayed.regressed.push(signature.clone());
                }
                (
                    Some(false),
                    State::New | State::Confirmed | State::Reported | State::Regressed,
                ) => {
                    changes.push((signature.as_str(), Change::State(State::Fixed)));
                    replayed.fixed.push(signature.clone());
                }
                _ => {}
            }
            if trial.shows.is_none_or(|shows| shows && is_outdated[signature.as_str()]) {
                to_sign.push(trial);
            }
        }
        store.change(&changes, Cause::Replay, &newest.version)?;
        if !to_sign.is_empty() {
            store.begin_run(None)?;
            self.sign(&to_sign, store, &mut replayed)?;
            store.finish_run()?;
        }
        Ok(replayed)
    }

    /// Examines inputs in full. A finding that shows takes on the signature that it gets now; for
    /// one that may not show, what is in its way is a finding of its own.
    fn sign(&self, trials: &[&Trial], store: &mut Store, replayed: &mut Replayed) -> Result<()> {
        let mut groups: BTreeMap<(&str, &str, Lane), Vec<&Trial>> = BTreeMap::new();
        for &trial in trials {
            let key = (&*trial.place.chip, &*trial.place.features, trial.finding.lane);
            groups.entry(key).or_default().push(trial);
        }
        let groups: Vec<Vec<&Trial>> = groups.into_values().collect();
        let state = Mutex::new((store, replayed));
        let results = in_parallel(&groups, self.jobs, |members| {
            let (place, lane): (&Place, _) = (&members[0].place, members[0].finding.lane);
            let Some(examiner) = lanes::examiner(place, lane, self.options)? else { return Ok(()) };
            let olds: Vec<&Finding> = members.iter().map(|trial| trial.finding).collect();
            let mut found = FxHashMap::default();
            let hits = examiner.sign(&olds, &mut |finding| {
                found.insert(finding.signature.clone(), finding);
                Ok(())
            })?;
            let (store, replayed) = &mut *state.lock().expect("no job panicked");
            let mut is_signed = vec![false; members.len()];
            for (index, signature) in hits {
                let (old, now) = (olds[index], &found[&*signature]);
                let llvm = &place.build.version;
                if members[index].shows.is_none() {
                    if Suppression::find(self.suppressions, &signature, llvm).is_some() {
                        store.save_suppressed(place, now)?;
                    } else if store.save(place, now)? {
                        replayed.new.push(now.signature.clone());
                    }
                } else if now.kind == old.kind && !std::mem::replace(&mut is_signed[index], true) {
                    store.save_signed_anew(place, &old.signature, now)?;
                    replayed.signed_anew += usize::from(now.signature != old.signature);
                    let mut moved = replayed.regressed.iter_mut().filter(|s| **s == old.signature);
                    moved.next().into_iter().for_each(|s| s.clone_from(&now.signature));
                }
            }
            Ok(())
        });
        results.into_iter().collect()
    }
}

/// The releases that have a finding, each list the oldest first.
#[derive(Debug, Default, PartialEq, Eq, Serialize)]
pub struct Range {
    pub id: String,
    pub signature: String,
    /// The last good release before the first bad one.
    pub last_good: Option<String>,
    pub first_bad: Option<String>,
    /// The first good release after the last bad one.
    pub first_fixed: Option<String>,
    pub bad: Vec<String>,
    pub good: Vec<String>,
    /// They lack the chip or the opcode, or another fault is in the way.
    pub undecided: Vec<String>,
}

/// Tries every release and does not search, since a bug can come and go more than once.
pub fn bisect(
    findings: &[Finding],
    builds: &[Build],
    options: &Options,
    jobs: usize,
    store: &mut Store,
) -> Result<Vec<Range>> {
    let trials = try_out(findings, builds, Chips::Own, options, jobs)?;
    store.record_trials(&trials)?;
    let mut ranges: FxHashMap<&str, Range> = FxHashMap::default();
    for Trial { finding, place, shows } in trials {
        let (range, version) = (ranges.entry(&finding.id).or_default(), place.build.version);
        match shows {
            Some(true) => {
                range.first_bad.get_or_insert(version.clone());
                range.first_fixed = None;
                range.bad.push(version);
            }
            Some(false) if range.bad.is_empty() => {
                range.last_good = Some(version.clone());
                range.good.push(version);
            }
            Some(false) => {
                range.first_fixed.get_or_insert(version.clone());
                range.good.push(version);
            }
            None => range.undecided.push(version),
        }
    }
    let range = |finding: &Finding| Range {
        id: finding.id.clone(),
        signature: finding.signature.clone(),
        ..ranges.remove(finding.id.as_str()).unwrap_or_default()
    };
    Ok(findings.iter().map(range).collect())
}
