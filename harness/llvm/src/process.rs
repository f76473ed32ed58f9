//! Runs one tool to its end, and says how it ended.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crate::crash::{self, Death};
use crate::fork_server::{Server, Tool};
use crate::watch::{self, Watch};
use crate::{Error, Result, reaper};

/// A tool that writes nothing for this long hangs. A working llvm-mc writes every millisecond.
pub const PATIENCE: Duration = Duration::from_secs(5);

/// SIGHUP, SIGINT, SIGKILL and SIGTERM come from another process, not from a fault.
const FROM_OUTSIDE: [i32; 4] = [1, 2, 9, 15];

static IS_INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// Ends the running tools, and makes every later call fail with [`Error::Interrupted`].
pub fn interrupt() {
    IS_INTERRUPTED.store(true, Ordering::Relaxed);
}

/// Lets tools run again, to finish the work on what was found.
pub fn resume() {
    IS_INTERRUPTED.store(false, Ordering::Relaxed);
}

fn is_interrupted() -> bool {
    IS_INTERRUPTED.load(Ordering::Relaxed)
}

/// A file that is deleted when it is dropped.
pub fn scratch_file() -> Result<tempfile::NamedTempFile> {
    tempfile::NamedTempFile::new().map_err(Error::Scratch)
}

pub struct Finished<Stdout = String> {
    pub stdout: Stdout,
    pub stderr: String,
    pub succeeded: bool,
    pub death: Option<Death>,
}

impl Finished<Vec<u8>> {
    pub(crate) fn into_text(self) -> Finished {
        let Finished { stdout, stderr, succeeded, death } = self;
        Finished { stdout: text(stdout), stderr, succeeded, death }
    }
}

pub fn run<A: AsRef<OsStr>>(
    tool: &Path,
    args: &[A],
    input: &str,
    patience: Duration,
) -> Result<Finished> {
    Ok(run_raw(tool, args, input.as_bytes(), patience)?.into_text())
}

pub fn run_raw<A: AsRef<OsStr>>(
    tool: &Path,
    args: &[A],
    input: &[u8],
    patience: Duration,
) -> Result<Finished<Vec<u8>>> {
    let args = Vec::from_iter(args.iter().map(AsRef::as_ref));
    supervise(tool, input, patience, |streams| Running::start(tool, &args, streams))
}

/// The same for a tool that is called often.
pub fn run_forked<A: AsRef<OsStr>>(
    tool: &Tool,
    args: &[A],
    input: &[u8],
    patience: Duration,
) -> Result<Finished<Vec<u8>>> {
    let args = Vec::from_iter(args.iter().map(AsRef::as_ref));
    supervise(&tool.path, input, patience, |streams| match Server::call(tool, &args, streams) {
        Some((server, pid)) => Ok(Running::Forked(server, pid)),
        None => Running::start(&tool.path, &args, streams),
    })
}

pub fn command(tool: &Path, args: &[&OsStr]) -> duct::Expression {
    duct::cmd(tool.as_os_str(), args).env("LLVM_DISABLE_SYMBOLIZATION", "1").unchecked()
}

enum Running {
    Started(duct::Handle),
    Forked(Server, u32),
}

impl Running {
    fn start(tool: &Path, args: &[&OsStr], streams: &[File; 3]) -> io::Result<Running> {
        let [stdin, stdout, stderr] = streams.each_ref().map(File::try_clone);
        let command =
            command(tool, args).stdin_file(stdin?).stdout_file(stdout?).stderr_file(stderr?);
        Ok(Running::Started(reaper::adopted(command)?.start()?))
    }

    fn pid(&self) -> u32 {
        match self {
            Running::Started(handle) => handle.pids()[0],
            Running::Forked(_, pid) => *pid,
        }
    }

    fn wait(&mut self, timeout: Duration) -> io::Result<Option<ExitStatus>> {
        Ok(match self {
            Running::Started(handle) => handle.wait_timeout(timeout)?.map(|output| output.status),
            Running::Forked(server, _) => server.wait(timeout),
        })
    }
}

/// The streams are nameless files. Through pipes, each unbuffered diagnostic would wake us up.
fn supervise(
    tool: &Path,
    input: &[u8],
    patience: Duration,
    start: impl FnOnce(&[File; 3]) -> io::Result<Running>,
) -> Result<Finished<Vec<u8>>> {
    let streams = || -> io::Result<[File; 3]> {
        let mut stdin = tempfile::tempfile()?;
        stdin.write_all(input)?;
        stdin.rewind()?;
        Ok([stdin, tempfile::tempfile()?, tempfile::tempfile()?])
    };
    let streams = streams().map_err(Error::Scratch)?;
    let output_limit = (16 << 20) + 64 * input.len() as u64;
    let finished = start(&streams).and_then(|own| finish(own, streams, output_limit, patience));
    match finished.map_err(|e| Error::Io(tool.into(), e))? {
        _ if is_interrupted() => Err(Error::Interrupted),
        finished => finished.ok_or_else(|| Error::Killed(tool.into())),
    }
}

/// Gives nothing if something else killed the tool.
fn finish(
    mut running: Running,
    [_stdin, stdout, stderr]: [File; 3],
    output_limit: u64,
    patience: Duration,
) -> io::Result<Option<Finished<Vec<u8>>>> {
    let mut watch = Watch::new(running.pid(), patience, output_limit);
    let ending = loop {
        if let Some(status) = running.wait(watch::STEP)? {
            break Ok(status);
        }
        let death = watch.step(stdout.metadata()?.len() + stderr.metadata()?.len());
        if let Some(death) = death.or(is_interrupted().then_some(Death::Hang)) {
            let mut status = watch.kill(|| running.wait(4 * watch::STEP))?;
            while status.is_none() {
                status = running.wait(watch::STEP)?;
            }
            break Err(death);
        }
    };
    if let Running::Forked(server, _) = running {
        server.release();
    }
    if !ending.as_ref().is_ok_and(|status| status.success()) {
        // A tool that had no room for its output is not to blame for how it ended.
        for mut file in [&stdout, &stderr] {
            let length = file.seek(SeekFrom::End(0))?;
            file.write_all(&[0; 4096])?;
            file.set_len(length)?;
        }
    }
    let (stdout, stderr) = (read(stdout, output_limit)?, text(read(stderr, output_limit)?));

    let succeeded = ending.as_ref().is_ok_and(|status| status.success());
    let death = match ending {
        Err(death) => Some(death),
        Ok(_) if succeeded => None,
        Ok(status) if status.signal().is_some_and(|signal| FROM_OUTSIDE.contains(&signal)) => {
            return Ok(None);
        }
        Ok(status) => crash::death(status.signal(), &stderr),
    };
    Ok(Some(Finished { stdout, stderr, succeeded, death }))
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
