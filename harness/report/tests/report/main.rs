//! The report, read back by real Chromium and by parsers of XML and Markdown.

mod browser;
mod diagram;
mod folder;
mod for_ci;
mod heat_map;

use std::path::Path;
use wavediff_engine::Standing;

use tempfile::TempDir;
use wavediff_core::{
    Blame, Cause, Details, Evidence, Finding, Kind, Mode, Reproducer, Severity, Sighting, Stage,
    State, Trigger,
};
use wavediff_engine::Entry;
use wavediff_engine::store::Run;
use wavediff_report::{News, Record, Snapshot};

const LAST_WEEK: &str = "2027-01-24 22:00:00.000";
const LAST_NIGHT: &str = "2027-01-31 22:00:00.000";

/// It tries to leave an element, an attribute, a comment, a code span and a table cell.
const MARKUP: &str =
    "</code></td>\"'><img src=x onerror=alert(1)><b>&amp; ]]> --> `|` \\| [a](b) **c**";

/// An open finding of medium severity, known since last week.
fn record(signature: &str, change: impl FnOnce(&mut Entry)) -> Record {
    let finding = Finding {
        id: Finding::id_of(signature),
        signature: signature.into(),
        cause: Cause::new(Stage::Assembler, Kind::WrongEncoding, Trigger::part(signature)),
        lane: "asm".into(),
        kind: Kind::WrongEncoding,
        blame: Blame::Llvm,
        evidence: Evidence::Law,
        severity: Severity::Medium,
        state: State::New,
        target: "gfx1030".into(),
        mattr: String::new(),
        llvm: "22.1.8".into(),
        mode: Mode::Asm,
        input: "v_mov_b32 v1, v2".into(),
        hits: 1,
        details: Details {
            ours: String::new(),
            theirs: String::new(),
            reason: String::new(),
            extent: String::new(),
            reproducer: Reproducer::Instruction(Default::default()),
        },
    };
    let mut entry =
        Entry { first_seen: LAST_WEEK.into(), last_seen: LAST_NIGHT.into(), ..finding.into() };
    entry.standing = Standing {
        cause: Finding::id_of(&entry.finding.id),
        title: format!("Title of {signature}"),
        ..entry.standing
    };
    change(&mut entry);
    let Finding { target, mattr, llvm, .. } = entry.finding.clone();
    Record {
        news: News::of(&entry, LAST_NIGHT),
        sightings: vec![Sighting { target, mattr, llvm, is_affected: true }],
        history: Vec::new(),
        duplicates: Vec::new(),
        test: None,
        entry,
    }
}

fn fresh(entry: &mut Entry) {
    entry.first_seen = LAST_NIGHT.into();
}

fn turned(state: State, time: &str) -> impl FnOnce(&mut Entry) {
    move |entry| (entry.finding.state, entry.state_changed) = (state, Some(time.into()))
}

fn snapshot(records: Vec<Record>) -> Snapshot {
    let run = |(time, checked): (&str, u64)| {
        let new = records.iter().filter(|record| record.entry.first_seen == time).count() as u64;
        let (seconds, seed) = (Some(10.0), Some(1));
        Run { started_at: time.into(), seconds, seed, checked, findings: new, new }
    };
    let runs = [(LAST_WEEK, 50_000), (LAST_NIGHT, 1_200_000)].map(run).into();
    Snapshot { since: LAST_NIGHT.into(), records, runs, ..Snapshot::default() }
}

fn site(records: Vec<Record>) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    wavediff_report::write(&snapshot(records), folder.path()).unwrap();
    folder
}

fn page_of(signature: &str) -> String {
    format!("findings/{}.html", Finding::id_of(signature))
}

fn read(folder: impl AsRef<Path>, name: &str) -> String {
    std::fs::read_to_string(folder.as_ref().join(name)).unwrap()
}
