//! The static checker: how many lost waits it notices, and how fast it is.

pub mod corpus;
pub mod mutants;
pub mod speed;
