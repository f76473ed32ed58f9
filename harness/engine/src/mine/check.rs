//! Judges the cases of a harvest, and stores what they show.

use std::collections::BTreeMap;
use std::sync::Mutex;
use wavediff_llc::coverage::point_of_suite;

use rayon::prelude::*;
use rustc_hash::FxHashSet;
use wavediff_core::{Finding, Harm, Hit, Options, Report, Result, Stage, TargetBuild};
use wavediff_llvm::Build;
use wavediff_mc::input::listing::wrong_record;
use wavediff_mc::{Case, InstructionLane, Oracle};

use super::harvest::{Batch, Harvest, Origin};
use crate::recheck::survey;
use crate::store::Store;

#[derive(Default)]
pub struct MinedFindings {
    /// The worst first, each with the first line that shows it.
    pub findings: Vec<(Finding, String)>,
    /// Why some cases were not judged, each with their number.
    pub unjudged: BTreeMap<String, usize>,
    /// The chips for which that is the reason.
    pub unknown_chips: Vec<String>,
}

/// By signature.
type Located = BTreeMap<String, (Finding, Origin)>;

pub fn check(harvest: &Harvest, builds: &[Build], store: &mut Store) -> Result<MinedFindings> {
    store.begin_run(None)?;
    for of_chip in Vec::from_iter(&harvest.expected).chunk_by(|a, b| a.0 == b.0) {
        let mut report = Report::default();
        report.counts.coverage.extend(of_chip.iter().map(|(_, opcode)| point_of_suite(opcode)));
        store.record(&TargetBuild::new(&builds[0], &of_chip[0].0, ""), &report, None)?;
    }
    let mut work: Vec<_> =
        builds.iter().flat_map(|build| harvest.batches.iter().map(move |b| (build, b))).collect();
    // The largest first, so that the jobs end together.
    work.sort_by_key(|(_, batch)| std::cmp::Reverse(batch.cases.len()));
    let shared = Mutex::new(&mut *store);
    let results = work.par_iter().with_max_len(1).map(|(build, batch)| {
        let oracle = Oracle::new(build, &batch.setting.chip, &batch.setting.features)?;
        examine(&InstructionLane::new(oracle), batch, &shared)
    });
    let results: Vec<_> = results.collect();
    let (mut checked, mut all) = (MinedFindings::default(), Located::new());
    for ((_, batch), result) in work.iter().zip(results) {
        if let Err(error) = &result
            && error.is_unsupported()
        {
            *checked.unjudged.entry(error.to_string()).or_default() += batch.cases.len();
            checked.unknown_chips.push(batch.setting.chip.clone());
            continue;
        }
        for (signature, (finding, origin)) in result? {
            let known = all.entry(signature).and_modify(|(known, first)| {
                known.hits += finding.hits;
                *first = origin.min(*first);
            });
            known.or_insert((finding, origin));
        }
    }
    for (finding, (file, line)) in all.into_values() {
        let place = harvest.files.get(file).map_or(String::new(), |file| format!("{file}:{line}"));
        // A test that records other bytes than LLVM gives, or that crashes it, expects no such thing.
        if harvest.tests.contains(&file)
            && finding.cause.stage != Stage::Listing
            && !finding.kind.is_death()
        {
            store.set_asserted_by(&finding.signature, &place)?;
        }
        checked.findings.push((finding, place));
    }
    checked.findings.sort_by_cached_key(|(finding, _)| Harm::of(finding));
    let findings = checked.findings.iter().map(|(finding, _)| finding.clone());
    survey(&findings.collect::<Vec<_>>(), builds, &Options::default(), store)?;
    store.finish_run(checked.unjudged.is_empty())?;
    Ok(checked)
}

fn examine(lane: &InstructionLane, batch: &Batch, store: &Mutex<&mut Store>) -> Result<Located> {
    let mut report = lane.examine(batch.cases.clone())?;
    let explained: FxHashSet<usize> = report.hits.iter().map(|hit| hit.case).collect();
    for &case in &batch.doubts {
        if let [Case::Text(text), Case::Bytes(recorded)] = &batch.cases[case..case + 2]
            && !explained.contains(&case)
            && !explained.contains(&(case + 1))
            && let Some(finding) = wrong_record(&lane.oracle, text, recorded)
        {
            report.hits.push(Hit { case, finding: finding.into() });
        }
    }
    store.lock().expect("no job panicked").save_report(&lane.oracle.target, &report)?;
    let mut located = Located::new();
    for Hit { case, finding } in report.hits {
        let origin = batch.origins[case];
        let (own, first) = located
            .entry(finding.signature.clone())
            .or_insert_with(|| (Finding::clone(&finding), origin));
        own.hits += 1;
        *first = origin.min(*first);
    }
    Ok(located)
}
