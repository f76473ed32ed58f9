//! The pages in headless Chromium, from `file://`.

use std::path::Path;
use std::process::Command;
use wavediff_engine::Entry;

use serde_json::{Value, json};
use wavediff_core::{Counterexample, Harm, ProgramReproducer, Reproducer, Severity, State};
use wavediff_engine::store::{ChangedBy, Event, Field};

use crate::{LAST_NIGHT, MARKUP, fresh, page_of, read, record, site, turned};

const FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync \
    --disable-background-networking --disable-component-update --virtual-time-budget=5000 \
    --allow-file-access-from-files --dump-dom";

/// Runs the script in a page beside the site. Its `open` loads one of the site's pages, unchanged,
/// into a frame, and what it returns comes back. One start of Chromium serves many pages so.
fn drive(site: &Path, script: &str) -> Value {
    let driver = format!(
        "<!DOCTYPE html><body><script>{}\nrun(async () => {{ {script} }});</script>",
        include_str!("driver.js")
    );
    std::fs::write(site.join("driver.html"), driver).unwrap();
    let profile = tempfile::tempdir().unwrap();
    let is_root = Command::new("id").arg("-u").output().unwrap().stdout == b"0\n";
    let output = Command::new(std::env::var_os("CHROMIUM").unwrap_or("chromium".into()))
        .args(FLAGS.split(' '))
        .args(is_root.then_some("--no-sandbox"))
        .arg(format!("--user-data-dir={}", profile.path().display()))
        .arg(format!("file://{}/driver.html", site.display()))
        .output()
        .expect("Chromium is on PATH or named in CHROMIUM; `./bootstrap test` installs it");
    let page = String::from_utf8(output.stdout).unwrap();
    let result = page.split_once("<output>").and_then(|(_, rest)| rest.split_once("</output>"));
    let (result, _) = result.unwrap_or_else(|| panic!("{}", output.stderr.escape_ascii()));
    serde_json::from_str(result).unwrap()
}

#[test]
fn the_table_sorts_and_filters_and_keeps_its_state_in_the_address() {
    let mut records = vec![
        record("crash", |e| {
            (e.finding.severity, e.finding.hits, e.note) = (Severity::High, 1_000, "Ask Kim".into())
        }),
        record("fresh", |e| {
            fresh(e);
            (e.finding.hits, e.finding.target) = (99, "gfx90a".into());
        }),
        record("mild", |e| (e.finding.severity, e.finding.hits) = (Severity::Low, 200)),
        record("gone", turned(State::Fixed, LAST_NIGHT)),
    ];
    records.extend((0..150).map(|n| record(&format!("old{n}"), turned(State::Ignored, ""))));
    let seen = drive(site(records).path(), include_str!("table.js"));
    let expected = json!({
        "headline": "1 new, 1 fixed",
        "bars": [
            "2027-01-24 22:00 UTC: 0 known, 153 new, 0 fixed or ignored",
            "2027-01-31 22:00 UTC: 2 known, 1 new, 151 fixed or ignored",
            "2027-01-24 22:00 UTC: 5,000 cases a second",
            "2027-01-31 22:00 UTC: 120,000 cases a second",
        ],
        "open": ["crash", "fresh", "mild"],
        "most hits": ["crash", "mild", "fresh"],
        "fewest hits": ["fresh", "mild", "crash"],
        "oldest chip": ["fresh", "crash", "mild"],
        "focus after a slash": "q",
        "searched in notes": ["crash"],
        "address": "#q=KIM+mov&sort=target",
        "after the tile of fixes": ["gone"],
        "from an address": ["mild", "crash"],
        "from a mistaken address": ["crash", "fresh", "mild"],
        "first page": [100, "154 of 154 findings, the first 100 shown"],
        "after more": [154, "154 of 154 findings", "old96"],
    });
    assert_eq!(seen, expected);
}

#[test]
fn markup_stays_text_and_only_web_addresses_become_links() {
    let text = || String::from(MARKUP);
    let mut hostile = record(MARKUP, |e| {
        fresh(e);
        (e.note, e.link) = (text(), "javascript://%0aalert(1)".into());
        (e.finding.input, e.finding.mattr) = (text(), text());
        let details = &mut e.finding.details;
        (details.ours, details.theirs, details.reason) = (text(), text(), text());
        details.reproducer = Reproducer::Program(ProgramReproducer {
            listing: Some(text()),
            pass: Some(text()),
            counterexample: Some(Counterexample {
                input: text(),
                expected: text(),
                actual: text(),
            }),
            ..ProgramReproducer::default()
        });
    });
    hostile.test = Some((text(), text()));
    let (at, cause) = (LAST_NIGHT.into(), ChangedBy::Triage);
    hostile.history.push(Event { at, field: Field::Note, value: text(), cause, llvm: text() });
    let address = "https://example.org/issues/1?a=\"><b>&c";
    let site = site(vec![hostile, record("linked", |e| e.link = address.into())]);
    let script = format!(
        "const seen = [];
        for (const name of ['index.html', '{}', '{}']) {{
            await open(name);
            const links = all('a').map((a) => a.getAttribute('href'));
            seen.push({{
                injected: all('img, b, [onerror]').length,
                links: links.filter((href) => href.includes(':')),
                texts: texts('#findings td a, #findings small, .note, .wrong, #test code'),
                programs: texts('#sides pre, #listing pre'),
            }});
        }}
        return seen;",
        page_of(MARKUP),
        page_of("linked"),
    );
    let seen = drive(site.path(), &script);
    let of_pages = |key| Value::from_iter((0..3).map(|page| seen[page][key].clone()));
    assert_eq!(of_pages("injected"), json!([0, 0, 0]), "{seen}");
    assert_eq!(of_pages("links"), json!([[address], [], [address]]));
    assert_eq!(seen[0]["texts"], json!([MARKUP, MARKUP, MARKUP, "linked", "v_mov_b32 v1, v2"]));
    assert_eq!(seen[1]["texts"], json!([MARKUP, MARKUP, MARKUP, MARKUP]));
    assert_eq!(seen[1]["programs"], json!([MARKUP, MARKUP]));
    for name in ["index.html", "coverage.html", "wavediff.css", "wavediff.js"] {
        // Following a link is the reader's choice.
        assert!(
            !read(&site, name).replace("<a href=\"http", "").contains("http"),
            "{name} needs the network"
        );
    }
}

#[test]
fn the_front_page_opens_on_the_ranked_causes() {
    let ranked = |rank, harm, cause: &'static str| {
        move |entry: &mut Entry| {
            (entry.standing.rank, entry.standing.harm, entry.standing.cause) =
                (rank, harm, cause.into());
        }
    };
    let site = site(vec![
        record("worst", ranked(1, Harm::Miscompile, "a")),
        record("sibling", ranked(1, Harm::Miscompile, "a")),
        record("next", ranked(2, Harm::MissingDiagnostic, "b")),
        record("lenient", ranked(3, Harm::LenientDecoding, "c")),
        record("gone", turned(State::Fixed, LAST_NIGHT)),
    ]);
    let script = "await open('index.html');
        return {
            first: all('main section')[0].id,
            visible: all('#causes a.title').filter((a) => a.checkVisibility()).map((a) => a.textContent),
            folded: texts('#causes summary'),
            pages: all('#causes tbody tr')[0].querySelectorAll('a').length,
        };";
    let expected = json!({
        "first": "causes",
        "visible": ["Title of worst", "Title of next"],
        "folded": ["Least harmful, lenient-decoding: 1"],
        "pages": 2,
    });
    assert_eq!(drive(site.path(), script), expected);
}
