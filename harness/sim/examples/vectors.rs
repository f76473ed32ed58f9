//! Runs recorded RDNA3 programs and compares their final registers.
//!
//! Usage: `vectors FILE.jsonl`. Each line holds a wave32 program that starts with the lane number
//! in `v255`, and the registers that a reference emulator ended with.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use serde::Deserialize;
use wavediff_isa::{Isa, Target};
use wavediff_sim::{Fault, Program, Register, RunError, Segment, Wave};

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

    /// Some programs take the address of a buffer from an argument block at `s[80:81]`.
    fn run(&self, isa: &'static Isa, buffer: u64) -> Result<Result<Wave, RunError>> {
        const ARGUMENTS: u32 = 0x1000;
        const FLUSHES_F32_DENORMALS: u32 = 0x3c0;
        let mut wave = Wave::new(isa);
        wave.set_lanes(Register::Vgpr(255), |lane| lane as u32);
        wave.set_exec((1 << self.lanes) - 1);
        wave.set(Register::Mode, FLUSHES_F32_DENORMALS);
        wave.set(Register::Sgpr(80), ARGUMENTS);
        let global = &mut wave.memory[Segment::Global];
        global.map(ARGUMENTS.into()..=u64::from(ARGUMENTS) + 7);
        global.map(buffer..=buffer + 0xffff);
        global.write(ARGUMENTS.into(), &buffer.to_le_bytes())?;
        Ok(Program::new(isa, &self.code()?).run(&mut wave, 100_000).map(|_| wave))
    }

    /// The verdict, and the first difference. Registers that change with the buffer's address
    /// cannot be reproduced, and are left out.
    fn judge(&self, isa: &'static Isa) -> Result<(&'static str, String)> {
        if self.lanes > 32 {
            return Ok(("needs several waves", String::new()));
        }
        let (wave, moved) = match (self.run(isa, 0x1_0001_0000)?, self.run(isa, 0x2_0002_0000)?) {
            (Ok(wave), Ok(moved)) => (wave, moved),
            (Err(error), _) | (_, Err(error)) => {
                let is_matrix =
                    matches!(error, RunError::Fault { fault: Fault::Unsupported("matrices"), .. });
                return Ok((
                    if is_matrix { "needs matrices" } else { "cannot run" },
                    error.to_string(),
                ));
            }
        };
        let addresses: Vec<_> = wave.changes_from(&moved).collect();
        for (register, values) in
            self.expected().filter(|(register, _)| !addresses.contains(register))
        {
            let pairs = values.into_iter().zip(wave.lanes(register).iter().copied());
            if let Some((lane, (want, got))) =
                pairs.enumerate().find(|(_, (want, got))| want != got)
            {
                return Ok(("differs", format!("{register}[{lane}] is {got:#x}, not {want:#x}")));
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
