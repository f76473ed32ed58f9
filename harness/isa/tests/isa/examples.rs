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
