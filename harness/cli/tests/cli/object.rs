//! The `object` lane, on real LLVM and on one with planted faults.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use assert_cmd::Command;

use crate::{folder, llvm_bin, objects, outputs, wavediff};

const RIGHT: &str = "\
.set early, 5
kernel:
s_mov_b32 s0, outside@rel32@hi+12
s_mov_b32 s1, end-kernel
s_cbranch_scc0 end
v_mov_b32 v7, early
end: s_endpgm
.size kernel, .-kernel
.data
.ascii \"a;b\"
.balign 8, 0x55
.quad max(late, 3)*2, kernel+4
.short .amdgcn.next_free_vgpr
.rodata
.p2align 6
.amdhsa_kernel kernel
.amdhsa_next_free_vgpr alignto(late, 8)
.amdhsa_next_free_sgpr 8
.amdhsa_user_sgpr_dispatch_ptr 1
.amdhsa_float_round_mode_32 2
.end_amdhsa_kernel
.set late, 21
";

const IR: &str = r#"
@number = addrspace(1) global i32 1
@text = addrspace(4) constant [3 x i8] c"a;\00"
declare void @callee()
define amdgpu_kernel void @k(ptr addrspace(1) %p) {
  call void @callee()
  %v = load i32, ptr addrspace(1) @number
  store i32 %v, ptr addrspace(1) %p
  ret void
}
"#;

fn signatures(folder: &Path, line: &str, status: i32) -> Vec<String> {
    let printed = objects(&mut wavediff(folder, line, &["--json"]), status);
    let of_objects = printed.iter().filter(|finding| finding["lane"] == "object");
    of_objects.map(|finding| finding["signature"].as_str().unwrap().into()).collect()
}

#[test]
fn each_part_of_an_object_is_compared() {
    let (folder, real) = (folder(), llvm_bin("22"));
    let bad = folder.path().join("bad");
    fs::create_dir(&bad).unwrap();
    // By another process, since a script that we wrote can be busy while another test forks.
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/mocks/editing-llvm-mc");
    outputs(Command::new("cp").arg(script).arg(bad.join("llvm-mc")), 0);
    symlink(real.join("llvm-objdump"), bad.join("llvm-objdump")).unwrap();
    symlink(real, bad.join("real")).unwrap();
    fs::write(folder.path().join("a.s"), RIGHT).unwrap();
    let (_, notes) =
        outputs(&mut wavediff(folder.path(), "check --llvm 22 --target gfx1100 a.s", &[]), 0);
    assert!(!notes.contains("as an object"), "{notes}");
    let faults = [
        (
            "s/outside@rel32@hi/outside@rel32@lo/",
            "literal:rel32_hi",
            "s_mov_b32 s0, outside@rel32@hi+12",
        ),
        ("s/max(/or(/", "data:later-constant", ".quad max(late, 3)\n.set late, 21"),
        ("s/0x55/0x56/", "padding", ".data\n.byte 1\n.balign 8, 0x55"),
        ("s/, .-kernel/, 1/", "symbol:size", "kernel:\ns_endpgm\n.size kernel, .-kernel"),
        ("s/_32 2/_32 1/", "amdhsa_float_round_mode_32", &RIGHT[RIGHT.find(".rodata").unwrap()..]),
    ];
    for (edit, cause, program) in faults {
        fs::write(bad.join("edit"), edit).unwrap();
        fs::write(folder.path().join("a.s"), program).unwrap();
        let found = signatures(folder.path(), "check --llvm bad --target gfx1100 a.s", 1);
        assert!(found.contains(&format!("assembler/wrong-encoding/{cause}")), "{edit}: {found:?}");
    }
}

#[test]
fn a_run_meets_bugs_of_descriptors_and_each_gets_a_test() {
    let folder = folder();
    let line = "run --llvm 22 --lane object --target gfx1100 --seed 1 --cases 80 --jobs 1 --json";
    let printed = objects(&mut wavediff(folder.path(), line, &[]), 0);
    for signature in [
        "assembler/accepts-invalid/amdhsa_next_free_vgpr:too-wide",
        "disassembler/roundtrip/amdhsa_user_sgpr_count",
    ] {
        let finding = printed.iter().find(|finding| finding["signature"] == signature);
        let id =
            finding.unwrap_or_else(|| panic!("{signature}: {printed:?}"))["id"].as_str().unwrap();
        let emitted =
            objects(&mut wavediff(folder.path(), "emit --llvm 22 --out t --json", &[id]), 0);
        assert!(
            emitted[0]["status"].as_str().unwrap().starts_with("Fails on LLVM 22"),
            "{emitted:?}"
        );
    }
}

#[test]
fn what_llc_writes_is_assembled_and_checked() {
    let folder = folder();
    let mut llc = Command::new(llvm_bin("22").join("llc"));
    let (listing, _) =
        outputs(llc.args(["-mtriple=amdgcn-amd-amdhsa", "-mcpu=gfx1100"]).write_stdin(IR), 0);
    fs::write(folder.path().join("a.s"), listing).unwrap();
    let (printed, _) = outputs(&mut wavediff(folder.path(), "asm a.s", &[]), 0);
    assert!(printed.contains("s_endpgm") && printed.contains(".end_amdgpu_metadata"), "{printed}");
    // llc asks for more user SGPRs than it enables, and llvm-objdump does not print their count.
    let found = signatures(folder.path(), "check --llvm 22 a.s", 1);
    assert_eq!(found, ["disassembler/roundtrip/amdhsa_user_sgpr_count"]);
}

#[test]
fn no_directive_that_reads_a_file_reaches_llvm() {
    let folder = folder();
    fs::write(folder.path().join("b.s"), ".byte 1\n").unwrap();
    let files = [
        ".incbin \"b.s\"\n",
        ".data\nlabel: .INCLUDE \"b.s\"\n",
        ".macro m x\n.inc\\x \"b.s\"\n.endm\nm lude\n",
        ".amdgpu_metadata\n.include \"b.s\"\n.end_amdgpu_metadata\n",
        ".fill 0x7fffffff, 4, 0\n",
    ];
    for text in files {
        fs::write(folder.path().join("a.s"), text).unwrap();
        let line = "check --llvm 22 --target gfx900 --verdicts a.s";
        let verdicts = objects(&mut wavediff(folder.path(), line, &[]), 3);
        let whole = verdicts.iter().find(|verdict| verdict["place"] == "a.s").unwrap();
        assert_eq!(whole["verdict"], "skipped", "{text}");
    }
}
