-- A run has the same key in every database that it is merged into.
ALTER TABLE runs ADD COLUMN key TEXT NOT NULL DEFAULT '';
UPDATE runs SET key = concat_ws(' ', started_at, id, seed, checked);
CREATE UNIQUE INDEX runs_by_key ON runs (key);

ALTER TABLE runs ADD COLUMN shard INTEGER NOT NULL DEFAULT 0;
ALTER TABLE runs ADD COLUMN shards INTEGER NOT NULL DEFAULT 1;

-- Hits are kept by run, so that merging a database twice counts them once.
CREATE TABLE hits (
    signature TEXT NOT NULL REFERENCES findings,
    run INTEGER NOT NULL REFERENCES runs,
    count INTEGER NOT NULL,
    PRIMARY KEY (signature, run)
) STRICT, WITHOUT ROWID;
INSERT INTO hits
    SELECT signature, last_run, sum(hits) FROM findings JOIN sightings USING (signature)
    GROUP BY signature;
ALTER TABLE sightings DROP COLUMN hits;

-- A finding's state, note, link and duplicate_of are the latest values here.
CREATE TABLE history (
    signature TEXT NOT NULL REFERENCES findings,
    field TEXT NOT NULL,
    at INTEGER NOT NULL, -- Milliseconds since 1970
    value TEXT NOT NULL,
    cause TEXT NOT NULL,
    llvm TEXT NOT NULL, -- Empty for a change by hand
    PRIMARY KEY (signature, field, at, value, cause, llvm)
) STRICT, WITHOUT ROWID;
INSERT INTO history
    SELECT signature, 'state', 0, state, 'triage', '' FROM findings WHERE state != 'new';

ALTER TABLE findings ADD COLUMN note TEXT NOT NULL DEFAULT '';
ALTER TABLE findings ADD COLUMN link TEXT NOT NULL DEFAULT '';
ALTER TABLE findings ADD COLUMN duplicate_of TEXT NOT NULL DEFAULT ''; -- A signature
