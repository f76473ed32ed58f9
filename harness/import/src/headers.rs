//! Reads the GFX6 to GFX9 facts extracted from AMD's `SQ_*` headers.
//!
//! The headers have no operand types or effects, so these are borrowed by name from later families.

use std::collections::HashMap;

use anyhow::{Context, Result};

use crate::family::{Family, Field, Opcode};

const CONSTANTS: &str = include_str!("../data/constants.tsv");
const FIELDS: &str = include_str!("../data/fields.tsv");
const OPCODES: &str = include_str!("../data/opcodes.tsv");

type Constants = HashMap<&'static str, u32>;

pub fn read(name: &str, donors: [&Family; 2]) -> Result<Family> {
    let mut family = Family {
        classes: donors.iter().rev().flat_map(|donor| donor.classes.clone()).collect(),
        immediates: donors[0].immediates.clone(),
        ..Family::default()
    };
    let mut constants = Constants::new();
    for row in rows(CONSTANTS, name) {
        let value = u32::from_str_radix(row[1].trim_start_matches("0x"), 16)?;
        constants.insert(row[0], value);
        family.add_symbol(row[0], value);
    }
    read_encodings(name, &constants, &mut family)?;
    for row in rows(OPCODES, name) {
        let (encoding, number, mnemonic) = (row[0], row[1].parse()?, row[2].to_lowercase());
        let donor = donors.iter().find_map(|donor| donor.opcodes.get(&mnemonic));
        let mut opcode = Opcode {
            operands: donor.map_or("?".into(), |donor| donor.operands.clone()),
            effects: donor.map(|donor| donor.effects.clone()).unwrap_or_default(),
            ..Opcode::default()
        };
        opcode.numbers.insert(encoding.into(), number);
        let offset = match encoding {
            "VINTRP" => "V_INTRP_OFFSET".into(),
            _ => format!("V_{}_OFFSET", encoding.trim_start_matches('V')),
        };
        if let Some(offset) = constants.get(offset.as_str()).filter(|_| encoding != "VOP3P") {
            if donor.is_none_or(|donor| donor.numbers.contains_key("VOP3")) {
                opcode.numbers.insert("VOP3".into(), offset + number);
            }
            if let Some(donor) = donor.filter(|_| family.encodings.contains_key("SDWA")) {
                opcode.extensions = &donor.extensions & &["dpp16".into(), "sdwa".into()].into();
            }
        }
        family.opcodes.insert(mnemonic, opcode);
    }
    // EXP has no opcode field, so the headers list no opcode for it.
    family.opcodes.insert("exp".into(), donors[0].opcodes["exp"].clone());
    Ok(family)
}

fn rows<'a>(table: &'static str, family: &'a str) -> impl Iterator<Item = Vec<&'static str>> + 'a {
    table.lines().filter_map(move |line| {
        let (first, rest) = line.split_once('\t')?;
        (first == family).then(|| rest.split('\t').collect())
    })
}

/// The encodings that a word of the headers belongs to, and its index in them.
fn owners(word: &str) -> (Vec<&str>, u32) {
    let (name, index) = match word {
        "VOP3_0_SDST_ENC" => ("VOP3B", 0),
        "VOP3_1" => return (vec!["VOP3", "VOP3B"], 1),
        "VOP_DPP" => ("DPP16", 0),
        "VOP_SDWA" => ("SDWA", 0),
        "VOP_SDWA_SDST_ENC" => ("SDWAB", 0),
        _ => word.split_once('_').map_or((word, 0), |(name, at)| (name, u32::from(at == "1"))),
    };
    (vec![if name == "GLBL" { "GLOBAL" } else { name }], index)
}

fn read_encodings(name: &str, constants: &Constants, family: &mut Family) -> Result<()> {
    for row in rows(FIELDS, name) {
        let (owners, word) = owners(row[0]);
        let field = match (row[0].starts_with("VOP_"), row[1]) {
            (true, "SRC0") => "vsrc0".into(),
            (_, field) => field.to_lowercase(),
        };
        let (lsb, width) = (32 * word + row[2].parse::<u32>()?, row[3].parse()?);
        for owner in owners {
            let encoding = family.encodings.entry(owner.into()).or_default();
            encoding.words = encoding.words.max(word + 1);
            encoding.fields.push(Field { name: field.clone(), lsb, width });
            let constant = match (field.as_str(), owner) {
                ("encoding", "VOP3B") => "ENC_VOP3_FIELD".into(),
                ("encoding", "GLOBAL" | "SCRATCH") => "ENC_FLAT_FIELD".into(),
                ("encoding", _) => format!("ENC_{owner}_FIELD"),
                // The headers name no SEG values. These are from the Vega ISA, 13.8.1.
                ("seg", "SCRATCH" | "GLOBAL") => {
                    encoding.identifier |= if owner == "SCRATCH" { 1 } else { 2 } << lsb;
                    continue;
                }
                _ => continue,
            };
            let value = constants.get(constant.as_str());
            encoding.identifier |=
                value.with_context(|| format!("{name} lacks {constant}"))? << lsb;
        }
    }
    Ok(())
}
