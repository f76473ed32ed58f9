//! Looks for a start state that tells two instruction sequences apart.
//!
//! A difference is proof, as far as the simulator is right. `Same` is only evidence: no difference
//! showed on the states that were tried.

mod counterexample;
mod shrink;
mod start;

use wavediff_isa::{Instruction, Isa, Modifier};

pub use self::counterexample::{Counterexample, Input, Location};
use self::start::{Footprint, Start};
use crate::control;
use crate::error::RunError;
use crate::memory::Segment;
use crate::program::{Program, lower};
use crate::register::Register;
use crate::wave::Wave;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Comparison {
    Same,
    Different(Counterexample),
    /// Why the simulator cannot tell.
    Unsupported(String),
}

/// The modifiers that choose how memory is cached.
const CACHE_POLICY: [Modifier; 10] = [
    Modifier::Glc,
    Modifier::Slc,
    Modifier::Dlc,
    Modifier::Sc0,
    Modifier::Sc1,
    Modifier::Scc,
    Modifier::Nt,
    Modifier::Th,
    Modifier::Scope,
    Modifier::Nv,
];

/// Runs both sequences from the same start states, which are the same on every call.
///
/// Two NaNs that float arithmetic produces count as equal. Sequences that behave alike but differ
/// in waits, hints or cache policy are `Unsupported`, as one wave cannot observe those.
pub fn compare(left: &[Instruction], right: &[Instruction]) -> Comparison {
    let Some(first) = left.iter().chain(right).next() else { return Comparison::Same };
    let isa = first.form.isa;
    for instruction in left.iter().chain(right) {
        if instruction.form.isa.target != isa.target {
            return Comparison::Unsupported("the instructions are for different targets".into());
        } else if let Err(fault) = lower(instruction) {
            return Comparison::Unsupported(format!("cannot run '{instruction}': {fault}"));
        }
    }
    let footprint = Footprint::of(isa, left.iter().chain(right));
    let code =
        [left, right].map(|side| side.iter().flat_map(Instruction::bytes).collect::<Vec<_>>());
    let budget = 64 * left.len().max(right.len()) as u64;
    match search(Sides::new(isa, [&code[0], &code[1]], budget), footprint.starts(4)) {
        Comparison::Same if unobservable(left) != unobservable(right) => Comparison::Unsupported(
            "the simulator cannot observe waits, hints, cache policy or exceptions".into(),
        ),
        comparison => comparison,
    }
}

/// Runs two whole programs from the same start states. The first is the model: a state on which it
/// fails or takes over `budget` instructions is left out, and the second must finish on the others.
/// The `ignored` registers may differ.
pub fn compare_programs(
    isa: &'static Isa,
    code: [&[u8]; 2],
    budget: u64,
    ignored: &[Register],
) -> Comparison {
    // A wrong jump may land on any word.
    let tails = code.iter().flat_map(|code| (0..code.len()).step_by(4).map(|at| &code[at..]));
    let mut instructions: Vec<Instruction> = tails.filter_map(|at| isa.decode(at).ok()).collect();
    instructions.dedup_by_key(|instruction| instruction.bytes());
    instructions.retain(crate::can_run);
    let footprint = Footprint::of(isa, instructions.iter());
    let sides = Sides { has_model: true, ignored: ignored.into(), ..Sides::new(isa, code, budget) };
    search(sides, footprint.starts(16))
}

fn search(mut sides: Sides, starts: impl Iterator<Item = Start>) -> Comparison {
    let (mut has_finished, mut failure) = (false, None);
    for start in starts {
        match sides.run(&start) {
            Ok(None) => has_finished = true,
            Ok(Some(difference)) => {
                return Comparison::Different(shrink::shrink(&mut sides, start, difference));
            }
            Err(failed) => {
                failure = failure.filter(|old: &Failure| old.is_one_sided).or(Some(failed))
            }
        }
    }
    match failure {
        Some(Failure { error, is_one_sided }) if is_one_sided || !has_finished => {
            Comparison::Unsupported(error.to_string())
        }
        _ => Comparison::Same,
    }
}

