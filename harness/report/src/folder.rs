//! An output folder, in which only the files that a report wrote are replaced or removed.

use std::collections::HashSet;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use wavediff_core::{Error, Result};

use crate::MARK;

pub struct Folder(PathBuf);

impl Folder {
    pub fn create(path: &Path) -> Result<Folder> {
        fs::create_dir_all(path).map_err(|e| Error::Io(path.into(), e))?;
        Ok(Folder(path.into()))
    }

    /// It is empty if there is no such file, and an error if the file is someone else's.
    pub fn read_own(&self, name: &str) -> Result<Vec<u8>> {
        let path = self.0.join(name);
        let refusal = "wavediff did not write this file; move it, or name another folder";
        match fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
            // A full disk leaves an empty one.
            Ok(old) if old.is_empty() || is_marked(&old) => Ok(old),
            Ok(_) => Err(Error::Io(path, io::Error::other(refusal))),
            Err(error) => Err(Error::Io(path, error)),
        }
    }

    pub fn write(&self, name: &str, text: &str) -> Result<()> {
        let path = self.0.join(name);
        if self.read_own(name)? == text.as_bytes() {
            return Ok(());
        }
        fs::write(&path, text).map_err(|e| Error::Io(path, e))
    }

    /// A page that someone has saved under a name of their own stays.
    pub fn remove_pages_except(&self, current: &HashSet<String>) -> Result<()> {
        let is_id = |stem: &str| stem.len() == 8 && stem.chars().all(|c| c.is_ascii_hexdigit());
        for (name, path) in files_in(&self.0)? {
            if !current.contains(&name)
                && name.strip_suffix(".html").is_some_and(is_id)
                && fs::read(&path).is_ok_and(|old| is_marked(&old))
            {
                fs::remove_file(&path).map_err(|e| Error::Io(path, e))?;
            }
        }
        Ok(())
    }
}

fn is_marked(contents: &[u8]) -> bool {
    String::from_utf8_lossy(&contents[..contents.len().min(100)]).contains(MARK)
}

/// Each name with its path, in order.
pub fn files_in(folder: &Path) -> Result<Vec<(String, PathBuf)>> {
    let named = |entry: fs::DirEntry| (entry.file_name().to_string_lossy().into(), entry.path());
    let files: io::Result<Vec<_>> =
        folder.read_dir().and_then(|entries| entries.map(|entry| entry.map(named)).collect());
    let mut files = files.map_err(|e| Error::Io(folder.into(), e))?;
    files.sort();
    Ok(files)
}
