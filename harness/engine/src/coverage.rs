//! The coverage of the instruction set that a store holds.

use rayon::prelude::*;
use wavediff_core::Result;
use wavediff_isa::{Isa, Target};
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
