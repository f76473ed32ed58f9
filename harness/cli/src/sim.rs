//! `wavediff sim`.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::Args;
use serde_json::{Value, json};
use wavediff_engine::image::Image;
use wavediff_engine::input;
use wavediff_isa::{Instruction, Isa, Target};
use wavediff_sim::{Program, Register, RunError, Segment, Wave};

use crate::options::{Features, Format};
use crate::{Out, Status, print_json, state};

#[derive(Args)]
pub struct Sim {
    /// An LLVM processor name
    #[arg(long, value_name = "T")]
    target: String,
    #[command(flatten)]
    features: Features,
    /// Assembly or a code object, or - for standard input
    file: PathBuf,
    /// A start value: s0=7, v[0:1]=-1.5, v2=1,2,3, v3=4*lane, exec=0xff
    #[arg(long, value_name = "REG=VALUE")]
    set: Vec<String>,
    /// Global memory: 0x1000+256 for zeros, or 0x1000=1,2,3.5 for words
    #[arg(long, value_name = "RANGE")]
    memory: Vec<String>,
    /// The function or label to start at [default: the only function, or the first instruction]
    #[arg(long, value_name = "NAME")]
    symbol: Option<String>,
    /// Give up after this many instructions
    #[arg(long, value_name = "N", default_value_t = 1_000_000)]
    max_steps: u64,
    /// Print each instruction with the registers that it changes
    #[arg(long)]
    trace: bool,
    #[command(flatten)]
    format: Format,
}

/// Where the calling convention of AMDGPU keeps the return address.
const RETURN_ADDRESS: [Register; 2] = [Register::Sgpr(30), Register::Sgpr(31)];

impl Sim {
    pub fn run(self, out: Out) -> Result<Status> {
        let isa = Isa::of(Target::new(&self.target, &self.features.mattr)?);
        let name = self.file.display().to_string();
        let contents = match name.as_str() {
            "-" => input::read_whole(&name, io::stdin().lock())?,
            _ => input::read_whole(&name, File::open(&self.file).with_context(|| name.clone())?)?,
        };
        let image = Image::read(isa, &name, &contents)?;
        ensure!(!image.code.is_empty(), "{name}: the input holds no instruction");
        let mut start = Wave::new(isa);
        start.pc = self.entry(&image).with_context(|| name.clone())?;
        let end = image.ends.get(&start.pc).copied().filter(|&end| falls_off(isa, &image, end));
        let end = end.unwrap_or(image.code.len() as u64);
        let program = Program::new(isa, &image.code).ending_at(end);
        if returns(isa, &image.code) {
            start.set(RETURN_ADDRESS[0], end as u32);
        }
        for assignment in &self.set {
            state::set_registers(&mut start, isa, assignment)
                .with_context(|| format!("--set {assignment}"))?;
        }
        for mapping in &self.memory {
            state::map_memory(&mut start, mapping)
                .with_context(|| format!("--memory {mapping}"))?;
        }
        let (mut wave, mut before, mut printed) = (start.clone(), start.clone(), Ok(()));
        let mut last = start.pc;
        let ended = program.trace(&mut wave, self.max_steps, |address, instruction, wave| {
            last = address;
            if self.trace && printed.is_ok() {
                printed = self.print_step(out, address, instruction, wave, &mut before);
            }
        });
        printed?;
        let steps = ended.map_err(|error| stopped(&name, &image, error, wave.pc, last))?;
        self.print_changes(out, &wave, &start, steps)?;
        Ok(Status::Done)
    }

    fn entry(&self, image: &Image) -> Result<u64> {
        let names: Vec<&str> = image.functions.values().take(20).map(String::as_str).collect();
        match &self.symbol {
            Some(symbol) => image.symbols.get(symbol).copied().with_context(|| {
                format!("the code has no symbol '{symbol}'; its functions are {names:?}")
            }),
            None if names.len() > 1 => bail!("choose a function with --symbol: {names:?}"),
            None => Ok(image.functions.keys().next().copied().unwrap_or(0)),
        }
    }

    fn print_step(
        &self,
        out: Out,
        address: u64,
        instruction: &Instruction,
        wave: &Wave,
        before: &mut Wave,
    ) -> io::Result<()> {
        let changed: Vec<Register> = wave.changes_from(before).collect();
        changed.iter().for_each(|&r| before.set_lanes(r, |lane| wave.lanes(r)[lane]));
        let text = instruction.to_string();
        if self.format.json {
            let registers = registers_as_json(wave, &changed);
            let step = json!({"address": address, "instruction": text, "registers": registers});
            return print_json(out, &step);
        }
        let changes: Vec<String> = changed.iter().map(|&r| register_as_text(wave, r)).collect();
        writeln!(out, "{}", format!("{address:6x}  {text:44}  {}", changes.join("; ")).trim_end())
    }

    fn print_changes(&self, out: Out, wave: &Wave, start: &Wave, steps: u64) -> io::Result<()> {
        let changed: Vec<Register> = wave.changes_from(start).collect();
        let written = |segment: Segment| {
            let old: BTreeMap<u64, u32> = start.memory[segment].written().collect();
            let mut words: BTreeMap<u64, u32> = wave.memory[segment].written().collect();
            words.retain(|address, word| old.get(address).unwrap_or(&0) != word);
            words.into_iter().map(move |(address, word)| (segment, address, word))
        };
        let mut words = Segment::ALL.into_iter().flat_map(written);
        if self.format.json {
            let word = |(segment, address, value): (Segment, u64, u32)| {
                let segment = segment.to_string();
                json!({"segment": segment, "address": address, "value": value})
            };
            let (registers, memory) =
                (registers_as_json(wave, &changed), Vec::from_iter(words.map(word)));
            return print_json(
                out,
                &json!({"steps": steps, "registers": registers, "memory": memory}),
            );
        } else if self.trace {
            writeln!(out)?;
        }
        changed.iter().try_for_each(|&r| writeln!(out, "{}", register_as_text(wave, r)))?;
        words.try_for_each(|(segment, at, word)| writeln!(out, "{segment}[{at:#x}] = {word:#010x}"))
    }
}

/// Whether a function just stops at its end, as a shader does before its epilogue is added.
fn falls_off(isa: &'static Isa, image: &Image, end: u64) -> bool {
    let last = image.code.get((end as usize).saturating_sub(4)..end as usize).unwrap_or_default();
    let name = isa.decode(last).map_or("", |instruction| instruction.form.opcode.name);
    !matches!(name, "s_endpgm" | "s_setpc_b64" | "s_branch")
}

/// Whether the code returns to a caller.
fn returns(isa: &'static Isa, code: &[u8]) -> bool {
    let [low, high] = RETURN_ADDRESS.map(|register| register.to_string());
    let ret = isa.parse(&format!("s_setpc_b64 [{low},{high}]"));
    ret.is_ok_and(|ret| code.chunks(4).any(|word| *word == *ret.bytes()))
}

/// `last` is the address of the last instruction that ran.
fn stopped(name: &str, image: &Image, error: RunError, pc: u64, last: u64) -> anyhow::Error {
    let address = if matches!(error, RunError::LeftProgram { .. }) { last } else { pc };
    let line = image.lines.range(..=address).next_back();
    let place = line.map_or(format!("{name}+{address:#x}"), |(_, line)| format!("{name}:{line}"));
    match (image.holes.get(&address), error) {
        (_, error @ RunError::OutOfSteps(_)) => anyhow!("{place}: {error}; see --max-steps"),
        (Some(symbol), _) => anyhow!("{place}: cannot run it until '{symbol}' is linked"),
        (None, error) => anyhow!("{place}: {error}"),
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
