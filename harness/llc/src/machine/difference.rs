//! How a run can differ from what the IR allows, and why it may show nothing.

use wavediff_core::{Counterexample, Kind};
use wavediff_ir::{Scalar, Trial};
use wavediff_sim::RunError;

#[derive(Clone, Debug)]
pub struct Mismatch {
    /// `WrongResult`, `Clobber` or `InvalidCode`.
    pub kind: Kind,
    /// What was clobbered, or which rule was broken or overlooked, as a signature names it. Most
    /// wrong results have nothing here.
    pub what: String,
    pub example: Counterexample,
    /// The input, as hints for a search.
    pub arguments: Vec<u64>,
}

pub struct Difference {
    /// The index of the work-item that it is about, if it is about one.
    pub item: Option<usize>,
    pub kind: Kind,
    /// As [`Mismatch::what`].
    pub what: String,
    pub expected: String,
    pub actual: String,
}

/// Why a trial shows nothing, with a reason that many programs can share.
pub enum Ending {
    /// Another input may do.
    Undecided(String),
    Unsupported(String),
}

impl Difference {
    pub(super) fn new(
        kind: Kind,
        what: &str,
        expected: impl Into<String>,
        actual: impl Into<String>,
    ) -> Difference {
        Difference {
            item: None,
            kind,
            what: what.into(),
            expected: expected.into(),
            actual: actual.into(),
        }
    }

    pub(super) fn wrong(expected: impl Into<String>, actual: impl Into<String>) -> Difference {
        Difference::new(Kind::WrongResult, "", expected, actual)
    }

    /// Floats may travel as another type or through memory, so this asks for a zero of any size.
    pub fn may_be_of_zeros(&self, trial: &Trial) -> bool {
        let Some(item) = self.item else {
            return self.kind == Kind::WrongResult && self.actual.starts_with("0x");
        };
        let signs = [Scalar::Half, Scalar::Float, Scalar::Double].map(Scalar::sign_bit);
        let results = trial.results[item].iter().map(|cell| &cell.bits);
        trial.arguments[item].iter().chain(results).any(|bits| *bits == 0 || signs.contains(bits))
    }
}

/// Why a run says nothing, as a reason that many programs can share.
pub fn reason(error: &RunError) -> String {
    match error {
        RunError::Fault { instruction, fault, .. } => {
            format!("cannot run {}: {fault}", instruction.form.opcode.name)
        }
        RunError::Undecodable { error, .. } => format!("cannot decode the code: {error}"),
        RunError::Unlinked { .. } => {
            "the code refers to a symbol that only a linker can place".into()
        }
        _ => "a jump leaves the code".into(),
    }
}
