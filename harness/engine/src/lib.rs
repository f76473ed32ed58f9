//! Runs the lanes, and keeps what they find.
//!
//! A [`campaign`] hands units of work to the [`lanes`], and their findings go to the [`Store`].
//! From there, [`replay`] tries them on other builds, and [`emit`] writes them as tests.

pub mod campaign;
pub mod causes;
pub mod conformance;
pub mod corpus;
pub mod coverage;
pub mod diff;
pub mod emit;
mod entry;
pub mod explain;
pub mod fuzz_queue;
pub mod lanes;
pub mod mine;
pub mod own_crash;
mod reach;
pub mod recheck;
pub mod replay;
mod schedule;
pub mod store;
pub mod suppression;

pub use entry::{Entry, Standing};
pub use reach::Reach;
pub use store::Store;
