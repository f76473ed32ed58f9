//! The folder that tests are written to.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::{Error, Result, Triple};

const LIT_CONFIG: &str = r#"import lit.formats

config.name = "wavediff"
config.test_format = lit.formats.ShTest()
config.suffixes = [".s", ".txt", ".ll", ".mir"]
"#;

/// The hashes of the files as they were written, by which an edited one is known.
const MANIFEST: &str = ".wavediff-emitted";

/// An output folder in which no edited file is overwritten.
pub struct Folder<'a> {
    path: &'a Path,
    manifest: fs::File,
    written: String,
    /// Tests are tried with `amdgcn`, which every release reads, and respelled as they are written.
    triple: Triple,
}

impl<'a> Folder<'a> {
    /// With a `lit.cfg.py` in it.
    pub fn open(path: &'a Path, triple: Triple) -> Result<Folder<'a>> {
        let open = || {
            fs::create_dir_all(path)?;
            let manifest = fs::OpenOptions::new()
                .create(true)
                .append(true)
                .read(true)
                .open(path.join(MANIFEST))?;
            Ok(Folder { path, written: io::read_to_string(&manifest)?, manifest, triple })
        };
        let mut folder = open().map_err(|e| Error::Io(path.into(), e))?;
        folder.write("lit.cfg.py", LIT_CONFIG)?;
        Ok(folder)
    }

    /// Gives the file's path, or nothing if it was edited and is kept.
    pub fn write(&mut self, name: &str, text: &str) -> Result<Option<PathBuf>> {
        let (path, text) = (self.path.join(name), self.triple.respelled(text));
        let entry = |contents: &[u8]| format!("{}\n", blake3::hash(contents).to_hex());
        let mut write = || match fs::read(&path) {
            Ok(old) if old == text.as_bytes() => Ok(true),
            Ok(old) if !self.written.contains(&entry(&old)) => Ok(false),
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
            _ => {
                self.manifest.write_all(entry(text.as_bytes()).as_bytes())?;
                fs::create_dir_all(path.parent().unwrap_or(self.path))?;
                fs::write(&path, &text).map(|()| true)
            }
        };
        let is_written = write().map_err(|e| Error::Io(path.clone(), e))?;
        Ok(is_written.then_some(path))
    }
}
