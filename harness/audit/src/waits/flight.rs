//! What is in flight, and how issuing and waiting change that.

use wavediff_isa::{Counter, FeatureSetting, Features, Isa, Modifier, Role, Subtarget, selector};

use crate::class::{Class, HALVES, Usage};
use crate::dataflow::{Fact, Origin};
use crate::graph::{Graph, OpId};
use crate::op::{Op, Span};

/// The events of one counter that complete in the order of their issue.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Queue {
    /// In no order, so only a count of 0 shows that one is complete.
    Unordered,
    Vector,
    Lds,
    Gds,
    Message,
    LdsDirect,
    ColorExport,
    PositionExport,
    PrimitiveExport,
    DualSourceExport,
    ParameterExport,
}

/// The results that reach their registers in the order of their issue.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Writer {
    Unordered,
    Load,
    Sample,
    Bvh,
    Lds,
    LdsDirect,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Event {
    /// Registers are yet to be written.
    Result(Writer),
    /// Registers are yet to be read.
    Source,
    /// Any access but the invalidation of a cache.
    Access,
    LdsStore,
    ScratchStore,
    WriteBack,
    LoadToLds,
    /// A load into LDS when nothing else has been put there, so that any read is of its data.
    FirstLoadToLds,
    /// The latest access, if it may be an acquire.
    Acquire,
    /// The atomic access that the source program describes.
    Atomic,
    /// Not an event, and no wait ends it: the function has not written to LDS.
    LdsIsEmpty,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    pub counter: Counter,
    pub queue: Queue,
    pub event: Event,
    pub registers: Span,
    /// The bits of [`HALVES`].
    pub halves: u32,
}

#[derive(Clone, Copy, Debug)]
pub struct InFlight {
    pub key: Key,
    /// How many events of its queue came after it. While it is incomplete so are they, so a wait
    /// for this count or less shows that it is complete.
    pub younger: u8,
    pub origin: Origin,
}

impl Fact for InFlight {
    type Key = Key;

    fn key(&self) -> Key {
        self.key
    }

    fn age(&self) -> u8 {
        self.younger
    }

    fn origin(&mut self) -> &mut Origin {
        &mut self.origin
    }
}

impl InFlight {
    pub fn unordered(counter: Counter, event: Event, registers: Span, origin: Origin) -> InFlight {
        let key = Key { counter, queue: Queue::Unordered, event, registers, halves: HALVES.bits() };
        InFlight { key, younger: 0, origin }
    }
}

/// How one target counts and orders its events.
pub struct Model {
    isa: &'static Isa,
    limits: [u8; Counter::ALL.len()],
    flat_reaches_lds: bool,
    flat_is_ordered: bool,
    has_return_types: bool,
    msaa_load_is_sample: bool,
}

impl Model {
    pub fn new(isa: &'static Isa, subtarget: &Subtarget) -> Model {
        Model {
            isa,
            limits: Counter::ALL.map(|counter| isa.counter_limit(counter).unwrap_or(0)),
            // Without global instructions every global access is a flat one, and nothing tells it
            // from one that may go to LDS. A split workgroup has no LDS.
            flat_reaches_lds: isa.has(Features::GLOBAL_INSTRUCTIONS)
                && subtarget.tgsplit != FeatureSetting::On,
            flat_is_ordered: isa.has(Features::ORDERED_FLAT_COUNTS),
            has_return_types: isa.has(Features::VMEM_RETURN_TYPES),
            msaa_load_is_sample: isa.has(Features::MSAA_LOAD_IS_SAMPLE),
        }
    }

