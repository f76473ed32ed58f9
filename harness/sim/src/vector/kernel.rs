//! Turns a function of one lane into a loop over a row of lanes, which the compiler vectorizes.

use half::f16;
use multiversion::multiversion;

use crate::mode::Mode;
use crate::wave::{ROW, Row};

pub const SOURCES: usize = 4;

/// The low and high words of an operand in each lane.
pub type Words = [Row; 2];

#[derive(Clone, Default)]
#[repr(align(64))]
pub struct Inputs {
    pub sources: [Words; SOURCES],
    pub mode: Mode,
    pub accuracy: Accuracy,
}

/// How an approximate instruction errs when its result is inexact. The manuals allow one ULP in
/// f32, which here means either neighbour of the exact result, and 2^29 ULP in f64.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Accuracy {
    /// All are correctly rounded.
    #[default]
    Nearest,
    /// An f32 is correctly rounded, and an f64 is as far from zero as allowed.
    High,
    /// An f32 is the farther neighbour, and an f64 is as near to zero as allowed.
    Low,
}

#[derive(Clone, Default)]
#[repr(align(64))]
pub struct Outputs {
    pub value: Words,
    /// A carry or the result of a comparison: 0 or 1.
    pub flags: Row,
}

pub type Kernel = Box<dyn Fn(&Inputs, &mut Outputs) + Send + Sync>;

/// A number that a register or a pair holds, in its low bits.
pub trait Number: Copy + Send + Sync + 'static {
    const BITS: u32;
    fn from_raw(raw: u64) -> Self;
    fn raw(self) -> u64;
}

macro_rules! numbers {
    ($($type:ty: $raw:ty, $from:expr, $to:expr;)+) => {$(
        impl Number for $type {
            const BITS: u32 = <$raw>::BITS;

            #[inline(always)]
            fn from_raw(raw: u64) -> Self {
                $from(raw as $raw)
            }

            #[inline(always)]
            fn raw(self) -> u64 {
                $to(self).into()
            }
        }
    )+};
}

numbers! {
    u16: u16, u16::from, u16::from;
    u32: u32, u32::from, u32::from;
    u64: u64, u64::from, u64::from;
    i16: u16, u16::cast_signed, i16::cast_unsigned;
    i32: u32, u32::cast_signed, i32::cast_unsigned;
    i64: u64, u64::cast_signed, i64::cast_unsigned;
    f16: u16, f16::from_bits, f16::to_bits;
    f32: u32, f32::from_bits, f32::to_bits;
    f64: u64, f64::from_bits, f64::to_bits;
}

/// A parameter of a lane function: the source at its position, or a setting of the wave.
pub trait Argument {
    fn get(inputs: &Inputs, position: usize, lane: usize) -> Self;
}

impl<N: Number> Argument for N {
    #[inline(always)]
    fn get(inputs: &Inputs, position: usize, lane: usize) -> N {
        let [low, high] = &inputs.sources[position];
        let high = if N::BITS == 64 { high[lane] } else { 0 };
        N::from_raw(u64::from(high) << 32 | u64::from(low[lane]))
    }
}

impl Argument for bool {
    #[inline(always)]
    fn get(inputs: &Inputs, position: usize, lane: usize) -> bool {
        u32::get(inputs, position, lane) != 0
    }
}

impl Argument for Mode {
    #[inline(always)]
    fn get(inputs: &Inputs, _: usize, _: usize) -> Mode {
        inputs.mode
    }
}

impl Argument for Accuracy {
    #[inline(always)]
    fn get(inputs: &Inputs, _: usize, _: usize) -> Accuracy {
        inputs.accuracy
    }
}

/// What a lane function returns: a value, a flag or both.
pub trait Outcome {
    fn put(self, outputs: &mut Outputs, lane: usize);
}

impl<N: Number> Outcome for N {
    #[inline(always)]
    fn put(self, outputs: &mut Outputs, lane: usize) {
        outputs.value[0][lane] = self.raw() as u32;
        if N::BITS == 64 {
            outputs.value[1][lane] = (self.raw() >> 32) as u32;
        }
    }
}

impl Outcome for bool {
    #[inline(always)]
    fn put(self, outputs: &mut Outputs, lane: usize) {
        outputs.flags[lane] = self.into();
    }
}

impl<N: Number> Outcome for (N, bool) {
    #[inline(always)]
    fn put(self, outputs: &mut Outputs, lane: usize) {
        self.0.put(outputs, lane);
        self.1.put(outputs, lane);
    }
}

pub trait LaneFunction<Arguments>: Send + Sync + 'static {
    fn apply(&self, inputs: &Inputs, outputs: &mut Outputs, lane: usize);
}

macro_rules! lane_functions {
    ($($($argument:ident $position:literal)+;)+) => {$(
        impl<F, R: Outcome, $($argument: Argument),+> LaneFunction<($($argument,)+)> for F
        where
            F: Fn($($argument),+) -> R + Send + Sync + 'static,
        {
            #[inline(always)]
            fn apply(&self, inputs: &Inputs, outputs: &mut Outputs, lane: usize) {
                self($($argument::get(inputs, $position, lane)),+).put(outputs, lane);
            }
        }
    )+};
}

lane_functions! {
    A 0;
    A 0 B 1;
    A 0 B 1 C 2;
    A 0 B 1 C 2 D 3;
    A 0 B 1 C 2 D 3 E 4;
}

/// Inactive lanes are computed too, so `function` must accept any values.
pub fn lanewise<Arguments>(function: impl LaneFunction<Arguments>) -> Kernel {
    Box::new(move |inputs, outputs| each_lane(&function, inputs, outputs))
}

#[multiversion(targets("x86_64+avx2+fma"))]
fn each_lane<Arguments, F: LaneFunction<Arguments>>(
    function: &F,
    inputs: &Inputs,
    outputs: &mut Outputs,
) {
    for lane in 0..ROW {
        function.apply(inputs, outputs, lane);
    }
}
