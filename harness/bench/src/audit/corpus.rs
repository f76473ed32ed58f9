//! Compiles a folder of LLVM's tests to objects, as their RUN lines say.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use rayon::prelude::*;

/// The options that are passed on. None names a file.
const OPTIONS: &str = "mtriple= mcpu= mattr= O global-isel amdgpu- amdhsa- denormal- new-reg-bank";

/// A line with one of these makes no whole code for a chip that we have.
const OTHER_USES: &str = "r600 gfx125 -stop- -start- -run-pass -passes -print -debug -dump";

/// The small files come first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Job {
    size: usize,
    path: PathBuf,
    number: usize,
    options: Vec<String>,
}

pub fn compile(llc: &Path, tests: &Path, out: &Path) -> Result<()> {
    std::fs::create_dir_all(out)?;
    let (mut folders, mut jobs) = (vec![tests.to_owned()], Vec::new());
    while let Some(folder) = folders.pop() {
        for entry in std::fs::read_dir(folder)? {
            let path = entry?.path();
            if path.is_dir() {
                folders.push(path);
            } else if path.extension().is_some_and(|extension| extension == "ll") {
                let text = String::from_utf8_lossy(&std::fs::read(&path)?).into_owned();
                let runs: BTreeSet<_> = text.lines().filter_map(options).collect();
                for (number, options) in runs.into_iter().enumerate() {
                    jobs.push(Job { size: text.len(), path: path.clone(), number, options });
                }
            }
        }
    }
    jobs.sort();
    let compile = |Job { path, number, options, .. }: &Job| {
        let name = path.strip_prefix(tests)?.with_extension(format!("{number}.o"));
        let object = out.join(name.to_string_lossy().replace('/', "_"));
        if !object.exists() {
            let arguments = options.iter().map(String::as_str).chain(["-filetype=obj", "-o", "-"]);
            let command = duct::cmd(llc, arguments).env("LLVM_DISABLE_SYMBOLIZATION", "1");
            let Ok(output) = command.stdin_path(path).stdout_capture().stderr_null().run() else {
                return Ok(0);
            };
            std::fs::write(object, output.stdout)?;
        }
        Ok(1)
    };
    let compiled: usize = jobs.par_iter().map(compile).sum::<Result<_>>()?;
    println!("{compiled} of {} RUN lines gave an object", jobs.len());
    Ok(())
}

fn options(line: &str) -> Option<Vec<String>> {
    let command = line.split_once("RUN: llc ")?.1.split('|').next()?;
    if !command.contains("amdgcn") || OTHER_USES.split(' ').any(|other| command.contains(other)) {
        return None;
    }
    let is_passed = |word: &&str| {
        let name = word.trim_start_matches('-');
        word.starts_with('-') && OPTIONS.split(' ').any(|option| name.starts_with(option))
    };
    let mut options: Vec<String> =
        command.split_whitespace().filter(is_passed).map(|word| word.replace('"', "")).collect();
    // The oldest chip of each runtime, since a generic one has no table.
    if !command.contains("mcpu=") {
        options
            .push(if command.contains("amdhsa") { "-mcpu=kaveri" } else { "-mcpu=tahiti" }.into());
    }
    Some(options)
}
