//! Reduces a start state to the registers that a difference needs.

use std::ops::Range;

use super::counterexample::{Counterexample, Input, Location};
use super::start::Start;
use super::{Difference, Sides};
use crate::wave::Wave;

pub fn shrink(sides: &mut Sides, start: Start, difference: Difference) -> Counterexample {
    let blank = Wave::new(sides.waves[0].isa);
    let is_blank = |input: &Input| input.values == [blank.get(input.register)];
    let reset = |input: &mut Input, _| input.values = vec![blank.get(input.register)];
    let count = start.inputs.len();
    let mut search = Search { sides, start, difference };
    search.attempt(|start| start.memory_seed = None);
    search.simplify(0..count, &reset);
    let lanes = match search.difference.location {
        Location::Register { register, lane } if register.is_vector() => lane..lane + 1,
        _ => 0..blank.isa.target.lanes(),
    };
    let spread = |input: &mut Input, lane| input.values = vec![input.in_lane(lane)];
    let has_one_value = lanes.into_iter().any(|lane| {
        search.attempt(|start| start.inputs.iter_mut().for_each(|input| spread(input, lane)))
    });
    if !has_one_value {
        search.simplify(0..count, &spread);
    }
    search.simplify(0..count, &reset);
    let Search { start, difference: Difference { location, values: [left, right] }, .. } = search;
    let inputs = start.inputs.into_iter().filter(|input| !is_blank(input)).collect();
    Counterexample { inputs, memory_seed: start.memory_seed, location, left, right }
}

struct Search<'a> {
    sides: &'a mut Sides,
    start: Start,
    difference: Difference,
}

impl Search<'_> {
    /// Keeps a change if the two sides still differ.
    fn attempt(&mut self, change: impl FnOnce(&mut Start)) -> bool {
        let mut start = self.start.clone();
        change(&mut start);
        let Ok(Some(difference)) = self.sides.run(&start) else { return false };
        (self.start, self.difference) = (start, difference);
        true
    }

    /// Changes as many of these inputs as can be, by halving. `change` gets the lane that differs.
    fn simplify(&mut self, inputs: Range<usize>, change: &impl Fn(&mut Input, usize)) {
        let lane = self.difference.location.lane();
        let is_done = self.attempt(|start| {
            start.inputs[inputs.clone()].iter_mut().for_each(|input| change(input, lane));
        });
        if !is_done && inputs.len() > 1 {
            let middle = inputs.start.midpoint(inputs.end);
            self.simplify(middle..inputs.end, change);
            self.simplify(inputs.start..middle, change);
        }
    }
}
