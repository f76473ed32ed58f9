//! The known bugs that are graded firm are blamed on LLVM in each release that has them, and are
//! not seen in one that does not.

use std::path::Path;

use rayon::prelude::*;
use wavediff_core::{Blame, Finding};
use wavediff_llvm::Build;
use wavediff_selftest::known_bugs::{Bug, firm};

/// Users' triage and suppressions rest on these. If one must change, raise `SIGNATURE_VERSION`.
const SIGNATURES: &str = include_str!("signatures.txt");

/// It breaks a rule of a chip that has no table, and no law.
const MISSED: &str = "wmma-neg-reserved";

fn tested(releases: &[String]) -> impl Iterator<Item = &String> {
    releases.iter().filter(|release| ["19", "22"].contains(&release.as_str()))
}

fn findings(bug: &Bug, release: &str) -> Vec<Finding> {
    let findings = bug.findings(&Build::find(release).unwrap()).unwrap();
    findings.unwrap_or_else(|| panic!("{} is not judged on {release}", bug.id))
}

fn mistakes(bug: &Bug) -> Vec<String> {
    let (id, mut mistakes, mut signatures) = (&bug.id, Vec::new(), Vec::new());
    for release in tested(&bug.bad) {
        let found = findings(bug, release);
        let is_pinned =
            |own: &&Finding| SIGNATURES.contains(&format!("{id} {release} {}\n", own.signature));
        match found.iter().find(is_pinned) {
            Some(finding) if finding.blame == Blame::Llvm => {
                signatures.push(finding.signature.clone())
            }
            _ => {
                let found: Vec<_> = found.iter().map(|own| (own.blame, &own.signature)).collect();
                mistakes.push(format!(
                    "{id} {release} is not blamed as signatures.txt says: {found:?}"
                ));
            }
        }
    }
    for release in tested(&bug.good) {
        if findings(bug, release).iter().any(|found| signatures.contains(&found.signature)) {
            mistakes.push(format!("{id} is seen in {release}"));
        }
    }
    mistakes
}

#[test]
fn firm_bugs_are_blamed_on_the_releases_that_have_them() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../corpus/known-bugs");
    let tables = ["mc.tsv", "mc-missed.tsv"].map(|table| firm(&folder.join(table)).unwrap());
    let mut bugs: Vec<Bug> = tables.into_iter().flatten().collect();
    bugs.retain(|bug| tested(&bug.bad).count() > 0 && bug.id != MISSED);
    assert!(bugs.len() >= 26, "only {} rows were read", bugs.len());
    assert_eq!(bugs.par_iter().flat_map(mistakes).collect::<Vec<_>>(), [""; 0]);
}
