//! Runs, with the units that they have done, the hits and the coverage.

use rusqlite::params;
use rustc_hash::FxHashMap;
use serde::Serialize;
use wavediff_core::{Counts, CoverageBits, Report, Result, Sample, TargetBuild, Unit};
use wavediff_isa::Chip;

use super::Store;
use super::sightings::sight;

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

/// A unit with all that tells it from others on its chip.
#[derive(Clone, Copy)]
pub struct UnitKey<'a> {
    pub lane: &'a str,
    pub steering: &'a str,
    pub unit: Unit,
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

    /// It is not complete if some of its work was not done.
    pub fn finish_run(&mut self, is_complete: bool) -> Result<()> {
        let update =
            "UPDATE runs SET finished_at = datetime('now', 'subsec'), is_complete = ? WHERE id = ?";
        self.write(|db| db.execute(update, params![is_complete, self.run]).map(drop))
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
    pub fn record(
        &mut self,
        target: &TargetBuild,
        report: &Report,
        unit: Option<UnitKey>,
    ) -> Result<()> {
        let build = self.build_key(&target.build)?;
        let mut hits: FxHashMap<&str, i64> = FxHashMap::default();
        report.hits.iter().for_each(|hit| *hits.entry(&hit.finding.signature).or_default() += 1);
        let mut newly_covered = Vec::new();
        let chip = Chip::named(&target.chip).map_or("", |chip| chip.name);
        for (key, bits) in &report.counts.coverage {
            let key = (chip, key.clone());
            let before = self.covered.get(&key).copied();
            let after = std::array::from_fn(|word| before.unwrap_or_default()[word] | bits[word]);
            if before != Some(after) {
                self.covered.insert(key.clone(), after);
                newly_covered.push((key, after));
            }
        }
        self.write(|db| {
            let mut count = db.prepare_cached(
                "INSERT INTO hits VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET count = count + ?3",
            )?;
            for (signature, hits) in hits {
                count.execute(params![signature, self.run, hits])?;
                sight(db, target, &build, signature, true)?;
            }
            let add = "UPDATE runs SET checked = checked + ? WHERE id = ?";
            db.execute(add, params![report.checked as i64, self.run])?;
            if let Some(unit) = unit {
                let insert = "INSERT INTO units VALUES (?, ?, ?, ?, ?, ?, ?, ?)
                    ON CONFLICT DO UPDATE SET cases = max(cases, excluded.cases)";
                db.execute(insert, unit_row(target, &build, unit))?;
            }
            let mut cover = db.prepare_cached(&format!(
                "INSERT INTO coverage VALUES (?, ?, ?, ?, ?) {ADD_COVERAGE}"
            ))?;
            for ((chip, key), bits) in newly_covered {
                let [first, second, third] = bits.map(u64::cast_signed);
                cover.execute((chip, key, first, second, third))?;
            }
            Ok(())
        })
    }

    /// The lines of the samples that cover something that neither the store nor an earlier one does.
    pub fn novel(&self, target: &TargetBuild, samples: &[Sample]) -> Result<Vec<String>> {
        let (Some(chip), [_, ..]) = (Chip::named(&target.chip), samples) else {
            return Ok(Vec::new());
        };
        let mut known = Counts { coverage: self.coverage(chip.name)?, ..Counts::default() };
        let is_novel = |sample: &&Sample| {
            sample.coverage.iter().filter(|(key, bits)| known.cover(key.clone(), *bits)).count() > 0
        };
        Ok(samples.iter().filter(is_novel).map(|sample| sample.line.clone()).collect())
    }

    pub fn is_done(&mut self, target: &TargetBuild, unit: UnitKey) -> Result<bool> {
        let build = self.build_key(&target.build)?;
        let sql = "SELECT count(*) FROM units
            WHERE (seed, target, mattr, build, lane, steering, number) = (?, ?, ?, ?, ?, ?, ?) AND cases >= ?";
        self.checked(
            self.connection.query_one(sql, unit_row(target, &build, unit), |row| row.get(0)),
        )
    }

    pub fn covered_chips(&self) -> Result<Vec<String>> {
        self.rows("SELECT DISTINCT target FROM coverage", [], |row| row.get(0))
    }

    pub fn coverage(&self, chip: &str) -> Result<FxHashMap<String, CoverageBits>> {
        let sql =
            "SELECT form, operands_low, operands_high, modifiers FROM coverage WHERE target = ?";
        let rows = self.rows(sql, [chip], |row| {
            let word = |index| row.get(index).map(i64::cast_unsigned);
            Ok((row.get(0)?, [word(1)?, word(2)?, word(3)?]))
        })?;
        Ok(rows.into_iter().collect())
    }
}

pub(super) const ADD_COVERAGE: &str = "ON CONFLICT DO UPDATE SET
    operands_low = operands_low | excluded.operands_low,
    operands_high = operands_high | excluded.operands_high,
    modifiers = modifiers | excluded.modifiers";

fn unit_row(target: &TargetBuild, build: &str, key: UnitKey) -> impl rusqlite::Params {
    let UnitKey { lane, steering, unit: Unit { seed, number, cases } } = key;
    let (seed, number, cases) = (seed.cast_signed(), number as i64, cases as i64);
    (seed, &target.chip, &target.features, build, lane, steering, number, cases)
}
