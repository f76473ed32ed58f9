//! Turns an instruction's operands and modifiers into a pass.

use wavediff_isa::constant::Format;
use wavediff_isa::selector::Kind;
use wavediff_isa::{
    Element, Encoding, Extension, Features, Instruction, Modifier, Operand, OperandKind, Role, Tag,
    Value,
};

use super::destination::{Destination, Field, FloatResult, Rest, Target};
use super::integer::Variant;
use super::lanes::{self, Shuffle};
use super::semantics::{Denormals, Semantics};
use super::source::{Origin, Part, Source};
use super::{Indexable, Operation, Pass, execute};
use crate::control::Relative;
use crate::error::Fault;
use crate::operand::{Operands, Place, Uniform};
use crate::program::Lowered;
use crate::register::slot;

pub const UNDEFINED_MODIFIER: Fault = Fault::Unsupported("a modifier that no manual defines here");

pub fn lower(instruction: &Instruction) -> Lowered {
    let form = instruction.form;
    if form.opcode.name.contains("lane") {
        return lanes::lower(instruction);
    }
    let (first, second) = form.operands.split_at(form.partner.map_or(0, |(_, index)| index));
    let opcodes = match form.partner {
        Some((partner, _)) => vec![(form.opcode.name, first), (partner.name, second)],
        None => vec![(form.opcode.name, second)],
    };
    let mut passes = Vec::new();
    for (name, operands) in opcodes {
        let name = ["dual_", "s_"].iter().fold(&name[2..], |name, p| name.trim_start_matches(p));
        passes.extend(Lowering { instruction, name, operands }.passes()?);
    }
    let operation = Operation {
        passes,
        shuffle: Shuffle::of(instruction),
        relative: Relative::of(form.opcode.name),
        can_be_indexed: instruction.has(Features::VGPR_INDEX_MODE),
    };
    Ok(Box::new(move |wave| execute(&operation, wave)))
}

/// One opcode of an instruction. VOPD has two.
pub struct Lowering<'a> {
    pub instruction: &'a Instruction,
    pub name: &'static str,
    operands: &'a [Operand],
}

