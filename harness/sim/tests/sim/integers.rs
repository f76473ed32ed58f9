use arbtest::arbtest;
use wavediff_sim::Register::{Scc, Sgpr, Vgpr};

use crate::{check_table, run};

#[test]
fn scalar_operations_set_scc_as_documented() {
    check_table(
        "
        tahiti gfx1200 | s1=-1 s2=1 | s_add_u32 s0, s1, s2 | s0=0 scc=1
        tahiti gfx1200 | s1=0x7fffffff | s_add_i32 s0, s1, 1 | s0=0x80000000 scc=1
        tahiti gfx1200 | s1=-1 scc=1 | s_add_i32 s0, s1, 1 | s0=0 scc=0
        gfx900 | s1=5 s2=5 scc=1 | s_subb_u32 s0, s1, s2 | s0=-1 scc=1
        gfx900 | s1=0x40000000 | s_lshl2_add_u32 s0, s1, 1 | s0=1 scc=1
        gfx900 | s1=-2 s2=3 scc=1 | s_mul_hi_i32 s0, s1, s2 | s0=-1 scc=1
        gfx90a gfx1100 | s1=5 | s_max_u32 s0, s1, 5 | s0=5 scc=0
        gfx942 gfx1150 gfx1200 | s1=5 | s_max_u32 s0, s1, 5 | s0=5 scc=1
        gfx900 | s1=0x80000000 | s_absdiff_i32 s0, s1, 1 | s0=0x7fffffff scc=1
        gfx900 | s1=0x80000000 scc=1 | s_lshl_b32 s0, s1, 33 | s0=0 scc=0
        gfx900 | s1=0xf80 | s_bfe_i32 s0, s1, 0x40004 | s0=-8 scc=1
        gfx900 | s1=-1 s0=9 | s_bfe_i32 s0, s1, 4 | s0=0 scc=0
        gfx900 | s3=0x12345678 | s_bfe_u64 s[0:1], s[2:3], 0x280018 | s0=0x34567800 s1=0x12
        gfx900 | s1=0x00100801 | s_wqm_b32 s0, s1 | s0=0x00f00f0f scc=1
        gfx900 | s3=0x80000000 | s_quadmask_b64 s[0:1], s[2:3] | s0=0x8000 s1=0
        gfx900 | s3=0x10000 | s_flbit_i32_b64 s0, s[2:3] | s0=15
        gfx900 | s1=0xffff3333 | s_flbit_i32 s0, s1 | s0=16
        gfx900 | s1=-1 | s_ff0_i32_b32 s0, s1 | s0=-1
        gfx900 | s2=35 | s_bitset1_b64 s[0:1], s2 | s0=0 s1=8
        gfx900 | s0=1 | s_addk_i32 s0, 0xfffe | s0=-1 scc=0
        gfx900 | s0=0xffff | s_cmpk_eq_u32 s0, 0xffff | scc=1
        gfx900 | s0=0xffff | s_cmpk_eq_i32 s0, 0xffff | scc=0
        gfx900 | s1=7 | s_mov_b64 s[0:1], 0x80000000 | s0=0x80000000 s1=0
        gfx900 | s1=7 | s_ashr_i64 s[0:1], 0x80000000, 0 | s0=0x80000000 s1=-1
        gfx1030 | s1=7 | s_mov_b32 null, s1; s_mov_b32 s1, null | s1=0
        gfx1200 | s2=-1 scc=0 | s_add_nc_u64 s[0:1], s[2:3], 1 | s0=0 s1=1 scc=0
        ",
    );
}

