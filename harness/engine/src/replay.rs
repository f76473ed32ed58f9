//! Tries stored findings on other builds: which are fixed, which are back, and since when.

use rustc_hash::FxHashMap;
use serde::Serialize;
use wavediff_core::{Finding, Hit, Options, Result, SIGNATURE_VERSION, State, Trigger};
use wavediff_llvm::Build;

use crate::entry::Entry;
use crate::recheck::{self, Request, on_own_chip, try_out};
use crate::store::{Change, ChangedBy, Store, Trial};
use crate::suppression::Suppression;

pub struct Replay<'a> {
    /// The oldest first. States follow the last.
    pub builds: &'a [Build],
    pub options: &'a Options,
    pub suppressions: &'a [Suppression],
}

#[derive(Default)]
pub struct Replayed {
    /// Signatures, by what became of them.
    pub fixed: Vec<String>,
    pub regressed: Vec<String>,
    /// What the input of a stored finding shows now in its place.
    pub new: Vec<String>,
    pub showing: usize,
    pub gone: usize,
    pub undecided: usize,
    /// The ids of the undecided findings that are not ignored, and that some build could decide.
    pub untried: Vec<String>,
    /// How many would have changed their state, but for being known from a later release.
    pub of_later_releases: usize,
    pub signed_anew: usize,
    /// For each suppression, how many findings that show it matched.
    pub suppressed: Vec<u64>,
}

/// Whether a finding shows on any of its chips. Nothing if one cannot tell, and no other shows it.
fn shows_anywhere(trials: &[&Trial]) -> Option<bool> {
    let any = |verdict| trials.iter().any(|trial| trial.shows == verdict);
    if any(Some(true)) { Some(true) } else { (!any(None)).then_some(false) }
}

impl Replay<'_> {
    pub fn run(&self, entries: &[Entry], store: &mut Store) -> Result<Replayed> {
        let seen = entries.iter().map(|entry| store.as_seen(&entry.finding));
        let seen: Vec<_> = seen.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect();
        let requests: Vec<Request> =
            seen.iter().map(|(finding, chip, features)| (finding, &**chip, &**features)).collect();
        let trials = try_out(&requests, self.builds, self.options)?;
        trials.iter().try_for_each(|trials| store.record_trials(trials))?;
        let mut of_finding: FxHashMap<&str, Vec<&Trial>> = FxHashMap::default();
        for trial in trials.last().expect("there is a build") {
            of_finding.entry(&trial.finding.id).or_default().push(trial);
        }

        let mut replayed =
            Replayed { suppressed: vec![0; self.suppressions.len()], ..Replayed::default() };
        let (mut changes, mut to_sign) = (Vec::new(), FxHashMap::default());
        for entry @ Entry { finding, .. } in entries {
            let trials = &of_finding[&*finding.id];
            let is_own = |trial: &&&Trial| {
                (&trial.target.chip, &trial.target.features) == (&finding.target, &finding.mattr)
            };
            let own = trials.iter().find(is_own).expect("it was seen on its own chip");
            let llvm = &own.target.build.version;
            if let Some(state) =
                self.next_state(finding, shows_anywhere(trials), llvm, &mut replayed)
            {
                if store.is_current(&finding.signature, llvm)? {
                    changes.push((&*finding.signature, Change::State(state), &**llvm));
                    let moved = if state == State::Fixed {
                        &mut replayed.fixed
                    } else {
                        &mut replayed.regressed
                    };
                    moved.push(finding.signature.clone());
                } else {
                    replayed.of_later_releases += 1;
                }
            }
            // The line of a crash site moves as LLVM is edited.
            let is_outdated = entry.signature_version < SIGNATURE_VERSION
                || matches!(finding.cause.trigger, Trigger::CrashSite { .. });
            if own.shows.is_none_or(|shows| shows && is_outdated) {
                to_sign.insert(&*finding.id, (finding, own.shows.is_some()));
            }
        }
        store.change(&changes, ChangedBy::Replay)?;
        self.sign(&to_sign, store, &mut replayed)?;
        Ok(replayed)
    }

    /// Counts a verdict, and gives the state that it asks for.
    fn next_state(
        &self,
        finding: &Finding,
        shows: Option<bool>,
        llvm: &str,
        replayed: &mut Replayed,
    ) -> Option<State> {
        match shows {
            Some(true) => {
                let suppression = Suppression::find(self.suppressions, &finding.signature, llvm);
                replayed.showing += 1;
                suppression.inspect(|&index| replayed.suppressed[index] += 1);
                (finding.state == State::Fixed && suppression.is_none()).then_some(State::Regressed)
            }
            Some(false) => {
                replayed.gone += 1;
                finding.state.is_open().then_some(State::Fixed)
            }
            None => {
                replayed.undecided += 1;
                if finding.state != State::Ignored && recheck::can_be_tried(finding) {
                    replayed.untried.push(finding.id.clone());
                }
                None
            }
        }
    }

    /// Examines inputs in full. A finding that shows takes on the signature that it gets now; for
    /// one that may not show, what is in its way is a finding of its own.
    fn sign(
        &self,
        olds: &FxHashMap<&str, (&Finding, bool)>,
        store: &mut Store,
        replayed: &mut Replayed,
    ) -> Result<()> {
        let mut requests: Vec<Request> =
            olds.values().map(|(finding, _)| on_own_chip(finding)).collect();
        requests.sort_by_key(|(finding, ..)| &finding.signature);
        let newest = self.builds.last().expect("there is a build");
        let hits =
            recheck::in_groups(&requests, newest, self.options, |target, fuzzer, members| {
                let hits = fuzzer.map_or(Ok(Vec::new()), |fuzzer| fuzzer.sign(members))?;
                Ok(hits
                    .into_iter()
                    .map(|Hit { case, finding }| (target.clone(), members[case], finding))
                    .collect())
            })?;
        if hits.is_empty() {
            return Ok(());
        }
        store.begin_run(None)?;
        for hits in hits.chunk_by(|a, b| a.1.id == b.1.id) {
            let (target, old, _) = &hits[0];
            let mut news = hits.iter().map(|(.., now)| now);
            if !olds[&*old.id].1 {
                for now in news {
                    if Suppression::find(self.suppressions, &now.signature, &now.llvm).is_some() {
                        store.save_suppressed(target, now)?;
                    } else if store.save(target, now)? {
                        replayed.new.push(now.signature.clone());
                    }
                }
            } else if let Some(now) = news
                .clone()
                .find(|now| now.id == old.id)
                .or_else(|| news.find(|now| now.kind == old.kind))
            {
                store.save_signed_anew(target, &old.signature, now)?;
                replayed.signed_anew += usize::from(now.signature != old.signature);
                let moved = replayed.regressed.iter_mut().filter(|each| **each == old.signature);
                moved.for_each(|signature| signature.clone_from(&now.signature));
            }
        }
        store.finish_run(true)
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

    store: &mut Store,
) -> Result<Vec<Range>> {
    let trials = try_out(&findings.iter().map(on_own_chip).collect::<Vec<_>>(), builds, options)?;
    trials.iter().try_for_each(|trials| store.record_trials(trials))?;
    let mut ranges: FxHashMap<&str, Range> = FxHashMap::default();
    for Trial { finding, target, shows } in trials.into_iter().flatten() {
        let (range, version) = (ranges.entry(&finding.id).or_default(), target.build.version);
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
