//! The findings that a user means.

use anyhow::{Result, bail};
use wavediff_engine::Store;
use wavediff_engine::store::Entry;

/// By its id, the start of that, or its signature.
pub fn pick<'a>(entries: &'a [Entry], name: &str) -> Result<&'a Entry> {
    let id = name.trim().to_lowercase();
    let is_meant = |Entry { finding, .. }: &&Entry| {
        finding.signature == name.trim() || (!id.is_empty() && finding.id.starts_with(&id))
    };
    match entries.iter().filter(is_meant).collect::<Vec<_>>()[..] {
        [only] => Ok(only),
        [] => bail!("no finding is '{name}'; `wavediff list --all` shows them"),
        _ => bail!("several findings start with '{name}'"),
    }
}

/// Each named finding once or, with no names, those for which `is_default` holds.
pub fn named_or(
    store: &Store,
    names: &[String],
    is_default: fn(&Entry) -> bool,
) -> Result<Vec<Entry>> {
    let mut entries = store.entries()?;
    let ids = names.iter().map(|name| Ok(pick(&entries, name)?.finding.id.clone()));
    let ids: Vec<String> = ids.collect::<Result<_>>()?;
    entries.retain(|e| if ids.is_empty() { is_default(e) } else { ids.contains(&e.finding.id) });
    Ok(entries)
}
