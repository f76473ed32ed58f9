//! Instructions, and what is attached to them.

use std::sync::Arc;

use crate::{
    Asm, Attachment, Attributes, Flags, FloatPredicate, Function, IntPredicate, Math, Operand,
    Type, Update,
};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Instruction {
    pub op: Op,
    pub flags: Flags,
    /// Of the result.
    pub ty: Type,
    pub operands: Vec<Operand>,
    /// Where a terminator goes, or where each operand of a phi comes from.
    pub blocks: Vec<usize>,
    /// `None` if they would be empty.
    pub details: Option<Arc<Details>>,
}

/// What few instructions have.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Details {
    pub metadata: Vec<Attachment>,
    /// Of an atomic access or fence, as written: `syncscope("agent") acquire`.
    pub ordering: String,
    /// Without it, a call has the convention and attributes of its callee.
    pub call: Option<CallSite>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct CallSite {
    /// Such as `tail`, or empty.
    pub marker: String,
    pub convention: String,
    pub result: Attributes,
    pub arguments: Vec<Attributes>,
    pub attributes: Vec<String>,
    /// If the callee is variadic, the number of its parameters.
    pub fixed_count: Option<usize>,
}

impl CallSite {
    /// What a call of `callee` has if it says nothing else.
    pub fn of(callee: &Function) -> Self {
        Self {
            convention: callee.convention.clone(),
            result: callee.result_attributes.clone(),
            arguments: callee.parameters.iter().map(|each| each.attributes.clone()).collect(),
            fixed_count: callee.is_variadic.then_some(callee.parameters.len()),
            ..Self::default()
        }
    }
}

impl Instruction {
    pub fn new(op: Op, ty: Type, operands: Vec<Operand>) -> Self {
        Self { op, flags: Flags::NONE, ty, operands, blocks: Vec::new(), details: None }
    }

    pub fn edit_details(&mut self, edit: impl FnOnce(&mut Details)) {
        let mut details = Arc::unwrap_or_clone(self.details.take().unwrap_or_default());
        edit(&mut details);
        self.details = (details != Details::default()).then(|| Arc::new(details));
    }

    pub fn metadata(&self) -> &[Attachment] {
        self.details.as_ref().map_or(&[], |details| &details.metadata)
    }

    /// Empty unless it is atomic.
    pub fn ordering(&self) -> &str {
        self.details.as_ref().map_or("", |details| &details.ordering)
    }

    pub fn call_site(&self) -> Option<&CallSite> {
        self.details.as_ref()?.call.as_ref()
    }

    pub fn has_effect(&self) -> bool {
        self.op.has_effect() || self.flags.has(Flags::VOLATILE) || !self.ordering().is_empty()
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
    /// Any other intrinsic, by its name as written.
    Intrinsic(Arc<str>),
    Select,
    Freeze,
    Bitcast,
    AddrSpaceCast,
    PtrToInt,
    IntToPtr,
    ExtractElement,
    InsertElement,
    /// The mask is the third operand.
    Shuffle,
    ExtractValue(Vec<u32>),
    InsertValue(Vec<u32>),
    /// With the count as its operand, if it has one.
    Alloca {
        ty: Type,
        /// 0 leaves it to llc.
        align: u64,
    },
    Load {
        align: u64,
    },
    Store {
        align: u64,
    },
    GetElementPtr(Type),
    AtomicRmw {
        update: Update,
        align: u64,
    },
    CmpXchg {
        align: u64,
    },
    Fence,
    Call(String),
    /// The callee is the last operand.
    CallIndirect,
    Asm(Arc<Asm>),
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

    /// Whether it is written as a call, and its result may depend on more than its operands.
    pub fn is_call(&self) -> bool {
        matches!(self, Self::Call(_) | Self::CallIndirect | Self::Intrinsic(_) | Self::Asm(_))
    }

    pub fn writes_memory(&self) -> bool {
        matches!(self, Self::Store { .. } | Self::AtomicRmw { .. } | Self::CmpXchg { .. })
    }

    /// Whether it may have to run though its result is unused.
    pub fn has_effect(&self) -> bool {
        self.is_terminator() || self.is_call() || self.writes_memory() || *self == Self::Fence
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
            Self::Intrinsic(name) => return without_types(name).to_owned().into(),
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
            Self::PtrToInt => "ptrtoint",
            Self::IntToPtr => "inttoptr",
            Self::AtomicRmw { .. } => "atomicrmw",
            Self::CmpXchg { .. } => "cmpxchg",
            Self::Fence => "fence",
            Self::Call(_) | Self::CallIndirect => "call",
            Self::Asm(_) => "asm",
            Self::Phi => "phi",
            Self::Branch => "br",
            Self::Switch => "switch",
            Self::Return => "ret",
            Self::Unreachable => "unreachable",
        };
        keyword.into()
    }

    /// Every operation with a variant of its own that is written as a call of an intrinsic.
    pub fn intrinsics() -> impl Iterator<Item = Self> {
        use Math::{Add, And, Mul, Or, SMax, SMin, Sub, UMax, UMin, Xor};
        let overflow = |math| [false, true].map(|is_signed| Self::Overflow { math, is_signed });
        let math = Math::ALL.iter().copied().filter(|math| math.is_intrinsic());
        math.map(Self::Math)
            .chain([Add, Sub, Mul].into_iter().flat_map(overflow))
            .chain([Add, Mul, And, Or, Xor, SMin, SMax, UMin, UMax].map(Self::Reduce))
            .chain([Self::IsClass(0)])
    }
}

/// An intrinsic's name without the last parts that look like types, such as `.v2f32.p1`.
pub(crate) fn without_types(name: &str) -> &str {
    let is_type = |part: &str| {
        let width = part.strip_prefix("bf").or(part.strip_prefix(['i', 'f']));
        // An element or a pointee may follow the number.
        let holder = part.strip_prefix(['v', 'p', 'a']);
        part.starts_with("sl_")
            || width.is_some_and(|rest| rest.parse::<u32>().is_ok())
            || holder.is_some_and(|rest| rest.starts_with(char::is_numeric))
    };
    let mut stem = name;
    while let Some((before, last)) = stem.rsplit_once('.') {
        if !is_type(last) {
            break;
        }
        stem = before;
    }
    stem
}
