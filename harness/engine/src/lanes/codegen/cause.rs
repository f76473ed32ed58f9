//! Names the cause of a fault from what is left of its program after shrinking.

use std::borrow::Cow;
use std::collections::BTreeSet;

use wavediff_ir::{Instruction, Math, Module, Op, Scalar, Shape, Type};

fn instructions(module: &Module) -> impl Iterator<Item = &Instruction> {
    module.functions.iter().flat_map(|function| &function.body)
}

/// An operation with the elements of its last operand and its result, and whether on vectors.
type Ingredient = (Cow<'static, str>, Option<Scalar>, Option<Scalar>, bool);

fn ingredient(Instruction { op, ty, operands, .. }: &Instruction) -> Ingredient {
    match op {
        Op::Phi | Op::Branch | Op::Switch => ("phi".into(), None, None, false),
        _ => {
            let last = operands.last().map_or(ty, |last| &last.ty);
            (op.name(), last.element(), ty.element(), ty.is_vector() || last.is_vector())
        }
    }
}

/// Whether `module` does all that `minimal` does.
pub fn contains(module: &Module, minimal: &Module) -> bool {
    let has: BTreeSet<_> = instructions(module).map(ingredient).collect();
    let is_bare = instructions(minimal).all(|each| each.op == Op::Return || each.op.is_plain());
    let needs = instructions(minimal).filter(|each| is_bare || each.op != Op::Return && !each.op.is_plain());
    // A vector may be split into the scalars that go wrong.
    needs.map(ingredient).all(|need| has.contains(&need) || has.contains(&(need.0, need.1, need.2, true)))
}

/// The program's most telling operation and its type, such as `floor.f64` or `ctpop.vNi16`. The
/// others mostly set the scene, in many ways for one bug.
pub fn name(module: &Module) -> String {
    let named = instructions(module).map(|instruction| (rank(&instruction.op), describe(instruction)));
    named.max().map(|(_, name)| name).unwrap_or_default()
}

/// How much of the back end is there for this operation alone.
fn rank(op: &Op) -> u8 {
    let Op::Math(math) = op else {
        return match op {
            Op::Call(_) => 14,
            Op::Phi | Op::Switch => 13,
            Op::Load { .. } | Op::Store { .. } => 12,
            Op::Overflow { .. } | Op::Reduce(_) | Op::IsClass(_) => 10,
            Op::FCmp(_) => 6,
            Op::Select => 5,
            Op::ICmp(_) | Op::Shuffle | Op::InsertElement | Op::ExtractElement => 3,
            Op::Return => 0,
            _ => 1,
        };
    };
    match (math, math.shape()) {
        (Math::UDiv | Math::SDiv | Math::URem | Math::SRem | Math::FDiv | Math::FRem, _) => 11,
        (Math::FNeg | Math::FAbs | Math::Shl | Math::LShr | Math::AShr, _) => 7,
        _ if math.is_intrinsic() => 10,
        (_, Shape::NarrowFloat | Shape::FloatToInt | Shape::IntToFloat) => 9,
        (Math::Mul | Math::FMul, _) => 8,
        (Math::Add | Math::FAdd, _) => 1,
        (_, Shape::NarrowInt | Shape::WidenInt | Shape::WidenFloat) => 2,
        _ => 4,
    }
}

fn describe(Instruction { op, ty, operands, .. }: &Instruction) -> String {
    // Twins are lowered by the same code.
    let name = match op {
        Op::Phi | Op::Switch => return "phi".into(),
        Op::Call(_) => return "call".into(),
        Op::Math(Math::URem) => "udiv".into(),
        Op::Math(Math::SRem) => "sdiv".into(),
        Op::Math(Math::NearbyInt | Math::RoundEven) => "rint".into(),
        _ => op.name().replace("llvm.", "").replace("max", "min").replace("min", "minmax"),
    };
    let is_of_operand = ty.element().is_none()
        || matches!(op, Op::ICmp(_) | Op::FCmp(_) | Op::IsClass(_) | Op::Reduce(_))
        || matches!(op, Op::Math(math) if math.shape() == Shape::Order);
    let ty = operands.first().filter(|_| is_of_operand).map_or(ty, |first| &first.ty);
    let element = match ty.element() {
        Some(Scalar::Int(1 | 8 | 16 | 32 | 64)) | Some(Scalar::Half | Scalar::Float | Scalar::Double) => {
            Type::from(ty.element().expect("it was matched")).suffix()
        }
        Some(Scalar::Int(_)) => "odd-width".into(),
        _ => return name,
    };
    format!("{name}.{}{element}", if ty.is_vector() { "vN" } else { "" })
}
