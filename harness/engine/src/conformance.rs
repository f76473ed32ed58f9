//! Runs every instruction line of a folder of LLVM tests through us and llvm-mc, under each chip
//! and feature set of its RUN lines. RUN lines are read, never executed.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use serde::Serialize;
use wavediff_isa::Target;
use wavediff_llvm::{Assembled, Build, Disassembled, Reply};

use crate::finding::{Blame, Finding};
use crate::lanes::mc::case::{Case, McLane};
use crate::lanes::mc::detective::Detective;
use crate::lanes::mc::oracle::Oracle;
use crate::mine::files::Source;
use crate::mine::run_lines::RunLines;
use crate::{Document, Error, Result, input, mine};

/// Lines, counted once for each chip and feature set.
#[derive(Clone, Copy, Default, Serialize)]
pub struct Tally {
    /// We differ, and the line shows a finding that is blamed on LLVM.
    pub set_aside: u64,
    pub accepted: u64,
    /// Of the accepted, those that give the same bytes and text.
    pub same: u64,
    pub refused: u64,
    /// Of the refused, those that we refuse too.
    pub also_refused: u64,
}

impl Tally {
    pub fn add(&mut self, other: Tally) {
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
    pub tallies: BTreeMap<(u8, &'static str), Tally>,
    /// The findings for which lines were set aside, with `hits` counting those lines.
    pub findings: BTreeMap<String, Finding>,
    /// Each other line on which we differ, with its chip and both answers.
    pub differences: Vec<String>,
}

type Configuration = (String, String);

pub fn run(folder: &Path, build: &Build, jobs: usize) -> Result<Conformance> {
    let mut files: BTreeMap<Configuration, Vec<Arc<Source>>> = BTreeMap::new();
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
    for part in crate::in_parallel(&files, jobs, |((chip, features), tests)| {
        compare(Oracle::new(build, chip, features)?, tests)
    }) {
        let part = part?;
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

/// Bytes and text, or nothing for a refusal.
pub(crate) type Answer = Option<(Vec<u8>, String)>;

fn compare(oracle: Oracle, tests: &[Arc<Source>]) -> Result<Conformance> {
    let mut distinct = BTreeSet::new();
    for test in tests {
        let document = Document::of_file(&test.name, &test.contents);
        // Some tests are about malformed files.
        let cases = input::cases_of(&oracle, document).unwrap_or_default();
        distinct.extend(cases.into_iter().map(|(_, case)| case));
    }
    let cases: Vec<Case> = distinct.into_iter().collect();
    let (mut tally, mut differing) = (Tally::default(), Vec::new());
    for (case, theirs) in cases.iter().zip(their_answers(&oracle, &cases)?) {
        let ours = our_answer(&oracle, case);
        match theirs {
            None => {}
            Some(theirs) if theirs != ours => differing.push((case.clone(), ours, theirs)),
            Some(Some(_)) => tally.add(Tally { accepted: 1, same: 1, ..Tally::default() }),
            Some(None) => tally.add(Tally { refused: 1, also_refused: 1, ..Tally::default() }),
        }
    }
    let (mut result, mut found) = (Conformance::default(), BTreeMap::new());
    let detective = Detective::new(oracle);
    // A line also belongs to a finding that our bytes for it show.
    let our_bytes = differing.iter().map(|(case, ours, _)| {
        ours.as_ref().map_or(case.clone(), |(bytes, _)| Case::of_bytes(bytes))
    });
    let cases: Vec<Case> =
        differing.iter().map(|(case, ..)| case.clone()).chain(our_bytes).collect();
    let report = detective.examine(McLane::Asm, &cases, &mut |finding| {
        found.insert(finding.signature.clone(), finding);
        Ok(())
    })?;
    let hits: BTreeMap<_, _> = report.hits.into_iter().collect();
    let mc = &detective.oracle.mc;
    for (index, (case, ours, theirs)) in differing.into_iter().enumerate() {
        let shown =
            [index, index + cases.len() / 2].into_iter().filter_map(|index| hits.get(&index));
        match shown
            .map(|signature| &found[&**signature])
            .find(|finding| finding.blame == Blame::Llvm)
        {
            Some(finding) => {
                tally.set_aside += 1;
                result
                    .findings
                    .entry(finding.signature.clone())
                    .or_insert_with(|| finding.clone())
                    .hits += 1;
            }
            None => {
                *if theirs.is_some() { &mut tally.accepted } else { &mut tally.refused } += 1;
                let show = |answer: Answer| {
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
    let chip = detective.oracle.isa().target.chip;
    result.tallies.insert((chip.generation, chip.family), tally);
    Ok(result)
}

pub(crate) fn our_answer(oracle: &Oracle, case: &Case) -> Answer {
    let ours = match case {
        Case::Text(text) => oracle.isa().parse(text).ok(),
        Case::Bytes(code) => oracle.read(code).ok(),
    };
    ours.map(|ours| (ours.bytes().to_vec(), ours.to_string()))
}

/// Nothing for a line that cannot be compared. The cases are sorted, so text comes first.
pub(crate) fn their_answers(oracle: &Oracle, cases: &[Case]) -> Result<Vec<Option<Answer>>> {
    let lines: Vec<&str> = cases
        .iter()
        .filter_map(|case| if let Case::Text(text) = case { Some(text.as_str()) } else { None })
        .collect();
    let codes: Vec<&[u8]> = cases
        .iter()
        .filter_map(|case| if let Case::Bytes(code) = case { Some(code.as_slice()) } else { None })
        .collect();
    let assembled = oracle.mc.echo(&lines)?.into_iter().map(|reply| match reply {
        Reply::Answer((Assembled::Encoded(code), text)) => Some(Some((code.to_vec(), text))),
        Reply::Answer((Assembled::Unresolved, _)) => None,
        _ => Some(None),
    });
    let codes = if oracle.mc.dialect.disassembles { codes } else { Vec::new() };
    let disassembled =
        oracle.mc.disassemble(&codes, usize::MAX)?.into_iter().zip(&codes).map(|(reply, code)| {
            match reply {
                Reply::Answer(Disassembled::Instruction(text)) => Some(Some((code.to_vec(), text))),
                _ => Some(None),
            }
        });
    Ok(assembled.chain(disassembled).collect())
}
