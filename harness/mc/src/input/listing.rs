//! Lines of a listing, which record the bytes of an instruction after its text.

use wavediff_core::{
    Blame, Cause, Details, Evidence, Expectation, Finding, Grade, InstructionReproducer, Kind,
    Mode, Reproducer, Stage, Trigger,
};
use wavediff_isa::{Instruction, hex};
use wavediff_llvm::Code;

use super::bytes::ByteLines;
use crate::case::McLane;
use crate::oracle::Oracle;

/// A line that holds bytes and nothing else. Plain hex must fill a word, or it may be prose.
pub fn bytes(line: &str) -> Option<Vec<u8>> {
    let is_prefixed = line.trim_start_matches('[').starts_with("0x");
    let mut bytes = Vec::new();
    if !is_prefixed && (line.contains("0x") || !line.starts_with(|c: char| c.is_ascii_hexdigit())) {
        return None;
    }
    ByteLines::default().read("", 0, line, &mut bytes).ok()?;
    (is_prefixed || bytes.len() >= 4).then_some(bytes)
}

/// An instruction, and what a tool printed after it.
pub struct Listed<'a> {
    pub text: &'a str,
    /// From `; encoding: [0x..]` or from llvm-objdump's `// ADDRESS: WORD WORD`.
    pub code: Option<Code>,
    pub has_comment: bool,
}

pub fn listed(line: &str) -> Listed<'_> {
    let to_code = |bytes: Vec<u8>| Code::try_from(&bytes[..]).ok().filter(|code| !code.is_empty());
    let bracketed = |text: &str| to_code(bytes(text.trim_start().split_once(']')?.0)?);
    if line.starts_with("[0x") {
        return Listed { text: "", code: bracketed(line), has_comment: true };
    }
    let (before, encoding) = line.split_once("encoding:").unzip();
    let before = before.unwrap_or(line);
    let end = before.find(';').or_else(|| before.find("//")).unwrap_or(before.len());
    let dumped = || {
        let (address, words) = before[end..].strip_prefix("//")?.split_once(':')?;
        u64::from_str_radix(address.trim(), 16).ok()?;
        let words = words
            .split_whitespace()
            .map_while(|word| u32::from_str_radix(word, 16).ok().filter(|_| word.len() == 8));
        to_code(words.flat_map(u32::to_le_bytes).collect())
    };
    let code = encoding.map_or_else(dumped, bracketed);
    Listed { text: before[..end].trim(), code, has_comment: end < line.len() }
}

/// A listing may leave out the suffix of a long form, and that a small value is a literal.
fn is_alike(one: &Instruction, other: &Instruction) -> bool {
    let operands = |instruction: &Instruction| {
        let text = instruction.with_inline_constants().to_string();
        text.split_once(' ').map(|(_, operands)| operands.to_owned())
    };
    one.is_same_as(other)
        || std::ptr::eq(one.form.opcode, other.form.opcode) && operands(one) == operands(other)
}

/// Whether recorded bytes are another instruction to us.
pub fn contradicts(ours: &Instruction, recorded: &[u8]) -> bool {
    let decoded = ours.form.isa.decode(recorded);
    !decoded.is_ok_and(|decoded| decoded.size() == recorded.len() && is_alike(&decoded, ours))
}

/// The finding that holds if neither the text nor the bytes show a fault of LLVM's.
pub fn wrong_record(oracle: &Oracle, text: &str, recorded: &[u8]) -> Option<Finding> {
    let ours = oracle.isa().parse(text).ok()?;
    if !oracle.has_table
        || ours.is_optional()
        || *ours.bytes() == *recorded
        || !contradicts(&ours, recorded)
    {
        return None;
    }
    let (bytes, opcode) = (hex::to_string(&ours.bytes()), ours.form.opcode.name);
    let details = Details {
        ours: format!("{ours}  [{bytes}]"),
        theirs: format!("agrees with us, but a file records [{}]", hex::to_string(recorded)),
        reason: "The record is from another release or chip, or was edited.".into(),
        extent: opcode.into(),
        reproducer: Reproducer::Instruction(InstructionReproducer {
            expectation: Expectation::Encoding(bytes),
            ..InstructionReproducer::default()
        }),
    };
    let cause = Cause::new(Stage::Listing, Kind::WrongEncoding, Trigger::part(opcode));
    let grade = Grade(Blame::Unknown, Evidence::TableOnly);
    Some(oracle.target.finding(McLane::Asm.name(), cause, grade, (Mode::Asm, text.into()), details))
}
