//! Machine IR that we write ourselves, from IR of 32- and 64-bit integers. No part of LLVM has had
//! a hand in it, so the IR is its meaning even while it is not legal.

mod spelling;
mod write;

pub use spelling::Spelling;
pub use write::write;
