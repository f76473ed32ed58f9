//! The `wavediff` command as users call it, against real LLVM 19 and 22.

mod audit;
mod bad_input;
mod campaign;
mod causes;
mod check;
mod desk;
mod diff;
mod emit;
mod exec;
mod faults;
mod formats;
mod gates;
mod merge;
mod mine;
mod mir;
mod nightly;
mod object;
mod ptx;
mod replay;
mod report;
mod sim;
mod static_check;
mod steering;
mod subject;
mod tools;
mod translate;
mod triage;
mod two_bugs;
mod unjudged;

use std::collections::BTreeSet;
use std::path::Path;

use assert_cmd::Command;
use serde_json::Value;

/// The words of `line` are arguments, and so is each of `rest`, spaces and all.
fn wavediff(folder: &Path, line: &str, rest: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_wavediff"));
    command.current_dir(folder).args(line.split(' ')).args(rest);
    command
}

/// Standard output and standard error, once the exit status has been checked.
#[track_caller]
fn outputs(command: &mut Command, status: i32) -> (String, String) {
    let output = command.assert().code(status).get_output().clone();
    (String::from_utf8(output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap())
}

#[track_caller]
fn objects(command: &mut Command, status: i32) -> Vec<Value> {
    outputs(command, status).0.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn folder() -> tempfile::TempDir {
    tempfile::tempdir().unwrap()
}

fn llvm_bin(release: &str) -> std::path::PathBuf {
    wavediff_llvm::Build::find(release).unwrap().llvm_mc.parent().unwrap().to_owned()
}

/// The names of the tests that pass, of the `count` that there must be.
fn lit(tests: &Path, release: &str, count: usize) -> BTreeSet<String> {
    let build = wavediff_llvm::Build::find("22").unwrap();
    let path = std::env::var_os("PATH").unwrap();
    let path = [llvm_bin(release)].into_iter().chain(std::env::split_paths(&path));
    let mut lit = assert_cmd::Command::new(build.tool("lit").unwrap());
    let output = lit.env("PATH", std::env::join_paths(path).unwrap()).arg(tests).output().unwrap();
    let report = String::from_utf8(output.stdout).unwrap();
    assert!(report.contains(&format!("Total Discovered Tests: {count}\n")), "{report}");
    report.lines().filter(|line| line.starts_with("PASS")).map(str::to_owned).collect()
}
