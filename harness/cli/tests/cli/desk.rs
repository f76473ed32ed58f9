//! A folder with a database, and real bugs to put in it.

use std::collections::HashMap;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::sync::{Arc, LazyLock, Mutex, OnceLock};

use std::time::Duration;

use assert_cmd::Command;
use serde_json::Value;

use crate::{folder, llvm_bin, objects, wavediff};

/// Every release has it.
pub const WRAPPED_OFFSET: &str = "buffer_load_dword v1, off, s[4:7], s1 offset:4100";
/// LLVM 22 has it, and 19 does not.
pub const CUT_LITERAL: &str = "0xff,0x02,0x02,0x7e";
/// LLVM 19 has it, and 22 does not.
pub const IGNORED_LIT: &str = "v_add_f32 v9, lit(2.0), v4";

pub struct Desk(tempfile::TempDir);

impl Desk {
    pub fn new() -> Desk {
        Desk(folder())
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn database(&self) -> String {
        self.path().join("reports/findings.db").to_str().unwrap().into()
    }

    pub fn command(&self, line: &str, rest: &[&str]) -> Command {
        wavediff(self.path(), line, rest)
    }

    #[track_caller]
    pub fn json(&self, line: &str, rest: &[&str], status: i32) -> Vec<Value> {
        objects(self.command(line, rest).arg("--json"), status)
    }

    #[track_caller]
    pub fn ids(&self, line: &str) -> Vec<String> {
        self.json(line, &[], 0).iter().map(|f| f["id"].as_str().unwrap().into()).collect()
    }

    /// Stores the finding of an input on gfx1030, and gives its id.
    #[track_caller]
    pub fn add(&self, release: &str, input: &str) -> String {
        // Trying a finding on every generation takes seconds, so equal starts share one database.
        type Start = Arc<OnceLock<(String, Vec<u8>)>>;
        static STARTS: LazyLock<Mutex<HashMap<String, Start>>> = LazyLock::new(Mutex::default);
        if fs::exists(self.database()).unwrap() {
            return self.check(release, input);
        }
        let start = STARTS.lock().unwrap().entry(format!("{release} {input}")).or_default().clone();
        let (id, database) =
            start.get_or_init(|| (self.check(release, input), fs::read(self.database()).unwrap()));
        fs::create_dir_all(self.path().join("reports")).unwrap();
        fs::write(self.database(), database).unwrap();
        id.clone()
    }

    #[track_caller]
    fn check(&self, release: &str, input: &str) -> String {
        let mode = if input.starts_with("0x") { "--bytes" } else { "--asm" };
        let check = format!("check --target gfx1030 --llvm {release} --db reports/findings.db");
        self.json(&check, &[mode, input], 1)[0]["id"].as_str().unwrap().into()
    }

    /// Puts tools in `bin` that are those of a release until a fault befalls them.
    pub fn mock_tools(&self, release: &str) {
        let (bin, real) = (self.path().join("bin"), llvm_bin(release));
        let mock = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/mocks/tool");
        fs::create_dir(&bin).unwrap();
        ["llvm-mc", "llc"].iter().for_each(|tool| symlink(mock, bin.join(tool)).unwrap());
        symlink(real, bin.join("real")).unwrap();
    }

    /// `mocks/tool` has the names of the faults.
    pub fn befall(&self, fault: &str) {
        fs::write(self.path().join("bin/fault"), fault).unwrap();
    }

    /// Only on the inputs that hold one of the patterns.
    pub fn befall_on(&self, fault: &str, patterns: &[&str]) {
        fs::write(self.path().join("bin/on"), patterns.join("\n")).unwrap();
        self.befall(fault);
    }

    #[track_caller]
    pub fn assert_no_process_is_left(&self) {
        let folder = self.path().canonicalize().unwrap();
        let is_ours = |process: &fs::DirEntry| {
            fs::read_link(process.path().join("cwd")).is_ok_and(|cwd| cwd == folder)
        };
        let mut left = (0..500).map(|_| {
            // A process that was killed takes a moment to go.
            std::thread::sleep(Duration::from_millis(20));
            fs::read_dir("/proc").unwrap().flatten().filter(is_ours).count()
        });
        assert!(left.any(|count| count == 0), "a child process is left");
    }

    pub fn state(&self, id: &str) -> Value {
        self.json("show", &[id], 0)[0]["state"].clone()
    }
}
