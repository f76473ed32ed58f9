//! Shares the time of a run among its streams, of which each is one lane on one chip.
//!
//! Each stream first gets a unit that is cut short enough for all to have their turn early. After that
//! the time goes evenly to all, with more for those whose last units found something new.

use std::time::Duration;

/// What a whole first unit may take, with the reduction of all that it finds.
const FIRST_UNIT: Duration = Duration::from_secs(16);
/// A smaller part of a unit is not worth starting a tool for.
const LEAST_PART: f64 = 1.0 / 32.0;
/// How much more time a stream gets at most, for what it has found.
const MOST_FAVOUR: f64 = 4.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Turn {
    pub stream: usize,
    pub unit: u64,
    /// How much of the unit is to be done, up to 1.
    pub part: f64,
}

#[derive(Clone, Default)]
struct Account {
    next_unit: u64,
    has_begun: bool,
    /// Seconds, of which those count less that followed a find. Running turns count as expected.
    charged: f64,
    /// In seconds, for a whole unit, from the last turn.
    unit_time: Option<f64>,
    /// The weight of its finds, which halves with each turn.
    favour: f64,
}

pub struct Schedule {
    accounts: Vec<Account>,
    first_part: f64,
}

impl Schedule {
    pub fn new(streams: usize, jobs: usize, time: Duration) -> Schedule {
        let share = time.as_secs_f64() * jobs as f64 / streams as f64;
        let first_part = (share / FIRST_UNIT.as_secs_f64()).clamp(LEAST_PART, 1.0);
        Schedule { accounts: vec![Account::default(); streams], first_part }
    }

    /// Nothing once no stream can do anything in the time that is left.
    pub fn next(&mut self, left: Duration) -> Option<Turn> {
        let part = |account: &Account| match account.unit_time {
            _ if !account.has_begun => self.first_part,
            Some(time) => (left.as_secs_f64() / time).min(1.0),
            None => (left.as_secs_f64() / FIRST_UNIT.as_secs_f64()).min(1.0),
        };
        let fitting =
            self.accounts.iter().enumerate().filter(|(_, account)| part(account) >= LEAST_PART);
        let (stream, account) = fitting.min_by(|(_, a), (_, b)| {
            a.has_begun.cmp(&b.has_begun).then(a.charged.total_cmp(&b.charged))
        })?;
        let turn = Turn { stream, unit: account.next_unit, part: part(account) };
        let account = &mut self.accounts[stream];
        // A first unit that was cut short is done again in full, as it may hold a part of the sweep.
        account.next_unit += u64::from(account.has_begun || turn.part == 1.0);
        account.has_begun = true;
        account.charged += turn.part * account.unit_time.unwrap_or(1.0) / (1.0 + account.favour);
        (!left.is_zero()).then_some(turn)
    }

    /// The turn took no time, since an earlier run has done it.
    pub fn skip(&mut self, turn: Turn) {
        let account = &mut self.accounts[turn.stream];
        account.charged -= turn.part * account.unit_time.unwrap_or(1.0) / (1.0 + account.favour);
    }

    /// The stream had no case to give, so it gets no further turn.
    pub fn retire(&mut self, turn: Turn) {
        self.accounts[turn.stream].unit_time = Some(f64::INFINITY);
    }

    /// `finds` is the weight of the findings that were new to the run.
    pub fn finish(&mut self, turn: Turn, took: Duration, finds: f64) {
        let (account, took) = (&mut self.accounts[turn.stream], took.as_secs_f64());
        let expected = turn.part * account.unit_time.unwrap_or(1.0);
        account.favour = (account.favour / 2.0 + finds).min(MOST_FAVOUR);
        account.charged += (took - expected) / (1.0 + account.favour);
        account.unit_time = Some(took / turn.part);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// One job, on streams with these times for a unit and these finds. Gives the time of each.
    fn spent(seconds: f64, streams: &[(f64, f64)]) -> Vec<f64> {
        let mut schedule = Schedule::new(streams.len(), 1, Duration::from_secs_f64(seconds));
        let mut spent = vec![0.0; streams.len()];
        let left =
            |spent: &[f64]| Duration::from_secs_f64((seconds - spent.iter().sum::<f64>()).max(0.0));
        while let Some(turn) = schedule.next(left(&spent)) {
            let (time, finds) = streams[turn.stream];
            spent[turn.stream] += turn.part * time;
            schedule.finish(turn, Duration::from_secs_f64(turn.part * time), finds);
        }
        spent
    }

    #[test]
    fn a_short_run_reaches_every_stream_and_ends_in_time() {
        let spent = spent(60.0, &[(10.0, 1.0); 50]);
        assert!(!spent.contains(&0.0) && (59.0..60.01).contains(&spent.iter().sum()), "{spent:?}");
    }

    #[test]
    fn time_is_shared_evenly_but_for_finds() {
        let spent = spent(1000.0, &[(1.0, 0.0), (5.0, 0.0), (1.0, 1.0)]);
        assert!(
            (spent[0] - spent[1]).abs() < 6.0 && (2.5..3.5).contains(&(spent[2] / spent[0])),
            "{spent:?}"
        );
    }
}
