use wavediff_sim::{Comparison, Counterexample, Location, Register, compare};

use crate::parse;

fn compared(target: &str, left: &str, right: &str) -> Comparison {
    compare(&parse(target, left), &parse(target, right))
}

fn counterexample(target: &str, left: &str, right: &str) -> Counterexample {
    match compared(target, left, right) {
        Comparison::Different(counterexample) => counterexample,
        other => panic!("{left} and {right}: {other:?}"),
    }
}

#[test]
fn equivalent_spellings_are_the_same() {
    for (left, right) in [
        ("v_add_nc_u32_e32 v9, v4, v6", "v_add_nc_u32_e64 v9, v6, v4"),
        ("v_sub_nc_u32 v9, v4, v6", "v_subrev_nc_u32 v9, v6, v4"),
        ("v_cmp_lt_i32 vcc_lo, v1, v2", "v_cmp_gt_i32 vcc_lo, v2, v1"),
        ("s_movk_i32 s0, 0xff00", "s_mov_b32 s0, 0xffffff00"),
        ("s_not_b64 s[0:1], s[2:3]", "s_xor_b64 s[0:1], s[2:3], -1"),
        ("v_and_b32 v0, 0xff, v1", "v_mov_b32_sdwa v0, v1 src0_sel:BYTE_0"),
        ("v_add_f32 v0, v1, v2", "v_add_f32 v0, v2, v1"),
        ("v_sub_f32 v0, v1, v2", "v_add_f32 v0, v1, -v2"),
        ("v_mul_f32 v0, 0x7fc00000, v2", "v_mul_f32 v0, 0xffc00001, v2"),
        ("", ""),
    ] {
        assert_eq!(compared("gfx1030", left, right), Comparison::Same, "{left}");
    }
}

#[test]
fn small_differences_are_found() {
    for (left, right) in [
        ("v_cmp_lt_u32 vcc_lo, 0x12345, v2", "v_cmp_le_u32 vcc_lo, 0x12345, v2"),
        ("s_cmp_lt_u32 s1, 0x12345", "s_cmp_le_u32 s1, 0x12345"),
        ("s_cmp_eq_u64 s[2:3], 0x12345", "s_cmp_eq_u64 s[2:3], 0x12346"),
        ("s_mov_b32 s0, s1", "s_or_b32 s0, s1, 0"),
        ("s_wqm_b32 exec_lo, exec_lo", "s_and_b32 exec_lo, exec_lo, -1"),
        ("v_add_nc_u32 v0, v1, v2", "v_add_nc_u32_e64 v0, v1, v2 clamp"),
        ("v_mov_b32 v0, 0x7fc00000", "v_mov_b32 v0, 0x7fc00001"),
        ("v_mov_b32 v0, v1", "v_mov_b32_dpp v0, v1 quad_perm:[1,0,2,3]"),
        ("v_add_f32 v0, v1, v2", "v_add_f32 v0, v1, v2 mul:2"),
        ("v_add_f32 v0, v1, v2", "v_add_f32 v0, |v1|, v2"),
        ("v_add_f32 v0, 0x3dcccccd, v2", "v_add_f32 v0, 0x3dcccccc, v2"),
        ("v_max_f32 v0, v1, v1", "v_mov_b32 v0, v1"),
        ("ds_read_b32 v0, v1 offset:60000", "ds_read_b32 v0, v1 offset:60004"),
        ("ds_write_b32 v0, v1", "ds_write_b32 v0, v2"),
        (
            "buffer_load_dword v0, off, s[0:3], 0 offset:4000",
            "buffer_load_dword v0, off, s[0:3], 0 offset:4004",
        ),
        ("s_buffer_load_dword s4, s[0:3], 0x80000", "s_buffer_load_dword s4, s[0:3], 0x80004"),
        ("global_store_byte v[0:1], v2, off offset:-1", "global_store_byte v[0:1], v2, off"),
        ("ds_cmpst_b32 v0, v1, v2", "ds_cmpst_b32 v0, v1, v3"),
        ("v_movrels_b32 v0, v1", "v_mov_b32 v0, v1"),
    ] {
        counterexample("gfx1030", left, right);
    }
}

#[test]
fn a_counterexample_keeps_only_the_registers_that_matter() {
    let found = counterexample("gfx900", "v_add3_u32 v9, v4, s6, v5", "v_add3_u32 v9, v4, 0, v5");
    let registers: Vec<_> = found.inputs.iter().map(|input| input.register).collect();
    assert_eq!(registers, [Register::Sgpr(6)]);
    let value = found.inputs[0].values[0];
    assert_eq!(
        found.to_string(),
        format!("with s6={value:#x} (lane 0), v9 becomes {value:#x} or 0x0")
    );
}

#[test]
fn branches_differ_in_where_they_go() {
    let found = counterexample("gfx1030", "s_cbranch_scc1 2", "s_cbranch_scc1 -3");
    assert_eq!(found.location, Location::Exit);
    assert_eq!(found.to_string(), "with scc=0x1, the wave jumps +8 bytes or jumps -8 bytes");
}

#[test]
fn what_one_wave_cannot_observe_is_not_called_the_same() {
    for (left, right) in [
        ("s_waitcnt vmcnt(0)", "s_waitcnt vmcnt(1)"),
        ("global_load_dword v0, v[2:3], off", "global_load_dword v0, v[2:3], off glc"),
        ("exp mrt0 v0, v1, v2, v3", "exp mrt0 v0, v1, v2, v3"),
        ("s_branch -1", "s_branch -1"),
    ] {
        let comparison = compared("gfx1030", left, right);
        assert!(matches!(comparison, Comparison::Unsupported(_)), "{left}: {comparison:?}");
    }
}
