//! How many faults planted in our tables the lanes catch, and whether any is blamed on a law.

use rayon::prelude::*;
use std::time::Duration;

use anyhow::Result;
use wavediff_core::{Blame, Evidence};
use wavediff_llvm::Build;
use wavediff_mc::{InstructionLane, McLane, Oracle};
use wavediff_selftest::planted::{hunt, random_fault};

const LIMIT: Duration = Duration::from_secs(5);

pub fn run(count: usize) -> Result<()> {
    let oracle = Oracle::new(&Build::newest()?, "gfx1030", "")?;
    let sound = &InstructionLane::new(oracle);
    let plan = crate::plan(sound, &[McLane::Asm, McLane::Bytes], LIMIT, crate::all_cores());
    let (mut store, _folder) = crate::scratch_store()?;
    let known = crate::run(&plan, &mut store)?.findings;

    let mut rng = fastrand::Rng::with_seed(1);
    let faults: Vec<String> = (0..count).map(|_| random_fault(sound, &mut rng)).collect();
    let catches: Vec<_> =
        faults.par_iter().map(|fault| hunt(sound, fault.clone(), 1, LIMIT)).collect();
    let (mut times, mut lawful) = (Vec::new(), 0);
    for (fault, catch) in faults.iter().zip(catches) {
        let fault = fault.lines().skip(1).collect::<Vec<_>>().join("; ");
        let Some(catch) = catch?.filter(|catch| catch.after <= LIMIT) else {
            println!("missed: {fault}");
            continue;
        };
        times.push(catch.after);
        let mut by_law =
            catch.findings.iter().filter(|f| (f.blame, f.evidence) == (Blame::Llvm, Evidence::Law));
        if let Some(finding) = by_law.find(|finding| !known.contains(&finding.signature)) {
            println!("passed off as a law: {fault}: {} ({})", finding.signature, finding.input);
            lawful += 1;
        }
    }
    times.sort();
    let median = times.get(times.len() / 2).copied().unwrap_or_default();
    println!(
        "{} of {count} caught within {LIMIT:?}, half within {median:.1?}; {lawful} passed off as a broken law.",
        times.len()
    );
    Ok(())
}
