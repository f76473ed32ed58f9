PRAGMA application_id = 0x77766466; -- "wvdf"

CREATE TABLE builds (
    fingerprint TEXT PRIMARY KEY,
    version TEXT NOT NULL,
    has_assertions INTEGER NOT NULL
) STRICT;

CREATE TABLE runs (
    id INTEGER PRIMARY KEY,
    started_at TEXT NOT NULL DEFAULT (datetime('now')),
    finished_at TEXT,
    seed INTEGER,
    checked INTEGER NOT NULL DEFAULT 0
) STRICT;

CREATE TABLE findings (
    signature TEXT PRIMARY KEY,
    signature_version INTEGER NOT NULL,
    lane TEXT NOT NULL,
    kind TEXT NOT NULL,
    blame TEXT NOT NULL,
    evidence TEXT NOT NULL,
    severity TEXT NOT NULL,
    state TEXT NOT NULL,
    target TEXT NOT NULL,
    mattr TEXT NOT NULL,
    llvm TEXT NOT NULL,
    mode TEXT NOT NULL,
    input TEXT NOT NULL,
    details TEXT NOT NULL, -- JSON
    first_run INTEGER NOT NULL REFERENCES runs,
    last_run INTEGER NOT NULL REFERENCES runs
) STRICT;

-- Where a finding shows, and where it was tried and does not.
CREATE TABLE sightings (
    signature TEXT NOT NULL REFERENCES findings ON UPDATE CASCADE,
    target TEXT NOT NULL,
    mattr TEXT NOT NULL,
    build TEXT NOT NULL REFERENCES builds,
    is_affected INTEGER NOT NULL,
    hits INTEGER NOT NULL,
    PRIMARY KEY (signature, target, mattr, build)
) STRICT, WITHOUT ROWID;

-- The units of work that are done.
CREATE TABLE units (
    seed INTEGER NOT NULL,
    target TEXT NOT NULL,
    mattr TEXT NOT NULL,
    build TEXT NOT NULL REFERENCES builds,
    lane TEXT NOT NULL,
    number INTEGER NOT NULL,
    cases INTEGER NOT NULL,
    PRIMARY KEY (seed, target, mattr, build, lane, number)
) STRICT, WITHOUT ROWID;

CREATE TABLE coverage (
    target TEXT NOT NULL,
    form TEXT NOT NULL,
    operands_low INTEGER NOT NULL,
    operands_high INTEGER NOT NULL,
    modifiers INTEGER NOT NULL,
    PRIMARY KEY (target, form)
) STRICT, WITHOUT ROWID;
