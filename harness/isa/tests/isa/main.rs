//! The instruction set through its public interface. The round trip of every form needs the
//! generators, so it is among the engine's tests.

mod bundles;
mod effects;
mod examples;
mod programs;
mod refusals;
mod robustness;
mod tables;

use wavediff_isa::{CHIPS, Isa, Target};

/// A chip, and features after a colon.
fn isa(target: &str) -> &'static Isa {
    let (chip, features) = target.split_once(':').unwrap_or((target, ""));
    Isa::of(Target::new(chip, features).unwrap())
}

fn one_isa_of_each_table() -> Vec<&'static Isa> {
    let mut chips: Vec<_> = CHIPS.iter().collect();
    chips.dedup_by_key(|chip| chip.family);
    chips.iter().map(|chip| isa(chip.name)).collect()
}

fn bytes(hex: &str) -> Vec<u8> {
    let mut bytes = Vec::new();
    wavediff_isa::hex::read(hex, &mut bytes).unwrap();
    bytes
}
