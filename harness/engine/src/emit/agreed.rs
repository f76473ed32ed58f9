//! Tests that pass today, since we and LLVM give the same bytes and text: for what a suite does not
//! cover, and for faults of ours that have been fixed.

use std::collections::BTreeMap;

use serde::Serialize;
use wavediff_isa::hex;

use super::folder::Folder;
use super::sheet::{Answer, Item, Sheet, Subtarget, label, topic};
use super::text::{has_keyword, is_word};
use super::{Bench, Emitted, file_name};
use crate::conformance::{our_answer, their_answers};
use crate::corpus::{self, Corpus};
use crate::coverage::{self, Coverage};
use crate::finding::{Blame, Finding, Mode};
use crate::lanes::mc::case::Case;
use crate::lanes::mc::judge::{Outcome, judge};
use crate::lanes::mc::oracle::Oracle;
use crate::{Error, Result, in_parallel};

/// For each case, the answer that both sides give with no law broken. Text comes before bytes.
fn agreed_answers(oracle: &Oracle, cases: &[Case]) -> Result<Vec<Option<Answer>>> {
    let outcomes = judge(oracle, cases, usize::MAX)?;
    let mut theirs = their_answers(oracle, cases)?.into_iter();
    let answer = |(case, outcome): (&Case, Outcome)| {
        let is_same = |theirs: &_| *theirs == our_answer(oracle, case);
        let both =
            theirs.next()?.filter(|_| matches!(outcome, Outcome::Agreed(_))).filter(is_same)?;
        Some(both.map_or(Answer::ANY_REFUSAL, |(bytes, text)| Answer::Encoding {
            text: Some(text),
            bytes: hex::to_string(&bytes),
        }))
    };
    Ok(cases.iter().zip(outcomes).map(answer).collect())
}

#[derive(Serialize)]
pub struct GapTest {
    /// Nothing if no file was written.
    pub file: Option<std::path::PathBuf>,
    pub checks: usize,
    pub status: String,
}

/// Writes one file for each encoding, with a check for each form, operand class and modifier that
/// no case of the corpus has. Every build must agree with us on it.
pub fn gaps(subtarget: &Subtarget, corpus: Option<&Corpus>, bench: &Bench) -> Result<Vec<GapTest>> {
    let (chip, features) = subtarget;
    let table = wavediff_isa::Target::new(chip, features)?.chip;
    if !is_word(features) {
        return Err(Error::Input(features.clone(), "write features without spaces".into()));
    }
    let oracles = bench.builds.iter().map(|build| Oracle::new(build, chip, features));
    let oracles = oracles.collect::<Result<Vec<_>>>()?;
    let newest = oracles.last().ok_or(wavediff_llvm::Error::NoneFound)?;
    let (dialects, mut covered) = (corpus::dialects(table), Coverage::default());
    let mined = corpus.map(|corpus| corpus.cases(table.family)).transpose()?.unwrap_or_default();
    // The same bytes are the same form under another wave size, or without register halves.
    let legal = mined.iter().filter_map(|case| corpus::legal_in(&dialects, case));
    covered.extend(legal.filter_map(|instruction| newest.isa().decode(&instruction.bytes()).ok()));
    let missing = coverage::uncovered(newest.catalog, &covered);
    let topics: BTreeMap<Case, String> =
        missing.iter().map(|each| (Case::Text(each.to_string()), topic(each.form))).collect();
    let cases: Vec<Case> = topics.keys().cloned().collect();
    let answers = in_parallel(&oracles, bench.jobs, |oracle| agreed_answers(oracle, &cases));
    let answers = answers.into_iter().collect::<Result<Vec<_>>>()?;
    let mut files: BTreeMap<&str, Vec<Item>> = BTreeMap::new();
    for (index, (case, topic)) in topics.iter().enumerate() {
        let is_shared = |own: &Answer| answers.iter().all(|all| all[index].as_ref() == Some(own));
        if let Some(answer) = answers[0][index].clone().filter(|a| !a.is_refusal() && is_shared(a))
        {
            let item = Item { notes: Vec::new(), input: case.to_string(), answers: vec![answer] };
            files.entry(topic).or_default().push(item);
        }
    }
    let sheet = |items| Sheet { mode: Mode::Asm, subtargets: vec![subtarget.clone()], items };
    let sheets: Vec<_> = files.into_iter().map(|(topic, items)| (topic, sheet(items))).collect();
    let builds: Vec<_> = bench.builds.iter().collect();
    let verdicts =
        in_parallel(&sheets, bench.jobs, |(_, sheet)| sheet.passes(&builds, &bench.filecheck));
    let mut folder = Folder::open(&bench.folder, bench.triple)?;
    let write = |((topic, sheet), passes): (&(&str, Sheet), Result<bool>)| {
        let name = format!("{}_asm_{topic}_gaps.s", label(subtarget));
        let status = format!("Passes on LLVM {}.", newest.mc.build.version);
        let write_up = match passes? {
            true => Ok((sheet.render().text, status)),
            false => Err(format!("{name} does not pass.")),
        };
        let (file, status) = super::write(&mut folder, &name, write_up)?;
        Ok(GapTest { file, checks: sheet.items.len(), status })
    };
    sheets.iter().zip(verdicts).map(write).collect()
}

/// Writes a test for each fault of ours on which we now agree with the newest build.
pub fn ours(findings: &[Finding], bench: &Bench) -> Result<Vec<Emitted>> {
    let build = bench.builds.last().ok_or(wavediff_llvm::Error::NoneFound)?;
    let write_ups = in_parallel(findings, bench.jobs, |finding| -> Result<_> {
        let is_plain =
            is_word(&finding.target) && is_word(&finding.mattr) && !has_keyword(&finding.input);
        let Some(case) = finding.case().filter(|_| is_plain && finding.blame != Blame::Llvm) else {
            return Ok(Err("It is not a fault of our encoder or decoder.".into()));
        };
        let oracle = Oracle::new(build, &finding.target, &finding.mattr)?;
        let Some(answer) = agreed_answers(&oracle, &[case])?.remove(0) else {
            return Ok(Err(format!("We still differ from LLVM {}.", build.version)));
        };
        let notes = vec![finding.signature.clone(), "wavediff had this wrong.".into()];
        let items = vec![Item { notes, input: finding.input.clone(), answers: vec![answer] }];
        let subtargets = vec![(finding.target.clone(), finding.mattr.clone())];
        let sheet = Sheet { mode: finding.mode, subtargets, items };
        Ok(match sheet.passes(&[build], &bench.filecheck)? {
            true => Ok((sheet.render().text, format!("Passes on LLVM {}.", build.version))),
            false => Err(format!("No test of it passes on LLVM {}.", build.version)),
        })
    });
    let mut folder = Folder::open(&bench.folder, bench.triple)?;
    let write = |(finding, write_up): (&Finding, Result<_>)| {
        let (file, status) = super::write(&mut folder, &file_name(finding), write_up?)?;
        Ok(Emitted { id: finding.id.clone(), file, status })
    };
    findings.iter().zip(write_ups).map(write).collect()
}
