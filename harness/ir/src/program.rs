//! Modules, functions and instructions.

use std::sync::Arc;

use crate::{Cell, Flags, FloatPredicate, IntPredicate, Math, Type};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Module {
    pub functions: Vec<Function>,
}

impl Module {
    pub fn position(&self, name: &str) -> Option<usize> {
        self.functions.iter().position(|function| function.name == name)
    }

    /// Function `index` as the first of a module, followed by all that it calls.
    pub fn extract(&self, index: usize) -> Self {
        let mut kept = vec![index];
        let mut next = 0;
        while let Some(&caller) = kept.get(next) {
            for callee in self.functions[caller].callees().filter_map(|name| self.position(name)) {
                if !kept.contains(&callee) {
                    kept.push(callee);
                }
            }
            next += 1;
        }
        Self { functions: kept.into_iter().map(|at| self.functions[at].clone()).collect() }
    }

    /// Renames functions and the calls to them, so that many modules can be printed as one.
    pub fn rename(&mut self, new_name: impl Fn(&str) -> String) {
        for function in &mut self.functions {
            function.name = new_name(&function.name);
            for instruction in &mut function.body {
                if let Op::Call(callee) = &mut instruction.op {
                    *callee = new_name(callee);
                }
            }
        }
    }
}

impl From<Function> for Module {
    fn from(function: Function) -> Self {
        Self { functions: vec![function] }
    }
}

/// Values are numbered: first the parameters, then every instruction of `body`. Blocks are
/// numbered too, and each ends with its terminator.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Function {
    pub name: String,
    /// A keyword such as `amdgpu_cs`. Empty for the default.
    pub convention: String,
    pub parameters: Vec<Parameter>,
    pub result: Type,
    pub result_attributes: Attributes,
    pub is_noinline: bool,
    pub body: Vec<Instruction>,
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

/// What decides how a value is passed. A call is printed with those of its callee.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Attributes {
    pub is_inreg: bool,
    pub is_zeroext: bool,
    pub is_signext: bool,
    pub byval: Option<Type>,
    pub align: Option<u64>,
}