/// What the instructions ask of the hardware beyond their effect on registers and memory.
fn unobservable(instructions: &[Instruction]) -> Vec<String> {
    let mut requests = Vec::new();
    for instruction in instructions {
        let name = instruction.form.opcode.name;
        if control::is_hint(instruction) || name == "s_sendmsg" {
            requests.push(instruction.to_string().replacen(&instruction.form.mnemonic, name, 1));
        }
        let signals =
            name.starts_with("v_cmp") && instruction.immediate(Modifier::Clamp) == Some(1);
        if signals || name.starts_with("v_cmps") {
            requests.push("signaling comparison".into());
        }
        for modifier in CACHE_POLICY {
            let value = instruction.modifier(modifier).filter(|&value| value != 0);
            requests.extend(value.map(|value| format!("{}:{value}", modifier.name())));
        }
    }
    requests
}

/// The first place where the final states differ, with the value on each side.
#[derive(Clone, Copy)]
struct Difference {
    location: Location,
    values: [i64; 2],
}

/// A run that did not finish.
struct Failure {
    error: RunError,
    is_one_sided: bool,
}

struct Sides {
    programs: [Program; 2],
    waves: [Wave; 2],
    budget: u64,
    /// Whether the first program says what is right.
    has_model: bool,
    ignored: Vec<Register>,
}

impl Sides {
    fn new(isa: &'static Isa, code: [&[u8]; 2], budget: u64) -> Sides {
        let programs = code.map(|code| Program::new(isa, code));
        let waves = [(); 2].map(|()| {
            let mut wave = Wave::new(isa);
            wave.has_canonical_nans = true;
            wave.rules.are_enforced = false;
            Segment::ALL.into_iter().for_each(|segment| wave.memory[segment].map(0..=u64::MAX));
            wave
        });
        Sides { programs, waves, budget, has_model: false, ignored: Vec::new() }
    }

    fn run(&mut self, start: &Start) -> Result<Option<Difference>, Failure> {
        let exits = [0, 1].map(|side| {
            let (program, wave) = (&self.programs[side], &mut self.waves[side]);
            start.load(wave);
            // Padding may make the second program take longer.
            let is_judged = self.has_model && side == 1;
            match program.run(wave, self.budget << u32::from(is_judged)) {
                Ok(_) if wave.has_ended => Ok(Location::ENDED),
                Ok(_) => Ok(0),
                Err(error)
                    if is_judged
                        || self.has_model && matches!(error, RunError::LeftProgram { .. }) =>
                {
                    Ok(Location::LOST)
                }
                Err(RunError::LeftProgram { address }) => Ok(exit_offset(program, address)),
                Err(error) => Err(error),
            }
        });
        match exits {
            [Ok(left), Ok(right)] if left != right => {
                Ok(Some(Difference { location: Location::Exit, values: [left, right] }))
            }
            [Ok(_), Ok(_)] => {
                Ok(self.register_difference(start).or_else(|| self.memory_difference()))
            }
            [Err(error), Err(_)] => Err(Failure { error, is_one_sided: false }),
            [Err(error), _] | [_, Err(error)] => {
                Err(Failure { error, is_one_sided: !self.has_model })
            }
        }
    }

    fn register_difference(&self, start: &Start) -> Option<Difference> {
        start.registers().filter(|register| !self.ignored.contains(register)).find_map(
            |register: Register| {
                let [left, right] = self.waves.each_ref().map(|wave| wave.lanes(register));
                let lane =
                    (left != right).then(|| (0..left.len()).find(|&i| left[i] != right[i]))??;
                let values = [left[lane].into(), right[lane].into()];
                Some(Difference { location: Location::Register { register, lane }, values })
            },
        )
    }

    fn memory_difference(&self) -> Option<Difference> {
        Segment::ALL.into_iter().find_map(|segment| {
            let spaces = self.waves.each_ref().map(|wave| &wave.memory[segment]);
            let values = |address| spaces.map(|space| i64::from(space.word(address)));
            let written =
                spaces.iter().flat_map(|space| space.written()).map(|(address, _)| address);
            let address =
                written.filter(|&address| values(address)[0] != values(address)[1]).min()?;
            Some(Difference {
                location: Location::Memory { segment, address },
                values: values(address),
            })
        })
    }
}

/// Counted from the nearer end of the code, as the two sides may differ in length.
fn exit_offset(program: &Program, address: u64) -> i64 {
    let address = address as i64;
    if address > program.size() as i64 { address - program.size() as i64 } else { address }
}
