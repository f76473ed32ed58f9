//! Runs the lanes, and keeps what they find.
//!
//! A [`campaign`] hands units of work to the [`lanes`], and their findings go to the [`Store`].
//! From there, [`replay`] tries them on other builds, and [`emit`] writes them as tests.

pub mod campaign;
pub mod conformance;
pub mod corpus;
pub mod coverage;
pub mod emit;
pub mod explain;
pub mod fuzz_queue;
pub mod lanes;
pub mod mine;
pub mod own_crash;
pub mod recheck;
pub mod replay;
pub mod store;
pub mod suppression;

pub use store::Store;
