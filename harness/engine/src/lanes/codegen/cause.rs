//! Names the cause of a fault from what is left of its program after shrinking.

use wavediff_ir::{Instruction, Math, Module, Op, Scalar, Shape, Type};

fn instructions(module: &Module) -> impl Iterator<Item = &Instruction> {
    module.functions.iter().flat_map(|function| &function.body)
}

/// Something that a back end does for many operations alike. Where a probe shows that it is broken
/// by itself, it is the cause of every fault that needs it, and not one cause for each operation.
pub struct Setting {
    pub name: &'static str,
    pub is_in: fn(&Module) -> bool,
    /// The least function that needs it.
    pub probe: &'static str,
}

pub const SETTINGS: [Setting; 5] = [
    Setting {
        name: "divergent-phi",
        is_in: |module| instructions(module).any(|each| each.op == Op::Phi),
        probe: "define i32 @f(i1 %c) { br i1 %c, label %a, label %b
                a: br label %b
                b: %r = phi i32 [ 100, %0 ], [ 200, %a ] ret i32 %r }",
    },
    Setting {
        name: "narrow-vector",
        is_in: |module| has_type(module, is_narrow_vector),
        probe: "define <2 x i32> @f(<2 x i16> %a) {
                %r = zext <2 x i16> %a to <2 x i32> ret <2 x i32> %r }",
    },
    Setting {
        name: "uniform-narrow-vector",
        is_in: |module| {
            let mut parameters = module.functions[0].parameters.iter();
            parameters.any(|each| each.attributes.is_inreg) && has_type(module, is_narrow_vector)
        },
        probe: "define <2 x i32> @f(<2 x i16> inreg %a) {
                %r = zext <2 x i16> %a to <2 x i32> ret <2 x i32> %r }",
    },
    Setting {
        name: "integer-of-33-to-63-bits",
        is_in: |module| has_type(module, |ty| matches!(ty.element(), Some(Scalar::Int(33..64)))),
        probe: "define i64 @f(i48 %a) { %r = sext i48 %a to i64 ret i64 %r }",
    },
    Setting {
        name: "half-intermediate",
        is_in: |module| {
            let mut functions = module.functions.iter();
            functions.any(|function| {
                let uses = function.body.iter().filter(|each| each.op != Op::Return);
                uses.flat_map(|each| &each.operands).any(|operand| {
                    let is_result = operand.value() >= Some(function.parameters.len());
                    is_result && operand.ty.element() == Some(Scalar::Half)
                })
            })
        },
        probe: "define half @f(half %a, half %b) {
                %s = fadd half %a, %b %r = fsub half %s, %b ret half %r }",
    },
];

fn has_type(module: &Module, test: fn(&Type) -> bool) -> bool {
    instructions(module).any(|each| test(&each.ty) || each.operands.iter().any(|o| test(&o.ty)))
}

fn is_narrow_vector(ty: &Type) -> bool {
    matches!(ty, Type::Vector(_, element) if element.bits() < 32)
}

/// The program's most telling operation and its type, such as `floor.f64` or `ctpop.vNi16`. The
/// others mostly set the scene, in many ways for one bug.
pub fn name(module: &Module) -> String {
    let named =
        instructions(module).map(|instruction| (rank(&instruction.op), describe(instruction)));
    named.max().map(|(_, name)| name).unwrap_or_default()
}

/// As [`name`], for a fault in an optional pass. There a bitwise operation has become the same
/// instructions whatever its type, except on lane masks.
pub fn name_in_pass(module: &Module) -> String {
    let name = name(module);
    match name.split_once('.') {
        Some((op @ ("and" | "or" | "xor"), ty)) if !ty.ends_with("i1") => op.into(),
        _ => name,
    }
}

/// How much of the back end is there for this operation alone.
fn rank(op: &Op) -> u8 {
    let Op::Math(math) = op else {
        return match op {
            Op::Call(_) => 14,
            Op::Phi | Op::Switch => 13,
            Op::Load { .. } | Op::Store { .. } => 3,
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

        _ => op.name().replace("llvm.", ""),
    };
    let is_of_operand = ty.element().is_none()
        || matches!(op, Op::ICmp(_) | Op::FCmp(_) | Op::IsClass(_) | Op::Reduce(_))
        || matches!(op, Op::Math(math) if math.shape() == Shape::Order);
    let ty = operands.first().filter(|_| is_of_operand).map_or(ty, |first| &first.ty);
    let element = match ty.element() {
        Some(scalar) if !scalar.is_pointer() => match scalar.bits() {
            1 | 8 | 16 | 32 | 64 => Type::from(scalar).suffix(),
            _ => "odd-width".into(),
        },
        _ => return name,
    };
    format!("{name}.{}{element}", if ty.is_vector() { "vN" } else { "" })
}
