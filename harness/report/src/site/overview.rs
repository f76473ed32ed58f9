//! The front page: the ranked causes, what changed, the trends, and the table of findings.

use maud::{Markup, html};
use wavediff_core::Severity;

use super::{badge, causes, charts, link_to, page, table};
use crate::{News, Record, Snapshot, grouped, preview};

/// The rest of a list is one click away, in the table.
const LISTED: usize = 6;

pub fn overview(snapshot: &Snapshot) -> String {
    let headline = snapshot.headline();
    let is_high = |record: &&Record| record.entry.finding.severity == Severity::High;
    let count = |news| snapshot.with(news).count();
    let content = html! {
        h1 { (headline) }
        p.muted { (snapshot.effort()) }
        (causes::causes(snapshot))
        div.tiles {
            (tile("New", count(News::New), "new", "news=new"))
            (tile("Regressed", count(News::Regressed), "regressed", "news=regressed"))
            (tile("Fixed", count(News::Fixed), "fixed", "news=fixed&state=fixed"))
            (tile("Open, high severity", snapshot.open().filter(is_high).count(), "",
                "severity=high"))
            (tile("Open", snapshot.open().count(), "", "findings"))
        }
        div.columns {
            (list(snapshot, News::Regressed, "Regressed"))
            (list(snapshot, News::New, "New, the worst first"))
            (list(snapshot, News::Fixed, "Fixed"))
        }
        div.columns { (charts::findings(snapshot)) (charts::throughput(&snapshot.runs)) }
        (table::findings(&snapshot.records))
    };
    page(&headline, "", content)
}

/// It leads to the rows that it counts.
fn tile(label: &str, count: usize, colour: &str, filter: &str) -> Markup {
    html! {
        a class={ "tile card " @if count > 0 { (colour) } } href={ "#" (filter) } {
            strong { (grouped(count)) } " " (label)
        }
    }
}

fn list(snapshot: &Snapshot, news: News, title: &str) -> Markup {
    let count = snapshot.with(news).count();
    html! {
        @if count > 0 {
            section.card id={ "list-" (news) } {
                h2 { (title) }
                ul.news {
                    @for record in snapshot.with(news).take(LISTED) {
                        @let finding = &record.entry.finding;
                        li {
                            (badge(finding.severity))
                            div {
                                (link_to(record))
                                small {
                                    (finding.target) " · " code { (preview(finding, 100)) }
                                }
                            }
                        }
                    }
                }
                @if count > LISTED {
                    a href={ "#news=" (news) "&state=all" } { "All " (grouped(count)) }
                }
            }
        }
    }
}
