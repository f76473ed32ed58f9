//! Speed, always as a ratio to llvm-mc in the same run.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;
use arbitrary::Unstructured;
use nix::sched::{CpuSet, sched_getaffinity, sched_setaffinity};
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use nix::unistd::Pid;
use wavediff_isa::{Instruction, Isa, Modifier, Target, hex};
use wavediff_llvm::{Build, Mc};
use wavediff_mc::generate::random;
use wavediff_mc::{Catalog, InstructionLane, McLane, Oracle};

/// Legal instructions of every encoding, mixed as the lanes mix them.
pub fn mixed(chip: &str, count: usize) -> Result<Vec<Instruction>> {
    let catalog = Catalog::of(Isa::of(Target::new(chip, "")?));
    let mut rng = fastrand::Rng::with_seed(7);
    let instructions = std::iter::repeat_with(|| {
        let mut entropy = [0; 256];
        rng.fill(&mut entropy);
        random::instruction(catalog, &mut Unstructured::new(&entropy)).ok()
    });
    // Small DPP8 selectors crash LLVM 22's disassembler.
    let is_plain = |i: &Instruction| !i.is_optional() && i.immediate(Modifier::Dpp8) != Some(255);
    Ok(instructions.flatten().filter(is_plain).take(count).collect())
}

pub fn lines(instructions: &[Instruction], line: impl Fn(&Instruction) -> String) -> String {
    instructions.iter().map(|instruction| line(instruction) + "\n").collect()
}

/// The best of three, in seconds.
fn time(program: &Path, arguments: &[&str], file: &Path, cores: usize) -> Result<f64> {
    let command = duct::cmd(program, arguments.iter().map(Path::new).chain([file]));
    // The child gets the cores of this thread.
    let (all, mut some) = (sched_getaffinity(Pid::from_raw(0))?, CpuSet::new());
    let mut usable = (0..CpuSet::count()).filter(|&core| all.is_set(core) == Ok(true)).take(cores);
    usable.try_for_each(|core| some.set(core))?;
    sched_setaffinity(Pid::from_raw(0), &some)?;
    let mut best = f64::MAX;
    for _ in 0..3 {
        let start = Instant::now();
        command.stdout_null().stderr_null().unchecked().run()?;
        best = best.min(start.elapsed().as_secs_f64());
    }
    sched_setaffinity(Pid::from_raw(0), &all)?;
    Ok(best)
}

fn time_llvm(chip: &str, flag: &str, file: &Path) -> Result<f64> {
    let arguments = Mc::target_arguments(chip, "");
    time(
        &Build::newest()?.llvm_mc,
        &arguments.iter().map(String::as_str).chain([flag]).collect::<Vec<_>>(),
        file,
        1,
    )
}

/// Our own CPU time and that of our children, in seconds.
pub fn cpu() -> Result<[f64; 2]> {
    wavediff_llvm::stop_fork_servers();
    let seconds = |who| {
        getrusage(who)
            .map(|usage| (usage.user_time() + usage.system_time()).num_microseconds() as f64 / 1e6)
    };
    Ok([seconds(UsageWho::RUSAGE_SELF)?, seconds(UsageWho::RUSAGE_CHILDREN)?])
}

/// Each lane from an empty database, then going on with one job and with two.
pub fn lanes(chip: &str, duration: Duration) -> Result<()> {
    const COUNT: usize = 200_000;
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, lines(&mixed(chip, COUNT)?, ToString::to_string))?;
    let peer = COUNT as f64 / time_llvm(chip, "-show-encoding", file.path())?;
    println!("llvm-mc assembles {:.0}k mixed {chip} instructions a second.\n", peer / 1e3);
    println!(
        "| Lane | Phase | Checked a second | Ratio to llvm-mc | Our share of CPU |\n|---|---|--:|--:|--:|"
    );
    for lane in [McLane::Asm, McLane::Bytes] {
        let shared = InstructionLane::new(Oracle::new(&Build::newest()?, chip, "")?);
        let mut plan = crate::plan(&shared, &[lane], duration, 1);
        let (mut store, _folder) = crate::scratch_store()?;
        for (phase, jobs) in [
            ("first, with the sweep and every finding minimized", 1),
            ("then", 1),
            ("then with two jobs", 2),
        ] {
            plan.jobs = jobs;
            let (start, before) = (Instant::now(), cpu()?);
            let rate =
                crate::run(&plan, &mut store)?.checked as f64 / start.elapsed().as_secs_f64();
            let after = cpu()?;
            let (ours, theirs) = (after[0] - before[0], after[1] - before[1]);
            println!(
                "| {lane} | {phase} | {:.0}k | {:.2} | {:.0}% |",
                rate / 1e3,
                rate / peer,
                100.0 * ours / (ours + theirs)
            );
        }
    }
    println!("\nPeak memory: {} MB.", getrusage(UsageWho::RUSAGE_SELF)?.max_rss() / 1024);
    Ok(())
}

/// `asm` and `disasm` as whole processes.
pub fn translate(wavediff: &str) -> Result<()> {
    let (folder, wavediff) = (tempfile::tempdir()?, Path::new(wavediff));
    println!(
        "| Chip | Instructions | Command | llvm-mc | wavediff | Ratio | Ratio on one core |\n\
         |---|--:|---|--:|--:|--:|--:|"
    );
    for (chip, count) in
        [("gfx1010", 1), ("gfx1010", 100_000), ("gfx1010", 1_000_000), ("gfx1100", 100_000)]
    {
        let instructions = mixed(chip, count)?;
        let [text, bytes, raw] = ["a.s", "a.txt", "a.bin"].map(|name| folder.path().join(name));
        std::fs::write(&text, lines(&instructions, ToString::to_string))?;
        std::fs::write(
            &bytes,
            lines(&instructions, |instruction| hex::to_string(&instruction.bytes())),
        )?;
        std::fs::write(&raw, instructions.iter().flat_map(Instruction::bytes).collect::<Vec<_>>())?;
        let commands = [
            (&["asm"][..], &text, "-show-encoding", &text),
            (&["disasm", "--raw"], &raw, "-disassemble", &bytes),
        ];
        for (command, our_input, flag, their_input) in commands {
            let arguments = [command, &["--target", chip]].concat();
            let ours = time(wavediff, &arguments, our_input, crate::all_cores())?;
            let on_one_core = time(wavediff, &arguments, our_input, 1)?;
            let theirs = time_llvm(chip, flag, their_input)?;
            println!(
                "| {chip} | {count} | `{}` | {:.0} ms | {:.1} ms | {:.1} | {:.1} |",
                command.join(" "),
                theirs * 1e3,
                ours * 1e3,
                theirs / ours,
                theirs / on_one_core
            );
        }
    }
    Ok(())
}
