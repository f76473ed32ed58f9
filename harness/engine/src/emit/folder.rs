//! The folder that tests are written to.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use wavediff_core::files::write_whole;
use wavediff_core::triple::Triple;
use wavediff_core::{Error, Result};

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

    /// Empty if there is no such file.
    pub fn read(&self, name: &str) -> Result<String> {
        match fs::read(self.path.join(name)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(String::new()),
            read => {
                Ok(String::from_utf8_lossy(&read.map_err(|e| Error::Io(self.path.join(name), e))?)
                    .into())
            }
        }
    }

    /// Gives the file's path, or nothing if it was edited and is kept.
    pub fn write(&mut self, name: &str, text: &str) -> Result<Option<PathBuf>> {
        let (path, text, old) =
            (self.path.join(name), self.triple.respelled(text), self.read(name)?);
        let entry = |contents: &str| format!("{}\n", blake3::hash(contents.as_bytes()).to_hex());
        if old != text {
            if !old.is_empty() && !self.written.contains(&entry(&old)) {
                return Ok(None);
            }
            let prepared = self.manifest.write_all(entry(&text).as_bytes());
            let prepared =
                prepared.and_then(|()| fs::create_dir_all(path.parent().unwrap_or(self.path)));
            prepared.map_err(|e| Error::Io(path.clone(), e))?;
            write_whole(&path, text.as_bytes())?;
        }
        Ok(Some(path))
    }
}
