//! Finds missing waits and hazards in AMDGPU machine code, without running it.
//!
//! # What it proves
//!
//! If [`audit`] reports nothing, then on every path from the function's entry:
//!
//! - every instruction decodes and is legal;
//! - no instruction reads or overwrites a register that an earlier one may still write, or
//!   overwrites one that an earlier one may still read, and nothing is in flight at a return;
//! - no sequence of instructions matches a row of `rules/*.txt`.
//!
//! The last two are forward dataflow analyses, run to a fixed point over the control-flow graph.
//! Each fact remembers the instruction that caused it and the blocks that it came through, so a
//! [`Diagnostic`] shows a path on which the rule is broken.
//!
//! # What it cannot prove
//!
//! It knows no values. It takes every branch both ways, does not follow computed jumps or register
//! numbers that M0 offsets, and cannot tell whether two addresses are the same. What only the source
//! program says, such as which access is a release, comes in as [`Assumptions`].
//!
//! ```
//! use wavediff_audit::{Function, audit};
//! use wavediff_isa::{Isa, Subtarget};
//!
//! let subtarget = Subtarget::new("gfx900", "")?;
//! let mut code = Vec::new();
//! for line in ["global_load_dword v0, v[2:3], off", "v_mov_b32 v1, v0", "s_endpgm"] {
//!     code.extend(Isa::of(subtarget.target).parse(line)?.bytes());
//! }
//! let report = audit(&Function::new(subtarget, &code));
//! assert_eq!(report.diagnostics[0].fix, "s_waitcnt vmcnt(0)");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod class;
mod dataflow;
mod diagnostic;
mod graph;
mod hazards;
mod memory_model;
mod object;
mod op;
mod table;
mod waits;

use wavediff_isa::{Features, Subtarget};

pub use diagnostic::{Diagnostic, Evidence, Kind, Place, Rule};
pub use memory_model::{Atomic, Operation, Scope};
pub use object::{Symbol, functions_of};

use graph::Graph;

#[derive(Clone, Copy)]
pub struct Function<'a> {
    pub subtarget: Subtarget,
    /// From the first instruction on. Relocations need not be applied.
    pub code: &'a [u8],
    pub entry: Entry,
    /// Only a kernel records its wave size. Without it, the subtarget's is replaced by a guess.
    pub knows_wave_size: bool,
    pub assumptions: Assumptions,
}

/// How a function is declared, which says what holds at its start and end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Entry {
    /// The hardware starts it, with nothing in flight.
    Kernel,
    /// It is callable if it returns through `s[30:31]`. Otherwise it is a shader, which may run off
    /// its end into the next part.
    Function,
    /// As a function, but its end is not known.
    Label,
    /// The source program says which of the two it is.
    Callable,
    Shader,
}

/// What comes before a function's barriers in the source program.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Barriers {
    /// They are taken to be there for the stores to LDS before them.
    #[default]
    Unknown,
    /// Some barrier has no fence, so it need not wait for anything.
    Unfenced,
    /// Each follows a fence that releases all memory to at least this scope.
    Released(Scope),
}

/// What the source program says and the machine code does not. The default knows nothing.
#[derive(Clone, Copy, Debug, Default)]
pub struct Assumptions {
    /// Nothing tells LDS accesses apart, so a read must wait for every load into LDS.
    pub lds_accesses_alias: bool,
    pub barriers: Barriers,
    /// No scalar load's address is known to be aligned to more bytes than this.
    pub max_alignment: Option<u32>,
    pub atomic: Option<Atomic>,
}

pub struct Report {
    /// In the order of their consumers.
    pub diagnostics: Vec<Diagnostic>,
    /// The number of instructions that control can reach.
    pub instructions: usize,
    /// The offset after the last of them.
    pub end: u32,
    /// Whether the atomic access of the assumptions was found, and so checked.
    pub found_atomic: bool,
    /// A computed jump that may lead to instructions which were not checked.
    pub unfollowed: Option<Place>,
}

impl<'a> Function<'a> {
    pub fn new(subtarget: Subtarget, code: &'a [u8]) -> Function<'a> {
        let (entry, assumptions) = (Entry::Function, Assumptions::default());
        Function { subtarget, code, entry, knows_wave_size: true, assumptions }
    }

    fn with_wave64(mut self, wave64: bool) -> Function<'a> {
        self.subtarget.target.wave64 = wave64;
        self
    }
}

pub fn audit(function: &Function) -> Report {
    if function.knows_wave_size || !function.subtarget.target.chip.has(Features::WAVE32) {
        return check(function, Graph::decode(function));
    }
    let (wave32, wave64) = (function.with_wave64(false), function.with_wave64(true));
    let check_wave64 = || check(&wave64, Graph::decode(&wave64));
    let decoded = Graph::decode(&wave32);
    let shown = decoded.0.shown_wave_size();
    if shown == Some(64) {
        return check_wave64();
    }
    let report = check(&wave32, decoded);
    if shown.is_some() || report.diagnostics.is_empty() {
        return report;
    }
    // Code that is right for either size has the benefit of the doubt.
    std::cmp::min_by_key(report, check_wave64(), |report| report.diagnostics.len())
}

fn check(function: &Function, (graph, mut diagnostics): (Graph, Vec<Diagnostic>)) -> Report {
    let atomic = memory_model::locate(function, &graph);
    let found_atomic = atomic.is_some();
    diagnostics.extend(waits::check(function, &graph, atomic.as_ref()));
    diagnostics.extend(atomic.into_iter().flat_map(|atomic| atomic.diagnostics));
    diagnostics.extend(hazards::check(function, &graph));
    diagnostics.sort_by_key(|diagnostic| diagnostic.consumer.offset);
    let (instructions, unfollowed) = (graph.ops.len(), graph.unfollowed(function));
    Report { diagnostics, instructions, end: graph.end, found_atomic, unfollowed }
}
