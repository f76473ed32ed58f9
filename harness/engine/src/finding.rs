//! One root cause: what is wrong, who is to blame, and how to see it.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::examiner::Document;
use crate::lanes::mc::case::{Case, McLane};

/// Raised whenever the same fault would get another signature.
pub const SIGNATURE_VERSION: u32 = 2;

crate::keyword_enum! {
    pub enum Lane { Asm, Bytes, Exec, Codegen, Mir, Ptx,
/// Not a lane that runs: wavediff itself failed under libFuzzer.
Fuzz }

    /// How an input is written.
    pub enum Mode { Asm, Bytes, Ll, Mir }

    pub enum Kind {
        Crash, Hang, WrongResult, Misaligned, WrongEncoding, WrongText, CompileFailure,
        AcceptsInvalid, RejectsValid, Undecoded, Roundtrip,
    }

    pub enum Blame { Llvm, Subject, Wavediff, Unknown }

    /// The strongest first.
    pub enum Evidence { Law, Simulator, Manual, OtherRelease, TableOnly }

    /// The worst first.
    pub enum Severity { High, Medium, Low }

    pub enum State { New, Confirmed, Reported, Ignored, Fixed, Regressed }
}

impl State {
    /// Whether it still asks for attention.
    pub fn is_open(self) -> bool {
        !matches!(self, State::Ignored | State::Fixed)
    }
}

impl Mode {
    /// The extension of a test file.
    pub fn extension(self) -> &'static str {
        match self {
            Mode::Asm => "s",
            Mode::Bytes => "txt",
            Mode::Ll => "ll",
            Mode::Mir => "mir",
        }
    }

    /// What starts a comment there.
    pub fn comment(self) -> &'static str {
        match self {
            Mode::Asm => "//",
            Mode::Bytes | Mode::Mir => "#",
            Mode::Ll => ";",
        }
    }
}

/// The right answer to a finding's input, which its test asks for.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Expectation {
    /// Assembly gives these bytes. Bytes give text that assembles to these.
    Encoding(String),
    /// The input is refused.
    Refusal,
    /// We do not know the answer, but the laws hold: nothing dies, and printed text assembles.
    #[default]
    Lawful,
    /// The program compiles, to code that computes what it means.
    Meaning,
}

/// An input on which a program goes wrong.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counterexample {
    /// Such as `%a = 0x8000, %b = 1`.
    pub input: String,
    pub expected: String,
    pub actual: String,
}

impl fmt::Display for Counterexample {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(
            f,
            "With {}, the result must be {} and is {}",
            self.input, self.expected, self.actual
        )
    }
}

/// The bytes of one instruction on each side, as llvm-mc writes them, or empty.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Encodings {
    /// The input if that is bytes, and otherwise what we make of it.
    pub ours: String,
    /// What LLVM assembles: the input, or the text that it prints for the input.
    pub theirs: String,
    /// The fields without which the fault does not show, as a mask for each word.
    pub suspect: Vec<u32>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Details {
    pub ours: String,
    /// What LLVM does, as the end of a sentence that starts with its name.
    pub theirs: String,
    /// The evidence, in words.
    pub reason: String,
    /// The opcodes that probing found affected.
    pub extent: String,
    /// Each field in which the two encodings differ, with both values.
    pub differing_fields: Vec<String>,
    /// What the simulator says of the two encodings.
    pub behaviour: Option<String>,
    pub expectation: Expectation,
    /// For a program: the tool and arguments that show the fault, given it on standard input.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub command: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub counterexample: Option<Counterexample>,
    /// The code that LLVM makes of a program.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub listing: Option<String>,
    /// The first pass that breaks the program, where that is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pass: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub encodings: Option<Encodings>,
    /// What an outside subject does, as the end of a sentence about it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subject: Option<String>,
    /// What `command` reads, where that is not the input itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub requests: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Finding {
    pub id: String,
    pub signature: String,
    pub lane: Lane,
    pub kind: Kind,
    pub blame: Blame,
    pub evidence: Evidence,
    pub severity: Severity,
    pub state: State,
    pub target: String,
    pub mattr: String,
    pub llvm: String,
    pub mode: Mode,
    pub input: String,
    pub hits: u64,
    #[serde(flatten)]
    pub details: Details,
}

impl Finding {
    pub fn id_of(signature: &str) -> String {
        blake3::hash(signature.as_bytes()).to_hex()[..8].into()
    }

    /// The input, if it is one instruction to put to llvm-mc.
    pub fn case(&self) -> Option<Case> {
        self.instruction().filter(|_| self.blame != Blame::Subject)
    }

    /// The input, if it is one instruction.
    pub fn instruction(&self) -> Option<Case> {
        let lane = if self.mode == Mode::Asm { McLane::Asm } else { McLane::Bytes };
        Case::parse(lane, &self.input).filter(|_| matches!(self.lane, Lane::Asm | Lane::Bytes))
    }

    pub fn document(&self) -> Document<'_> {
        Document { name: &self.id, mode: self.mode, contents: self.input.as_bytes() }
    }

    /// Worst first, and the same on every run.
    pub fn rank(&self) -> impl Ord + use<> {
        (self.blame, self.severity, self.kind, self.signature.clone())
    }
}

/// Whether a finding shows on one chip under one release.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Sighting {
    pub target: String,
    pub mattr: String,
    pub llvm: String,
    pub is_affected: bool,
}
