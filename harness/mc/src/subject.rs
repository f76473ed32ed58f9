//! An outside encoder or decoder as one more judge.
//!
//! A fault proves that the subject differs from both LLVM and us. Where we two differ, or the
//! manuals leave the answer open, the subject is not judged.

use wavediff_core::{Kind, Result};
use wavediff_isa::{Instruction, hex};
use wavediff_llvm::{Answer, Assembled, Reply, Subject, is_safe_statement};
use wavediff_sim::Comparison;

use crate::case::{Case, McLane};
use crate::fault::{Disagreement, Illegal, InstructionFault, SubjectMismatch, rule_cause};
use crate::judge::{Agreement, Outcome, is_spelling, judge_stage};
use crate::oracle::Oracle;

const UNASKED: &str = "the subject is not asked, as it is illegal or has no one right answer";

pub struct ThreeWay<'a> {
    pub oracle: &'a Oracle,
    pub subject: &'a Subject,
}

pub fn request(case: &Case) -> String {
    match case {
        Case::Text(text) => format!("encode {text}"),
        Case::Bytes(code) => {
            code.iter().fold("decode ".into(), |line: String, byte| line + &format!("{byte:02x}"))
        }
    }
}

impl ThreeWay<'_> {
    pub fn serves(&self, lane: McLane) -> bool {
        if lane == McLane::Asm { self.subject.encodes } else { self.subject.decodes }
    }

    /// Our answer, if the subject owes the same.
    fn ours(&self, case: &Case) -> Option<std::result::Result<Instruction, String>> {
        let ours = match case {
            Case::Text(text) => match self.oracle.isa().parse(text) {
                _ if !is_safe_statement(text) => return None,
                Ok(ours) if ours.has_optional_spelling() => return None,
                Err(refusal) if is_spelling(&refusal) => return None,
                parsed => parsed.map_err(|refusal| rule_cause(&refusal)),
            },
            Case::Bytes(code) => match self.oracle.read(code) {
                Ok(ours) if *ours.canonical().bytes() != **code => return None,
                Ok(ours) => Ok(ours),
                Err(Illegal::Breaks(refusal)) => Err(rule_cause(&refusal)),
                Err(Illegal::Undecodable(_)) => Err("instruction:undecodable".into()),
                Err(Illegal::TooLong | Illegal::Doubtful) => return None,
            },
        };
        let is_owed = ours.as_ref().map_or(self.subject.validates, |ours| !ours.is_optional());
        (is_owed && self.serves(case.lane())).then_some(ours)
    }

    /// The subject against us alone.
    fn poll(&self, cases: &[Case], max_deaths: usize) -> Result<Vec<Outcome>> {
        let ours: Vec<_> = cases.iter().map(|case| self.ours(case)).collect();
        let asked = cases.iter().zip(&ours).filter(|(_, ours)| ours.is_some());
        let requests: Vec<String> = asked.map(|(case, _)| request(case)).collect();
        let mut replies = self.subject.ask(&requests, max_deaths)?.into_iter();
        let vote =
            |(case, ours): (&Case, Option<_>)| Some(self.compare(case, ours?, replies.next()?));
        Ok(cases
            .iter()
            .zip(ours)
            .map(vote)
            .map(|vote| vote.unwrap_or_else(|| Outcome::Undecided(UNASKED.into())))
            .collect())
    }

    fn compare(
        &self,
        case: &Case,
        ours: std::result::Result<Instruction, String>,
        reply: Reply<Answer>,
    ) -> Outcome {
        let lane = case.lane();
        let either = |encoder, decoder| if lane == McLane::Asm { encoder } else { decoder };
        let theirs = match &reply {
            Reply::Answer(Answer::Ok(text)) if lane == McLane::Bytes => {
                self.oracle.isa().parse(text).ok()
            }
            Reply::Answer(Answer::Ok(text)) => {
                let mut code = Vec::new();
                hex::read(text, &mut code).ok().and_then(|()| self.oracle.read(&code).ok())
            }
            _ => None,
        };
        let text = match (case, &reply) {
            (Case::Text(text), _) | (_, Reply::Answer(Answer::Ok(text))) => text.as_str(),
            _ => "",
        };
        let kind = match (&reply, &ours) {
            (Reply::Untried, _) => return Outcome::Untried,
            (Reply::Answer(Answer::Unsupported(why)), _) => {
                return Outcome::Undecided(format!("the subject does not support it: {why:.80}"));
            }
            (Reply::Died(death), _) => Kind::of_death(death),
            (Reply::Answer(Answer::Invalid(_)), Err(_)) => {
                return Outcome::Agreed(Agreement::Refused);
            }
            (Reply::Answer(Answer::Invalid(_)), Ok(_)) => {
                either(Kind::RejectsValid, Kind::Undecoded)
            }
            (Reply::Answer(Answer::Ok(_)), Err(_)) => Kind::AcceptsInvalid,
            (_, Ok(ours)) if theirs.is_some_and(|theirs| is_alike(ours, &theirs)) => {
                return Outcome::Agreed(Agreement::Same(*ours));
            }
            (_, Ok(ours)) if theirs.is_some_and(|theirs| is_other_size(text, ours, &theirs)) => {
                return Outcome::Undecided("the text leaves the size of the encoding open".into());
            }
            _ => either(Kind::WrongEncoding, Kind::WrongText),
        };
        let disagreement =
            Disagreement::Subject(Box::new(SubjectMismatch { kind, ours, reply, theirs }));
        Outcome::Fault(Box::new(InstructionFault { case: case.clone(), disagreement }))
    }

    /// A mismatch stands only if LLVM answers as we do, and does not take the subject's text for
    /// another spelling of the same instruction.
    pub fn judge(&self, cases: &[Case], max_deaths: usize) -> Result<Vec<Outcome>> {
        let mut outcomes = self.poll(cases, max_deaths)?;
        let mismatches = || outcomes.iter().filter_map(mismatch_of);
        let disputed: Vec<Case> = mismatches().map(|(case, _)| case.clone()).collect();
        let mut of_llvm = judge_stage(self.oracle, &disputed)?.into_iter();
        let texts: Vec<&str> =
            mismatches().filter_map(|(_, mismatch)| mismatch.unread_text()).collect();
        let mut assembled = self.oracle.mc.assemble(&texts, usize::MAX)?.into_iter();
        for outcome in &mut outcomes {
            let Some((_, mismatch)) = mismatch_of(outcome) else { continue };
            let respelled = match mismatch.unread_text().and_then(|_| assembled.next()) {
                Some(Reply::Answer(Assembled::Encoded(code))) => self.oracle.read(&code).ok(),
                _ => None,
            };
            match (of_llvm.next(), &mismatch.ours) {
                (_, Ok(ours)) if respelled.is_some_and(|theirs| is_alike(ours, &theirs)) => {
                    *outcome = Outcome::Agreed(Agreement::Same(*ours));
                }
                (Some(Outcome::Agreed(Agreement::Same(_))), Ok(_))
                | (Some(Outcome::Agreed(Agreement::Refused | Agreement::Unread(_))), Err(_)) => {}
                _ => *outcome = Outcome::Undecided("LLVM does not vote as we do".into()),
            }
        }
        Ok(outcomes)
    }
}

