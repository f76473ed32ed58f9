//! What `wavediff sim` prints.

use std::io;

use serde_json::{Value, json};
use wavediff_isa::Instruction;
use wavediff_sim::{Register, Segment, Space, Wave};

use crate::{Out, print_json};

pub struct Printer<'a> {
    pub out: Out<'a>,
    pub is_json: bool,
    pub traces: bool,
}

impl Printer<'_> {
    /// `origin` is the workgroup and the wave's index in it. `before` is brought up to date.
    pub fn step(
        &mut self,
        origin: Option<([u32; 3], usize)>,
        address: u64,
        instruction: &Instruction,
        wave: &Wave,
        before: &mut Wave,
    ) -> io::Result<()> {
        let changed: Vec<Register> = wave.changes_from(before).collect();
        changed.iter().for_each(|&r| before.set_lanes(r, |lane| wave.lanes(r)[lane]));
        let text = instruction.to_string();
        if self.is_json {
            let registers = registers_as_json(wave, &changed);
            let mut step = json!({"address": address, "instruction": text, "registers": registers});
            if let Some((workgroup, index)) = origin {
                (step["workgroup"], step["wave"]) = (json!(workgroup), json!(index));
            }
            return print_json(self.out, &step);
        }
        let origin =
            origin.map_or(String::new(), |([x, y, z], index)| format!("{x},{y},{z}/{index} "));
        let changes: Vec<String> = changed.iter().map(|&r| register_as_text(wave, r)).collect();
        let line = format!("{origin}{address:6x}  {text:44}  {}", changes.join("; "));
        writeln!(self.out, "{}", line.trim_end())
    }

    /// Prints these registers, and the words of these spaces that have changed.
    pub fn end(
        &mut self,
        steps: u64,
        registers: Option<(&Wave, &[Register])>,
        spaces: &[(Segment, &Space)],
    ) -> io::Result<()> {
        let mut words = Vec::new();
        for &(segment, space) in spaces {
            let mut changed: Vec<_> = space.written().collect();
            changed.retain(|&(address, word)| space.initial_word(address) != word);
            changed.sort_unstable();
            words.extend(changed.into_iter().map(|(address, word)| (segment, address, word)));
        }
        if self.is_json {
            let word = |(segment, address, value): (Segment, u64, u32)| json!({"segment": segment.to_string(), "address": address, "value": value});
            let registers = registers.map_or(json!({}), |(wave, all)| registers_as_json(wave, all));
            let memory = Vec::from_iter(words.into_iter().map(word));
            return print_json(
                self.out,
                &json!({"steps": steps, "registers": registers, "memory": memory}),
            );
        } else if self.traces {
            writeln!(self.out)?;
        }
        if let Some((wave, changed)) = registers {
            changed
                .iter()
                .try_for_each(|&r| writeln!(self.out, "{}", register_as_text(wave, r)))?;
        }
        for (segment, address, word) in words {
            writeln!(self.out, "{segment}[{address:#x}] = {word:#010x}")?;
        }
        Ok(())
    }
}

/// One value stands for all lanes.
fn register_as_text(wave: &Wave, register: Register) -> String {
    let lanes = wave.lanes(register);
    let shown = if lanes.iter().all(|value| *value == lanes[0]) { &lanes[..1] } else { lanes };
    let width = if register == Register::Scc { 1 } else { 10 };
    let values: Vec<String> = shown.iter().map(|value| format!("{value:#0width$x}")).collect();
    format!("{register} = {}", values.join(","))
}

fn registers_as_json(wave: &Wave, registers: &[Register]) -> Value {
    let entry = |&register: &Register| match register.is_vector() {
        true => (register.to_string(), json!(wave.lanes(register))),
        false => (register.to_string(), json!(wave.get(register))),
    };
    registers.iter().map(entry).collect()
}
