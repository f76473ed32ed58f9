//! The `mir` lane's generators and judge.

use wavediff_core::{Options, TargetBuild};
use wavediff_llc::mir::Mir;
use wavediff_llvm::Build;

#[test]
fn faults_planted_in_the_output_of_a_pass_are_caught() {
    let place = TargetBuild::new(&Build::find("22").unwrap(), "gfx1100", "");
    let tally = Mir::new(&place, &Options::default()).unwrap().plant_faults(40, 1).unwrap();
    assert!(tally.change_behaviour >= 10, "{tally:?}");
    assert!(tally.caught * 100 >= tally.change_behaviour * 90, "{tally:?}");
}