impl Function {
    /// With an empty body, to be filled by `push`.
    pub fn new(name: impl Into<String>, parameters: Vec<Parameter>, result: Type) -> Self {
        Self {
            name: name.into(),
            convention: String::new(),
            parameters,
            result,
            result_attributes: Attributes::default(),
            is_noinline: false,
            body: Vec::new(),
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

    pub fn operands(&self) -> impl Iterator<Item = &Operand> {
        self.body.iter().flat_map(|instruction| &instruction.operands)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Instruction {
    pub op: Op,
    pub flags: Flags,
    /// Of the result.
    pub ty: Type,
    pub operands: Vec<Operand>,
    /// Where a terminator goes, or where each operand of a phi comes from.
    pub blocks: Vec<usize>,
}

impl Instruction {
    pub fn new(op: Op, ty: Type, operands: Vec<Operand>) -> Self {
        Self { op, flags: Flags::NONE, ty, operands, blocks: Vec::new() }
    }
}

/// Operands are in the order in which LLVM IR writes them.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    Math(Math),
    ICmp(IntPredicate),
    FCmp(FloatPredicate),
    /// `llvm.is.fpclass`, with its mask.
    IsClass(u16),
    /// `llvm.*.with.overflow` of `Add`, `Sub` or `Mul`.
    Overflow {
        math: Math,
        is_signed: bool,
    },
    /// `llvm.vector.reduce.*` of an integer operation.
    Reduce(Math),
    /// `llvm.amdgcn.workitem.id.x`. It evaluates to poison, as only a caller knows the thread.
    WorkItem,
    Select,
    Freeze,
    Bitcast,
    AddrSpaceCast,
    ExtractElement,
    InsertElement,
    /// The mask is the third operand.
    Shuffle,
    ExtractValue(Vec<u32>),
    InsertValue(Vec<u32>),
    Alloca {
        ty: Type,
        align: u64,
    },
    Load {
        align: u64,
    },
    Store {
        align: u64,
    },
    GetElementPtr(Type),
    Call(String),
    Phi,
    /// With one block and no operand, or two blocks and a condition.
    Branch,
    /// The value and the default block, then each case with its block.
    Switch,
    Return,
    Unreachable,
}

impl Op {
    pub fn is_terminator(&self) -> bool {
        matches!(self, Self::Branch | Self::Switch | Self::Return | Self::Unreachable)
    }

    pub fn has_effect(&self) -> bool {
        self.is_terminator() || matches!(self, Self::Store { .. } | Self::Call(_))
    }

    /// The instruction's keyword, or the intrinsic's name without its types.
    pub fn name(&self) -> std::borrow::Cow<'static, str> {
        let keyword = match self {
            Self::Math(math) => math.name(),
            Self::ICmp(_) => "icmp",
            Self::FCmp(_) => "fcmp",
            Self::IsClass(_) => "llvm.is.fpclass",
            Self::Overflow { math, is_signed } => {
                let sign = if *is_signed { 's' } else { 'u' };
                return format!("llvm.{sign}{}.with.overflow", math.name()).into();
            }
            Self::Reduce(math) => {
                let name = math.name().trim_start_matches("llvm.");
                return format!("llvm.vector.reduce.{name}").into();
            }
            Self::WorkItem => "llvm.amdgcn.workitem.id.x",
            Self::Select => "select",
            Self::Freeze => "freeze",
            Self::Bitcast => "bitcast",
            Self::AddrSpaceCast => "addrspacecast",
            Self::ExtractElement => "extractelement",
            Self::InsertElement => "insertelement",
            Self::Shuffle => "shufflevector",
            Self::ExtractValue(_) => "extractvalue",
            Self::InsertValue(_) => "insertvalue",
            Self::Alloca { .. } => "alloca",
            Self::Load { .. } => "load",
            Self::Store { .. } => "store",
            Self::GetElementPtr(_) => "getelementptr",
            Self::Call(_) => "call",
            Self::Phi => "phi",
            Self::Branch => "br",
            Self::Switch => "switch",
            Self::Return => "ret",
            Self::Unreachable => "unreachable",
        };
        keyword.into()
    }

    /// Every operation that is written as a call of an intrinsic.
    pub fn intrinsics() -> impl Iterator<Item = Self> {
        use Math::{Add, And, Mul, Or, SMax, SMin, Sub, UMax, UMin, Xor};
        let overflow = |math| [false, true].map(|is_signed| Self::Overflow { math, is_signed });
        let math = Math::ALL.iter().copied().filter(|math| math.is_intrinsic());
        math.map(Self::Math)
            .chain([Add, Sub, Mul].into_iter().flat_map(overflow))
            .chain([Add, Mul, And, Or, Xor, SMin, SMax, UMin, UMax].map(Self::Reduce))
            .chain([Self::IsClass(0), Self::WorkItem])
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Operand {
    pub ty: Type,
    pub source: Source,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    Value(usize),
    /// One cell for each leaf, exact or poison.
    Constant(Arc<[Cell]>),
    /// `undef`, which evaluates like poison but compiles otherwise.
    Undef,
}

impl Operand {
    pub fn constant(ty: Type, cells: impl IntoIterator<Item = Cell>) -> Self {
        Self { ty, source: Source::Constant(cells.into_iter().collect()) }
    }

    /// A constant with `bits`, cut to size, in every leaf.
    pub fn splat(ty: Type, bits: u64) -> Self {
        let cells = ty.leaves().into_iter().map(|leaf| Cell::exact(bits & leaf.scalar.mask()));
        Self::constant(ty, cells)
    }

    pub fn poison(ty: Type) -> Self {
        let count = ty.leaf_count();
        Self::constant(ty, std::iter::repeat_n(Cell::POISON, count))
    }

    pub fn value(&self) -> Option<usize> {
        match self.source {
            Source::Value(value) => Some(value),
            _ => None,
        }
    }

    pub fn cells(&self) -> Option<&[Cell]> {
        match &self.source {
            Source::Constant(cells) => Some(cells),
            _ => None,
        }
    }

    /// The bits of a scalar constant.
    pub fn known(&self) -> Option<u64> {
        match self.cells()? {
            [cell] => cell.known(),
            _ => None,
        }
    }
}
