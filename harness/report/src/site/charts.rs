//! Findings and throughput over time, as stacked bars with one for each run.

use maud::{Markup, html};
use wavediff_engine::store::Run;

use crate::{Snapshot, grouped, minute};

/// The latest are drawn.
const BARS: usize = 60;
/// The edges of the plot, in a picture of 560 by 150.
const LEFT: f64 = 44.0;
const RIGHT: f64 = 556.0;
const TOP: f64 = 8.0;
const BOTTOM: f64 = 128.0;

struct Bar<'a, const N: usize> {
    time: &'a str,
    /// From the bottom up.
    values: [u64; N],
}

/// A finding counts as closed from its last change of state on.
pub fn findings(snapshot: &Snapshot) -> Markup {
    let runs: Vec<&Run> = snapshot.runs.iter().filter(|r| r.seed.is_some() || r.new > 0).collect();
    let bar = |index: usize| {
        let (run, next) = (runs[index], runs.get(index + 1));
        let (mut open, mut closed) = (0, 0);
        let entries = snapshot.records.iter().map(|record| &record.entry);
        for entry in entries.filter(|entry| entry.first_seen < run.started_at) {
            let is_settled =
                next.is_none_or(|next| entry.state_changed.as_ref() < Some(&next.started_at));
            *if is_settled && !entry.finding.state.is_open() { &mut closed } else { &mut open } +=
                1;
        }
        Bar { time: &run.started_at, values: [open, run.new, closed] }
    };
    let bars: Vec<_> = (runs.len().saturating_sub(BARS)..runs.len()).map(bar).collect();
    let series = [("known", "known"), ("new", "new"), ("closed", "fixed or ignored")];
    chart("Findings after each run", series, &bars)
}

pub fn throughput(runs: &[Run]) -> Markup {
    let mut bars = Vec::new();
    for run in runs.iter().filter(|run| run.seed.is_some()) {
        let rate = run.seconds.filter(|&s| s > 0.0).map(|s| (run.checked as f64 / s).round());
        bars.extend(rate.map(|rate| Bar { time: &run.started_at, values: [rate as u64] }));
    }
    let latest = &bars[bars.len().saturating_sub(BARS)..];
    chart("Throughput of each run", [("known", "cases a second")], latest)
}

/// A series is a class and a name.
fn chart<const N: usize>(title: &str, series: [(&str, &str); N], bars: &[Bar<N>]) -> Markup {
    let step = tick_step(bars.iter().map(|bar| bar.values.iter().sum()).max().unwrap_or(0));
    let y = |value: u64| BOTTOM - (BOTTOM - TOP) * value as f64 / (3 * step) as f64;
    let slot = (RIGHT - LEFT) / bars.len() as f64;
    let width = (0.72 * slot).min(36.0);
    let number = |value: f64| format!("{value:.1}");
    let describe = |bar: &Bar<N>| {
        let parts = bar.values.iter().zip(series).map(|(n, s)| format!("{} {}", grouped(n), s.1));
        format!("{}: {}", minute(bar.time), parts.collect::<Vec<_>>().join(", "))
    };
    html! {
        section.card.chart {
            header {
                h2 { (title) }
                ul.legend { @for (class, name) in series { li { i class=(class) {} (name) } } }
            }
            @if let (Some(first), Some(last)) = (bars.first(), bars.last()) {
                svg viewBox="0 0 560 150" role="img"
                    aria-label={ (title) ". The last, " (describe(last)) } {
                    @for value in (0..=3).map(|tick| tick * step) {
                        line x1=(LEFT) x2=(RIGHT) y1=(y(value)) y2=(y(value)) {}
                        text x=(LEFT - 6.0) y=(y(value) + 4.0) text-anchor="end" { (brief(value)) }
                    }
                    @for (index, bar) in bars.iter().enumerate() {
                        g {
                            title { (describe(bar)) }
                            @for (level, (class, _)) in series.iter().enumerate() {
                                @let below: u64 = bar.values[..level].iter().sum();
                                @let top = y(below + bar.values[level]);
                                rect class=(class) y=(number(top)) height=(number(y(below) - top))
                                    x=(number(LEFT + slot * (index as f64 + 0.5) - width / 2.0))
                                    width=(number(width)) {}
                            }
                        }
                    }
                    @if bars.len() == 1 {
                        text x=(LEFT + slot / 2.0) y="145" text-anchor="middle" {
                            (minute(last.time))
                        }
                    } @else {
                        text x=(LEFT) y="145" { (minute(first.time)) }
                        text x=(RIGHT) y="145" text-anchor="end" { (minute(last.time)) }
                    }
                }
            } @else {
                p.muted { "No run has ended yet." }
            }
        }
    }
}

/// The smallest round number of which three reach the value.
fn tick_step(highest: u64) -> u64 {
    let powers = (0..18).map(|exponent| 10u64.pow(exponent));
    let mut steps = powers.flat_map(|power| [1, 2, 3, 4, 5, 6, 8].map(|digit| digit * power));
    steps.find(|step| 3 * step >= highest).unwrap_or(u64::MAX / 3)
}

fn brief(value: u64) -> String {
    match value {
        ..1_000 => value.to_string(),
        1_000..1_000_000 => format!("{}k", value as f64 / 1e3),
        _ => format!("{}M", value as f64 / 1e6),
    }
}
