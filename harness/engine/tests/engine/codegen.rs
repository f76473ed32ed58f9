//! The codegen lane, against the real llc 19 and 22.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use wavediff_core::{
    Aim, Checked, Document, Finding, Fuzzer, Kind, Lane, Mode, Options, Report, TargetBuild, Unit,
    triple::Triple,
};
use wavediff_engine::emit::{EmitConfig, TestTools};
use wavediff_engine::lanes;
use wavediff_llc::codegen::Codegen;
use wavediff_llvm::Build;

fn fuzzer(release: &str, chip: &str) -> Box<dyn Fuzzer> {
    let place = TargetBuild::new(&Build::find(release).unwrap(), chip, "");
    lanes::open(&place, "codegen", &Options::default()).unwrap().unwrap()
}

pub fn check(release: &str, chip: &str, text: &str) -> (Vec<Finding>, Report) {
    let document = Document { name: "test.ll", mode: Mode::Ll, contents: text.as_bytes() };
    let Checked { parts, mut report } = fuzzer(release, chip).check(document).unwrap();
    let mut findings: Vec<_> =
        report.findings().into_iter().map(|finding| Finding::clone(finding)).collect();
    findings.sort_by_key(|finding| (finding.kind, finding.signature.clone()));
    report.unsupported = parts.into_iter().filter_map(|part| part.reason).enumerate().collect();
    (findings, report)
}

/// The chip and the text of a known bug.
pub fn known(name: &str) -> (String, String) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../corpus/known-bugs/amdgpu");
    let text = fs::read_to_string(folder.join(name).with_extension("ll")).unwrap();
    (text.lines().next().unwrap().trim_start_matches("; target: ").into(), text)
}

pub fn check_known(release: &str, name: &str) -> Vec<Finding> {
    let (chip, text) = known(name);
    check(release, &chip, &text).0
}

#[test]
fn known_bugs_are_flagged_on_their_bad_releases() {
    for (name, release, expected) in [
        ("ashr16-zext", "19", "si-peephole-sdwa/wrong-result/ashr.i16"),
        ("bswap64-O0", "22", "dag-isel/wrong-result/bswap.i64:O0"),
        ("floor-f64", "22", "global-isel/wrong-result/floor.f64"),
        ("fptrunc-cannot-select", "22", "global-isel/compile-failure/cannot-select-G_AMDGPU_SMED3"),
        ("udiv24", "19", "isel/wrong-result/udiv.i32"),
        ("uniform-high-half", "22", "global-isel/wrong-result/uniform-narrow-vector"),
    ] {
        let signatures: Vec<_> =
            check_known(release, name).into_iter().map(|f| f.signature).collect();
        assert!(signatures.iter().any(|each| each == expected), "{name}: {signatures:?}");
    }
}

#[test]
fn known_bugs_are_not_flagged_where_they_are_absent() {
    assert_eq!(check_known("19", "fptrunc-cannot-select"), []);
    assert_eq!(check_known("19", "uniform-high-half"), []);
    // The fix reached the pass on IR, which -O0 does not run, and not SelectionDAG's own copy.
    let left = check_known("22", "udiv24").into_iter().map(|finding| finding.details.extent);
    assert_eq!(left.collect::<Vec<_>>(), ["SelectionDAG at -O0"]);
}

const CONVENTIONS: &str = "
define amdgpu_kernel void @kernel(i8 %b, ptr addrspace(1) %out, ptr addrspace(1) %in) {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %from = getelementptr i16, ptr addrspace(1) %in, i32 %id
  %x = load i16, ptr addrspace(1) %from
  %y = zext i8 %b to i16
  %r = xor i16 %x, %y
  %to = getelementptr i16, ptr addrspace(1) %out, i32 %id
  store i16 %r, ptr addrspace(1) %to
  ret void
}
define amdgpu_ps { i32, half } @shader(i32 %unused, half %h, i32 inreg %s) {
  %a = insertvalue { i32, half } poison, i32 %s, 0
  %r = insertvalue { i32, half } %a, half %h, 1
  ret { i32, half } %r
}
define i32 @callee(i32 %a) noinline {
  %p = alloca i32, addrspace(5)
  store volatile i32 %a, ptr addrspace(5) %p
  %r = load volatile i32, ptr addrspace(5) %p
  ret i32 %r
}
define signext i8 @caller(i32 %a, i32 %b) {
  %c = call i32 @callee(i32 %a)
  %q = udiv i32 %c, %b
  %r = trunc i32 %q to i8
  ret i8 %r
}
define <2 x half> @moves_nans(i1 %c, <2 x half> %a, <2 x half> %b) {
  %r = select i1 %c, <2 x half> %a, <2 x half> %b
  ret <2 x half> %r
}
define float @picks_a_zero(float %a, float %b) {
  %c = fcmp ogt float %b, %a
  %r = select i1 %c, float %b, float %a
  ret float %r
}
define float @inexact(float %a) {
  %r = call float @llvm.sin.f32(float %a)
  ret float %r
}";

