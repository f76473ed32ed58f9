//! Decides who is wrong. Blame needs a broken law, a rule from AMD's manuals, or a later release
//! that sides with us. Our table against LLVM's, with nothing else, is `unknown`.

use wavediff_isa::constant::Format;
use wavediff_isa::{Instruction, Refusal, Rule, Support};
use wavediff_llvm::{Assembled, Code, Disassembled, Reply};
use wavediff_sim::Comparison;

use crate::draft::{Draft, Edit};
use crate::fault::{Disagreement, Illegal, Reassembly};
use crate::instruction::reduce::Suspect;
use crate::judge::{Outcome, judge};
use crate::oracle::Oracle;
use wavediff_core::Result;
use wavediff_core::{Blame, Evidence};

pub struct Attribution {
    pub blame: Blame,
    pub evidence: Evidence,
    pub reason: String,
    /// Another text that llvm-mc gives the same bytes, so that it has silently changed the input.
    pub silently_became: Option<Instruction>,
}

fn against_llvm(evidence: Evidence, reason: String) -> Option<Attribution> {
    Some(Attribution { blame: Blame::Llvm, evidence, reason, silently_became: None })
}

/// What llvm-mc says of the bytes and text around a fault.
#[derive(Default)]
struct RoundTrip {
    /// How it assembles our text of the bytes in question.
    of_our_text: Option<Code>,
    /// How it disassembles them, if it can disassemble at all.
    printed: Option<Disassembled>,
    /// How it assembles that text again.
    of_printed: Option<Assembled>,
}

/// The bytes on which the two sides are questioned. Where both have some, ours come second.
fn bytes_in_question(disagreement: &Disagreement) -> [Option<Code>; 2] {
    let bytes = |ours: &Instruction| Some(ours.canonical().bytes().into_iter().collect());
    match disagreement {
        Disagreement::AcceptsInvalid { theirs, .. } => [Some(theirs.clone()), None],
        Disagreement::WrongEncoding { ours, theirs } => [Some(theirs.clone()), bytes(ours)],
        Disagreement::RejectsValid { ours, .. } | Disagreement::WrongText { ours, .. } => {
            [bytes(ours), None]
        }
        _ => [None, None],
    }
}

fn round_trips(oracle: &Oracle, codes: &[Option<Code>]) -> Result<Vec<RoundTrip>> {
    let mut round_trips: Vec<RoundTrip> = codes.iter().map(|_| RoundTrip::default()).collect();
    let asked: Vec<(usize, &[u8])> =
        codes.iter().enumerate().filter_map(|(i, code)| Some((i, code.as_deref()?))).collect();
    if oracle.mc.dialect.disassembles {
        let replies = oracle
            .mc
            .disassemble(&asked.iter().map(|(_, code)| *code).collect::<Vec<_>>(), usize::MAX)?;
        for ((index, _), reply) in asked.iter().zip(replies) {
            round_trips[*index].printed =
                if let Reply::Answer(printed) = reply { Some(printed) } else { None };
        }
    }
    let mut lines: Vec<(usize, bool, String)> = Vec::new();
    for &(index, code) in &asked {
        lines.extend(oracle.read(code).ok().map(|ours| (index, true, ours.to_string())));
        if let Some(Disassembled::Instruction(text)) = &round_trips[index].printed {
            lines.push((index, false, text.clone()));
        }
    }
    lines.retain(|(.., text)| wavediff_llvm::is_safe_statement(text));
    let replies = oracle
        .mc
        .assemble(&lines.iter().map(|(.., text)| text.as_str()).collect::<Vec<_>>(), usize::MAX)?;
    for ((index, is_ours, _), reply) in lines.iter().zip(replies) {
        match (reply, is_ours) {
            (Reply::Answer(Assembled::Encoded(code)), true) => {
                round_trips[*index].of_our_text = Some(code)
            }
            (Reply::Answer(assembled), false) => round_trips[*index].of_printed = Some(assembled),
            _ => {}
        }
    }
    Ok(round_trips)
}

