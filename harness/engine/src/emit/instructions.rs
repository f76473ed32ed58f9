//! The tests of findings about one instruction, alone or in the files that they share.

use rustc_hash::FxHashMap;
use wavediff_core::test_text::WriteUp;
use wavediff_core::{Blame, Finding, Result};
use wavediff_mc::emit::draft::{Seen, TriedTest, drafts};
use wavediff_mc::emit::group::{file_of, groups};

use super::EmitConfig;
use super::folder::Folder;
use crate::store::Store;

/// By the ids of their findings, each with the name of its file if it shares one.
type Tests = FxHashMap<String, (Option<String>, WriteUp)>;

pub fn tests(
    findings: &[Finding],
    store: &Store,
    folder: &Folder,
    config: &EmitConfig,
) -> Result<Tests> {
    let seen = with_chips(findings, store)?;
    let (tried, mut tests) = (drafts(&seen, &config.tools)?, Tests::default());
    for ((finding, _), tried) in seen.iter().zip(&tried) {
        let write_up = tried.as_ref().map(|tried| (tried.test.render().text, tried.status.clone()));
        tests.insert(finding.id.clone(), (None, write_up.map_err(String::clone)));
    }
    if !config.is_grouped {
        return Ok(tests);
    }

    // A shared file is written anew, so the tests that it already has are drafted again too.
    let mut members = successes(&seen, &tried);
    let mut old_files = FxHashMap::default();
    for name in members.iter().filter_map(|(finding, tried)| file_of(finding, &tried.test)) {
        let text = folder.read(&name)?;
        old_files.insert(name, text);
    }
    let mut earlier = store.findings()?;
    earlier.retain(|finding| {
        !tests.contains_key(&finding.id)
            && old_files.keys().any(|name| folder.has_test_of(&finding.id, name))
    });
    let earlier_seen = with_chips(&earlier, store)?;
    let earlier_tried = drafts(&earlier_seen, &config.tools)?;
    members.extend(successes(&earlier_seen, &earlier_tried));

    for group in groups(&members, &config.tools)? {
        let (text, own) =
            (group.test.render().text, group.members.iter().map(|&member| members[member]));
        // A test that cannot be drafted again keeps its file as it is.
        let is_kept = |line: &str| {
            let input = line.trim_matches(['[', ']']);
            line.is_empty()
                || line.starts_with(group.test.mode.comment())
                || group.test.items.iter().any(|item| item.input == input)
        };
        if old_files.get(&group.name).is_some_and(|old| old.lines().all(is_kept)) {
            for (finding, tried) in own {
                if let Some(test) = tests.get_mut(&finding.id) {
                    *test = (Some(group.name.clone()), Ok((text.clone(), tried.status.clone())));
                }
            }
        }
    }
    Ok(tests)
}

/// Those of the findings that are about one instruction and LLVM.
fn with_chips<'a>(findings: &'a [Finding], store: &Store) -> Result<Vec<Seen<'a>>> {
    let mut seen = Vec::new();
    for finding in findings {
        if finding.reproducer().instruction().is_some() && finding.blame != Blame::Wavediff {
            let mut subtargets: Vec<_> = store
                .as_seen(finding)?
                .into_iter()
                .map(|(_, chip, features)| (chip, features))
                .collect();
            subtargets.sort();
            seen.push((finding, subtargets));
        }
    }
    Ok(seen)
}

fn successes<'a>(
    seen: &[Seen<'a>],
    tried: &'a [std::result::Result<TriedTest<'a>, String>],
) -> Vec<(&'a Finding, &'a TriedTest<'a>)> {
    seen.iter()
        .zip(tried)
        .filter_map(|((finding, _), tried)| Some((*finding, tried.as_ref().ok()?)))
        .collect()
}
