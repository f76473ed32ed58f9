//! The intrinsics of LangRef that have no `Op` of their own.

use super::Meaning::{self, Bits, First, Floats, Item, Memory, Nothing};
use super::Shape::{Monotonic, Other};
use super::{Row, exact_float, operation, round_towards};
use crate::evaluate::float::Accuracy::{self, Rough, Rounded, Within};
use crate::evaluate::float::FloatMode;
use crate::evaluate::plan::Call;
use crate::evaluate::{Result, Undefined, access, compute, float_math};
use crate::instruction::without_types;
use crate::text::Fragment;
use crate::{Cell, Denormals, Flags, FloatPredicate, Math, Scalar, Source};

/// LangRef gives no bound. This is that of OpenCL's full profile, which AMDGPUUsage's are within.
const LIBRARY: Accuracy = Within(3.0);

pub(super) const ROWS: &[Row] = &[
    ("memcpy memcpy.inline memmove", Memory(access::copy)),
    ("memset memset.inline", Memory(access::fill)),
    ("stacksave", Memory(access::save_stack)),
    ("stackrestore", Memory(access::restore_stack)),
    ("lifetime.start lifetime.end", Memory(access::lifetime)),
    ("dbg.value dbg.declare dbg.label dbg.assign donothing sideeffect prefetch fake.use", Nothing),
    ("experimental.noalias.scope.decl invariant.end", Nothing),
    (
        "readcyclecounter readsteadycounter returnaddress frameaddress is.constant objectsize",
        Nothing,
    ),
    ("expect expect.with.probability arithmetic.fence ssa.copy", First),
    ("launder.invariant.group strip.invariant.group", First),
    ("trap debugtrap ubsantrap", Item(|_, _| Err(Undefined::Unreachable))),
    (
        "assume",
        Item(|call, _| if call.known(0) == Some(1) { Ok(()) } else { Err(Undefined::Promise) }),
    ),
    ("ptrmask", Item(mask_pointer)),
    ("fmuladd", Item(multiply_add)),
    ("exp", Floats(Monotonic(LIBRARY), |[a, ..]| libm::exp(a))),
    ("exp2", Floats(Monotonic(LIBRARY), |[a, ..]| libm::exp2(a))),
    ("exp10", Floats(Monotonic(LIBRARY), |[a, ..]| libm::exp10(a))),
    ("log", Floats(Monotonic(LIBRARY), |[a, ..]| libm::log(a))),
    ("log2", Floats(Monotonic(LIBRARY), |[a, ..]| libm::log2(a))),
    ("log10", Floats(Monotonic(LIBRARY), |[a, ..]| libm::log10(a))),
    ("sin", Floats(Other(Rough { is_absolute: true }), |[a, ..]| near_zero(libm::sin, a))),
    ("cos", Floats(Other(Rough { is_absolute: true }), |[a, ..]| near_zero(libm::cos, a))),
    ("pow", Floats(Other(Rough { is_absolute: false }), |[a, b, _]| libm::pow(a, b))),
    ("convert.to.fp16", Item(|call, out| convert(call.element(0), Scalar::Half, call, out))),
    (
        "convert.from.fp16",
        Item(|call, out| convert(Scalar::Half, call.result_element(), call, out)),
    ),
    // Functions that change the rounding are not evaluated.
    ("get.rounding", Bits(|_| 1)),
    ("smul.fix", Item(|call, out| fixed_product(true, false, call, out))),
    ("umul.fix", Item(|call, out| fixed_product(false, false, call, out))),
    ("smul.fix.sat", Item(|call, out| fixed_product(true, true, call, out))),
    ("umul.fix.sat", Item(|call, out| fixed_product(false, true, call, out))),
    ("vector.extract", Item(extract_part)),
    ("vector.insert", Item(insert_part)),
    ("vector.reverse", Item(reverse)),
    ("powi", Item(integer_power)),
    ("frexp", Item(split_float)),
    ("lrint llrint", Item(|call, out| to_whole(call, f64::round_ties_even, out))),
    ("lround llround", Item(|call, out| to_whole(call, f64::round, out))),
    ("fptrunc.round", Item(truncate_rounding)),
    ("vector.reduce.fadd", Item(|call, out| reduce(Math::FAdd, call, out))),
    ("vector.reduce.fmul", Item(|call, out| reduce(Math::FMul, call, out))),
    ("vector.reduce.fmin", Item(|call, out| reduce(Math::MinNum, call, out))),
    ("vector.reduce.fmax", Item(|call, out| reduce(Math::MaxNum, call, out))),
    ("vector.reduce.fminimum", Item(|call, out| reduce(Math::Minimum, call, out))),
    ("vector.reduce.fmaximum", Item(|call, out| reduce(Math::Maximum, call, out))),
    ("experimental.constrained.fmuladd", Item(multiply_add)),
    ("experimental.constrained.fcmp experimental.constrained.fcmps", Item(constrained_compare)),
];

