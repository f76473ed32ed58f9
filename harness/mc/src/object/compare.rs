//! Links LLVM's object, and compares it with our model at the same addresses. So it does not matter
//! whether the assembler works a value out or leaves a relocation for it.

use rustc_hash::FxHashMap;
use wavediff_core::{Kind, stable_hash};
use wavediff_isa::code_object::{
    CodeObject, Linked, ObjectError, Place, Rsrc1, SectionId, SymbolId,
};
use wavediff_isa::{Subtarget, hex};

use super::descriptor::{self, Descriptor, PREFIX, SGPRS, Words};
use super::field::{Field, Formula, Site};
use super::flaw::{Basis, Check, DESCRIPTOR_TABLES, Flaw};
use super::model::{Content, Kernel, Model, Section};
use super::program::Naming;
use super::symbols::{Base, symbols_in};

/// Far enough from 0 and from each other that the high half of each address and distance matters.
const LOADED_AT: u64 = 0x12_3456_0000;
const OTHERS_AT: u64 = 0x77_8000_0000;

const RELOCATION_TABLE: Basis = Basis::Guide("Relocation Records");
const ARITHMETIC: Basis = Basis::Law("An object must hold the values that its source gives.");

fn undefined_address(name: &str) -> u64 {
    OTHERS_AT + 16 * (stable_hash(name) % (1 << 24))
}

/// An object of LLVM's, with its parts by name.
pub struct Loaded<'a> {
    pub object: CodeObject<'a>,
    linked: Linked,
    /// Nothing for a name that several have.
    sections: FxHashMap<&'a str, Option<SectionId>>,
    symbols: FxHashMap<&'a str, SymbolId>,
}

impl<'a> Loaded<'a> {
    pub fn new(file: &'a [u8]) -> Result<Loaded<'a>, ObjectError> {
        let object = CodeObject::parse(file)?;
        let linked = object.link(LOADED_AT, |symbol| Some(undefined_address(symbol.name)))?;
        let mut sections = FxHashMap::default();
        for (index, section) in object.sections.iter().enumerate() {
            sections
                .entry(section.name)
                .and_modify(|id| *id = None)
                .or_insert(Some(SectionId(index)));
        }
        let symbols = object
            .symbols
            .iter()
            .enumerate()
            .map(|(index, own)| (own.name, SymbolId(index)))
            .collect();
        Ok(Loaded { object, linked, sections, symbols })
    }

    pub fn section(&self, name: &str) -> Option<SectionId> {
        *self.sections.get(name)?
    }

    pub fn place_of(&self, symbol: &str) -> Option<(SectionId, u64)> {
        match self.object.symbols[self.symbols.get(symbol)?.0].place {
            Place::Section(section, offset) => Some((section, offset)),
            _ => None,
        }
    }

    /// As it is in the file, without the distance to its code.
    pub fn descriptor(&self, kernel: &str) -> Option<Words> {
        let (section, offset) = self.place_of(&format!("{kernel}.kd"))?;
        let bytes = self.object.section(section).data.get(offset as usize..)?.get(..64)?;
        let mut words: Words =
            std::array::from_fn(|index| u32::from_le_bytes(bytes.as_chunks().0[index]));
        words[4..6].fill(0);
        Some(words)
    }

    fn entry_of(&self, address: i64) -> i64 {
        let table = self.linked.segments.last().expect("the table comes last");
        let index = table
            .bytes
            .as_chunks()
            .0
            .iter()
            .position(|&entry| i64::from_le_bytes(entry) == address);
        index.map_or(0, |index| table.address as i64 + 8 * index as i64)
    }
}

/// One program, and its part of LLVM's object.
#[derive(Clone, Copy)]
pub struct Pair<'a> {
    pub model: &'a Model,
    pub theirs: &'a Loaded<'a>,
    pub naming: Naming,
    /// That of the nearest chip, for one without a table.
    pub subtarget: &'a Subtarget,
}

/// The names of the fields in which two descriptors differ, each with a word that shows it.
pub fn differences(
    subtarget: &Subtarget,
    one: &Words,
    other: &Words,
    known: &Words,
) -> Vec<(&'static str, usize)> {
    let differs =
        |bit: &usize| ((one[bit / 32] ^ other[bit / 32]) & known[bit / 32]) >> (bit % 32) & 1 != 0;
    let mut fields: Vec<_> = (0..512)
        .filter(differs)
        .map(|bit| (descriptor::owner_of(subtarget, bit as u32), bit / 32))
        .collect();
    fields.dedup();
    fields
}

impl<'a> Pair<'a> {
    pub fn id_of(&self, section: &Section) -> Option<SectionId> {
        self.theirs.section(&self.naming.of(&section.name))
    }

