//! Where a function finds its arguments and leaves its result.
//!
//! Releases differ in how they pass some types. [`adapt`] gives a function the nearest signature
//! on which all agree, and converts inside it.

use wavediff_ir::{Attributes, Function, Instruction, Math, Module, Op, Operand, Scalar, Type};
use wavediff_sim::Register;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Convention {
    /// The default, and `fastcc`.
    Callable,
    /// `amdgpu_gfx`: callable, with `inreg` arguments from s4 on.
    Graphics,
    Shader,
    Kernel,
}

/// The last register holds the work-item's number.
const VECTOR_ARGUMENTS: usize = 31;
const SCALAR_ARGUMENTS: usize = 26;

/// Global memory, by its three names: flat, global and constant.
const GLOBAL_SPACES: [u32; 3] = [0, 1, 4];
const PRIVATE_SPACE: u32 = 5;

impl Convention {
    pub fn of(function: &Function) -> Convention {
        let has_uniform = function.parameters.iter().any(|each| each.attributes.is_inreg);
        match function.convention.as_str() {
            "amdgpu_kernel" | "spir_kernel" | "ptx_kernel" => Convention::Kernel,
            "amdgpu_gfx" => Convention::Graphics,
            shader if shader.starts_with("amdgpu_") => Convention::Shader,
            // The default convention has moved its `inreg` arguments from release to release.
            _ if has_uniform => Convention::Graphics,
            _ => Convention::Callable,
        }
    }

    fn keyword(self, original: &str) -> &str {
        match self {
            Convention::Callable if original == "fastcc" => original,
            Convention::Callable => "",
            Convention::Graphics => "amdgpu_gfx",
            // Other stages drop unused arguments, or expect more.
            Convention::Shader => "amdgpu_cs",
            Convention::Kernel => "amdgpu_kernel",
        }
    }

    /// The type that carries `ty`.
    fn carrier(self, ty: &Type, is_result: bool, generation: u8) -> Type {
        let carrier = |member: &Type| self.carrier(member, is_result, generation);
        let element = match ty {
            Type::Void => return Type::Void,
            Type::Scalar(element) | Type::Vector(_, element) => *element,
            _ if ty.members().all(|(member, _)| carrier(member) == *member) => return ty.clone(),
            _ => return Type::structure(ty.members().map(|m| carrier(m.0)).collect(), false),
        };
        let has_halves = generation >= 8 || self == Convention::Kernel;
        let is_stable = match element.bits() {
            32 | 64 => true,
            16 => has_halves || *ty == Type::int(16),
            8 => true,
            1 => *ty == Type::BOOL && self == Convention::Callable,
            _ => !ty.is_vector() && self == Convention::Callable,
        };
        let widened = ty.with_element(Scalar::Int(element.bits().next_multiple_of(32)));
        if self != Convention::Shader || !is_result {
            return if is_stable { ty.clone() } else { widened };
        }
        // A shader returns integers in scalar registers, which cannot hold a value for each lane.
        if element.bits() == 16 && has_halves {
            return ty.with_element(Scalar::Half);
        }
        match if ty.bits().is_multiple_of(32) { ty.bits() / 32 } else { widened.bits() / 32 } {
            _ if element == Scalar::Float => ty.clone(),
            1 => Scalar::Float.into(),
            words => Type::Vector(words, Scalar::Float),
        }
    }
}

