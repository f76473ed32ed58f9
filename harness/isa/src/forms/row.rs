//! A table row with its corrections and tags applied.

use crate::corrections::Change;
use crate::data_type::DataType;
use crate::form::{Access, Support};
use crate::isa::Isa;
use crate::names::{Modifier, Role};
use crate::table::Opcode;
use crate::tags::{Answer, Fact, Facts, Subject, Tag};

/// An operand as the table gives it.
#[derive(Clone, Copy)]
pub struct Spec {
    pub role: Role,
    /// `-` if AMD's data names none.
    pub field: &'static str,
    pub class: &'static str,
    pub data_type: DataType,
    pub is_splat: bool,
    pub access: Access,
}

impl Spec {
    fn parse(text: &'static str, lanes: usize) -> Option<Spec> {
        let mut parts = text.trim_start_matches(['=', '+']).split(':');
        let (field, class) = (parts.next()?, parts.next()?);
        Some(Spec {
            role: match (field, class) {
                ("-", "vcc") => Role::Src2,
                ("-", _) => Role::Vaddr,
                ("vsrc", _) => Role::Data,
                _ => field.parse().ok()?,
            },
            field,
            class,
            data_type: DataType::parse(parts.next()?, lanes)?,
            is_splat: false,
            access: match text.as_bytes()[0] {
                b'=' => Access::Write,
                b'+' => Access::ReadWrite,
                _ => Access::Read,
            },
        })
    }

    /// Applies an item of an `operand` line, if it is about this operand.
    fn change(&mut self, item: &'static str, lanes: usize) -> Option<()> {
        let mut parts = item.trim_start_matches(['=', '+']).split(':');
        let (field, class, data_type) = (parts.next()?, parts.next()?, parts.next()?);
        if field == self.field {
            if item.starts_with('+') {
                self.access = Access::ReadWrite;
            }
            if class != "*" {
                self.class = class;
            }
            if data_type != "*" {
                self.data_type = DataType::parse(data_type, lanes)?;
            }
        }
        Some(())
    }
}

pub struct Row {
    pub isa: &'static Isa,
    pub opcode: &'static Opcode,
    pub specs: Vec<Spec>,
    pub facts: Facts,
}

impl Row {
    pub fn new(isa: &'static Isa, opcode: &'static Opcode) -> Row {
        let lanes = isa.target.lanes();
        let bad = |text| -> ! { panic!("{} has a bad operand '{text}'", opcode.name) };
        let parse = |text| Spec::parse(text, lanes).unwrap_or_else(|| bad(text));
        let mut specs: Vec<Spec> = opcode.operands.split_whitespace().map(parse).collect();
        let mut facts: Vec<_> =
            opcode.tags.split_whitespace().map(|t| Fact::parse(t, "")).collect();
        for change in isa.notes_on(opcode).flat_map(|note| &note.changes) {
            match *change {
                Change::Fact(fact) => {
                    facts.retain(|earlier| earlier.subject != fact.subject);
                    facts.push(fact);
                }
                Change::RemoveOperand(field) => specs.retain(|spec| spec.field != field),
                Change::Operand(item) => specs
                    .iter_mut()
                    .for_each(|s| s.change(item, lanes).unwrap_or_else(|| bad(item))),
            }
        }
        let facts = Facts(facts.leak());
        for spec in &mut specs {
            spec.is_splat = facts.has(Tag::SplatConstants);
            let tag = match spec.role {
                Role::Vdst | Role::Src2 => Tag::Wave64HalvesResults,
                Role::Src0 | Role::Src1 => Tag::Wave64HalvesSources,
                _ => continue,
            };
            if isa.target.wave64 && facts.has(tag) {
                spec.data_type = spec.data_type.halved();
            }
        }
        Row { isa, opcode, specs, facts }
    }

    pub fn has(&self, subject: impl Into<Subject>) -> bool {
        self.facts.has(subject)
    }

    pub fn reserved_bits(&self, modifier: Modifier) -> u32 {
        let bits = |fact: &Fact| match (fact.subject, fact.answer) {
            (Subject::Reserved(named, bits), Answer::Yes) if named == modifier => bits,
            _ => 0,
        };
        self.facts.0.iter().map(bits).fold(0, |all, bits| all | bits)
    }

    pub fn spec(&self, role: Role) -> Option<&Spec> {
        self.specs.iter().find(|spec| spec.role == role)
    }

    pub fn sources(&self) -> impl Iterator<Item = &Spec> {
        self.specs.iter().filter(|spec| spec.role.source_index().is_some())
    }

    pub fn has_float(&self) -> bool {
        self.specs.iter().any(|spec| spec.data_type.is_float())
    }

    /// Whether the opcode takes a modifier or an extension: as the tables say, if they do.
    pub fn support(&self, subject: impl Into<Subject>, unsaid: Option<Support>) -> Option<Support> {
        let Some(fact) = self.facts.about(subject) else { return unsaid };
        match fact.answer {
            Answer::Unsaid => unsaid,
            Answer::No => None,
            Answer::Maybe => Some(Support::Optional),
            Answer::Yes if fact.is_inferred() => Some(Support::Listed),
            Answer::Yes => Some(Support::Documented(fact.source)),
        }
    }
}
