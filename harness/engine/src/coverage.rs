//! The coverage of the instruction set that a store holds.

use rayon::prelude::*;
use wavediff_core::Result;
use wavediff_isa::{Isa, Target};
pub use wavediff_llc::coverage::Summary as Emitted;
use wavediff_mc::Catalog;
pub use wavediff_mc::coverage::{Ratio, Row};

use crate::store::Store;

/// For each chip, one row for each encoding.
pub fn tables(store: &Store, chips: &[String]) -> Result<Vec<Vec<Row>>> {
    let mut covered = Vec::new();
    for chip in chips {
        let target = Target::new(chip, "")?;
        covered.push((target, store.coverage(target.chip.name)?));
    }
    let table =
        |(target, points)| wavediff_mc::coverage::table(Catalog::of(Isa::of(target)), &points);
    Ok(covered.into_par_iter().map(table).collect())
}

/// What llc has emitted for a chip.
pub fn emitted(store: &Store, chip: &str) -> Result<Emitted> {
    Ok(Emitted::of(&store.coverage(Target::new(chip, "")?.chip.name)?))
}
