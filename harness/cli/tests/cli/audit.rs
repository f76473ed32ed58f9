//! `wavediff audit`.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::{folder, llvm_bin, objects, outputs, wavediff};

const PROGRAM: &str = r#"
@table = external addrspace(1) global [4 x i32]
declare i32 @outside(i32)
declare i32 @llvm.amdgcn.workitem.id.x()

define amdgpu_kernel void @kernel(ptr addrspace(1) %p, i32 %n) {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %q = getelementptr i32, ptr addrspace(1) %p, i32 %id
  %v = load i32, ptr addrspace(1) %q
  %c = icmp ult i32 %v, %n
  br i1 %c, label %call, label %done
call:
  %r = call i32 @outside(i32 %v)
  store i32 %r, ptr addrspace(1) @table
  br label %done
done:
  ret void
}

@note = constant [3 x i8] c"/*\00"

define void @"odd-name;"() {
  call void @"odd-name;"()
  ret void
}

define i16 @callable(ptr addrspace(1) %p, i16 %a) {
  %v = load i16, ptr addrspace(1) %p
  %r = mul i16 %v, %a
  ret i16 %r
}
"#;

const UNWAITED: &str = "
entry:
  global_load_dword v0, v[2:3], off
  s_cbranch_scc0 skip
  s_waitcnt vmcnt(0)
skip:
  v_mov_b32 v1, v0
  s_endpgm
";

fn tool(folder: &Path, release: &str, line: &str) {
    let (name, arguments) = line.split_once(' ').unwrap();
    let mut command = assert_cmd::Command::new(llvm_bin(release).join(name));
    outputs(command.current_dir(folder).args(arguments.split(' ')), 0);
}

#[track_caller]
fn audit(folder: &Path, arguments: &str, status: i32) -> Vec<Value> {
    objects(&mut wavediff(folder, &format!("audit --json {arguments}"), &[]), status)
}

#[test]
fn compiled_code_is_clean_and_text_and_object_miss_the_same_waits() {
    let folder = folder();
    let folder = folder.path();
    fs::write(folder.join("a.ll"), PROGRAM).unwrap();
    for (release, triple, chip) in [
        ("19", "amdgcn--", "tahiti"),
        ("22", "amdgcn-amd-amdhsa", "gfx942"),
        ("19", "amdgcn-amd-amdhsa", "gfx1100"),
        ("22", "amdgcn-amd-amdpal", "gfx1030 -mattr=+wavefrontsize64"),
        ("22", "amdgcn-amd-amdhsa", "gfx1200"),
    ] {
        tool(folder, release, &format!("llc -mtriple={triple} -mcpu={chip} a.ll"));
        assert!(audit(folder, "a.s", 0).is_empty(), "{chip}");
        let text = fs::read_to_string(folder.join("a.s")).unwrap();
        let waits = |line: &&str| line.contains("vmcnt") || line.contains("s_wait_loadcnt");
        let lines: Vec<&str> = text.lines().filter(|line| !waits(line)).collect();
        fs::write(folder.join("a.s"), lines.join("\n")).unwrap();
        fs::write(folder.join("b.s"), format!("\u{feff}{}", lines.join("\r\n"))).unwrap();
        let assemble = format!("llvm-mc -triple={triple} -mcpu={chip} -filetype=obj a.s -o a.o");
        tool(folder, release, &assemble);
        let found = ["a.s", "b.s", "a.o"].map(|file| {
            let keys = |d: &Value| json!([d["function"], d["offset"], d["kind"], d["fix"]]);
            audit(folder, file, 1).iter().map(keys).collect::<Vec<_>>()
        });
        assert!(found[0] == found[1] && found[0] == found[2], "{chip}: {found:?}");
        for function in ["kernel", "odd-name;", "callable"] {
            assert!(found[0].iter().any(|d| d[0] == function && d[2] == "missing-wait"), "{chip}");
        }
    }
}

#[test]
fn a_diagnostic_shows_producer_path_consumer_rule_and_wait() {
    let folder = folder();
    fs::write(folder.path().join("a.s"), UNWAITED).unwrap();
    let (text, _) = outputs(&mut wavediff(folder.path(), "audit --target gfx900 a.s", &[]), 1);
    let expected = "a.s:7: missing-wait in entry (gfx900): reads v0 before it has been written
  producer  +0x0, line 3: global_load_dword v0, v[2:3], off
  path      +0x10
  consumer  +0x10, line 7: v_mov_b32_e32 v1, v0
  fix       s_waitcnt vmcnt(0)
  rule      read-in-flight (manual): Vega ISA 4.4";
    assert!(text.starts_with(expected), "{text}");
}

