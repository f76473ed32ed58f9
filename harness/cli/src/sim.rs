//! `wavediff sim`.

mod kernel;
mod load;
mod output;

use std::fs::File;
use std::io;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail};
use clap::Args;
use wavediff_core::files;
use wavediff_isa::Isa;
use wavediff_sim::{Program, Register, RunError, Segment, Wave};

use self::kernel::KernelOptions;
use self::load::{Code, Request};
use self::output::Printer;
use crate::options::{Features, Format};
use crate::{Out, Status, state};

#[derive(Args)]
pub struct Sim {
    /// An LLVM processor name or target ID [default: the one that the file names]
    #[arg(long, value_name = "T")]
    target: Option<String>,
    #[command(flatten)]
    features: Features,
    /// Assembly, a code object, a HIP library or program, or - for standard input
    file: PathBuf,
    /// A start value: s0=7, v[0:1]=-1.5, v2=1,2,3, v3=4*lane, exec=0xff
    #[arg(long, value_name = "REG=VALUE", conflicts_with = "kernel")]
    set: Vec<String>,
    /// Global memory: 0x1000+256 for zeros, or 0x1000=1,2,3.5 for words
    #[arg(long, value_name = "RANGE")]
    memory: Vec<String>,
    /// The function or label to start at [default: the only function, or the first instruction]
    #[arg(long, value_name = "NAME", conflicts_with = "kernel")]
    symbol: Option<String>,
    #[command(flatten)]
    kernel: KernelOptions,
    /// Give up after this many instructions of one wave, or with --kernel of one workgroup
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
        let name = self.file.display().to_string();
        let contents = match name.as_str() {
            "-" => files::read_whole(&name, io::stdin().lock())?,
            _ => files::read_whole(&name, File::open(&self.file).with_context(|| name.clone())?)?,
        };
        let request = Request {
            name: &name,
            target: self.target.as_deref(),
            features: &self.features.mattr,
            kernel: self.kernel.kernel.as_deref(),
            symbol: self.symbol.as_deref(),
        };
        let printer = Printer { out, is_json: self.format.json, traces: self.trace };
        match request.kernel {
            Some(_) => self.launch(&request, &contents, printer)?,
            None => self.run_wave(&name, request.code(&contents)?, printer)?,
        }
        Ok(Status::Done)
    }

    /// One wave, from the state that the options give.
    fn run_wave(&self, name: &str, code: Code, mut printer: Printer) -> Result<()> {
        let (isa, mut start) = (code.isa, Wave::new(code.isa));
        start.pc = self.entry(&code).context(name.to_owned())?;
        let own_end = code.functions.iter().find(|(_, range)| range.start == start.pc);
        let end =
            own_end.map(|(_, range)| range.end).filter(|&end| falls_off(isa, &code.program, end));
        let end = end.unwrap_or(code.start + code.program.size());
        if returns(isa, code.program.code_at(code.start)) {
            start.set(RETURN_ADDRESS[0], end as u32);
        }
        for assignment in &self.set {
            state::set_registers(&mut start, isa, assignment)
                .with_context(|| format!("--set {assignment}"))?;
        }
        let global = &mut start.memory[Segment::Global];
        code.data.iter().for_each(|region| global.add(region.clone()));
        for mapping in &self.memory {
            state::map_memory(global, mapping).with_context(|| format!("--memory {mapping}"))?;
        }
        let program = code.program.ending_at(end);
        let (mut wave, mut before, mut printed) = (start.clone(), start.clone(), Ok(()));
        let mut last = start.pc;
        let ended = program.trace(&mut wave, self.max_steps, |address, instruction, wave| {
            last = address;
            if printer.traces && printed.is_ok() {
                printed = printer.step(None, address, instruction, wave, &mut before);
            }
        });
        printed?;
        let steps = ended.map_err(|error| {
            let address =
                if matches!(error, RunError::LeftProgram { .. }) { last } else { wave.pc };
            let place = match code.lines.range(..=address).next_back() {
                Some((_, line)) => format!("{name}:{line}"),
                None => format!("{name}+{address:#x}"),
            };
            stopped(&place, &error)
        })?;
        let changed: Vec<Register> = wave.changes_from(&start).collect();
        let spaces = Segment::ALL.map(|segment| (segment, &wave.memory[segment]));
        Ok(printer.end(steps, Some((&wave, &changed)), &spaces)?)
    }

    fn entry(&self, code: &Code) -> Result<u64> {
        let names: Vec<&str> = code.functions.iter().take(20).map(|(name, _)| &**name).collect();
        match &self.symbol {
            Some(symbol) => code.symbol.with_context(|| {
                format!("the code has no symbol '{symbol}'; its functions are {names:?}")
            }),
            None if names.len() > 1 => bail!("choose a function with --symbol: {names:?}"),
            None => Ok(code.functions.first().map_or(code.start, |(_, range)| range.start)),
        }
    }
}

/// Whether a function just stops at its end, as a shader does before its epilogue is added.
fn falls_off(isa: &'static Isa, program: &Program, end: u64) -> bool {
    let last = program.code_at(end.saturating_sub(4)).get(..4).unwrap_or_default();
    let name = isa.decode(last).map_or("", |instruction| instruction.form.opcode.name);
    !matches!(name, "s_endpgm" | "s_setpc_b64" | "s_branch")
}

/// Whether the code returns to a caller.
fn returns(isa: &'static Isa, code: &[u8]) -> bool {
    let [low, high] = RETURN_ADDRESS.map(|register| register.to_string());
    let ret = isa.parse(&format!("s_setpc_b64 [{low},{high}]"));
    ret.is_ok_and(|ret| code.chunks(4).any(|word| *word == *ret.bytes()))
}

fn stopped(place: &str, error: &RunError) -> anyhow::Error {
    match error {
        RunError::OutOfSteps(_) => anyhow!("{place}: {error}; see --max-steps"),
        _ => anyhow!("{place}: {error}"),
    }
}
