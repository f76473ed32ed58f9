//! Tries findings on other chips and releases, which gives each its table of release by chip.

use std::sync::Mutex;

use wavediff_llvm::Build;

use crate::Result;
use crate::case::Case;
use crate::draft::Draft;
use crate::fault::Symptom;
use crate::finding::Finding;
use crate::judge::{Outcome, judge_stage};
use crate::oracle::{DEFAULT_TARGETS, Oracle};
use crate::scope::{probes, shows};
use crate::store::Store;

/// A finding as it shows where it was found.
struct Original<'a> {
    finding: &'a Finding,
    home: &'a Oracle,
    case: Case,
    symptom: Symptom,
}

/// Probes each finding under each build, on its own chip and one of each generation. `homes` are
/// the oracles that made the findings.
pub fn survey(
    findings: &[Finding],
    homes: &[&Oracle],
    builds: &[Build],
    jobs: usize,
    store: &mut Store,
) -> Result<()> {
    let mut originals = Vec::new();
    for &home in homes {
        let is_from_here = |f: &&Finding| {
            (&f.target, &f.mattr, &f.llvm)
                == (&home.mc.chip, &home.mc.features, &home.mc.build.version)
        };
        let (own, cases): (Vec<_>, Vec<_>) =
            findings.iter().filter(is_from_here).filter_map(|f| Some((f, f.case()?))).unzip();
        for (finding, outcome) in own.into_iter().zip(judge_stage(home, &cases)?) {
            originals.extend(outcome.fault().map(|fault| Original {
                finding,
                home,
                case: fault.case.clone(),
                symptom: fault.symptom(),
            }));
        }
    }
    let own_chips = homes.iter().map(|home| (home.mc.chip.as_str(), home.mc.features.as_str()));
    let mut chips: Vec<_> = own_chips
        .chain(DEFAULT_TARGETS.map(|chip| (chip, "")))
        .filter(|_| !originals.is_empty())
        .collect();
    chips.sort_unstable();
    chips.dedup();
    let places: Vec<_> =
        builds.iter().flat_map(|build| chips.iter().map(move |chip| (build, chip))).collect();
    let store = Mutex::new(store);
    let results =
        crate::in_parallel(&places, jobs, |(build, (chip, features))| {
            match Oracle::new(build, chip, features) {
                Err(crate::Error::Llvm(wavediff_llvm::Error::Unknown { .. })) => Ok(()),
                oracle => {
                    let oracle = oracle?;
                    let seen = probe(&oracle, &originals)?;
                    store.lock().expect("no job panicked").record_probes(&oracle, &seen)
                }
            }
        });
    results.into_iter().collect()
}

fn probe<'a>(oracle: &Oracle, originals: &[Original<'a>]) -> Result<Vec<(&'a str, bool)>> {
    let cases: Vec<Vec<Case>> =
        originals.iter().map(|original| translate(original, oracle)).collect();
    let outcomes = judge_stage(oracle, &cases.concat())?;
    let mut outcomes = outcomes.iter();
    let seen = originals.iter().zip(&cases).filter_map(|(original, cases)| {
        let outcomes: Vec<&Outcome> = outcomes.by_ref().take(cases.len()).collect();
        Some((original.finding.signature.as_str(), shows(&original.symptom, &outcomes)?))
    });
    Ok(seen.collect())
}

/// The same edits on the same opcode or, for a cause that is not bound to opcodes, on a like one.
fn translate(original: &Original, oracle: &Oracle) -> Vec<Case> {
    let is_bytes = matches!(original.case, Case::Bytes(_));
    if is_bytes && !oracle.mc.dialect.disassembles {
        return Vec::new();
    } else if std::ptr::eq(oracle.isa(), original.home.isa())
        && oracle.has_table == original.home.has_table
    {
        return vec![original.case.clone()];
    }
    let Some(draft) = Draft::of(original.home.catalog, &original.case) else { return Vec::new() };
    let family = crate::catalog::family;
    let is_like = |form: &&'static wavediff_isa::Form| {
        family(form.encoding) == family(draft.form.encoding)
            && form.extension == draft.form.extension
            && (form.encoding == draft.form.encoding
                || !(form.encoding.is_vector_alu() || form.encoding.is_scalar_alu()))
    };
    let isa = oracle.isa();
    let namesakes =
        isa.opcode(draft.form.opcode.name).map_or(&[][..], |opcode| isa.forms_of(opcode));
    let is_general =
        original.finding.signature.split_once('@').is_none_or(|(_, scope)| !scope.contains('_'));
    let others = oracle.catalog.forms.iter().copied().filter(|_| is_general);
    let forms = namesakes.iter().chain(others).filter(is_like).take(16);
    let drafts = probes(original.home, &draft, oracle, forms).next().unwrap_or_default();
    drafts.iter().map(Draft::case).collect()
}
