//! The `asm` and `bytes` lanes, whose cases are single instructions for llvm-mc.

pub mod case;
pub mod catalog;
pub mod coverage;
pub mod describe;
pub mod detective;
mod draft;
mod encodings;
mod evidence;
mod fault;
pub mod generate;
pub mod judge;
mod minimize;
pub mod mutation;
pub mod oracle;
mod retry;
mod scope;
mod subject;

use std::sync::Arc;
use std::time::Instant;

use rustc_hash::FxHashSet;

use crate::Result;
use crate::corpus::Corpus;
use crate::examiner::{Document, Examiner, Found, Options, Place, Report, Signature, Unit};
use crate::finding::{Finding, Lane, Mode};
use case::McLane;
use detective::Detective;
use generate::{SWEEP_UNITS, UNIT_SIZE};
use oracle::Oracle;

struct McExaminer {
    lane: McLane,
    /// Both lanes meet the same faults, so they share what they learn.
    detective: Arc<Detective>,
    corpus: Option<Corpus>,
}

pub fn examiners(
    place: &Place,
    lanes: &[Lane],
    options: &Options,
) -> Result<Vec<Box<dyn Examiner>>> {
    let mut own = vec![McLane::Asm, McLane::Bytes];
    own.retain(|&lane| lanes.contains(&lane.into()));
    if own.is_empty() {
        return Ok(Vec::new());
    }
    let oracle = Oracle::new(&place.build, &place.chip, &place.features)?;
    let corpus = options.corpus.as_deref().map(Corpus::open).transpose()?;
    let examiners = Arc::new(Detective::new(oracle.clone())).with_corpus(&own, corpus);
    match &options.subject {
        Some(command) => subject::examiners(oracle, command, examiners),
        None => Ok(examiners),
    }
}

impl Detective {
    pub fn examiners(self: &Arc<Self>, lanes: &[McLane]) -> Vec<Box<dyn Examiner>> {
        self.with_corpus(lanes, None)
    }

    fn with_corpus(
        self: &Arc<Self>,
        lanes: &[McLane],
        corpus: Option<Corpus>,
    ) -> Vec<Box<dyn Examiner>> {
        let examiner = |&lane| {
            Box::new(McExaminer { lane, detective: self.clone(), corpus: corpus.clone() }) as _
        };
        lanes.iter().map(examiner).collect()
    }
}

impl Examiner for McExaminer {
    fn lane(&self) -> Lane {
        self.lane.into()
    }

    fn place(&self) -> &Place {
        &self.detective.oracle.place
    }

    fn unit_size(&self) -> usize {
        UNIT_SIZE
    }

    fn opening_units(&self) -> u64 {
        SWEEP_UNITS
    }

    fn fork(&self) -> Box<dyn Examiner> {
        Box::new(McExaminer {
            lane: self.lane,
            detective: Arc::new(self.detective.fork()),
            corpus: self.corpus.clone(),
        })
    }

    fn fuzz(&self, unit: Unit, deadline: Option<Instant>, found: Found) -> Result<Report> {
        let catalog = self.detective.oracle.catalog;
        // Reading it costs a hundredth of a unit, and keeps memory flat over many chips.
        let mined = self.corpus.as_ref().map(|corpus| corpus.cases_near(&self.place().chip));
        let mined = mined.transpose()?.unwrap_or_default();
        let cases = generate::unit_with_corpus(
            catalog,
            &mined,
            self.lane,
            unit.seed,
            unit.number,
            unit.cases,
        );
        let mut report = self.detective.examine_until(deadline, self.lane, &cases, found)?;
        // Some generated words are symbols to llvm-mc, which is no news to anyone.
        report.unsupported.retain(|(_, why)| why != detective::INCOMPARABLE);
        Ok(report)
    }

    fn check(&self, document: Document, found: Found) -> Result<(Vec<String>, Report)> {
        let mut report = Report::default();
        if document.mode != Mode::from(self.lane) {
            return Ok((Vec::new(), report));
        }
        let (places, cases): (Vec<_>, Vec<_>) =
            crate::input::cases_of(&self.detective.oracle, document)?.into_iter().unzip();
        for (number, cases) in cases.chunks(UNIT_SIZE).enumerate() {
            report.append(number * UNIT_SIZE, self.detective.examine(self.lane, cases, found)?);
        }
        if self.lane == McLane::Asm && self.detective.oracle.has_table {
            // The `exec` lane judges what names a label of the program, or asks for a relocation.
            let text = document.text()?;
            let labels: FxHashSet<&str> = crate::source::label_names(&text).collect();
            let is_linked = |word: &str| labels.contains(word) || word.contains('@');
            report.unsupported.retain(|&(index, _)| {
                let line = cases[index].to_string();
                labels.is_empty()
                    || !line.split([' ', '\t', ',', '(', ')', '-', '+']).any(is_linked)
            });
        }
        Ok((places, report))
    }

    fn sign(&self, findings: &[&Finding], found: Found) -> Result<Vec<(usize, Signature)>> {
        let cases =
            findings.iter().enumerate().filter_map(|(i, finding)| Some((i, finding.case()?)));
        let (owners, cases): (Vec<usize>, Vec<_>) = cases.unzip();
        let hits = self.detective.examine(self.lane, &cases, found)?.hits;
        Ok(hits.into_iter().map(|(index, signature)| (owners[index], signature)).collect())
    }

    fn shows(&self, findings: &[&Finding]) -> Result<Vec<Option<bool>>> {
        retry::shows(&self.detective.oracle, findings)
    }
}
