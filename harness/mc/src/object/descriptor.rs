//! Builds a kernel descriptor from its directives, by "AMDHSA Kernel Assembler Directives" and the
//! tables of the descriptor and its registers in AMDGPUUsage.

use wavediff_isa::{FeatureSetting, Features, Field, Subtarget};

pub type Words = [u32; 16];

pub const PREFIX: &str = ".amdhsa_";

const RSRC3: u32 = 352;
const RSRC1: u32 = 384;
const RSRC2: u32 = 416;
const PROPERTIES: u32 = 448;
const UNIFIED: &str = "cdna2 cdna3 cdna4";
const UNARCHITECTED: &str = "6-10 !cdna3 !cdna4";

pub struct Directive {
    /// Without [`PREFIX`].
    pub name: &'static str,
    /// As `Chip::is_among` reads them.
    pub chips: &'static str,
    /// None for one that only adds to a count.
    pub field: Field,
    pub default: i64,
    /// How many user SGPRs each unit of its value takes.
    pub user_sgprs: i64,
}

const fn row(
    name: &'static str,
    chips: &'static str,
    lsb: u32,
    width: u32,
    default: i64,
) -> Directive {
    Directive { name, chips, field: Field::new(lsb, width), default, user_sgprs: 0 }
}

const fn user(name: &'static str, chips: &'static str, bit: u32, user_sgprs: i64) -> Directive {
    Directive { user_sgprs, ..row(name, chips, PROPERTIES + bit, 1, 0) }
}

#[rustfmt::skip]
pub static DIRECTIVES: &[Directive] = &[
    row("group_segment_fixed_size", "6+", 0, 32, 0),
    row("private_segment_fixed_size", "6+", 32, 32, 0),
    row("kernarg_size", "6+", 64, 32, 0),
    row("accum_offset", UNIFIED, RSRC3, 6, 0),
    row("tg_split", UNIFIED, RSRC3 + 16, 1, 0),
    row("shared_vgpr_count", "10-11", RSRC3, 4, 0),
    row("inst_pref_size", "11", RSRC3 + 4, 6, 0),
    row("inst_pref_size", "12", RSRC3 + 4, 8, 0),
    row("next_free_vgpr", "6+", RSRC1, 6, 0),
    row("next_free_sgpr", "6+", RSRC1 + 6, 4, 0),
    row("reserve_vcc", "6+", 0, 0, 1),
    row("reserve_flat_scratch", "7-10 !cdna3 !cdna4", 0, 0, 1),
    row("reserve_xnack_mask", "8-10", 0, 0, 0),
    row("float_round_mode_32", "6+", RSRC1 + 12, 2, 0),
    row("float_round_mode_16_64", "6+", RSRC1 + 14, 2, 0),
    row("float_denorm_mode_32", "6+", RSRC1 + 16, 2, 0),
    row("float_denorm_mode_16_64", "6+", RSRC1 + 18, 2, 3),
    row("dx10_clamp", "6-11", RSRC1 + 21, 1, 1),
    row("round_robin_scheduling", "12", RSRC1 + 21, 1, 0),
    row("ieee_mode", "6-11", RSRC1 + 23, 1, 1),
    row("fp16_overflow", "9+", RSRC1 + 26, 1, 0),
    row("workgroup_processor_mode", "10+", RSRC1 + 29, 1, 1),
    row("memory_ordered", "10+", RSRC1 + 30, 1, 1),
    row("forward_progress", "10+", RSRC1 + 31, 1, 1),
    row("system_sgpr_private_segment_wavefront_offset", UNARCHITECTED, RSRC2, 1, 0),
    row("enable_private_segment", "cdna3 cdna4 11+", RSRC2, 1, 0),
    row("user_sgpr_count", "6+", RSRC2 + 1, 5, 0),
    row("system_sgpr_workgroup_id_x", "6+", RSRC2 + 7, 1, 1),
    row("system_sgpr_workgroup_id_y", "6+", RSRC2 + 8, 1, 0),
    row("system_sgpr_workgroup_id_z", "6+", RSRC2 + 9, 1, 0),
    row("system_sgpr_workgroup_info", "6+", RSRC2 + 10, 1, 0),
    row("system_vgpr_workitem_id", "6+", RSRC2 + 11, 2, 0),
    row("exception_fp_ieee_invalid_op", "6+", RSRC2 + 24, 1, 0),
    row("exception_fp_denorm_src", "6+", RSRC2 + 25, 1, 0),
    row("exception_fp_ieee_div_zero", "6+", RSRC2 + 26, 1, 0),
    row("exception_fp_ieee_overflow", "6+", RSRC2 + 27, 1, 0),
    row("exception_fp_ieee_underflow", "6+", RSRC2 + 28, 1, 0),
    row("exception_fp_ieee_inexact", "6+", RSRC2 + 29, 1, 0),
    row("exception_int_div_zero", "6+", RSRC2 + 30, 1, 0),
    user("user_sgpr_private_segment_buffer", UNARCHITECTED, 0, 4),
    user("user_sgpr_dispatch_ptr", "6+", 1, 2),
    user("user_sgpr_queue_ptr", "6+", 2, 2),
    user("user_sgpr_kernarg_segment_ptr", "6+", 3, 2),
    user("user_sgpr_dispatch_id", "6+", 4, 2),
    user("user_sgpr_flat_scratch_init", UNARCHITECTED, 5, 2),
    user("user_sgpr_private_segment_size", "6+", 6, 1),
    row("wavefront_size32", "10+", PROPERTIES + 10, 1, 1),
    row("uses_dynamic_stack", "6+", PROPERTIES + 11, 1, 0),
    Directive { user_sgprs: 1, ..row("user_sgpr_kernarg_preload_length", UNIFIED, 464, 7, 0) },
    row("user_sgpr_kernarg_preload_offset", UNIFIED, 471, 9, 0),
];

