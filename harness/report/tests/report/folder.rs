//! Writing into a folder that holds other things.

use std::fs;

use wavediff_report::write;

use crate::{page_of, read, record, site, snapshot};

#[test]
fn writing_again_removes_its_own_stale_pages_and_nothing_else() {
    let site = site(vec![record("stays", |_| {}), record("goes", |_| {})]);
    let path = |name: &str| site.path().join(name);
    let theirs = ["findings/0123abcd.html", "findings/notes.txt", "findings.db"];
    theirs.iter().for_each(|name| fs::write(path(name), "mine").unwrap());
    fs::copy(path(&page_of("goes")), path("findings/saved.html")).unwrap();

    write(&snapshot(vec![record("stays", |e| e.note = "Later".into())]), site.path()).unwrap();
    assert!(!path(&page_of("goes")).exists());
    assert!(read(&site, &page_of("stays")).contains("Later"));
    assert!(path("findings/saved.html").exists());
    assert!(theirs.iter().all(|name| read(&site, name) == "mine"));
}

#[test]
fn a_file_in_the_way_is_named_before_anything_is_written() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("junit.xml"), "<testsuites/>").unwrap();
    let error = write(&snapshot(vec![record("any", |_| {})]), folder.path()).unwrap_err();
    assert!(error.to_string().contains("junit.xml: wavediff did not write this file"), "{error}");
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
    assert_eq!(read(&folder, "junit.xml"), "<testsuites/>");
}

#[test]
fn an_empty_database_makes_a_report_that_says_so() {
    let folder = tempfile::tempdir().unwrap();
    write(&Default::default(), folder.path()).unwrap();
    assert!(read(&folder, "index.html").contains("The database holds no run."));
    assert!(read(&folder, "coverage.html").contains("No run of the asm or bytes lane"));
}
