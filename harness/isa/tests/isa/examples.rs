//! Exact bytes and text for each encoding and generation. A round trip cannot see a fault that the
//! encoder and decoder share; these can.

use std::collections::BTreeSet;

use wavediff_isa::{DecodeError, Form, Isa};

use crate::{bytes, isa, one_isa_of_each_table};

pub struct Example {
    pub isa: &'static Isa,
    pub code: Vec<u8>,
    pub text: &'static str,
}

pub fn examples() -> Vec<Example> {
    let rows = include_str!("examples.tsv").lines().filter(|row| !row.starts_with('#'));
    rows.map(|row| match row.split('\t').collect::<Vec<_>>()[..] {
        [chip, code, text] => Example { isa: isa(chip), code: bytes(code), text },
        _ => panic!("not a row of three columns: {row}"),
    })
    .collect()
}

#[test]
fn text_assembles_to_the_bytes() {
    for Example { isa, code, text } in examples() {
        let parsed = isa.parse(text).unwrap_or_else(|e| panic!("{text} on {isa:?}: {e}"));
        assert_eq!(*parsed.bytes(), *code, "{text} on {isa:?}");
    }
}

#[test]
fn bytes_disassemble_to_the_text() {
    for Example { isa, code, text } in examples() {
        let decoded = isa.decode(&code).unwrap_or_else(|e| panic!("{text} on {isa:?}: {e}"));
        assert_eq!(decoded.to_string(), text, "on {isa:?}");
        assert_eq!((decoded.check(), decoded.size()), (Ok(()), code.len()), "{text} on {isa:?}");
    }
}

#[test]
fn bytes_that_are_cut_short_do_not_decode() {
    for Example { isa, code, text } in examples() {
        // The first half of a scaled MFMA is an instruction of its own.
        for length in (0..code.len()).filter(|&n| n < 8 || !text.starts_with("v_mfma_scale")) {
            let decoded = isa.decode(&code[..length]);
            assert!(decoded.is_err(), "{length} bytes of {text} on {isa:?} give {decoded:?}");
        }
    }
    let cut = isa("gfx1030").decode(&bytes("17ff0b89 c1d2"));
    assert!(matches!(cut, Err(DecodeError::Truncated { in_literal: true, .. })), "{cut:?}");
}

#[test]
fn every_encoding_and_extension_has_an_example() {
    let name = |form: &Form| form.extension.map_or(form.encoding.name(), |e| e.name());
    let wanted: BTreeSet<_> =
        one_isa_of_each_table().into_iter().flat_map(Isa::forms).map(name).collect();
    let shown: BTreeSet<_> =
        examples().iter().map(|e| name(e.isa.decode(&e.code).unwrap().form)).collect();
    assert_eq!(shown, wanted);
}

#[test]
fn constants_and_aliases_mean_what_the_hardware_computes() {
    let same = |chip, first, second| {
        isa(chip).parse(first).unwrap().is_same_as(&isa(chip).parse(second).unwrap())
    };
    let one = "v_pk_fmac_f16 v0, 1.0, v1";
    assert!(same("gfx1030", "v_pk_fmac_f16 v0, 0x3c00, v1", one));
    assert!(!same("gfx1100", "v_pk_fmac_f16 v0, 0x3c00, v1", one));
    assert!(same("gfx1100", "v_pk_fmac_f16 v0, 0x3c003c00, v1", one));
    let signed = "v_dot8_i32_iu4 v0, v1, v2, v3 neg_lo:[1,1,0]";
    assert!(same("gfx1100", "v_dot8_i32_i4 v0, v1, v2, v3", signed));
    let prefetch = "s_prefetch_data s[0:1], 0, s2, 31";
    assert!(same("gfx1200", "s_prefetch_data s[0:1], 0, s2, 63", prefetch));
    let moved = "v_pk_mov_b32 v[0:1], 0x3e22f983, v[2:3]";
    assert!(same("gfx90a", "v_pk_mov_b32 v[0:1], 0.15915494, v[2:3]", moved));
}

#[test]
fn only_the_fields_of_missing_operands_may_hold_anything() {
    let is_free =
        |code| isa("gfx1030").decode(&bytes(code)).unwrap().differs_only_in_unused_operands();
    assert!(is_free("090003d5 040d0202"), "src2 of v_add_f32_e64");
    assert!(!is_free("090003d5 040dfe03"), "the same, asking for a literal");
    assert!(!is_free("090803d5 040d0200"), "its op_sel");
}
