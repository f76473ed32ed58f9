//! Finds where an operand's value is.

use wavediff_isa::selector::{self, Kind};
use wavediff_isa::{
    Element, Features, Instruction, Modifier, Name, Notation, Operand, OperandKind, Role, Value,
};

use crate::error::Fault;
use crate::memory::{PRIVATE_APERTURE, SHARED_APERTURE};
use crate::register::{Register, Slot, Storage, slot};
use crate::wave::Registers;

/// A value that is the same in every lane.
#[derive(Clone, Copy, Debug)]
pub enum Uniform {
    Register {
        slot: Slot,
        is_wide: bool,
    },
    Constant(u64),
    /// 1 if this lane mask is empty.
    IsZero(Slot),
}

impl Uniform {
    #[inline]
    pub fn read(self, registers: &Registers) -> u64 {
        match self {
            Uniform::Register { slot, is_wide } => registers.read(slot, is_wide),
            Uniform::Constant(value) => value,
            Uniform::IsZero(slot) => (registers.mask(slot) == 0).into(),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Place {
    Uniform(Uniform),
    /// The first of the operand's vector registers.
    Vector(usize),
}

impl Place {
    pub fn of(instruction: &Instruction, operand: &Operand) -> Result<Place, Fault> {
        let constant = match &operand.kind {
            OperandKind::Value(value) => return Place::of_value(instruction, value),
            OperandKind::Literal(format) => format.literal_value(instruction.literal()),
            OperandKind::Immediate(immediate) => immediate.bits.get(&instruction.words).into(),
            OperandKind::Off => 0,
            OperandKind::Addresses(_) => return Err(Fault::OPERANDS),
        };
        Ok(Place::Uniform(Uniform::Constant(constant)))
    }

    pub fn of_value(instruction: &Instruction, value: &Value) -> Result<Place, Fault> {
        let source = instruction.selection(value);
        let is_wide = source.registers > 1;
        let is_signed = value.data_type.element == Element::Signed && value.format.bits() == 64;
        Ok(Place::Uniform(match (source.kind, source.selector) {
            _ if source.registers == 0 => Uniform::Constant(0),
            // RDNA2 ISA 6.2.1, "Literal Expansion to 64 bits".
            (Kind::Literal, _) if is_signed => {
                Uniform::Constant(instruction.literal() as i32 as u64)
            }
            (Kind::Literal, _) => {
                Uniform::Constant(value.format.literal_value(instruction.literal()))
            }
            (Kind::InlineInteger | Kind::InlineFloat, selector) => {
                Uniform::Constant(value.format.inline_value(selector))
            }
            (Kind::Null, _) => Uniform::Register { slot: slot::ZERO, is_wide },
            (Kind::Aperture, selector) if is_wide => Uniform::Constant(aperture(selector)),
            (Kind::Status, selector::SCC) => Uniform::Register { slot: slot::SCC, is_wide: false },
            (Kind::Status, selector::VCCZ) => Uniform::IsZero(slot::VCC),
            (Kind::Status, selector::EXECZ) => Uniform::IsZero(slot::EXEC),
            (_, selector) => {
                let register = Register::selected(instruction.form.isa, selector);
                match register.ok_or(Fault::Unsupported("this special register"))?.storage() {
                    Storage::Scalar(slot) => Uniform::Register { slot, is_wide },
                    Storage::Vector(index) => return Ok(Place::Vector(index)),
                }
            }
        }))
    }

    /// The operand that starts this many registers further on.
    pub fn plus(self, registers: usize) -> Place {
        match self {
            Place::Vector(first) => Place::Vector(first + registers),
            Place::Uniform(Uniform::Register { slot, is_wide }) => {
                Place::Uniform(Uniform::Register { slot: slot + registers as Slot, is_wide })
            }
            other => other,
        }
    }

    pub fn word(self, registers: &Registers, lane: usize) -> u32 {
        match self {
            Place::Vector(index) => registers.lanes(index)[lane],
            Place::Uniform(uniform) => uniform.read(registers) as u32,
        }
    }

    /// A number of one or two registers.
    pub fn number(self, registers: &Registers, lane: usize, is_wide: bool) -> u64 {
        let high = if is_wide { self.plus(1).word(registers, lane) } else { 0 };
        u64::from(high) << 32 | u64::from(self.word(registers, lane))
    }

    pub fn set_word(self, registers: &mut Registers, lane: usize, value: u32) -> Result<(), Fault> {
        match self {
            Place::Vector(index) => registers.lanes_mut(index)[lane] = value,
            Place::Uniform(_) => registers.set_scalar(self.destination()?, value),
        }
        Ok(())
    }

    pub fn uniform(self) -> Result<Uniform, Fault> {
        if let Place::Uniform(uniform) = self { Ok(uniform) } else { Err(Fault::OPERANDS) }
    }

    pub fn vector(self) -> Result<usize, Fault> {
        if let Place::Vector(index) = self { Ok(index) } else { Err(Fault::OPERANDS) }
    }

    /// The first scalar register, for reading.
    pub fn slot(self) -> Result<Slot, Fault> {
        match self {
            Place::Uniform(Uniform::Register { slot, .. }) if slot != slot::SCC => Ok(slot),
            _ => Err(Fault::OPERANDS),
        }
    }

    /// The first scalar register, for writing.
    pub fn destination(self) -> Result<Slot, Fault> {
        self.slot().map(|slot| if slot >= slot::ZERO { slot::DISCARD } else { slot })
    }
}

/// The selectors run: shared base, shared limit, private base, private limit.
fn aperture(selector: u16) -> u64 {
    const SHARED_BASE: u16 = 235;
    let index = selector - SHARED_BASE;
    let base = if index < 2 { SHARED_APERTURE } else { PRIVATE_APERTURE };
    if index.is_multiple_of(2) { base } else { base | u64::from(u32::MAX) }
}

/// Reads operands and modifiers by name.
pub trait Operands {
    fn name(&self) -> &'static str;
    fn has(&self, features: Features) -> bool;
    fn place(&self, role: Role) -> Result<Place, Fault>;
    /// How many registers the operand takes. 0 if there is none.
    fn registers(&self, role: Role) -> usize;
    /// A modifier or immediate. 0 if there is none.
    fn number(&self, name: impl Into<Name>) -> u32;
    /// As `number`, and negative where the field has a sign.
    fn signed_number(&self, name: impl Into<Name>) -> i64;

    fn flag(&self, name: Modifier) -> bool {
        self.number(name) != 0
    }
}

impl Operands for Instruction {
    fn name(&self) -> &'static str {
        self.form.opcode.name
    }

    fn has(&self, features: Features) -> bool {
        self.form.isa.has(features)
    }

    fn place(&self, role: Role) -> Result<Place, Fault> {
        Place::of(self, self.form.operand(role).ok_or(Fault::OPERANDS)?)
    }

    fn registers(&self, role: Role) -> usize {
        self.operand(role).map_or(0, |selection| selection.registers.into())
    }

    fn number(&self, name: impl Into<Name>) -> u32 {
        self.immediate(name).unwrap_or(0)
    }

    fn signed_number(&self, name: impl Into<Name>) -> i64 {
        self.form.immediate(name).map_or(0, |immediate| {
            let raw = immediate.bits.get(&self.words).into();
            let is_signed =
                *immediate.range.start() < 0 || matches!(immediate.notation, Notation::Label);
            if is_signed { sign_extend(raw, immediate.bits.width()) } else { raw as i64 }
        })
    }
}

/// The low `bits` bits, 0 to 64 of them, as a signed number.
#[inline]
pub fn sign_extend(value: u64, bits: u32) -> i64 {
    (value as i64).unbounded_shl(64 - bits) >> (64 - bits).min(63)
}

/// A mask of the low `bits` bits.
#[inline]
pub fn ones(bits: u32) -> u64 {
    !u64::MAX.unbounded_shl(bits)
}
