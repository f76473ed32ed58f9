//! Learns the opcodes of a chip that has no table, by asking llvm-mc to decode every opcode number.
//!
//! What is learned from LLVM cannot judge LLVM. It only suggests cases and names their causes.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::sync::Mutex;

use rustc_hash::FxHashSet;
use wavediff_core::{Result, TargetBuild};
use wavediff_isa::selector::VGPR;
use wavediff_isa::{Encoding, Field, Isa, Layout, Modifier, Words};
use wavediff_llvm::{Assembled, Disassembled, Mc, Reply, is_safe_statement};

use crate::catalog::legal_baseline;
use crate::draft::pieces;

#[derive(Clone, Copy)]
pub struct Discovery {
    pub isa: &'static Isa,
    /// Instructions with a modifier that no table has, at and past what its field may hold.
    pub novel_lines: &'static [String],
}

/// The operands that an opcode of each encoding may have, as `field:class`. An opcode is taken to
/// have the first list that is as long as its text.
#[rustfmt::skip]
const SHAPES: [(Encoding, &[&str]); 13] = [
    (Encoding::Sop1, &["=sdst:sdst ssrc0:ssrc", "ssrc0:ssrc", "=sdst:sdst", ""]),
    (Encoding::Sop2, &["=sdst:sdst ssrc0:ssrc ssrc1:ssrc"]),
    (Encoding::Sopc, &["ssrc0:ssrc ssrc1:ssrc"]),
    (Encoding::Sopk, &["=sdst:sdst simm16:simm16", "simm16:simm16"]),
    (Encoding::Sopp, &["simm16:simm16", ""]),
    (Encoding::Vop3, &["=vdst:vgpr src0:src src1:src src2:src", "=vdst:vgpr src0:src src1:src", "=vdst:vgpr src0:src"]),
    (Encoding::Vop3p, &["=vdst:vgpr src0:src src1:src src2:src", "=vdst:vgpr src0:src src1:src"]),
    (Encoding::Vop1, &["=vdst:vgpr src0:src"]),
    (Encoding::Vop2, &["=vdst:vgpr src0:src src1:src"]),
    (Encoding::Ds, &[
        "=vdst:vgpr addr:vgpr data0:vgpr data1:vgpr", "=vdst:vgpr addr:vgpr data0:vgpr",
        "=vdst:vgpr addr:vgpr", "addr:vgpr data0:vgpr", "addr:vgpr",
    ]),
    (Encoding::Flat, &["=vdst:vgpr vaddr:vgpr", "vaddr:vgpr vsrc:vgpr", "vaddr:vgpr"]),
    (Encoding::Global, &["=vdst:vgpr vaddr:vgpr saddr:sreg", "vaddr:vgpr vsrc:vgpr saddr:sreg", "vaddr:vgpr saddr:sreg"]),
    (Encoding::Vbuffer, &["+vdata:vgpr vaddr:vgpr srsrc:sreg soffset:sreg_m0"]),
];

/// A line that only a chip with the feature takes, or one that only such a chip refuses.
const FEATURES: [(&str, &str, bool); 2] = [
    ("LITERAL_64", "s_mov_b64 s[0:1], lit64(1)", true),
    ("ALIGNED_VGPRS", "v_cvt_f64_f32 v[1:2], v0", false),
];

struct Probe {
    encoding: Encoding,
    number: u32,
    shape: &'static str,
    code: Vec<u8>,
}

#[derive(Default)]
struct NewOpcode {
    numbers: Vec<(Encoding, u32)>,
    operands: String,
}

