//! The tests of findings about programs. Their lanes draft them, and they are tried here.

use std::fs;
use std::path::Path;

use wavediff_llvm::{Build, Pipeline, Verdict};

use super::WriteUp;
use super::text::defuse;
use crate::examiner::{Options, Place};
use crate::finding::Finding;
use crate::{Error, Result, lanes};

/// One way to state the right answer for a program.
pub struct ProgramTest {
    pub pipeline: Pipeline,
    /// The program with its check lines.
    pub body: String,
    /// A sentence on where the checks come from, where that is no other release.
    pub origin: Option<String>,
}

impl ProgramTest {
    fn render(&self, finding: &Finding, status: &str) -> String {
        let Finding { signature, llvm, details, .. } = finding;
        let comment = finding.mode.comment();
        let notes = [signature.clone(), format!("LLVM {llvm} {}.", details.theirs)].into_iter();
        let notes = notes
            .chain(details.counterexample.iter().map(|example| format!("{example}.")))
            .chain(self.origin.clone())
            .chain([status.into()]);
        let notes: String = notes.map(|note| format!("{comment} {}\n", defuse(&note))).collect();
        format!("{comment} RUN: {}\n\n{notes}\n{}\n", self.pipeline, self.body.trim_end())
    }
}

/// `good` is the newest release that is free of the finding, and `bad` one that has it.
pub fn write_up(
    finding: &Finding,
    bad: Option<&Build>,
    good: Option<&Build>,
    filecheck: &Path,
) -> Result<WriteUp> {
    let file = tempfile::NamedTempFile::new().map_err(|e| Error::Io(std::env::temp_dir(), e))?;
    let authors =
        good.map(|build| (build, true)).into_iter().chain(bad.map(|build| (build, false)));
    for (author, is_good) in authors {
        let place = Place::of(finding, author);
        let Some(examiner) = lanes::examiner(&place, finding.lane, &Options::default())? else {
            continue;
        };
        for test in examiner.tests(finding, is_good)? {
            fs::write(&file, test.render(finding, ""))
                .map_err(|e| Error::Io(file.path().into(), e))?;
            let passes = |build: Option<&Build>| -> Result<bool> {
                let verdict = build.map(|build| test.pipeline.run(build, filecheck, file.path()));
                Ok(verdict.transpose()? == Some(Verdict::Passes))
            };
            let good = if passes(good)? { good } else { None };
            if (good.is_some() || !is_good) && !passes(bad)? {
                let status = super::status(finding, bad, good);
                return Ok(Ok((test.render(finding, &status), status)));
            }
        }
    }
    Ok(Err(match bad {
        Some(bad) => format!("No test of it fails on LLVM {}.", bad.version),
        None => format!("It needs LLVM {}, or another release that has it.", finding.llvm),
    }))
}
