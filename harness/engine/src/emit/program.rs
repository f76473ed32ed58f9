//! The tests of findings about programs. Where a release is free of the finding, the checks are its
//! whole output. Otherwise the lane drafts checks that forbid the fault.

use std::fs;
use std::path::Path;

use wavediff_core::test_text::{WriteUp, defuse, status};
use wavediff_core::{Error, Finding, Fuzzer, Mode, Options, ProgramTest, Result, TargetBuild};
use wavediff_llvm::{Build, Verdict};
use wavediff_mc::emit::TestTools;

use super::names;
use super::update_checks::{defined_name, with_assembly_checks, with_mir_checks};
use crate::lanes;
use crate::recheck::{on_own_chip, try_out};

fn render(test: &ProgramTest, finding: &Finding, status: &str) -> String {
    let comment = finding.mode.comment();
    let example = finding.reproducer().counterexample().map(|example| format!("{example}."));
    let notes = [format!("{}.", finding.title())].into_iter().chain(example);
    let notes = notes.chain(test.origin.clone()).chain([status.into()]);
    let notes: String = notes.map(|note| format!("{comment} {}\n", defuse(&note))).collect();
    format!("{comment} RUN: {}\n\n{notes}\n{}\n", test.pipeline, test.body.trim_end())
}

fn write(file: &Path, text: &str) -> Result<()> {
    fs::write(file, text).map_err(|e| Error::Io(file.into(), e))
}

/// The checks come from the newest release that is free of the finding, or else from one that has it.
pub fn write_up(finding: &Finding, tools: &TestTools) -> Result<WriteUp> {
    let trials = try_out(&[on_own_chip(finding)], &tools.builds, &Options::default())?;
    let newest = |shows| {
        let trial = trials.iter().flatten().rfind(|trial| trial.shows == Some(shows));
        trial.map(|trial| &trial.target.build)
    };
    let (bad, good) = (newest(true), newest(false));
    let file = wavediff_llvm::scratch_file()?;
    let authors =
        good.map(|build| (build, true)).into_iter().chain(bad.map(|build| (build, false)));
    for (author, is_good) in authors {
        let target = TargetBuild::of(finding, author);
        let Some(fuzzer) = lanes::open(&target, &finding.lane, &Options::default())? else {
            continue;
        };
        let mut drafts = fuzzer.tests(finding, is_good)?;
        drafts.iter_mut().for_each(|draft| draft.body = tidied(&draft.body, finding));
        // A test of a missing wait asks for that wait, and for nothing else.
        let wants_all = is_good && finding.reproducer().unguarded().is_none();
        if let (true, Some(draft)) = (wants_all, drafts.first()) {
            let exact = with_whole_output(draft, finding, &*fuzzer, file.path())?;
            drafts.splice(..0, exact);
        }
        for test in drafts {
            write(file.path(), &render(&test, finding, ""))?;
            let passes = |build: Option<&Build>| -> Result<bool> {
                let verdict =
                    build.map(|build| test.pipeline.run(build, &tools.filecheck, file.path()));
                Ok(verdict.transpose()? == Some(Verdict::Passes))
            };
            let good = if passes(good)? { good } else { None };
            if (good.is_some() || !is_good) && !passes(bad)? {
                let status = status(finding, bad, good);
                return Ok(Ok((render(&test, finding, &status), status)));
            }
        }
    }
    Ok(Err(match bad {
        Some(bad) => format!("No test of it fails on LLVM {}.", bad.version),
        None => format!("It needs LLVM {}, or another release that has it.", finding.llvm),
    }))
}

/// The draft with all that a good release makes of it as its checks, unless that has another fault.
fn with_whole_output(
    draft: &ProgramTest,
    finding: &Finding,
    good: &dyn Fuzzer,
    file: &Path,
) -> Result<Option<ProgramTest>> {
    let config = finding.reproducer().config();
    let others = good.sign(&[finding])?;
    if others.iter().any(|hit| hit.finding.reproducer().config() == config) {
        return Ok(None);
    }
    let code = draft.body.lines().filter(|line| !is_check(line));
    let program: String = code.flat_map(|line| [line, "\n"]).collect();
    write(file, &program)?;
    let Ok(output) = draft.pipeline.output(&good.target().build, file)? else { return Ok(None) };
    let body = match finding.mode {
        Mode::Ll => with_assembly_checks(&program, &output),
        Mode::Mir => with_mir_checks(&program, &output, &names::function(finding)),
        Mode::Asm | Mode::Bytes => None,
    };
    Ok(body.map(|body| ProgramTest { pipeline: draft.pipeline.clone(), body, origin: None }))
}

fn is_check(line: &str) -> bool {
    line.trim_start().trim_start_matches([';', '#']).starts_with(" CHECK")
}

/// Names the function for the case, drops our own comments, and moves the checks into the function,
/// where LLVM's scripts look for those that they replace.
fn tidied(body: &str, finding: &Finding) -> String {
    let indent = match finding.mode {
        Mode::Ll => "",
        Mode::Mir => "  ",
        Mode::Asm | Mode::Bytes => return body.into(),
    };
    let body = renamed(body, &names::function(finding));
    let is_header = |line: &&str| line.is_empty() || line.starts_with([';', '#']);
    let checks = body.lines().take_while(is_header).filter(|line| is_check(line));
    let mut checks =
        Some(checks.map(|line| format!("{indent};{}\n", &line[1..])).collect::<String>());
    let mut tidied = String::new();
    for line in body.lines().skip_while(is_header) {
        tidied.extend([line, "\n"]);
        if defined_name(line).is_some() || line.starts_with("body:") {
            tidied.extend(checks.take());
        }
    }
    tidied
}

/// The lanes call the function under test `f`. These are the places where a program or a check
/// names it.
fn renamed(body: &str, name: &str) -> String {
    let rename = |line: &str| {
        let mut line = line.to_owned();
        for (before, after) in [("@", "("), ("}}", ":"), (" ", "{{$}}"), ("[", "_param_")] {
            line = line.replace(&format!("{before}f{after}"), &format!("{before}{name}{after}"));
        }
        match line.strip_suffix(" f") {
            Some(start) => format!("{start} {name}\n"),
            None => line + "\n",
        }
    };
    body.lines().map(rename).collect()
}
