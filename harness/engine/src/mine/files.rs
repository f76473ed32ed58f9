//! Finds the files under a path: the file itself, a folder's, or the members of a tar archive.

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::Path;

use wavediff_core::files::read_whole;
use wavediff_core::{Error, Result};

/// Of the files in a folder or an archive, only these are read.
const EXTENSIONS: [&str; 10] = ["s", "txt", "ll", "mir", "asm", "dis", "ptx", "o", "co", "hsaco"];

/// In KiB. `xz -9` needs a quarter of it.
const MAX_XZ_MEMORY: u32 = 256 << 10;

pub struct InputFile {
    pub name: String,
    pub contents: Vec<u8>,
    /// Whether the user named it, so that it is an error if it cannot be understood.
    pub is_named: bool,
}

fn is_wanted(path: &Path) -> bool {
    let is = |own: &std::ffi::OsStr| EXTENSIONS.iter().any(|known| own.eq_ignore_ascii_case(known));
    path.extension().is_some_and(is)
}

/// In the order of their names, or of the archive. Nothing is unpacked to the disk.
pub fn visit(path: &Path, visit: &mut dyn FnMut(InputFile) -> Result<()>) -> Result<()> {
    let open = |path: &Path| File::open(path).map_err(|e| Error::Io(path.into(), e));
    let mut read = |path: &Path, reader: &mut dyn Read, is_named| {
        let name = path.to_string_lossy().into_owned();
        visit(InputFile { contents: read_whole(&name, reader)?, name, is_named })
    };
    let name = path.to_string_lossy().to_lowercase();
    if path.is_dir() {
        let is_shown = |entry: &walkdir::DirEntry| {
            entry.depth() == 0 || !entry.file_name().to_string_lossy().starts_with('.')
        };
        for entry in
            walkdir::WalkDir::new(path).sort_by_file_name().into_iter().filter_entry(is_shown)
        {
            let file = entry.map_err(|e| Error::Io(path.into(), e.into()))?.into_path();
            if is_wanted(&file) && file.is_file() {
                read(&file, &mut open(&file)?, false)?;
            }
        }
    } else if name.ends_with(".tar") || name.ends_with(".tar.xz") {
        let file = BufReader::new(open(path)?);
        let mut archive = tar::Archive::<Box<dyn Read>>::new(match name.ends_with(".xz") {
            true => Box::new(lzma_rust2::XzReader::new_mem_limit(file, true, MAX_XZ_MEMORY)),
            false => Box::new(file),
        });
        let unreadable = |error| Error::Io(path.into(), error);
        for member in archive.entries().map_err(unreadable)? {
            let mut member = member.map_err(unreadable)?;
            let inner = member.path().map_err(unreadable)?.into_owned();
            if is_wanted(&inner) && member.header().entry_type().is_file() {
                read(&path.join(inner), &mut member, false)?;
            }
        }
    } else {
        read(path, &mut open(path)?, true)?;
    }
    Ok(())
}
