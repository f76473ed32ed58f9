//! Gives the results that LLVM's language reference allows for a function, in all work-items of a
//! workgroup at once.
//!
//! Where the IR leaves something open, the evaluator gives a set that holds every allowed value, or
//! declines the input. So code that leaves the set is wrong, and code that stays in it may be right.

mod access;
mod atomic;
mod compute;
mod control;
mod facts;
mod float;
mod float_math;
mod inputs;
mod integer;
mod intrinsic;
mod machine;
mod memory;
mod order;
mod plan;
mod pointer;
mod promise;
mod trials;
mod whole_wave;
mod wide_integer;

use std::sync::OnceLock;

use rustc_hash::FxHashMap;

pub use trials::Trials;

use crate::extract::{Symbol, symbol_table};
use crate::{Cell, Launch, Module, Trial};
use facts::Facts;
use plan::Plan;

/// Why a run says nothing about what compiled code must do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Undefined {
    #[error("a division by zero or with overflow")]
    Division,
    #[error("a branch on poison")]
    Branch,
    #[error("a memory access out of bounds, or through an undefined pointer")]
    BadAccess,
    #[error("a misaligned memory access")]
    Misaligned,
    #[error("a call that does not fit its callee")]
    BadCall,
    #[error("`unreachable` or a trap")]
    Unreachable,
    #[error("a broken promise, such as `noundef` or `llvm.assume`")]
    Promise,
    #[error("a lane that is killed")]
    Killed,
    #[error("too many steps, nested calls or bytes of stack")]
    TooLong,
    #[error("a race between work-items")]
    Race,
    #[error("a barrier, cross-lane operation or uniform operand on which the lanes disagree")]
    Divergent,
    #[error("an operation whose outcome is left open")]
    Open,
}

type Result<T> = std::result::Result<T, Undefined>;

/// Runs the functions of a module that passes `Function::verify`. Build it once for many runs.
pub struct Evaluator<'a> {
    module: &'a Module,
    symbols: FxHashMap<&'a str, Symbol>,
    facts: Vec<OnceLock<Facts>>,
    plans: Vec<OnceLock<Plan>>,
}

impl<'a> Evaluator<'a> {
    pub fn new(module: &'a Module) -> Self {
        Self {
            module,
            symbols: symbol_table(module),
            facts: module.functions.iter().map(|_| OnceLock::new()).collect(),
            plans: module.functions.iter().map(|_| OnceLock::new()).collect(),
        }
    }

    pub fn module(&self) -> &'a Module {
        self.module
    }

    /// Why the module's function number `entry`, or one that it may call, cannot be evaluated.
    pub fn obstacle(&self, entry: usize) -> Option<&str> {
        self.reachable(entry).into_iter().find_map(|at| self.facts(at).obstacle.as_deref())
    }

    /// Calls a function in one work-item, with the leaves of all its parameters in a row. Its
    /// pointers lead nowhere.
    pub fn run(&self, entry: usize, arguments: &[Cell]) -> Result<Vec<Cell>> {
        let launch = Launch::wave(1, 64);
        let mut machine = machine::Machine::new(self, &launch, inputs::Inputs::none(&launch));
        let results = machine.enter(entry, arguments)?;
        machine.first_failure().map_or(Ok(results), Err)
    }

    /// As `run`, with the arguments of each work-item of a launch.
    pub fn run_all(&self, entry: usize, launch: &Launch, arguments: &[Vec<u64>]) -> Result<Trial> {
        let mut machine = machine::Machine::new(self, launch, inputs::Inputs::none(launch));
        let cells: Vec<_> = arguments.iter().flatten().copied().map(Cell::exact).collect();
        let results = machine.enter(entry, &cells)?;
        match machine.first_failure() {
            Some(undefined) => Err(undefined),
            None => Ok(machine.into_trial(&cells, &results)),
        }
    }

    fn plan(&self, function: usize) -> &Plan {
        self.plans[function].get_or_init(|| Plan::of(self.module, &self.module.functions[function]))
    }
}
