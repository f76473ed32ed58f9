//! Any bytes and any text get an answer, and that answer is consistent.

use fastrand::Rng;
use wavediff_isa::program::Assembler;

use crate::examples::examples;
use crate::one_isa_of_each_table;

#[test]
fn any_bytes_decode_to_themselves_or_are_refused() {
    let mut rng = Rng::with_seed(1);
    for isa in one_isa_of_each_table() {
        let mut legal = 0;
        for _ in 0..20_000 {
            let mut noise = vec![0; rng.usize(..=24)];
            rng.fill(&mut noise);
            let Ok(decoded) = isa.decode(&noise) else { continue };
            assert_eq!(*decoded.bytes(), noise[..decoded.size()], "on {isa:?}");
            assert!(decoded.to_string().starts_with(decoded.form.opcode.name), "{decoded:?}");
            legal += usize::from(decoded.check().is_ok());
        }
        assert!(legal > 1000, "only {legal} were legal on {isa:?}");
    }
}

/// Pieces that reach further into the parser than random characters do.
const PIECES: &str = "( ) [ ] : :: , - + | * / % << >> ~ ! = . \" ' /* */ ; \0 é 💥 0 1 63 64 255 \
    256 0x 0b 1e999 1.5 0x7fffffffffffffff -9223372036854775808 99999999999999999999 v s a ttmp \
    v[ s[ .l .h off null vcc exec lit( neg( abs( sext( hwreg( offset: op_sel:[ .set .byte";

fn damaged(text: &str, pieces: &[&str], rng: &mut Rng) -> String {
    let mut chars: Vec<char> = text.chars().collect();
    for _ in 0..rng.usize(1..=3) {
        let start = rng.usize(..=chars.len());
        let end = chars.len().min(start + [0, 0, 1, 2, 5, 100][rng.usize(..6)]);
        let piece = match rng.u8(..8) {
            0 => String::new(),
            1 => rng.char(..).into(),
            _ => pieces[rng.usize(..pieces.len())].into(),
        };
        chars.splice(start..end, piece.chars());
    }
    chars.into_iter().collect()
}

#[test]
fn damaged_text_is_legal_or_is_refused_at_a_place_in_it() {
    let (mut rng, pieces) = (Rng::with_seed(2), PIECES.split(' ').collect::<Vec<_>>());
    let mut accepted = 0;
    for example in examples() {
        for _ in 0..1000 {
            let (isa, text) = (example.isa, damaged(example.text, &pieces, &mut rng));
            match isa.parse(&text) {
                Ok(parsed) => {
                    accepted += 1;
                    assert_eq!(parsed.check(), Ok(()), "{text:?} on {isa:?}");
                }
                Err(refusal) => assert!(refusal.offset <= text.len(), "{text:?} on {isa:?}"),
            }
        }
    }
    assert!(accepted > 1000, "only {accepted} lines were accepted");
}

#[test]
fn damaged_source_is_read_or_is_refused_at_a_place_in_it() {
    let (mut rng, pieces) = (Rng::with_seed(3), PIECES.split(' ').collect::<Vec<_>>());
    for line in ["a: b: s_branch a", ".set n, (3 << 2) / -1", "n = 7 % 2", ".quad 1, -2 /* c */"] {
        for _ in 0..20_000 {
            let (text, mut out) = (damaged(line, &pieces, &mut rng), String::new());
            let mut assembler = Assembler::new(crate::isa("gfx1100"));
            if let Err(error) = assembler.line(&text, |statement| statement.print(&mut out)) {
                assert!(error.column() <= text.len() + 1, "{text:?}");
            }
        }
    }
}
