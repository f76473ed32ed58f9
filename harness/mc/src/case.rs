//! One instruction under test, as text or as bytes.

use std::fmt;

use wavediff_isa::hex;
use wavediff_llvm::Code;

use wavediff_core::{Finding, Mode, Reproducer};

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Case {
    Text(String),
    Bytes(Code),
}

impl Case {
    /// At most 32 bytes.
    pub fn of_bytes(bytes: &[u8]) -> Case {
        Case::Bytes(bytes.try_into().expect("a case is one instruction"))
    }

    pub fn lane(&self) -> McLane {
        match self {
            Case::Text(_) => McLane::Asm,
            Case::Bytes(_) => McLane::Bytes,
        }
    }

    /// The input of a finding about one instruction.
    pub fn of_finding(finding: &Finding) -> Option<Case> {
        let lane = if finding.mode == Mode::Asm { McLane::Asm } else { McLane::Bytes };
        match finding.reproducer() {
            Reproducer::Instruction(_) | Reproducer::Subject(_) => {
                Case::parse(lane, &finding.input)
            }
            Reproducer::Program(_) | Reproducer::FuzzInput { .. } => None,
        }
    }

    /// Reads what [`Case::to_string`] wrote.
    pub fn parse(mode: McLane, input: &str) -> Option<Case> {
        let mut bytes = Vec::new();
        match mode {
            McLane::Asm => {
                wavediff_llvm::is_safe_statement(input).then(|| Case::Text(input.into()))
            }
            McLane::Bytes => {
                hex::read(input, &mut bytes).ok()?;
                Code::try_from(bytes.as_slice())
                    .ok()
                    .filter(|code| !code.is_empty())
                    .map(Case::Bytes)
            }
        }
    }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Case::Text(text) => f.write_str(text),
            Case::Bytes(code) => f.write_str(&hex::to_string(code)),
        }
    }
}

wavediff_core::keyword_enum! {
    pub enum McLane {
        /// Valid and nearly valid assembly. It proves that llvm-mc takes and encodes what we do,
        /// and can read its own bytes back. It cannot see a fault that both sides share.
        Asm,
        /// Valid encodings with fields changed or cut short. It proves that llvm-mc decodes what
        /// we do, into text that means the same. It says nothing of bits that the hardware ignores.
        Bytes,
    }
}

impl McLane {
    pub const BOTH: [McLane; 2] = [McLane::Asm, McLane::Bytes];

    pub const fn name(self) -> &'static str {
        match self {
            McLane::Asm => "asm",
            McLane::Bytes => "bytes",
        }
    }
}

impl From<McLane> for Mode {
    fn from(lane: McLane) -> Mode {
        match lane {
            McLane::Asm => Mode::Asm,
            McLane::Bytes => Mode::Bytes,
        }
    }
}