#[test]
fn right_code_passes_under_every_convention() {
    for (release, chip) in [("22", "tahiti"), ("19", "gfx1030"), ("22", "gfx1200")] {
        let (findings, report) = check(release, chip, CONVENTIONS);
        assert_eq!(findings, []);
        assert_eq!((report.checked, report.unsupported), (28, vec![]));
    }
}

#[test]
fn a_crash_is_isolated_and_a_miscompile_beside_it_is_shrunk() {
    let text = "define float @crashes(float %a, i16 %e) {
        %r = call float @llvm.ldexp.f32.i16(float %a, i16 %e)
        ret float %r }
      define amdgpu_kernel void @wrong(ptr addrspace(1) %out, float %a, i32 %b) {
        %x = fptoui float %a to i1
        %y = zext i1 %x to i32
        %z = mul i32 %y, %b
        store i32 %z, ptr addrspace(1) %out
        ret void }";
    let (findings, report) = check("22", "gfx900", text);
    let wrong = findings.iter().find(|finding| finding.kind == Kind::WrongResult).unwrap();
    assert_eq!(wrong.signature, "dag-isel/wrong-result/fptoui.i1");
    assert!(!wrong.input.contains("mul"), "{}", wrong.input);
    assert_eq!((findings[0].kind, report.checked), (Kind::Crash, 8));
}

fn signatures(chip: &str, text: &str) -> Vec<String> {
    check("22", chip, text).0.into_iter().map(|finding| finding.signature).collect()
}

#[test]
fn the_zero_that_a_maximum_picks_is_evidence_only_where_a_manual_names_it() {
    let text = "define float @f(float %a) {
        %c = fcmp ogt float %a, -0.0
        %r = select i1 %c, float %a, float -0.0
        ret float %r }";
    assert_eq!(signatures("gfx900", text), ["dag-isel/wrong-result/fcmp.f32"]);
    assert_eq!(signatures("tahiti", text), [""; 0]);
}

#[test]
fn one_cause_in_several_spellings_has_one_signature() {
    let round = "define double @f(double %a) {
        %r = call double @llvm.roundeven.f64(double %a)
        ret double %r }";
    assert_eq!(signatures("tahiti", round), ["isel/wrong-result/rint.f64"]);
    let or = "define <2 x i32> @f(<2 x i32> %a) {
        %r = or <2 x i32> %a, <i32 -10, i32 -1>
        ret <2 x i32> %r }
      define i64 @g(i64 %a) {
        %r = or i64 %a, -8461
        ret i64 %r }";
    assert_eq!(signatures("gfx900", or), ["si-fold-operands/wrong-result/or"]);
}

#[test]
fn a_pass_on_ir_is_blamed_only_if_it_changes_the_meaning() {
    let merged = signatures("gfx90a", &known("merged-loads").1);
    assert!(merged[0].starts_with("load-store-vectorizer/wrong-result/"), "{merged:?}");
    assert_eq!(merged.len(), 1);
    // The code is right without codegenprepare, but the fault is in a later pass that is not optional.
    assert_eq!(signatures("gfx600", &known("irreducible-phi").1), ["isel/wrong-result/phi"]);
}

