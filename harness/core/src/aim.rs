//! What a run is aimed at.

use std::collections::BTreeSet;

use wildmatch::WildMatch;

use crate::error::{Error, Result};

/// Patterns for mnemonics, encodings, IR operations and intrinsics. With none, a run is not aimed.
#[derive(Clone, Debug, Default)]
pub struct Aim(Vec<(String, WildMatch)>);

impl Aim {
    pub fn new(patterns: &[String]) -> Aim {
        let pattern = |text: &String| {
            let text = text.trim().trim_start_matches('@').to_lowercase();
            let pattern = WildMatch::new(text.strip_prefix("llvm.").unwrap_or(&text));
            (text, pattern)
        };
        Aim(patterns.iter().map(pattern).collect())
    }

    pub fn is_set(&self) -> bool {
        !self.0.is_empty()
    }

    pub fn matches(&self, name: &str) -> bool {
        self.0.iter().any(|(_, pattern)| is_match(pattern, name))
    }

    /// What it adds to all that decides a unit's cases.
    pub fn key(&self) -> String {
        self.0.iter().flat_map(|(text, _)| [text, ","]).collect()
    }

    /// Fails for a pattern that matches none of the names, and suggests the nearest.
    pub fn check(&self, names: &BTreeSet<String>) -> Result<()> {
        let is_idle =
            |(_, pattern): &&(String, WildMatch)| !names.iter().any(|name| is_match(pattern, name));
        let Some((text, _)) = self.0.iter().find(is_idle) else { return Ok(()) };
        let likeness = |name: &&String| {
            strsim::jaro_winkler(text.trim_matches('*'), name.trim_start_matches("llvm."))
        };
        let mut nearest: Vec<&String> = names.iter().collect();
        nearest.sort_by(|a, b| likeness(b).total_cmp(&likeness(a)));
        let nearest: Vec<&str> = nearest.into_iter().take(5).map(String::as_str).collect();
        let why = format!(
            "no instruction, encoding or IR operation of these lanes and chips matches; the nearest are {}",
            nearest.join(", ")
        );
        Err(Error::Input(format!("--only '{text}'"), why))
    }
}

/// An intrinsic may be named with or without `llvm.`.
fn is_match(pattern: &WildMatch, name: &str) -> bool {
    pattern.matches(name.strip_prefix("llvm.").unwrap_or(name))
}
