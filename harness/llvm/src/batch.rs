//! Sends many cases to one llvm-mc, and traces a crash or hang to its case.
//!
//! A crash loses buffered standard output, but not standard error. So the cases from where the
//! output breaks off are run again with markers between them, each of which draws a warning; the
//! last one seen tells where it died.

use crate::crash::Death;
use crate::isolate::{self, Aim, Call, Reply, isolate};
use crate::mc::Mc;
use crate::process::Finished;
use crate::replies::diagnostics;
use crate::{Error, Result};

pub(crate) trait Protocol {
    type Case<'a>: Copy;
    type Answer;
    const FLAG: &str;
    /// A line that draws a diagnostic and does nothing else.
    const MARKER: &str;

    /// Ends a line with a comment that is not ASCII. LLVM draws no caret under such a line, which
    /// it would write one byte at a time, so a diagnostic costs half as much.
    const LINE_END: &str;

    fn first_line(&self) -> &str {
        ""
    }

    fn write(&self, input: &mut String, case: &Self::Case<'_>);

    /// One answer for each case, or nothing if the output does not add up.
    fn read(&self, cases: &[Self::Case<'_>], output: &Finished) -> Option<Vec<Self::Answer>>;

    /// About how many cases the output of a tool that died has answered.
    fn answered(&self, cases: &[Self::Case<'_>], output: &Finished) -> usize;
}

/// A marker costs as much as twenty cases, so a large batch gets one for this many.
const COARSE: usize = 256;
const LARGE: usize = 8 * COARSE;

pub(crate) struct Batch<'a, P> {
    pub mc: &'a Mc,
    pub protocol: P,
}

impl<P: Protocol> Batch<'_, P> {
    /// Stops trying after `max_deaths` cases have died.
    pub fn run(&self, cases: &[P::Case<'_>], max_deaths: usize) -> Result<Vec<Reply<P::Answer>>> {
        let pieces = isolate(cases.len(), max_deaths, |numbers, aim| {
            let own: Vec<_> = numbers.iter().map(|&number| cases[number]).collect();
            // If a search survives, all is run again, which only a small batch can afford.
            if aim == Aim::Search && own.len() <= LARGE {
                return self.search(&own, 0);
            }
            let output = self.send(&own, None)?;
            let Some(death) = output.death.clone() else { return self.read(&own, &output) };
            let answered = self.protocol.answered(&own, &output).saturating_sub(COARSE);
            if own.len() == cases.len() && output.stdout.is_empty() {
                self.mc.check_health()?;
            }
            let found = if own.len() > 1 { self.search(&own, answered)? } else { Call::Survived };
            Ok(match found {
                Call::Survived => Call::Failed { failure: death, suspects: None },
                found => found,
            })
        })?;
        Ok(isolate::replies(cases.len(), pieces))
    }

    /// With a marker after every `stride` cases.
    fn send(&self, cases: &[P::Case<'_>], stride: Option<usize>) -> Result<Finished> {
        let mut input = String::with_capacity(64 * cases.len() + 64);
        input.extend([self.protocol.first_line(), "\n"]);
        for group in cases.chunks(stride.unwrap_or(usize::MAX)) {
            for case in group {
                self.protocol.write(&mut input, case);
                input.push_str(P::LINE_END);
            }
            if stride.is_some() {
                input.extend([P::MARKER, P::LINE_END]);
            }
        }
        self.mc.call(P::FLAG, &input)
    }

    fn read(&self, cases: &[P::Case<'_>], output: &Finished) -> Result<Answers<P>> {
        if let Some(answers) = self.protocol.read(cases, output) {
            return Ok(Call::Passed(answers.into_iter().map(Reply::Answer).collect()));
        } else if cases.len() > 1 {
            // One odd case must not spoil the rest.
            let failure = Death::crash(None, None);
            return Ok(Call::Failed { failure, suspects: None });
        }
        let said = output.stderr.lines().chain(output.stdout.lines()).next().unwrap_or("nothing");
        let why = format!("its reply cannot be read; it said {said:.200}");
        Err(Error::Broken(self.mc.build.llvm_mc.clone(), why))
    }

    /// Looks for a death from case `first` on.
    fn search(&self, cases: &[P::Case<'_>], first: usize) -> Result<Answers<P>> {
        let stride = if cases.len() - first > LARGE { COARSE } else { 1 };
        let output = self.send(&cases[first..], Some(stride))?;
        let Some(failure) = output.death else { return Ok(Call::Survived) };
        // Line 0 is the protocol's, and each group has its marker as its last line.
        let groups_done = diagnostics(&output.stderr).last().map_or(0, |d| d.line / (stride + 1));
        let start = first + groups_done * stride;
        let suspects = start..cases.len().min(start + stride);
        Ok(match suspects.len() {
            1 => Call::Culprits(vec![(suspects.start, failure)]),
            _ => Call::Failed { failure, suspects: Some(suspects) },
        })
    }
}

type Answers<P> = Call<Vec<Reply<<P as Protocol>::Answer>>, Death>;
