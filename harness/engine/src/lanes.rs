//! The registry of lanes.

use wavediff_core::{Fuzzer, LaneSpec, Options, Result, TargetBuild, Tool};

pub static LANES: &[&LaneSpec] = &[
    &wavediff_mc::instruction::ASM,
    &wavediff_mc::instruction::BYTES,
    &wavediff_mc::exec::LANE,
    &wavediff_mc::object::LANE,
    &wavediff_llc::codegen::LANE,
    &wavediff_llc::mir::LANE,
    &wavediff_llc::ptx::LANE,
];

pub fn named(name: &str) -> Option<&'static LaneSpec> {
    position(name).map(|at| LANES[at])
}

pub fn position(name: &str) -> Option<usize> {
    LANES.iter().position(|lane| lane.name.eq_ignore_ascii_case(name))
}

/// The lanes to use where the user names none.
pub fn by_default(options: &Options) -> Vec<&'static LaneSpec> {
    LANES.iter().copied().filter(|lane| lane.takes_subject || options.subject.is_none()).collect()
}

/// Each of the lanes that is for the chip, or why it cannot run there.
pub fn open_all(
    target: &TargetBuild,
    lanes: &[&'static LaneSpec],
    options: &Options,
) -> Vec<(&'static LaneSpec, Result<Box<dyn Fuzzer>>)> {
    let mut opened: Vec<(_, Result<Box<dyn Fuzzer>>)> = Vec::new();
    for &lane in lanes.iter().filter(|lane| (lane.fits)(&target.chip)) {
        let sibling = opened.iter().find_map(|(_, other)| other.as_ref().ok()?.sibling(lane.name));
        opened.push((lane, sibling.map_or_else(|| open_one(target, lane, options), Ok)));
    }
    opened
}

fn open_one(target: &TargetBuild, lane: &LaneSpec, options: &Options) -> Result<Box<dyn Fuzzer>> {
    match lane.tool {
        Tool::LlvmMc => (lane.open)(target, options),
        Tool::Llc => {
            (lane.open)(&TargetBuild { build: target.build.of_llc()?, ..target.clone() }, options)
        }
    }
}

/// Nothing if there is no such lane for the chip, or the build lacks what the lane needs.
pub fn open(
    target: &TargetBuild,
    lane: &str,
    options: &Options,
) -> Result<Option<Box<dyn Fuzzer>>> {
    match open_all(target, named(lane).as_slice(), options).pop() {
        Some((_, Err(error))) if error.is_unsupported() => Ok(None),
        opened => opened.map(|(_, fuzzer)| fuzzer).transpose(),
    }
}
