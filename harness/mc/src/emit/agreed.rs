//! Tests that pass today, since we and LLVM give the same bytes and text: for what a suite does not
//! cover, and for faults of ours that have been fixed.

use std::collections::BTreeMap;

use rayon::prelude::*;
use wavediff_core::corpus::Corpus;
use wavediff_core::test_text::{WriteUp, has_keyword, is_word};
use wavediff_core::{Blame, Error, Finding, Mode, Result};
use wavediff_isa::hex;
use wavediff_llvm::{Assembled, Disassembled, Reply};

use super::TestTools;
use super::mc_test::{Answer, Item, McTest, Subtarget, label, topic};
use crate::case::Case;
use crate::corpus;
use crate::coverage::{self, Coverage};
use crate::judge::{Outcome, judge};
use crate::oracle::Oracle;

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

pub struct Gap {
    pub name: String,
    pub checks: usize,
    pub write_up: WriteUp,
}

/// Drafts one file for each encoding, with a check for each form, operand class and modifier that
/// no case of the corpus has. Every build must agree with us on it.
pub fn gaps(subtarget: &Subtarget, corpus: Option<&Corpus>, tools: &TestTools) -> Result<Vec<Gap>> {
    let (chip, features) = subtarget;
    let table = wavediff_isa::Target::new(chip, features)?.chip;
    if !is_word(features) {
        return Err(Error::Input(features.clone(), "write features without spaces".into()));
    }
    let oracles = tools.builds.iter().map(|build| Oracle::new(build, chip, features));
    let oracles = oracles.collect::<Result<Vec<_>>>()?;
    let newest = oracles.last().ok_or(wavediff_llvm::Error::NoneFound)?;
    let (dialects, mut covered) = (corpus::dialects(table), Coverage::default());
    let mined =
        corpus.map(|corpus| corpus::cases(corpus, table.family)).transpose()?.unwrap_or_default();
    // The same bytes are the same form under another wave size, or without register halves.
    let legal = mined.iter().filter_map(|case| corpus::legal_in(&dialects, case));
    covered.extend(legal.filter_map(|instruction| newest.isa().decode(&instruction.bytes()).ok()));
    let missing = coverage::uncovered(newest.catalog, &covered);
    let topics: BTreeMap<Case, String> =
        missing.iter().map(|each| (Case::Text(each.to_string()), topic(each.form))).collect();
    let cases: Vec<Case> = topics.keys().cloned().collect();
    let answers = oracles.par_iter().map(|oracle| agreed_answers(oracle, &cases));
    let answers = answers.collect::<Result<Vec<_>>>()?;
    let mut files: BTreeMap<&str, Vec<Item>> = BTreeMap::new();
    for (index, (case, topic)) in topics.iter().enumerate() {
        let is_shared = |own: &Answer| answers.iter().all(|all| all[index].as_ref() == Some(own));
        if let Some(answer) = answers[0][index].clone().filter(|a| !a.is_refusal() && is_shared(a))
        {
            let item = Item { notes: Vec::new(), input: case.to_string(), answers: vec![answer] };
            files.entry(topic).or_default().push(item);
        }
    }
    let test = |items| McTest { mode: Mode::Asm, subtargets: vec![subtarget.clone()], items };
    let tests: Vec<_> = files.into_iter().map(|(topic, items)| (topic, test(items))).collect();
    let builds: Vec<_> = tools.builds.iter().collect();
    let status = format!("Passes on LLVM {}.", newest.mc.build.version);
    let gap = |(topic, test): &(&str, McTest)| {
        let name = format!("{}_asm_{topic}_gaps.s", label(subtarget));
        let write_up = match test.passes(&builds, &tools.filecheck)? {
            true => Ok((test.render().text, status.clone())),
            false => Err(format!("{name} does not pass.")),
        };
        Ok(Gap { name, checks: test.items.len(), write_up })
    };
    tests.par_iter().map(gap).collect()
}

/// The test of a fault of ours on which we now agree with the newest build.
pub fn fixed_fault(finding: &Finding, tools: &TestTools) -> Result<WriteUp> {
    let build = tools.newest();
    let is_plain =
        is_word(&finding.target) && is_word(&finding.mattr) && !has_keyword(&finding.input);
    let Some(case) = Case::of_finding(finding)
        .filter(|_| is_plain && !matches!(finding.blame, Blame::Llvm | Blame::Subject))
    else {
        return Ok(Err("It is not a fault of our encoder or decoder.".into()));
    };
    let oracle = Oracle::new(build, &finding.target, &finding.mattr)?;
    let Some(answer) = agreed_answers(&oracle, &[case])?.remove(0) else {
        return Ok(Err(format!("We still differ from LLVM {}.", build.version)));
    };
    let notes = vec![finding.signature.clone(), "wavediff had this wrong.".into()];
    let items = vec![Item { notes, input: finding.input.clone(), answers: vec![answer] }];
    let subtargets = vec![(finding.target.clone(), finding.mattr.clone())];
    let test = McTest { mode: finding.mode, subtargets, items };
    Ok(match test.passes(&[build], &tools.filecheck)? {
        true => Ok((test.render().text, format!("Passes on LLVM {}.", build.version))),
        false => Err(format!("No test of it passes on LLVM {}.", build.version)),
    })
}

/// Bytes and text, or nothing for a refusal.
pub type Translation = Option<(Vec<u8>, String)>;

pub fn our_answer(oracle: &Oracle, case: &Case) -> Translation {
    let ours = match case {
        Case::Text(text) => oracle.isa().parse(text).ok(),
        Case::Bytes(code) => oracle.read(code).ok(),
    };
    ours.map(|ours| (ours.bytes().to_vec(), ours.to_string()))
}

/// Nothing for a line that cannot be compared. The cases are sorted, so text comes first.
pub fn their_answers(oracle: &Oracle, cases: &[Case]) -> Result<Vec<Option<Translation>>> {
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
