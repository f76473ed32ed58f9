//! The table of known bugs.

use anyhow::{Context, Result, bail};
use wavediff_mc::{Case, McLane};

pub struct Bug<'a> {
    pub id: &'a str,
    pub chip: &'a str,
    pub features: &'a str,
    pub case: Case,
    pub newest_bad: &'a str,
    pub bad: Vec<&'a str>,
    pub good: Vec<&'a str>,
}

/// The rows that are graded firm, on chips that we have tables for.
pub fn scored(table: &str) -> Result<Vec<Bug<'_>>> {
    let mut bugs = Vec::new();
    for row in table.lines().skip(1) {
        let [id, _, chip, features, mode, input, _, _, _, bad, good, _, note] =
            row.split('\t').collect::<Vec<_>>()[..]
        else {
            bail!("not a row of 13 columns: {row}");
        };
        if note.starts_with("[firm]") && wavediff_isa::Chip::named(chip).is_some() {
            bugs.push(Bug {
                id,
                chip,
                features: if features == "-" { "" } else { features },
                case: Case::parse(if mode == "asm" { McLane::Asm } else { McLane::Bytes }, input)
                    .context("a bad input")?,
                newest_bad: bad.rsplit(',').next().unwrap_or(bad),
                bad: bad.split(',').collect(),
                good: good.split(',').filter(|release| *release != "-").collect(),
            });
        }
    }
    Ok(bugs)
}
