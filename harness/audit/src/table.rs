//! Reads the hazard rules of `rules/*.txt`. `docs/audit.md` gives their format.

use std::sync::LazyLock;

use arrayvec::ArrayVec;
use bitflags::Flags;
use wavediff_isa::{Chip, FeatureSetting, Subtarget};

use crate::class::{Class, FIRST_OPCODE_SET, Usage};
use crate::diagnostic::{Evidence, Kind, Rule};

const FILES: [&str; 3] = [
    include_str!("../rules/gcn.txt"),
    include_str!("../rules/matrix.txt"),
    include_str!("../rules/rdna.txt"),
];

pub const MAX_STEPS: usize = 4;

pub static TABLE: LazyLock<Table> = LazyLock::new(Table::read);

#[derive(Default)]
pub struct Table {
    pub rows: Vec<Row>,
    /// The name and globs of each bit of [`Class`] from [`FIRST_OPCODE_SET`] on.
    opcode_sets: Vec<(&'static str, &'static str)>,
    passes: Vec<Passes>,
}

struct Passes {
    chips: &'static str,
    count: u8,
    opcodes: &'static str,
}

/// A sequence of instructions that must not occur.
pub struct Row {
    pub rule: Rule,
    chips: &'static str,
    pub steps: ArrayVec<Step, MAX_STEPS>,
    /// After each step but the last.
    pub gaps: ArrayVec<Gap, MAX_STEPS>,
    /// Empty if the last gap's wait states say it.
    pub fix: &'static str,
}

pub struct Step {
    pub class: Filter<Class>,
    pub operand: Option<Filter<Usage>>,
    pub link: Link,
}

/// How a step's operand relates to the registers of the steps before it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Link {
    /// It overlaps them, and stands for them from here on.
    Overlap,
    /// The same, but it stands for the whole aligned pair that it lies in.
    Pair,
    /// It is apart from them, and both count from here on.
    Other,
    /// One operand overlaps each of the two.
    Both,
    /// In a gap, where an operand is otherwise free: it overlaps any of them.
    Same,
    /// In a gap: it covers them.
    Covers,
}

/// What keeps two steps apart. Any one part is enough.
#[derive(Default)]
pub struct Gap {
    pub counts: ArrayVec<Count, 2>,
    pub until: Vec<Step>,
    /// The counts go on from the gap before.
    pub continues: bool,
    /// A wait on `va_vdst` ends it, if no more than that many VALU instructions came since.
    pub ends_at_va_vdst: bool,
}

#[derive(Clone, Copy)]
pub enum Count {
    /// After an instruction of 2, 4, 8 and 16 passes.
    WaitStates([u8; 4]),
    Instructions(u8, Class),
    /// The length that `s_clause` gives.
    Clause,
}

/// Flags of which one from each group must be set, and others that must all be clear.
pub struct Filter<F> {
    groups: ArrayVec<F, 4>,
    excluded: F,
}

impl<F: Flags + Copy> Filter<F> {
    #[inline]
    pub fn admits(&self, flags: F) -> bool {
        !flags.intersects(self.excluded) && self.groups.iter().all(|&any| flags.intersects(any))
    }

    fn read(words: &'static str, mut flag: impl FnMut(&'static str) -> F) -> Filter<F> {
        let mut filter = Filter { groups: ArrayVec::new(), excluded: F::empty() };
        for word in words.split_whitespace() {
            let names = word.trim_start_matches('!').split('/');
            let any = names.fold(F::empty(), |any, name| any.union(flag(name)));
            if word.starts_with('!') {
                filter.excluded.insert(any)
            } else {
                filter.groups.push(any)
            }
        }
        filter
    }
}

fn named<F: Flags>(name: &str) -> Option<F> {
    F::from_name(&name.to_uppercase().replace('-', "_"))
}

fn is_among(opcode: &str, globs: &str) -> bool {
    globs.split(' ').any(|glob| fast_glob::glob_match(glob, opcode))
}

fn number(text: &str) -> u8 {
    text.parse().unwrap_or_else(|_| panic!("'{text}' in a rule is not a number"))
}

impl Row {
    pub fn applies_to(&self, subtarget: &Subtarget) -> bool {
        let (chips, condition) = self.chips.split_once(" if ").unwrap_or((self.chips, ""));
        subtarget.target.chip.is_among(chips)
            && match condition {
                "" => true,
                "xnack" => subtarget.xnack != FeatureSetting::Off,
                "wave64" => subtarget.target.wave64,
                _ => panic!("unknown condition '{condition}' in a rule"),
            }
    }
}

