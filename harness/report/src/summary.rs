//! The news in Markdown, for the summary of a CI job.

use wavediff_core::Severity;
use wavediff_engine::explain::code_cell;

use crate::{MARK, News, Record, Snapshot, grouped, preview, shortened};

/// With these, the summary stays far below the 1 MiB that GitHub takes from a step.
const ROWS: usize = 25;
const CELL_LENGTH: usize = 120;

pub fn render(snapshot: &Snapshot) -> String {
    let open = || snapshot.open().map(|record| &record.entry.finding);
    let high = open().filter(|finding| finding.severity == Severity::High).count();
    let mut text = format!(
        "<!-- {MARK} -->\n\n## wavediff: {}\n\n{} Open findings: {}, of high severity: {}.\n",
        snapshot.headline(),
        snapshot.effort(),
        grouped(open().count()),
        grouped(high),
    );
    for (news, title) in
        [(News::Regressed, "Regressed"), (News::New, "New"), (News::Fixed, "Fixed")]
    {
        let count = snapshot.with(news).count();
        if count == 0 {
            continue;
        }
        text += &format!("\n### {title}\n\n");
        text += "| ID | Severity | Blame | Signature | Chip | Input | Note |\n";
        text += "|---|---|---|---|---|---|---|\n";
        text.extend(snapshot.with(news).take(ROWS).map(row));
        if count > ROWS {
            text += &format!("\nAnd {} more.\n", grouped(count - ROWS));
        }
    }
    text
}

fn row(Record { entry, .. }: &Record) -> String {
    let f = &entry.finding;
    let cells = [&f.signature, &f.target, &preview(f, CELL_LENGTH), &entry.note];
    let cells = cells.map(|text| code_cell(&shortened(text, CELL_LENGTH))).join(" | ");
    format!("| `{}` | {} | {} | {cells} |\n", f.id, f.severity, f.blame)
}
