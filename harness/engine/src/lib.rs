//! The loop of wavediff: generate, judge in batches, minimize, store, emit.
//!
//! A [`campaign`] hands units of cases to one [`Examiner`] for each lane, chip and LLVM build.
//! It has them judged, investigates the faults that it has not met, and reports each root
//! cause as a [`Finding`], which goes to the [`Store`] and from there to [`emit`].

/// Enums that are stored and printed as kebab-case words.
macro_rules! keyword_enum {
    ($($(#[$meta:meta])* pub enum $name:ident $body:tt)+) => {$(
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize)]
        #[derive(strum::Display, strum::EnumString, strum::VariantArray)]
        #[serde(rename_all = "kebab-case")]
        #[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
        pub enum $name $body
    )+};
}
pub(crate) use keyword_enum;

pub mod campaign;
pub mod conformance;
pub mod corpus;
pub mod emit;
mod examiner;
pub mod explain;
mod finding;
pub mod fuzz_queue;
pub mod fuzzing;
pub mod hunter;
pub mod image;
pub mod input;
pub mod lanes;
pub mod mine;
pub mod own_crash;
pub mod replay;
mod shrink;
pub mod source;
pub mod store;
pub mod suppression;
pub mod survey;
mod triple;

use std::hash::{BuildHasher, Hash};
use std::path::PathBuf;

pub use examiner::{Document, Examiner, Found, Options, Place, Report, Signature, Unit};
pub use finding::{
    Blame, Counterexample, Details, Encodings, Evidence, Expectation, Finding, Kind, Lane, Mode,
    Severity, Sighting, State,
};
pub use lanes::mc::case::{Case, McLane};
pub use lanes::mc::catalog::Catalog;
pub use lanes::mc::detective::Detective;
pub use lanes::mc::oracle::Oracle;
pub use lanes::mc::{coverage, generate, mutation};
pub use store::Store;
pub use triple::Triple;
pub use wavediff_llvm::release_order;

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

pub type Result<T> = std::result::Result<T, Error>;

/// The same on every run.
fn stable_hash(value: impl Hash) -> u64 {
    rustc_hash::FxBuildHasher.hash_one(value)
}

/// Maps the items on `jobs` threads, keeping their order.
pub fn in_parallel<T: Sync, R: Send>(
    items: &[T],
    jobs: usize,
    work: impl Fn(&T) -> R + Sync,
) -> Vec<R> {
    let next = std::sync::atomic::AtomicUsize::new(0);
    let worker = || {
        let indices =
            std::iter::repeat_with(|| next.fetch_add(1, std::sync::atomic::Ordering::Relaxed));
        indices.map_while(|index| Some((index, work(items.get(index)?)))).collect::<Vec<_>>()
    };
    let mut results: Vec<(usize, R)> = std::thread::scope(|scope| {
        let workers: Vec<_> = (0..jobs.max(1)).map(|_| scope.spawn(worker)).collect();
        workers.into_iter().flat_map(|worker| worker.join().expect("no worker panicked")).collect()
    });
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}
