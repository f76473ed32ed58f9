//! Finds LLVM's tools and drives them. No other crate starts a process.

mod batch;
mod build;
mod llc;
mod mc;
mod objects;
mod pipeline;
mod process;
mod ptxas;
mod replies;
mod subject;
mod watch;

use std::path::PathBuf;

pub use batch::Reply;
pub use build::{Build, release_order};
pub use llc::{Failure, Llc, Output, Piece};
pub use mc::{Dialect, Mc, is_safe_statement};
pub use objects::Objects;
pub use pipeline::{Pipeline, Step, Verdict};
pub use process::{Death, Finished, interrupt};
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
    #[error("the subject does not support {0}")]
    Unserved(String),
    /// A tool was stopped from outside, as by Ctrl-C.
    #[error("interrupted")]
    Interrupted,
}

pub type Result<T> = std::result::Result<T, Error>;
