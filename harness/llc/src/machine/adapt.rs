//! Releases differ in how they pass a few types. A function that has one gets the nearest signature
//! on which all agree, and converts inside it. Every other function stays as it is written.

use std::borrow::Cow;

use wavediff_ir::{
    Attributes, Function, Instruction, Math, Module, Op, Operand, Scalar, Target, Type, space,
};
use wavediff_isa::{Features, Isa};
use wavediff_sim::launch::Stage;

use super::convention::Convention;
use super::frame::is_returned_in_vgprs;
use super::uses::reads_implicit_sgprs;

/// A way of passing values that only some releases follow.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AbiRule {
    /// In the default convention, `inreg` arguments are in VGPRs like all others.
    IgnoredInreg,
    /// In the default convention, `inreg` arguments follow the implicit ones, used or not.
    FixedScalarArguments,
    /// A `bfloat` is passed as an `i16` is.
    Bfloat,
    /// A shader can return an integer that it has computed in a VGPR.
    ScalarResults,
    /// In the default convention, each implicit argument has its register, whichever others are used.
    /// Otherwise the ids of the work-item follow the arguments.
    FixedImplicitArguments,
}

impl AbiRule {
    pub const COUNT: usize = 5;

    /// A function that is compiled to right code only by a build that follows the rule.
    pub fn probe(self) -> &'static str {
        match self {
            AbiRule::FixedScalarArguments => {
                "define i32 @f(<5 x i32> inreg %a, <20 x i32> inreg %b, i32 %c) {
                 %x = extractelement <5 x i32> %a, i32 4 %y = extractelement <20 x i32> %b, i32 19
                 %s = add i32 %x, %y %r = xor i32 %s, %c ret i32 %r }"
            }
            AbiRule::IgnoredInreg => {
                "define i32 @f(i32 inreg %a, i32 %b) { %r = sub i32 %a, %b ret i32 %r }"
            }
            AbiRule::Bfloat => {
                "define bfloat @f(i16 %a, <2 x bfloat> %b) {
                 %x = bitcast <2 x bfloat> %b to <2 x i16> %y = extractelement <2 x i16> %x, i32 1
                 %s = add i16 %a, %y %r = bitcast i16 %s to bfloat ret bfloat %r }"
            }
            AbiRule::ScalarResults => {
                "define amdgpu_cs i64 @f(double inreg %a) {
                 %s = call double @llvm.canonicalize.f64(double %a) %f = fptosi double %s to i32
                 %r = sext i32 %f to i64 ret i64 %r }"
            }
            AbiRule::FixedImplicitArguments => {
                "define i32 @f() { %r = call i32 @llvm.amdgcn.workitem.id.x() ret i32 %r }"
            }
        }
    }
}

struct Carriers<'a> {
    convention: Convention,
    has_halves: bool,
    /// Whether the build follows a rule. Asking may cost a call of llc.
    follows: &'a dyn Fn(AbiRule) -> bool,
    /// Whether a shader's result may differ between lanes, which its SGPRs could not show.
    is_divergent: bool,
}

impl Carriers<'_> {
    /// The type that carries `ty`.
    fn of(&self, ty: &Type, is_result: bool) -> Type {
        let carrier = |member: &Type| self.of(member, is_result);
        let element = match ty {
            Type::Scalar(element) | Type::Vector(_, element) => *element,
            Type::Array(length, element) if carrier(element) != **element => {
                return Type::array(*length, carrier(element));
            }
            Type::Struct(_) if ty.members().any(|(member, _)| carrier(member) != *member) => {
                return Type::structure(ty.members().map(|m| carrier(m.0)).collect(), false);
            }
            _ => return ty.clone(),
        };
        let is_kernel = self.convention == Convention::Kernel;
        let is_stable = match element.bits() {
            // Some releases pass it on the stack, even while registers are free.
            1 if self.convention == Convention::Graphics && !is_result => false,
            16 if is_kernel => true,
            16 if element == Scalar::BFloat => self.has_halves && (self.follows)(AbiRule::Bfloat),
            16 => self.has_halves || *ty == Type::int(16),
            8 | 32 | 64 | 65.. => true,
            _ => !ty.is_vector() && !self.convention.is_shader(),
        };
        let widened = || ty.with_element(Scalar::Int(element.bits().next_multiple_of(32)));
        if !(is_result && self.convention.is_shader()) {
            return if is_stable { ty.clone() } else { widened() };
        }
        let is_whole = element.bits().is_multiple_of(32);
        match element.bits() {
            _ if is_stable && is_returned_in_vgprs(ty) => ty.clone(),
            _ if is_whole && !self.is_divergent && (self.follows)(AbiRule::ScalarResults) => {
                ty.clone()
            }
            16 if self.has_halves => ty.with_element(Scalar::Half),
            _ => {
                let bits = if ty.bits().is_multiple_of(32) {
                    ty.bits()
                } else {
                    ty.length() as u32 * element.bits().next_multiple_of(32)
                };
                if bits == 32 {
                    Scalar::Float.into()
                } else {
                    Type::Vector(bits / 32, Scalar::Float)
                }
            }
        }
    }
}

