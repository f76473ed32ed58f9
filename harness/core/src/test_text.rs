//! The words of an emitted test. lit and FileCheck look for their keywords, which end in a colon,
//! anywhere on a line, so users' text must never be taken for one.

use wavediff_llvm::Build;

use crate::finding::Finding;

/// Whether lit or FileCheck could take a part of the text for a directive.
pub fn has_keyword(text: &str) -> bool {
    defuse(text) != text
}

/// Puts a space between an upper-case word and the colon or full stop after it.
pub fn defuse(text: &str) -> String {
    let mut defused = String::new();
    for character in text.chars().map(|c| if c.is_control() { ' ' } else { c }) {
        let word = defused
            .rsplit(|c: char| !(c.is_ascii_uppercase() || c.is_ascii_digit()))
            .next()
            .unwrap_or("");
        if (character == ':' && word.contains(char::is_uppercase))
            || (character == '.' && word.ends_with("END"))
        {
            defused.push(' ');
        }
        defused.push(character);
    }
    defused
}

/// Whether a chip or feature list can stand in a RUN line, which a shell reads.
pub fn is_word(text: &str) -> bool {
    text.chars().all(|c| c.is_ascii_alphanumeric() || "+-,_".contains(c))
}

/// Where a test was seen to fail and to pass.
pub fn status(finding: &Finding, bad: Option<&Build>, good: Option<&Build>) -> String {
    let fails = match bad {
        Some(build) => format!("Fails on LLVM {}.", build.version),
        None => format!("LLVM {} was not at hand to see it fail.", finding.llvm),
    };
    match good {
        Some(build) => format!("{fails} Passes on LLVM {}.", build.version),
        None => format!("{fails} It has not been seen to pass."),
    }
}

/// A test's text and status, or why there is none.
pub type WriteUp = Result<(String, String), String>;
