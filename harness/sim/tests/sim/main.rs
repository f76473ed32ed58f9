//! The simulator through its public interface, with programs in assembly text.

mod comparison;
mod control;
mod floats;
mod integers;
mod lanes;
mod launch;
mod memory;
mod modifiers;
mod robustness;

use wavediff_isa::{Instruction, Isa, Target};
use wavediff_sim::{Program, Register, RunError, Wave};

/// A chip, and features after a colon.
fn isa(target: &str) -> &'static Isa {
    let (chip, features) = target.split_once(':').unwrap_or((target, ""));
    Isa::of(Target::new(chip, features).unwrap())
}

/// Instructions are separated by semicolons.
fn parse(target: &str, text: &str) -> Vec<Instruction> {
    let lines = text.split(';').map(str::trim).filter(|line| !line.is_empty());
    lines.map(|line| isa(target).parse(line).unwrap_or_else(|e| panic!("{line}: {e}"))).collect()
}

fn program(target: &str, text: &str) -> Program {
    let code: Vec<u8> = parse(target, text).iter().flat_map(Instruction::bytes).collect();
    Program::new(isa(target), &code)
}

/// Reads a list such as `v0=5 s1=0xff v2=-1 v3=1.5`. A number with a point is an f32.
fn assignments(text: &str) -> impl Iterator<Item = (Register, u32)> {
    text.split_whitespace().map(|assignment| {
        let (register, value) = assignment.split_once('=').unwrap();
        let value = match value.strip_prefix("0x") {
            Some(digits) => u32::from_str_radix(digits, 16).unwrap(),
            None if value.contains('.') => value.parse::<f32>().unwrap().to_bits(),
            None => value.parse::<i64>().unwrap() as u32,
        };
        (register.parse().unwrap(), value)
    })
}

/// A wave with these registers, and the lane number in `v100`.
fn wave(target: &str, start: &str) -> Wave {
    let mut wave = Wave::new(isa(target));
    wave.set_lanes(Register::Vgpr(100), |lane| lane as u32);
    assignments(start).for_each(|(register, value)| wave.set(register, value));
    wave
}

fn try_run(target: &str, start: &str, text: &str) -> Result<Wave, RunError> {
    let mut wave = wave(target, start);
    program(target, text).run(&mut wave, 1000).map(|_| wave)
}

fn run(target: &str, start: &str, text: &str) -> Wave {
    try_run(target, start, text).unwrap_or_else(|error| panic!("{target}: {error}"))
}

/// Each line is `targets | start | program | registers at the end`, where vectors give lane 0.
#[track_caller]
fn check_table(table: &str) {
    let mut failures = Vec::new();
    for line in table.lines().map(str::trim).filter(|line| !line.is_empty()) {
        let [targets, start, text, end] = line.split(" | ").collect::<Vec<_>>()[..] else {
            panic!("not four columns: {line}");
        };
        for target in targets.split_whitespace() {
            let wave = run(target, start, text);
            let wrong = assignments(end).filter(|&(register, value)| wave.get(register) != value);
            failures.extend(
                wrong.map(|(r, _)| format!("{target}: {r} is {:#x} in {line}", wave.get(r))),
            );
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
