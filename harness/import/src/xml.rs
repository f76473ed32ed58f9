//! Reads AMD's machine-readable ISA.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail};
use roxmltree::{Document, Node};

use crate::family::{Encoding, Family, Field};

/// The elements of `<ISA>` that are read, or that hold only descriptions.
const PARTS: [&str; 7] = [
    "Architecture",
    "Encodings",
    "Instructions",
    "DataFormats",
    "OperandTypes",
    "FunctionalGroups",
    "FunctionalSubgroups",
];

pub fn read(text: &str) -> Result<Family> {
    let document = Document::parse(text)?;
    let isa = child(document.root_element(), "ISA")?;
    let mut family = Family::default();
    for part in isa.children().filter(Node::is_element).map(|part| part.tag_name().name()) {
        if !PARTS.contains(&part) {
            family.not_understood.insert(format!("<{part}> is not read"));
        }
    }
    for node in items(isa, "Encodings") {
        read_encoding(node, &mut family)?;
    }
    for node in items(isa, "OperandTypes") {
        read_operand_type(node, &mut family)?;
    }
    for node in items(isa, "Instructions") {
        read_instruction(node, &mut family)?;
    }
    Ok(family)
}

fn child<'a>(node: Node<'a, 'a>, name: &str) -> Result<Node<'a, 'a>> {
    let found = node.children().find(|n| n.has_tag_name(name));
    found.with_context(|| format!("<{}> has no <{name}>", node.tag_name().name()))
}

fn text<'a>(node: Node<'a, 'a>, name: &str) -> Result<&'a str> {
    Ok(child(node, name)?.text().unwrap_or(""))
}

fn items<'a>(node: Node<'a, 'a>, list: &str) -> impl Iterator<Item = Node<'a, 'a>> + use<'a> {
    let list = child(node, list).ok().into_iter();
    list.flat_map(|list| list.children().filter(Node::is_element))
}

fn below<'a>(node: Node<'a, 'a>, name: &'a str) -> impl Iterator<Item = Node<'a, 'a>> {
    node.descendants().filter(move |n| n.has_tag_name(name))
}

/// One name for an encoding that AMD names differently from family to family.
fn encoding_name(name: &str) -> &str {
    let name = name.trim_start_matches("ENC_");
    match name.trim_end_matches("_INST_LITERAL") {
        "FLAT_GLBL" | "FLAT_GLOBAL" | "VGLOBAL" => "GLOBAL",
        "FLAT_SCRATCH" | "VSCRATCH" => "SCRATCH",
        "VFLAT" => "FLAT",
        "VDS" => "DS",
        "VDSDIR" => "LDSDIR",
        "VEXPORT" => "EXP",
        "VOPDXY" => "VOPD",
        "VOP3_SDST_ENC" => "VOP3B",
        "VOP3P_MFMA" => "MFMA",
        "VOP3PX2" => "MFMA_SCALE",
        other => other,
    }
}

fn field_name(name: &str) -> String {
    match name.to_lowercase().as_str() {
        "ioffset" => "offset".into(),
        "rsrc" => "srsrc".into(),
        "samp" => "ssamp".into(),
        "attr_chan" => "attrchan".into(),
        other => other.replace("opsel", "op_sel"),
    }
}

/// A field in two ranges becomes two fields, named as other families name them.
fn read_fields(node: Node) -> Result<Vec<Field>> {
    let mut fields = Vec::new();
    for field in below(node, "Field") {
        let name = field_name(text(field, "FieldName")?);
        for (index, range) in items(field, "BitLayout").enumerate() {
            let suffix = match (index, name.as_str()) {
                (0, _) => "",
                (_, "vm") => "_hi",
                _ => "_2",
            };
            fields.push(Field {
                name: format!("{name}{suffix}"),
                lsb: text(range, "BitOffset")?.parse()?,
                width: text(range, "BitCount")?.parse()?,
            });
        }
    }
    Ok(fields)
}

