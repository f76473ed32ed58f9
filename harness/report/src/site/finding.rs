//! The page of one finding.

use maud::{Markup, html};
use wavediff_core::Finding;
use wavediff_engine::Entry;
use wavediff_engine::emit;
use wavediff_engine::explain::{self, Matrix};

use super::{badge, bits, is_web_address, page, prose};
use crate::{Record, grouped, minute};

pub fn finding(record: &Record) -> String {
    let f = &record.entry.finding;
    let content = html! {
        h1 { (f.title()) }
        p.signature { code { (f.signature) } }
        p.muted {
            (badge(f.severity)) " " (badge(f.state)) " "
            code { (f.id) } " · " (f.kind) " · " (f.lane) " lane · hits: " (grouped(f.hits))
            " · cause " code { (record.entry.standing.cause) } ", rank " (record.entry.standing.rank)
        }
        (both_sides(f))
        @if let Some(diagram) = bits::diagram(f) { (diagram) }
        section.card #reproduce { h2 { "Reproduce" } (copyable(&explain::reproducer(f))) }
        @if let Some(diff) = f.reproducer().diff() {
            section.card #diff { h2 { "What the pass changes" } (copyable(diff)) }
        }
        @if let said @ [_, ..] = f.reproducer().diagnostics() {
            section.card #diagnostics { h2 { "What the tool says" } (copyable(&said.join("\n"))) }
        }
        @if let Some(listing) = f.reproducer().listing() {
            section.card #listing { h2 { "LLVM's code" } (copyable(listing)) }
        }
        div.columns { (releases(record)) (triage(record)) }
        (test(record))
    };
    page(&f.title(), "../", content)
}

fn copyable(text: &str) -> Markup {
    html! { pre.copyable tabindex="0" { code { (text.trim_end()) } } }
}

/// A term with its text, or nothing if there is no text.
fn fact(term: &str, text: &str) -> Markup {
    html! { @if !text.is_empty() { dt { (term) } dd { (prose(text)) } } }
}

fn both_sides(f: &Finding) -> Markup {
    let details = &f.details;
    html! {
        section.card #sides {
            h2 { "Input on " (f.target) " " (f.mattr) }
            (copyable(f.program()))
            div.sides {
                div { h3 { "wavediff" } p { (prose(&details.ours)) } }
                div { h3 { "LLVM " (f.llvm) } p { (prose(&details.theirs)) } }
                @if let Some(subject) = f.reproducer().subject().map(|own| &own.subject) {
                    div { h3 { "The subject" } p { (prose(subject)) } }
                }
            }
            dl {
                @if let Some(example) = f.reproducer().counterexample() {
                    dt { "Counter-example" } dd { code { (example.input) } }
                    dt { "Expected" } dd { code { (example.expected) } }
                    dt { "Actual" } dd { code.wrong { (example.actual) } }
                }
                @if let Some(pass) = f.reproducer().pass() { dt { "Pass" } dd { code { (pass) } } }
                (fact("Simulator", f.reproducer().behaviour().unwrap_or("")))
                dt { "Blame" }
                dd { strong { (f.blame) } ", by " (f.evidence) ". " (prose(&details.reason)) }
                (fact("Affects", &details.extent))
            }
        }
    }
}

fn releases(record: &Record) -> Markup {
    let Matrix { releases, rows, summary } = Matrix::of(&record.sightings);
    html! {
        section.card #releases {
            h2 { "Release by chip" }
            p { (summary) }
            div.scroll { table.matrix {
                tr { td {} @for release in &releases { th scope="col" { (release) } } }
                @for (chip, cells) in &rows {
                    tr {
                        th scope="row" { (chip) }
                        @for &cell in cells {
                            @let word = Matrix::word(cell);
                            td class=[cell.map(|_| word)] { (word) }
                        }
                    }
                }
            } }
            @if releases.len() < 2 {
                p.muted {
                    code { "wavediff bisect " (record.entry.finding.id) } " tries other releases."
                }
            }
        }
    }
}

fn triage(Record { entry, history, duplicates, .. }: &Record) -> Markup {
    let Entry { finding, note, link, duplicate_of, first_seen, last_seen, .. } = entry;
    let page_of = |id: &str| html! { a href={ (id) ".html" } { code { (id) } } " " };
    html! {
        section.card #triage {
            h2 { "Triage" }
            dl {
                @if !note.is_empty() { dt { "Note" } dd.note { (note) } }
                @if !link.is_empty() {
                    dt { "Link" }
                    dd {
                        @if is_web_address(link) { a href=(link) rel="noreferrer" { (link) } }
                        @else { (link) }
                    }
                }
                @if let Some(id) = duplicate_of { dt { "Duplicate of" } dd { (page_of(id)) } }
                @if !duplicates.is_empty() {
                    dt { "Duplicates" } dd { @for id in duplicates { (page_of(id)) } }
                }
                dt { "First met" } dd { (minute(first_seen)) }
                dt { "Last met" } dd { (minute(last_seen)) }
                dt { "Draft a report" } dd { code { "wavediff show " (finding.id) " --issue" } }
            }
            @if !history.is_empty() {
                h3 { "History" }
                dl {
                    @for event in history {
                        dt { (format!("{:.16}", event.at)) }
                        dd {
                            (event.field) ": " (event.value) " "
                            span.muted {
                                "(" (event.cause)
                                @if !event.llvm.is_empty() { " on LLVM " (event.llvm) }
                                ")"
                            }
                        }
                    }
                }
            }
        }
    }
}

fn test(record: &Record) -> Markup {
    let finding = &record.entry.finding;
    let command = html! { code { "wavediff emit " (finding.id) " --out reports/tests" } };
    html! {
        section.card #test {
            h2 { "Test" }
            @if let Some((name, text)) = &record.test {
                p.muted { code { (name) } }
                (copyable(text))
            } @else if let Some(draft) = emit::draft(finding) {
                p.muted {
                    span.badge.medium { "not yet run" } " " (command)
                    " tries it on LLVM, and may write another."
                }
                (copyable(&draft))
            } @else {
                p.muted { (command) " writes it." }
            }
        }
    }
}
