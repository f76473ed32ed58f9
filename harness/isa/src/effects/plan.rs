//! The effects of a form, less what the fields of an instruction decide.

use super::counters::{self, Counter, Counters};
use super::{Flow, Memory, MemoryOperation, Part, RegisterAccess, Space, Unit, Usage};
use crate::bits::{Bits, Field};
use crate::features::Features;
use crate::form::{Access, Encoding, Extension, Form, Half, Operand, OperandKind, Value};
use crate::names::{Modifier, Role};
use crate::notation::Notation;
use crate::selector::{EXEC, MODE, SCC, VCC};
use crate::tags::Tag;

pub(crate) struct Plan {
    pub(super) unit: Unit,
    pub(super) memory: Option<Memory>,
    pub(super) counters: Counters,
    pub(super) returning_counters: Counters,
    /// With an offset of 0.
    pub(super) flow: Flow,
    pub(super) explicit: Vec<Explicit>,
    pub(super) implicit: Vec<RegisterAccess>,
    pub(super) waits: Vec<(Counter, Bits)>,
    /// What `s_getreg` or `s_setreg` does to the register that it names.
    pub(super) hardware_register: Option<Access>,
    pub(super) simm16: Field,
    /// The bit that makes an atomic return the old value.
    pub(super) returns: Field,
    /// A bit that makes the instruction read M0.
    pub(super) reads_m0: Field,
    pub(super) gds: Field,
}

pub(super) struct Explicit {
    pub operand: &'static Operand,
    /// Without its registers.
    pub access: RegisterAccess,
    pub part: PartRule,
    /// For the data of an atomic that returns in place: one of this many registers comes back.
    pub returned_share: Option<u8>,
}

/// Which fields choose a half of a vector register.
#[derive(Clone, Copy)]
pub(super) enum PartRule {
    Fixed,
    Bit(Field),
    /// The bits that pick the input of the low and of the high result.
    Packed {
        low: Field,
        high: Field,
    },
    Mixed {
        is_half: Field,
        is_high: Field,
    },
    SdwaSource(Field),
    SdwaResult {
        select: Field,
        unused: Field,
    },
}

