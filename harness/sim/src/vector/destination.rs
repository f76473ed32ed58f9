//! Applies the output modifiers and writes the results of a pass.

use half::f16;

use super::kernel::{Outputs, Words};
use super::number::{Float, flush_row, update_floats};
use super::semantics::Denormals;
use super::{Indexable, Offsets};
use crate::error::Fault;
use crate::mode::Mode;
use crate::operand::ones;
use crate::register::{Slot, slot};
use crate::wave::{ROW, Registers, Row};

/// What becomes of the rest of a register when a result fills only part of it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rest {
    Zeroed,
    SignExtended,
    Preserved,
}

#[derive(Clone, Copy)]
pub struct Field {
    pub shift: u32,
    pub bits: u32,
    pub rest: Rest,
}

impl Field {
    pub const WORD: Field = Field { shift: 0, bits: 32, rest: Rest::Zeroed };

    pub fn half(is_high: bool) -> Field {
        Field { shift: if is_high { 16 } else { 0 }, bits: 16, rest: Rest::Preserved }
    }

    #[inline(always)]
    fn insert(self, old: u32, new: u32) -> u32 {
        let mask = (ones(self.bits) as u32) << self.shift;
        let outside = 32 - self.bits;
        match self.rest {
            Rest::Zeroed => new << self.shift & mask,
            Rest::SignExtended => (((new << outside) as i32 >> outside) << self.shift) as u32,
            Rest::Preserved => new << self.shift & mask | old & !mask,
        }
    }
}

#[derive(Clone, Copy)]
pub enum Target {
    None,
    Vector(Indexable),
    /// Takes lane 0, whatever EXEC is.
    Scalar(Slot),
}

#[derive(Clone, Copy)]
pub struct FloatResult {
    pub bits: u32,
    pub denormals: Denormals,
    /// The output modifier: 0 for none, then times 2, times 4 and halved.
    pub omod: u32,
    pub clamps: bool,
    /// GFX12 dropped the IEEE and DX10_CLAMP bits of MODE, and the conditions on `omod`.
    pub lacks_ieee_mode: bool,
}

#[derive(Clone, Copy)]
pub struct Destination {
    pub target: Target,
    pub is_wide: bool,
    pub field: Field,
    pub float: Option<FloatResult>,
    /// Where the carries or the results of a comparison go.
    pub flags: Option<Slot>,
    pub writes_exec: bool,
}

impl Destination {
    #[inline(always)]
    pub fn finish(
        &self,
        mode: Mode,
        has_canonical_nans: bool,
        value: &mut Words,
    ) -> Result<(), Fault> {
        let Some(float) = &self.float else { return Ok(()) };
        if float.bits == 16 && mode.has(Mode::HALF_SATURATES) {
            return Err(Fault::Unsupported("MODE.FP16_OVFL"));
        }
        let flushes = float.denormals.are_flushed(mode.flushes_results(float.bits));
        if float.omod != 0 || float.clamps || has_canonical_nans {
            match float.bits {
                16 => float.modify::<f16>(mode, flushes, has_canonical_nans, value),
                32 => float.modify::<f32>(mode, flushes, has_canonical_nans, value),
                _ => float.modify::<f64>(mode, flushes, has_canonical_nans, value),
            }
        }
        if flushes {
            flush_row(float.bits, value);
        }
        Ok(())
    }

    /// Lanes outside `written` keep their values, and get a flag of 0.
    #[inline(always)]
    pub fn write(
        &self,
        registers: &mut Registers,
        offsets: &Offsets,
        written: u64,
        outputs: &[Outputs],
    ) -> Result<(), Fault> {
        match self.target {
            Target::None => {}
            Target::Scalar(slot) => {
                // A result in the low half clears the high one, which a second pass may then fill.
                let old = if self.field.shift == 0 { 0 } else { registers.scalar(slot) };
                registers.set_scalar(slot, self.field.insert(old, outputs[0].value[0][0]));
            }
            Target::Vector(register) => {
                let first = register.resolve(offsets, self.is_wide)?;
                for (row, outputs) in outputs.iter().enumerate() {
                    let mask = (written >> (row * ROW)) as u32;
                    self.write_row(registers.row_mut(first, row), &outputs.value[0], mask);
                    if self.is_wide {
                        self.write_row(registers.row_mut(first + 1, row), &outputs.value[1], mask);
                    }
                }
            }
        }
        if self.flags == Some(slot::SCC) {
            registers.set_scc(outputs[0].flags[0] != 0);
        } else if let Some(slot) = self.flags {
            let high = if let [_, second] = outputs { to_mask(&second.flags) } else { 0 };
            let mask = (high << ROW | to_mask(&outputs[0].flags)) & written;
            registers.set_mask(slot, mask);
            if self.writes_exec {
                registers.set_mask(slot::EXEC, mask);
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn write_row(&self, register: &mut Row, value: &Row, mask: u32) {
        match self.field.bits {
            32 if mask == u32::MAX => *register = *value,
            32 => merge(register, value, mask, |_, new| new),
            _ => merge(register, value, mask, |old, new| self.field.insert(old, new)),
        }
    }
}

/// For each byte of a lane mask, all ones or all zeros in each of its lanes. Testing the bits one
/// by one compiles to masked stores, which are slow on some processors.
static SELECTORS: [[u32; 8]; 256] = {
    let mut table = [[0; 8]; 256];
    let mut index = 0;
    while index < 8 * 256 {
        table[index / 8][index % 8] = ((index / 8) as u32 >> (index % 8) & 1).wrapping_neg();
        index += 1;
    }
    table
};

#[inline(always)]
fn merge(register: &mut Row, value: &Row, mask: u32, combine: impl Fn(u32, u32) -> u32) {
    for (group, byte) in mask.to_le_bytes().into_iter().enumerate() {
        for (lane, selected) in (8 * group..).zip(SELECTORS[usize::from(byte)]) {
            let old = register[lane];
            register[lane] = combine(old, value[lane]) & selected | old & !selected;
        }
    }
}

#[inline(always)]
fn to_mask(flags: &Row) -> u64 {
    let mut mask = 0;
    for (lane, flag) in flags.iter().enumerate() {
        mask |= flag << lane;
    }
    mask.into()
}

impl FloatResult {
    /// RDNA3 ISA 7.2.3.1 and RDNA4 ISA 7.2.3.1.
    fn modify<F: Float>(
        &self,
        mode: Mode,
        flushes: bool,
        has_canonical_nans: bool,
        value: &mut Words,
    ) {
        if self.omod != 0 && (self.lacks_ieee_mode || flushes && !mode.has(Mode::IEEE)) {
            let factor = F::nearest([1.0, 2.0, 4.0, 0.5][self.omod as usize]);
            update_floats(value, |x: F| {
                let scaled = x.flushed().product(factor, mode.rounding(F::BITS));
                if scaled.exponent() == 0 { F::zero() } else { scaled }
            });
        }
        if self.clamps {
            let keeps_nan = !self.lacks_ieee_mode && !mode.has(Mode::DX10_CLAMP);
            update_floats(value, |x: F| match x {
                _ if x > F::one() => F::one(),
                _ if x > F::zero() || x.is_nan() && keeps_nan => x,
                _ => F::zero(),
            });
        }
        if has_canonical_nans {
            update_floats(value, |x: F| if x.is_nan() { F::nan() } else { x });
        }
    }
}
