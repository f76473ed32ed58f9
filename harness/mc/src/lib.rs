//! The lanes that test llvm-mc: [`instruction`] has `asm` and `bytes`, [`exec`] whole streams,
//! and [`object`] whole files.

pub mod case;
pub mod catalog;
pub mod corpus;
pub mod coverage;
mod discover;
mod draft;
pub mod emit;
pub mod exec;
pub mod fault;
pub mod generate;
pub mod image;
pub mod input;
pub mod instruction;
pub mod judge;
mod lost;
pub mod object;
pub mod oracle;
pub mod source;
mod subject;

pub use case::{Case, McLane};
pub use catalog::Catalog;
pub use instruction::InstructionLane;
pub use oracle::Oracle;