/// The module as it is compiled, with its entry first. It fails with a reason that many share.
pub fn adapt<'a>(
    module: &'a Module,
    isa: &Isa,
    follows: &dyn Fn(AbiRule) -> bool,
) -> Result<Cow<'a, Module>, String> {
    let original = &module.functions[0];
    let mut convention = Convention::of(original);
    let mut adapted = Cow::Borrowed(module);
    if convention == Convention::Other || original.verbatim.is_some() {
        return Ok(adapted);
    }
    let is_inreg = || original.parameters.iter().map(|each| each.attributes.is_inreg);
    let is_divergent = is_inreg().any(|is_inreg| !is_inreg);
    // These attributes free the registers of implicit arguments.
    let has_hints = original.attributes.iter().any(|each| each.starts_with("\"amdgpu-no-"));
    if convention == Convention::Callable
        && is_inreg().any(|is| is)
        && (has_hints || !follows(AbiRule::FixedScalarArguments))
    {
        convention = Convention::Graphics;
        adapted.to_mut().functions[0].convention = "amdgpu_gfx".into();
    }
    if convention == Convention::Callable
        && module.functions.iter().any(reads_implicit_sgprs)
        && !follows(AbiRule::FixedImplicitArguments)
    {
        return Err(
            "this release passes workgroup ids and the runtime's pointers in no fixed registers"
                .into(),
        );
    }
    if convention == Convention::Graphics && original.result_attributes.is_inreg {
        adapted.to_mut().functions[0].result_attributes.is_inreg = false;
    }
    let carriers =
        Carriers { convention, has_halves: isa.has(Features::HALVES), follows, is_divergent };
    for (at, parameter) in original.parameters.iter().enumerate() {
        if parameter.ty == Target::Amdgpu.pointer(space::BUFFER_POINTER).into() {
            let parts = vec![Target::Amdgpu.pointer(space::BUFFER_RESOURCE).into(), Type::int(32)];
            carry_parameter(&mut adapted.to_mut().functions[0], at, Type::structure(parts, false));
            continue;
        } else if has_fat_pointer(&parameter.ty) {
            return Err("passing a pointer of over 128 bits is not modelled".into());
        }
        let carrier = carriers.of(&parameter.ty, false);
        if carrier != parameter.ty {
            carry_parameter(&mut adapted.to_mut().functions[0], at, carrier);
        }
    }
    if has_fat_pointer(&original.result) {
        return Err("returning a pointer of over 128 bits is not modelled".into());
    }
    let carrier = carriers.of(&original.result, true);
    if carrier != original.result {
        if !is_narrow(&original.result) {
            return Err("this type cannot be returned in VGPRs".into());
        }
        carry_result(&mut adapted.to_mut().functions[0], carrier);
    }
    let mut callees = module.functions.iter().flat_map(Function::callees);
    if matches!(adapted, Cow::Owned(_)) && callees.any(|callee| callee == original.name) {
        return Err("it is recursive, and releases differ on how its values are passed".into());
    }
    // Otherwise the inputs that a pixel shader does not use get no registers.
    if convention == Convention::Shader(Stage::Ps)
        && is_divergent
        && original.attribute(ALL_INPUTS.0) != Some(ALL_INPUTS.1)
    {
        adapted.to_mut().functions[0]
            .attributes
            .push(format!("\"{}\"=\"{}\"", ALL_INPUTS.0, ALL_INPUTS.1));
    }
    Ok(adapted)
}

