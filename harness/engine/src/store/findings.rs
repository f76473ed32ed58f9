//! Findings, and where each was seen.

use rusqlite::{Connection, OptionalExtension, Row, params};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;

use super::triage::{self, Cause, Change};
use super::{Store, keyword, unreadable};
use crate::Result;
use crate::examiner::Place;
use crate::finding::{Finding, SIGNATURE_VERSION, Sighting, State};
use crate::release_order;
use crate::survey::Trial;

const ENTRIES: &str = "
    SELECT signature, lane, kind, blame, evidence, severity, state, target, mattr, llvm, mode, input,
        details, (SELECT ifnull(sum(count), 0) FROM hits WHERE signature = findings.signature),
        note, link, duplicate_of, first.started_at, last.started_at, signature_version,
        (SELECT datetime(max(at) / 1000.0, 'unixepoch', 'subsec') FROM history
            WHERE signature = findings.signature AND field = 'state')
    FROM findings JOIN runs first ON first.id = first_run JOIN runs last ON last.id = last_run";

/// A stored finding with its triage. Times are as in [`super::Run`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Entry {
    #[serde(flatten)]
    pub finding: Finding,
    pub note: String,
    pub link: String,
    /// The id of the finding that stands for this one, and counts its hits too.
    pub duplicate_of: Option<String>,
    /// When the first and the last run that met it began.
    pub first_seen: String,
    pub last_seen: String,
    pub state_changed: Option<String>,
    #[serde(skip)]
    pub signature_version: u32,
}

impl Entry {
    /// Whether it was first met, or came back, at or after the time.
    pub fn is_new_since(&self, time: &str) -> bool {
        self.first_seen.as_str() >= time || self.became(State::Regressed, time)
    }

    pub fn became(&self, state: State, since: &str) -> bool {
        self.finding.state == state && self.state_changed.as_deref().is_some_and(|at| at >= since)
    }
}

impl Store {
    /// Says whether the finding is new, has come back after a fix, or is no longer suppressed.
    /// A known one keeps its reproducer, unless this one has stronger evidence or is shorter.
    pub fn save(&mut self, place: &Place, finding: &Finding) -> Result<bool> {
        self.save_then(place, finding, |db, known, is_new_build| {
            let Some(state) = known else { return Ok(true) };
            let llvm = &place.build.version;
            let last = triage::last_change_of_state(db, &finding.signature)?;
            let next = match (state, last) {
                (State::Ignored, Some((Cause::Suppression, _))) => State::New,
                (State::Fixed, Some((Cause::Triage, _))) if is_new_build => State::Regressed,
                (State::Fixed, Some((Cause::Replay, fixed_in)))
                    if release_order(llvm) >= release_order(&fixed_in) =>
                {
                    State::Regressed
                }
                _ => return Ok(false),
            };
            triage::apply(db, &finding.signature, &Change::State(next), Cause::Run, llvm)?;
            Ok(true)
        })
    }

    /// Stores it as ignored, unless someone has triaged it.
    pub fn save_suppressed(&mut self, place: &Place, finding: &Finding) -> Result<()> {
        self.save_then(place, finding, |db, known, _| {
            let (ignore, llvm) = (Change::State(State::Ignored), &place.build.version);
            match known {
                None | Some(State::New) => {
                    triage::apply(db, &finding.signature, &ignore, Cause::Suppression, llvm)
                }
                Some(_) => Ok(()),
            }
        })
    }

    /// `then` gets the state that it had, and whether it was not yet seen under this build.
    pub(super) fn save_then<T>(
        &mut self,
        place: &Place,
        finding: &Finding,
        then: impl FnOnce(&Connection, Option<State>, bool) -> rusqlite::Result<T>,
    ) -> Result<T> {
        let build = self.build_key(&place.build)?;
        self.write(|db| {
            let known = keep_better(db, finding, SIGNATURE_VERSION, [self.run; 2])?;
            let sql = "SELECT count(*) = 0 FROM sightings
                WHERE signature = ? AND build = ? AND is_affected";
            let is_new_build = db.query_one(sql, [&finding.signature, &build], |row| row.get(0))?;
            sight(db, place, &build, &finding.signature, true)?;
            then(db, known, is_new_build)
        })
    }

    /// Notes where findings were tried, and whether each showed.
    pub fn record_trials(&mut self, trials: &[Trial]) -> Result<()> {
        let builds = trials.iter().map(|trial| self.build_key(&trial.place.build));
        let builds: Vec<String> = builds.collect::<Result<_>>()?;
        self.write(|db| {
            for (Trial { finding, place, shows }, build) in trials.iter().zip(&builds) {
                shows.map_or(Ok(()), |shows| sight(db, place, build, &finding.signature, shows))?;
            }
            Ok(())
        })
    }

    /// The worst first.
    pub fn entries(&self) -> Result<Vec<Entry>> {
        let mut entries = self.unsorted_entries()?;
        let mut lent: FxHashMap<String, u64> = FxHashMap::default();
        for entry in &entries {
            if let Some(id) = &entry.duplicate_of {
                *lent.entry(id.clone()).or_default() += entry.finding.hits;
            }
        }
        for Entry { finding, .. } in &mut entries {
            finding.hits += lent.get(&finding.id).unwrap_or(&0);
        }
        entries.sort_by_cached_key(|entry| entry.finding.rank());
        Ok(entries)
    }

    pub(super) fn unsorted_entries(&self) -> Result<Vec<Entry>> {
        self.rows(ENTRIES, [], read_entry)
    }

    /// The worst first.
    pub fn findings(&self) -> Result<Vec<Finding>> {
        Ok(self.entries()?.into_iter().map(|entry| entry.finding).collect())
    }

