//! `check` says what it did not judge, and reads what people paste rightly or not at all.

use std::fs;
use std::path::Path;

use crate::desk::WRAPPED_OFFSET;
use crate::{folder, llvm_bin, objects, outputs, wavediff};

const CHECK: &str = "check --target gfx1030 --llvm 22";
const FUNCTION: &str = "define i32 @f(i32 %a) {\n  %b = add i32 %a, 1\n  ret i32 %b\n}\n";

/// Standard output and standard error.
#[track_caller]
fn check(folder: &Path, files: &[(&str, &[u8])], status: i32) -> (String, String) {
    files.iter().for_each(|(name, contents)| fs::write(folder.join(name), contents).unwrap());
    let names: Vec<&str> = files.iter().map(|(name, _)| *name).collect();
    outputs(&mut wavediff(folder, CHECK, &names), status)
}

#[test]
fn the_last_line_counts_every_verdict() {
    let text = format!("s_nop 0\ns_nop 1\nv_mov_b32 s1, v2\n{WRAPPED_OFFSET}\nhello world\n");
    let (_, notes) = check(folder().path(), &[("a.s", text.as_bytes())], 1);
    let counts = "2 agreed, 1 refused by both sides, 1 with a finding, 1 not judged\n";
    assert!(notes.ends_with(counts) && notes.contains("a.s:5: not judged"), "{notes}");
}

#[test]
fn an_input_in_which_nothing_is_judged_is_no_pass() {
    let folder = folder();
    let refused = "define void @f() {\n  call void asm \".long 0\", \"\"()\n  ret void\n}\n";
    for (files, cause) in [
        (&[("a.s", &b"Dear maintainer\nplease have a look\n"[..])][..], "a.s: nothing in it"),
        (&[("f.ir", FUNCTION.as_bytes())], "looks like LLVM IR"),
        (&[("a.ll", refused.as_bytes())], "a.ll: nothing in it"),
        (&[("ok.s", b"s_nop 0\n"), ("empty.hex", b"")], "empty.hex: nothing in it"),
    ] {
        let (_, notes) = check(folder.path(), files, 3);
        assert!(notes.contains(cause), "{notes}");
    }
    let (_, notes) = outputs(wavediff(folder.path(), CHECK, &["-"]).write_stdin(FUNCTION), 3);
    assert!(notes.contains("looks like LLVM IR"), "{notes}");
}

#[test]
fn symbols_are_resolved_and_macros_are_named() {
    let folder = folder();
    let load = WRAPPED_OFFSET.replace("4100", "N");
    for definition in ["N = 4100", ".set N, 4096 + 4", "M = 4000\n.equ N, M + 100"] {
        let text = format!("{definition}\n{load}\n");
        let (found, _) = check(folder.path(), &[("a.s", text.as_bytes())], 1);
        assert!(found.contains("offset:too-wide"), "{definition}: {found}");
    }
    let text = format!(".macro load N\n{}\n.endm\nload 4100\n", load.replace('N', "\\N"));
    let (_, notes) = check(folder.path(), &[("a.s", text.as_bytes())], 3);
    assert!(notes.contains("a.s:4: not judged: the macro 'load' is not expanded"), "{notes}");
}

#[test]
fn pasted_bytes_are_read_rightly_or_refused() {
    let folder = folder();
    let disassemble = |text: &[u8], status| {
        outputs(wavediff(folder.path(), "disasm --target gfx1030", &[]).write_stdin(text), status)
    };
    for text in [
        &b"0x7E000280"[..],
        b"000000001600: 7E000280",
        b"128 2 0 126",
        b"[128,2,0,126]",
        b"80 02 00 7e",
        b"0x80,0x02,0x00,0x7e # caf\xe9",
    ] {
        assert_eq!(disassemble(text, 0).0, "\tv_mov_b32_e32 v0, 0\n", "{}", text.escape_ascii());
    }
    assert!(disassemble(b"7E000280", 2).1.contains("write 0x7E000280 for the word"));
    assert!(disassemble(b"12,34,56,78", 2).1.contains("may be decimal or hex"));
    check(folder.path(), &[("a.s", b"s_nop 0 ; caf\xe9\n")], 0);
}

#[test]
fn the_bytes_in_a_listing_are_compared() {
    let folder = folder();
    for (comment, status) in [
        ("; encoding: [0x02,0x00,0x80,0xbf]", 0),
        ("; encoding: [0x03,0x00,0x80,0xbf]", 1),
        ("// 000000001600: BF800002", 0),
        ("// 000000001600: BF800003", 1),
    ] {
        check(folder.path(), &[("a.s", format!("\ts_nop 2 {comment}\n").as_bytes())], status);
    }
}

#[test]
fn a_file_names_its_own_chip() {
    let folder = folder();
    let call = |line: &str| wavediff(folder.path(), line, &[]);
    let text = ".amdgcn_target \"amdgcn-amd-amdhsa--gfx1100\"\nv_add_f32 v2, v0, v1\ns_endpgm\n";
    fs::write(folder.path().join("a.s"), text).unwrap();
    let arguments = "-triple=amdgcn-amd-amdhsa -mcpu=gfx1100 -filetype=obj a.s -o a.o";
    let mut llvm_mc = assert_cmd::Command::new(llvm_bin("22").join("llvm-mc"));
    outputs(llvm_mc.current_dir(&folder).args(arguments.split(' ')), 0);
    for file in ["a.s", "a.o"] {
        let ended = objects(&mut call(&format!("sim {file} --set v0=1.0 --set v1=2.0 --json")), 0);
        assert_eq!(ended[0]["registers"]["v2"][0], 3f32.to_bits(), "{file}");
        outputs(&mut call(&format!("check --llvm 22 {file}")), 0);
        let translate = if file == "a.s" { "asm" } else { "disasm" };
        assert!(outputs(&mut call(&format!("{translate} {file}")), 0).0.contains("v_add_f32"));
        for command in ["sim", "check --llvm 22", translate] {
            let (_, message) = outputs(&mut call(&format!("{command} {file} --target gfx900")), 2);
            assert!(message.contains("is for gfx1100"), "{command} {file}: {message}");
        }
    }
}

#[test]
fn a_target_id_names_a_chip() {
    let folder = folder();
    fs::write(folder.path().join("a.s"), "s_nop 0\ns_endpgm\n").unwrap();
    for command in ["check --llvm 22 a.s", "asm a.s", "sim a.s", "run --lane asm --cases 5"] {
        outputs(&mut wavediff(folder.path(), command, &["--target", "gfx90a:xnack+"]), 0);
    }
}
