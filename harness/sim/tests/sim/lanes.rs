use wavediff_sim::Register::Vgpr;

use crate::{check_table, run};

/// Runs a move from `v100` into a `v0` that holds 99.
#[track_caller]
fn assert_moves(target: &str, start: &str, text: &str, expected: impl Fn(u32) -> u32) {
    let wave = run(target, &format!("v0=99 {start}"), text);
    let lanes = wave.lanes(Vgpr(0));
    assert_eq!(lanes, (0..lanes.len() as u32).map(expected).collect::<Vec<_>>(), "{text}");
}

#[test]
fn dpp_reads_other_lanes() {
    let dpp = |target, control: &str, expected: fn(u32) -> u32| {
        assert_moves(target, "", &format!("v_mov_b32_dpp v0, v100 {control}"), expected);
    };
    dpp("gfx900", "quad_perm:[3,2,1,0]", |lane| lane ^ 3);
    dpp("gfx900", "row_shr:2", |lane| if lane % 16 < 2 { 99 } else { lane - 2 });
    dpp("gfx900", "row_shl:1 bound_ctrl:1", |lane| if lane % 16 == 15 { 0 } else { lane + 1 });
    dpp("gfx900", "row_ror:1", |lane| lane / 16 * 16 + (lane + 15) % 16);
    dpp("gfx900", "wave_shr:1", |lane| lane.checked_sub(1).unwrap_or(99));
    dpp("gfx900", "row_bcast:15 row_mask:0xa", |lane| [99, 15, 99, 47][lane as usize / 16]);
    dpp("gfx900", "row_mirror bank_mask:0x1", |lane| if lane % 16 < 4 { lane ^ 15 } else { 99 });
    dpp("gfx1030", "row_xmask:5", |lane| lane ^ 5);
    dpp("gfx1030", "dpp8:[7,6,5,4,3,2,1,0]", |lane| lane ^ 7);
}

#[test]
fn an_inactive_source_lane_is_skipped_zero_or_fetched() {
    for (modifiers, value) in [("", 99), ("bound_ctrl:1", 0), ("fi:1", 1)] {
        let text = format!("v_mov_b32_dpp v0, v100 row_share:1 {modifiers}");
        assert_moves("gfx1030", "exec_lo=1", &text, |lane| if lane == 0 { value } else { 99 });
    }
}

#[test]
fn permutes_and_swizzles_move_whole_registers() {
    let reversed = "s0=0x89abcdef s1=0x01234567";
    assert_moves("gfx1030", reversed, "v_permlane16_b32 v0, v100, s0, s1", |lane| lane ^ 15);
    assert_moves("gfx1030", reversed, "v_permlanex16_b32 v0, v100, s0, s1", |lane| lane ^ 31);
    assert_moves("gfx1200", "v1=3", "v_permlane16_var_b32 v0, v100, v1", |lane| lane & 16 | 3);
    assert_moves("gfx1100:+wavefrontsize64", "", "v_permlane64_b32 v0, v100", |lane| lane ^ 32);
    assert_moves("gfx950", "", "v_permlane32_swap_b32 v0, v100", |lane| {
        lane.checked_sub(32).unwrap_or(99)
    });
    assert_moves("gfx900", "", "ds_swizzle_b32 v0, v100 offset:0x401f", |lane| lane ^ 16);
    assert_moves("gfx900", "", "ds_swizzle_b32 v0, v100 offset:0x8055", |lane| lane & !3 | 1);
    let rotate = |name| format!("v_lshlrev_b32 v1, 2, v100; {name} v0, v1, v100 offset:4");
    assert_moves("gfx900", "", &rotate("ds_bpermute_b32"), |lane| (lane + 1) % 64);
    assert_moves("gfx900", "", &rotate("ds_permute_b32"), |lane| (lane + 63) % 64);
    assert_moves("gfx1030:+wavefrontsize64", "", &rotate("ds_bpermute_b32"), |lane| {
        lane & 32 | ((lane + 1) % 32)
    });
}

#[test]
fn lanes_can_count_and_address_each_other() {
    let count = "v_mbcnt_lo_u32_b32 v0, -1, 0; v_mbcnt_hi_u32_b32 v0, -1, v0";
    assert_moves("gfx900", "", count, |lane| lane);
    assert_moves(
        "gfx900",
        "exec_lo=0",
        "v_writelane_b32 v0, 5, 3",
        |lane| if lane == 3 { 5 } else { 99 },
    );
    check_table(
        "
        gfx900 | exec_lo=0 exec_hi=4 | v_readfirstlane_b32 s0, v100 | s0=34
        gfx1030 | exec_lo=0 s0=9 | v_readfirstlane_b32 s0, v100 | s0=0
        tahiti gfx900 | s1=101 | v_readlane_b32 s0, v100, s1 | s0=37
        gfx1030 | s1=101 | v_readlane_b32 s0, v100, s1 | s0=5
        ",
    );
}
