//! Runs a function's machine code on its trials, and compares with what the IR allows.

use fastrand::Rng;
use wavediff_ir::{Cell, Function, Scalar};
use wavediff_isa::Isa;
use wavediff_sim::{Accuracy, Program, Register, RunError, Segment, Wave};

use super::abi::{Convention, Home, Slot};
use super::object::{ADDRESS_TABLE, Code, SCRATCH_DESCRIPTOR};
use super::trials::{Trial, Trials};
use wavediff_core::Counterexample;

/// Hundreds of machine instructions for each step that the evaluator may take.
const MAX_STEPS: u64 = 4_000_000;

const KERNEL_ARGUMENTS: u64 = 0x7000_0000_0000;
pub const STACK_POINTER: u32 = 0x400;
const IEEE_MODE: u32 = 1 << 9;

#[derive(Clone, Debug)]
pub enum Outcome {
    Agreed,
    Wrong(Mismatch),
    /// With a reason that many programs can share.
    Unsupported(String),
}

#[derive(Clone, Debug)]
pub struct Mismatch {
    pub example: Counterexample,
    /// The input, as hints for a search.
    pub arguments: Vec<u64>,
}

#[derive(Clone)]
pub struct Runner {
    isa: &'static Isa,
    /// Garbage in every register and in all memory.
    pub start: Wave,
}

impl Runner {
    pub fn new(isa: &'static Isa) -> Runner {
        let (mut start, mut rng) = (Wave::new(isa), Rng::with_seed(0));
        for register in Register::all().filter(|&register| register != Register::Mode) {
            start.set_lanes(register, |_| rng.u32(..));
        }
        start.memory[Segment::Global].map(0..=u64::MAX);
        Runner { isa, start }
    }

    /// `function` is the adapted entry that `trials` were made for.
    pub fn run(&self, function: &Function, trials: &Trials, code: &Code) -> Outcome {
        let program = Program::new(self.isa, &code.bytes);
        let mut run =
            Run { runner: self, trials, code, wave: self.start.clone(), rng: Rng::with_seed(1) };
        for wave in &trials.waves {
            run.prepare(wave, Accuracy::Nearest);
            let mut wrong: Vec<_> = match program.run(&mut run.wave, MAX_STEPS) {
                Ok(_) => {
                    wave.iter().filter_map(|trial| Some((trial, run.difference(trial)?))).collect()
                }
                Err(RunError::OutOfSteps(_)) => {
                    let expected = describe(&trials.frame.results, &wave[0].expected);
                    vec![(&wave[0], (expected, "never given, as the code does not end".into()))]
                }
                Err(error) => return Outcome::Unsupported(reason(&error)),
            };
            if wrong.is_empty() {
                continue;
            }
            // The hardware may round a reciprocal either way, and code need not suit our choice.
            let (mut has_reciprocal, mut has_open_choice) = (false, false);
            run.prepare(wave, Accuracy::Low);
            let ended = program.trace(&mut run.wave, MAX_STEPS, |_, instruction, _| {
                let name = instruction.form.opcode.name;
                has_reciprocal |= name.contains("_rcp");
                has_open_choice |= picks_either_zero(name, self.isa.target.chip.generation);
            });
            if has_reciprocal && ended.is_ok() {
                wrong.retain(|(trial, _)| run.difference(trial).is_some());
            }
            // Which of two zeros these pick is the simulator's assumption, and no evidence.
            wrong.retain(|(trial, _)| !(has_open_choice && has_zero(trial)));
            let plainness =
                |trial: &Trial| trial.arguments.iter().map(|a| a.count_ones()).sum::<u32>();
            if let Some((trial, (expected, actual))) =
                wrong.into_iter().min_by_key(|w| plainness(w.0))
            {
                let input = describe_input(function, trials, trial);
                let example = Counterexample { input, expected, actual };
                return Outcome::Wrong(Mismatch { example, arguments: trial.arguments.clone() });
            }
        }
        Outcome::Agreed
    }
}

/// Whether the manuals leave open which of +0 and -0 an opcode selects. Vega's is the first to say.
fn picks_either_zero(name: &str, generation: u8) -> bool {
    let selects = ["v_min", "v_max", "v_med"].iter().any(|stem| name.starts_with(stem));
    selects && name.contains("_f") && generation < 9
}

/// Floats may travel as another type, so this asks for a zero of any size.
fn has_zero(trial: &Trial) -> bool {
    let signs = [Scalar::Half, Scalar::Float, Scalar::Double].map(Scalar::sign_bit);
    let results = trial.expected.iter().map(|cell| &cell.bits);
    trial.arguments.iter().chain(results).any(|bits| *bits == 0 || signs.contains(bits))
}

