//! `wavediff show`.

use std::io;

use anyhow::Result;
use clap::Args;
use wavediff_core::Finding;
use wavediff_engine::Store;
use wavediff_engine::explain::{self, Matrix};
use wavediff_engine::store::{Entry, Event};

use crate::options::{Database, Format};
use crate::selection::pick;
use crate::{Out, Status, print_json};

#[derive(Args)]
pub struct Show {
    /// A finding's id, the start of one, or its signature
    id: String,
    /// Draft a bug report for LLVM's tracker. Nothing is filed
    #[arg(long, conflicts_with = "json")]
    issue: bool,
    #[command(flatten)]
    database: Database,
    #[command(flatten)]
    format: Format,
}

impl Show {
    pub fn run(self, out: Out) -> Result<Status> {
        let store = Store::open(&self.database.path)?;
        let entries = store.entries()?;
        let entry = pick(&entries, &self.id)?;
        let finding = &entry.finding;
        let sightings = store.sightings(&finding.signature)?;
        let history = store.history(&finding.signature)?;
        let duplicates = entries.iter().filter(|e| e.duplicate_of.as_ref() == Some(&finding.id));
        let duplicates: Vec<&str> = duplicates.map(|entry| &*entry.finding.id).collect();
        if self.issue {
            let is_llvms = finding.reproducer().subject().is_none();
            anyhow::ensure!(is_llvms, "the fault is the subject's, so there is no report for LLVM");
            let has_assertions = store.has_assertions(finding)?;
            write!(out, "{}", explain::issue(finding, &sightings, has_assertions))?;
        } else if self.format.json {
            let mut object = serde_json::to_value(entry)?;
            object["reproduce"] = explain::reproducer(finding).into();
            object["sightings"] = serde_json::to_value(sightings)?;
            object["history"] = serde_json::to_value(history)?;
            object["duplicates"] = duplicates.into();
            print_json(out, &object)?;
        } else {
            print_details(out, finding)?;
            print_triage(out, entry, &duplicates, &history)?;
            print_matrix(out, &Matrix::of(&sightings))?;
        }
        Ok(Status::Done)
    }
}

/// Nothing if there is no text.
fn row(out: Out, label: &str, text: &str) -> io::Result<()> {
    let labels = [label].into_iter().chain(std::iter::repeat(""));
    labels.zip(text.lines()).try_for_each(|(label, line)| writeln!(out, "  {label:12} {line}"))
}

pub fn print_details(out: Out, finding: &Finding) -> io::Result<()> {
    let Finding { id, signature, kind, severity, blame, evidence, state, hits, details, .. } =
        finding;
    writeln!(out, "{id}  {signature}")?;
    row(out, "Finding", &format!("{kind}, {severity} severity, {state}, {hits} hits"))?;
    row(out, "Input", &finding.input)?;
    row(out, "Target", format!("{} {}", finding.target, finding.mattr).trim_end())?;
    row(out, "wavediff", &details.ours)?;
    row(out, &format!("LLVM {}", finding.llvm), &details.theirs)?;
    let own = finding.reproducer();
    row(out, "Subject", own.subject().map_or("", |own| &own.subject))?;
    row(
        out,
        "Differs in",
        &own.instruction().map_or(String::new(), |own| own.differing_fields.join("\n")),
    )?;
    row(out, "Code", own.listing().unwrap_or(""))?;
    row(out, "Pass", own.pass().unwrap_or(""))?;
    row(out, "Example", &own.counterexample().map_or(String::new(), ToString::to_string))?;
    row(out, "Simulator", own.behaviour().unwrap_or(""))?;
    row(out, "Blame", &format!("{blame}, by {evidence}. {}", details.reason))?;
    row(out, "Affects", &details.extent)?;
    // Indenting the lines of a quoted program would change what is pasted.
    writeln!(out, "  {:12} {}", "Reproduce", explain::reproducer(finding))
}

fn print_triage(out: Out, entry: &Entry, duplicates: &[&str], history: &[Event]) -> io::Result<()> {
    row(out, "Met", &format!("first {:.16}, last {:.16} UTC", entry.first_seen, entry.last_seen))?;
    row(out, "Note", &entry.note)?;
    row(out, "Link", &entry.link)?;
    row(out, "Duplicate of", entry.duplicate_of.as_deref().unwrap_or(""))?;
    row(out, "Duplicates", &duplicates.join(", "))?;
    let line = |Event { at, field, value, cause, llvm }: &Event| {
        let release = if llvm.is_empty() { String::new() } else { format!(" on LLVM {llvm}") };
        format!("{at:.16}  {field}: {value} ({cause}{release})\n")
    };
    row(out, "History", &history.iter().map(line).collect::<String>())
}

fn print_matrix(out: Out, matrix: &Matrix) -> io::Result<()> {
    row(out, "Seen on", &matrix.summary)?;
    let header: String = matrix.releases.iter().map(|version| format!("{version:>10}")).collect();
    writeln!(out, "\n  {:28}{header}", "")?;
    for (chip, cells) in &matrix.rows {
        let cells: String =
            cells.iter().map(|&cell| format!("{:>10}", Matrix::word(cell))).collect();
        writeln!(out, "  {chip:28}{cells}")?;
    }
    Ok(())
}
