//! The counters of unfinished memory accesses, exports and messages, and the waits for them.

use super::{Memory, MemoryOperation, Plan, Space, Unit};
use crate::bits::{Bits, Field};
use crate::features::Features;
use crate::form::Form;
use crate::instruction::Instruction;
use crate::isa::Isa;
use crate::names::{Modifier, Role};
use crate::selector::Kind;
use crate::tags::Tag;

/// A counter of GFX12. Earlier chips count several kinds of event with one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Counter {
    /// `vmcnt` before GFX12.
    Load,
    /// `vscnt` on GFX10 and GFX11.
    Store,
    Sample,
    Bvh,
    Export,
    /// `lgkmcnt` before GFX12.
    Ds,
    Km,
}

impl Counter {
    pub const ALL: [Counter; 7] = {
        use Counter::*;
        [Load, Store, Sample, Bvh, Export, Ds, Km]
    };

    /// The counter that counts this one's events on a chip.
    pub fn on(self, isa: &Isa) -> Counter {
        match self {
            Counter::Store if !isa.has(Features::STORE_COUNTER) => Counter::Load,
            Counter::Sample | Counter::Bvh if !isa.has(Features::SPLIT_COUNTERS) => Counter::Load,
            Counter::Km if !isa.has(Features::SPLIT_COUNTERS) => Counter::Ds,
            _ => self,
        }
    }

    /// As the chip's assembly names it.
    pub fn name(self, isa: &Isa) -> &'static str {
        let names = match isa.has(Features::SPLIT_COUNTERS) {
            true => ["loadcnt", "storecnt", "samplecnt", "bvhcnt", "expcnt", "dscnt", "kmcnt"],
            false => ["vmcnt", "vscnt", "", "", "expcnt", "lgkmcnt", ""],
        };
        names[self.on(isa) as usize]
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Counters(u8);

impl Counters {
    pub fn contains(self, counter: Counter) -> bool {
        self.0 >> counter as u8 & 1 != 0
    }

