//! Code that also runs in the lanes that are not active: all that `llvm.amdgcn.strict.wwm` needs.
//!
//! It is modelled if it is plain computation in one block, and what it takes from other lanes is
//! seen only through that intrinsic. An inactive lane holds what `set.inactive` gives it.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::Result;
use super::intrinsic::{Meaning, Wave};
use super::machine::{Frame, Machine, Member};
use super::plan::{Call, Step};
use crate::{Cell, Function, Op};

/// For each `strict.wwm`, the steps that it needs, in order. Steps are known by their indices.
pub(super) type Regions = FxHashMap<usize, Vec<usize>>;

fn is(step: &Step, names: &[&str]) -> bool {
    let Op::Intrinsic(name) = &step.instruction.op else { return false };
    name.strip_prefix("llvm.amdgcn.")
        .is_some_and(|own| names.iter().any(|each| own.starts_with(each)))
}

const SETS_INACTIVE: [&str; 1] = ["set.inactive"];
const ENDS_REGION: [&str; 2] = ["wwm", "strict.wwm"];
/// The others tell which lanes are active, and LLVM does not say which those are here.
const MOVES: [&str; 7] =
    ["update.dpp", "mov.dpp", "permlane", "ds.swizzle", "ds.bpermute", "readlane", "writelane"];

pub(super) fn ends_region(step: &Step) -> bool {
    is(step, &ENDS_REGION)
}

/// Of one function, so that their sum stays linear.
const MAX_STEPS: usize = 4096;

/// Nothing if some whole-wave code is not modelled.
pub(super) fn regions(function: &Function, steps: &[Step]) -> Option<Regions> {
    let sources = |step: &Step| -> Vec<usize> {
        let values = step.instruction.operands.iter().filter_map(|operand| operand.value());
        values.filter_map(|value| value.checked_sub(function.parameters.len())).collect()
    };
    let (mut regions, mut inside, mut block_start) = (Regions::default(), BTreeSet::new(), 0);
    let mut total = 0;
    for step in steps {
        if step.instruction.op.is_terminator() {
            block_start = step.index + 1;
        } else if is(step, &ENDS_REGION) {
            let (mut region, mut pending) = (BTreeSet::new(), sources(step));
            while let Some(source) = pending.pop().map(|index| &steps[index]) {
                let goes_on = match source.meaning? {
                    Meaning::Launch(_) => continue,
                    Meaning::WholeWave if is(source, &ENDS_REGION) => continue,
                    Meaning::WholeWave => !is(source, &SETS_INACTIVE),
                    Meaning::Wave(_) if is(source, &MOVES) => true,
                    Meaning::Item(_)
                    | Meaning::Bits(_)
                    | Meaning::Floats(..)
                    | Meaning::Address(_)
                    | Meaning::Lane(_) => true,
                    _ => return None,
                };
                total += 1;
                if source.index < block_start || total > MAX_STEPS {
                    return None;
                }
                if region.insert(source.index) && goes_on {
                    pending.extend(sources(source));
                }
            }
            inside.extend(region.iter().copied());
            regions.insert(step.index, region.into_iter().collect());
        } else if matches!(step.meaning, Some(Meaning::WholeWave)) && !is(step, &SETS_INACTIVE) {
            return None;
        }
    }
    let mut sees_others = BTreeSet::new();
    for step in steps {
        let is_own = is(step, &SETS_INACTIVE) || inside.contains(&step.index) && is(step, &MOVES);
        if is_own
            || inside.contains(&step.index)
                && sources(step).iter().any(|at| sees_others.contains(at))
        {
            sees_others.insert(step.index);
        }
    }
    let is_outside = |step: &&Step| !inside.contains(&step.index) && !is(step, &ENDS_REGION);
    let leaks =
        steps.iter().filter(is_outside).flat_map(sources).any(|at| sees_others.contains(&at));
    (!leaks).then_some(regions)
}

impl Machine<'_> {
    /// Runs the region of a `strict.wwm` again, in all lanes of the wave of `members`.
    pub fn in_whole_wave(
        &mut self,
        frame: &mut Frame,
        end: &Step,
        region: &[usize],
        members: &[Member],
    ) -> Result<()> {
        let (launch, plan) = (self.launch, frame.plan);
        let size = launch.wave_size as usize;
        self.spend(0, size * (region.len() + plan.frame_size / 4))?;
        let (mut lanes, mut is_active) =
            (vec![vec![Cell::POISON; plan.frame_size]; size], vec![false; size]);
        let lane_of = |member: &Member| launch.items[member.item].lane as usize;
        for member in members {
            lanes[lane_of(member)].copy_from_slice(frame.call(end, *member).frame);
            is_active[lane_of(member)] = true;
        }
        let (constants, item) = (frame.constants.clone(), members[0].item);
        for step in region.iter().map(|&index| &plan.steps[index]) {
            let call =
                |lane: usize| Call { step, frame: &lanes[lane], constants: &constants, item };
            let wave = Wave {
                launch,
                lanes: std::array::from_fn(|lane| (lane < size).then(|| call(lane))),
            };
            let mut results = vec![Vec::new(); size];
            for (lane, out) in results.iter_mut().enumerate() {
                match step.meaning.expect("it is computation") {
                    Meaning::WholeWave => {
                        out.extend_from_slice(call(lane).all(usize::from(!is_active[lane])))
                    }
                    Meaning::Wave(compute) => compute(&wave, &call(lane), lane, out)?,
                    Meaning::Lane(compute) => compute(lane as u32, &call(lane), out),
                    meaning => self.in_one_item(&call(lane), meaning, out)?,
                }
                if out.len() != step.result.length {
                    *out = vec![Cell::POISON; step.result.length];
                }
                if let Some(promises) = &step.promises {
                    promises.apply(&step.instruction.ty, out)?;
                }
            }
            for (own, result) in lanes.iter_mut().zip(results) {
                own[step.result.range()].copy_from_slice(&result);
            }
        }
        for member in members {
            let call =
                Call { step: end, frame: &lanes[lane_of(member)], constants: &constants, item };
            self.finish(frame, end, *member, call.all(0))?;
        }
        Ok(())
    }
}
