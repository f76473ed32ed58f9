//! A disagreement about one case, with both sides in it.

use wavediff_isa::{DecodeError, Instruction, Refusal, Rule};
use wavediff_llvm::{Answer, Code, Death, Reply};

use crate::case::{Case, McLane};
use crate::draft::part_name;
use wavediff_core::{Kind, Trigger};

/// What became of the disassembler's text when the same release assembled it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reassembly {
    /// It keeps the laws. The bytes may differ in bits that the text does not show.
    Stable(Code),
    Refused(String),
    /// It has another length, or prints as other text.
    Changed(Code),
}

/// Why we take bytes for no legal instruction.
#[derive(Clone, Copy, Debug)]
pub enum Illegal {
    Breaks(Refusal),
    Undecodable(DecodeError),
    /// They hold a shorter instruction, and more.
    TooLong,
    /// The manuals leave it open, and llvm-mc itself flags it.
    Doubtful,
}

#[derive(Clone, Debug)]
pub enum Disagreement {
    Died(Death),
    RejectsValid {
        ours: Instruction,
        message: String,
    },
    AcceptsInvalid {
        ours: Refusal,
        theirs: Code,
    },
    WrongEncoding {
        ours: Instruction,
        theirs: Code,
    },
    /// The same release's assembler makes these bytes.
    Undecoded {
        source: String,
    },
    /// A field of an operand that the instruction lacks keeps it from being decoded.
    UnusedOperand {
        ours: Instruction,
    },
    DecodesInvalid {
        ours: Illegal,
        theirs: String,
        reassembly: Reassembly,
    },
    /// The text is stable, but stands for another instruction, which has these bytes.
    WrongText {
        ours: Instruction,
        theirs: String,
        reassembled: Code,
    },
    Roundtrip {
        theirs: String,
        reassembly: Reassembly,
    },
    /// On a chip without a table: the bytes print without a part of the text, or with another number.
    Lost {
        cause: String,
        printed: String,
    },
    /// On a chip without a table: a later release gives the text bytes that mean something else.
    Changed {
        theirs: Code,
        release: String,
        other: Code,
    },
    /// An outside encoder or decoder differs from both LLVM and us.
    Subject(Box<SubjectMismatch>),
}

#[derive(Clone, Debug)]
pub struct SubjectMismatch {
    pub kind: Kind,
    /// The instruction, or the rule that the case breaks.
    pub ours: Result<Instruction, String>,
    pub reply: Reply<Answer>,
    /// The instruction that its reply stands for.
    pub theirs: Option<Instruction>,
}

/// The case is the input of the stage at fault, which need not be the case that led there.
#[derive(Clone, Debug)]
pub struct InstructionFault {
    pub case: Case,
    pub disagreement: Disagreement,
}

/// What must stay the same while a case is minimized or probed, lest it slide to another bug.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct InstructionSymptom {
    pub lane: McLane,
    pub kind: Kind,
    /// The broken rule, or the failed assertion.
    pub detail: String,
}

pub const OUT_OF_RANGE: &str = "bad-number";

/// `subject:rule`, with one name for the several ways to ask for a form that does not exist.
pub fn rule_cause(refusal: &Refusal) -> String {
    let part = |subject| refusal.form.map_or(subject, |form| part_name(form, subject));
    match (refusal.rule, refusal.subject, refusal.value) {
        (Rule::Inapplicable, "dpp_ctrl" | "dpp8", _)
        | (Rule::UnknownForm, _, "dpp" | "e64_dpp") => "dpp:no-such-form".into(),
        (Rule::Inapplicable, "dst_sel" | "src0_sel", _) | (Rule::UnknownForm, _, "sdwa") => {
            "sdwa:no-such-form".into()
        }
        (Rule::UnknownForm, _, suffix) => format!("{suffix}:no-such-form"),
        (Rule::Inapplicable, "nt" | "nv" | "sc0" | "sc1" | "scc" | "th" | "scope", _) => {
            "cache-policy:inapplicable".into()
        }
        // It fits no field that holds only registers, whatever that field is for.
        (Rule::Unencodable, _, "status-source") => "register:unencodable".into(),
        (Rule::UnknownOpcode, ..) => "opcode:unknown".into(),
        (Rule::RegisterNumber, ..) => "register:too-wide".into(),
        (Rule::ReservedSelector, ..) => "selector:reserved".into(),
        (rule @ (Rule::Alignment | Rule::RegisterRange), _, class) => {
            format!(
                "{}:{}",
                if matches!(class, "vgpr" | "agpr") { "vector-tuple" } else { "scalar-tuple" },
                rule.name()
            )
        }
        // A tool that does not check a number takes all of these, and the minimizer settles on one.
        (Rule::TooWide | Rule::Negative | Rule::FloatForInteger | Rule::FloatRange, subject, _) => {
            format!("{}:{OUT_OF_RANGE}", part(subject))
        }
        (rule, "", _) => rule.name().into(),
        (rule, subject, _) => format!("{}:{}", part(subject), rule.name()),
    }
}

