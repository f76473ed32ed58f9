//! A `mul` and an `add` or `sub` that name no rounding, which ptxas may turn into one `fma`.

use rustc_hash::FxHashMap;

use crate::module::Operand;
use crate::opcode::{Name, Opcode, Type, flag};

/// The type and the factors of each register that holds such a product.
#[derive(Default)]
pub struct Products(FxHashMap<usize, (Type, [u64; 2])>);

fn is_fusable(opcode: &Opcode) -> bool {
    opcode.result.is_float() && opcode.source == opcode.result && !opcode.has(flag::ROUNDED)
}

impl Products {
    /// Notes that `opcode` wrote `register` from `values`.
    pub fn note(&mut self, register: usize, opcode: &Opcode, values: &[u64]) {
        if opcode.name == Name::Mul && is_fusable(opcode) && !opcode.has(flag::SAT) {
            self.0.insert(register, (opcode.result, [values[0], values[1]]));
        } else {
            self.0.remove(&register);
        }
    }

    /// The `fma` and its inputs, if the instruction adds or subtracts a product.
    pub fn fuse(
        &self,
        opcode: &Opcode,
        inputs: &[Operand],
        values: &[u64],
    ) -> Option<(Opcode, [u64; 3])> {
        if !matches!(opcode.name, Name::Add | Name::Sub) || !is_fusable(opcode) {
            return None;
        }
        let Type { bits, lanes, .. } = opcode.result;
        let signs: u64 = (1..=lanes).map(|lane| 1 << (lane * bits - 1)).sum();
        let flips = [0, if opcode.name == Name::Sub { signs } else { 0 }];
        (0..2).find_map(|at| {
            let Operand::Register(register) = inputs[at] else { return None };
            let (_, [a, b]) = self.0.get(&register).filter(|(ty, _)| *ty == opcode.result)?;
            let addend = values[1 - at] ^ flips[1 - at];
            Some((Opcode { name: Name::Fma, ..*opcode }, [a ^ flips[at], *b, addend]))
        })
    }
}
