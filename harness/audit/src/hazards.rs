//! Looks for the sequences of `rules/*.txt`. A fact is the beginning of one that is still open.

use std::cell::RefCell;
use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use wavediff_isa::Subtarget;

use crate::Function;
use crate::class::{Class, HALVES, Usage};
use crate::dataflow::{self, Analysis, Fact, Origin};
use crate::diagnostic::Diagnostic;
use crate::graph::{Graph, OpId};
use crate::op::{Op, Operand, Span, UNKNOWN_READS};
use crate::table::{Count, Gap, Link, MAX_STEPS, Row, Step, TABLE};

/// An index into the rows that apply to one target.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct RowId(u8);

#[derive(Clone, Copy, Default)]
struct RowSet(u128);

impl RowSet {
    fn has(self, row: RowId) -> bool {
        self.0 >> row.0 & 1 != 0
    }

    fn set(&mut self, row: RowId, is_in: bool) {
        self.0 |= u128::from(is_in) << row.0;
    }

    fn iter(self) -> impl Iterator<Item = RowId> {
        let rest = std::iter::successors(Some(self.0), |bits| Some(bits & bits.wrapping_sub(1)));
        rest.take_while(|&bits| bits != 0).map(|bits| RowId(bits.trailing_zeros() as u8))
    }
}

/// The rows that a class of instructions may take part in, before its operands are looked at.
#[derive(Clone, Copy, Default)]
struct Roles {
    /// By the step that it may be.
    steps: [RowSet; MAX_STEPS],
    /// By the gap that it may shorten, end, or follow as the next step.
    gaps: [RowSet; MAX_STEPS - 1],
}

struct Rules {
    rows: Vec<&'static Row>,
    roles: Vec<Roles>,
    by_class: FxHashMap<Class, usize>,
}

thread_local! {
    static RULES: RefCell<FxHashMap<Subtarget, Rules>> = RefCell::default();
}

impl Rules {
    fn new(subtarget: &Subtarget) -> Rules {
        let rows: Vec<_> = TABLE.rows.iter().filter(|row| row.applies_to(subtarget)).collect();
        assert!(rows.len() <= 128, "a set of rows has 128 bits");
        Rules { rows, roles: Vec::new(), by_class: FxHashMap::default() }
    }

