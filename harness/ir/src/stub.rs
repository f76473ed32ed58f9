//! Gives declared functions a body, so that their callers can be run.

use rustc_hash::FxHashSet;

use crate::function::find_attribute;
use crate::{Flags, Function, Global, Module, Op, Operand, Scalar, Source, Target, Type, space};

/// Of what one call passes and returns.
const MAX_BYTES: u64 = 1 << 14;
const LANES: u32 = 64;

fn limits_memory(attributes: &[String]) -> bool {
    let names =
        ["memory", "readnone", "readonly", "argmemonly", "inaccessiblememonly", "speculatable"];
    names.iter().any(|name| find_attribute(attributes, name).is_some())
}

impl Module {
    /// Each body stores its arguments in a new global, and loads its result from there. It is weak,
    /// so llc knows no more of it than of a declaration.
    pub fn define_declarations(&mut self) {
        let mut restricted = FxHashSet::default();
        for call in self.functions.iter().flat_map(|function| &function.body) {
            if let (Op::Call(name), Some(site)) = (&call.op, call.call_site())
                && limits_memory(&site.attributes)
            {
                restricted.insert(name.clone());
            }
        }
        let names: FxHashSet<String> = self.symbols().map(String::from).collect();
        for declaration in std::mem::take(&mut self.declarations) {
            let may_store =
                !restricted.contains(&declaration.name) && !limits_memory(&declaration.attributes);
            let global = format!("{}.calls", declaration.name);
            let is_free = !names.contains(&global);
            match if is_free { stub(&declaration, self.target, &global, may_store) } else { None } {
                Some((function, global)) => {
                    self.functions.push(function);
                    self.globals.extend(global);
                }
                None => self.declarations.push(declaration),
            }
        }
    }
}

fn can_have_stub(function: &Function) -> bool {
    // llc itself gives a meaning to some names.
    let is_reserved = ["llvm.", "__nvvm"].iter().any(|start| function.name.starts_with(start));
    let mut parameters = function.parameters.iter();
    let is_plain = parameters
        .all(|each| each.ty != Type::Metadata && each.attributes.other("returned").is_none());
    let is_callable =
        matches!(&*function.convention, "" | "fastcc" | "coldcc" | "amdgpu_gfx" | "ptx_device");
    is_plain
        && is_callable
        && !is_reserved
        && !function.is_variadic
        && function.verbatim.is_none()
        && function.linkage != "extern_weak"
        && function.attribute("noreturn").is_none()
}

fn stub(
    declaration: &Function,
    target: Target,
    name: &str,
    may_store: bool,
) -> Option<(Function, Option<Global>)> {
    if !can_have_stub(declaration) {
        return None;
    }
    let visibility = declaration.linkage.replace("external", "");
    let linkage = format!("weak {}", visibility.trim()).trim_end().into();
    let mut function = Function { linkage, metadata: Vec::new(), ..declaration.clone() };
    if !may_store {
        let zero =
            (function.result != Type::Void).then(|| Operand::splat(function.result.clone(), 0));
        function.push(Op::Return, Type::Void, zero.into_iter().collect());
        return Some((function, None));
    }
    let passed = declaration
        .parameters
        .iter()
        .map(|each| each.attributes.byval.as_ref().unwrap_or(&each.ty));
    let mut fields: Vec<Type> = passed.cloned().collect();
    fields.extend((function.result != Type::Void).then(|| function.result.clone()));
    let record = Type::structure(fields.clone(), false);
    // No memory holds the pointers that are wider than 64 bits as they are.
    let mut is_storable =
        record.size() <= MAX_BYTES && record.leaf_count() <= crate::limits::VALUE_LEAVES;
    if is_storable {
        record.for_each_part(0, &mut |part, _| {
            is_storable &= !matches!(part.element(), Some(Scalar::Pointer { bits: 129.., .. }));
        });
    }
    if !is_storable {
        return None;
    }
    if fields.is_empty() {
        function.push(Op::Return, Type::Void, Vec::new());
        return Some((function, None));
    }
    let (pointer, word) =
        (Type::from(target.pointer(space::GLOBAL)), |bits| Operand::splat(Type::int(32), bits));
    let mut lane = word(0);
    if target == Target::Amdgpu {
        for half in ["llvm.amdgcn.mbcnt.lo", "llvm.amdgcn.mbcnt.hi"] {
            lane = function.push(
                Op::Intrinsic(half.into()),
                Type::int(32),
                vec![word(u64::MAX), lane],
            );
        }
    }
    let mut results = Vec::new();
    for (at, ty) in fields.iter().enumerate() {
        let base = Operand { ty: pointer.clone(), source: Source::Symbol(name.into()) };
        let indices = vec![base, lane.clone(), word(at as u64)];
        let address = function.push(Op::GetElementPtr(record.clone()), pointer.clone(), indices);
        let align = ty.alignment();
        if let Some(parameter) = declaration.parameters.get(at) {
            let mut value = function.value(at);
            if parameter.attributes.byval.is_some() {
                let align = parameter.attributes.align.unwrap_or(1);
                value = function.push(Op::Load { align }, ty.clone(), vec![value]);
            }
            function.push(Op::Store { align }, Type::Void, vec![value, address]);
        } else {
            results.push(function.push(Op::Load { align }, ty.clone(), vec![address]));
        }
        function.body.last_mut().expect("it was just added").flags = Flags::VOLATILE;
    }
    function.push(Op::Return, Type::Void, results);
    let global = Global {
        align: Some(record.alignment()),
        ..Global::new(name, space::GLOBAL, Type::array(LANES, record))
    };
    Some((function, Some(global)))
}