#[test]
fn a_unit_of_generated_functions_is_judged() {
    let unit = Unit { seed: 1, number: 0, cases: 400 };
    let report = fuzzer("22", "gfx1030").fuzz(unit, Default::default(), &mut |_| Ok(())).unwrap();
    let inspected = report.static_only.len() as u64;
    assert!((1..40).contains(&inspected), "{inspected}");
    assert_eq!((report.checked + inspected, report.unsupported), (400, vec![]));
    assert!((1..20).contains(&report.hits.len()), "{:?}", report.hits);
}

#[test]
fn tests_fail_on_the_bad_release_and_never_expect_wrong_code() {
    let builds = ["19", "22"].map(|release| Build::find(release).unwrap());
    for (name, passes, check) in [
        ("uniform-high-half", "Passes on LLVM 19", "; CHECK-NEXT:    s_"),
        ("fptrunc-cannot-select", "Passes on LLVM 19", "CHECK-LABEL"),
        ("ashr16-zext", "not been seen to pass", "CHECK-NOT: v_add_u32_sdwa {{v[0-9]+}}"),
    ] {
        let folder = tempfile::tempdir().unwrap();
        let store = wavediff_engine::Store::create(&folder.path().join("findings.db")).unwrap();
        let tools = TestTools::new(builds.to_vec()).unwrap();
        let config = EmitConfig {
            tools,
            folder: folder.path().into(),
            triple: Triple::Amdgcn,
            is_grouped: false,
        };
        let emitted = config.findings(&check_known("22", name)[..1], &store).unwrap();
        let status = &emitted[0].status;
        assert!(status.starts_with("Fails on LLVM 22") && status.contains(passes), "{status}");
        let text = fs::read_to_string(emitted[0].file.as_ref().unwrap()).unwrap();
        assert!(text.contains(check), "{text}");
    }
}

#[test]
fn some_units_run_the_verifier_and_some_have_a_rarer_flag() {
    let target = TargetBuild::new(&Build::find("22").unwrap(), "gfx1100", "");
    let lane = Codegen::new(&target, &Options::default()).unwrap();
    let units = (0..48).map(|number| lane.generate(Unit { seed: 1, number, cases: 6 }).unwrap());
    let cases = Vec::from_iter(units.flatten());
    assert_eq!(cases.iter().filter(|case| case.is_verified).count(), cases.len() / 8);
    let flags = BTreeSet::from_iter(cases.iter().flat_map(|case| &case.flags).map(String::as_str));
    let features = ["-mattr=+cumode", "-mattr=+wavefrontsize64", "-mattr=-real-true16"];
    assert_eq!(Vec::from_iter(flags), [&["-O1", "-O3"][..], &features].concat());
}

#[test]
fn a_flag_for_the_wave_size_changes_what_is_run() {
    let text = "; llc-flags: -mattr=+wavefrontsize64
        declare i32 @llvm.amdgcn.wavefrontsize()
        define i32 @f() { %size = call i32 @llvm.amdgcn.wavefrontsize()
          %is_wide = icmp eq i32 %size, 64  br i1 %is_wide, label %yes, label %no
          yes: ret i32 %size  no: unreachable }";
    assert_eq!(check("22", "gfx1100", text).1.checked, 4);
    assert_eq!(check("22", "gfx1100", text.split_once('\n').unwrap().1).1.checked, 0);
}

#[test]
fn a_chip_takes_over_the_causes_that_another_has_reduced() {
    // SelectionDAG miscompiles `ctlz` of i16 on every chip.
    let options = Options { only: Aim::new(&["*ctlz*".into()]), ..Options::default() };
    let [first, second] = ["gfx1030", "gfx1100"].map(|chip| {
        let place = TargetBuild::new(&Build::find("22").unwrap(), chip, "");
        lanes::open(&place, "codegen", &options).unwrap().unwrap()
    });
    let unit = Unit { seed: 1, number: 0, cases: 600 };
    first.fuzz(unit, Default::default(), &mut |_| Ok(())).unwrap();
    second.learn_from(&[&*first]).unwrap();
    let report = second.fuzz(unit, Default::default(), &mut |_| Ok(())).unwrap();
    assert!(report.hits.iter().any(|hit| hit.finding.target == "gfx1030"), "{:?}", report.hits);
}
