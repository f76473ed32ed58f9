//! Outside subjects, with a mock that wraps our own `asm` and `disasm`.

use std::path::Path;

use assert_cmd::Command;
use serde_json::Value;

use crate::{folder, objects, outputs, wavediff};

fn with_subject(folder: &Path, line: &str, fault: &str) -> Command {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/mocks/subject");
    let command = format!("'{script}' '{}' {fault}", env!("CARGO_BIN_EXE_wavediff"));
    wavediff(folder, line, &["--llvm=22", "--json", "--subject", &command])
}

/// The findings, and how many cases were checked.
fn run(folder: &Path, lane: &str, fault: &str) -> (Vec<Value>, u64) {
    let line = format!("run --target gfx1030 --seed 1 --jobs 1 --cases 4000 --lane {lane}");
    let mut printed = objects(&mut with_subject(folder, &line, fault), 0);
    let summary = printed.pop().unwrap();
    (printed, summary["checked"].as_u64().unwrap())
}

#[test]
fn a_sound_subject_has_no_findings_even_where_llvm_has_some() {
    let (findings, checked) = run(folder().path(), "asm,bytes", "");
    assert!(findings.is_empty() && checked > 1000, "{checked} {findings:?}");
}

#[test]
fn a_dropped_modifier_is_one_finding_that_follows_the_subject_and_gets_no_test_of_llvm() {
    let folder = folder();
    let (findings, _) = run(folder.path(), "asm", "drops-slc");
    let [finding] = &findings[..] else { panic!("{findings:?}") };
    assert_eq!(finding["signature"], "subject-encoder/wrong-encoding/slc@mubuf");
    assert_eq!(finding["blame"], "subject");
    let id = finding["id"].as_str().unwrap();
    let shown = objects(&mut wavediff(folder.path(), "show --json", &[id]), 0).remove(0);
    let pasted = outputs(Command::new("sh").args(["-c", shown["reproduce"].as_str().unwrap()]), 0);
    assert!(pasted.0.contains("1 ok [0x"), "{pasted:?}");
    let notes = outputs(&mut wavediff(folder.path(), "emit --llvm 22 --out t", &[]), 0).1;
    assert!(notes.contains("The fault is the subject's"), "{notes}");
    let count =
        |mut command: Command, key: &str| objects(&mut command, 0).pop().unwrap()[key].clone();
    let alone = objects(&mut wavediff(folder.path(), "replay --llvm 22 --json", &[]), 3);
    assert_eq!(alone[0]["undecided"], 1);
    assert_eq!(count(with_subject(folder.path(), "replay", "drops-slc"), "showing"), 1);
    assert_eq!(count(with_subject(folder.path(), "replay", ""), "fixed"), 1);
}

#[test]
fn a_wrong_opcode_is_minimized_and_named() {
    let folder = folder();
    let line = "check --target gfx1030 --bytes 0x05,0xc1,0x07,0x87";
    let findings = objects(&mut with_subject(folder.path(), line, "swaps-opcodes"), 1);
    assert_eq!(findings[0]["signature"], "subject-decoder/wrong-text/opcode@s_and_b32");
    assert_eq!(findings[0]["subject"], "answers `s_or_b32 s0, s1, s2`");
    assert_eq!(findings[0]["severity"], "high");
}

#[test]
fn a_mnemonic_without_a_suffix_may_get_the_long_encoding() {
    let folder = folder();
    let mut check = with_subject(folder.path(), "check --target gfx1030", "prefers-vop3");
    let (printed, notes) = outputs(check.args(["--asm", "v_add_f32 v0, v1, v2"]), 3);
    assert!(printed.is_empty() && notes.contains("leaves the size"), "{printed}{notes}");
}

#[test]
fn a_crash_is_one_finding_and_the_rest_is_checked() {
    let (findings, checked) = run(folder().path(), "asm", "crashes");
    let [finding] = &findings[..] else { panic!("{findings:?}") };
    assert_eq!(finding["signature"], "subject-encoder/crash/opcode@ds");
    assert!(checked > 1000, "{checked}");
}

#[test]
fn a_subject_that_cannot_serve_is_bad_usage_and_no_shell_runs_its_command() {
    let folder = folder();
    let refused = outputs(&mut with_subject(folder.path(), "run --target gfx900", ""), 2).1;
    assert!(refused.contains("the subject does not support gfx900"), "{refused}");
    for (command, message) in
        [("echo hi > made", "it wrote `hi > made`"), ("no-such-tool", "cannot run"), ("'", "quote")]
    {
        let line = "run --llvm 22 --target gfx1030 --subject";
        let error = outputs(&mut wavediff(folder.path(), line, &[command]), 2).1;
        assert!(error.contains(message), "{error}");
    }
    assert!(!folder.path().join("made").exists());
}
