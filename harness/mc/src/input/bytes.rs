//! Bytes as people paste them. What could be read in two ways is refused.

use wavediff_core::{Error, Result};
use wavediff_isa::hex;

/// A line of bytes up to its comment. A `;` right after a digit is more likely a mistaken separator.
pub fn without_comment(line: &str) -> &str {
    let follows_digit = |at: usize| line[..at].ends_with(|c: char| c.is_ascii_hexdigit());
    let mut marks = line.match_indices(['#', ';', '/']);
    &line[..marks
        .find(|&(at, mark)| mark != ";" || !follows_digit(at))
        .map_or(line.len(), |(at, _)| at)]
}

/// How the numbers without `0x` are written.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Notation {
    /// As llvm-mc reads them.
    Decimal,
    /// Pairs of digits, in the order of memory.
    Hex,
    /// The same, with letters in upper case, as llvm-objdump prints its words.
    UpperCaseHex,
}

/// Reads the lines of one input, of which the earlier ones may settle how a later one is meant.
#[derive(Default)]
pub struct ByteLines {
    notation: Option<Notation>,
}

/// llvm-objdump prints an address with so many digits.
const ADDRESS_DIGITS: usize = 12;

impl ByteLines {
    /// Appends the bytes on one line.
    pub fn read(
        &mut self,
        name: &str,
        number: usize,
        line: &str,
        bytes: &mut Vec<u8>,
    ) -> Result<()> {
        let is_separator = |c: char| c.is_whitespace() || matches!(c, ',' | '[' | ']');
        let mut tokens =
            without_comment(line).split(is_separator).filter(|token| !token.is_empty()).peekable();
        let is_address = |token: &&str| {
            let digits = token.strip_suffix(':').unwrap_or_default();
            digits.len() >= ADDRESS_DIGITS && u64::from_str_radix(digits, 16).is_ok()
        };
        let is_dump = tokens.next_if(is_address).is_some();
        if !is_dump {
            let has_commas = without_comment(line).contains(',');
            self.notation = notation_of(tokens.clone(), has_commas, self.notation);
        }
        for token in tokens {
            self.read_token(token, is_dump, bytes).map_err(|why| {
                let column = 1 + token.as_ptr() as usize - line.as_ptr() as usize;
                Error::Input(format!("{name}:{number}:{column}"), why)
            })?;
        }
        Ok(())
    }

    fn read_token(
        &self,
        token: &str,
        is_dump: bool,
        bytes: &mut Vec<u8>,
    ) -> std::result::Result<(), String> {
        let digits = without_prefix(token);
        let is_word = digits.unwrap_or(token).len() == 8 && !token.contains('+');
        let word =
            if is_word { u32::from_str_radix(digits.unwrap_or(token), 16).ok() } else { None };
        match (word, self.notation) {
            (Some(word), _) if is_dump || digits.is_some() => bytes.extend(word.to_le_bytes()),
            (Some(word), Some(Notation::UpperCaseHex)) if word != word.swap_bytes() => {
                let in_order = hex::to_string(&word.to_be_bytes());
                return Err(format!(
                    "'{token}' may be a word of llvm-objdump's or four bytes; write 0x{token} for \
                     the word, or {in_order} for the bytes"
                ));
            }
            (None, Some(Notation::Decimal)) if digits.is_none() => {
                bytes.push(
                    token.parse().map_err(|_| format!("'{token:.40}' is not a byte in decimal"))?,
                );
            }
            (None, None) if digits.is_none() => {
                return Err(format!(
                    "'{token}' may be decimal or hex; write bytes in hex, as 0x7e,0x03"
                ));
            }
            _ => hex::read(token, bytes).map_err(|error| error.to_string())?,
        }
        Ok(())
    }
}

fn without_prefix(token: &str) -> Option<&str> {
    token.strip_prefix("0x").or_else(|| token.strip_prefix("0X"))
}

/// Numbers from 10 to 99 do not tell, so `earlier` then holds. Failing that they are hex, as a dump
/// has them, unless commas make a list of them.
fn notation_of<'a>(
    tokens: impl Iterator<Item = &'a str>,
    has_commas: bool,
    earlier: Option<Notation>,
) -> Option<Notation> {
    let (mut has_prefix, mut has_bare, mut is_decimal, mut is_hex) = (false, false, false, false);
    for token in tokens {
        if without_prefix(token).is_some() {
            has_prefix = true;
        } else if token.contains(|c: char| c.is_ascii_lowercase()) {
            return Some(Notation::Hex);
        } else if token.contains(|c: char| c.is_ascii_uppercase()) {
            return Some(Notation::UpperCaseHex);
        } else {
            has_bare = true;
            is_hex |= token.len() > 3 || token.len() > 1 && token.starts_with('0');
            is_decimal |= token.len() != 2;
        }
    }
    match earlier {
        Some(Notation::UpperCaseHex) if is_hex => earlier,
        _ if is_hex => Some(Notation::Hex),
        _ if is_decimal || has_prefix && has_bare => Some(Notation::Decimal),
        None if has_bare && !has_commas => Some(Notation::Hex),
        _ => earlier,
    }
}
