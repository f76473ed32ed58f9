//! One JUnit test case for each finding. Only news fails, so that a known bug keeps no job red.

use maud::{Markup, html};
use wavediff_core::State;
use wavediff_engine::explain;

use crate::{MARK, News, Record, Snapshot};

#[derive(Clone, Copy, PartialEq)]
enum Outcome {
    Failed,
    Skipped,
    Passed,
}

fn outcome(record: &Record) -> Outcome {
    match (record.news, record.entry.finding.state) {
        (Some(News::New | News::Regressed), _) => Outcome::Failed,
        (_, State::Fixed) => Outcome::Passed,
        _ => Outcome::Skipped,
    }
}

pub fn render(snapshot: &Snapshot) -> String {
    let count = |wanted| snapshot.records.iter().filter(|r| outcome(r) == wanted).count();
    let (tests, failures) = (snapshot.records.len(), count(Outcome::Failed));
    let suites = html! {
        testsuites name="wavediff" tests=(tests) failures=(failures) errors="0" {
            testsuite name="wavediff" tests=(tests) failures=(failures) errors="0"
                skipped=(count(Outcome::Skipped)) {
                @for record in &snapshot.records { "\n" (test_case(record)) }
                "\n"
            }
        }
    };
    // XML 1.0 has no way to write these, not even as references.
    let is_forbidden = |c: char| {
        (c < ' ' && !matches!(c, '\t' | '\n' | '\r')) || matches!(c, '\u{fffe}' | '\u{ffff}')
    };
    let suites = suites.into_string().replace(is_forbidden, "\u{fffd}");
    format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<!-- {MARK} -->\n{suites}\n")
}

fn test_case(record: &Record) -> Markup {
    let (entry, f) = (&record.entry, &record.entry.finding);
    let triage = format!("{} {}", entry.note, entry.link);
    let triage = triage.trim();
    html! {
        testcase classname={ "wavediff." (f.lane) } name={ (f.signature) " (" (f.id) ")" } {
            @match outcome(record) {
                Outcome::Failed => failure type=(f.kind)
                    message={ (f.state) ", " (f.severity) " severity, blame " (f.blame) } {
                    "Input on " (f.target) ": " (f.input)
                    "\nwavediff: " (f.details.ours)
                    "\nLLVM " (f.llvm) ": " (f.details.theirs)
                    @if let Some(example) = f.reproducer().counterexample() { "\n" (example) "." }
                    "\n" (f.details.reason)
                    "\nReproduce: " (explain::reproducer(f))
                    @if !triage.is_empty() { "\nNote: " (triage) }
                },
                Outcome::Skipped => skipped message={
                    "Met before. State: " (f.state) "." @if !triage.is_empty() { " " (triage) }
                } {},
                Outcome::Passed => {},
            }
        }
    }
}
