//! Drafts the tests of findings about one instruction, from what each release says of it.

use std::collections::BTreeMap;

use rayon::prelude::*;
use wavediff_core::test_text::{has_keyword, is_word, status};
use wavediff_core::{Expectation, Finding, Result, Stage};
use wavediff_llvm::{Assembled, Build, Reply};

use super::TestTools;
use super::agreed::our_answer;
use super::mc_test::{Answer, Item, McTest, Subtarget};
use crate::case::Case;
use crate::instruction::describe::expectation;
use crate::judge::{Outcome, judge};
use crate::oracle::Oracle;

/// A finding, and the chips on which it was seen.
pub type Seen<'a> = (&'a Finding, Vec<Subtarget>);

/// A test that was seen to fail and to pass as `status` says.
pub struct TriedTest<'a> {
    pub test: McTest,
    pub status: String,
    pub good: Vec<&'a Build>,
}

/// What a release that is free of the finding says of its input.
#[derive(Default)]
struct Reference {
    text: Option<String>,
    column: Option<usize>,
    message: Option<String>,
}

/// How a finding's input fares on one chip. Each list has the oldest release first.
#[derive(Default)]
struct Record<'a> {
    good: Vec<(&'a Build, Reference)>,
    /// Each with the right answer, and our text for it.
    bad: Vec<(&'a Build, Expectation, Option<String>)>,
}

type Records<'a> = BTreeMap<&'a Subtarget, Record<'a>>;

/// For each finding, its test or why there is none.
pub fn drafts<'a>(
    findings: &'a [Seen],
    tools: &'a TestTools,
) -> Result<Vec<std::result::Result<TriedTest<'a>, String>>> {
    let work: Vec<_> = findings.iter().zip(records(findings, tools)?).collect();
    let drafts = work.par_iter().map(|((finding, _), records)| {
        let home = (finding.target.clone(), finding.mattr.clone());
        match records.get(&home).filter(|_| !has_keyword(&finding.input)) {
            Some(record) => tried_draft(finding, record, records, tools),
            None => Ok(Err("Its input or target could be taken for a directive.".into())),
        }
    });
    drafts.collect()
}

/// One call of each release for each chip judges the inputs of all findings.
fn records<'a>(findings: &'a [Seen], tools: &'a TestTools) -> Result<Vec<Records<'a>>> {
    let mut by_chip: BTreeMap<&Subtarget, Vec<(usize, Case)>> = BTreeMap::new();
    for (index, (finding, subtargets)) in findings.iter().enumerate() {
        for subtarget in subtargets.iter().filter(|(chip, mattr)| is_word(chip) && is_word(mattr)) {
            by_chip
                .entry(subtarget)
                .or_default()
                .extend(Case::of_finding(finding).map(|case| (index, case)));
        }
    }
    let places: Vec<_> =
        tools.builds.iter().flat_map(|build| by_chip.iter().map(move |c| (build, c))).collect();
    let judged = places.par_iter().map(|&(build, ((chip, features), members))| {
        match Oracle::new(build, chip, features) {
            Err(error) if error.is_unsupported() => {
                Ok(members.iter().map(|_| Record::default()).collect())
            }
            oracle => try_on(&oracle?, build, members, findings),
        }
    });
    let judged: Vec<_> = judged.collect();
    let mut all: Vec<Records> = findings.iter().map(|_| Records::new()).collect();
    for ((_, (subtarget, members)), judged) in places.into_iter().zip(judged) {
        for ((index, _), Record { good, bad }) in members.iter().zip(judged?) {
            let record = all[*index].entry(subtarget).or_default();
            record.good.extend(good);
            record.bad.extend(bad);
        }
    }
    Ok(all)
}

fn try_on<'a>(
    oracle: &Oracle,
    build: &'a Build,
    members: &[(usize, Case)],
    findings: &[Seen],
) -> Result<Vec<Record<'a>>> {
    let cases: Vec<Case> = members.iter().map(|(_, case)| case.clone()).collect();
    let outcomes = judge(oracle, &cases, usize::MAX)?;
    // A fault in a later step means that the release got past this one.
    let is_right = |case: &Case, outcome: &Outcome| {
        (matches!(case, Case::Text(_)) || oracle.mc.dialect.disassembles)
            && outcome.fault().map_or(matches!(outcome, Outcome::Agreed(_)), |f| f.case != *case)
    };
    let lines = cases.iter().zip(&outcomes).map(|(case, outcome)| match case {
        Case::Text(text) if is_right(case, outcome) => text,
        _ => "s_nop 0",
    });
    let replies = oracle.mc.echo(&lines.collect::<Vec<_>>())?;
    let record = |(((index, case), outcome), reply): ((&(usize, Case), &Outcome), _)| {
        let reference = match (case, reply) {
            (Case::Bytes(code), _) => {
                let text = oracle.read(code).ok().map(|ours| ours.to_string());
                Reference { text, ..Reference::default() }
            }
            (_, Reply::Answer((Assembled::Refused { column, message }, _))) => {
                Reference { text: None, column: Some(column), message: Some(message) }
            }
            (_, Reply::Answer((_, text))) => Reference { text: Some(text), ..Reference::default() },
            _ => Reference::default(),
        };
        let kind = findings[*index].0.kind;
        let shows = outcome.fault().is_some_and(|f| f.case == *case && f.kind() == kind);
        Record {
            good: is_right(case, outcome).then_some((build, reference)).into_iter().collect(),
            bad: shows
                .then(|| {
                    (
                        build,
                        expectation(oracle, case),
                        our_answer(oracle, case).map(|(_, text)| text),
                    )
                })
                .into_iter()
                .collect(),
        }
    };
    Ok(members.iter().zip(&outcomes).zip(replies).map(record).collect())
}

