//! Says which chip a line is for: from a RUN line, a check prefix or a code object's header.

use std::sync::{Arc, OnceLock};

use wavediff_isa::{CHIPS, Chip, Features, Isa, Target};

use wavediff_core::DEFAULT_TARGETS;
use wavediff_core::run_lines::RunLine;
use wavediff_mc::corpus::variants;
use wavediff_mc::oracle;

/// A chip and its features, in one spelling.
#[derive(Debug)]
pub struct ChipConfig {
    pub chip: String,
    pub features: String,
    pub target: Target,
    pub has_table: bool,
    isa: OnceLock<&'static Isa>,
}

impl ChipConfig {
    pub fn new(chip: &str, features: &str) -> wavediff_core::Result<Arc<ChipConfig>> {
        let chip = chip.to_lowercase();
        let (target, has_table) = oracle::target_of(&chip, features)?;
        let is_said = |feature: &&str| match *feature {
            "" | "-wavefrontsize32" | "-wavefrontsize64" => false,
            "+wavefrontsize32" => target.takes_both_masks,
            "+wavefrontsize64" => target.chip.has(Features::WAVE32),
            _ => true,
        };
        let mut features: Vec<&str> = features.split(',').map(str::trim).filter(is_said).collect();
        features.sort_by_key(|feature| feature.trim_start_matches(['+', '-']));
        features.dedup();
        let chip = if has_table { target.chip.name.into() } else { chip };
        let features = features.join(",");
        Ok(Arc::new(ChipConfig { chip, features, target, has_table, isa: OnceLock::new() }))
    }

    /// A compiler's other features steer what it emits, and not how that is encoded.
    pub fn of_run(run: &RunLine) -> Option<Arc<ChipConfig>> {
        let chip = run.chip.as_deref()?;
        let matters = |feature: &&str| run.is_mc || oracle::target_of(chip, feature).is_ok();
        let features: Vec<&str> = run.features.split(',').filter(matters).collect();
        ChipConfig::new(chip, &features.join(",")).ok()
    }

    pub fn isa(&self) -> &'static Isa {
        self.isa.get_or_init(|| Isa::of(self.target))
    }

    /// Names the table that it shares with other chips, or the chip if it has none.
    pub fn table(&self) -> &str {
        if self.has_table { self.target.chip.family } else { &self.chip }
    }

    pub fn key(&self) -> (&str, &str) {
        (&self.chip, &self.features)
    }
}

/// The best-known chip of each table.
fn representatives() -> Vec<&'static Chip> {
    let mut chips: Vec<_> = DEFAULT_TARGETS.into_iter().filter_map(Chip::named).collect();
    for chip in CHIPS {
        if chips.iter().all(|known| known.family != chip.family) {
            chips.push(chip);
        }
    }
    chips
}

/// The generation that a word of a check prefix names, or the first of those that it names.
fn generation_named(word: &str) -> Option<u8> {
    let number = word.strip_prefix("gfx").map(|rest| rest.trim_end_matches(char::is_alphabetic));
    match (word, number) {
        ("si" | "sici" | "sivi" | "sicivi", _) => Some(6),
        ("ci" | "civi" | "ciplus", _) => Some(7),
        ("vi" | "viplus", _) => Some(8),
        (_, Some(digits)) if digits.starts_with('1') => digits.get(..2)?.parse().ok(),
        (_, digits) => digits?.get(..1)?.parse().ok(),
    }
}

/// The settings that a line with this check prefix may be for, the likeliest first.
pub fn guesses(prefix: &str, fallback: Option<&Arc<ChipConfig>>) -> Vec<Arc<ChipConfig>> {
    let prefix = prefix.to_lowercase();
    let words = || prefix.split(['-', '_']).take_while(|word| *word != "not");
    let is_chip = |word: &&str| Chip::named(word).is_some() || word.starts_with("gfx125");
    let generation = words().find_map(generation_named);
    let mut chips: Vec<&str> = words().filter(is_chip).take(1).collect();
    if chips.is_empty() {
        let fits = |chip: &Chip| generation.is_none_or(|named| named == chip.generation);
        if let Some(fallback) = fallback.filter(|fallback| fits(fallback.target.chip)) {
            return vec![fallback.clone()];
        }
        chips.extend(representatives().into_iter().filter(|chip| fits(chip)).map(|c| c.name));
    }
    let is_wave64 = words().any(|word| ["w64", "wave64"].contains(&word));
    let settings = chips.into_iter().flat_map(|chip| {
        let features = Chip::named(chip).map_or(&[""][..], variants);
        features.iter().filter_map(move |features| ChipConfig::new(chip, features).ok())
    });
    let mut settings: Vec<_> = settings.collect();
    settings.sort_by_key(|setting| is_wave64 && !setting.target.wave64);
    settings
}
