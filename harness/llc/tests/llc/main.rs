//! The lanes of llc, against the real LLVM 19 and 22.

mod evaluator;
mod files;
mod static_check;
