//! The static checker in `check` and the lanes, from a file or a run to a test.

use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::{folder, lit, objects, outputs, wavediff};

const REPORTED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../corpus/known-bugs/reported");

fn is_static(finding: &Value) -> bool {
    finding["kind"] == "missing-wait" || finding["kind"] == "hazard"
}

#[test]
fn reported_waits_and_hazards_are_flagged_on_their_bad_releases_only() {
    let mut tried = 0;
    for entry in fs::read_dir(REPORTED).unwrap() {
        let path = entry.unwrap().path();
        let text = fs::read_to_string(&path).unwrap();
        let header = |key| text.lines().find_map(|line| line.strip_prefix(key)).unwrap().trim();
        if !["missing-wait", "hazard"].contains(&header("; kind:")) {
            continue;
        }
        for release in ["19", "22"] {
            let is_bad = header("; bad:").contains(release);
            let line = format!("check --json --llvm {release} --target {}", header("; target:"));
            let mut check = wavediff(Path::new(REPORTED), &line, &[path.to_str().unwrap()]);
            // A function that cannot be run is never a pass.
            let is_run = !text.contains("llvm.amdgcn.");
            let found = objects(
                &mut check,
                if is_bad {
                    1
                } else if is_run {
                    0
                } else {
                    3
                },
            );
            let has_kind = found.iter().any(|finding| finding["kind"] == header("; kind:"));
            assert!(has_kind == is_bad && found.iter().all(is_static), "{path:?}: {found:?}");
            tried += 1;
        }
    }
    assert!(tried >= 16);
}

#[test]
fn the_test_of_a_finding_asks_for_the_wait_between_producer_and_consumer() {
    let folder = folder();
    let file = format!("{REPORTED}/wait-msaa-load-overwrite.ll");
    let mut check =
        wavediff(folder.path(), "check --json --llvm 19 --target gfx1100 --db a.db", &[&file]);
    let [finding] = &objects(&mut check, 1)[..] else { panic!() };
    assert_eq!(finding["signature"], "si-insert-waitcnts/missing-wait/msaa-load-order");
    assert_eq!(finding["evidence"], "erratum");
    outputs(&mut wavediff(folder.path(), "emit --db a.db --llvm 19,22 --out tests", &[]), 0);
    let tests = folder.path().join("tests");
    assert_eq!((lit(&tests, "19", 1).len(), lit(&tests, "22", 1).len()), (0, 1));
    let mut files = fs::read_dir(tests).unwrap().map(|entry| entry.unwrap().path());
    let test = files.find(|path| path.extension() == Some("ll".as_ref())).unwrap();
    let checks = "; CHECK: image_msaa_load\n; CHECK-NOT: image_load\n\
                  ; CHECK: s_waitcnt{{.*}} vmcnt(0)\n; CHECK: image_load\n";
    let test = fs::read_to_string(test).unwrap();
    assert!(test.contains(checks), "{test}");
}

#[test]
fn a_pass_that_inserts_nothing_is_blamed_and_its_input_is_reduced() {
    let folder = folder();
    let text = "name: f\nbody: |\n  bb.0:
    $vgpr5 = V_NOT_B32_e32 $vgpr4, implicit $exec
    DS_WRITE_B32_gfx9 $vgpr0, $vgpr1, 0, 0, implicit $exec
    S_BRANCH %bb.1
  bb.1:
    FLAT_STORE_DWORD $vgpr2_vgpr3, $vgpr1, 0, 0, implicit $exec, implicit $flat_scr
    S_ENDPGM 0\n";
    fs::write(folder.path().join("a.mir"), text).unwrap();
    let run = |line: &str, status| objects(&mut wavediff(folder.path(), line, &[]), status);
    assert!(run("check --json --llvm 22 --target gfx1010 a.mir", 0).is_empty());
    let [finding] = &run("check --json --llvm 19 --target gfx1010 --db a.db a.mir", 1)[..] else {
        panic!()
    };
    assert_eq!(finding["signature"], "post-RA-hazard-rec/hazard/lds-branch-vmem");
    assert!(!finding["input"].as_str().unwrap().contains("V_NOT_B32"), "{finding}");
    outputs(&mut wavediff(folder.path(), "emit --db a.db --llvm 19,22 --out tests", &[]), 0);
    let tests = folder.path().join("tests");
    assert_eq!((lit(&tests, "19", 1).len(), lit(&tests, "22", 1).len()), (0, 1));
}

#[test]
fn a_known_violation_hides_no_other_and_assembly_is_its_authors_matter() {
    let folder = folder();
    let text = r#"
      declare i1 @llvm.amdgcn.s.barrier.signal.isfirst(i32)
      define amdgpu_cs float @both(i32 inreg %k, i32 inreg %m, i32 %x) {
        %a = mul i32 %x, %k
        %n = add i32 %k, %m
        %b = mul i32 %a, %n
        %first = call i1 @llvm.amdgcn.s.barrier.signal.isfirst(i32 -1)
        %v = select i1 %first, i32 21, i32 34
        %c = xor i32 %b, %v
        %r = bitcast i32 %c to float
        ret float %r
      }
      define i32 @own(ptr addrspace(1) %p) {
        %v = call i32 asm sideeffect "global_load_b32 $0, $1, off", "=v,v"(ptr addrspace(1) %p)
        %r = add i32 %v, 1
        ret i32 %r
      }"#;
    fs::write(folder.path().join("a.ll"), text).unwrap();
    let mut check = wavediff(folder.path(), "check --json --llvm 19 --target gfx1200 a.ll", &[]);
    let found = objects(&mut check, 1);
    let has = |rule| found.iter().any(|each| each["signature"].as_str().unwrap().contains(rule));
    assert!(
        has("barrier-scc") && has("salu-write-then-read") && !has("read-in-flight"),
        "{found:?}"
    );
}
