//! Joins tests into the files and folders that LLVM keeps its own in.

use std::collections::BTreeMap;

use wavediff_isa::Isa;
use wavediff_llvm::Build;

use super::Bench;
use super::instruction::Draft;
use super::sheet::{Item, Sheet, label, topic};
use crate::finding::{Finding, Kind, Lane, Mode};
use crate::lanes::mc::oracle::target_of;
use crate::{Result, corpus, in_parallel};

/// Under `llvm/test`.
pub fn folder_of(finding: &Finding) -> &'static str {
    match (finding.mode, finding.lane) {
        (Mode::Asm, _) => "MC/AMDGPU",
        (Mode::Bytes, _) => "MC/Disassembler/AMDGPU",
        (_, Lane::Ptx) => "CodeGen/NVPTX",
        _ => "CodeGen/AMDGPU",
    }
}

/// Such as `gfx1030_asm_vop3.s` or `gfx1030_dasm_err.txt`. A crash would hide the rest of a file.
fn file_of(finding: &Finding, sheet: &Sheet) -> Option<String> {
    if matches!(finding.kind, Kind::Crash | Kind::Hang) {
        return None;
    }
    let (target, _) = target_of(&finding.target, &finding.mattr).ok()?;
    let isas: Vec<&Isa> =
        [Isa::of(target)].into_iter().chain(corpus::dialects(target.chip)).collect();
    let topic = match corpus::legal_in(&isas, &finding.case()?) {
        _ if sheet.is_refusal() => "err".into(),
        Some(instruction) => topic(instruction.form),
        None => "misc".into(),
    };
    let tool = if finding.mode == Mode::Asm { "asm" } else { "dasm" };
    let (folder, chip) = (folder_of(finding), label(&sheet.subtargets[0]));
    Some(format!("{folder}/{chip}_{tool}_{topic}.{}", finding.mode.extension()))
}

pub struct Group {
    pub name: String,
    pub sheet: Sheet,
    /// The indices of its drafts.
    pub members: Vec<usize>,
}

/// A draft that is in no group keeps a file of its own.
pub fn groups(drafts: &[(&Finding, &Draft)], bench: &Bench) -> Result<Vec<Group>> {
    let mut files: BTreeMap<String, Vec<usize>> = BTreeMap::new();
    for (index, (finding, draft)) in drafts.iter().enumerate() {
        if let Some(name) = file_of(finding, &draft.sheet) {
            files.entry(name).or_default().push(index);
        }
    }
    let files: Vec<_> = files.into_iter().collect();
    let groups = in_parallel(&files, bench.jobs, |(name, members)| {
        let own: Vec<&Draft> = members.iter().map(|&index| drafts[index].1).collect();
        let sheet = joined(&own);
        let mut good: Vec<&Build> = own[0].good.clone();
        good.retain(|build| own.iter().all(|draft| draft.good.contains(build)));
        let group = Group { name: name.clone(), sheet, members: members.clone() };
        Ok(group.sheet.passes(&good, &bench.filecheck)?.then_some(group))
    });
    groups.into_iter().filter_map(Result::transpose).collect()
}

/// It runs on the chips that all of them do. Its lines are sorted and unique.
fn joined(drafts: &[&Draft]) -> Sheet {
    let mut subtargets = drafts[0].sheet.subtargets.clone();
    subtargets.retain(|own| drafts.iter().all(|draft| draft.sheet.subtargets.contains(own)));
    let item = |draft: &&Draft| {
        let Sheet { subtargets: own, items, .. } = &draft.sheet;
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
    Sheet { mode: drafts[0].sheet.mode, subtargets, items }
}
