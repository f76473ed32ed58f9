//! The lanes that test llc. [`codegen`], [`mir`] and [`ptx`] never import each other; the other
//! modules are what they share.

pub mod codegen;
pub mod compile;
mod document;
pub mod machine;
pub mod mir;
pub mod ptx;
pub mod static_check;
mod trigger;
