//! Computes with sets of floats: what denormal modes, fast-math flags and error bounds allow.
//!
//! Narrow types compute in double, which has enough bits for the second rounding to be harmless.

use crate::cell::{FloatSet, Nans};
use crate::{Cell, Denormals, Flags, Function, Instruction, Module, Scalar, Type};

/// Attributes of a function that stand for flags on all its instructions.
const FUNCTION_FLAGS: [(&str, Flags); 6] = [
    ("unsafe-fp-math", Flags::FAST.difference(Flags::NNAN).difference(Flags::NINF)),
    ("no-nans-fp-math", Flags::NNAN),
    ("no-infs-fp-math", Flags::NINF),
    ("no-signed-zeros-fp-math", Flags::NSZ),
    ("approx-func-fp-math", Flags::AFN),
    ("less-precise-fpmad", Flags::CONTRACT),
];

/// How far from the true value a result may be.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Accuracy {
    Rounded,
    /// In units in the last place.
    Within(f32),
    /// As `Within`, by hardware that may take a denormal for zero in any mode.
    Flushing(f32),
    /// No bound is documented. For moderate numbers we take about half of the digits to be right,
    /// counted from 1 if the result is smaller and `is_absolute`, and else nothing.
    Rough {
        is_absolute: bool,
    },
}

/// What one instruction may do.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct FloatMode {
    pub flags: Flags,
    /// Of the operands.
    pub inputs: Denormals,
    pub outputs: Denormals,
    /// From `!fpmath`.
    ulps: f32,
    /// Whether it may be reassociated with the instruction that gives an operand.
    pub is_regrouped: bool,
    /// Outside IEEE mode, the hardware does not quiet signalling NaNs.
    pub keeps_signalling: bool,
}

impl FloatMode {
    pub fn of(module: &Module, function: &Function, instruction: &Instruction) -> Self {
        let float = |ty: &Type| ty.element().filter(|element| element.is_float());
        let from = instruction.operands.iter().find_map(|operand| float(&operand.ty));
        let (Some(from), Some(to)) =
            (from.or(float(&instruction.ty)), float(&instruction.ty).or(from))
        else {
            return Self::default();
        };
        let mut everywhere = Flags::NONE;
        for (name, flags) in FUNCTION_FLAGS {
            if function.attribute(name) == Some("true") {
                everywhere |= flags;
            }
        }
        let flags = everywhere | instruction.flags & Flags::FAST;
        // LLVM asks for the flag on only one of two operations, and for it beside `arcp` and `afn`.
        let mut sources = instruction.operands.iter().filter_map(|each| function.definition(each));
        let is_regrouped = sources.any(|source| {
            (flags | source.flags).has(Flags::REASSOC) && source.op.allowed_flags().has(Flags::FAST)
        });
        let bound =
            module.attached(instruction.metadata(), "fpmath").and_then(|all| all.first()?.known());
        Self {
            flags,
            inputs: function.denormals(from),
            outputs: function.denormals(to),
            ulps: bound.map_or(0.0, |bits| f32::from_bits(bits as u32)),
            is_regrouped,
            keeps_signalling: !function.expects_ieee(),
        }
    }

    pub fn with_denormals(denormals: Denormals) -> Self {
        Self { inputs: denormals, outputs: denormals, ..Self::default() }
    }

    /// What an operation with this accuracy has in this mode.
    pub fn loosen(self, accuracy: Accuracy) -> Accuracy {
        match accuracy {
            Accuracy::Rounded if self.ulps > 0.0 => Accuracy::Within(self.ulps),
            Accuracy::Within(ulps) => Accuracy::Within(ulps.max(self.ulps)),
            other => other,
        }
    }

    /// A leaf of `ty` that is handed on unchanged, but for the fast-math flags.
    pub fn pass(self, ty: &Type, cell: Cell) -> Cell {
        if !self.flags.intersects(Flags::NNAN | Flags::NINF | Flags::NSZ) {
            return cell;
        }
        let Some(scalar) = ty.element().filter(|each| each.is_float()) else { return cell };
        match cell.floats(scalar).and_then(|set| self.admit(set, scalar, Denormals::Ieee)) {
            Some(set) if set.numbers.is_none() => cell,
            Some(set) => set.cell(scalar),
            None => Cell::POISON,
        }
    }

    /// What an operand or a result may be taken for. `None` is poison.
    pub fn admit(
        self,
        mut set: FloatSet,
        scalar: Scalar,
        denormals: Denormals,
    ) -> Option<FloatSet> {
        if self.flags.has(Flags::NNAN) && set.nans != Nans::None {
            return None;
        }
        let Some((low, high)) = set.numbers else { return Some(set) };
        if self.flags.has(Flags::NINF) && (low.is_infinite() || high.is_infinite()) {
            return None;
        }
        if denormals != Denormals::Ieee {
            // Whether a result is denormal may be decided before it is rounded.
            for end in [low, high]
                .into_iter()
                .filter(|end| *end != 0.0 && end.abs() <= scalar.least_normal())
            {
                set.insert(0_f64.copysign(end));
                if denormals == Denormals::Dynamic {
                    set.insert(0.0);
                }
            }
        }
        if self.flags.has(Flags::NSZ) && (set.contains(0.0) || set.contains(-0.0)) {
            set.insert(0.0);
            set.insert(-0.0);
        }
        Some(set)
    }
}

