//! Properties of wavediff's own code, and faults planted in it.

mod every_form;
mod known_bugs;
mod mir;
mod planted_faults;
mod properties;
