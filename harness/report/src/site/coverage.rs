//! The heat map of chip by encoding, and the gaps.

use std::collections::BTreeSet;

use maud::{Markup, html};
use wavediff_engine::coverage::{Ratio, Row};

use super::page;
use crate::{Snapshot, grouped};

const GAPS_NAMED: usize = 12;
/// The least percentage of each shade. Most cells are near the top, where the steps are finest.
const SHADES: [(usize, &str); 5] =
    [(0, "under 50%"), (50, "from 50%"), (80, "from 80%"), (95, "from 95%"), (100, "100%")];

pub fn coverage(snapshot: &Snapshot) -> String {
    let chips = &snapshot.coverage;
    let rows = chips.iter().flat_map(|(_, rows)| rows).filter(|row| row.forms.1 > 0);
    let encodings: BTreeSet<&str> = rows.map(|row| row.encoding.as_str()).collect();
    let content = html! {
        h1 { "Coverage of the instruction set" }
        p.muted {
            "The share of forms, operand classes and modifiers on which wavediff and LLVM have "
            "agreed at least once. A blank cell is an encoding that the chip lacks."
        }
        @for (chip, emitted) in &snapshot.emitted {
            @if let Some(sentence) = emitted.sentence() {
                details.card {
                    summary { strong { (chip) } " " (sentence) }
                    p { @for gap in &emitted.gaps { code { (gap) } " " } }
                }
            }
        }
        @if chips.is_empty() {
            p.card { "No run of the asm or bytes lane is stored." }
        } @else {
            section.card {
                header {
                    h2 { "Chip by encoding" }
                    ul.legend {
                        @for (shade, (_, name)) in SHADES.iter().enumerate() {
                            li { i class={ "shade" (shade) } {} (name) }
                        }
                    }
                }
                div.scroll { table.heat {
                    thead { tr { td {} @for (chip, _) in chips { th scope="col" { (chip) } } } }
                    tbody {
                        tr.total {
                            th scope="row" { "All" }
                            @for (_, rows) in chips { (cell(rows.iter(), "")) }
                        }
                        @for &encoding in &encodings {
                            tr {
                                th scope="row" { (encoding) }
                                @for (chip, rows) in chips {
                                    @let row = rows.iter().find(|row| row.encoding == encoding);
                                    @let anchor = row.filter(|row| !row.gaps.is_empty());
                                    @let anchor = anchor.map(|row| anchor_of(chip, row));
                                    (cell(row.into_iter(), &anchor.unwrap_or_default()))
                                }
                            }
                        }
                    }
                } }
            }
            section.card { h2 { "Gaps" } @for (chip, rows) in chips { (gaps(chip, rows)) } }
        }
    };
    page("Coverage", "", content)
}

fn anchor_of(chip: &str, row: &Row) -> String {
    format!("{chip}-{}", row.encoding)
}

/// The sum of the rows, as a link if there is an anchor.
fn cell<'a>(rows: impl Iterator<Item = &'a Row> + Clone, anchor: &str) -> Markup {
    let add = |a: Ratio, b: Ratio| (a.0 + b.0, a.1 + b.1);
    let parts: [fn(&Row) -> Ratio; 3] = [|r| r.forms, |r| r.operand_classes, |r| r.modifiers];
    let parts = parts.map(|part| rows.clone().map(part).fold((0, 0), add));
    let (covered, total) = parts.into_iter().fold((0, 0), add);
    // Rounding down keeps 100% for an encoding without a gap.
    let Some(percent) = (100 * covered).checked_div(total) else { return html! { td {} } };
    let shade = SHADES.iter().rposition(|(least, _)| percent >= *least).unwrap_or(0);
    let [forms, classes, modifiers] = parts.map(|(part, whole)| format!("{part} of {whole}"));
    html! {
        td class={ "shade" (shade) }
            title={ (forms) " forms, " (classes) " operand classes, " (modifiers) " modifiers" } {
            @if anchor.is_empty() { (percent) "%" }
            @else { a href={ "#" (anchor) } { (percent) "%" } }
        }
    }
}

fn gaps(chip: &str, rows: &[Row]) -> Markup {
    html! {
        details {
            summary { (chip) ": " (grouped(rows.iter().map(|row| row.gaps.len()).sum::<usize>())) }
            @for row in rows.iter().filter(|row| !row.gaps.is_empty()) {
                h3 id=(anchor_of(chip, row)) { (row.encoding) " on " (chip) }
                ul.gaps { @for gap in row.gaps.iter().take(GAPS_NAMED) { li { code { (gap) } } } }
                @if row.gaps.len() > GAPS_NAMED {
                    p.muted {
                        "And " (grouped(row.gaps.len() - GAPS_NAMED)) " more: "
                        code { "wavediff coverage --target " (chip) " --gaps " (row.gaps.len()) }
                    }
                }
            }
        }
    }
}
