//! Functions, their parameters and their attributes.

use std::ops::RangeInclusive;

use crate::{Attachment, Instruction, Op, Operand, Scalar, Source, Type, Verbatim};

/// Values are numbered: first the parameters, then every instruction of `body`. Blocks are
/// numbered too, and each ends with its terminator.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Function {
    pub name: String,
    /// Such as `internal hidden`. Empty for the default.
    pub linkage: String,
    /// A keyword such as `amdgpu_cs`. Empty for the default.
    pub convention: String,
    pub parameters: Vec<Parameter>,
    pub is_variadic: bool,
    pub result: Type,
    pub result_attributes: Attributes,
    /// As written, with groups spelled out: `noinline`, `"target-cpu"="gfx900"`.
    pub attributes: Vec<String>,
    pub metadata: Vec<Attachment>,
    /// Empty in a declaration, and if there is `verbatim`.
    pub body: Vec<Instruction>,
    /// What is printed in place of all the above.
    pub verbatim: Option<Box<Verbatim>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Parameter {
    pub ty: Type,
    pub attributes: Attributes,
}

impl From<Type> for Parameter {
    fn from(ty: Type) -> Self {
        Self { ty, attributes: Attributes::default() }
    }
}

/// Of a parameter, an argument or a result.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Attributes {
    pub is_inreg: bool,
    pub is_zeroext: bool,
    pub is_signext: bool,
    /// The argument is wrapped, as in `metadata i32 %x`.
    pub is_metadata: bool,
    pub byval: Option<Type>,
    pub byref: Option<Type>,
    pub sret: Option<Type>,
    pub align: Option<u64>,
    /// As written: `noundef`, `range(i32 0, 64)`.
    pub others: Vec<String>,
}

impl Attributes {
    /// What the pointer is said to point to.
    pub fn pointee(&self) -> Option<&Type> {
        self.byval.as_ref().or(self.byref.as_ref()).or(self.sret.as_ref())
    }

    /// The value of one of `others`: what is in its brackets, or nothing.
    pub fn other(&self, name: &str) -> Option<&str> {
        find_attribute(&self.others, name)
    }
}

pub(crate) fn find_attribute<'a>(attributes: &'a [String], name: &str) -> Option<&'a str> {
    // Of two with the same name, the last counts.
    attributes.iter().rev().find_map(|attribute| {
        let rest = attribute.trim_start_matches('"').strip_prefix(name)?;
        let is_whole = rest.is_empty() || rest.starts_with(['"', '(', ' ']);
        let value = rest.trim_start_matches(['"', '=', '(', ' ']).trim_end_matches(['"', ')']);
        is_whole.then_some(value)
    })
}

/// What a function's attributes say of its denormal floats.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Denormals {
    #[default]
    Ieee,
    /// They become zero, as inputs and as results.
    Flushed,
    /// Either may happen. Modes that treat inputs and results differently count as this.
    Dynamic,
}

impl Function {
    /// With an empty body, to be filled by `push`.
    pub fn new(name: impl Into<String>, parameters: Vec<Parameter>, result: Type) -> Self {
        Self {
            name: name.into(),
            linkage: String::new(),
            convention: String::new(),
            parameters,
            is_variadic: false,
            result,
            result_attributes: Attributes::default(),
            attributes: Vec::new(),
            metadata: Vec::new(),
            body: Vec::new(),
            verbatim: None,
        }
    }

    /// Its header, without what only a definition can have.
    pub(crate) fn declaration(&self) -> Self {
        Self {
            convention: self.convention.clone(),
            is_variadic: self.is_variadic,
            result_attributes: self.result_attributes.clone(),
            attributes: self.attributes.clone(),
            ..Self::new(&self.name, self.parameters.clone(), self.result.clone())
        }
    }

    pub fn value_count(&self) -> usize {
        self.parameters.len() + self.body.len()
    }

    pub fn type_of(&self, value: usize) -> &Type {
        match value.checked_sub(self.parameters.len()) {
            Some(index) => &self.body[index].ty,
            None => &self.parameters[value].ty,
        }
    }

    /// The operand that names a parameter or an instruction's result.
    pub fn value(&self, value: usize) -> Operand {
        Operand { ty: self.type_of(value).clone(), source: Source::Value(value) }
    }

    /// The instruction whose result an operand is.
    pub fn definition(&self, operand: &Operand) -> Option<&Instruction> {
        self.body.get(operand.value()?.checked_sub(self.parameters.len())?)
    }

    /// Appends an instruction with the result type `ty`, and gives its result.
    pub fn push(&mut self, op: Op, ty: Type, operands: Vec<Operand>) -> Operand {
        self.body.push(Instruction::new(op, ty, operands));
        self.value(self.value_count() - 1)
    }

    pub fn callees(&self) -> impl Iterator<Item = &str> {
        self.body.iter().filter_map(|instruction| match &instruction.op {
            Op::Call(callee) => Some(callee.as_str()),
            _ => None,
        })
    }

    /// Whether it calls an `Op::Intrinsic` whose name starts so.
    pub fn calls(&self, prefix: &str) -> bool {
        let mut ops = self.body.iter().map(|instruction| &instruction.op);
        ops.any(|op| matches!(op, Op::Intrinsic(name) if name.starts_with(prefix)))
    }

    pub fn operands(&self) -> impl Iterator<Item = &Operand> {
        self.body.iter().flat_map(|instruction| &instruction.operands)
    }

    /// Whether a call can pass these types and expect `result`.
    pub(crate) fn accepts(&self, arguments: &[Operand], result: &Type) -> bool {
        let (count, wanted) = (arguments.len(), self.parameters.len());
        (count == wanted || self.is_variadic && count > wanted)
            && self.result == *result
            && self.parameters.iter().zip(arguments).all(|(own, given)| own.ty == given.ty)
    }

    /// The value of an attribute, which is empty for one such as `noinline`.
    pub fn attribute(&self, name: &str) -> Option<&str> {
        find_attribute(&self.attributes, name)
    }

    pub fn is_kernel(&self) -> bool {
        self.convention.ends_with("_kernel")
    }

    /// Whether it runs with the IEEE bit of an AMD chip's MODE set, as all but shaders do.
    pub fn expects_ieee(&self) -> bool {
        let is_shader = self.convention.starts_with("amdgpu_")
            && !self.is_kernel()
            && !self.convention.starts_with("amdgpu_gfx");
        self.attribute("amdgpu-ieee").map_or(!is_shader, |value| value == "true")
    }

    pub fn denormals(&self, float: Scalar) -> Denormals {
        // The attribute that replaces the other two after LLVM 22.
        if self.attribute("denormal_fpenv").is_some() {
            return Denormals::Dynamic;
        }
        let own = match float {
            // Both targets compute `bfloat` as `float`.
            Scalar::Float | Scalar::BFloat => self.attribute("denormal-fp-math-f32"),
            _ => None,
        };
        match own.or(self.attribute("denormal-fp-math")) {
            None | Some("" | "ieee" | "ieee,ieee") => Denormals::Ieee,
            Some("preserve-sign" | "preserve-sign,preserve-sign") => Denormals::Flushed,
            Some(_) => Denormals::Dynamic,
        }
    }

    /// How many work-items a workgroup may have, if the function says.
    pub fn workgroup_sizes(&self) -> Option<RangeInclusive<u32>> {
        let (least, most) = self.attribute("amdgpu-flat-work-group-size")?.split_once(',')?;
        Some(least.trim().parse().ok()?..=most.trim().parse().ok()?)
    }
}
