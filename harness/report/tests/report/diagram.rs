//! The diagram of bit fields.

use wavediff_core::{Encodings, Expectation, Finding, InstructionReproducer, Mode, Reproducer};

use crate::{page_of, read, record, site};

/// `v_mov_b32 v1, v2`
const MOVE: &str = "0x02,0x03,0x02,0x7e";

/// Each row as its label and a character for each cell: the bit, `!` where it differs, `?` where
/// it is suspect and `_` where it is missing. A row of headings gives the names of the fields.
fn rows(change: impl FnOnce(&mut Finding)) -> Vec<String> {
    let page = read(site(vec![record("one", |e| change(&mut e.finding))]), &page_of("one"));
    let tables = page.split("<table class=\"bits\">").skip(1);
    let rows =
        tables.flat_map(|table| table.split("</table>").next().unwrap().split("<tr>").skip(1));
    let cell = |tag: &str| {
        let (tag, text) = tag.split_once('>').unwrap_or_default();
        let marks = [("differs", "!"), ("suspect", "?"), ("missing", "_")];
        match marks.iter().find(|(class, _)| tag.contains(class)) {
            Some((_, mark)) => mark.to_string(),
            None if tag.starts_with("td") => text.into(),
            None if (tag == "span" || tag.contains("\"row\"")) && !text.is_empty() => {
                format!("{text} ")
            }
            None => String::new(),
        }
    };
    rows.map(|row| row.split('<').map(cell).collect::<String>().trim_end().into()).collect()
}

fn sides(ours: &str, theirs: &str, suspect: &[u32]) -> Encodings {
    Encodings { ours: ours.into(), theirs: theirs.into(), suspect: suspect.into() }
}

fn own(finding: &mut Finding) -> &mut InstructionReproducer {
    let Reproducer::Instruction(own) = &mut finding.details.reproducer else {
        panic!("not an instruction")
    };
    own
}

#[test]
fn differing_bits_are_marked_on_both_sides_under_their_field() {
    let rows = rows(|f| own(f).encodings = sides(MOVE, "0x03,0x03,0x02,0x7e", &[0xff << 17]));
    let expected = [
        "encoding vdst op src0",
        "wavediff 0111111????????0000000110000001!",
        "LLVM 0111111????????0000000110000001!",
    ];
    assert_eq!(rows, expected);
}

#[test]
fn sides_of_two_encodings_each_get_their_own_fields() {
    let long = "0x01,0x00,0x81,0xd5,0x02,0x01,0x00,0x00";
    let rows = rows(|f| own(f).encodings = sides(MOVE, long, &[]));
    assert_eq!(rows.len(), 6);
    assert_eq!([&rows[0], &rows[4]], ["encoding vdst op src0", "neg omod src2 src1 src0"]);
}

#[test]
fn a_finding_stored_without_encodings_shows_what_its_input_tells() {
    let cut = rows(|f| (f.mode, f.input) = (Mode::Bytes, "0xff,0x02,0x02,0x7e,0x81".into()));
    assert_eq!(cut[2..], ["literal", "Input ________________________10000001"]);
    let text = rows(|f| own(f).expectation = Expectation::Encoding(MOVE.into()));
    assert_eq!(text[1], "wavediff 01111110000000100000001100000010");
    assert_eq!(rows(|f| own(f).expectation = Expectation::Refusal), [""; 0]);
}

#[test]
fn a_chip_without_a_table_gets_bits_without_names() {
    let rows = rows(|f| {
        f.target = "gfx9999".into();
        own(f).encodings = sides("", MOVE, &[]);
    });
    assert_eq!(rows, ["", "LLVM 01111110000000100000001100000010"]);
}