pub const VGPRS: &str = "next_free_vgpr";
pub const SGPRS: &str = "next_free_sgpr";
const ACCUM_OFFSET: &str = "accum_offset";
const USER_SGPRS: &str = "user_sgpr_count";

/// Whether the directive goes into the count of SGPRs, from which it cannot be read back.
pub fn counts_sgprs(name: &str) -> bool {
    name == SGPRS || name.starts_with("reserve_")
}

pub fn directives_of(subtarget: &Subtarget) -> impl Iterator<Item = &'static Directive> + use<> {
    let chip = subtarget.target.chip;
    DIRECTIVES.iter().filter(move |directive| chip.is_among(directive.chips))
}

/// The directive that controls a bit, or the word that the bit is in.
pub fn owner_of(subtarget: &Subtarget, bit: u32) -> &'static str {
    let holds =
        |own: &&Directive| (own.field.lsb()..own.field.lsb() + own.field.width()).contains(&bit);
    let word = match bit - bit % 32 {
        RSRC1 => "rsrc1",
        RSRC2 => "rsrc2",
        RSRC3 => "rsrc3",
        _ => "reserved",
    };
    directives_of(subtarget).find(holds).map_or(word, |directive| directive.name)
}

impl Directive {
    pub fn is_required(&self) -> bool {
        [VGPRS, SGPRS, ACCUM_OFFSET].contains(&self.name)
    }

    /// The largest value that may be written.
    pub fn limit(&self, subtarget: &Subtarget) -> i64 {
        match self.name {
            VGPRS if subtarget.target.chip.has(Features::UNIFIED_VGPRS) => 512,
            VGPRS | ACCUM_OFFSET => 256,
            SGPRS => 112,
            _ => self.field.max().max(1).into(),
        }
    }

    fn default_on(&self, subtarget: &Subtarget) -> i64 {
        match self.name {
            "wavefront_size32" => (!subtarget.target.wave64).into(),
            "workgroup_processor_mode" => (subtarget.cumode == FeatureSetting::Off).into(),
            "tg_split" => (subtarget.tgsplit == FeatureSetting::On).into(),
            "reserve_xnack_mask" => (subtarget.xnack != FeatureSetting::Off).into(),
            _ => self.default,
        }
    }
}

/// One directive of a descriptor, as it is written.
#[derive(Clone, Debug)]
pub struct Entry {
    pub name: String,
    pub value: Option<i64>,
    /// Whether the value was known where it stands.
    pub is_early: bool,
}

