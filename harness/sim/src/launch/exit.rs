//! What a function must leave as it found it ("Non-Kernel Functions" in the user guide).

use wavediff_isa::Features;

use super::Launch;
use super::entry::{Call, Convention};
use crate::register::Register;
use crate::wave::Wave;

/// What is asked of one function, beyond its convention.
#[derive(Clone, Debug, Default)]
pub struct Contract {
    /// The registers that it returns values in.
    pub results: Vec<Register>,
    /// Whether it sets the float environment on purpose.
    pub sets_mode: bool,
    /// Whether its callers know which registers it uses, so that it need save none.
    pub has_known_callers: bool,
    /// A bit for each further SGPR that its compiler takes to be preserved.
    pub saved_sgprs: u128,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clobbered {
    StackPointer,
    FramePointer,
    CalleeSaved,
    InactiveLane,
    Exec,
    Mode,
    FlatScratch,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Clobber {
    pub what: Clobbered,
    pub register: Register,
    /// 0 for a scalar register.
    pub lane: usize,
    pub before: u32,
    pub after: u32,
}

impl Clobbered {
    /// As a signature names it.
    pub fn name(self) -> &'static str {
        match self {
            Clobbered::StackPointer => "stack-pointer",
            Clobbered::FramePointer => "frame-pointer",
            Clobbered::CalleeSaved => "callee-saved",
            Clobbered::InactiveLane => "inactive-lane",
            Clobbered::Exec => "exec",
            Clobbered::Mode => "mode",
            Clobbered::FlatScratch => "flat-scratch",
        }
    }
}

impl Call {
    /// The user guide has all SGPRs from 32 on preserved. Since LLVM 21 the default convention
    /// preserves only every other run of eight from s40 on, and `amdgpu_gfx`, which the guide does
    /// not describe, leaves s34 to s63 to the callee. These are the ones on which all agree.
    fn preserves(&self, wave: &Wave, register: Register) -> bool {
        match register {
            Register::Vgpr(number) => number >= 40 && number % 16 >= 8,
            Register::Agpr(number) => number >= 32 && wave.isa.has(Features::UNIFIED_VGPRS),
            Register::Sgpr(..4) => self.uses_buffer(wave.isa),
            Register::Sgpr(number) if self.is_graphics => number >= 64,
            Register::Sgpr(number) => number >= 96 || number >= 32 && number % 16 < 8,
            _ => false,
        }
    }
}

impl Launch<'_> {
    /// The first register that a wave's function should have preserved and did not, after a run.
    pub fn clobber(&self, index: usize, contract: &Contract) -> Option<Clobber> {
        let Convention::Function(call) = &self.entry.convention else { return None };
        let (wave, at_entry) = (&self.waves[index], &self.at_entry[index]);
        let changed = |what, register, lanes: u64| {
            let (before, after) = (at_entry.lanes(register), wave.lanes(register));
            if before == after {
                return None;
            }
            let lane =
                (0..after.len()).find(|&at| lanes >> at & 1 != 0 && before[at] != after[at])?;
            Some(Clobber { what, register, lane, before: before[lane], after: after[lane] })
        };
        let special = [
            (Clobbered::StackPointer, Register::Sgpr(32)),
            (Clobbered::FramePointer, Register::Sgpr(33)),
            (Clobbered::Exec, Register::ExecLo),
            (Clobbered::Exec, Register::ExecHi),
            (Clobbered::Mode, Register::Mode),
            (Clobbered::FlatScratch, Register::FlatScratchLo),
            (Clobbered::FlatScratch, Register::FlatScratchHi),
        ];
        for (what, register) in special {
            let is_free = contract.sets_mode && register == Register::Mode
                || !wave.isa.target.wave64 && register == Register::ExecHi;
            if let (false, Some(clobber)) = (is_free, changed(what, register, 1)) {
                return Some(clobber);
            }
        }
        let inactive = !wave.exec();
        for register in wave.registers.touched().registers() {
            let is_promised = matches!(register, Register::Sgpr(number) if contract.saved_sgprs >> number & 1 == 1);
            let is_saved = !contract.has_known_callers
                && (is_promised || call.preserves(wave, register))
                && !contract.results.contains(&register);
            let clobber = match register {
                _ if is_saved => changed(Clobbered::CalleeSaved, register, u64::MAX),
                Register::Vgpr(_) => changed(Clobbered::InactiveLane, register, inactive),
                _ => None,
            };
            if clobber.is_some() {
                return clobber;
            }
        }
        None
    }
}
