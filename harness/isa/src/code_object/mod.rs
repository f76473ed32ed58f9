//! Reads AMDGPU code objects, both relocatable and linked, and loads them into an address space.
//!
//! The format is that of "ELF Code Object" and "Code Conventions" in LLVM's AMDGPU user guide.

pub mod bundle;
mod descriptor;
mod elf;
mod link;
mod metadata;
mod target_id;

use std::ops::Range;

use thiserror::Error;

pub use descriptor::{KernelDescriptor, Rsrc1, Rsrc2, UserSgpr};
pub use link::{Linked, Segment};
pub use metadata::{
    Argument, ComputeRegisters, HardwareStage, KernelMetadata, Metadata, Pipeline, ShaderFunction,
};
pub use target_id::TargetId;

pub const ELF_MAGIC: &[u8] = b"\x7fELF";

#[derive(Debug, Error)]
pub enum ObjectError {
    #[error("not a readable code object: {0}")]
    Unreadable(#[from] object::Error),
    #[error("the ELF file is not for AMDGPU")]
    OtherMachine,
    #[error("the code object's metadata is malformed: {0}")]
    Metadata(#[from] rmp_serde::decode::Error),
    #[error("the code object needs more than 4 GiB of memory")]
    TooLarge,
}

/// The runtime whose conventions the code follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Os {
    Unknown,
    Hsa,
    Pal,
    Mesa,
}

/// An index into [`CodeObject::sections`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SectionId(pub usize);

/// An index into [`CodeObject::symbols`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SymbolId(pub usize);

#[derive(Debug)]
pub struct CodeObject<'a> {
    pub target_id: TargetId,
    pub os: Os,
    /// The HSA code object version, such as 5. Other runtimes have none.
    pub version: Option<u8>,
    /// Whether a linker has given the sections their addresses.
    pub is_linked: bool,
    /// The sections that are loaded, and those that hold code.
    pub sections: Vec<Section<'a>>,
    /// The symbol table, and then the dynamic one. A symbol may be in both.
    pub symbols: Vec<Symbol<'a>>,
    metadata_notes: Vec<&'a [u8]>,
}

#[derive(Debug)]
pub struct Section<'a> {
    pub name: &'a str,
    /// Zero unless the object is linked.
    pub address: u64,
    /// Empty for a section of zeros.
    pub data: &'a [u8],
    pub size: u64,
    pub alignment: u64,
    pub is_code: bool,
    pub is_writable: bool,
    /// In the order of their offsets.
    pub relocations: Vec<Relocation>,
}

#[derive(Clone, Copy, Debug)]
pub struct Symbol<'a> {
    /// A section's own symbol has the section's name.
    pub name: &'a str,
    pub place: Place,
    pub size: u64,
    pub is_function: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// At an offset that lies within the section or at its end.
    Section(SectionId, u64),
    Absolute(u64),
    /// In LDS, wherever the linker puts it.
    Lds {
        alignment: u64,
    },
    /// In another object, or in a section that is not loaded.
    Undefined,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Relocation {
    /// From the start of the section.
    pub offset: u64,
    /// The number of an `R_AMDGPU_*` type.
    pub kind: u32,
    pub symbol: Option<SymbolId>,
    /// Nothing if the field itself holds it.
    pub addend: Option<i64>,
}

#[derive(Clone, Copy, Debug)]
pub struct Function<'a> {
    pub name: &'a str,
    pub section: SectionId,
    /// From the start of the section.
    pub offset: u64,
    pub code: &'a [u8],
}

impl Section<'_> {
    pub fn relocations_in(&self, offsets: Range<u64>) -> &[Relocation] {
        let before = |offset| self.relocations.partition_point(|each| each.offset < offset);
        &self.relocations[before(offsets.start)..before(offsets.end.max(offsets.start))]
    }
}

impl<'a> CodeObject<'a> {
    /// An unlinked object whose only section is this code.
    pub fn of_code(target_id: TargetId, code: &'a [u8], symbols: Vec<Symbol<'a>>) -> Self {
        let text = Section {
            name: ".text",
            address: 0,
            data: code,
            size: code.len() as u64,
            alignment: 4,
            is_code: true,
            is_writable: false,
            relocations: Vec::new(),
        };
        let (os, sections, metadata_notes) = (Os::Unknown, vec![text], Vec::new());
        let (version, is_linked) = (None, false);
        CodeObject { target_id, os, version, is_linked, sections, symbols, metadata_notes }
    }

    pub fn section(&self, id: SectionId) -> &Section<'a> {
        &self.sections[id.0]
    }

    pub fn code_sections(&self) -> impl Iterator<Item = &Section<'a>> {
        self.sections.iter().filter(|section| section.is_code)
    }

    /// The functions in the order of their addresses, each name once. One without a size, as in
    /// hand-written code, reaches to the next.
    pub fn functions(&self) -> Vec<Function<'a>> {
        let mut starts = Vec::new();
        for symbol in self.symbols.iter().filter(|symbol| symbol.is_function) {
            if let Place::Section(section, offset) = symbol.place
                && self.section(section).is_code
            {
                starts.push((section, offset, symbol.name, symbol.size));
            }
        }
        starts.sort_unstable();
        starts.dedup();
        let mut functions = Vec::with_capacity(starts.len());
        for &(section, offset, name, size) in &starts {
            let rest = self.section(section).data.get(offset as usize..).unwrap_or_default();
            let later = starts.partition_point(|other| (other.0, other.1) <= (section, offset));
            let length = match starts.get(later) {
                _ if size > 0 => size,
                Some(next) if next.0 == section => next.1 - offset,
                _ => u64::MAX,
            };
            let code = &rest[..length.min(rest.len() as u64) as usize];
            functions.push(Function { name, section, offset, code });
        }
        functions
    }

    /// The HSA kernels by name, in the order of their names.
    pub fn kernel_descriptors(&self) -> Vec<(&'a str, KernelDescriptor)> {
        let mut kernels = Vec::new();
        for symbol in &self.symbols {
            if let Some(name) = symbol.name.strip_suffix(".kd")
                && let Place::Section(section, offset) = symbol.place
                && let Some(rest) = self.section(section).data.get(offset as usize..)
                && let Some(bytes) = rest.first_chunk()
            {
                kernels.push((name, KernelDescriptor::from_bytes(bytes)));
            }
        }
        kernels.sort_by_key(|&(name, _)| name);
        kernels.dedup_by_key(|&mut (name, _)| name);
        kernels
    }

    /// What the HSA and PAL notes say. A linker may leave one note for each of its inputs.
    pub fn metadata(&self) -> Result<Metadata, ObjectError> {
        let mut all = Metadata::default();
        for note in &self.metadata_notes {
            let one: Metadata = rmp_serde::from_slice(note)?;
            all.kernels.extend(one.kernels);
            all.pipelines.extend(one.pipelines);
        }
        Ok(all)
    }
}
