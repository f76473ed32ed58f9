//! The findings database. All of wavediff's SQL is here.

use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use rusqlite::types::Type;
use rusqlite::{Connection, OptionalExtension, Row, Transaction, TransactionBehavior, params};
use rusqlite_migration::{M, Migrations};
use rustc_hash::FxHashMap;
use wavediff_llvm::Build;

use crate::examiner::{Place, Report, Unit};
use crate::finding::{Finding, SIGNATURE_VERSION, Sighting};
use crate::lanes::mc::coverage::{Coverage, Points, form_key};
use crate::survey::Trial;
use crate::{Error, Result};

/// A released migration is never edited. A change of format adds one.
const MIGRATIONS: [M; 1] = [M::up(include_str!("001-initial.sql"))];
const APPLICATION_ID: i32 = 0x7776_6466;

const FINDINGS: &str =
    "SELECT signature, lane, kind, blame, evidence, severity, state, target, mattr,
        llvm, mode, input, details,
        (SELECT total(hits) FROM sightings WHERE signature = findings.signature)
    FROM findings";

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

    /// Findings belong to a run. A `check` is one without a seed.
    pub fn begin_run(&mut self, seed: Option<u64>) -> Result<()> {
        let insert = "INSERT INTO runs (seed) VALUES (?) RETURNING id";
        self.run =
            Some(self.write(|db| {
                db.query_one(insert, [seed.map(u64::cast_signed)], |row| row.get(0))
            })?);
        Ok(())
    }

    pub fn finish_run(&mut self) -> Result<()> {
        self.write(|db| {
            db.execute("UPDATE runs SET finished_at = datetime('now') WHERE id = ?", [self.run])
                .map(drop)
        })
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

    /// Says whether the finding is new. A known one keeps its state, and its reproducer unless this
    /// one has stronger evidence or is shorter.
    pub fn save(&mut self, place: &Place, finding: &Finding) -> Result<bool> {
        let build = self.build_key(&place.build)?;
        self.write(|db| {
            let known = db.query_one(&format!("{FINDINGS} WHERE signature = ?"), [&finding.signature], read_finding).optional()?;
            let merit = |f: &Finding| (f.evidence, f.severity, f.input.len(), f.input.clone(), f.target.clone());
            let f = known.as_ref().filter(|known| merit(known) <= merit(finding)).unwrap_or(finding);
            let details = serde_json::to_string(&f.details).expect("details are plain data");
            let words = [f.lane.to_string(), f.kind.to_string(), f.blame.to_string(), f.evidence.to_string(), f.severity.to_string(), f.state.to_string(), f.mode.to_string()];
            let [lane, kind, blame, evidence, severity, state, mode] = words;
            db.execute(
                "INSERT INTO findings VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15, ?15)
                 ON CONFLICT DO UPDATE SET lane = ?3, blame = ?5, evidence = ?6, severity = ?7, target = ?9,
                     mattr = ?10, llvm = ?11, mode = ?12, input = ?13, details = ?14, last_run = ?15",
                params![f.signature, SIGNATURE_VERSION, lane, kind, blame, evidence, severity, state, f.target, f.mattr, f.llvm, mode, f.input, details, self.run],
            )?;
            sight(db, place, &build, &finding.signature, true, 0)?;
            Ok(known.is_none())
        })
    }

    /// Counts a batch's hits and coverage, and marks its unit as done, all or nothing.
    pub fn record(&mut self, place: &Place, report: &Report, unit: Option<Unit>) -> Result<()> {
        let build = self.build_key(&place.build)?;
        let mut hits: FxHashMap<&str, i64> = FxHashMap::default();
        report.hits.iter().for_each(|(_, signature)| *hits.entry(signature).or_default() += 1);
        let mut newly_covered = Vec::new();
        for (&form, &points) in
            report.coverage.0.iter().filter(|_| wavediff_isa::Chip::named(&place.chip).is_some())
        {
            let before = self.covered.0.get(form).copied();
            let after = self.covered.0.entry(form).or_default();
            after.add(points);
            newly_covered.extend((before != Some(*after)).then_some((form, points)));
        }
        self.write(|db| {
            hits.iter().try_for_each(|(signature, hits)| sight(db, place, &build, signature, true, *hits))?;
            db.execute("UPDATE runs SET checked = checked + ? WHERE id = ?", params![report.checked as i64, self.run])?;
            if let Some(unit) = unit {
                let (seed, number, cases) = (unit.seed.cast_signed(), unit.number as i64, unit.cases as i64);
                db.execute(
                    "INSERT INTO units VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET cases = max(cases, excluded.cases)",
                    params![seed, place.chip, place.features, build, unit.lane.to_string(), number, cases],
                )?;
            }
            let mut cover = db.prepare_cached(
                "INSERT INTO coverage VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT DO UPDATE SET
                     operands_low = operands_low | ?3, operands_high = operands_high | ?4, modifiers = modifiers | ?5",
            )?;
            for (form, Points { operands, modifiers }) in newly_covered {
                let chip = form.isa.target.chip.name;
                cover.execute(params![chip, form_key(form), operands as i64, (operands >> 64) as i64, modifiers])?;
            }
            Ok(())
        })
    }

    pub fn is_done(&mut self, place: &Place, unit: Unit) -> Result<bool> {
        let build = self.build_key(&place.build)?;
        self.checked(self.connection.query_one(
            "SELECT count(*) FROM units WHERE (seed, target, mattr, build, lane, number) = (?, ?, ?, ?, ?, ?) AND cases >= ?",
            params![unit.seed.cast_signed(), place.chip, place.features, build, unit.lane.to_string(), unit.number as i64, unit.cases as i64],
            |row| row.get(0),
        ))
    }

    /// Notes where findings were tried, and whether each showed.
    pub fn record_trials(&mut self, trials: &[Trial]) -> Result<()> {
        let builds: Vec<String> =
            trials.iter().map(|trial| self.build_key(&trial.place.build)).collect::<Result<_>>()?;
        self.write(|db| {
            for (Trial { finding, place, shows }, build) in trials.iter().zip(&builds) {
                shows.map_or(Ok(()), |shows| {
                    sight(db, place, build, &finding.signature, shows, 0)
                })?;
            }
            Ok(())
        })
    }

    fn rows<T>(
        &self,
        sql: &str,
        values: impl rusqlite::Params,
        read: fn(&Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        self.checked(
            self.connection
                .prepare(sql)
                .and_then(|mut query| query.query_map(values, read)?.collect()),
        )
    }

    /// The worst first.
    pub fn findings(&self) -> Result<Vec<Finding>> {
        let mut findings = self.rows(FINDINGS, [], read_finding)?;
        findings.sort_by_cached_key(Finding::rank);
        Ok(findings)
    }

    pub fn sightings(&self, signature: &str) -> Result<Vec<Sighting>> {
        let sql = "SELECT target, mattr, version, max(is_affected) FROM sightings JOIN builds ON build = fingerprint
                   WHERE signature = ? GROUP BY target, mattr, version";
        self.rows(sql, [signature], |row| {
            Ok(Sighting {
                target: row.get(0)?,
                mattr: row.get(1)?,
                llvm: row.get(2)?,
                is_affected: row.get(3)?,
            })
        })
    }

    pub fn covered_chips(&self) -> Result<Vec<String>> {
        self.rows("SELECT DISTINCT target FROM coverage", [], |row| row.get(0))
    }

    pub fn coverage(&self, chip: &str) -> Result<FxHashMap<String, Points>> {
        let sql =
            "SELECT form, operands_low, operands_high, modifiers FROM coverage WHERE target = ?";
        let rows = self.rows(sql, [chip], |row| {
            let half = |index| row.get(index).map(|bits: i64| u128::from(bits.cast_unsigned()));
            Ok((
                row.get(0)?,
                Points { operands: half(1)? | half(2)? << 64, modifiers: row.get(3)? },
            ))
        })?;
        Ok(rows.into_iter().collect())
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

fn sight(
    db: &Connection,
    place: &Place,
    build: &str,
    signature: &str,
    shows: bool,
    hits: i64,
) -> rusqlite::Result<()> {
    let mut upsert = db.prepare_cached(
        "INSERT INTO sightings VALUES (?1, ?2, ?3, ?4, ?5, ?6)
         ON CONFLICT DO UPDATE SET is_affected = is_affected | ?5, hits = hits + ?6",
    )?;
    upsert.execute(params![signature, place.chip, place.features, build, shows, hits]).map(drop)
}

fn read_finding(row: &Row) -> rusqlite::Result<Finding> {
    fn unreadable(
        index: usize,
        error: impl std::error::Error + Send + Sync + 'static,
    ) -> rusqlite::Error {
        rusqlite::Error::FromSqlConversionFailure(index, Type::Text, error.into())
    }
    fn word<T: FromStr<Err = strum::ParseError>>(row: &Row, index: usize) -> rusqlite::Result<T> {
        row.get_ref(index)?.as_str()?.parse().map_err(|error| unreadable(index, error))
    }
    let signature: String = row.get(0)?;
    Ok(Finding {
        id: Finding::id_of(&signature),
        signature,
        lane: word(row, 1)?,
        kind: word(row, 2)?,
        blame: word(row, 3)?,
        evidence: word(row, 4)?,
        severity: word(row, 5)?,
        state: word(row, 6)?,
        target: row.get(7)?,
        mattr: row.get(8)?,
        llvm: row.get(9)?,
        mode: word(row, 10)?,
        input: row.get(11)?,
        details: serde_json::from_str(row.get_ref(12)?.as_str()?)
            .map_err(|error| unreadable(12, error))?,
        hits: row.get::<_, f64>(13)? as u64,
    })
}
