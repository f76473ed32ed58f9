//! Where each finding was seen, and with which input.

use rusqlite::{Connection, params};
use rustc_hash::{FxHashMap, FxHashSet};
use wavediff_core::{Finding, Result, Sighting, TargetBuild, release_order};

use super::{Store, from_json, keyword, to_json};

/// Whether one finding showed on one chip under one build.
pub struct Trial<'a> {
    pub finding: &'a Finding,
    pub target: TargetBuild,
    /// Nothing if that cannot be told there.
    pub shows: Option<bool>,
}

/// The order is total, so that merging does not depend on which database comes first.
pub(super) const KEEP_SHORTER: &str = "ON CONFLICT DO UPDATE SET (lane, mode, input, details) =
    (excluded.lane, excluded.mode, excluded.input, excluded.details)
    WHERE (length(excluded.input), excluded.input, excluded.details, excluded.lane)
        < (length(input), input, details, lane)";

impl Store {
    /// The finding for each chip and feature set on which it was seen, with that chip's own input
    /// where a lane met it there.
    pub fn as_seen(&self, finding: &Finding) -> Result<Vec<(Finding, String, String)>> {
        let sql = "SELECT DISTINCT target, mattr, lane, mode, input, details
            FROM sightings LEFT JOIN reproducers USING (signature, target, mattr)
            WHERE signature = ? AND is_affected AND (target, mattr) != (?, ?)";
        let mut seen =
            self.rows(sql, [&finding.signature, &finding.target, &finding.mattr], |row| {
                let (mut own, chip, features) =
                    (finding.clone(), row.get::<_, String>(0)?, row.get::<_, String>(1)?);
                if let Some(lane) = row.get(2)? {
                    (own.target, own.mattr, own.lane) = (chip.clone(), features.clone(), lane);
                    (own.mode, own.input, own.details) =
                        (keyword(row, 3)?, row.get(4)?, from_json(row, 5)?);
                }
                Ok((own, chip, features))
            })?;
        seen.push((finding.clone(), finding.target.clone(), finding.mattr.clone()));
        Ok(seen)
    }

    /// Notes where findings were tried, and whether each showed.
    pub fn record_trials(&mut self, trials: &[Trial]) -> Result<()> {
        let builds = trials.iter().map(|trial| self.build_key(&trial.target.build));
        let builds: Vec<String> = builds.collect::<Result<_>>()?;
        self.write(|db| {
            for (Trial { finding, target, shows }, build) in trials.iter().zip(&builds) {
                shows
                    .map_or(Ok(()), |shows| sight(db, target, build, &finding.signature, shows))?;
            }
            Ok(())
        })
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

    /// By signature.
    pub fn all_sightings(&self) -> Result<FxHashMap<String, Vec<Sighting>>> {
        let sql = "SELECT signature, target, mattr, version, is_affected
            FROM sightings JOIN builds ON build = fingerprint";
        let mut all: FxHashMap<String, Vec<Sighting>> = FxHashMap::default();
        for (signature, target, mattr, llvm, is_affected) in
            self.rows(sql, [], |row| row.try_into())?
        {
            all.entry(signature).or_default().push(Sighting { target, mattr, llvm, is_affected });
        }
        Ok(all)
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

/// The newest release under which a finding was seen, as its [`release_order`].
pub(super) fn newest_affected(db: &Connection, signature: &str) -> rusqlite::Result<Vec<u32>> {
    let mut query = db.prepare_cached(
        "SELECT DISTINCT version FROM sightings JOIN builds ON build = fingerprint WHERE signature = ? AND is_affected",
    )?;
    let versions =
        query.query_map([signature], |row| Ok(release_order(row.get_ref(0)?.as_str()?)))?;
    Ok(versions.collect::<rusqlite::Result<Vec<_>>>()?.into_iter().max().unwrap_or_default())
}

pub(super) fn keep_reproducer(db: &Connection, f: &Finding) -> rusqlite::Result<()> {
    let mut upsert = db.prepare_cached(&format!(
        "INSERT INTO reproducers VALUES (?, ?, ?, ?, ?, ?, ?) {KEEP_SHORTER}"
    ))?;
    let (mode, details) = (f.mode.to_string(), to_json(&f.details));
    upsert
        .execute(params![f.signature, f.target, f.mattr, f.lane, mode, f.input, details])
        .map(drop)
}

pub(super) fn sight(
    db: &Connection,
    target: &TargetBuild,
    build: &str,
    signature: &str,
    shows: bool,
) -> rusqlite::Result<()> {
    let mut upsert = db.prepare_cached(
        "INSERT INTO sightings VALUES (?1, ?2, ?3, ?4, ?5)
        ON CONFLICT DO UPDATE SET is_affected = is_affected | ?5",
    )?;
    upsert.execute(params![signature, target.chip, target.features, build, shows]).map(drop)
}
