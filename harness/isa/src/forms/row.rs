//! A table row with its corrections and tags applied.

use crate::data_type::DataType;
use crate::form::{Access, Standing};
use crate::isa::Isa;
use crate::table::Opcode;

/// An operand as the table gives it.
#[derive(Clone, Copy)]
pub struct Spec {
    pub role: &'static str,
    pub class: &'static str,
    pub data_type: DataType,
    pub access: Access,
}

impl Spec {
    fn parse(text: &'static str, lanes: usize) -> Option<Spec> {
        let mut parts = text.trim_start_matches(['=', '+']).split(':');
        Some(Spec {
            role: parts.next()?,
            class: parts.next()?,
            data_type: DataType::parse(parts.next()?, lanes)?,
            access: match text.as_bytes()[0] {
                b'=' => Access::Write,
                b'+' => Access::ReadWrite,
                _ => Access::Read,
            },
        })
    }

    /// 0 for `src0`, and so on.
    pub fn source_index(&self) -> Option<u32> {
        self.role.strip_prefix("src")?.parse().ok()
    }
}

pub struct Row {
    pub isa: &'static Isa,
    pub opcode: &'static Opcode,
    pub specs: Vec<Spec>,
    pub tags: Vec<(&'static str, &'static str)>,
}

impl Row {
    pub fn new(isa: &'static Isa, opcode: &'static Opcode) -> Row {
        let parse = |text| {
            let spec = Spec::parse(text, isa.target.lanes());
            spec.unwrap_or_else(|| panic!("{} has a bad operand '{text}'", opcode.name))
        };
        let mut specs: Vec<Spec> = opcode.operands.split_whitespace().map(parse).collect();
        let mut tags: Vec<_> = opcode.extensions.split_whitespace().map(|tag| (tag, "")).collect();
        for note in isa.notes_on(opcode) {
            for item in note.items.split(' ') {
                let name = item.trim_start_matches('-');
                if note.is_tag {
                    tags.retain(|(tag, _)| subject(tag) != subject(name));
                    tags.extend((name == item).then_some((name, note.source)));
                } else if name != item {
                    specs.retain(|spec| spec.role != name);
                } else {
                    let (head, data_type) = item.rsplit_once(':').expect("role:class:type");
                    let (role, class) =
                        head.trim_start_matches(['=', '+']).split_once(':').expect("role:class");
                    for spec in specs.iter_mut().filter(|spec| spec.role == role) {
                        if item.starts_with('+') {
                            spec.access = Access::ReadWrite;
                        }
                        if class != "*" {
                            spec.class = class;
                        }
                        if data_type != "*" {
                            spec.data_type = parse(item).data_type;
                        }
                    }
                }
            }
        }
        let is_halved = |tag| isa.target.wave64 && tags.iter().any(|(name, _)| *name == tag);
        for spec in &mut specs {
            let tag = match spec.role {
                "vdst" | "src2" => "wave64-halves-results",
                "src0" | "src1" => "wave64-halves-sources",
                _ => continue,
            };
            if is_halved(tag) {
                spec.data_type = spec.data_type.halved();
            }
        }
        Row { isa, opcode, specs, tags }
    }

    pub fn has(&self, tag: &str) -> bool {
        self.tags.iter().any(|(name, _)| *name == tag)
    }

    /// The entries of a list modifier that a tag such as `neg_lo-reserved:001` rules out.
    pub fn reserved_bits(&self, name: &str) -> u32 {
        let entries =
            |(tag, _): &(&'static str, &str)| tag.strip_prefix(name)?.strip_prefix("-reserved:");
        let entries = self.tags.iter().find_map(entries).unwrap_or("");
        entries.bytes().rfold(0, |bits, entry| bits << 1 | u32::from(entry == b'1'))
    }

    pub fn spec(&self, role: &str) -> Option<&Spec> {
        self.specs.iter().find(|spec| spec.role == role)
    }

    pub fn sources(&self) -> impl Iterator<Item = &Spec> {
        self.specs.iter().filter(|spec| spec.source_index().is_some())
    }

    /// Whether the opcode takes a modifier: by its tag `NAME`, `maybe-NAME` or `no-NAME`, if any.
    pub fn standing(&self, name: &str, untagged: Option<Standing>) -> Option<Standing> {
        match self.tags.iter().find(|(tag, _)| subject(tag) == name) {
            None => untagged,
            Some((tag, _)) if tag.starts_with("no-") => None,
            Some((tag, _)) if tag.starts_with("maybe-") => Some(Standing::Optional),
            Some((_, source)) if source.starts_with("inferred") => Some(Standing::Listed),
            Some((_, source)) => Some(Standing::Documented(source)),
        }
    }
}

fn subject(tag: &str) -> &str {
    tag.trim_start_matches("no-").trim_start_matches("maybe-")
}