impl Entry {
    /// An assembler checks a value that it does not yet know for all directives alike, or for none.
    pub fn cause(&self, rule: &str) -> String {
        match self.is_early {
            true if matches!(rule, "repeated" | "missing") => format!("descriptor:{rule}"),
            true => format!("amdhsa_{}:{rule}", self.name),
            false => "descriptor:later-value-unchecked".into(),
        }
    }
}

/// A directive that must be refused, and the rule that it breaks.
pub struct Violation {
    pub entry: Entry,
    pub rule: &'static str,
    pub why: String,
}

#[derive(Default)]
pub struct Descriptor {
    pub words: Words,
    /// The bits of `words` that we are sure of.
    pub known: Words,
    /// Up to GFX9, where any count that covers these will do.
    pub least_sgprs: Option<u32>,
    pub violations: Vec<Violation>,
    /// Whether it keeps to what the guide plainly allows, so that an assembler must take it.
    pub is_firm: bool,
}

struct Builder<'a> {
    subtarget: &'a Subtarget,
    entries: &'a [Entry],
    built: Descriptor,
}

impl Descriptor {
    pub fn build(subtarget: &Subtarget, entries: &[Entry]) -> Descriptor {
        let built = Descriptor { known: [!0; 16], is_firm: true, ..Descriptor::default() };
        let mut builder = Builder { subtarget, entries, built };
        builder.check_entries();
        builder.set_fields();
        builder.count_vgprs();
        builder.count_sgprs();
        builder.count_user_sgprs();
        builder.built
    }
}