    pub fn sightings(&self, signature: &str) -> Result<Vec<Sighting>> {
        let sql = "SELECT target, mattr, version, max(is_affected)
            FROM sightings JOIN builds ON build = fingerprint
            WHERE signature = ? GROUP BY target, mattr, version";
        self.rows(sql, [signature], |row| {
            let (target, mattr, llvm, is_affected) = row.try_into()?;
            Ok(Sighting { target, mattr, llvm, is_affected })
        })
    }

    /// The signatures that were seen at a place for whose chip and version `is_meant` holds.
    pub fn seen_where(&self, is_meant: impl Fn(&str, &str) -> bool) -> Result<FxHashSet<String>> {
        let sql = "SELECT signature, target, version
            FROM sightings JOIN builds ON build = fingerprint WHERE is_affected";
        let seen = self.rows(sql, [], |row| {
            let is_meant = is_meant(row.get_ref(1)?.as_str()?, row.get_ref(2)?.as_str()?);
            is_meant.then(|| row.get(0)).transpose()
        })?;
        Ok(seen.into_iter().flatten().collect())
    }

    /// Whether the build that a finding comes from has assertions.
    pub fn has_assertions(&self, finding: &Finding) -> Result<bool> {
        let sql = "SELECT ifnull(min(has_assertions), 0)
            FROM sightings JOIN builds ON build = fingerprint
            WHERE signature = ? AND version = ? AND is_affected";
        let values = [&finding.signature, &finding.llvm];
        self.checked(self.connection.query_one(sql, values, |row| row.get(0)))
    }
}

/// Adds a finding that the given first and last run met, and gives the state that it had.
pub(super) fn keep_better(
    db: &Connection,
    finding: &Finding,
    signature_version: u32,
    [first_run, last_run]: [Option<i64>; 2],
) -> rusqlite::Result<Option<State>> {
    let mut query = db.prepare_cached(&format!("{ENTRIES} WHERE signature = ?"))?;
    let known = query.query_one([&finding.signature], read_entry).optional()?;
    let known = known.map(|entry| entry.finding);
    let details = |f: &Finding| serde_json::to_string(&f.details).expect("details are plain data");
    // The order is total, so that merging does not depend on which database comes first.
    let merit = |f: &Finding| {
        let place = (f.target.clone(), f.mattr.clone(), std::cmp::Reverse(release_order(&f.llvm)));
        (f.evidence, f.severity, f.input.len(), f.input.clone(), place, f.lane, details(f))
    };
    let f = known.as_ref().filter(|known| merit(known) <= merit(finding)).unwrap_or(finding);
    let mut upsert = db.prepare_cached(
        "INSERT INTO findings (signature, signature_version, lane, kind, blame, evidence, severity,
            state, target, mattr, llvm, mode, input, details, first_run, last_run)
        VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, 'new', ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15)
        ON CONFLICT DO UPDATE SET signature_version = max(signature_version, ?2), lane = ?3,
            blame = ?5, evidence = ?6, severity = ?7, target = ?8, mattr = ?9, llvm = ?10,
            mode = ?11, input = ?12, details = ?13,
            first_run = (SELECT id FROM runs WHERE id IN (first_run, ?14) ORDER BY started_at, key),
            last_run = (
                SELECT id FROM runs WHERE id IN (last_run, ?15) ORDER BY started_at DESC, key
            )",
    )?;
    upsert.execute(params![
        f.signature,
        signature_version,
        f.lane.to_string(),
        f.kind.to_string(),
        f.blame.to_string(),
        f.evidence.to_string(),
        f.severity.to_string(),
        f.target,
        f.mattr,
        f.llvm,
        f.mode.to_string(),
        f.input,
        details(f),
        first_run,
        last_run,
    ])?;
    Ok(known.map(|known| known.state))
}

pub(super) fn sight(
    db: &Connection,
    place: &Place,
    build: &str,
    signature: &str,
    shows: bool,
) -> rusqlite::Result<()> {
    let mut upsert = db.prepare_cached(
        "INSERT INTO sightings VALUES (?1, ?2, ?3, ?4, ?5)
        ON CONFLICT DO UPDATE SET is_affected = is_affected | ?5",
    )?;
    upsert.execute(params![signature, place.chip, place.features, build, shows]).map(drop)
}

fn read_entry(row: &Row) -> rusqlite::Result<Entry> {
    let signature: String = row.get(0)?;
    let details = serde_json::from_str(row.get_ref(12)?.as_str()?);
    let finding = Finding {
        id: Finding::id_of(&signature),
        signature,
        lane: keyword(row, 1)?,
        kind: keyword(row, 2)?,
        blame: keyword(row, 3)?,
        evidence: keyword(row, 4)?,
        severity: keyword(row, 5)?,
        state: keyword(row, 6)?,
        target: row.get(7)?,
        mattr: row.get(8)?,
        llvm: row.get(9)?,
        mode: keyword(row, 10)?,
        input: row.get(11)?,
        details: details.map_err(|error| unreadable(12, error))?,
        hits: row.get(13).map(i64::cast_unsigned)?,
    };
    let duplicate_of = row.get_ref(16)?.as_str()?;
    Ok(Entry {
        finding,
        note: row.get(14)?,
        link: row.get(15)?,
        duplicate_of: (!duplicate_of.is_empty()).then(|| Finding::id_of(duplicate_of)),
        first_seen: row.get(17)?,
        last_seen: row.get(18)?,
        signature_version: row.get(19)?,
        state_changed: row.get(20)?,
    })
}
