//! The evidence that two sequences differ.

use std::fmt;

use crate::memory::Segment;
use crate::register::Register;

/// A register's value at the start.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Input {
    pub register: Register,
    /// One value for each lane, or a single one for all.
    pub values: Vec<u32>,
}

impl Input {
    pub fn in_lane(&self, lane: usize) -> u32 {
        self.values[lane % self.values.len()]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Location {
    /// The lane is 0 for a scalar register.
    Register { register: Register, lane: usize },
    /// The word at this address.
    Memory { segment: Segment, address: u64 },
    /// Where control goes: bytes past the end of the code, bytes before its start if negative, or
    /// [`Location::ENDED`].
    Exit,
}

impl Location {
    /// The exit of a wave that ran `s_endpgm`.
    pub const ENDED: i64 = i64::MIN;

    /// The exit of a program that never gets to its end.
    pub const LOST: i64 = i64::MIN + 1;

    pub(super) fn lane(self) -> usize {
        if let Location::Register { lane, .. } = self { lane } else { 0 }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Counterexample {
    /// How the start state differs from that of [`Wave::new`](crate::Wave::new).
    pub inputs: Vec<Input>,
    /// What [`Space::reset`](crate::Space::reset) was given for each segment.
    pub memory_seed: Option<u64>,
    pub location: Location,
    pub left: i64,
    pub right: i64,
}

impl fmt::Display for Counterexample {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        const MOST_SHOWN: usize = 8;
        let lane = self.location.lane();
        f.write_str("with")?;
        for input in self.inputs.iter().take(MOST_SHOWN) {
            let others = if input.values.len() > 1 { ",.." } else { "" };
            write!(f, " {}={:#x}{others}", input.register, input.in_lane(lane))?;
        }
        match self.inputs.len() {
            0 => f.write_str(" all registers 0")?,
            count if count > MOST_SHOWN => write!(f, " and {} more", count - MOST_SHOWN)?,
            _ => {}
        }
        if self.memory_seed.is_some() {
            f.write_str(" and random memory")?;
        }
        match self.location {
            Location::Register { register, .. } if register.is_vector() => {
                write!(f, " (lane {lane}), {register}")?;
            }
            Location::Register { register, .. } => write!(f, ", {register}")?,
            Location::Memory { segment, address } => write!(f, ", {segment} word {address:#x}")?,
            Location::Exit => {
                return write!(f, ", the wave {} or {}", exit(self.left), exit(self.right));
            }
        }
        write!(f, " becomes {:#x} or {:#x}", self.left, self.right)
    }
}

fn exit(offset: i64) -> String {
    match offset {
        Location::ENDED => "ends".into(),
        Location::LOST => "goes astray".into(),
        0 => "goes on".into(),
        _ => format!("jumps {offset:+} bytes"),
    }
}
