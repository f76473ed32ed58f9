//! Where work is done, the units that it comes in, and what becomes of them.

use crate::aim::Aim;
use std::collections::BTreeMap;
use std::hash::Hash;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use arbitrary::Unstructured;
use rustc_hash::{FxHashMap, FxHashSet};
use wavediff_llvm::Build;

use crate::cause::Cause;
use crate::corpus::{Corpus, Language};
use crate::document::Mode;
use crate::error::Result;
use crate::finding::{Details, Finding, Grade, Severity, State};
use crate::harm::Harm;
use crate::hash::{quick_hash, stable_hash};

/// One chip of each generation and of each kind of CDNA syntax, and one that every release of the
/// NVPTX back end knows.
pub const DEFAULT_TARGETS: [&str; 10] = [
    "gfx600", "gfx700", "gfx803", "gfx900", "gfx90a", "gfx942", "gfx1030", "gfx1100", "gfx1200",
    "sm_70",
];

/// Raised whenever a unit would get other cases, so that `--resume` does not skip it.
pub const GENERATOR_VERSION: u32 = 2;

/// One chip under one build of LLVM.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TargetBuild {
    pub build: Build,
    /// As the user named it, in lower case.
    pub chip: String,
    pub features: String,
}

impl TargetBuild {
    /// The settings of a target ID such as `gfx90a:xnack+` become features, as LLVM's tools want them.
    pub fn new(build: &Build, target_id: &str, features: &str) -> TargetBuild {
        let target_id = target_id.trim().to_lowercase();
        let mut parts = target_id.split(':');
        let chip = parts.next().unwrap_or_default().into();
        let feature = |setting: &str| match setting.strip_suffix(['+', '-']) {
            Some(name) => format!("{}{name}", &setting[name.len()..]),
            None => setting.into(),
        };
        let features: Vec<String> =
            parts.map(feature).chain((!features.is_empty()).then(|| features.into())).collect();
        TargetBuild { build: build.clone(), chip, features: features.join(",") }
    }

    /// The finding's chip under a build.
    pub fn of(finding: &Finding, build: &Build) -> TargetBuild {
        TargetBuild::new(build, &finding.target, &finding.mattr)
    }

    /// A finding that a lane has met here.
    pub fn finding(
        &self,
        lane: &str,
        cause: Cause,
        Grade(blame, evidence): Grade,
        (mode, input): (Mode, String),
        details: Details,
    ) -> Finding {
        let signature = cause.to_string();
        let mut finding = Finding {
            id: Finding::id_of(&signature),
            signature,
            kind: cause.kind,
            cause,
            lane: lane.into(),
            blame,
            evidence,
            severity: Severity::Low,
            state: State::New,
            target: self.chip.clone(),
            mattr: self.features.clone(),
            llvm: self.build.version.clone(),
            mode,
            input,
            hits: 0,
            details,
        };
        finding.severity = Harm::of(&finding).severity();
        finding
    }
}

/// What steers the lanes, beside the chip and the build.
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub corpus: Option<Corpus>,
    /// The passes of the `mir` lane, in place of its own choice.
    pub passes: Vec<String>,
    /// The command of an outside tool, which the `asm` and `bytes` lanes test in place of llvm-mc.
    pub subject: Option<String>,
    pub only: Aim,
    pub run_lines: crate::run_lines::RunLineUse,
}

impl Options {
    pub fn fragments(&self, language: Language) -> Result<Vec<String>> {
        self.corpus.as_ref().map_or(Ok(Vec::new()), |corpus| corpus.lines(&language.file()))
    }
}

/// One unit of work. Its cases depend on nothing else but the lane, the chip and the options, and
/// with fewer `cases` they are the first of the same.
#[derive(Clone, Copy, Debug)]
pub struct Unit {
    pub seed: u64,
    pub number: u64,
    pub cases: usize,
}

/// When the cases that are left of a unit are given up.
#[derive(Clone, Copy, Debug)]
pub struct Deadline<'a> {
    pub at: Instant,
    /// Whether so are the faults that have no finding yet. It may become true meanwhile.
    pub drops_faults: &'a AtomicBool,
}

