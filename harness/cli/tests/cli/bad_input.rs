//! Bad input gives one message and exit status 2, and never a finding.

use std::fs;

use crate::{folder, outputs, wavediff};

#[test]
fn bad_targets_and_tools_are_named() {
    for (options, cause) in [
        ("--target gfx9999 --llvm 22", "gfx9999"),
        ("--target gfx950 --llvm 19", "gfx950"),
        ("--target gfx1030 --llvm ./absent", "absent"),
        ("--target gfx1030 --llvm 22 --mattr +no-such-feature", "no-such-feature"),
    ] {
        let folder = folder();
        let (_, message) =
            outputs(wavediff(folder.path(), "run --cases 10", &[]).args(options.split(' ')), 2);
        assert!(message.contains(cause) && message.lines().count() == 1, "{options}: {message}");
        assert!(!folder.path().join("reports/findings.db").exists(), "{options}");
    }
}

#[test]
fn a_file_that_is_no_database_is_left_alone() {
    let folder = folder();
    let (path, notes) = (folder.path().join("notes.db"), "Not a database.\n".repeat(20));
    fs::write(&path, &notes).unwrap();
    for command in ["list", "run --target gfx1030 --cases 10", "emit --out tests"] {
        let (_, message) = outputs(&mut wavediff(folder.path(), command, &["--db", "notes.db"]), 2);
        assert!(message.contains("notes.db"), "{message}");
    }
    assert_eq!(fs::read_to_string(path).unwrap(), notes);
}

#[test]
fn a_newer_database_is_refused() {
    let folder = folder();
    let check = "check --target gfx1030 --llvm 22 --db new.db --asm";
    outputs(&mut wavediff(folder.path(), check, &["s_nop 0"]), 0);
    // SQLite's file format has `user_version` at offset 60, big-endian.
    let path = folder.path().join("new.db");
    let mut bytes = fs::read(&path).unwrap();
    bytes[63] = 200;
    fs::write(&path, bytes).unwrap();
    let (_, message) = outputs(&mut wavediff(folder.path(), "list --db new.db", &[]), 2);
    assert!(message.contains("newer"), "{message}");
}

#[test]
fn bad_bytes_are_reported_with_their_line() {
    let folder = folder();
    fs::write(folder.path().join("a.txt"), "0x00,0x00,0x80,0xbf\n0x00;0x00\n").unwrap();
    let (text, message) =
        outputs(&mut wavediff(folder.path(), "disasm --target gfx1030 a.txt", &[]), 2);
    assert_eq!(text, "\ts_nop 0\n");
    assert!(message.contains("a.txt:2"), "{message}");
}
