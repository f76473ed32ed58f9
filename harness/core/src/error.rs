//! Why a command cannot do its job.

use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Target(#[from] wavediff_isa::TargetError),
    #[error(transparent)]
    Llvm(#[from] wavediff_llvm::Error),
    #[error("cannot use the database {0}: {1}")]
    Database(PathBuf, String),
    #[error("{0}: {1}")]
    Io(PathBuf, std::io::Error),
    /// With the place first.
    #[error("{0}: {1}")]
    Input(String, String),
}

impl Error {
    /// Whether a build works, and only lacks a chip, a feature, a tool or what a lane needs.
    pub fn is_unsupported(&self) -> bool {
        matches!(self, Error::Llvm(error) if error.is_unsupported())
    }
}

pub type Result<T> = std::result::Result<T, Error>;