/// Either side may use a literal for a value that has an inline constant.
fn is_alike(ours: &Instruction, theirs: &Instruction) -> bool {
    theirs.with_inline_constants().encodes(&ours.with_inline_constants())
}

/// Without `_e32` or `_e64`, either encoding will do, unless the two behave differently.
fn is_other_size(text: &str, ours: &Instruction, theirs: &Instruction) -> bool {
    !text.contains("_e32")
        && !text.contains("_e64")
        && std::ptr::eq(ours.form.opcode, theirs.form.opcode)
        && ours.form.encoding != theirs.form.encoding
        && !matches!(wavediff_sim::compare(&[*ours], &[*theirs]), Comparison::Different(_))
}

fn mismatch_of(outcome: &Outcome) -> Option<(&Case, &SubjectMismatch)> {
    let InstructionFault { case, disagreement: Disagreement::Subject(mismatch) } =
        outcome.fault()?
    else {
        return None;
    };
    Some((case, mismatch))
}

impl SubjectMismatch {
    /// The decoder's text, if we cannot read it and it is safe to give to llvm-mc.
    fn unread_text(&self) -> Option<&str> {
        let Reply::Answer(Answer::Ok(text)) = &self.reply else { return None };
        let is_unread = self.kind == Kind::WrongText && self.theirs.is_none();
        (is_unread && is_safe_statement(text)).then_some(text)
    }
}
