//! The table of findings with its filters. The script reads a row's cells by their column's
//! `data-key`, and ranks words in the order of their filter's options.

use std::collections::BTreeSet;
use std::fmt::Display;

use maud::{Markup, html};
use strum::VariantArray;
use wavediff_core::{Blame, Kind, Severity, Sighting, State, release_order};
use wavediff_engine::{lanes::LANES, own_crash};

use super::{badge, link_to};
use crate::snapshot::chip_order;
use crate::{News, Record, grouped, preview, shortened};

const COLUMNS: [(&str, &str); 9] = [
    ("id", "ID"),
    ("severity", "Severity"),
    ("signature", "Signature and input"),
    ("state", "State"),
    ("blame", "Blame"),
    ("lane", "Lane"),
    ("target", "Chip"),
    ("hits", "Hits"),
    ("seen", "First seen"),
];

pub fn findings(records: &[Record]) -> Markup {
    let all = |part| records.iter().flat_map(|r| affected(r, part)).collect::<BTreeSet<_>>();
    let (mut chips, mut releases) = (Vec::from_iter(all(chip)), Vec::from_iter(all(release)));
    chips.sort_by_cached_key(|chip| chip_order(chip));
    releases.sort_by_cached_key(|release| release_order(release));
    html! {
        section.card #findings {
            h2 { "Findings" }
            form.filters.scripted role="search" {
                label.wide {
                    "Search"
                    input type="search" name="q" placeholder="Press / to search" autocomplete="off";
                }
                label {
                    "State"
                    select name="state" {
                        option value="" { "open" }
                        option { "all" }
                        @for state in State::VARIANTS { option { (state) } }
                    }
                }
                (filter("news", "News", News::VARIANTS))
                (filter("severity", "Severity", Severity::VARIANTS))
                (filter("blame", "Blame", Blame::VARIANTS))
                (filter("kind", "Kind", Kind::VARIANTS))
                (filter("lane", "Lane", &LANES.iter().map(|lane| lane.name).chain([own_crash::LANE]).collect::<Vec<_>>()))
                (filter("chips", "Seen on", &chips))
                (filter("releases", "LLVM", &releases))
            }
            p.muted.scripted #count role="status" {}
            div.scroll {
                table {
                    thead { tr {
                        @for (key, title) in COLUMNS {
                            th scope="col" data-key=(key) { button type="button" { (title) } }
                        }
                    } }
                    tbody { @for record in records { "\n" (row(record)) } }
                }
            }
            button.scripted #more type="button" hidden { "Show more" }
        }
    }
}

fn filter(name: &str, label: &str, options: &[impl Display]) -> Markup {
    html! {
        label {
            (label)
            select name=(name) {
                option value="" { "any" }
                @for option in options { option { (option) } }
            }
        }
    }
}

fn chip(sighting: &Sighting) -> &str {
    &sighting.target
}

fn release(sighting: &Sighting) -> &str {
    &sighting.llvm
}

fn affected(record: &Record, part: fn(&Sighting) -> &str) -> BTreeSet<&str> {
    record.sightings.iter().filter(|sighting| sighting.is_affected).map(part).collect()
}

fn row(record: &Record) -> Markup {
    let (entry, f) = (&record.entry, &record.entry.finding);
    let words = |part| Vec::from_iter(affected(record, part)).join(" ");
    html! {
        tr data-open[f.state.is_open()] data-news=[record.news] data-kind=(f.kind)
            data-chips=(words(chip)) data-releases=(words(release)) {
            td { (f.id) }
            td { (badge(f.severity)) }
            td {
                (link_to(record)) " "
                small { code { (preview(f, 160)) } }
                @if !entry.note.is_empty() { " " small { (shortened(&entry.note, 300)) } }
            }
            td { @if record.news.is_some() { (badge(f.state)) } @else { (f.state) } }
            td { (f.blame) }
            td { (f.lane) }
            td { (f.target) }
            td { (grouped(f.hits)) }
            td { (format!("{:.16}", entry.first_seen)) }
        }
    }
}
