//! How many known bugs `check` blames on LLVM, and how many a short run meets unaided.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::{Context, Result};
use wavediff_core::{Blame, Finding, Options, TargetBuild};
use wavediff_engine::lanes;
use wavediff_llvm::Build;
use wavediff_selftest::known_bugs::{Bug, firm};

fn check(bug: &Bug, release: &str) -> Result<Vec<Finding>> {
    match bug.findings(&Build::find(release)?) {
        // A release from before the chip or feature cannot report anything.
        Err(error) if error.is_unsupported() => Ok(Vec::new()),
        found => Ok(found?.unwrap_or_default()),
    }
}

/// The signatures that the bug's lanes meet from an empty database.
fn meet(bug: &Bug, time: Duration) -> Result<BTreeSet<String>> {
    let target = TargetBuild::new(&Build::find(bug.newest_bad())?, &bug.chip, bug.features());
    let opened = lanes::open_all(&target, &bug.lanes(), &Options::default());
    let fuzzers = opened.into_iter().map(|(_, fuzzer)| fuzzer).collect::<Result<_, _>>()?;
    let (mut store, _folder) = crate::scratch_store()?;
    Ok(crate::run(&crate::plan_of(fuzzers, time, crate::all_cores()), &mut store)?.findings)
}

pub fn run(path: &str, time: Duration) -> Result<()> {
    let bugs = firm(path.as_ref()).with_context(|| path.to_owned())?;
    let mut runs: BTreeMap<_, BTreeSet<String>> = BTreeMap::new();
    let (mut blamed, mut met, mut signatures) = (0, 0, Vec::new());
    println!(
        "| Bug | Chip | LLVM | Blamed on LLVM | Met in {} s | Signature |\n|---|---|--:|---|---|---|",
        time.as_secs()
    );
    for bug in &bugs {
        let mut found = check(bug, bug.newest_bad())?;
        for release in &bug.good {
            let there = check(bug, release)?;
            found.retain(|own| there.iter().all(|other| other.signature != own.signature));
        }
        // A whole file may show several causes, and the last step finds the row's own.
        let finding = found.iter().rfind(|finding| finding.blame == Blame::Llvm);
        let signature = finding.map_or(String::new(), |finding| finding.signature.clone());
        let is_blamed = finding.is_some();
        let place = (&bug.chip, bug.features(), bug.newest_bad(), bug.lanes()[0].name);
        if let Entry::Vacant(entry) = runs.entry(place) {
            entry.insert(meet(bug, time)?);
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
