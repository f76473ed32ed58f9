//! Databases that earlier releases wrote, each with what that release's `list --all --json` gave.

use std::fs;

use serde_json::Value;

use crate::desk::Desk;

const FORMAT_1: (&[u8], &str) =
    (include_bytes!("format-1/findings.db"), include_str!("format-1/list.jsonl"));
/// It has findings of five lanes, and every kind of triage.
const FORMAT_2: (&[u8], &str) =
    (include_bytes!("format-2/findings.db"), include_str!("format-2/list.jsonl"));

const KEPT: &str =
    "signature lane kind blame evidence state target mattr llvm mode input hits note link
    duplicate_of first_seen last_seen state_changed ours theirs reason extent";

fn desk_with(database: &[u8]) -> Desk {
    let desk = Desk::new();
    fs::create_dir(desk.path().join("reports")).unwrap();
    fs::write(desk.database(), database).unwrap();
    desk
}

#[track_caller]
fn assert_lists(desk: &Desk, listed: &str) {
    let now = desk.json("list --all", &[], 0);
    assert_eq!(now.len(), listed.lines().count());
    for then in listed.lines() {
        let Value::Object(then) = serde_json::from_str(then).unwrap() else { panic!("{then}") };
        let now = now.iter().find(|finding| finding["id"] == then["id"]).expect("ids are kept");
        for key in KEPT.split_whitespace().filter(|&key| then.contains_key(key)) {
            assert_eq!(now[key], then[key], "{key} of {}", now["signature"]);
        }
        for key in ["counterexample", "listing", "pass", "command"] {
            let held = |finding: Option<&Value>| {
                finding.filter(|value| !["null", "[]"].contains(&&*value.to_string())).cloned()
            };
            assert_eq!(held(now.get(key)), held(then.get(key)), "{key} of {}", now["signature"]);
        }
    }
}

#[test]
fn every_released_format_opens_whole() {
    for (database, listed) in [FORMAT_1, FORMAT_2] {
        let desk = desk_with(database);
        fs::write(desk.path().join("copy.db"), database).unwrap();
        desk.json("merge copy.db", &[], 0);
        assert_lists(&desk, listed);
        let offset = &desk.json("show assembler/accepts-invalid/offset:too-wide@buffer", &[], 0)[0];
        assert!(offset["sightings"].as_array().unwrap().len() > 5, "{offset}");
        assert!(!desk.json("coverage", &[], 0).is_empty());
    }
}

#[test]
fn the_findings_of_format_2_can_be_replayed_and_keep_their_triage() {
    let desk = desk_with(FORMAT_2.0);
    let triage = || {
        let findings = desk.json("list --all", &[], 0);
        let mut kept: Vec<_> =
            findings.iter().map(|f| format!("{} {}", f["note"], f["state"])).collect();
        kept.sort();
        kept
    };
    let before = triage();
    let summary = desk.json("replay --llvm 22 --fail-on-new", &[], 0).pop().unwrap();
    assert_eq!([&summary["fixed"], &summary["undecided"]], [0, 0], "{summary}");
    assert_eq!(triage(), before);
}

/// Permissions do not stop root. SQLite's file format says that a file whose byte 18 is above 2
/// must be treated as read-only.
#[test]
fn an_older_database_that_cannot_be_written_is_listed() {
    let mut database = FORMAT_1.0.to_vec();
    database[18] = 3;
    let desk = desk_with(&database);
    assert_lists(&desk, FORMAT_1.1);
    assert_eq!(fs::read(desk.database()).unwrap(), database);
}