/// The operation that `llvm.experimental.constrained.*` is in the default float environment.
fn constrained(name: &str) -> Option<Math> {
    let short = without_types(name.strip_prefix("llvm.experimental.constrained.")?);
    let takes_floats = |math: &Math| !matches!(math.shape(), crate::Shape::NarrowInt);
    Math::named(&format!("llvm.{short}")).or(Math::named(short)).filter(takes_floats)
}

pub(super) fn constrained_meaning(name: &str) -> Option<Meaning> {
    constrained(name)?;
    Some(Item(|call, out| {
        let math = constrained(call.name()).expect("it was found before");
        compute::math_if_fitting(math, call, out)
    }))
}

/// Whether a metadata operand is this string.
fn says(call: &Call, operand: usize, word: &str) -> bool {
    let source = call.instruction().operands.get(operand).map(|operand| &operand.source);
    matches!(source, Some(Source::Metadata(text)) if text.0 == [Fragment::Words(format!("!\"{word}\""))])
}

fn constrained_compare(call: &Call, out: &mut Vec<Cell>) -> Result<()> {
    let how =
        (0..16).map(FloatPredicate).find(|how| says(call, 2, how.name())).ok_or(Undefined::Open)?;
    for (&a, &b) in call.all(0).iter().zip(call.all(1)) {
        out.push(float_math::compare(how, call.step.float_mode, call.element(0), [a, b]));
    }
    Ok(())
}

/// Far from zero, the error of reducing the angle outweighs the result. NaN is no moderate number,
/// so nothing is asked for there.
pub(super) fn near_zero(function: fn(f64) -> f64, angle: f64) -> f64 {
    if angle.abs() <= 8.0 { function(angle) } else { f64::NAN }
}

fn multiply_add(call: &Call, out: &mut Vec<Cell>) -> Result<()> {
    let scalar = call.result_element();
    for at in 0..if scalar.is_float() { call.instruction().ty.length() } else { 0 } {
        out.push(float_math::multiply_add(
            call.step.float_mode,
            scalar,
            [0, 1, 2].map(|n| call.at(n, at)),
        ));
    }
    Ok(())
}

fn mask_pointer(call: &Call, out: &mut Vec<Cell>) -> Result<()> {
    let (count, mask_type) = (call.element(0).leaf_count(), call.element(1));
    for (at, pointer) in call.all(0).chunks(count).enumerate() {
        // The mask has the width of an index, and the bits above that stay.
        let masked = pointer[0].known().zip(call.at(1, at).known());
        out.push(masked.map_or(Cell::POISON, |(bits, mask)| Cell {
            bits: bits & (mask | !mask_type.mask()),
            ..pointer[0]
        }));
        out.extend_from_slice(&pointer[1..]);
    }
    Ok(())
}

/// LangRef leaves the order of the multiplications open.
fn integer_power(call: &Call, out: &mut Vec<Cell>) -> Result<()> {
    let exponent = call.known(1).map(|bits| call.element(1).signed(bits));
    if let Some(exponent @ -16..=16) = exponent {
        let shape = Other(Rough { is_absolute: false });
        super::on_floats(call, shape, |[a, ..]| libm::pow(a, exponent as f64), out);
    }
    Ok(())
}

/// The exponent of an infinity or a NaN is unspecified.
fn split_float(call: &Call, out: &mut Vec<Cell>) -> Result<()> {
    let (scalar, length) = (call.element(0), call.ty(0).length());
    let leaves = call.instruction().ty.leaves();
    let Some(integer) = leaves.last().map(|leaf| leaf.scalar) else { return Ok(()) };
    let operation = super::Operation { to: scalar, ..operation(call, Other(Rounded)) };
    out.extend(
        call.all(0).iter().map(|&cell| operation.apply(&[cell], |[a, ..]| libm::frexp(a).0)),
    );
    out.extend((0..length).map(|at| {
        let value = exact_float(call, 0, at).filter(|value| value.is_finite());
        Cell::exact_or_poison(value.map(|value| libm::frexp(value).1 as u64 & integer.mask()))
    }));
    Ok(())
}

