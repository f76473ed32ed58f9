//! Random cases from `arbitrary`: valid by construction, then broken in one named way at most.

use arbitrary::{Result, Unstructured};
use wavediff_isa::selector::{self, Kind};
use wavediff_isa::{
    Coding, Features, Field, Form, Half, Immediate, Instruction, Notation, OperandKind, Value,
};
use wavediff_llvm::Code;

use super::choices::{self, Depth, INTEGERS};
use crate::case::{Case, McLane};
use crate::catalog::{Catalog, last_fit};
use crate::draft::{Draft, Edit, Flag};

/// Out of 256, from one byte, so that exhausted input gives the plainest case.
fn chance(u: &mut Unstructured, in_256: u8) -> Result<bool> {
    Ok(u8::MAX - u.arbitrary::<u8>()? < in_256)
}

fn below(u: &mut Unstructured, count: usize) -> Result<usize> {
    Ok(usize::from(u.arbitrary::<u16>()?) % count.max(1))
}

fn pick<'a, T>(u: &mut Unstructured, items: &'a [T]) -> Result<Option<&'a T>> {
    Ok(items.get(below(u, items.len())?))
}

/// The first bytes of a case's input, which choose its form.
pub const FORM_BYTES: usize = 4;

fn form(catalog: &Catalog, u: &mut Unstructured) -> Result<&'static Form> {
    let forms = &catalog.groups[catalog.weighted_groups[below(u, catalog.weighted_groups.len())?]];
    // Tools may lack an optional form, and take long to say so. The sweep covers those.
    let start = below(u, forms.len())?;
    Ok(forms[start..].iter().find(|form| !form.is_optional).unwrap_or(&forms[start]))
}

/// A legal instruction of the catalog's chip.
pub fn instruction(catalog: &Catalog, u: &mut Unstructured) -> Result<Instruction> {
    let form = form(catalog, u)?;
    for _ in 0..3 {
        let instruction = instruction_of(catalog, form, u)?;
        if instruction.check().is_ok() {
            return Ok(instruction.canonical());
        }
    }
    Ok(catalog.baseline(form))
}

/// Nearly always legal.
pub fn instruction_of(
    catalog: &Catalog,
    form: &'static Form,
    u: &mut Unstructured,
) -> Result<Instruction> {
    let mut instruction = catalog.baseline(form);
    for immediate in form.immediates() {
        let value = immediate_value(immediate, u)?;
        let is_free = immediate.bits.get(&form.identifying) == 0 || immediate.bits.width() > 1;
        let is_wanted = chance(
            u,
            if immediate.support == wavediff_isa::Support::Optional {
                4
            } else if immediate.is_required || form.modifiers.is_empty() {
                224
            } else {
                64
            },
        )?;
        if is_wanted && is_free && immediate.violation(form.isa, value).is_none() {
            immediate.bits.set(&mut instruction.words, value);
        }
    }
    for (word, (template, identifying)) in
        instruction.words.iter_mut().zip(form.template.iter().zip(form.identifying))
    {
        *word = *word & !identifying | template & identifying;
    }
    for operand in form.operands.iter() {
        match &operand.kind {
            OperandKind::Value(value) if !matches!(value.coding, Coding::Implied(_)) => {
                set_value(&mut instruction, value, u)?;
            }
            OperandKind::Addresses(fields) => {
                for field in fields {
                    field.set(&mut instruction.words, u.arbitrary::<u8>()?.into());
                }
            }
            _ => {}
        }
    }
    let literal =
        if chance(u, 16)? { INTEGERS[below(u, INTEGERS.len())?] as u32 } else { u.arbitrary()? };
    instruction.set_literal(literal);
    if instruction.has_wide_literal() {
        instruction.words[2] = INTEGERS[below(u, INTEGERS.len())?] as u32;
    }
    Ok(instruction)
}

fn immediate_value(immediate: &Immediate, u: &mut Unstructured) -> Result<u32> {
    let max = immediate.bits.max();
    Ok(match immediate.notation {
        _ if max < 256 => u32::from(u.arbitrary::<u8>()?),
        Notation::DppControl { .. } => below(u, 0x170)? as u32,
        _ => u.arbitrary::<u32>()? >> (u.arbitrary::<u8>()? & 0x18),
    } & max)
}

fn set_value(instruction: &mut Instruction, value: &Value, u: &mut Unstructured) -> Result<()> {
    let isa = instruction.form.isa;
    let plain = instruction.selection(value);
    let [kind, number, flags] = u.arbitrary::<[u8; 3]>()?;
    let in_file = |kind: Kind| {
        let ((_, first, _), last) =
            (isa.selectors.file(kind)?, last_fit(isa, kind, plain.registers)?);
        let step = if plain.registers > 1 && (isa.has(Features::ALIGNED_VGPRS) || !kind.is_vector())
        {
            4
        } else {
            1
        };
        let limit =
            if value.half == Half::InNumber && kind == Kind::Vgpr { 128 } else { last - first + 1 };
        Some(first + u16::from(number) % limit / step * step)
    };
    let selector = match kind {
        0..128 => in_file(plain.kind),
        128..160 => in_file(Kind::Sgpr),
        160..168 => in_file(Kind::Ttmp),
        168..184 => in_file(Kind::Agpr),
        184..208 => Some(selector::ZERO + u16::from(number % 81)),
        208..220 => Some(selector::FIRST_FLOAT + u16::from(number % 9)),
        220..230 if isa.has(Features::LITERAL_64) && value.class.has(selector::LITERAL_64) => {
            Some(selector::LITERAL_64)
        }
        220..240 => Some(selector::LITERAL),
        _ => [106, 107, 124, 125, 126, 127, 235, 253].get(usize::from(number % 8)).copied(),
    };
    let fits = |&s: &u16| {
        value.class.has(s) && (plain.registers == 1 || s >= selector::ZERO || s % 2 == 0)
    };
    let is_high = isa.target.true16 && flags & 1 != 0;
    if let Some(selector) =
        selector.filter(fits).or_else(|| in_file(plain.kind)).filter(|_| plain.registers > 0)
    {
        value.set(&mut instruction.words, selector, is_high);
    }
    if value.support != wavediff_isa::Support::Optional || flags < 16 {
        for (shift, flag) in [1, 4, 3].into_iter().zip(Flag::ALL) {
            flag.field(value).set(&mut instruction.words, u32::from(flags >> shift & 7 == 7));
        }
    }
    Ok(())
}

