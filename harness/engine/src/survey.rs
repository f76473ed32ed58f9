//! Tries findings on other chips and releases, which gives each its table of release by chip.

use std::collections::BTreeMap;

use wavediff_llvm::Build;

use crate::examiner::{Options, Place};
use crate::finding::{Finding, Lane};
use crate::lanes::{self, DEFAULT_TARGETS};
use crate::store::Store;
use crate::{Result, in_parallel};

/// Whether one finding showed at one place.
pub struct Trial<'a> {
    pub finding: &'a Finding,
    pub place: Place,
    /// Nothing if that cannot be told there.
    pub shows: Option<bool>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Chips {
    Own,
    /// Its own, and one of each generation.
    All,
}

/// Tries each finding under each build. The trials of a finding and chip come in the order of
/// the builds.
pub fn try_out<'a>(
    findings: &'a [Finding],
    builds: &[Build],
    chips: Chips,
    options: &Options,
    jobs: usize,
) -> Result<Vec<Trial<'a>>> {
    let mut groups: BTreeMap<(&str, &str, Lane), Vec<&Finding>> = BTreeMap::new();
    for finding in findings {
        // Either of the two lanes of llvm-mc can try the findings of both.
        let lane = if finding.lane == Lane::Bytes { Lane::Asm } else { finding.lane };
        let own = (finding.target.as_str(), finding.mattr.as_str());
        let others = DEFAULT_TARGETS.iter().map(|&chip| (chip, ""));
        let others = others.filter(|&other| chips == Chips::All && other != own);
        for (chip, features) in others.filter(|(chip, _)| lane.fits(chip)).chain([own]) {
            groups.entry((chip, features, lane)).or_default().push(finding);
        }
    }
    let work: Vec<_> =
        builds.iter().flat_map(|build| groups.iter().map(move |group| (build, group))).collect();
    let trials = in_parallel(&work, jobs, |&(build, (&(chip, features, lane), members))| {
        let place = Place::new(build, chip, features);
        let verdicts = match lanes::examiner(&place, lane, options)? {
            Some(examiner) => examiner.shows(members)?,
            None => vec![None; members.len()],
        };
        let trial = |(&finding, shows)| Trial { finding, place: place.clone(), shows };
        Ok(members.iter().zip(verdicts).map(trial).collect::<Vec<_>>())
    });
    Ok(trials.into_iter().collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
}

/// Tries each finding on every generation under each build, and stores where it shows.
pub fn survey(
    findings: &[Finding],
    builds: &[Build],
    options: &Options,
    jobs: usize,
    store: &mut Store,
) -> Result<()> {
    store.record_trials(&try_out(findings, builds, Chips::All, options, jobs)?)
}
