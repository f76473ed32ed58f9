//! Says which chip a line is for: from a RUN line, a check prefix or a code object's header.

use std::sync::{Arc, OnceLock};

use wavediff_isa::{CHIPS, Chip, Isa, Target};

use super::run_lines::Run;
use crate::lanes::DEFAULT_TARGETS;
use crate::lanes::mc::oracle;

/// A chip and its features, in one spelling.
#[derive(Debug)]
pub struct Setting {
    pub chip: String,
    pub features: String,
    pub target: Target,
    pub has_table: bool,
    isa: OnceLock<&'static Isa>,
}

impl Setting {
    pub fn new(chip: &str, features: &str) -> crate::Result<Arc<Setting>> {
        let chip = chip.to_lowercase();
        let (target, has_table) = oracle::target_of(&chip, features)?;
        let is_said = |feature: &&str| match *feature {
            "" | "-wavefrontsize32" | "-wavefrontsize64" => false,
            "+wavefrontsize32" => target.takes_both_masks,
            "+wavefrontsize64" => target.chip.generation >= 10,
            _ => true,
        };
        let mut features: Vec<&str> = features.split(',').map(str::trim).filter(is_said).collect();
        features.sort_by_key(|feature| feature.trim_start_matches(['+', '-']));
        features.dedup();
        let chip = if has_table { target.chip.name.into() } else { chip };
        let features = features.join(",");
        Ok(Arc::new(Setting { chip, features, target, has_table, isa: OnceLock::new() }))
    }

    /// A compiler's other features steer what it emits, and not how that is encoded.
    pub fn of_run(run: &Run) -> Option<Arc<Setting>> {
        let chip = run.chip.as_deref()?;
        let matters = |feature: &&str| run.is_mc || oracle::target_of(chip, feature).is_ok();
        let features: Vec<&str> = run.features.split(',').filter(matters).collect();
        Setting::new(chip, &features.join(",")).ok()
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

/// The feature sets that change a chip's syntax, its defaults first.
pub fn variants(chip: &Chip) -> &'static [&'static str] {
    match chip.generation {
        ..10 => &[""],
        10 => &["", "+wavefrontsize64"],
        11 => &["", "-real-true16", "+wavefrontsize64", "-real-true16,+wavefrontsize64"],
        _ => &["", "+real-true16", "+wavefrontsize64", "+real-true16,+wavefrontsize64"],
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
pub fn guesses(prefix: &str, fallback: Option<&Arc<Setting>>) -> Vec<Arc<Setting>> {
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
        features.iter().filter_map(move |features| Setting::new(chip, features).ok())
    });
    let mut settings: Vec<_> = settings.collect();
    settings.sort_by_key(|setting| is_wave64 && !setting.target.wave64);
    settings
}

/// The chip of `.amdgcn_target "amdgcn-amd-amdhsa--gfx90a:xnack+"`, as compilers write it.
pub fn chip_of_directive(line: &str) -> Option<&str> {
    let (_, chip) = line.trim_start().strip_prefix(".amdgcn_target")?.rsplit_once("--")?;
    chip.split([':', '+', '"']).next()
}

/// The chips by the `EF_AMDGPU_MACH` field of an ELF header, from 0x20 on, as the code object ABI
/// numbers them.
const MACHINES: &str = "600 601 700 701 702 703 704 - 801 802 803 810 900 902 904 906 \
    908 909 90c 1010 1011 1012 1030 1031 1032 1033 602 705 805 1035 1034 90a \
    940 1100 1013 1150 1103 1036 1101 1102 1200 1250 1151 941 942 - 1201 950 \
    - 9-generic 10-1-generic 10-3-generic 11-generic 1152 - - 1153 12-generic 1251 - - - - \
    9-4-generic";

pub fn chip_of_code_object(file: &[u8]) -> Option<String> {
    const E_FLAGS: usize = 48;
    let number = MACHINES.split(' ').nth(usize::from(file.get(E_FLAGS)?.checked_sub(0x20)?))?;
    (number != "-").then(|| format!("gfx{number}"))
}
