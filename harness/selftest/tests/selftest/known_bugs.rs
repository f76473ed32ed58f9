//! The known bugs that are graded firm are blamed on LLVM in each release that has them, and are
//! not seen in one that does not.

use std::path::Path;

use rayon::prelude::*;
use wavediff_core::{Blame, Finding};
use wavediff_llvm::Build;
use wavediff_mc::{InstructionLane, Oracle};
use wavediff_selftest::known_bugs::{Bug, scored};

/// Users' triage and suppressions rest on these. If one must change, raise `SIGNATURE_VERSION`.
const SIGNATURES: &str = include_str!("signatures.txt");

fn tested(releases: &[String]) -> impl Iterator<Item = &String> {
    releases.iter().filter(|release| ["19", "22"].contains(&release.as_str()))
}

fn finding(bug: &Bug, release: &str) -> Option<Finding> {
    let oracle = Oracle::new(&Build::find(release).unwrap(), &bug.chip, bug.features()).unwrap();
    let report = InstructionLane::new(oracle).examine(vec![bug.case()]).unwrap();
    assert_eq!(report.checked, 1, "{} is not judged on {release}", bug.id);
    report.hits.first().map(|hit| Finding::clone(&hit.finding))
}

fn mistakes(bug: &Bug) -> Vec<String> {
    let (id, mut mistakes, mut signatures) = (&bug.id, Vec::new(), Vec::new());
    for release in tested(&bug.bad) {
        match finding(bug, release) {
            Some(finding) if finding.blame == Blame::Llvm => signatures.push(finding.signature),
            other => mistakes.push(format!("{id} is not blamed on {release}: {other:?}")),
        }
    }
    for (release, signature) in tested(&bug.bad).zip(&signatures) {
        if !SIGNATURES.contains(&format!("{id} {release} {signature}\n")) {
            mistakes.push(format!("not in signatures.txt: {id} {release} {signature}"));
        }
    }
    for release in tested(&bug.good) {
        if finding(bug, release).is_some_and(|found| signatures.contains(&found.signature)) {
            mistakes.push(format!("{id} is seen in {release}"));
        }
    }
    mistakes
}

#[test]
fn firm_bugs_are_blamed_on_the_releases_that_have_them() {
    let table = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../corpus/known-bugs/mc.tsv");
    let mut bugs = scored(&table).unwrap();
    bugs.retain(|bug| tested(&bug.bad).count() > 0);
    assert!(bugs.len() >= 16, "only {} rows were read", bugs.len());
    assert_eq!(bugs.par_iter().flat_map(mistakes).collect::<Vec<_>>(), [""; 0]);
}
