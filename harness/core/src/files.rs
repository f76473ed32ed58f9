//! Reads users' files within limits, and writes ours whole or not at all.

use std::fs;
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use crate::error::{Error, Result};

/// In bytes. A line of `.byte` values for a whole kernel stays far below it.
pub const MAX_LINE: usize = 1 << 20;
/// In bytes, for the files that are read whole.
pub const MAX_FILE: u64 = 1 << 30;
pub const ELF_MAGIC: &[u8] = b"\x7fELF";

/// Calls `visit` with each line and its number, in memory that does not grow with the input. A
/// byte that is not UTF-8 becomes U+FFFD, which only a comment or a string can hold.
pub fn for_each_line<E: From<Error>>(
    name: &str,
    mut reader: impl Read,
    mut visit: impl FnMut(usize, &str) -> std::result::Result<(), E>,
) -> std::result::Result<(), E> {
    let (mut buffer, mut number) = (Vec::new(), 0);
    let refusal = |line: usize, what: &str| Error::Input(format!("{name}:{line}"), what.into());
    loop {
        let read = reader.by_ref().take(1 << 16).read_to_end(&mut buffer);
        let is_at_end = read.map_err(|e| Error::Io(name.into(), e))? == 0;
        let whole_lines = match is_at_end {
            true => buffer.len(),
            false => memchr::memrchr(b'\n', &buffer).map_or(0, |end| end + 1),
        };
        if buffer.len() > MAX_LINE
            && memchr::memchr(b'\n', &buffer).is_none_or(|end| end > MAX_LINE)
        {
            return Err(refusal(number + 1, "the line is longer than 1 MiB").into());
        }
        if let Some(zero) = memchr::memchr(0, &buffer) {
            let line = number + 1 + memchr::memchr_iter(b'\n', &buffer[..zero]).count();
            return Err(refusal(line, "the text is not UTF-8; it is binary or UTF-16").into());
        }
        let text = String::from_utf8_lossy(&buffer[..whole_lines]);
        let text = if number == 0 { text.trim_start_matches('\u{feff}') } else { &text };
        let mut start = 0;
        // LLVM also ends a line at a carriage return alone.
        let ends = memchr::memchr2_iter(b'\n', b'\r', text.as_bytes());
        for end in ends.chain((is_at_end && !text.is_empty()).then_some(text.len())) {
            if !(start == end && text[..end].ends_with('\r') && text[end..].starts_with('\n')) {
                number += 1;
                visit(number, &text[start..end])?;
            }
            start = end + 1;
        }
        if is_at_end {
            return Ok(());
        }
        buffer.drain(..whole_lines);
    }
}

pub fn read_whole(name: &str, reader: impl Read) -> Result<Vec<u8>> {
    let mut contents = Vec::new();
    reader.take(MAX_FILE + 1).read_to_end(&mut contents).map_err(|e| Error::Io(name.into(), e))?;
    if contents.len() as u64 > MAX_FILE {
        return Err(Error::Input(name.into(), "the file is larger than 1 GiB".into()));
    }
    Ok(contents)
}

/// A reader sees the old file or the new one, whenever the writer dies or the disk fills.
pub fn write_whole(path: &Path, contents: &[u8]) -> Result<()> {
    let replace = || -> io::Result<()> {
        let mut builder = tempfile::Builder::new();
        builder.permissions(fs::Permissions::from_mode(0o666));
        let mut file = builder.tempfile_in(path.parent().unwrap_or(path))?;
        file.as_file_mut().write_all(contents)?;
        file.as_file().sync_data()?;
        file.persist(path).map(drop).map_err(|failure| failure.error)
    };
    replace().map_err(|e| Error::Io(path.into(), e))
}
