//! The systematic part of a run: every form, with one or two edits at a time.
//!
//! The first form of each shape gets every class and boundary of every operand. The others differ
//! from it only in their opcode, and get what tools tend to decide opcode by opcode.

use rustc_hash::{FxHashMap, FxHashSet};
use wavediff_isa::selector::{self, Kind};
use wavediff_isa::{
    Access, CHIPS, Encoding, Extension, Features, Field, Form, Instruction, Isa, Modifier, Name,
    Role, Target,
};

use super::choices::{
    Depth, edge_expressions, foreign_modifiers, literal_edits, modifier_edits, operand_edits,
    unused_field_edits,
};
use crate::case::{Case, McLane};
use crate::catalog::{Catalog, PLAIN_LITERAL, last_fit, legal_baseline, shape};
use crate::draft::{Draft, Edit, Flag, spell_registers};

/// The cases of one of `parts` even shares of the sweep.
pub fn share(catalog: &'static Catalog, lane: McLane, part: usize, parts: usize) -> Vec<Case> {
    let mut cases = Vec::new();
    let mut shapes = FxHashSet::default();
    let (mut leaders, mut followers) = (0, 0);
    let donated = donated_modifiers(catalog);
    for &form in &catalog.forms {
        let draft = Draft { catalog, form, lane, edits: Vec::new() };
        if part == 0 {
            cases.push(draft.case());
            let lacking = lacking(&draft, &donated).into_iter();
            cases.extend(lacking.map(|edit| draft.with_edits(vec![edit]).case()));
        }
        let is_leader = shapes.insert(shape(form));
        let turn = if is_leader { &mut leaders } else { &mut followers };
        *turn += 1;
        if *turn % parts == part {
            let edits = if is_leader { thorough(&draft) } else { brief(&draft) };
            cases.extend(edits.into_iter().map(|edits| draft.with_edits(edits).case()));
        }
    }
    let others = match lane {
        _ if catalog.is_partial => Vec::new(),
        McLane::Asm => [foreign_opcodes(catalog.isa), aliases(catalog), expressions()].concat(),
        McLane::Bytes => opcode_numbers(catalog),
    };
    cases.extend(others.into_iter().skip(part).step_by(parts));
    cases
}

fn register(frame: &Instruction, lane: McLane, index: usize, selector: u16) -> Option<Edit> {
    let value = frame.form.operands[index].value()?;
    let registers = frame.selection(value).registers;
    Some(match lane {
        McLane::Bytes => Edit::Selector(index, selector, false),
        McLane::Asm if selector == selector::LITERAL => {
            Edit::Token(index, format!("{PLAIN_LITERAL:#x}"))
        }
        McLane::Asm if selector == selector::FIRST_FLOAT => Edit::Token(index, "0.5".into()),
        McLane::Asm => Edit::Token(
            index,
            spell_registers(frame.form.isa, value.half, selector, registers, false),
        ),
    })
}

fn sources(form: &Form) -> Vec<usize> {
    let takes_scalars = |&index: &usize| {
        let operand = &form.operands[index];
        operand.access == Access::Read && operand.value().is_some_and(|value| value.class.has(0))
    };
    (0..form.operands.len()).filter(takes_scalars).collect()
}

/// A change of each modifier that keeps the instruction legal where that can be.
fn one_of_each_modifier(draft: &Draft) -> Vec<Edit> {
    let frame = draft.frame();
    let first =
        |setting| modifier_edits(&frame, setting, draft.lane, Depth::Classes).into_iter().next();
    draft.form.modifiers.iter().filter_map(first).collect()
}

/// For each encoding and extension, one text of each modifier that some form of it has.
type Donated = FxHashMap<(Encoding, Option<Extension>), Vec<(Name, String)>>;

