//! A case seen as a form's baseline and the edits that set it apart.
//!
//! The sweep makes cases by adding edits, the minimizer by removing them, and probing by moving
//! them to other forms. The features of the edits that remain name a finding's cause.

mod bytes;
mod feature;
mod text;

use wavediff_isa::constant::Format;
use wavediff_isa::selector::Kind;
use wavediff_isa::{Access, Field, Form, Instruction, Modifier, Name, Value};

use crate::case::{Case, McLane};
use crate::catalog::{Catalog, last_fit, with_plain_operands};
pub use feature::{Feature, part_name, role_name};
pub use text::{pieces, spell_registers};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Flag {
    Neg,
    Abs,
    Sext,
}

impl Flag {
    pub const ALL: [Flag; 3] = [Flag::Neg, Flag::Abs, Flag::Sext];

    pub fn field(self, value: &Value) -> Field {
        [value.neg, value.abs, value.sext][self as usize]
    }
}

/// A number in an edit is the index of an operand.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Edit {
    Flag(usize, Flag),
    /// In text: an operand, or nothing in its place.
    Token(usize, String),
    /// In text: the modifier of that name, or nothing in its place.
    Modifier(Name, String),
    Mnemonic(String),
    /// In bytes: a selector, and whether it means the high half.
    Selector(usize, u16, bool),
    Literal(u32),
    Immediate(Name, u32),
    /// In bytes: these bits of a field that the form does not use are flipped.
    Unused(&'static str, Field, u32),
    /// In bytes: this many are missing at the end.
    Cut(usize),
}

impl Edit {
    fn operand(&self) -> Option<usize> {
        match self {
            Edit::Flag(index, _) | Edit::Token(index, _) | Edit::Selector(index, ..) => {
                Some(*index)
            }
            _ => None,
        }
    }
}

/// Whether an operand's field can hold a selector, legal or not.
pub fn holds(value: &Value, words: &wavediff_isa::Words, selector: u16) -> bool {
    let mut words = *words;
    value.set(&mut words, selector, false);
    value.get(&words).0 == selector
}

#[derive(Clone)]
pub struct Draft {
    pub catalog: &'static Catalog,
    pub form: &'static Form,
    pub lane: McLane,
    pub edits: Vec<Edit>,
}

impl Draft {
    /// Nothing if we know no form that the case could be.
    pub fn of(catalog: &'static Catalog, case: &Case) -> Option<Draft> {
        let (form, edits) = match case {
            Case::Text(line) => text::dissect(catalog, line)?,
            Case::Bytes(code) => bytes::dissect(catalog, code)?,
        };
        Some(Draft { catalog, form, lane: case.lane(), edits })
    }

    pub fn with_edits(&self, edits: Vec<Edit>) -> Draft {
        Draft { edits, ..*self }
    }

    /// Without the edits that have these features. Nothing if that leaves all edits, or none.
    pub fn without(&self, features: &[Feature]) -> Option<Draft> {
        let frame = self.frame();
        let mut edits = self.edits.clone();
        edits.retain(|edit| !features.contains(&self.feature(&frame, edit)));
        (1..self.edits.len()).contains(&edits.len()).then(|| self.with_edits(edits))
    }

    pub fn case(&self) -> Case {
        match self.lane {
            McLane::Asm => Case::Text(text::render(self)),
            McLane::Bytes => Case::Bytes(bytes::render(self)),
        }
    }

    /// The baseline with this draft's modifiers, and operands of the sizes that they ask for.
    pub fn frame(&self) -> Instruction {
        let baseline = self.catalog.baseline(self.form);
        let mut words = baseline.words;
        for edit in &self.edits {
            let (Edit::Modifier(name, _) | Edit::Immediate(name, _)) = edit else { continue };
            let Some(immediate) = self.form.immediate(*name) else {
                continue;
            };
            let value = match edit {
                Edit::Immediate(_, value) => Some(*value),
                Edit::Modifier(_, text) if !text.is_empty() => {
                    self.form.isa.parse_modifier(immediate, text)
                }
                _ => Some(immediate.default),
            };
            immediate.bits.set(&mut words, value.unwrap_or(immediate.default));
        }
        if words == baseline.words {
            return baseline;
        }
        // Register halves share their bits with `op_sel`, which wins here.
        let mut frame = with_plain_operands(self.form, words);
        if let Some(op_sel) = self.form.modifier(Modifier::OpSel) {
            op_sel.bits.set(&mut frame.words, op_sel.bits.get(&words));
        }
        frame
    }

