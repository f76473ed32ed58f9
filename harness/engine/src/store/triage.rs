//! What people and replays say of findings. It is kept as a history, of which the latest value of
//! each field holds, so that two databases can be merged without losing either's triage.

use rusqlite::{Connection, OptionalExtension, params};
use serde::Serialize;

use super::{Store, keyword};
use crate::Result;
use crate::examiner::Place;
use crate::finding::{Finding, State};

crate::keyword_enum! {
    pub enum Field { State, Note, Link, DuplicateOf, Signature }

    pub enum Cause { Triage, Replay, Run, Suppression }
}

#[derive(Clone, Debug)]
pub enum Change {
    State(State),
    Note(String),
    Link(String),
    /// The other's signature, or nothing to stand alone again.
    DuplicateOf(Option<String>),
    /// The signature that it had before it was signed anew.
    FormerSignature(String),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Event {
    pub at: String,
    pub field: Field,
    pub value: String,
    pub cause: Cause,
    /// Empty for a change by hand.
    pub llvm: String,
}

impl Store {
    /// Applies changes to the findings with these signatures, all or nothing.
    pub fn change(&mut self, changes: &[(&str, Change)], cause: Cause, llvm: &str) -> Result<()> {
        self.write(|db| {
            changes
                .iter()
                .try_for_each(|(signature, change)| apply(db, signature, change, cause, llvm))
        })
    }

    /// The oldest first.
    pub fn history(&self, signature: &str) -> Result<Vec<Event>> {
        let sql = "SELECT datetime(at / 1000.0, 'unixepoch', 'subsec'), field, value, cause, llvm
            FROM history WHERE signature = ? ORDER BY at, field, value";
        self.rows(sql, [signature], |row| {
            Ok(Event {
                at: row.get(0)?,
                field: keyword(row, 1)?,
                value: row.get(2)?,
                cause: keyword(row, 3)?,
                llvm: row.get(4)?,
            })
        })
    }

    /// Stores a finding, and hands it the triage, hits and sightings of its old signature.
    pub(crate) fn save_signed_anew(
        &mut self,
        place: &Place,
        old: &str,
        finding: &Finding,
    ) -> Result<()> {
        let (new, llvm) = (finding.signature.as_str(), &place.build.version);
        let statements = [
            "INSERT INTO hits SELECT ?2, run, count FROM hits WHERE signature = ?1
                ON CONFLICT DO UPDATE SET count = count + excluded.count",
            "INSERT INTO sightings SELECT ?2, target, mattr, build, is_affected
                FROM sightings WHERE signature = ?1
                ON CONFLICT DO UPDATE SET is_affected = is_affected | excluded.is_affected",
            "UPDATE OR REPLACE history SET signature = ?2 WHERE signature = ?1",
            "UPDATE OR REPLACE history SET value = ?2 WHERE field = 'duplicate-of' AND value = ?1",
            "UPDATE findings SET first_run = (
                SELECT id FROM runs JOIN findings ON id = first_run
                WHERE signature IN (?1, ?2) ORDER BY started_at, key
            ) WHERE signature = ?2",
        ];
        self.save_then(place, finding, |db, _, _| {
            if old == new {
                return Ok(());
            }
            statements.iter().try_for_each(|sql| db.execute(sql, [old, new]).map(drop))?;
            for table in ["hits", "sightings", "findings"] {
                db.execute(&format!("DELETE FROM {table} WHERE signature = ?"), [old])?;
            }
            // Two that were merged by hand may now be one.
            db.execute(
                "DELETE FROM history WHERE field = 'duplicate-of' AND value = signature",
                [],
            )?;
            db.execute(&format!("{FOLLOW_HISTORY} WHERE duplicate_of = ?"), [old])?;
            apply(db, new, &Change::FormerSignature(old.into()), Cause::Replay, llvm)
        })
    }
}

/// Gives findings the latest values of their history.
pub(super) const FOLLOW_HISTORY: &str = "
    WITH latest AS NOT MATERIALIZED (SELECT * FROM history WHERE NOT EXISTS (
        SELECT * FROM history later
        WHERE (later.signature, later.field) = (history.signature, history.field)
            AND (later.at, later.value) > (history.at, history.value)
    ))
    UPDATE findings SET (state, note, link, duplicate_of) = (
        SELECT ifnull(max(value) FILTER (WHERE field = 'state'), 'new'),
            ifnull(max(value) FILTER (WHERE field = 'note'), ''),
            ifnull(max(value) FILTER (WHERE field = 'link'), ''),
            ifnull(max(value) FILTER (WHERE field = 'duplicate-of'), '')
        FROM latest WHERE signature = findings.signature
    )";

pub(super) fn apply(
    db: &Connection,
    signature: &str,
    change: &Change,
    cause: Cause,
    llvm: &str,
) -> rusqlite::Result<()> {
    let (field, value) = match change.clone() {
        Change::State(state) => (Field::State, state.to_string()),
        Change::Note(note) => (Field::Note, note),
        Change::Link(link) => (Field::Link, link),
        Change::DuplicateOf(other) => (Field::DuplicateOf, other.unwrap_or_default()),
        Change::FormerSignature(former) => (Field::Signature, former),
    };
    // A change comes after those before it, also where another machine's clock was ahead.
    let mut insert = db.prepare_cached(
        "INSERT INTO history SELECT ?1, ?2,
            max(CAST(unixepoch('subsec') * 1000 AS INTEGER), ifnull(max(at) + 1, 0)), ?3, ?4, ?5
        FROM history WHERE signature = ?1 AND field = ?2",
    )?;
    insert.execute(params![signature, field.to_string(), value, cause.to_string(), llvm])?;
    db.prepare_cached(&format!("{FOLLOW_HISTORY} WHERE signature = ?"))?.execute([signature])?;
    Ok(())
}

/// Its cause and release.
pub(super) fn last_change_of_state(
    db: &Connection,
    signature: &str,
) -> rusqlite::Result<Option<(Cause, String)>> {
    let mut query = db.prepare_cached(
        "SELECT cause, llvm FROM history WHERE signature = ? AND field = 'state'
        ORDER BY at DESC, value DESC LIMIT 1",
    )?;
    query.query_one([signature], |row| Ok((keyword(row, 0)?, row.get(1)?))).optional()
}
