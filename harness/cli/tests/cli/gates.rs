//! No gate passes unless its work was done.

use std::fs;
use std::process::Command;

use crate::desk::{Desk, WRAPPED_OFFSET};
use crate::{objects, outputs};

#[derive(Clone, Copy, Debug)]
enum Gate {
    Run,
    Replay,
    Merge,
    Bisect,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Mishap {
    None,
    Interrupted,
    ToolKilled,
    NoLlc,
    NoChip,
    NothingToDo,
}

/// Right on LLVM 19, which does not know gfx950, and wrong on LLVM 22.
pub const WIDE_CONSTANT: &str = "---\nname: f\ntracksRegLiveness: true\nbody: |\n  bb.0:
    liveins: $vgpr0
    %a:vgpr_32 = COPY $vgpr0
    %wide:sreg_64 = S_MOV_B64_IMM_PSEUDO 9218868437227405312
    %copy:sreg_64 = COPY %wide
    %r:vreg_64_align2 = V_LSHRREV_B64_e64 %a, %copy, implicit $exec
    $vgpr0 = COPY %r.sub1
    SI_RETURN implicit $vgpr0\n...\n";

/// A database with that finding on a chip, and its id.
fn database_on(chip: &str) -> (Vec<u8>, String) {
    let desk = Desk::new();
    fs::write(desk.path().join("a.mir"), WIDE_CONSTANT).unwrap();
    let check = "check a.mir --llvm 22 --pass peephole-opt --db reports/findings.db --target";
    let id = desk.json(check, &[chip], 1)[0]["id"].as_str().unwrap().into();
    (fs::read(desk.database()).unwrap(), id)
}

/// The status of a gate on LLVM 19, which would pass but for the mishap.
fn status(gate: Gate, mishap: Mishap, (database, id): &(Vec<u8>, String)) -> Option<i32> {
    let desk = Desk::new();
    desk.mock_tools("19");
    fs::write(desk.path().join("known.txt"), "* | accepted\n").unwrap();
    fs::create_dir(desk.path().join("reports")).unwrap();
    fs::write(desk.database(), database).unwrap();
    let mut run = "run --llvm bin --seed 1 --suppressions known.txt --jobs 1".to_owned();
    run += match mishap {
        Mishap::NoChip => " --lane asm --target gfx700,gfx950 --cases 40",
        Mishap::NoLlc => " --target gfx700 --cases 40",
        Mishap::NothingToDo => " --lane asm --target gfx700 --cases 0",
        _ => " --lane asm --target gfx700 --cases 400",
    };
    // Probing a tool sends it neither.
    let cases = ["buffer_store", "S_MOV_B64_IMM_PSEUDO 9218868437227405312"];
    match mishap {
        Mishap::Interrupted => desk.befall_on("interrupt", &cases),
        Mishap::ToolKilled => desk.befall_on("killed", &cases),
        Mishap::NoLlc => fs::remove_file(desk.path().join("bin/llc")).unwrap(),
        Mishap::NothingToDo => fs::write(desk.database(), "").unwrap(),
        Mishap::None | Mishap::NoChip => {}
    }
    let line = match gate {
        Gate::Run => format!("{run} --fail-on-new"),
        Gate::Replay => "replay --llvm bin --fail-on-new".into(),
        Gate::Bisect => format!("check --llvm bin --bisect {id}"),
        Gate::Merge => {
            desk.command(&run, &["--db", "shard.db"]).output().unwrap();
            "merge shard.db --fail-on-new".into()
        }
    };
    desk.command(&line, &[]).output().unwrap().status.code()
}

#[test]
fn no_gate_passes_when_it_did_not_finish() {
    let [known_chip, unknown_chip] = ["gfx900", "gfx950"].map(database_on);
    // No status means that the signal ended it.
    for (mishap, expected) in [
        (Mishap::None, [Some(0), Some(0), Some(0), Some(0)]),
        (Mishap::Interrupted, [Some(3), None, Some(3), None]),
        (Mishap::ToolKilled, [Some(3), Some(3), Some(3), Some(125)]),
        (Mishap::NoLlc, [Some(3), Some(3), Some(3), Some(125)]),
        (Mishap::NoChip, [Some(2), Some(3), Some(2), Some(125)]),
        (Mishap::NothingToDo, [Some(3), Some(3), Some(3), Some(2)]),
    ] {
        let database = if mishap == Mishap::NoChip { &unknown_chip } else { &known_chip };
        let gates = [Gate::Run, Gate::Replay, Gate::Merge, Gate::Bisect];
        assert_eq!(gates.map(|gate| status(gate, mishap, database)), expected, "{mishap:?}");
    }
}

#[test]
fn no_gate_passes_because_nobody_reads_its_output() {
    let (shard, desk) = (Desk::new(), Desk::new());
    shard.add("22", WRAPPED_OFFSET);
    let id = desk.add("22", WRAPPED_OFFSET);
    for gate in [
        "replay --llvm 22 --fail-on-new --json".into(),
        format!("check --llvm 22 --bisect {id}"),
        format!("merge {} --fail-on-new --db new.db", shard.database()),
        "run --llvm 22 --target gfx900 --lane asm --cases 1500 --seed 1 --fail-on-new".into(),
    ] {
        desk.json("triage", &[&id, "fixed"], 0);
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = Command::new(env!("CARGO_BIN_EXE_wavediff"));
        command.current_dir(desk.path()).args(gate.split(' ')).stdout(writer);
        assert_eq!(command.output().unwrap().status.code(), Some(1), "{gate}");
    }
}

#[test]
fn a_run_says_what_each_lane_checked_on_each_chip_and_what_it_never_reached() {
    let desk = Desk::new();
    let run = "run --llvm 22 --target gfx700,gfx803 --lane asm,exec --seed 1 --cases";
    let summary = desk.json(run, &["400"], 0).pop().unwrap();
    let lanes = summary["lanes"].as_array().unwrap();
    let checked: Vec<u64> = lanes.iter().map(|lane| lane["checked"].as_u64().unwrap()).collect();
    assert!(checked.len() == 4 && !checked.contains(&0), "{summary}");
    assert_eq!(summary["checked"], checked.iter().sum::<u64>());

    let (text, notes) = outputs(&mut desk.command(run, &["2", "--fail-on-new"]), 3);
    let row = |lane| text.lines().find(|line| line.starts_with(lane)).unwrap();
    assert!(
        row("asm ").ends_with(" 1       not run") && row("exec ").ends_with("not run"),
        "{text}"
    );
    assert!(notes.contains("2 pairs of lane and chip were never reached"), "{notes}");
}

#[test]
fn resuming_skips_only_the_same_work() {
    let desk = Desk::new();
    fs::write(desk.path().join("a.s"), "s_mov_b32 s1, 0x1234\n").unwrap();
    outputs(&mut desk.command("mine a.s --target gfx700 --llvm 22 --corpus mined", &[]), 0);
    let checked = |options: &str| {
        let run = format!("run --llvm 22 --target gfx700 --seed 1 --resume --json {options}");
        objects(&mut desk.command(&run, &[]), 0).pop().unwrap()["checked"].as_u64().unwrap()
    };
    for options in [
        "--lane asm --cases 50",
        "--lane asm --cases 50 --corpus mined",
        "--lane mir --cases 4 --pass machine-cse",
        "--lane mir --cases 4 --pass dead-mi-elimination",
    ] {
        assert!(checked(options) > 0, "{options}");
        assert_eq!(checked(options), 0, "{options}");
    }
}