    pub fn insert(&mut self, counter: Counter) {
        self.0 |= 1 << counter as u8;
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn iter(self) -> impl Iterator<Item = Counter> {
        Counter::ALL.into_iter().filter(move |&counter| self.contains(counter))
    }
}

/// Vega ISA 4.4, RDNA3 ISA 5.6 and RDNA4 ISA 5.7.1. `returns` is whether an atomic gives a value back.
pub(super) fn raised(form: &Form, unit: Unit, memory: Option<Memory>, returns: bool) -> Counters {
    let mut counters = Counters::default();
    let mut raise = |counter: Counter| counters.insert(counter.on(form.isa));
    match (unit, memory) {
        _ if form.has(Tag::Uncounted) => {}
        (Unit::Smem | Unit::Message, _) => raise(Counter::Km),
        (Unit::Lds, _) => raise(Counter::Ds),
        (Unit::LdsDirect | Unit::Export, _) => raise(Counter::Export),
        (Unit::Vmem | Unit::Flat, Some(Memory { space, operation, .. })) => {
            raise(match operation {
                _ if form.has(Tag::Sample) => Counter::Sample,
                _ if form.has(Tag::Bvh) => Counter::Bvh,
                MemoryOperation::Load | MemoryOperation::Invalidate => Counter::Load,
                MemoryOperation::Atomic if returns => Counter::Load,
                _ => Counter::Store,
            });
            if space == Space::Flat {
                raise(Counter::Ds);
            }
            let sends_data = matches!(operation, MemoryOperation::Store | MemoryOperation::Atomic);
            if sends_data && form.isa.has(Features::STORE_DATA_COUNTER) {
                raise(Counter::Export);
            }
        }
        _ => {}
    }
    counters
}

/// The opcodes that wait for single counters, with the lowest bit of the count (RDNA3 ISA 5.6,
/// RDNA4 ISA 5.7).
const WAITS: [(&str, Counter, u32); 15] = [
    ("s_waitcnt_vmcnt", Counter::Load, 0),
    ("s_waitcnt_vscnt", Counter::Store, 0),
    ("s_waitcnt_expcnt", Counter::Export, 0),
    ("s_waitcnt_lgkmcnt", Counter::Ds, 0),
    ("s_wait_loadcnt", Counter::Load, 0),
    ("s_wait_storecnt", Counter::Store, 0),
    ("s_wait_samplecnt", Counter::Sample, 0),
    ("s_wait_bvhcnt", Counter::Bvh, 0),
    ("s_wait_expcnt", Counter::Export, 0),
    ("s_wait_dscnt", Counter::Ds, 0),
    ("s_wait_kmcnt", Counter::Km, 0),
    ("s_wait_loadcnt_dscnt", Counter::Load, 8),
    ("s_wait_loadcnt_dscnt", Counter::Ds, 0),
    ("s_wait_storecnt_dscnt", Counter::Store, 8),
    ("s_wait_storecnt_dscnt", Counter::Ds, 0),
];

/// The counters that a form waits for, each with the bits of the count. No bits are a count of 0.
pub(super) fn awaited(form: &Form) -> Vec<(Counter, Bits)> {
    let isa = form.isa;
    if let Some(wait) = form.modifier(Modifier::WaitExp) {
        return vec![(Counter::Export, wait.bits.clone())];
    }
    let bits = |counter: Counter| match form.opcode.name {
        "s_waitcnt" if !isa.has(Features::SPLIT_COUNTERS) => isa.waitcnt_bits(counter),
        // RDNA4 ISA 16.5 makes the two the same.
        "s_waitcnt" | "s_wait_idle" => isa.counter_limit(counter).map(|_| Bits::default()),
        name => {
            let &(.., lsb) = WAITS.iter().find(|wait| (wait.0, wait.1) == (name, counter))?;
            Some(Field::new(lsb, isa.counter_limit(counter)?.count_ones()).into())
        }
    };
    Counter::ALL.into_iter().filter_map(|counter| Some((counter, bits(counter)?))).collect()
}

impl Isa {
    /// Where `s_waitcnt` has a counter.
    pub(crate) fn waitcnt_bits(&self, counter: Counter) -> Option<Bits> {
        let layout = self.layout("waitcnt")?;
        match counter {
            Counter::Load => Some(Bits::of([layout.field("vm"), layout.field("vm_hi")])),
            Counter::Export => Some(layout.field("exp").into()),
            Counter::Ds => Some(layout.field("lgkm").into()),
            _ => None,
        }
    }

    /// The highest value of a counter, if the chip has it.
    pub fn counter_limit(&self, counter: Counter) -> Option<u8> {
        match counter {
            _ if counter.on(self) != counter => None,
            // RDNA4 ISA 5.7.1
            Counter::Store | Counter::Sample => Some(63),
            Counter::Bvh => Some(7),
            Counter::Km => Some(31),
            _ => self.waitcnt_bits(counter).map(|bits| bits.max() as u8),
        }
    }
}

impl Instruction {
    /// The counters that the instruction waits for, each with the count that it may still have.
    /// A count at the counter's limit, or one that a register adds to, waits for nothing certain.
    pub fn waits(&self) -> impl Iterator<Item = (Counter, u8)> {
        let mut waits = Plan::of(self.form).waits.as_slice();
        if !waits.is_empty()
            && let Some(added) = self.form.operand(Role::Sdst).and_then(|sdst| sdst.value())
            && self.selection(added).kind != Kind::Null
        {
            waits = &[];
        }
        waits.iter().filter_map(|(counter, bits)| {
            let count = bits.get(&self.words);
            (count == 0 || count != bits.max()).then_some((*counter, count as u8))
        })
    }

    pub fn wait(&self, counter: Counter) -> Option<u8> {
        self.waits().find(|(awaited, _)| *awaited == counter).map(|(_, count)| count)
    }
}