/// The members of a set at which a function that is monotonic on each side of zero has its extremes.
pub(super) fn corners(set: FloatSet) -> impl Iterator<Item = f64> + Clone {
    let mut corners = [None; 5];
    if let Some((low, high)) = set.numbers {
        corners[0] = Some(low);
        if low.to_bits() != high.to_bits() {
            let inside = |zero| set.contains(zero).then_some(zero);
            corners[1..4].copy_from_slice(&[Some(high), inside(0.0), inside(-0.0)]);
        }
    }
    corners[4] = (set.nans != Nans::None).then_some(f64::NAN);
    corners.into_iter().flatten()
}

/// A function of floats of one type.
#[derive(Clone, Copy)]
pub(super) struct Operation {
    pub mode: FloatMode,
    pub from: Scalar,
    pub to: Scalar,
    pub accuracy: Accuracy,
    /// In each operand, on each side of zero. If not, nothing is known of its result for an interval.
    pub is_monotonic: bool,
}

impl Operation {
    /// Holds every result for every member of up to three operands.
    pub fn apply(self, operands: &[Cell], compute: impl Fn([f64; 3]) -> f64) -> Cell {
        self.set(operands, compute).map_or(Cell::POISON, |set| set.cell(self.to))
    }

    pub fn set(mut self, operands: &[Cell], compute: impl Fn([f64; 3]) -> f64) -> Option<FloatSet> {
        if matches!(self.accuracy, Accuracy::Flushing(_)) && self.mode.inputs == Denormals::Ieee {
            (self.mode.inputs, self.mode.outputs) = (Denormals::Flushed, Denormals::Flushed);
        }
        let mut sets = [FloatSet::of(1.0); 3];
        for (set, cell) in sets.iter_mut().zip(operands) {
            *set = self.mode.admit(cell.floats(self.from)?, self.from, self.mode.inputs)?;
            if !self.is_monotonic && set.numbers.is_some_and(|(low, high)| low != high) {
                return None;
            }
        }
        let mut result = FloatSet::default();
        for a in corners(sets[0]) {
            for b in corners(sets[1]) {
                for c in corners(sets[2]) {
                    self.allow([a, b, c], compute([a, b, c]), &mut result)?;
                }
            }
        }
        if result.nans != Nans::None {
            // An operation may hand a signalling NaN on unchanged.
            result.nans = sets.iter().map(|set| set.nans).fold(Nans::Quiet, Nans::max);
        }
        self.mode.admit(result, self.to, self.mode.outputs)
    }

    /// Adds what may be given for the true `value`. `None` if that is anything.
    fn allow(self, operands: [f64; 3], value: f64, result: &mut FloatSet) -> Option<()> {
        let (to, precision) = (self.to, self.to.precision() as i32);
        if self.mode.is_regrouped
            && !operands.into_iter().chain([value]).all(|n| is_small_integer(to, n))
        {
            return None;
        }
        let overflows =
            || to.to_f64(to.round(value)).is_infinite() && operands.iter().all(|n| n.is_finite());
        if self.mode.flags.has(Flags::CONTRACT) && overflows() {
            // A fused operation goes on with a finite number.
            result.insert(to.to_f64(to.infinity() - 1).copysign(value));
        }
        if self.mode.flags.has(Flags::CONTRACT) && value != 0.0 && to.to_f64(to.round(value)) == 0.0
        {
            // It also goes on with a number that is not zero, whose sign a sum with zero keeps.
            result.insert(to.to_f64(1).copysign(value));
        }
        let error = match self.mode.loosen(self.accuracy) {
            Accuracy::Rough { is_absolute } => {
                let is_moderate = |number: f64| {
                    let limit = 2_f64.powi(if to == Scalar::Half { 6 } else { 20 });
                    (1.0 / limit..=limit).contains(&number.abs())
                };
                if !operands.into_iter().all(is_moderate)
                    || !(is_moderate(value) || is_absolute && value.abs() < 1.0)
                {
                    return None;
                }
                value.abs().max(if is_absolute { 1.0 } else { 0.0 })
                    / 2_f64.powi(precision.min(22) / 2)
            }
            _ if !value.is_finite() || value == 0.0 && to != Scalar::Double => 0.0,
            Accuracy::Rounded => 0.0,
            Accuracy::Within(ulps) | Accuracy::Flushing(ulps) => {
                // A double is itself rounded, and by a library with an error of its own.
                let ulps = f64::from(ulps) + if to == Scalar::Double { 2.0 } else { 0.0 };
                let exponent = libm::frexp(value.abs().max(to.least_normal())).1;
                libm::scalbn(ulps, exponent - precision)
            }
        };
        if error == 0.0 {
            result.insert(to.to_f64(to.round(value)));
        } else {
            [value - error, value + error]
                .into_iter()
                .for_each(|end| result.insert(to.to_f64(to.round(end))));
        }
        Some(())
    }
}

/// Sums and products of a few such are exact, however they are grouped.
pub(super) fn is_small_integer(scalar: Scalar, number: f64) -> bool {
    number.fract() == 0.0 && number.abs() <= 2_f64.powi(scalar.precision() as i32 / 2)
}
