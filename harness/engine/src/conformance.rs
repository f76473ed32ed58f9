//! Runs every instruction line of a folder of LLVM tests through us and llvm-mc, under each chip
//! and feature set of its RUN lines. RUN lines are read, never executed.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use rayon::prelude::*;
use serde::Serialize;
use wavediff_core::run_lines::RunLines;
use wavediff_core::{Blame, Document, Error, Finding, Located, Result};
use wavediff_isa::Target;
use wavediff_llvm::Build;
use wavediff_mc::emit::agreed::{Translation, our_answer, their_answers};
use wavediff_mc::{Case, InstructionLane, Oracle, input};

use crate::mine::{self, files::InputFile};

/// Lines, counted once for each chip and feature set.
#[derive(Clone, Copy, Default, Serialize)]
pub struct Agreements {
    /// We differ, and the line shows a finding that is blamed on LLVM.
    pub set_aside: u64,
    pub accepted: u64,
    /// Of the accepted, those that give the same bytes and text.
    pub same: u64,
    pub refused: u64,
    /// Of the refused, those that we refuse too.
    pub also_refused: u64,
}

impl Agreements {
    pub fn add(&mut self, other: Agreements) {
        self.set_aside += other.set_aside;
        self.accepted += other.accepted;
        self.same += other.same;
        self.refused += other.refused;
        self.also_refused += other.also_refused;
    }
}

#[derive(Default)]
pub struct Conformance {
    /// By generation and family.
    pub tallies: BTreeMap<(u8, &'static str), Agreements>,
    /// The findings for which lines were set aside, with `hits` counting those lines.
    pub findings: BTreeMap<String, Finding>,
    /// Each other line on which we differ, with its chip and both answers.
    pub differences: Vec<String>,
}

type Configuration = (String, String);

pub fn run(folder: &Path, build: &Build) -> Result<Conformance> {
    let mut files: BTreeMap<Configuration, Vec<Arc<InputFile>>> = BTreeMap::new();
    mine::files::visit(folder, &mut |source| {
        let source = Arc::new(source);
        for configuration in configurations(&String::from_utf8_lossy(&source.contents)) {
            files.entry(configuration).or_default().push(source.clone());
        }
        Ok(())
    })?;
    if files.is_empty() {
        return Err(Error::Input(
            folder.display().to_string(),
            "no test there runs llvm-mc for a chip that we know".into(),
        ));
    }
    let files: Vec<_> = files.into_iter().collect();
    let mut total = Conformance::default();
    let parts = files
        .par_iter()
        .map(|((chip, features), tests)| compare(Oracle::new(build, chip, features)?, tests));
    for part in parts.collect::<Result<Vec<_>>>()? {
        part.tallies
            .into_iter()
            .for_each(|(family, tally)| total.tallies.entry(family).or_default().add(tally));
        for (signature, finding) in part.findings {
            total
                .findings
                .entry(signature)
                .and_modify(|known| known.hits += finding.hits)
                .or_insert(finding);
        }
        total.differences.extend(part.differences);
    }
    Ok(total)
}

/// The chips and feature sets that we have tables for.
fn configurations(test: &str) -> BTreeSet<Configuration> {
    let mut run_lines = RunLines::default();
    test.lines().for_each(|line| run_lines.read(line));
    let runs = run_lines.runs.into_iter().filter(|run| run.is_mc);
    let named = runs.filter_map(|run| Some((run.chip?, run.features)));
    named.filter(|(chip, features)| Target::new(chip, features).is_ok()).collect()
}

fn compare(oracle: Oracle, tests: &[Arc<InputFile>]) -> Result<Conformance> {
    let mut distinct = BTreeSet::new();
    for test in tests {
        let document = Document::of_file(&test.name, &test.contents);
        // Some tests are about malformed files.
        let cases = input::cases_of(&oracle, document).unwrap_or_default();
        distinct.extend(cases.into_iter().filter_map(Located::into_case));
    }
    let cases: Vec<Case> = distinct.into_iter().collect();
    let (mut tally, mut differing) = (Agreements::default(), Vec::new());
    for (case, theirs) in cases.iter().zip(their_answers(&oracle, &cases)?) {
        let ours = our_answer(&oracle, case);
        match theirs {
            None => {}
            Some(theirs) if theirs != ours => differing.push((case.clone(), ours, theirs)),
            Some(Some(_)) => {
                tally.add(Agreements { accepted: 1, same: 1, ..Agreements::default() })
            }
            Some(None) => {
                tally.add(Agreements { refused: 1, also_refused: 1, ..Agreements::default() })
            }
        }
    }
    let (mut result, lane) = (Conformance::default(), InstructionLane::new(oracle));
    // A line also belongs to a finding that our bytes for it show.
    let our_bytes = differing.iter().map(|(case, ours, _)| {
        ours.as_ref().map_or(case.clone(), |(bytes, _)| Case::of_bytes(bytes))
    });
    let cases: Vec<Case> =
        differing.iter().map(|(case, ..)| case.clone()).chain(our_bytes).collect();
    let hits = lane.examine(cases.clone())?.hits;
    let hits: BTreeMap<_, _> = hits.into_iter().map(|hit| (hit.case, hit.finding)).collect();
    let mc = &lane.oracle.mc;
    for (index, (case, ours, theirs)) in differing.into_iter().enumerate() {
        let shown =
            [index, index + cases.len() / 2].into_iter().filter_map(|index| hits.get(&index));
        match shown.into_iter().find(|finding| finding.blame == Blame::Llvm) {
            Some(finding) => {
                tally.set_aside += 1;
                result
                    .findings
                    .entry(finding.signature.clone())
                    .or_insert_with(|| Finding::clone(finding))
                    .hits += 1;
            }
            None => {
                *if theirs.is_some() { &mut tally.accepted } else { &mut tally.refused } += 1;
                let show = |answer: Translation| {
                    answer.map_or("refused".into(), |(bytes, text)| {
                        format!("{text} [{}]", wavediff_isa::hex::to_string(&bytes))
                    })
                };
                result.differences.push(format!(
                    "{} {}\t{case}\tours: {}\tLLVM: {}",
                    mc.chip,
                    mc.features,
                    show(ours),
                    show(theirs)
                ));
            }
        }
    }
    let chip = lane.oracle.isa().target.chip;
    result.tallies.insert((chip.generation, chip.family), tally);
    Ok(result)
}
