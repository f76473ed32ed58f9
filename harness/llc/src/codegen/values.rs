//! What a back end does alike for all operations on a class of values.
//!
//! Each class of types that a reduced program has gives a few probes: the plainest functions that
//! convert such a value, or pass it from one operation to the next. Where a probe is miscompiled,
//! it names the cause, which would otherwise get one name for each operation.

use std::collections::BTreeSet;
use std::fmt;

use wavediff_core::Cut;
use wavediff_ir::{Function, Instruction, Module, Op, Scalar, Type};

use crate::trigger::{self, used};

/// Types that a back end legalizes alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum TypeClass {
    /// By how its elements compare with a register.
    Vector(std::cmp::Ordering),
    /// Between two powers of two, by the upper one.
    OddInteger(u32),
    Integer(u32),
    Float(u32),
}

/// The most general first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum ValueUse {
    Phi {
        is_uniform: bool,
    },
    Conversion {
        is_uniform: bool,
        class: TypeClass,
    },
    /// One operation's result is another's operand.
    Intermediate(TypeClass),
}

impl TypeClass {
    /// Nothing for the types that reduction puts where the type does not matter.
    fn of(ty: &Type) -> Option<TypeClass> {
        let element = ty.element().filter(|element| !element.is_pointer())?;
        Some(match element.bits() {
            bits if ty.is_vector() => TypeClass::Vector(bits.cmp(&32)),
            32 | 65.. => return None,
            bits if element.is_float() => TypeClass::Float(bits),
            bits if bits == 1 || bits >= 8 && bits.is_power_of_two() => TypeClass::Integer(bits),
            bits => TypeClass::OddInteger(bits.next_power_of_two().max(8)),
        })
    }

    /// The type that stands for the class, its casts to a plainer type, and that type.
    fn sample(self) -> (String, &'static [&'static str], String) {
        let integer = |bits: u32| match bits {
            ..32 => (format!("i{bits}"), &["zext", "sext"][..], "i32".into()),
            32..64 => (format!("i{bits}"), &["zext", "sext"][..], "i64".into()),
            _ => (format!("i{bits}"), &["trunc"][..], "i32".into()),
        };
        match self {
            TypeClass::Vector(size) => {
                let (element, casts, plain) = integer(16 << (1 + size as i32));
                (format!("<2 x {element}>"), casts, format!("<2 x {plain}>"))
            }
            TypeClass::OddInteger(above) => integer(above / 4 * 3),
            TypeClass::Integer(bits) => integer(bits),
            TypeClass::Float(16) => ("half".into(), &["fpext"], "float".into()),
            TypeClass::Float(_) => ("double".into(), &["fptrunc"], "float".into()),
        }
    }
}

impl fmt::Display for TypeClass {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            TypeClass::Vector(size) => {
                f.write_str(["narrow-vector", "vector", "wide-vector"][(1 + size as i32) as usize])
            }
            TypeClass::OddInteger(above) => {
                let least = if above == 8 { 2 } else { above / 2 + 1 };
                write!(f, "integer-of-{least}-to-{}-bits", above - 1)
            }
            TypeClass::Integer(_) | TypeClass::Float(_) => f.write_str(&self.sample().0),
        }
    }
}

impl ValueUse {
    pub fn all_in(module: &Module) -> BTreeSet<ValueUse> {
        let has_uniform =
            module.functions[0].parameters.iter().any(|each| each.attributes.is_inreg);
        let mut uses = BTreeSet::new();
        for function in &module.functions {
            for (_, instruction) in used(function) {
                uses.extend(ValueUse::of(function, instruction, false));
                if has_uniform {
                    uses.extend(ValueUse::of(function, instruction, true));
                }
            }
        }
        uses
    }

    fn of(function: &Function, instruction: &Instruction, is_uniform: bool) -> Vec<ValueUse> {
        let mut uses =
            Vec::from_iter((instruction.op == Op::Phi).then_some(ValueUse::Phi { is_uniform }));
        let conversion = |class| ValueUse::Conversion { is_uniform, class };
        uses.extend(TypeClass::of(&instruction.ty).map(conversion));
        for operand in &instruction.operands {
            let Some(class) = TypeClass::of(&operand.ty) else { continue };
            uses.push(conversion(class));
            if instruction.op != Op::Return && operand.value() >= Some(function.parameters.len()) {
                uses.push(ValueUse::Intermediate(class));
            }
        }
        uses
    }