#[test]
fn every_entry_of_a_bundle_is_checked_or_named() {
    let folder = folder();
    let folder = folder.path();
    fs::write(folder.join("a.s"), UNWAITED).unwrap();
    let mut entries = vec![("host-x86_64-unknown-linux--".to_string(), Vec::new())];
    for chip in ["gfx90a", "gfx1030"] {
        let triple = "amdgcn-amd-amdhsa";
        tool(
            folder,
            "22",
            &format!("llvm-mc -triple={triple} -mcpu={chip} -filetype=obj a.s -o o"),
        );
        entries.push((format!("hipv4-{triple}--{chip}"), fs::read(folder.join("o")).unwrap()));
    }
    entries.push(("hip-amdgcn-amd-amdhsa--gfx1100".into(), b"BC\xc0\xde".to_vec()));
    let mut bundle = [&b"__CLANG_OFFLOAD_BUNDLE__"[..], &4u64.to_le_bytes()].concat();
    for (index, (id, bytes)) in entries.iter().enumerate() {
        let numbers = [4096 * (index + 1), bytes.len(), id.len()];
        bundle.extend(numbers.iter().flat_map(|&number| (number as u64).to_le_bytes()));
        bundle.extend(id.bytes());
    }
    for (index, (_, bytes)) in entries.iter().enumerate() {
        bundle.resize(4096 * (index + 1), 0);
        bundle.extend(bytes);
    }
    fs::write(folder.join("bundle"), bundle).unwrap();
    fs::write(folder.join("host.s"), ".section .hip_fatbin,\"a\"\n.incbin \"bundle\"\n").unwrap();
    tool(folder, "22", "llvm-mc -triple=x86_64-linux -filetype=obj host.s -o host.o");
    let targets = |arguments, status| {
        Vec::from_iter(audit(folder, arguments, status).iter().map(|d| d["target"].clone()))
    };
    assert_eq!(targets("bundle", 1), ["gfx90a", "gfx1030"]);
    assert_eq!(targets("host.o --target gfx1030", 1), ["gfx1030"]);
    let notes = |line| outputs(&mut wavediff(folder, line, &[]), 3).1;
    assert!(notes("audit host.o --target gfx1100").contains("gfx1100 is not machine code"));
    assert!(notes("audit host.o --target gfx900").contains("holds no code for gfx900"));
}

#[test]
fn what_is_illegal_unreadable_or_unchecked_has_its_own_status() {
    let folder = folder();
    for (chip, text, status, expected) in [
        ("gfx900", "v_add_f32 v0, s0, s1\ns_endpgm", 1, "a.s:2: invalid-code"),
        ("gfx900", "k: v_wmma_f32_16x16x16_f16 v[0:7]", 1, "unknown-opcode"),
        ("gfx900", ".long 0xffffffff", 1, "undecodable"),
        ("gfx900", "s_nop 0\nv_mov_b32 v0, )", 2, "a.s:3: "),
        ("gfx900", "some prose", 2, "a.s:2: "),
        ("gfx900", ".include \"b.s\"", 2, "'.include' is not supported"),
        ("", "s_endpgm", 2, "give --target"),
        ("gfx900", "", 3, "holds no code"),
        ("gfx1250", "s_endpgm", 3, "no table for gfx1250"),
        ("gfx900", ".type f,@function\nf: s_setpc_b64 s[0:1]\nv_nop", 3, "jump at +0x0"),
        ("gfx1030", "v_cmp_eq_u32 vcc, v0, v1\nv_cmp_eq_u32 vcc_lo, v0, v1", 0, "instructions: 2"),
    ] {
        let text = format!(".amdgcn_target \"amdgcn-amd-amdhsa--{chip}\"\n{text}\n");
        fs::write(folder.path().join("a.s"), &text).unwrap();
        let (out, notes) = outputs(&mut wavediff(folder.path(), "audit a.s", &[]), status);
        assert!(format!("{out}{notes}").contains(expected), "{text}{out}{notes}");
    }
    fs::write(folder.path().join("a.s"), UNWAITED).unwrap();
    assert_eq!(audit(folder.path(), "--target gfx900 missing.s a.s", 2).len(), 1);
}