fn donated_modifiers(catalog: &'static Catalog) -> Donated {
    let mut donated = Donated::default();
    for &form in &catalog.forms {
        let known = donated.entry((form.encoding, form.extension)).or_default();
        for modifier in form.modifiers.iter() {
            if known.iter().all(|(name, _)| *name != modifier.name)
                && let Some(Edit::Modifier(name, text)) =
                    modifier_edits(&catalog.baseline(form), modifier, McLane::Asm, Depth::Classes)
                        .into_iter()
                        .next()
            {
                known.push((name, text));
            }
        }
    }
    donated
}

/// What the opcode lacks and its encoding has. Tables go wrong there one opcode at a time, so each
/// is tried, and in the first unit.
fn lacking(draft: &Draft, donated: &Donated) -> Vec<Edit> {
    let form = draft.form;
    if draft.lane == McLane::Bytes {
        // A modifier that the text cannot place among the others still has its bits.
        let is_own = |edit: &Edit| matches!(edit, Edit::Unused(_, field, _) if field.lsb() / 32 + 1 == form.words.into());
        return unused_field_edits(form)
            .filter(|edit| form.extension.is_none() || is_own(edit))
            .collect();
    }
    let foreign = donated[&(form.encoding, form.extension)]
        .iter()
        .filter(|(name, _)| form.modifier(*name).is_none());
    foreign
        .filter(|_| form.extension.is_none())
        .map(|(name, text)| Edit::Modifier(*name, text.clone()))
        .collect()
}

fn brief(draft: &Draft) -> Vec<Vec<Edit>> {
    let (form, frame, lane) = (draft.form, draft.frame(), draft.lane);
    let is_base = form.extension.is_none();
    let mut edits = one_of_each_modifier(draft);
    edits.truncate(if is_base { usize::MAX } else { 2 });
    for (index, operand) in form.operands.iter().enumerate() {
        let Some(value) = operand.value().filter(|_| operand.access == Access::Read) else {
            continue;
        };
        let has_flags = form.encoding.is_vector_alu() && form.words > 1;
        let flags = Flag::ALL
            .into_iter()
            .filter(|flag| flag.field(value).exists() || (*flag == Flag::Neg && has_flags));
        edits.extend(flags.map(|flag| Edit::Flag(index, flag)));
        let selectors = [40, selector::FIRST_FLOAT, selector::LITERAL].into_iter();
        edits.extend(
            selectors
                .filter(|&s| is_base && value.class.has(s))
                .filter_map(|s| register(&frame, lane, index, s)),
        );
        if is_base && lane == McLane::Asm && value.class.has(selector::LITERAL) {
            edits.extend(["2.5", "0x3f800000"].map(|token| Edit::Token(index, token.into())));
        }
    }
    if is_base && lane == McLane::Asm {
        edits.extend(foreign_modifiers(form).take(3));
    }
    edits.into_iter().map(|edit| vec![edit]).collect()
}

fn thorough(draft: &Draft) -> Vec<Vec<Edit>> {
    let (form, frame, lane) = (draft.form, draft.frame(), draft.lane);
    let depth = if form.extension.is_none() { Depth::Boundaries } else { Depth::Classes };
    let mut single = Vec::new();
    for index in 0..form.operands.len() {
        single.extend(operand_edits(&frame, index, lane, depth));
        single.extend(Flag::ALL.map(|flag| Edit::Flag(index, flag)));
    }
    for setting in form.modifiers.iter() {
        single.extend(
            modifier_edits(&frame, setting, lane, Depth::Boundaries)
                .into_iter()
                .take(if form.extension.is_some() { 24 } else { usize::MAX }),
        );
    }
    match lane {
        McLane::Asm => {
            single.extend(foreign_modifiers(form));
            single.extend(
                form.modifiers.iter().map(|setting| Edit::Modifier(setting.name, String::new())),
            );
            single.extend((0..form.operands.len()).map(|index| Edit::Token(index, String::new())));
            single.push(Edit::Mnemonic(form.opcode.name.into()));
        }
        McLane::Bytes => {
            single.extend(unused_field_edits(form));
            single.extend(unnamed_bits(form));
            single.extend((1..frame.size()).map(Edit::Cut));
            single.extend(literal_edits(depth).filter(|_| frame.has_literal()));
        }
    }
    let mut edits: Vec<Vec<Edit>> = single.into_iter().map(|edit| vec![edit]).collect();
    modifier_pairs(draft, &mut edits);
    source_pairs(draft, depth, &mut edits);
    edits
}