pub fn discover(target: &TargetBuild, mc: &Mc, nearest: &'static Isa) -> Result<Discovery> {
    static KNOWN: Mutex<Vec<(TargetBuild, Discovery)>> = Mutex::new(Vec::new());
    let mut known = KNOWN.lock().expect("no job panicked");
    if let Some((_, discovery)) = known.iter().find(|(own, _)| own == target) {
        return Ok(*discovery);
    }
    if !mc.dialect.disassembles {
        return Ok(Discovery { isa: nearest, novel_lines: &[] });
    }
    let mut lines = "source what llvm-mc decodes\n".to_owned();
    let replies = mc.assemble(&FEATURES.map(|(_, line, _)| line), usize::MAX)?;
    for ((feature, _, is_taken), reply) in FEATURES.into_iter().zip(replies) {
        if matches!(reply, Reply::Answer(Assembled::Encoded(_))) == is_taken {
            lines += &format!("6+ | feature | {feature}\n");
        }
    }
    let mut samples = keep_or_drop(mc, nearest, &mut lines)?;
    let kept = Isa::with_corrections(nearest.target, lines.clone().leak());
    samples.extend(add_opcodes(mc, kept, &mut lines)?);
    let discovery = Discovery {
        isa: Isa::with_corrections(nearest.target, lines.leak()),
        novel_lines: novel_lines(mc, &samples)?.leak(),
    };
    known.push((target.clone(), discovery));
    Ok(discovery)
}

/// The text of each code, or an empty one.
fn texts<'a>(mc: &Mc, codes: impl Iterator<Item = &'a Vec<u8>>) -> Result<Vec<String>> {
    let codes: Vec<&[u8]> = codes.map(Vec::as_slice).collect();
    let text = |reply| {
        if let Reply::Answer(Disassembled::Instruction(text)) = reply {
            text
        } else {
            String::new()
        }
    };
    Ok(mc.disassemble(&codes, usize::MAX)?.into_iter().map(text).collect())
}

fn mnemonic(text: &str) -> &str {
    text.split(' ').next().unwrap_or("").trim_end_matches("_e32").trim_end_matches("_e64")
}

/// Drops the opcodes that the chip lacks or has elsewhere. Gives a sample of the others' code.
fn keep_or_drop(mc: &Mc, isa: &'static Isa, lines: &mut String) -> Result<Vec<Vec<u8>>> {
    let baselines = isa
        .opcodes()
        .iter()
        .filter_map(|opcode| isa.forms_of(opcode).iter().find_map(legal_baseline));
    let baselines: Vec<_> = baselines.collect();
    let codes: Vec<Vec<u8>> = baselines.iter().map(|baseline| baseline.bytes().to_vec()).collect();
    let texts = texts(mc, codes.iter())?;
    let safe = texts.iter().map(|text| if is_safe_statement(text) { text } else { "s_nop 0" });
    let again = mc.assemble(&safe.collect::<Vec<_>>(), usize::MAX)?;
    let (mut samples, mut shapes, mut dropped) = (Vec::new(), FxHashSet::default(), Vec::new());
    for (((baseline, code), text), again) in baselines.iter().zip(codes).zip(texts).zip(again) {
        let opcode = baseline.form.opcode;
        let is_named = isa.opcode(mnemonic(&text)).is_some_and(|named| std::ptr::eq(named, opcode));
        // Text that is assembled in an encoding that we do not know would give causes without a name.
        let is_moved =
            matches!(again, Reply::Answer(Assembled::Encoded(own)) if own.len() != code.len());
        if !is_named || is_moved {
            dropped.push(opcode.name);
        } else if shapes.insert((baseline.form.encoding, baseline.form.operands.len())) {
            samples.push(code);
        }
    }
    *lines += &format!("6+ | drop | {}\n", dropped.join(" "));
    Ok(samples)
}

/// A later chip may give the opcode the unused bits above its field.
fn opcode_field(layout: &Layout) -> Field {
    let mut field = layout.field("op");
    let is_taken = |bit: u32| {
        layout.fields.iter().any(|(_, own)| (own.lsb()..own.lsb() + own.width()).contains(&bit))
    };
    while field.width() < 8 && !is_taken(field.lsb() + field.width()) {
        field = Field::new(field.lsb(), field.width() + 1);
    }
    field
}