/// The module as it is compiled, with its entry first, or why it cannot be run.
pub fn adapt(module: &Module, generation: u8) -> Result<Module, String> {
    let convention = Convention::of(&module.functions[0]);
    if let Some(what) = obstacle(module, convention) {
        return Err(format!("{what} is outside the supported subset"));
    }
    let mut module = module.clone();
    let entry = &mut module.functions[0];
    entry.convention = convention.keyword(&entry.convention).into();
    entry.result_attributes.is_inreg = false;
    for at in 0..entry.parameters.len() {
        let ty = entry.parameters[at].ty.clone();
        let carrier = convention.carrier(&ty, false, generation);
        if carrier == ty {
            continue;
        }
        // A stand-in takes the uses, so that the conversion alone reads the parameter.
        let stand_in = entry.insert(0, Instruction::new(Op::Freeze, ty.clone(), Vec::new()));
        entry.replace_uses(at, &stand_in);
        let parameter = &mut entry.parameters[at];
        let is_inreg = parameter.attributes.is_inreg;
        (parameter.ty, parameter.attributes) =
            (carrier, Attributes { is_inreg, ..Default::default() });
        let (argument, mut index) = (entry.value(at), 0);
        let converted = convert(entry, &mut index, argument, &ty);
        entry.replace_uses(entry.parameters.len() + index, &converted);
        entry.remove(index);
    }
    let carrier = convention.carrier(&entry.result, true, generation);
    if carrier != entry.result {
        let mut index = 0;
        while let Some(instruction) = entry.body.get(index) {
            if instruction.op == Op::Return {
                let result = instruction.operands[0].clone();
                let converted = convert(entry, &mut index, result, &carrier);
                entry.body[index].operands[0] = converted;
            }
            index += 1;
        }
        (entry.result, entry.result_attributes) = (carrier, Attributes::default());
    }
    match Frame::of(entry) {
        Some(_) => Ok(module),
        None => Err("passing values on the stack is outside the supported subset".into()),
    }
}

fn obstacle(module: &Module, convention: Convention) -> Option<&'static str> {
    let entry = &module.functions[0];
    let has_pointer = |ty: &Type| ty.leaves().iter().any(|leaf| leaf.scalar.is_pointer());
    let is_global = |ty: &Type| GLOBAL_SPACES.iter().any(|&at| *ty == Scalar::Pointer(at).into());
    let is_private = |ty: &Type| *ty == Scalar::Pointer(PRIVATE_SPACE).into();
    let is_odd = |ty: &Type| has_pointer(ty) && !is_global(ty);
    if entry.parameters.iter().any(|each| is_odd(&each.ty) || each.attributes.byval.is_some()) {
        return Some("a parameter that is byval or points to other than global memory");
    }
    if has_pointer(&entry.result) || convention == Convention::Kernel && entry.result != Type::Void
    {
        return Some("returning a pointer, or a value from a kernel,");
    }
    module.functions.iter().enumerate().find_map(|(at, function)| {
        function.body.iter().find_map(|Instruction { op, ty, operands, .. }| match op {
            Op::Call(callee) if *callee == entry.name => Some("recursion"),
            Op::WorkItem
                if at > 0 || matches!(convention, Convention::Shader | Convention::Graphics) =>
            {
                Some("the work-item's number in a shader, a callee or beside `inreg`")
            }
            Op::Alloca { .. } if !is_private(ty) => Some("an alloca without addrspace(5)"),
            // It may move to LDS, whose share for each work-item is read from the dispatch packet.
            Op::Alloca { .. } if convention == Convention::Kernel => Some("an alloca in a kernel"),
            Op::AddrSpaceCast if is_odd(ty) || is_odd(&operands[0].ty) => {
                Some("casting a pointer to or from other than global memory")
            }
            Op::Load { .. } if has_pointer(ty) => Some("loading a pointer"),
            Op::Store { .. } if has_pointer(&operands[0].ty) => Some("storing a pointer"),
            _ => None,
        })
    })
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

/// Where one scalar lies.
#[derive(Clone, Copy, Debug)]
pub struct Slot {
    pub scalar: Scalar,
    pub home: Home,
    pub extension: Extension,
}

#[derive(Clone, Copy, Debug)]
pub enum Home {
    /// From this bit of a register on, and into the next.
    Register { is_scalar: bool, number: u8, shift: u32 },
    /// At this byte of a kernel's arguments.
    Memory(u64),
}

/// What fills the rest of a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extension {
    Garbage,
    Zero,
    Sign,
}

impl Slot {
    pub fn is_uniform(&self) -> bool {
        !matches!(self.home, Home::Register { is_scalar: false, .. })
    }

