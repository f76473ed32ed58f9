//! Assembly source: lines with labels, comments, symbols and data beside the instructions.

use std::borrow::Cow;
use std::fmt::Write;

use thiserror::Error;

use crate::form::Encoding;
use crate::hex;
use crate::instruction::Instruction;
use crate::isa::Isa;
pub use crate::parse::MAX_NESTING;
use crate::parse::{Cursor, Symbols};
use crate::rule::{Refusal, Rule};

pub enum Statement<'a> {
    Label(&'a str),
    Assignment(&'a str, i64),
    /// A directive such as `.long`, and one of its values.
    Data(&'static str, i64),
    /// The symbol is an expression that the linker is to resolve.
    Instruction {
        instruction: Instruction,
        symbol: Option<&'a str>,
    },
}

#[derive(Debug, Error, PartialEq, Eq)]
pub enum SourceError {
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error("the directive '{name}' is not supported")]
    Directive { name: String, offset: usize },
    #[error("registers and modifiers must be in lower case")]
    LetterCase { offset: usize },
}

impl SourceError {
    /// Counted in bytes from 1.
    pub fn column(&self) -> usize {
        1 + match self {
            SourceError::Refused(refusal) => refusal.offset,
            SourceError::Directive { offset, .. } | SourceError::LetterCase { offset } => *offset,
        }
    }
}

/// Removes comments from successive lines.
#[derive(Default)]
pub struct Comments {
    is_in_block: bool,
}

impl Comments {
    pub fn is_in_block(&self) -> bool {
        self.is_in_block
    }

    /// The code of a line. A block comment becomes spaces, so that columns stay right.
    #[inline]
    pub fn strip<'a>(&mut self, line: &'a str) -> Cow<'a, str> {
        if !self.is_in_block && memchr::memchr3(b';', b'/', b'#', line.as_bytes()).is_none() {
            return line.trim_ascii_end().into();
        }
        let (mut code, mut rest) = (String::new(), line);
        while let Some(next) = rest.chars().next() {
            let delimiter = if self.is_in_block { "*/" } else { "/*" };
            if let Some(after) = rest.strip_prefix(delimiter) {
                self.is_in_block = !self.is_in_block;
                code.push_str("  ");
                rest = after;
                continue;
            }
            if self.is_in_block {
                code.extend(std::iter::repeat_n(' ', next.len_utf8()));
            } else if next == ';'
                || rest.starts_with("//")
                || (next == '#' && code.trim_start().is_empty())
            {
                break;
            } else if next == '"' {
                let string = quoted(rest).unwrap_or(rest);
                code.push_str(string);
                rest = &rest[string.len()..];
                continue;
            } else {
                code.push(next);
            }
            rest = &rest[next.len_utf8()..];
        }
        code.truncate(code.trim_ascii_end().len());
        code.into()
    }
}

/// The string that the text starts with, with its quotes.
pub fn quoted(text: &str) -> Option<&str> {
    let mut bytes = text.strip_prefix('"')?.bytes().enumerate();
    loop {
        match bytes.next()? {
            (at, b'"') => return Some(&text[..at + 2]),
            (_, b'\\') => drop(bytes.next()),
            _ => {}
        }
    }
}

/// The value of an integer expression.
pub fn evaluate(expression: &str, symbols: &dyn Fn(&str) -> Option<i64>) -> Option<i64> {
    let mut text = Cursor::new(expression, symbols);
    text.integer().ok().filter(|_| text.is_done())
}

/// The expression with each word replaced for which `replace` gives something.
pub fn map_words(expression: &str, replace: impl Fn(&str) -> Option<String>) -> String {
    let (mut mapped, mut rest) = (String::new(), expression.trim_start());
    while let Some(first) = rest.chars().next() {
        let length = Cursor::new(rest, &|_| None).peek_word().len().max(first.len_utf8());
        mapped.push_str(replace(&rest[..length]).as_deref().unwrap_or(&rest[..length]));
        rest = rest[length..].trim_start();
    }
    mapped
}

/// The data directives, each with its other names and its size in bits.
const DATA: [(&[&str], u32); 4] = [
    (&[".byte"], 8),
    (&[".short", ".2byte", ".hword"], 16),
    (&[".long", ".4byte", ".int"], 32),
    (&[".quad", ".8byte"], 64),
];

/// Reads assembly line by line, in memory that grows only with the number of symbols.
pub struct Assembler {
    pub isa: &'static Isa,
    symbols: Symbols,
    pub comments: Comments,
}

impl Assembler {
    pub fn new(isa: &'static Isa) -> Assembler {
        Assembler { isa, symbols: Symbols::default(), comments: Comments::default() }
    }

