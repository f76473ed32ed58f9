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
