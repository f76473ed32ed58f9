//! Takes one program's functions out of an object that llc wrote, and links them.

use object::read::elf::ElfFile64;
use object::{
    Endianness, Object as _, ObjectSection, ObjectSymbol, RelocationFlags, RelocationTarget,
};
use rustc_hash::FxHashMap;

/// Words 0 and 1 of the descriptor of scratch memory: far from other memory, and swizzled.
pub const SCRATCH_DESCRIPTOR: [u32; 2] = [0, 1 << 31 | 0x4000];

/// Where in global memory the table of functions' addresses lies.
pub const ADDRESS_TABLE: u64 = 1 << 30;

// From "Relocation Records" in LLVM's AMDGPU user guide.
const GOTPCREL32_LO: u32 = 8;
const GOTPCREL32_HI: u32 = 9;
const REL32_LO: u32 = 10;
const REL32_HI: u32 = 11;

/// Machine code that starts at address 0.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Code {
    pub bytes: Vec<u8>,
    /// The address of each function. The entry comes last, so that it may run off the end.
    pub addresses: Vec<u64>,
}

struct Relocation<'a> {
    offset: u64,
    kind: u32,
    symbol: &'a str,
    /// Nothing if it is in the code.
    addend: Option<i64>,
}

pub struct Object<'a> {
    /// The offset and the code of each.
    functions: FxHashMap<&'a str, (u64, &'a [u8])>,
    relocations: Vec<Relocation<'a>>,
}

impl<'a> Object<'a> {
    pub fn parse(file: &'a [u8]) -> Option<Object<'a>> {
        let elf = ElfFile64::<Endianness>::parse(file).ok()?;
        let text = elf.section_by_name(".text")?;
        let mut object = Object { functions: FxHashMap::default(), relocations: Vec::new() };
        for symbol in elf.symbols().filter(|symbol| symbol.section_index() == Some(text.index())) {
            let code = text.data_range(symbol.address(), symbol.size()).ok()??;
            object.functions.insert(symbol.name().ok()?, (symbol.address(), code));
        }
        for (offset, entry) in text.relocations() {
            let (RelocationTarget::Symbol(index), RelocationFlags::Elf { r_type }) =
                (entry.target(), entry.flags())
            else {
                return None;
            };
            let symbol = elf.symbol_by_index(index).ok()?.name().ok()?;
            let addend = (!entry.has_implicit_addend()).then(|| entry.addend());
            object.relocations.push(Relocation { offset, kind: r_type, symbol, addend });
        }
        object.relocations.sort_by_key(|relocation| relocation.offset);
        Some(object)
    }

    /// `names` are the entry and then all that it calls. It fails with a reason that many share.
    pub fn link(&self, names: &[impl AsRef<str>]) -> Result<Code, String> {
        let names: Vec<&str> = names.iter().rev().map(AsRef::as_ref).collect();
        let (mut code, mut origins) = (Code::default(), Vec::new());
        for name in &names {
            let &(origin, bytes) = self.functions.get(name).ok_or("llc left out a function")?;
            code.addresses.push(code.bytes.len() as u64);
            code.bytes.extend(bytes);
            origins.push(origin..origin + bytes.len() as u64);
        }
        for (origin, &address) in origins.iter().zip(&code.addresses) {
            let first = self.relocations.partition_point(|each| each.offset < origin.start);
            for relocation in
                self.relocations[first..].iter().take_while(|r| r.offset + 4 <= origin.end)
            {
                let place = address + relocation.offset - origin.start;
                let word = code.bytes[place as usize..].first_chunk_mut().expect("a whole word");
                let addend = relocation.addend.unwrap_or(i32::from_le_bytes(*word).into());
                let relative = |to: u64| to.wrapping_add_signed(addend).wrapping_sub(place);
                let callee = names.iter().position(|name| *name == relocation.symbol);
                let value = match (relocation.symbol, relocation.kind, callee) {
                    ("SCRATCH_RSRC_DWORD0", ..) => SCRATCH_DESCRIPTOR[0].into(),
                    ("SCRATCH_RSRC_DWORD1", ..) => SCRATCH_DESCRIPTOR[1].into(),
                    (_, REL32_LO, Some(at)) => relative(code.addresses[at]),
                    (_, REL32_HI, Some(at)) => relative(code.addresses[at]) >> 32,
                    (_, GOTPCREL32_LO, Some(at)) => relative(ADDRESS_TABLE + 8 * at as u64),
                    (_, GOTPCREL32_HI, Some(at)) => relative(ADDRESS_TABLE + 8 * at as u64) >> 32,
                    (symbol, ..) => {
                        return Err(format!("the code refers to the symbol '{symbol}'"));
                    }
                };
                *word = (value as u32).to_le_bytes();
            }
        }
        Ok(code)
    }
}
