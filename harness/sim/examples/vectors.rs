//! Runs recorded RDNA3 programs and compares their final registers.
//!
//! Usage: `vectors FILE.jsonl`. Each line holds a wave32 program that starts with the lane number
//! in `v255`, and the registers that a reference emulator ended with.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use serde::Deserialize;
use wavediff_isa::{Isa, Target};
use wavediff_sim::{Program, Register, Wave};

#[derive(Deserialize)]
struct Vector {
    test: String,
    lanes: u32,
    code: String,
    /// Whether a second emulator agrees.
    remu: String,
    vgpr: Vec<Vec<u32>>,
    sgpr: Vec<u32>,
    vcc: u32,
    scc: u32,
    exec: u32,
}

impl Vector {
    fn code(&self) -> Result<Vec<u8>> {
        let pairs = self.code.as_bytes().chunks(2);
        pairs.map(|pair| Ok(u8::from_str_radix(str::from_utf8(pair)?, 16)?)).collect()
    }

    fn expected(&self) -> impl Iterator<Item = (Register, Vec<u32>)> {
        let vectors = (0..).map(Register::Vgpr).zip(self.vgpr.iter().cloned());
        let named =
            [(Register::VccLo, self.vcc), (Register::Scc, self.scc), (Register::ExecLo, self.exec)];
        let scalars = (0..).map(Register::Sgpr).zip(self.sgpr.iter().copied()).chain(named);
        vectors.chain(scalars.map(|(register, value)| (register, vec![value])))
    }

    /// The verdict, and the first difference.
    fn judge(&self, isa: &'static Isa) -> Result<(&'static str, String)> {
        let mut wave = Wave::new(isa);
        wave.set_lanes(Register::Vgpr(255), |lane| lane as u32);
        wave.set_exec((1 << self.lanes.min(32)) - 1);
        let (mut listing, code) = (Vec::new(), self.code()?);
        let program = Program::new(isa, &code);
        let run = program
            .trace(&mut wave, 100_000, |_, instruction, _| listing.push(instruction.to_string()));
        match run {
            Err(error) if error.to_string().contains("global address") => {
                return Ok(("needs the host's memory", error.to_string()));
            }
            Err(error) => return Ok(("cannot run", error.to_string())),
            Ok(_) => {}
        }
        for (register, values) in self.expected() {
            let actual = wave.lanes(register).iter().copied();
            if let Some((lane, (want, got))) =
                values.into_iter().zip(actual).enumerate().find(|(_, (a, b))| a != b)
            {
                let listing = listing.join("; ");
                return Ok((
                    "differs",
                    format!("{register}[{lane}] is {got:#x}, not {want:#x}, after {listing}"),
                ));
            }
        }
        Ok(("matches", String::new()))
    }
}

fn main() -> Result<()> {
    let path = std::env::args().nth(1).context("usage: vectors FILE.jsonl")?;
    let text = std::fs::read_to_string(&path).with_context(|| format!("cannot read {path}"))?;
    let isa = Isa::of(Target::new("gfx1100", "")?);
    let mut counts = BTreeMap::<_, u32>::new();
    for line in text.lines() {
        let vector: Vector = serde_json::from_str(line)?;
        let (verdict, detail) = vector.judge(isa)?;
        if !detail.is_empty() {
            eprintln!("{} (second emulator: {}) {verdict}: {detail}", vector.test, vector.remu);
        }
        *counts.entry((vector.remu, verdict)).or_default() += 1;
    }
    for ((second_opinion, verdict), count) in counts {
        println!("second emulator {second_opinion:<12} {verdict:<24} {count:>4}");
    }
    Ok(())
}