/// `later` holds the same chip under later releases, the oldest first.
pub fn attributions<'a>(
    oracle: &Oracle,
    later: impl FnOnce() -> &'a [Oracle],
    suspects: &[&Suspect],
) -> Result<Vec<Attribution>> {
    let codes: Vec<_> = suspects
        .iter()
        .flat_map(|suspect| bytes_in_question(&suspect.fault.disagreement))
        .collect();
    let trips = round_trips(oracle, &codes)?;
    let decide = |(suspect, [round_trip, of_ours]): (&&Suspect, &[RoundTrip; 2])| {
        by_law(oracle, suspect, round_trip)
            .or_else(|| by_length(oracle, suspect, of_ours))
            .or_else(|| against_us(oracle, suspect))
            .or_else(|| by_manual(oracle, suspect))
            .or_else(|| by_simulator(oracle, suspect))
    };
    let mut attributions: Vec<Option<Attribution>> =
        suspects.iter().zip(trips.as_chunks().0).map(decide).collect();
    // Rules are inferred with LLVM in view, so a release that agrees with one is no witness.
    let mut open: Vec<usize> = (0..suspects.len())
        .filter(|&index| attributions[index].is_none() && !is_inferred(suspects[index]))
        .collect();
    for witness in if open.is_empty() { &[] } else { later() } {
        open.retain(|&index| attributions[index].is_none());
        let cases: Vec<_> = open.iter().map(|&index| suspects[index].fault.case.clone()).collect();
        for (&index, outcome) in open.iter().zip(judge(witness, &cases, usize::MAX)?) {
            // A fault in a later step means that the later release got past this one.
            let is_past =
                outcome.fault().is_some_and(|fault| fault.case != suspects[index].fault.case);
            if is_past || matches!(outcome, Outcome::Agreed(_)) {
                let reason = format!("LLVM {} agrees with us.", witness.mc.build.version);
                attributions[index] = against_llvm(Evidence::OtherRelease, reason);
            }
        }
    }
    let unknown = || Attribution {
        blame: Blame::Unknown,
        evidence: Evidence::TableOnly,
        reason: "Only our table, from AMD's data, speaks against LLVM.".into(),
        silently_became: None,
    };
    Ok(attributions.into_iter().map(|attribution| attribution.unwrap_or_else(unknown)).collect())
}

fn is_inferred(suspect: &Suspect) -> bool {
    match &suspect.fault.disagreement {
        Disagreement::AcceptsInvalid { ours, .. }
        | Disagreement::DecodesInvalid { ours: Illegal::Breaks(ours), .. } => ours.is_inferred(),
        _ => false,
    }
}

/// Whether breaking the rule asks for something that the bytes ought to show.
fn concerns_a_value(refusal: &Refusal) -> bool {
    match refusal.rule {
        // An image's addresses may be written as a larger tuple than it reads.
        Rule::Size => refusal.form.is_some_and(|form| !form.encoding.is_image()),
        Rule::AddressCount | Rule::MissingOperand | Rule::UnknownOpcode | Rule::UnknownForm => {
            false
        }
        _ => true,
    }
}

