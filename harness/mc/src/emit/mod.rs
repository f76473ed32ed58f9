//! Drafts the FileCheck tests of single instructions, and tries them with LLVM's real tools.

pub mod agreed;
pub mod draft;
pub mod group;
pub mod mc_test;

use std::path::PathBuf;

use wavediff_core::Result;
use wavediff_llvm::Build;

/// What tests are tried with.
pub struct TestTools {
    /// The oldest first.
    pub builds: Vec<Build>,
    pub filecheck: PathBuf,
}

impl TestTools {
    pub fn new(builds: Vec<Build>) -> Result<TestTools> {
        let found = builds.iter().rev().map(|build| build.tool("FileCheck")).reduce(|a, b| a.or(b));
        Ok(TestTools { filecheck: found.ok_or(wavediff_llvm::Error::NoneFound)??, builds })
    }

    pub fn newest(&self) -> &Build {
        self.builds.last().expect("FileCheck came from a build")
    }
}
