//! The simulator through its public interface, with programs in assembly text.

mod comparison;

use wavediff_isa::{Instruction, Isa, Target};

/// A chip, and features after a colon.
fn isa(target: &str) -> &'static Isa {
    let (chip, features) = target.split_once(':').unwrap_or((target, ""));
    Isa::of(Target::new(chip, features).unwrap())
}

/// Instructions are separated by semicolons.
fn parse(target: &str, text: &str) -> Vec<Instruction> {
    let lines = text.split(';').map(str::trim).filter(|line| !line.is_empty());
    lines.map(|line| isa(target).parse(line).unwrap_or_else(|e| panic!("{line}: {e}"))).collect()
}
