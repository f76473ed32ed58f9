//! Takes one database into another. Every rule is a union, a minimum or a maximum, so neither the
//! order of merging nor merging twice changes the result.

use std::path::Path;

use super::Store;
use super::findings::keep_better;
use super::runs::ADD_COVERAGE;
use super::triage::FOLLOW_HISTORY;
use crate::Result;

/// SQLite needs a `WHERE` to tell the `ON` of an upsert from that of a join.
const RUNS: &str = "
    INSERT OR IGNORE INTO builds SELECT * FROM other.builds;
    INSERT INTO runs (key, started_at, finished_at, seed, checked, shard, shards)
        SELECT key, started_at, finished_at, seed, checked, shard, shards FROM other.runs WHERE true
        ON CONFLICT (key) DO UPDATE SET checked = max(checked, excluded.checked),
            finished_at = ifnull(finished_at, excluded.finished_at);
    INSERT INTO units SELECT * FROM other.units WHERE true
        ON CONFLICT DO UPDATE SET cases = max(cases, excluded.cases);";

const OUR_RUNS: &str = "
    SELECT (SELECT ours.id FROM other.runs theirs JOIN main.runs ours USING (key)
                WHERE theirs.id = first_run),
           (SELECT ours.id FROM other.runs theirs JOIN main.runs ours USING (key)
                WHERE theirs.id = last_run)
    FROM other.findings WHERE signature = ?";

const OF_FINDINGS: &str = "
    INSERT INTO hits
        SELECT signature, ours.id, count
        FROM other.hits JOIN other.runs theirs ON theirs.id = run JOIN main.runs ours USING (key)
        WHERE true ON CONFLICT DO UPDATE SET count = max(count, excluded.count);
    INSERT INTO sightings SELECT * FROM other.sightings WHERE true
        ON CONFLICT DO UPDATE SET is_affected = is_affected | excluded.is_affected;
    INSERT OR IGNORE INTO history SELECT * FROM other.history;";

impl Store {
    /// Gives the signatures that are new here. The other database only has its format upgraded.
    pub fn merge(&mut self, path: &Path) -> Result<Vec<String>> {
        let other = Store::open(path)?;
        if path.canonicalize().ok() == self.path.canonicalize().ok() {
            return Ok(Vec::new());
        }
        // Holds off a run that still writes there, so that all is read from one state.
        let snapshot = other.checked(other.connection.unchecked_transaction())?;
        let entries = other.unsorted_entries()?;
        let name = path.as_os_str().as_encoded_bytes();
        self.checked(self.connection.execute("ATTACH CAST(? AS TEXT) AS other", [name]))?;
        let merged = self.checked(self.connection.unchecked_transaction().and_then(|db| {
            db.execute_batch(RUNS)?;
            let mut new = Vec::new();
            for entry in entries {
                let signature = &entry.finding.signature;
                let (first, last) =
                    db.prepare_cached(OUR_RUNS)?.query_one([signature], |row| row.try_into())?;
                if keep_better(&db, &entry.finding, entry.signature_version, [first, last])?
                    .is_none()
                {
                    new.push(entry.finding.signature);
                }
            }
            db.execute_batch(OF_FINDINGS)?;
            let cover = "INSERT INTO coverage SELECT * FROM other.coverage WHERE true";
            db.execute(&format!("{cover} {ADD_COVERAGE}"), [])?;
            db.execute(FOLLOW_HISTORY, [])?;
            db.commit().map(|()| new)
        }));
        drop(snapshot);
        self.checked(self.connection.execute("DETACH other", []))?;
        merged
    }
}
