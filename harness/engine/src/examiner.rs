//! What a lane offers to the campaign, to `check` and to the commands that try findings again.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use strum::VariantArray;
use wavediff_llvm::Build;

use crate::Result;
use crate::coverage::Coverage;
use crate::emit::ProgramTest;
use crate::finding::{Finding, Lane, Mode};

/// One chip under one build of LLVM.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    pub build: Build,
    /// As the user named it, in lower case.
    pub chip: String,
    pub features: String,
}

impl Place {
    pub fn new(build: &Build, chip: &str, features: &str) -> Place {
        Place { build: build.clone(), chip: chip.trim().to_lowercase(), features: features.into() }
    }

    /// The finding's chip under a build.
    pub fn of(finding: &Finding, build: &Build) -> Place {
        Place::new(build, &finding.target, &finding.mattr)
    }
}

/// What steers the lanes, beside the place.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The folder that `mine` fills.
    pub corpus: Option<PathBuf>,
    /// The passes of the `mir` lane, in place of its own choice.
    pub passes: Vec<String>,
    /// The command of an outside tool, which the `asm` and `bytes` lanes test in place of llvm-mc.
    pub subject: Option<String>,
}

impl Options {
    /// The lanes to use where the user names none.
    pub fn default_lanes(&self) -> &'static [Lane] {
        if self.subject.is_some() { &[Lane::Asm, Lane::Bytes] } else { Lane::VARIANTS }
    }
}

/// One unit of work. Its cases depend on nothing else but the chip and the options.
#[derive(Clone, Copy, Debug)]
pub struct Unit {
    pub seed: u64,
    pub lane: Lane,
    pub number: u64,
    pub cases: usize,
}

/// A user's input.
#[derive(Clone, Copy)]
pub struct Document<'a> {
    /// For messages, which add a line number.
    pub name: &'a str,
    pub mode: Mode,
    pub contents: &'a [u8],
}

pub type Signature = Arc<str>;

/// Gets a finding as soon as it is understood, and before any hit of it is reported.
pub type Found<'a> = &'a mut dyn FnMut(Finding) -> Result<()>;

/// What became of a batch.
#[derive(Default)]
pub struct Report {
    /// The cases that went through every step.
    pub checked: u64,
    pub held_back: u64,
    /// Whether every case was tried before the deadline.
    pub is_complete: bool,
    /// The index of each case that shows a finding, with its signature.
    pub hits: Vec<(usize, Signature)>,
    /// The index of each case that could not be judged, with the reason.
    pub unsupported: Vec<(usize, String)>,
    /// What else the lane counts, by a label such as `changed by si-fold-operands`.
    pub counts: BTreeMap<String, u64>,
    pub coverage: Coverage,
}

impl Report {
    /// Takes in the report of cases whose indices start at `first`.
    pub(crate) fn append(&mut self, first: usize, other: Report) {
        self.checked += other.checked;
        self.held_back += other.held_back;
        self.hits.extend(other.hits.into_iter().map(|(index, hit)| (first + index, hit)));
        self.unsupported
            .extend(other.unsupported.into_iter().map(|(index, why)| (first + index, why)));
        for (label, count) in other.counts {
            *self.counts.entry(label).or_default() += count;
        }
        for (form, points) in other.coverage.0 {
            self.coverage.0.entry(form).or_default().add(points);
        }
    }
}

/// One lane at one place, with what it has learned of the faults there.
pub trait Examiner: Send + Sync {
    fn lane(&self) -> Lane;

    fn place(&self) -> &Place;

    /// As many cases as take about a second.
    fn unit_size(&self) -> usize;

    /// How many of the first units it takes to meet all the common faults.
    fn opening_units(&self) -> u64 {
        1
    }

    /// A copy that knows what this one knows now, and learns for itself.
    fn fork(&self) -> Box<dyn Examiner>;

    /// After the deadline, a unit that kills the tool again and again may be left incomplete.
    fn fuzz(&self, unit: Unit, deadline: Option<Instant>, found: Found) -> Result<Report>;

    /// Also gives the place in the document of each case. There are none if the document is not
    /// for this lane.
    fn check(&self, document: Document, found: Found) -> Result<(Vec<String>, Report)>;

    /// Whether each of this lane's findings shows here. Nothing where that cannot be told, as
    /// when another fault is in the way.
    fn shows(&self, findings: &[&Finding]) -> Result<Vec<Option<bool>>>;

    /// Examines the inputs of findings in full. Gives the index of each, with each signature that
    /// it gets here.
    fn sign(&self, findings: &[&Finding], found: Found) -> Result<Vec<(usize, Signature)>> {
        let mut hits = Vec::new();
        for (index, finding) in findings.iter().enumerate() {
            match self.check(finding.document(), found) {
                // An input that this release cannot read shows nothing.
                Err(crate::Error::Input(..)) => {}
                checked => hits.extend(checked?.1.hits.into_iter().map(|(_, hit)| (index, hit))),
            }
        }
        Ok(hits)
    }

    /// Ways to test a finding about a program, the most exact first. It is asked of the newest
    /// release that is free of the finding or, where there is none, of one that has it.
    fn tests(&self, _finding: &Finding, _is_good_here: bool) -> Result<Vec<ProgramTest>> {
        Ok(Vec::new())
    }
}
