//! The simpler neighbours of a program. Besides removing parts, they move it towards a plain
//! form (`add`, `i32`, no vector, no constant), so that what remains tells the cause.

mod coarse;
mod cost;
mod fine;
pub(crate) mod retype;

use rustc_hash::FxHashSet;

use crate::references::Reference;
use crate::{Extractor, Function, Module};

/// Up to this many instructions, all neighbours are made at once, and sorted.
const SMALL: usize = 32;
/// Up to this many, changes of single instructions are enough.
const TINY: usize = 12;

fn edited<T: Clone>(original: &T, edit: impl FnOnce(&mut T)) -> T {
    let mut copy = original.clone();
    edit(&mut copy);
    copy
}

impl Module {
    /// Valid modules that are simpler by `cost`. The first function is the entry: only it may
    /// change its signature, and what it no longer needs is dropped.
    ///
    /// Those of a small module come simplest first. Those of a large one are made as they are
    /// asked for, and the ones that take away most come first.
    pub fn neighbours(&self) -> impl Iterator<Item = Self> + '_ {
        let mut all = self.neighbours_from(0).map(|(_, module)| module);
        let mut sorted: Vec<_> = if self.is_small() { all.by_ref().collect() } else { Vec::new() };
        sorted.sort_by_cached_key(Self::cost);
        sorted.into_iter().chain(all)
    }

    /// Whether making all its neighbours at once costs little.
    pub fn is_small(&self) -> bool {
        self.cost().0 <= SMALL
    }

    /// The neighbours, coarsest first, each with the number of its edit. Edits before `first` are
    /// skipped, which is quick.
    pub fn neighbours_from(&self, first: usize) -> impl Iterator<Item = (usize, Self)> + '_ {
        let cost = self.cost();
        let mut mentions = 0;
        self.clone().visit(&mut |reference| {
            mentions += usize::from(
                matches!(reference, Reference::Symbol(name) if *name == self.functions[0].name),
            );
        });
        // Its definition is one mention.
        let is_free = move |at: usize| at == 0 && mentions == 1;
        let functions =
            move || self.functions.iter().enumerate().filter(|(_, f)| f.verbatim.is_none());
        let coarse =
            (cost.0 > TINY).then(|| coarse::variants(self, is_free(0))).into_iter().flatten();
        let fine = functions().flat_map(move |(at, function)| {
            fine::variants(function, is_free(at)).map(move |variant| (at, variant))
        });
        let changed =
            coarse.chain(fine).enumerate().skip(first).filter_map(move |(edit, (at, variant))| {
                Some((edit, self.with(at, variant, is_free(at))?))
            });
        let undecorated = coarse::undecorated(self).take_while(move |_| first == 0);
        let mut seen = FxHashSet::default();
        undecorated
            .map(|module| (0, module))
            .chain(changed)
            .map(|(edit, module)| (edit, Extractor::new(&module).extract(&[0])))
            .filter(move |(_, module)| module.cost() < cost && seen.insert(fingerprint(module)))
    }

    /// With `variant` as function number `at`, if that is valid.
    fn with(&self, at: usize, mut variant: Function, may_change_signature: bool) -> Option<Self> {
        if variant.operands().any(|operand| operand.value() == Some(usize::MAX)) {
            return None;
        }
        variant.tidy();
        variant.verify(self).ok()?;
        if may_change_signature {
            variant.remove_unused_parameters();
        }
        Some(edited(self, |module| module.functions[at] = variant))
    }
}

fn fingerprint(module: &Module) -> u64 {
    std::hash::BuildHasher::hash_one(&rustc_hash::FxBuildHasher, module)
}
