//! Finds a legal instruction that a FileCheck pattern matches.
//!
//! Our parser says where it stops liking a line, so the holes are settled one at a time, each with
//! the filler that gets the parser furthest.

use wavediff_isa::{Isa, Rule};

use super::pattern::{self, Atom, Filled, Hole, Shape, Variables};

/// Four sources, two destinations and one to spare.
const MAX_ADDED_OPERANDS: usize = 7;

/// Lines of compiled code have a dozen at most.
const MAX_HOLES: usize = 32;

/// The worst first. A number counts the atoms before the fault.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Progress {
    Misspelled(usize),
    Unfinished,
    WrongOperand(usize),
    WrongCombination,
    Legal,
}

fn progress(isa: &'static Isa, filled: &Filled) -> Progress {
    let Err(refusal) = isa.parse(&filled.text) else { return Progress::Legal };
    let atoms = filled.starts.partition_point(|&start| start <= refusal.offset);
    match refusal.rule {
        Rule::MissingOperand => Progress::Unfinished,
        Rule::Syntax
        | Rule::UndefinedSymbol
        | Rule::UnknownOpcode
        | Rule::UnknownForm
        | Rule::UnknownName
        | Rule::Inapplicable
        | Rule::RegisterRange
        | Rule::ModifierOrder => Progress::Misspelled(atoms),
        Rule::ConstantBus | Rule::DualBank | Rule::DualParity | Rule::Overlap => {
            Progress::WrongCombination
        }
        _ => Progress::WrongOperand(atoms),
    }
}

/// A pattern matches part of a line, so operands that it leaves out are added, unless `is_whole`.
pub fn instruction(
    isa: &'static Isa,
    pattern: &str,
    is_whole: bool,
    variables: &mut Variables,
) -> Option<String> {
    pattern::shapes(pattern, variables)?.into_iter().find_map(|mut shape| {
        let mut choices = vec![0; shape.atoms.len()];
        for _ in 0..=MAX_ADDED_OPERANDS {
            let (reached, filled) = improve(isa, &shape, &mut choices)?;
            if reached == Progress::Legal {
                shape.define(&filled, variables);
                return Some(filled.text.trim().to_owned());
            } else if reached != Progress::Unfinished || is_whole || shape.is_closed {
                break;
            }
            let text = filled.text.trim();
            let separator = if text.contains(' ') && !text.ends_with(',') { ", " } else { " " };
            shape.atoms.extend([Atom::Text(separator.into()), Atom::Hole(Hole::anything())]);
            choices.extend([0, 0]);
        }
        None
    })
}

/// Makes the one change that helps most, for as long as any does.
fn improve(isa: &'static Isa, shape: &Shape, choices: &mut [usize]) -> Option<(Progress, Filled)> {
    let attempt = |choices: &[usize]| shape.fill(choices).map(|f| (progress(isa, &f), f));
    let is_hole = |&index: &usize| matches!(shape.atoms[index], Atom::Hole(_));
    let holes: Vec<usize> = (0..choices.len()).filter(is_hole).collect();
    let mut best = attempt(choices).filter(|_| holes.len() <= MAX_HOLES)?;
    // The parser judges no operand before it has them all.
    while ![Progress::Legal, Progress::Unfinished].contains(&best.0) {
        let mut change = None;
        for &hole in &holes {
            let mut changed = choices.to_vec();
            let tries = (0..).map_while(|choice| {
                changed[hole] = choice;
                Some((choice, attempt(&changed)?))
            });
            for (choice, next) in tries {
                if next.0 > best.0 {
                    (best, change) = (next, Some((hole, choice)));
                }
            }
        }
        let Some((hole, choice)) = change else { break };
        choices[hole] = choice;
    }
    Some(best)
}
