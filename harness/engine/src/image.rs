//! A file made ready for the simulator: its code, its symbols, and the place of each address.

use std::collections::BTreeMap;

use object::{Object, ObjectSection, ObjectSymbol, SectionKind, SymbolKind};
use wavediff_isa::Isa;

use crate::source::{Item, Layout, Source};
use crate::{Error, Result, input};

#[derive(Default)]
pub struct Image {
    pub code: Vec<u8>,
    pub symbols: BTreeMap<String, u64>,
    /// Where each function starts.
    pub functions: BTreeMap<u64, String>,
    /// Where each function of known size ends, by its start.
    pub ends: BTreeMap<u64, u64>,
    /// For assembly, the line of each address at which an item starts.
    pub lines: BTreeMap<u64, usize>,
    /// The instructions that only a linker could complete, with what they lack. They are in the
    /// code as undecodable bytes.
    pub holes: BTreeMap<u64, String>,
}

impl Image {
    /// Reads assembly or a code object.
    pub fn read(isa: &'static Isa, name: &str, contents: &[u8]) -> Result<Image> {
        if contents.starts_with(input::ELF_MAGIC) {
            input::code_sections(name, contents)?;
            let mut image = Image::of_object(contents)
                .map_err(|error| Error::Input(name.into(), error.to_string()))?;
            image.open_holes(isa);
            return Ok(image);
        }
        let Source { items, functions, constants } = Source::read(isa, name, contents)?;
        let layout = Layout::of(items.iter().map(|(_, item)| item), &constants)
            .map_err(|(index, why)| Error::Input(format!("{name}:{}", items[index].0), why))?;
        let mut image = Image { code: layout.code, ..Image::default() };
        let mut function = None;
        for (index, ((line, item), &address)) in items.iter().zip(&layout.addresses).enumerate() {
            image.lines.insert(address, *line);
            match item {
                Item::Label(name) if functions.contains(name) => {
                    image.functions.insert(address, name.clone());
                    function = Some(address);
                }
                Item::Instruction(instruction, symbol) => {
                    let end = address + instruction.size() as u64;
                    image.ends.extend(function.map(|start| (start, end)));
                    let lack =
                        symbol.clone().filter(|_| layout.holes.binary_search(&index).is_ok());
                    image.holes.extend(lack.map(|symbol| (address, symbol)));
                }
                _ => {}
            }
        }
        image.symbols.extend(layout.labels);
        Ok(image)
    }

    /// The code sections follow each other. A hole is at the address of its relocation.
    pub(crate) fn of_object(contents: &[u8]) -> object::Result<Image> {
        let elf = object::read::elf::ElfFile64::<object::Endianness>::parse(contents)?;
        let mut image = Image::default();
        for section in elf.sections().filter(|section| section.kind() == SectionKind::Text) {
            let (base, data) = (image.code.len() as u64, section.data()?);
            let place = |address: u64| {
                let offset = address.checked_sub(section.address())?;
                (offset <= data.len() as u64).then(|| base + offset)
            };
            image.code.extend(data);
            let symbols = elf.symbols().chain(elf.dynamic_symbols());
            for symbol in symbols.filter(|s| s.section_index() == Some(section.index())) {
                let Some(address) = place(symbol.address()) else { continue };
                image.symbols.insert(symbol.name()?.into(), address);
                if symbol.kind() == SymbolKind::Text {
                    image.functions.insert(address, symbol.name()?.into());
                    let end = address.saturating_add(symbol.size());
                    image.ends.extend((end > address).then_some((address, end)));
                }
            }
            for (offset, relocation) in section.relocations() {
                let name = match relocation.target() {
                    object::RelocationTarget::Symbol(index) => {
                        elf.symbol_by_index(index)?.name()?
                    }
                    _ => "",
                };
                image.holes.extend(place(offset).map(|address| (address, name.into())));
            }
        }
        Ok(image)
    }

    /// Moves each hole to the start of its instruction.
    fn open_holes(&mut self, isa: &'static Isa) {
        let (relocations, mut start) = (std::mem::take(&mut self.holes), 0);
        while start < self.code.len() && !relocations.is_empty() {
            let size = isa.decode(&self.code[start..]).map_or(4, |instruction| instruction.size());
            let end = self.code.len().min(start + size);
            if let Some((_, name)) = relocations.range(start as u64..end as u64).next() {
                self.code[start..end].fill(0xff);
                self.holes.insert(start as u64, name.clone());
            }
            start = end;
        }
    }
}
