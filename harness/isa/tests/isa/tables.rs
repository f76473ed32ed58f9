//! Each chip's table, after its corrections, and the names of targets.

use std::collections::HashMap;

use wavediff_isa::{CHIPS, Chip, FeatureSetting, Subtarget, Target, TargetError};

use crate::isa;

#[test]
fn no_two_opcodes_of_a_chip_share_an_encoding_and_a_number() {
    for chip in CHIPS {
        let mut owners = HashMap::new();
        for opcode in isa(chip.name).opcodes() {
            assert_ne!(opcode.numbers().count(), 0, "{} on {}", opcode.name, chip.name);
            for place in opcode.numbers() {
                let other = owners.insert(place, opcode.name);
                assert_eq!(other, None, "{} is {place:?} on {} too", opcode.name, chip.name);
            }
        }
    }
}

#[test]
fn no_alias_hides_an_opcode() {
    for chip in CHIPS {
        let isa = isa(chip.name);
        for opcode in isa.opcodes() {
            let found = isa.opcode(opcode.name).map(|found| found.name);
            assert_eq!(found, Some(opcode.name), "on {}", chip.name);
        }
    }
}

#[test]
fn each_name_of_a_chip_finds_it_in_any_case() {
    for chip in CHIPS {
        for name in chip.aliases.iter().chain([&chip.name]) {
            assert_eq!(Chip::named(&name.to_uppercase()), Some(chip));
        }
    }
}

#[test]
fn a_bad_target_is_named_in_the_error() {
    let error = |chip, features| Target::new(chip, features).unwrap_err();
    assert_eq!(error("gfx123", ""), TargetError::UnknownChip("gfx123".into()));
    assert_eq!(error("gfx900", "+xnack,+warp"), TargetError::UnknownFeature("+warp".into()));
    assert_eq!(
        error("gfx900", "+wavefrontsize32"),
        TargetError::MissingFeature("gfx900", "+wavefrontsize32".into())
    );
}

#[test]
fn features_change_the_text_of_the_same_bytes() {
    let text = |target, code| isa(target).decode(&crate::bytes(code)).unwrap().to_string();
    assert_eq!(text("gfx1030", "a53a887d"), "v_cmp_gt_u32_e32 vcc_lo, 37, v29");
    assert_eq!(text("gfx1030:+wavefrontsize64", "a53a887d"), "v_cmp_gt_u32_e32 vcc, 37, v29");
    assert_eq!(text("gfx1100", "1b531c64"), "v_add_f16_e32 v14.l, v27.l, v41.l");
    assert_eq!(text("gfx1100:-real-true16", "1b531c64"), "v_add_f16_e32 v14, v27, v41");
}

#[test]
fn a_target_id_and_features_choose_the_settings_that_the_chip_has() {
    use FeatureSetting::*;
    let settings = |id, features| {
        Subtarget::new(id, features).map(|id| [id.xnack, id.sramecc, id.cumode, id.tgsplit])
    };
    assert_eq!(settings("gfx90a", ""), Ok([Any, Any, On, Off]));
    assert_eq!(settings("gfx90a:xnack+:sramecc-", "+tgsplit"), Ok([On, Off, On, On]));
    assert_eq!(settings("gfx1010", "-xnack,+cumode"), Ok([Off, Off, On, Off]));
    assert_eq!(settings("gfx1030", "+xnack"), Ok([Off, Off, Off, Off]));
    let missing = TargetError::MissingFeature("gfx1030", "xnack+".into());
    assert_eq!(settings("gfx1030:xnack+", ""), Err(missing));
    assert_eq!(settings("gfx90a:xnack", ""), Err(TargetError::BadTargetId("xnack".into())));
}

#[test]
fn few_rules_are_inferred() {
    let files =
        [include_str!("../../tables/corrections.txt"), include_str!("../../tables/legality.txt")];
    let paragraphs = files.iter().flat_map(|file| file.split("\n\n"));
    let inferred = paragraphs.filter(|paragraph| paragraph.starts_with("source inferred"));
    let rules: usize = inferred.map(|paragraph| paragraph.lines().count() - 1).sum();
    assert!((1..=20).contains(&rules), "{rules} rules rest on no document");
}