    /// Each register that it takes up, with the bit of the value at which that register starts.
    pub fn registers(&self) -> impl Iterator<Item = (Register, u32)> + use<> {
        let (is_scalar, first, count) = match self.home {
            Home::Register { is_scalar, number, .. } => {
                (is_scalar, number, self.scalar.bits().div_ceil(32))
            }
            Home::Memory(_) => (false, 0, 0),
        };
        let register = if is_scalar { Register::Sgpr } else { Register::Vgpr };
        (0..count).map(move |word| (register(first + word as u8), 32 * word))
    }

    pub fn shift(&self) -> u32 {
        if let Home::Register { shift, .. } = self.home { shift } else { 0 }
    }

    /// The bits that the convention defines, and their values.
    pub fn extend(&self, bits: u64) -> (u64, u64) {
        let whole = Scalar::Int(self.scalar.bits().next_multiple_of(32)).mask();
        match self.extension {
            Extension::Garbage => (self.scalar.mask(), bits),
            Extension::Zero => (whole, bits),
            Extension::Sign => (whole, self.scalar.signed(bits) as u64 & whole),
        }
    }
}

/// One slot for each leaf of the parameters and of the result.
pub struct Frame {
    pub convention: Convention,
    pub arguments: Vec<Slot>,
    pub results: Vec<Slot>,
}

/// Without an operating system in the triple, the grid's sizes come before a kernel's arguments.
const KERNEL_ARGUMENTS_START: u64 = 36;

impl Frame {
    /// Of an adapted function. Nothing if its values do not fit the registers.
    pub fn of(function: &Function) -> Option<Frame> {
        let convention = Convention::of(function);
        let first_scalar = if convention == Convention::Graphics { 4 } else { 0 };
        let (mut scalars, mut vectors, mut offset) = (first_scalar, 0, 0_u64);
        let mut frame = Frame { convention, arguments: Vec::new(), results: Vec::new() };
        for parameter in &function.parameters {
            let (ty, attributes) = (&parameter.ty, &parameter.attributes);
            if convention == Convention::Kernel {
                let start = offset.next_multiple_of(ty.alignment());
                frame.arguments.extend(ty.leaves().iter().map(|leaf| Slot {
                    scalar: leaf.scalar,
                    home: Home::Memory(KERNEL_ARGUMENTS_START + start + leaf.bit_offset / 8),
                    extension: Extension::Garbage,
                }));
                offset = start + ty.size();
            } else {
                let next = if attributes.is_inreg { &mut scalars } else { &mut vectors };
                assign(ty, attributes, next, &mut frame.arguments);
            }
        }
        let mut results = 0;
        assign(&function.result, &function.result_attributes, &mut results, &mut frame.results);
        let fits =
            scalars - first_scalar <= SCALAR_ARGUMENTS && vectors.max(results) <= VECTOR_ARGUMENTS;
        fits.then_some(frame)
    }
}

/// Elements of 16 bits share registers in pairs. All others have their own.
fn assign(ty: &Type, attributes: &Attributes, next: &mut usize, slots: &mut Vec<Slot>) {
    let extension = match attributes {
        Attributes { is_zeroext: true, .. } => Extension::Zero,
        Attributes { is_signext: true, .. } => Extension::Sign,
        _ => Extension::Garbage,
    };
    ty.for_each_part(0, &mut |part, _| {
        let Some(scalar) = part.element() else { return };
        let stride =
            if scalar.bits() == 16 { 16 } else { scalar.bits().next_multiple_of(32) as usize };
        slots.extend((0..part.leaf_count()).map(|at| at * stride).map(|bit| {
            let (number, shift) = ((*next + bit / 32) as u8, bit as u32 % 32);
            Slot {
                scalar,
                home: Home::Register { is_scalar: attributes.is_inreg, number, shift },
                extension,
            }
        }));
        *next += (part.leaf_count() * stride).div_ceil(32);
    });
}
