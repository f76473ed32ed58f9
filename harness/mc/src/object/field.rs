//! Bytes that hold the value of an expression, and the relocations that can give it to them.

use super::symbols::{Addresses, Base, Symbols, symbols_in};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Formula {
    Absolute,
    Relative,
    /// From the field to the symbol's entry in the global offset table.
    ToEntry,
}

/// A row of "AMDGPU ELF Relocation Records" in AMDGPUUsage.
#[derive(Debug)]
pub struct Relocation {
    pub name: &'static str,
    /// How an expression asks for it, or empty.
    pub specifier: &'static str,
    /// What `.reloc` calls it on every ELF target, or empty.
    pub generic_name: &'static str,
    pub formula: Formula,
    pub shift: u32,
    pub size: usize,
}

macro_rules! relocations {
    ($($name:literal $specifier:literal $generic:literal $formula:ident $shift:literal $size:literal;)+) => {
        pub static RELOCATIONS: &[Relocation] = &[$(Relocation {
            name: concat!("R_AMDGPU_", $name),
            specifier: $specifier,
            generic_name: $generic,
            formula: Formula::$formula,
            shift: $shift,
            size: $size,
        }),+];
    };
}

relocations! {
    "NONE" "" "BFD_RELOC_NONE" Absolute 0 0;
    "ABS32_LO" "@abs32@lo" "" Absolute 0 4;
    "ABS32_HI" "@abs32@hi" "" Absolute 32 4;
    "ABS64" "@abs64" "BFD_RELOC_64" Absolute 0 8;
    "REL32" "" "" Relative 0 4;
    "REL64" "@rel64" "" Relative 0 8;
    "ABS32" "" "BFD_RELOC_32" Absolute 0 4;
    "GOTPCREL32_LO" "@gotpcrel32@lo" "" ToEntry 0 4;
    "GOTPCREL32_HI" "@gotpcrel32@hi" "" ToEntry 32 4;
    "GOTPCREL" "@gotpcrel" "" ToEntry 0 4;
    "REL32_LO" "@rel32@lo" "" Relative 0 4;
    "REL32_HI" "@rel32@hi" "" Relative 32 4;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Site {
    Data,
    Literal,
    Branch,
    /// A `.reloc` directive.
    Reloc,
    /// The distance from a descriptor to its code.
    Entry,
}

#[derive(Debug)]
pub struct Field {
    pub site: Site,
    pub section: usize,
    pub offset: u64,
    pub size: usize,
    /// Without its specifier.
    pub expression: String,
    pub relocation: Option<&'static Relocation>,
    /// Whether its value was known where it stands.
    pub is_early: bool,
}

/// Takes the specifier out of an expression. One that is not on the first symbol stays.
pub fn split_specifier(expression: &str) -> (String, Option<&'static Relocation>) {
    let first = symbols_in(expression).next().unwrap_or("");
    let after_first = expression.trim_start().strip_prefix(first).unwrap_or("");
    for relocation in RELOCATIONS.iter().filter(|relocation| !relocation.specifier.is_empty()) {
        let Some(rest) = after_first.strip_prefix(relocation.specifier) else { continue };
        if rest.trim_start().chars().next().is_none_or(|next| "+-".contains(next)) {
            return (format!("{first}{rest}"), Some(relocation));
        }
    }
    (expression.into(), None)
}

impl Field {
    /// The values that it may have once the object is linked. There are none if we cannot tell.
    /// `entry_of` gives the entry of an address in the global offset table.
    pub fn values(
        &self,
        symbols: &Symbols,
        addresses: Addresses,
        entry_of: &dyn Fn(i64) -> i64,
    ) -> Option<Vec<i64>> {
        let value = symbols.value(&self.expression, addresses)?;
        let place = addresses(Base::Section(self.section))? + self.offset as i64;
        let is_constant = symbols.constant(&self.expression).is_some();
        let Some(relocation) = self.relocation else {
            return match self.site {
                Site::Branch if is_constant => None,
                Site::Branch => Some(vec![value.wrapping_sub(place + 4) >> 2]),
                // No document says whether a bare address in an instruction is relative.
                Site::Literal if !is_constant => Some(vec![value, value.wrapping_sub(place)]),
                _ => Some(vec![value]),
            };
        };
        let whole = match relocation.formula {
            _ if relocation.size != self.size => return None,
            Formula::Absolute => value,
            Formula::Relative | Formula::ToEntry if is_constant => return None,
            Formula::Relative => value.wrapping_sub(place),
            Formula::ToEntry => {
                let symbol = symbols.value(symbols_in(&self.expression).next()?, addresses)?;
                entry_of(symbol).wrapping_add(value.wrapping_sub(symbol)).wrapping_sub(place)
            }
        };
        Some(vec![whole >> relocation.shift])
    }

    /// Why its value cannot be encoded: a name for that, and a sentence.
    pub fn misfit(&self, symbols: &Symbols) -> Option<(&'static str, String)> {
        let (site, size, bits) = (self.site, self.size, 8 * self.size);
        symbols
            .value(&self.expression, &|_| Some(0))
            .filter(|_| matches!(site, Site::Data | Site::Literal))?;
        match (self.relocation, symbols.constant(&self.expression)) {
            (Some(Relocation { name, size: written, .. }), None) if *written > size => Some((
                "specifier:too-wide",
                format!("{name} writes {written} bytes, and the field has {size}"),
            )),
            (None, None) if size < 4 => {
                Some(("address:too-wide", format!("no relocation is for {bits} bits of data")))
            }
            (None, Some(value)) if !(-(1i128 << (bits - 1))..1 << bits).contains(&value.into()) => {
                let cause =
                    if self.is_early { "constant:too-wide" } else { "later-constant:too-wide" };
                Some((cause, format!("{value:#x} does not fit the {bits} bits of its {site}")))
            }
            _ => None,
        }
    }

    /// What sets it apart from other fields, in a signature.
    pub fn class(&self, symbols: &Symbols) -> String {
        let value = match symbols.constant(&self.expression) {
            None => "address",
            Some(_) if self.is_early => "constant",
            Some(_) if symbols.value(&self.expression, &|_| None).is_some() => "later-constant",
            Some(_) => "distance",
        };
        match (self.relocation, self.site) {
            (_, Site::Entry) => "descriptor:entry-offset".into(),
            (Some(relocation), _) if value == "address" => {
                format!("{}:{}", self.site, relocation.name["R_AMDGPU_".len()..].to_lowercase())
            }
            (Some(_), _) => "specifier:constant".into(),
            (None, site) => format!("{site}:{value}"),
        }
    }
}
