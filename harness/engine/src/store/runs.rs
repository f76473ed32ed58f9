//! Runs, with the units that they have done, the hits and the coverage.

use rusqlite::params;
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::Store;
use super::findings::sight;
use crate::Result;
use crate::coverage::{Points, form_key};
use crate::examiner::{Place, Report, Unit};

/// Times are in UTC, as `2027-01-31 23:59:59.000`, and sort as text.
#[derive(Clone, Debug, Serialize)]
pub struct Run {
    pub started_at: String,
    /// Nothing if it was killed, or still goes on.
    pub seconds: Option<f64>,
    /// Only `wavediff run` has one.
    pub seed: Option<u64>,
    pub checked: u64,
    /// The findings that it met, and those that it was the first to meet.
    pub findings: u64,
    pub new: u64,
}

impl Store {
    /// Findings belong to a run. A `check` is one without a seed.
    pub fn begin_run(&mut self, seed: Option<u64>) -> Result<()> {
        self.begin_shard(seed, (0, 1))
    }

    pub(crate) fn begin_shard(
        &mut self,
        seed: Option<u64>,
        (shard, shards): (u64, u64),
    ) -> Result<()> {
        let insert = "INSERT INTO runs (key, started_at, seed, shard, shards)
            VALUES (hex(randomblob(16)), datetime('now', 'subsec'), ?, ?, ?) RETURNING id";
        let values = params![seed.map(u64::cast_signed), shard as i64, shards as i64];
        self.run = Some(self.write(|db| db.query_one(insert, values, |row| row.get(0)))?);
        Ok(())
    }

    pub fn finish_run(&mut self) -> Result<()> {
        let update = "UPDATE runs SET finished_at = datetime('now', 'subsec') WHERE id = ?";
        self.write(|db| db.execute(update, [self.run]).map(drop))
    }

    /// The oldest first.
    pub fn runs(&self) -> Result<Vec<Run>> {
        let sql =
            "SELECT started_at, unixepoch(finished_at, 'subsec') - unixepoch(started_at, 'subsec'),
                seed, checked, ifnull(met, 0), ifnull(new, 0)
            FROM runs
            LEFT JOIN (SELECT run AS id, count(*) AS met FROM hits GROUP BY run) USING (id)
            LEFT JOIN (SELECT first_run AS id, count(*) AS new FROM findings GROUP BY first_run)
                USING (id)
            ORDER BY started_at, key";
        self.rows(sql, [], |row| {
            let count = |index| row.get(index).map(i64::cast_unsigned);
            Ok(Run {
                started_at: row.get(0)?,
                seconds: row.get(1)?,
                seed: row.get::<_, Option<i64>>(2)?.map(i64::cast_unsigned),
                checked: count(3)?,
                findings: count(4)?,
                new: count(5)?,
            })
        })
    }

    /// When the last campaign began. Its shards count as one. Without any, it is the last `check`.
    pub fn start_of_last_run(&self) -> Result<String> {
        let sql = "WITH last AS (SELECT * FROM runs ORDER BY seed IS NULL, started_at DESC LIMIT 1)
            SELECT ifnull(min(start), '') FROM (
                SELECT max(runs.started_at) AS start FROM runs, last
                WHERE runs.seed IS last.seed AND runs.shards = last.shards GROUP BY runs.shard
            )";
        self.checked(self.connection.query_one(sql, [], |row| row.get(0)))
    }

    /// Counts a batch's hits and coverage, and marks its unit as done, all or nothing.
    pub fn record(&mut self, place: &Place, report: &Report, unit: Option<Unit>) -> Result<()> {
        let build = self.build_key(&place.build)?;
        let mut hits: FxHashMap<&str, i64> = FxHashMap::default();
        report.hits.iter().for_each(|(_, signature)| *hits.entry(signature).or_default() += 1);
        let mut newly_covered = Vec::new();
        let has_table = wavediff_isa::Chip::named(&place.chip).is_some();
        for (&form, &points) in report.coverage.0.iter().filter(|_| has_table) {
            let before = self.covered.0.get(form).copied();
            let after = self.covered.0.entry(form).or_default();
            after.add(points);
            newly_covered.extend((before != Some(*after)).then_some((form, points)));
        }
        self.write(|db| {
            let mut count = db.prepare_cached(
                "INSERT INTO hits VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET count = count + ?3",
            )?;
            for (signature, hits) in hits {
                count.execute(params![signature, self.run, hits])?;
                sight(db, place, &build, signature, true)?;
            }
            let add = "UPDATE runs SET checked = checked + ? WHERE id = ?";
            db.execute(add, params![report.checked as i64, self.run])?;
            if let Some(unit) = unit {
                let insert = "INSERT INTO units VALUES (?, ?, ?, ?, ?, ?, ?)
                    ON CONFLICT DO UPDATE SET cases = max(cases, excluded.cases)";
                db.execute(insert, unit_row(place, &build, unit))?;
            }
            let mut cover = db.prepare_cached(&format!(
                "INSERT INTO coverage VALUES (?, ?, ?, ?, ?) {ADD_COVERAGE}"
            ))?;
            for (form, Points { operands, modifiers }) in newly_covered {
                let (low, high) = (operands as i64, (operands >> 64) as i64);
                cover.execute((form.isa.target.chip.name, form_key(form), low, high, modifiers))?;
            }
            Ok(())
        })
    }

    pub fn is_done(&mut self, place: &Place, unit: Unit) -> Result<bool> {
        let build = self.build_key(&place.build)?;
        let sql = "SELECT count(*) FROM units
            WHERE (seed, target, mattr, build, lane, number) = (?, ?, ?, ?, ?, ?) AND cases >= ?";
        self.checked(
            self.connection.query_one(sql, unit_row(place, &build, unit), |row| row.get(0)),
        )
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

pub(super) const ADD_COVERAGE: &str = "ON CONFLICT DO UPDATE SET
    operands_low = operands_low | excluded.operands_low,
    operands_high = operands_high | excluded.operands_high,
    modifiers = modifiers | excluded.modifiers";

fn unit_row(place: &Place, build: &str, unit: Unit) -> impl rusqlite::Params {
    let Unit { seed, lane, number, cases } = unit;
    let (seed, number, cases) = (seed.cast_signed(), number as i64, cases as i64);
    (seed, &place.chip, &place.features, build, lane.to_string(), number, cases)
}
