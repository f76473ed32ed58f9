//! An outside encoder or decoder, which speaks the line protocol of `docs/subjects.md`.
//!
//! One process answers one batch. Replies carry the numbers of their requests, so the first that is
//! missing tells which case to suspect, and that case is then tried alone.

use std::fmt::Write;
use std::path::Path;
use std::time::Duration;

use crate::crash::Death;
use crate::isolate::{Call, Reply, isolate, replies};
use crate::process::{self, Finished, PATIENCE};
use crate::{Error, Result};

const VERSION: u32 = 1;

#[derive(Clone, Debug)]
pub struct Subject {
    /// The program and its arguments.
    pub command: Vec<String>,
    pub encodes: bool,
    pub decodes: bool,
    /// Whether it means to refuse what is illegal.
    pub validates: bool,
    /// How long it may stay silent before that counts as a hang.
    pub patience: Duration,
    /// The request that opens every batch.
    greeting: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answer {
    /// Bytes in hex, or assembly.
    Ok(String),
    Invalid(String),
    Unsupported(String),
}

impl Subject {
    /// Shakes hands. `command` is split into words as a shell would, and nothing is expanded.
    pub fn new(command: &str, chip: &str, features: &str) -> Result<Subject> {
        let broken =
            |why: &str| Error::Broken(format!("the subject '{command}'").into(), why.into());
        let words = shlex::split(command).filter(|words| !words.is_empty());
        let features = features.replace(char::is_whitespace, "");
        let mut subject = Subject {
            command: words.ok_or_else(|| broken("it is empty, or a quote is not closed"))?,
            encodes: false,
            decodes: false,
            validates: false,
            // An interpreter may take seconds to load its tables.
            patience: 4 * PATIENCE,
            greeting: format!("hello {VERSION} {chip} {features}").trim_end().into(),
        };
        let (Answer::Ok(abilities), ..) = subject.call(&[])? else {
            return Err(Error::Unserved(format!("{chip} {features}").trim_end().into()));
        };
        let can = |ability| abilities.split_whitespace().any(|word| word == ability);
        [subject.encodes, subject.decodes, subject.validates] =
            ["encode", "decode", "validate"].map(can);
        if !subject.encodes && !subject.decodes {
            return Err(broken("its reply to `hello` names neither `encode` nor `decode`"));
        }
        Ok(subject)
    }

    /// What it reads for these requests, such as `encode s_nop 0`.
    pub fn input(&self, requests: &[String]) -> String {
        let mut input = String::new();
        for (number, request) in [&self.greeting].into_iter().chain(requests).enumerate() {
            let _ = writeln!(input, "{number} {request}");
        }
        input
    }

    /// Stops trying after `max_deaths` requests have killed it.
    pub fn ask(&self, requests: &[String], max_deaths: usize) -> Result<Vec<Reply<Answer>>> {
        let pieces = isolate(requests.len(), max_deaths, |numbers, _| {
            let own: Vec<String> = numbers.iter().map(|&number| requests[number].clone()).collect();
            let (_, answers, failure) = self.call(&own)?;
            Ok(match answers.len() {
                all if all == own.len() => Call::Passed(answers),
                // With no reply at all, it may have lost its buffer, and the culprit is anywhere.
                0 => Call::Failed { failure, suspects: None },
                next => Call::Failed { failure, suspects: Some(next..next + 1) },
            })
        })?;
        Ok(replies(requests.len(), pieces))
    }

    /// The reply to the greeting, those that follow it in order, and what kept it from the next.
    fn call(&self, requests: &[String]) -> Result<(Answer, Vec<Reply<Answer>>, Death)> {
        let program = Path::new(&self.command[0]);
        let Finished { stdout, stderr, death, .. } =
            process::run(program, &self.command[1..], &self.input(requests), self.patience)?;
        // A line without its end may be cut short.
        let lines: Vec<&str> = stdout.split_inclusive('\n').filter(|l| l.ends_with('\n')).collect();
        let numbered = lines.iter().zip(0..=requests.len());
        let replies: Vec<_> = numbered.map_while(|(line, number)| reply(line, number)).collect();
        let said = match lines.get(replies.len()) {
            Some(line) => format!("it wrote `{:.200}` for a reply", line.trim().escape_debug()),
            None => {
                let last = stderr.lines().rfind(|line| !line.trim().is_empty());
                format!("{:.200}", last.unwrap_or("it ends without a reply").trim().escape_debug())
            }
        };
        let death = match death {
            Some(Death::Hang) if lines.len() == replies.len() => Death::Hang,
            Some(death @ Death::Reported { .. }) => death,
            Some(Death::Crash { signal, .. }) => Death::crash(signal, Some(said)),
            _ => Death::crash(None, Some(said)),
        };
        let mut replies = replies.into_iter();
        match replies.next() {
            Some(Reply::Answer(greeting)) => Ok((greeting, replies.collect(), death)),
            None if !requests.is_empty() => Ok((self.call(&[])?.0, Vec::new(), death)),
            _ => Err(Error::Broken(
                program.into(),
                format!("asked `0 {}`, it {death}", self.greeting),
            )),
        }
    }
}

fn reply(line: &str, expected: usize) -> Option<Reply<Answer>> {
    let (number, rest) = line.trim().split_once(' ')?;
    let (word, text) = rest.split_once(' ').unwrap_or((rest, ""));
    let text: String = text.trim().replace(char::is_control, " ").chars().take(1000).collect();
    number.parse().ok().filter(|number: &usize| *number == expected)?;
    Some(match word {
        "ok" => Reply::Answer(Answer::Ok(text)),
        "invalid" => Reply::Answer(Answer::Invalid(text)),
        "unsupported" => Reply::Answer(Answer::Unsupported(text)),
        "crash" => Reply::Died(Death::crash(None, Some(text))),
        _ => return None,
    })
}