impl Plan {
    #[inline]
    pub fn of(form: &'static Form) -> &'static Plan {
        form.effects.get_or_init(|| Box::new(Plan::new(form)))
    }

    fn new(form: &'static Form) -> Plan {
        let unit = unit(form);
        let memory = memory(form, unit);
        let implicit = implicit(form, unit, memory);
        let field =
            |modifier: Modifier| form.modifier(modifier).map(|_| form.field(modifier.name()));
        let first_of = |modifiers: &[Modifier]| {
            modifiers.iter().find_map(|&modifier| field(modifier)).unwrap_or_default().bit(0)
        };
        let always_reads_m0 = implicit.iter().any(|access| access.first == form.isa.selectors.m0);
        Plan {
            unit,
            memory,
            counters: counters::raised(form, unit, memory, false),
            returning_counters: counters::raised(form, unit, memory, true),
            flow: flow(form),
            explicit: form.operands.iter().map(|operand| explicit(form, unit, operand)).collect(),
            implicit,
            waits: counters::awaited(form),
            hardware_register: form
                .immediates()
                .find(|s| s.notation == Notation::HardwareRegister)
                .map(|_| if writes_operand(form) { Access::Read } else { Access::Write }),
            simm16: form.field("simm16"),
            returns: first_of(&[Modifier::Glc, Modifier::Sc0, Modifier::Th]),
            reads_m0: match always_reads_m0 {
                true => Field::NONE,
                false => first_of(&[Modifier::Gds, Modifier::RowEn]),
            },
            gds: first_of(&[Modifier::Gds]),
        }
    }
}

fn writes_operand(form: &Form) -> bool {
    form.operands.iter().any(|operand| operand.access != Access::Read)
}

fn unit(form: &Form) -> Unit {
    use Encoding::*;
    match form.encoding {
        _ if form.has(Tag::EndsProgram) || form.has(Tag::WaveControl) => Unit::Control,
        _ if form.has(Tag::Message) => Unit::Message,
        _ if form.has(Tag::Matrix) => Unit::Matrix,
        _ if form.has(Tag::Transcendental) => Unit::Transcendental,
        Sopp => Unit::Control,
        Sop1 | Sop2 | Sopc | Sopk => Unit::Salu,
        Smrd | Smem => Unit::Smem,
        Vop1 | Vop2 | Vopc | Vintrp | Vop3 | Vop3p | Mfma | MfmaScale | Vopd | VopdY | Vinterp => {
            Unit::Valu
        }
        Ldsdir => Unit::LdsDirect,
        Ds => Unit::Lds,
        Mubuf | Mtbuf | Vbuffer | Mimg | Vimage | Vsample => Unit::Vmem,
        Flat | Global | Scratch => Unit::Flat,
        Exp => Unit::Export,
    }
}

fn has_buffer_descriptor(form: &Form) -> bool {
    let base = form.operand(Role::Sbase).and_then(Operand::value);
    base.is_some_and(|base| base.data_type.registers() == 4)
}

fn memory(form: &Form, unit: Unit) -> Option<Memory> {
    use MemoryOperation::*;
    let space = match (unit, form.encoding) {
        (Unit::Smem, _) if has_buffer_descriptor(form) => Space::Buffer,
        (Unit::Smem, _) | (_, Encoding::Global) => Space::Global,
        (_, Encoding::Scratch) => Space::Scratch,
        (_, Encoding::Flat) => Space::Flat,
        (Unit::Vmem, encoding) if encoding.is_image() => Space::Image,
        (Unit::Vmem, _) => Space::Buffer,
        (Unit::Lds | Unit::LdsDirect, _) => Space::Lds,
        _ => return None,
    };
    let uses_lds =
        form.has(Tag::DirectLds) || form.modifier(Modifier::Lds).is_some_and(|lds| lds.is_required);
    let has_address = [Role::Vaddr, Role::Addr, Role::Saddr, Role::Sbase, Role::Srsrc]
        .into_iter()
        .any(|role| form.operand(role).is_some());
    // Most of AMD's files say what an instruction does to memory only for data shares.
    let (reads, writes) = match unit {
        Unit::Lds => (form.has(Tag::ReadsMemory), form.has(Tag::WritesMemory)),
        Unit::LdsDirect => (true, false),
        _ if !has_address => (false, false),
        _ if form.has(Tag::Atomic) => (true, true),
        _ if form.has(Tag::WritesMemory) => (false, true),
        _ if uses_lds || writes_operand(form) => (true, false),
        // A probe has an immediate in place of its data.
        _ => (false, form.operand(Role::Sdata).is_none_or(|data| data.value().is_some())),
    };
    let operation = match (reads, writes) {
        _ if form.has(Tag::WriteBack) && form.has(Tag::Invalidate) => WriteBackInvalidate,
        _ if form.has(Tag::WriteBack) => WriteBack,
        _ if form.has(Tag::Invalidate) => Invalidate,
        _ if form.has(Tag::Prefetch) => Prefetch,
        (true, true) => Atomic,
        (true, false) => Load,
        (false, true) => Store,
        (false, false) => return None,
    };
    Some(Memory { space, operation, uses_lds })
}

fn flow(form: &Form) -> Flow {
    let has_label = form.immediates().any(|immediate| immediate.is_label());
    let has_register = form.operands.iter().any(|operand| operand.value().is_some());
    match (has_label, form.has(Tag::Conditional)) {
        _ if form.has(Tag::EndsProgram) => Flow::End,
        _ if !form.has(Tag::Branch) => Flow::Next,
        _ if form.has(Tag::ReadsPc) => Flow::Call(has_label.then_some(0)),
        (true, true) => Flow::Branch(0),
        (true, false) => Flow::Jump(0),
        (false, true) => Flow::IndirectBranch,
        (false, false) if has_register => Flow::IndirectJump,
        (false, false) => Flow::Trap,
    }
}

fn implicit(form: &Form, unit: Unit, memory: Option<Memory>) -> Vec<RegisterAccess> {
    let selectors = &form.isa.selectors;
    let is_scalar = matches!(unit, Unit::Salu | Unit::Control | Unit::Message | Unit::Smem);
    let mask = form.isa.target.lanes() as u8 / 32;
    let mut accesses = Vec::new();
    let mut add = |first, count, usage, reads, writes| {
        let access = match (reads, writes) {
            (true, true) => Access::ReadWrite,
            (true, false) => Access::Read,
            (false, true) => Access::Write,
            (false, false) => return,
        };
        accesses.push(RegisterAccess::implicit(first, count, access, usage));
    };
    if is_scalar {
        // `s_and_saveexec_b32` takes half of EXEC and its twin all, whatever the wave's size.
        let saved = form.operand(Role::Ssrc0).and_then(Operand::value);
        let count =
            saved.filter(|_| writes_operand(form)).map_or(mask, |v| v.data_type.registers());
        add(EXEC, count, Usage::Implicit, form.has(Tag::ReadsExec), form.has(Tag::WritesExec));
    } else {
        let is_cache_operation = unit.is_vector_memory() && form.operands.is_empty();
        add(
            EXEC,
            mask,
            Usage::ActiveLanes,
            !form.has(Tag::IgnoresExec) && !is_cache_operation,
            false,
        );
        add(EXEC, mask, Usage::LaneMask, false, form.has(Tag::WritesExec));
    }
    add(VCC, mask, Usage::LaneMask, form.shortcuts.reads_hidden_vcc, false);
    add(SCC, 1, Usage::Implicit, form.has(Tag::ReadsScc), form.has(Tag::WritesScc));
    let m0_usage = if form.has(Tag::Relative) { Usage::RegisterIndex } else { Usage::Implicit };
    let reads_m0 = form.has(Tag::ReadsM0) || memory.is_some_and(|memory| memory.uses_lds);
    add(selectors.m0, 1, m0_usage, reads_m0, form.has(Tag::WritesM0));
    add(selectors.flat_scratch, 2, Usage::Implicit, form.has(Tag::ReadsFlatScratch), false);
    // MODE holds the rounding and the treatment of denormals.
    let computes = unit == Unit::Salu || unit.is_vector_alu();
    let rounds = computes && form.values().any(|value| value.data_type.is_float());
    add(MODE, 1, Usage::Implicit, rounds, form.has(Tag::WritesMode));
    accesses
}

fn explicit(form: &Form, unit: Unit, operand: &'static Operand) -> Explicit {
    let role = operand.role;
    let usage = match role {
        _ if operand.value().is_some_and(|value| value.data_type.is_mask()) => Usage::LaneMask,
        Role::Src1 if form.has(Tag::IgnoresExec) => Usage::LaneSelect,
        Role::Srsrc | Role::Ssamp => Usage::Descriptor,
        Role::Sbase if has_buffer_descriptor(form) => Usage::Descriptor,
        // An opcode that only borrows the encoding of data shares has its data in ADDR.
        Role::Addr if form.has(Tag::DataInAddr) => Usage::Data,
        Role::Addr | Role::Saddr | Role::Vaddr | Role::Sbase | Role::Soffset => Usage::Address,
        _ => Usage::Data,
    };
    let is_moved = usage == Usage::Data && (!unit.is_vector_alu() || role == Role::Vdst);
    let (part, rule) = match &operand.kind {
        _ if is_moved && form.has(Tag::LowHalf) => (Part::Low, PartRule::Fixed),
        _ if is_moved && form.has(Tag::HighHalf) => (Part::High, PartRule::Fixed),
        OperandKind::Value(value) if unit.is_vector_alu() => alu_part(form, role, value),
        _ => (Part::Whole, PartRule::Fixed),
    };
    let returns_in_place = form.has(Tag::Atomic) && operand.access == Access::ReadWrite;
    Explicit {
        operand,
        access: RegisterAccess {
            first: 0,
            count: 0,
            part,
            access: operand.access,
            usage,
            role: Some(role),
        },
        part: rule,
        returned_share: returns_in_place.then_some(1 + u8::from(form.has(Tag::CompareSwap))),
    }
}

fn alu_part(form: &Form, role: Role, value: &Value) -> (Part, PartRule) {
    let source = role.source_index();
    let index = source.unwrap_or(3);
    let has_op_sel = form.modifier(Modifier::OpSel).is_some();
    let op_sel = if has_op_sel { form.field("op_sel").bit(index) } else { Field::NONE };
    let is_sdwa = form.extension == Some(Extension::Sdwa);
    let keeps_rest = source.is_some() || has_op_sel || form.isa.has(Features::PRESERVED_HALVES);
    let rule = match role {
        _ if value.data_type.registers() > 1 => PartRule::Fixed,
        Role::Src0 if is_sdwa => PartRule::SdwaSource(form.field("src0_sel")),
        Role::Src1 if is_sdwa => PartRule::SdwaSource(form.field("src1_sel")),
        _ if is_sdwa => {
            PartRule::SdwaResult { select: form.field("dst_sel"), unused: form.field("dst_unused") }
        }
        _ if form.encoding == Encoding::Vop3p => {
            let high =
                form.field(if index == 2 { "op_sel_hi_2" } else { "op_sel_hi" }).bit(index % 2);
            match value.data_type.count {
                _ if source.is_none() || !has_op_sel => PartRule::Fixed,
                _ if form.has(Tag::Mixed) => PartRule::Mixed { is_half: high, is_high: op_sel },
                2 => PartRule::Packed { low: op_sel, high },
                _ => PartRule::Fixed,
            }
        }
        _ if value.data_type.bits() != 16 || !keeps_rest => PartRule::Fixed,
        _ if value.half == Half::None => PartRule::Bit(op_sel),
        _ => return (Part::Low, PartRule::Fixed),
    };
    (Part::Whole, rule)
}