impl InstructionFault {
    pub fn kind(&self) -> Kind {
        match &self.disagreement {
            Disagreement::Died(death) => Kind::of_death(death),
            Disagreement::Subject(mismatch) => mismatch.kind,
            Disagreement::RejectsValid { .. } => Kind::RejectsValid,
            Disagreement::AcceptsInvalid { .. }
            | Disagreement::DecodesInvalid { .. }
            | Disagreement::Lost { .. } => Kind::AcceptsInvalid,
            Disagreement::WrongEncoding { .. } | Disagreement::Changed { .. } => {
                Kind::WrongEncoding
            }
            Disagreement::Undecoded { .. } | Disagreement::UnusedOperand { .. } => Kind::Undecoded,
            Disagreement::WrongText { .. } => Kind::WrongText,
            Disagreement::Roundtrip { .. } => Kind::Roundtrip,
        }
    }

    pub fn symptom(&self) -> InstructionSymptom {
        let detail = match &self.disagreement {
            Disagreement::Died(Death::Crash { message: Some(message), .. }) => {
                message.replace(|c: char| c.is_ascii_digit(), "")
            }
            Disagreement::Died(death @ Death::Reported { .. }) => {
                Trigger::of_death(death).iter().map(Trigger::to_string).collect()
            }
            Disagreement::Subject(mismatch) if mismatch.kind == Kind::AcceptsInvalid => {
                mismatch.ours.clone().err().unwrap_or_default()
            }
            Disagreement::AcceptsInvalid { ours, .. } => rule_cause(ours),
            Disagreement::Lost { cause, .. } => cause.clone(),
            Disagreement::DecodesInvalid { ours, theirs, .. } => match ours {
                // The printer's own complaint in a comment is one cause, whatever it is about.
                _ if theirs.contains("/*") => "operand:printed-with-complaint".into(),
                Illegal::Breaks(refusal) => rule_cause(refusal),
                Illegal::Undecodable(DecodeError::Truncated { .. }) => {
                    "instruction:cut-short".into()
                }
                Illegal::Undecodable(DecodeError::UnknownForm(_)) => "form:unknown".into(),
                Illegal::Undecodable(_) => "opcode:unknown".into(),
                Illegal::TooLong | Illegal::Doubtful => "instruction:too-long".into(),
            },
            _ => String::new(),
        };
        InstructionSymptom { lane: self.case.lane(), kind: self.kind(), detail }
    }

    /// What llvm-mc said when it refused a line. Releases word it differently.
    pub fn message(&self) -> Option<&str> {
        match &self.disagreement {
            Disagreement::RejectsValid { message, .. }
            | Disagreement::Roundtrip { reassembly: Reassembly::Refused(message), .. } => {
                Some(message)
            }
            _ => None,
        }
    }

    /// The sort of operand that is accepted where it may not stand. A tool checks each sort apart.
    pub fn wrong_operand(&self) -> Option<&'static str> {
        let Disagreement::AcceptsInvalid { ours, .. } = &self.disagreement else { return None };
        matches!(ours.rule, Rule::Class | Rule::Unencodable).then_some(match ours.value {
            "inline-integer" | "inline-float" | "literal" => "constant",
            "vgpr" | "agpr" => "vector",
            _ => "scalar",
        })
    }

    /// Whether we hold the case legal, so that only its features can name the cause.
    pub fn is_about_legal_input(&self) -> bool {
        !self.is_death() && self.kind() != Kind::AcceptsInvalid
    }

    pub fn is_death(&self) -> bool {
        self.kind().is_death()
    }
}