/// The ways to state the right answer, the most exact first. They quote only what all of the good
/// releases say. Without one, the instruction is printed as we print it.
fn candidates(
    expectation: &Expectation,
    our_text: Option<&String>,
    good: &[(&Build, Reference)],
) -> Vec<Answer> {
    fn shared<T: Clone + PartialEq>(
        good: &[(&Build, Reference)],
        part: fn(&Reference) -> &Option<T>,
    ) -> Option<T> {
        let first = part(&good.first()?.1);
        first.clone().filter(|_| good.iter().all(|(_, other)| part(other) == first))
    }
    let is_plain =
        |text: &String| !has_keyword(text) && !text.contains("[[") && !text.contains("{{");
    let refusal = Answer::Refusal {
        column: shared(good, |reference| &reference.column),
        message: shared(good, |reference| &reference.message).filter(is_plain),
    };
    let mut answers = match expectation {
        Expectation::Encoding(bytes) => {
            let text = if good.is_empty() {
                our_text.cloned()
            } else {
                shared(good, |reference| &reference.text)
            };
            let text = text.filter(is_plain);
            let encoding = |text| Answer::Encoding { text, bytes: bytes.clone() };
            vec![encoding(text), encoding(None), Answer::Lawful, Answer::ANY_REFUSAL]
        }
        Expectation::Refusal => vec![refusal, Answer::Lawful],
        Expectation::Lawful => vec![Answer::Lawful, refusal],
    };
    answers.dedup();
    answers
}

fn test_of(finding: &Finding, answer: Answer, status: &str) -> McTest {
    let Finding { llvm, details, .. } = finding;
    let theirs = format!("LLVM {llvm} {}.", details.theirs);
    let notes =
        vec![format!("{}.", finding.title()), theirs, details.reason.clone(), status.into()];
    let items = vec![Item { notes, input: finding.input.clone(), answers: vec![answer] }];
    let subtargets = vec![(finding.target.clone(), finding.mattr.clone())];
    McTest { mode: finding.mode, subtargets, items }
}

/// The first way to test a finding about one instruction. No tool has run it.
pub fn draft(finding: &Finding) -> Option<String> {
    Case::of_finding(finding)?;
    let answer =
        candidates(&finding.reproducer().instruction()?.expectation, None, &[]).swap_remove(0);
    Some(test_of(finding, answer, "This draft has not been run.").render().text)
}

fn tried_draft<'a>(
    finding: &Finding,
    record: &Record<'a>,
    records: &Records,
    tools: &'a TestTools,
) -> Result<std::result::Result<TriedTest<'a>, String>> {
    if finding.cause.stage == Stage::Listing {
        return Ok(Err("The fault is in the file that records it.".into()));
    }
    let expected =
        finding.reproducer().instruction().map(|own| own.expectation.clone()).unwrap_or_default();
    let named = tools.builds.iter().rfind(|build| build.version == finding.llvm);
    let bad = named.or(record.bad.last().map(|(build, ..)| *build));
    let our_text = record.bad.last().and_then(|(.., text)| text.as_ref());
    // A test should pass on every good release, failing that on the newest, or else on none.
    let mut starts = vec![0, record.good.len().saturating_sub(1), record.good.len()];
    starts.dedup();
    for references in starts.into_iter().map(|start| &record.good[start..]) {
        let good: Vec<&Build> = references.iter().map(|(build, _)| *build).collect();
        let status = status(finding, bad, good.last().copied());
        for answer in candidates(&expected, our_text, references) {
            let test = test_of(finding, answer, &status);
            if !test.passes(&good, &tools.filecheck)? {
                continue;
            }
            match bad.map(|bad| test.passes(&[bad], &tools.filecheck)).transpose()? {
                // A looser test would pass as well, and the opposite one would be wrong.
                Some(true) if good.is_empty() => break,
                Some(true) => continue,
                _ => {}
            }
            let wider = with_other_chips(&test, records, bad, &good);
            // The batches have judged the other chips on the older releases.
            let newest = &good[good.len().saturating_sub(1)..];
            let is_wider = wider.subtargets.len() > 1 && wider.passes(newest, &tools.filecheck)?;
            return Ok(Ok(TriedTest { test: if is_wider { wider } else { test }, status, good }));
        }
    }
    Ok(Err(format!("No test of it fails on LLVM {}.", finding.llvm)))
}

/// Adds each chip on which the same input shows the finding, unless that would make the test fail
/// on a good release, as when the release lacks the chip.
fn with_other_chips(
    test: &McTest,
    records: &Records,
    bad: Option<&Build>,
    good: &[&Build],
) -> McTest {
    let mut wider = test.clone();
    let canonical = |(chip, features): &Subtarget| {
        (wavediff_isa::Chip::named(chip).map_or(chip.clone(), |c| c.name.into()), features.clone())
    };
    let mut others: Vec<_> = records.iter().collect();
    others.sort_by_key(|((chip, _), _)| (chip.len(), chip));
    for (&subtarget, record) in others {
        let is_new = wider.subtargets.iter().all(|known| canonical(known) != canonical(subtarget));
        let is_good = |build: &&Build| record.good.iter().any(|(own, _)| own == build);
        let shown = record.bad.iter().find(|(build, ..)| Some(*build) == bad);
        let Some((_, expectation, our_text)) = shown.filter(|_| is_new && good.iter().all(is_good))
        else {
            continue;
        };
        let references = if good.is_empty() { &[] } else { &record.good[..] };
        let answer = candidates(expectation, our_text.as_ref(), references).swap_remove(0);
        if answer.is_refusal() == test.is_refusal() {
            wider.subtargets.push(subtarget.clone());
            wider.items[0].answers.push(answer);
        }
    }
    wider
}
