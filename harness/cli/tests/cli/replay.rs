//! `replay`, `bisect` and `check --bisect`.

use crate::desk::{CUT_LITERAL, Desk, IGNORED_LIT, WRAPPED_OFFSET};
use crate::outputs;

#[test]
fn replay_marks_what_a_later_release_fixes() {
    let desk = Desk::new();
    let [offset, literal] = [WRAPPED_OFFSET, IGNORED_LIT].map(|input| desk.add("19", input));
    let summary = desk.json("replay --llvm 22 --fail-on-new", &[], 0).pop().unwrap();
    assert_eq!([&summary["replayed"], &summary["fixed"]], [2, 1]);
    assert_eq!([desk.state(&offset), desk.state(&literal)], ["new", "fixed"]);
    assert_eq!(desk.ids("list"), [&*offset]);

    // That an older release still has it is no regression.
    desk.json("replay --llvm 19 --fail-on-new", &[], 0);
    assert_eq!(desk.state(&literal), "fixed");
}

#[test]
fn a_release_from_before_a_bug_does_not_fix_it() {
    let desk = Desk::new();
    let id = desk.add("22", CUT_LITERAL);
    assert_eq!(desk.json("replay --llvm 19", &[], 0)[0]["fixed"], 0);
    assert_eq!(desk.state(&id), "new");
}

#[test]
fn a_fixed_finding_that_comes_back_has_regressed_and_fails_the_gate_once() {
    let desk = Desk::new();
    let id = desk.add("22", CUT_LITERAL);
    desk.json("triage", &[&id, "fixed"], 0);
    desk.json("replay --llvm 22 --fail-on-new", &[], 1);
    assert_eq!(desk.state(&id), "regressed");
    desk.json("replay --llvm 22 --fail-on-new", &[], 0);

    desk.json("triage", &[&id, "fixed"], 0);
    desk.add("22", CUT_LITERAL);
    assert_eq!(desk.state(&id), "regressed");
}

#[test]
fn replay_signs_an_old_finding_anew_and_keeps_its_triage() {
    let desk = Desk::new();
    let id = desk.add("22", WRAPPED_OFFSET);
    desk.json(&format!("triage {id} reported --note mine"), &[], 0);
    let mut older =
        "PRAGMA foreign_keys = off; UPDATE findings SET signature_version = 0;".to_owned();
    for table in ["findings", "hits", "sightings", "history"] {
        older += &format!("UPDATE {table} SET signature = 'an/old/name';");
    }
    rusqlite::Connection::open(desk.database()).unwrap().execute_batch(&older).unwrap();
    assert_eq!(desk.json("replay --llvm 22 --fail-on-new", &[], 0)[0]["signed_anew"], 1);
    let [finding] = &desk.json("list --all", &[], 0)[..] else { panic!("one finding is left") };
    assert_eq!([&finding["id"], &finding["state"], &finding["note"]], [&*id, "reported", "mine"]);
    assert_eq!(finding["hits"], 1);
}

#[test]
fn bisect_names_the_first_bad_release() {
    let desk = Desk::new();
    let id = desk.add("22", CUT_LITERAL);
    let range = &desk.json("bisect --llvm 22,19", &[&id], 0)[0];
    let major = |key: &str| range[key].as_str().map(|version| &version[..2]);
    assert_eq!(
        ["last_good", "first_bad", "first_fixed"].map(major),
        [Some("19"), Some("22"), None]
    );
}

#[test]
fn check_bisect_speaks_the_language_of_git() {
    let desk = Desk::new();
    let id = desk.add("22", CUT_LITERAL);
    for (llvm, status) in [("22", 1), ("19", 0), ("no/such/bin", 125), ("/bin/false", 125)] {
        outputs(&mut desk.command(&format!("check --bisect {id} --llvm {llvm}"), &[]), status);
    }
}

#[test]
fn a_finding_is_not_fixed_while_it_shows_on_another_chip() {
    let desk = Desk::new();
    desk.mock_tools("22");
    desk.befall_on("sanitizer", &["s_sleep", "s_clause"]);
    let check = |chip, line| {
        let check = format!("check --llvm bin --db reports/findings.db --target {chip} --asm");
        desk.json(&check, &[line], 1)[0]["id"].as_str().unwrap().to_owned()
    };
    let id = check("gfx900", "s_sleep 1");
    assert_eq!(check("gfx1030", "s_clause 1"), id);
    for (still_crashing, state) in [("s_clause", "new"), ("nothing", "fixed")] {
        desk.befall_on("sanitizer", &[still_crashing]);
        desk.json("replay --llvm bin", &[], 0);
        assert_eq!(desk.state(&id), state);
    }
}

#[test]
fn a_run_or_a_shard_that_meets_a_fixed_finding_fails_the_gate() {
    let run = "run --target gfx900 --llvm 22 --lane asm --cases 1500 --seed 1";
    let desk = Desk::new();
    let id = desk.json(run, &[], 0)[0]["id"].as_str().unwrap().to_owned();
    desk.json("triage", &[&id, "fixed"], 0);
    assert_eq!(desk.json(run, &["--fail-on-new"], 1).pop().unwrap()["new"], 1);
    assert_eq!(desk.state(&id), "regressed");

    desk.json("triage", &[&id, "fixed"], 0);
    desk.json(run, &["--db", "shard.db"], 0);
    assert_eq!(desk.json("merge shard.db --fail-on-new", &[], 1)[0]["regressed"], 1);
    assert_eq!(desk.state(&id), "regressed");
}
