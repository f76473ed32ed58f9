//! `check`, and `conformance`, which checks a folder.

use std::fs;

use crate::{folder, llvm_bin, objects, outputs, wavediff};

const KERNEL: &str = "
define amdgpu_kernel void @k(ptr addrspace(1) %p, i64 %n, float %x) {
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  %at = getelementptr i64, ptr addrspace(1) %p, i32 %lane
  %value = load i64, ptr addrspace(1) %at
  %quotient = udiv i64 %value, %n
  %real = uitofp i64 %quotient to float
  %ratio = fdiv float %real, %x
  store float %ratio, ptr addrspace(1) %at
  ret void
}";

#[test]
fn compiled_code_gives_no_finding() {
    for chip in ["tahiti", "gfx803", "gfx90a", "gfx1030", "gfx1100", "gfx1200"] {
        let folder = folder();
        for (kind, file) in [("obj", "k.o"), ("asm", "k.s")] {
            let mut llc = assert_cmd::Command::new(llvm_bin("22").join("llc"));
            llc.args(["-mtriple=amdgcn", "-mcpu", chip, "-filetype", kind, "-o"]);
            outputs(llc.arg(folder.path().join(file)).write_stdin(KERNEL), 0);
        }
        let mut check = wavediff(folder.path(), "check --json --llvm 22 k.o k.s --target", &[chip]);
        assert_eq!(outputs(&mut check, 0).0, "", "{chip}");
    }
}

#[test]
fn a_finding_is_stored_only_on_request() {
    let folder = folder();
    let (check, line) = (
        "check --json --target gfx1030 --llvm 22 --asm",
        "buffer_load_dword v7, off, s[8:11], s3 offset:4100 glc",
    );
    let found = objects(&mut wavediff(folder.path(), check, &[line]), 1);
    assert_eq!((found.len(), &found[0]["blame"]), (1, &"llvm".into()));
    assert!(!found[0]["input"].as_str().unwrap().contains("glc"), "not minimized");
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
    outputs(&mut wavediff(folder.path(), check, &[line, "--db", "a.db"]), 1);
    let stored = objects(&mut wavediff(folder.path(), "list --json --db a.db", &[]), 0);
    assert_eq!(stored[0]["id"], found[0]["id"]);
}

#[test]
fn conformance_reads_run_lines_and_executes_none() {
    let folder = folder();
    let test = "// RUN: touch ran; llvm-mc -triple=amdgcn -mcpu=gfx900 %s\ns_nop 1\nv_mov_b32 v1, v2\nv_mov_b32 s1, v2\n";
    fs::write(folder.path().join("a.s"), test).unwrap();
    let rows = objects(&mut wavediff(folder.path(), "conformance --llvm 22 --json .", &[]), 0);
    let counts = ["accepted", "same", "refused", "also_refused"]
        .map(|key| rows[0]["families"]["gfx9"][key].as_u64());
    assert_eq!(counts, [2, 2, 1, 1].map(Some));
    assert!(!folder.path().join("ran").exists());
}