    /// It is broken if one of these functions is miscompiled.
    pub fn probes(self) -> Vec<Module> {
        let inreg = |is_uniform| if is_uniform { "inreg" } else { "" };
        let texts = match self {
            ValueUse::Phi { is_uniform } => vec![format!(
                "i32 @f(i1 {} %c) {{ br i1 %c, label %a, label %b \n a: br label %b \n\
                 b: %r = phi i32 [ 100, %0 ], [ 200, %a ] ret i32 %r }}",
                inreg(is_uniform)
            )],
            ValueUse::Conversion { is_uniform, class } => {
                let ((ty, casts, plain), inreg) = (class.sample(), inreg(is_uniform));
                let probe = |cast| {
                    format!(
                        "{plain} @f({ty} {inreg} %a) {{ %r = {cast} {ty} %a to {plain} ret {plain} %r }}"
                    )
                };
                casts.iter().map(probe).collect()
            }
            ValueUse::Intermediate(class) => {
                let (ty, f) =
                    (class.sample().0, if matches!(class, TypeClass::Float(_)) { "f" } else { "" });
                vec![format!(
                    "{ty} @f({ty} %a, {ty} %b) {{ %s = {f}add {ty} %a, %b \n %r = {f}sub {ty} %s, %b \n ret {ty} %r }}"
                )]
            }
        };
        let parse = |text| {
            wavediff_ir::parse(&format!("define {text}"), wavediff_ir::Target::Amdgpu)
                .expect("a valid probe")
                .module
        };
        texts.into_iter().map(parse).collect()
    }

    /// The program without this use of its values.
    pub fn cut(self, program: &Module) -> Cut<Module> {
        if !ValueUse::all_in(program).contains(&self) {
            return Cut::Impossible;
        }
        match self {
            ValueUse::Phi { is_uniform: true } | ValueUse::Conversion { is_uniform: true, .. } => {
                let mut divergent = program.clone();
                for parameter in &mut divergent.functions[0].parameters {
                    parameter.attributes.is_inreg = false;
                }
                Cut::Rest(divergent)
            }
            ValueUse::Intermediate(class) => trigger::cut(program, |function, at, each| {
                let value = Some(function.parameters.len() + at);
                let mut users = function.body.iter().filter(|user| user.op != Op::Return);
                TypeClass::of(&each.ty) == Some(class)
                    && users
                        .any(|user| user.operands.iter().any(|operand| operand.value() == value))
            }),
            _ => trigger::cut(program, |function, _, each| {
                each.op != Op::Return && ValueUse::of(function, each, false).contains(&self)
            }),
        }
    }
}

impl fmt::Display for ValueUse {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            ValueUse::Phi { is_uniform: true } => f.write_str("uniform-phi"),
            ValueUse::Phi { is_uniform: false } => f.write_str("divergent-phi"),
            ValueUse::Conversion { is_uniform: true, class } => write!(f, "uniform-{class}"),
            ValueUse::Conversion { is_uniform: false, class } => write!(f, "{class}"),
            ValueUse::Intermediate(class) => write!(f, "{class}-intermediate"),
        }
    }
}

/// A function of one integer type, on another type of the same size and with the same bits in its
/// constants.
pub fn retyped(module: &Module) -> Option<Module> {
    let mut module = module.clone();
    let [function] = &mut module.functions[..] else { return None };
    let old = function.result.clone();
    let new = match old {
        Type::Scalar(Scalar::Int(bits @ (32 | 64))) => Type::Vector(2, Scalar::Int(bits / 2)),
        Type::Vector(_, Scalar::Int(_)) if old.bits() <= 64 => Type::int(old.bits()),
        _ => return None,
    };
    let (old_width, new_width) = (old.element()?.bits(), new.element()?.bits());
    let retype = |ty: &mut Type| (*ty == old).then(|| *ty = new.clone());
    function.result = new.clone();
    for parameter in &mut function.parameters {
        retype(&mut parameter.ty)?;
    }
    for instruction in &mut function.body {
        match instruction.op {
            Op::Return => {}
            Op::Math(math) if !math.is_intrinsic() => retype(&mut instruction.ty)?,
            _ => return None,
        }
        for operand in &mut instruction.operands {
            retype(&mut operand.ty)?;
            if let Some(cells) = operand.cells() {
                let bits: u64 =
                    (0..).zip(cells).map(|(at, cell)| cell.bits << (at * old_width)).sum();
                let leaves = (0..).zip(new.leaves());
                let cells = leaves.map(|(at, leaf)| bits >> (at * new_width) & leaf.scalar.mask());
                *operand = wavediff_ir::Operand::constant(
                    new.clone(),
                    cells.map(wavediff_ir::Cell::exact),
                );
            }
        }
    }
    Some(module)
}
