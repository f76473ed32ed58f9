//! Which parts of the instruction set have been checked. Edge coverage cannot tell, since one
//! piece of table-driven code serves thousands of forms.
//!
//! A point is a form, a legal class of one of its operands, or one of its modifiers. It is covered
//! once both sides have agreed on an instruction that has it.

use rustc_hash::FxHashMap;
use serde::Serialize;
use wavediff_core::{Counts, CoverageBits};
use wavediff_isa::{Form, Instruction, selector};

use crate::catalog::Catalog;

const KINDS: usize = 16;

/// The points of one form: a bit for each kind of each operand, and one for each modifier.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Points {
    pub operands: u128,
    pub modifiers: u32,
}

impl Points {
    pub fn of(instruction: &Instruction) -> Points {
        let (form, mut points) = (instruction.form, Points::default());
        for (index, operand) in form.operands.iter().enumerate() {
            if let Some(value) = operand.value() {
                let kind = form.isa.selectors.kind(value.get(&instruction.words).0);
                points.operands |= 1 << (KINDS * index + kind as usize);
            }
        }
        for (index, modifier) in form.modifiers.iter().enumerate() {
            points.modifiers |=
                u32::from(modifier.bits.get(&instruction.words) != modifier.default) << index;
        }
        points
    }

    pub fn add(&mut self, other: Points) {
        self.operands |= other.operands;
        self.modifiers |= other.modifiers;
    }

    /// Numbers below 160, one for each point.
    pub fn indices(self) -> impl Iterator<Item = usize> {
        let bits = |mut rest: u128| {
            std::iter::from_fn(move || {
                let bit = (rest != 0).then(|| rest.trailing_zeros() as usize)?;
                rest &= rest - 1;
                Some(bit)
            })
        };
        bits(self.operands).chain(bits(self.modifiers.into()).map(|bit| 128 + bit))
    }
}

#[derive(Default)]
pub struct Coverage(FxHashMap<&'static Form, Points>);

impl Coverage {
    pub fn count_in(self, counts: &mut Counts) {
        for (form, Points { operands, modifiers }) in self.0 {
            counts.cover(
                form_key(form),
                [operands as u64, (operands >> 64) as u64, modifiers.into()],
            );
        }
    }
}

impl From<&CoverageBits> for Points {
    fn from(&[low, high, modifiers]: &CoverageBits) -> Points {
        Points { operands: u128::from(low) | u128::from(high) << 64, modifiers: modifiers as u32 }
    }
}

impl Extend<Instruction> for Coverage {
    fn extend<T: IntoIterator<Item = Instruction>>(&mut self, instructions: T) {
        for instruction in instructions {
            self.0.entry(instruction.form).or_default().add(Points::of(&instruction));
        }
    }
}

/// Names a form in the database: its opcode, and its place among the opcode's forms.
pub fn form_key(form: &'static Form) -> String {
    let place = form.isa.forms_of(form.opcode).iter().position(|other| other == form);
    format!("{}#{}", form.opcode.name, place.unwrap_or(0))
}

/// Each point that one legal change of the form's baseline reaches, with its name and that instruction.
fn reachable(catalog: &Catalog, form: &'static Form) -> FxHashMap<usize, (String, Instruction)> {
    let baseline = catalog.baseline(form);
    let own: Vec<usize> = Points::of(&baseline).indices().collect();
    let mut points = FxHashMap::default();
    let mut try_change = |changed: Instruction, name: &dyn Fn() -> String| {
        let is_same_form =
            (0..5).all(|i| (changed.words[i] ^ baseline.words[i]) & form.identifying[i] == 0);
        if is_same_form && !changed.is_optional() && changed.check().is_ok() {
            for index in Points::of(&changed).indices().filter(|index| !own.contains(index)) {
                points.entry(index).or_insert_with(|| (name(), changed));
            }
        }
    };
    let selectors = [
        0,
        102,
        104,
        selector::VCC,
        112,
        124,
        125,
        selector::EXEC,
        selector::ZERO,
        235,
        240,
        253,
        254,
        255,
        320,
        576,
    ];
    for operand in form.operands.iter() {
        let Some(value) = operand.value() else { continue };
        for selector in selectors.into_iter().filter(|&selector| value.class.has(selector)) {
            let mut changed = baseline;
            value.set(&mut changed.words, selector, false);
            try_change(changed, &|| {
                format!("{} as {}", operand.role.name(), form.isa.selectors.kind(selector).name())
            });
        }
    }
    for modifier in form.modifiers.iter() {
        let mut changed = baseline;
        modifier.bits.set(&mut changed.words, modifier.default ^ 1);
        try_change(changed, &|| modifier.name.to_string());
    }
    points
}

/// A legal instruction for each point that is not covered.
pub(crate) fn uncovered(catalog: &Catalog, covered: &Coverage) -> Vec<Instruction> {
    let mut instructions = Vec::new();
    for &form in catalog.forms.iter().filter(|form| !form.is_optional) {
        let seen = covered.0.get(form);
        let is_new = |index| seen.is_none_or(|seen| seen.indices().all(|other| other != index));
        let baseline = catalog.baseline(form);
        if seen.is_none() || Points::of(&baseline).indices().any(is_new) {
            instructions.push(baseline);
        }
        let changes = reachable(catalog, form).into_iter().filter(|(index, _)| is_new(*index));
        instructions.extend(changes.map(|(_, (_, changed))| changed));
    }
    instructions
}

/// Covered and total.
pub type Ratio = (usize, usize);

#[derive(Default, Serialize)]
pub struct Row {
    pub encoding: String,
    pub forms: Ratio,
    pub operand_classes: Ratio,
    pub modifiers: Ratio,
    /// Such as `v_add_f32_e64: src1 as literal`.
    pub gaps: Vec<String>,
}

/// One row for each encoding, from the points that a store has for the chip.
pub fn table(catalog: &Catalog, covered: &FxHashMap<String, CoverageBits>) -> Vec<Row> {
    let row = |forms: &Vec<&'static Form>| {
        let extension = forms[0].extension.map_or(String::new(), |e| format!("+{}", e.name()));
        let mut row =
            Row { encoding: format!("{}{extension}", forms[0].encoding.name()), ..Row::default() };
        for &form in forms.iter().filter(|form| !form.is_optional) {
            let seen = covered.get(&form_key(form)).map(Points::from);
            let count = |ratio: &mut Ratio, is_covered: bool| {
                *ratio = (ratio.0 + usize::from(is_covered), ratio.1 + 1)
            };
            count(&mut row.forms, seen.is_some());
            row.gaps.extend(
                seen.is_none().then(|| format!("{}: the whole form", form.mnemonic.trim_end())),
            );
            for (index, (name, _)) in reachable(catalog, form) {
                let is_covered =
                    seen.is_some_and(|seen| seen.indices().any(|other| other == index));
                count(
                    if index < 128 { &mut row.operand_classes } else { &mut row.modifiers },
                    is_covered,
                );
                row.gaps.extend(
                    (seen.is_some() && !is_covered)
                        .then(|| format!("{}: {name}", form.mnemonic.trim_end())),
                );
            }
        }
        row.gaps.sort();
        row
    };
    catalog.groups.iter().map(row).collect()
}
