//! What a run has done, in words.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use indicatif::HumanCount;
use wavediff_engine::campaign::{StreamSummary, Summary};
use wavediff_engine::lanes::LANES;
use wavediff_report::chip_order;

use crate::Out;

pub fn print_counts(out: Out, summary: &Summary) -> io::Result<()> {
    let mut reasons: Vec<_> = summary.unsupported.iter().collect();
    reasons.sort_by_key(|(_, count)| std::cmp::Reverse(**count));
    for (reason, count) in reasons.iter().take(5) {
        note!("{count} cases were not judged: {reason}");
    }
    if !summary.counts.is_empty() {
        writeln!(out)?;
    }
    summary.counts.iter().try_for_each(|(label, count)| writeln!(out, "{count:10}  {label}"))?;
    print_streams(out, &summary.streams)
}

/// A row for each chip and release, and a column for each lane.
fn print_streams(out: Out, streams: &[StreamSummary]) -> io::Result<()> {
    let has_releases = streams.iter().any(|stream| stream.llvm != streams[0].llvm);
    let mut rows: BTreeMap<_, Vec<&StreamSummary>> = BTreeMap::new();
    for stream in streams {
        let release = if has_releases { format!(" {}", stream.llvm) } else { String::new() };
        rows.entry((chip_order(&stream.target), format!("{}{release}", stream.target)))
            .or_default()
            .push(stream);
    }
    let used: BTreeSet<&str> = streams.iter().map(|stream| stream.lane).collect();
    let lanes: Vec<&str> =
        LANES.iter().map(|lane| lane.name).filter(|name| used.contains(name)).collect();
    let line = |out: Out, label: &str, cells: Vec<String>| {
        writeln!(
            out,
            "{label:16}{}",
            cells.iter().map(|cell| format!("{cell:>12}")).collect::<String>().trim_end()
        )
    };
    writeln!(out)?;
    line(out, "Checked", lanes.iter().map(|&lane| lane.into()).collect())?;
    let mut unreached: BTreeMap<usize, Vec<&str>> = BTreeMap::new();
    for ((_, label), own) in &rows {
        let mut cells = vec![String::new(); lanes.len()];
        for stream in own {
            let column = lanes.iter().position(|lane| *lane == stream.lane).expect("it is used");
            cells[column] =
                if stream.reached { HumanCount(stream.checked).to_string() } else { "-".into() };
            if !stream.reached {
                unreached.entry(column).or_default().push(label);
            }
        }
        line(out, label, cells)?;
    }
    if unreached.is_empty() {
        return Ok(());
    }
    let names = unreached
        .iter()
        .map(|(&column, chips)| format!("{} on {}", lanes[column], chips.join(", ")));
    writeln!(out, "Never reached: {}.", names.collect::<Vec<_>>().join("; "))
}

pub fn progress(summary: &Summary, seconds: f64) -> String {
    let (checked, rate) =
        (HumanCount(summary.checked), HumanCount((summary.checked as f64 / seconds) as u64));
    format!(
        "{checked} checked, {rate}/s, {} findings, {} new",
        summary.findings.len(),
        summary.new.len()
    )
}
