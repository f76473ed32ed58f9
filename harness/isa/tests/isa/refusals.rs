//! A refusal names its rule and its place. Each illegal line has a legal neighbour, so that the
//! test also pins where the limit lies.

use wavediff_isa::Rule;

use crate::{bytes, isa};

/// `‸` marks the place of the refusal, and `mend` makes the line legal.
#[track_caller]
fn refused(target: &str, marked: &str, rule: Rule, mend: (&str, &str)) {
    let line = marked.replace('‸', "");
    let refusal = isa(target).parse(&line).expect_err(&line);
    assert_eq!(refusal.rule, rule, "{line}");
    match marked.find('‸') {
        Some(offset) => assert_eq!(refusal.offset, offset, "{line}"),
        // A rule that binds several operands may point at any of them.
        None => assert!((line.find(' ').unwrap()..line.len()).contains(&refusal.offset), "{line}"),
    }
    assert!(refusal.to_string().ends_with(&format!("[{}]", rule.name())), "{refusal}");
    let legal = line.replace(mend.0, mend.1);
    assert_eq!(isa(target).parse(&legal).err(), None, "{legal}");
}

#[test]
fn the_constant_bus_carries_one_value_before_gfx10_and_two_after() {
    refused("gfx900", "v_fma_f32 v1, s2, s3, v4", Rule::ConstantBus, ("s3", "s2"));
    refused("gfx1030", "v_fma_f32 v1, s2, s3, s4", Rule::ConstantBus, ("s4", "v4"));
    refused("gfx1030", "v_fma_f32 v1, s2, s3, 0x1234", Rule::ConstantBus, ("0x1234", "64"));
    refused("gfx1030", "v_lshlrev_b64 v[2:3], s1, s[4:5]", Rule::ConstantBus, ("s1", "v1"));
}

#[test]
fn two_literals_must_be_equal() {
    let mend = ("0x1235", "0x1234");
    refused("gfx900", "s_add_u32 s1, 0x1234, ‸0x1235", Rule::SecondLiteral, mend);
    refused("gfx1030", "v_fma_f32 v1, 0x1234, v3, ‸0x1235", Rule::SecondLiteral, mend);
}

#[test]
fn vop3_takes_no_literal_before_gfx10() {
    refused("gfx900", "v_fma_f32 v1, v2, ‸65, v4", Rule::Class, ("65", "64"));
    assert_eq!(isa("gfx1010").parse("v_fma_f32 v1, v2, 65, v4").unwrap().size(), 12);
}

#[test]
fn tuples_are_aligned() {
    refused("gfx900", "s_mov_b64 ‸s[3:4], 0", Rule::Alignment, ("3:4", "2:3"));
    refused("gfx900", "s_load_dwordx4 ‸s[6:9], s[0:1], 0", Rule::Alignment, ("6:9", "4:7"));
    refused("gfx90a", "v_add_f64 v[2:3], ‸v[5:6], v[8:9]", Rule::Alignment, ("5:6", "4:5"));
    assert_eq!(isa("gfx908").parse("v_add_f64 v[2:3], v[5:6], v[8:9]").err(), None);
}

#[test]
fn offsets_fit_their_field() {
    for (chip, line, first_illegal, last_legal) in [
        ("gfx900", "global_load_dword v1, v[2:3], off", "4096", "4095"),
        ("gfx900", "global_load_dword v1, v[2:3], off", "-4097", "-4096"),
        ("gfx1030", "global_load_dword v1, v[2:3], off", "2048", "2047"),
        ("gfx1200", "global_load_b32 v1, v[2:3], off", "8388608", "8388607"),
        ("gfx900", "buffer_load_dword v1, off, s[4:7], s9", "4096", "4095"),
        ("gfx900", "ds_read_b32 v1, v2", "65536", "65535"),
    ] {
        let line = format!("{line} ‸offset:{first_illegal}");
        refused(chip, &line, Rule::TooWide, (first_illegal, last_legal));
    }
}

#[test]
fn dual_instructions_keep_to_banks_parity_and_wave32() {
    let dual = |second| format!("v_dual_mul_f32 v0, v1, v2 :: v_dual_mul_f32 {second}");
    for chip in ["gfx1100", "gfx1200"] {
        refused(chip, &dual("v3, v5, v7"), Rule::DualBank, ("v5", "v4"));
        refused(chip, &dual("v3, v4, v6"), Rule::DualBank, ("v6", "v7"));
        refused(chip, &dual("‸v8, v4, v7"), Rule::DualParity, ("v8", "v9"));
    }
    let refusal = isa("gfx1100:+wavefrontsize64").parse(&dual("v3, v4, v7")).unwrap_err();
    assert_eq!(refusal.rule, Rule::DualWave);
}