    fn address(&self, base: Base) -> Option<i64> {
        Some(match base {
            Base::Section(index) => {
                self.theirs.linked.address_in(self.id_of(&self.model.sections[index])?, 0)
            }
            Base::Undefined(name) => undefined_address(&self.naming.of(name)),
        } as i64)
    }

    /// Fails if the instructions differ, so that addresses cannot be compared. The other lanes judge
    /// those.
    pub fn layout_flaws(&self, flaws: &mut Vec<Flaw>) -> Result<(), &'static str> {
        let mut is_field: Vec<Vec<bool>> =
            self.model.sections.iter().map(|own| vec![false; own.bytes.len()]).collect();
        let is_placed = |field: &&Field| {
            field.offset as usize + field.size <= self.model.sections[field.section].bytes.len()
        };
        let fields: Vec<&Field> = self.model.fields.iter().filter(is_placed).collect();
        for field in &fields {
            is_field[field.section][field.offset as usize..][..field.size].fill(true);
        }
        let mut misplaced = Vec::new();
        for (index, section) in self.model.sections.iter().enumerate() {
            let has_branch =
                fields.iter().any(|own| own.section == index && own.site == Site::Branch);
            misplaced.extend(self.section_flaw(section, &is_field[index], has_branch)?);
        }
        if misplaced.is_empty() {
            flaws.extend(fields.into_iter().filter_map(|field| self.field_flaw(field)));
            self.symbol_flaws(flaws);
        }
        flaws.extend(misplaced);
        Ok(())
    }

    fn section_flaw(
        &self,
        section: &Section,
        is_field: &[bool],
        has_branch: bool,
    ) -> Result<Option<Flaw>, &'static str> {
        const OTHER_CODE: &str = "its instructions are not those that we lay out";
        let Some(theirs) = self.id_of(section).map(|id| self.theirs.object.section(id)) else {
            return Ok(None);
        };
        let is_resized = !section.is_cut
            && !section.pieces.is_empty()
            && theirs.size != section.bytes.len() as u64;
        // An assembler may pad a branch, as for a flaw of GFX10.1.
        if is_resized && has_branch {
            return Err(OTHER_CODE);
        }
        let their_byte = |at: usize| {
            theirs
                .data
                .get(at)
                .copied()
                .or((theirs.data.is_empty() && theirs.size > at as u64).then_some(0))
        };
        let is_wrong = |(range, content): &&(std::ops::Range<usize>, Content)| {
            *content != Content::Unspecified
                && range
                    .clone()
                    .any(|at| !is_field[at] && their_byte(at) != Some(section.bytes[at]))
        };
        let wrong =
            section.pieces.iter().find(is_wrong).or(section.pieces.last().filter(|_| is_resized));
        let Some((range, content)) = wrong else { return Ok(None) };
        if *content == Content::Instruction
            || (is_resized
                && section.pieces.iter().any(|(_, own)| *own == Content::Instruction)
                && !self.model.features.iter().any(|own| own.contains("alignment")))
        {
            return Err(OTHER_CODE);
        }
        let (name, offset) = (&section.name, range.start);
        let bytes = section.bytes[offset..range.end.min(offset + 16)].to_vec();
        let found: Vec<u8> = (offset..offset + bytes.len()).filter_map(their_byte).collect();
        let sides = [
            format!(
                "has [{}] at {name}+{offset:#x}, of {} bytes",
                hex::to_string(&bytes),
                section.bytes.len()
            ),
            format!("has [{}] there, of {} bytes", hex::to_string(&found), theirs.size),
        ];
        let basis = match content {
            Content::Padding if section.is_code => {
                Basis::Open("No document says how code is padded.")
            }
            _ => ARITHMETIC,
        };
        let check = Check::Bytes { section: name.clone(), offset, bytes };
        Ok(Some(Flaw::of_assembler(Kind::WrongEncoding, content.to_string(), basis, sides, check)))
    }

    fn field_flaw(&self, field: &Field) -> Option<Flaw> {
        let (symbols, section) = (&self.model.symbols, &self.model.sections[field.section]);
        let (id, offset) = (self.id_of(section)?, field.offset as usize);
        let relocations =
            self.theirs.object.section(id).relocations_in(field.offset..field.offset + 1);
        // Where the addend is in the field, the guide gives it no sign.
        if field.relocation.is_some_and(|own| own.shift > 0)
            && relocations.iter().any(|own| own.addend.is_none())
        {
            return None;
        }
        let values = field.values(symbols, &|base| self.address(base), &|address| {
            self.theirs.entry_of(address)
        })?;
        let found = self.theirs.linked.segments[id.0].bytes.get(offset..offset + field.size)?;
        if values.iter().any(|value| value.to_le_bytes()[..field.size] == *found) {
            return None;
        }
        let symbol = symbols_in(&field.expression).next().unwrap_or("");
        if field.relocation.is_some_and(|own| own.formula == Formula::ToEntry)
            && symbols
                .value(symbol, &|base| self.address(base))
                .is_some_and(|address| self.theirs.entry_of(address) == 0)
        {
            let sides = [
                format!("asks for the entry of {symbol} in the global offset table"),
                "asks for the entry of another address, plus the distance".into(),
            ];
            let check = Check::Dumps("-r", format!("R_AMDGPU_GOTPCREL{{{{[^ ]* +}}}}{symbol}"));
            return Some(Flaw::of_assembler(
                Kind::WrongEncoding,
                "got-entry".into(),
                RELOCATION_TABLE,
                sides,
                check,
            ));
        }
        let (name, bytes) = (&section.name, values[0].to_le_bytes()[..field.size].to_vec());
        let how = if relocations.is_empty() { "" } else { ", by a relocation" };
        let sides = [
            format!("has [{}] at {name}+{offset:#x}, once it is linked", hex::to_string(&bytes)),
            format!("has [{}] there{how}", hex::to_string(found)),
        ];
        let mut check = Check::Bytes { section: name.clone(), offset, bytes };
        let (cause, basis) = match field.relocation {
            Some(own) => {
                if symbols.constant(&field.expression).is_none() {
                    check = Check::Dumps("-r", own.name.into());
                }
                (field.class(symbols), RELOCATION_TABLE)
            }
            None if field.site == Site::Literal && !relocations.is_empty() => {
                let why = "No document says when a symbol in an instruction is relative to it.";
                ("literal:made-relative".into(), Basis::Open(why))
            }
            None => (field.class(symbols), ARITHMETIC),
        };
        Some(Flaw::of_assembler(Kind::WrongEncoding, cause, basis, sides, check))
    }

    fn symbol_flaws(&self, flaws: &mut Vec<Flaw>) {
        let symbols = &self.model.symbols;
        let mut names: Vec<&String> =
            symbols.definitions.keys().filter(|name| !name.starts_with('.')).collect();
        names.sort();
        let sizes: FxHashMap<&String, &String> =
            self.model.sizes.iter().map(|(name, size)| (name, size)).collect();
        for name in names {
            let Some(&id) = self.theirs.symbols.get(&*self.naming.of(name)) else { continue };
            let theirs = &self.theirs.object.symbols[id.0];
            let address = self
                .theirs
                .linked
                .address_of(id)
                .filter(|_| matches!(theirs.place, Place::Section(..) | Place::Absolute(_)));
            let value = symbols.value(name, &|base| self.address(base)).zip(address);
            let size =
                sizes.get(name).and_then(|size| symbols.constant(size)).zip(Some(theirs.size));
            for (part, both) in [("value", value), ("size", size)] {
                let Some((ours, theirs)) = both.filter(|&(ours, theirs)| ours as u64 != theirs)
                else {
                    continue;
                };
                let sides =
                    [format!("gives {name} the {part} {ours:#x}"), format!("gives it {theirs:#x}")];
                let check = Check::Dumps("-t", format!("{ours:016x}{{{{.*}}}} {name}"));
                flaws.push(Flaw::of_assembler(
                    Kind::WrongEncoding,
                    format!("symbol:{part}"),
                    ARITHMETIC,
                    sides,
                    check,
                ));
            }
        }
    }

    pub fn descriptor_flaws(&self, kernel: &Kernel, flaws: &mut Vec<Flaw>) {
        let name = self.naming.of(&kernel.name);
        let Some(((_, offset), words)) =
            self.theirs.place_of(&format!("{name}.kd")).zip(self.theirs.descriptor(&name))
        else {
            return;
        };
        if offset % 64 != 0 {
            let sides = [
                "aligns a descriptor to 64 bytes".into(),
                format!("puts it at offset {offset:#x}"),
            ];
            let check = Check::Dumps(
                "-t",
                format!("{:016x}{{{{.*}}}} {}.kd", offset.next_multiple_of(64), kernel.name),
            );
            flaws.push(Flaw::of_assembler(
                Kind::AcceptsInvalid,
                "descriptor:misaligned".into(),
                DESCRIPTOR_TABLES,
                sides,
                check,
            ));
        }
        let mut add = |cause: String, sides, check| {
            flaws.push(Flaw::of_assembler(
                Kind::WrongEncoding,
                cause,
                DESCRIPTOR_TABLES,
                sides,
                check,
            ))
        };
        let Some(Descriptor { words: ours, known, least_sgprs, .. }) = &kernel.descriptor else {
            return;
        };
        let word_check = |index: usize, word: u32| Check::Bytes {
            section: self.model.sections[kernel.section].name.clone(),
            offset: offset as usize + 4 * index,
            bytes: word.to_le_bytes().into(),
        };
        for (field, index) in differences(self.subtarget, ours, &words, known) {
            let bits = descriptor::directives_of(self.subtarget)
                .find(|own| own.name == field)
                .map(|own| own.field);
            let mut right = words;
            match bits {
                Some(bits) => bits.set(&mut right, bits.get(ours)),
                None => right[index] ^= (words[index] ^ ours[index]) & known[index],
            }
            let sides = [
                format!(
                    "has {:#010x} at byte {} of the descriptor, for {PREFIX}{field}",
                    right[index],
                    4 * index
                ),
                format!("has {:#010x}", words[index]),
            ];
            add(format!("amdhsa_{field}"), sides, word_check(index, right[index]));
        }
        let given = Rsrc1(words[12]).sgprs(self.subtarget.target);
        if let Some((needed, given)) =
            least_sgprs.zip(given).filter(|(needed, given)| needed > given)
        {
            let sides = [format!("counts {needed} SGPRs"), format!("asks for {given}")];
            let right = words[12] & !(15 << 6) | (needed.div_ceil(8) - 1) << 6;
            add(format!("amdhsa_{SGPRS}:too-few"), sides, word_check(12, right));
        }
    }

    /// `again` is the object of the text that llvm-mc prints for the program.
    pub fn reprint_flaws(&self, again: &Loaded, flaws: &mut Vec<Flaw>) {
        const LAW: Basis = Basis::Law("What llvm-mc prints must assemble to the same object.");
        for section in &self.model.sections {
            let name = self.naming.of(&section.name);
            let Some((first, second)) = self.theirs.section(&name).zip(again.section(&name)) else {
                continue;
            };
            let (first, second) = (self.theirs.object.section(first), again.object.section(second));
            let is_changed = |at: &usize| first.data.get(*at) != second.data.get(*at);
            let changed = (0..first.data.len().max(second.data.len())).find(is_changed);
            let relocations =
                |object: &CodeObject, section: &wavediff_isa::code_object::Section| -> Vec<_> {
                    let named = |own: &wavediff_isa::code_object::Relocation| {
                        (
                            own.offset,
                            own.kind,
                            own.addend,
                            own.symbol.map(|id| object.symbols[id.0].name.to_owned()),
                        )
                    };
                    section.relocations.iter().map(named).collect()
                };
            let (before, after) =
                (relocations(&self.theirs.object, first), relocations(&again.object, second));
            let moved = before.iter().chain(&after).find(|own| {
                before.binary_search(own).is_err() || after.binary_search(own).is_err()
            });
            let Some(at) = changed.or(moved.filter(|_| before != after).map(|own| own.0 as usize))
            else {
                continue;
            };
            let Some(part) = self.part_at(section, at, again) else { continue };
            let bytes = first.data.iter().skip(at).take(4).copied().collect();
            let sides = [
                format!("expects the same bytes and relocations at {}+{at:#x}", section.name),
                "prints text that assembles to others".into(),
            ];
            let check = Check::Reprinted(
                Check::Bytes { section: section.name.clone(), offset: at, bytes }.into(),
            );
            flaws.push(Flaw::of_assembler(
                Kind::Roundtrip,
                format!("printed:{part}"),
                LAW,
                sides,
                check,
            ));
        }
    }

    /// What a byte belongs to. Nothing if it may be an instruction, which the other lanes judge.
    fn part_at(&self, section: &Section, at: usize, again: &Loaded) -> Option<String> {
        for name in self.model.kernels.iter().map(|kernel| self.naming.of(&kernel.name)) {
            let (id, start) = self.theirs.place_of(&format!("{name}.kd"))?;
            if Some(id) == self.id_of(section) && (start..start + 64).contains(&(at as u64)) {
                let fields = differences(
                    self.subtarget,
                    &self.theirs.descriptor(&name)?,
                    &again.descriptor(&name)?,
                    &[!0; 16],
                );
                return Some(format!(
                    "amdhsa_{}",
                    fields.first().map_or("kernel", |(field, _)| field)
                ));
            }
        }
        let is_here = |own: &&Field| {
            std::ptr::eq(&self.model.sections[own.section], section)
                && (own.offset..own.offset + own.size as u64).contains(&(at as u64))
        };
        if self.model.fields.iter().any(|own| is_here(&own)) {
            return Some("expression".into());
        }
        let (_, content) = section.pieces.iter().find(|(range, _)| range.contains(&at))?;
        (*content != Content::Instruction).then(|| content.to_string())
    }
}
