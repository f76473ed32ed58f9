//! Traces the failure of a batch to the cases that cause it, whatever the tool.

use std::ops::Range;

use crate::Result;
use crate::crash::Death;

/// What became of one case of a batch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reply<T> {
    Answer(T),
    Died(Death),
    /// Too many cases before it died.
    Untried,
}

/// What became of some cases of a batch, by their numbers. Those in no piece were not tried.
#[derive(Debug)]
pub enum Piece<T, F> {
    Passed(Vec<usize>, T),
    Failed(usize, F),
}

/// What a call of the tool is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Aim {
    Answer,
    /// Another failure is likely, so it is enough to tell where.
    Search,
}

/// How one call ended. Positions count among the cases of that call.
pub(crate) enum Call<T, F> {
    Passed(T),
    /// A search met no failure, and gave no answers.
    Survived,
    /// The tool got past the cases before the suspects.
    Failed {
        failure: F,
        suspects: Option<Range<usize>>,
    },
    /// These fail, in rising order, and need not be tried alone.
    Culprits(Vec<(usize, F)>),
}

/// Runs the cases `0..count`, and stops trying after `max_failures` calls have found culprits.
pub(crate) fn isolate<T, F>(
    count: usize,
    max_failures: usize,
    mut call: impl FnMut(&[usize], Aim) -> Result<Call<T, F>>,
) -> Result<Vec<Piece<T, F>>> {
    let (mut pieces, mut failures) = (Vec::new(), 0);
    let mut pending: Vec<Vec<usize>> = vec![(0..count).collect()];
    // The tool got past these in calls that gave no answers, so they share a last call.
    let mut survivors: Vec<usize> = Vec::new();
    let mut is_last_round = false;
    loop {
        if !is_last_round && (pending.is_empty() || failures >= max_failures.max(1)) {
            pending = vec![std::mem::take(&mut survivors)];
            is_last_round = true;
        }
        let Some(cases) = pending.pop() else { return Ok(pieces) };
        if cases.is_empty() {
            continue;
        }
        let is_searching = !is_last_round && (2..count).contains(&cases.len());
        let got_past = match call(&cases, if is_searching { Aim::Search } else { Aim::Answer })? {
            Call::Passed(answers) => {
                pieces.push(Piece::Passed(cases, answers));
                continue;
            }
            Call::Survived => cases.len(),
            Call::Failed { failure, .. } if cases.len() == 1 => {
                pieces.push(Piece::Failed(cases[0], failure));
                failures += 1;
                0
            }
            Call::Failed { suspects, .. } => {
                let narrower = suspects.filter(|range| (1..cases.len()).contains(&range.len()));
                let Range { start, end } = narrower.unwrap_or(0..cases.len() / 2);
                pending.extend([cases[end..].to_vec(), cases[start..end].to_vec()]);
                start
            }
            Call::Culprits(culprits) => {
                let first = culprits[0].0;
                let is_culprit = |at: &usize| culprits.binary_search_by_key(at, |c| c.0).is_ok();
                let others = (first..cases.len()).filter(|at| !is_culprit(at));
                pending.push(others.map(|at| cases[at]).collect());
                pieces.extend(culprits.into_iter().map(|(at, how)| Piece::Failed(cases[at], how)));
                failures += 1;
                first
            }
        };
        // A crash that depends on the state of memory can come even in the last round.
        match is_last_round {
            true => pending.push(cases[..got_past].to_vec()),
            false => survivors.extend(&cases[..got_past]),
        }
    }
}

/// One reply for each of `count` cases.
pub(crate) fn replies<T>(count: usize, pieces: Vec<Piece<Vec<Reply<T>>, Death>>) -> Vec<Reply<T>> {
    let mut replies: Vec<_> = (0..count).map(|_| Reply::Untried).collect();
    for piece in pieces {
        match piece {
            Piece::Failed(case, death) => replies[case] = Reply::Died(death),
            Piece::Passed(cases, answers) => {
                for (case, answer) in cases.into_iter().zip(answers) {
                    replies[case] = answer;
                }
            }
        }
    }
    replies
}
