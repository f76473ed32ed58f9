//! Runs one tool to its end, and says how it ended.

use std::ffi::OsStr;
use std::fmt;
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crate::watch::{self, Watch};
use crate::{Error, Result};

/// A tool that writes nothing for this long hangs. A working llvm-mc writes every millisecond.
pub const PATIENCE: Duration = Duration::from_secs(5);

/// SIGHUP, SIGINT and SIGTERM come from the user, not from a fault.
const INTERRUPTS: [i32; 3] = [1, 2, 15];

static IS_INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// Ends the running tools, and makes every later call fail with [`Error::Interrupted`].
pub fn interrupt() {
    IS_INTERRUPTED.store(true, Ordering::Relaxed);
}

fn is_interrupted() -> bool {
    IS_INTERRUPTED.load(Ordering::Relaxed)
}

/// How a tool failed to finish.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Death {
    /// With the failed assertion or fatal error, if it printed one.
    Crash {
        signal: Option<i32>,
        message: Option<String>,
    },
    Hang,
}

impl fmt::Display for Death {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Death::Crash { signal, message } = self else {
            return f.write_str("hangs");
        };
        f.write_str("crashes")?;
        if let Some(signal) = signal {
            write!(f, " with signal {signal}")?;
        }
        message.iter().try_for_each(|message| write!(f, ": {message}"))
    }
}

pub struct Finished<Stdout = String> {
    pub stdout: Stdout,
    pub stderr: String,
    pub succeeded: bool,
    pub death: Option<Death>,
}

pub fn run<A: AsRef<OsStr>>(
    tool: &Path,
    args: &[A],
    input: &str,
    patience: Duration,
) -> Result<Finished> {
    let Finished { stdout, stderr, succeeded, death } =
        run_raw(tool, args, input.as_bytes(), patience)?;
    Ok(Finished { stdout: text(stdout), stderr, succeeded, death })
}

pub fn run_raw<A: AsRef<OsStr>>(
    tool: &Path,
    args: &[A],
    input: &[u8],
    patience: Duration,
) -> Result<Finished<Vec<u8>>> {
    let finished = attempt(tool, args, input, patience).map_err(|e| Error::Io(tool.into(), e))?;
    match finished.death {
        _ if is_interrupted() => Err(Error::Interrupted),
        Some(Death::Crash { signal: Some(signal), .. }) if INTERRUPTS.contains(&signal) => {
            Err(Error::Interrupted)
        }
        _ => Ok(finished),
    }
}

/// The streams are nameless files. Through pipes, each unbuffered diagnostic would wake us up.
fn attempt<A: AsRef<OsStr>>(
    tool: &Path,
    args: &[A],
    input: &[u8],
    patience: Duration,
) -> io::Result<Finished<Vec<u8>>> {
    let [mut stdin, stdout, stderr] =
        [tempfile::tempfile()?, tempfile::tempfile()?, tempfile::tempfile()?];
    stdin.write_all(input)?;
    stdin.rewind()?;
    let handle = duct::cmd(tool.as_os_str(), args.iter().map(AsRef::as_ref))
        .env("LLVM_DISABLE_SYMBOLIZATION", "1")
        .stdin_file(stdin)
        .stdout_file(stdout.try_clone()?)
        .stderr_file(stderr.try_clone()?)
        .unchecked()
        .start()?;
    let output_limit = (16 << 20) + 64 * input.len() as u64;
    let mut watch = Watch::new(handle.pids()[0], patience, output_limit);
    let ending = loop {
        if let Some(output) = handle.wait_timeout(watch::STEP)? {
            break Ok(output.status);
        }
        let death = watch.step(stdout.metadata()?.len() + stderr.metadata()?.len());
        if let Some(death) = death.or(is_interrupted().then_some(Death::Hang)) {
            watch.kill();
            handle.wait()?;
            break Err(death);
        }
    };
    if !ending.as_ref().is_ok_and(|status| status.success()) {
        // A tool that had no room for its output is not to blame for how it ended.
        for mut file in [&stdout, &stderr] {
            let length = file.metadata()?.len();
            file.write_all(&[0; 4096])?;
            file.set_len(length)?;
        }
    }
    let (stdout, stderr) = (read(stdout, output_limit)?, text(read(stderr, output_limit)?));
    let crash = |signal| Death::Crash { signal, message: last_words(&stderr) };
    let succeeded = ending.as_ref().is_ok_and(|status| status.success());
    let death = match ending {
        Err(death) => Some(death),
        Ok(status) if status.signal().is_some() => Some(crash(status.signal())),
        Ok(_) if !succeeded && stderr.contains("LLVM ERROR:") => Some(crash(None)),
        Ok(_) => None,
    };
    Ok(Finished { stdout, stderr, succeeded, death })
}

fn read(mut file: File, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(file.metadata()?.len().min(limit) as usize + 1);
    file.rewind()?;
    file.take(limit).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn text(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes).unwrap_or_else(|e| String::from_utf8_lossy(e.as_bytes()).into())
}

/// The assertion, fatal error or unreachable message, without the source path before it.
fn last_words(stderr: &str) -> Option<String> {
    let lines: Vec<&str> = stderr.lines().collect();
    lines.iter().enumerate().rev().find_map(|(index, line)| {
        if line.starts_with("UNREACHABLE executed") {
            return lines[..index].last().map(|message| message.to_string());
        }
        let start = line.find("Assertion `").or_else(|| line.find("LLVM ERROR:"))?;
        Some(line[start..].into())
    })
}
