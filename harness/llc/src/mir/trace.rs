//! Takes cases through their passes, and keeps what each pass changed.

use std::collections::BTreeSet;

use wavediff_ir::Module;
use wavediff_llvm::Failure;

use super::machine::Machine;
use super::tools::{self, Attempt, LEGALIZER, Phase};
use super::{Case, Mir, OPTIMIZERS, Origin, Program, direct};
use crate::compile::behaviour;
use wavediff_core::{Counts, Result};

#[derive(Clone)]
pub struct Trace<'a> {
    pub case: &'a Case,
    pub meaning: Option<Module>,
    pub changes: Vec<Change>,
    /// How many passes have run.
    pub done: usize,
    /// What they left, as the next one is given it.
    pub current: Machine,
    /// Why not all of them have.
    pub stop: Option<Stop>,
}

/// Registers have the same numbers on both sides.
#[derive(Clone)]
pub struct Change {
    /// Which of the case's passes made it.
    pub at: usize,
    pub before: Machine,
    pub after: Machine,
}

#[derive(Clone)]
pub enum Stop {
    Failed(Failure),
    Unsupported(String),
    Untried,
}

impl Trace<'_> {
    fn next_pass(&self) -> Option<&str> {
        self.case.passes.get(self.done).filter(|_| self.stop.is_none()).map(String::as_str)
    }

    fn start(&mut self, attempt: Attempt<Machine>, obstacle: impl Fn(&Failure) -> String) {
        match attempt.expect("every function is tried") {
            Ok(machine) => self.current = machine.renumbered(),
            Err(failure) => self.stop = Some(Stop::Unsupported(obstacle(&failure))),
        }
    }

    fn advance(&mut self, attempt: Attempt<Machine>) {
        match attempt {
            None => self.stop = Some(Stop::Untried),
            Some(Err(failure)) => self.stop = Some(Stop::Failed(failure)),
            Some(Ok(after)) => {
                if after.body != self.current.body {
                    let before = std::mem::replace(&mut self.current, after.renumbered());
                    self.changes.push(Change { at: self.done, before, after });
                }
                self.done += 1;
            }
        }
    }

    pub fn judged_changes(&self) -> impl Iterator<Item = &Change> {
        self.changes.iter().filter(|change| change.at >= self.case.prelude)
    }

    pub fn count(&self, counts: &mut Counts) {
        let Case { passes, prelude, .. } = self.case;
        if matches!(self.stop, Some(Stop::Untried)) {
            return;
        }
        for pass in passes[*prelude..].iter().collect::<BTreeSet<_>>() {
            let has_changed = self.judged_changes().any(|change| passes[change.at] == *pass);
            counts.add(format!("changed by {pass}"), has_changed.into());
        }
    }
}

/// Why llc refuses a function before any pass, without its place in the batch.
pub fn refusal(failure: &Failure) -> String {
    let Some(message) = failure.message() else { return format!("it {}", behaviour(failure)) };
    let is_place = |part: &&str| part.contains("<stdin>") || part.contains("<unknown>");
    let parts = message.split(": ").skip_while(is_place).filter(|part| !part.contains("f0_"));
    format!("{:.160}", parts.collect::<Vec<_>>().join(": "))
}

pub fn unreadable(failure: &Failure) -> String {
    format!("llc cannot read or verify it for this chip: {}", refusal(failure))
}

impl Mir {
    pub(super) fn trace<'a>(&self, cases: &'a [Case], deaths: usize) -> Result<Vec<Trace<'a>>> {
        let mut traces = self.begin(cases)?;
        // In llc's order, so that the cases that leave out some passes fall in with the others.
        let mut usual = [LEGALIZER].into_iter().chain(OPTIMIZERS);
        while let Some(pass) = usual.next().or_else(|| traces.iter().find_map(Trace::next_pass)) {
            let pass = pass.to_string();
            let due: Vec<_> =
                traces.iter_mut().filter(|trace| trace.next_pass() == Some(&pass)).collect();
            let jobs: Vec<_> =
                due.iter().map(|trace| (tools::run_pass(&pass), &trace.current)).collect();
            let attempts = self.tools.transform(&jobs, deaths)?;
            due.into_iter().zip(attempts).for_each(|(trace, attempt)| trace.advance(attempt));
        }
        // A pass answers only for input that the verifier accepts.
        let failed = traces.iter_mut().filter(|trace| matches!(trace.stop, Some(Stop::Failed(_))));
        self.reprint(failed.collect())?;
        Ok(traces)
    }

    fn begin<'a>(&self, cases: &'a [Case]) -> Result<Vec<Trace<'a>>> {
        let begin = |case: &'a Case| {
            let meaning = self.meaning(&case.program);
            let machine = match (&case.program, &meaning) {
                (Program::Given(given), _) => Some(given.machine.clone()),
                (Program::Generated(_, Origin::Direct(style)), Some(module)) => {
                    direct::write(&module.functions[0], *style, &self.spelling)
                }
                _ => None,
            };
            let current = machine.unwrap_or_default();
            Trace { case, meaning, changes: Vec::new(), done: 0, current, stop: None }
        };
        let mut traces: Vec<_> = cases.iter().map(begin).collect();
        let (selected, written): (Vec<_>, Vec<_>) = traces.iter_mut().partition(|trace| {
            matches!(trace.case.program, Program::Generated(_, Origin::Selected))
        });
        let jobs = selected.iter().map(|trace| {
            let first = &trace.case.passes[0];
            let arguments = match trace.case.stage == Phase::Late || first == LEGALIZER {
                true => tools::stop("before", first),
                false => tools::stop("after", "finalize-isel"),
            };
            (arguments, trace.meaning.as_ref().expect("it was adapted when it was drawn"))
        });
        let attempts = self.tools.select(&jobs.collect::<Vec<_>>())?;
        for (trace, attempt) in selected.into_iter().zip(attempts) {
            trace.start(attempt, |_| "llc fails on it before the pass".into());
        }
        self.reprint(written)?;
        Ok(traces)
    }

    /// Has llc verify the functions, and write them in its own way.
    fn reprint(&self, traces: Vec<&mut Trace>) -> Result<()> {
        let jobs: Vec<_> =
            traces.iter().map(|trace| (tools::run_pass("none"), &trace.current)).collect();
        let attempts = self.tools.transform(&jobs, usize::MAX)?;
        traces.into_iter().zip(attempts).for_each(|(trace, each)| trace.start(each, unreadable));
        Ok(())
    }
}
