//! Turns AMDGPU assembly into FileCheck patterns that survive a change of register allocation.

use rustc_hash::FxHashSet;

use crate::capture::Captures;

/// The instructions and labels of llc's output, without directives and comments.
pub fn statements(assembly: &str) -> Vec<String> {
    let lines = assembly.lines().map(|line| line.split(';').next().unwrap_or_default().trim());
    // The runtime's metadata comes last, as YAML.
    let lines =
        lines.take_while(|line| !line.starts_with(".amdgpu_") || !line.ends_with("_metadata"));
    let is_statement = |line: &&str| {
        line.starts_with(char::is_alphabetic) || line.contains("BB") && line.ends_with(':')
    };
    lines.filter(is_statement).map(Into::into).collect()
}

/// Whether a statement bears on the result, and is no label, wait or hint.
pub fn is_significant(statement: &str) -> bool {
    let hints = ["s_wait", "s_nop", "s_delay_alu", "s_clause", "s_code_end", "s_set_inst_prefetch"];
    !statement.ends_with(':') && !hints.iter().any(|hint| statement.starts_with(hint))
}

/// A register's file, `v`, `s` or `a`, and its number.
type Register = (char, u32);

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

/// One pattern for each statement. A register is captured where it is written, and must be the
/// same where it is read. Those that hold a value on entry are fixed by the calling convention.
pub fn captured(statements: &[&str]) -> Vec<String> {
    let statements: Vec<_> = statements.iter().map(|statement| parts(statement)).collect();
    let in_tuples = statements.iter().flatten().flat_map(|part| match *part {
        Part::Registers(file, low, high) if low < high => {
            (low..=high).map(|at| (file, at)).collect()
        }
        _ => Vec::new(),
    });
    let mut captures = Patterns { in_tuples: in_tuples.collect(), ..Default::default() };
    statements.iter().map(|parts| anchored(captures.pattern(parts))).collect()
}

/// Keeps a pattern from matching a longer number or a further modifier, where no comment follows.
pub fn anchored(pattern: String) -> String {
    let may_be_a_spill = ["load", "store", "accvgpr", "lane"].iter().any(|w| pattern.contains(w));
    if may_be_a_spill { pattern } else { pattern + "{{$}}" }
}

#[derive(Default)]
struct Patterns {
    /// Of these only the number is captured.
    in_tuples: FxHashSet<Register>,
    /// Of the registers that have been written.
    captures: Captures,
}

impl Patterns {
    fn pattern(&mut self, parts: &[Part]) -> String {
        let (mut pattern, mut written) = (String::new(), Vec::new());
        // How many of the next operands are results.
        let mut results = 0;
        for part in parts {
            match *part {
                Part::Label => pattern += LABEL,
                Part::Text(text) => {
                    results = match text {
                        "," => results - 1,
                        _ if text.starts_with("v_dual_") || pattern.is_empty() => {
                            result_count(text)
                        }
                        _ => results,
                    };
                    pattern += text;
                }
                Part::Registers(file, low, high) => {
                    let written = &mut (results > 0).then_some(&mut written);
                    pattern += &self.operand(file, low, high, written);
                }
            }
        }
        for ((file, number), used) in written {
            self.captures.bind(&format!("{file}{number}"), used);
        }
        pattern
    }

    fn operand(
        &mut self,
        file: char,
        low: u32,
        high: u32,
        written: &mut Option<&mut Vec<(Register, String)>>,
    ) -> String {
        let is_whole = !self.in_tuples.contains(&(file, low));
        let prefix = if is_whole { file.to_string() } else { String::new() };
        let mut end = |number: u32| match written {
            Some(written) => {
                let (definition, used) = self.captures.variable(&format!("{prefix}[0-9]+"));
                written.push(((file, number), used));
                definition
            }
            None => self
                .captures
                .use_of(&format!("{file}{number}"))
                .unwrap_or(format!("{prefix}{number}")),
        };
        let pattern = match low == high {
            true if is_whole => end(low),
            true => format!("{file}{}", end(low)),
            false => format!("{file}{{{{\\[}}}}{}:{}{{{{\\]}}}}", end(low), end(high)),
        };
        if let Some(written) = written {
            written.extend((low + 1..high).map(|inner| ((file, inner), "{{[0-9]+}}".into())));
        }
        pattern
    }
}

fn result_count(mnemonic: &str) -> i32 {
    let has = |words: &[&str]| words.iter().any(|word| mnemonic.contains(word));
    match () {
        () if has(&["store", "ds_write", "s_cmp", "s_bitcmp", "s_setpc", "v_cmpx"]) => 0,
        () if has(&["_co_", "v_addc", "v_subb", "div_scale", "v_mad_u64", "v_mad_i64"]) => 2,
        () => 1,
    }
}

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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_result_is_captured_and_an_argument_is_not() {
        let patterns =
            captured(&["v_add_f32 v0, v0, s2", "v_cvt_f64_f32 v[2:3], -v0", "v_not_b32 v0, v3"]);
        let patterns: Vec<_> = patterns.iter().map(|each| each.trim_end_matches("{{$}}")).collect();
        assert_eq!(
            patterns,
            [
                "v_add_f32 [[R0:v[0-9]+]], v0, s2",
                r"v_cvt_f64_f32 v{{\[}}[[R1:[0-9]+]]:[[R2:[0-9]+]]{{\]}}, -[[R0]]",
                "v_not_b32 [[R3:v[0-9]+]], v[[R2]]",
            ]
        );
    }
}
