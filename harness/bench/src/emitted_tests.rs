//! For each known bug that has a good release: whether `check --db` and `emit` give a test that
//! tells the releases apart under lit, and whether `bisect` agrees with the table.

use std::path::Path;

use anyhow::{Context, Result};
use rayon::prelude::*;
use serde_json::Value;
use wavediff_llvm::Build;

use wavediff_selftest::known_bugs::{Bug, firm};

#[derive(Default)]
struct Score {
    /// The releases on which the test does the wrong thing.
    test_misses: Vec<String>,
    /// Those that `bisect` puts on the wrong side, or on none.
    bisect_misses: Vec<String>,
}

fn passes_under_lit(tests: &Path, release: &str) -> Result<bool> {
    let folder = |build: Build| build.llvm_mc.parent().map(Path::to_owned).context("no folder");
    let path = std::env::var_os("PATH").unwrap_or_default();
    let path = [folder(Build::find(release)?)?].into_iter().chain(std::env::split_paths(&path));
    let lit = duct::cmd!(Build::find("22")?.tool("lit")?, "-j1", tests);
    let lit = lit.env("PATH", std::env::join_paths(path)?).stdout_null().stderr_null();
    Ok(lit.unchecked().run()?.status.success())
}

fn score(bug: &Bug, wavediff: &str) -> Result<Score> {
    let folder = tempfile::tempdir()?;
    let (database, tests) = (folder.path().join("findings.db"), folder.path().join("tests"));
    let call = |arguments: &[&str]| {
        let arguments = arguments.iter().copied().chain(["--json", "--db", database.to_str()?]);
        let output = duct::cmd(wavediff, arguments).unchecked().read().ok()?;
        serde_json::from_str::<Value>(output.lines().next()?).ok()
    };
    let (mode, place) = (
        if bug.is_text() { "--asm" } else { "--bytes" },
        ["--target", &bug.chip, "--mattr", bug.features()],
    );
    call(&[&["check", "--llvm", bug.newest_bad(), mode, &bug.input], &place[..]].concat());
    let emitted = call(&["emit", "--out", &tests.to_string_lossy()]);
    let has_test = emitted.is_some_and(|emitted| emitted["file"].is_string());
    let range = call(&["bisect"]).unwrap_or_default();
    let mut score = Score::default();
    for (side, releases) in [("bad", &bug.bad), ("good", &bug.good)] {
        for release in releases {
            if !has_test || passes_under_lit(&tests, release)? != (side == "good") {
                score.test_misses.push(format!("{side} {release}"));
            }
            let versions = range[side].as_array().into_iter().flatten().filter_map(Value::as_str);
            if !versions.into_iter().any(|version| version.split('.').next() == Some(release)) {
                score.bisect_misses.push(format!("{side} {release}"));
            }
        }
    }
    Ok(score)
}

pub fn run(path: &str, wavediff: &str) -> Result<()> {
    let mut bugs = firm(path.as_ref()).with_context(|| path.to_owned())?;
    bugs.retain(|bug| !bug.good.is_empty());
    let scores: Vec<_> = bugs.par_iter().map(|bug| score(bug, wavediff)).collect();
    println!("| Bug | Chip | The test is wrong on | `bisect` is wrong on |\n|---|---|---|---|");
    let (mut tests, mut ranges) = (0, 0);
    for (bug, score) in bugs.iter().zip(scores) {
        let Score { test_misses, bisect_misses } = score?;
        tests += usize::from(test_misses.is_empty());
        ranges += usize::from(bisect_misses.is_empty());
        let [test, range] = [test_misses, bisect_misses].map(|misses| misses.join(", "));
        println!("| {} | {} | {test} | {range} |", bug.id, bug.chip);
    }
    let count = bugs.len();
    println!("\nOf {count} bugs: {tests} tests and {ranges} ranges are right on every release.");
    Ok(())
}
