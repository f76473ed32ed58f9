//! Assembles many programs into one object, and traces a refusal or a death to its program.

use std::collections::BTreeMap;

use crate::Result;
use crate::crash::Death;
use crate::isolate::{Aim, Call, Piece, isolate};
use crate::mc::Mc;
use crate::process::{Finished, PATIENCE};
use crate::replies::diagnostics;

#[derive(Clone, Debug)]
pub enum NoObject {
    /// With the index of the program's line, if the message names one.
    Refused(String, Option<usize>),
    Died(Death),
}

impl<Stdout> Finished<Stdout> {
    /// For a call that did not succeed, and names no case.
    fn failure<T>(self) -> Call<T, NoObject> {
        let said = self.stderr.lines().find(|line| line.contains("error")).unwrap_or("");
        let failure = self.death.map_or(NoObject::Refused(said.into(), None), NoObject::Died);
        Call::Failed { failure, suspects: None }
    }
}

impl Mc {
    /// Each program ends with a line end, shares no label with another, and holds no directive that
    /// touches a file. It stops trying after `max_deaths` of them have killed llvm-mc.
    pub fn objects(
        &self,
        programs: &[String],
        max_deaths: usize,
    ) -> Result<Vec<Piece<Vec<u8>, NoObject>>> {
        joined(programs, max_deaths, |text| self.object(text))
    }

    /// The same for the assembly that llvm-mc prints.
    pub fn reprint(&self, programs: &[String]) -> Result<Vec<Piece<String, NoObject>>> {
        joined(programs, usize::MAX, |text| self.call("-filetype=asm", text))
    }

    /// What llvm-objdump prints for groups of an object's sections. It takes the chip from the header.
    pub fn dumps(
        &self,
        object: &[u8],
        groups: &[Vec<String>],
    ) -> Result<Vec<Piece<String, NoObject>>> {
        let tool = self.build.tool("llvm-objdump")?;
        isolate(groups.len(), usize::MAX, |members, _| {
            let mut arguments = vec!["-D".to_owned(), "-".into()];
            arguments
                .extend((!self.features.is_empty()).then(|| format!("--mattr={}", self.features)));
            let sections = members.iter().flat_map(|&member| &groups[member]);
            arguments.extend(sections.map(|name| format!("--section={name}")));
            let output = self.build.run(&tool, &arguments, object, PATIENCE)?;
            Ok(match output.succeeded {
                true => Call::Passed(String::from_utf8_lossy(&output.stdout).into()),
                false => output.failure(),
            })
        })
    }
}

fn joined<T>(
    programs: &[String],
    max_deaths: usize,
    call: impl Fn(&str) -> Result<Finished<T>>,
) -> Result<Vec<Piece<T, NoObject>>> {
    isolate(programs.len(), max_deaths, |members, aim| {
        let output = call(&members.iter().map(|&m| &*programs[m]).collect::<String>())?;
        if output.succeeded {
            // One object for all is less work for the caller than one for each step of a search.
            return Ok(if aim == Aim::Search {
                Call::Survived
            } else {
                Call::Passed(output.stdout)
            });
        }
        let refusals = refusals(members, programs, &output.stderr);
        if refusals.is_empty() || (members.len() == 1 && output.death.is_some()) {
            return Ok(output.failure());
        }
        Ok(Call::Culprits(refusals.into_iter().collect()))
    })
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
            let line = diagnostic.line - at.checked_sub(1).map_or(0, |before| ends[before]);
            refusals.entry(at).or_insert_with(|| NoObject::Refused(message.into(), Some(line)));
        }
    }
    refusals
}
