//! Builds packed, mixed and other compound opcodes from passes of the ordinary kernels.

use wavediff_isa::constant::Format;
use wavediff_isa::selector::{self, Kind};
use wavediff_isa::{Encoding, Instruction, Modifier, Operand, Support, Value};

use super::destination::{Destination, Field, FloatResult, Target};
use super::lower::{Lowering, UNDEFINED_MODIFIER, constant, origin};
use super::semantics::Denormals;
use super::source::{Origin, Part, Source};
use super::{Indexable, Pass};
use crate::error::Fault;
use crate::operand::{Operands, Place, Uniform};

impl Lowering<'_> {
    pub fn passes(&self) -> Result<Vec<Pass>, Fault> {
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
                pass.sources[0].part = Part::byte(self.instruction.number(Modifier::ByteSel));
                vec![pass]
            }
            name if name.starts_with("dot") => vec![self.dot()?],
            name => vec![self.pass(name)?],
        })
    }

    /// One half of a packed operation, on 16-bit or 32-bit elements.
    fn packed(&self, is_high: bool) -> Result<Pass, Fault> {
        let name = &self.name["pk_".len()..];
        let bits = if name.ends_with("32") { 32 } else { 16 };
        let mut pass = self.pass(name)?;
        let is_float = pass.destination.float.is_some();
        let (select, negate) = if is_high {
            (Modifier::OpSelHi, Modifier::NegHi)
        } else {
            (Modifier::OpSel, Modifier::NegLo)
        };
        let has_selects = self.instruction.modifier(select).is_some();
        if self.is_sdwa() || !is_float && self.instruction.flag(negate) {
            return Err(UNDEFINED_MODIFIER);
        }
        for (position, source) in pass.sources.iter_mut().enumerate() {
            let takes_high = match name {
                "mov_b32" => self.listed(Modifier::OpSel, position),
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
        let word = |index: u32| -> Result<Pass, Fault> {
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
            let is_half = self.listed(Modifier::OpSelHi, position);
            let value = operand.value().ok_or(Fault::OPERANDS)?;
            let format = if is_half { Format::PackedHalf } else { Format::Word };
            let place = Place::of_value(self.instruction, &Value { format, ..value.clone() })?;
            source.origin = origin(place, position);
            if is_half {
                source.part = Part::WidenedHalf {
                    shift: 16 * u32::from(self.listed(Modifier::OpSel, position)),
                };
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
        let [low, negated_low, negated_high] = [Modifier::OpSel, Modifier::NegLo, Modifier::NegHi]
            .map(|name| instruction.number(name));
        let high = instruction.immediate(Modifier::OpSelHi).unwrap_or(7);
        let allowed_negations = if is_float { 7 } else { 3 * u32::from(self.name.contains("_iu")) };
        // Where the manual lists OPSEL for bytes and nibbles, it moves halves of the two factors, and
        // a gfx1200 ignores it on the third source.
        let op_sel = instruction.form.modifier(Modifier::OpSel);
        let moves_halves =
            !has_halves && op_sel.is_some_and(|own| matches!(own.support, Support::Documented(_)));
        let is_defined = (moves_halves
            || (has_halves || low == 0 && high & 3 == 3) && low & 4 == 0)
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
            } else if position < 2 && moves_halves && (bit(low), bit(high)) != (0, 1) {
                source.part = Part::Halves([16 * bit(low), 16 * bit(high)]);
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

fn is_nonzero_inline(instruction: &Instruction, value: &Value) -> bool {
    let source = instruction.selection(value);
    matches!(source.kind, Kind::InlineInteger | Kind::InlineFloat)
        && source.selector != selector::ZERO
}

/// One word of a source that takes several.
fn word_of(source: Source, index: usize) -> Source {
    let origin = match source.origin {
        Origin::Vector(register) => {
            Origin::Vector(Indexable { first: register.first + index, ..register })
        }
        Origin::Uniform(Uniform::Register { slot, is_wide: true }) => {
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
