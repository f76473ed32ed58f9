//! Hangs, fatal errors and unreadable replies, which `mocks/llvm-mc` adds to release 22.

use std::os::unix::fs::symlink;
use std::time::Duration;

use wavediff_llvm::{Assembled, Build, Death, Error, Mc, Reply, Result};

use crate::{encoded, numbered};

/// Assembles the line between two good ones.
fn assemble(line: &str) -> Result<Vec<Reply<Assembled>>> {
    // A link, since a script that was just written can be busy while another test forks.
    let folder = tempfile::tempdir().unwrap();
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/llvm/mocks/llvm-mc");
    symlink(script, folder.path().join("llvm-mc")).unwrap();
    let real = Build::find("22").unwrap().llvm_mc;
    symlink(real.parent().unwrap(), folder.path().join("real")).unwrap();
    let mock = Build::find(folder.path().to_str().unwrap()).unwrap();
    let mc = Mc { patience: Duration::from_secs(2), ..Mc::new(&mock, "gfx1030", "").unwrap() };
    mc.assemble(&[&numbered(1).0, line, &numbered(2).0], usize::MAX)
}

fn between_answers(death: Death) -> [Reply<Assembled>; 3] {
    [encoded(&numbered(1).1), Reply::Died(death), encoded(&numbered(2).1)]
}

#[test]
fn a_hang_is_traced_to_its_line() {
    assert_eq!(assemble("mock_hang").unwrap(), between_answers(Death::Hang));
}

#[test]
fn a_fatal_error_is_a_crash_and_keeps_its_message() {
    let crash = Death::crash(None, Some("LLVM ERROR: planted".into()));
    assert_eq!(assemble("mock_fatal").unwrap(), between_answers(crash));
}

#[test]
fn a_crash_that_no_line_repeats_alone_loses_no_answer() {
    let replies = assemble("mock_crowd").unwrap();
    assert_eq!([&replies[0], &replies[2]], [&encoded(&numbered(1).1), &encoded(&numbered(2).1)]);
    assert!(matches!(replies[1], Reply::Answer(Assembled::Refused { .. })), "{replies:?}");
}

#[test]
fn a_garbled_reply_is_a_broken_tool_and_is_quoted() {
    let replies = assemble("mock_garble");
    let is_quoted = matches!(&replies, Err(Error::Broken(_, why)) if why.contains("said garbled"));
    assert!(is_quoted, "{replies:?}");
}

#[test]
fn surplus_encodings_are_not_given_to_other_lines() {
    let replies = assemble("mock_repeat");
    assert!(matches!(replies, Err(Error::Broken(..))), "{replies:?}");
}
