//! The lanes, chips and builds of a run, in the order in which they take turns.

use anyhow::{Result, bail};
use rayon::prelude::*;
use wavediff_core::{DEFAULT_TARGETS, Error, LaneSpec, Options, TargetBuild};
use wavediff_engine::lanes;
use wavediff_isa::Target;
use wavediff_llvm::Build;

use super::Setup;
use super::search::Search;

impl Search {
    fn chips(&self, lanes: &[&LaneSpec]) -> Result<Vec<String>> {
        let (features, fits) =
            (&self.features.mattr, |chip: &str| lanes.iter().any(|lane| (lane.fits)(chip)));
        let named: Vec<String> =
            self.target.iter().map(|chip| chip.trim().to_lowercase()).collect();
        if let Some(chip) = named.iter().find(|id| !fits(id.split(':').next().unwrap_or(id))) {
            bail!(
                "none of these lanes is for '{chip}'; ptx is for sm_NN, asm and bytes for any gfx chip, \
                 and the others for those that we have tables for"
            );
        } else if !named.is_empty() {
            return Ok(named);
        }
        let mut chips = DEFAULT_TARGETS.to_vec();
        chips.retain(|chip| features.is_empty() || Target::new(chip, features).is_ok());
        if chips.is_empty() {
            Target::new(DEFAULT_TARGETS[0], features)?;
        }
        Ok(chips.into_iter().filter(|chip| fits(chip)).map(String::from).collect())
    }

    /// A chip or a lane that was named must run under some build.
    pub fn set_up(&self, builds: &[Build], options: &Options) -> Result<Setup> {
        let mut lanes =
            if self.lane.is_empty() { lanes::by_default(options) } else { self.lane.clone() };
        lanes.sort_by_key(|lane| lanes::position(lane.name));
        lanes.dedup_by_key(|lane| lane.name);
        let mut targets = Vec::new();
        for chip in self.chips(&lanes)? {
            targets.extend(
                builds.iter().map(|build| TargetBuild::new(build, &chip, &self.features.mattr)),
            );
        }
        let opened: Vec<_> =
            targets.par_iter().map(|target| lanes::open_all(target, &lanes, options)).collect();
        let (mut fuzzers, mut lacks) = (Vec::new(), Vec::new());
        for (target, opened) in targets.iter().zip(opened) {
            for (lane, result) in opened {
                match result {
                    Err(error) if error.is_unsupported() => {
                        lacks.push((lane.name, &target.chip, error))
                    }
                    result => fuzzers.push(result?),
                }
            }
        }
        let (mut left_out, mut noted) = (Vec::new(), Vec::new());
        for (lane, chip, error) in lacks {
            let lacks_chip = matches!(
                error,
                Error::Llvm(
                    wavediff_llvm::Error::Unknown { .. } | wavediff_llvm::Error::Unserved(_)
                )
            );
            if !self.target.is_empty() && fuzzers.iter().all(|fuzzer| fuzzer.target().chip != *chip)
                || !self.lane.is_empty() && fuzzers.iter().all(|fuzzer| fuzzer.lane() != lane)
            {
                return Err(error.into());
            }
            let why = format!("{error}; leaving out what needs it");
            if !noted.contains(&why) {
                note!("{why}");
                left_out
                    .extend((!lacks_chip || !self.target.is_empty()).then(|| error.to_string()));
                noted.push(why);
            }
        }
        if fuzzers.is_empty() {
            bail!("nothing is left to run");
        }
        if options.only.is_set() {
            let names: Vec<Vec<String>> = fuzzers.par_iter().map(|fuzzer| fuzzer.names()).collect();
            options.only.check(&names.iter().flatten().cloned().collect())?;
            let mut is_aimed =
                names.iter().map(|own| own.iter().any(|name| options.only.matches(name)));
            fuzzers.retain(|_| is_aimed.next() == Some(true));
        }
        let fuzzers = interleaved(fuzzers, |fuzzer| {
            lanes::position(fuzzer.lane()).expect("it is registered")
        });
        Ok(Setup { fuzzers, left_out })
    }
}

/// The lanes take turns, each starting at another chip. A short run does not get through one round
/// of all streams, and so still meets every lane and every chip.
fn interleaved<T>(streams: Vec<T>, lane_of: impl Fn(&T) -> usize) -> Vec<T> {
    let lanes: Vec<usize> = streams.iter().map(lane_of).collect();
    let turn = |index: usize| {
        let lane = lanes[index];
        let count = |lanes: &[usize]| lanes.iter().filter(|&&other| other == lane).count();
        let (position, total) = (count(&lanes[..index]), count(&lanes));
        ((position + lane * total * 2 / 3) % total, lane)
    };
    let mut numbered: Vec<_> = streams.into_iter().enumerate().collect();
    numbered.sort_by_cached_key(|(index, _)| turn(*index));
    numbered.into_iter().map(|(_, stream)| stream).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_first_turns_meet_every_lane_on_different_chips() {
        let mut streams: Vec<_> = (0..3).flat_map(|chip| [(0, chip), (1, chip)]).collect();
        streams.push((5, 3));
        let turns = super::interleaved(streams, |(lane, _)| *lane);
        assert_eq!((&turns[..3], turns.len()), (&[(0, 0), (1, 1), (5, 3)][..], 7));
    }
}
