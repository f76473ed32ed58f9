//! The findings database, with findings that llvm-mc really gives.

use std::path::{Path, PathBuf};

use tempfile::TempDir;
use wavediff_core::{Error, Finding, Sighting};
use wavediff_engine::Store;
use wavediff_mc::InstructionLane;

use crate::{examine, lane, only_finding};

const WRAPPED_OFFSET: &str = "buffer_load_dword v7, off, s[4:7], s9 offset:4100";

/// In a folder that does not exist yet.
fn database() -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("reports/findings.db");
    (folder, path)
}

fn running(path: &Path) -> Store {
    let mut store = Store::create(path).unwrap();
    store.begin_run(None).unwrap();
    store
}

fn real_finding() -> (InstructionLane, Finding) {
    let lane = lane("22", "gfx900", "");
    let finding = only_finding(&lane, WRAPPED_OFFSET);
    (lane, finding)
}

/// Why the file is refused. It must be left as it was.
fn refusal(path: &Path) -> String {
    let before = std::fs::read(path).unwrap();
    let Err(Error::Database(_, why)) = Store::open(path) else { panic!("{path:?} was opened") };
    assert!(std::fs::read(path).unwrap() == before, "{path:?} was changed");
    why
}

#[test]
fn a_finding_survives_reopening_with_its_hits_and_sightings() {
    let ((_folder, path), (lane, finding)) = (database(), real_finding());
    let (_, report) = examine(&lane, &[WRAPPED_OFFSET, "s_nop 0", WRAPPED_OFFSET]);
    let mut store = running(&path);
    store.save(&lane.oracle.target, &finding).unwrap();
    store.record(&lane.oracle.target, &report, None).unwrap();
    drop(store);

    let store = Store::open(&path).unwrap();
    let (target, mattr, llvm) = ("gfx900".into(), String::new(), finding.llvm.clone());
    let sighting = Sighting { target, mattr, llvm, is_affected: true };
    assert_eq!(store.sightings(&finding.signature).unwrap(), [sighting]);
    assert_eq!(store.findings().unwrap(), [Finding { hits: 2, ..finding }]);
}

#[test]
fn a_signature_is_stored_once_with_its_shortest_input() {
    let ((_folder, path), (lane, short)) = (database(), real_finding());
    let long = Finding { input: format!("{} glc", short.input), ..short.clone() };
    for (saved, is_new, kept) in
        [(&long, true, &long), (&short, false, &short), (&long, false, &short)]
    {
        let mut store = running(&path);
        assert_eq!(store.save(&lane.oracle.target, saved).unwrap(), is_new);
        assert_eq!(store.findings().unwrap(), [Finding { hits: 0, ..kept.clone() }]);
    }
}

#[test]
fn a_database_of_a_newer_release_is_refused() {
    let (_folder, path) = database();
    drop(running(&path));
    rusqlite::Connection::open(&path).unwrap().pragma_update(None, "user_version", 99).unwrap();
    let why = refusal(&path);
    assert!(why.contains("newer wavediff") && why.contains("99"), "{why}");
}

#[test]
fn other_files_are_refused() {
    let folder = tempfile::tempdir().unwrap();
    let (foreign, text) = (folder.path().join("foreign.db"), folder.path().join("notes.txt"));
    rusqlite::Connection::open(&foreign).unwrap().execute("CREATE TABLE notes (a)", []).unwrap();
    std::fs::write(&text, "Some notes that must not be lost.\n").unwrap();
    assert_eq!(refusal(&foreign), "it is not a wavediff database");
    assert!(refusal(&text).contains("not a database"));
}

#[test]
fn opening_does_not_create_a_database() {
    let (_folder, path) = database();
    assert!(matches!(Store::open(&path), Err(Error::Database(..))));
    assert!(!path.exists());
}