/// Operands get registers far apart, which are aligned whatever their size.
fn probe_code(isa: &Isa, layout: &Layout, number: u32, shape: &str) -> Vec<u8> {
    let mut words: Words = [layout.identifier, 0, 0, 0, 0];
    opcode_field(layout).set(&mut words, number);
    ["op_sel_hi", "op_sel_hi_2"]
        .into_iter()
        .for_each(|name| layout.field(name).set(&mut words, !0));
    layout.field("saddr").set(&mut words, isa.selectors.null.unwrap_or(0).into());
    for (index, (name, class)) in
        shape.split(' ').filter_map(|operand| operand.split_once(':')).enumerate()
    {
        let field = layout.field(name.trim_start_matches(['=', '+']));
        let field = if name == "src1" && !field.exists() { layout.field("vsrc1") } else { field };
        match class {
            "vgpr" | "src" => field.set(&mut words, u32::from(VGPR) + 32 * (index as u32 + 1)),
            _ if name == "saddr" => {}
            _ => field.set(&mut words, 16 * (index as u32 + 1)),
        }
    }
    words[..layout.words.into()].iter().flat_map(|word| word.to_le_bytes()).collect()
}

/// Gives the code of each opcode that it adds.
fn add_opcodes(mc: &Mc, isa: &'static Isa, lines: &mut String) -> Result<Vec<Vec<u8>>> {
    let mut taken: FxHashSet<(Encoding, u32)> =
        isa.opcodes().iter().flat_map(|opcode| opcode.numbers()).collect();
    let mut probes = Vec::new();
    for (encoding, shapes) in SHAPES {
        let Some(layout) = isa.layout(encoding.name()) else { continue };
        let field = opcode_field(layout);
        writeln!(lines, "6+ | field | {} | op:{}.{}", encoding.name(), field.lsb(), field.width())
            .expect("a string takes any text");
        for number in (0..=field.max()).filter(|&number| !taken.contains(&(encoding, number))) {
            let probe = |&shape| Probe {
                encoding,
                number,
                shape,
                code: probe_code(isa, layout, number, shape),
            };
            let is_of_another = |probe: &Probe| is_other_encoding(isa, encoding, &probe.code);
            probes.extend(shapes.iter().map(probe).filter(|probe| !is_of_another(probe)));
        }
    }
    let (mut opcodes, mut samples) = (BTreeMap::<String, NewOpcode>::new(), Vec::new());
    for (probe, text) in probes.iter().zip(texts(mc, probes.iter().map(|probe| &probe.code))?) {
        let name = mnemonic(&text);
        let Some(operands) = typed_operands(probe.shape, &text) else { continue };
        if isa.opcode(name).is_some() || !taken.insert((probe.encoding, probe.number)) {
            continue;
        }
        let opcode = opcodes
            .entry(name.into())
            .or_insert_with(|| NewOpcode { operands, ..NewOpcode::default() });
        if opcode.numbers.iter().all(|(encoding, _)| *encoding != probe.encoding) {
            opcode.numbers.push((probe.encoding, probe.number));
            samples.push(probe.code.clone());
        }
    }
    for (name, NewOpcode { numbers, operands }) in opcodes {
        let is_narrow =
            !operands.contains("b64") && !operands.contains("f64") && !operands.contains("b256");
        let tags = if is_narrow && numbers[0].0 == Encoding::Vop3 {
            "dpp16 dpp8 vop3-dpp16 vop3-dpp8"
        } else {
            ""
        };
        let numbers: Vec<String> = numbers
            .iter()
            .map(|(encoding, number)| format!("{}={number}", encoding.name()))
            .collect();
        *lines += &format!("6+ | add | {name} | {} | {operands} | {tags}\n", numbers.join(" "));
    }
    Ok(samples)
}