#[test]
fn vector_operations_give_the_documented_results() {
    check_table(
        "
        tahiti | v1=-1 | v_add_i32 v0, vcc, 1, v1 | v0=0 vcc_lo=-1 vcc_hi=-1
        gfx900 | v1=0x7fffffff | v_add_i32 v0, 1, v1 clamp | v0=0x7fffffff vcc_lo=0
        gfx1030 | v1=1 exec_lo=5 vcc_hi=9 | v_sub_co_u32 v0, vcc_lo, 0, v1 clamp | v0=0 vcc_lo=5 vcc_hi=9
        gfx1030 | v1=-1 s4=1 | v_add_co_ci_u32 v0, s0, v1, 0, s4 | v0=0 s0=1
        gfx900 | v1=0x1800000 v2=2 | v_mul_i32_i24 v0, v1, v2 | v0=0xff000000
        gfx900 | v1=-2 v2=3 | v_mad_i64_i32 v[4:5], s[0:1], v1, v2, 1 | v4=-5 v5=-1 s0=-1
        gfx900 | v1=0x80112233 v2=0x44556677 s0=0x0b0c0400 | v_perm_b32 v0, v1, v2, s0 | v0=0xff003377
        gfx900 | v1=0x01020304 v2=0x04000201 | v_msad_u8 v0, v1, v2, 1 | v0=8
        gfx900 | v2=0x04030201 v3=7 v1=1 v9=10 | v_mqsad_u32_u8 v[4:7], v[2:3], v1, v[8:11] | v4=0 v5=11 v6=2 v7=3
        gfx900 | v1=0xf0 | v_bfe_i32 v0, v1, 4, 4 | v0=-1
        gfx906 | v1=0xff02ff02 v2=0x03030303 | v_dot4_i32_i8 v0, v1, v2, 1 | v0=7
        gfx1100 | v1=0xff v2=0xff | v_dot4_i32_iu8 v0, v1, v2, 0 neg_lo:[1,0,0] | v0=-255
        gfx950 | v1=0xf0 v2=0xcc v3=0xaa | v_bitop3_b32 v0, v1, v2, v3 bitop3:0x96 | v0=0x96
        gfx908 | v1=5 | v_accvgpr_write_b32 a1, v1; v_accvgpr_read_b32 v0, a1 | a1=5 v0=5
        gfx900 | v1=1 v2=2 | v_swap_b32 v1, v2 | v1=2 v2=1
        gfx1100 | v0=1 v1=2 | v_dual_mov_b32 v0, v1 :: v_dual_mov_b32 v1, v0 | v0=2 v1=1
        gfx900 | vcc_hi=-1 | v_cmpx_gt_u32 vcc, 3, v100 | vcc_lo=7 vcc_hi=0 exec_lo=7 exec_hi=0
        gfx1030 | vcc_lo=9 exec_lo=6 | v_cmpx_gt_u32 2, v100 | vcc_lo=9 exec_lo=2
        ",
    );
}

#[test]
fn carry_chains_add_64_bit_numbers_on_every_generation() {
    let chains = [
        ("tahiti", "v_add_i32 v4, vcc, s0, v0; v_addc_u32 v5, vcc, v2, v1, vcc"),
        ("tonga", "v_add_u32 v4, vcc, s0, v0; v_addc_u32 v5, vcc, v2, v1, vcc"),
        ("gfx900", "v_add_co_u32 v4, vcc, s0, v0; v_addc_co_u32 v5, vcc, v2, v1, vcc"),
        ("gfx1200", "v_add_co_u32 v4, s9, s0, v0; v_add_co_ci_u32 v5, s9, v2, v1, s9"),
    ];
    arbtest(|u| {
        let (a, b): (u64, u64) = u.arbitrary()?;
        let (target, text) = u.choose(&chains)?;
        let start = format!("s0={} v2={} v0={} v1={}", a as u32, a >> 32, b as u32, b >> 32);
        let wave = run(target, &start, text);
        let sum = u64::from(wave.get(Vgpr(5))) << 32 | u64::from(wave.get(Vgpr(4)));
        assert_eq!(sum, a.wrapping_add(b));
        Ok(())
    });
}

#[test]
fn the_scalar_and_vector_units_agree() {
    let pairs = [
        "s_mul_hi_i32 s0, s1, s2; v_mul_hi_i32 v0, s1, s2",
        "s_ashr_i32 s0, s1, s2; v_ashrrev_i32_e64 v0, s2, s1",
        "s_bfm_b32 s0, s1, s2; v_bfm_b32 v0, s1, s2",
        "s_min_i32 s0, s1, s2; v_min_i32_e64 v0, s1, s2",
        "s_brev_b32 s0, s1; v_bfrev_b32 v0, s1",
        "s_pack_ll_b32_b16 s0, s1, s2; v_pack_b32_f16 v0, s1, s2",
        "s_cmp_lt_i32 s1, s2; s_cselect_b32 s0, 1, 2; v_cmp_lt_i32 s4, s1, s2; v_cndmask_b32 v0, 2, 1, s4",
    ];
    arbtest(|u| {
        let (a, b): (u32, u32) = u.arbitrary()?;
        let wave = run("gfx1030", &format!("s1={a} s2={b}"), u.choose(&pairs)?);
        assert_eq!(wave.get(Sgpr(0)), wave.get(Vgpr(0)));
        Ok(())
    });
}

#[test]
fn inactive_lanes_keep_their_values() {
    arbtest(|u| {
        let exec: u64 = u.arbitrary()?;
        let start = format!("v0=7 exec_lo={} exec_hi={}", exec as u32, exec >> 32);
        let wave = run("gfx900", &start, "v_not_b32 v0, v100; s_cmp_lg_u64 exec, 0");
        for (lane, &value) in (0..).zip(wave.lanes(Vgpr(0))) {
            assert_eq!(value, if exec >> lane & 1 != 0 { !lane } else { 7u32 });
        }
        assert_eq!(wave.get(Scc), u32::from(exec != 0));
        Ok(())
    });
}
