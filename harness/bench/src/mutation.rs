//! How many faults planted in our tables the lanes catch, and whether any is blamed on a law.

use rayon::prelude::*;
use std::time::Duration;

use anyhow::Result;
use wavediff_core::{Blame, Evidence};
use wavediff_engine::campaign::Plan;
use wavediff_llvm::Build;
use wavediff_mc::generate::UNIT_SIZE;
use wavediff_mc::{InstructionLane, McLane, Oracle};
use wavediff_selftest::planted::{hunt, random_fault};

pub fn run(chip: &str, count: usize, seed: u64) -> Result<()> {
    let oracle = Oracle::new(&Build::newest()?, chip, "")?;
    let sound = &InstructionLane::new(oracle);
    let timed = crate::plan(sound, &McLane::BOTH, Duration::ZERO, crate::all_cores());
    let plan = Plan { time: None, cases: Some(2 * UNIT_SIZE as u64), ..timed };
    let (mut store, _folder) = crate::scratch_store()?;
    let known = crate::run(&plan, &mut store)?.findings;

    let mut rng = fastrand::Rng::with_seed(seed);
    let faults: Vec<String> = (0..count).map(|_| random_fault(sound, &mut rng)).collect();
    let catches: Vec<_> = faults.par_iter().map(|fault| hunt(sound, fault.clone(), seed)).collect();
    let (mut caught, mut at_once, mut lawful) = (0, 0, 0);
    for (fault, catch) in faults.iter().zip(catches) {
        let fault = fault.lines().skip(1).collect::<Vec<_>>().join("; ");
        let Some(catch) = catch? else {
            println!("missed: {fault}");
            continue;
        };
        (caught, at_once) = (caught + 1, at_once + usize::from(catch.unit == 0));
        let mut by_law =
            catch.findings.iter().filter(|f| (f.blame, f.evidence) == (Blame::Llvm, Evidence::Law));
        if let Some(finding) = by_law.find(|finding| !known.contains(&finding.signature)) {
            println!("passed off as a law: {fault}: {} ({})", finding.signature, finding.input);
            lawful += 1;
        }
    }
    println!(
        "{caught} of {count} caught, {at_once} in the first unit; {lawful} passed off as a broken law."
    );
    Ok(())
}
