//! One root cause: what is wrong, who is to blame, and how to see it.

use serde::{Deserialize, Serialize};

use crate::cause::{Cause, Kind};
use crate::document::{Document, Mode};
use crate::reproducer::Reproducer;

crate::keyword_enum! {
    pub enum Blame { Llvm, Subject, Wavediff, Unknown }

    /// The strongest first.
    pub enum Evidence { Law, Simulator, Manual, Erratum, OtherRelease, TableOnly }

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

/// Who is wrong, and how we know.
#[derive(Clone, Copy, Debug)]
pub struct Grade(pub Blame, pub Evidence);

/// A finding in words, and how to see it again.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Details {
    pub ours: String,
    /// What LLVM does, as the end of a sentence that starts with its name.
    pub theirs: String,
    /// The evidence.
    pub reason: String,
    /// The opcodes or configurations that probing found affected.
    pub extent: String,
    #[serde(flatten)]
    pub reproducer: Reproducer,
}

/// [`crate::TargetBuild::finding`] makes one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Finding {
    pub id: String,
    pub signature: String,
    #[serde(skip)]
    pub cause: Cause,
    pub lane: String,
    pub kind: Kind,
    pub blame: Blame,
    pub evidence: Evidence,
    /// That of its [`crate::Harm`].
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

    pub fn reproducer(&self) -> &Reproducer {
        &self.details.reproducer
    }

    pub fn document(&self) -> Document<'_> {
        Document { name: &self.id, mode: self.mode, contents: self.input.as_bytes() }
    }

    /// The input without the comments that tell wavediff how to try it.
    pub fn program(&self) -> &str {
        let is_comment = |line: &&str| line.starts_with(self.mode.comment());
        let comments: usize =
            self.input.split_inclusive('\n').take_while(is_comment).map(str::len).sum();
        &self.input[comments..]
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
