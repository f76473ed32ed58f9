//! The `exec` lane, on real LLVM and on one with planted faults.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::Value;

use crate::sim::FUNCTIONS;
use crate::{folder, llvm_bin, objects, outputs, wavediff};

/// A folder whose `bad` is LLVM 22 with the faults of `mocks/garbling-llvm-mc`.
fn with_bad_llvm() -> tempfile::TempDir {
    let (folder, real) = (folder(), llvm_bin("22"));
    let bad = folder.path().join("bad");
    fs::create_dir(&bad).unwrap();
    // By another process, since a script that we wrote can be busy while another test forks.
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/mocks/garbling-llvm-mc");
    outputs(assert_cmd::Command::new("cp").arg(script).arg(bad.join("llvm-mc")), 0);
    symlink(real.join("llvm-objdump"), bad.join("llvm-objdump")).unwrap();
    symlink(real, bad.join("real")).unwrap();
    folder
}

fn of_streams(objects: &[Value]) -> Vec<&Value> {
    objects.iter().filter(|object| object["lane"] == "exec").collect()
}

#[test]
fn real_llvm_lays_streams_out_as_we_do_and_its_other_faults_keep_their_signatures() {
    let folder = folder();
    let line = "run --llvm 22 --lane exec --seed 1 --cases 400 --jobs 1 --json \
                --target gfx600,gfx900,gfx1010,gfx1200";
    let printed = objects(&mut wavediff(folder.path(), line, &[]), 0);
    let (summary, findings) = printed.split_last().unwrap();
    assert_eq!(of_streams(findings), Vec::<&Value>::new());
    assert!(summary["checked"].as_u64().unwrap() > 4000, "{summary}");
    assert!(!findings.is_empty());
    for finding in findings.iter().take(2) {
        let [target, mattr, mode, input] =
            ["target", "mattr", "mode", "input"].map(|key| finding[key].as_str().unwrap());
        let line = format!("check --llvm 22 --json --target {target} --mattr={mattr} --{mode}");
        let alone = objects(&mut wavediff(folder.path(), &line, &[input]), 1);
        assert_eq!(alone[0]["signature"], finding["signature"]);
    }
}

#[test]
fn a_garbled_branch_offset_is_one_small_finding_with_a_test() {
    let folder = with_bad_llvm();
    let line = "run --llvm bad --lane exec --target gfx900 --seed 1 --cases 30 --jobs 1 --json";
    let printed = objects(&mut wavediff(folder.path(), line, &[]), 0);
    let [finding] = of_streams(&printed)[..] else { panic!("{printed:?}") };
    assert_eq!(finding["signature"], "assembler/wrong-result/branch-offset");
    assert_eq!([&finding["blame"], &finding["evidence"]], ["llvm", "simulator"]);
    let input = finding["input"].as_str().unwrap();
    assert!(input.contains("s_cbranch_execz") && input.lines().count() <= 4, "{input}");
    let id = finding["id"].as_str().unwrap();
    let emitted =
        objects(&mut wavediff(folder.path(), "emit --llvm 19,bad --out t --json", &[id]), 0);
    let status = emitted[0]["status"].as_str().unwrap();
    assert!(
        status.starts_with("Fails on LLVM 22") && status.contains("Passes on LLVM 19"),
        "{status}"
    );
}

#[test]
fn a_crash_is_traced_to_its_stream_and_the_others_are_still_judged() {
    let folder = with_bad_llvm();
    fs::write(folder.path().join("bad/crashes"), "").unwrap();
    let text = format!("{FUNCTIONS}.type third,@function\nthird:\ns_nop 1\n.p2align 6\ns_endpgm\n");
    fs::write(folder.path().join("a.s"), text).unwrap();
    let line = "check --llvm bad --target gfx1030 --json a.s";
    let printed = objects(&mut wavediff(folder.path(), line, &[]), 1);
    let printed = of_streams(&printed);
    let signatures: Vec<&Value> = printed.iter().map(|finding| &finding["signature"]).collect();
    assert_eq!(signatures, ["assembler/wrong-result/branch-offset", "assembler/crash/alignment"]);
    assert_eq!(printed[1]["input"], ".p2align 6\n");
}

#[test]
fn check_finds_nothing_in_correct_code_and_says_once_what_it_cannot_lay_out() {
    let folder = folder();
    let check = |text: &str| {
        fs::write(folder.path().join("a.s"), text).unwrap();
        outputs(&mut wavediff(folder.path(), "check --llvm 22 --target gfx1030 a.s", &[]), 0)
    };
    let (printed, notes) = check(FUNCTIONS);
    assert!(printed.is_empty() && notes.ends_with("0 with a finding, 0 not judged\n"), "{notes}");
    let (printed, notes) = check("start:\n.include \"missing.s\"\n.rept 2\ns_nop 0\n.endr\n");
    assert_eq!((&*printed, notes.matches("a.s:2:").count()), ("", 1), "{notes}");
    assert!(notes.contains("a.s:2: not judged: the directive '.include'"), "{notes}");
}
