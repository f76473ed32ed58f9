//! Keeps a corpus small.

use std::collections::BTreeSet;

use rustc_hash::FxHashSet;
use wavediff_core::corpus::{Corpus, Language};
use wavediff_core::{Error, Result, quick_hash};
use wavediff_isa::{CHIPS, Chip, Instruction};
use wavediff_mc::corpus::{self, dialects, legal_in};
use wavediff_mc::coverage::{Points, form_key};
use wavediff_mc::{Case, McLane};

/// Keeps the shortest lines that between them cover as much as all did. Gives the number of lines
/// before and after.
pub fn shrink(all: &Corpus) -> Result<(usize, usize)> {
    let (mut before, mut after) = (0, 0);
    let mut thin_out = |file: &str, points: &dyn Fn(&str) -> Vec<u64>| {
        let mut lines = all.lines(file)?;
        let (count, mut covered) = (lines.len(), FxHashSet::default());
        lines.sort_by(|a, b| (a.len(), a).cmp(&(b.len(), b)));
        lines.retain(|line| points(line).into_iter().filter(|&p| covered.insert(p)).count() > 0);
        (before, after) = (before + count, after + lines.len());
        if lines.len() < count { all.write(file, &lines.into_iter().collect()) } else { Ok(()) }
    };
    for table in tables(all)? {
        // A line that is no case is an error, and is not quietly dropped.
        corpus::cases(all, &table)?;
        let chips = CHIPS.iter().filter(|chip| chip.family == table);
        let isas: Vec<_> = chips.flat_map(dialects).collect();
        for lane in McLane::BOTH {
            let points = |line: &str| {
                let legal = Case::parse(lane, line).and_then(|case| legal_in(&isas, &case));
                legal.map_or_else(|| vec![outline(line)], |legal| points_of(&legal))
            };
            thin_out(&corpus::file(&table, lane), &points)?;
        }
    }
    for language in [Language::Mir, Language::Ptx] {
        thin_out(&language.file(), &|line| vec![outline(line)])?;
    }
    thin_out(&Language::Ir.file(), &|line| {
        wavediff_llc::corpus::ingredients(line).iter().map(quick_hash).collect()
    })?;
    Ok((before, after))
}

fn tables(all: &Corpus) -> Result<BTreeSet<String>> {
    let entries = all.folder.read_dir().map_err(|e| Error::Io(all.folder.clone(), e))?;
    let stems =
        entries.filter_map(|entry| Some(entry.ok()?.path().file_stem()?.to_str()?.to_owned()));
    let is_table = |stem: &String| {
        CHIPS.iter().any(|chip| chip.family == stem)
            || stem.starts_with("gfx") && !stem.contains('_') && Chip::named(stem).is_none()
    };
    Ok(stems.filter(is_table).collect())
}

fn points_of(instruction: &Instruction) -> Vec<u64> {
    let form = quick_hash(form_key(instruction.form));
    let indices = Points::of(instruction).indices().chain([usize::MAX]);
    indices.map(|index| quick_hash((form, index))).collect()
}

/// For a line that is no legal instruction: its words that start with a digit are all alike, and
/// so are registers. Bytes keep the half of their first word that has the opcode.
fn outline(line: &str) -> u64 {
    if line.starts_with("0x") {
        return quick_hash((line.len(), line.split(',').skip(2).take(2).collect::<Vec<_>>()));
    }
    let words = line.split(|c: char| !c.is_ascii_alphanumeric() && !"_.".contains(c));
    let stem = |word: &str| match word.contains(['_', '.']) {
        _ if word.starts_with(|c: char| c.is_ascii_digit()) => 0,
        true => quick_hash(word),
        false => quick_hash(word.trim_end_matches(|c: char| c.is_ascii_digit())),
    };
    quick_hash(words.map(stem).collect::<Vec<_>>())
}
