//! The builds that maintainers have: linked, mixed, incomplete, with assertions or sanitizers.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::{Command, Stdio};
use std::time::Duration;

use crate::desk::{Desk, WRAPPED_OFFSET};
use crate::{llvm_bin, outputs};

fn function(name: &str, operation: &str) -> String {
    format!(
        "define i32 @{name}(i32 %a, i32 %b) {{\n  %c = {operation} i32 %a, %b\n  ret i32 %c\n}}\n"
    )
}

#[test]
fn a_folder_of_links_uses_its_own_llc_and_says_when_releases_are_mixed() {
    let desk = Desk::new();
    fs::create_dir(desk.path().join("bin")).unwrap();
    symlink(llvm_bin("22").join("llvm-mc"), desk.path().join("bin/llvm-mc")).unwrap();
    symlink(llvm_bin("19").join("llc"), desk.path().join("bin/llc")).unwrap();
    let known = include_str!("../../../../corpus/known-bugs/amdgpu/ashr16-zext.ll");
    fs::write(desk.path().join("a.ll"), known).unwrap();
    let check = "check a.ll --target gfx900 --llvm bin --json";
    let (found, notes) = outputs(&mut desk.command(check, &[]), 1);
    assert!(found.contains(r#""llvm":"19."#) && !found.contains(r#""llvm":"22."#), "{found}");
    assert!(notes.contains("but the llc beside it is LLVM 19."), "{notes}");
}

#[test]
fn a_release_that_cannot_run_a_lane_cannot_tell() {
    let desk = Desk::new();
    desk.mock_tools("19");
    desk.befall_on("refusal", &["%product = mul"]);
    let report = &desk.json("doctor --llvm bin", &[], 0)[0];
    assert!(report["cannot_run"]["mir"].as_str().unwrap().contains("cannot"), "{report}");

    fs::write(desk.path().join("a.mir"), crate::mir::SIGNED_BYTE_FUNCTION).unwrap();
    desk.json("check a.mir --target gfx900 --llvm 22 --db reports/findings.db", &[], 1);
    let range = &desk.json("bisect --llvm bin,22", &[], 0)[0];
    assert!(range["undecided"][0].as_str().unwrap().starts_with("19."), "{range}");
    assert!(desk.json("emit --llvm bin,22 --out tests", &[], 0)[0]["file"].is_string());
}

#[test]
fn unreachables_are_signed_by_their_message_and_place() {
    let desk = Desk::new();
    desk.mock_tools("22");
    desk.befall_on("unreachable", &["urem", "srem"]);
    fs::write(desk.path().join("a.ll"), function("f", "urem") + &function("g", "srem")).unwrap();
    let found = desk.json("check a.ll --target gfx900 --llvm bin", &[], 1);
    let mut signatures: Vec<_> = found.iter().map(|f| f["signature"].as_str().unwrap()).collect();
    signatures.sort_unstable();
    let sites = ["srem", "urem"].map(|file| format!("dag-isel/crash/unhandled-node@{file}.cpp:12"));
    assert_eq!(signatures, sites);
}

#[test]
fn a_sanitizers_report_is_a_crash() {
    let desk = Desk::new();
    desk.mock_tools("22");
    desk.befall_on("sanitizer", &["s_sleep", "urem"]);
    fs::write(desk.path().join("a.s"), "s_nop 0\ns_sleep 1\n").unwrap();
    fs::write(desk.path().join("a.ll"), function("f", "urem")).unwrap();
    for (file, stage) in [("a.s", "assembler"), ("a.ll", "dag-isel")] {
        let found = desk.json("check --target gfx900 --llvm bin", &[file], 1);
        let site = "addresssanitizer-heap-use-after-free@Parser.cpp:34";
        assert_eq!(found[0]["signature"], format!("{stage}/crash/{site}"));
    }
}

#[test]
fn no_tool_outlives_a_check_that_is_killed() {
    for signal in ["-KILL", "-TERM"] {
        let desk = Desk::new();
        desk.mock_tools("22");
        desk.befall_on("hang", &["s_sleep"]);
        let mut check = Command::new(env!("CARGO_BIN_EXE_wavediff"));
        check.args(["check", "--target", "gfx900", "--llvm", "bin", "--asm", "s_sleep 1"]);
        let mut check = check.current_dir(desk.path()).stderr(Stdio::null()).spawn().unwrap();
        while !desk.path().join("bin/hanging").exists() {
            assert!(check.try_wait().unwrap().is_none(), "it ended early");
            std::thread::sleep(Duration::from_millis(10));
        }
        let kill = format!("kill {signal} {}", check.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
        assert!(!check.wait().unwrap().success());
        desk.assert_no_process_is_left();
    }
}

#[test]
fn an_unusable_folder_for_temporary_files_is_named() {
    let desk = Desk::new();
    let mut check = desk.command("check --target gfx900 --asm", &[WRAPPED_OFFSET]);
    let (_, message) = outputs(check.env("TMPDIR", desk.path().join("absent")), 2);
    assert!(message.contains("absent, which TMPDIR sets"), "{message}");
}
