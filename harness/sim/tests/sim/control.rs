use wavediff_sim::Register::{Sgpr, Vgpr};
use wavediff_sim::{Fault, Program, Register, RunError};

use crate::{check_table, isa, program, run, try_run, wave};

#[test]
fn branches_calls_and_relative_moves_work() {
    check_table(
        "
        tahiti gfx1200 | s0=4 | s_add_u32 s1, s1, s0; s_sub_u32 s0, s0, 1; s_cmp_lg_u32 s0, 0; s_cbranch_scc1 -4 | s1=10
        gfx1030 | vcc_hi=1 | s_cbranch_vccz 1; s_mov_b32 s0, 1 | s0=0
        gfx900 | vcc_hi=1 | s_cbranch_vccz 1; s_mov_b32 s0, 1 | s0=1
        gfx900 | s0=0 | s_call_b64 s[2:3], 2; s_mov_b32 s1, s0; s_endpgm; s_mov_b32 s0, 7; s_setpc_b64 s[2:3] | s1=7 s2=4
        gfx900 | s0=5 | s_and_saveexec_b64 s[0:1], s[0:1] | s0=-1 s1=-1 exec_lo=5 exec_hi=0 scc=1
        gfx1030 | s1=5 exec_lo=7 | s_andn1_wrexec_b32 s0, s1 | s0=2 exec_lo=2
        gfx900 | m0=2 s6=7 | s_movrels_b32 s0, s4; s_movreld_b32 s1, 9 | s0=7 s3=9
        gfx1030 | m0=2 v6=7 | v_movrelsd_b32 v0, v4 | v2=7 v0=0
        gfx900 | s0=2 v6=7 | s_set_gpr_idx_on s0, 1; v_mov_b32 v0, v4; s_set_gpr_idx_off; v_mov_b32 v1, v4 | v0=7 v1=0
        gfx900 | s0=2 | s_setreg_b32 hwreg(HW_REG_MODE, 4, 2), s0; s_getreg_b32 s1, hwreg(HW_REG_MODE, 4, 4) | s1=14
        ",
    );
}

#[test]
fn a_divergent_loop_runs_each_lane_its_own_number_of_times() {
    let text = "s_mov_b64 s[0:1], exec; v_cmpx_lt_u32 vcc, v0, v100; v_add_u32 v0, 1, v0;
        s_cbranch_execnz -3; s_mov_b64 exec, s[0:1]";
    let wave = run("gfx900", "", text);
    assert_eq!(wave.lanes(Vgpr(0)), wave.lanes(Vgpr(100)));
    assert_eq!(wave.exec(), u64::MAX);
}

#[test]
fn a_run_that_cannot_finish_says_why() {
    let error = |start, text| try_run("gfx1030", start, text).err().unwrap();
    assert!(matches!(error("", "s_branch -1"), RunError::OutOfSteps(1000)));
    assert!(matches!(error("", "s_branch 5"), RunError::LeftProgram { address: 24 }));
    assert!(matches!(
        error("m0=300", "v_movrels_b32 v0, v1"),
        RunError::Fault { fault: Fault::RegisterIndex, .. }
    ));
    assert_eq!(
        error("", "s_nop 0; exp null off, off, off, off").to_string(),
        "cannot run 'exp null off, off, off, off' at 0x4: the simulator does not model exports"
    );
    let cut_short = Program::new(isa("gfx1030"), &[0xff, 0x03, 0x80, 0xbe, 1]);
    assert!(matches!(
        cut_short.run(&mut wave("gfx1030", ""), 9),
        Err(RunError::Undecodable { address: 0, .. })
    ));
    assert!(matches!(cut_short.run(&mut wave("gfx900", ""), 9), Err(RunError::OtherTarget)));
}

#[test]
fn a_trace_shows_each_instruction_with_its_changes() {
    let (mut seen, mut previous) = (Vec::new(), wave("gfx900", ""));
    let program =
        program("gfx900", "s_mov_b32 s0, 0x100; s_branch 1; s_trap 2; s_cmp_eq_u32 s0, s0");
    let steps = program.trace(&mut previous.clone(), 9, |address, _, wave| {
        seen.push((address, wave.changes_from(&previous).collect::<Vec<_>>()));
        previous = wave.clone();
    });
    assert_eq!(steps.unwrap(), 3);
    assert_eq!(seen, [(0, vec![Sgpr(0)]), (8, vec![]), (16, vec![Register::Scc])]);
}

#[test]
fn register_names_read_back() {
    assert!(
        Register::all().step_by(7).all(|register| register.to_string().parse() == Ok(register))
    );
    assert!(["v256", "s106", "vcc", ""].iter().all(|name| name.parse::<Register>().is_err()));
}