impl Deadline<'_> {
    pub fn ends_work_on_faults(self) -> bool {
        self.has_passed() && self.drops_faults.load(Ordering::Relaxed)
    }

    pub fn has_passed(self) -> bool {
        Instant::now() > self.at
    }
}

/// How much of a unit is done. The default is all of it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Bounds<'a> {
    /// So many cases at its start are left out.
    pub first: usize,
    pub deadline: Option<Deadline<'a>>,
}

/// In a row. A run that is aimed at one instruction may have only a few cases.
const MOST_FAILED_DRAWS: usize = 2000;

impl Unit {
    pub fn rng(self, lane: &str, chip: &str) -> fastrand::Rng {
        fastrand::Rng::with_seed(stable_hash(format!(
            "{} {chip} {lane} {}",
            self.seed, self.number
        )))
    }

    /// Distinct cases, each drawn from `entropy` random bytes. There are fewer if no more are to be had.
    pub fn draw<Case: Hash>(
        self,
        mut rng: fastrand::Rng,
        entropy: usize,
        generate: impl Fn(&mut Unstructured) -> arbitrary::Result<Case>,
    ) -> Vec<Case> {
        let (mut bytes, mut seen) = (vec![0; entropy], FxHashSet::default());
        let mut cases = Vec::with_capacity(self.cases);
        let mut failures = 0;
        while cases.len() < self.cases && failures < MOST_FAILED_DRAWS {
            rng.fill(&mut bytes);
            match generate(&mut Unstructured::new(&bytes)) {
                Ok(case) if seen.insert(quick_hash(&case)) => {
                    cases.push(case);
                    failures = 0;
                }
                _ => failures += 1,
            }
        }
        cases
    }
}

/// Which points of one part of the input space were checked. Only the lane knows what they mean.
pub type CoverageBits = [u64; 3];

/// What a lane counts while it judges.
#[derive(Default)]
pub struct Counts {
    /// By a label such as `changed by si-fold-operands`.
    pub labels: BTreeMap<String, u64>,
    pub coverage: FxHashMap<String, CoverageBits>,
    /// The programs that covered something that none before them in the batch did.
    pub samples: Vec<Sample>,
    /// If not, nobody will read the counts, and a lane may spare itself the work.
    pub is_wanted: bool,
}

/// A line for the corpus, with what it covers.
pub struct Sample {
    pub line: String,
    pub coverage: Vec<(String, CoverageBits)>,
}

impl Counts {
    pub fn add(&mut self, label: impl Into<String>, count: u64) {
        *self.labels.entry(label.into()).or_default() += count;
    }

    /// Says whether any point is new.
    pub fn cover(&mut self, key: String, bits: CoverageBits) -> bool {
        let known = self.coverage.entry(key).or_default();
        let after = std::array::from_fn(|word| known[word] | bits[word]);
        std::mem::replace(known, after) != after
    }
}

/// A case that shows a finding.
#[derive(Clone, Debug)]
pub struct Hit {
    pub case: usize,
    pub finding: Arc<Finding>,
}

/// What became of a batch. Cases go by their indices.
#[derive(Default)]
pub struct Report {
    /// The cases that went through every step.
    pub checked: u64,
    /// The cases that would have repeated a known crash, and were rewritten or not sent.
    pub held_back: u64,
    /// Whether every case was tried before the deadline.
    pub is_complete: bool,
    pub hits: Vec<Hit>,
    /// Both sides refuse these.
    pub refused: Vec<usize>,
    /// These were compiled and inspected, and could not be run for this reason.
    pub static_only: Vec<(usize, String)>,
    /// These could not be judged, for this reason.
    pub unsupported: Vec<(usize, String)>,
    /// These were nothing to judge, for this reason.
    pub no_case: Vec<(usize, String)>,
    pub counts: Counts,
}

impl Report {
    /// Each finding that was hit, once.
    pub fn findings(&self) -> Vec<&Arc<Finding>> {
        let mut seen = FxHashSet::default();
        self.hits
            .iter()
            .map(|hit| &hit.finding)
            .filter(|finding| seen.insert(&finding.id))
            .collect()
    }
}
