//! Assembles many programs into one object, and traces a refusal or a death to its program.

use std::collections::BTreeMap;

use crate::Result;
use crate::mc::Mc;
use crate::process::Death;
use crate::replies::diagnostics;

/// What became of some programs of a batch. Those in none of these were not tried.
pub enum Objects {
    Assembled(Vec<usize>, Vec<u8>),
    Refused(usize, String),
    Died(usize, Death),
}

impl Mc {
    /// Each program ends with a line end, shares no label with another, and holds no directive of
    /// a user's. It stops trying after `max_deaths` of them have killed llvm-mc.
    pub fn objects(&self, programs: &[String], max_deaths: usize) -> Result<Vec<Objects>> {
        let (mut results, mut deaths) = (Vec::new(), 0);
        let mut pending: Vec<Vec<usize>> = vec![(0..programs.len()).collect()];
        while let Some(mut members) = pending.pop().filter(|_| deaths < max_deaths) {
            if members.is_empty() {
                continue;
            }
            let output =
                self.object(&members.iter().map(|&m| &*programs[m]).collect::<String>())?;
            if output.succeeded {
                results.push(Objects::Assembled(members, output.stdout));
                continue;
            }
            let refusals = refusals(&members, programs, &output.stderr);
            if !refusals.is_empty() {
                members.retain(|member| !refusals.contains_key(member));
                results.extend(refusals.into_iter().map(|(m, why)| Objects::Refused(m, why)));
                pending.push(members);
            } else if let [only] = members[..] {
                deaths += 1;
                let said = || output.stderr.lines().next().unwrap_or("").to_owned();
                results.push(match output.death {
                    Some(death) => Objects::Died(only, death),
                    None => Objects::Refused(only, said()),
                });
            } else {
                let back = members.split_off(members.len() / 2);
                pending.extend([back, members]);
            }
        }
        Ok(results)
    }
}

/// The first error of each program.
fn refusals(members: &[usize], programs: &[String], stderr: &str) -> BTreeMap<usize, String> {
    let lines = members.iter().map(|&member| programs[member].lines().count());
    let ends: Vec<usize> = lines
        .scan(0, |end, lines| {
            *end += lines;
            Some(*end)
        })
        .collect();
    let mut refusals = BTreeMap::new();
    for diagnostic in diagnostics(stderr) {
        let member = members.get(ends.partition_point(|&end| end <= diagnostic.line));
        if let Some((&member, message)) = member.zip(diagnostic.text.strip_prefix("error: ")) {
            refusals.entry(member).or_insert_with(|| message.into());
        }
    }
    refusals
}