impl Builder<'_> {
    fn directive(&self, name: &str) -> Option<&'static Directive> {
        directives_of(self.subtarget).find(|directive| directive.name == name)
    }

    fn entry(&self, name: &str) -> Option<&Entry> {
        self.entries.iter().find(|entry| entry.name == name)
    }

    /// 0 on a chip without the directive. Nothing if it is unknown or out of range.
    fn value(&self, name: &str) -> Option<i64> {
        let Some(directive) = self.directive(name) else { return Some(0) };
        let value = self
            .entry(name)
            .map_or(Some(directive.default_on(self.subtarget)), |entry| entry.value);
        value.filter(|value| (0..=directive.limit(self.subtarget)).contains(value))
    }

    fn set(&mut self, name: &str, value: Option<i64>) {
        let field = self.directive(name).map_or(Field::NONE, |directive| directive.field);
        field.set(&mut self.built.words, value.unwrap_or(0) as u32);
        field.set(&mut self.built.known, if value.is_some() { !0 } else { 0 });
    }

    fn refuse(&mut self, name: &str, rule: &'static str, why: String) {
        let missing = Entry { name: name.into(), value: None, is_early: true };
        let entry = self.entry(name).cloned().unwrap_or(missing);
        self.built.violations.push(Violation { entry, rule, why });
    }

    fn check_entries(&mut self) {
        let has_sgpr_count = !self.subtarget.target.chip.has(Features::WAVE32);
        for (index, Entry { name, value, is_early }) in self.entries.iter().enumerate() {
            self.built.is_firm &= *is_early;
            let Some(directive) = self.directive(name) else {
                // The guide lists `tg_split` for chips whose descriptor has no such field.
                let has_bits = |other: &Directive| {
                    other.name == name && other.field.exists() && name != "tg_split"
                };
                if DIRECTIVES.iter().any(has_bits) {
                    self.refuse(name, "inapplicable", "is not for this chip".into());
                }
                (self.built.known, self.built.is_firm) = ([0; 16], false);
                continue;
            };
            let limit = directive.limit(self.subtarget);
            let has_limit = has_sgpr_count || !counts_sgprs(name);
            if self.entries[..index].iter().any(|earlier| earlier.name == *name) {
                self.refuse(name, "repeated", "must not be repeated".into());
            } else if has_limit && value.is_some_and(|value| !(0..=limit).contains(&value)) {
                self.refuse(name, "too-wide", format!("must be from 0 to {limit}"));
            }
            self.built.is_firm &= self.value(name).is_some();
        }
        for directive in directives_of(self.subtarget).filter(|directive| directive.is_required()) {
            if self.entry(directive.name).is_none() {
                self.refuse(directive.name, "missing", "is required".into());
            }
        }
    }

    fn set_fields(&mut self) {
        let is_all_known = self.built.known == [!0; 16];
        for directive in directives_of(self.subtarget) {
            let (name, is_written) = (directive.name, self.entry(directive.name).is_some());
            // This default has changed between releases, each time with the guide.
            let is_open = !is_written && (!is_all_known || name == "forward_progress");
            self.set(name, self.value(name).filter(|_| !is_open));
            // An assembler may hold these to the target's features.
            if matches!(name, "wavefront_size32" | "reserve_xnack_mask") {
                self.built.is_firm &=
                    self.value(name) == Some(directive.default_on(self.subtarget));
            }
        }
    }

    fn count_vgprs(&mut self) {
        let is_wave32 = self.value("wavefront_size32").map(|value| value == 1);
        let is_unified = self.subtarget.target.chip.has(Features::UNIFIED_VGPRS);
        let blocks = self.value(VGPRS).zip(is_wave32).map(|(count, is_wave32)| {
            (count.max(1) - 1) / if is_wave32 || is_unified { 8 } else { 4 }
        });
        self.set(VGPRS, blocks);
        if let Some(offset) =
            self.entry(ACCUM_OFFSET).and(self.value(ACCUM_OFFSET)).filter(|_| is_unified)
        {
            if offset == 0 || offset % 4 != 0 {
                self.refuse(
                    ACCUM_OFFSET,
                    "misaligned",
                    "must be a multiple of 4, from 4 on".into(),
                );
            }
            self.set(ACCUM_OFFSET, Some(offset / 4 - 1));
            self.built.is_firm &= Some(offset) <= self.value(VGPRS);
        }
        if let (Some(shared @ 1..), Some(blocks)) = (self.value("shared_vgpr_count"), blocks) {
            if is_wave32 == Some(true) {
                self.refuse("shared_vgpr_count", "combination", "must be 0 in a wave32".into());
            } else if 4 * (blocks + 1) + 8 * shared > 256 {
                self.refuse(
                    "shared_vgpr_count",
                    "combination",
                    "must leave the total within 256".into(),
                );
            }
        }
    }

    fn count_sgprs(&mut self) {
        if self.subtarget.target.chip.has(Features::WAVE32) {
            return self.set(SGPRS, Some(0));
        }
        self.set(SGPRS, None);
        let pairs = ["reserve_vcc", "reserve_flat_scratch", "reserve_xnack_mask"]
            .map(|name| self.value(name));
        let count = self.value(SGPRS).zip(pairs.into_iter().sum::<Option<i64>>());
        self.built.least_sgprs = count.map(|(own, pairs)| (own + 2 * pairs) as u32);
        if count.is_some_and(|(own, pairs)| own + 2 * pairs > 112) {
            self.refuse(SGPRS, "too-wide", "must leave the total within 112".into());
        }
        // The guide leaves the limit of each chip to its manual.
        self.built.is_firm &= count.is_some_and(|(own, _)| own <= 80);
    }

    fn count_user_sgprs(&mut self) {
        let enabled = directives_of(self.subtarget).filter(|directive| directive.user_sgprs > 0);
        let needed: Option<i64> =
            enabled.map(|own| Some(own.user_sgprs * self.value(own.name)?)).sum();
        let count = if self.entry(USER_SGPRS).is_some() { self.value(USER_SGPRS) } else { needed };
        if let Some(needed) =
            needed.filter(|&needed| count.is_some_and(|count| count < needed || count > 31))
        {
            self.refuse(
                USER_SGPRS,
                "combination",
                format!("cannot count the {needed} SGPRs that are enabled"),
            );
        }
        // A directive that we do not know may enable more.
        let is_sure = self.entries.iter().all(|entry| self.directive(&entry.name).is_some());
        self.set(USER_SGPRS, count.filter(|_| is_sure));
        let preloaded = ["length", "offset"]
            .map(|part| self.value(&format!("user_sgpr_kernarg_preload_{part}")));
        let end = preloaded.into_iter().sum::<Option<i64>>().map(|dwords| 4 * dwords);
        self.built.is_firm &= count <= Some(16) && end <= self.value("kernarg_size");
    }
}
