//! Writes findings as FileCheck tests that state the right answer.
//!
//! Each test is first run with real llvm-mc and FileCheck: it must fail on the release that has
//! the bug, and pass on one that does not.

mod program;
mod test;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde::Serialize;
use wavediff_llvm::{Assembled, Build, Reply, Verdict};

use crate::examiner::Options;
use crate::finding::{Finding, Lane};
use crate::lanes::mc::case::Case;
use crate::lanes::mc::judge::{Outcome, judge};
use crate::lanes::mc::oracle::Oracle;
use crate::survey::{Chips, try_out};
use crate::{Error, Result};
pub use program::ProgramTest;
use test::{GoodAnswer, Test};

const LIT_CONFIG: &str = r#"import lit.formats

config.name = "wavediff"
config.test_format = lit.formats.ShTest()
config.suffixes = [".s", ".txt", ".ll", ".mir"]
"#;

/// The hashes of the files as they were written, by which an edited one is known.
const MANIFEST: &str = ".wavediff-emitted";

#[derive(Serialize)]
pub struct Emitted {
    pub id: String,
    pub file: Option<PathBuf>,
    /// Where it fails and passes, or why there is no file.
    pub status: String,
}

/// `builds` are the releases to try the tests on, the oldest first.
pub fn emit(
    findings: &[Finding],
    builds: &[Build],
    folder: &Path,
    jobs: usize,
) -> Result<Vec<Emitted>> {
    let filecheck = match builds
        .iter()
        .rev()
        .map(|build| build.tool("FileCheck"))
        .reduce(|found, next| found.or(next))
    {
        Some(filecheck) => filecheck?,
        None => return Err(wavediff_llvm::Error::NoneFound.into()),
    };
    let good = good_releases(findings, builds, jobs)?;
    let work: Vec<_> = findings.iter().zip(&good).collect();
    let texts = crate::in_parallel(&work, jobs, |(finding, good)| {
        if matches!(finding.lane, Lane::Asm | Lane::Bytes) {
            return write_up(finding, builds, good.as_ref(), &filecheck);
        }
        let trials =
            try_out(std::slice::from_ref(*finding), builds, Chips::Own, &Options::default(), 1)?;
        let newest = |shows| {
            trials.iter().rfind(|trial| trial.shows == Some(shows)).map(|trial| &trial.place.build)
        };
        program::write_up(finding, newest(true), newest(false), &filecheck)
    });
    let mut output = Folder::open(folder)?;
    output.write("lit.cfg.py", LIT_CONFIG)?;
    let mut emitted = Vec::new();
    for (finding, text) in findings.iter().zip(texts) {
        let name = file_name(finding);
        let (file, status) = match text? {
            Ok((text, status)) if output.write(&name, &text)? => (Some(folder.join(name)), status),
            Ok(_) => (None, format!("{name} has been edited, and is kept as it is.")),
            Err(why) => (None, why),
        };
        emitted.push(Emitted { id: finding.id.clone(), file, status });
    }
    Ok(emitted)
}

/// The first way to test a finding about one instruction. No tool has run it.
pub fn draft(finding: &Finding) -> Option<String> {
    finding.case()?;
    let first = Test::candidates(finding, &GoodAnswer::default()).into_iter().next()?;
    Some(first.render(finding, "This draft has not been run."))
}

fn file_name(finding: &Finding) -> String {
    let words: Vec<&str> = finding
        .signature
        .split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
        .filter(|w| !w.is_empty())
        .collect();
    format!("{:.100}-{}.{}", words.join("-"), finding.id, finding.mode.extension())
}

