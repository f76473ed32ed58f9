//! Writes findings as FileCheck tests that state the right answer.
//!
//! Each test is first run with LLVM's real tools and FileCheck: it must fail on the release that
//! has the bug, and pass on those that do not.

mod folder;
mod instructions;
mod names;
mod program;
mod update_checks;

use std::path::PathBuf;

use rayon::prelude::*;
use serde::Serialize;
use wavediff_core::corpus::Corpus;
use wavediff_core::test_text::WriteUp;
use wavediff_core::triple::Triple;
use wavediff_core::{Blame, Finding, Result};
use wavediff_mc::emit::mc_test::Subtarget;
pub use wavediff_mc::emit::{TestTools, draft::draft};
use wavediff_mc::emit::{agreed, group};

use crate::lanes;
use crate::store::Store;
use folder::Folder;
pub use folder::emitted_tests;

#[derive(Serialize)]
pub struct Emitted {
    pub id: String,
    pub file: Option<PathBuf>,
    /// Where it fails and passes, or why there is no file.
    pub status: String,
}

#[derive(Serialize)]
pub struct GapTest {
    /// Nothing if no file was written.
    pub file: Option<PathBuf>,
    pub checks: usize,
    pub status: String,
}

/// What tests are tried with, and where and how they are written.
pub struct EmitConfig {
    pub tools: TestTools,
    pub folder: PathBuf,
    pub triple: Triple,
    /// Whether to use upstream's folders, and its files of many tests.
    pub is_grouped: bool,
}

impl EmitConfig {
    /// The store says on which other chips each finding shows.
    pub fn findings(&self, findings: &[Finding], store: &Store) -> Result<Vec<Emitted>> {
        let mut folder = Folder::open(&self.folder, self.triple)?;
        let mut of_instructions = instructions::tests(findings, store, &folder, self)?;
        let write_up = |finding: &Finding| match finding.blame {
            Blame::Wavediff => {
                Ok(Err("It is a fault of ours. Once it is fixed, use `emit --ours`.".into()))
            }
            Blame::Subject => {
                Ok(Err("The fault is the subject's, so no test of LLVM can show it.".into()))
            }
            _ => program::write_up(finding, &self.tools),
        };
        let others =
            findings.par_iter().filter(|finding| !of_instructions.contains_key(&finding.id));
        let mut others = others.map(write_up).collect::<Result<Vec<_>>>()?.into_iter();
        let mut emitted = Vec::new();
        for finding in findings {
            let (shared_name, write_up) = match of_instructions.remove(&finding.id) {
                Some(test) => test,
                None => (None, others.next().expect("each other finding has one")),
            };
            let own_name = match lanes::named(&finding.lane) {
                Some(lane) if self.is_grouped => format!(
                    "{}/{}",
                    group::folder_of(finding.mode, lane.backend),
                    names::file(finding)
                ),
                _ => names::file(finding),
            };
            let name = shared_name.unwrap_or_else(|| folder.free_name(&finding.id, &own_name));
            let (file, status) = write(&mut folder, &name, write_up, Some(&finding.id))?;
            emitted.push(Emitted { id: finding.id.clone(), file, status });
        }
        Ok(emitted)
    }

    /// Writes a test for each fault of ours on which we now agree with the newest build.
    pub fn ours(&self, findings: &[Finding]) -> Result<Vec<Emitted>> {
        let write_ups: Vec<_> =
            findings.par_iter().map(|finding| agreed::fixed_fault(finding, &self.tools)).collect();
        let (mut folder, mut emitted) = (Folder::open(&self.folder, self.triple)?, Vec::new());
        for (finding, write_up) in findings.iter().zip(write_ups) {
            let name = folder.free_name(&finding.id, &names::file(finding));
            let (file, status) = write(&mut folder, &name, write_up?, Some(&finding.id))?;
            emitted.push(Emitted { id: finding.id.clone(), file, status });
        }
        Ok(emitted)
    }

    /// Writes tests for what no case of the corpus covers.
    pub fn gaps(&self, subtarget: &Subtarget, corpus: Option<&Corpus>) -> Result<Vec<GapTest>> {
        let gaps = agreed::gaps(subtarget, corpus, &self.tools)?;
        let (mut folder, mut tests) = (Folder::open(&self.folder, self.triple)?, Vec::new());
        for agreed::Gap { name, checks, write_up } in gaps {
            let (file, status) = write(&mut folder, &name, write_up, None)?;
            tests.push(GapTest { file, checks, status });
        }
        Ok(tests)
    }
}

/// Gives the file, if there is one, and the status.
fn write(
    folder: &mut Folder,
    name: &str,
    write_up: WriteUp,
    id: Option<&str>,
) -> Result<(Option<PathBuf>, String)> {
    Ok(match write_up {
        Ok((text, status)) => match folder.write(name, &text, id)? {
            Some(file) => (Some(file), status),
            None => (None, format!("{name} has been edited, and is kept as it is.")),
        },
        Err(why) => (None, why),
    })
}
