//! `wavediff report` on real bugs. The pages themselves are tested in `harness/report`.

use std::fs;

use serde_json::json;

use crate::desk::{Desk, IGNORED_LIT, WRAPPED_OFFSET};
use crate::outputs;

#[test]
fn a_report_tells_the_news_and_shows_the_emitted_test() {
    let desk = Desk::new();
    let (fixed, wrapped) = (desk.add("19", IGNORED_LIT), desk.add("22", WRAPPED_OFFSET));
    let page = |id| fs::read_to_string(desk.path().join(format!("site/findings/{id}.html")));
    let news = |line| {
        let counts = &desk.json(line, &[], 0)[0];
        json!([counts["new"], counts["fixed"], counts["open"]])
    };
    assert_eq!(news("report --out site"), json!([1, 0, 2]));
    assert_eq!(news("report --out site --since 1h"), json!([2, 0, 2]));
    assert!(page(&wrapped).unwrap().contains("not yet run"));

    outputs(&mut desk.command("emit --llvm 22 --out reports/tests", &[&wrapped]), 0);
    outputs(&mut desk.command("replay --llvm 22", &[&fixed]), 0);
    assert_eq!(news("report --out site"), json!([1, 1, 1]));
    let (wrapped, fixed) = (page(&wrapped).unwrap(), page(&fixed).unwrap());
    assert!(wrapped.contains("Fails on LLVM 22") && !wrapped.contains("not yet run"));
    assert!(fixed.contains("class=\"good\"") && fixed.contains("class=\"bad\""));

    let (_, error) = outputs(&mut desk.command("report --out site --tests nowhere", &[]), 2);
    assert!(error.contains("nowhere"), "{error}");
}

#[test]
fn a_value_that_llvm_cuts_is_stored_with_its_bytes_and_its_field() {
    let desk = Desk::new();
    let id = desk.add("22", WRAPPED_OFFSET);
    let finding = &desk.json("show", &[&id], 0)[0];
    let encodings = &finding["encodings"];
    assert_eq!((&encodings["ours"], &encodings["suspect"]), (&json!(""), &json!([0xfff, 0])));
    let theirs = encodings["theirs"].as_str().unwrap();
    assert_eq!(finding["theirs"], format!("encodes it as [{theirs}]"));
}
