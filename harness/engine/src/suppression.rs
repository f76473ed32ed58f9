//! A reviewed list of the findings that are not to be reported.

use std::fs::File;
use std::ops::RangeInclusive;
use std::path::Path;

use wildmatch::WildMatch;

use wavediff_core::release_order;
use wavediff_core::{Error, Result, files};

#[derive(Clone, Debug)]
pub struct Suppression {
    /// File and line.
    pub place: String,
    pub pattern: WildMatch,
    pub reason: String,
    pub link: String,
    /// Major versions.
    pub releases: RangeInclusive<u32>,
}

const FORMAT: &str = "write `signature pattern | reason | link | releases`";

impl Suppression {
    /// One on each line that is not blank or a comment.
    pub fn read(path: &Path) -> Result<Vec<Suppression>> {
        let file = File::open(path).map_err(|e| Error::Io(path.into(), e))?;
        let (name, mut all) = (path.to_string_lossy(), Vec::new());
        files::for_each_line(&name, file, |number, line| -> Result<()> {
            let line = line.trim();
            if !line.is_empty() && !line.starts_with('#') {
                all.push(Suppression::parse(format!("{name}:{number}"), line)?);
            }
            Ok(())
        })?;
        Ok(all)
    }

    fn parse(place: String, line: &str) -> Result<Suppression> {
        let fault = |what: String| Err(Error::Input(place.clone(), what));
        let separator = if line.contains('|') { '|' } else { '\t' };
        let mut fields = line.split(separator).map(str::trim);
        let [pattern, reason, link, releases] = [(); 4].map(|()| fields.next().unwrap_or(""));
        if pattern.is_empty()
            || pattern.contains(char::is_whitespace)
            || fields.any(|f| !f.is_empty())
        {
            return fault(FORMAT.into());
        } else if reason.is_empty() {
            return fault(format!("a suppression needs a reason; {FORMAT}"));
        } else if major_range(link).is_some_and(|_| link.contains(char::is_numeric))
            && releases.is_empty()
        {
            return fault(format!("'{link}' stands in the place of the link; {FORMAT}"));
        }
        let Some(releases) = major_range(releases) else {
            return fault(format!(
                "'{releases}' is no range of releases, such as 22, 13-19 or 20-"
            ));
        };
        let pattern = WildMatch::new_case_insensitive(pattern);
        Ok(Suppression { place, pattern, reason: reason.into(), link: link.into(), releases })
    }

    pub fn covers(&self, llvm: &str) -> bool {
        release_order(llvm).first().is_some_and(|major| self.releases.contains(major))
    }

    /// The index of the first that applies.
    pub fn find(all: &[Suppression], signature: &str, llvm: &str) -> Option<usize> {
        all.iter().position(|one| one.covers(llvm) && one.pattern.matches(signature))
    }
}

fn major_range(text: &str) -> Option<RangeInclusive<u32>> {
    let text = text.replace("..", "-").replace(['+', '–'], "-").replace('*', "");
    let (first, last) = text.split_once('-').unwrap_or((&text, &text));
    let bound = |text: &str, open| match text.trim() {
        "" => Some(open),
        number => number.parse().ok(),
    };
    Some(bound(first, 0)?..=bound(last, u32::MAX)?).filter(|range| !range.is_empty())
}
