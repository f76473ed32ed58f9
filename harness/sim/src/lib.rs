//! Runs AMDGPU machine code on simulated waves, from GFX6 to GFX12 and CDNA.
//!
//! A [`Program`] decodes each instruction once and lowers it to a closure over a [`Wave`]. What
//! the simulator does not model ends the run with an error, so a result is never a guess.
//! [`launch`] starts the workgroups of a code object as a runtime would. [`compare`] looks for a start state that tells two instruction sequences apart.
//!
//! ```
//! use wavediff_isa::{Isa, Target};
//! use wavediff_sim::{Program, Register, Wave};
//!
//! let isa = Isa::of(Target::new("gfx1030", "")?);
//! let code = isa.parse("v_add_nc_u32 v1, s4, v0")?.bytes();
//!
//! let mut wave = Wave::new(isa);
//! wave.set("s4".parse()?, 100);
//! wave.set_lanes(Register::Vgpr(0), |lane| lane as u32);
//! wave.set_exec(0b0110);
//! Program::new(isa, &code).run(&mut wave, 1000)?;
//! assert_eq!(wave.lanes(Register::Vgpr(1))[..4], [0, 101, 102, 0]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod compare;
mod control;
mod error;
pub mod launch;
mod memory;
mod mode;
mod operand;
mod program;
mod register;
mod scalar;
mod vector;
mod wave;

pub use compare::{Comparison, Counterexample, Input, Location, compare, compare_programs};
pub use error::{Fault, RunError, Violation};
pub use memory::{
    AddressQuirk, AddressRules, Memory, PRIVATE_APERTURE, Region, SHARED_APERTURE, Segment, Space,
};
pub use mode::Mode;
pub use program::{Program, can_run};
pub use register::{Register, RegisterCounts, UnknownRegister};
pub use vector::Accuracy;
pub use wave::{Wave, lanes_of};