impl Table {
    pub fn opcode_sets(&self, opcode: &str) -> Class {
        let mut class = Class::empty();
        for (index, (_, globs)) in self.opcode_sets.iter().enumerate() {
            class.set(opcode_set(index), is_among(opcode, globs));
        }
        class
    }

    /// 0 for an opcode that is not a matrix instruction of CDNA.
    pub fn passes(&self, chip: &Chip, opcode: &str) -> u8 {
        let applies = |row: &&Passes| is_among(opcode, row.opcodes) && chip.is_among(row.chips);
        self.passes.iter().rfind(applies).map_or(0, |row| row.count)
    }

    fn read() -> Table {
        let mut table = Table::default();
        let mut cited = None;
        for line in FILES.into_iter().flat_map(str::lines) {
            let columns: Vec<&'static str> = line.split('|').map(str::trim).collect();
            match columns[..] {
                _ if line.is_empty() || line.starts_with('#') => {}
                ["manual", source] => cited = Some((Evidence::Manual, source)),
                ["erratum", source] => cited = Some((Evidence::Erratum, source)),
                ["opcodes", name, globs] => table.opcode_sets.push((name, globs)),
                ["passes", chips, count, opcodes] => {
                    table.passes.push(Passes { chips, count: number(count), opcodes });
                }
                [name, chips, ref rest @ ..] => {
                    let (evidence, source) = cited.expect("a source above every rule");
                    let rule = Rule { name, kind: Kind::Hazard, evidence, source };
                    let row = table.row(rule, chips, rest);
                    table.rows.push(row);
                }
                _ => panic!("malformed rule: {line}"),
            }
        }
        table
    }

    fn row(&mut self, rule: Rule, chips: &'static str, columns: &[&'static str]) -> Row {
        let mut row = Row { rule, chips, steps: ArrayVec::new(), gaps: ArrayVec::new(), fix: "" };
        for (index, column) in columns.iter().enumerate() {
            match column.strip_prefix("fix ") {
                Some(fix) => row.fix = fix,
                None if index % 2 == 0 => row.steps.push(self.step(column)),
                None => row.gaps.push(self.gap(column)),
            }
        }
        assert_eq!(row.steps.len(), row.gaps.len() + 1, "{} must end in a step", rule.name);
        row
    }

    fn class(&mut self, name: &'static str) -> Class {
        named(name).unwrap_or_else(|| {
            let known = self.opcode_sets.iter().position(|(known, _)| *known == name);
            opcode_set(known.unwrap_or_else(|| {
                assert!(name.contains('_'), "'{name}' in a rule is no class and no opcode");
                self.opcode_sets.push((name, name));
                self.opcode_sets.len() - 1
            }))
        })
    }

    fn step(&mut self, text: &'static str) -> Step {
        let (class, operand) = text.split_once(':').unwrap_or((text, ""));
        let (operand, link) = match operand.rsplit_once(' ') {
            Some((rest, "pair")) => (rest, Link::Pair),
            Some((rest, "other")) => (rest, Link::Other),
            Some((rest, "both")) => (rest, Link::Both),
            Some((rest, "same")) => (rest, Link::Same),
            Some((rest, "covers")) => (rest, Link::Covers),
            _ => (operand, Link::Overlap),
        };
        let usage = |name| named(name).unwrap_or_else(|| panic!("no usage is named '{name}'"));
        Step {
            class: Filter::read(class, |name| self.class(name)),
            operand: (!operand.is_empty()).then(|| Filter::read(operand, usage)),
            link,
        }
    }

    fn gap(&mut self, text: &'static str) -> Gap {
        let mut gap = Gap::default();
        for part in text.split(", ") {
            match part.split_once(' ').unwrap_or((part, "")) {
                ("continued", "") => gap.continues = true,
                ("va-vdst", "") => gap.ends_at_va_vdst = true,
                ("clause", "") => gap.counts.push(Count::Clause),
                ("until", step) => gap.until.push(self.step(step)),
                (states, "") => {
                    let states: Vec<u8> = states.split('/').map(number).collect();
                    let by_passes = std::array::from_fn(|index| states[index % states.len()]);
                    gap.counts.push(Count::WaitStates(by_passes));
                }
                (count, of) => gap.counts.push(Count::Instructions(number(count), self.class(of))),
            }
        }
        gap
    }
}

fn opcode_set(index: usize) -> Class {
    let bit = 1u128.checked_shl(FIRST_OPCODE_SET + index as u32).expect("at most 64 opcode sets");
    Class::from_bits_retain(bit)
}