/// The highest numbers of one encoding are the marks of others.
fn is_other_encoding(isa: &'static Isa, encoding: Encoding, code: &[u8]) -> bool {
    match isa.decode(code) {
        Ok(instruction) => instruction.form.encoding != encoding,
        Err(wavediff_isa::DecodeError::UnknownOpcode(own, _)) => own != encoding,
        Err(_) => true,
    }
}

/// The shape with a type for each operand, from its size in the text and the mnemonic's suffixes.
fn typed_operands(shape: &str, text: &str) -> Option<String> {
    let words = pieces(text);
    let (&name, rest) = words.split_first().filter(|_| !text.contains("/*"))?;
    let is_operand = |word: &&&str| {
        word.starts_with(|c: char| c.is_ascii_digit())
            || word.split(':').next().is_some_and(|head| {
                head == "off"
                    || (head.starts_with(['v', 's'])
                        && head[1..].starts_with(|c: char| c == '[' || c.is_ascii_digit()))
            })
    };
    let tokens: Vec<&str> = rest.iter().take_while(is_operand).copied().collect();
    let operands: Vec<&str> = shape.split_whitespace().collect();
    if operands.len() != tokens.len()
        || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    {
        return None;
    }
    let is_type = |word: &&str| ["f16", "bf16", "i16", "u16", "b16", "f32", "f64"].contains(word);
    let suffixes: Vec<&str> = mnemonic(text).split('_').filter(is_type).collect();
    let mut typed = Vec::new();
    for (operand, token) in operands.into_iter().zip(tokens) {
        let range = token
            .split_once('[')
            .and_then(|(_, range)| range.trim_end_matches(']').split_once(':'));
        let registers = range
            .and_then(|(first, last)| {
                Some(1 + last.parse::<u32>().ok()? - first.parse::<u32>().ok()?)
            })
            .unwrap_or(1);
        let suffix = if operand.starts_with('=') { suffixes.first() } else { suffixes.last() };
        let data_type = match (registers, suffix.copied().unwrap_or("b32")) {
            _ if token == "off" => "b64".into(),
            _ if operand.starts_with("simm16") => "b16".into(),
            (1, half) if half.ends_with("16") && name.starts_with("v_pk_") => format!("{half}x2"),
            (1, half)
                if half.ends_with("16") && (name.contains("_pk") || !name.starts_with("v_")) =>
            {
                "b32".into()
            }
            (1, own) if own != "f64" => own.into(),
            (2, "f64") => "f64".into(),
            _ => format!("b{}", 32 * registers.min(32)),
        };
        typed.push(format!("{operand}:{data_type}"));
    }
    Some(typed.join(" "))
}

/// Flips each bit of the samples, and looks for modifiers in what llvm-mc prints.
fn novel_lines(mc: &Mc, samples: &[Vec<u8>]) -> Result<Vec<String>> {
    let mut flipped = Vec::new();
    for sample in samples.iter().filter(|sample| sample.len() > 4) {
        for bit in (0..16).chain(32..8 * sample.len()) {
            let mut code = sample.clone();
            code[bit / 8] ^= 1 << (bit % 8);
            flipped.push(code);
        }
    }
    let (mut lines, mut seen) = (Vec::new(), FxHashSet::default());
    for text in texts(mc, flipped.iter())?.iter().filter(|text| is_safe_statement(text)) {
        let Some((head, last)) =
            text.rsplit_once(' ').filter(|(head, _)| head.contains(',') && !head.ends_with(','))
        else {
            continue;
        };
        let name = last.split(':').next().unwrap_or(last);
        if Modifier::starting_with(name).is_some()
            || !seen.insert((mnemonic(text).to_owned(), name.to_owned()))
        {
            continue;
        }
        lines.push(text.clone());
        if last.contains(':') {
            let edges = [-1, 1, 2, 3, 5, 9, 17, 257, (1i64 << 32) + 1];
            lines.extend(edges.map(|value| format!("{head} {name}:{value}")));
        }
    }
    Ok(lines)
}
