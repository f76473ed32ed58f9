//! The findings database. All of wavediff's SQL is in this module.

mod findings;
mod merge;
mod runs;
mod triage;

use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use rusqlite::types::Type;
use rusqlite::{Connection, Row, Transaction, TransactionBehavior, params};
use rusqlite_migration::{M, Migrations};
use rustc_hash::FxHashMap;
use wavediff_llvm::Build;

use crate::coverage::Coverage;
use crate::{Error, Result};
pub use findings::Entry;
pub use runs::Run;
pub use triage::{Cause, Change, Event, Field};

/// A released migration is never edited. A change of format adds one.
const MIGRATIONS: [M; 2] =
    [M::up(include_str!("001-initial.sql")), M::up(include_str!("002-triage-and-merging.sql"))];
const APPLICATION_ID: i32 = 0x7776_6466;

pub struct Store {
    connection: Connection,
    path: PathBuf,
    fingerprints: FxHashMap<PathBuf, String>,
    /// What this connection has written, so that a unit writes only what is new.
    covered: Coverage,
    run: Option<i64>,
}

impl Store {
    /// Creates the file and its folder if need be.
    pub fn create(path: &Path) -> Result<Store> {
        if let Some(folder) = path.parent() {
            std::fs::create_dir_all(folder).map_err(|e| Error::Io(folder.into(), e))?;
        }
        let connection = connect(path).map_err(|e| Error::Database(path.into(), e.to_string()))?;
        let (fingerprints, covered) = Default::default();
        Ok(Store { connection, path: path.into(), fingerprints, covered, run: None })
    }

    pub fn open(path: &Path) -> Result<Store> {
        if !path.exists() {
            return Err(Error::Database(
                path.into(),
                "there is none; `wavediff run` makes it".into(),
            ));
        }
        Store::create(path)
    }

    fn checked<T>(&self, result: rusqlite::Result<T>) -> Result<T> {
        result.map_err(|error| Error::Database(self.path.clone(), error.to_string()))
    }

    /// Takes the write lock at once, since SQLite does not wait to upgrade a read lock.
    fn write<T>(&self, work: impl FnOnce(&Transaction) -> rusqlite::Result<T>) -> Result<T> {
        self.checked(
            Transaction::new_unchecked(&self.connection, TransactionBehavior::Immediate).and_then(
                |transaction| {
                    let result = work(&transaction)?;
                    transaction.commit().map(|()| result)
                },
            ),
        )
    }

    fn build_key(&mut self, build: &Build) -> Result<String> {
        if let Some(known) = self.fingerprints.get(&build.llvm_mc) {
            return Ok(known.clone());
        }
        let fingerprint = build.fingerprint()?;
        let values = params![fingerprint, build.version, build.has_assertions];
        self.write(|db| db.execute("INSERT OR IGNORE INTO builds VALUES (?, ?, ?)", values))?;
        self.fingerprints.insert(build.llvm_mc.clone(), fingerprint.clone());
        Ok(fingerprint)
    }

    fn rows<T>(
        &self,
        sql: &str,
        values: impl rusqlite::Params,
        read: impl Fn(&Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        self.checked(
            self.connection
                .prepare_cached(sql)
                .and_then(|mut query| query.query_map(values, read)?.collect()),
        )
    }
}

/// Changes nothing in a file that is not ours or that a later release wrote.
fn connect(path: &Path) -> std::result::Result<Connection, Box<dyn std::error::Error>> {
    let mut connection = Connection::open(path)?;
    connection.busy_timeout(Duration::from_secs(60))?;
    let version = |connection: &Connection| -> rusqlite::Result<(i32, u32, u32)> {
        let sql = "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
                   FROM pragma_application_id, pragma_user_version";
        connection.query_one(sql, [], |row| row.try_into())
    };
    let latest = MIGRATIONS.len() as u32;
    match version(&connection)? {
        (_, found, _) if found > latest => {
            return Err(format!(
                "a newer wavediff wrote it (format {found}; this one reads up to {latest})"
            )
            .into());
        }
        (APPLICATION_ID, found, _) if found == latest => {}
        (APPLICATION_ID, ..) | (0, 0, 0) => {
            let migrated = Migrations::from_slice(&MIGRATIONS).to_latest(&mut connection);
            // Another run may have got there first.
            if version(&connection)?.1 != latest {
                migrated?;
            }
        }
        _ => return Err("it is not a wavediff database".into()),
    }
    connection.pragma_update(None, "foreign_keys", true)?;
    Ok(connection)
}

fn unreadable(
    index: usize,
    error: impl std::error::Error + Send + Sync + 'static,
) -> rusqlite::Error {
    rusqlite::Error::FromSqlConversionFailure(index, Type::Text, error.into())
}

fn keyword<T: FromStr<Err = strum::ParseError>>(row: &Row, index: usize) -> rusqlite::Result<T> {
    row.get_ref(index)?.as_str()?.parse().map_err(|error| unreadable(index, error))
}
