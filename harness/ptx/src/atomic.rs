//! `atom`, which on one thread is a load, an operation and a store.

use crate::memory::Space;
use crate::opcode::{Name, Opcode, Update, flag, mask};
use crate::{float, integer};

/// What memory holds afterwards. `second` is the new value of `cas`.
pub fn updated(opcode: &Opcode, space: Space, old: u64, [first, second]: [u64; 2]) -> Option<u64> {
    let kind = opcode.result;
    let operand = first & mask(kind.width());
    Some(match opcode.update? {
        Update::Exchange => first,
        Update::CompareExchange => {
            if old == operand {
                second
            } else {
                old
            }
        }
        Update::Increment => {
            if old >= operand {
                0
            } else {
                old + 1
            }
        }
        Update::Decrement => {
            if old == 0 || old > operand {
                operand
            } else {
                old - 1
            }
        }
        Update::Apply(name) => {
            // PTX ISA 9.7.13.5: `atom.add.f32` flushes subnormals, but only in global memory.
            let flags = if kind.bits == 32 && space == Space::Global { flag::FTZ } else { 0 };
            let (opcode, mut whole) = (Opcode { name, flags, ..*opcode }, 0);
            for shift in (0..kind.lanes).map(|lane| lane * kind.bits) {
                let (a, b) = (old >> shift, first >> shift);
                let element = match kind.is_float() {
                    true if name == Name::Add => float::compute(&opcode, &[a, b]),
                    true => None,
                    false => integer::compute(&opcode, [a, b, 0, 0], &mut Default::default()),
                };
                whole |= (element? & mask(kind.bits)) << shift;
            }
            whole
        }
    })
}
