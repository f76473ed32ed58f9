//! The tests of findings about programs. Their lanes draft them, and they are tried here.

use std::fs;

use wavediff_core::test_text::{WriteUp, defuse, status};
use wavediff_core::{Error, Finding, Options, ProgramTest, Result, TargetBuild};
use wavediff_llvm::{Build, Verdict};
use wavediff_mc::emit::TestTools;

use crate::lanes;
use crate::recheck::{on_own_chip, try_out};

fn render(test: &ProgramTest, finding: &Finding, status: &str) -> String {
    let Finding { signature, llvm, details, .. } = finding;
    let comment = finding.mode.comment();
    let notes = [signature.clone(), format!("LLVM {llvm} {}.", details.theirs)].into_iter();
    let notes = notes
        .chain(details.reproducer.counterexample().map(|example| format!("{example}.")))
        .chain(test.origin.clone())
        .chain([status.into()]);
    let notes: String = notes.map(|note| format!("{comment} {}\n", defuse(&note))).collect();
    format!("{comment} RUN: {}\n\n{notes}\n{}\n", test.pipeline, test.body.trim_end())
}

/// The checks come from the newest release that is free of the finding, or else from one that has it.
pub fn write_up(finding: &Finding, tools: &TestTools) -> Result<WriteUp> {
    let trials = try_out(&[on_own_chip(finding)], &tools.builds, &Options::default())?;
    let newest = |shows| {
        trials
            .iter()
            .flatten()
            .rfind(|trial| trial.shows == Some(shows))
            .map(|trial| &trial.target.build)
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
        for test in fuzzer.tests(finding, is_good)? {
            fs::write(&file, render(&test, finding, ""))
                .map_err(|e| Error::Io(file.path().into(), e))?;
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