/// Modifiers in pairs, and each with the registers that it sizes at the top of their file.
fn modifier_pairs(draft: &Draft, edits: &mut Vec<Vec<Edit>>) {
    let modifiers = one_of_each_modifier(draft);
    let required =
        draft.form.modifiers.iter().filter(|m| m.is_required && draft.lane == McLane::Asm);
    for omission in required.map(|setting| Edit::Modifier(setting.name, String::new())) {
        edits.extend(modifiers.iter().map(|other| vec![other.clone(), omission.clone()]));
    }
    for (position, modifier) in modifiers.iter().enumerate() {
        edits.extend(
            modifiers[..position].iter().map(|earlier| vec![earlier.clone(), modifier.clone()]),
        );
        let (plain, frame) = (draft.frame(), draft.with_edits(vec![modifier.clone()]).frame());
        for (index, operand) in draft.form.operands.iter().enumerate() {
            let Some(value) = operand.value() else {
                let lists = operand_edits(&frame, index, draft.lane, Depth::Classes)
                    .into_iter()
                    .filter(|_| operand.role == Role::Vaddr);
                edits.extend(lists.map(|edit| vec![modifier.clone(), edit]));
                continue;
            };
            let (old, new) = (plain.selection(value), frame.selection(value));
            if old.registers != new.registers || (index == 0 && draft.form.encoding.is_image()) {
                let last = last_fit(draft.form.isa, Kind::Vgpr, new.registers);
                let unresized = register(&plain, draft.lane, index, old.selector);
                let others = last
                    .and_then(|last| register(&frame, draft.lane, index, last))
                    .into_iter()
                    .chain(unresized);
                edits.extend(others.map(|edit| vec![modifier.clone(), edit]));
            }
        }
    }
}

/// Scalar values in pairs and triples, and constants with what qualifies them.
fn source_pairs(draft: &Draft, depth: Depth, edits: &mut Vec<Vec<Edit>>) {
    let (frame, lane) = (draft.frame(), draft.lane);
    let sources = sources(draft.form);
    let set = |index, selector| register(&frame, lane, index, selector);
    let m0 = draft.form.isa.selectors.m0;
    let pairs = [
        (40, 44),
        (40, 40),
        (40, m0),
        (40, selector::LITERAL),
        (selector::LITERAL, selector::LITERAL),
        (selector::VCC, 40),
    ];
    for (position, &second) in sources.iter().enumerate() {
        for &first in &sources[..position] {
            edits.extend(
                pairs.iter().filter_map(|&(a, b)| Some(vec![set(first, a)?, set(second, b)?])),
            );
            if lane == McLane::Asm {
                edits.extend(
                    set(first, selector::LITERAL)
                        .map(|a| vec![a, Edit::Token(second, "0x4321".into())]),
                );
            }
        }
        for constant in
            [selector::FIRST_FLOAT, selector::LITERAL].into_iter().filter_map(|s| set(second, s))
        {
            let flags = [Flag::Neg, Flag::Abs].map(|flag| Edit::Flag(second, flag));
            edits.extend(flags.map(|flag| vec![constant.clone(), flag]));
        }
        if lane == McLane::Bytes {
            // With `op_sel`, a 16-bit source reads the high half of a literal.
            let (source, op_sel) = (draft.form.operands[second].role, Modifier::OpSel);
            if let Some(index) = source.source_index()
                && draft.form.modifier(op_sel).is_some()
            {
                let literal = Edit::Selector(second, selector::LITERAL, false);
                edits.push(vec![
                    Edit::Immediate(op_sel.into(), 1 << index),
                    literal,
                    Edit::Literal(0x1234_5678),
                ]);
            }
            let with_literal = |edit| vec![Edit::Selector(second, selector::LITERAL, false), edit];
            edits
                .extend(literal_edits(depth).chain([Edit::Cut(4), Edit::Cut(1)]).map(with_literal));
        }
    }
    edits.extend(
        sources
            .iter()
            .zip([40, 44, 48, 52])
            .map(|(&index, s)| set(index, s))
            .collect::<Option<Vec<_>>>(),
    );
}

