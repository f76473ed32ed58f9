//! All that a report shows, read from the store.

use wavediff_engine::emit::emitted_tests;

use std::collections::HashMap;
use std::path::Path;

use wavediff_core::{Result, Sighting, State};
use wavediff_engine::Entry;
use wavediff_engine::Store;
use wavediff_engine::coverage::{Emitted, Row, emitted, tables};
use wavediff_engine::store::{Event, Run};
use wavediff_isa::Chip;

/// What became of a finding in the time that a report is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum News {
    Regressed,
    New,
    Fixed,
}

impl News {
    pub fn of(entry: &Entry, since: &str) -> Option<News> {
        if entry.became(State::Regressed, since) {
            Some(News::Regressed)
        } else if entry.became(State::Fixed, since) {
            Some(News::Fixed)
        } else {
            (entry.finding.state.is_open() && entry.is_new_since(since)).then_some(News::New)
        }
    }
}

#[derive(Clone)]
pub struct Record {
    pub entry: Entry,
    pub news: Option<News>,
    pub sightings: Vec<Sighting>,
    pub history: Vec<Event>,
    /// The ids of the findings that were merged into this one.
    pub duplicates: Vec<String>,
    /// The name and the text of the file that `emit` wrote.
    pub test: Option<(String, String)>,
}

#[derive(Default)]
pub struct Snapshot {
    /// A time of the store, or empty if no run is stored.
    pub since: String,
    /// In the order of rank.
    pub records: Vec<Record>,
    /// The oldest first.
    pub runs: Vec<Run>,
    /// For each chip, a row for each encoding.
    pub coverage: Vec<(String, Vec<Row>)>,
    /// For each chip, what llc has emitted.
    pub emitted: Vec<(String, Emitted)>,
}

impl Snapshot {
    /// `tests` is a folder that `emit` wrote.
    pub fn read(store: &Store, since: String, tests: Option<&Path>) -> Result<Self> {
        let tests = tests.map(emitted_tests).transpose()?.unwrap_or_default();
        let entries = store.entries()?;
        let mut duplicates: HashMap<String, Vec<String>> = HashMap::new();
        for Entry { finding, duplicate_of, .. } in &entries {
            if let Some(kept) = duplicate_of {
                duplicates.entry(kept.clone()).or_default().push(finding.id.clone());
            }
        }
        let record = |entry: Entry| {
            Ok(Record {
                news: News::of(&entry, &since),
                sightings: store.sightings(&entry.finding.signature)?,
                history: store.history(&entry.finding.signature)?,
                duplicates: duplicates.remove(&entry.finding.id).unwrap_or_default(),
                test: tests.get(&entry.finding.id).cloned(),
                entry,
            })
        };
        let records = entries.into_iter().map(record).collect::<Result<_>>()?;
        let mut chips = store.covered_chips()?;
        chips.sort_by_cached_key(|chip| chip_order(chip));
        let tables = tables(store, &chips)?;
        let emitted = chips
            .iter()
            .map(|chip| Ok((chip.clone(), emitted(store, chip)?)))
            .collect::<Result<_>>()?;
        let coverage = chips.into_iter().zip(tables).collect();
        Ok(Snapshot { since, records, runs: store.runs()?, coverage, emitted })
    }

    pub fn with(&self, news: News) -> impl Iterator<Item = &Record> {
        self.records.iter().filter(move |record| record.news == Some(news))
    }

    pub fn open(&self) -> impl Iterator<Item = &Record> {
        self.records.iter().filter(|record| record.entry.finding.state.is_open())
    }

    /// The open findings, in the order of rank.
    pub(crate) fn open_entries(&self) -> Vec<Entry> {
        self.open().map(|record| record.entry.clone()).collect()
    }

    /// Such as `3 new, 1 fixed`.
    pub(crate) fn headline(&self) -> String {
        let counts = [News::New, News::Regressed, News::Fixed].into_iter().filter_map(|news| {
            let count = self.with(news).count();
            (count > 0).then(|| format!("{} {news}", crate::grouped(count)))
        });
        counts.reduce(|a, b| format!("{a}, {b}")).unwrap_or_else(|| "Nothing new".into())
    }

    /// What the news is counted from, and what was done since. A night on which nothing was
    /// checked must not look like one on which nothing was found.
    pub(crate) fn effort(&self) -> String {
        if self.runs.is_empty() {
            return "The database holds no run.".into();
        }
        let runs: Vec<&Run> = self.runs.iter().filter(|run| run.started_at >= self.since).collect();
        let checked = crate::grouped(runs.iter().map(|run| run.checked).sum::<u64>());
        let work = match runs.len() {
            0 => "no run".into(),
            1 => format!("{checked} cases checked in one run"),
            count => format!("{checked} cases checked in {count} runs"),
        };
        let unfinished = runs.iter().filter(|run| run.seed.is_some() && run.seconds.is_none());
        let warning = match unfinished.count() {
            0 => String::new(),
            count => format!(" Killed or still going: {count}."),
        };
        format!("Since {}: {work}.{warning}", crate::minute(&self.since))
    }
}

/// By generation, and those without a table last.
pub fn chip_order(chip: &str) -> (u8, String) {
    (Chip::named(chip).map_or(u8::MAX, |chip| chip.generation), chip.into())
}