    fn row(&self, id: RowId) -> &'static Row {
        self.rows[usize::from(id.0)]
    }

    /// An index into `roles`.
    fn classify(&mut self, class: Class) -> usize {
        *self.by_class.entry(class).or_insert_with(|| {
            let mut roles = Roles::default();
            for (row, id) in self.rows.iter().zip((0..).map(RowId)) {
                for (step, rows) in row.steps.iter().zip(&mut roles.steps) {
                    rows.set(id, step.class.admits(class));
                }
                for (index, gap) in row.gaps.iter().enumerate() {
                    let ends = gap.until.iter().any(|step| step.class.admits(class));
                    let is_counted = !gap.counts.is_empty();
                    roles.gaps[index].set(id, ends || is_counted || roles.steps[index + 1].has(id));
                }
            }
            self.roles.push(roles);
            self.roles.len() - 1
        })
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Progress {
    row: RowId,
    /// The index of the gap that it is in.
    gap: u8,
    /// What the gap's counts still ask for.
    left: [u8; 2],
    passes: u8,
    registers: Span,
    /// See [`Link::Other`].
    other: Span,
}

#[derive(Clone, Copy)]
struct Open {
    progress: Progress,
    origin: Origin,
}

impl Fact for Open {
    type Key = Progress;

    fn key(&self) -> Progress {
        self.progress
    }

    fn age(&self) -> u8 {
        0
    }

    fn origin(&mut self) -> &mut Origin {
        &mut self.origin
    }
}

struct Hazards<'a> {
    graph: &'a Graph,
    rules: &'a Rules,
    /// For each instruction, an index into the rules' roles.
    roles: Vec<usize>,
    /// The rows for whose every step the function has an instruction.
    possible: RowSet,
    /// The sequences that the current instruction begins or carries on.
    opened: Vec<Open>,
    /// The worst case of each rule at each consumer.
    found: BTreeMap<(OpId, &'static str), Open>,
}

pub fn check(function: &Function, graph: &Graph) -> Vec<Diagnostic> {
    RULES.with_borrow_mut(|known| {
        let subtarget = &function.subtarget;
        let rules = known.entry(*subtarget).or_insert_with(|| Rules::new(subtarget));
        let caller = rules.classify(Class::CALL);
        let roles: Vec<usize> = graph.ops.iter().map(|op| rules.classify(op.class)).collect();
        let callers = graph.is_callable.then_some(caller);
        let possible = possible_rows(rules, roles.iter().copied().chain(callers));
        if possible.0 == 0 {
            return Vec::new();
        }
        let (opened, found) = (Vec::new(), BTreeMap::new());
        let mut hazards = Hazards { graph, rules, roles, possible, opened, found };
        let entry = callers.map_or(Vec::new(), |caller| hazards.left_by_caller(caller));
        let trails = dataflow::solve(graph, &mut hazards, entry);
        let diagnostics = hazards.found.iter().map(|(&(consumer, _), open)| Diagnostic {
            path: trails.path(graph, open.origin),
            ..hazards.describe(&graph[consumer], open)
        });
        diagnostics.collect()
    })
}

fn possible_rows(rules: &Rules, roles: impl Iterator<Item = usize>) -> RowSet {
    let mut present = [RowSet::default(); MAX_STEPS];
    for index in roles {
        for (all, one) in present.iter_mut().zip(&rules.roles[index].steps) {
            all.0 |= one.0;
        }
    }
    let mut possible = RowSet::default();
    for id in present[0].iter() {
        possible.set(id, present[..rules.row(id).steps.len()].iter().all(|rows| rows.has(id)));
    }
    possible
}

fn initial_counts(gap: &Gap, length: u8) -> [u8; 2] {
    let mut left = [u8::MAX; 2];
    for (left, count) in left.iter_mut().zip(&gap.counts) {
        *left = match *count {
            Count::WaitStates(by_passes) => by_passes[length.clamp(2, 16).ilog2() as usize - 1],
            Count::Instructions(count, _) => count,
            Count::Clause => length,
        };
    }
    left
}

/// The registers of each operand that a step admits, or none at all if it asks for no operand.
fn registers_of<'a>(step: &'a Step, operands: &'a [Operand]) -> impl Iterator<Item = Span> + 'a {
    let admits = |o: &&Operand| step.operand.as_ref().is_some_and(|filter| filter.admits(o.usage));
    let spans = operands.iter().filter(admits).map(|&Operand { span, .. }| match step.link {
        Link::Pair => Span { first: span.first & !1, end: span.end.next_multiple_of(2) },
        _ => span,
    });
    spans.chain(step.operand.is_none().then(Span::default))
}

impl Hazards<'_> {
    /// A caller's earlier code is as unknown as a callee's.
    fn left_by_caller(&self, caller: usize) -> Vec<Open> {
        let mut facts = Vec::new();
        for row in RowSet(self.rules.roles[caller].steps[0].0 & self.possible.0).iter() {
            let (other, left) = (Span::default(), [u8::MAX; 2]);
            let Row { steps, gaps, .. } = self.rules.row(row);
            if steps[0].operand.is_some() && gaps.first().is_some_and(|gap| gap.counts.is_empty()) {
                for registers in registers_of(&steps[0], &UNKNOWN_READS) {
                    let progress = Progress { row, gap: 0, left, passes: 0, registers, other };
                    facts.push(Open { progress, origin: Origin::default() });
                }
            }
        }
        facts
    }

    /// Whether the sequence is still open after the instruction.
    fn carry(&mut self, open: &mut Open, id: OpId, roles: &Roles) -> bool {
        let (op, index) = (&self.graph[id], usize::from(open.progress.gap));
        let row = self.rules.row(open.progress.row);
        let gap = &row.gaps[index];
        if gap.ends_at_va_vdst
            && let Some(unfinished) = op.va_vdst
            && unfinished <= initial_counts(gap, 0)[0] - open.progress.left[0]
        {
            return false;
        }
        if roles.steps[index + 1].has(open.progress.row) && self.follow(open, id, row) {
            // The wait that the diagnostic asks for would serve later consumers too.
            return false;
        }
        for (left, count) in open.progress.left.iter_mut().zip(&gap.counts) {
            *left = left.saturating_sub(match *count {
                Count::WaitStates(_) => op.wait_states,
                Count::Instructions(_, class) => op.is(class).into(),
                Count::Clause => 1,
            });
        }
        let Progress { registers, other, .. } = open.progress;
        let ends = |step: &Step| {
            let is_linked = |span: Span| match step.link {
                Link::Same => span.overlaps(registers) || span.overlaps(other),
                Link::Covers => span.covers(registers),
                _ => true,
            };
            step.class.admits(op.class)
                && registers_of(step, self.graph.operands(op)).any(is_linked)
        };
        !open.progress.left.contains(&0) && !gap.until.iter().any(ends)
    }

    /// Tries the instruction as the next step, and says whether it completes the sequence.
    fn follow(&mut self, open: &Open, id: OpId, row: &Row) -> bool {
        let (graph, before) = (self.graph, open.progress);
        let (op, next) = (&graph[id], Progress { gap: before.gap + 1, ..before });
        let step = &row.steps[usize::from(next.gap)];
        let Some(filter) = &step.operand else { return self.reach(next, open.origin, id) };
        let admits = |operand: &Operand| {
            let mut usage = operand.usage;
            usage.set(Usage::SAME_REGISTERS, operand.span == before.registers);
            usage.set(Usage::EXACT, operand.span == before.registers && op.length == before.passes);
            let opcode = |op: &Op| op.instruction.form.opcode.name;
            let is_same = |producer| std::ptr::eq(opcode(&graph[producer]), opcode(op));
            usage.set(Usage::SAME_OPCODE, open.origin.producer.is_some_and(is_same));
            let shares_half = |own: &Operand| {
                own.span.overlaps(operand.span)
                    && own.usage.contains(Usage::WRITE)
                    && own.usage.intersects(operand.usage & HALVES)
            };
            let shares_half = |producer| graph.operands(&graph[producer]).iter().any(shares_half);
            usage.set(Usage::SAME_HALF, open.origin.producer.is_some_and(shares_half));
            filter.admits(usage)
        };
        let operands = graph.operands(op);
        for operand in operands {
            let overlaps = before.registers.is_empty() || operand.span.overlaps(before.registers);
            if overlaps == (step.link == Link::Other) || !admits(operand) {
                continue;
            }
            let is_other =
                |o: &Operand| o.span != operand.span && o.span.overlaps(next.other) && admits(o);
            let next = match step.link {
                Link::Other => Progress { other: operand.span, ..next },
                Link::Both if operands.iter().any(is_other) => next,
                Link::Both => continue,
                _ if before.registers.is_empty() => Progress { registers: operand.span, ..next },
                _ => Progress { registers: operand.span.intersection(before.registers), ..next },
            };
            if self.reach(next, open.origin, id) {
                return true;
            }
        }
        false
    }

    /// The instruction is the step before the gap of `progress`. Says whether that is the last.
    fn reach(&mut self, mut progress: Progress, origin: Origin, id: OpId) -> bool {
        let row = self.rules.row(progress.row);
        let Some(gap) = row.gaps.get(usize::from(progress.gap)) else {
            let open = Open { progress, origin };
            let worst = self.found.entry((id, row.rule.name)).or_insert(open);
            if progress.left > worst.progress.left {
                *worst = open;
            }
            return true;
        };
        progress.passes = self.graph[id].length;
        if !gap.continues {
            progress.left = initial_counts(gap, progress.passes);
        }
        if !progress.left.contains(&0) {
            self.opened.push(Open { progress, origin: Origin::of(id) });
        }
        false
    }

    fn describe(&self, consumer: &Op, open: &Open) -> Diagnostic {
        let Progress { row, left: [left, _], passes, registers, .. } = open.progress;
        let row = self.rules.row(row);
        let mut fix = row.fix.to_string();
        let mut message = match row.gaps.last().map(|gap| (gap, gap.counts.first())) {
            None => "the hardware does not run this correctly".to_string(),
            Some((gap, Some(Count::WaitStates(_)))) if fix.is_empty() => {
                // Before GFX9 an `s_nop` repeats at most eight times, and no rule there needs more.
                fix = match left {
                    ..=16 => format!("s_nop {}", left - 1),
                    _ => format!("s_nop 15; s_nop {}", left - 17),
                };
                let needed = initial_counts(gap, passes)[0];
                let plural = if needed == 1 { "" } else { "s" };
                format!("needs {needed} wait state{plural} and has {}", needed - left)
            }
            Some(_) => "nothing keeps it apart from the producer".to_string(),
        };
        if !registers.is_empty() {
            message = format!("{}: {message}", registers.name(self.graph.isa));
        }
        let producer = open.origin.producer.map(|id| self.graph[id].place());
        Diagnostic { producer, fix, ..Diagnostic::at(consumer.place(), row.rule, message) }
    }
}

impl Analysis for Hazards<'_> {
    type Fact = Open;

    fn step(&mut self, facts: &mut Vec<Open>, id: OpId) {
        let (graph, rules) = (self.graph, self.rules);
        let roles = &rules.roles[self.roles[id.index()]];
        facts.retain_mut(|open| {
            let is_concerned = roles.gaps[usize::from(open.progress.gap)].has(open.progress.row);
            !is_concerned || self.carry(open, id, roles)
        });
        for row in RowSet(roles.steps[0].0 & self.possible.0).iter() {
            let (other, left) = (Span::default(), [0; 2]);
            for registers in registers_of(&rules.row(row).steps[0], graph.operands(&graph[id])) {
                let progress = Progress { row, gap: 0, left, passes: 0, registers, other };
                self.reach(progress, Origin::default(), id);
            }
        }
        for new in self.opened.drain(..) {
            let implies = |old: &&mut Open| {
                Progress { registers: new.progress.registers, ..old.progress } == new.progress
                    && old.progress.registers.covers(new.progress.registers)
            };
            match facts.iter_mut().find(implies) {
                Some(old) if old.progress == new.progress => *old = new,
                Some(_) => {}
                None => facts.push(new),
            }
        }
    }
}
