//! The chips and the releases that have a finding.

use std::collections::BTreeSet;
use std::sync::Arc;

use wavediff_core::{Finding, Sighting, release_order};
use wavediff_isa::Chip;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Reach {
    /// A bit for each generation of the AMDGPU chips that have a table, such as bit 9 for gfx90a.
    generations: u32,
    other_chips: BTreeSet<String>,
    /// Major versions.
    releases: BTreeSet<u32>,
    /// On the finding's own chip, as `bisect` gives them.
    pub last_good: Option<String>,
    pub first_fixed: Option<String>,
}

impl Reach {
    pub fn of(finding: &Finding, sightings: &[Arc<Sighting>]) -> Reach {
        let mut reach = Reach::default();
        reach.add_chip(&finding.target);
        let mut releases = vec![&finding.llvm];
        let mut on_own_chip = vec![(release_order(&finding.llvm), &finding.llvm, true)];
        for Sighting { target, mattr, llvm, is_affected } in sightings.iter().map(Arc::as_ref) {
            if *is_affected {
                reach.add_chip(target);
                if !releases.contains(&llvm) {
                    releases.push(llvm);
                }
            }
            if (target, mattr) == (&finding.target, &finding.mattr) {
                on_own_chip.push((release_order(llvm), llvm, *is_affected));
            }
        }
        let major = |llvm: &String| release_order(llvm).first().copied();
        reach.releases.extend(releases.into_iter().filter_map(major));
        on_own_chip.sort_unstable();
        let is_good = |(.., is_affected): &&(_, _, bool)| !is_affected;
        let version = |(_, llvm, _): &(_, &String, _)| llvm.to_string();
        reach.last_good = on_own_chip.iter().take_while(is_good).last().map(version);
        reach.first_fixed = on_own_chip.iter().rev().take_while(is_good).last().map(version);
        reach
    }

    fn add_chip(&mut self, chip: &str) {
        match Chip::named(chip) {
            Some(known) => self.generations |= 1 << known.generation,
            None => _ = self.other_chips.insert(chip.into()),
        }
    }

    /// Takes in the chips and releases of another finding of the same cause.
    pub fn widen(&mut self, other: &Reach) {
        self.generations |= other.generations;
        self.other_chips.extend(other.other_chips.iter().cloned());
        self.releases.extend(&other.releases);
    }

    /// How many generations have it.
    pub fn width(&self) -> usize {
        self.generations.count_ones() as usize + usize::from(!self.other_chips.is_empty())
    }

    pub fn is_regression(&self) -> bool {
        self.last_good.is_some()
    }

    /// Such as `GFX6-8,11`.
    pub fn chips(&self) -> String {
        let generations =
            Vec::from_iter((0..u32::BITS).filter(|each| self.generations >> each & 1 != 0));
        let mut names: Vec<_> = generations.chunk_by(|a, b| a + 1 == *b).map(span).collect();
        if let Some(first) = names.first_mut() {
            first.insert_str(0, "GFX");
        }
        names.extend(self.other_chips.iter().cloned());
        names.join(",")
    }

    /// Such as `16-22`, or `22, not 19` for a regression.
    pub fn releases(&self) -> String {
        let bad = span(&Vec::from_iter(self.releases.iter().copied()));
        let good = self.last_good.as_ref().and_then(|good| release_order(good).first().copied());
        match good.filter(|good| self.releases.first() > Some(good)) {
            Some(good) => format!("{bad}, not {good}"),
            None => bad,
        }
    }
}

fn span(numbers: &[u32]) -> String {
    match numbers {
        [first, .., last] => format!("{first}-{last}"),
        _ => numbers.iter().map(u32::to_string).collect(),
    }
}
