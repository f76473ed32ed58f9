//! A broken rule, with its evidence.

use wavediff_isa::{Instruction, Refusal};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    /// Something is used while it is in flight, for want of a wait on a counter.
    MissingWait,
    /// Two instructions are too close for the hardware's own checks.
    Hazard,
    InvalidCode,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Kind::MissingWait => "missing-wait",
            Kind::Hazard => "hazard",
            Kind::InvalidCode => "invalid-code",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Evidence {
    /// One of AMD's manuals, or the conventions and memory model of AMDGPUUsage.
    Manual,
    /// A fault of the hardware that only a compiler's documents or a merged fix describe.
    Erratum,
    /// Our instruction tables, with no statement of AMD's to quote.
    Table,
}

impl Evidence {
    pub fn name(self) -> &'static str {
        match self {
            Evidence::Manual => "manual",
            Evidence::Erratum => "erratum",
            Evidence::Table => "table",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Rule {
    pub name: &'static str,
    pub kind: Kind,
    pub evidence: Evidence,
    /// The document and section, and what it says.
    pub source: &'static str,
}

impl Rule {
    pub(crate) const UNDECODABLE: Rule = Rule {
        name: "undecodable",
        kind: Kind::InvalidCode,
        evidence: Evidence::Table,
        source: "the encodings and opcodes of AMD's data for this chip",
    };

    pub fn of_refusal(refusal: &Refusal) -> Rule {
        let rule = Rule { name: refusal.rule.name(), ..Rule::UNDECODABLE };
        refusal.source().map_or(rule, |source| Rule { evidence: Evidence::Manual, source, ..rule })
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Place {
    /// In bytes from the start of the function.
    pub offset: u32,
    /// Nothing for bytes that do not decode, and for the end of the function.
    pub instruction: Option<Instruction>,
}

#[derive(Clone, Debug)]
pub struct Diagnostic {
    pub rule: Rule,
    /// What is wrong at the consumer, as a clause.
    pub message: String,
    /// Nothing if the caller is the producer, or the consumer breaks the rule on its own.
    pub producer: Option<Place>,
    pub consumer: Place,
    /// The offsets of the blocks that control enters between the two, up to the last
    /// [`Diagnostic::MAX_PATH`].
    pub path: Vec<u32>,
    /// The instruction to put before the consumer. Empty if no wait would do.
    pub fix: String,
}

impl Diagnostic {
    pub const MAX_PATH: usize = 32;

    /// For a rule that one instruction breaks on its own.
    pub(crate) fn at(consumer: Place, rule: Rule, message: String) -> Diagnostic {
        Diagnostic { rule, message, producer: None, consumer, path: Vec::new(), fix: String::new() }
    }
}
