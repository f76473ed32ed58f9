//! The `--suppressions` option.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use wavediff_engine::suppression::Suppression;
use wavediff_llvm::Build;

#[derive(Args)]
pub struct Suppressions {
    /// Ignore the findings that this file lists, as `pattern | reason | link | releases`
    #[arg(long = "suppressions", value_name = "FILE")]
    file: Option<PathBuf>,
}

impl Suppressions {
    pub fn read(&self) -> Result<Vec<Suppression>> {
        Ok(self.file.as_deref().map(Suppression::read).transpose()?.unwrap_or_default())
    }

    /// Tells how many findings each matched, and gives the places of those that matched none.
    pub fn report(&self, all: &[Suppression], counts: &[u64], builds: &[Build]) -> Vec<String> {
        let mut stale = Vec::new();
        for (suppression, count) in all.iter().zip(counts) {
            let Suppression { place, pattern, reason, .. } = suppression;
            if *count > 0 {
                note!("{place}: suppressed {count} of the findings: {reason}");
                continue;
            }
            let why = match builds.iter().any(|build| suppression.covers(&build.version)) {
                true => "matched nothing",
                false => "is for other releases",
            };
            note!("{place}: stale, since {pattern} {why}");
            stale.push(place.clone());
        }
        stale
    }
}
