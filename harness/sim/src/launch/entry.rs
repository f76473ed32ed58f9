//! Where code starts, what it expects there, and what it declares.

use wavediff_isa::code_object::{KernelDescriptor, KernelMetadata, Pipeline, Rsrc1, Rsrc2};
use wavediff_isa::{Features, Isa};

use crate::mode::Mode;
use crate::register::RegisterCounts;

#[derive(Clone, Debug)]
pub struct Entry {
    pub address: u64,
    pub resources: Resources,
    pub convention: Convention,
}

#[derive(Clone, Debug)]
pub enum Convention {
    Kernel(Kernel),
    Shader(Shader),
    Function(Call),
}

#[derive(Clone, Debug)]
pub struct Kernel {
    pub descriptor: KernelDescriptor,
    /// Hand-written code may have none.
    pub metadata: Option<KernelMetadata>,
}

/// A shader under PAL.
#[derive(Clone, Copy, Debug)]
pub struct Shader {
    pub stage: Stage,
    /// A shader that returns values just stops here, where the driver would add an epilogue.
    pub end: u64,
    /// The first SGPR after its arguments, which gets the wave's offset into scratch. Machine IR
    /// may do without one.
    pub offset_sgpr: Option<u8>,
    /// The high half of the address of the global information table, if not that of the code.
    pub table_high_half: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Stage {
    Ls,
    Hs,
    Es,
    Gs,
    Vs,
    Ps,
    Cs,
}

/// A call of a function.
#[derive(Clone, Copy, Debug, Default)]
pub struct Call {
    /// Whether the convention is `amdgpu_gfx`, which passes no work-item ids and pointers.
    pub is_graphics: bool,
    /// In bytes of one lane's scratch, and a multiple of 16. The caller's frames lie below it.
    pub stack_pointer: u32,
    /// Whether the code reaches its stack with scratch instructions on a chip that also has the
    /// buffer, as with the feature `enable-flat-scratch`.
    pub uses_flat_scratch: bool,
}

/// What a wave is given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Resources {
    pub mode: Mode,
    pub registers: RegisterCounts,
    /// Whether scratch is set up at all.
    pub has_scratch: bool,
    /// In bytes for each work-item.
    pub scratch_size: u32,
    pub lds_size: u32,
}

impl Resources {
    /// For code that declares nothing, such as a function: as much as any chip has.
    pub fn undeclared(mode: Mode) -> Resources {
        let registers = RegisterCounts::ALL;
        Resources { mode, registers, has_scratch: true, scratch_size: 1 << 20, lds_size: 160 << 10 }
    }

    fn of_registers(isa: &Isa, rsrc1: Rsrc1, rsrc2: Rsrc2) -> Resources {
        let vgprs = rsrc1.vgprs(isa.target) as u16;
        let sgprs = rsrc1.sgprs(isa.target).map_or(RegisterCounts::ALL.sgprs, |count| count as u16);
        Resources {
            mode: Mode::new(isa, rsrc1.float_mode(), rsrc1.dx10_clamp(), rsrc1.ieee_mode()),
            registers: RegisterCounts { vgprs, agprs: vgprs, sgprs },
            has_scratch: rsrc2.has_scratch(),
            scratch_size: 0,
            lds_size: 0,
        }
    }

    pub(super) fn of_stage(isa: &Isa, pipeline: &Pipeline, stage: Stage) -> Option<Resources> {
        // The number of the stage's RSRC1, which its RSRC2 follows.
        let (name, number) = match stage {
            Stage::Ls => (".ls", 0x2d4a),
            Stage::Hs => (".hs", 0x2d0a),
            Stage::Es => (".es", 0x2cca),
            Stage::Gs => (".gs", 0x2c8a),
            Stage::Vs => (".vs", 0x2c4a),
            Stage::Ps => (".ps", 0x2c0a),
            Stage::Cs => (".cs", 0x2e12),
        };
        let declared = pipeline.hardware_stages.get(name)?;
        let mut resources = match pipeline.registers.get(&number) {
            Some(&rsrc1) => {
                let rsrc2 = Rsrc2(pipeline.registers.get(&(number + 1)).copied().unwrap_or(0));
                let mut resources = Resources::of_registers(isa, Rsrc1(rsrc1), rsrc2);
                resources.lds_size = rsrc2.lds_size(isa.target);
                resources
            }
            None => {
                let ieee = declared.ieee_mode.unwrap_or(false);
                let mut resources =
                    Resources::undeclared(Mode::new(isa, declared.float_mode?, true, ieee));
                resources.registers.vgprs =
                    declared.vgpr_count.clamp(1, 256).next_multiple_of(4) as u16;
                resources.has_scratch = declared.has_scratch.unwrap_or(false);
                resources.lds_size = declared.lds_size.unwrap_or(0);
                resources
            }
        };
        resources.scratch_size = declared.scratch_size;
        Some(resources)
    }
}

impl Kernel {
    pub(super) fn entry(self, isa: &Isa, address: u64) -> Entry {
        let descriptor = &self.descriptor;
        let mut resources = Resources::of_registers(isa, descriptor.rsrc1, descriptor.rsrc2);
        resources.scratch_size = descriptor.private_segment_size;
        resources.lds_size = descriptor.group_segment_size;
        if descriptor.rsrc1.fp16_overflow() {
            resources.mode.0 |= Mode::HALF_SATURATES;
        }
        if isa.has(Features::UNIFIED_VGPRS) {
            let RegisterCounts { vgprs, agprs, .. } = &mut resources.registers;
            *vgprs = (*vgprs).min(descriptor.accum_offset() as u16);
            *agprs -= *vgprs;
        }
        // Firmware that preloads arguments skips the code that would load them.
        let skipped = if descriptor.preloaded_dwords().is_empty() { 0 } else { 256 };
        Entry {
            address: address.wrapping_add(skipped),
            resources,
            convention: Convention::Kernel(self),
        }
    }
}
