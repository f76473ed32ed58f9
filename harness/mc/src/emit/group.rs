//! Joins tests into the files and folders that LLVM keeps its own in.

use std::collections::BTreeMap;

use rayon::prelude::*;
use wavediff_core::{Finding, Mode, Result};
use wavediff_isa::Chip;
use wavediff_llvm::Build;

use super::TestTools;
use super::draft::TriedTest;
use super::mc_test::{Item, McTest, label};

/// Under `llvm/test`.
pub fn folder_of(mode: Mode, backend: &str) -> String {
    match mode {
        Mode::Asm => format!("MC/{backend}"),
        Mode::Bytes => format!("MC/Disassembler/{backend}"),
        Mode::Ll | Mode::Mir => format!("CodeGen/{backend}"),
    }
}

/// The start of a file's name, such as `gfx10_asm_mubuf`. A CDNA chip goes by its own name.
pub fn stem(finding: &Finding) -> String {
    let chip = match Chip::named(&finding.target) {
        Some(chip) if !chip.family.starts_with("cdna") => format!("gfx{}", chip.generation),
        _ => finding.target.clone(),
    };
    let tool = if finding.mode == Mode::Asm { "asm" } else { "dasm" };
    let own = finding.reproducer().instruction();
    let topic =
        own.iter().flat_map(|own| [&own.encoding, &own.extension]).filter(|word| !word.is_empty());
    let words =
        [label(&(chip, finding.mattr.clone())), tool.into()].into_iter().chain(topic.cloned());
    words.collect::<Vec<_>>().join("_")
}

/// Such as `gfx10_asm_vop3.s` or `gfx10_dasm_sop1_err.txt`. A crash would hide the rest of a file.
pub fn file_of(finding: &Finding, test: &McTest) -> Option<String> {
    let (folder, ending) =
        (folder_of(finding.mode, "AMDGPU"), if test.is_refusal() { "_err" } else { "" });
    (!finding.kind.is_death())
        .then(|| format!("{folder}/{}{ending}.{}", stem(finding), finding.mode.extension()))
}

pub struct Group {
    pub name: String,
    pub test: McTest,
    /// The indices of its drafts.
    pub members: Vec<usize>,
}

/// A draft that is in no group keeps a file of its own.
pub fn groups(drafts: &[(&Finding, &TriedTest)], tools: &TestTools) -> Result<Vec<Group>> {
    let mut files: BTreeMap<String, Vec<usize>> = BTreeMap::new();
    for (index, (finding, draft)) in drafts.iter().enumerate() {
        if let Some(name) = file_of(finding, &draft.test) {
            let members = files.entry(name).or_default();
            // The tests of a file share its chips.
            if members.first().is_none_or(|&first| {
                draft.test.subtargets.contains(&drafts[first].1.test.subtargets[0])
            }) {
                members.push(index);
            }
        }
    }
    let files: Vec<_> = files.into_iter().collect();
    let groups = files.par_iter().map(|(name, members)| {
        let own: Vec<&TriedTest> = members.iter().map(|&index| drafts[index].1).collect();
        let test = joined(&own);
        let mut good: Vec<&Build> = own[0].good.clone();
        good.retain(|build| own.iter().all(|draft| draft.good.contains(build)));
        let group = Group { name: name.clone(), test, members: members.clone() };
        Ok(group.test.passes(&good, &tools.filecheck)?.then_some(group))
    });
    groups.filter_map(Result::transpose).collect()
}

/// It runs on the chips that all of them do. Its lines are sorted and unique.
fn joined(drafts: &[&TriedTest]) -> McTest {
    let mut subtargets = drafts[0].test.subtargets.clone();
    subtargets.retain(|own| drafts.iter().all(|draft| draft.test.subtargets.contains(own)));
    let item = |draft: &&TriedTest| {
        let McTest { subtargets: own, items, .. } = &draft.test;
        let places =
            subtargets.iter().filter_map(|kept| own.iter().position(|other| other == kept));
        let answers = places.map(|place| items[0].answers[place].clone()).collect();
        Item { answers, ..items[0].clone() }
    };
    let mut items: Vec<Item> = drafts.iter().map(item).collect();
    items.sort_by(|a, b| (&a.input, &a.notes).cmp(&(&b.input, &b.notes)));
    items.dedup_by(|later, first| {
        let is_same = later.input == first.input;
        first.notes.extend(later.notes.iter().filter(|_| is_same).cloned());
        is_same
    });
    McTest { mode: drafts[0].test.mode, subtargets, items }
}
