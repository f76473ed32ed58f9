//! The open causes, the worst first.

use std::collections::BTreeMap;

use maud::{Markup, html};
use wavediff_engine::causes::RootCause;
use wavediff_engine::{Entry, Standing};

use super::{FINDINGS, badge, is_web_address};
use crate::{Snapshot, grouped};

/// The others are in the table of findings.
const MOST: usize = 300;
/// So many are in view at first.
const SHOWN: usize = 15;

pub fn causes(snapshot: &Snapshot) -> Markup {
    let entries = snapshot.open_entries();
    let (mut listed, mut folded) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
    for cause in RootCause::all(&entries) {
        match cause.lead().standing.harm {
            harm if harm.is_folded() => folded.entry(harm).or_default().push(cause),
            _ => listed.push(cause),
        }
    }
    let (first, further) = listed.split_at(listed.len().min(SHOWN));
    let mut groups = vec![("Further causes".into(), further)];
    groups.extend(
        folded.iter().map(|(harm, causes)| (format!("Least harmful, {harm}"), &causes[..])),
    );
    html! {
        section.card #causes {
            h2 { "Causes, the worst first" }
            @if entries.is_empty() { p.muted { "None is open." } }
            @if !first.is_empty() { (table(first, &snapshot.since)) }
            @for (title, causes) in groups.iter().filter(|(_, causes)| !causes.is_empty()) {
                details {
                    summary { (title) ": " (grouped(causes.len())) }
                    (table(&causes[..causes.len().min(MOST)], &snapshot.since))
                }
            }
        }
    }
}

fn table(causes: &[RootCause], since: &str) -> Markup {
    html! {
        div.scroll { table {
            thead { tr {
                @for title in ["Rank", "Severity", "Cause", "Chips", "LLVM", "Status"] { th scope="col" { (title) } }
            } }
            tbody { @for &cause in causes { "\n" (row(cause, since)) } }
        } }
    }
}

fn row(cause: RootCause, since: &str) -> Markup {
    let (Entry { finding, standing, .. }, reach) = (cause.lead(), cause.reach());
    let Standing { cause: id, title, rank, .. } = standing;
    let page = |id: &str| format!("{FINDINGS}/{id}.html");
    html! {
        tr {
            td { (rank) }
            td { (badge(finding.severity)) }
            td {
                a.title href=(page(&finding.id)) { (title) }
                @if cause.0.iter().all(|entry| entry.is_new_since(since)) { " " (badge("new")) }
                small {
                    code { (id) }
                    @if cause.0.len() > 1 { " · also" }
                    @for other in cause.0[1..].iter().take(SHOWN) {
                        " " a href=(page(&other.finding.id)) { (other.finding.id) }
                    }
                }
            }
            td { (reach.chips()) }
            td { (reach.releases()) }
            td {
                @match cause.link().filter(|link| is_web_address(link)) {
                    Some(link) => a href=(link) rel="noreferrer" { (cause.status()) },
                    None => (cause.status()),
                }
            }
        }
    }
}
