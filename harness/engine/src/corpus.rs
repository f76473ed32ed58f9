//! The cases that `mine` has taken, as sorted text files in one folder.
//!
//! `TABLE.s` has assembly and `TABLE.txt` bytes, for the chips that share a table. `mir.txt` and
//! `ptx.txt` have fragments. No other file is read, and nothing in a subfolder.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashSet;
use wavediff_isa::{CHIPS, Chip, Instruction, Isa, Target};

use crate::coverage::Points;
use crate::finding::Mode;
use crate::lanes::mc::case::{Case, McLane};
use crate::mine::chips::variants;
use crate::{Error, Result, input, stable_hash};

crate::keyword_enum! {
    pub enum Language { Mir, Ptx }
}

const LANES: [McLane; 2] = [McLane::Asm, McLane::Bytes];

#[derive(Clone)]
pub struct Corpus {
    folder: PathBuf,
}

impl Corpus {
    pub fn open(folder: &Path) -> Result<Corpus> {
        if !folder.is_dir() {
            let why = "there is no such folder; `wavediff mine --corpus` makes it";
            return Err(Error::Input(folder.display().to_string(), why.into()));
        }
        Ok(Corpus { folder: folder.into() })
    }

    pub fn create(folder: &Path) -> Result<Corpus> {
        fs::create_dir_all(folder).map_err(|e| Error::Io(folder.into(), e))?;
        Corpus::open(folder)
    }

    fn file_of_cases(&self, table: &str, lane: McLane) -> PathBuf {
        self.folder.join(format!("{table}.{}", Mode::from(lane).extension()))
    }

    fn file_of_fragments(&self, language: Language) -> PathBuf {
        self.folder.join(format!("{language}.txt"))
    }

    /// The cases of one table: a family such as `rdna3`, or a chip that has none.
    pub fn cases(&self, table: &str) -> Result<Vec<Case>> {
        let mut cases = Vec::new();
        for lane in LANES {
            cases.extend(read(&self.file_of_cases(table, lane), |line| Case::parse(lane, line))?);
        }
        Ok(cases)
    }

    /// The cases of every table of the chip's generation.
    pub fn cases_near(&self, chip: &str) -> Result<Vec<Case>> {
        let Some(own) = Chip::named(chip) else { return self.cases(chip) };
        let near = CHIPS.iter().filter(|other| other.generation == own.generation);
        let tables: BTreeSet<_> = near.map(|other| other.family).collect();
        Ok(tables.into_iter().map(|table| self.cases(table)).collect::<Result<Vec<_>>>()?.concat())
    }

    pub fn fragments(&self, language: Language) -> Result<Vec<String>> {
        read(&self.file_of_fragments(language), |line| Some(line.into()))
    }

    /// Gives the number of those that are new.
    pub fn add_cases(&self, table: &str, cases: &[&Case]) -> Result<usize> {
        let add_lane = |lane| {
            let own = cases.iter().filter(|case| case.lane() == lane);
            add(&self.file_of_cases(table, lane), own.map(|case| case.to_string()))
        };
        LANES.into_iter().map(add_lane).sum()
    }

    pub fn add_fragments(
        &self,
        language: Language,
        fragments: impl Iterator<Item = String>,
    ) -> Result<usize> {
        add(&self.file_of_fragments(language), fragments)
    }

    /// Keeps the shortest lines that between them cover as much as all did. Gives the number of
    /// lines before and after.
    pub fn shrink(&self) -> Result<(usize, usize)> {
        let (mut before, mut after) = (0, 0);
        let mut thin_out = |path: &Path, points: &dyn Fn(&str) -> Vec<u64>| {
            let mut lines: Vec<String> = read(path, |line| Some(line.into()))?;
            let (count, mut covered) = (lines.len(), FxHashSet::default());
            lines.sort_by(|a, b| (a.len(), a).cmp(&(b.len(), b)));
            lines
                .retain(|line| points(line).into_iter().filter(|&p| covered.insert(p)).count() > 0);
            (before, after) = (before + count, after + lines.len());
            if lines.len() < count { write(path, &lines.into_iter().collect()) } else { Ok(()) }
        };
        for table in self.tables()? {
            // A line that is no case is an error, and is not quietly dropped.
            self.cases(&table)?;
            let chips = CHIPS.iter().filter(|chip| chip.family == table);
            let isas: Vec<_> = chips.flat_map(dialects).collect();
            for lane in LANES {
                let points = |line: &str| {
                    let legal = Case::parse(lane, line).and_then(|case| legal_in(&isas, &case));
                    legal.map_or_else(|| vec![outline(line)], |legal| points_of(&legal))
                };
                thin_out(&self.file_of_cases(&table, lane), &points)?;
            }
        }
        for language in [Language::Mir, Language::Ptx] {
            thin_out(&self.file_of_fragments(language), &|line| vec![outline(line)])?;
        }
        Ok((before, after))
    }

