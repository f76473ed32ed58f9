//! A chip without a table is judged by the laws, with forms that are learned from llvm-mc.

use wavediff_core::{Blame, Evidence};

use crate::{examine, lane, only_finding};

#[test]
fn opcodes_and_wide_literals_are_learned() {
    let lane = lane("22", "gfx1250", "");
    let isa = lane.oracle.isa();
    assert!(isa.opcode("image_sample").is_none());
    let lines = [
        "v_tanh_f32_e32 v0, v1",
        "s_mov_b64 s[0:1], lit64(0x123456789)",
        "v_wmma_f32_16x16x4_f32 v[0:7], v[8:9], v[10:11], v[12:19]",
    ];
    for line in lines {
        let bytes = isa.parse(line).unwrap().bytes();
        assert_eq!(isa.decode(&bytes).unwrap().to_string(), line);
    }
    let wide = isa.parse("s_mov_b64 s[0:1], 0x123456789").unwrap();
    assert_eq!(*wide.bytes(), [0xfe, 0x01, 0x80, 0xbe, 0x89, 0x67, 0x45, 0x23, 1, 0, 0, 0]);
    assert!(isa.parse("v_cvt_f64_f32 v[1:2], v0").is_err());
    assert!(lane.oracle.novel_lines.iter().any(|line| line.ends_with(" scale_offset")));
    assert_eq!(examine(&lane, &lines).0, []);
}

#[test]
fn a_number_that_wraps_breaks_a_law() {
    let line = "v_mov_b32_dpp v0, v1 quad_perm:[0,1,2,3] row_mask:17 bank_mask:0xf";
    let finding = only_finding(&lane("22", "gfx1250", ""), line);
    assert_eq!(finding.signature, "assembler/accepts-invalid/dpp-mask:too-wide");
    assert_eq!((finding.blame, finding.evidence), (Blame::Llvm, Evidence::Law));
}

#[test]
fn one_cause_in_several_encodings_is_one_finding() {
    let misaligned = [
        "0x02,0x09,0xfe,0x7e",
        "0x00,0x00,0xd8,0xd9,0x02,0x00,0x00,0x7f",
        "0x7c,0x40,0x05,0xed,0x7f,0x00,0x02,0x00,0x02,0x00,0x00,0x00",
    ];
    let (findings, report) = examine(&lane("22", "gfx1250", ""), &misaligned);
    assert_eq!((findings.len(), report.hits.len()), (1, 3));
}

#[test]
fn a_later_release_that_encodes_otherwise_is_a_finding_without_blame() {
    let mut own = lane("22", "gfx1250", "");
    // No two releases at hand know the chip, so another chip plays the later one.
    own.oracle.later = Some(lane("22", "gfx1030", "").oracle.mc);
    assert_eq!(examine(&own, &["s_nop 1"]).0, []);
    let finding = only_finding(&own, "s_mov_b32 s0, s1");
    assert_eq!((finding.blame, finding.evidence), (Blame::Unknown, Evidence::OtherRelease));
}