pub fn reason(error: &RunError) -> String {
    match error {
        RunError::Fault { instruction, fault, .. } => {
            format!("cannot run {}: {fault}", instruction.form.opcode.name)
        }
        RunError::Undecodable { error, .. } => format!("cannot decode the code: {error}"),
        _ => "a jump leaves the code".into(),
    }
}

/// One program's waves. Each starts on what the last one left in the registers.
struct Run<'a> {
    runner: &'a Runner,
    trials: &'a Trials,
    code: &'a Code,
    wave: Wave,
    rng: Rng,
}

fn lanes_of(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        lane
    })
}

impl Run<'_> {
    fn prepare(&mut self, trials: &[Trial], reciprocals: Accuracy) {
        let wave = &mut self.wave;
        wave.rewind();
        wave.pc = *self.code.addresses.last().expect("there is an entry");
        wave.accuracy = reciprocals;
        wave.set_exec(trials.iter().map(|trial| trial.lanes).sum());
        wave.set(Register::Scc, self.rng.u32(..2));
        wave.set(Register::VccLo, self.rng.u32(..));
        for segment in [Segment::Global, Segment::Scratch] {
            wave.memory[segment].reset(Some(self.rng.u64(..)));
        }
        self.follow_convention();
        for (at, address) in
            (0..).zip(&self.code.addresses).filter(|_| self.code.addresses.len() > 1)
        {
            self.write(ADDRESS_TABLE + 8 * at, &address.to_le_bytes());
        }
        for (address, bytes) in &trials[0].buffers {
            self.write(*address, bytes);
        }
        for (at, slot) in self.trials.frame.arguments.iter().enumerate() {
            self.pass(slot, at, trials);
        }
    }

    fn follow_convention(&mut self) {
        let (isa, convention, wave) =
            (self.runner.isa, self.trials.frame.convention, &mut self.wave);
        let ieee = if convention == Convention::Shader { 0 } else { IEEE_MODE };
        wave.set(Register::Mode, self.runner.start.get(Register::Mode) | ieee);
        let mut set = |first: u8, words: &[u32]| {
            (first..).zip(words).for_each(|(number, &word)| wave.set(Register::Sgpr(number), word));
        };
        match convention {
            Convention::Shader => {}
            Convention::Kernel => {
                // Which pair holds the address depends on the release and on what else is enabled.
                set(0, &[KERNEL_ARGUMENTS as u32, (KERNEL_ARGUMENTS >> 32) as u32].repeat(8));
                wave.set_lanes(Register::Vgpr(0), |lane| lane as u32);
            }
            Convention::Callable | Convention::Graphics => {
                set(
                    0,
                    &[SCRATCH_DESCRIPTOR[0], SCRATCH_DESCRIPTOR[1], u32::MAX, scratch_format(isa)],
                );
                set(30, &[self.code.bytes.len() as u32, 0, STACK_POINTER]);
                wave.set_lanes(Register::Vgpr(31), |lane| lane as u32);
            }
        }
    }

    fn write(&mut self, address: u64, bytes: &[u8]) {
        self.wave.memory[Segment::Global].write(address, bytes).expect("all memory is mapped");
    }

    fn pass(&mut self, slot: &Slot, at: usize, trials: &[Trial]) {
        if let Home::Memory(offset) = slot.home {
            let bytes = trials[0].arguments[at].to_le_bytes();
            return self
                .write(KERNEL_ARGUMENTS + offset, &bytes[..slot.scalar.bits() as usize / 8]);
        }
        for (register, first_bit) in slot.registers() {
            let mut words = [0; 64];
            let old = self.wave.lanes(register);
            words[..old.len()].copy_from_slice(old);
            for trial in &trials[..if slot.is_uniform() { 1 } else { trials.len() }] {
                let (mask, bits) = slot.extend(trial.arguments[at]);
                let [mask, bits] =
                    [mask, bits].map(|wide| (wide << slot.shift() >> first_bit) as u32);
                for lane in lanes_of(if slot.is_uniform() { 1 } else { trial.lanes }) {
                    let rest = if slot.shift() == 0 { self.rng.u32(..) } else { words[lane] };
                    words[lane] = rest & !mask | bits;
                }
            }
            self.wave.set_lanes(register, |lane| words[lane]);
        }
    }

    /// With the rest of its registers above it.
    fn result(&self, slot: &Slot, lane: usize) -> u64 {
        let words =
            slot.registers().map(|(at, first)| u64::from(self.wave.lanes(at)[lane]) << first);
        words.sum::<u64>() >> slot.shift()
    }

    /// What is expected and what is there, if they differ.
    fn difference(&self, trial: &Trial) -> Option<(String, String)> {
        // Lanes that share an input go the same way, so both ends stand for all.
        let ends = [trial.lanes.trailing_zeros() as usize, trial.lanes.ilog2() as usize];
        let ends = &ends[..if trial.lanes.is_power_of_two() { 1 } else { 2 }];
        let in_result = ends.iter().find_map(|&lane| self.result_difference(trial, lane));
        in_result.or_else(|| self.memory_difference(trial))
    }

    fn result_difference(&self, trial: &Trial, lane: usize) -> Option<(String, String)> {
        let slots = &self.trials.frame.results;
        let (outer, inner) = trial.expected.split_at(slots.len());
        let actual =
            || slots.iter().map(|slot| Cell::exact(self.result(slot, lane) & slot.scalar.mask()));
        for (slot, cell) in slots.iter().zip(outer) {
            let whole = self.result(slot, lane);
            if !cell.admits(slot.scalar, whole) {
                return Some((
                    describe(slots, outer),
                    describe(slots, &actual().collect::<Vec<_>>()),
                ));
            }
            let (mask, extended) = slot.extend(whole & slot.scalar.mask());
            if whole & mask != extended && !cell.is_poison() {
                return Some((format!("extended to {extended:#x}"), format!("{whole:#x}")));
            }
        }
        let scalar = self
            .trials
            .inner
            .as_ref()
            .filter(|_| outer.iter().any(|cell| cell.is_poison()))?
            .element()?;
        let width = slots[0].scalar.bits() as usize;
        let stride = width * slots.len() / inner.len();
        let bit = |at: usize| self.result(&slots[at / width], lane) >> (at % width) & 1;
        inner.iter().enumerate().find_map(|(at, cell)| {
            let size = scalar.bits() as usize;
            let bits = (0..size).map(|offset| bit(at * stride + offset) << offset).sum();
            (!cell.admits(scalar, bits))
                .then(|| (cell.describe(scalar), Cell::exact(bits).describe(scalar)))
        })
    }

    fn memory_difference(&self, trial: &Trial) -> Option<(String, String)> {
        trial.buffers.iter().enumerate().find_map(|(number, (address, before))| {
            let mut actual = vec![0; before.len()];
            self.wave.memory[Segment::Global]
                .read(*address, &mut actual)
                .expect("all memory is mapped");
            let expected = trial.memory.bytes(*address);
            let at =
                expected.iter().zip(&actual).position(|(byte, &actual)| !byte.admits(actual))?;
            let expected = format!("{:#04x} at byte {at} of buffer {number}", expected[at].bits);
            Some((expected, format!("{:#04x}", actual[at])))
        })
    }
}