/// For each finding, the newest release on which its input is judged right, and its answer.
fn good_releases<'a>(
    findings: &[Finding],
    builds: &'a [Build],
    jobs: usize,
) -> Result<Vec<Option<(&'a Build, GoodAnswer)>>> {
    let mut by_chip: BTreeMap<_, Vec<(usize, Case)>> = BTreeMap::new();
    for (index, finding) in findings.iter().enumerate() {
        by_chip
            .entry((&finding.target, &finding.mattr))
            .or_default()
            .extend(finding.case().map(|case| (index, case)));
    }
    let places: Vec<_> =
        builds.iter().flat_map(|build| by_chip.iter().map(move |chip| (build, chip))).collect();
    let answers =
        crate::in_parallel(&places, jobs, |(build, ((chip, features), members))| -> Result<_> {
            let Ok(oracle) = Oracle::new(build, chip, features) else { return Ok(Vec::new()) };
            let cases: Vec<Case> = members.iter().map(|(_, case)| case.clone()).collect();
            let outcomes = judge(&oracle, &cases, usize::MAX)?;
            let is_right = |((_, case), outcome): &(&(usize, Case), Outcome)| {
                matches!(outcome, Outcome::Agreed(_))
                    || outcome.fault().is_some_and(|fault| fault.case != *case)
            };
            let right: Vec<_> =
                members.iter().zip(outcomes).filter(is_right).map(|(member, _)| member).collect();
            let lines: Vec<&str> = right
                .iter()
                .map(|(_, case)| if let Case::Text(text) = case { text } else { "s_nop 0" })
                .collect();
            let replies = oracle.mc.echo(&lines)?;
            let answer = |((index, case), reply): (&&(usize, Case), _)| {
                let answer = match (case, reply) {
                    (_, Reply::Answer((Assembled::Refused { column, message }, _))) => {
                        GoodAnswer { error: Some((column, message)), text: None }
                    }
                    (Case::Text(_), Reply::Answer((_, text))) => {
                        GoodAnswer { error: None, text: Some(text) }
                    }
                    _ => GoodAnswer { error: None, text: case_text(&oracle, case) },
                };
                (*index, (*build, answer))
            };
            Ok(right.iter().zip(replies).map(answer).collect())
        });
    let mut good: Vec<_> = findings.iter().map(|_| None).collect();
    for answers in answers {
        answers?.into_iter().for_each(|(index, answer)| good[index] = Some(answer));
    }
    Ok(good)
}

fn case_text(oracle: &Oracle, case: &Case) -> Option<String> {
    let Case::Bytes(code) = case else { return None };
    Some(oracle.read(code).ok()?.to_string())
}

/// The test's text and status, or why there is none.
type WriteUp = std::result::Result<(String, String), String>;

fn write_up(
    finding: &Finding,
    builds: &[Build],
    good: Option<&(&Build, GoodAnswer)>,
    filecheck: &Path,
) -> Result<WriteUp> {
    let is_word =
        |text: &str| text.chars().all(|c| c.is_ascii_alphanumeric() || "+-,_".contains(c));
    if finding.case().is_none()
        || test::has_keyword(&finding.input)
        || !is_word(&finding.target)
        || !is_word(&finding.mattr)
    {
        return Ok(Err("Its input or target could be taken for a directive.".into()));
    }
    let bad = builds.iter().rev().find(|build| build.version == finding.llvm);
    let file = tempfile::NamedTempFile::new().map_err(|e| Error::Io(std::env::temp_dir(), e))?;
    let no_answer = GoodAnswer::default();
    for good in good.map(Some).into_iter().chain([None]) {
        for test in Test::candidates(finding, good.map_or(&no_answer, |(_, answer)| answer)) {
            fs::write(&file, test.render(finding, ""))
                .map_err(|e| Error::Io(file.path().into(), e))?;
            let passes = match good {
                Some((build, _)) => test.pipeline.run(build, filecheck, file.path())?,
                None => test.pipeline.check(filecheck, file.path(), &test.right_output)?,
            };
            if passes != Verdict::Passes {
                continue;
            }
            match bad.map(|build| test.pipeline.run(build, filecheck, file.path())).transpose()? {
                // A looser test would pass as well, and the opposite one would be wrong.
                Some(Verdict::Passes) if good.is_none() => break,
                Some(Verdict::Passes) => continue,
                _ => {}
            }
            let status = status(finding, bad, good.map(|(build, _)| *build));
            return Ok(Ok((test.render(finding, &status), status)));
        }
    }
    Ok(Err(format!("No test of it fails on LLVM {}.", finding.llvm)))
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

/// An output folder in which no edited file is overwritten.
struct Folder<'a> {
    path: &'a Path,
    manifest: fs::File,
    written: String,
}

impl<'a> Folder<'a> {
    fn open(path: &'a Path) -> Result<Folder<'a>> {
        let open = || {
            fs::create_dir_all(path)?;
            let manifest = fs::OpenOptions::new()
                .create(true)
                .append(true)
                .read(true)
                .open(path.join(MANIFEST))?;
            Ok(Folder { path, written: std::io::read_to_string(&manifest)?, manifest })
        };
        open().map_err(|e| Error::Io(path.into(), e))
    }

    /// Says whether the file now has the text.
    fn write(&mut self, name: &str, text: &str) -> Result<bool> {
        let path = self.path.join(name);
        let entry = |contents: &[u8]| format!("{}\n", blake3::hash(contents).to_hex());
        match fs::read(&path) {
            Ok(old) if old == text.as_bytes() => return Ok(true),
            Ok(old) if !self.written.contains(&entry(&old)) => return Ok(false),
            _ => {}
        }
        let recorded =
            std::io::Write::write_all(&mut self.manifest, entry(text.as_bytes()).as_bytes());
        recorded
            .and_then(|()| fs::write(&path, text))
            .map(|()| true)
            .map_err(|e| Error::Io(path, e))
    }
}
