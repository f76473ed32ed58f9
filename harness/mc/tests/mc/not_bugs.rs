//! Right behaviour that must not be blamed on LLVM.

use wavediff_core::Blame;

use crate::{examine, lane, only_finding};

#[test]
fn an_inline_constant_for_a_literal_of_the_same_value_is_no_finding() {
    let inputs =
        ["v_min_f64 v[0:1], 0x3ff00000, v[4:5]", "v_trig_preop_f64 v[0:1], 0x40000000, v4"];
    assert_eq!(examine(&lane("22", "gfx803", ""), &inputs).0, []);
}

#[test]
fn no_manual_is_quoted_against_a_wide_literal_for_a_narrow_operand() {
    let finding = only_finding(&lane("22", "gfx1200", ""), "s_floor_f16 s0, 0x12345678");
    assert_eq!(finding.blame, Blame::Unknown);
}

#[test]
fn both_fields_for_the_offset_register_of_a_gfx9_load_are_legal() {
    let inputs =
        ["0x02,0x00,0x00,0xc0,0x08,0x00,0x00,0x00", "0x02,0x40,0x00,0xc0,0x00,0x00,0x00,0x10"];
    let (findings, report) = examine(&lane("22", "gfx900", ""), &inputs);
    assert_eq!((findings, report.checked), (vec![], 2));
}

#[test]
fn an_operand_that_the_manual_gives_two_formats_may_have_either() {
    for chip in ["gfx803", "gfx1030"] {
        let inputs = ["v_ldexp_f16_e64 v0, v1, 0x3c00"];
        assert_eq!(examine(&lane("22", chip, ""), &inputs).0, [], "{chip}");
    }
}

#[test]
fn what_the_manuals_allow_is_no_finding() {
    let rows = [
        ("gfx90a", "v_pk_mov_b32 v[0:1], 0.15915494, v[2:3]"),
        ("gfx1200", "s_buffer_prefetch_data s[4:7], 0, s8, 63"),
        ("gfx1250", "s_buffer_prefetch_data s[4:7], 0, s8, 63"),
        ("gfx942", "v_cvt_f32_fp8_sdwa v0, sext(v1) src0_sel:BYTE_1"),
    ];
    for (chip, input) in rows {
        assert_eq!(examine(&lane("22", chip, ""), &[input]).0, [], "{input}");
    }
}

#[test]
fn a_lane_may_be_written_from_m0() {
    for chip in ["gfx803", "gfx900"] {
        let (findings, _) = examine(&lane("22", chip, ""), &["v_writelane_b32 v0, m0, s40"]);
        assert!(findings.iter().all(|finding| finding.blame == Blame::Unknown), "{findings:?}");
    }
}

#[test]
fn a_float_for_both_halves_may_be_an_inline_constant() {
    // The bytes are right. What is wrong is that they print as `1.0`, which gives other bytes.
    let finding = only_finding(&lane("22", "gfx1100", ""), "v_pk_fmac_f16 v0, 0x3c003c00, v1");
    assert_eq!(finding.input, "v_pk_fmac_f16 v0, 1.0, v2");
}

#[test]
fn the_second_field_for_an_offset_register_is_no_fault_of_ours() {
    let input = "0x02,0xc0,0x00,0xc0,0x00,0x00,0x00,0x0c";
    assert_ne!(only_finding(&lane("22", "gfx942", ""), input).blame, Blame::Wavediff);
}
