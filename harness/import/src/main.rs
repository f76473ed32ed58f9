//! Turns AMD's ISA data into the tables under `harness/isa/tables/amd`.
//!
//! It changes the shape of the data and no fact in it. Corrections live beside the tables.

mod family;
mod headers;
mod novelty;
mod xml;

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};

const XML_FAMILIES: [&str; 9] =
    ["cdna1", "cdna2", "cdna3", "cdna4", "rdna1", "rdna2", "rdna3", "rdna3_5", "rdna4"];
const HEADER_FAMILIES: [&str; 5] = ["gfx6", "gfx7", "gfx8", "gfx81", "gfx9"];

fn main() -> Result<()> {
    let args: Vec<PathBuf> = std::env::args_os().skip(1).map(PathBuf::from).collect();
    let [xml_dir, out_dir] = args.as_slice() else {
        bail!("usage: wavediff-import XML_FOLDER OUTPUT_FOLDER");
    };
    let mut families = BTreeMap::new();
    for name in XML_FAMILIES {
        let path = xml_dir.join(format!("amdgpu_isa_{name}.xml"));
        let context = || path.display().to_string();
        let text = fs::read_to_string(&path).with_context(context)?;
        families.insert(name, xml::read(&text).with_context(context)?);
    }
    for entry in fs::read_dir(xml_dir)? {
        let path = entry?.path();
        let file = path.file_name().unwrap_or_default().to_string_lossy();
        let name = file.strip_prefix("amdgpu_isa_").and_then(|rest| rest.strip_suffix(".xml"));
        if name.is_some_and(|name| !families.contains_key(name)) {
            let read = xml::read(&fs::read_to_string(&path)?);
            let novel = read.map_or_else(
                |error| vec![format!("{error:#}")],
                |new| novelty::unknown_in(&new, families.values()),
            );
            eprintln!("{file} is of no family that we know, and gets no table");
            novel.iter().for_each(|line| eprintln!("  {line}"));
        }
    }
    for (name, family) in &families {
        family.not_understood.iter().for_each(|what| eprintln!("{name}: {what}"));
    }
    for name in HEADER_FAMILIES {
        let family = headers::read(name, [&families["cdna1"], &families["rdna1"]])?;
        families.insert(name, family);
    }
    for (name, family) in &families {
        fs::write(out_dir.join(format!("{name}.tsv")), family.to_string())?;
    }
    Ok(())
}
