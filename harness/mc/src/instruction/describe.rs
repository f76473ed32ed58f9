//! Turns a minimized fault into a finding: its signature, its severity, and both sides in words.

use crate::catalog::family;
use wavediff_core::{
    Blame, Cause, Details, Evidence, Expectation, Finding, Grade, InstructionReproducer, Kind,
    Reproducer, Stage, SubjectReproducer, Trigger,
};
use wavediff_isa::{Field, Instruction, Rule, hex};
use wavediff_llvm::{Answer, Reply};
use wavediff_sim::Comparison;

use super::InstructionLane;
use super::encodings::encodings;
use super::evidence::Attribution;
use super::reduce::Suspect;
use super::scope::Scope;
use crate::case::{Case, McLane};
use crate::fault::{Disagreement, Illegal, OUT_OF_RANGE, Reassembly, SubjectMismatch};
use crate::oracle::Oracle;
use crate::subject::request;

pub(super) fn cause(reduced: &Suspect, scope: &Scope) -> Cause {
    let (symptom, features) = (&reduced.outline().symptom, &reduced.outline().features);
    let stage = match (symptom.lane, &reduced.fault.disagreement) {
        (McLane::Asm, Disagreement::Subject(_)) => Stage::SubjectEncoder,
        (McLane::Bytes, Disagreement::Subject(_)) => Stage::SubjectDecoder,
        (McLane::Asm, _) => Stage::Assembler,
        (McLane::Bytes, _) => Stage::Disassembler,
    };
    if let Disagreement::Died(death) = &reduced.fault.disagreement
        && let Some(site) = Trigger::of_death(death)
    {
        return Cause::new(stage, symptom.kind, site);
    }
    let trigger = match &reduced.fault.disagreement {
        Disagreement::AcceptsInvalid { ours, .. }
            if matches!(ours.rule, Rule::Class | Rule::Unencodable) =>
        {
            Trigger::part(format!("{}:{}", symptom.detail, ours.value))
        }
        Disagreement::AcceptsInvalid { ours, .. }
        | Disagreement::DecodesInvalid { ours: Illegal::Breaks(ours), .. } => {
            Trigger::part(symptom.detail.replace(OUT_OF_RANGE, ours.rule.name()))
        }
        _ if symptom.kind == Kind::AcceptsInvalid => Trigger::part(&symptom.detail),
        // Bits that the assembler sets by itself are no part of the cause.
        Disagreement::Undecoded { .. } if features.iter().any(|own| own.class != "unused") => {
            let written = features.iter().filter(|own| own.class != "unused");
            Trigger::Parts(written.map(ToString::to_string).collect())
        }
        _ if features.is_empty() => Trigger::plain_opcode(),
        _ => Trigger::Parts(features.iter().map(ToString::to_string).collect()),
    };
    Cause { forms: scope.forms.clone(), ..Cause::new(stage, symptom.kind, trigger) }
}

