//! Judges the cases of a harvest, and stores what they show.

use std::collections::BTreeMap;
use std::sync::Mutex;

use wavediff_isa::hex;
use wavediff_llvm::Build;

use super::harvest::{Batch, Harvest, Origin};
use crate::examiner::{Options, Report};
use crate::finding::{
    Blame, Details, Evidence, Expectation, Finding, Kind, Lane, Mode, Severity, State,
};
use crate::lanes::mc::case::{Case, McLane};
use crate::lanes::mc::detective::Detective;
use crate::lanes::mc::generate::UNIT_SIZE;
use crate::lanes::mc::oracle::Oracle;
use crate::store::Store;
use crate::{Error, Result, in_parallel, survey};

#[derive(Default)]
pub struct Checked {
    /// The worst first, each with the first line that shows it.
    pub findings: Vec<(Finding, String)>,
    /// Why some cases were not judged, each with their number.
    pub unjudged: BTreeMap<String, usize>,
    /// The chips for which that is the reason.
    pub(super) unknown_chips: Vec<String>,
}

/// By signature.
type Located = BTreeMap<String, (Finding, Origin)>;

const NOWHERE: Origin = (usize::MAX, 0);

pub fn check(
    harvest: &Harvest,
    builds: &[Build],
    store: &mut Store,
    jobs: usize,
) -> Result<Checked> {
    store.begin_run(None)?;
    let mut work: Vec<_> =
        builds.iter().flat_map(|build| harvest.batches.iter().map(move |b| (build, b))).collect();
    // The largest first, so that the jobs end together.
    work.sort_by_key(|(_, batch)| std::cmp::Reverse(batch.cases.len()));
    let shared = Mutex::new(&mut *store);
    let results = in_parallel(&work, jobs, |(build, batch)| {
        let oracle = Oracle::new(build, &batch.setting.chip, &batch.setting.features)?;
        examine(&Detective::new(oracle), batch, &shared)
    });
    let (mut checked, mut all) = (Checked::default(), Located::new());
    for ((_, batch), result) in work.iter().zip(results) {
        if let Err(error @ Error::Llvm(wavediff_llvm::Error::Unknown { .. })) = &result {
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
        checked.findings.push((finding, place));
    }
    checked.findings.sort_by_cached_key(|(finding, _)| finding.rank());
    let findings = checked.findings.iter().map(|(finding, _)| finding.clone());
    let of_llvm: Vec<_> = findings.filter(|f| !f.signature.starts_with(LISTING)).collect();
    survey::survey(&of_llvm, builds, &Options::default(), jobs, store)?;
    store.finish_run()?;
    Ok(checked)
}

fn examine(detective: &Detective, batch: &Batch, store: &Mutex<&mut Store>) -> Result<Located> {
    let (oracle, mut located) = (&detective.oracle, Located::new());
    let store = || store.lock().expect("no job panicked");
    let mut found = |finding: Finding| {
        store().save(&oracle.place, &finding)?;
        located.entry(finding.signature.clone()).or_insert((finding, NOWHERE));
        Ok(())
    };
    let mut report = Report::default();
    for (number, cases) in batch.cases.chunks(UNIT_SIZE).enumerate() {
        report.append(number * UNIT_SIZE, detective.examine(McLane::Asm, cases, &mut found)?);
    }
    report.hits.sort();
    let shows_finding = |index| report.hits.binary_search_by_key(&index, |hit| hit.0).is_ok();
    let mut unexplained = batch.doubts.clone();
    unexplained.retain(|&index| !shows_finding(index) && !shows_finding(index + 1));
    for index in unexplained {
        if let Some(finding) = wrong_record(oracle, &batch.cases[index], &batch.cases[index + 1]) {
            report.hits.push((index, finding.signature.as_str().into()));
            found(finding)?;
        }
    }
    store().record(&oracle.place, &report, None)?;
    for (index, signature) in report.hits {
        let (finding, first) = located.get_mut(&*signature).expect("a hit follows its finding");
        finding.hits += 1;
        *first = batch.origins[index].min(*first);
    }
    Ok(located)
}

/// The stage at fault when a file records bytes that no tool at hand gives.
pub(crate) const LISTING: &str = "listing";

fn wrong_record(oracle: &Oracle, text: &Case, recorded: &Case) -> Option<Finding> {
    let input = text.to_string();
    let ours = oracle.isa().parse(&input).ok().filter(|ours| !ours.is_optional())?;
    let bytes = hex::to_string(&ours.bytes());
    let signature = format!("{LISTING}/{}/{}", Kind::WrongEncoding, ours.form.opcode.name);
    Some(Finding {
        id: Finding::id_of(&signature),
        signature,
        lane: Lane::Asm,
        kind: Kind::WrongEncoding,
        blame: Blame::Unknown,
        evidence: Evidence::TableOnly,
        severity: Severity::Medium,
        state: State::New,
        target: oracle.place.chip.clone(),
        mattr: oracle.place.features.clone(),
        llvm: oracle.place.build.version.clone(),
        mode: Mode::Asm,
        input,
        hits: 0,
        details: Details {
            ours: format!("{ours}  [{bytes}]"),
            theirs: format!("agrees with us, but a mined file records [{recorded}]"),
            reason: "The record is from another release or chip, or was edited.".into(),
            extent: ours.form.opcode.name.into(),
            expectation: Expectation::Encoding(bytes),
            ..Details::default()
        },
    })
}
