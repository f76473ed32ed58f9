//! The findings that a user means.

use anyhow::{Result, bail};
use wavediff_engine::causes::RootCause;
use wavediff_engine::{Entry, Store};

/// One finding by its id, the start of that or its signature, or all of a cause by its id or the start of
/// that. The worst is first.
pub fn meant<'a>(entries: &'a [Entry], name: &str) -> Result<&'a [Entry]> {
    let id = name.trim().to_lowercase();
    let starts = |other: &str| !id.is_empty() && other.starts_with(&id);
    let findings = entries
        .chunks(1)
        .filter(|own| own[0].finding.signature == name.trim() || starts(&own[0].finding.id));
    let causes = RootCause::all(entries).filter(|cause| starts(&cause.lead().standing.cause));
    match findings.chain(causes.map(|cause| cause.0)).collect::<Vec<_>>()[..] {
        [only] => Ok(only),
        [] => bail!("no cause or finding is '{name}'; `wavediff list --all` shows them"),
        _ => bail!("several ids start with '{name}'"),
    }
}

/// The finding that is named, or the worst of the cause.
pub fn pick<'a>(entries: &'a [Entry], name: &str) -> Result<&'a Entry> {
    Ok(&meant(entries, name)?[0])
}

/// Each named finding once or, with no names, those for which `is_default` holds.
pub fn named_or(
    store: &Store,
    names: &[String],
    is_default: fn(&Entry) -> bool,
) -> Result<Vec<Entry>> {
    let (mut entries, mut ids) = (store.entries()?, Vec::new());
    for name in names {
        ids.extend(meant(&entries, name)?.iter().map(|entry| entry.finding.id.clone()));
    }
    entries.retain(|e| if ids.is_empty() { is_default(e) } else { ids.contains(&e.finding.id) });
    Ok(entries)
}