    fn queue(&self, op: &Op, counter: Counter) -> Queue {
        if op.is(Class::FLAT) && self.flat_reaches_lds && !self.flat_is_ordered {
            Queue::Unordered
        } else if op.is(Class::VMEM) {
            if counter == Counter::Ds { Queue::Lds } else { Queue::Vector }
        } else if op.is(Class::LDS) {
            Queue::Lds
        } else if op.is(Class::GDS) {
            Queue::Gds
        } else if op.is(Class::LDS_DIRECT) {
            Queue::LdsDirect
        } else if op.is(Class::MESSAGE) && !op.is(Class::BARRIER) {
            Queue::Message
        } else if op.is(Class::EXPORT) {
            // The targets of Vega ISA 11.1 and RDNA3 ISA 14.
            match op.instruction.immediate(Role::Tgt) {
                Some(12..=16) => Queue::PositionExport,
                Some(20) => Queue::PrimitiveExport,
                Some(21..=22) => Queue::DualSourceExport,
                Some(32..) => Queue::ParameterExport,
                _ => Queue::ColorExport,
            }
        } else {
            Queue::Unordered
        }
    }

    /// The order in which an instruction's result, or the part that `counter` counts, arrives.
    pub fn writer(&self, op: &Op, counter: Counter) -> Writer {
        if op.is(Class::LDS) || (op.is(Class::FLAT) && counter == Counter::Ds) {
            Writer::Lds
        } else if op.is(Class::LDS_DIRECT) {
            Writer::LdsDirect
        } else if !op.is(Class::VMEM) || self.isa.has(Features::SPLIT_COUNTERS) {
            Writer::Unordered
        } else if !self.has_return_types {
            Writer::Load
        } else if op.is(Class::SAMPLE) || (self.msaa_load_is_sample && op.is(Class::MSAA_LOAD)) {
            Writer::Sample
        } else if op.is(Class::BVH) {
            Writer::Bvh
        } else {
            Writer::Load
        }
    }

    /// The counters that an instruction raises.
    pub fn counters(&self, op: &Op) -> impl Iterator<Item = Counter> {
        let skips_lds = op.is(Class::FLAT) && !self.flat_reaches_lds;
        // A signal is a message, but no manual has it count unless it has an answer.
        let is_uncounted = op.is(Class::BARRIER) && !op.is(Class::BARRIER_IS_FIRST);
        let counts =
            move |&counter: &Counter| !(is_uncounted || (skips_lds && counter == Counter::Ds));
        op.counters.iter().filter(counts)
    }

    pub fn issue(&self, graph: &Graph, facts: &mut Vec<InFlight>, id: OpId, is_atomic: bool) {
        let op = &graph[id];
        let is_access = op.is(Class::LOAD | Class::STORE | Class::ATOMIC) && !op.is(Class::SMEM);
        let loads_to_lds = op.class.contains(Class::LOAD | Class::USES_LDS);
        let stores_to_lds = op.is(Class::LDS | Class::FLAT) && op.is(Class::STORE | Class::ATOMIC);
        let lds_was_empty = facts.iter().any(|fact| fact.key.event == Event::LdsIsEmpty);
        facts.retain(|fact| match fact.key.event {
            Event::Acquire => !is_access,
            Event::LdsIsEmpty => !stores_to_lds && !loads_to_lds,
            Event::FirstLoadToLds => !stores_to_lds,
            _ => true,
        });
        for counter in self.counters(op) {
            let queue = self.queue(op, counter);
            self.advance(facts, counter, queue);
            let mut add = |event, registers, halves: Usage| {
                let key = Key { counter, queue, event, registers, halves: halves.bits() };
                let new = InFlight { key, younger: 0, origin: Origin::of(id) };
                match facts.iter_mut().find(|old| old.key == key) {
                    Some(old) => *old = new,
                    None => facts.push(new),
                }
            };
            let counts_reads = counter == Counter::Export && !op.is(Class::LDS_DIRECT);
            let late_reads = match op.is(Class::EXPORT) {
                true => Usage::DATA | Usage::EXEC,
                false => Usage::DATA,
            };
            for operand in graph.operands(op) {
                let usage = operand.usage;
                if counts_reads && usage.contains(Usage::READ) && usage.intersects(late_reads) {
                    add(Event::Source, operand.span, HALVES);
                } else if !counts_reads && usage.contains(Usage::WRITE) {
                    add(Event::Result(self.writer(op, counter)), operand.span, usage & HALVES);
                }
            }
            let is_vector = counter != Counter::Ds && op.is(Class::VMEM);
            let may_acquire =
                op.is(Class::ATOMIC) || op.class.contains(Class::LOAD | Class::COHERENT);
            // Below the system's scope, GFX12 has nothing to write back (AMDGPUUsage's memory model).
            let writes_back = op.is(Class::WRITE_BACK)
                && op.instruction.modifier(Modifier::Scope).is_none_or(|scope| scope == 3);
            let events = [
                (Event::Access, !op.is(Class::INVALIDATE)),
                (Event::LdsStore, op.class.contains(Class::LDS | Class::STORE)),
                (Event::ScratchStore, op.class.contains(Class::SCRATCH | Class::STORE)),
                (Event::WriteBack, is_vector && writes_back),
                (Event::LoadToLds, loads_to_lds),
                (Event::FirstLoadToLds, loads_to_lds && lds_was_empty),
                (Event::Acquire, is_vector && may_acquire),
                (Event::Atomic, is_atomic),
            ];
            for (event, applies) in events {
                if applies && !counts_reads {
                    add(event, Span::default(), HALVES);
                }
            }
        }
    }

