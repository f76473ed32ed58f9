use std::collections::{HashSet, VecDeque};

use fastrand::Rng;
use wavediff_audit::{Assumptions, Function, audit};
use wavediff_isa::{CHIPS, Subtarget};

use crate::diagnose;

#[derive(Clone, Copy)]
enum Step {
    Load(u8),
    Use(u8),
    Wait(usize),
    Branch(usize),
}

/// Runs every path on a machine whose loads finish as late as they may.
fn some_path_uses_a_load_in_flight(steps: &[Step]) -> bool {
    let (mut seen, mut pending) = (HashSet::new(), vec![(0, VecDeque::new())]);
    while let Some((at, mut loads)) = pending.pop() {
        if at == steps.len() || !seen.insert((at, loads.clone())) {
            continue;
        }
        match steps[at] {
            Step::Use(register) if loads.contains(&register) => return true,
            Step::Use(_) => {}
            Step::Load(register) => {
                // No wait here leaves more than three, so the older ones need no order.
                loads.push_front(register);
                let mut older = Vec::from(loads.split_off(loads.len().min(3)));
                older.sort_unstable();
                older.dedup();
                loads.extend(older);
            }
            Step::Wait(count) => loads.truncate(count),
            Step::Branch(target) => pending.push((target, loads.clone())),
        }
        pending.push((at + 1, loads));
    }
    false
}

#[test]
fn a_wait_is_missing_exactly_if_some_path_lacks_it() {
    let (mut rng, mut flagged) = (Rng::with_seed(1), 0);
    for _ in 0..3000 {
        let length = rng.usize(2..12);
        let mut step = || match rng.u8(..8) {
            0..=2 => Step::Load(rng.u8(..4)),
            3 => Step::Use(rng.u8(..4)),
            4..=6 => Step::Wait(rng.usize(..4)),
            _ => Step::Branch(rng.usize(..=length)),
        };
        let steps: Vec<Step> = (0..length).map(|_| step()).collect();
        // Each step is two words.
        let mut lines = Vec::new();
        for (index, step) in steps.iter().enumerate() {
            match *step {
                Step::Load(register) => {
                    lines.push(format!("global_load_dword v{register}, v[8:9], off"))
                }
                Step::Use(register) => lines.push(format!("v_mov_b32_e64 v10, v{register}")),
                Step::Wait(count) => {
                    lines.extend([format!("s_waitcnt vmcnt({count})"), "s_nop 0".into()])
                }
                Step::Branch(target) => {
                    let words = 2 * (target as i32 - index as i32) - 1;
                    lines.extend([format!("s_cbranch_scc0 {words}"), "s_nop 0".into()]);
                }
            }
        }
        lines.push("s_endpgm".into());
        let is_flagged = !diagnose("gfx1030", &lines, Assumptions::default()).is_empty();
        assert_eq!(is_flagged, some_path_uses_a_load_in_flight(&steps), "{lines:#?}");
        flagged += usize::from(is_flagged);
    }
    assert!((300..2700).contains(&flagged), "{flagged}");
}

/// Words that do not decode are replaced, so that the analyses get to see the rest.
#[test]
fn any_bytes_give_diagnostics_within_the_code() {
    let mut rng = Rng::with_seed(2);
    let mut chips: Vec<_> = CHIPS.iter().collect();
    chips.dedup_by_key(|chip| chip.family);
    for chip in chips {
        let subtarget = Subtarget::new(chip.name, "").unwrap();
        let isa = wavediff_isa::Isa::of(subtarget.target);
        for _ in 0..40 {
            let mut code = Vec::new();
            while code.len() < 200 {
                let bytes: [u8; 20] = std::array::from_fn(|_| rng.u8(..));
                code.extend(isa.decode(&bytes).map(|decoded| decoded.bytes()).unwrap_or_default());
            }
            code.truncate(rng.usize(..=code.len()));
            let assumptions = Assumptions { max_alignment: Some(4), ..Assumptions::default() };
            let function = Function::new(subtarget, &code);
            let report = audit(&Function { assumptions, knows_wave_size: false, ..function });
            assert!(report.diagnostics.iter().all(|d| d.consumer.offset as usize <= code.len()));
        }
    }
}