fn by_law(oracle: &Oracle, suspect: &Suspect, round_trip: &RoundTrip) -> Option<Attribution> {
    let law = |reason: &str| against_llvm(Evidence::Law, reason.into());
    let undecodable = || {
        let is_undecodable = round_trip.printed == Some(Disassembled::Undecodable);
        is_undecodable.then(|| law("The disassembler must read what the assembler writes, and cannot read these bytes."))?
    };
    let merged = |theirs: &Code| {
        let other =
            oracle.read(theirs).ok().filter(|_| round_trip.of_our_text.as_ref() == Some(theirs))?;
        let reason = format!(
            "Different instructions must get different bytes, but `{other}` gets the same."
        );
        Some(Attribution { silently_became: Some(other), ..law(&reason)? })
    };
    match &suspect.fault.disagreement {
        Disagreement::Subject(mismatch) => Some(Attribution {
            blame: Blame::Subject,
            evidence: if mismatch.kind.is_death() { Evidence::Law } else { Evidence::OtherRelease },
            reason: "LLVM and wavediff, which share no tables, agree against the subject.".into(),
            silently_became: None,
        }),
        Disagreement::Died(_) => law("No input may crash or hang a tool."),
        Disagreement::Lost { .. } => {
            law("What the assembler takes, it must encode and print back.")
        }
        Disagreement::Changed { .. } => Some(Attribution {
            blame: Blame::Unknown,
            evidence: Evidence::OtherRelease,
            reason: "Two releases differ, and we have no table to say which is right.".into(),
            silently_became: None,
        }),
        Disagreement::Undecoded { .. } => {
            law("The disassembler must read what the assembler writes.")
        }
        Disagreement::UnusedOperand { .. } => law(
            "Bytes that the hardware runs must decode, and the field of a missing operand need not be 0 (RDNA3 ISA, chapter 4).",
        ),
        Disagreement::Roundtrip { reassembly, .. }
        | Disagreement::DecodesInvalid { reassembly, .. } => match reassembly {
            Reassembly::Refused(_) => {
                law("The assembler must accept what the disassembler prints.")
            }
            Reassembly::Changed(_) => law(
                "Printed text must assemble to the same length, and to bytes that print the same.",
            ),
            Reassembly::Stable(_) => None,
        },
        Disagreement::RejectsValid { ours, .. } => {
            let Some(Disassembled::Instruction(text)) = &round_trip.printed else { return None };
            let is_same = oracle.isa().parse(text).is_ok_and(|printed| printed.is_same_as(ours));
            (is_same && matches!(round_trip.of_printed, Some(Assembled::Refused { .. }))).then(
                || {
                    law(&format!(
                        "The assembler must accept what the disassembler prints, which is `{text}`."
                    ))
                },
            )?
        }
        Disagreement::AcceptsInvalid { ours, theirs } => {
            // Bits that our table cannot explain may be the very modifier that it lacks.
            let is_explained = ours.rule != Rule::Inapplicable
                || oracle.read(theirs).is_ok_and(|read| read.canonical().bytes() == read.bytes());
            (concerns_a_value(ours) && is_explained)
                .then(|| merged(theirs))
                .flatten()
                .or_else(undecodable)
        }
        Disagreement::WrongEncoding { ours, theirs } => merged(theirs)
            .filter(|v| {
                v.silently_became.is_some_and(|other| {
                    !other
                        .with_inline_constants()
                        .is_same_as(&ours.canonical().with_inline_constants())
                })
            })
            .or_else(undecodable),
        Disagreement::WrongText { ours, .. } => {
            let is_distinct = round_trip.of_our_text.as_deref() == Some(&ours.canonical().bytes());
            is_distinct.then(|| law(&format!("Different instructions must get different text, but the assembler makes these bytes from `{ours}`.")))?
        }
    }
}

/// Whether llvm-mc prints our bytes as the very instruction that it gives another length.
fn by_length(oracle: &Oracle, suspect: &Suspect, of_ours: &RoundTrip) -> Option<Attribution> {
    let Disagreement::WrongEncoding { ours, .. } = &suspect.fault.disagreement else { return None };
    let (Some(Disassembled::Instruction(text)), Some(Assembled::Encoded(again))) =
        (&of_ours.printed, &of_ours.of_printed)
    else {
        return None;
    };
    let is_same = oracle.isa().parse(text).is_ok_and(|printed| printed.is_same_as(ours));
    let reason = format!("Printed text must assemble to the same length, and `{text}` does not.");
    against_llvm(Evidence::Law, reason).filter(|_| is_same && again.len() != ours.size())
}

