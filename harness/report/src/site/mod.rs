//! The HTML pages. Their content is all there without the script, which sorts, filters and copies.

mod bits;
mod causes;
mod charts;
mod coverage;
mod finding;
mod overview;
mod table;

use std::fmt::Display;

use maud::{DOCTYPE, Markup, PreEscaped, html};

use crate::{MARK, Record};
pub use coverage::coverage;
pub use finding::finding;
pub use overview::overview;

pub const STYLE: &str = "wavediff.css";
pub const SCRIPT: &str = "wavediff.js";
/// The folder with a page for each finding.
pub const FINDINGS: &str = "findings";

/// `root` leads from the page to the top of the site.
fn page(title: &str, root: &str, content: Markup) -> String {
    let markup = html! {
        (DOCTYPE)
        (PreEscaped(format!("<!-- {MARK} -->\n")))
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · wavediff" }
                link rel="stylesheet" href={ (root) (STYLE) };
                script src={ (root) (SCRIPT) } {}
            }
            body {
                nav aria-label="Site" {
                    a.brand href={ (root) "index.html" } { "wavediff" }
                    a href={ (root) "index.html#causes" } { "Causes" }
                    a href={ (root) "index.html#findings" } { "Findings" }
                    a href={ (root) "coverage.html" } { "Coverage" }
                }
                main { (content) }
            }
        }
    };
    markup.into_string()
}

/// A severity, a state or a piece of news, in its colour.
fn badge(word: impl Display) -> Markup {
    html! { span class={ "badge " (word) } { (word) } }
}

/// From the front page.
fn link_to(record: &Record) -> Markup {
    let finding = &record.entry.finding;
    html! { a href={ (FINDINGS) "/" (finding.id) ".html" } { (finding.signature) } }
}

/// Backticks in the engine's sentences enclose code.
fn prose(text: &str) -> Markup {
    let is_paired = text.matches('`').count().is_multiple_of(2);
    html! {
        @if is_paired {
            @for (index, part) in text.split('`').enumerate() {
                @if index % 2 == 1 { code { (part) } } @else { (part) }
            }
        } @else { (text) }
    }
}

/// Any other scheme could run a script or open a local file.
fn is_web_address(link: &str) -> bool {
    let scheme = link.split_once("://").map(|(scheme, _)| scheme.to_ascii_lowercase());
    matches!(scheme.as_deref(), Some("http" | "https")) && !link.contains(char::is_whitespace)
}