    /// The hardware stalls before a counter overflows (RDNA4 ISA 5.7.1), so an event that has a
    /// full counter of others behind it is complete.
    fn advance(&self, facts: &mut Vec<InFlight>, counter: Counter, queue: Queue) {
        if queue == Queue::Unordered {
            return;
        }
        facts.retain_mut(|fact| {
            let is_behind = fact.key.counter == counter && fact.key.queue == queue;
            fact.younger += u8::from(is_behind);
            !is_behind || fact.younger < self.limits[counter as usize]
        });
    }

    /// Nobody waits at a call or a return for stores that have a counter of their own.
    pub fn stores_of_unknown_code(&self, origin: Origin) -> Vec<InFlight> {
        let events: &[Event] = match self.isa.has(Features::STORE_COUNTER) {
            true => &[Event::Access, Event::ScratchStore],
            false => &[],
        };
        let store = |&event| InFlight::unordered(Counter::Store, event, Span::default(), origin);
        events.iter().map(store).collect()
    }

    /// What a caller may leave in flight.
    pub fn left_by_caller(&self) -> Vec<InFlight> {
        let mut facts = self.stores_of_unknown_code(Origin::default());
        let mut add = |counter: Counter, event, registers| {
            let counter = counter.on(self.isa);
            facts.push(InFlight::unordered(counter, event, registers, Origin::default()));
        };
        for counter in [Counter::Load, Counter::Sample, Counter::Bvh, Counter::Ds] {
            add(counter, Event::Result(Writer::Unordered), Span::VECTORS);
        }
        // The return address and the stack pointer are not loaded, but the arguments may be.
        add(Counter::Km, Event::Result(Writer::Unordered), Span { first: 0, end: 30 });
        let exports = self.isa.opcode("exp").is_some();
        // Without exports, EXP_CNT still counts the data of GDS instructions (CDNA3 ISA 3.1).
        if exports || self.isa.opcode("ds_gws_init").is_some() {
            add(Counter::Export, Event::Source, Span::VECTORS);
        }
        if exports {
            add(
                Counter::Export,
                Event::Source,
                Span { first: selector::EXEC, end: selector::ZERO },
            );
        }
        facts.sort_by_key(Fact::key);
        facts.dedup_by_key(|fact| fact.key);
        facts
    }
}

pub fn wait(facts: &mut Vec<InFlight>, counter: Counter, count: u8) {
    facts.retain(|fact| {
        let key = &fact.key;
        // An access that is complete has read its data.
        let has_read = count == 0
            && key.event == Event::Source
            && matches!(
                (counter, key.queue),
                (Counter::Load, Queue::Vector) | (Counter::Ds, Queue::Gds)
            );
        let is_complete = key.counter == counter && fact.younger >= count;
        key.event == Event::LdsIsEmpty || !(is_complete || has_read)
    });
}
