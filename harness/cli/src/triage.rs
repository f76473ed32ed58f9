//! `wavediff triage`.

use anyhow::{Result, bail};
use clap::{ArgGroup, Args};
use wavediff_core::State;
use wavediff_engine::Entry;
use wavediff_engine::Store;
use wavediff_engine::store::{Change, ChangedBy};

use crate::options::{Database, Format, keyword};
use crate::selection::{named_or, pick};
use crate::table::print_findings;
use crate::{Out, Status};

#[derive(Args)]
#[command(group(ArgGroup::new("change").required(true).multiple(true)))]
// The usage that clap derives puts the group before the ids.
#[command(override_usage = "wavediff triage [OPTIONS] <ID,..> [STATE]")]
pub struct Triage {
    /// Ids of causes or findings, starts of ids or signatures, with commas between them
    #[arg(value_name = "ID")]
    ids: String,
    /// new, confirmed, reported, ignored, fixed or regressed
    #[arg(group = "change", value_parser = keyword::<State>)]
    state: Option<State>,
    /// Replace the note
    #[arg(long, group = "change", value_name = "TEXT", allow_hyphen_values = true)]
    note: Option<String>,
    /// Replace the link to the report or the fix
    #[arg(long, group = "change", value_name = "URL")]
    link: Option<String>,
    /// Ignore it, and count its hits for this finding. Setting a state undoes that
    #[arg(long, group = "change", value_name = "ID", conflicts_with = "state")]
    duplicate_of: Option<String>,
    /// Say that one patch would fix it and this other cause
    #[arg(long, group = "change", value_name = "ID")]
    join: Option<String>,
    /// Take it out of its cause, into one of its own
    #[arg(long, group = "change", conflicts_with_all = ["join", "duplicate_of"])]
    split: bool,
    #[command(flatten)]
    database: Database,
    #[command(flatten)]
    format: Format,
}

impl Triage {
    pub fn run(self, out: Out) -> Result<Status> {
        let mut store = Store::open(&self.database.path)?;
        let names: Vec<String> = self.ids.split(',').map(String::from).collect();
        let all = store.entries()?;
        let named = named_or(&store, &names, |_| false)?;
        let joined = self.join.as_ref().map(|other| pick(&all, other)).transpose()?;
        let mut changes = Vec::new();
        for entry in &named {
            let signature = entry.finding.signature.as_str();
            let mut own = Vec::from_iter(self.state.map(Change::State));
            own.extend(self.note.clone().map(Change::Note));
            own.extend(self.link.clone().map(Change::Link));
            if entry.duplicate_of.is_some() && self.state.is_some_and(|s| s != State::Ignored) {
                own.push(Change::DuplicateOf(None));
            }
            let kin = joined.or(self.split.then_some(entry));
            own.extend(kin.map(|kin| Change::JoinedTo(kin.finding.signature.clone())));
            changes.extend(own.into_iter().map(|change| (signature, change)));
            if let Some(other) = &self.duplicate_of {
                changes.extend(merge(&all, entry, pick(&all, other)?)?);
            }
        }
        let changes: Vec<_> =
            changes.into_iter().map(|(signature, change)| (signature, change, "")).collect();
        store.change(&changes, ChangedBy::Triage)?;
        let ids: Vec<String> = named.into_iter().map(|entry| entry.finding.id).collect();
        print_findings(out, &named_or(&store, &ids, |_| false)?, self.format.json)?;
        Ok(Status::Done)
    }
}

/// A duplicate always names a finding that is none itself.
fn merge<'a>(
    all: &'a [Entry],
    entry: &'a Entry,
    other: &'a Entry,
) -> Result<Vec<(&'a str, Change)>> {
    let (id, signature) = (&entry.finding.id, entry.finding.signature.as_str());
    let kept = other.duplicate_of.as_ref().map_or(Ok(other), |id| pick(all, id))?;
    if kept.finding.id == *id {
        bail!("{id} would be a duplicate of itself");
    }
    let followers = all.iter().filter(|e| e.duplicate_of.as_ref() == Some(id)).chain([entry]);
    let moved = followers.map(|Entry { finding, .. }| {
        (finding.signature.as_str(), Change::DuplicateOf(Some(kept.finding.signature.clone())))
    });
    Ok(moved.chain([(signature, Change::State(State::Ignored))]).collect())
}
