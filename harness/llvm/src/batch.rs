//! Sends many cases to one llvm-mc, and traces a crash or hang to its case.
//!
//! A crash loses buffered standard output, but not standard error. So a batch that dies is run
//! again with markers between its cases, each of which draws a warning; the last one seen tells
//! where it died.

use crate::mc::Mc;
use crate::process::{Death, Finished};
use crate::replies::diagnostics;
use crate::{Error, Result};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reply<T> {
    Answer(T),
    Died(Death),
    /// Too many cases before it died.
    Untried,
}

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
}

/// A marker costs as much as twenty cases, so a large batch gets one for this many.
const COARSE: usize = 256;

pub(crate) struct Batch<'a, P> {
    pub mc: &'a Mc,
    pub protocol: P,
}

impl<P: Protocol> Batch<'_, P> {
    /// Stops trying after `max_deaths` cases have died.
    pub fn run(&self, cases: &[P::Case<'_>], max_deaths: usize) -> Result<Vec<Reply<P::Answer>>> {
        if let Some(answers) = self.answer(cases)? {
            return Ok(answers.into_iter().map(Reply::Answer).collect());
        }
        self.mc.check_health()?;
        let mut replies: Vec<_> = cases.iter().map(|_| Reply::Untried).collect();
        let mut tried = 0;
        for _ in 0..max_deaths {
            let Some((index, death)) = self.first_death(&cases[tried..])? else {
                tried = cases.len();
                break;
            };
            replies[tried + index] = Reply::Died(death);
            tried += index + 1;
        }
        let survivors: Vec<usize> =
            (0..tried).filter(|&i| matches!(replies[i], Reply::Untried)).collect();
        let answers =
            self.run_survivors(&survivors.iter().map(|&i| cases[i]).collect::<Vec<_>>())?;
        for (index, reply) in survivors.into_iter().zip(answers) {
            replies[index] = reply;
        }
        Ok(replies)
    }

    /// A crash that depends on the state of memory can still come, and then smaller batches help.
    fn run_survivors(&self, cases: &[P::Case<'_>]) -> Result<Vec<Reply<P::Answer>>> {
        if let Some(answers) = self.answer(cases)? {
            return Ok(answers.into_iter().map(Reply::Answer).collect());
        }
        let (front, back) = cases.split_at(cases.len() / 2);
        if front.is_empty() {
            let death = self.send(back, None)?.death;
            return Ok(vec![death.map_or(Reply::Untried, Reply::Died)]);
        }
        let mut replies = self.run_survivors(front)?;
        replies.extend(self.run_survivors(back)?);
        Ok(replies)
    }

    fn broken(&self, why: &str) -> Error {
        Error::Broken(self.mc.build.llvm_mc.clone(), why.into())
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

    /// Nothing if the tool dies.
    fn answer(&self, cases: &[P::Case<'_>]) -> Result<Option<Vec<P::Answer>>> {
        if cases.is_empty() {
            return Ok(Some(Vec::new()));
        }
        let output = self.send(cases, None)?;
        if output.death.is_some() {
            return Ok(None);
        }
        if let Some(answers) = self.protocol.read(cases, &output) {
            return Ok(Some(answers));
        }

        // One odd case must not spoil the rest.
        let (front, back) = cases.split_at(cases.len() / 2);
        if front.is_empty() {
            let said =
                output.stderr.lines().chain(output.stdout.lines()).next().unwrap_or("nothing");
            return Err(self.broken(&format!("its reply cannot be read; it said {said:.200}")));
        }
        Ok(self.answer(front)?.zip(self.answer(back)?).map(|(mut front, back)| {
            front.extend(back);
            front
        }))
    }

    fn first_death(&self, cases: &[P::Case<'_>]) -> Result<Option<(usize, Death)>> {
        if cases.is_empty() {
            return Ok(None);
        }
        let stride = if cases.len() > 8 * COARSE { COARSE } else { 1 };
        let output = self.send(cases, Some(stride))?;
        let Some(death) = output.death else {
            return Ok(None);
        };
        // Line 0 is the protocol's, and each group has its marker as its last line.
        let groups_done = diagnostics(&output.stderr).last().map_or(0, |d| d.line / (stride + 1));
        let start = groups_done * stride;
        let suspects = cases.get(start..cases.len().min(start + stride)).unwrap_or_default();
        match suspects {
            [] => Err(self.broken("it dies after the last case")),
            [_] => Ok(Some((start, death))),
            _ => Ok(self.first_death(suspects)?.map(|(index, death)| (start + index, death))),
        }
    }
}
