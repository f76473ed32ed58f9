//! The scripts in `ops`.

use std::fs;
use std::os::unix::fs::symlink;

use crate::desk::{Desk, WRAPPED_OFFSET};
use crate::outputs;

#[test]
fn wrapping_up_takes_the_shards_that_there_are() {
    let desk = Desk::new();
    desk.add("22", WRAPPED_OFFSET);
    let path = |name: &str| desk.path().join(name);
    for shard in ["began", "failed"] {
        fs::create_dir(path(shard)).unwrap();
        fs::copy(desk.database(), path(shard).join("findings.db")).unwrap();
    }
    fs::write(path("began/night-began"), "2027-01-01 22:00:00\n").unwrap();
    // The command is built already, so `cargo` has nothing to do.
    fs::create_dir(path("release")).unwrap();
    symlink(env!("CARGO_BIN_EXE_wavediff"), path("release/wavediff")).unwrap();
    symlink("/bin/true", path("release/cargo")).unwrap();
    let programs = format!("{}:{}", path("release").display(), std::env::var("PATH").unwrap());

    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../../ops/nightly");
    let mut nightly = assert_cmd::Command::new(script);
    nightly.env("PATH", programs).env("CARGO_TARGET_DIR", desk.path());
    nightly.env("WAVEDIFF_REPORTS", path("night")).env("WAVEDIFF_LLVM", "22").arg("wrap-up");
    nightly.args(["began", "failed", "absent"].map(|shard| path(shard).join("findings.db")));
    let (_, notes) = outputs(&mut nightly, 3);
    assert!(notes.contains("absent/findings.db is missing"), "{notes}");
    assert_eq!(desk.ids("list --db night/findings.db"), desk.ids("list"));
    assert!(path("night/site/index.html").exists());
}

/// `sbatch`'s manual lists the variables that it reads.
#[test]
fn the_docs_name_the_variable_that_limits_a_slurm_job() {
    assert!(include_str!("../../../../docs/nightly.md").contains("\nSBATCH_TIMELIMIT=8:00:00 "));
}
