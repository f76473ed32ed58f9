//! A chip with the choices that `-mcpu` and `-mattr` make for it.

use thiserror::Error;

use crate::chip::Chip;
use crate::features::Features;

#[derive(Debug, Error, PartialEq, Eq)]
pub enum TargetError {
    #[error("unknown target '{0}'; use an LLVM processor name such as gfx1030 or tahiti")]
    UnknownChip(String),
    #[error(
        "unsupported feature '{0}'; use + or - before wavefrontsize32, wavefrontsize64, \
         real-true16, xnack, sramecc, tgsplit or cumode"
    )]
    UnknownFeature(String),
    #[error("'{0}' cannot follow a processor name; use + or - after xnack or sramecc")]
    BadTargetId(String),
    #[error("{0} has no feature '{1}'")]
    MissingFeature(&'static str, String),
}

/// A chip with the choices that change its instruction set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    pub chip: &'static Chip,
    pub wave64: bool,
    /// Whether 16-bit operands are written as register halves, `v1.l` and `v1.h`.
    pub true16: bool,
    /// With both wave sizes on, a lane mask may be written as one register or two.
    pub takes_both_masks: bool,
}

impl Target {
    /// See [`Subtarget::new`].
    pub fn new(chip: &str, features: &str) -> Result<Target, TargetError> {
        Subtarget::new(chip, features).map(|id| id.target)
    }

    pub fn lanes(&self) -> usize {
        if self.wave64 { 64 } else { 32 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FeatureSetting {
    /// Also where the chip lacks the feature.
    Off,
    On,
    /// The code must be right either way.
    Any,
}

/// A target with the choices that change how its code runs, but no encoding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Subtarget {
    pub target: Target,
    pub xnack: FeatureSetting,
    pub sramecc: FeatureSetting,
    /// Whether a workgroup stays on one compute unit, as it does on chips without WGPs.
    pub cumode: FeatureSetting,
    pub tgsplit: FeatureSetting,
}

impl Subtarget {
    /// What `-mcpu` and `-mattr` name, with the defaults of LLVM 22. `id` is a processor name, or a
    /// target ID such as `gfx90a:xnack+:sramecc-`.
    pub fn new(id: &str, features: &str) -> Result<Subtarget, TargetError> {
        let mut parts = id.split(':');
        let name = parts.next().unwrap_or(id);
        let chip = Chip::named(name).ok_or_else(|| TargetError::UnknownChip(name.into()))?;
        let missing = |feature: &str| TargetError::MissingFeature(chip.name, feature.into());
        let (mut xnack, mut sramecc, mut cumode, mut tgsplit) = (None, None, false, false);
        for part in parts {
            let (setting, needed) = match part.to_lowercase().strip_suffix(['+', '-']) {
                Some("xnack") => (&mut xnack, Features::XNACK),
                Some("sramecc") => (&mut sramecc, Features::SRAMECC),
                _ => return Err(TargetError::BadTargetId(part.into())),
            };
            if !chip.has(needed) {
                return Err(missing(part));
            }
            *setting = Some(part.ends_with('+'));
        }
        let has_wave32 = chip.has(Features::WAVE32);
        let (mut wave32, mut wave64, mut true16) = (false, false, chip.has(Features::REAL_TRUE16));
        for feature in features.split(',').map(str::trim).filter(|f| !f.is_empty()) {
            let on = !feature.starts_with('-');
            match feature.trim_start_matches(['+', '-']).to_lowercase().as_str() {
                "wavefrontsize32" if on && !has_wave32 => return Err(missing(feature)),
                "wavefrontsize32" => wave32 = on,
                "wavefrontsize64" => wave64 = on,
                "real-true16" => true16 = on && chip.has(Features::TRUE16),
                "xnack" => xnack = Some(on),
                "sramecc" => sramecc = Some(on),
                "cumode" => cumode = on,
                "tgsplit" => tgsplit = on,
                _ => return Err(TargetError::UnknownFeature(feature.into())),
            }
        }
        let setting = |needed, chosen| match chosen {
            None if chip.has(needed) => FeatureSetting::Any,
            Some(true) if chip.has(needed) => FeatureSetting::On,
            _ => FeatureSetting::Off,
        };
        Ok(Subtarget {
            target: Target {
                chip,
                wave64: !has_wave32 || (wave64 && !wave32),
                true16,
                takes_both_masks: wave32 && wave64,
            },
            xnack: setting(Features::XNACK, xnack),
            sramecc: setting(Features::SRAMECC, sramecc),
            cumode: setting(Features::empty(), Some(cumode || !chip.has(Features::WGP))),
            tgsplit: setting(Features::TGSPLIT, Some(tgsplit)),
        })
    }
}
