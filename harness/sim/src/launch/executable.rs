//! A code object in memory.

use std::ops::Range;

use rustc_hash::FxHashMap;
use wavediff_isa::Isa;
use wavediff_isa::code_object::{
    CodeObject, KernelDescriptor, ObjectError, Os, Pipeline, Symbol, SymbolId, TargetId,
};

use super::PAGE_SIZE;
use super::entry::{Entry, Kernel, Resources, Stage};
use super::start::scratch_descriptor;
use crate::memory::Region;
use crate::program::Program;

/// In bytes, from the first code section to the end of the last.
const MAX_CODE: u64 = 1 << 28;

pub struct Executable {
    pub isa: &'static Isa,
    pub program: Program,
    pub base: u64,
    pub target_id: TargetId,
    pub os: Os,
    /// The HSA code object version.
    pub version: Option<u8>,
    /// In the order of their addresses.
    pub functions: Vec<(String, Range<u64>)>,
    symbols: FxHashMap<String, Range<u64>>,
    kernels: FxHashMap<String, Kernel>,
    pipeline: Option<Pipeline>,
    regions: Vec<Region>,
}

impl Executable {
    /// An address for code that is far from other memory, and has no word of zeros.
    pub const BASE: u64 = 0x7f5a_5a5a_0000;

    /// `resolve` gives the addresses of the symbols that the object does not define. Code that
    /// needs another one runs up to the instruction that does.
    pub fn load(
        isa: &'static Isa,
        object: &CodeObject,
        base: u64,
        mut resolve: impl FnMut(&Symbol) -> Option<u64>,
    ) -> Result<Executable, ObjectError> {
        let linked = object.link(base, |symbol| match symbol.name {
            // Without HSA or PAL, the driver patches these into the code.
            "SCRATCH_RSRC_DWORD0" => Some(scratch_descriptor(isa)[0].into()),
            "SCRATCH_RSRC_DWORD1" => Some(scratch_descriptor(isa)[1].into()),
            _ => resolve(symbol),
        })?;
        let mut symbols = FxHashMap::default();
        for (index, symbol) in object.symbols.iter().enumerate() {
            if let Some(address) = linked.address_of(SymbolId(index)) {
                symbols.insert(symbol.name.into(), address..address.saturating_add(symbol.size));
            }
        }
        let mut functions = Vec::new();
        for function in object.functions() {
            let start = linked.address_in(function.section, function.offset);
            functions.push((function.name.into(), start..start + function.code.len() as u64));
        }
        functions.sort_by_key(|(_, addresses)| addresses.start);

        let code = || linked.segments.iter().filter(|segment| segment.is_code);
        let start = code().map(|segment| segment.address).min().unwrap_or(base) & !3;
        let end = code().map(|segment| segment.address + segment.bytes.len() as u64).max();
        let size = end.unwrap_or(start) - start;
        if size > MAX_CODE {
            return Err(ObjectError::TooLarge);
        }
        // No chip decodes the bytes between sections.
        let mut bytes = vec![0xff; size as usize];
        for segment in code() {
            bytes[(segment.address - start) as usize..][..segment.bytes.len()]
                .copy_from_slice(&segment.bytes);
        }

        let metadata = object.metadata()?;
        let mut described: FxHashMap<_, _> =
            metadata.kernels.into_iter().map(|kernel| (kernel.symbol.clone(), kernel)).collect();
        let mut kernels = FxHashMap::default();
        for (name, descriptor) in object.kernel_descriptors() {
            let metadata = described.remove(&format!("{name}.kd"));
            kernels.insert(name.into(), Kernel { descriptor, metadata });
        }

        let last = linked.segments.iter().map(|segment| segment.address + segment.size).max();
        let pages = base..=last.unwrap_or(base) | (PAGE_SIZE - 1);
        let mut regions = vec![Region { addresses: pages, is_writable: false, contents: None }];
        for segment in linked.segments.into_iter().filter(|segment| segment.size > 0) {
            regions.push(Region {
                addresses: segment.address..=segment.address + segment.size - 1,
                is_writable: segment.is_writable,
                contents: Some(segment.bytes.into()),
            });
        }
        Ok(Executable {
            isa,
            program: Program::at(isa, start, bytes).lacking(linked.unresolved),
            base,
            target_id: object.target_id.clone(),
            os: object.os,
            version: object.version,
            functions,
            symbols,
            kernels,
            pipeline: metadata.pipelines.into_iter().next(),
            regions,
        })
    }

    /// What the object maps in global memory.
    pub fn regions(&self) -> &[Region] {
        &self.regions
    }

    /// The addresses of a function or a variable.
    pub fn symbol(&self, name: &str) -> Option<Range<u64>> {
        self.symbols.get(name).cloned()
    }

    /// With the address of each, in no order.
    pub fn symbols(&self) -> impl Iterator<Item = (&str, u64)> {
        self.symbols.iter().map(|(name, addresses)| (name.as_str(), addresses.start))
    }

    pub fn kernel_names(&self) -> Vec<&str> {
        let mut names: Vec<_> = self.kernels.keys().map(String::as_str).collect();
        names.sort_unstable();
        names
    }

    /// The entry that a kernel's descriptor leads to.
    pub fn kernel(&self, name: &str) -> Option<Entry> {
        let descriptor = self.symbol(&format!("{name}.kd"))?.start;
        let kernel = self.kernels.get(name)?.clone();
        // In a relocatable object the offset is a relocation, which loading has applied.
        let region = self.regions.iter().rfind(|region| region.addresses.contains(&descriptor))?;
        let bytes =
            region.contents.as_ref()?.get((descriptor - region.addresses.start()) as usize..)?;
        let loaded = KernelDescriptor::from_bytes(bytes.first_chunk()?);
        Some(kernel.entry(self.isa, descriptor.wrapping_add_signed(loaded.entry_offset)))
    }

    /// What PAL's metadata declares for a stage. It describes a shader only if the object has no
    /// other of that stage, and has the size of LDS only for compute.
    pub fn stage_resources(&self, stage: Stage) -> Option<Resources> {
        Resources::of_stage(self.isa, self.pipeline.as_ref()?, stage)
    }
}
