//! The main job: `run`, then `list`, `show`, `coverage`, `emit` and `lit`.

use std::collections::BTreeSet;
use std::fs;

use crate::{folder, lit, objects, outputs, wavediff};

/// Real bugs of LLVM 22 on gfx1030, and whether LLVM 19 is free of each.
const BUGS: [(&str, &str, bool); 4] = [
    ("--bytes", "0xff,0x02,0x02,0x7e,0x01", true),
    ("--bytes", "0xf9,0x02,0x02,0x7e,0x02,0x06,0x07,0x00", false),
    ("--asm", "buffer_load_dword v1, off, s[4:7], s1 offset:4100", false),
    ("--bytes", "0xe6,0x02,0x02,0x7e", true),
];

#[test]
fn a_run_finds_real_bugs_and_their_tests_tell_releases_apart() {
    let folder = folder();
    let call = |line: &str, rest: &[&str]| wavediff(folder.path(), line, rest);
    let run = "run --target gfx1030 --llvm 22 --lane asm,bytes --cases 400000 --seed 1 --json --fail-on-new";
    let summary = objects(&mut call(run, &[]), 1).pop().unwrap();
    let findings = objects(&mut call("list --json", &[]), 0);
    assert_eq!(
        (&summary["findings"], &summary["new"]),
        (&findings.len().into(), &findings.len().into())
    );
    assert!(findings.iter().all(|finding| finding["blame"] != "wavediff"));

    let ids = BUGS.map(|(mode, input, _)| {
        let bug =
            &objects(&mut call("check --json --target gfx1030 --llvm 22", &[mode, input]), 1)[0];
        let found =
            findings.iter().find(|finding| finding["signature"] == bug["signature"]).expect(input);
        assert_eq!(found["blame"], "llvm", "{input}");
        found["id"].as_str().unwrap()
    });
    let (shown, _) = outputs(&mut call("show", &[ids[2]]), 0);
    assert!(
        shown.contains("| llvm-mc -triple=amdgcn -mcpu=gfx1030")
            && shown.contains("offset above 4095"),
        "{shown}"
    );
    assert!(outputs(&mut call("coverage", &[]), 0).0.contains("gfx1030"));

    let emitted = objects(&mut call("emit --out tests --json", &ids), 0);
    let tests = folder.path().join("tests");
    assert_eq!(lit(&tests, "22", 4), BTreeSet::new());
    let passing = lit(&tests, "19", 4);
    for (id, (_, input, passes)) in ids.iter().zip(BUGS) {
        let file = emitted.iter().find(|test| test["id"] == *id).unwrap()["file"].as_str().unwrap();
        assert_eq!(
            passing.iter().any(|name| name.contains(&file["tests/".len()..])),
            passes,
            "{input}: {passing:?}"
        );
    }
}

#[test]
fn emit_keeps_a_test_that_was_edited() {
    let folder = folder();
    let call = |line: &str, rest: &[&str]| wavediff(folder.path(), line, rest);
    outputs(&mut call("check --target gfx1030 --llvm 22 --db a.db --asm", &[BUGS[2].1]), 1);
    outputs(&mut call("emit --db a.db --out .", &[]), 0);
    let mut files = fs::read_dir(folder.path()).unwrap().map(|entry| entry.unwrap().path());
    let test =
        files.find(|path| path.extension().is_some_and(|extension| extension == "s")).unwrap();
    fs::write(&test, "// Mine now.\n").unwrap();
    outputs(&mut call("emit --db a.db --out .", &[]), 0);
    assert_eq!(fs::read_to_string(test).unwrap(), "// Mine now.\n");
}

#[test]
fn findings_do_not_depend_on_the_number_of_jobs() {
    let signatures = |jobs| {
        let folder = folder();
        let run = "run --target gfx900 --llvm 22 --cases 20000 --seed 5 --jobs";
        outputs(&mut wavediff(folder.path(), run, &[jobs]), 0);
        let findings = objects(&mut wavediff(folder.path(), "list --json", &[]), 0);
        findings.iter().map(|finding| finding["signature"].to_string()).collect::<BTreeSet<_>>()
    };
    let alone = signatures("1");
    assert!(!alone.is_empty());
    assert_eq!(alone, signatures("3"));
}
