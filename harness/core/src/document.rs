//! A user's input, and the language that it is written in.

use strum::VariantArray;

use crate::error::Result;
use crate::files::{ELF_MAGIC, for_each_line};

crate::keyword_enum! {
    /// How an input is written.
    pub enum Mode { Asm, Bytes, Ll, Mir }
}

impl Mode {
    /// The extension of a test file.
    pub fn extension(self) -> &'static str {
        match self {
            Mode::Asm => "s",
            Mode::Bytes => "txt",
            Mode::Ll => "ll",
            Mode::Mir => "mir",
        }
    }

    /// What starts a comment there.
    pub fn comment(self) -> &'static str {
        match self {
            Mode::Asm => "//",
            Mode::Bytes | Mode::Mir => "#",
            Mode::Ll => ";",
        }
    }
}

#[derive(Clone, Copy)]
pub struct Document<'a> {
    /// For messages, which add a line number.
    pub name: &'a str,
    pub mode: Mode,
    pub contents: &'a [u8],
}

impl<'a> Document<'a> {
    /// A file is assembly unless it is a code object or its extension says otherwise.
    pub fn of_file(name: &'a str, contents: &'a [u8]) -> Document<'a> {
        let extension = name.rsplit_once('.').unwrap_or_default().1.to_lowercase();
        let named = Mode::VARIANTS.iter().find(|mode| extension == mode.extension());
        let is_bytes = contents.starts_with(ELF_MAGIC) || extension == "hex";
        let mode = if is_bytes { Mode::Bytes } else { *named.unwrap_or(&Mode::Asm) };
        Document { name, mode, contents }
    }

    /// The contents with plain line ends, and without a byte order mark.
    pub fn text(&self) -> Result<String> {
        let mut text = String::with_capacity(self.contents.len() + 1);
        for_each_line(self.name, self.contents, |_, line| -> Result<()> {
            text.extend([line, "\n"]);
            Ok(())
        })?;
        Ok(text)
    }
}
