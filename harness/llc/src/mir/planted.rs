//! Measures the lane: plants a fault in what a pass leaves, and sees whether that is caught.

use fastrand::Rng;
use wavediff_core::Unit;

use super::machine::{self, Machine};
use super::trace::Trace;
use super::{Case, Mir, Problem, tools};
use crate::machine::{Effort, Search};
use wavediff_core::Result;
use wavediff_core::{Judgement, Lane};

/// Opcodes that differ in one of these pairs take the same operands.
const TWINS: [(&str, &str); 10] = [
    ("_ADD_", "_SUB_"),
    ("_AND_", "_OR_"),
    ("_XOR_", "_OR_"),
    ("_LSHL", "_LSHR"),
    ("_MIN_", "_MAX_"),
    ("_LT_", "_LE_"),
    ("_GT_", "_GE_"),
    ("_EQ_", "_GE_"),
    ("_BFE_U", "_BFE_I"),
    (".sub0", ".sub1"),
];

#[derive(Debug, Default)]
pub struct PlantedCounts {
    pub planted: usize,
    /// The verifier refuses these, so they say nothing of the search for inputs.
    pub invalid: usize,
    /// By the lane's inputs, or by sixteen times as many.
    pub change_behaviour: usize,
    /// As wrong code, and blamed on the pass whose output it was.
    pub caught: usize,
}

/// Another opcode, subregister or immediate, or two operands swapped.
fn mutations(line: &str, rng: &mut Rng) -> Vec<String> {
    let swaps = TWINS.iter().flat_map(|&(a, b)| [(a, b), (b, a)]);
    let swaps = swaps.filter(|(old, _)| line.contains(old));
    let mut all: Vec<_> = swaps.map(|(old, new)| line.replacen(old, new, 1)).collect();
    let (results, rest) = line.split_at(line.len() - machine::sides(line).1.len());
    let mut start = 0;
    for word in rest.split([' ', ',']) {
        if let Ok(number) = word.parse::<i64>() {
            let bits = if number.unsigned_abs() < 8 { 2 } else { 5 };
            let (other, end) = (number ^ 1 << rng.u32(..bits), start + word.len());
            all.push(format!("{results}{}{other}{}", &rest[..start], &rest[end..]));
        }
        start += word.len() + 1;
    }
    if let [a, b, ..] = machine::registers(rest).collect::<Vec<_>>()[..] {
        let other = |each| {
            if each == a {
                b
            } else if each == b {
                a
            } else {
                each
            }
            .into()
        };
        all.push(format!("{results}{}", machine::map_registers(rest, other)));
    }
    all.retain(|each| each != line);
    all
}

fn plant(function: &mut Machine, rng: &mut Rng) -> Option<()> {
    let lines = function.body.iter().enumerate();
    let lines = lines.filter(|(_, line)| machine::opcode(line).is_some());
    let all =
        lines.flat_map(|(at, line)| mutations(line, rng).into_iter().map(move |new| (at, new)));
    let all: Vec<_> = all.collect();
    let (at, line) = rng.choice(all)?;
    function.body[at] = line;
    Some(())
}

impl Mir {
    /// Plants one fault in each of those of `count` generated cases that are right without it.
    pub fn plant_faults(&self, count: usize, seed: u64) -> Result<PlantedCounts> {
        let (mut rng, cases) =
            (Rng::with_seed(seed), self.generate(Unit { seed, number: 0, cases: count })?);
        let traces = self.trace(&cases, usize::MAX)?;
        let judged = traces.iter().zip(self.attribute(&traces)?);
        let right = judged.filter(|(_, judgement)| matches!(judgement, Judgement::Agreed));
        let faulty = right.filter_map(|(trace, _)| {
            let mut trace = trace.clone();
            let last = trace.changes.last_mut().filter(|last| last.at >= trace.case.prelude)?;
            plant(&mut last.after, &mut rng).map(|()| trace)
        });
        let faulty: Vec<Trace> = faulty.collect();
        let outputs = faulty.iter().flat_map(|trace| trace.changes.last());
        let jobs: Vec<_> = outputs.map(|last| (tools::run_pass("none"), &last.after)).collect();
        // Each function that is refused has llc read its whole batch again.
        let verified = jobs.chunks(8).map(|jobs| self.tools.transform(jobs, usize::MAX));
        let verified = faulty.iter().zip(verified.collect::<Result<Vec<_>>>()?.concat());
        let valid = verified.filter(|(_, attempt)| matches!(attempt, Some(Ok(_))));
        let valid: Vec<Trace> = valid.map(|(trace, _)| trace.clone()).collect();
        // A hint changes every later draw, so these inputs are not the lane's own.
        let search = Search::new(Effort::checking(1, false), vec![seed]);
        let thorough: Vec<Case> = valid
            .iter()
            .map(|trace| Case { search: search.clone(), ..trace.case.clone() })
            .collect();
        let again =
            valid.iter().zip(&thorough).map(|(trace, case)| Trace { case, ..trace.clone() });
        let truths = self.attribute(&again.collect::<Vec<_>>())?;
        let mut tally = PlantedCounts {
            planted: faulty.len(),
            invalid: faulty.len() - valid.len(),
            ..PlantedCounts::default()
        };
        for ((trace, judgement), truth) in valid.iter().zip(self.attribute(&valid)?).zip(truths) {
            let pass = trace.changes.last().map(|last| trace.case.passes[last.at].as_str());
            let is_caught = |judgement: &Judgement<super::MirFault>| {
                matches!(judgement, Judgement::Fault(fault)
                    if matches!(fault.problem, Problem::Wrong(..))
                        && Some(fault.case.last_pass()) == pass)
            };
            tally.caught += usize::from(is_caught(&judgement));
            tally.change_behaviour += usize::from(is_caught(&judgement) || is_caught(&truth));
        }
        Ok(tally)
    }
}
