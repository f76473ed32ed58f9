//! What people and replays say of findings. It is kept as a history, of which the latest value of
//! each field holds, so that two databases can be merged without losing either's triage.

use rusqlite::{Connection, OptionalExtension, params};
use serde::Serialize;
use wavediff_core::{Result, State, release_order};

use super::sightings::newest_affected;
use super::{Store, keyword};

wavediff_core::keyword_enum! {
    pub enum Field { State, Note, Link, DuplicateOf, JoinedTo, Signature }

    pub enum ChangedBy { Triage, Replay, Run, Suppression }
}

#[derive(Clone, Debug)]
pub enum Change {
    State(State),
    Note(String),
    Link(String),
    /// The other's signature, or nothing to stand alone again.
    DuplicateOf(Option<String>),
    /// The signature of a finding with the same cause, or its own to have a cause to itself.
    JoinedTo(String),
    /// The signature that it had before it was signed anew.
    FormerSignature(String),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Event {
    pub at: String,
    pub field: Field,
    pub value: String,
    pub cause: ChangedBy,
    /// Empty for a change by hand.
    pub llvm: String,
}

impl Store {
    /// Applies changes to the findings with these signatures, all or nothing. Each comes with the
    /// release that it rests on, which is empty for a change by hand.
    pub fn change(&mut self, changes: &[(&str, Change, &str)], by: ChangedBy) -> Result<()> {
        self.write(|db| {
            changes
                .iter()
                .try_for_each(|(signature, change, llvm)| apply(db, signature, change, by, llvm))
        })
    }

    /// Whether what a release shows may change a finding's state. It may not if the finding is known
    /// from a later release, or was fixed in one.
    pub fn is_current(&self, signature: &str, llvm: &str) -> Result<bool> {
        self.checked(is_current(&self.connection, signature, llvm))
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
}

/// The changes of a finding's state, the one that holds first. A suppression, or its lapse, yields
/// to any other state than `new` that a person or a replay has set, whichever came later.
macro_rules! changes_of_state {
    () => {
        "
    FROM history WHERE signature = findings.signature AND field = 'state' AND (
        NOT (cause = 'suppression' OR (cause, value) = ('run', 'new')) OR 'new' = ifnull((
            SELECT value FROM history WHERE signature = findings.signature AND field = 'state'
                AND NOT (cause = 'suppression' OR (cause, value) = ('run', 'new'))
            ORDER BY at DESC, value DESC
        ), 'new')
    ) ORDER BY at DESC, value DESC"
    };
}

/// Gives findings the values of their history.
pub(super) const FOLLOW_HISTORY: &str = concat!("
    UPDATE findings SET (state, note, link, duplicate_of, joined_to) = (
        SELECT
            ifnull((SELECT value", changes_of_state!(), "), 'new'),
            ifnull((SELECT value FROM history WHERE signature = findings.signature AND field = 'note'
                ORDER BY at DESC, value DESC), ''),
            ifnull((SELECT value FROM history WHERE signature = findings.signature AND field = 'link'
                ORDER BY at DESC, value DESC), ''),
            ifnull((SELECT value FROM history WHERE signature = findings.signature AND field = 'duplicate-of'
                ORDER BY at DESC, value DESC), ''),
            ifnull((SELECT value FROM history WHERE signature = findings.signature AND field = 'joined-to'
                ORDER BY at DESC, value DESC), '')
    )");

pub(super) fn apply(
    db: &Connection,
    signature: &str,
    change: &Change,
    cause: ChangedBy,
    llvm: &str,
) -> rusqlite::Result<()> {
    let (field, value) = match change.clone() {
        Change::State(state) => (Field::State, state.to_string()),
        Change::Note(note) => (Field::Note, note),
        Change::Link(link) => (Field::Link, link),
        Change::DuplicateOf(other) => (Field::DuplicateOf, other.unwrap_or_default()),
        Change::JoinedTo(other) => (Field::JoinedTo, other),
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
) -> rusqlite::Result<Option<(ChangedBy, String)>> {
    let mut query = db.prepare_cached(concat!(
        "SELECT cause, llvm FROM (SELECT (SELECT cause",
        changes_of_state!(),
        ") AS cause, (SELECT llvm",
        changes_of_state!(),
        ") AS llvm
        FROM findings WHERE signature = ?) WHERE cause IS NOT NULL"
    ))?;
    query.query_one([signature], |row| Ok((keyword(row, 0)?, row.get(1)?))).optional()
}

pub(super) fn is_current(db: &Connection, signature: &str, llvm: &str) -> rusqlite::Result<bool> {
    let replayed_on = match last_change_of_state(db, signature)? {
        Some((ChangedBy::Replay, release)) => release_order(&release),
        _ => Vec::new(),
    };
    Ok(release_order(llvm) >= newest_affected(db, signature)?.max(replayed_on))
}
