//! Tells which findings differ between two builds.

use std::collections::{BTreeMap, BTreeSet};

use wavediff_core::{Finding, Hit, Options, Result};
use wavediff_llvm::Build;

use crate::recheck::{Request, in_groups, on_own_chip, try_out};

wavediff_core::keyword_enum! {
    pub enum Change { Broken, Fixed }
}

#[derive(Default)]
pub struct Changes {
    /// Each as the build that has it gives it.
    pub findings: BTreeMap<Change, Vec<Finding>>,
    /// The signatures that one build shows, and for which the other cannot tell.
    pub undecided: BTreeSet<String>,
}

/// Tries each candidate on both builds. A finding is broken only if the old build gets its input
/// right, so one that was hidden behind another fault is not.
pub fn changes(candidates: &[Finding], builds: &[Build; 2], options: &Options) -> Result<Changes> {
    let requests: Vec<Request> = candidates.iter().map(on_own_chip).collect();
    let trials = try_out(&requests, builds, options)?;
    let (mut changed, mut changes) = (BTreeMap::<_, Vec<Request>>::new(), Changes::default());
    for (old, new) in trials[0].iter().zip(&trials[1]) {
        match (old.shows, new.shows) {
            (Some(false), Some(true)) => {
                changed.entry(Change::Broken).or_default().push(on_own_chip(new.finding))
            }
            (Some(true), Some(false)) => {
                changed.entry(Change::Fixed).or_default().push(on_own_chip(old.finding))
            }
            (None, Some(true)) | (Some(true), None) => {
                _ = changes.undecided.insert(new.finding.signature.clone())
            }
            _ => {}
        }
    }
    for (change, requests) in changed {
        let build = &builds[usize::from(change == Change::Broken)];
        // The candidate may have been described by the other build, on another input.
        let described = in_groups(&requests, build, options, |_, fuzzer, members| {
            let hits = fuzzer.map_or(Ok(Vec::new()), |fuzzer| fuzzer.sign(members))?;
            let describe = |(index, &candidate): (usize, &&Finding)| {
                let own = hits.iter().filter(|Hit { case, finding }| {
                    *case == index && finding.kind == candidate.kind
                });
                let best = own.max_by_key(|hit| hit.finding.id == candidate.id);
                Finding {
                    hits: candidate.hits,
                    ..best.map_or(candidate, |hit| &hit.finding).clone()
                }
            };
            Ok(members.iter().enumerate().map(describe).collect())
        })?;
        let mut seen = BTreeSet::new();
        let distinct =
            described.into_iter().filter(|finding| seen.insert(finding.signature.clone()));
        changes.findings.insert(change, distinct.collect());
        changes.undecided.retain(|signature| !seen.contains(signature));
    }
    Ok(changes)
}
