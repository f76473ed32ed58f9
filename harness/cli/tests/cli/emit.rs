//! The forms of test that `emit` writes, under real lit.

use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::{folder, lit, objects, outputs, wavediff};

fn check(folder: &Path, chip: &str, mode: &str, input: &str) -> Value {
    let line = format!("check --db a.db --llvm 22 --json --target {chip} {mode}");
    objects(&mut wavediff(folder, &line, &[input]), 1).remove(0)
}

/// The name and text of each file that is written.
fn emit(folder: &Path, arguments: &str) -> Vec<(String, String)> {
    let emitted =
        objects(&mut wavediff(folder, &format!("emit --db a.db --json {arguments}"), &[]), 0);
    let mut names: Vec<_> = emitted.iter().filter_map(|test| test["file"].as_str()).collect();
    names.sort();
    names.dedup();
    names
        .iter()
        .map(|&name| (name.into(), fs::read_to_string(folder.join(name)).unwrap()))
        .collect()
}

#[test]
fn chips_share_a_prefix_in_either_spelling_of_the_triple() {
    let folder = folder();
    check(folder.path(), "gfx1030", "--asm", "buffer_load_dword v1, off, s[4:7], s1 offset:4100");
    let (_, text) = emit(folder.path(), "--llvm 22 --out a").remove(0);
    assert!(text.contains("-mcpu=gfx803 ") && text.contains("-mcpu=gfx1030 "), "{text}");
    assert_eq!(text.matches("// GCN: ").count(), 1, "{text}");
    assert_eq!(emit(folder.path(), "--llvm 22 --out b --jobs 1")[0].1, text);
    let (_, folded) = emit(folder.path(), "--llvm 22 --out c --triple amdgpu").remove(0);
    assert!(
        folded.contains("not llvm-mc -triple=amdgpu10.30 -filetype") && !folded.contains("mcpu")
    );
}

#[test]
fn grouped_tests_share_a_file_unless_they_crash() {
    let folder = folder();
    // A reserved selector, a pair of registers that starts at the last one, and a crash.
    let found = [
        "0xe6,0x02,0x02,0x7e",
        "0xff,0x08,0xfe,0x7f,0x34,0x12,0x00,0x00",
        "0xff,0x02,0x02,0x7e,0x01",
    ]
    .map(|bytes| check(folder.path(), "gfx1030", "--bytes", bytes));
    let files = emit(folder.path(), "--llvm 19,22 --out tests --group");
    let names: Vec<&str> =
        files.iter().map(|(name, _)| &name["tests/MC/Disassembler/AMDGPU/".len()..]).collect();
    assert_eq!(names, ["gfx10_dasm_vop1_err.txt", "gfx10_dasm_vop1_literal_cut_short_crash.txt"]);
    assert_eq!(files[0].1.matches("\n[0x").count(), 2, "{files:?}");
    assert_eq!(lit(&folder.path().join("tests"), "22", 2).len(), 0);
    let again = format!("--llvm 19,22 --out tests --group {}", found[0]["id"].as_str().unwrap());
    assert_eq!(emit(folder.path(), &again), files[..1]);
}

#[test]
fn gap_tests_pass_and_leave_no_gap() {
    let folder = folder();
    let gaps = |rest| emit(folder.path(), &format!("--gaps --target gfx600 --llvm 22 {rest}"));
    let files = gaps("--out all");
    assert!(files.iter().map(|(_, text)| text.matches("// GFX6: ").count()).sum::<usize>() > 1000);
    assert_eq!(lit(&folder.path().join("all"), "22", files.len()).len(), files.len());
    outputs(&mut wavediff(folder.path(), "mine all --llvm 22 --corpus kept", &[]), 0);
    outputs(&mut wavediff(folder.path(), "mine --shrink --corpus kept", &[]), 0);
    assert_eq!(gaps("--out rest --corpus kept"), []);
}

