//! What an instruction does besides computing: the registers and memory that it touches, the unit
//! that runs it, the wait counters that it moves, and where control goes next.
//!
//! The facts are the tags of AMD's data and of `tables/effects.txt`. They are turned into a [`Plan`]
//! once for each form, so that an instruction only has to read its own fields.

mod counters;
mod plan;

use arrayvec::ArrayVec;

use crate::form::{Access, OperandKind, Value};
use crate::instruction::Instruction;
use crate::names::Role;
use crate::selector::{self, Kind};
pub use counters::{Counter, Counters};
pub(crate) use plan::Plan;
use plan::{Explicit, PartRule};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unit {
    Salu,
    /// Branches, waits, barriers and the rest of SOPP, which no ALU runs.
    Control,
    Message,
    Smem,
    /// Vector arithmetic, other than the next two.
    Valu,
    Transcendental,
    Matrix,
    /// Buffer and image instructions.
    Vmem,
    /// Flat, global and scratch instructions.
    Flat,
    Lds,
    Gds,
    /// The parameter and direct loads of LDSDIR.
    LdsDirect,
    Export,
}

impl Unit {
    pub fn is_vector_alu(self) -> bool {
        matches!(self, Unit::Valu | Unit::Transcendental | Unit::Matrix)
    }

    pub fn is_vector_memory(self) -> bool {
        matches!(self, Unit::Vmem | Unit::Flat)
    }
}

/// How an instruction addresses memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Space {
    /// Also scalar memory without a descriptor.
    Global,
    Scratch,
    /// Global, scratch or LDS, lane by lane.
    Flat,
    Buffer,
    Image,
    Lds,
    Gds,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MemoryOperation {
    Load,
    Store,
    Atomic,
    Invalidate,
    WriteBack,
    WriteBackInvalidate,
    Prefetch,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Memory {
    pub space: Space,
    pub operation: MemoryOperation,
    /// Whether the data goes to LDS, or comes from there, in place of registers.
    pub uses_lds: bool,
}

/// Where control goes. An offset is in bytes from the start of the instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Flow {
    Next,
    Jump(i32),
    /// To the offset, or on.
    Branch(i32),
    /// To the offset or to an address in registers, and back.
    Call(Option<i32>),
    /// To an address in registers, as a return does.
    IndirectJump,
    /// To an address in registers, or on.
    IndirectBranch,
    /// To the trap handler, which may return.
    Trap,
    End,
}

/// What a register is to an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Usage {
    Data,
    /// An address, index or offset in memory.
    Address,
    /// A buffer, image or sampler descriptor.
    Descriptor,
    /// One bit for each lane: a carry, a condition or the result of a comparison.
    LaneMask,
    LaneSelect,
    /// EXEC, as the lanes that a vector instruction runs on.
    ActiveLanes,
    /// VCC or EXEC, read as `src_vccz` or `src_execz`.
    ZeroFlag,
    /// M0, as what is added to a register number. Which register that gives is not known.
    RegisterIndex,
    /// M0, as the address of `src_lds_direct`.
    LdsDirect,
    /// M0, SCC, MODE or FLAT_SCRATCH where no operand names it, and EXEC in a scalar instruction.
    Implicit,
}

/// The part of a vector register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Part {
    Whole,
    Low,
    High,
}

/// A run of registers that an instruction reads or writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RegisterAccess {
    /// A [`selector`], below [`selector::EFFECTS_END`].
    pub first: u16,
    /// Before GFX10 an image address has no encoded size, and this is its least.
    pub count: u8,
    pub part: Part,
    pub access: Access,
    pub usage: Usage,
    /// `None` for a register that no operand names.
    pub role: Option<Role>,
}

impl RegisterAccess {
    pub fn is_read(&self) -> bool {
        self.access != Access::Write
    }

    pub fn is_written(&self) -> bool {
        self.access != Access::Read
    }

    pub fn selectors(&self) -> std::ops::Range<u16> {
        self.first..self.first + u16::from(self.count)
    }

