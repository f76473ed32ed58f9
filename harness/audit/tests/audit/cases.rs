use wavediff_audit::{Assumptions, Barriers, Function, Scope, audit};

use crate::{assemble, diagnose, rules, subtarget};

const CASES: &str = include_str!("cases.txt");

fn rows(table: &str) -> impl Iterator<Item = Vec<&str>> {
    let lines = table.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    lines.map(|line| line.split('|').map(str::trim).collect())
}

/// With the bracketed waits a program is clean. Without them it breaks its rule once, and they are
/// the fix that is asked for.
#[test]
fn each_case_breaks_its_rule_until_it_has_its_wait() {
    let mut failures = Vec::new();
    for row in rows(CASES) {
        let [rule, target, program] = row[..] else { panic!("malformed: {row:?}") };
        let lines: Vec<&str> = program.split("; ").chain(["s_endpgm"]).collect();
        let (waits, bare): (Vec<&str>, Vec<&str>) = lines.iter().partition(|l| l.starts_with('['));
        let unwrap = |line: &&str| match line.strip_prefix('[') {
            Some(wait) => wait.trim_end_matches(']').to_string(),
            None => line.to_string(),
        };
        let fix = waits.iter().map(unwrap).collect::<Vec<_>>().join("; ");
        let wanted = if rule == "-" { vec![] } else { vec![(rule, fix)] };
        let found = diagnose(target, &bare, Assumptions::default());
        let found: Vec<_> = found.into_iter().map(|found| (found.rule.name, found.fix)).collect();
        let whole: Vec<String> = lines.iter().map(unwrap).collect();
        let left = diagnose(target, &whole, Assumptions::default());
        if found != wanted || (!waits.is_empty() && !left.is_empty()) {
            failures.push(format!("{row:?}\n    {found:?}, and {} with the wait", left.len()));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn every_hazard_has_a_case() {
    let tables = [
        include_str!("../../rules/gcn.txt"),
        include_str!("../../rules/matrix.txt"),
        include_str!("../../rules/rdna.txt"),
    ];
    for row in tables.into_iter().flat_map(rows) {
        let is_rule = !["manual", "erratum", "opcodes", "passes"].contains(&row[0]);
        assert!(!is_rule || rows(CASES).any(|case| case[0] == row[0]), "{} has none", row[0]);
    }
}

#[test]
fn the_path_shown_is_the_one_without_the_wait() {
    let lines = [
        "s_load_dword s4, s[0:1], 0",
        "s_cbranch_scc0 2",
        "s_waitcnt lgkmcnt(0)",
        "s_branch 2",
        "s_nop 0",
        "s_nop 0",
        "s_mov_b32 s5, s4",
        "s_endpgm",
    ];
    let [found] = &diagnose("gfx900", &lines, Assumptions::default())[..] else { panic!() };
    assert_eq!((found.producer.unwrap().offset, found.consumer.offset), (0, 28));
    assert_eq!(found.path, [20, 28]);
    assert_eq!(found.message, "reads s4 before it has been written");
}

#[test]
fn a_shader_that_runs_off_its_end_must_have_its_results() {
    let program = "global_load_dword v0, v[0:1], off";
    assert_eq!(rules("gfx900", program, Assumptions::default()), ["function-return"]);
}

#[test]
fn what_the_source_program_says_changes_the_verdict() {
    let none = Assumptions::default();
    let program = "s_load_dwordx2 s[0:1], s[0:1], 0; s_endpgm";
    let aligned_to = |bytes| Assumptions { max_alignment: Some(bytes), ..none };
    assert_eq!(rules("gfx900", program, aligned_to(4)), ["smem-replay"]);
    assert!(rules("gfx900", program, aligned_to(8)).is_empty());

    let program =
        "ds_write_b32 v0, v0; global_load_dword v[0:1], off lds; ds_read_b32 v2, v0; s_endpgm";
    assert!(rules("gfx900", program, none).is_empty());
    let aliased = Assumptions { lds_accesses_alias: true, ..none };
    assert_eq!(rules("gfx900", program, aliased), ["load-to-lds"]);

    let unfenced = Assumptions { barriers: Barriers::Unfenced, ..none };
    assert!(rules("gfx90a", "ds_write_b32 v0, v1; s_barrier; s_endpgm", unfenced).is_empty());

    let released = Assumptions { barriers: Barriers::Released(Scope::Workgroup), ..none };
    for (target, access, expected) in [
        ("gfx90a", "global_load_dword v[0:1], off lds", &["load-to-lds-before-barrier"][..]),
        ("gfx90a", "ds_read_b32 v0, v0", &["release-too-early"]),
        ("gfx90a", "global_store_dword v[0:1], v0, off", &[]),
        ("gfx1030", "global_store_dword v[0:1], v0, off", &["release-too-early"]),
    ] {
        let program = format!("{access}; s_barrier; s_endpgm");
        assert_eq!(rules(target, &program, released), expected, "{target}: {access}");
        assert!(rules(target, &program, none).is_empty());
    }
}

#[test]
fn an_unknown_wave_size_is_the_one_that_the_code_shows_or_is_right_for() {
    let count = |target, lines: &[&str]| {
        let code = assemble(subtarget(target), lines);
        let function = Function::new(subtarget(&target[..7]), &code);
        audit(&Function { knows_wave_size: false, ..function }).diagnostics.len()
    };
    let mask = ["v_cndmask_b32 v0, v1, v2, s[2:3]", "s_mov_b64 s[2:3], exec", "v_mov_b32 v0, s3"];
    assert_eq!(count("gfx1100 +wavefrontsize64", &mask), 1);
    // As wave32 the first result would reach into the second matrix A.
    let matrices = [
        "v_wmma_f32_16x16x16_f16 v[0:3], v[8:9], v[12:13], v[0:3]",
        "v_wmma_f32_16x16x16_f16 v[16:19], v[4:5], v[12:13], v[16:19]",
    ];
    assert_eq!(count("gfx1200 +wavefrontsize64", &matrices), 0);
}

#[test]
fn only_bytes_that_control_reaches_are_invalid_code() {
    let subtarget = subtarget("gfx1030");
    let names = |first: &str| {
        let code =
            [assemble(subtarget, &[first]), vec![0xff; 4], assemble(subtarget, &["s_endpgm"])];
        let report = audit(&Function::new(subtarget, &code.concat()));
        report.diagnostics.iter().map(|found| found.rule.name).collect::<Vec<_>>()
    };
    assert!(names("s_branch 1").is_empty());
    assert_eq!(names("s_cbranch_scc0 1"), ["undecodable"]);
}