#[test]
fn mistakes_in_opcodes_and_operands_are_told_apart() {
    refused("gfx900", "‸v_mov_b33 v1, v2", Rule::UnknownOpcode, ("b33", "b32"));
    refused("gfx900", "v_add_f32 v1, v2‸", Rule::MissingOperand, ("v2", "v2, v3"));
    refused("gfx900", "s_mov_b32 s1, ‸v2", Rule::Unencodable, ("v2", "s2"));
    refused("gfx1200", "v_cmp_eq_f32 ‸m0, v0, v1", Rule::Class, ("m0", "s0"));
    refused(
        "gfx942",
        "scratch_load_dword v0, off, s[4:65540]",
        Rule::RegisterNumber,
        ("s[4:65540]", "s4"),
    );
    refused("gfx900", "v_rcp_f64 v[0:1], ‸v3", Rule::Size, ("v3", "v[3:4]"));
    refused("gfx900", "v_rcp_f64 ‸v[255:256], 1.0", Rule::RegisterRange, ("255:256", "254:255"));
}

#[test]
fn illegal_bytes_decode_and_fail_the_check_with_a_source() {
    let refusal = isa("gfx1030").decode(&bytes("f90c0a06 04060706")).unwrap().check().unwrap_err();
    assert_eq!((refusal.rule, refusal.subject), (Rule::ReservedValue, "src0_sel"));
    assert!(refusal.source().is_some_and(|source| source.contains("ISA")), "{refusal:?}");
}

#[test]
fn modifiers_go_by_the_manual_of_the_chip() {
    let (inapplicable, dot) = (Rule::Inapplicable, "v1, v2, v3, v4 ‸op_sel:[1,0,0]");
    refused("gfx900", "v_ldexp_f32 v9, v4, ‸sext(v6)", inapplicable, ("sext(v6)", "v6"));
    refused("gfx942", &format!("v_dot2_f32_f16 {dot}"), inapplicable, ("op_sel", "neg_lo"));
    refused(
        "gfx1200",
        &format!("v_dot4_f32_fp8_fp8 {dot}"),
        inapplicable,
        ("f32_fp8_fp8", "u32_u8"),
    );
    let signed = "v_dot4_i32_iu8 v1, v2, v3, v4 ‸neg_hi:[1,0,0]";
    refused("gfx1100", signed, inapplicable, ("neg_hi", "neg_lo"));
    let sample = "image_sample v0, v[1:3], s[0:7], s[8:11] dmask:1 dim:2D_MSAA";
    refused("gfx1100", sample, Rule::ImageDimension, ("MSAA", "ARRAY"));
    let typed = "tbuffer_load_format_x ‸v1, off, s[0:3], 0 tfe";
    refused("gfx900", typed, Rule::Size, ("v1", "v[1:2]"));
    refused("gfx1100", "v_cmp_eq_u32_e64 ‸m0, v1, v2", Rule::Class, ("m0", "s0"));
    refused("gfx900", "v_writelane_b32 v0, m0, s4", Rule::ConstantBus, ("m0, s4", "s4, m0"));
    assert!(!isa("gfx1030").parse("v_mov_b32 v0, -v1").unwrap().is_optional());
    assert_eq!(isa("gfx900").parse("v_mov_b32 v0, -v1").unwrap_err().rule, inapplicable);
}

#[test]
fn a_register_number_does_not_wrap() {
    for register in ["v[4:134217732]", "v[4:0x100000004]", "v4294967300", "v[-4294967292]"] {
        refused(
            "gfx900",
            &format!("v_mov_b32 v9, ‸{register}"),
            Rule::RegisterNumber,
            (register, "v4"),
        );
    }
}

#[test]
fn a_16_bit_source_takes_a_wide_literal_only_where_it_reads_the_high_half() {
    let mixed = "v_fma_mix_f32 v9, v4, ‸0x45004200, v8 op_sel:[0,0,0] op_sel_hi:[0,1,0]";
    refused("gfx1030", mixed, Rule::TooWide, ("op_sel:[0,0", "op_sel:[0,1"));
    refused("gfx1030", mixed, Rule::TooWide, ("hi:[0,1", "hi:[0,0"));
    let decoded = isa("gfx1030").decode(&bytes("091020cc 04ff2114 00420045")).unwrap();
    assert_eq!(decoded.canonical().literal(), 0x4500_4200);
    assert!(decoded.to_string().contains("0x45004200"), "{decoded}");
}

#[test]
fn only_a_rule_that_a_document_states_has_a_source() {
    let refusal = |chip, line| isa(chip).parse(line).unwrap_err();
    let stated = refusal("gfx803", "v_add_f32_e64 v0, s1, s2");
    assert!(stated.source().is_some() && !stated.is_inferred());
    let inferred = refusal("gfx803", "v_movreld_b32 v0, s1");
    assert!(inferred.source().is_none() && inferred.is_inferred());
}
