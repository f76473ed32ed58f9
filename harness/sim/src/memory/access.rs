//! Runs a load, store or atomic over the lanes, given a way to find each lane's address.

use arrayvec::ArrayVec;

use super::transfer::{Atomic, Width};
use super::{Memory, Segment};
use crate::error::Fault;
use crate::operand::Place;
use crate::program::Lowered;
use crate::wave::{Registers, Wave};

/// Some bytes of one lane's access.
#[derive(Clone, Copy)]
pub struct Piece {
    pub lane: usize,
    /// Which of the two addresses of an LDS pair.
    pub element: usize,
    /// From the start of the element.
    pub offset: u64,
    pub bytes: usize,
}

/// `None` is out of range, where a read gives 0 and a write is dropped.
pub type Address = Option<(Segment, u64)>;

pub enum Transfer {
    Load {
        width: Width,
        to: Place,
    },
    /// Each element has a data operand of its own.
    Store {
        width: Width,
        from: [Place; 2],
    },
    /// With two elements, each takes one of the data operands.
    Atomic {
        atomic: Atomic,
        data: [Place; 2],
        returned: Option<Place>,
    },
}

pub struct Access<Locate> {
    pub transfer: Transfer,
    pub elements: usize,
    /// A scalar access happens once, whatever EXEC is.
    pub is_scalar: bool,
    pub locate: Locate,
}

impl<Locate> Access<Locate>
where
    Locate: Fn(&Registers, Piece) -> Address + Send + Sync + 'static,
{
    pub fn lower(self) -> Lowered {
        Ok(Box::new(move |wave| match self.is_scalar {
            true => self.run(wave, 0),
            false => wave.registers.active_lanes().try_for_each(|lane| self.run(wave, lane)),
        }))
    }

    fn run(&self, wave: &mut Wave, lane: usize) -> Result<(), Fault> {
        let Wave { registers, memory, .. } = wave;
        // Results wait here, as they may replace the registers that hold the address.
        let mut results = ArrayVec::<u32, 16>::new();
        for element in 0..self.elements {
            let locate = |word: usize, bytes| {
                (self.locate)(registers, Piece { lane, element, offset: 4 * word as u64, bytes })
            };
            match self.transfer {
                Transfer::Load { width, to } => {
                    for word in 0..width.registers() {
                        let loaded = read(memory, locate(word, width.piece()), width.piece())?;
                        results.push(width.merge(to.word(registers, lane), loaded as u32));
                    }
                }
                Transfer::Store { width, from } => {
                    for word in 0..width.registers() {
                        let value = width.stored(from[element].plus(word).word(registers, lane));
                        write(memory, locate(word, width.piece()), width.piece(), value.into())?;
                    }
                }
                Transfer::Atomic { atomic, mut data, .. } => {
                    let address = locate(0, atomic.bytes);
                    data.rotate_left(element);
                    let data = data.map(|place| place.number(registers, lane, atomic.bytes == 8));
                    let old = read(memory, address, atomic.bytes)?;
                    write(memory, address, atomic.bytes, atomic.apply(old, data))?;
                    results.extend(
                        [old as u32, (old >> 32) as u32].into_iter().take(atomic.bytes / 4),
                    );
                }
            }
        }
        let (Transfer::Load { to, .. } | Transfer::Atomic { returned: Some(to), .. }) =
            self.transfer
        else {
            return Ok(());
        };
        (0..)
            .zip(results)
            .try_for_each(|(word, value)| to.plus(word).set_word(registers, lane, value))
    }
}

fn read(memory: &Memory, address: Address, size: usize) -> Result<u64, Fault> {
    let mut bytes = [0; 8];
    if let Some((segment, address)) = address {
        memory[segment].read(address, &mut bytes[..size])?;
    }
    Ok(u64::from_le_bytes(bytes))
}

fn write(memory: &mut Memory, address: Address, size: usize, value: u64) -> Result<(), Fault> {
    address.map_or(Ok(()), |(segment, at)| memory[segment].write(at, &value.to_le_bytes()[..size]))
}