fn unnamed_bits(form: &Form) -> impl Iterator<Item = Edit> {
    let mut named = form.used;
    form.fields.iter().for_each(|(_, field)| field.set(&mut named, !0));
    let bits = (0..32 * u32::from(form.words)).map(|bit| Field::new(bit, 1));
    bits.filter(move |bit| !bit.is_set(&named)).map(|bit| Edit::Unused("", bit, 1))
}

/// Every opcode number of every encoding, taken or not.
fn opcode_numbers(catalog: &'static Catalog) -> Vec<Case> {
    let mut cases = Vec::new();
    for form in catalog.groups.iter().map(|group| group[0]).filter(|form| form.extension.is_none())
    {
        let opcode = wavediff_isa::Bits::of(["op", "opx", "opm"].map(|name| form.field(name)));
        // Operands that an opcode lacks must be zero for some tools.
        for mut instruction in [catalog.baseline(form), Instruction::new(form, form.template)] {
            for number in 0..=opcode.max() {
                opcode.set(&mut instruction.words, number);
                cases.push(Case::of_bytes(&instruction.bytes()));
            }
        }
    }
    cases
}

/// The plainest instruction under each other name of an opcode.
fn aliases(catalog: &'static Catalog) -> Vec<Case> {
    let isa = catalog.isa;
    let renamed = |(alias, opcode): (&str, _)| {
        let (form, edits) = (isa.forms_of(opcode).first()?, vec![Edit::Mnemonic(alias.into())]);
        Some(Draft { catalog, form, lane: McLane::Asm, edits }.case())
    };
    isa.aliases().into_iter().filter_map(renamed).collect()
}

/// Any operand reads an expression the same way, so one will do.
fn expressions() -> Vec<Case> {
    let moved = |expression| Case::Text(format!("s_mov_b32 s0, {expression}"));
    edge_expressions().into_iter().map(moved).collect()
}

/// The opcodes of other chips that this one lacks, one of each name pattern.
fn foreign_opcodes(isa: &'static Isa) -> Vec<Case> {
    let mut families = FxHashSet::from_iter([isa.target.chip.family]);
    let mut patterns = FxHashSet::default();
    let mut cases = Vec::new();
    let is_near =
        |chip: &&wavediff_isa::Chip| chip.generation.abs_diff(isa.target.chip.generation) <= 2;
    for chip in CHIPS.iter().filter(is_near).filter(|chip| families.insert(chip.family)) {
        let other = Isa::of(Target {
            chip,
            wave64: isa.target.wave64 || !chip.has(Features::WAVE32),
            true16: isa.target.true16 && chip.has(Features::TRUE16),
            takes_both_masks: false,
        });
        for opcode in other.opcodes().iter().filter(|opcode| isa.opcode(opcode.name).is_none()) {
            let is_new = patterns.insert(crate::catalog::name_pattern(opcode.name));
            let Some(baseline) =
                is_new.then(|| other.forms_of(opcode).iter().find_map(legal_baseline)).flatten()
            else {
                continue;
            };
            let text = baseline.to_string();
            // The modifiers of the other chip may be all that is wrong with it.
            let end = if isa.has(Features::NSA) { None } else { text.find(" dim:") };
            cases.push(Case::Text(text[..end.unwrap_or(text.len())].into()));
        }
    }
    cases
}
