//! `diff`.

use std::fs;

use serde_json::Value;

use crate::desk::{CUT_LITERAL, Desk, IGNORED_LIT, WRAPPED_OFFSET};
use crate::outputs;

fn changes(found: &[Value]) -> Vec<String> {
    let word = |finding: &Value, key| finding[key].as_str().unwrap().to_owned();
    found
        .iter()
        .map(|finding| word(finding, "change") + " " + &word(finding, "signature"))
        .collect()
}

#[test]
fn files_show_what_is_broken_and_what_is_fixed_and_nothing_else() {
    let desk = Desk::new();
    fs::write(desk.path().join("a.s"), format!("{WRAPPED_OFFSET}\n{IGNORED_LIT}\n")).unwrap();
    fs::write(desk.path().join("a.txt"), CUT_LITERAL).unwrap();
    let found = desk.json("diff 19 22 a.s a.txt --target gfx1030 --db reports/findings.db", &[], 1);
    let expected = [
        "broken disassembler/crash/literal:cut-short",
        "fixed assembler/wrong-encoding/source:lit",
    ];
    assert_eq!(changes(&found), expected);
    assert_eq!(desk.ids("list"), [found[0]["id"].as_str().unwrap()]);
    assert_eq!(changes(&desk.json("diff 19 22 a.s --target gfx1030", &[], 0)), expected[1..]);

    fs::write(desk.path().join("prose.s"), "hello\n").unwrap();
    outputs(&mut desk.command("diff 19 22 prose.s --target gfx1030", &[]), 3);
}

#[test]
fn check_confirms_each_change_among_generated_cases() {
    let desk = Desk::new();
    let search = "--target gfx1030 --lane bytes --cases 20000 --seed 1";
    assert_eq!(desk.json(&format!("diff 22 22 {search}"), &[], 0), [Value::Null; 0]);
    let found = desk.json(&format!("diff 19 22 {search}"), &[], 1);
    assert!(changes(&found).contains(&"broken disassembler/crash/literal:cut-short".into()));
    for finding in &found {
        let shows = |release| {
            let line = format!(
                "check --json --target gfx1030 --llvm {release} --{}",
                finding["mode"].as_str().unwrap()
            );
            let output =
                desk.command(&line, &[finding["input"].as_str().unwrap()]).output().unwrap();
            String::from_utf8(output.stdout).unwrap().contains(&finding["id"].to_string())
        };
        let is_broken = finding["change"] == "broken";
        assert_eq!([shows(19), shows(22)], [!is_broken, is_broken], "{finding}");
    }
}

#[test]
fn a_fault_planted_in_llc_is_named() {
    let desk = Desk::new();
    desk.mock_tools("22");
    desk.befall_on("miscompile", &["= xor "]);
    fs::write(desk.path().join("bin/swap"), "*-global-isel=0*;xor;or\n").unwrap();
    let found =
        desk.json("diff 22 bin --target gfx900 --lane codegen --cases 150 --seed 1", &[], 1);
    assert!(
        found.iter().any(|finding| finding["input"].as_str().unwrap().contains("= xor ")),
        "{found:?}"
    );
}
