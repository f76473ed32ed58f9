//! `wavediff sim`.

use std::fs;
use std::path::Path;

use crate::{folder, llvm_bin, objects, outputs, wavediff};

/// Sums the numbers up to v0 in each lane, with what a compiler writes around a function.
pub const FUNCTIONS: &str = r#"
	.amdgcn_target "amdgcn-amd-amdhsa--gfx1030"
	.text
	.globl	sum ; -- Begin function
	.p2align	2
	.type	sum,@function
sum:
	s_mov_b32 s4, exec_lo
	v_mov_b32_e32 v1, 0
.LBB0_1:
	v_cmpx_ne_u32_e32 0, v0
	s_cbranch_execz .LBB0_2
	v_add_nc_u32_e32 v1, v1, v0
	v_add_nc_u32_e32 v0, -1, v0
	s_branch .LBB0_1
.LBB0_2:
	s_mov_b32 exec_lo, s4
	s_setpc_b64 s[30:31]
.Lfunc_end0:
	.size	sum, .Lfunc_end0-sum
	.set sum.num_vgpr, max(2, 1)
	.section	.rodata,"a",@progbits
	.asciz "data"
	.text
	.type	outside,@function
outside:
	s_getpc_b64 s[2:3]
	s_add_u32 s2, s2, table@gotpcrel32@lo+4
	s_endpgm
"#;

#[track_caller]
fn sim(folder: &Path, text: &str, options: &str, status: i32) -> (String, String) {
    fs::write(folder.join("a.s"), text).unwrap();
    outputs(&mut wavediff(folder, format!("sim a.s --target {options}").trim(), &[]), status)
}

