//! The public reports and fixes of known signatures.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;
use wavediff_core::{Finding, release_order};

#[derive(serde::Deserialize)]
struct Row {
    signature: String,
    /// The major versions of the first and the last release that are known to have that bug. Another
    /// bug may have the same signature before or after them.
    first: u32,
    last: Option<u32>,
    link: String,
}

static ROWS: LazyLock<FxHashMap<String, Vec<Row>>> = LazyLock::new(|| {
    let table = include_bytes!("../../known-reports.tsv");
    let mut reader = csv::ReaderBuilder::new();
    let mut rows: FxHashMap<_, Vec<_>> = FxHashMap::default();
    for row in reader.delimiter(b'\t').comment(Some(b'#')).from_reader(&table[..]).deserialize() {
        let row: Row = row.expect("the table is well-formed");
        rows.entry(row.signature.clone()).or_default().push(row);
    }
    rows
});

pub fn link(finding: &Finding) -> Option<&'static str> {
    let rows = ROWS.get(&finding.signature)?;
    let major = *release_order(&finding.llvm).first()?;
    let has_it = |row: &&Row| (row.first..=row.last.unwrap_or(u32::MAX)).contains(&major);
    rows.iter().find(has_it).map(|row| &*row.link)
}
