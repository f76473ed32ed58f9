//! Finds LLVM's tools and drives them. No other crate starts a process.

mod batch;
mod build;
mod crash;
mod fork_server;
mod isolate;
mod llc;
mod mc;
mod objects;
mod pipeline;
mod process;
mod ptxas;
mod reaper;
mod replies;
mod subject;
mod watch;

use std::path::PathBuf;

pub use build::{Build, release_order};
pub use crash::Death;
pub use fork_server::stop_fork_servers;
pub use isolate::{Piece, Reply};
pub use llc::{Failure, Llc, Output};
pub use mc::{Dialect, Mc, is_safe_statement};
pub use objects::NoObject;
pub use pipeline::{Pipeline, Step, Verdict};
pub use process::{Finished, interrupt, resume, scratch_file};
pub use ptxas::Ptxas;
pub use replies::{Assembled, Code, Disassembled};
pub use subject::{Answer, Subject};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("no llvm-mc for '{0}'; give a major version, a bin folder or a path to llvm-mc")]
    NotFound(String),
    #[error("no llvm-mc found; install LLVM (`./bootstrap doctor` does) or name one with --llvm")]
    NoneFound,
    #[error("{0} is missing; it comes with LLVM or its test tools (Debian: llvm-N, llvm-N-tools)")]
    MissingTool(PathBuf),
    #[error("cannot run {0}: {1}")]
    Io(PathBuf, std::io::Error),
    #[error("{0} does not work: {1}")]
    Broken(PathBuf, String),
    #[error("LLVM {version} does not know {what}")]
    Unknown { version: String, what: String },
    #[error("{0} changed while it was in use; start again, and what was stored is kept")]
    Replaced(PathBuf),
    #[error("LLVM {version} {why}")]
    CannotRun { version: String, why: String },
    #[error("the subject does not support {0}")]
    Unserved(String),
    #[error("cannot use the folder for temporary files, {folder}, which TMPDIR sets: {0}", folder = std::env::temp_dir().display())]
    Scratch(std::io::Error),
    #[error("{0} was killed from outside")]
    Killed(PathBuf),
    /// wavediff was told to stop, as by Ctrl-C.
    #[error("interrupted")]
    Interrupted,
}

impl Error {
    /// Whether the tool works, and only lacks what is asked of it.
    pub fn is_unsupported(&self) -> bool {
        matches!(
            self,
            Error::Unknown { .. }
                | Error::Unserved(_)
                | Error::MissingTool(_)
                | Error::CannotRun { .. }
        )
    }
}

pub type Result<T> = std::result::Result<T, Error>;
