//! The `wavediff` command.

#[macro_use]
mod output;

mod audit;
mod bisect;
mod check;
mod conformance;
mod coverage;
mod crashes;
mod diff;
mod doctor;
mod emit;
mod list;
mod merge;
mod mine;
mod options;
mod replay;
mod report;
mod run;
mod selection;
mod show;
mod sim;
mod state;
mod suppressions;
mod table;
mod translate;
mod triage;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

/// The evaluator and the lanes make many small allocations.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Differential fuzzing of llvm-mc and llc for AMDGPU, and of llc for NVPTX
#[derive(Parser)]
#[command(version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Fuzz LLVM and store what is found
    Run(run::Run),
    /// Check what LLVM makes of given assembly, bytes or files
    Check(check::Check),
    /// Find missing waits and hazards in assembly, code objects and HIP programs
    Audit(audit::Audit),
    /// Say what one build of LLVM has broken and fixed since another
    Diff(diff::Diff),
    /// List the causes that were found, the worst first
    List(list::List),
    /// Explain causes or findings
    Show(show::Show),
    /// Set the state, note or link of causes or findings, or join and split causes
    Triage(triage::Triage),
    /// Try the stored findings on an LLVM, and mark them fixed or regressed
    Replay(replay::Replay),
    /// Find the first bad and the first fixed release of findings
    Bisect(bisect::Bisect),
    /// Take other databases, such as those of shards, into this one
    Merge(merge::Merge),
    /// Write findings as FileCheck tests
    Emit(emit::Emit),
    /// Take cases from LLVM's tests, listings, code objects or search results
    Mine(mine::Mine),
    /// Write an HTML site, a Markdown summary and JUnit XML
    Report(report::Report),
    /// Assemble, and print as `llvm-mc -show-encoding` does
    Asm(translate::Asm),
    /// Disassemble, and print as `llvm-mc -disassemble` does
    Disasm(translate::Disasm),
    /// Run assembly or a code object in the simulator
    Sim(sim::Sim),
    /// Show which parts of the instruction set the runs have checked
    Coverage(coverage::Coverage),
    /// Compare wavediff's assembler with llvm-mc on a folder of LLVM's tests
    Conformance(conformance::Conformance),
    /// Store the crashes of wavediff's own code that cargo-fuzz logs tell of
    Crashes(crashes::Crashes),
    /// Print a script of completions for a shell
    Completions { shell: clap_complete::Shell },
    /// Show the LLVM builds that were found, and what is missing
    Doctor(doctor::Doctor),
}

/// How a command that could do its job ends.
#[derive(Clone, Copy)]
enum Status {
    Done = 0,
    /// A disagreement, a refused input or a new finding.
    Objection = 1,
    /// No objection, but something that was asked for could not be tried.
    Untried = 3,
    /// Makes `git bisect run` skip the commit.
    Untestable = 125,
}

impl Status {
    fn of(has_objection: bool, is_incomplete: bool) -> Status {
        match (has_objection, is_incomplete) {
            (true, _) => Status::Objection,
            (false, true) => Status::Untried,
            (false, false) => Status::Done,
        }
    }

    /// For `--fail-on-new`, which passes only if all its work was done.
    fn of_gate(has_news: bool, shortfalls: &[String]) -> Status {
        shortfalls.iter().for_each(|why| note!("the gate does not pass: {why}"));
        Status::of(has_news, !shortfalls.is_empty())
    }
}

const FAILURE: u8 = 2;

/// Standard output.
type Out<'a> = &'a mut dyn Write;

fn print_json(out: Out, value: &impl serde::Serialize) -> io::Result<()> {
    writeln!(out, "{}", serde_json::to_string(value)?)
}

fn completions(shell: clap_complete::Shell, out: Out) -> anyhow::Result<Status> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "wavediff", &mut script);
    out.write_all(&script)?;
    Ok(Status::Done)
}

fn main() -> ExitCode {
    let mut out = io::BufWriter::new(output::Stdout(io::stdout().lock()));
    let result = match Arguments::parse().command {
        Command::Run(command) => command.run(&mut out),
        Command::Check(command) => command.run(&mut out),
        Command::Audit(command) => command.run(&mut out),
        Command::Diff(command) => command.run(&mut out),
        Command::List(command) => command.run(&mut out),
        Command::Show(command) => command.run(&mut out),
        Command::Triage(command) => command.run(&mut out),
        Command::Replay(command) => command.run(&mut out),
        Command::Bisect(command) => command.run(&mut out),
        Command::Merge(command) => command.run(&mut out),
        Command::Emit(command) => command.run(&mut out),
        Command::Mine(command) => command.run(&mut out),
        Command::Report(command) => command.run(&mut out),
        Command::Asm(command) => command.run(&mut out),
        Command::Disasm(command) => command.run(&mut out),
        Command::Sim(command) => command.run(&mut out),
        Command::Coverage(command) => command.run(&mut out),
        Command::Conformance(command) => command.run(&mut out),
        Command::Crashes(command) => command.run(&mut out),
        Command::Completions { shell } => completions(shell, &mut out),
        Command::Doctor(command) => command.run(&mut out),
    };
    let flushed = out.flush();
    wavediff_llvm::stop_fork_servers();
    match result.and_then(|status| Ok(flushed.map(|()| status)?)) {
        Ok(status) => ExitCode::from(status as u8),
        Err(error) => {
            note!("{error:#}");
            let is_killed = matches!(
                error.downcast_ref(),
                Some(wavediff_core::Error::Llvm(wavediff_llvm::Error::Killed(_)))
            );
            ExitCode::from(if is_killed { Status::Untried as u8 } else { FAILURE })
        }
    }
}