    /// Hands each statement of the line to `emit`.
    pub fn line(&mut self, line: &str, mut emit: impl FnMut(Statement)) -> Result<(), SourceError> {
        let code = self.comments.strip(line);
        let look_up =
            |name: &str| self.symbols.get(name).copied().or_else(|| self.isa.predefined(name));
        let mut text = Cursor::new(&code, &look_up);
        let refusal =
            |text: &Cursor, rule| Refusal { offset: text.offset, ..Refusal::new(rule, "") };
        while !text.is_done() {
            let start = text;
            let word = text.word();
            let assigned = match (word, text.peek()) {
                ("", _) => return Err(refusal(&text, Rule::Syntax).into()),
                (_, b':') => {
                    text.advance(1);
                    emit(Statement::Label(word));
                    continue;
                }
                (_, b'=') => word,
                (".set" | ".equ", _) => text.word(),
                (".text", 0) => break,
                _ if word.starts_with('.') => {
                    let Some(&(names, bits)) = DATA.iter().find(|(names, _)| names.contains(&word))
                    else {
                        return Err(SourceError::Directive {
                            name: word.into(),
                            offset: start.offset,
                        });
                    };
                    return data(names[0], bits, &mut text, emit)
                        .map_err(|r| refusal(&text, r).into());
                }
                _ => {
                    let (instruction, span) = self.isa.parse_with(start).map_err(|refusal| {
                        match self.isa.parse(&code[start.offset..].to_lowercase()) {
                            Ok(_) => SourceError::LetterCase { offset: refusal.offset },
                            Err(_) => refusal.into(),
                        }
                    })?;
                    let symbol = span.map(|(first, last)| &code[first..last]);
                    emit(Statement::Instruction { instruction, symbol });
                    break;
                }
            };
            let value = text
                .expect(if assigned == word { b'=' } else { b',' })
                .and_then(|()| text.integer());
            let value =
                value.and_then(|value| if text.is_done() { Ok(value) } else { Err(Rule::Syntax) });
            let value = match value.map_err(|rule| refusal(&text, rule)) {
                Ok(value) => value,
                Err(refusal) => {
                    let name = assigned.to_owned();
                    self.symbols.remove(&name);
                    return Err(refusal.into());
                }
            };
            emit(Statement::Assignment(assigned, value));
            let name = assigned.to_owned();
            self.symbols.insert(name, value);
            break;
        }
        Ok(())
    }
}

fn data(
    name: &'static str,
    bits: u32,
    text: &mut Cursor,
    mut emit: impl FnMut(Statement),
) -> Result<(), Rule> {
    while !text.is_done() {
        let value = text.integer()?;
        if !(-(1i128 << (bits - 1))..1 << bits).contains(&value.into()) {
            return Err(Rule::TooWide);
        }
        emit(Statement::Data(name, value));
        if !text.is_done() {
            text.expect(b',')?;
        }
    }
    Ok(())
}

/// The column at which llvm-mc starts a comment. It does not count the tab before an instruction.
const PADDING: &str = "                                        ";

impl Statement<'_> {
    /// Appends the lines that `llvm-mc -show-encoding` prints.
    pub fn print(&self, out: &mut String) {
        let _ = match *self {
            Statement::Label(name) => writeln!(out, "{name}:"),
            Statement::Assignment(name, value) => writeln!(out, ".set {name}, {value}"),
            Statement::Data(directive, value) => writeln!(out, "\t{directive}\t{value}"),
            Statement::Instruction { instruction, symbol } => {
                return print_with_encoding(out, &instruction, symbol);
            }
        };
    }
}

#[inline]
fn print_with_encoding(out: &mut String, instruction: &Instruction, symbol: Option<&str>) {
    out.push('\t');
    let start = out.len();
    instruction.print_with(out, symbol);
    out.push_str(&PADDING[(out.len() - start).min(PADDING.len() - 1)..]);
    out.push_str("; encoding: [");
    let bytes = instruction.bytes();
    let Some(symbol) = symbol else {
        hex::write(out, &bytes);
        return out.push_str("]\n");
    };
    let is_branch = !instruction.has_literal()
        && matches!(instruction.form.encoding, Encoding::Sopp | Encoding::Sopk);
    let (fixup, kind) = if is_branch {
        (0..2, "fixup_si_sopp_br")
    } else {
        (bytes.len() - 4..bytes.len(), "FK_Data_4")
    };
    let byte = |(index, byte): (usize, &u8)| {
        if fixup.contains(&index) { "A".into() } else { hex::to_string(&[*byte]) }
    };
    let bytes: Vec<String> = bytes.iter().enumerate().map(byte).collect();
    let _ = writeln!(out, "{}]", bytes.join(","));
    let _ = writeln!(
        out,
        "{PADDING};   fixup A - offset: {}, value: {symbol}, kind: {kind}",
        fixup.start
    );
}
