//! Runs what llc made of an IR function as the hardware and the runtime would, and judges it.
//!
//! A fault is proved by an input on which the IR is defined, and on which the code gives a result
//! that the IR does not allow, changes what its caller may rely on, or breaks a rule of the
//! hardware. Agreement proves only the inputs and the schedules that were tried.

mod adapt;
mod assembly;
mod code;
mod convention;
mod describe;
mod difference;
mod exit;
mod frame;
mod judge;
mod place;
mod shape;
mod uses;

pub use adapt::{AbiRule, adapt};
pub use assembly::with_marked_assembly;
pub use code::Code;
pub use convention::{Convention, own_feature};
pub use difference::{Mismatch, reason};
pub use judge::{Effort, Judge, Outcome, Search, is_worthwhile};
pub use uses::may_end_block;
