//! The findings of a database as a static site, a Markdown summary and JUnit XML.
//!
//! A [`Snapshot`] is read once, and [`write()`] renders it. No tool is run.

mod folder;
mod junit;
mod site;
mod snapshot;
mod summary;

use std::path::{Path, PathBuf};

use rayon::prelude::*;
use wavediff_core::{Finding, Result};

use folder::Folder;
pub use snapshot::{News, Record, Snapshot, chip_order};

/// Near the start of every file. One without it is never replaced or removed.
const MARK: &str = "Written by wavediff report";

/// Gives the paths of the front page, the summary and the JUnit file.
pub fn write(snapshot: &Snapshot, path: &Path) -> Result<[PathBuf; 3]> {
    let files = [
        ("index.html", site::overview(snapshot)),
        ("summary.md", summary::render(snapshot)),
        ("junit.xml", junit::render(snapshot)),
        ("coverage.html", site::coverage(snapshot)),
        (site::STYLE, format!("/* {MARK} */\n{}", include_str!("../assets/wavediff.css"))),
        (site::SCRIPT, format!("// {MARK}\n{}", include_str!("../assets/wavediff.js"))),
    ];
    let top = Folder::create(path)?;
    files.iter().try_for_each(|(name, _)| top.read_own(name).map(drop))?;
    let pages = Folder::create(&path.join(site::FINDINGS))?;
    let name = |record: &Record| format!("{}.html", record.entry.finding.id);
    let write_page = |record: &Record| pages.write(&name(record), &site::finding(record));
    snapshot.records.par_iter().try_for_each(write_page)?;
    files.iter().try_for_each(|(name, text)| top.write(name, text))?;
    pages.remove_pages_except(&snapshot.records.iter().map(name).collect())?;
    Ok([0, 1, 2].map(|index| path.join(files[index].0)))
}

/// At most `limit` characters, and an ellipsis for the rest.
fn shortened(text: &str, limit: usize) -> String {
    match text.char_indices().nth(limit) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.into(),
    }
}

/// The start of an input, without the comments that a program opens with.
fn preview(finding: &Finding, limit: usize) -> String {
    shortened(&finding.program().lines().map(str::trim).collect::<Vec<_>>().join("\n"), limit)
}

/// With commas between the thousands.
fn grouped(number: impl ToString) -> String {
    let digits = number.to_string();
    let groups = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy);
    groups.collect::<Vec<_>>().join(",")
}

/// A time of the store, to the minute.
fn minute(time: &str) -> String {
    format!("{time:.16} UTC")
}
