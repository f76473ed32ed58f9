//! The known bugs that are graded firm are blamed on LLVM in each release that has them, and are
//! not seen in one that does not.

use std::path::Path;

use rayon::prelude::*;
use wavediff_core::{Blame, Finding};
use wavediff_isa::Chip;

use crate::{examine, lane, only_finding};

struct Bug<'a> {
    id: &'a str,
    chip: &'a str,
    features: &'a str,
    input: &'a str,
    bad: Vec<&'a str>,
    good: Vec<&'a str>,
}

impl<'a> Bug<'a> {
    /// Nothing for a row that the rediscovery benchmark does not score, or that 19 and 22 lack.
    fn read(row: &'a str) -> Option<Bug<'a>> {
        let [id, _, chip, features, _, input, _, _, _, bad, good, _, note] =
            row.split('\t').collect::<Vec<_>>()[..]
        else {
            panic!("not a row of 13 columns: {row}");
        };
        let releases = |list: &'a str| list.split(',').filter(|r| ["19", "22"].contains(r));
        let (bad, good): (Vec<_>, _) = (releases(bad).collect(), releases(good).collect());
        let features = if features == "-" { "" } else { features };
        let is_scored = note.starts_with("[firm]") && Chip::named(chip).is_some();
        (is_scored && !bad.is_empty()).then_some(Bug { id, chip, features, input, bad, good })
    }

    fn finding(&self, release: &str) -> Option<Finding> {
        examine(&lane(release, self.chip, self.features), &[self.input]).0.pop()
    }

    fn mistakes(&self) -> Vec<String> {
        let (id, mut mistakes, mut signatures) = (self.id, Vec::new(), Vec::new());
        for release in &self.bad {
            match self.finding(release) {
                Some(finding) if finding.blame == Blame::Llvm => signatures.push(finding.signature),
                other => mistakes.push(format!("{id} is not blamed on {release}: {other:?}")),
            }
        }
        for release in &self.good {
            if self.finding(release).is_some_and(|found| signatures.contains(&found.signature)) {
                mistakes.push(format!("{id} is seen in {release}"));
            }
        }
        mistakes
    }
}

#[test]
fn firm_bugs_are_blamed_on_the_releases_that_have_them() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../corpus/known-bugs/mc.tsv");
    let table = std::fs::read_to_string(path).unwrap();
    let bugs: Vec<_> = table.lines().skip(1).filter_map(Bug::read).collect();
    assert!(bugs.len() >= 16, "only {} rows were read", bugs.len());
    assert_eq!(bugs.par_iter().flat_map(Bug::mistakes).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn an_inline_constant_for_a_literal_of_the_same_value_is_no_finding() {
    let inputs =
        ["v_min_f64 v[0:1], 0x3ff00000, v[4:5]", "v_trig_preop_f64 v[0:1], 0x40000000, v4"];
    assert_eq!(examine(&lane("22", "gfx803", ""), &inputs).0, []);
}

#[test]
fn no_manual_is_quoted_against_a_wide_literal_for_a_narrow_operand() {
    let finding = only_finding(&lane("22", "gfx1200", ""), "s_floor_f16 s0, 0x12345678");
    assert_eq!(finding.blame, Blame::Unknown);
}

#[test]
fn both_fields_for_the_offset_register_of_a_gfx9_load_are_legal() {
    let inputs =
        ["0x02,0x00,0x00,0xc0,0x08,0x00,0x00,0x00", "0x02,0x40,0x00,0xc0,0x00,0x00,0x00,0x10"];
    let (findings, report) = examine(&lane("22", "gfx900", ""), &inputs);
    assert_eq!((findings, report.checked), (vec![], 2));
}

#[test]
fn an_operand_that_the_manual_gives_two_formats_may_have_either() {
    for chip in ["gfx803", "gfx1030"] {
        let inputs = ["v_ldexp_f16_e64 v0, v1, 0x3c00"];
        assert_eq!(examine(&lane("22", chip, ""), &inputs).0, [], "{chip}");
    }
}