fn read_encoding(node: Node, family: &mut Family) -> Result<()> {
    let full_name = text(node, "EncodingName")?;
    let mut fields = read_fields(child(node, "MicrocodeFormat")?)?;
    let extension = match full_name {
        "VOP2_VOP_DPP" | "VOP2_VOP_DPP16" => Some("DPP16"),
        "VOP2_VOP_DPP8" => Some("DPP8"),
        "VOP2_VOP_SDWA" => Some("SDWA"),
        "VOPC_VOP_SDWA_SDST_ENC" => Some("SDWAB"),
        _ => None,
    };
    if let Some(name) = extension {
        fields.retain(|field| field.lsb >= 32);
        fields.iter_mut().for_each(|field| field.lsb -= 32);
        let encoding = Encoding { words: 1, identifier: 0, fields };
        family.encodings.insert(name.into(), encoding);
        return Ok(());
    }
    if ["_VOP_", "_LITERAL", "_NSA"].iter().any(|variant| full_name.contains(variant)) {
        return Ok(());
    }
    let example = items(node, "EncodingIdentifiers").next().and_then(|n| n.text());
    let example = u128::from_str_radix(example.context("no identifier")?, 2)? as u32;
    let identifying = fields.iter().filter(|f| f.name == "encoding" || f.name == "seg");
    let mask = identifying.fold(0, |mask, f| mask | (((1 << f.width) - 1) << (f.lsb % 32)));
    let words = text(node, "BitCount")?.parse::<u32>()? / 32;
    let encoding = Encoding { words, identifier: example & mask, fields };
    family.encodings.insert(encoding_name(full_name).into(), encoding);
    Ok(())
}

fn class_name(operand_type: &str) -> String {
    operand_type.trim_start_matches("OPR_").to_lowercase()
}

fn read_operand_type(node: Node, family: &mut Family) -> Result<()> {
    let name = class_name(text(node, "OperandTypeName")?);
    let parts = read_fields(node)?;
    for symbol in below(node, "PredefinedValue") {
        let value = text(symbol, "Value")?.parse()?;
        family.add_symbol(text(symbol, "Name")?, value);
        if parts.is_empty() {
            family.classes.entry(name.clone()).or_default().insert(value);
        }
    }
    if parts.len() > 1 {
        family.immediates.insert(name, parts);
    }
    Ok(())
}

fn read_instruction(node: Node, family: &mut Family) -> Result<()> {
    let name = text(node, "InstructionName")?.to_lowercase();
    let opcode = family.opcodes.entry(name).or_default();
    let aliases = items(node, "AliasedInstructionNames").filter_map(|alias| alias.text());
    opcode.aliases.extend(aliases.map(str::to_lowercase));
    read_effects(node, &mut opcode.effects)?;
    for form in items(node, "InstructionEncodings") {
        let full_name = text(form, "EncodingName")?;
        if let Some((base, extension)) = full_name.split_once("_VOP_") {
            let wide = if base.starts_with("VOP3") { "vop3-" } else { "" };
            let extension = match extension {
                "DPP" | "DPP16" => "dpp16",
                "DPP8" => "dpp8",
                sdwa if sdwa.starts_with("SDWA") => "sdwa",
                other => {
                    family.not_understood.insert(format!("the extension {other} is left out"));
                    continue;
                }
            };
            opcode.extensions.insert(format!("{wide}{extension}"));
            continue;
        }
        let operands = read_operands(form)?;
        let encoding = match encoding_name(full_name) {
            "VOP3B" | "VOP3_SDST_ENC" => "VOP3",
            "VOPD" if operands.contains("vdstx") => "VOPDX",
            "VOPD" => "VOPDY",
            other => other,
        };
        if encoding.contains("_NSA") || opcode.numbers.contains_key(encoding) {
            continue;
        }
        // The VOP3 form names every operand, so the 32-bit form can be derived from it.
        if opcode.numbers.is_empty() || encoding == "VOP3" {
            opcode.operands = match encoding {
                "VOP2" => operands.replace("vsrc1", "src1"),
                "VOPDX" | "VOPDY" => ["x", "y"].iter().fold(operands, |operands, half| {
                    operands
                        .replace(&format!("vdst{half}"), "vdst")
                        .replace(&format!("vsrc{half}1"), "src1")
                        .replace(&format!("src{half}0"), "src0")
                }),
                _ => operands,
            };
        }
        opcode.numbers.insert(encoding.into(), text(form, "Opcode")?.parse()?);
    }
    Ok(())
}

