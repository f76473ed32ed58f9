//! Takes one line of a test, a listing or a search result apart.

use wavediff_mc::input::listing::bytes;

const ELLIPSES: [&str; 2] = ["…", "..."];

/// What a code search puts under the last line of a file's results, which it has cut off.
pub fn marks_cut_above(line: &str) -> bool {
    line.trim_start_matches(['|', ' ', '\t']).starts_with("[all")
}

pub fn is_cut(line: &str) -> bool {
    ELLIPSES.iter().any(|mark| line.ends_with(mark))
}

/// Without the table borders, file name and line number of a search result.
pub fn undecorated(line: &str) -> &str {
    let mut line = line.trim();
    if let Some(cells) = line.strip_prefix('|') {
        let cells = cells.strip_suffix(" |").unwrap_or(cells);
        let is_name = |cell: &str| cell.split_whitespace().count() < 2;
        line =
            cells.split_once('|').filter(|(cell, _)| is_name(cell)).map_or(cells, |c| c.1).trim();
    }
    let is_path = |word: &str| {
        !word.contains(char::is_whitespace)
            && [".ll", ".mir", ".s", ".txt"].iter().any(|extension| word.ends_with(extension))
    };
    line = line.split_once(':').filter(|(word, _)| is_path(word)).map_or(line, |(_, rest)| rest);
    let rest = line.trim_start_matches(|c: char| c.is_ascii_digit());
    let is_numbered = rest.len() < line.len() && rest.starts_with([':', '|', ' ', '\t']);
    if is_numbered && bytes(line).is_none() {
        line = &rest[1..];
    }
    // An ellipsis in front stands for the indentation.
    ELLIPSES.iter().fold(line, |line, mark| line.trim_start().trim_start_matches(mark)).trim()
}

pub fn comment(line: &str) -> Option<&str> {
    line.starts_with([';', '#', '/']).then(|| line.trim_start_matches([';', '#', '/', ' ', '\t']))
}

/// A directive of FileCheck.
pub struct Check<'a> {
    pub prefix: &'a str,
    /// Such as `NEXT`, or empty.
    pub suffix: &'a str,
    pub pattern: &'a str,
}

pub fn check(comment: &str) -> Option<Check<'_>> {
    let (name, pattern) = comment.split_once(':')?;
    let name = name.strip_suffix("{LITERAL}").unwrap_or(name);
    let is_name = name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
    let is_suffix = |word| ["NEXT", "SAME", "DAG", "NOT", "LABEL", "EMPTY"].contains(&word);
    let (prefix, suffix) = match name.split_once("-COUNT-") {
        Some((prefix, _)) => (prefix, ""),
        None => name.rsplit_once('-').filter(|(_, word)| is_suffix(*word)).unwrap_or((name, "")),
    };
    is_name.then(|| Check { prefix, suffix, pattern: pattern.trim() })
}

/// Whether the line starts like an instruction of any generation, known to us or not.
pub fn has_mnemonic(line: &str) -> bool {
    const UNITS: [&str; 14] = [
        "v", "s", "ds", "buffer", "tbuffer", "image", "flat", "global", "scratch", "lds", "tensor",
        "cluster", "exp", "export",
    ];
    let unit = line.split(['_', ' ', '\t']).next().unwrap_or("");
    UNITS.iter().any(|known| known.eq_ignore_ascii_case(unit))
        && (line[unit.len()..].starts_with('_') || unit.starts_with("exp"))
}

/// Such as `%2:sreg_32 = nsw S_ADD_U32 %0, 1` or `S_BRANCH %bb.1`, which may hold patterns.
pub fn is_mir(line: &str) -> bool {
    let (results, operation) = line.split_once(" = ").unwrap_or(("", line));
    let is_flag = |word: &&str| word.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'-');
    let mut words = operation.split_whitespace();
    let opcode = words.find(|word| !is_flag(word)).unwrap_or("");
    let is_opcode = opcode.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
        && opcode.starts_with(|c: char| c.is_ascii_uppercase())
        && opcode.bytes().take(3).filter(|byte| !byte.is_ascii_lowercase()).count() == 3;
    let has_register = |text: &str| text.contains(['%', '$']) || text.contains("[[");
    let is_bare = results.is_empty() && operation.starts_with(opcode) && opcode.contains('_');
    let is_scalar = opcode.starts_with("S_");
    is_opcode && (has_register(results) || is_bare && (is_scalar || has_register(operation)))
}

/// Such as `@%p1 ld.param.u8 %rs1, [p+3];`, which may hold patterns.
pub fn is_ptx(line: &str) -> bool {
    let opcode = line.split_whitespace().find(|word| !word.starts_with('@')).unwrap_or("");
    let is_type = |part: &str| {
        let bits = part.trim_start_matches(['b', 's', 'u', 'f']);
        ["pred", "uni"].contains(&part)
            || bits.len() < part.len() && ["8", "16", "16x2", "32", "64", "128"].contains(&bits)
    };
    opcode.starts_with(|c: char| c.is_ascii_lowercase())
        && !opcode.contains(['(', '@'])
        && !opcode.ends_with(':')
        && opcode.split('.').skip(1).any(is_type)
}
