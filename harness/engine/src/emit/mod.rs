//! Writes findings as FileCheck tests that state the right answer.
//!
//! Each test is first run with LLVM's real tools and FileCheck: it must fail on the release that
//! has the bug, and pass on those that do not.

mod agreed;
mod folder;
mod group;
mod instruction;
mod program;
mod sheet;
mod text;

use std::path::{Path, PathBuf};

use serde::Serialize;
use wavediff_llvm::Build;

use crate::examiner::Options;
use crate::finding::{Blame, Finding, Lane};
use crate::store::Store;
use crate::survey::{Chips, try_out};
use crate::triple::Triple;
use crate::{Result, in_parallel};
pub use agreed::{GapTest, gaps, ours};
use folder::Folder;
pub use instruction::draft;
pub use program::ProgramTest;

#[derive(Serialize)]
pub struct Emitted {
    pub id: String,
    pub file: Option<PathBuf>,
    /// Where it fails and passes, or why there is no file.
    pub status: String,
}

/// Where tests are tried, and where and how they are written.
pub struct Bench {
    /// The oldest first.
    builds: Vec<Build>,
    filecheck: PathBuf,
    folder: PathBuf,
    jobs: usize,
    pub triple: Triple,
    /// Whether to use upstream's folders, and its files of many tests.
    pub is_grouped: bool,
}

impl Bench {
    pub fn new(builds: Vec<Build>, folder: &Path, jobs: usize) -> Result<Bench> {
        let found = builds.iter().rev().map(|build| build.tool("FileCheck")).reduce(|a, b| a.or(b));
        let filecheck = found.ok_or(wavediff_llvm::Error::NoneFound)??;
        let (folder, triple) = (folder.into(), Triple::Amdgcn);
        Ok(Bench { builds, filecheck, folder, jobs, triple, is_grouped: false })
    }
}

/// A test's text and status, or why there is none.
type WriteUp = std::result::Result<(String, String), String>;

/// The store says on which other chips each finding shows.
pub fn emit(findings: &[Finding], store: &Store, bench: &Bench) -> Result<Vec<Emitted>> {
    let mut folder = Folder::open(&bench.folder, bench.triple)?;
    let is_instruction = |finding: &Finding| matches!(finding.lane, Lane::Asm | Lane::Bytes);
    let is_for_llvm = |f: &Finding| !matches!(f.blame, Blame::Wavediff | Blame::Subject);
    let mut subjects = Vec::new();
    for finding in findings.iter().filter(|f| is_instruction(f) && is_for_llvm(f)) {
        let affected = store.sightings(&finding.signature)?.into_iter().filter(|s| s.is_affected);
        let mut subtargets: Vec<_> = affected.map(|s| (s.target, s.mattr)).collect();
        subtargets.push((finding.target.clone(), finding.mattr.clone()));
        subtargets.sort();
        subtargets.dedup();
        subjects.push((finding, subtargets));
    }
    let mut tests = instruction_tests(&subjects, bench)?.into_iter();
    let programs = in_parallel(findings, bench.jobs, |finding| match finding.blame {
        Blame::Wavediff => {
            Some(Ok(Err("It is a fault of ours. Once it is fixed, use `emit --ours`.".into())))
        }
        Blame::Subject => {
            Some(Ok(Err("The fault is the subject's, so no test of LLVM can show it.".into())))
        }
        _ => (!is_instruction(finding)).then(|| program_test(finding, bench)),
    });
    let mut emitted = Vec::new();
    for (finding, program) in findings.iter().zip(programs) {
        let (shared_name, write_up) = match program {
            Some(write_up) => (None, write_up?),
            None => tests.next().expect("a test for each subject"),
        };
        let name = shared_name.unwrap_or_else(|| match bench.is_grouped {
            true => format!("{}/{}", group::folder_of(finding), file_name(finding)),
            false => file_name(finding),
        });
        let (file, status) = write(&mut folder, &name, write_up)?;
        emitted.push(Emitted { id: finding.id.clone(), file, status });
    }
    Ok(emitted)
}

/// Each with the name of its file, if it shares one.
fn instruction_tests(
    subjects: &[instruction::Subject],
    bench: &Bench,
) -> Result<Vec<(Option<String>, WriteUp)>> {
    let drafts = instruction::drafts(subjects, bench)?;
    let alone = |draft: &std::result::Result<instruction::Draft, String>| {
        let draft = draft.as_ref().map_err(String::clone);
        (None, draft.map(|draft| (draft.sheet.render().text, draft.status.clone())))
    };
    let mut tests: Vec<_> = drafts.iter().map(alone).collect();
    let drafted = drafts.iter().enumerate().filter(|_| bench.is_grouped);
    let (places, drafted): (Vec<_>, Vec<_>) = drafted
        .filter_map(|(index, draft)| Some((index, (subjects[index].0, draft.as_ref().ok()?))))
        .unzip();
    for group in group::groups(&drafted, bench)? {
        let text = group.sheet.render().text;
        for member in group.members {
            let status = drafted[member].1.status.clone();
            tests[places[member]] = (Some(group.name.clone()), Ok((text.clone(), status)));
        }
    }
    Ok(tests)
}

fn program_test(finding: &Finding, bench: &Bench) -> Result<WriteUp> {
    let findings = std::slice::from_ref(finding);
    let trials = try_out(findings, &bench.builds, Chips::Own, &Options::default(), 1)?;
    let newest = |shows| {
        trials.iter().rfind(|trial| trial.shows == Some(shows)).map(|trial| &trial.place.build)
    };
    program::write_up(finding, newest(true), newest(false), &bench.filecheck)
}

/// Gives the file, if there is one, and the status.
fn write(folder: &mut Folder, name: &str, write_up: WriteUp) -> Result<(Option<PathBuf>, String)> {
    Ok(match write_up {
        Ok((text, status)) => match folder.write(name, &text)? {
            Some(file) => (Some(file), status),
            None => (None, format!("{name} has been edited, and is kept as it is.")),
        },
        Err(why) => (None, why),
    })
}

fn file_name(finding: &Finding) -> String {
    let words = finding.signature.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    let words: Vec<&str> = words.filter(|word| !word.is_empty()).collect();
    format!("{:.100}-{}.{}", words.join("-"), finding.id, finding.mode.extension())
}

/// Where a test was seen to fail and to pass.
fn status(finding: &Finding, bad: Option<&Build>, good: Option<&Build>) -> String {
    let fails = match bad {
        Some(build) => format!("Fails on LLVM {}.", build.version),
        None => format!("LLVM {} was not at hand to see it fail.", finding.llvm),
    };
    match good {
        Some(build) => format!("{fails} Passes on LLVM {}.", build.version),
        None => format!("{fails} It has not been seen to pass."),
    }
}