/// A float that is written for a float operand has one meaning, whoever encodes it.
fn by_simulator(oracle: &Oracle, suspect: &Suspect) -> Option<Attribution> {
    let Disagreement::WrongEncoding { ours, theirs } = &suspect.fault.disagreement else {
        return None;
    };
    let draft = suspect.draft()?;
    let is_float = matches!(draft.format()?, Format::Half | Format::Brain | Format::Double);
    if !is_float
        || !matches!(suspect.outline().features.clone()[..], [only] if only.class == "float-literal")
    {
        return None;
    }
    let Comparison::Different(example) =
        wavediff_sim::compare(&[*ours], &[oracle.read(theirs).ok()?])
    else {
        return None;
    };
    let reason = format!("The bytes do not compute with the number that is written: {example}.");
    against_llvm(Evidence::Simulator, reason)
}

/// Our own encoder, decoder, printer and parser must agree among themselves.
fn against_us(oracle: &Oracle, suspect: &Suspect) -> Option<Attribution> {
    let (Disagreement::RejectsValid { ours, .. }
    | Disagreement::WrongEncoding { ours, .. }
    | Disagreement::WrongText { ours, .. }) = &suspect.fault.disagreement
    else {
        return None;
    };
    let again = oracle
        .read(&ours.bytes())
        .ok()
        .and_then(|decoded| oracle.isa().parse(&decoded.to_string()).ok());
    // An encoding may have two places for one operand, and the text names only the first.
    let is_twin = |again: &Instruction| {
        !std::ptr::eq(again.form, ours.form)
            && again.form.encoding == ours.form.encoding
            && again.to_string() == ours.to_string()
    };
    again.is_none_or(|again| !again.is_same_as(ours) && !is_twin(&again)).then(|| Attribution {
        blame: Blame::Wavediff,
        evidence: Evidence::Law,
        reason: "The instruction does not survive our own encoder, decoder, printer and parser."
            .into(),
        silently_became: None,
    })
}

fn by_manual(oracle: &Oracle, suspect: &Suspect) -> Option<Attribution> {
    let reason = match &suspect.fault.disagreement {
        Disagreement::AcceptsInvalid { ours, .. }
        | Disagreement::DecodesInvalid { ours: Illegal::Breaks(ours), .. } => {
            format!("It is illegal: {}. Source: {}.", ours.rule.message(), ours.source()?)
        }
        Disagreement::RejectsValid { .. } | Disagreement::WrongText { .. } => {
            let draft = suspect.draft().filter(|draft| !draft.edits.is_empty())?;
            let mut sources = draft
                .edits
                .iter()
                .map(|edit| permission(draft, edit))
                .collect::<Option<Vec<_>>>()?;
            sources.dedup();
            format!("AMD describes this use. Source: {}.", sources.join("; "))
        }
        Disagreement::WrongEncoding { theirs, .. } => {
            let unmet = oracle.read(theirs).ok()?.unmet_prescription()?;
            format!("The field {} has a prescribed value. Source: {}.", unmet.name, unmet.source)
        }
        _ => return None,
    };
    against_llvm(Evidence::Manual, reason)
}

/// Where a manual allows what the edit does.
fn permission(draft: &Draft, edit: &Edit) -> Option<&'static str> {
    let form = draft.form;
    let documented =
        |support| if let Support::Documented(source) = support { Some(source) } else { None };
    match edit {
        Edit::Flag(index, _) => documented(form.operands[*index].value()?.support),
        Edit::Modifier(name, _) | Edit::Immediate(name, _) => {
            documented(form.immediate(*name)?.support)
        }
        Edit::Literal(_) => Some("RDNA3 ISA 7.1 and 7.5 say which bits of a literal are read"),
        Edit::Token(..) | Edit::Selector(..) => {
            let feature = draft.with_edits(vec![edit.clone()]).features()[0];
            let is_ordinary =
                ["sgpr", "vgpr", "inline-integer", "inline-float", "literal", "m0", "exec", "vcc"]
                    .contains(&feature.class);
            let source = match crate::catalog::family(form.encoding) {
                "valu" => "Vega ISA 6.2.1, RDNA2 ISA 6.2.1, RDNA3 ISA 7.2.2",
                "salu" => "Vega ISA 5.2, RDNA2 ISA 5.2",
                _ => return None,
            };
            (feature.part == "source" && is_ordinary).then_some(source)
        }
        _ => None,
    }
}