#[test]
fn a_function_runs_alike_from_text_from_a_windows_file_and_from_an_object() {
    let folder = folder();
    let windows = format!("\u{feff}{}", FUNCTIONS.replace('\n', "\r\n"));
    fs::write(folder.path().join("a.s"), FUNCTIONS).unwrap();
    fs::write(folder.path().join("b.s"), windows).unwrap();
    let arguments = "-triple=amdgcn-amd-amdhsa -mcpu=gfx1030 -filetype=obj a.s -o a.o";
    let mut llvm_mc = assert_cmd::Command::new(llvm_bin("22").join("llvm-mc"));
    outputs(llvm_mc.current_dir(&folder).args(arguments.split(' ')), 0);
    let sums: Vec<u32> = (0..32).map(|n| n * (n + 1) / 2).collect();
    for file in ["a.s", "b.s", "a.o"] {
        let sim = |rest: &str| {
            wavediff(folder.path(), &format!("sim --target gfx1030 {file} {rest}"), &[])
        };
        let ended = objects(&mut sim("--symbol sum --set v0=lane --json"), 0);
        assert_eq!(ended[0]["registers"]["v1"], serde_json::json!(sums), "{file}");
        assert!(outputs(&mut sim("--json"), 2).1.contains(r#"--symbol: ["sum", "outside"]"#));
        assert!(outputs(&mut sim("--symbol=outside"), 2).1.contains("until 'table"), "{file}");
    }
}

#[test]
fn values_are_read_as_people_type_them() {
    let folder = folder();
    for (set, copy, expected) in [
        ("s0=-2", "s_mov_b32 s9, s0", "s9 = 0xfffffffe"),
        ("S0=0XAB", "s_mov_b32 s9, s0", "s9 = 0x000000ab"),
        ("s0=1.5", "s_mov_b32 s9, s0", "s9 = 0x3fc00000"),
        ("s0=1.5h", "s_mov_b32 s9, s0", "s9 = 0x00003e00"),
        ("s0=-inf", "s_mov_b32 s9, s0", "s9 = 0xff800000"),
        ("s[0:1]=1.5", "s_mov_b32 s9, s1", "s9 = 0x3ff80000"),
        ("s[0:3]=1,2,3,4", "s_mov_b32 s9, s2", "s9 = 0x00000003"),
        ("exec=0x500000000", "s_mov_b32 s9, exec_hi", "s9 = 0x00000005"),
        ("scc=1", "s_cselect_b32 s9, 7, 0", "s9 = 0x00000007"),
        ("v0=4*lane+1", "v_readlane_b32 s9, v0, 3", "s9 = 0x0000000d"),
        ("v0=[5,6,7]", "v_readlane_b32 s9, v0, 4", "s9 = 0x00000006"),
    ] {
        let printed = sim(folder.path(), copy, &format!("gfx900 --set {set}"), 0).0;
        assert_eq!(printed.trim(), expected, "{set}");
    }
    for set in ["s0=0x100000000", "s0=lane", "s0=1,2", "scc=2", "s999=1", "v0", "v[1:0]=1"] {
        let message = sim(folder.path(), "s_nop 0", &format!("gfx900 --set {set}"), 2).1;
        assert!(message.contains(&format!("--set {set}: ")), "{message}");
    }
}

#[test]
fn a_trace_shows_each_step_and_then_the_memory_that_changed() {
    let text = "s_load_dword s2, s[0:1], 4\nv_mov_b32 v1, s2\nglobal_store_dword v0, v1, s[0:1]";
    let options = "gfx900 --set s0=0x1000 --memory 0x1000=1,9 --trace";
    let printed = sim(folder().path(), text, options, 0).0;
    let lines: Vec<&str> = printed.lines().collect();
    assert!(lines[1].contains("v_mov_b32_e32 v1, s2") && lines[1].ends_with("v1 = 0x00000009"));
    assert_eq!(lines.last(), Some(&"global[0x1000] = 0x00000009"));
}

#[test]
fn what_cannot_run_is_named_with_its_line() {
    let folder = folder();
    for (text, message) in [
        ("s_nop 0\nexp mrt0 v0, v0, v0, v0", "a.s:2: cannot run 'exp mrt0"),
        ("s_nop 0\nagain: s_branch again", "a.s:2: still running after 50 instructions"),
        ("s_load_dword s2, s[0:1], 0", "global address 0x0 is not mapped"),
        ("\ns_branch nowhere", "a.s:2: the label 'nowhere' is not defined"),
        (".include \"b.s\"", "a.s:1: the directive '.include' is not supported"),
        ("s_nop 0\n.space 1<<40", "a.s:2: the code is larger than 16 MiB"),
    ] {
        let (printed, error) = sim(folder.path(), text, "gfx900 --max-steps 50", 2);
        assert!(printed.is_empty() && error.contains(message), "{text}: {error}");
    }
}

/// Writes a code object of one kernel, which adds a number and its work-item's place in the grid to
/// each word of a buffer.
fn compile_kernel(folder: &Path, options: &str) {
    let text = "define amdgpu_kernel void @_Z3addPii(ptr addrspace(1) %p, i32 %n) {
        %g = call i32 @llvm.amdgcn.workgroup.id.x()
        %x = call i32 @llvm.amdgcn.workitem.id.x()
        %first = mul i32 %g, 100
        %i = add i32 %first, %x
        %q = getelementptr i32, ptr addrspace(1) %p, i32 %i
        %v = add i32 %i, %n
        %old = atomicrmw add ptr addrspace(1) %q, i32 %v monotonic
        ret void
    }";
    let mut llc = assert_cmd::Command::new(llvm_bin("22").join("llc"));
    llc.args(
        "-mtriple=amdgcn-amd-amdhsa -filetype=obj -o k.o".split(' ').chain(options.split(' ')),
    );
    outputs(llc.current_dir(folder).write_stdin(text), 0);
}

#[test]
fn a_kernel_runs_over_its_grid_on_the_chip_and_wave_size_that_its_object_names() {
    let folder = folder();
    for options in ["-mcpu=gfx90a", "-mcpu=gfx1100", "-mcpu=gfx1200 -mattr=+wavefrontsize64"] {
        compile_kernel(folder.path(), options);
        let line =
            "sim k.o --kernel add --grid 250 --workgroup 100 --arg buffer+1000 --arg 7 --json";
        let ended = objects(&mut wavediff(folder.path(), line, &[]), 0);
        let words = ended[0]["memory"].as_array().unwrap().iter().map(|word| &word["value"]);
        assert!(words.map(|value| value.as_u64().unwrap()).eq(7..257), "{options}");
    }
}

#[test]
fn options_that_contradict_the_file_are_refused() {
    let folder = folder();
    compile_kernel(folder.path(), "-mcpu=gfx1010 -mattr=+xnack");
    fs::write(folder.path().join("a.s"), FUNCTIONS).unwrap();
    fs::write(folder.path().join("b.s"), "s_nop 0").unwrap();
    for (line, message) in [
        ("k.o --target gfx900", "k.o is for gfx1010:xnack+, not gfx900"),
        ("k.o --target gfx1010:xnack-", "k.o is for gfx1010:xnack+, not gfx1010:xnack-"),
        ("k.o --mattr +wavefrontsize64", "waves of 32 lanes"),
        ("a.s --target gfx1100", "a.s is for gfx1030, not gfx1100"),
        ("b.s", "give --target"),
        ("a.s --kernel sum", "assemble it first"),
        ("k.o --kernel sub", "_Z3addPii"),
        ("k.o --kernel add --arg 1", "the kernel has 2 arguments, and --arg gives 1"),
        ("k.o --kernel add --arg 1 --arg buffer+4", "4 bytes here, which is no pointer"),
        ("k.o --kernel add --arg 1 --arg 2 --workgroup 64,64", "at most 1024 work-items"),
        ("k.o --kernel add --arg buffer+4 --arg 2", "global address 0x100000004 is not mapped"),
    ] {
        let error = outputs(&mut wavediff(folder.path(), &format!("sim {line}"), &[]), 2).1;
        assert!(error.contains(message), "{line}: {error}");
    }
    outputs(&mut wavediff(folder.path(), "sim a.s --symbol sum", &[]), 0);
}
