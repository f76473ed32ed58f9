//! What `check` says of each line and function, and of them all.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::io;

use serde_json::json;
use wavediff_core::{Finding, Part, Verdict};
use wavediff_engine::{Entry, Standing, causes};

use crate::{Out, print_json};

/// No more of the parts that were not judged are named one by one.
const NAMED_PARTS: usize = 20;

#[derive(serde::Serialize)]
pub struct LocatedFinding {
    #[serde(flatten)]
    pub finding: Finding,
    #[serde(flatten)]
    pub standing: Standing,
    /// The first place in the input that shows it.
    pub place: String,
}

/// The parts of one file, each with the verdicts of all chips and builds in one.
#[derive(Default)]
pub struct FileVerdicts {
    pub parts: Vec<Part>,
    positions: HashMap<String, usize>,
}

impl FileVerdicts {
    pub fn add(&mut self, part: Part) {
        let Some(&position) = self.positions.get(&part.place) else {
            self.positions.insert(part.place.clone(), self.parts.len());
            return self.parts.push(part);
        };
        let known = &mut self.parts[position];
        known.verdict = known.verdict.max(part.verdict);
        known.reason = known.reason.take().or(part.reason);
        known.findings.extend(part.findings);
    }

    pub fn skip(&mut self, place: String, why: String) {
        self.add(Part {
            place,
            function: None,
            verdict: Verdict::Skipped,
            reason: Some(why),
            findings: Vec::new(),
        });
    }

    pub fn has_judged(&self) -> bool {
        self.parts
            .iter()
            .any(|part| !matches!(part.verdict, Verdict::Skipped | Verdict::StaticOnly))
    }

    pub fn print(&self, out: Out, file: &str) -> io::Result<()> {
        for Part { place, function, verdict, reason, findings } in &self.parts {
            let mut signatures: Vec<&str> =
                findings.iter().map(|finding| &*finding.signature).collect();
            signatures.sort_unstable();
            signatures.dedup();
            let (verdict, reason) = match verdict {
                Verdict::Finding => (verdict, signatures.join(", ")),
                Verdict::Refused => (&Verdict::Agreed, "both sides refuse it".into()),
                _ => (verdict, reason.clone().unwrap_or_default()),
            };
            let object = json!({"file": file, "function": function, "verdict": verdict, "reason": reason, "place": place});
            print_json(out, &object)?;
        }
        Ok(())
    }
}

fn parts(files: &[FileVerdicts]) -> impl Iterator<Item = &Part> {
    files.iter().flat_map(|file| &file.parts)
}

/// One for each signature and release, in the order of rank.
pub fn findings(files: &[FileVerdicts]) -> Vec<LocatedFinding> {
    let mut found = BTreeMap::new();
    for part in parts(files) {
        for finding in &part.findings {
            let first = || {
                let Entry { finding, standing, .. } = Finding::clone(finding).into();
                LocatedFinding { finding, standing, place: part.place.clone() }
            };
            found.entry((&finding.signature, &finding.llvm)).or_insert_with(first).finding.hits +=
                1;
        }
    }
    let mut found: Vec<_> = found.into_values().collect();
    let ranked = causes::rank(found.iter().map(|located| located.finding.clone().into()).collect());
    rank(&mut found, &ranked);
    found
}

/// Gives each finding the cause and the position that it has among the ranked entries.
pub fn rank(found: &mut [LocatedFinding], ranked: &[Entry]) {
    let positions: HashMap<&str, usize> =
        ranked.iter().map(|entry| &*entry.finding.id).zip(0..).collect();
    for LocatedFinding { finding, standing, .. } in &mut *found {
        *standing = ranked[positions[&*finding.id]].standing.clone();
        finding.severity = standing.harm.severity();
    }
    found.sort_by_key(|located| positions[&*located.finding.id]);
}

/// Names the first parts that were not judged in full and, if there are more, counts every reason.
pub fn note_reasons(files: &[FileVerdicts]) {
    let mut counts: BTreeMap<&str, usize> = BTreeMap::new();
    let unjudged = parts(files).filter_map(|part| Some((part, part.reason.as_deref()?)));
    for (number, (part, reason)) in unjudged.enumerate() {
        *counts.entry(reason).or_default() += 1;
        if number < NAMED_PARTS {
            let extent = if part.verdict > Verdict::StaticOnly { " in full" } else { "" };
            note!("{}: not judged{extent}: {reason}", part.place);
        }
    }
    if counts.values().sum::<usize>() > 1 {
        let mut counts = Vec::from_iter(counts);
        counts.sort_by_key(|&(_, count)| Reverse(count));
        let rows: String =
            counts.iter().map(|(reason, count)| format!("\n{count:>9}  {reason}")).collect();
        note!("the reasons for what was not judged:{rows}");
    }
}

pub fn note_counts(files: &[FileVerdicts]) {
    let count = |verdict| parts(files).filter(|part| part.verdict == verdict).count();
    let [agreed, refused, finding, skipped, static_only] = [
        Verdict::Agreed,
        Verdict::Refused,
        Verdict::Finding,
        Verdict::Skipped,
        Verdict::StaticOnly,
    ]
    .map(count);
    let compiled = if static_only > 0 {
        format!(" ({static_only} of them compiled and inspected)")
    } else {
        String::new()
    };
    note!(
        "{agreed} agreed, {refused} refused by both sides, {finding} with a finding, {} not judged{compiled}",
        skipped + static_only
    );
}
