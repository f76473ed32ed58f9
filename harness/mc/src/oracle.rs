//! The two sides of a comparison: our instruction set, and one llvm-mc set up for the same chip.

use wavediff_isa::{Isa, Target, TargetError};
use wavediff_llvm::{Build, Mc};

use crate::catalog::Catalog;
use crate::discover::{Discovery, discover};
use wavediff_core::Result;
use wavediff_core::TargetBuild;

/// Probing a chip that we have no table for starts from its encodings.
const NEWEST_CHIP: &str = "gfx1200";

#[derive(Clone)]
pub struct Oracle {
    pub target: TargetBuild,
    pub mc: Mc,
    pub catalog: &'static Catalog,
    /// Without a table, the catalog is learned from llvm-mc, and only suggests cases and names causes.
    pub has_table: bool,
    /// Without a table: lines with the modifiers that only llvm-mc knows.
    pub novel_lines: &'static [String],
    /// Without a table: a later release, whose bytes should mean the same.
    pub later: Option<Mc>,
}

impl Oracle {
    pub fn new(build: &Build, chip: &str, features: &str) -> Result<Oracle> {
        let chip = &chip.to_lowercase();
        let (target, has_table) = target_of(chip, features)?;
        let mc = Mc::new(build, chip, features)?;
        let isa = Isa::of(Target { true16: mc.dialect.has_register_halves, ..target });
        let target = TargetBuild::new(build, chip, features);
        let Discovery { isa, novel_lines } = if has_table {
            Discovery { isa, novel_lines: &[] }
        } else {
            discover(&target, &mc, isa)?
        };
        Ok(Oracle { target, mc, catalog: Catalog::of(isa), has_table, novel_lines, later: None })
    }

    /// The same llvm-mc against other tables.
    pub fn with_isa(&self, isa: &'static Isa) -> Oracle {
        Oracle { catalog: Catalog::of(isa), has_table: true, ..self.clone() }
    }

    pub fn isa(&self) -> &'static Isa {
        self.catalog.isa
    }
}

/// The tables to use for a chip, and whether they are its own.
pub fn target_of(chip: &str, features: &str) -> Result<(Target, bool)> {
    match Target::new(chip, features) {
        Err(TargetError::UnknownChip(_)) if is_gfx_name(chip) => {
            Ok((Target::new(NEWEST_CHIP, features)?, false))
        }
        target => Ok((target?, true)),
    }
}

fn is_gfx_name(chip: &str) -> bool {
    chip.strip_prefix("gfx")
        .is_some_and(|rest| rest.chars().all(|c| c.is_ascii_alphanumeric() || c == '-'))
}
