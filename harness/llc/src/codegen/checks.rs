//! Turns AMDGPU assembly into FileCheck patterns that survive a change of register allocation.

/// Whether a statement bears on the result, and is no label, wait or hint.
pub fn is_significant(statement: &str) -> bool {
    let hints = ["s_wait", "s_nop", "s_delay_alu", "s_clause", "s_code_end", "s_set_inst_prefetch"];
    !statement.ends_with(':') && !hints.iter().any(|hint| statement.starts_with(hint))
}

enum Part<'a> {
    Text(&'a str),
    Label,
    /// The first and the last.
    Registers(char, u32, u32),
}

fn parts(statement: &str) -> Vec<Part<'_>> {
    let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let (mut parts, mut rest) = (Vec::new(), statement);
    while let Some(first) = rest.chars().next() {
        let word = rest.find(|c| !is_word(c)).unwrap_or(rest.len()).max(first.len_utf8());
        let is_tuple = word == 1 && "vsa".contains(first) && rest[1..].starts_with('[');
        let end = if is_tuple { rest.find(']').map_or(word, |at| at + 1) } else { word };
        let text;
        (text, rest) = rest.split_at(end);
        let numbers = text[first.len_utf8()..].trim_matches(['[', ']']);
        let (low, high) = numbers.split_once(':').unwrap_or((numbers, numbers));
        parts.push(match (low.parse(), high.parse()) {
            (Ok(low), Ok(high)) if "vsa".contains(first) => Part::Registers(first, low, high),
            _ if text.trim_start_matches('L').starts_with("BB") => Part::Label,
            _ => Part::Text(text),
        });
    }
    parts
}

const LABEL: &str = "{{L?BB[0-9_]+}}";

/// A pattern for the statement with any registers.
pub fn shape(statement: &str) -> String {
    let pattern = |part: Part| match part {
        Part::Text(text) => text.into(),
        Part::Label => LABEL.into(),
        Part::Registers(file, low, high) if low == high => format!("{{{{{file}[0-9]+}}}}"),
        Part::Registers(file, ..) => format!("{{{{{file}\\[[0-9:]+\\]}}}}"),
    };
    parts(statement).into_iter().map(pattern).collect()
}
