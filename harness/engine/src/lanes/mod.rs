//! The lanes, and which of them fit a place.

pub mod codegen;
mod exec;
pub(crate) mod mc;
pub mod mir;
pub mod program;
mod ptx;

use crate::examiner::{Examiner, Options, Place};
use crate::finding::{Lane, Mode};
use crate::{Error, Result};

/// One chip of each generation and of each kind of CDNA syntax, and one that every release of the
/// NVPTX back end knows.
pub const DEFAULT_TARGETS: [&str; 10] = [
    "gfx600", "gfx700", "gfx803", "gfx900", "gfx90a", "gfx942", "gfx1030", "gfx1100", "gfx1200",
    "sm_70",
];

impl Lane {
    /// Whether the lane is for this kind of chip. Those that simulate need a table.
    pub fn fits(self, chip: &str) -> bool {
        let is_nvidia = chip.starts_with("sm_");
        match self {
            Lane::Asm | Lane::Bytes => !is_nvidia,
            Lane::Exec | Lane::Codegen | Lane::Mir => wavediff_isa::Chip::named(chip).is_some(),
            Lane::Ptx => is_nvidia,
            Lane::Fuzz => false,
        }
    }

    pub fn needs_llc(self) -> bool {
        matches!(self, Lane::Codegen | Lane::Mir | Lane::Ptx)
    }

    /// Whether `check` gives it inputs that are written so.
    pub fn reads(self, mode: Mode) -> bool {
        match self {
            Lane::Asm | Lane::Exec => mode == Mode::Asm,
            Lane::Bytes => mode == Mode::Bytes,
            Lane::Codegen | Lane::Ptx => mode == Mode::Ll,
            Lane::Mir => mode == Mode::Mir,
            Lane::Fuzz => false,
        }
    }
}

/// An examiner for each of the lanes that fits. It fails if LLVM or we do not know the place.
pub fn examiners(
    place: &Place,
    lanes: &[Lane],
    options: &Options,
) -> Result<Vec<Box<dyn Examiner>>> {
    let lanes: Vec<Lane> = lanes.iter().copied().filter(|lane| lane.fits(&place.chip)).collect();
    let mut examiners = mc::examiners(place, &lanes, options)?;
    for lane in lanes {
        examiners.extend(match lane {
            Lane::Asm | Lane::Bytes | Lane::Fuzz => None,
            Lane::Exec => Some(exec::examiner(place)?),
            Lane::Codegen => Some(crate::hunter::Hunter::boxed(codegen::Codegen::new(place)?)),
            Lane::Mir => Some(crate::hunter::Hunter::boxed(mir::Mir::new(place, options)?)),
            Lane::Ptx => Some(crate::hunter::Hunter::boxed(ptx::Ptx::new(place, options)?)),
        });
    }
    Ok(examiners)
}

/// Nothing if the lane does not fit, or the build lacks the chip, a feature or the tool.
pub fn examiner(place: &Place, lane: Lane, options: &Options) -> Result<Option<Box<dyn Examiner>>> {
    match examiners(place, &[lane], options) {
        Err(Error::Llvm(
            wavediff_llvm::Error::Unknown { .. }
            | wavediff_llvm::Error::Unserved(_)
            | wavediff_llvm::Error::MissingTool(_),
        )) => Ok(None),
        examiners => Ok(examiners?.pop()),
    }
}
