//! Takes functions out of a module with what they need, and joins many modules into one.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::references::Reference;
use crate::{Module, NamedMetadata, NodeId, Source};

/// Named metadata that lists facts about single functions, and does not set anything for all.
const PER_PROGRAM: [&str; 2] = ["nvvm.annotations", "llvm.dbg.cu"];

/// What the callees of all small functions of a module may have together, and those of each at least.
const CALLEE_INSTRUCTIONS: usize = 10_000;
const FEWEST_CALLEE_INSTRUCTIONS: usize = 120;
/// What it costs llc to compile any function, in instructions.
const FUNCTION_COST: usize = 50;

/// Where a module holds a symbol.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Symbol {
    Function(usize),
    Declaration(usize),
    Global(usize),
}

pub(crate) fn symbol_table(module: &Module) -> FxHashMap<&str, Symbol> {
    let places = (0..module.functions.len())
        .map(Symbol::Function)
        .chain((0..module.declarations.len()).map(Symbol::Declaration))
        .chain((0..module.globals.len()).map(Symbol::Global));
    module.symbols().zip(places).collect()
}

/// Once it is built, an extraction takes time in proportion to its result.
pub struct Extractor<'a> {
    module: &'a Module,
    symbols: FxHashMap<&'a str, Symbol>,
    /// The entries of named metadata, by the number of their list. An entry that starts with a
    /// symbol is about that symbol, and is kept only with it.
    entries: FxHashMap<Option<Symbol>, Vec<(usize, NodeId)>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Part {
    Symbol(Symbol),
    Node(NodeId),
}

impl<'a> Extractor<'a> {
    pub fn new(module: &'a Module) -> Self {
        let symbols = symbol_table(module);
        let mut entries = FxHashMap::<_, Vec<_>>::default();
        for (list, named) in module.named_metadata.iter().enumerate() {
            for node in &named.nodes {
                let first = module.nodes.get(node).and_then(|text| text.constants().next());
                let subject = match first.map(|operand| &operand.source) {
                    Some(Source::Symbol(name)) => symbols.get(name.as_str()).copied(),
                    _ => None,
                };
                entries.entry(subject).or_default().push((list, *node));
            }
        }
        Self { module, symbols, entries }
    }

    /// A module that starts with these functions, and has all that they refer to.
    pub fn extract(&self, functions: &[usize]) -> Module {
        self.extract_within(functions, usize::MAX)
    }

    /// One function as a program that can be run. Its callees are kept as far as they are near it and
    /// small, and all others get the body of `Module::define_declarations`. So the programs of all
    /// functions of a module are together not much larger than the module.
    pub fn program(&self, function: usize) -> Module {
        let own = self.module.functions[function].body.len();
        let share =
            (CALLEE_INSTRUCTIONS / self.module.functions.len()).max(FEWEST_CALLEE_INSTRUCTIONS);
        let mut program = self.extract_within(&[function], share + 2 * own);
        program.define_declarations();
        program
    }

    /// Callees are only declared once they would exceed `budget`.
    fn extract_within(&self, functions: &[usize], mut budget: usize) -> Module {
        let mut new = Module { target: self.module.target, ..Module::default() };
        let mut lists = vec![Vec::new(); self.module.named_metadata.len()];
        let mut list_entries = |subject, parts: &mut Vec<Part>| {
            for &(list, node) in self.entries.get(&subject).into_iter().flatten() {
                lists[list].push(node);
                parts.push(Part::Node(node));
            }
        };
        let mut parts: Vec<_> =
            functions.iter().map(|&index| Part::Symbol(Symbol::Function(index))).collect();
        list_entries(None, &mut parts);
        let (mut seen, mut next) = (FxHashSet::default(), 0);
        while let Some(&part) = parts.get(next) {
            next += 1;
            if !seen.insert(part) {
                continue;
            }
            if let (Part::Symbol(Symbol::Function(at)), true) = (part, next > functions.len()) {
                let callee = &self.module.functions[at];
                let Some(rest) = budget.checked_sub(FUNCTION_COST + callee.body.len()) else {
                    new.declarations.push(callee.declaration());
                    continue;
                };
                budget = rest;
            }
            if let Part::Symbol(symbol) = part {
                list_entries(Some(symbol), &mut parts);
            }
            self.copy(part, &mut new, &mut parts);
        }
        for (named, nodes) in self.module.named_metadata.iter().zip(lists) {
            if !nodes.is_empty() {
                new.named_metadata.push(NamedMetadata { name: named.name.clone(), nodes });
            }
        }
        new
    }

