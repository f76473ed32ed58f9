//! A diagnostic as `audit` prints it.

use std::fmt;

use serde::Serialize;
use wavediff_audit::{Diagnostic, Place, Rule, Symbol};
use wavediff_isa::Refusal;
use wavediff_isa::code_object::TargetId;

#[derive(Serialize)]
pub struct Record {
    file: String,
    target: String,
    function: String,
    kind: &'static str,
    rule: &'static str,
    evidence: &'static str,
    source: &'static str,
    #[serde(flatten)]
    consumer: Spot,
    producer: Option<Spot>,
    path: Vec<u32>,
    message: String,
    fix: String,
    /// Of the function.
    #[serde(skip)]
    address: u64,
}

#[derive(Serialize)]
struct Spot {
    offset: u32,
    line: Option<usize>,
    instruction: Option<String>,
}

impl Spot {
    fn of(place: Place) -> Spot {
        let instruction = place.instruction.map(|instruction| instruction.to_string());
        Spot { offset: place.offset, line: None, instruction }
    }
}

impl Record {
    pub fn new(file: &str, target: &TargetId, symbol: &Symbol, diagnostic: Diagnostic) -> Record {
        let Diagnostic { rule, message, producer, consumer, path, fix } = diagnostic;
        Record {
            file: file.into(),
            target: target.to_string(),
            function: symbol.name.into(),
            kind: rule.kind.name(),
            rule: rule.name,
            evidence: rule.evidence.name(),
            source: rule.source,
            consumer: Spot::of(consumer),
            producer: producer.map(Spot::of),
            path,
            message,
            fix,
            address: symbol.address,
        }
    }

    pub fn line(&self) -> Option<usize> {
        self.consumer.line
    }

    pub fn set_lines(&mut self, line_at: impl Fn(u64) -> usize) {
        for spot in [&mut self.consumer].into_iter().chain(&mut self.producer) {
            spot.line = Some(line_at(self.address + u64::from(spot.offset)));
        }
    }

    /// For text that has no encoding, so that the checker saw only a stand-in.
    pub fn set_refusal(&mut self, text: &str, refusal: &Refusal) {
        let rule = Rule::of_refusal(refusal);
        (self.rule, self.evidence, self.source) = (rule.name, rule.evidence.name(), rule.source);
        (self.message, self.consumer.instruction) = (refusal.to_string(), Some(text.into()));
    }
}

impl fmt::Display for Spot {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "+{:#x}", self.offset)?;
        if let Some(line) = self.line {
            write!(f, ", line {line}")?;
        }
        self.instruction.as_ref().map_or(Ok(()), |instruction| write!(f, ": {instruction}"))
    }
}

impl fmt::Display for Record {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Record { file, target, function, kind, rule, message, .. } = self;
        let line = self.line().map_or(String::new(), |line| format!(":{line}"));
        writeln!(f, "{file}{line}: {kind} in {function} ({target}): {message}")?;
        if let Some(producer) = &self.producer {
            writeln!(f, "  producer  {producer}")?;
        }
        if !self.path.is_empty() {
            let blocks: Vec<String> = self.path.iter().map(|at| format!("+{at:#x}")).collect();
            writeln!(f, "  path      {}", blocks.join(", "))?;
        }
        writeln!(f, "  consumer  {}", self.consumer)?;
        if !self.fix.is_empty() {
            writeln!(f, "  fix       {}", self.fix)?;
        }
        writeln!(f, "  rule      {rule} ({}): {}", self.evidence, self.source)
    }
}
