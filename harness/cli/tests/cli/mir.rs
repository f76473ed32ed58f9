//! The `mir` lane, from a file or a run to a test.

use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::{folder, lit, objects, outputs, wavediff};

/// Without an IR section.
fn function(name: &str, instructions: &str) -> String {
    format!(
        "---\nname: {name}\ntracksRegLiveness: true\nbody: |\n  bb.0:
    liveins: $vgpr0, $vgpr1
    %a:vgpr_32 = COPY $vgpr0
    %b:vgpr_32 = COPY $vgpr1
    {instructions}\n...\n"
    )
}

/// `si-peephole-sdwa` extends the byte's sign to 32 bits.
const SIGNED_BYTE: &str = "%top:vgpr_32 = V_ASHRREV_I16_e64 8, %b, implicit $exec
    %other:vgpr_32 = V_NOT_B32_e64 %a, implicit $exec
    %r:vgpr_32 = V_ADD_U32_e64 %other, %top, 0, implicit $exec
    S_ENDPGM 0, implicit %r";

/// The same alone, as a whole file.
pub const SIGNED_BYTE_FUNCTION: &str = "---\nname: f\ntracksRegLiveness: true\nbody: |\n  bb.0:
    liveins: $vgpr0
    %a:vgpr_32 = COPY $vgpr0
    %top:vgpr_32 = V_ASHRREV_I16_e64 8, %a, implicit $exec
    %r:vgpr_32 = V_ADD_U32_e64 %a, %top, 0, implicit $exec
    S_ENDPGM 0, implicit %r\n...\n";

/// In LLVM 22, `peephole-opt` puts the constant into a move that has room for half of it.
const WIDE_CONSTANT: &str = "%wide:sreg_64 = S_MOV_B64_IMM_PSEUDO 9218868437227405312
    %copy:sreg_64 = COPY %wide
    %r:vreg_64 = V_LSHRREV_B64_e64 %a, %copy, implicit $exec
    $vgpr0 = COPY %r.sub1
    SI_RETURN implicit $vgpr0";

fn check(folder: &Path, options: &str, text: &str, status: i32) -> (Vec<Value>, String) {
    fs::write(folder.join("a.mir"), text).unwrap();
    let line = format!("check --json --target gfx900 a.mir {options}");
    let (found, notes) = outputs(&mut wavediff(folder, &line, &[]), status);
    (found.lines().map(|line| serde_json::from_str(line).unwrap()).collect(), notes)
}

#[test]
fn a_faulty_pass_is_named_and_its_input_gives_the_same_signature() {
    let folder = folder();
    let right = function("right", &SIGNED_BYTE.replace("ASHRREV_I16", "LSHRREV_B16"));
    let text = format!("\u{feff}{right}{}", function("wrong", SIGNED_BYTE)).replace('\n', "\r\n");
    let (found, _) = check(folder.path(), "--llvm 22", &text, 1);
    let [finding] = &found[..] else { panic!("{found:?}") };
    assert_eq!(finding["signature"], "si-peephole-sdwa/wrong-result/v_ashrrev_i16");
    assert!(finding["place"].as_str().unwrap().ends_with("wrong"));
    let input = finding["input"].as_str().unwrap();
    assert!(!input.contains("V_NOT_B32"), "{input}");
    assert_eq!(check(folder.path(), "--llvm 19", input, 1).0[0]["id"], finding["id"]);
}

#[test]
fn tests_fail_on_bad_releases_and_pass_on_good_ones_without_naming_the_pass_again() {
    let folder = folder();
    let text = function("a", WIDE_CONSTANT) + &function("b", SIGNED_BYTE);
    let options = "--llvm 22 --db a.db --pass peephole-opt,si-peephole-sdwa";
    let (found, _) = check(folder.path(), options, &text, 1);
    assert_eq!(found[0]["signature"], "peephole-opt/wrong-result/s_mov_b64_imm_pseudo");
    outputs(&mut wavediff(folder.path(), "emit --db a.db --llvm 19,22 --out tests", &[]), 0);
    let tests = folder.path().join("tests");
    assert!(lit(&tests, "22", 2).is_empty());
    let passing = Vec::from_iter(lit(&tests, "19", 2));
    assert!(passing.len() == 1 && passing[0].contains("peephole-opt-s-mov-b64-imm-pseudo.mir"));
    let files = fs::read_dir(tests).unwrap().map(|entry| entry.unwrap().path());
    for file in files.filter(|path| path.extension() == Some("mir".as_ref())) {
        let test = fs::read_to_string(file).unwrap();
        assert!(
            test.contains("-run-pass=") && test.contains(":%[0-9]+]]") && !test.contains("# pass:"),
            "{test}"
        );
    }
}

#[test]
fn spills_and_illegal_input_are_no_findings() {
    let text = include_str!("../../../../corpus/known-bugs/mir/sgpr-copies.mir");
    let (_, notes) = check(folder().path(), "--llvm 22", text, 0);
    assert_eq!(notes.lines().count(), 2, "{notes}");
    assert!(
        notes.contains("a.mir:7: f: not judged in full: it cannot run without si-fix-sgpr-copies")
    );
}

#[test]
fn assembly_in_a_file_never_reaches_llc() {
    let folder = folder();
    let inline = function("a", "INLINEASM &\".include 'x'\", 1\n    S_ENDPGM 0");
    assert!(check(folder.path(), "--llvm 22", &inline, 3).1.contains("inline assembly is refused"));
    let module =
        format!("--- |\n  module asm \".incbin 'x'\"\n...\n{}", function("a", WIDE_CONSTANT));
    assert!(check(folder.path(), "--llvm 22", &module, 2).1.contains("a.mir:2: `module asm`"));
}

#[test]
fn an_unknown_pass_or_opcode_is_an_error() {
    let (folder, text) = (folder(), function("a", WIDE_CONSTANT));
    for pass in ["no-such-pass", "sink", "a;b"] {
        let (_, message) = check(folder.path(), &format!("--llvm 22 --pass {pass}"), &text, 2);
        assert!(message.contains(&format!("has no machine pass '{pass}'")), "{message}");
    }
    let (_, message) = check(folder.path(), "--llvm 22", &text.replace("V_LSHRREV", "V_NO"), 2);
    assert!(message.contains("a.mir:2: a") && message.contains("V_NO_B64"), "{message}");
}

#[test]
fn a_run_counts_what_a_named_pass_changes() {
    let run = "run --lane mir --target gfx900 --llvm 19 --cases 40 --seed 1 --jobs 1 --json --pass";
    let summary = objects(&mut wavediff(folder().path(), run, &["machine-cse"]), 0).pop().unwrap();
    assert!(summary["checked"].as_u64().unwrap() >= 36, "{summary}");
    assert!(summary["counts"]["changed by machine-cse"].as_u64().unwrap() > 0, "{summary}");
}
