//! Assembles many programs into one object, and traces a refusal or a death to its program.

use std::collections::BTreeMap;

use crate::Result;
use crate::crash::Death;
use crate::isolate::{Call, Piece, isolate};
use crate::mc::Mc;
use crate::replies::diagnostics;

#[derive(Clone, Debug)]
pub enum NoObject {
    Refused(String),
    Died(Death),
}

impl Mc {
    /// Each program ends with a line end, shares no label with another, and holds no directive of
    /// a user's. It stops trying after `max_deaths` of them have killed llvm-mc.
    pub fn objects(
        &self,
        programs: &[String],
        max_deaths: usize,
    ) -> Result<Vec<Piece<Vec<u8>, NoObject>>> {
        isolate(programs.len(), max_deaths, |members, _| {
            let output =
                self.object(&members.iter().map(|&m| &*programs[m]).collect::<String>())?;
            if output.succeeded {
                return Ok(Call::Passed(output.stdout));
            }
            let refusals = refusals(members, programs, &output.stderr);
            if !refusals.is_empty() {
                return Ok(Call::Culprits(refusals.into_iter().collect()));
            }
            let said = output.stderr.lines().next().unwrap_or("").to_owned();
            let failure = output.death.map_or(NoObject::Refused(said), NoObject::Died);
            Ok(Call::Failed { failure, suspects: None })
        })
    }
}

/// The first error of each program, by its position among the members.
fn refusals(members: &[usize], programs: &[String], stderr: &str) -> BTreeMap<usize, NoObject> {
    let lines = members.iter().map(|&member| programs[member].lines().count());
    let ends: Vec<usize> = lines
        .scan(0, |end, lines| {
            *end += lines;
            Some(*end)
        })
        .collect();
    let mut refusals = BTreeMap::new();
    for diagnostic in diagnostics(stderr) {
        let at = ends.partition_point(|&end| end <= diagnostic.line);
        if let Some(message) = diagnostic.text.strip_prefix("error: ")
            && at < members.len()
        {
            refusals.entry(at).or_insert_with(|| NoObject::Refused(message.into()));
        }
    }
    refusals
}
