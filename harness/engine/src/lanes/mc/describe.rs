//! Turns a minimized fault into a finding: its signature, its severity, and both sides in words.

use wavediff_isa::{Field, Instruction, Rule, hex};
use wavediff_sim::Comparison;

use crate::finding::{Details, Expectation, Finding, Severity, State};
use crate::lanes::mc::case::{Case, McLane};
use crate::lanes::mc::encodings::encodings;
use crate::lanes::mc::evidence::Verdict;
use crate::lanes::mc::fault::{Disagreement, Illegal, OUT_OF_RANGE, Reassembly};
use crate::lanes::mc::minimize::Minimal;
use crate::lanes::mc::oracle::Oracle;
use crate::lanes::mc::scope::Scope;

/// `stage/kind/cause`, and `@scope` where probing found other opcodes unaffected.
pub fn signature(minimal: &Minimal, scope: &Scope) -> String {
    let symptom = &minimal.symptom;
    let features: Vec<String> = minimal.features().iter().map(ToString::to_string).collect();
    let cause = match &minimal.fault.disagreement {
        Disagreement::AcceptsInvalid { ours, .. }
            if matches!(ours.rule, Rule::Class | Rule::Unencodable) =>
        {
            format!("{}:{}", symptom.detail, ours.value)
        }
        Disagreement::AcceptsInvalid { ours, .. }
        | Disagreement::DecodesInvalid { ours: Illegal::Breaks(ours), .. } => {
            symptom.detail.replace(OUT_OF_RANGE, ours.rule.name())
        }
        Disagreement::DecodesInvalid { .. } => symptom.detail.clone(),
        _ if features.is_empty() => "opcode".into(),
        _ => features.join("+"),
    };
    let at = if scope.name.is_empty() { "" } else { "@" };
    format!("{}/{}/{cause}{at}{}", symptom.stage(), symptom.kind, scope.name)
}

pub fn finding(
    oracle: &Oracle,
    lane: McLane,
    minimal: &Minimal,
    scope: &Scope,
    verdict: Verdict,
) -> Finding {
    let fault = &minimal.fault;
    let signature = signature(minimal, scope);
    let ours = our_side(oracle, &fault.case);
    let their_code = their_bytes(&fault.disagreement);
    let theirs = their_code.and_then(|code| oracle.isa().decode(code).ok());
    let pair = ours.as_ref().ok().zip(theirs.as_ref()).filter(|_| oracle.has_table);
    let comparison = pair.map(|(ours, theirs)| wavediff_sim::compare(&[*ours], &[*theirs]));
    let details = Details {
        ours: match &ours {
            _ if !oracle.has_table => "has no table for this chip".into(),
            Ok(ours) => format!("{ours}  [{}]", hex::to_string(&ours.bytes())),
            Err(reason) => format!("refuses it: {reason}"),
        },
        theirs: their_side(&fault.disagreement),
        extent: scope.description.clone() + &range_of_values(&fault.disagreement),
        differing_fields: pair.map_or(Vec::new(), |(ours, theirs)| differing_fields(ours, theirs)),
        behaviour: comparison.as_ref().and_then(|comparison| match comparison {
            Comparison::Same => Some("both behave alike".into()),
            Comparison::Different(example) => Some(example.to_string()),
            Comparison::Unsupported(_) => None,
        }),
        expectation: expectation(oracle, &fault.case),
        reason: verdict.reason.clone(),
        encodings: Some(encodings(oracle, minimal, ours.as_ref().ok())),
        ..Details::default()
    };
    Finding {
        id: Finding::id_of(&signature),
        signature,
        lane: lane.into(),
        kind: fault.kind(),
        blame: verdict.blame,
        evidence: verdict.evidence,
        severity: severity(&fault.disagreement, &verdict, comparison),
        state: State::New,
        target: oracle.mc.chip.clone(),
        mattr: oracle.mc.features.clone(),
        llvm: oracle.mc.build.version.clone(),
        mode: fault.case.lane().into(),
        input: fault.case.to_string(),
        hits: 0,
        details,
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
        Disagreement::RejectsValid { message, .. } => format!("refuses it: {message}"),
        Disagreement::AcceptsInvalid { theirs, .. }
        | Disagreement::WrongEncoding { theirs, .. } => {
            format!("encodes it as [{}]", hex::to_string(theirs))
        }
        Disagreement::Undecoded { source } => {
            format!("cannot decode it, though it makes it from `{source}`")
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
    let setting =
        ours.form.and_then(|form| form.settings().find(|setting| setting.name == ours.subject));
    match (
        setting.map(|setting| (setting.name, setting.range.start(), setting.range.end())),
        ours.rule,
    ) {
        (Some((name, 0, last)), Rule::TooWide) => format!(", {name} above {last}"),
        (Some((name, first, last)), Rule::TooWide) => format!(", {name} outside {first} to {last}"),
        _ => String::new(),
    }
}

fn severity(
    disagreement: &Disagreement,
    verdict: &Verdict,
    comparison: Option<Comparison>,
) -> Severity {
    match (disagreement, comparison) {
        (Disagreement::Died(_), _) | (_, Some(Comparison::Different(_))) => Severity::High,
        (Disagreement::DecodesInvalid { .. }, _) | (_, Some(Comparison::Same)) => Severity::Low,
        (Disagreement::AcceptsInvalid { .. }, _) if verdict.silently_became.is_some() => {
            Severity::High
        }
        _ => Severity::Medium,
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