pub(super) fn finding(
    lane: &InstructionLane,
    reduced: &Suspect,
    scope: &Scope,
    attribution: Attribution,
) -> Finding {
    let (oracle, case, disagreement) =
        (&lane.oracle, &reduced.fault.case, &reduced.fault.disagreement);
    let ours = our_side(oracle, case);
    let theirs = match disagreement {
        Disagreement::Subject(mismatch) => mismatch.theirs,
        _ => their_bytes(disagreement).and_then(|code| oracle.isa().decode(code).ok()),
    };
    let pair = if oracle.has_table { ours.as_ref().ok().zip(theirs.as_ref()) } else { None };
    let comparison = pair.map(|(ours, theirs)| wavediff_sim::compare(&[*ours], &[*theirs]));
    let behaviour = match &comparison {
        Some(Comparison::Same) => Some("both behave alike".into()),
        Some(Comparison::Different(example)) => Some(example.to_string()),
        Some(Comparison::Unsupported(_)) | None => None,
    };
    let form = reduced.draft().map(|draft| draft.form);
    let expectation = match disagreement {
        Disagreement::Lost { .. } => Expectation::Refusal,
        Disagreement::Changed { other, .. } => Expectation::Encoding(hex::to_string(other)),
        _ => expectation(oracle, case),
    };
    let reproducer = match (disagreement, &lane.subject) {
        (Disagreement::Subject(mismatch), Some(subject)) => {
            Reproducer::Subject(SubjectReproducer {
                subject: subjects_side(case, mismatch),
                command: subject.command.clone(),
                requests: subject.input(&[request(case)]),
                expectation,
                behaviour,
            })
        }
        _ => Reproducer::Instruction(InstructionReproducer {
            expectation,
            encodings: encodings(oracle, reduced, ours.as_ref().ok()),
            differing_fields: pair
                .map_or(Vec::new(), |(ours, theirs)| differing_fields(ours, theirs)),
            behaviour,
            behaves_alike: matches!(comparison, Some(Comparison::Same)),
            encoding: form.map_or("", |form| form.encoding.name()).to_lowercase(),
            family: form.map_or("", |form| family(form.encoding)).into(),
            extension: match form.and_then(|form| form.extension) {
                // To the tools, DPP8 and DPP16 are two spellings of one thing.
                Some(extension) => {
                    extension.name().trim_end_matches(char::is_numeric).to_lowercase()
                }
                None => String::new(),
            },
            opcodes: scope.opcodes.iter().map(|&name| name.into()).collect(),
            backtrace: if let Disagreement::Died(death) = disagreement {
                death.backtrace().into()
            } else {
                Vec::new()
            },
            is_round_trip: matches!(
                disagreement,
                Disagreement::WrongText { .. }
                    | Disagreement::DecodesInvalid { .. }
                    | Disagreement::Roundtrip { .. }
            ),
        }),
    };
    let is_shown =
        matches!(comparison, Some(Comparison::Different(_))) && attribution.blame == Blame::Subject;
    let evidence = if is_shown { Evidence::Simulator } else { attribution.evidence };
    let grade = Grade(attribution.blame, evidence);
    let details = Details {
        ours: match &ours {
            _ if !oracle.has_table => "has no table for this chip".into(),
            Ok(ours) => format!("{ours}  [{}]", hex::to_string(&ours.bytes())),
            Err(reason) => format!("refuses it: {reason}"),
        },
        theirs: their_side(disagreement),
        extent: scope.description.clone() + &range_of_values(disagreement),
        reason: attribution.reason,
        reproducer,
    };
    let input = (case.lane().into(), case.to_string());
    oracle.target.finding(reduced.lane.name(), cause(reduced, scope), grade, input, details)
}

fn subjects_side(case: &Case, mismatch: &SubjectMismatch) -> String {
    match (&mismatch.reply, mismatch.theirs) {
        (Reply::Died(death), _) => death.to_string(),
        (Reply::Answer(Answer::Ok(bytes)), Some(theirs)) if case.lane() == McLane::Asm => {
            format!("answers {bytes}, which is `{theirs}`")
        }
        (Reply::Answer(Answer::Ok(answer)), _) => format!("answers `{answer}`"),
        (Reply::Answer(Answer::Invalid(why)), _) => format!("refuses it: {why}"),
        _ => String::new(),
    }
}

pub fn expectation(oracle: &Oracle, case: &Case) -> Expectation {
    match &our_side(oracle, case) {
        _ if !oracle.has_table => Expectation::Lawful,
        Ok(ours) if ours.is_optional() || !is_canonical(ours, case) => Expectation::Lawful,
        Ok(ours) => Expectation::Encoding(hex::to_string(&ours.bytes())),
        Err(_) => Expectation::Refusal,
    }
}

fn is_canonical(ours: &Instruction, case: &Case) -> bool {
    case.lane() == McLane::Asm || ours.canonical().bytes() == ours.bytes()
}

fn our_side(oracle: &Oracle, case: &Case) -> Result<Instruction, String> {
    match case {
        Case::Text(text) => oracle.isa().parse(text).map_err(|refusal| refusal.to_string()),
        Case::Bytes(code) => oracle.read(code).map_err(|illegal| match illegal {
            Illegal::Breaks(refusal) => refusal.to_string(),
            Illegal::Undecodable(error) => error.to_string(),
            Illegal::TooLong | Illegal::Doubtful => {
                "the bytes hold more than one instruction".into()
            }
        }),
    }
}

