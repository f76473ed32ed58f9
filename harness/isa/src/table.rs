//! Reads a table of AMD's data. `docs/tables.md` gives the format.

use std::sync::OnceLock;

use rustc_hash::FxHashMap;

use crate::bits::Field;
use crate::form::{Encoding, Form};
use crate::selector::Class;

macro_rules! families {
    ($name:expr, $($family:literal)+) => {
        match $name {
            $($family => include_str!(concat!("../tables/amd/", $family, ".tsv")),)+
            other => panic!("no table for the family {other}"),
        }
    };
}

pub(crate) fn text(family: &str) -> &'static str {
    families!(family, "gfx6" "gfx7" "gfx8" "gfx81" "gfx9" "cdna1" "cdna2" "cdna3" "cdna4"
        "rdna1" "rdna2" "rdna3" "rdna3_5" "rdna4")
}

/// The named fields of an encoding, an extension word or a packed immediate.
#[derive(Clone, Debug, Default)]
pub struct Layout {
    pub words: u8,
    pub identifier: u32,
    pub fields: Vec<(&'static str, Field)>,
}

impl Layout {
    /// The field of that name, or [`Field::NONE`].
    pub fn field(&self, name: &str) -> Field {
        self.fields.iter().find(|(n, _)| *n == name).map_or(Field::NONE, |(_, field)| *field)
    }
}

/// One row of a table.
#[derive(Debug)]
pub struct Opcode {
    pub name: &'static str,
    pub(crate) numbers: &'static str,
    pub(crate) operands: &'static str,
    pub(crate) tags: &'static str,
    pub(crate) aliases: &'static str,
    /// The source of the correction that added the row, if AMD's data for the chip lacks it.
    pub added_by: Option<&'static str>,
    pub(crate) forms: OnceLock<Vec<Form>>,
}

impl Opcode {
    pub(crate) fn from_columns(mut columns: impl Iterator<Item = &'static str>) -> Opcode {
        let mut next = || columns.next().unwrap_or("");
        Opcode {
            name: next(),
            numbers: next(),
            operands: next(),
            tags: next(),
            aliases: next(),
            added_by: None,
            forms: OnceLock::new(),
        }
    }

    /// Its number in each encoding that has it.
    pub fn numbers(&self) -> impl Iterator<Item = (Encoding, u32)> + use<> {
        pairs(self.numbers).map(|(encoding, number)| (Encoding::named(encoding), number))
    }
}

#[derive(Default)]
pub(crate) struct Table {
    pub layouts: FxHashMap<&'static str, Layout>,
    pub classes: FxHashMap<&'static str, Class>,
    /// The part of each class that AMD's documents leave open.
    pub doubtful: FxHashMap<&'static str, Class>,
    pub symbols: FxHashMap<&'static str, Vec<(&'static str, u32)>>,
    pub opcodes: Vec<Opcode>,
}

impl Table {
    pub fn read(family: &str) -> Table {
        let mut table = Table::default();
        for line in text(family).lines().filter(|line| !line.starts_with('#')) {
            let mut columns = line.split('\t');
            let kind = columns.next();
            if kind == Some("opcode") {
                table.opcodes.push(Opcode::from_columns(columns));
                continue;
            }
            let mut next = || columns.next().unwrap_or_else(|| panic!("short line: {line}"));
            let name = next();
            match kind {
                Some("encoding") => {
                    let words = number(next()) as u8;
                    let identifier = u32::from_str_radix(next(), 16).expect("a hex identifier");
                    table
                        .layouts
                        .insert(name, Layout { words, identifier, fields: fields(next()) });
                }
                Some("immediate") => {
                    let layout = Layout { fields: fields(next()), ..Layout::default() };
                    table.layouts.insert(name, layout);
                }
                Some("class") => drop(table.classes.insert(name, class(name, next()))),
                Some("symbols") => drop(table.symbols.insert(name, pairs(next()).collect())),
                _ => panic!("unknown line: {line}"),
            }
        }
        table
    }
}

fn number(text: &str) -> u32 {
    text.parse().unwrap_or_else(|_| panic!("'{text}' in a table is not a number"))
}

/// Reads `name=1 other=2`.
pub(crate) fn pairs(text: &'static str) -> impl Iterator<Item = (&'static str, u32)> {
    text.split(' ').filter_map(|pair| pair.split_once('=')).map(|(name, n)| (name, number(n)))
}

/// Reads `name:lsb.width`.
pub(crate) fn fields(text: &'static str) -> Vec<(&'static str, Field)> {
    let field = |text: &'static str| {
        let (name, place) = text.split_once(':')?;
        let (lsb, width) = place.split_once('.')?;
        Some((name, Field::new(number(lsb), number(width))))
    };
    text.split(' ').map(|f| field(f).unwrap_or_else(|| panic!("bad field '{f}'"))).collect()
}

/// Reads `0-124 126`. AMD numbers vector registers from 0, 256, 512 or 768, by field and family.
pub(crate) fn class(name: &str, ranges: &str) -> Class {
    ranges.split(' ').fold(Class::default(), |class, range| {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        class.or(match (number(first), number(last)) {
            (0, 255) if name.starts_with("vgpr") => Class::VGPRS,
            (512.., _) => Class::AGPRS,
            (first, last @ ..256) => Class::of(first as u16..=last as u16),
            (first, _) => Class::of(first as u16..256).or(Class::VGPRS),
        })
    })
}