const ALL_INPUTS: (&str, &str) = ("InitialPSInputAddr", "65535");

/// llc passes its descriptor and its offset apart.
fn has_fat_pointer(ty: &Type) -> bool {
    let mut has_one = false;
    ty.for_each_part(0, &mut |part, _| {
        has_one |= matches!(part.element(), Some(Scalar::Pointer { bits: 129.., .. }));
    });
    has_one
}

/// Whether `convert` can take it apart: each element has at most 64 bits, or fills whole words.
fn is_narrow(ty: &Type) -> bool {
    let mut is_narrow = true;
    ty.for_each_part(0, &mut |part, _| {
        is_narrow &= part.element().is_none_or(|element| match element {
            Scalar::Pointer { .. } => false,
            _ => element.bits() <= 64 || element.bits().is_multiple_of(32),
        });
    });
    is_narrow
}

fn carry_parameter(function: &mut Function, at: usize, carrier: Type) {
    let ty = function.parameters[at].ty.clone();
    // A stand-in takes the uses, so that the conversion alone reads the parameter.
    let stand_in = function.insert(0, Instruction::new(Op::Freeze, ty.clone(), Vec::new()));
    function.replace_uses(at, &stand_in);
    let parameter = &mut function.parameters[at];
    let is_inreg = parameter.attributes.is_inreg;
    (parameter.ty, parameter.attributes) = (carrier, Attributes { is_inreg, ..Default::default() });
    let (argument, mut index) = (function.value(at), 0);
    let converted = convert(function, &mut index, argument, &ty);
    function.replace_uses(function.parameters.len() + index, &converted);
    function.remove(index);
}

fn carry_result(function: &mut Function, carrier: Type) {
    let mut index = 0;
    while let Some(instruction) = function.body.get(index) {
        if instruction.op == Op::Return {
            let result = instruction.operands[0].clone();
            let converted = convert(function, &mut index, result, &carrier);
            function.body[index].operands[0] = converted;
        }
        index += 1;
    }
    (function.result, function.result_attributes) = (carrier, Attributes::default());
}

/// Inserts at `index`, and moves it on, what takes `value` to or from its carrier.
fn convert(function: &mut Function, index: &mut usize, value: Operand, to: &Type) -> Operand {
    let emit = |function: &mut Function, index: &mut usize, op, ty: &Type, operands| {
        *index += 1;
        function.insert(*index - 1, Instruction::new(op, ty.clone(), operands))
    };
    let from = value.ty.clone();
    if from == *to {
        return value;
    }
    if from.is_aggregate() && !to.is_aggregate() {
        // A buffer's descriptor, and the offset into it.
        let parts = (0..).zip(from.members()).map(|(at, (ty, _))| {
            emit(function, index, Op::ExtractValue(vec![at]), ty, vec![value.clone()])
        });
        let mut parts: Vec<_> = parts.collect();
        parts[0] = emit(function, index, Op::AddrSpaceCast, to, vec![parts[0].clone()]);
        return emit(function, index, Op::GetElementPtr(Type::int(8)), to, parts);
    }
    let (Some(old), Some(new)) = (from.element(), to.element()) else {
        let mut whole = Operand::poison(to.clone());
        for (at, ((old, _), (new, _))) in (0..).zip(from.members().zip(to.members())) {
            let member =
                emit(function, index, Op::ExtractValue(vec![at]), old, vec![value.clone()]);
            let member = convert(function, index, member, new);
            whole = emit(function, index, Op::InsertValue(vec![at]), to, vec![whole, member]);
        }
        return whole;
    };
    let (op, step) = match () {
        () if from.bits() == to.bits() => (Op::Bitcast, to.clone()),
        () if old.is_float() => (Op::Bitcast, from.with_element(Scalar::Int(old.bits()))),
        () if from.bits() > to.bits() => {
            (Op::Math(Math::Trunc), to.with_element(Scalar::Int(new.bits())))
        }
        () => {
            (Op::Math(Math::ZExt), from.with_element(Scalar::Int(old.bits().next_multiple_of(32))))
        }
    };
    let value = emit(function, index, op, &step, vec![value]);
    convert(function, index, value, to)
}
