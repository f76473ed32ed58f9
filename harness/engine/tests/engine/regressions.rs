//! The faults of ours that `emit --ours` has written to `corpus/regressions`.

use std::path::Path;

use wavediff_engine::Store;
use wavediff_engine::conformance::{self, Agreements};
use wavediff_engine::mine::{self, Harvest};
use wavediff_llvm::Build;

#[test]
fn our_fixed_faults_stay_fixed() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../corpus/regressions");
    let build = Build::find("22").unwrap();
    let result = conformance::run(&folder, &build).unwrap();
    let mut total = Agreements::default();
    result.tallies.values().for_each(|tally| total.add(*tally));
    assert_eq!((result.differences, total.set_aside), (Vec::new(), 0));

    // The answers that the files record must hold too.
    let (mut harvest, scratch) = (Harvest::default(), tempfile::tempdir().unwrap());
    harvest.read(&folder, None, &mut |_| {}).unwrap();
    let mut store = Store::create(&scratch.path().join("findings.db")).unwrap();
    assert_eq!(mine::check(&harvest, &[build], &mut store).unwrap().findings, []);
    assert!(total.same + total.also_refused >= harvest.tally.files, "a file was passed over");
}
