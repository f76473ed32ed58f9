//! The driver against the real llvm-mc 19 and 22. Mocks stand in only for faults that neither has.

mod batches;
mod crashes;
mod discovery;
mod faults;
mod forks;
mod subjects;

use wavediff_llvm::{Assembled, Build, Disassembled, Mc, Reply};

const RELEASES: [&str; 2] = ["19", "22"];

fn mc(release: &str, chip: &str) -> Mc {
    Mc::new(&Build::find(release).unwrap(), chip, "").unwrap()
}

/// An instruction that carries its number, so that a reply in the wrong place shows.
fn numbered(number: u16) -> (String, [u8; 4]) {
    let [low, high] = number.to_le_bytes();
    (format!("s_movk_i32 s5, {number:#x}"), [low, high, 0x05, 0xb0])
}

fn encoded(bytes: &[u8]) -> Reply<Assembled> {
    Reply::Answer(Assembled::Encoded(bytes.try_into().unwrap()))
}

fn decoded(text: &str) -> Reply<Disassembled> {
    Reply::Answer(Disassembled::Instruction(text.into()))
}
