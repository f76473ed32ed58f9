//! `wavediff replay`.

use std::collections::HashSet;

use anyhow::Result;
use clap::Args;
use wavediff_engine::{Store, replay};

use crate::options::{Database, Format, Jobs, Llvm, Steering};
use crate::selection::named_or;
use crate::suppressions::Suppressions;
use crate::table::print_findings;
use crate::{Out, Status, print_json};

#[derive(Args)]
pub struct Replay {
    /// The findings to try [default: all]
    #[arg(value_name = "ID")]
    ids: Vec<String>,
    #[command(flatten)]
    llvm: Llvm,
    #[command(flatten)]
    steering: Steering,
    #[command(flatten)]
    suppressions: Suppressions,
    /// Exit with 1 if a finding regresses, or its input shows a new one, and with 3 if one cannot be tried
    #[arg(long)]
    fail_on_new: bool,
    #[command(flatten)]
    jobs: Jobs,
    #[command(flatten)]
    database: Database,
    #[command(flatten)]
    format: Format,
}

impl Replay {
    pub fn run(self, out: Out) -> Result<Status> {
        self.jobs.start()?;
        let (builds, suppressions) = (self.llvm.or_newest()?, self.suppressions.read()?);
        let mut store = Store::open(&self.database.path)?;
        let entries = named_or(&store, &self.ids, |_| true)?;
        let options = &self.steering.options();
        let replay = replay::Replay { builds: &builds, options, suppressions: &suppressions };
        let replayed = replay.run(&entries, &mut store)?;
        let replay::Replayed { fixed, regressed, new, showing, undecided, signed_anew, .. } =
            &replayed;
        let moved: HashSet<&String> = fixed.iter().chain(regressed).chain(new).collect();
        let mut changed = store.entries()?;
        changed.retain(|entry| moved.contains(&entry.finding.signature));
        if !changed.is_empty() {
            print_findings(out, &changed, self.format.json)?;
        }
        let newest = &builds[builds.len() - 1..];
        let stale = self.suppressions.report(&suppressions, &replayed.suppressed, newest);
        let (llvm, tried) = (&newest[0].version, entries.len());
        let [fixed, regressed, new] = [fixed, regressed, new].map(Vec::len);
        if self.format.json {
            let summary = serde_json::json!({
                "llvm": llvm, "replayed": tried, "showing": showing, "undecided": undecided,
                "fixed": fixed, "regressed": regressed, "new": new, "signed_anew": signed_anew,
                "suppressed": replayed.suppressed.iter().sum::<u64>(), "stale_suppressions": stale,
            });
            print_json(out, &summary)?;
        } else {
            write!(out, "Of {tried} findings, {showing} show on LLVM {llvm} and {undecided} ")?;
            writeln!(out, "cannot be told: {fixed} fixed, {regressed} regressed, {new} new.")?;
            if *signed_anew > 0 {
                writeln!(out, "{signed_anew} have a new signature and id, and keep their triage.")?;
            }
        }
        if replayed.of_later_releases > 0 {
            note!(
                "{} findings keep their state, as they are known from a later release than {llvm}",
                replayed.of_later_releases
            );
        }
        let is_idle = showing + replayed.gone == 0;
        if !self.fail_on_new {
            return Ok(Status::of(false, is_idle && !replayed.untried.is_empty()));
        }
        let shortfall = match &replayed.untried[..] {
            [] => is_idle.then(|| "the database holds no finding that can be tried".into()),
            ids => Some(format!("LLVM {llvm} cannot tell for {}", ids.join(", "))),
        };
        Ok(Status::of_gate(regressed + new > 0, shortfall.as_slice()))
    }
}
