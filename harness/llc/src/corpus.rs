//! IR programs as lines of a corpus.

use wavediff_ir::{Evaluator, Extractor, Module, Op, Pointers, Target, parse};

/// In bytes. A longer program takes more time than its mutants are worth.
const LONGEST: usize = 16 << 10;

/// Nothing if it is too long. IR needs no line ends, and ours has no comments.
pub(crate) fn line(module: &Module) -> Option<String> {
    let text = module.print(Pointers::Opaque);
    (text.len() <= LONGEST)
        .then(|| text.lines().map(str::trim).collect::<Vec<_>>().join(" ").trim().into())
}

pub(crate) fn program(line: &str) -> Option<Module> {
    let parsed = parse(line, Target::Amdgpu).ok().filter(|parsed| parsed.refusals.is_empty())?;
    Some(parsed.module).filter(|module| !module.functions.is_empty())
}

/// A line for each function of a file that we can evaluate, and that every chip can run.
pub fn lines_of(text: &str) -> Vec<String> {
    let Ok(parsed) = parse(text, Target::Amdgpu) else { return Vec::new() };
    let extractor = Extractor::new(&parsed.module);
    let programs = (0..parsed.module.functions.len()).map(|at| extractor.program(at));
    let usable = programs
        .filter(|module| is_portable(module) && Evaluator::new(module).obstacle(0).is_none());
    usable.filter_map(|module| line(&crate::document::with_plain_names(&module))).collect()
}

fn is_portable(module: &Module) -> bool {
    const EVERYWHERE: [&str; 6] =
        ["workitem.id", "workgroup.id", "readfirstlane", "readlane", "mbcnt", "s.barrier"];
    let needs_a_feature = |op: &Op| match op {
        Op::Asm(_) => true,
        Op::Intrinsic(name) => name
            .split_once("amdgcn.")
            .is_some_and(|(_, own)| !EVERYWHERE.iter().any(|known| own.starts_with(known))),
        _ => false,
    };
    module.functions.iter().all(|function| {
        ["target-cpu", "target-features"].iter().all(|name| function.attribute(name).is_none())
            && function.linkage.is_empty()
            && !function.body.iter().any(|each| needs_a_feature(&each.op))
    })
}

/// The sorts of instruction in a line, by which a corpus is kept small.
pub fn ingredients(line: &str) -> Vec<String> {
    let Some(module) = program(line) else { return Vec::new() };
    let describe = |function: &wavediff_ir::Function, each: &wavediff_ir::Instruction| {
        let sources = each.operands.iter().filter_map(|operand| function.definition(operand));
        format!(
            "{} {} {}",
            each.op.name(),
            each.ty,
            sources.map(|source| source.op.name()).collect::<String>()
        )
    };
    let functions = module.functions.iter();
    functions
        .flat_map(|function| function.body.iter().map(move |each| describe(function, each)))
        .collect()
}