#[test]
fn a_fault_of_ours_becomes_a_test_once_we_agree_with_llvm() {
    let folder = folder();
    // It stands for a finding on which we no longer differ.
    fs::write(folder.path().join("a.txt"), "s_nop 2 ; encoding: [0x03,0x00,0x80,0xbf]").unwrap();
    let mine = "mine a.txt --db a.db --llvm 22 --target gfx900 --json";
    let fixed = objects(&mut wavediff(folder.path(), mine, &[]), 0).remove(0);
    let open = check(folder.path(), "gfx600", "--asm", "buffer_wbinvl1_sc");
    let [fixed, open] = [&fixed, &open].map(|finding| finding["id"].as_str().unwrap());
    let files = emit(folder.path(), &format!("--ours --llvm 22 --out ours {fixed}"));
    outputs(&mut wavediff(folder.path(), "emit --db a.db --ours --llvm 22 --out ours", &[open]), 3);
    assert!(
        files[0]
            .1
            .ends_with(&format!("// GFX9: {:39} ; encoding: [0x02,0x00,0x80,0xbf]\n", "s_nop 2"))
    );
    assert_eq!(lit(&folder.path().join("ours"), "22", 1).len(), 1);
}

/// A limit on the size of files makes writes fail as a full disk does.
#[test]
fn a_full_disk_leaves_no_part_of_a_test() {
    let folder = folder();
    check(folder.path(), "gfx1030", "--asm", "buffer_load_dword v1, off, s[4:7], s1 offset:4100");
    let (name, text) = emit(folder.path(), "--llvm 22 --out whole").remove(0);
    assert!(text.len() > 1024, "{text}");
    let mut limited = assert_cmd::Command::new("bash");
    limited
        .args(["-c", "trap '' XFSZ; ulimit -f 1; exec \"$0\" emit --db a.db --llvm 22 --out cut"]);
    outputs(limited.arg(env!("CARGO_BIN_EXE_wavediff")).current_dir(&folder), 2);
    let file = folder.path().join(name.replace("whole", "cut"));
    assert!(!file.exists());
    // An empty file holds nobody's edits.
    fs::create_dir_all(folder.path().join("cut")).unwrap();
    fs::write(file, "").unwrap();
    assert_eq!(emit(folder.path(), "--llvm 22 --out cut")[0].1, text);
}

/// The expected lines have the form that `update_llc_test_checks.py` and `update_mir_test_checks.py` write.
#[test]
fn a_good_release_gives_the_checks_that_llvms_scripts_would_write() {
    let folder = folder();
    let ir = include_str!("../../../../corpus/known-bugs/amdgpu/uniform-high-half.ll");
    fs::write(folder.path().join("a.ll"), ir).unwrap();
    fs::write(folder.path().join("a.mir"), crate::gates::WIDE_CONSTANT).unwrap();
    for arguments in ["a.ll --target gfx1100", "a.mir --target gfx900 --pass peephole-opt"] {
        outputs(
            &mut wavediff(folder.path(), &format!("check --db a.db --llvm 22 {arguments}"), &[]),
            1,
        );
    }
    let [(name, ir), (_, mir)] = &emit(folder.path(), "--llvm 19,22 --out tests")[..] else {
        panic!("two tests")
    };
    assert_eq!(name, "tests/global-isel-uniform-narrow-vector.ll");
    let start =
        "{\n; CHECK-LABEL: uniform_narrow_vector:\n; CHECK:       ; %bb.0:\n; CHECK-NEXT:    ";
    assert!(
        ir.contains(" < %s | FileCheck %s\n") && ir.contains(start) && !ir.contains("; try:"),
        "{ir}"
    );
    let start = "    ; CHECK-LABEL: name: s_mov_b64_imm_pseudo\n    ; CHECK: liveins: $vgpr0\n    ; CHECK-NEXT: {{  $}}\n";
    assert!(
        mir.contains(start) && mir.contains("[[S_MOV_B:%[0-9]+]]:sreg_64 = S_MOV_B64_IMM_PSEUDO"),
        "{mir}"
    );
    let tests = folder.path().join("tests");
    assert_eq!([lit(&tests, "19", 2).len(), lit(&tests, "22", 2).len()], [2, 0]);
}
