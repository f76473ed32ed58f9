//! llc, set up for one chip. It compiles many programs in one module, and traces a failure to the
//! program that causes it.

use std::path::PathBuf;
use std::time::Duration;

use crate::build::Build;
use crate::crash::Death;
use crate::isolate::{Call, Piece, isolate};
use crate::process;
use crate::{Error, Result};

/// llc writes an object only at its end, so it may be silent for a whole batch.
const PATIENCE: Duration = Duration::from_secs(20);

/// How long it may take for a short module: at the start, and for each line. Both are over a
/// hundred times what it needs.
const WAIT_FOR_ONE: [Duration; 2] = [Duration::from_secs(5), Duration::from_millis(20)];
/// The same for several programs. If that is too short, they are only compiled in smaller groups.
const WAIT_FOR_SEVERAL: [Duration; 2] = [Duration::from_secs(1), Duration::from_millis(3)];

const EMPTY_FUNCTION: &str = "define void @probe() {\n  ret void\n}\n";

#[derive(Clone, Debug)]
pub struct Llc {
    pub path: PathBuf,
    /// The arguments that select the chip.
    pub target_arguments: Vec<String>,
    /// The longest that it may take.
    pub patience: Duration,
    /// What it says when it compiles an empty function.
    pub warnings: String,
    build: Build,
}

#[derive(Clone, Debug)]
pub struct Output {
    pub stdout: Vec<u8>,
    pub stderr: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    /// Nothing if llc exits by itself, with an error.
    pub death: Option<Death>,
    /// The pass that was running, by the name in the stack dump.
    pub pass: Option<String>,
    pub stderr: String,
}

impl Failure {
    /// The first error or failed assertion.
    pub fn message(&self) -> Option<&str> {
        if let Some(Death::Reported { message, .. }) = &self.death {
            return Some(message);
        }
        let marks = ["*** Bad machine code: ", "Assertion `", "LLVM ERROR: ", "error: "];
        self.stderr.lines().find_map(|line| {
            marks
                .iter()
                .find_map(|mark| Some(line.split_once(mark)?.1.trim_end_matches([' ', '*'])))
        })
    }

    /// What llc said of the failure: its errors, the verifier's complaint, and the backtrace.
    pub fn diagnostics(&self) -> Vec<String> {
        let marks =
            ["*** Bad machine code", "Assertion `", "LLVM ERROR: ", "error: ", "Running pass '"];
        let is_telling = |line: &&str| {
            marks.iter().any(|mark| line.contains(mark))
                || line.starts_with("- instruction:")
                || line.starts_with("- operand ")
        };
        let said =
            self.stderr.lines().filter(is_telling).take(12).map(|line| format!("{line:.300}"));
        let frames = self.death.iter().flat_map(Death::backtrace).cloned();
        said.chain(frames).collect()
    }

    /// The number at the end of the function's name, if the failure names one.
    fn culprit(&self) -> Option<usize> {
        let marks =
            ["on function '@", "in function: ", "In function: ", "in function ", "- function:"];
        let rest = marks.iter().find_map(|mark| Some(self.stderr.split_once(mark)?.1))?;
        let name =
            rest.trim_start().split(|c: char| !c.is_ascii_alphanumeric() && c != '_').next()?;
        name.rsplit_once('_')?.1.parse().ok()
    }
}

impl Llc {
    /// Fails if the build does not know the chip or a feature, of which llc only warns.
    pub fn new(build: &Build, triple: &str, chip: &str, features: &str) -> Result<Llc> {
        let mut target_arguments = vec![format!("-mtriple={triple}"), format!("-mcpu={chip}")];
        target_arguments.extend((!features.is_empty()).then(|| format!("-mattr={features}")));
        let mut llc = Llc {
            path: build.tool("llc")?,
            target_arguments,
            patience: PATIENCE,
            warnings: String::new(),
            build: build.clone(),
        };
        let probe = llc.run(&[] as &[&str], EMPTY_FUNCTION)?;
        let stderr = probe.as_ref().map_or_else(|failure| &failure.stderr, |output| &output.stderr);
        build.check_knows(chip, features, stderr)?;
        if stderr.contains("unable to get target") {
            let what = format!("the triple '{triple}'");
            return Err(Error::Unknown { version: build.version.clone(), what });
        } else if probe.is_err()
            && !features.is_empty()
            && Llc::new(build, triple, chip, "").is_ok()
        {
            let what = format!("the chip '{chip}' with the features '{features}'");
            return Err(Error::Unknown { version: build.version.clone(), what });
        } else if probe.is_err() {
            let said = stderr.lines().next().unwrap_or("nothing");
            let why = format!("it does not compile an empty function; it said {said:.200}");
            return Err(Error::Broken(llc.path, why));
        }
        llc.warnings = stderr.clone();
        Ok(llc)
    }

