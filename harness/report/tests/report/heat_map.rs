//! The page of coverage.

use wavediff_engine::coverage::Row;
use wavediff_report::{Snapshot, write};

use crate::read;

#[test]
fn a_cell_rounds_down_and_leads_to_its_gaps() {
    let row = |encoding: &str, forms, gaps: &[&str]| Row {
        encoding: encoding.into(),
        forms,
        gaps: gaps.iter().map(|gap| gap.to_string()).collect(),
        ..Row::default()
    };
    let coverage = vec![
        ("gfx90a".into(), vec![row("DS", (999, 1000), &["ds_nop: gds"]), row("MFMA", (0, 0), &[])]),
        ("gfx1030".into(), vec![row("DS", (5, 5), &[]), row("EXP", (1, 5), &[])]),
    ];
    let folder = tempfile::tempdir().unwrap();
    write(&Snapshot { coverage, ..Snapshot::default() }, folder.path()).unwrap();
    let page = read(&folder, "coverage.html");
    let body = page.split("tbody>").nth(1).unwrap().replace("<td></td>", "<td>-</td>");
    let texts = body.split('<').filter_map(|tag| Some(tag.split_once('>')?.1));
    let texts = Vec::from_iter(texts.filter(|text| !text.is_empty()));
    assert_eq!(texts, ["All", "99%", "60%", "DS", "99%", "100%", "EXP", "-", "20%"]);
    let (_, gaps) = page.split_once("id=\"gfx90a-DS\"").unwrap();
    assert!(body.contains("href=\"#gfx90a-DS\"") && gaps.contains("ds_nop: gds"));
}
