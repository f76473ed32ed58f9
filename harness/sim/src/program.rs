//! Machine code, lowered once and run many times.

use std::sync::OnceLock;

use wavediff_isa::{DecodeError, Encoding, Instruction, Isa};

use crate::error::{Fault, RunError};
use crate::wave::Wave;
use crate::{control, memory, scalar, vector};

/// What an instruction does. The program counter already points past it.
pub(crate) type Action = Box<dyn Fn(&mut Wave) -> Result<(), Fault> + Send + Sync>;
pub(crate) type Lowered = Result<Action, Fault>;

/// An action that cannot fail.
pub(crate) fn action(effect: impl Fn(&mut Wave) + Send + Sync + 'static) -> Lowered {
    Ok(Box::new(move |wave| {
        effect(wave);
        Ok(())
    }))
}

pub(crate) fn lower(instruction: &Instruction) -> Lowered {
    instruction.check().map_err(|refusal| Fault::Illegal(refusal.rule.message()))?;
    let form = instruction.form;
    match form.encoding {
        _ if control::is_hint(instruction) => action(|_| {}),
        encoding if encoding.is_image() => Err(Fault::Unsupported("images")),
        Encoding::Exp => Err(Fault::Unsupported("exports")),
        Encoding::Mfma | Encoding::MfmaScale => Err(Fault::Unsupported("matrices")),
        Encoding::Vintrp | Encoding::Vinterp | Encoding::Ldsdir => {
            Err(Fault::Unsupported("interpolation"))
        }
        encoding if encoding.is_vector_alu() => vector::lower(instruction),
        encoding if encoding.is_scalar_alu() => match control::lower(instruction) {
            Err(Fault::OPCODE) if scalar::is_float(form.opcode.name) => vector::lower(instruction),
            Err(Fault::OPCODE) => scalar::lower(instruction),
            lowered => lowered,
        },
        _ => memory::lower(instruction),
    }
}

/// Whether the instruction is legal and modelled. It may still fail on some states.
pub fn can_run(instruction: &Instruction) -> bool {
    lower(instruction).is_ok()
}

struct Step {
    action: Action,
    size: u64,
    instruction: Instruction,
}

/// Machine code at address 0. Each instruction is decoded when it is first reached, so data and
/// unsupported instructions do no harm where control never gets to.
pub struct Program {
    isa: &'static Isa,
    code: Vec<u8>,
    end: u64,
    /// One for each word, as a jump may land inside another instruction.
    steps: Vec<OnceLock<Result<Step, DecodeError>>>,
}

impl Program {
    pub fn new(isa: &'static Isa, code: &[u8]) -> Program {
        let steps = code.chunks(4).map(|_| OnceLock::new()).collect();
        Program { isa, code: code.to_vec(), end: code.len() as u64, steps }
    }

    /// A wave finishes when it gets to this address, in place of the end of the code.
    pub fn ending_at(self, end: u64) -> Program {
        Program { end, ..self }
    }

    /// The length in bytes. A wave that gets to this address has finished.
    pub fn size(&self) -> u64 {
        self.code.len() as u64
    }

    /// Runs from the wave's program counter to `s_endpgm` or the end of the code, and returns how
    /// many instructions that took. After an error, the program counter is that of the instruction
    /// that could not run.
    pub fn run(&self, wave: &mut Wave, budget: u64) -> Result<u64, RunError> {
        self.trace(wave, budget, |_, _, _| {})
    }

    /// As [`Program::run`], and shows `observe` each address and instruction, with the state that
    /// the instruction left.
    pub fn trace(
        &self,
        wave: &mut Wave,
        budget: u64,
        mut observe: impl FnMut(u64, &Instruction, &Wave),
    ) -> Result<u64, RunError> {
        if wave.isa.target != self.isa.target {
            return Err(RunError::OtherTarget);
        }
        let mut steps = 0;
        while !wave.has_ended && wave.pc != self.end {
            if steps == budget {
                return Err(RunError::OutOfSteps(budget));
            }
            let address = wave.pc;
            let step = self.step_at(address)?;
            wave.pc += step.size;
            if let Err(fault) = (step.action)(wave) {
                wave.pc = address;
                return Err(RunError::Fault { address, instruction: step.instruction, fault });
            }
            observe(address, &step.instruction, wave);
            steps += 1;
        }
        Ok(steps)
    }

    #[inline]
    fn step_at(&self, address: u64) -> Result<&Step, RunError> {
        if address >= self.size() || !address.is_multiple_of(4) {
            return Err(RunError::LeftProgram { address });
        }
        let step = self.steps[address as usize / 4].get_or_init(|| {
            let instruction = self.isa.decode(&self.code[address as usize..])?;
            let action = lower(&instruction).unwrap_or_else(|fault| Box::new(move |_| Err(fault)));
            Ok(Step { action, size: instruction.size() as u64, instruction })
        });
        step.as_ref().map_err(|&error| RunError::Undecodable { address, error })
    }
}