/// A case of the lane. About one in forty is broken or respelled.
pub fn case(catalog: &'static Catalog, lane: McLane, u: &mut Unstructured) -> Result<Case> {
    let instruction = instruction(catalog, u)?;
    let is_broken = chance(u, 6)?;
    Ok(match lane {
        McLane::Asm => {
            let mut text = String::with_capacity(96);
            instruction.print(&mut text);
            let plain = Case::Text(text);
            if is_broken { edit_text(catalog, plain, u)? } else { plain }
        }
        McLane::Bytes if is_broken => Case::Bytes(damage(instruction, u)?),
        McLane::Bytes => Case::of_bytes(&instruction.bytes()),
    })
}

/// A mined case for the lane: as it is, with one edit, or with its edits on a like form. Nothing if
/// it is far from any instruction of this chip.
pub fn mutant(
    catalog: &'static Catalog,
    lane: McLane,
    mined: &Case,
    u: &mut Unstructured,
) -> Result<Option<Case>> {
    let legal = crate::corpus::legal_in(&[catalog.isa], mined);
    let case = match (lane, legal) {
        _ if lane == mined.lane() => mined.clone(),
        (McLane::Asm, Some(legal)) => Case::Text(legal.to_string()),
        (McLane::Bytes, Some(legal)) => Case::of_bytes(&legal.bytes()),
        (_, None) => return Ok(None),
    };
    let Some(draft) = Draft::of(catalog, &case) else {
        // llvm-mc takes fifty times as long over a mnemonic that it lacks.
        return Ok(chance(u, 16)?.then_some(case));
    };
    Ok(match (u.arbitrary::<u8>()? % 4, lane) {
        (0, _) => Some(case),
        (1, McLane::Asm) => Some(edit_text(catalog, case, u)?),
        (1, McLane::Bytes) => legal.map(|legal| damage(legal, u)).transpose()?.map(Case::Bytes),
        _ => {
            let is_like = |forms: &&Vec<&Form>| {
                (forms[0].encoding, forms[0].extension)
                    == (draft.form.encoding, draft.form.extension)
            };
            let like = catalog.groups.iter().find(is_like).map_or(&[][..], Vec::as_slice);
            let Some(form) = pick(u, like)?.filter(|form| !form.is_optional) else {
                return Ok(None);
            };
            pick(u, &draft.onto(catalog, form))?.map(Draft::case)
        }
    })
}

fn edit_text(catalog: &'static Catalog, case: Case, u: &mut Unstructured) -> Result<Case> {
    let Some(mut draft) = Draft::of(catalog, &case) else { return Ok(case) };
    let (form, frame) = (draft.form, draft.frame());
    let index = below(u, form.operands.len())?;
    let edits: Vec<Edit> = match u.arbitrary::<u8>()? % 8 {
        _ if form.operands.is_empty() => Vec::new(),
        0..4 => choices::operand_edits(&frame, index, McLane::Asm, Depth::Boundaries),
        4 => Flag::ALL.map(|flag| Edit::Flag(index, flag)).to_vec(),
        5 => choices::foreign_modifiers(form)
            .chain([Edit::Mnemonic(form.opcode.name.into())])
            .collect(),
        _ => pick(u, &form.modifiers)?.map_or(Vec::new(), |m| {
            choices::modifier_edits(&frame, m, McLane::Asm, Depth::Classes)
        }),
    };
    // Where two edits concern one part, the first wins.
    draft.edits.splice(..0, pick(u, &edits)?.cloned());
    Ok(draft.case())
}

fn damage(mut instruction: Instruction, u: &mut Unstructured) -> Result<Code> {
    let form = instruction.form;
    let field = match u.arbitrary::<u8>()? % 8 {
        0 => {
            let bytes = instruction.bytes();
            return Ok(bytes[..1 + below(u, bytes.len() - 1)?].iter().copied().collect());
        }
        1 | 2 => Field::new(below(u, 32 * usize::from(form.words))? as u32, 1),
        _ => form.fields[below(u, form.fields.len())?].1,
    };
    let flipped = field.get(&instruction.words) ^ (u.arbitrary::<u32>()? & field.max()).max(1);
    field.set(&mut instruction.words, flipped);
    // The change may have made another instruction, of another length.
    let mut code: Code = instruction.words.iter().flat_map(|word| word.to_le_bytes()).collect();
    code.truncate(
        form.isa.decode(&code).map_or(4 * usize::from(form.words), |decoded| decoded.size()),
    );
    Ok(code)
}
