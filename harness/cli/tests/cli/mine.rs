//! `mine`, and what `run` makes of its corpus.

use std::fs;
use std::path::Path;

use assert_cmd::Command;
use serde_json::{Value, json};

use crate::{folder, llvm_bin, objects, outputs, wavediff};

const WRAPPED_OFFSET: &str = "buffer_load_dword v1, off, s[4:7], s1 offset:4100";

/// What `mine` prints before its summary, and the summary.
fn mine(folder: &Path, arguments: &str) -> (Vec<Value>, Value) {
    let mut lines =
        objects(&mut wavediff(folder, &format!("mine --llvm 22 --json {arguments}"), &[]), 0);
    let summary = lines.pop().unwrap();
    (lines, summary)
}

fn counts(summary: &Value) -> Value {
    json!(["files", "cases", "skipped", "findings"].map(|key| &summary[key]))
}

#[test]
fn a_suite_is_checked_and_kept_but_never_executed() {
    let folder = folder();
    let (path, suite) = (folder.path(), folder.path().join("suite"));
    fs::create_dir(&suite).unwrap();
    let run = "// RUN: llvm-mc -triple=amdgcn -mcpu=gfx1030 %s | FileCheck %s; touch executed";
    let test = format!("{run}\n.include \"other\"\n{WRAPPED_OFFSET}\ns_nop 1\ns_nop 1\n");
    fs::write(suite.join("a.s"), test).unwrap();
    fs::write(suite.join("b.txt"), b"\xff\xfe\0").unwrap();
    let (lines, summary) = mine(path, "suite --corpus kept --skipped");
    assert_eq!(counts(&summary), json!([2, 3, 3, 1]));
    let reasons: Vec<_> = lines[..3].iter().map(|line| &line["reason"]).collect();
    assert_eq!(json!(reasons), json!(["comment", "no-instruction", "unreadable"]));
    assert_eq!(lines[3]["place"], "suite/a.s:3");
    assert_eq!(objects(&mut wavediff(path, "list --json", &[]), 0)[0]["id"], lines[3]["id"]);
    let kept = fs::read_to_string(path.join("kept/rdna2.s")).unwrap();
    assert_eq!(kept, format!("{WRAPPED_OFFSET}\ns_nop 1\n"));
    assert!(!path.join("executed").exists());

    Command::new("tar").current_dir(path).args(["cf", "suite.tar", "suite"]).assert().success();
    assert_eq!(counts(&mine(path, "suite.tar").1), counts(&summary));
    assert_eq!(mine(path, "--shrink --corpus kept").1["kept"], 2);
    assert!(outputs(&mut wavediff(path, "mine suite/b.txt", &[]), 2).1.contains("b.txt:1"));
}

#[test]
fn a_code_object_names_its_chip_and_its_listing_gives_the_text() {
    let folder = folder();
    let tool = |name: &str, arguments: &str, input: &str| {
        let mut command = Command::new(llvm_bin("22").join(name));
        command.current_dir(folder.path()).args(arguments.split(' ')).write_stdin(input);
        outputs(&mut command, 0).0
    };
    let code = "s_delay_alu instid0(VALU_DEP_1)\nv_mov_b32 v1, 0x12345\n";
    tool("llvm-mc", "-triple=amdgcn-amd-amdhsa -mcpu=gfx1151 -filetype=obj -o a.o", code);
    fs::write(folder.path().join("a.dis"), tool("llvm-objdump", "-d a.o", "")).unwrap();
    assert_eq!(counts(&mine(folder.path(), "a.o a.dis --corpus kept").1), json!([2, 4, 3, 0]));
    let kept = |name| fs::read_to_string(folder.path().join("kept").join(name)).unwrap();
    assert!(kept("rdna3_5.txt").contains("0xff,0x02,0x02,0x7e,0x45,0x23,0x01,0x00\n"));
    assert!(kept("rdna3.s").contains("v_mov_b32_e32 v1, 0x12345\n"));
}

#[test]
fn a_wrong_recorded_encoding_is_a_finding_that_does_not_blame_llvm() {
    let folder = folder();
    let listing = "3 ; GFX10: s_nop 2 ; encoding: [0x03,0x00,0x80,0xbf]\n";
    fs::write(folder.path().join("a.txt"), listing).unwrap();
    let (findings, _) = mine(folder.path(), "a.txt");
    let found = json!([findings[0]["signature"], findings[0]["blame"], findings.len()]);
    assert_eq!(found, json!(["listing/wrong-encoding/s_nop", "unknown", 1]));
}

#[test]
fn a_run_names_the_line_of_a_corpus_that_it_cannot_read() {
    let folder = folder();
    let run = |corpus| {
        let line = "run --target gfx1030 --llvm 22 --lane asm --cases 10 --corpus";
        outputs(&mut wavediff(folder.path(), line, &[corpus]), 2).1
    };
    assert!(run("nowhere").contains("no such folder"));
    fs::write(folder.path().join("rdna1.s"), "s_nop 0\n.include \"a\"\n").unwrap();
    assert!(run(".").contains("rdna1.s:2"));
}
