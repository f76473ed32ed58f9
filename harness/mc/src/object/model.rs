//! Our assembler for whole programs: what each section must hold, and what must be refused.
//!
//! A section is known up to the first statement that we cannot lay out.

use std::collections::BTreeSet;
use std::ops::Range;

use rustc_hash::FxHashMap;
use wavediff_isa::program::quoted;
use wavediff_isa::selector::{self, Kind};
use wavediff_isa::{Instruction, Isa, OperandKind, Rule, Subtarget};

use super::descriptor::{Descriptor, Entry, PREFIX};
use super::field::{Field, RELOCATIONS, Relocation, Site, split_specifier};
use super::program::{Program, replace_words, split_word};
use super::symbols::{Base, Definition, Symbols, arguments, split_call, symbols_in};
use crate::catalog::FUNCTIONS;
use crate::source::{MAX_CODE, NOP, block_opened_by, branch_target, is_inert};

const NEXT_FREE: [&str; 2] = [".amdgcn.next_free_vgpr", ".amdgcn.next_free_sgpr"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Content {
    Instruction,
    /// An instruction with an immediate that is set after it.
    LaterImmediate,
    Data,
    Padding,
    /// Only its length is prescribed here.
    Unspecified,
}

#[derive(Default)]
pub struct Section {
    pub name: String,
    pub is_code: bool,
    /// With zeros for the fields.
    pub bytes: Vec<u8>,
    pub pieces: Vec<(Range<usize>, Content)>,
    /// Whether more follows that we cannot lay out.
    pub is_cut: bool,
}

pub struct Kernel {
    pub name: String,
    pub section: usize,
    pub entries: Vec<Entry>,
    /// Nothing on a chip without a table.
    pub descriptor: Option<Descriptor>,
    expressions: Vec<String>,
    statements: Range<usize>,
}

/// Something for which the program must be refused.
pub struct Invalid {
    pub cause: String,
    pub why: String,
    pub is_of_descriptor: bool,
}

#[derive(Default)]
pub struct Model {
    pub sections: Vec<Section>,
    pub symbols: Symbols,
    pub fields: Vec<Field>,
    pub kernels: Vec<Kernel>,
    /// Symbols, each with the expression of its size.
    pub sizes: Vec<(String, String)>,
    pub invalid: Vec<Invalid>,
    /// The statements that an assembler must take, each with a name for its kind.
    pub firm: FxHashMap<usize, String>,
    /// The constructs in it, by which a crash is named.
    pub features: BTreeSet<String>,
}

struct Reader<'a> {
    isa: &'static Isa,
    subtarget: Option<&'a Subtarget>,
    /// From a first pass, if there was one.
    final_symbols: Option<&'a Symbols>,
    needs_final_symbols: bool,
    model: Model,
    section: usize,
    section_indices: FxHashMap<String, usize>,
    total_size: u64,
    statement: usize,
    is_in_kernel: bool,
    /// Each `.reloc`: its section and statement, its place, its type and its value.
    relocs: Vec<(usize, usize, String, &'static Relocation, String)>,
}

type Read = Result<(), String>;

impl Model {
    /// `subtarget` is nothing for a chip without a table. It fails if the object could be too large
    /// to ask for.
    pub fn of(
        isa: &'static Isa,
        subtarget: Option<&Subtarget>,
        program: &Program,
    ) -> Result<Model, String> {
        let first = Reader::read(isa, subtarget, None, program)?;
        Ok(match first.needs_final_symbols {
            true => Reader::read(isa, subtarget, Some(&first.model.symbols), program)?.finish(),
            false => first.finish(),
        })
    }
}

impl<'a> Reader<'a> {
    fn read(
        isa: &'static Isa,
        subtarget: Option<&'a Subtarget>,
        final_symbols: Option<&'a Symbols>,
        program: &Program,
    ) -> Result<Reader<'a>, String> {
        let mut reader = Reader {
            isa,
            subtarget,
            final_symbols,
            needs_final_symbols: false,
            model: Model::default(),
            section: 0,
            section_indices: FxHashMap::default(),
            total_size: 0,
            statement: 0,
            is_in_kernel: false,
            relocs: Vec::new(),
        };
        reader.enter(".text", "");
        NEXT_FREE
            .iter()
            .for_each(|name| reader.model.symbols.define(name, Definition::Constant(0)));
        for (index, statement) in program.statements.iter().enumerate() {
            reader.statement = index;
            reader.statement(statement)?;
        }
        Ok(reader)
    }

    fn statement(&mut self, statement: &str) -> Read {
        let (word, rest) = split_word(statement);
        let mut calls = FUNCTIONS.iter().map(|(name, _)| *name);
        self.model
            .features
            .extend(calls.find(|name| rest.contains(&format!("{name}("))).map(String::from));
        let list = arguments(rest);
        match (word, &list[..]) {
            (".end_amdhsa_kernel", _) if self.is_in_kernel => self.end_kernel()?,
            _ if self.is_in_kernel => self.kernel_entry(word, rest),
            _ if rest == ":" => self.label(word),
            _ if rest.starts_with('=') => self.assign(word, &rest[1..]),
            (".set" | ".equ" | ".equiv", &[name, expression]) => self.assign(name, expression),
            (".text" | ".data" | ".rodata" | ".bss", _) => self.enter(word, rest),
            (".section", &[name, ..]) => self.enter(name.trim_matches('"'), &rest[name.len()..]),
            (".amdhsa_kernel", _) => self.begin_kernel(rest),
            (".byte", _) => self.data(1, &list)?,
            (".short" | ".2byte" | ".hword", _) => self.data(2, &list)?,
            (".long" | ".4byte" | ".int", _) => self.data(4, &list)?,
            (".quad" | ".8byte", _) => self.data(8, &list)?,
            (".ascii" | ".asciz" | ".string", _) => self.string(rest, word != ".ascii")?,
            (".p2align" | ".p2alignl" | ".balign" | ".balignl" | ".align", _) => {
                self.align(word, &list)?
            }
            (".fill" | ".space" | ".skip" | ".zero" | ".org", _) => self.fill(word, &list)?,
            (".reloc", &[place, kind, ref value @ ..]) => {
                self.reloc(place, kind, value.first().unwrap_or(&"0"))
            }
            (".size", &[name, size]) => {
                let size = self.freeze(size);
                self.model.sizes.push((name.into(), size));
            }
            (".comm" | ".lcomm", &[name, ..]) => {
                self.model.symbols.define(name, Definition::Unknown)
            }
            (".type", _) => {}
            _ if block_opened_by(word) == Some("amd_kernel_code_t") => self.cut(),
            _ if is_inert(word) => {
                self.model.features.extend(block_opened_by(word).map(String::from))
            }
            _ if word.starts_with('.') => self.cut(),
            _ => self.instruction(statement)?,
        }
        Ok(())
    }

    fn own(&mut self) -> &mut Section {
        &mut self.model.sections[self.section]
    }

    fn cut(&mut self) {
        self.own().is_cut = true;
    }

    fn enter(&mut self, name: &str, options: &str) {
        let sections = &mut self.model.sections;
        self.section = *self.section_indices.entry(name.into()).or_insert(sections.len());
        if self.section == sections.len() {
            let flags = options.split('"').nth(1).unwrap_or("");
            let is_code = name == ".text" || name.starts_with(".text.") || flags.contains('x');
            sections.push(Section { name: name.into(), is_code, ..Section::default() });
        }
        // Groups and subsections order their bytes in ways of their own.
        if options.contains("comdat")
            || options.contains("unique")
            || options.starts_with(char::is_numeric)
        {
            *self.own() = Section { name: name.into(), is_cut: true, ..Section::default() };
        }
    }

    fn label(&mut self, name: &str) {
        let (section, own) = (self.section, self.own());
        let place = if own.is_cut {
            Definition::Unknown
        } else {
            Definition::Label(section, own.bytes.len() as u64)
        };
        self.model.symbols.define(name, place);
    }

    /// Also gives `.` a name that holds later.
    fn freeze(&mut self, expression: &str) -> String {
        let here = format!(".L${}", self.model.symbols.definitions.len());
        if symbols_in(expression).any(|word| word == ".") {
            self.label(&here);
        }
        self.model
            .symbols
            .freeze(&replace_words(expression, |word| (word == ".").then(|| here.clone())))
    }

    fn assign(&mut self, name: &str, expression: &str) {
        if name == "." {
            return self.cut();
        }
        let expression = self.freeze(expression);
        self.model.symbols.assign(name, &expression);
    }

    fn early(&self, expression: &str) -> Option<i64> {
        self.model.symbols.value(expression, &|_| None)
    }

    fn push(&mut self, content: Content, pattern: &[u8], count: u64) -> Read {
        self.total_size =
            self.total_size.saturating_add(count.saturating_mul(pattern.len() as u64));
        if self.total_size > MAX_CODE {
            return Err("the object is larger than 16 MiB".into());
        }
        let own = self.own();
        if !own.is_cut {
            let start = own.bytes.len();
            own.bytes.extend(pattern.repeat(count as usize));
            own.pieces.push((start..own.bytes.len(), content));
        }
        Ok(())
    }

    /// A field that starts `skip` bytes after the end of the section so far.
    fn field(&mut self, site: Site, skip: usize, size: usize, written: &str) {
        let (expression, relocation) = split_specifier(written);
        let expression = self.freeze(&expression);

        let (section, is_early) = (self.section, self.early(&expression).is_some());
        let offset = (self.own().bytes.len() + skip) as u64;
        if !self.own().is_cut {
            self.model.fields.push(Field {
                site,
                section,
                offset,
                size,
                expression,
                relocation,
                is_early,
            });
        }
    }

    fn data(&mut self, size: usize, values: &[&str]) -> Read {
        for value in values.iter().filter(|value| !value.is_empty()) {
            self.field(Site::Data, 0, size, value);
            self.push(Content::Data, &[0], size as u64)?;
        }
        Ok(())
    }

    fn string(&mut self, written: &str, ends_in_zero: bool) -> Read {
        self.model.features.insert("data".into());
        if quoted(written) != Some(written) || written.contains('\\') {
            self.cut();
            return Ok(());
        }
        let text = [&written[1..written.len() - 1], if ends_in_zero { "\0" } else { "" }].concat();
        self.push(Content::Data, text.as_bytes(), 1)
    }

    /// An argument that is left out has no value. One that has none yet could ask for any size.
    fn numbers(&self, list: &[&str]) -> Result<[Option<i64>; 3], String> {
        let mut numbers = [None; 3];
        for (number, text) in numbers.iter_mut().zip(list).filter(|(_, text)| !text.is_empty()) {
            let value = self.early(text).or_else(|| self.model.symbols.constant(text));
            *number = Some(value.ok_or("the size of some padding is not known")?);
        }
        Ok(numbers)
    }

    fn align(&mut self, directive: &str, list: &[&str]) -> Read {
        let [amount, fill, most] = self.numbers(list)?;
        let amount = amount.unwrap_or(0) as u64;
        let step = if directive.starts_with(".p2") { 1 << amount.min(63) } else { amount.max(1) };
        if step > MAX_CODE {
            return Err("the object is larger than 16 MiB".into());
        }
        let (start, is_code) = (self.own().bytes.len() as u64, self.own().is_code);
        let length = if self.own().is_cut { step } else { start.next_multiple_of(step) - start };
        let width = if directive.ends_with('l') { 4 } else { 1 };
        if length > 0 {
            let kind = if is_code { "code-alignment" } else { "alignment" };
            self.model
                .features
                .insert(format!("{kind}{}", if length % 4 == 0 { "" } else { ":odd" }));
        }
        if !step.is_power_of_two() || length % width != 0 || most.is_some_and(|most| most <= 0) {
            self.cut();
        }
        match fill {
            _ if most.is_some_and(|most| length > most as u64) => Ok(()),
            None if is_code && width == 1 && length % 4 == 0 => {
                self.push(Content::Padding, &NOP.to_le_bytes(), length / 4)
            }
            None | Some(0) if is_code => self.push(Content::Unspecified, &[0], length),
            _ => self.push(
                Content::Padding,
                &fill.unwrap_or(0).to_le_bytes()[..width as usize],
                length / width,
            ),
        }
    }

    fn fill(&mut self, directive: &str, list: &[&str]) -> Read {
        self.model.features.insert("data".into());
        let [count, second, third] = self.numbers(list)?;
        let start = if directive == ".org" { self.own().bytes.len() as i64 } else { 0 };
        let count = count.unwrap_or(0).saturating_sub(start);
        let (size, value) =
            if directive == ".fill" { (second.unwrap_or(1), third) } else { (1, second) };
        // Past four bytes, assemblers repeat only a part of the value.
        if count < 0 || !(0..=4).contains(&size) {
            self.cut();
        }
        self.push(
            Content::Data,
            &value.unwrap_or(0).to_le_bytes()[..size.clamp(0, 8) as usize],
            count.max(0) as u64,
        )
    }

    fn reloc(&mut self, place: &str, kind: &str, value: &str) {
        self.model.features.insert("reloc".into());
        let Some(relocation) = RELOCATIONS
            .iter()
            .find(|own| !kind.is_empty() && [own.name, own.generic_name].contains(&kind))
        else {
            // It may rewrite any bytes.
            return self.model.sections.iter_mut().for_each(|section| {
                *section =
                    Section { name: section.name.clone(), is_cut: true, ..Section::default() }
            });
        };
        let class = if kind == relocation.name { "reloc" } else { "reloc:generic-name" };
        self.model.firm.insert(self.statement, class.into());
        let (place, value) = (self.freeze(place), self.freeze(value));
        self.relocs.push((self.section, self.statement, place, relocation, value));
    }

    fn instruction(&mut self, statement: &str) -> Read {
        // Our parser has no functions, so each call becomes a symbol.
        let mut text = statement.to_owned();
        while let Some((before, call, after)) =
            split_call(&text, |name| FUNCTIONS.iter().any(|(own, _)| *own == name))
        {
            let name = format!(".L$call{}", self.model.symbols.definitions.len());
            self.assign(&name, call);
            text = format!("{before}{name}{after}");
        }
        let mut content = Content::Instruction;
        let mut parsed = self.isa.parse_among(&text, &|name| self.early(name));
        if parsed.is_err_and(|refusal| refusal.rule == Rule::UndefinedSymbol) {
            self.needs_final_symbols = true;
            if let Some(symbols) = self.final_symbols.filter(|_| self.subtarget.is_some()) {
                parsed = self.isa.parse_among(&text, &|name| {
                    self.early(name).or_else(|| symbols.constant(name))
                });
                content = Content::LaterImmediate;
            }
        }
        let Ok((instruction, expression)) = parsed else {
            NEXT_FREE.iter().for_each(|name| self.model.symbols.define(name, Definition::Unknown));
            self.cut();
            return Ok(());
        };
        self.count_registers(&instruction);

        let mut bytes = instruction.bytes();
        if let Some(expression) = expression {
            let is_branch = branch_target(&instruction).is_some();
            let (site, start, size) =
                if is_branch { (Site::Branch, 0, 2) } else { (Site::Literal, bytes.len() - 4, 4) };

            self.field(site, start, size, expression);
            bytes[start..start + size].fill(0);
        }
        self.push(content, &bytes, 1)
    }

    /// Raises the two symbols that count the registers which instructions name.
    fn count_registers(&mut self, instruction: &Instruction) {
        let form = instruction.form;
        let has_list =
            form.operands.iter().any(|own| matches!(own.kind, OperandKind::Addresses(_)));
        for (name, (kind, first)) in
            NEXT_FREE.into_iter().zip([(Kind::Vgpr, selector::VGPR), (Kind::Sgpr, 0)])
        {
            let named = form.values().map(|value| instruction.selection(value));
            let named = named.filter(|own| own.kind == kind && own.registers > 0);
            let end =
                named.map(|own| i64::from(own.selector - first) + i64::from(own.registers)).max();
            let count =
                self.early(name).filter(|_| !has_list).map(|count| count.max(end.unwrap_or(0)));
            self.model
                .symbols
                .define(name, count.map_or(Definition::Unknown, Definition::Constant));
        }
    }

    fn begin_kernel(&mut self, name: &str) {
        self.is_in_kernel = true;
        self.model.features.insert("descriptor".into());
        self.model.kernels.push(Kernel {
            name: name.into(),
            section: self.section,
            entries: Vec::new(),
            descriptor: None,
            expressions: Vec::new(),
            statements: self.statement..self.statement,
        });
    }

    fn kernel_entry(&mut self, directive: &str, written: &str) {
        let expression = self.freeze(written);
        let (name, value) =
            (directive.strip_prefix(PREFIX).unwrap_or(directive).into(), self.early(&expression));
        // Older releases take no function.
        let is_early = value.is_some() && split_call(written, |name| !name.is_empty()).is_none();
        if !is_early {
            self.model.features.insert(format!("amdhsa_{name}:expression"));
        }
        let kernel = self.model.kernels.last_mut().expect("a kernel is open");
        kernel.entries.push(Entry { name, value, is_early });
        kernel.expressions.push(expression);
    }

    fn end_kernel(&mut self) -> Read {
        self.is_in_kernel = false;
        let kernel = self.model.kernels.last_mut().expect("a kernel is open");
        kernel.statements.end = self.statement + 1;
        let name = kernel.name.clone();
        // The guide has the assembler align it, which is checked by its symbol.
        if !self.own().bytes.len().is_multiple_of(64) {
            self.cut();
        }
        self.label(&format!("{name}.kd"));
        self.field(Site::Entry, 16, 8, &format!("{name}-{name}.kd"));
        self.push(Content::Unspecified, &[0], 64)
    }

    fn finish(mut self) -> Model {
        if self.is_in_kernel {
            self.model.kernels.pop();
        }
        self.place_relocs();
        let Model { symbols, kernels, fields, invalid, firm, features, .. } = &mut self.model;
        for kernel in kernels {
            for (entry, expression) in kernel.entries.iter_mut().zip(&kernel.expressions) {
                entry.value = symbols.constant(expression);
            }
            kernel.descriptor =
                self.subtarget.map(|subtarget| Descriptor::build(subtarget, &kernel.entries));
            let Some(descriptor) = &kernel.descriptor else { continue };
            for violation in &descriptor.violations {
                let why = format!("{PREFIX}{} {}", violation.entry.name, violation.why);
                invalid.push(Invalid {
                    cause: violation.entry.cause(violation.rule),
                    why,
                    is_of_descriptor: true,
                });
            }
            if descriptor.is_firm && descriptor.violations.is_empty() {
                let names = kernel.entries.iter().map(|entry| format!("amdhsa_{}", entry.name));
                firm.extend(
                    kernel.statements.clone().skip(1).zip(names.chain(["descriptor".into()])),
                );
            }
        }
        for field in fields.iter().filter(|field| field.site != Site::Entry) {
            let class = field.class(symbols);
            features.insert(if class == "data:constant" { "data".into() } else { class });
            let misfit = field.misfit(symbols);
            invalid.extend(misfit.map(|(cause, why)| Invalid {
                cause: cause.into(),
                why,
                is_of_descriptor: false,
            }));
        }
        self.model
    }

    /// Each replaces the fields that it overlaps.
    fn place_relocs(&mut self) {
        for (section, statement, place, relocation, expression) in std::mem::take(&mut self.relocs)
        {
            let in_own =
                |base: Base| matches!(base, Base::Section(own) if own == section).then_some(0);
            let size = relocation.size;
            let end = self.model.sections[section].bytes.len().saturating_sub(size) as i64;
            let Some(offset) = self
                .model
                .symbols
                .value(&place, &in_own)
                .filter(|offset| (0..=end).contains(offset))
            else {
                self.model.firm.remove(&statement);
                self.model.sections.iter_mut().for_each(|own| own.pieces.clear());
                self.model.fields.clear();
                continue;
            };
            let offset = offset as u64;
            self.model.fields.retain(|own| {
                own.section != section
                    || own.offset + own.size as u64 <= offset
                    || own.offset >= offset + size as u64
                    || size == 0
            });
            let relocation = Some(relocation);
            self.model.fields.push(Field {
                site: Site::Reloc,
                section,
                offset,
                size,
                expression,
                relocation,
                is_early: false,
            });
        }
    }
}
