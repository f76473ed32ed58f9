//! A file made ready for the simulator: its code, its symbols, and the place of each address.

use std::collections::BTreeMap;

use wavediff_isa::Isa;
use wavediff_isa::code_object::{CodeObject, ObjectError, Place, SectionId};

use crate::source::{AssemblyFile, Item, Layout};
use wavediff_core::{Error, Result};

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
    /// Reads assembly.
    pub fn read(isa: &'static Isa, name: &str, contents: &[u8]) -> Result<Image> {
        let AssemblyFile { items, functions, constants, .. } =
            AssemblyFile::read(isa, name, contents)?;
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

    /// The code and the symbols of an object's first code section.
    pub(crate) fn of_object(contents: &[u8]) -> std::result::Result<Image, ObjectError> {
        let object = CodeObject::parse(contents)?;
        let text = object.sections.iter().position(|section| section.is_code).map(SectionId);
        let mut image = Image::default();
        image.code.extend(text.map_or(&[][..], |text| object.section(text).data));
        for symbol in &object.symbols {
            if let Place::Section(section, offset) = symbol.place
                && Some(section) == text
            {
                image.symbols.insert(symbol.name.into(), offset);
            }
        }
        Ok(image)
    }
}