    fn tables(&self) -> Result<BTreeSet<String>> {
        let entries = self.folder.read_dir().map_err(|e| Error::Io(self.folder.clone(), e))?;
        let stems =
            entries.filter_map(|entry| Some(entry.ok()?.path().file_stem()?.to_str()?.to_owned()));
        let is_table = |stem: &String| {
            CHIPS.iter().any(|chip| chip.family == stem)
                || stem.starts_with("gfx") && !stem.contains('_') && Chip::named(stem).is_none()
        };
        Ok(stems.filter(is_table).collect())
    }
}

/// The chip under each feature set that changes its syntax. The corpus does not say which a case
/// was written for.
pub(crate) fn dialects(chip: &Chip) -> Vec<&'static Isa> {
    let targets =
        variants(chip).iter().filter_map(|features| Target::new(chip.name, features).ok());
    targets.map(Isa::of).collect()
}

/// The case as the first of the instruction sets that takes it reads it.
pub(crate) fn legal_in(isas: &[&'static Isa], case: &Case) -> Option<Instruction> {
    isas.iter().find_map(|isa| match case {
        Case::Text(text) => isa.parse(text).ok(),
        Case::Bytes(code) => isa.decode(code).ok().filter(|decoded| decoded.check().is_ok()),
    })
}

fn points_of(instruction: &Instruction) -> Vec<u64> {
    let form = stable_hash(crate::coverage::form_key(instruction.form));
    let indices = Points::of(instruction).indices().chain([usize::MAX]);
    indices.map(|index| stable_hash((form, index))).collect()
}

/// For a line that is no legal instruction: its words that start with a digit are all alike, and
/// so are registers. Bytes keep the half of their first word that has the opcode.
fn outline(line: &str) -> u64 {
    if line.starts_with("0x") {
        return stable_hash((line.len(), line.split(',').skip(2).take(2).collect::<Vec<_>>()));
    }
    let words = line.split(|c: char| !c.is_ascii_alphanumeric() && !"_.".contains(c));
    let stem = |word: &str| match word.contains(['_', '.']) {
        _ if word.starts_with(|c: char| c.is_ascii_digit()) => 0,
        true => stable_hash(word),
        false => stable_hash(word.trim_end_matches(|c: char| c.is_ascii_digit())),
    };
    stable_hash(words.map(stem).collect::<Vec<_>>())
}

/// A file that does not exist has no lines. Blank lines and comments are passed over.
fn read<T>(path: &Path, parse: impl Fn(&str) -> Option<T>) -> Result<Vec<T>> {
    let file = match File::open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        file => file.map_err(|e| Error::Io(path.into(), e))?,
    };
    let (name, mut items) = (path.to_string_lossy(), Vec::new());
    input::for_each_line(&name, file, |number, line| -> Result<()> {
        let line = line.trim();
        if !line.is_empty() && !line.starts_with(['#', ';', '/']) {
            let why = "not one instruction; `wavediff mine` adds other files to a corpus";
            let unreadable = || Error::Input(format!("{name}:{number}"), why.into());
            items.push(parse(line).ok_or_else(unreadable)?);
        }
        Ok(())
    })?;
    Ok(items)
}

fn add(path: &Path, new: impl Iterator<Item = String>) -> Result<usize> {
    let mut lines: BTreeSet<String> = read(path, |line| Some(line.into()))?.into_iter().collect();
    let before = lines.len();
    lines.extend(new);
    if lines.len() > before {
        write(path, &lines)?;
    }
    Ok(lines.len() - before)
}

/// A reader sees the old file or the new one, whenever the writer dies.
fn write(path: &Path, lines: &BTreeSet<String>) -> Result<()> {
    let replace = || -> io::Result<()> {
        let mut builder = tempfile::Builder::new();
        builder.permissions(fs::Permissions::from_mode(0o666));
        let file = builder.tempfile_in(path.parent().unwrap_or(path))?;
        let mut writer = BufWriter::new(file);
        lines.iter().try_for_each(|line| writeln!(writer, "{line}"))?;
        let file = writer.into_inner().map_err(|error| error.into_error())?;
        file.as_file().sync_data()?;
        file.persist(path).map(drop).map_err(|failure| failure.error)
    };
    replace().map_err(|e| Error::Io(path.into(), e))
}
