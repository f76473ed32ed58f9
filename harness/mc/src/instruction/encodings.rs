//! The bytes on each side of a fault, and the fields in them that bring it about.

use wavediff_isa::{Field, Instruction, Operand, OperandKind, Words, hex, selector};

use crate::case::Case;
use crate::draft::Edit;
use crate::fault::{Disagreement, Illegal, Reassembly};
use crate::instruction::reduce::Suspect;
use crate::oracle::Oracle;
use wavediff_core::Encodings;

/// `ours` is the instruction that we take the case for.
pub fn encodings(oracle: &Oracle, suspect: &Suspect, ours: Option<&Instruction>) -> Encodings {
    let fault = &suspect.fault;
    let ours = match &fault.case {
        Case::Bytes(code) => code.to_vec(),
        Case::Text(_) => ours.filter(|_| oracle.has_table).map_or(vec![], |i| i.bytes().to_vec()),
    };
    let theirs = match &fault.disagreement {
        Disagreement::AcceptsInvalid { theirs: code, .. }
        | Disagreement::WrongEncoding { theirs: code, .. }
        | Disagreement::WrongText { reassembled: code, .. } => &code[..],
        Disagreement::DecodesInvalid { reassembly, .. }
        | Disagreement::Roundtrip { reassembly, .. } => match reassembly {
            Reassembly::Stable(code) | Reassembly::Changed(code) => &code[..],
            Reassembly::Refused(_) => &[],
        },
        _ => &[],
    };
    let shown = oracle.isa().decode(if ours.is_empty() { theirs } else { &ours });
    let shown = shown.ok().filter(|_| oracle.has_table);
    Encodings {
        suspect: shown.map_or(vec![], |i| suspect_bits(suspect, &i)[..i.size() / 4].into()),
        ours: hex::to_string(&ours),
        theirs: hex::to_string(theirs),
    }
}

/// The part that breaks a rule or, for legal input, those that the minimizer could not reset.
fn suspect_bits(suspect: &Suspect, shown: &Instruction) -> Words {
    let (form, mut mask) = (shown.form, Words::default());
    if let Disagreement::AcceptsInvalid { ours, .. }
    | Disagreement::DecodesInvalid { ours: Illegal::Breaks(ours), .. } =
        &suspect.fault.disagreement
    {
        mark_named(shown, ours.subject, &mut mask);
    }
    let draft = suspect.draft().filter(|d| d.form == form && mask == Words::default());
    for edit in draft.iter().flat_map(|draft| &draft.edits) {
        match edit {
            Edit::Flag(index, flag) => {
                let value = form.operands[*index].value();
                value.map_or(Field::NONE, |value| flag.field(value)).set(&mut mask, !0);
            }
            Edit::Token(index, _) | Edit::Selector(index, ..) => {
                form.operands
                    .get(*index)
                    .into_iter()
                    .for_each(|o| mark_operand(shown, o, &mut mask));
            }
            Edit::Modifier(name, _) | Edit::Immediate(name, _) => {
                mark_named(shown, name.as_str(), &mut mask)
            }
            Edit::Unused(_, field, flipped) => {
                let marked = field.get(&mask) | flipped;
                field.set(&mut mask, marked);
            }
            Edit::Literal(_) => mark_literal(shown, &mut mask),
            Edit::Mnemonic(_) | Edit::Cut(_) => {}
        }
    }
    mask
}

fn mark_named(shown: &Instruction, name: &str, mask: &mut Words) {
    let form = shown.form;
    let immediate = form.immediates().find(|immediate| immediate.name.as_str() == name);
    match (immediate, name.parse().ok().and_then(|role| form.operand(role))) {
        (Some(immediate), _) => immediate.bits.set(mask, !0),
        (_, Some(operand)) => mark_operand(shown, operand, mask),
        _ => form.field(name).set(mask, !0),
    }
}

fn mark_operand(shown: &Instruction, operand: &Operand, mask: &mut Words) {
    match &operand.kind {
        OperandKind::Value(value) => {
            value.field.set(mask, !0);
            if shown.selection(value).selector == selector::LITERAL {
                mark_literal(shown, mask);
            }
        }
        OperandKind::Immediate(immediate) => immediate.bits.set(mask, !0),
        OperandKind::Addresses(fields) => fields.iter().for_each(|field| field.set(mask, !0)),
        OperandKind::Literal(_) => mark_literal(shown, mask),
        OperandKind::Off => {}
    }
}

fn mark_literal(shown: &Instruction, mask: &mut Words) {
    if shown.has_literal() {
        mask[usize::from(shown.form.words)] = !0;
    }
}
