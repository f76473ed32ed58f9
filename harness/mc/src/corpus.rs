//! The instructions of a corpus, which has two files for each table.

use std::collections::BTreeSet;

use wavediff_core::corpus::Corpus;
use wavediff_core::{Mode, Result};
use wavediff_isa::{CHIPS, Chip, Features, Instruction, Isa, Target};

use crate::case::{Case, McLane};

/// A table is a family such as `rdna3`, or a chip that has none.
pub fn file(table: &str, lane: McLane) -> String {
    format!("{table}.{}", Mode::from(lane).extension())
}

pub fn cases(corpus: &Corpus, table: &str) -> Result<Vec<Case>> {
    let mut cases = Vec::new();
    for lane in McLane::BOTH {
        cases.extend(corpus.read(&file(table, lane), |line| Case::parse(lane, line))?);
    }
    Ok(cases)
}

/// The cases of every table of the chip's generation.
pub fn cases_near(corpus: &Corpus, chip: &str) -> Result<Vec<Case>> {
    let Some(own) = Chip::named(chip) else { return cases(corpus, chip) };
    let near = CHIPS.iter().filter(|other| other.generation == own.generation);
    let tables: BTreeSet<_> = near.map(|other| other.family).collect();
    Ok(tables.into_iter().map(|table| cases(corpus, table)).collect::<Result<Vec<_>>>()?.concat())
}

/// The feature sets that change a chip's syntax, its defaults first.
pub fn variants(chip: &Chip) -> &'static [&'static str] {
    match (chip.has(Features::TRUE16), chip.has(Features::REAL_TRUE16)) {
        _ if !chip.has(Features::WAVE32) => &[""],
        (false, _) => &["", "+wavefrontsize64"],
        (_, true) => &["", "-real-true16", "+wavefrontsize64", "-real-true16,+wavefrontsize64"],
        _ => &["", "+real-true16", "+wavefrontsize64", "+real-true16,+wavefrontsize64"],
    }
}

/// The chip under each feature set that changes its syntax. The corpus does not say which a case
/// was written for.
pub fn dialects(chip: &Chip) -> Vec<&'static Isa> {
    let targets =
        variants(chip).iter().filter_map(|features| Target::new(chip.name, features).ok());
    targets.map(Isa::of).collect()
}

/// The case as the first of the instruction sets that takes it reads it.
pub fn legal_in(isas: &[&'static Isa], case: &Case) -> Option<Instruction> {
    isas.iter().find_map(|isa| match case {
        Case::Text(text) => isa.parse(text).ok(),
        Case::Bytes(code) => isa.decode(code).ok().filter(|decoded| decoded.check().is_ok()),
    })
}
