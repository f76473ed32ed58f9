//! Finds how far a cause reaches, by moving its edits to other forms.
//!
//! The circles around a form are tried from the widest in. The first in which three quarters of
//! the probes show the symptom names the scope. If none does, the first affected opcode among
//! those of the same unit and width does. Samples do not depend on the case that led here,
//! so each cause gets one name.

use rustc_hash::{FxHashMap, FxHashSet};
use wavediff_isa::constant::Format;
use wavediff_isa::{Encoding, Extension, Form};

use crate::Result;
use crate::lanes::mc::case::Case;
use crate::lanes::mc::catalog::family;
use crate::lanes::mc::draft::{Draft, Feature};
use crate::lanes::mc::fault::{Disagreement, STATUS_AS_REGISTER, Symptom, rule_cause};
use crate::lanes::mc::judge::{Outcome, judge_stage};
use crate::lanes::mc::minimize::Minimal;
use crate::lanes::mc::oracle::Oracle;

/// A set of forms. `None` is any.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
struct Circle {
    family: Option<&'static str>,
    encoding: Option<Encoding>,
    extension: Option<Extension>,
    format: Option<Format>,
    /// Set for the last circle, in which every form is probed.
    is_16_bit: Option<bool>,
}

impl Circle {
    fn around(draft: &Draft) -> Vec<Circle> {
        let (form, all) = (draft.form, Circle::default());
        let (family, format) = (Some(family(form.encoding)), draft.format());
        let mut circles = vec![all];
        circles.extend(format.map(|_| Circle { format, ..all }));
        circles.extend(form.extension.map(|_| Circle { extension: form.extension, ..all }));
        circles.push(Circle { family, ..all });
        circles.extend(format.map(|_| Circle { family, format, ..all }));
        circles.push(Circle { encoding: Some(form.encoding), ..all });
        circles.push(Circle { family, is_16_bit: Some(draft.is_16_bit()), ..all });
        circles
    }

    fn has(&self, form: &Form) -> bool {
        let has_format = |format| {
            form.operands.iter().filter_map(|o| o.value()).any(|value| value.format == format)
        };
        self.family.is_none_or(|name| name == family(form.encoding))
            && self.encoding.is_none_or(|encoding| encoding == form.encoding)
            && self.extension.is_none_or(|extension| Some(extension) == form.extension)
            && self.format.is_none_or(has_format)
    }

    fn admits(&self, draft: &Draft) -> bool {
        self.format.is_none_or(|format| draft.format() == Some(format))
            && self.is_16_bit.is_none_or(|is| draft.is_16_bit() == is)
    }

