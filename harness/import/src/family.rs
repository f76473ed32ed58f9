//! The facts about one chip family, and the table format they are written in.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

#[derive(Clone, Debug)]
pub struct Field {
    pub name: String,
    pub lsb: u32,
    pub width: u32,
}

#[derive(Clone, Debug, Default)]
pub struct Encoding {
    pub words: u32,
    /// The bits of the first word that identify the encoding.
    pub identifier: u32,
    pub fields: Vec<Field>,
}

#[derive(Clone, Debug, Default)]
pub struct Opcode {
    pub numbers: BTreeMap<String, u32>,
    pub extensions: BTreeSet<String>,
    /// Tags for its implicit operands, its kind and its control flow.
    pub effects: BTreeSet<String>,
    pub operands: String,
    pub aliases: BTreeSet<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Family {
    /// What the data holds and the table lacks, in words.
    pub not_understood: BTreeSet<String>,
    pub encodings: BTreeMap<String, Encoding>,
    /// The selector values that each operand class allows.
    pub classes: BTreeMap<String, BTreeSet<u32>>,
    /// The parts of immediates such as `waitcnt`.
    pub immediates: BTreeMap<String, Vec<Field>>,
    pub symbols: BTreeMap<String, BTreeSet<(u32, String)>>,
    pub opcodes: BTreeMap<String, Opcode>,
}

impl Family {
    /// Records a named value such as `HW_REG_SQ_SHADER_TBA_LO`, without its varying prefixes.
    pub fn add_symbol(&mut self, name: &str, value: u32) {
        const GROUPS: [(&str, &str); 7] = [
            ("hw_reg_", "hwreg"),
            ("msg_", "message"),
            ("gs_op_", "gs_op"),
            ("sysmsg_op_", "sysmsg_op"),
            ("instid_", "instid"),
            ("instskip_", "instskip"),
            ("uc_version_", "version"),
        ];
        let name = name.to_lowercase();
        for (prefix, group) in GROUPS {
            if let Some(rest) = name.strip_prefix(prefix) {
                let short = ["sq_", "shader_", "wave_"]
                    .iter()
                    .fold(rest, |rest, noise| rest.trim_start_matches(noise));
                let symbols = self.symbols.entry(group.into()).or_default();
                symbols.insert((value, short.into()));
            }
        }
    }
}

fn join<T>(items: impl IntoIterator<Item = T>, show: impl Fn(T) -> String) -> String {
    items.into_iter().map(show).collect::<Vec<_>>().join(" ")
}

fn fields(fields: &[Field]) -> String {
    let mut sorted: Vec<_> = fields.iter().collect();
    sorted.sort_by_key(|field| field.lsb);
    join(sorted, |f| format!("{}:{}.{}", f.name, f.lsb, f.width))
}

fn ranges(values: &BTreeSet<u32>) -> String {
    let values: Vec<u32> = values.iter().copied().collect();
    join(values.chunk_by(|a, b| a + 1 == *b), |run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    })
}

impl fmt::Display for Family {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "# Generated from AMD's data by `just import`. See LICENSE.txt.")?;
        for (name, e) in &self.encodings {
            let (words, identifier) = (e.words, e.identifier);
            let fields = fields(&e.fields);
            writeln!(f, "encoding\t{name}\t{words}\t{identifier:08x}\t{fields}")?;
        }
        for (name, values) in &self.classes {
            writeln!(f, "class\t{name}\t{}", ranges(values))?;
        }
        for (name, parts) in &self.immediates {
            writeln!(f, "immediate\t{name}\t{}", fields(parts))?;
        }
        for (name, symbols) in &self.symbols {
            let symbols = join(symbols, |(value, name)| format!("{name}={value}"));
            writeln!(f, "symbols\t{name}\t{symbols}")?;
        }
        let mut opcodes: Vec<_> = self.opcodes.iter().collect();
        opcodes.sort_by_key(|(_, opcode)| opcode.numbers.first_key_value());
        for (name, opcode) in opcodes {
            let row = [
                name.clone(),
                join(&opcode.numbers, |(e, number)| format!("{e}={number}")),
                opcode.operands.clone(),
                join(opcode.extensions.iter().chain(&opcode.effects), String::clone),
                join(&opcode.aliases, String::clone),
            ];
            writeln!(f, "opcode\t{}", row.join("\t").trim_end())?;
        }
        Ok(())
    }
}
