//! Bytes as text.

use thiserror::Error;

/// Appends `0x7e,0x03`, the way llvm-mc writes bytes.
pub fn write(out: &mut String, bytes: &[u8]) {
    static SPELLINGS: std::sync::LazyLock<String> =
        std::sync::LazyLock::new(|| (0..=255).map(|byte| format!("0x{byte:02x},")).collect());
    let spellings = SPELLINGS.as_str();
    out.reserve(5 * bytes.len());
    for &byte in bytes {
        out.push_str(&spellings[5 * usize::from(byte)..][..5]);
    }
    if !bytes.is_empty() {
        out.pop();
    }
}

pub fn to_string(bytes: &[u8]) -> String {
    let mut text = String::new();
    write(&mut text, bytes);
    text
}

#[derive(Debug, Error, PartialEq, Eq)]
#[error("'{token}' is not a byte; write bytes as 0x7e,0x03 or 7e 03 or 7e03")]
pub struct NotAByte {
    /// The offset of the token in the text.
    pub offset: usize,
    pub token: String,
}

/// Appends the bytes of one line: llvm-mc's `0x7e,0x03`, or plain hex in pairs of digits.
pub fn read(line: &str, bytes: &mut Vec<u8>) -> Result<(), NotAByte> {
    let is_separator = |c: char| c.is_whitespace() || matches!(c, ',' | '[' | ']');
    for token in line.split(is_separator).filter(|token| !token.is_empty()) {
        let byte = |digits: &[u8]| {
            digits.iter().try_fold(0, |sum, &d| Some(16 * sum + char::from(d).to_digit(16)? as u8))
        };
        let read = match token.as_bytes() {
            [b'0', b'x' | b'X', digits @ ..] if (1..=2).contains(&digits.len()) => {
                byte(digits).map(|byte| bytes.push(byte))
            }
            digits if digits.len() % 2 == 0 => {
                digits.chunks(2).try_for_each(|pair| byte(pair).map(|byte| bytes.push(byte)))
            }
            _ => None,
        };
        read.ok_or_else(|| NotAByte {
            offset: token.as_ptr() as usize - line.as_ptr() as usize,
            token: token.chars().take(40).collect(),
        })?;
    }
    Ok(())
}
