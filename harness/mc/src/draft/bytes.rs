//! Drafts of the `bytes` lane.

use wavediff_isa::selector::{self, Kind};
use wavediff_isa::{Field, Form, Half, Instruction, OperandKind};
use wavediff_llvm::Code;

use super::{Draft, Edit, Flag};
use crate::case::McLane;
use crate::catalog::{Catalog, PLAIN_LITERAL};

/// The name of bits that belong to no field.
const UNNAMED: &str = "reserved-bit";

/// Whether a field asks for a literal, even where the form allows none.
fn asks_for_literal(instruction: &Instruction) -> bool {
    let mut values = instruction.form.values();
    instruction.has_literal()
        || values.any(|value| instruction.selection(value).kind == Kind::Literal)
}

/// With any literal that is asked for.
fn size(instruction: &Instruction) -> usize {
    instruction
        .size()
        .max(4 * (usize::from(instruction.form.words) + usize::from(asks_for_literal(instruction))))
}

pub fn reads_literal(draft: &Draft) -> bool {
    asks_for_literal(&instruction(draft))
}

fn instruction(draft: &Draft) -> Instruction {
    let mut instruction = draft.frame();
    let value = |index: &usize| draft.form.operands[*index].value();
    for edit in &draft.edits {
        let words = &mut instruction.words;
        match edit {
            Edit::Selector(index, selector, is_high) => match &draft.form.operands[*index].kind {
                OperandKind::Value(value) => {
                    let keeps_bit = matches!(value.half, Half::Bit(bit) if bit.is_set(words));
                    value.set(words, *selector, *is_high || keeps_bit);
                }
                OperandKind::Addresses(fields) => {
                    fields.iter().for_each(|f| f.set(words, (*selector).into()))
                }
                _ => {}
            },
            Edit::Flag(index, flag) => {
                value(index).into_iter().for_each(|v| flag.field(v).set(words, 1))
            }
            Edit::Unused(_, field, bits) => {
                let flipped = field.get(words) ^ bits;
                field.set(words, flipped);
            }
            Edit::Literal(word) => instruction.set_literal(*word),
            _ => {}
        }
    }
    instruction
}

pub fn render(draft: &Draft) -> Code {
    let instruction = instruction(draft);
    let words = size(&instruction) / 4;
    let mut code: Code =
        instruction.words.iter().take(words).flat_map(|word| word.to_le_bytes()).collect();
    for edit in &draft.edits {
        if let Edit::Cut(bytes) = edit {
            code.truncate(code.len().saturating_sub(*bytes).max(1));
        }
    }
    code
}

pub fn dissect(catalog: &'static Catalog, code: &[u8]) -> Option<(&'static Form, Vec<Edit>)> {
    let mut padded = [0; 32];
    padded[..code.len()].copy_from_slice(code);
    let actual = catalog.isa.decode(&padded).ok().filter(|_| code.len() >= 4)?;
    let form = actual.form;
    let baseline = catalog.baseline(form);
    let changed = form.immediates().map(|immediate| (immediate, immediate.bits.get(&actual.words)));
    let changed =
        changed.filter(|(immediate, value)| *value != immediate.bits.get(&baseline.words));
    let edits = changed.map(|(immediate, value)| Edit::Immediate(immediate.name, value)).collect();
    let mut draft = Draft { catalog, form, lane: McLane::Bytes, edits };
    let frame = draft.frame();
    for (index, operand) in form.operands.iter().enumerate() {
        match &operand.kind {
            OperandKind::Value(value) => {
                let (selector, is_high) = value.get(&actual.words);
                if (selector, is_high) != value.get(&frame.words) {
                    draft.edits.push(Edit::Selector(index, selector, is_high));
                }
                let is_set = |flag: &Flag| flag.field(value).is_set(&actual.words);
                draft.edits.extend(
                    Flag::ALL.into_iter().filter(is_set).map(|flag| Edit::Flag(index, flag)),
                );
            }
            OperandKind::Addresses(fields) => {
                let differs = |field: &&Field| field.get(&actual.words) != field.get(&frame.words);
                let last =
                    fields.iter().rfind(differs).map(|field| field.get(&actual.words) as u16);
                draft.edits.extend(
                    last.map(|number| Edit::Selector(index, selector::VGPR + number, false)),
                );
            }
            _ => {}
        }
    }
    unused_bits(&actual, &frame, &mut draft.edits);
    let has_literal = asks_for_literal(&actual);
    let size = size(&actual);
    if code.len() < size {
        draft.edits.push(Edit::Cut(size - code.len()));
    } else if has_literal && actual.literal() != PLAIN_LITERAL {
        draft.edits.push(Edit::Literal(actual.literal()));
    }
    if actual.has_wide_literal() && actual.words[2] != 0 {
        draft.edits.push(Edit::Unused("literal", Field::new(64, 32), actual.words[2]));
    }
    Some((form, draft.edits))
}

fn unused_bits(actual: &Instruction, frame: &Instruction, edits: &mut Vec<Edit>) {
    let form = actual.form;
    let mut stray: [u32; 5] =
        std::array::from_fn(|i| (actual.words[i] ^ frame.words[i]) & !form.used[i]);
    // The enable bits of an export belong to no single operand.
    let enable = form.field("en");
    enable.set(&mut stray, enable.get(&actual.words) ^ enable.get(&frame.words));
    if stray[..form.words.into()].iter().all(|word| *word == 0) {
        return;
    }
    let unnamed = (0..form.words.into()).map(|word| (UNNAMED, Field::new(32 * word, 32)));
    for (name, field) in form.fields.iter().copied().chain(unnamed) {
        if field.is_set(&stray) {
            edits.push(Edit::Unused(name, field, field.get(&stray)));
            field.set(&mut stray, 0);
        }
    }
}

pub fn move_unused(
    name: &'static str,
    field: Field,
    bits: u32,
    from: &Form,
    onto: &Form,
) -> Option<Edit> {
    let is_same_layout = (from.encoding, from.extension) == (onto.encoding, onto.extension);
    let field = if name == UNNAMED && is_same_layout { field } else { onto.field(name) };
    let bits = bits & if name == "en" { !0 } else { !field.get(&onto.used) } & field.max();
    (bits != 0).then_some(Edit::Unused(name, field, bits))
}