fn to_whole(call: &Call, round: fn(f64) -> f64, out: &mut Vec<Cell>) -> Result<()> {
    let convert =
        |[a, _]: [f64; 2]| float_math::to_integer(Math::FpToSi, round(a), call.result_element());
    let cells = call.all(0).iter();
    out.extend(
        cells.map(|&cell| {
            float_math::agreed(call.step.float_mode, call.element(0), &[cell], convert)
        }),
    );
    Ok(())
}

fn truncate_rounding(call: &Call, out: &mut Vec<Cell>) -> Result<()> {
    let directions = [("round.upward", 1.0), ("round.downward", -1.0), ("round.towardzero", 0.0)];
    let direction = directions.into_iter().find(|(name, _)| says(call, 1, name));
    let compute = |[a, ..]: [f64; 3]| {
        direction.map_or(a, |(_, to)| round_towards(to, call.result_element(), a))
    };
    super::on_floats(call, Monotonic(Rounded), compute, out);
    Ok(())
}

/// In order, from the start value if there is one.
fn reduce(math: Math, call: &Call, out: &mut Vec<Cell>) -> Result<()> {
    let (scalar, mut mode) = (call.result_element(), call.step.float_mode);
    mode.is_regrouped = mode.flags.has(Flags::REASSOC);
    let cells = call.all(0).iter().chain(call.all(1)).copied();
    if scalar.is_float() {
        out.extend(cells.reduce(|a, b| float_math::apply(math, mode, (scalar, scalar), [a, b, b])));
    }
    Ok(())
}

fn convert(from: Scalar, to: Scalar, call: &Call, out: &mut Vec<Cell>) -> Result<()> {
    if from.is_float() && to.is_float() {
        // The mode of the side that is an integer is not known.
        let mode = FloatMode::with_denormals(Denormals::Dynamic);
        out.push(float_math::apply(Math::FpTrunc, mode, (from, to), [call.at(0, 0); 3]));
    }
    Ok(())
}

/// LangRef leaves the rounding open, so only products that need none are known.
fn fixed_product(is_signed: bool, saturates: bool, call: &Call, out: &mut Vec<Cell>) -> Result<()> {
    let (scalar @ Scalar::Int(..64), Some(scale @ ..64)) = (call.result_element(), call.known(2))
    else {
        return Ok(());
    };
    let least = if is_signed { -i128::from(scalar.sign_bit()) } else { 0 };
    let number = |bits: u64| if is_signed { scalar.signed(bits).into() } else { i128::from(bits) };
    out.extend((0..call.instruction().ty.length()).map(|at| {
        let product = || {
            let exact = number(call.at(0, at).known()?) * number(call.at(1, at).known()?);
            let scaled = Some(exact >> scale).filter(|scaled| scaled << scale == exact)?;
            let clamped = scaled.clamp(least, least + i128::from(scalar.mask()));
            (saturates || clamped == scaled).then_some(clamped as u64 & scalar.mask())
        };
        Cell::exact_or_poison(product())
    }));
    Ok(())
}

/// The first cell of the element that an operand names.
fn first_cell(call: &Call, operand: usize) -> Option<usize> {
    Some(usize::from(u16::try_from(call.known(operand)?).ok()?) * call.element(0).leaf_count())
}

fn extract_part(call: &Call, out: &mut Vec<Cell>) -> Result<()> {
    let rest = call.all(0).iter().skip(first_cell(call, 1).ok_or(Undefined::Open)?);
    out.extend(rest.take(call.step.result.length));
    Ok(())
}

fn insert_part(call: &Call, out: &mut Vec<Cell>) -> Result<()> {
    out.extend_from_slice(call.all(0));
    let rest = out.iter_mut().skip(first_cell(call, 2).ok_or(Undefined::Open)?);
    rest.zip(call.all(1)).for_each(|(old, new)| *old = *new);
    Ok(())
}

fn reverse(call: &Call, out: &mut Vec<Cell>) -> Result<()> {
    out.extend(call.all(0).chunks(call.element(0).leaf_count()).rev().flatten());
    Ok(())
}
