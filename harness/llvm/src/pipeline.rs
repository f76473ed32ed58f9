//! The RUN line of a test: written out for lit, or run here without a shell.

use std::fmt;
use std::path::Path;

use crate::build::Build;
use crate::process::{self, PATIENCE};
use crate::{Error, Result};

/// One call of a tool.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Step {
    /// `llvm-mc`, or another tool of the same build.
    pub tool: &'static str,
    /// `%s` stands for the test file, which a last `<`, `%s` makes the standard input.
    pub arguments: Vec<String>,
    /// Whether it must exit with an error, and not crash.
    pub must_fail: bool,
    pub passes_on_stderr: bool,
}

/// Calls of tools, each feeding the next, and FileCheck last.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pipeline {
    pub steps: Vec<Step>,
    pub filecheck_arguments: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    Passes,
    Fails(String),
}

impl Pipeline {
    /// Runs it as lit would: a step that fails makes the test fail.
    pub fn run(&self, build: &Build, filecheck: &Path, file: &Path) -> Result<Verdict> {
        match self.output(build, file)? {
            Ok(output) => self.check(filecheck, file, &output),
            Err(why) => Ok(Verdict::Fails(why)),
        }
    }

    /// What FileCheck would read, or why a step fails.
    pub fn output(
        &self,
        build: &Build,
        file: &Path,
    ) -> Result<std::result::Result<String, String>> {
        let mut stream = Vec::new();
        for step in &self.steps {
            let tool = if step.tool == "llvm-mc" {
                build.llvm_mc.clone()
            } else {
                build.tool(step.tool)?
            };
            let redirected = step.arguments.strip_suffix(&["<".into(), "%s".into()]);
            if redirected.is_some() {
                stream = std::fs::read(file).map_err(|e| Error::Io(file.into(), e))?;
            }
            let arguments = substitute(redirected.unwrap_or(&step.arguments), file);
            let output = process::run_raw(&tool, &arguments, &stream, PATIENCE)?;
            if let Some(death) = output.death {
                return Ok(Err(format!("{} {death}", step.tool)));
            } else if output.succeeded == step.must_fail {
                let error = output.stderr.lines().find(|line| line.contains("error: "));
                let no_error = || format!("{} reports no error", step.tool);
                return Ok(Err(error.map_or_else(no_error, str::to_owned)));
            }
            stream = if step.passes_on_stderr { output.stderr.into_bytes() } else { Vec::new() };
            stream.extend(output.stdout);
        }
        Ok(Ok(String::from_utf8_lossy(&stream).into()))
    }

    /// Runs FileCheck alone, on the output that the steps would give.
    pub fn check(&self, filecheck: &Path, file: &Path, output: &str) -> Result<Verdict> {
        let arguments = substitute(&self.filecheck_arguments, file);
        Ok(match process::run(filecheck, &arguments, output, PATIENCE)? {
            finished if finished.succeeded => Verdict::Passes,
            finished => Verdict::Fails(finished.stderr.lines().next().unwrap_or("").into()),
        })
    }
}

fn substitute(arguments: &[String], file: &Path) -> Vec<std::ffi::OsString> {
    arguments
        .iter()
        .map(|argument| if argument == "%s" { file.into() } else { argument.into() })
        .collect()
}

impl fmt::Display for Pipeline {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for step in &self.steps {
            let not = if step.must_fail { "not " } else { "" };
            let merge = if step.passes_on_stderr { " 2>&1" } else { "" };
            write!(f, "{not}{} {}{merge} | ", step.tool, step.arguments.join(" "))?;
        }
        write!(f, "FileCheck {}", self.filecheck_arguments.join(" "))
    }
}
