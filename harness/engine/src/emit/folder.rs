//! The folder that tests are written to.

use std::collections::BTreeMap;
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

/// A line for each file as it was written: its hash, by which an edited one is known, then the id of
/// a finding that it tests, and its name.
const MANIFEST: &str = ".wavediff-emitted";

/// An output folder in which no edited file is overwritten.
pub struct Folder<'a> {
    path: &'a Path,
    manifest: fs::File,
    written: String,
    /// Tests are tried with `amdgcn`, which every release reads, and respelled as they are written.
    triple: Triple,
}

/// Each id with the name of a file, the latest last.
fn tests_in(manifest: &str) -> impl Iterator<Item = (&str, &str)> {
    manifest.lines().filter_map(|line| line.split_once(' ')?.1.split_once(' '))
}

/// Empty if there is no such file.
fn read(path: PathBuf) -> Result<String> {
    match fs::read(&path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(String::new()),
        read => Ok(String::from_utf8_lossy(&read.map_err(|e| Error::Io(path, e))?).into()),
    }
}

/// The name and the text of the test that was last written for each finding, by its id.
pub fn emitted_tests(folder: &Path) -> Result<BTreeMap<String, (String, String)>> {
    fs::read_dir(folder).map_err(|e| Error::Io(folder.into(), e))?;
    let (manifest, mut tests) = (read(folder.join(MANIFEST))?, BTreeMap::new());
    for (id, name) in tests_in(&manifest).collect::<BTreeMap<_, _>>() {
        // A manifest that came from elsewhere must not bring other files into a report.
        let is_inside = Path::new(name).is_relative() && !name.contains("..");
        let text = if is_inside { read(folder.join(name))? } else { String::new() };
        if !text.is_empty() {
            tests.insert(id.into(), (name.into(), text));
        }
    }
    Ok(tests)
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
        folder.write("lit.cfg.py", LIT_CONFIG, None)?;
        Ok(folder)
    }

    /// Empty if there is no such file.
    pub fn read(&self, name: &str) -> Result<String> {
        read(self.path.join(name))
    }

    pub fn has_test_of(&self, id: &str, name: &str) -> bool {
        tests_in(&self.written).any(|test| test == (id, name))
    }

    /// The wanted name, with a number if another finding's test has it.
    pub fn free_name(&self, id: &str, wanted: &str) -> String {
        let (stem, extension) = wanted.rsplit_once('.').unwrap_or((wanted, ""));
        let numbered = (2..).map(|number| format!("{stem}_{number}.{extension}"));
        let is_free = |name: &String| {
            tests_in(&self.written).all(|(owner, other)| owner == id || other != name)
        };
        [wanted.into()].into_iter().chain(numbered).find(is_free).expect("the numbers do not end")
    }

    /// Gives the file's path, or nothing if it was edited and is kept. `id` is that of its finding.
    pub fn write(&mut self, name: &str, text: &str, id: Option<&str>) -> Result<Option<PathBuf>> {
        let (path, text, old) =
            (self.path.join(name), self.triple.respelled(text), self.read(name)?);
        let hash = |contents: &str| blake3::hash(contents.as_bytes()).to_hex();
        if old != text && !old.is_empty() && !self.written.contains(&*hash(&old)) {
            return Ok(None);
        }
        let entry = match id {
            Some(id) => format!("{} {id} {name}\n", hash(&text)),
            None => format!("{}\n", hash(&text)),
        };
        if !self.written.contains(&entry) {
            self.manifest.write_all(entry.as_bytes()).map_err(|e| Error::Io(path.clone(), e))?;
            self.written += &entry;
        }
        if old != text {
            let folder = path.parent().unwrap_or(self.path);
            fs::create_dir_all(folder).map_err(|e| Error::Io(folder.into(), e))?;
            write_whole(&path, text.as_bytes())?;
        }
        Ok(Some(path))
    }
}
