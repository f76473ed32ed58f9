//! How many known bugs `check` blames on LLVM, and how many a short run meets unaided.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::{Context, Result};
use wavediff_core::{Blame, Error, Finding};
use wavediff_llvm::Build;
use wavediff_mc::{InstructionLane, McLane, Oracle};

use wavediff_selftest::known_bugs::{Bug, scored};

fn oracle(bug: &Bug, release: &str) -> Result<Oracle> {
    Ok(Oracle::new(&Build::find(release)?, &bug.chip, bug.features())?)
}

fn check(bug: &Bug, release: &str) -> Result<Option<Finding>> {
    let report = InstructionLane::new(oracle(bug, release)?).examine(vec![bug.case()])?;
    Ok(report.hits.first().map(|hit| Finding::clone(&hit.finding)))
}

pub fn run(path: &str, time: Duration) -> Result<()> {
    let bugs = scored(path.as_ref()).with_context(|| path.to_owned())?;
    let mut runs: BTreeMap<_, BTreeSet<String>> = BTreeMap::new();
    let (mut blamed, mut met, mut signatures) = (0, 0, Vec::new());
    println!(
        "| Bug | Chip | LLVM | Blamed on LLVM | Met in {} s | Signature |\n|---|---|--:|---|---|---|",
        time.as_secs()
    );
    for bug in &bugs {
        let finding = check(bug, bug.newest_bad())?;
        let signature = finding.as_ref().map_or(String::new(), |finding| finding.signature.clone());
        let mut is_blamed = finding.is_some_and(|finding| finding.blame == Blame::Llvm);
        for release in &bug.good {
            is_blamed &= match check(bug, release) {
                // A release from before the chip or feature cannot report anything.
                Err(error)
                    if matches!(
                        error.downcast_ref(),
                        Some(Error::Llvm(wavediff_llvm::Error::Unknown { .. }))
                    ) =>
                {
                    true
                }
                found => found?.is_none_or(|finding| finding.signature != signature),
            };
        }
        let place = (&bug.chip, bug.features(), bug.newest_bad());
        if let Entry::Vacant(entry) = runs.entry(place) {
            let plan = crate::plan(
                &InstructionLane::new(oracle(bug, bug.newest_bad())?),
                &[McLane::Asm, McLane::Bytes],
                time,
                crate::all_cores(),
            );
            let (mut store, _folder) = crate::scratch_store()?;
            entry.insert(crate::run(&plan, &mut store)?.findings);
        }
        let is_met = runs[&place].contains(&signature);
        (blamed, met) = (blamed + usize::from(is_blamed), met + usize::from(is_met));
        let word = |is_so| if is_so { "yes" } else { "**no**" };
        println!(
            "| {} | {} | {} | {} | {} | `{signature}` |",
            bug.id,
            bug.chip,
            bug.newest_bad(),
            word(is_blamed),
            word(is_met)
        );
        signatures.push(signature);
    }
    let distinct = signatures.iter().collect::<BTreeSet<_>>().len();
    println!(
        "\nOf {} bugs: {blamed} blamed on LLVM, {met} met unaided, {distinct} distinct signatures.",
        bugs.len()
    );
    Ok(())
}
