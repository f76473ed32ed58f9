//! Tries stored findings on another release or chip.

use wavediff_core::{Finding, Forms, Kind, Mode, Result};
use wavediff_isa::{Features, Form, Isa, Target};

use super::InstructionLane;
use super::scope::probes;
use crate::case::{Case, McLane};
use crate::catalog::{Catalog, family};
use crate::draft::Draft;
use crate::judge::Outcome;
use crate::oracle::Oracle;

pub fn shows(lane: &InstructionLane, findings: &[&Finding]) -> Result<Vec<Option<bool>>> {
    let retries: Vec<Retry> = findings.iter().map(|finding| Retry::of(finding, lane)).collect();
    let cases: Vec<Case> = retries
        .iter()
        .flat_map(|retry| retry.cases.iter().chain(&retry.control))
        .cloned()
        .collect();
    let outcomes = lane.judge_stage(&cases)?;
    let mut rest = outcomes.as_slice();
    let verdict = |(finding, retry): (&&Finding, &Retry)| {
        let own = rest.split_off(..retry.cases.len())?;
        let control = rest.split_off(..usize::from(retry.control.is_some()))?;
        let is_agreed = |outcome: &Outcome| matches!(outcome, Outcome::Agreed(_));
        let has = |outcomes: &[Outcome]| {
            outcomes.iter().filter_map(Outcome::fault).any(|fault| fault.kind() == finding.kind)
        };
        if has(own) {
            // If the plain instruction has such a fault too, it has another cause.
            return (!has(control)).then_some(true);
        }
        let is_gone = match finding.kind {
            Kind::Crash | Kind::Hang => own.iter().any(|outcome| {
                is_agreed(outcome) || outcome.fault().is_some_and(|f| !f.is_death())
            }),
            // A release that lacks the opcode refuses everything about it.
            Kind::AcceptsInvalid => {
                own.iter().any(is_agreed)
                    && (finding.mode == Mode::Bytes || control.iter().all(is_agreed))
            }
            _ => own.iter().any(is_agreed),
        };
        is_gone.then_some(false)
    };
    Ok(findings.iter().zip(&retries).map(verdict).collect())
}

#[derive(Default)]
struct Retry {
    /// The finding shows if one of these does.
    cases: Vec<Case>,
    /// The plain instruction of the same form, where the finding is about an edit of it.
    control: Option<Case>,
}

impl Retry {
    fn of(finding: &Finding, lane: &InstructionLane) -> Retry {
        let oracle = &lane.oracle;
        let Some(case) = Case::of_finding(finding) else { return Retry::default() };
        if case.lane() == McLane::Bytes && !oracle.mc.dialect.disassembles && lane.subject.is_none()
        {
            return Retry::default();
        }
        let home = home_catalog(finding, &case, oracle);
        let draft = home.and_then(|home| Draft::of(home, &case));
        let is_at_home = home.map_or(finding.target == oracle.target.chip, |home| {
            oracle.has_table && std::ptr::eq(home, oracle.catalog)
        });
        let (cases, draft) = match home.zip(draft.as_ref()) {
            _ if is_at_home => (vec![case], draft),
            Some((home, draft)) => {
                let drafts = translate(finding, home, draft, oracle);
                (drafts.iter().map(Draft::case).collect(), drafts.into_iter().next())
            }
            None if finding.target == oracle.target.chip => (vec![case], None),
            None => return Retry::default(),
        };
        let edited = draft.filter(|draft| !draft.edits.is_empty());
        Retry { cases, control: edited.map(|draft| draft.with_edits(Vec::new()).case()) }
    }
}

/// The tables that the finding was made with. Whether they had register halves depends on the
/// release, and shows in its text.
fn home_catalog(finding: &Finding, case: &Case, oracle: &Oracle) -> Option<&'static Catalog> {
    let target = Target::new(&finding.target, &finding.mattr).ok()?;
    let with = |true16| Catalog::of(Isa::of(Target { true16, ..target }));
    if !target.chip.has(Features::TRUE16) {
        return Some(with(false));
    }
    let here = oracle.mc.dialect.has_register_halves;
    let Case::Text(text) = case else { return Some(with(here)) };
    let has_halves = |text: &str| text.contains(".l") || text.contains(".h");
    let is_16_bit = Draft::of(with(true), case)
        .is_some_and(|draft| has_halves(&draft.with_edits(Vec::new()).case().to_string()));
    Some(with(if is_16_bit { has_halves(text) } else { here }))
}

/// The same edits on the same opcode or, for a cause that is not bound to opcodes, on a like one.
fn translate(finding: &Finding, home: &Catalog, draft: &Draft, oracle: &Oracle) -> Vec<Draft> {
    let is_like = |form: &&'static Form| {
        family(form.encoding) == family(draft.form.encoding)
            && form.extension == draft.form.extension
            && (form.encoding == draft.form.encoding
                || !(form.encoding.is_vector_alu() || form.encoding.is_scalar_alu()))
    };
    let isa = oracle.isa();
    let namesakes =
        isa.opcode(draft.form.opcode.name).map_or(&[][..], |opcode| isa.forms_of(opcode));
    let is_general = !matches!(finding.cause.forms, Forms::Opcodes(_));
    let others = oracle.catalog.forms.iter().copied().filter(|_| is_general);
    let forms = namesakes.iter().chain(others).filter(is_like).take(16);
    probes(&oracle.with_isa(home.isa), draft, oracle, forms).next().unwrap_or_default()
}