/// Word 3 of the descriptor of scratch memory: each lane has every n-th word.
pub fn scratch_format(isa: &Isa) -> u32 {
    let (adds_lane, interleave) = (1 << 23, if isa.target.wave64 { 3 << 21 } else { 2 << 21 });
    let by_generation = match isa.target.chip.generation {
        ..9 => 1 << 19,
        9 => 0,
        _ => 3 << 28,
    };
    adds_lane | interleave | by_generation
}

fn describe(slots: &[Slot], cells: &[Cell]) -> String {
    let parts: Vec<_> =
        slots.iter().zip(cells).map(|(slot, cell)| cell.describe(slot.scalar)).collect();
    if let [only] = &parts[..] { only.clone() } else { format!("<{}>", parts.join(", ")) }
}

fn describe_input(function: &Function, trials: &Trials, trial: &Trial) -> String {
    let cells: Vec<_> = trial.arguments.iter().copied().map(Cell::exact).collect();
    let (mut parts, mut first) = (Vec::new(), 0);
    for (at, parameter) in function.parameters.iter().enumerate() {
        let leaves = first..first + parameter.ty.leaf_count();
        first = leaves.end;
        let value = match parameter.ty.element() {
            Some(Scalar::Pointer(_)) => {
                let number =
                    trial.buffers.iter().position(|each| each.0 == cells[leaves.start].bits);
                let number = number.expect("each pointer has a buffer");
                format!("buffer {number}, which starts {:02x?}", &trial.buffers[number].1[..16])
            }
            _ => describe(&trials.frame.arguments[leaves.clone()], &cells[leaves]),
        };
        parts.push(format!("%a{at} = {value}"));
    }
    if function.body.iter().any(|instruction| instruction.op == wavediff_ir::Op::WorkItem) {
        parts.push(format!("work-item {}", trial.lanes.ilog2()));
    }
    if parts.is_empty() { "no arguments".into() } else { parts.join(", ") }
}
