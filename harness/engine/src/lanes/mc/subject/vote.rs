//! Three votes on each case: the subject's, ours and, where those two differ, LLVM's.

use wavediff_isa::{Instruction, hex};
use wavediff_llvm::{Answer, Assembled, Reply, Subject, is_safe_statement};
use wavediff_sim::Comparison;

use crate::Result;
use crate::finding::Kind;
use crate::lanes::mc::case::{Case, McLane};
use crate::lanes::mc::fault::{Illegal, Symptom, rule_cause};
use crate::lanes::mc::judge::{Outcome, is_spelling, judge_stage};
use crate::lanes::mc::oracle::Oracle;

#[derive(Clone)]
pub enum Vote {
    Agreed,
    Against(Box<Dissent>),
    /// With a reason that many cases share.
    Open(String),
    /// The case has no one right answer that the subject means to give.
    Unasked,
    Untried,
}

/// What the subject made of a case, where that is not what we make of it.
#[derive(Clone)]
pub struct Dissent {
    pub case: Case,
    pub symptom: Symptom,
    /// The instruction, or the rule that the case breaks.
    pub ours: std::result::Result<Instruction, String>,
    pub reply: Reply<Answer>,
    /// The instruction that its reply stands for.
    pub theirs: Option<Instruction>,
}

pub struct Panel {
    pub oracle: Oracle,
    pub subject: Subject,
}

pub fn request(case: &Case) -> String {
    match case {
        Case::Text(text) => format!("encode {text}"),
        Case::Bytes(code) => {
            code.iter().fold("decode ".into(), |line: String, byte| line + &format!("{byte:02x}"))
        }
    }
}

impl Panel {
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
    pub fn poll(&self, cases: &[Case], max_deaths: usize) -> Result<Vec<Vote>> {
        let ours: Vec<_> = cases.iter().map(|case| self.ours(case)).collect();
        let asked = cases.iter().zip(&ours).filter(|(_, ours)| ours.is_some());
        let requests: Vec<String> = asked.map(|(case, _)| request(case)).collect();
        let mut replies = self.subject.ask(&requests, max_deaths)?.into_iter();
        let vote =
            |(case, ours): (&Case, Option<_>)| Some(self.compare(case, ours?, replies.next()?));
        Ok(cases.iter().zip(ours).map(vote).map(|vote| vote.unwrap_or(Vote::Unasked)).collect())
    }

    fn compare(
        &self,
        case: &Case,
        ours: std::result::Result<Instruction, String>,
        reply: Reply<Answer>,
    ) -> Vote {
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
        let (kind, detail) = match (&reply, &ours) {
            (Reply::Untried, _) => return Vote::Untried,
            (Reply::Answer(Answer::Unsupported(why)), _) => {
                return Vote::Open(format!("the subject does not support it: {why:.80}"));
            }
            (Reply::Died(wavediff_llvm::Death::Hang), _) => (Kind::Hang, String::new()),
            (Reply::Died(_), _) => (Kind::Crash, String::new()),
            (Reply::Answer(Answer::Invalid(_)), Err(_)) => return Vote::Agreed,
            (Reply::Answer(Answer::Invalid(_)), Ok(_)) => {
                (either(Kind::RejectsValid, Kind::Undecoded), String::new())
            }
            (Reply::Answer(Answer::Ok(_)), Err(rule)) => (Kind::AcceptsInvalid, rule.clone()),
            (_, Ok(ours)) if theirs.is_some_and(|theirs| is_alike(ours, &theirs)) => {
                return Vote::Agreed;
            }
            (_, Ok(ours)) if theirs.is_some_and(|theirs| is_other_size(text, ours, &theirs)) => {
                return Vote::Open("the text leaves the size of the encoding open".into());
            }
            _ => (either(Kind::WrongEncoding, Kind::WrongText), String::new()),
        };
        let symptom = Symptom { lane, kind, detail };
        Vote::Against(Box::new(Dissent { case: case.clone(), symptom, ours, reply, theirs }))
    }

    /// A dissent stands only if LLVM votes as we do, and does not take the subject's text for
    /// another spelling of the same instruction.
    pub fn judge(&self, cases: &[Case], max_deaths: usize) -> Result<Vec<Vote>> {
        let mut votes = self.poll(cases, max_deaths)?;
        let dissents = || votes.iter().filter_map(Vote::dissent);
        let disputed: Vec<Case> = dissents().map(|dissent| dissent.case.clone()).collect();
        let mut outcomes = judge_stage(&self.oracle, &disputed)?.into_iter();
        let texts: Vec<&str> = dissents().filter_map(Dissent::unread_text).collect();
        let mut assembled = self.oracle.mc.assemble(&texts, usize::MAX)?.into_iter();
        for vote in &mut votes {
            let Some(dissent) = vote.dissent() else { continue };
            let respelled = match dissent.unread_text().and_then(|_| assembled.next()) {
                Some(Reply::Answer(Assembled::Encoded(code))) => self.oracle.read(&code).ok(),
                _ => None,
            };
            match (outcomes.next(), &dissent.ours) {
                (_, Ok(ours)) if respelled.is_some_and(|theirs| is_alike(ours, &theirs)) => {
                    *vote = Vote::Agreed;
                }
                (Some(Outcome::Agreed(Some(_))), Ok(_)) | (Some(Outcome::Agreed(None)), Err(_)) => {
                }
                _ => *vote = Vote::Open("LLVM does not vote as we do".into()),
            }
        }
        Ok(votes)
    }
}

/// Either side may use a literal for a value that has an inline constant.
fn is_alike(ours: &Instruction, theirs: &Instruction) -> bool {
    theirs.with_inline_constants().is_same_as(&ours.with_inline_constants())
        && (theirs.has_required_presets() || !ours.has_required_presets())
}

/// Without `_e32` or `_e64`, either encoding will do, unless the two behave differently.
fn is_other_size(text: &str, ours: &Instruction, theirs: &Instruction) -> bool {
    !text.contains("_e32")
        && !text.contains("_e64")
        && std::ptr::eq(ours.form.opcode, theirs.form.opcode)
        && ours.form.encoding != theirs.form.encoding
        && !matches!(wavediff_sim::compare(&[*ours], &[*theirs]), Comparison::Different(_))
}

impl Vote {
    pub fn dissent(&self) -> Option<&Dissent> {
        if let Vote::Against(dissent) = self { Some(dissent) } else { None }
    }
}

impl Dissent {
    pub fn is_death(&self) -> bool {
        matches!(self.reply, Reply::Died(_))
    }

    /// The decoder's text, if we cannot read it and it is safe to give to llvm-mc.
    fn unread_text(&self) -> Option<&str> {
        let Reply::Answer(Answer::Ok(text)) = &self.reply else { return None };
        let is_unread = self.symptom.kind == Kind::WrongText && self.theirs.is_none();
        (is_unread && is_safe_statement(text)).then_some(text)
    }
}
