//! The Markdown summary and the JUnit file.

use pulldown_cmark::{Event, Options, Parser, Tag};
use wavediff_core::State;

use crate::{LAST_NIGHT, LAST_WEEK, MARKUP, fresh, read, record, site, turned};

#[test]
fn only_new_and_regressed_findings_fail() {
    let site = site(vec![
        record("fresh", fresh),
        record("back", turned(State::Regressed, LAST_NIGHT)),
        record("known", |_| {}),
        record("suppressed", |e| {
            fresh(e);
            e.finding.state = State::Ignored;
        }),
        record("gone", turned(State::Fixed, LAST_NIGHT)),
        record("long-gone", turned(State::Fixed, LAST_WEEK)),
    ]);
    let text = read(&site, "junit.xml");
    let document = roxmltree::Document::parse(&text).unwrap();
    let suite = document.root_element().first_element_child().unwrap();
    let counts = ["tests", "failures", "skipped"].map(|name| suite.attribute(name).unwrap());
    assert_eq!(counts, ["6", "2", "2"]);
    let cases = suite.children().filter(|node| node.has_tag_name("testcase"));
    let outcomes = cases.map(|case| case.first_child().map_or("", |node| node.tag_name().name()));
    assert_eq!(Vec::from_iter(outcomes), ["failure", "failure", "skipped", "skipped", "", ""]);
    assert!(read(&site, "summary.md").contains("## wavediff: 1 new, 1 regressed, 1 fixed\n"));
}

#[test]
fn any_text_stays_text_in_xml_and_markdown() {
    let pieces: Vec<&str> =
        MARKUP.split(' ').chain(["\0", "\x1b", "\u{ffff}", "\n\n", "\r", "\\", "é", " "]).collect();
    for seed in 0..40 {
        arbtest::arbtest(|u| {
            let text = (0..4).map(|_| u.choose(&pieces).copied());
            let text = format!("a{}z", text.collect::<Result<String, _>>()?);
            let site = site(vec![record("hostile", |e| {
                fresh(e);
                (e.note, e.link, e.finding.input) = (text.clone(), text.clone(), text.clone());
            })]);

            let xml = read(&site, "junit.xml");
            let document = roxmltree::Document::parse(&xml).unwrap();
            let elements = Vec::from_iter(document.descendants().filter(|node| node.is_element()));
            assert_eq!(elements.len(), 4);
            if !text.contains(['\0', '\x1b', '\u{ffff}', '\r']) {
                assert!(elements[3].text().unwrap().contains(&text));
            }

            let markdown = read(&site, "summary.md");
            let events = Parser::new_ext(&markdown, Options::ENABLE_TABLES);
            let body = events.skip_while(|event| *event != Event::Start(Tag::TableRow));
            let mut spans = Vec::new();
            for event in body {
                match event {
                    Event::Code(code) => spans.push(code.into_string()),
                    Event::Text(word) => assert!(["medium", "llvm"].contains(&&*word), "{word}"),
                    Event::Start(Tag::TableRow | Tag::TableCell) | Event::End(_) => {}
                    other => panic!("{other:?} in {markdown}"),
                }
            }
            assert_eq!(spans.len(), 5, "{markdown}");
            assert!(spans[3..].iter().all(|span| span.starts_with('a') && span.ends_with('z')));
            Ok(())
        })
        .seed(seed << 32 | 64);
    }
}

#[test]
fn the_summary_is_bounded_and_counts_what_it_leaves_out() {
    let long = |n| {
        record(&format!("finding{n}"), |e| {
            fresh(e);
            e.note = "é".repeat(5_000);
        })
    };
    let summary = read(site((0..100).map(long).collect()), "summary.md");
    assert!(summary.len() < 10_000 && summary.ends_with("And 75 more.\n"), "{summary}");
}
