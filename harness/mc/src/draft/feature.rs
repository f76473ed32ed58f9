//! What an edit is, in words that hold across opcodes and chips.

use std::fmt;

use wavediff_isa::constant::Number;
use wavediff_isa::selector::{self, Kind};
use wavediff_isa::{Access, Atom, Features, Form, Instruction, OperandKind, Tag, Value};

use super::{Draft, Edit};
use crate::catalog::FUNCTIONS;
use crate::catalog::last_fit;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Feature {
    /// An operand's role, a modifier or a field.
    pub part: &'static str,
    /// The class of its value, or empty if any will do.
    pub class: &'static str,
}

impl fmt::Display for Feature {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.part)?;
        if self.class.is_empty() { Ok(()) } else { write!(f, ":{}", self.class) }
    }
}

/// One name for parts that tools treat alike, such as all the sources of an ALU instruction.
pub fn role_name(role: &str) -> &str {
    match role {
        "src0" | "src1" | "src2" | "ssrc0" | "ssrc1" | "vsrc0" | "vsrc1" | "vsrc2" | "vsrc3" => {
            "source"
        }
        "srcx0" | "srcy0" | "vsrcx1" | "vsrcy1" | "scale_src0" | "scale_src1" => "source",
        "vdst" | "sdst" | "vdstx" | "vdsty" => "destination",
        "data" | "data0" | "data1" | "vdata" | "sdata" => "data",
        "addr" | "vaddr" => "address",
        "srsrc" | "ssamp" | "sbase" => "descriptor",
        "dst_sel" | "src0_sel" | "src1_sel" => "sdwa-select",
        "offset0" | "offset1" => "offset",
        "row_mask" | "bank_mask" => "dpp-mask",
        "neg_lo" | "neg_hi" => "packed-neg",
        "op_sel_hi" => "op_sel",
        "src0_neg" | "src1_neg" => "neg",
        "src0_abs" | "src1_abs" => "abs",
        "src0_sext" | "src1_sext" => "sext",
        other => other,
    }
}

