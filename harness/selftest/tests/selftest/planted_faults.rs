//! A fault in our own tables is caught, and is not passed off as a law that LLVM breaks.

use wavediff_core::{Evidence, Finding};
use wavediff_selftest::planted::hunt;

use wavediff_llvm::Build;
use wavediff_mc::{Case, InstructionLane, McLane, Oracle};

#[test]
fn each_kind_of_planted_fault_is_caught() {
    let sound =
        InstructionLane::new(Oracle::new(&Build::find("22").unwrap(), "gfx1030", "").unwrap());
    // Once it knows the two crashes of this release, the hunt leaves them out.
    let crashes = ["0xff,0x02,0x06,0x7e", "0xf9,0x0c,0x0a,0x06,0x04,0x06,0x07,0x06"];
    sound.examine(crashes.map(|code| Case::parse(McLane::Bytes, code).unwrap()).into()).unwrap();
    for fault in [
        "6+ | field | SOP2 | ssrc0:8.8 ssrc1:0.8",
        "6+ | number | SOP2=16 | s_and_b32\n6+ | number | SOP2=14 | s_or_b32",
        "6+ | tag | no-gds | ds_add_u32",
        "6+ | tag | no-src1_sel | v_lshlrev_b32",
    ] {
        let catch = hunt(&sound, format!("source a planted fault\n{fault}\n"), 1);
        let findings = catch.unwrap().unwrap_or_else(|| panic!("missed: {fault}")).findings;
        assert!(!findings.is_empty(), "{fault}");
        for Finding { evidence, signature, input, .. } in findings {
            assert_ne!(evidence, Evidence::Law, "{fault}: {signature} ({input})");
        }
    }
}
