-- JSON. The migration fills it in, and tags the reproducer in `details`.
ALTER TABLE findings ADD COLUMN cause TEXT NOT NULL DEFAULT '';

-- A signature, which follows the history.
ALTER TABLE findings ADD COLUMN joined_to TEXT NOT NULL DEFAULT '';
-- A file and line.
ALTER TABLE findings ADD COLUMN asserted_by TEXT NOT NULL DEFAULT '';

-- A run that was interrupted, or that lost work, has an end and is not complete.
ALTER TABLE runs ADD COLUMN is_complete INTEGER NOT NULL DEFAULT 0;
UPDATE runs SET is_complete = finished_at IS NOT NULL;

-- The input that showed a finding on each chip where a lane met it.
CREATE TABLE reproducers (
    signature TEXT NOT NULL REFERENCES findings,
    target TEXT NOT NULL,
    mattr TEXT NOT NULL,
    lane TEXT NOT NULL,
    mode TEXT NOT NULL,
    input TEXT NOT NULL,
    details TEXT NOT NULL, -- JSON
    PRIMARY KEY (signature, target, mattr)
) STRICT;

-- A unit is the same work only under the same generators, options and corpus.
CREATE TABLE steered_units (
    seed INTEGER NOT NULL,
    target TEXT NOT NULL,
    mattr TEXT NOT NULL,
    build TEXT NOT NULL REFERENCES builds,
    lane TEXT NOT NULL,
    steering TEXT NOT NULL,
    number INTEGER NOT NULL,
    cases INTEGER NOT NULL,
    PRIMARY KEY (seed, target, mattr, build, lane, steering, number)
) STRICT, WITHOUT ROWID;
INSERT INTO steered_units SELECT seed, target, mattr, build, lane, '', number, cases FROM units;
DROP TABLE units;
ALTER TABLE steered_units RENAME TO units;
