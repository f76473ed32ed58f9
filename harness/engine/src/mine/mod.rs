//! Takes cases from what users already have: LLVM's tests, listings, code objects and pasted
//! search results. Nothing that they say is executed.
//!
//! [`files`] finds the files, [`reader`] says what each line holds, a [`Harvest`] drops the
//! duplicates, and [`check`] judges the rest.

mod check;
pub(crate) mod chips;
pub mod files;
mod harvest;
mod line;
mod pattern;
pub mod reader;

mod solver;

pub use check::{MinedFindings, check};
pub use chips::ChipConfig;
pub use harvest::{Harvest, LineCounts, Skipped};

/// In bytes. The longest of LLVM's tests are a third of it.
const MAX_STATEMENT: usize = 1024;

/// Why a line gives no case.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, thiserror::Error,
)]
#[serde(rename_all = "kebab-case")]
pub enum Reason {
    #[error("a comment or a RUN line")]
    Comment,
    #[error("no instruction: a directive, label, heading, diagnostic or IR")]
    NoInstruction,
    #[error("cut off")]
    CutOff,
    #[error("longer than {MAX_STATEMENT} bytes")]
    TooLong,
    #[error("a pattern that must not match")]
    Forbidden,
    #[error("no RUN line has its check prefix")]
    UnusedPrefix,
    #[error("no legal instruction was found to match it")]
    NoMatch,
    #[error("it names a label or another symbol")]
    Symbol,
    #[error("nothing names the chip; give --target")]
    NoChip,
    #[error("its RUN lines are for a chip or feature that we do not know")]
    UnknownTarget,
    #[error("a test of another architecture")]
    OtherArchitecture,
    #[error("the file cannot be read")]
    Unreadable,
}