/// The bytes that llvm-mc ends up with.
fn their_bytes(disagreement: &Disagreement) -> Option<&[u8]> {
    match disagreement {
        Disagreement::WrongEncoding { theirs: code, .. }
        | Disagreement::WrongText { reassembled: code, .. }
        | Disagreement::Roundtrip { reassembly: Reassembly::Changed(code), .. } => Some(code),
        _ => None,
    }
}

fn their_side(disagreement: &Disagreement) -> String {
    let printed = |text: &str, reassembly: &Reassembly| match reassembly {
        Reassembly::Refused(message) => {
            format!("prints `{text}`, which it then refuses: {message}")
        }
        Reassembly::Stable(code) | Reassembly::Changed(code) => {
            format!("prints `{text}`, which it assembles to [{}]", hex::to_string(code))
        }
    };
    match disagreement {
        Disagreement::Died(death) => death.to_string(),
        Disagreement::Subject(_) => "agrees with wavediff".into(),
        Disagreement::RejectsValid { message, .. } => format!("refuses it: {message}"),
        Disagreement::AcceptsInvalid { theirs, .. }
        | Disagreement::WrongEncoding { theirs, .. } => {
            format!("encodes it as [{}]", hex::to_string(theirs))
        }
        Disagreement::Lost { printed, .. } => format!("gives it the bytes of `{printed}`"),
        Disagreement::Changed { theirs, release, other } => {
            format!(
                "encodes it as [{}], and LLVM {release} as [{}]",
                hex::to_string(theirs),
                hex::to_string(other)
            )
        }
        Disagreement::Undecoded { source } => {
            format!("cannot decode it, though it makes it from `{source}`")
        }
        Disagreement::UnusedOperand { ours } => {
            format!(
                "cannot decode it, though it decodes [{}]",
                hex::to_string(&ours.canonical().bytes())
            )
        }
        Disagreement::WrongText { theirs, reassembled, .. } => {
            printed(theirs, &Reassembly::Stable(reassembled.clone()))
        }
        Disagreement::DecodesInvalid { theirs, reassembly, .. }
        | Disagreement::Roundtrip { theirs, reassembly } => printed(theirs, reassembly),
    }
}

fn range_of_values(disagreement: &Disagreement) -> String {
    let Disagreement::AcceptsInvalid { ours, .. } = disagreement else { return String::new() };
    let immediate = ours.form.and_then(|form| {
        form.immediates().find(|immediate| immediate.name.as_str() == ours.subject)
    });
    match (
        immediate.map(|immediate| (immediate.name, immediate.range.start(), immediate.range.end())),
        ours.rule,
    ) {
        (Some((name, 0, last)), Rule::TooWide) => format!(", {name} above {last}"),
        (Some((name, first, last)), Rule::TooWide) => format!(", {name} outside {first} to {last}"),
        _ => String::new(),
    }
}

fn differing_fields(ours: &Instruction, theirs: &Instruction) -> Vec<String> {
    let (our_form, their_form) = (ours.form, theirs.form);
    if (our_form.encoding, our_form.extension) != (their_form.encoding, their_form.extension) {
        return vec![format!("encoding: ours {}, LLVM {}", our_form.mnemonic, their_form.mnemonic)];
    }
    let differs = |&(name, field): &(&str, Field)| {
        let (ours, theirs) = (field.get(&ours.words), field.get(&theirs.words));
        let (low, high) = (field.lsb(), field.lsb() + field.width() - 1);
        (ours != theirs).then(|| format!("{name} [{high}:{low}]: ours {ours:#x}, LLVM {theirs:#x}"))
    };
    let mut fields: Vec<String> = our_form.fields.iter().filter_map(differs).collect();
    let literal = |i: &Instruction| {
        if i.has_literal() { format!("{:#x}", i.literal()) } else { "none".into() }
    };
    if literal(ours) != literal(theirs) {
        fields.push(format!("literal: ours {}, LLVM {}", literal(ours), literal(theirs)));
    }
    fields
}