/// The name of an operand or modifier of a form. An immediate goes by what it holds, since `simm16`
/// can be anything.
pub fn part_name(form: &Form, role: &'static str) -> &'static str {
    use wavediff_isa::Notation::*;
    let is_mask = |operand: &wavediff_isa::Operand| {
        operand.access == Access::Read
            && operand.value().is_some_and(|value| value.data_type.is_mask())
    };
    match form
        .immediates()
        .find(|immediate| immediate.name.as_str() == role)
        .map(|immediate| immediate.notation)
    {
        Some(HardwareRegister) => "hwreg",
        Some(Message) => "sendmsg",
        Some(Waitcnt) => "waitcnt",
        Some(Depctr) => "depctr",
        Some(Delay) => "delay",
        Some(GprIndex) => "gpr_idx",
        Some(Label) => "label",
        Some(TemporalHint(..)) if form.has(Tag::Atomic) => "atomic-th",
        Some(Small) if role == "sdata" => "immediate",
        _ if role.parse().ok().and_then(|role| form.operand(role)).is_some_and(is_mask) => "mask",
        _ => role_name(role),
    }
}

impl Draft {
    /// Sorted, without repeats.
    pub fn features(&self) -> Vec<Feature> {
        let frame = self.frame();
        let mut features: Vec<_> =
            self.edits.iter().map(|edit| self.feature(&frame, edit)).collect();
        // What is wrong with a literal is one cause, whichever operand asks for it.
        if features.iter().any(|feature| feature.part == "literal") {
            features.retain(|feature| {
                feature.class != Kind::Literal.name() || feature.part == "literal"
            });
        }
        features.sort_unstable();
        features.dedup();
        features
    }

    pub(super) fn feature(&self, frame: &Instruction, edit: &Edit) -> Feature {
        let operand = |index: usize| &self.form.operands[index];
        let (part, class) = match edit {
            Edit::Flag(_, flag) => (["neg", "abs", "sext"][*flag as usize], ""),
            Edit::Mnemonic(_) => ("mnemonic", "alias"),
            Edit::Token(index, token) => {
                (operand(*index).role.name(), self.token_class(frame, *index, token))
            }
            Edit::Selector(index, selector::LITERAL, _)
                if operand(*index)
                    .value()
                    .is_some_and(|value| !value.class.has(selector::LITERAL)) =>
            {
                ("literal", "not-allowed")
            }
            Edit::Selector(index, selector, is_high) => {
                let class =
                    operand(*index).value().map(|v| register_class(frame, v, *selector, *is_high));
                (operand(*index).role.name(), class.unwrap_or(""))
            }
            Edit::Modifier(name, text) if text.is_empty() => (name.as_str(), "omitted"),
            Edit::Modifier(name, text) => {
                (name.as_str(), if text.starts_with("no") { "negated" } else { "" })
            }
            Edit::Immediate(name, value) => {
                let immediate = self.form.immediate(*name);
                let is_legal =
                    immediate.is_some_and(|s| s.violation(self.form.isa, *value).is_none());
                (name.as_str(), if is_legal { "" } else { "reserved" })
            }
            Edit::Literal(word) => ("literal", self.literal_class(*word)),
            Edit::Unused("literal", ..) => ("literal", "high-word"),
            Edit::Unused(name, ..) => (*name, "unused"),
            Edit::Cut(bytes) if *bytes <= 4 && super::bytes::reads_literal(self) => {
                ("literal", "cut-short")
            }
            Edit::Cut(_) => ("instruction", "cut-short"),
        };
        Feature { part: part_name(self.form, part), class }
    }

    fn literal_class(&self, word: u32) -> &'static str {
        let is_reader =
            |index| self.edits.contains(&Edit::Selector(index, selector::LITERAL, false));
        let formats = self.form.operands.iter().enumerate().filter_map(|(index, operand)| {
            match &operand.kind {
                OperandKind::Literal(format) => Some(*format),
                OperandKind::Value(value) => is_reader(index).then_some(value.format),
                _ => None,
            }
        });
        match formats.max_by_key(|format| format.bits()) {
            Some(format) if format.bits() == 16 && word > 0xffff => "high-bits",
            Some(format) if format.inline_for(format.literal_value(word), true).is_some() => {
                "inlinable"
            }
            _ => "value",
        }
    }

    fn token_class(&self, frame: &Instruction, index: usize, token: &str) -> &'static str {
        let isa = self.form.isa;
        let kind = &self.form.operands[index].kind;
        let format = match kind {
            _ if token.is_empty() => return "omitted",
            OperandKind::Value(value) => value.format,
            OperandKind::Literal(format) => *format,
            _ => return "",
        };
        match (isa.parse_operand(token).map(|written| written.atom), kind) {
            (Some(Atom::Registers(registers)), OperandKind::Value(value)) => {
                register_class(frame, value, registers.selector, registers.half == Some(true))
            }
            (Some(Atom::Number { forces_literal: true, .. }), _) => "lit",
            (Some(Atom::Number { number, .. }), _) => {
                let inline = format.convert(number, isa.has(Features::INVERSE_TWO_PI)).inline;
                let inline = inline.filter(|_| matches!(kind, OperandKind::Value(_)));
                match (inline.map(|selector| isa.selectors.kind(selector)), number) {
                    (Some(Kind::InlineFloat), Number::Integer(_)) => "float-bits",
                    (Some(kind), _) => kind.name(),
                    (None, Number::Float(_)) => "float-literal",
                    (None, Number::Integer(_)) => "literal",
                }
            }
            (Some(Atom::WideLiteral(_)), _) => "lit64",
            (Some(Atom::Off), _) => "off",
            _ => {
                let is_called =
                    |name: &&str| token.split_once('(').is_some_and(|(word, _)| word == *name);
                FUNCTIONS.iter().map(|(name, _)| *name).find(is_called).unwrap_or("unreadable")
            }
        }
    }
}

fn register_class(
    frame: &Instruction,
    value: &Value,
    selector: u16,
    is_high_half: bool,
) -> &'static str {
    let isa = frame.form.isa;
    match isa.selectors.kind(selector) {
        Kind::Vgpr if is_high_half => "high-half",
        Kind::Vgpr
            if last_fit(isa, Kind::Vgpr, frame.selection(value).registers) == Some(selector) =>
        {
            "last-vgpr"
        }
        Kind::Vgpr if selector >= selector::VGPR + 128 => "high-vgpr",
        Kind::Sgpr
            if last_fit(isa, Kind::Sgpr, frame.selection(value).registers) == Some(selector) =>
        {
            "last-sgpr"
        }
        kind => kind.name(),
    }
}