    fn copy(&self, part: Part, new: &mut Module, needed: &mut Vec<Part>) {
        let mut need = |reference: Reference| match reference {
            Reference::Symbol(name) => {
                needed.extend(self.symbols.get(name.as_str()).copied().map(Part::Symbol));
            }
            Reference::Node(node) => needed.push(Part::Node(*node)),
        };
        match part {
            Part::Symbol(Symbol::Function(at)) => {
                push(&mut new.functions, &self.module.functions[at]).visit(&mut need);
            }
            Part::Symbol(Symbol::Declaration(at)) => {
                push(&mut new.declarations, &self.module.declarations[at]).visit(&mut need);
            }
            Part::Symbol(Symbol::Global(at)) => {
                push(&mut new.globals, &self.module.globals[at]).visit(&mut need);
            }
            Part::Node(node) => {
                if let Some(text) = self.module.nodes.get(&node) {
                    new.nodes.entry(node).or_insert(text.clone()).visit(&mut need);
                }
            }
        }
    }
}

fn push<'a, T: Clone>(list: &'a mut Vec<T>, item: &T) -> &'a mut T {
    list.push(item.clone());
    list.last_mut().expect("it was just added")
}

impl Module {
    /// Function `index` as the first of a module, followed by all that it needs.
    pub fn extract(&self, index: usize) -> Self {
        Extractor::new(self).extract(&[index])
    }

    /// What `join` calls number `number` of a program's `symbols`.
    pub fn symbol(program: usize, number: usize) -> String {
        format!("f{number}_{program}")
    }

    /// Equal for programs whose module flags and other settings for a whole module are the same.
    pub fn batch_key(&self) -> String {
        let is_setting = |named: &&NamedMetadata| !PER_PROGRAM.contains(&named.name.as_str());
        let named_metadata: Vec<_> =
            self.named_metadata.iter().filter(is_setting).cloned().collect();
        if named_metadata.is_empty() {
            return String::new();
        }
        let all = Self { named_metadata, nodes: self.nodes.clone(), ..Self::default() };
        Extractor::new(&all).extract(&[]).to_string()
    }

    /// One module that holds all `programs`, each given with its number. They must have the same `batch_key`.
    pub fn join<'a>(programs: impl IntoIterator<Item = (usize, &'a Self)>) -> Self {
        let mut joined = Self::default();
        let mut own_symbols = FxHashSet::default();
        let mut node_count = 0;
        for (place, (program, original)) in programs.into_iter().enumerate() {
            let numbers: FxHashMap<&str, usize> = original.symbols().zip(0..).collect();
            let (mut copy, mut new_nodes) = (original.clone(), FxHashMap::default());
            copy.visit(&mut |reference| match reference {
                Reference::Symbol(name) if name.starts_with("llvm.") => {}
                Reference::Symbol(name) => {
                    let number = numbers.get(name.as_str()).copied().unwrap_or(usize::MAX);
                    *name = Self::symbol(program, number);
                }
                Reference::Node(node) => {
                    *node = *new_nodes.entry(*node).or_insert_with(|| {
                        node_count += 1;
                        NodeId(node_count - 1)
                    });
                }
            });
            let mut is_new =
                |name: &String| !name.starts_with("llvm.") || own_symbols.insert(name.clone());
            joined.target = copy.target;
            joined.functions.append(&mut copy.functions);
            joined.declarations.extend(copy.declarations.into_iter().filter(|d| is_new(&d.name)));
            joined.globals.extend(copy.globals.into_iter().filter(|global| is_new(&global.name)));
            joined.nodes.extend(copy.nodes);
            for named in copy.named_metadata {
                // LLVM appends a list to an earlier one of the same name.
                if place == 0 || PER_PROGRAM.contains(&named.name.as_str()) {
                    joined.named_metadata.push(named);
                }
            }
        }
        joined
    }
}
