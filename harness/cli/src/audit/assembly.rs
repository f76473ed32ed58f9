//! Audits assembly as the object that an assembler would make of it.

use anyhow::{Result, anyhow};
use wavediff_isa::code_object::{CodeObject, Place, SectionId, Symbol};
use wavediff_isa::{Features, Isa, Target};
use wavediff_mc::input;
use wavediff_mc::source::{AssemblyFile, Item, Layout};

use super::{Audit, Outcome, check};

impl Audit {
    pub(super) fn assembly(&self, name: &str, contents: &[u8]) -> Result<Outcome> {
        let declared = input::declared_target(name, contents)?.unwrap_or_default();
        let subtarget = match self.subtarget(name, &declared)? {
            Ok(subtarget) => subtarget,
            Err(unchecked) => return Ok(unchecked),
        };
        let true16 = subtarget.target.chip.has(Features::TRUE16);
        let isa = Isa::of(Target { true16, ..subtarget.target });
        let file = AssemblyFile::read_leniently(isa, name, contents)?;
        let mut layout = Layout::of(file.items.iter().map(|(_, item)| item), &file.constants)
            .map_err(|(index, why)| anyhow!("{name}:{}: {why}", file.items[index].0))?;
        // What a linker will put into a literal changes no wait.
        for &index in &layout.holes {
            if let Item::Instruction(instruction, _) = &file.items[index].1 {
                let rest = &mut layout.code[layout.addresses[index] as usize..];
                rest[..instruction.size()].copy_from_slice(&instruction.bytes());
            }
        }
        let object = CodeObject::of_code(declared, &layout.code, symbols(&file, &layout));
        let mut functions = self.functions_of(&object, subtarget);
        for symbol in &mut functions {
            if let Some(kernel) = file.kernels.get(symbol.name) {
                symbol.function.set_kernel(kernel.is_wave32, kernel.splits_workgroups);
            }
        }
        let mut outcome = check(name, &object.target_id, &functions);
        let line_at = |address: u64| {
            let after = layout.addresses.partition_point(|&start| start <= address);
            file.items[after.saturating_sub(1)].0
        };
        outcome.records.retain_mut(|record| {
            record.set_lines(line_at);
            let line = record.line().unwrap_or_default();
            let Some((text, refusal)) = file.illegal.get(&line) else { return true };
            // Only its descriptor says that such a sample returns nothing, and no encoding does.
            if text.starts_with("image_sample") && text.contains(" off,") {
                outcome.unchecked.push(format!("{name}:{line}: from a sample without a result on"));
                return false;
            }
            record.set_refusal(text, refusal);
            true
        });
        Ok(outcome)
    }
}

/// A function ends with its last instruction, before the padding or data that may follow it.
fn symbols<'a>(file: &'a AssemblyFile, layout: &Layout) -> Vec<Symbol<'a>> {
    let (mut symbols, mut open) = (Vec::<Symbol>::new(), None);
    for (index, ((line, item), &address)) in file.items.iter().zip(&layout.addresses).enumerate() {
        let end = layout.addresses.get(index + 1).copied().unwrap_or(layout.code.len() as u64);
        let is_code = match item {
            Item::Label(name) if !name.starts_with(".L") => {
                let is_function = file.functions.contains(name) || file.kernels.contains_key(name);
                if is_function {
                    open = Some((symbols.len(), address));
                }
                let place = Place::Section(SectionId(0), address);
                symbols.push(Symbol { name, place, size: 0, is_function });
                false
            }
            Item::Instruction(..) | Item::Fill { count: 1, .. } => true,
            _ => file.illegal.contains_key(line),
        };
        if is_code && let Some((function, start)) = open {
            symbols[function].size = end - start;
        }
    }
    symbols.retain(|symbol| !symbol.is_function || symbol.size > 0);
    symbols
}
