//! A table of known bugs in llvm-mc, as `corpus/README.md` describes it.

use std::path::Path;

use serde::{Deserialize, Deserializer};
use wavediff_core::{Document, Finding, LaneSpec, Options, Result, TargetBuild};
use wavediff_llvm::Build;
use wavediff_mc::instruction::{ASM, BYTES};
use wavediff_mc::object;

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

fn releases<'a, D: Deserializer<'a>>(field: D) -> std::result::Result<Vec<String>, D::Error> {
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

    /// The lanes that read it.
    pub fn lanes(&self) -> Vec<&'static LaneSpec> {
        if self.mode == "object" { vec![&object::LANE] } else { vec![&ASM, &BYTES] }
    }

    /// What `check` finds in its input. Nothing if that is not judged.
    pub fn findings(&self, build: &Build) -> Result<Option<Vec<Finding>>> {
        let lane = self.lanes()[usize::from(self.mode == "disasm")];
        let target = TargetBuild::new(build, &self.chip, self.features());
        let text = self.input.replace("\\n", "\n");
        let document = Document { name: &self.id, mode: lane.reads, contents: text.as_bytes() };
        let report = (lane.open)(&target, &Options::default())?.check(document)?.report;
        let findings = report.findings().into_iter().map(|finding| Finding::clone(finding));
        Ok((report.checked > 0).then(|| findings.collect()))
    }
}

/// The rows that are graded firm.
pub fn firm(table: &Path) -> csv::Result<Vec<Bug>> {
    let mut reader = csv::ReaderBuilder::new().delimiter(b'\t').quoting(false).from_path(table)?;
    let mut bugs: Vec<Bug> = reader.deserialize().collect::<csv::Result<_>>()?;
    bugs.retain(|bug| bug.note.starts_with("[firm]"));
    Ok(bugs)
}
