//! Smaller versions of a machine function in SSA form. They compute something else.

use rustc_hash::FxHashSet;

use super::machine::{self, Machine};

/// A function has about as many neighbours as lines, so the work grows with the square.
const MAX_LINES: usize = 400;

/// Removes the instructions that only compute registers that nothing reads.
fn sweep(mut body: Vec<String>) -> Vec<String> {
    loop {
        let reads = body.iter().flat_map(|line| machine::registers(machine::sides(line).1));
        let reads: FxHashSet<&str> = reads.collect();
        let is_needed = |line: &&String| {
            let (results, rest) = machine::sides(line);
            let has_effect = ["implicit-def $", "SI_", "ATOMIC", "$exec,"]
                .iter()
                .any(|each| rest.contains(each));
            let is_read = machine::registers(results).any(|register| reads.contains(register));
            has_effect || is_read || !results.contains('%') || results.contains('$')
        };
        let kept: Vec<String> = body.iter().filter(is_needed).cloned().collect();
        if kept.len() == body.len() {
            return kept;
        }
        body = kept;
    }
}

/// The shortest first. The verifier sorts out those that break a rule.
pub fn neighbours(function: &Machine) -> Vec<Machine> {
    let lines = &function.body;
    if lines.len() > MAX_LINES {
        return Vec::new();
    }
    let results: Vec<_> = lines.iter().map(|line| machine::result(line)).collect();
    let class_of = |register: &str| results.iter().flatten().find(|each| each.0 == register);
    // A register may now live longer.
    let substitute = |line: &str, old: &str, new: &str| {
        let (results, rest) = line.split_at(line.len() - machine::sides(line).1.len());
        let rest = machine::map_registers(rest, |each| if each == old { new } else { each }.into());
        format!("{results}{}", rest.replace("killed ", ""))
    };
    let mut bodies = vec![lines.clone()];
    for (at, line) in lines.iter().enumerate() {
        let operands = machine::registers(machine::sides(line).1);
        let mut replace = |old: &str, new: &str| {
            bodies.push(lines.iter().map(|line| substitute(line, old, new)).collect());
        };
        match results[at] {
            _ if machine::opcode(line) == Some("PHI") => {}
            Some((register, class)) => {
                let first = results[..at].iter().flatten().filter(|each| each.1 == class).take(2);
                let alike = operands.filter_map(class_of).filter(|each| each.1 == class);
                alike.chain(first).for_each(|(other, _)| replace(register, other));
            }
            None if line.contains("STORE") || line.starts_with("DS_WRITE") => {
                bodies.push([&lines[..at], &lines[at + 1..]].concat());
            }
            None => {}
        }
    }
    let mut bodies: Vec<_> = bodies.into_iter().map(sweep).collect();
    bodies.retain(|body| body.len() < lines.len());
    bodies.sort_by(|a, b| (a.len(), a).cmp(&(b.len(), b)));
    bodies.dedup();
    bodies.into_iter().map(|body| Machine { body, ..function.clone() }).collect()
}
