//! How a tool died, from what it wrote last.

use std::fmt;

/// How a tool failed to finish.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Death {
    /// With the failed assertion or fatal error, if it printed one.
    Crash {
        signal: Option<i32>,
        message: Option<String>,
        backtrace: Vec<String>,
    },
    /// It reached an `llvm_unreachable`, or a sanitizer stopped it.
    Reported {
        message: String,
        place: String,
    },
    Hang,
}

impl Death {
    /// Whether we ended the tool, for the time or the memory that it took.
    pub fn is_for_excess(&self) -> bool {
        let kill = rustix::process::Signal::KILL.as_raw();
        matches!(self, Death::Hang)
            || matches!(self, Death::Crash { signal: Some(signal), .. } if *signal == kill)
    }

    /// One that printed no stack dump.
    pub fn crash(signal: Option<i32>, message: Option<String>) -> Death {
        Death::Crash { signal, message, backtrace: Vec::new() }
    }

    pub fn backtrace(&self) -> &[String] {
        if let Death::Crash { backtrace, .. } = self { backtrace } else { &[] }
    }
}

impl fmt::Display for Death {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Death::Hang => f.write_str("hangs"),
            Death::Reported { message, place } => write!(f, "crashes at {place}: {message}"),
            Death::Crash { signal, message, .. } => {
                f.write_str("crashes")?;
                if let Some(signal) = signal {
                    write!(f, " with signal {signal}")?;
                }
                message.iter().try_for_each(|message| write!(f, ": {message}"))
            }
        }
    }
}

/// For a tool that did not succeed. Nothing if it only refused its input.
pub(crate) fn death(signal: Option<i32>, stderr: &str) -> Option<Death> {
    if let Some(death) = unreachable(stderr).or_else(|| sanitizer_report(stderr)) {
        return Some(death);
    }
    if signal.is_none() && !stderr.contains("LLVM ERROR:") {
        return None;
    }
    let message = stderr.lines().rev().find_map(|line| {
        let start = line.find("Assertion `").or_else(|| line.find("LLVM ERROR:"))?;
        Some(line[start..].into())
    });
    Some(Death::Crash { signal, message, backtrace: backtrace(stderr) })
}

/// The frames of LLVM's stack dump, from the one that got the signal. Of an address only the
/// offset in its page is kept, which is the same in every run.
pub(crate) fn backtrace(stderr: &str) -> Vec<String> {
    const MOST_FRAMES: usize = 16;
    let frame = |line: &str| {
        let (before, after) = line.split_once(" 0x")?;
        let (number, module) = before.trim().split_once(' ')?;
        let (address, symbol) = after.split_once(' ').unwrap_or((after, ""));
        let offset =
            u64::from_str_radix(address, 16).ok().filter(|_| number.parse::<u32>().is_ok())?
                & 0xfff;
        Some(format!("{} 0x...{offset:03x} {symbol:.200}", module.trim()).trim_end().to_owned())
    };
    // The handler's frames end with the one in the C library that calls it.
    let frames = stderr
        .lines()
        .filter_map(frame)
        .skip_while(|frame| !frame.starts_with("lib") || frame.starts_with("libLLVM"));
    // What follows a smashed stack is no frame.
    frames.skip(1).take_while(|frame| !frame.starts_with('(')).take(MOST_FRAMES).collect()
}

/// The file's name and the line, which do not depend on where LLVM was built.
fn place(location: &str) -> String {
    let name = location.rsplit('/').next().unwrap_or(location).trim_matches(['(', ')', '!']);
    name.split(':').take(2).collect::<Vec<_>>().join(":")
}

/// `llvm_unreachable` prints its message, if it has one, and then its place.
fn unreachable(stderr: &str) -> Option<Death> {
    const MARK: &str = "UNREACHABLE executed";
    let (before, after) = match stderr.strip_prefix(MARK) {
        Some(after) => ("", after),
        None => stderr.split_once(&format!("\n{MARK}"))?,
    };
    let location = after.lines().next().and_then(|rest| rest.strip_prefix(" at "));
    let message = before.lines().next_back().unwrap_or(MARK).into();
    Some(Death::Reported { message, place: place(location.unwrap_or("unknown")) })
}

/// A report names its error on its first line and in its summary. The place is the summary's, or
/// that of the innermost frame.
fn sanitizer_report(stderr: &str) -> Option<Death> {
    if !stderr.contains("Sanitizer: ") {
        return None;
    }
    let lines = || stderr.lines().map(str::trim_start);
    let summary = lines().find_map(|line| line.strip_prefix("SUMMARY: "));
    let opening = || {
        let mut own = lines().filter(|line| line.starts_with("=="));
        own.find_map(|line| Some(line.split_once("ERROR: ")?.1))
    };
    let (sanitizer, rest) = summary.or_else(opening)?.split_once(": ")?;
    let error = rest.split(' ').find(|word| word.starts_with(char::is_alphabetic))?;
    let mut places = summary.into_iter().chain(lines().filter(|line| line.starts_with("#0 ")));
    let is_location = |word: &&str| {
        let (file, line) = word.split_once(':').unwrap_or_default();
        word.contains("+0x") || file.contains('.') && line.starts_with(char::is_numeric)
    };
    let location = places.find_map(|line| line.split(' ').find(is_location));
    let message = format!("{sanitizer}: {error}");
    Some(Death::Reported { message, place: place(location.unwrap_or("unknown")) })
}