    fn name(&self) -> String {
        let parts = [
            self.family,
            self.encoding.map(Encoding::name),
            self.extension.map(Extension::name),
            self.format.map(Format::name),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join("-").to_lowercase()
    }

    fn description(&self) -> String {
        let unit = self
            .family
            .or(self.encoding.map(Encoding::name))
            .or(self.extension.map(Extension::name));
        let unit = unit.map_or(String::new(), |unit| format!("{} ", unit.to_uppercase()));
        let operand = self
            .format
            .map_or(String::new(), |format| format!(" with a source of type {}", format.name()));
        format!("{unit}opcode{operand}")
    }
}

/// What the probes of one circle showed.
#[derive(Clone, Default)]
pub struct Tally {
    affected: Vec<Draft>,
    clean: usize,
    is_of_deaths: bool,
}

/// Remembers tallies, since the causes of a run meet in the same circles again and again.
#[derive(Clone, Default)]
pub struct Tallies(FxHashMap<(Symptom, Vec<Feature>, Circle), Tally>);

pub struct Scope {
    /// Empty if the cause is general.
    pub name: String,
    pub description: String,
    /// The forms on which the same features are the same cause. `None` is all.
    pub reach: Option<FxHashSet<&'static Form>>,
}

/// `image_*_g16` for `image_sample_d_g16`: opcodes come and go in such families.
pub fn name_pattern(mnemonic: &str) -> String {
    let words: Vec<&str> = mnemonic.split('_').collect();
    match words[..] {
        ["v" | "s", second, _, ..] => {
            format!("{}_{}*", words[0], second.trim_end_matches(char::is_numeric))
        }
        [first, _, .., last] => format!("{first}_*_{last}"),
        _ => mnemonic.into(),
    }
}

/// Each probe that kills llvm-mc costs a process.
fn sample_size(minimal: &Minimal, circle: &Circle) -> usize {
    match (minimal.fault.is_death(), circle.is_16_bit.is_some()) {
        (true, _) => 8,
        (false, false) => 24,
        (false, true) => usize::MAX,
    }
}

/// Our own verdict on a draft, which a probe must share to be comparable. Nothing if the edits
/// make it another form.
fn our_verdict(oracle: &Oracle, draft: &Draft) -> Option<String> {
    let (form, verdict) = match draft.case() {
        Case::Text(text) => match oracle.isa().parse(&text) {
            Ok(instruction) => (Some(instruction.form), instruction.is_optional().to_string()),
            Err(refusal) => (refusal.form, rule_cause(&refusal)),
        },
        Case::Bytes(code) => match oracle.read(&code) {
            Ok(instruction) => (Some(instruction.form), instruction.is_optional().to_string()),
            Err(_) => (None, String::new()),
        },
    };
    form.is_none_or(|form| {
        (form.encoding, form.extension) == (draft.form.encoding, draft.form.extension)
    })
    .then_some(verdict)
}

/// For each form that can take the edits of a draft from `home`, the ways in which it can.
pub fn probes(
    home: &Oracle,
    draft: &Draft,
    oracle: &Oracle,
    forms: impl Iterator<Item = &'static Form>,
) -> impl Iterator<Item = Vec<Draft>> {
    let verdict = our_verdict(home, draft);
    let features = draft.features();
    forms.filter_map(move |form| {
        let mut drafts = draft.onto(oracle.catalog, form);
        drafts
            .retain(|draft| draft.features() == features && our_verdict(oracle, draft) == verdict);
        (!drafts.is_empty()).then_some(drafts)
    })
}

/// Lenient decoding is one finding for each rule, so it needs no scope.
fn needs_probing(minimal: &Minimal) -> bool {
    minimal.draft.is_some()
        && !matches!(minimal.fault.disagreement, Disagreement::DecodesInvalid { .. })
}

/// Whether an operand is wrongly accepted for how it is written. An assembler reads operands before
/// it knows the form, so the forms on which this shows are no separate causes.
fn lies_in_operand(minimal: &Minimal) -> bool {
    let features = minimal.features();
    let has_class = |class| features.iter().any(|feature| feature.class == class);
    let is_extended_constant =
        minimal.symptom.detail == "sext:inapplicable" && has_class("inline-integer");
    matches!(minimal.fault.disagreement, Disagreement::AcceptsInvalid { .. })
        && (minimal.symptom.detail == STATUS_AS_REGISTER
            || has_class("lit")
            || is_extended_constant)
}

pub fn scopes(oracle: &Oracle, minimals: &[Minimal], tallies: &mut Tallies) -> Result<Vec<Scope>> {
    let key = |minimal: &Minimal, circle| (minimal.symptom.clone(), minimal.features(), circle);
    // The widest circle settles most causes, so the others wait for a second round.
    for circles in [0..1, 1..usize::MAX] {
        let mut plans = Vec::new();
        for minimal in minimals.iter().filter(|minimal| needs_probing(minimal)) {
            let draft = minimal.draft.as_ref().expect("a draft to probe with");
            let is_general = |tallies: &Tallies| {
                tallies.0.get(&key(minimal, Circle::default())).is_some_and(Tally::holds)
            };
            for circle in Circle::around(draft).into_iter().take(circles.end).skip(circles.start) {
                if is_general(tallies) || tallies.0.contains_key(&key(minimal, circle)) {
                    continue;
                }
                tallies.0.insert(
                    key(minimal, circle),
                    Tally { is_of_deaths: minimal.fault.is_death(), ..Tally::default() },
                );
                let forms = oracle.catalog.forms.iter().copied().filter(|form| {
                    circle.has(form) && oracle.catalog.representative(form) == *form
                });
                let in_circle = probes(oracle, draft, oracle, forms).filter_map(|mut drafts| {
                    drafts.retain(|draft| circle.admits(draft));
                    (!drafts.is_empty()).then_some(drafts)
                });
                plans.push((
                    minimal,
                    circle,
                    in_circle.take(sample_size(minimal, &circle)).collect::<Vec<_>>(),
                ));
            }
        }
        let cases: Vec<Case> = plans
            .iter()
            .flat_map(|(.., probes)| probes.iter().flatten().map(Draft::case))
            .collect();
        let outcomes = judge_stage(oracle, &cases)?;
        let mut outcomes = outcomes.iter();
        for (minimal, circle, probes) in plans {
            let tally = tallies.0.entry(key(minimal, circle)).or_default();
            for drafts in probes {
                let outcomes: Vec<&Outcome> = outcomes.by_ref().take(drafts.len()).collect();

                match shows(&minimal.symptom, &outcomes) {
                    Some(true) => {
                        let is_affected = |(_, outcome): &(&Draft, &&Outcome)| {
                            shows(&minimal.symptom, &[outcome]) == Some(true)
                        };
                        tally.affected.extend(
                            drafts
                                .iter()
                                .zip(&outcomes)
                                .find(is_affected)
                                .map(|(draft, _)| draft.clone()),
                        );
                    }
                    Some(false) => tally.clean += 1,
                    None => {}
                }
            }
        }
    }
    let scope = |minimal: &Minimal| match &minimal.draft {
        Some(draft) if needs_probing(minimal) => {
            let scope = narrowest(oracle, draft, |circle| tallies.0.get(&key(minimal, circle)));
            if lies_in_operand(minimal) {
                Scope { name: String::new(), reach: None, ..scope }
            } else {
                scope
            }
        }
        _ => unprobed(minimal),
    };
    Ok(minimals.iter().map(scope).collect())
}

/// Nothing if another fault is in the way.
fn shows(symptom: &Symptom, outcomes: &[&Outcome]) -> Option<bool> {
    if outcomes
        .iter()
        .filter_map(|outcome| outcome.fault())
        .any(|fault| fault.symptom() == *symptom)
    {
        return Some(true);
    }
    outcomes.iter().any(|outcome| matches!(outcome, Outcome::Agreed(_))).then_some(false)
}

impl Tally {
    fn holds(&self) -> bool {
        // The sample for a crash is too small to be split further.
        let is_widespread = self.is_of_deaths && self.affected.len() >= 2;
        is_widespread || (!self.affected.is_empty() && self.affected.len() >= 3 * self.clean)
    }
}

fn unprobed(minimal: &Minimal) -> Scope {
    let name = match &minimal.fault.case {
        Case::Text(text) if minimal.draft.is_none() => {
            name_pattern(&text.split_whitespace().next().unwrap_or("").to_lowercase())
        }
        _ => String::new(),
    };
    Scope {
        description: if name.is_empty() { String::new() } else { format!("opcodes named {name}") },
        name,
        reach: None,
    }
}

fn narrowest<'a>(
    oracle: &Oracle,
    draft: &Draft,
    tally: impl Fn(Circle) -> Option<&'a Tally>,
) -> Scope {
    let own = oracle.catalog.representative(draft.form);
    let circles = Circle::around(draft);
    let (last, sampled) = circles.split_last().expect("there are circles");
    // Other forms may lie in a wider circle of their own, so only the like of this one is reached.
    let like = Circle { encoding: Some(own.encoding), format: draft.format(), ..Circle::default() };
    let is_alike = |form: &&Form| like.has(form) && form.extension == own.extension;
    // A cause that also shows outside a circle would otherwise get one name for each circle.
    let kin = tally(*last).map_or(&[][..], |tally| &tally.affected);
    let confines =
        |circle: &Circle| kin.iter().all(|other| circle.has(other.form) && circle.admits(other));
    for circle in sampled.iter().filter(|circle| confines(circle)) {
        if let Some(tally) = tally(*circle).filter(|tally| tally.holds()) {
            let (shown, probed) = (tally.affected.len(), tally.affected.len() + tally.clean);
            let quantifier = if tally.clean == 0 { "any" } else { "nearly any" };
            let alike =
                || oracle.catalog.forms.iter().copied().filter(is_alike).chain([own]).collect();
            return Scope {
                name: circle.name(),
                description: format!(
                    "{quantifier} {} where it applies ({shown} of {probed} forms probed)",
                    circle.description()
                ),
                reach: (*circle != Circle::default()).then(alike),
            };
        }
    }
    let mut affected: Vec<_> = kin.iter().map(|other| other.form).collect();
    // A form that shows the cause only with other values joins those that the probes found.
    let name = affected.iter().map(|form| form.opcode.name).min().unwrap_or(own.opcode.name);
    affected.push(own);
    let mut names: Vec<&str> = affected.iter().map(|form| form.opcode.name).collect();
    names.sort_unstable();
    names.dedup();
    let listed = names[..names.len().min(8)].join(", ");
    let more =
        if names.len() > 8 { format!(" and {} more", names.len() - 8) } else { String::new() };
    Scope {
        name: name.into(),
        description: format!("{listed}{more}"),
        reach: Some(affected.into_iter().filter(is_alike).collect()),
    }
}
