//! Finding a build, and learning what it can do.

use wavediff_llvm::{Build, Error, Mc};

use crate::{RELEASES, mc};

#[test]
fn a_version_a_folder_and_a_file_name_the_same_build() {
    for release in RELEASES {
        let build = Build::find(release).unwrap();
        assert_eq!(build.major().to_string(), release);
        for path in build.llvm_mc.ancestors().take(2) {
            assert_eq!(Build::find(path.to_str().unwrap()).unwrap(), build);
        }
    }
}

#[test]
fn a_missing_build_is_named() {
    let empty = tempfile::tempdir().unwrap();
    for name in ["999", empty.path().to_str().unwrap()] {
        let found = Build::find(name);
        assert!(matches!(&found, Err(Error::NotFound(said)) if said == name), "{found:?}");
    }
}

/// llvm-mc itself only warns, and goes on as if for another chip.
#[test]
fn an_unknown_chip_or_feature_is_an_error() {
    let build = Build::find("19").unwrap();
    for (chip, features, named) in [("gfx950", "", "gfx950"), ("gfx900", "+warp", "+warp")] {
        let mc = Mc::new(&build, chip, features);
        assert!(matches!(&mc, Err(Error::Unknown { what, .. }) if what.contains(named)), "{mc:?}");
    }
}

#[test]
fn the_dialect_is_learned_by_asking() {
    assert!(!mc("22", "gfx600").dialect.disassembles);
    assert!(mc("22", "gfx803").dialect.disassembles);
    assert!(!mc("19", "gfx1100").dialect.has_register_halves);
    assert!(!mc("22", "gfx1200").dialect.has_register_halves);
    assert!(mc("22", "gfx1100").dialect.has_register_halves);
}
