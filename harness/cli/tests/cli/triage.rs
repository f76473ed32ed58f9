//! `triage`, `list`, `show` and suppressions.

use std::fs;

use crate::desk::{CUT_LITERAL, Desk, WRAPPED_OFFSET};
use crate::outputs;

#[test]
fn triage_keeps_state_note_link_and_history() {
    let desk = Desk::new();
    let id = desk.add("22", WRAPPED_OFFSET);
    let note = "'; DROP TABLE findings; -- <b>";
    desk.json(&format!("triage {id} Confirmed --note"), &[note], 0);
    desk.json(&format!("triage {} reported --link https://example.org/1", &id[..4]), &[], 0);
    let shown = &desk.json("show", &[&id], 0)[0];
    assert_eq!([&shown["state"], &shown["note"]], ["reported", note]);
    let history = shown["history"].as_array().unwrap();
    let states = history.iter().filter(|event| event["field"] == "state");
    assert_eq!(states.map(|event| &event["value"]).collect::<Vec<_>>(), ["confirmed", "reported"]);

    desk.add("22", WRAPPED_OFFSET);
    assert_eq!(desk.state(&id), "reported");
    let (_, error) = outputs(&mut desk.command(&format!("triage {id} done"), &[]), 2);
    assert!(error.contains("the choices are new, confirmed"), "{error}");
}

#[test]
fn a_duplicate_is_hidden_and_lends_its_hits() {
    let desk = Desk::new();
    let [kept, duplicate] = [WRAPPED_OFFSET, CUT_LITERAL].map(|input| desk.add("22", input));
    desk.json(&format!("triage {duplicate} --duplicate-of {kept}"), &[], 0);
    let listed = desk.json("list", &[], 0);
    assert_eq!((listed.len(), &listed[0]["hits"]), (1, &2.into()));
    outputs(&mut desk.command(&format!("triage {kept} --duplicate-of {duplicate}"), &[]), 2);
    desk.json(&format!("triage {duplicate} new"), &[], 0);
    assert!(desk.json("list", &[], 0).iter().all(|finding| finding["hits"] == 1));
}

#[test]
fn list_filters_and_sorts() {
    let desk = Desk::new();
    let (offset, literal) = (desk.add("19", WRAPPED_OFFSET), desk.add("22", CUT_LITERAL));
    let (offset, literal) = (offset.as_str(), literal.as_str());
    for (options, expected) in [
        ("--blame llvm", &[literal, offset][..]),
        ("--sort lane", &[offset, literal]),
        ("--kind crash,hang", &[literal]),
        ("--lane asm --severity medium", &[offset]),
        ("--llvm 19", &[offset]),
        ("--llvm 2", &[]),
        ("--target tahiti", &[offset]),
        ("--state fixed", &[]),
        ("--since last-run", &[literal]),
        ("--since 1h", &[literal, offset]),
        ("--since 2999-01-01", &[]),
    ] {
        assert_eq!(desk.ids(&format!("list {options}")), expected, "{options}");
    }
}

#[test]
fn the_draft_of_an_issue_has_version_command_and_both_results() {
    let desk = Desk::new();
    let id = desk.add("22", WRAPPED_OFFSET);
    let (draft, _) = outputs(&mut desk.command("show --issue", &[&id]), 0);
    for part in
        ["# [AMDGPU][MC] ", "LLVM 22.", "assertions", "| llvm-mc ", "## Actual", "## Expected"]
    {
        assert!(draft.contains(part), "{part}: {draft}");
    }
}

#[test]
fn suppressions_hold_for_their_releases_and_are_flagged_when_stale() {
    let desk = Desk::new();
    let run = |file: &str, status| {
        fs::write(desk.path().join("known.txt"), file).unwrap();
        let run = "run --target gfx900 --llvm 22 --lane asm --cases 1500 --seed 1 --fail-on-new";
        desk.json(run, &["--suppressions", "known.txt"], status).pop().unwrap()
    };
    let all = run("\u{feff}# Known\r\n\r\nnothing/* | gone\r\n* | noise | | 20-\r\n", 0);
    assert!(all["suppressed"].as_u64() > Some(0) && all["new"] == 0, "{all}");
    assert_eq!(all["stale_suppressions"], serde_json::json!(["known.txt:3"]));
    assert_eq!(desk.ids("list"), [""; 0]);

    let none = run("* | noise | | 13-19\n", 1);
    assert_eq!(none["new"], all["suppressed"]);
    for (line, cause) in [("a/*", "needs a reason"), ("a/* | b | c | 22-13", "no range")] {
        fs::write(desk.path().join("known.txt"), format!("\n{line}\n")).unwrap();
        let (_, error) = outputs(&mut desk.command("replay --suppressions known.txt", &[]), 2);
        assert!(error.contains("known.txt:2") && error.contains(cause), "{error}");
    }
}
