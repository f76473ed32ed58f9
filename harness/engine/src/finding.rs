//! One root cause: what is wrong, who is to blame, and how to see it.

use serde::{Deserialize, Serialize};

use crate::case::{Case, Lane};

/// Raised whenever the same fault would get another signature.
pub const SIGNATURE_VERSION: u32 = 1;

crate::keyword_enum! {
    pub enum Kind { Crash, Hang, WrongEncoding, WrongText, AcceptsInvalid, RejectsValid, Undecoded, Roundtrip }

    pub enum Blame { Llvm, Wavediff, Unknown }

    /// The strongest first.
    pub enum Evidence { Law, Manual, OtherRelease, TableOnly }

    /// The worst first.
    pub enum Severity { High, Medium, Low }

    pub enum State { New, Confirmed, Reported, Ignored, Fixed, Regressed }
}

/// The right answer to a finding's input, which its test asks for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Expectation {
    /// Assembly gives these bytes. Bytes give text that assembles to these.
    Encoding(String),
    /// The input is refused.
    Refusal,
    /// We do not know the answer, but the laws hold: nothing dies, and printed text assembles.
    Lawful,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Details {
    pub ours: String,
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
    pub mode: Lane,
    pub input: String,
    pub hits: u64,
    #[serde(flatten)]
    pub details: Details,
}

impl Finding {
    pub fn id_of(signature: &str) -> String {
        blake3::hash(signature.as_bytes()).to_hex()[..8].into()
    }

    pub fn case(&self) -> Option<Case> {
        Case::parse(self.mode, &self.input)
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