fn is_true(text: Option<&str>) -> bool {
    text.is_some_and(|text| text.eq_ignore_ascii_case("true"))
}

fn read_effects(node: Node, effects: &mut BTreeSet<String>) -> Result<()> {
    let flags = items(node, "InstructionFlags").filter(|flag| is_true(flag.text()));
    let groups = below(node, "FunctionalGroup").flat_map(|group| group.descendants());
    for name in flags.map(|flag| flag.tag_name().name()).chain(groups.filter_map(|n| n.text())) {
        effects.insert(String::from(match name {
            "IsBranch" => "branch",
            "IsConditionalBranch" => "conditional",
            "IsProgramTerminator" => "ends-program",
            "ATOMIC" => "atomic",
            "BVH" => "bvh",
            "MESSAGE" => "message",
            "MFMA" | "WMMA" => "matrix",
            "SAMPLE" => "sample",
            "TRANSCENDENTAL" => "transcendental",
            "WAVE_CONTROL" => "wave-control",
            _ => continue,
        }));
    }
    for operand in below(node, "Operand").filter(|o| is_true(o.attribute("IsImplicit"))) {
        let place = match text(operand, "OperandType")? {
            "OPR_DSMEM" | "OPR_GPUMEM" => "memory",
            "OPR_FLAT_SCRATCH" => "flat-scratch",
            "OPR_PC" => "pc",
            "OPR_SDST_EXEC" => "exec",
            "OPR_SDST_M0" => "m0",
            "OPR_SSRC_SPECIAL_SCC" => "scc",
            "OPR_VCC" => "vcc",
            other => bail!("an implicit operand has the unknown type {other}"),
        };
        for (attribute, verb) in [("Input", "reads"), ("Output", "writes")] {
            if is_true(operand.attribute(attribute)) {
                effects.insert(format!("{verb}-{place}"));
            }
        }
    }
    Ok(())
}

/// The explicit operands as `field:class:type`, after `=` if written and `+` if read and written.
fn read_operands(form: Node) -> Result<String> {
    let mut operands = Vec::new();
    for operand in items(form, "Operands") {
        let is = |name| is_true(operand.attribute(name));
        let class = class_name(text(operand, "OperandType")?);
        let marker = match (is("IsImplicit"), is("Input"), is("Output")) {
            (true, ..) => continue,
            (_, true, true) => "+",
            (_, _, true) => "=",
            _ => "",
        };
        let field = match class.as_str() {
            "simm32" => "literal".into(),
            _ => field_name(text(operand, "FieldName").unwrap_or("-")),
        };
        let bits = text(operand, "OperandSize")?.parse()?;
        let data_type = data_type(text(operand, "DataFormatName")?, bits);
        operands.push(format!("{marker}{field}:{class}:{data_type}"));
    }
    Ok(operands.join(" "))
}

/// `f32`, `f16x2`, `mask`, or plain bits such as `b128`.
fn data_type(format: &str, bits: u32) -> String {
    let element = format.rsplit('_').next().unwrap_or("").to_lowercase();
    let element_bits = match element.as_str() {
        "m64" => return "mask".into(),
        "f16" | "bf16" | "i16" | "u16" | "b16" => 16,
        "f32" | "i32" | "u32" | "b32" => 32,
        "f64" | "i64" | "u64" | "b64" => 64,
        _ if format.contains("_PK") || bits > 32 => return format!("b{}", bits.max(16)),
        _ => return "b32".into(),
    };
    if bits > element_bits && (bits > 32 || format.contains("_PK")) {
        format!("{element}x{}", bits / element_bits)
    } else {
        element
    }
}

#[cfg(test)]
mod tests {
    use super::data_type;

    #[test]
    fn a_register_wide_operand_keeps_its_narrow_type() {
        assert_eq!(data_type("FMT_NUM_F16", 32), "f16");
        assert_eq!(data_type("FMT_NUM_PK_F16", 32), "f16x2");
        assert_eq!(data_type("FMT_NUM_F32", 128), "f32x4");
        assert_eq!(data_type("FMT_ANY", 96), "b96");
    }
}
