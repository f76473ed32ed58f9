//! The lanes that test llc. [`codegen`], [`mir`] and [`ptx`] never import each other; the other
//! modules are what they share.

mod aim;
pub mod codegen;
pub mod compile;
pub mod corpus;
pub mod coverage;
mod document;
pub mod machine;
pub mod mir;
pub mod ptx;
pub mod static_check;
mod trigger;