    /// The number format of the first edited source of an ALU instruction.
    pub fn format(&self) -> Option<Format> {
        let is_alu = self.form.encoding.is_vector_alu() || self.form.encoding.is_scalar_alu();
        let edited = self.edits.iter().filter_map(Edit::operand).map(|i| &self.form.operands[i]);
        let sources = edited.filter(|o| o.access == Access::Read);
        sources
            .filter_map(|operand| operand.value())
            .next()
            .filter(|_| is_alu)
            .map(|value| value.format)
    }

    /// Whether the cause lies among the 16-bit opcodes, which tools define apart from the others.
    pub fn is_16_bit(&self) -> bool {
        let has_16_bits = |operand: &wavediff_isa::Operand| {
            operand.value().is_some_and(|value| value.data_type.element_bits == 16)
        };
        let is_destination_edited = self
            .edits
            .iter()
            .filter_map(Edit::operand)
            .any(|i| self.form.operands[i].access != Access::Read);
        // The lanes that DPP picks have nothing to do with the width of the data.
        let picks_lanes = |edit: &Edit| {
            matches!(edit, Edit::Modifier(name, _) | Edit::Immediate(name, _)
                if *name == Modifier::Dpp8 || *name == Modifier::DppCtrl)
        };
        let is_about_lanes = !self.edits.is_empty() && self.edits.iter().all(picks_lanes);
        self.form.encoding.is_vector_alu()
            && !is_about_lanes
            && !is_destination_edited
            && self.form.operands.iter().any(has_16_bits)
    }

    /// The same edits on another form: one draft for each operand that can take their place.
    pub fn onto(&self, catalog: &'static Catalog, form: &'static Form) -> Vec<Draft> {
        let mut edited: Vec<usize> = self.edits.iter().filter_map(Edit::operand).collect();
        edited.sort_unstable();
        edited.dedup();
        let peers = |form: &'static Form, index: usize| {
            let role = part_name(self.form, self.form.operands[index].role.name());
            (0..form.operands.len())
                .filter(move |&other| part_name(form, form.operands[other].role.name()) == role)
        };
        let place = |shift: Option<usize>| {
            let moved = |index: usize| {
                let rank =
                    shift.or_else(|| peers(self.form, index).position(|peer| peer == index))?;
                peers(form, index).nth(rank)
            };
            let mut draft = Draft { catalog, form, lane: self.lane, edits: Vec::new() };
            let (operands, rest): (Vec<_>, Vec<_>) =
                self.edits.iter().partition(|e| e.operand().is_some());
            for edit in rest.into_iter().chain(operands) {
                let edit = self.move_edit(edit, &draft, edit.operand().map_or(Some(0), moved)?)?;
                draft.edits.push(edit);
            }
            Some(draft)
        };
        match edited[..] {
            [only] => (0..peers(form, only).count()).filter_map(|rank| place(Some(rank))).collect(),
            _ => place(None).into_iter().collect(),
        }
    }

    fn move_edit(&self, edit: &Edit, onto: &Draft, index: usize) -> Option<Edit> {
        let form = onto.form;
        Some(match edit {
            Edit::Flag(_, flag) => {
                let exists = flag.field(form.operands[index].value()?).exists();
                (exists || self.lane == McLane::Asm).then_some(Edit::Flag(index, *flag))?
            }
            Edit::Token(from, token) => {
                Edit::Token(index, text::move_token(self, *from, token, onto, index))
            }
            Edit::Selector(from, selector, high) => {
                let (_, selector) = self.resize(*from, *selector, onto, index)?;
                let is_held = form.operands[index]
                    .value()
                    .is_some_and(|value| holds(value, &form.template, selector));
                is_held.then_some(Edit::Selector(index, selector, *high))?
            }
            Edit::Immediate(name, value) => {
                form.immediate(*name).filter(|immediate| *value <= immediate.bits.max())?;
                edit.clone()
            }
            Edit::Unused(name, field, bits) => {
                bytes::move_unused(name, *field, *bits, self.form, form)?
            }
            Edit::Mnemonic(_) if !std::ptr::eq(form.opcode, self.form.opcode) => return None,
            Edit::Modifier(..) | Edit::Mnemonic(_) | Edit::Literal(_) | Edit::Cut(_) => {
                edit.clone()
            }
        })
    }

    /// How much larger the other operand is, and the selector that keeps registers which end at
    /// the top of their file there.
    fn resize(&self, from: usize, selector: u16, onto: &Draft, index: usize) -> Option<(i16, u16)> {
        let size = |draft: &Draft, index: usize| {
            Some(draft.frame().selection(draft.form.operands[index].value()?).registers)
        };
        let (old, new) = (size(self, from)?, size(onto, index)?);
        let kind: Kind = self.form.isa.selectors.kind(selector);
        let is_last = last_fit(self.form.isa, kind, old) == Some(selector);
        let selector = if is_last { last_fit(onto.form.isa, kind, new)? } else { selector };
        Some((i16::from(new) - i16::from(old), selector))
    }
}
