//! A table of known bugs in llvm-mc, as `corpus/README.md` describes it.

use std::path::Path;

use serde::{Deserialize, Deserializer};
use wavediff_mc::{Case, McLane};

#[derive(Deserialize)]
pub struct Bug {
    pub id: String,
    #[serde(rename = "mcpu")]
    pub chip: String,
    mattr: String,
    mode: String,
    pub input: String,
    /// Major versions, the oldest first.
    #[serde(rename = "bad_versions", deserialize_with = "releases")]
    pub bad: Vec<String>,
    #[serde(rename = "good_versions", deserialize_with = "releases")]
    pub good: Vec<String>,
    note: String,
}

/// A dash stands for an empty field.
const EMPTY: &str = "-";

fn releases<'a, D: Deserializer<'a>>(field: D) -> Result<Vec<String>, D::Error> {
    let list = String::deserialize(field)?;
    Ok(list.split(',').filter(|release| *release != EMPTY).map(Into::into).collect())
}

impl Bug {
    pub fn features(&self) -> &str {
        if self.mattr == EMPTY { "" } else { &self.mattr }
    }

    pub fn newest_bad(&self) -> &str {
        self.bad.last().expect("a bug has a bad release")
    }

    pub fn is_text(&self) -> bool {
        self.mode == "asm"
    }

    pub fn case(&self) -> Case {
        let lane = if self.is_text() { McLane::Asm } else { McLane::Bytes };
        Case::parse(lane, &self.input).expect("the input is one instruction")
    }
}

/// The rows that are graded firm, on chips that we have tables for.
pub fn scored(table: &Path) -> csv::Result<Vec<Bug>> {
    let mut reader = csv::ReaderBuilder::new().delimiter(b'\t').quoting(false).from_path(table)?;
    let mut bugs: Vec<Bug> = reader.deserialize().collect::<Result<_, _>>()?;
    bugs.retain(|bug| {
        bug.note.starts_with("[firm]") && wavediff_isa::Chip::named(&bug.chip).is_some()
    });
    Ok(bugs)
}