    fn implicit(first: u16, count: u8, access: Access, usage: Usage) -> RegisterAccess {
        RegisterAccess { first, count, part: Part::Whole, access, usage, role: None }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Effects {
    pub unit: Unit,
    pub memory: Option<Memory>,
    /// The counters that it raises when it is issued.
    pub counters: Counters,
    pub flow: Flow,
    /// The operands in order, then the implicit registers. Constants and `null` are left out.
    pub registers: ArrayVec<RegisterAccess, 20>,
}

impl Instruction {
    /// Allocates nothing after the first call for a form.
    pub fn effects(&self) -> Effects {
        let (plan, words) = (Plan::of(self.form), &self.words);
        let returns = plan.returns.is_set(words);
        let mut effects = Effects {
            unit: plan.unit,
            memory: plan.memory,
            counters: if returns { plan.returning_counters } else { plan.counters },
            flow: plan.flow,
            registers: ArrayVec::new(),
        };
        if let Flow::Jump(offset) | Flow::Branch(offset) | Flow::Call(Some(offset)) =
            &mut effects.flow
        {
            *offset = 4 + 4 * i32::from(plan.simm16.get(words) as i16);
        }
        for explicit in &plan.explicit {
            match &explicit.operand.kind {
                OperandKind::Value(value) => self.add_value(&mut effects, explicit, value, returns),
                OperandKind::Addresses(fields) => {
                    let groups = self.form.address_groups(words, fields.len());
                    for (field, count) in fields.iter().zip(groups) {
                        let first = selector::VGPR + field.get(words) as u16;
                        effects.add(RegisterAccess { first, count, ..explicit.access });
                    }
                }
                _ => {}
            }
        }
        effects.registers.extend(plan.implicit.iter().copied());
        if plan.reads_m0.is_set(words) {
            let m0 = self.form.isa.selectors.m0;
            effects.registers.push(RegisterAccess::implicit(m0, 1, Access::Read, Usage::Implicit));
        }
        if let Some(access) = plan.hardware_register {
            effects.registers.extend(self.hardware_register(plan, access));
        }
        if plan.gds.is_set(words) {
            effects.unit = Unit::Gds;
            effects.memory = plan.memory.map(|memory| Memory { space: Space::Gds, ..memory });
            effects.counters.insert(Counter::Export);
        }
        effects
    }

    #[inline]
    fn add_value(&self, effects: &mut Effects, explicit: &Explicit, value: &Value, returns: bool) {
        let (isa, source) = (self.form.isa, self.selection(value));
        let access =
            RegisterAccess { first: source.selector, count: source.registers, ..explicit.access };
        let hidden = |first, count, usage| RegisterAccess { first, count, usage, ..access };
        let mask = isa.target.lanes() as u8 / 32;
        let mut access = match source.kind {
            Kind::Vgpr | Kind::Agpr if source.is_high_half => {
                RegisterAccess { part: Part::High, ..access }
            }
            Kind::Vgpr | Kind::Agpr => self.narrowed(access, explicit.part),
            Kind::Sgpr | Kind::Ttmp | Kind::Vcc | Kind::Exec | Kind::SpecialPair | Kind::M0 => {
                access
            }
            _ => match source.selector {
                selector::VCCZ => hidden(selector::VCC, mask, Usage::ZeroFlag),
                selector::EXECZ => hidden(selector::EXEC, mask, Usage::ZeroFlag),
                selector::SCC => hidden(selector::SCC, 1, access.usage),
                selector::LDS_DIRECT => hidden(isa.selectors.m0, 1, Usage::LdsDirect),
                _ => return,
            },
        };
        if !source.kind.is_vector() {
            access.part = Part::Whole;
        }
        if let Some(share) = explicit.returned_share {
            if returns {
                let count = access.count.div_ceil(share);
                effects.add(RegisterAccess { count, access: Access::Write, ..access });
            }
            access.access = Access::Read;
        }
        effects.add(access);
    }

    /// The register that `s_getreg` or `s_setreg` names, if other instructions use it.
    fn hardware_register(&self, plan: &Plan, access: Access) -> Option<RegisterAccess> {
        // The numbers of the `hwreg` symbols in AMD's data.
        let first = match (plan.simm16.get(&self.words) & 63, self.form.isa.selectors.flat_scratch)
        {
            (1, _) => selector::MODE,
            (id @ 20..=21, selector::FLAT_SCRATCH) => selector::FLAT_SCRATCH + id as u16 - 20,
            _ => return None,
        };
        Some(RegisterAccess::implicit(first, 1, access, Usage::Implicit))
    }

    /// The access with the half that the instruction's modifiers choose.
    #[inline]
    fn narrowed(&self, mut access: RegisterAccess, rule: PartRule) -> RegisterAccess {
        const PRESERVE: u32 = 2;
        let words = &self.words;
        let half = |is_high| if is_high { Part::High } else { Part::Low };
        let selected = |select| match select {
            0 | 1 | 4 => Part::Low,
            2 | 3 | 5 => Part::High,
            _ => Part::Whole,
        };
        match rule {
            PartRule::Fixed => {}
            PartRule::Bit(bit) => access.part = half(bit.is_set(words)),
            PartRule::Packed { low, high } if low.get(words) == high.get(words) => {
                access.part = half(low.is_set(words));
            }
            PartRule::Mixed { is_half, is_high } if is_half.is_set(words) => {
                access.part = half(is_high.is_set(words));
            }
            PartRule::SdwaSource(select) => access.part = selected(select.get(words)),
            PartRule::SdwaResult { select, unused } if unused.get(words) == PRESERVE => {
                access.part = selected(select.get(words));
                // The other byte of the half survives.
                if select.get(words) < 4 {
                    access.access = Access::ReadWrite;
                }
            }
            PartRule::Packed { .. } | PartRule::Mixed { .. } | PartRule::SdwaResult { .. } => {}
        }
        access
    }
}

impl Effects {
    /// Bytes may name a tuple that runs past the last register.
    fn add(&mut self, access: RegisterAccess) {
        let count = u16::from(access.count).min(selector::END - access.first) as u8;
        if count > 0 {
            self.registers.push(RegisterAccess { count, ..access });
        }
    }
}
