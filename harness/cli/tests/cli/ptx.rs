//! The `ptx` lane, from a file or a run to a test.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::{folder, llvm_bin, objects, outputs, wavediff};

const CHECK: &str = "check --json --target sm_70 --db a.db --llvm";

fn known_bugs() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../corpus/known-bugs/nvptx")
}

fn check(folder: &Path, release: &str, file: &Path, status: i32) -> Vec<Value> {
    objects(wavediff(folder, CHECK, &[release]).arg(file), status)
}

fn emitted(folder: &Path) -> PathBuf {
    let files = fs::read_dir(folder.join("tests")).unwrap().map(|entry| entry.unwrap().path());
    let files: Vec<_> = files.filter(|path| path.extension() == Some("ll".as_ref())).collect();
    let [test] = files.try_into().unwrap();
    test
}

/// Whether the one emitted test passes, as its RUN line would run it.
fn passes(folder: &Path, release: &str) -> bool {
    let test = emitted(folder);
    let text = fs::read_to_string(&test).unwrap();
    let run = text.lines().find_map(|line| line.strip_prefix("; RUN: ")).unwrap();
    let mut shell = assert_cmd::Command::new("/bin/sh");
    shell.env("PATH", llvm_bin(release)).args(["-c", &run.replace("%s", "\"$0\"")]).arg(test);
    shell.output().unwrap().status.success()
}

#[test]
fn known_bugs_show_on_their_bad_releases_only() {
    for entry in fs::read_dir(known_bugs()).unwrap() {
        let path = entry.unwrap().path();
        let text = fs::read_to_string(&path).unwrap();
        let header = |key| text.lines().find_map(|line| line.strip_prefix(key)).unwrap();
        for release in ["19", "22"] {
            let is_bad = header("; bad: ").contains(release);
            let found = check(folder().path(), release, &path, is_bad.into());
            assert_eq!(found.len(), usize::from(is_bad), "{path:?} on {release}");
            assert!(found.iter().all(|finding| finding["kind"] == header("; kind: ")));
        }
    }
}

#[test]
fn a_test_of_corrupted_bytes_tells_the_releases_apart() {
    let folder = folder();
    let found = check(folder.path(), "19", &known_bugs().join("overlapping-stores.ll"), 1);
    assert_eq!(found[0]["signature"], "nvptx/wrong-result/parameter:v2i8");
    outputs(&mut wavediff(folder.path(), "emit --db a.db --llvm 19,22 --out tests", &[]), 0);
    assert!(!passes(folder.path(), "19") && passes(folder.path(), "22"));
    let text = fs::read_to_string(emitted(folder.path())).unwrap();
    assert!(
        text.contains("; CHECK-LABEL: caller(\n; CHECK:       {\n; CHECK-NEXT:    .reg "),
        "{text}"
    );
}

#[test]
fn without_a_good_release_a_test_forbids_the_faulty_code() {
    let folder = folder();
    check(folder.path(), "22", &known_bugs().join("fptoui-i1.ll"), 1);
    outputs(&mut wavediff(folder.path(), "emit --db a.db --llvm 22 --out tests", &[]), 0);
    assert!(!passes(folder.path(), "19") && !passes(folder.path(), "22"));
}

#[test]
fn an_abort_is_one_finding_for_every_type_that_causes_it() {
    let folder = folder();
    let echo = |(name, ty)| format!("define {ty} @{name}({ty} %a) {{ ret {ty} %a }}\n");
    let text = [("a", "{ i8, <2 x i8> }"), ("b", "<{ i8, <2 x i16>, i64 }>")].map(echo).concat();
    fs::write(folder.path().join("a.ll"), text).unwrap();
    let found = check(folder.path(), "19", Path::new("a.ll"), 1);
    assert!(found.iter().all(|each| each["kind"] == "crash" && each["id"] == found[0]["id"]));
    check(folder.path(), "22", Path::new("a.ll"), 0);
}

#[test]
fn a_misaligned_argument_is_named_by_its_type_and_not_by_its_use() {
    let folder = folder();
    let text = "define i16 @f(<2 x i8> %a) { %r = bitcast <2 x i8> %a to i16\n ret i16 %r }";
    fs::write(folder.path().join("a.ll"), text).unwrap();
    let found = check(folder.path(), "19", Path::new("a.ll"), 1);
    assert!(found.iter().any(|each| each["signature"] == "nvptx/misaligned/parameter:v2i8"));
}

#[test]
fn what_cannot_be_judged_is_named_and_is_no_finding() {
    let folder = folder();
    let text = "define i32 @time() {
                  %v = call i32 @llvm.nvvm.read.ptx.sreg.clock()
                  ret i32 %v
                }
                define i32 @first(ptr %list) { %v = va_arg ptr %list, i32 ret i32 %v }";
    fs::write(folder.path().join("a.ll"), text).unwrap();
    let (found, notes) = outputs(&mut wavediff(folder.path(), CHECK, &["22", "a.ll"]), 3);
    assert_eq!(found, "");
    assert!(notes.contains("a.ll:1: @time") && notes.contains("a.ll:5: @first"), "{notes}");
}

#[test]
fn a_run_on_22_finds_no_misalignment() {
    let folder = folder();
    let run = "run --lane ptx --target sm_70 --llvm 22 --cases 150 --seed 1 --jobs 1 --json";
    let summary = objects(&mut wavediff(folder.path(), run, &[]), 0).pop().unwrap();
    assert!(summary["checked"].as_u64().unwrap() >= 140, "{summary}");
    let found = objects(&mut wavediff(folder.path(), "list --json", &[]), 0);
    assert!(found.iter().all(|finding| finding["kind"] != "misaligned"));
}

#[test]
fn what_ptxas_refuses_is_a_finding() {
    let folder = folder();
    let ptxas = folder.path().join("ptxas");
    let script = r#"#!/bin/sh
n=0
while read -r line; do
  n=$((n + 1))
  case $line in popc*) echo "ptxas in, line $n; error   : Arguments mismatch" >&2;; esac
done
exit 255"#;
    fs::write(&ptxas, script).unwrap();
    fs::set_permissions(&ptxas, fs::Permissions::from_mode(0o755)).unwrap();
    let text = "define i32 @f(i32 %a) { %r = call i32 @llvm.ctpop.i32(i32 %a)\n ret i32 %r }";
    fs::write(folder.path().join("a.ll"), text).unwrap();
    let mut check = wavediff(folder.path(), CHECK, &[llvm_bin("22").to_str().unwrap(), "a.ll"]);
    let found = objects(check.env("PATH", folder.path()), 1);
    assert_eq!(found[0]["signature"], "nvptx/compile-failure/ptxas:arguments-mismatch");
}

#[test]
fn code_that_is_right_once_ptxas_fuses_it_is_no_finding() {
    let folder = folder();
    // With a quotient between 3 and 4, only the rounding of `mul.f32` spoils this remainder.
    let text = "define float @f(i16 %a) {
                  %wide = zext i16 %a to i32
                  %bits = or i32 %wide, 1082130432
                  %x = bitcast i32 %bits to float
                  %r = frem float %x, 0x3FF19999A0000000
                  ret float %r }";
    fs::write(folder.path().join("a.ll"), text).unwrap();
    assert_eq!(outputs(&mut wavediff(folder.path(), CHECK, &["19", "a.ll"]), 0).0, "");
}
