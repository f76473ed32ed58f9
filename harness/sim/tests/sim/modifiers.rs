use wavediff_sim::{Fault, RunError};

use crate::{check_table, try_run};

#[test]
fn input_and_output_modifiers_follow_the_mode() {
    check_table(
        "
        gfx900 | v1=-3.0 v2=1.0 | v_add_f32 v0, -|v1|, -v2 | v0=-4.0
        gfx900 | v3=0x40080000 | v_add_f64 v[0:1], -v[2:3], 1.0 | v0=0 v1=0xc0000000
        gfx900 | v1=3.0 | v_add_f32 v0, v1, v1 clamp | v0=1.0
        gfx900 gfx1200 | v1=0x7fc00000 | v_add_f32 v0, v1, v1 clamp | v0=0
        gfx900 | v1=0x7fc00000 mode=0xf0 | v_add_f32 v0, v1, v1 clamp | v0=0x7fc00000
        gfx900 | v1=3.0 mode=0 | v_add_f32 v0, v1, v1 mul:4 | v0=24.0
        gfx900 | v1=-0.0 mode=0 | v_add_f32 v0, v1, v1 div:2 | v0=0
        gfx900 | v1=3.0 mode=0x200 | v_add_f32 v0, v1, v1 mul:4 | v0=6.0
        gfx1100 | v1=3.0 | v_add_f32 v0, v1, v1 mul:4 | v0=6.0
        gfx1200 | v1=3.0 | v_add_f32 v0, v1, v1 mul:4 | v0=24.0
        gfx900 | v1=1 mode=0 | v_cndmask_b32 v0, -v1, 0, s[0:1] | v0=0x80000001
        ",
    );
}

#[test]
fn a_16_bit_result_keeps_or_clears_the_other_half() {
    check_table(
        "
        tonga gfx900 | v0=-1 v1=0x50002 | v_add_u16 v0, v1, v1 | v0=4
        gfx900 gfx942 | v0=0x12343c00 v1=0x4000 | v_mac_f16 v0, v1, v1 | v0=0x4500
        gfx900 | v1=0x100 | v_mul_lo_u16 v0, v1, v1 clamp; v_mul_lo_u16 v2, v1, v1 | v0=0xffff v2=0
        tonga | v0=-1 v1=2 | v_mad_u16 v0, v1, v1, v1 | v0=6
        gfx900 | v0=-1 v1=2 | v_mad_u16 v0, v1, v1, v1 | v0=0xffff0006
        gfx900 | v0=-1 v1=0x50002 | v_mad_u16 v0, v1, v1, v1 op_sel:[1,0,0,1] | v0=0xcffff
        gfx1030 | v0=-1 v1=0x3c00 | v_add_f16 v0, v1, v1 | v0=0xffff4000
        gfx1100 | v0=-1 v1=0x40003c00 | v_add_f16 v0.h, v1.h, v1.l | v0=0x4200ffff
        gfx1100 | v0=0x3c000000 v1=0x4000 | v_fmac_f16_e64 v0.h, v1.l, v1.l | v0=0x45000000
        gfx1100 | v0=0x10002 v1=0x30004 | v_swap_b16 v0.l, v1.h | v0=0x10003 v1=0x20004
        ",
    );
}

#[test]
fn sdwa_selects_parts_of_registers() {
    check_table(
        "
        tonga gfx1030 | v1=0x8000 | v_mov_b32_sdwa v0, sext(v1) src0_sel:BYTE_1 | v0=0xffffff80
        gfx900 | v0=-1 v1=0x1281 | v_mov_b32_sdwa v0, v1 dst_sel:BYTE_1 dst_unused:UNUSED_PAD | v0=0x8100
        gfx900 | v0=7 v1=0x1281 | v_mov_b32_sdwa v0, v1 dst_sel:BYTE_1 dst_unused:UNUSED_SEXT | v0=0xffff8100
        gfx900 | v0=7 v1=0x1281 | v_mov_b32_sdwa v0, v1 dst_sel:WORD_1 dst_unused:UNUSED_PRESERVE | v0=0x12810007
        gfx900 | v1=0x40003c00 | v_mul_f16_sdwa v0, -v1, v1 src0_sel:WORD_1 | v0=0xc000
        ",
    );
}

#[test]
fn packed_and_mixed_operations_select_each_half() {
    check_table(
        "
        gfx900 | v0=0x10002 | v_pk_add_u16 v0, v0, v0 op_sel:[1,1] op_sel_hi:[0,1] | v0=0x30002
        gfx900 | v1=0xffff0001 | v_pk_add_u16 v0, v1, 2 op_sel_hi:[1,0] clamp | v0=0xffff0003
        gfx900 | v1=0x40004000 | v_pk_add_f16 v0, v1, 1.0 neg_hi:[1,0] | v0=0xc0004200
        gfx1030 | v0=0x3c004000 v1=0x40003c00 | v_pk_fmac_f16 v0, v1, v1 | v0=0x45004200
        gfx90a | v2=2.0 v3=3.0 | v_pk_mul_f32 v[2:3], v[2:3], v[2:3] op_sel:[1,0] neg_hi:[1,0] | v2=6.0 v3=-9.0
        gfx90a | v2=1 v3=2 v4=3 v5=4 | v_pk_mov_b32 v[0:1], v[2:3], v[4:5] op_sel:[1,0] | v0=2 v1=3
        gfx1030 | v1=0xc0000000 v2=3.0 | v_fma_mix_f32 v0, |v1|, v2, 1.0 op_sel:[1,0,0] op_sel_hi:[1,0,0] | v0=7.0
        gfx1030 | v0=5 v2=2.0 | v_fma_mixhi_f16 v0, v2, v2, -1.0 op_sel_hi:[0,0,1] | v0=0x42000005
        gfx1200 | v1=0x1020304 v2=0x1000000 | v_dot4_u32_u8 v0, v1, v2, 0 op_sel_hi:[0,1,1] | v0=3
        gfx1200 | v1=1.0 v2=0 | v_div_scale_f32 v0, vcc_lo, v1, v2, v1 | v0=0xffc00000
        gfx1030 | v1=0x40003c00 v2=1.0 | v_dot2_f32_f16 v0, v1, v1, v2 neg_hi:[1,0,0] | v0=-2.0
        ",
    );
}

#[test]
fn an_undefined_modifier_is_not_guessed_at() {
    let error = try_run("gfx900", "", "v_alignbit_b32 v0, v1, v2, v3 op_sel:[1,0,0,0]").err();
    assert!(
        matches!(error, Some(RunError::Fault { fault: Fault::Unsupported(_), .. })),
        "{error:?}"
    );
}