    /// For a release that works, and cannot do what a lane needs.
    pub fn cannot(&self, what: &str) -> Error {
        Error::CannotRun { version: self.build.version.clone(), why: format!("cannot {what}") }
    }

    /// Compiles one module to standard output.
    pub fn run(
        &self,
        arguments: &[impl AsRef<str>],
        module: &str,
    ) -> Result<std::result::Result<Output, Failure>> {
        self.run_within(WAIT_FOR_ONE, arguments, module)
    }

    fn run_within(
        &self,
        [start, per_line]: [Duration; 2],
        arguments: &[impl AsRef<str>],
        module: &str,
    ) -> Result<std::result::Result<Output, Failure>> {
        // A build with assertions may be unoptimized too.
        let patience = match self.build.has_assertions {
            true => self.patience,
            false => self.patience.min(start + per_line * module.lines().count() as u32),
        };
        let own = self.target_arguments.iter().map(String::as_str);
        let arguments: Vec<&str> = own.chain(arguments.iter().map(AsRef::as_ref)).collect();
        let finished = self.build.run(&self.path, &arguments, module.as_bytes(), patience)?;
        let process::Finished { stdout, stderr, succeeded, death } = finished;
        if succeeded {
            return Ok(Ok(Output { stdout, stderr }));
        }
        let pass =
            stderr.rsplit_once("Running pass '").and_then(|(_, rest)| rest.split_once("' on"));
        // Where it was when it was stopped may be chance.
        let pass = pass
            .filter(|_| !death.as_ref().is_some_and(Death::is_for_excess))
            .map(|(name, _)| name.into());
        let death = death.filter(|death| !matches!(death, Death::Crash { signal: None, .. }));
        Ok(Err(Failure { death, pass, stderr }))
    }

    /// Compiles the programs `0..count`, and stops trying after `max_failures` have failed.
    ///
    /// `module` writes the given ones as one module. The names of a program's functions end in
    /// `_` and its number, by which most failures are traced without a search.
    pub fn batch(
        &self,
        arguments: &[impl AsRef<str>],
        count: usize,
        max_failures: usize,
        module: impl Fn(&[usize]) -> String,
    ) -> Result<Vec<Piece<Output, Failure>>> {
        self.batch_of(arguments, &(0..count).collect::<Vec<_>>(), max_failures, module)
    }

    /// As `batch`, for the programs with these numbers.
    pub fn batch_of(
        &self,
        arguments: &[impl AsRef<str>],
        numbers: &[usize],
        max_failures: usize,
        module: impl Fn(&[usize]) -> String,
    ) -> Result<Vec<Piece<Output, Failure>>> {
        let at = |places: &[usize]| places.iter().map(|&place| numbers[place]).collect::<Vec<_>>();
        let pieces = isolate(numbers.len(), max_failures, |places, _| {
            let programs = &at(places);
            let wait = if programs.len() == 1 { WAIT_FOR_ONE } else { WAIT_FOR_SEVERAL };
            let failure = match self.run_within(wait, arguments, &module(programs))? {
                Ok(output) => return Ok(Call::Passed(output)),
                Err(failure) => failure,
            };
            // What a program causes comes with a message or a stack dump.
            let is_silent = failure.message().is_none() && failure.pass.is_none();
            if is_silent
                && programs.len() == 1
                && self.run(&[] as &[&str], EMPTY_FUNCTION)?.is_err()
            {
                let why = "it fails even on an empty function";
                return Err(Error::Broken(self.path.clone(), why.into()));
            }
            let named = failure.culprit().and_then(|n| programs.iter().position(|&p| p == n));
            Ok(Call::Failed { failure, suspects: named.map(|at| at..at + 1) })
        })?;
        let renumbered = pieces.into_iter().map(|piece| match piece {
            Piece::Passed(places, output) => Piece::Passed(at(&places), output),
            Piece::Failed(place, failure) => Piece::Failed(numbers[place], failure),
        });
        Ok(renumbered.collect())
    }
}
