//! Turns an instruction's operands and modifiers into passes.

use wavediff_isa::constant::Format;
use wavediff_isa::selector::Kind;
use wavediff_isa::{Element, Encoding, Extension, Instruction, Operand, OperandKind, Value};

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

const UNDEFINED_MODIFIER: Fault = Fault::Unsupported("a modifier that no manual defines here");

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
        can_be_indexed: matches!(instruction.generation(), 8 | 9),
    };
    Ok(Box::new(move |wave| execute(&operation, wave)))
}

/// One opcode of an instruction. VOPD has two.
struct Lowering<'a> {
    instruction: &'a Instruction,
    name: &'static str,
    operands: &'a [Operand],
}

impl Lowering<'_> {
    fn passes(&self) -> Result<Vec<Pass>, Fault> {
        Ok(match self.name {
            name if name.contains("wmma") || name.contains("swmmac") => {
                return Err(Fault::Unsupported("matrices"));
            }
            name if name.starts_with("interp") => return Err(Fault::Unsupported("interpolation")),
            name if name.starts_with("pk_") => vec![self.packed(false)?, self.packed(true)?],
            name if name.starts_with("swap") => self.swap()?,
            name if name.contains("_mix") => vec![self.mixed()?],
            "cvt_pkrtz_f16_f32" | "cvt_pk_rtz_f16_f32" => self.each_half("cvt_rtz_f16_f32")?,
            "cvt_pk_f16_f32" => self.each_half("cvt_f16_f32")?,
            "cvt_pk_bf16_f32" => self.each_half("cvt_bf16_f32")?,
            "pack_b32_f16" => self.each_half("pack_f16")?,
            "mqsad_u32_u8" => (0..4).map(|i| self.quarter_sad(i)).collect::<Result<_, _>>()?,
            "cvt_hi_f32_f16" => {
                let mut pass = self.pass("cvt_f32_f16")?;
                pass.sources[0].part = Part::half(true);
                vec![pass]
            }
            "cvt_pk_f32_fp8" => self.widen_bytes("cvt_f32_fp8")?,
            "cvt_pk_f32_bf8" => self.widen_bytes("cvt_f32_bf8")?,
            "cvt_pk_fp8_f32" | "cvt_pk_bf8_f32" => {
                let mut pass = self.pass(self.name)?;
                pass.destination.field = Field::half(self.op_sel(Indexable::DESTINATION));
                vec![pass]
            }
            "cvt_f32_fp8" | "cvt_f32_bf8" if !self.is_sdwa() => {
                let mut pass = self.pass(self.name)?;
                pass.sources[0].part = Part::byte(self.instruction.number("byte_sel"));
                vec![pass]
            }
            name if name.starts_with("dot") => vec![self.dot()?],
            name => vec![self.pass(name)?],
        })
    }

    fn result(&self) -> Option<(&Operand, &Value)> {
        let operand = self.operands.first().filter(|operand| operand.role.contains("dst"))?;
        Some((operand, operand.value()?))
    }

    fn sources(&self) -> impl Iterator<Item = &Operand> {
        self.operands.iter().filter(|operand| !operand.role.contains("dst"))
    }

    fn carry(&self) -> Option<&Operand> {
        self.operands.iter().skip(1).find(|operand| operand.role == "sdst")
    }

    /// Whether the destination is also the last source.
    fn accumulates(&self) -> bool {
        let mut words = self.name.split('_');
        words.any(|word| matches!(word, "mac" | "fmac" | "pkaccum"))
            || self.name.starts_with("dot") && self.sources().count() == 2
    }

    /// One bit of a list such as `op_sel:[0,1]`.
    fn listed(&self, modifier: &str, position: usize) -> bool {
        self.instruction.number(modifier) >> position & 1 != 0
    }

    fn is_sdwa(&self) -> bool {
        self.instruction.form.extension == Some(Extension::Sdwa)
    }

    /// The pass that runs the kernel `name` on the operands as they are written.
    fn pass(&self, name: &str) -> Result<Pass, Fault> {
        let instruction = self.instruction;
        let variant = Variant {
            saturates: instruction.flag("clamp"),
            has_carry_out: self.carry().is_some(),
            table: instruction.number("bitop3"),
            signed_sources: instruction.number("neg_lo"),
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
        if self.is_sdwa() {
            let select =
                ["src0_sel", "src1_sel"].get(position).and_then(|n| self.instruction.setting(n));
            let (shift, bits) = sdwa_field(select);
            source.part = Part::Field { shift, bits, is_signed: value.sext.is_set(words) };
        } else if self.has_undefined_modifier(value, position) {
            return Err(UNDEFINED_MODIFIER);
        } else if self.is_high_half(value, position)? {
            source.part = Part::half(true);
            match self.instruction.source(value).kind {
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
    fn op_sel(&self, position: usize) -> bool {
        let Instruction { form, words, .. } = self.instruction;
        form.encoding == Encoding::Vop3 && form.field("op_sel").bit(position as u32).is_set(words)
    }

    fn is_high_half(&self, value: &Value, position: usize) -> Result<bool, Fault> {
        let form = self.instruction.form;
        let is_listed = form.field("op_sel").bit(position as u32).is_set(&form.used);
        match self.op_sel(position) {
            false => Ok(self.instruction.source(value).is_high_half),
            true if is_listed && value.data_type.bits() == 16 => Ok(true),
            // The conversions of 8-bit floats read the field in their own ways.
            true if is_listed && self.name.contains('8') && self.name.starts_with("cvt") => {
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
            writes_exec: self.name.starts_with("cmpx") || self.name.starts_with("cmpsx"),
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
        let ignores_clamp = self.name.starts_with("dot") && instruction.generation() >= 11;
        destination.float = (value.data_type.element == Element::Float).then_some(FloatResult {
            bits,
            denormals,
            omod: if value.data_type.count == 1 { instruction.number("omod") } else { 0 },
            clamps: instruction.flag("clamp") && !ignores_clamp,
            is_gfx12: instruction.generation() >= 12,
        });
        let is_high_half = self.is_high_half(value, Indexable::DESTINATION)?;
        if self.is_sdwa() {
            let (shift, bits) = sdwa_field(instruction.setting("dst_sel"));
            let rest = match instruction.number("dst_unused") {
                0 => Rest::Zeroed,
                1 => Rest::SignExtended,
                _ => Rest::Preserved,
            };
            destination.field = Field { shift, bits, rest };
        } else if value.data_type.bits() == 16 {
            // Before GFX10, only the opcodes that can pick a half leave the other one alone.
            let preserves =
                instruction.generation() >= 10 || instruction.setting("op_sel").is_some();
            let rest = if preserves { Rest::Preserved } else { Rest::Zeroed };
            destination.field = Field { rest, ..Field::half(is_high_half) };
        }
        Ok(destination)
    }

    /// One half of a packed operation, on 16-bit or 32-bit elements.
    fn packed(&self, is_high: bool) -> Result<Pass, Fault> {
        let name = &self.name["pk_".len()..];
        let bits = if name.ends_with("32") { 32 } else { 16 };
        let mut pass = self.pass(name)?;
        let is_float = pass.destination.float.is_some();
        let (select, negate) = if is_high { ("op_sel_hi", "neg_hi") } else { ("op_sel", "neg_lo") };
        let has_selects = self.instruction.setting(select).is_some();
        if self.is_sdwa() || !is_float && self.instruction.flag(negate) {
            return Err(UNDEFINED_MODIFIER);
        }
        for (position, source) in pass.sources.iter_mut().enumerate() {
            let takes_high = match name {
                "mov_b32" => self.listed("op_sel", position),
                _ if has_selects => self.listed(select, position),
                _ => is_high,
            };
            match bits {
                16 => source.part = Part::half(takes_high),
                _ => *source = word_of(*source, takes_high.into()),
            }
            source.flipped ^= u32::from(self.listed(negate, position)) << (bits - 1);
            source.float = is_float.then_some((bits, Denormals::ByMode));
        }
        if name == "mov_b32" && is_high {
            pass.sources.reverse();
        }
        match bits {
            16 => pass.destination.field = Field::half(is_high),
            _ => write_word(&mut pass.destination, is_high.into()),
        }
        Ok(pass)
    }

    /// Converts each of two sources to one half of the destination.
    fn each_half(&self, name: &str) -> Result<Vec<Pass>, Fault> {
        let half = |is_high: bool| {
            let mut pass = self.pass(name)?;
            pass.sources.remove(usize::from(!is_high));
            let destination = &mut pass.destination;
            if self.is_sdwa() && destination.field.bits != 32 {
                return Err(UNDEFINED_MODIFIER);
            }
            destination.field = Field::half(is_high);
            destination.float =
                destination.float.map(|float| FloatResult { bits: 16, omod: 0, ..float });
            Ok(pass)
        };
        Ok(vec![half(false)?, half(true)?])
    }

    /// Converts the two bytes of one half of the source to a register each.
    fn widen_bytes(&self, name: &str) -> Result<Vec<Pass>, Fault> {
        let word = |index: u32| {
            let mut pass = self.pass(name)?;
            let source = &mut pass.sources[0];
            let is_high = self.op_sel(0) || matches!(source.part, Part::Field { shift: 16, .. });
            source.part = Part::byte(2 * u32::from(is_high) + index);
            write_word(&mut pass.destination, index as usize);
            Ok(pass)
        };
        Ok(vec![word(0)?, word(1)?])
    }

    fn swap(&self) -> Result<Vec<Pass>, Fault> {
        let (forth, mut back) = (self.pass(self.name)?, self.pass(self.name)?);
        let (Origin::Vector(source), Target::Vector(target)) =
            (forth.sources[0].origin, forth.destination.target)
        else {
            return Err(Fault::OPERANDS);
        };
        back.sources[0].origin = Origin::Vector(target);
        back.destination.target = Target::Vector(source);
        if forth.destination.field.bits == 16 {
            back.sources[0].part = Part::half(forth.destination.field.shift != 0);
            back.destination.field = Field::half(!matches!(forth.sources[0].part, Part::Whole));
        }
        Ok(vec![forth, back])
    }

    /// A multiply-add in f32, of sources that `op_sel_hi` marks as f16 or f32.
    fn mixed(&self) -> Result<Pass, Fault> {
        let is_half_result = self.name.ends_with("f16");
        let mut pass = self.pass(match (self.name.starts_with("fma"), is_half_result) {
            (true, false) => "fma_f32",
            (true, true) => "fma_f16_f32",
            (false, false) => "mad_f32",
            (false, true) => "mad_f16_f32",
        })?;
        for (position, (source, operand)) in pass.sources.iter_mut().zip(self.sources()).enumerate()
        {
            let is_half = self.listed("op_sel_hi", position);
            let value = operand.value().ok_or(Fault::OPERANDS)?;
            let format = if is_half { Format::PackedHalf } else { Format::Word };
            let place = Place::of_value(self.instruction, &Value { format, ..value.clone() })?;
            source.origin = origin(place, position);
            if is_half {
                source.part =
                    Part::WidenedHalf { shift: 16 * u32::from(self.listed("op_sel", position)) };
            }
            source.cleared = u32::from(source.cleared != 0) << 31;
            source.flipped = u32::from(source.flipped != 0) << 31;
            source.float = Some((32, source.float.map_or(Denormals::ByMode, |(_, rule)| rule)));
        }
        if is_half_result {
            pass.destination.field = Field::half(self.name.contains("mixhi"));
        }
        Ok(pass)
    }

    fn dot(&self) -> Result<Pass, Fault> {
        let mut pass = self.pass(self.name)?;
        let instruction = self.instruction;
        let is_float = self.name.ends_with("f16");
        let has_halves = self.name.starts_with("dot2");
        // Generations differ on what the high half of an inline constant is, even between opcodes.
        let mut factors = self.sources().take(2).filter_map(Operand::value);
        if has_halves && factors.any(|value| is_nonzero_inline(instruction, value)) {
            return Err(Fault::Unsupported("inline constants as factors of a 16-bit dot product"));
        }
        if instruction.form.encoding != Encoding::Vop3p {
            return Ok(pass);
        }
        let [low, negated_low, negated_high] =
            ["op_sel", "neg_lo", "neg_hi"].map(|name| instruction.number(name));
        let high = instruction.setting("op_sel_hi").unwrap_or(7);
        let allowed_negations = if is_float { 7 } else { 3 * u32::from(self.name.contains("_iu")) };
        let is_defined = (has_halves || low == 0 && high & 3 == 3)
            && low & 4 == 0
            && negated_low & !allowed_negations == 0
            && negated_high & !(if is_float { 3 | negated_low } else { 0 }) == 0;
        if !is_defined {
            return Err(UNDEFINED_MODIFIER);
        }
        for (position, source) in pass.sources.iter_mut().enumerate() {
            let bit = |list: u32| list >> position & 1;
            if position < 2 && has_halves {
                source.part = Part::Halves([16 * bit(low), 16 * bit(high)]);
                source.flipped = bit(negated_low) << 15 | bit(negated_high) << 31;
            } else if is_float {
                source.flipped = bit(negated_low) << 31;
            }
        }
        Ok(pass)
    }

    /// One of the four sums of `v_mqsad_u32_u8`.
    fn quarter_sad(&self, index: usize) -> Result<Pass, Fault> {
        let mut pass = self.pass("msad_u8")?;
        pass.sources[0].part = Part::Window { shift: 8 * index as u32 };
        pass.sources[2] = word_of(pass.sources[2], index);
        write_word(&mut pass.destination, index);
        Ok(pass)
    }
}

fn origin(place: Place, position: usize) -> Origin {
    match place {
        Place::Vector(first) => Origin::Vector(Indexable { first, position }),
        Place::Uniform(uniform) => Origin::Uniform(uniform),
    }
}

fn constant(value: u64) -> Origin {
    Origin::Uniform(Uniform::Constant(value))
}

fn is_nonzero_inline(instruction: &Instruction, value: &Value) -> bool {
    let source = instruction.source(value);
    matches!(source.kind, Kind::InlineInteger | Kind::InlineFloat)
        && source.selector != wavediff_isa::selector::ZERO
}

/// The shift and size of `BYTE_0` to `BYTE_3`, `WORD_0`, `WORD_1` and `DWORD`.
fn sdwa_field(select: Option<u32>) -> (u32, u32) {
    match select {
        Some(byte @ 0..4) => (8 * byte, 8),
        Some(word @ 4..6) => (16 * (word - 4), 16),
        _ => (0, 32),
    }
}

/// One word of a source that takes several.
fn word_of(source: Source, index: usize) -> Source {
    let origin = match source.origin {
        Origin::Vector(register) => {
            Origin::Vector(Indexable { first: register.first + index, ..register })
        }
        Origin::Uniform(Uniform::Register { slot, .. }) => {
            Origin::Uniform(Uniform::Register { slot: slot + index as u8, is_wide: false })
        }
        Origin::Uniform(Uniform::Constant(value)) => {
            constant(value.unbounded_shr(32 * index as u32))
        }
        _ if index > 0 => constant(0),
        origin => origin,
    };
    Source { origin, is_wide: false, ..source }
}

fn write_word(destination: &mut Destination, index: usize) {
    destination.is_wide = false;
    if let Target::Vector(register) = &mut destination.target {
        register.first += index;
    }
}
