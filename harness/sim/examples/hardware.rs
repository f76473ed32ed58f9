//! Runs single instructions whose results were recorded on a GPU, and compares the results.
//!
//! Usage: `hardware CHIP FILE.jsonl`. Each line holds the `words` of an instruction, the registers
//! to `set` and to `expect`, and the `ulp` that it may be off.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use serde::Deserialize;
use wavediff_isa::{Isa, Target};
use wavediff_sim::{Program, Register, Wave};

#[derive(Deserialize)]
struct Vector {
    words: Vec<u32>,
    set: BTreeMap<String, u32>,
    expect: BTreeMap<String, u32>,

    ulp: u64,
}

fn register(name: &str) -> Result<Register> {
    Ok(if name == "exec" { Register::ExecLo } else { name.parse()? })
}

impl Vector {
    /// The verdict, and what went wrong.
    fn judge(&self, isa: &'static Isa) -> Result<(&'static str, String)> {
        let mut wave = Wave::new(isa);
        for (name, &value) in &self.set {
            wave.set_lanes(register(name)?, |_| value);
        }
        let code: Vec<u8> = self.words.iter().flat_map(|word| word.to_le_bytes()).collect();
        let text = isa.decode(&code).map_or_else(|error| error.to_string(), |own| own.to_string());
        if let Err(error) = Program::new(isa, &code).run(&mut wave, 10) {
            return Ok(("is not modelled", format!("{text}: {error}")));
        }
        let mut actual = Vec::new();
        for name in self.expect.keys() {
            actual.push(wave.lanes(register(name)?)[0]);
        }
        let expected: Vec<u32> = self.expect.values().copied().collect();
        let whole =
            |words: &[u32]| words.iter().take(2).rfold(0, |high, &low| high << 32 | u64::from(low));
        let verdict = match whole(&actual).abs_diff(whole(&expected)) {
            _ if actual == expected => return Ok(("matches", String::new())),
            distance if (1..=self.ulp).contains(&distance) => {
                return Ok(("is within its tolerance", String::new()));
            }
            _ => "differs",
        };
        Ok((
            verdict,
            format!("{text} with {:x?} gives {actual:x?}, not {:x?}", self.set, self.expect),
        ))
    }
}

fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1);
    let (chip, path) =
        arguments.next().zip(arguments.next()).context("usage: hardware CHIP FILE.jsonl")?;
    let text = std::fs::read_to_string(&path).with_context(|| format!("cannot read {path}"))?;
    let (isa, mut counts) = (Isa::of(Target::new(&chip, "")?), BTreeMap::<_, u32>::new());
    for line in text.lines() {
        let (verdict, detail) = serde_json::from_str::<Vector>(line)?.judge(isa)?;
        if !detail.is_empty() {
            eprintln!("{verdict}: {detail}");
        }
        *counts.entry(verdict).or_default() += 1;
    }
    counts.iter().for_each(|(verdict, count)| println!("{verdict:<24} {count:>5}"));
    Ok(())
}