impl Lowering<'_> {
    fn result(&self) -> Option<(&Operand, &Value)> {
        let operand = self.operands.first().filter(|operand| operand.role.is_destination())?;
        Some((operand, operand.value()?))
    }

    pub fn sources(&self) -> impl Iterator<Item = &Operand> {
        self.operands.iter().filter(|operand| !operand.role.is_destination())
    }

    fn carry(&self) -> Option<&Operand> {
        self.operands.iter().skip(1).find(|operand| operand.role == Role::Sdst)
    }

    /// Whether the destination is also the last source.
    fn accumulates(&self) -> bool {
        let mut words = self.name.split('_');
        words.any(|word| matches!(word, "mac" | "fmac" | "pkaccum"))
            || self.name.starts_with("dot") && self.sources().count() == 2
    }

    /// One bit of a list such as `op_sel:[0,1]`.
    pub fn listed(&self, modifier: Modifier, position: usize) -> bool {
        self.instruction.number(modifier) >> position & 1 != 0
    }

    pub fn is_sdwa(&self) -> bool {
        self.instruction.form.extension == Some(Extension::Sdwa)
    }

    /// The pass that runs the kernel `name` on the operands as they are written.
    pub fn pass(&self, name: &str) -> Result<Pass, Fault> {
        let instruction = self.instruction;
        // Integer results saturate only from GFX8 on.
        if !instruction.has(Features::INTEGER_CLAMP)
            && instruction.flag(Modifier::Clamp)
            && !name.contains("_f")
        {
            return Err(UNDEFINED_MODIFIER);
        }
        let variant = Variant {
            saturates: instruction.flag(Modifier::Clamp),
            has_carry_out: self.carry().is_some(),
            table: instruction.number(Modifier::Bitop3),
            signed_sources: instruction.number(Modifier::NegLo),
        };
        let semantics = Semantics::of(name, instruction.form.isa.target.chip, variant);
        let Semantics { kernel, inputs, results } = semantics.ok_or(Fault::OPCODE)?;
        let sources = self.sources().enumerate().map(|(i, source)| self.source(source, i, inputs));
        let mut sources = sources.collect::<Result<Vec<_>, _>>()?;
        if let Some((operand, _)) = self.result().filter(|_| self.accumulates()) {
            sources.push(self.source(operand, Indexable::DESTINATION, inputs)?);
        }
        if name.starts_with("mbcnt") {
            sources.push(Source::plain(Origin::LaneNumber));
        } else if name.starts_with("div_fmas") || name == "cndmask_b32" && sources.len() == 2 {
            let vcc = Uniform::Register { slot: slot::VCC, is_wide: true };
            sources.push(Source::plain(Origin::Mask(vcc)));
        }
        Ok(Pass { sources, kernel, destination: self.destination(results)? })
    }

    fn source(
        &self,
        operand: &Operand,
        position: usize,
        denormals: Denormals,
    ) -> Result<Source, Fault> {
        let place = Place::of(self.instruction, operand)?;
        let origin = origin(place, position);
        let value = match &operand.kind {
            OperandKind::Value(value) => value,
            OperandKind::Literal(format) => {
                return Ok(Source {
                    float: Some((format.bits(), denormals)),
                    ..Source::plain(origin)
                });
            }
            _ => return Err(Fault::OPERANDS),
        };
        let data_type = value.data_type;
        if data_type.is_mask() {
            return Ok(Source::plain(Origin::Mask(place.uniform()?)));
        }
        let words = &self.instruction.words;
        let bits = u32::from(data_type.element_bits);
        let is_float = data_type.element == Element::Float && data_type.count == 1;
        let signs = match data_type.count {
            2 if bits == 16 => 0x8000_8000,
            _ => 1 << (bits.min(32) - 1),
        };
        let mut source = Source {
            origin,
            is_wide: data_type.registers() > 1,
            part: Part::Whole,
            cleared: if value.abs.is_set(words) { signs } else { 0 },
            flipped: if value.neg.is_set(words) { signs } else { 0 },
            float: is_float.then_some((bits, denormals)),
        };
        // This exponent is an integer, but takes inline constants as an f16 (Vega ISA, V_LDEXP_F16).
        let written = self.instruction.selection(value);
        if self.name.ends_with("ldexp_f16") && written.kind == Kind::InlineFloat {
            source.origin = constant(Format::Half.inline_value(written.selector));
        }
        if self.is_sdwa() {
            let select = [Modifier::Src0Sel, Modifier::Src1Sel]
                .get(position)
                .and_then(|&n| self.instruction.modifier(n));
            let (shift, bits) = sdwa_field(select);
            source.part = Part::Field { shift, bits, is_signed: value.sext.is_set(words) };
        } else if self.has_undefined_modifier(value, position) {
            return Err(UNDEFINED_MODIFIER);
        } else if self.is_high_half(value, position)? {
            source.part = Part::half(true);
            match self.instruction.selection(value).kind {
                Kind::Literal => source.origin = constant(self.instruction.literal().into()),
                Kind::InlineInteger | Kind::InlineFloat => return Err(UNDEFINED_MODIFIER),
                _ => {}
            }
        }
        Ok(source)
    }

    /// NEG and ABS are undefined on integers (RDNA3 ISA 7.2.2.1), which is not the same as ignored.
    fn has_undefined_modifier(&self, value: &Value, position: usize) -> bool {
        let Instruction { form, words, .. } = self.instruction;
        let is_stray = |name| {
            let bit = form.field(name).bit(position as u32);
            bit.is_set(words) && !bit.is_set(&form.used)
        };
        value.sext.is_set(words)
            || form.encoding == Encoding::Vop3 && ["neg", "abs"].into_iter().any(is_stray)
    }

    /// A bit of VOP3's OP_SEL field, whether or not the form has a modifier for it.
    pub fn op_sel(&self, position: usize) -> bool {
        let Instruction { form, words, .. } = self.instruction;
        form.encoding == Encoding::Vop3 && form.field("op_sel").bit(position as u32).is_set(words)
    }

    fn is_high_half(&self, value: &Value, position: usize) -> Result<bool, Fault> {
        let form = self.instruction.form;
        let is_listed = form.field("op_sel").bit(position as u32).is_set(&form.used);
        match self.op_sel(position) {
            false => Ok(self.instruction.selection(value).is_high_half),
            true if is_listed && value.data_type.bits() == 16 => Ok(true),
            // The conversions of 8-bit floats read the field in their own ways.
            true if is_listed && (self.name.contains("fp8") || self.name.contains("bf8")) => {
                Ok(false)
            }
            true => Err(UNDEFINED_MODIFIER),
        }
    }

    fn destination(&self, denormals: Denormals) -> Result<Destination, Fault> {
        let instruction = self.instruction;
        let slot_of = |operand| Place::of(instruction, operand)?.destination();
        let mut destination = Destination {
            target: Target::None,
            is_wide: false,
            field: Field::WORD,
            float: None,
            flags: self.carry().map(slot_of).transpose()?,
            writes_exec: self.instruction.form.has(Tag::WritesExec),
        };
        if self.name.starts_with("cmp") {
            destination.flags = Some(match self.result() {
                _ if instruction.form.encoding == Encoding::Sopc => slot::SCC,
                Some((operand, _)) => slot_of(operand)?,
                None => slot::DISCARD,
            });
            return Ok(destination);
        }
        let (operand, value) = self.result().ok_or(Fault::OPERANDS)?;
        let bits = u32::from(value.data_type.element_bits);
        destination.is_wide = value.data_type.registers() > 1;
        destination.target = match Place::of(instruction, operand)? {
            Place::Vector(first) => {
                Target::Vector(Indexable { first, position: Indexable::DESTINATION })
            }
            place => Target::Scalar(place.destination()?),
        };
        // The clamp bit does nothing on a float dot product (RDNA3 ISA 7.2.3.1).
        let ignores_clamp =
            instruction.form.has(Tag::Dot) && instruction.has(Features::DOT_IGNORES_CLAMP);
        destination.float = (value.data_type.element == Element::Float).then_some(FloatResult {
            bits,
            denormals,
            omod: if value.data_type.count == 1 { instruction.number(Modifier::Omod) } else { 0 },
            clamps: instruction.flag(Modifier::Clamp) && !ignores_clamp,
            lacks_ieee_mode: !instruction.has(Features::IEEE_MODE),
        });
        let is_high_half = self.is_high_half(value, Indexable::DESTINATION)?;
        if self.is_sdwa() {
            let (shift, bits) = sdwa_field(instruction.immediate(Modifier::DstSel));
            let rest = match instruction.number(Modifier::DstUnused) {
                0 => Rest::Zeroed,
                1 => Rest::SignExtended,
                _ => Rest::Preserved,
            };
            destination.field = Field { shift, bits, rest };
        } else if value.data_type.bits() == 16 {
            // Before GFX10, only the opcodes that can pick a half leave the other one alone.
            let preserves = instruction.has(Features::PRESERVED_HALVES)
                || instruction.immediate(Modifier::OpSel).is_some();
            let rest = if preserves { Rest::Preserved } else { Rest::Zeroed };
            destination.field = Field { rest, ..Field::half(is_high_half) };
        }
        Ok(destination)
    }
}

pub fn origin(place: Place, position: usize) -> Origin {
    match place {
        Place::Vector(first) => Origin::Vector(Indexable { first, position }),
        Place::Uniform(uniform) => Origin::Uniform(uniform),
    }
}

pub fn constant(value: u64) -> Origin {
    Origin::Uniform(Uniform::Constant(value))
}

/// The shift and size of `BYTE_0` to `BYTE_3`, `WORD_0`, `WORD_1` and `DWORD`.
fn sdwa_field(select: Option<u32>) -> (u32, u32) {
    match select {
        Some(byte @ 0..4) => (8 * byte, 8),
        Some(word @ 4..6) => (16 * (word - 4), 16),
        _ => (0, 32),
    }
}
