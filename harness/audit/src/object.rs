//! Finds the functions of a code object, each with the target that it runs on.

use wavediff_isa::code_object::{CodeObject, KernelDescriptor, Place, SectionId};
use wavediff_isa::{FeatureSetting, Features, Subtarget};

use crate::{Entry, Function};

pub struct Symbol<'a> {
    pub name: &'a str,
    /// Of its first instruction, in its section or, once linked, in the whole code object.
    pub address: u64,
    pub function: Function<'a>,
}

/// `amd_kernel_code_t`, which Mesa's kernels and those of code object version 2 start with.
const KERNEL_HEADER: usize = 256;

fn has_kernel_header(code: &[u8]) -> bool {
    let entry_offset = (KERNEL_HEADER as u64).to_le_bytes();
    code.len() >= KERNEL_HEADER && code[..4] == [1, 0, 0, 0] && code[16..24] == entry_offset
}

/// `subtarget` holds wherever the object does not say otherwise. A section without functions, as
/// hand-written code may have, is cut at those labels that control does not reach from an earlier one.
pub fn functions_of<'a>(
    object: &CodeObject<'a>,
    mut subtarget: Subtarget,
    knows_wave_size: bool,
) -> Vec<Symbol<'a>> {
    // Whether halves are written as `v1.l` is a matter of syntax, and the hardware has them anyway.
    subtarget.target.true16 = subtarget.target.chip.has(Features::TRUE16);
    if let Some(is_on) = object.target_id.xnack
        && subtarget.target.chip.has(Features::XNACK)
    {
        subtarget.xnack = if is_on { FeatureSetting::On } else { FeatureSetting::Off };
    }
    let (declared, kernels) = (object.functions(), object.kernel_descriptors());
    let symbol = |name: &'a str, section: SectionId, offset: u64, code: &'a [u8], entry| {
        let mut symbol = Symbol {
            name,
            address: object.section(section).address.wrapping_add(offset),
            function: Function { entry, knows_wave_size, ..Function::new(subtarget, code) },
        };
        let kernel = kernels.binary_search_by_key(&name, |&(name, _)| name);
        match kernel {
            Ok(index) => symbol.function.set_descriptor(&kernels[index].1),
            Err(_) => symbol.skip_kernel_header(),
        }
        symbol
    };
    let mut symbols = Vec::new();
    for function in &declared {
        let (name, code) = (function.name, function.code);
        symbols.push(symbol(name, function.section, function.offset, code, Entry::Function));
    }
    let mut labels = labels(object);
    labels.retain(|&(section, offset, _)| {
        let after = declared.partition_point(|f| (f.section, f.offset) <= (section, offset));
        let before = after.checked_sub(1).map(|index| &declared[index]);
        before.is_none_or(|f| f.section != section || f.offset + f.code.len() as u64 <= offset)
    });
    let mut covered = (SectionId(0), 0);
    for (section, offset, name) in labels {
        let next = declared.partition_point(|f| (f.section, f.offset) <= (section, offset));
        let data = object.section(section).data;
        let next = declared.get(next).filter(|f| f.section == section);
        let end = next.map_or(data.len(), |function| function.offset as usize);
        let mut code = data.get(offset as usize..end).unwrap_or_default();
        // A linker pads with zeros.
        while next.is_some()
            && let Some(shorter) = code.strip_suffix(&[0; 4])
        {
            code = shorter;
        }
        if (section, offset) >= covered && !code.is_empty() {
            let symbol = symbol(name, section, offset, code, Entry::Label);
            let header = code.len() - symbol.function.code.len();
            covered = (section, offset + header as u64 + u64::from(symbol.function.reach()));
            symbols.push(symbol);
        }
    }
    symbols
}

/// The symbols in code, in order, and the start of each section that has none there.
fn labels<'a>(object: &CodeObject<'a>) -> Vec<(SectionId, u64, &'a str)> {
    let mut labels = Vec::new();
    for symbol in &object.symbols {
        if let Place::Section(section, offset) = symbol.place
            && object.section(section).is_code
            && symbol.name != object.section(section).name
        {
            labels.push((section, offset, symbol.name));
        }
    }
    for (index, section) in object.sections.iter().enumerate() {
        labels.extend(section.is_code.then_some((SectionId(index), 0, section.name)));
    }
    labels.sort_by_key(|&(section, offset, _)| (section, offset));
    labels.dedup_by_key(|&mut (section, offset, _)| (section, offset));
    labels
}

impl Symbol<'_> {
    fn skip_kernel_header(&mut self) {
        if has_kernel_header(self.function.code) {
            self.address = self.address.wrapping_add(KERNEL_HEADER as u64);
            self.function.code = &self.function.code[KERNEL_HEADER..];
            self.function.entry = Entry::Kernel;
        }
    }
}

impl Function<'_> {
    fn set_descriptor(&mut self, descriptor: &KernelDescriptor) {
        const TG_SPLIT: u32 = 1 << 16;
        self.set_kernel(Some(descriptor.is_wave32()), descriptor.rsrc3 & TG_SPLIT != 0);
    }

    /// Takes what a kernel's descriptor says.
    pub fn set_kernel(&mut self, is_wave32: Option<bool>, splits_workgroups: bool) {
        let chip = self.subtarget.target.chip;
        self.entry = Entry::Kernel;
        if let Some(is_wave32) = is_wave32 {
            self.subtarget.target.wave64 = !chip.has(Features::WAVE32) || !is_wave32;
            self.knows_wave_size = true;
        }
        if chip.has(Features::TGSPLIT) && splits_workgroups {
            self.subtarget.tgsplit = FeatureSetting::On;
        }
    }

    /// The offset after the last instruction that control reaches.
    pub fn reach(&self) -> u32 {
        crate::graph::Graph::decode(self).0.end
    }
}
