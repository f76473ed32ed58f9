//! The diagram of an instruction's bit fields, a word to a table, with both sides in it.

use maud::{Markup, PreEscaped, html};
use wavediff_core::{Encodings, Expectation, Finding, Mode};
use wavediff_isa::{DecodeError, Field, Isa, Target, Words, hex};

/// The name of the field of each bit, or empty.
type Names = Vec<&'static str>;

struct Side {
    label: &'static str,
    bytes: Vec<u8>,
    /// As many as the instruction has bits, which the bytes may fall short of.
    names: Names,
}

impl Side {
    fn bit(&self, index: usize) -> Option<bool> {
        self.bytes.get(index / 8).map(|byte| byte >> (index % 8) & 1 == 1)
    }
}

/// Nothing if neither side has bytes.
pub fn diagram(finding: &Finding) -> Option<Markup> {
    let own = finding.reproducer().instruction()?;
    let is_stored = own.encodings != Encodings::default();
    let encodings =
        if is_stored { own.encodings.clone() } else { from_the_input(finding, &own.expectation)? };
    let isa = Target::new(&finding.target, &finding.mattr).ok().map(Isa::of);
    let side = |label, text: &str| {
        let mut bytes = Vec::new();
        hex::read(text, &mut bytes).ok().filter(|()| !bytes.is_empty())?;
        Some(Side { label, names: names(isa, &bytes), bytes })
    };
    let is_decoded = finding.mode == Mode::Bytes;
    let ours = side(if is_decoded { "Input" } else { "wavediff" }, &encodings.ours);
    let sides: Vec<Side> = ours.into_iter().chain(side("LLVM", &encodings.theirs)).collect();
    let marks = Marks { sides: &sides, suspect: &encodings.suspect };
    let longest = sides.iter().max_by_key(|side| side.names.len())?;
    let has_one_layout = sides.iter().all(|side| longest.names.starts_with(&side.names));
    let any = |test: &dyn Fn(usize) -> bool| (0..longest.names.len()).any(test);
    let is_cut = |side: &Side| 8 * side.bytes.len() < side.names.len();
    Some(html! {
        section.card #bits {
            header {
                h2 { "Bit fields" }
                ul.legend {
                    @if any(&|bit| marks.differs(bit)) { li { i.differs {} "differs" } }
                    @if any(&|bit| marks.is_suspect(bit)) {
                        li { i.suspect {} "causes the fault" }
                    }
                    @if sides.iter().any(is_cut) { li { i.missing {} "missing from the bytes" } }
                }
            }
            div.scroll {
                @if has_one_layout { (marks.tables(&longest.names, &sides)) }
                @else { @for one in sides.chunks(1) { (marks.tables(&one[0].names, one)) } }
            }
            @if is_decoded && sides.len() == 2 {
                p.muted { "LLVM's bytes are what it assembles from the text that it prints." }
            }
            @for field in &own.differing_fields { div { code { (field) } } }
        }
    })
}

/// What can be told of a finding that was stored without its encodings.
fn from_the_input(finding: &Finding, expectation: &Expectation) -> Option<Encodings> {
    let ours = match expectation {
        _ if finding.mode == Mode::Bytes => &finding.input,
        Expectation::Encoding(bytes) => bytes,
        _ => return None,
    };
    Some(Encodings { ours: ours.clone(), ..Encodings::default() })
}

fn names(isa: Option<&'static Isa>, bytes: &[u8]) -> Names {
    let mut names = vec![""; 32 * bytes.len().div_ceil(4)];
    // The first word tells the encoding, even if the rest is cut off.
    let Some(isa) = isa.filter(|_| bytes.len() >= 4) else { return names };
    let mut padded = bytes.to_vec();
    padded.resize(bytes.len().max(size_of::<Words>()), 0);
    let mut fields: Vec<(&str, Field)> = Vec::new();
    match isa.decode(&padded) {
        Ok(instruction) => {
            let form = instruction.form;
            fields.clone_from(&form.fields);
            // Where two fields share bits, the one that this form uses names them.
            fields.sort_by_key(|(_, field)| field.get(&form.used) != field.max());
            let literal = Field::new(32 * u32::from(form.words), 32);
            fields.extend(instruction.has_literal().then_some(("literal", literal)));
            names.resize(names.len().max(8 * instruction.size()), "");
        }
        Err(DecodeError::UnknownOpcode(encoding, _)) => {
            fields.extend(isa.layout(encoding.name()).iter().flat_map(|layout| &layout.fields));
        }
        Err(_) => {}
    }
    for (name, field) in fields {
        let bits = field.lsb() as usize..(field.lsb() + field.width()) as usize;
        if let Some(free) = names.get_mut(bits).filter(|bits| bits.iter().all(|n| n.is_empty())) {
            free.fill(name);
        }
    }
    names
}

struct Marks<'a> {
    sides: &'a [Side],
    suspect: &'a [u32],
}

impl Marks<'_> {
    fn differs(&self, bit: usize) -> bool {
        matches!(self.sides, [ours, theirs] if ours.bit(bit) != theirs.bit(bit))
    }

    fn is_suspect(&self, bit: usize) -> bool {
        self.suspect.get(bit / 32).is_some_and(|mask| mask >> (bit % 32) & 1 == 1)
    }

    fn tables(&self, names: &[&str], sides: &[Side]) -> Markup {
        let table = |word: usize| {
            let bits: Vec<usize> = (32 * word..32 * word + 32).rev().collect();
            let fields: Vec<&[usize]> = bits.chunk_by(|&a, &b| names[a] == names[b]).collect();
            html! {
                table.bits {
                    colgroup { col.label; col span="32"; }
                    tr {
                        td {}
                        @for bits in &fields { (heading(names[bits[0]], bits)) }
                    }
                    @for side in sides {
                        tr { th scope="row" { (side.label) } (self.cells(side, &fields)) }
                    }
                }
            }
        };
        html! { @for word in 0..names.len() / 32 { (table(word)) } }
    }

    /// Written by hand, since cells are most of a site. No text of a user's is in them.
    fn cells(&self, side: &Side, fields: &[&[usize]]) -> Markup {
        // The suspect bits are those of the first side, where this one has the same field.
        let is_shared = |bit| side.names.get(bit) == self.sides[0].names.get(bit);
        let mut row = String::new();
        for field in fields {
            for &bit in *field {
                let mark = match side.bit(bit) {
                    None if bit < side.names.len() => "missing",
                    None => "absent",
                    _ if self.differs(bit) => "differs",
                    _ if is_shared(bit) && self.is_suspect(bit) => "suspect",
                    _ => "",
                };
                match (mark, bit == field[0]) {
                    ("", false) => row += "<td>",
                    (_, false) => row.extend(["<td class=", mark, ">"]),
                    (_, true) => row.extend(["<td class=\"edge ", mark, "\">"]),
                }
                row += side.bit(bit).map_or("", |is_set| if is_set { "1" } else { "0" });
            }
        }
        PreEscaped(row)
    }
}

/// The bits come the highest first.
fn heading(name: &str, bits: &[usize]) -> Markup {
    const LETTERS_IN_A_BIT: usize = 4;
    html! {
        th.upright[name.len() > LETTERS_IN_A_BIT * bits.len()] scope="col" colspan=(bits.len()) {
            span { (name) }
            small { (bits[0]) @if let [_, .., lowest] = bits { ":" (lowest) } }
        }
    }
}
