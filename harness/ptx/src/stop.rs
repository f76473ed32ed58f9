//! Why a run ended without a result.

use std::fmt;

use crate::memory::Space;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Stop {
    /// Says nothing of whether the code is right.
    #[error("{0}")]
    Unsupported(String),
    #[error("{0}, which is declared with .align {align}", align = .0.align)]
    Misaligned(Access),
    #[error("{0}, which has {length} bytes", length = .0.length)]
    OutOfBounds(Access),
    #[error("`{0}` uses an address that is not in its state space")]
    BadAddress(String),
    /// PTX ISA 5.1.6.4.
    #[error(
        "`{instruction}` has {passed} bytes for {parameter}, which is declared with {declared}"
    )]
    ParameterSize { instruction: String, parameter: String, passed: usize, declared: usize },
    #[error("`{0}` ends the thread")]
    Trapped(String),
    #[error("the step budget ran out")]
    OutOfSteps,
}

/// A load or store, and the variable that it touches.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Access {
    pub instruction: String,
    pub size: usize,
    pub offset: i64,
    pub variable: String,
    pub space: Space,
    pub align: usize,
    pub length: usize,
}

impl fmt::Display for Access {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { instruction, size, offset, variable, .. } = self;
        write!(f, "`{instruction}` accesses {size} bytes at offset {offset} of {variable}")
    }
}

/// A statement on one line, with single spaces.
pub(crate) fn quote(statement: &str) -> String {
    statement.split_whitespace().collect::<Vec<_>>().join(" ")
}
