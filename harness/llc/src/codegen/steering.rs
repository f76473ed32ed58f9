//! Steers the cases by a corpus and by the aim of a run, and watches what llc makes of them.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use arbitrary::Unstructured;
use wavediff_core::corpus::Language;
use wavediff_core::{
    Aim, Counts, Lane, LlcConfig, Options, Result, Sample, Unit, quick_hash, stable_hash,
};
use wavediff_ir::Module;
use wavediff_isa::Instruction;

use super::compiler::{Compiled, batch_key};
use super::{Case, Codegen, ENTROPY};
use crate::machine::Code;
use crate::{aim, corpus, coverage};

/// The search for programs that hit the aim ends with so many, or after so many rounds.
const ENOUGH_SEEDS: usize = 24;
const SEARCH_ROUNDS: u64 = 6;
const PROGRAMS_PER_ROUND: usize = 400;

#[derive(Clone)]
pub struct Steering {
    aim: Aim,
    /// Nothing if the run has no corpus.
    corpus: Option<Arc<[String]>>,
    /// The programs that hit the aim, once they have been searched for.
    seeds: Arc<Mutex<Option<Arc<[Case]>>>>,
}

impl Steering {
    pub fn new(options: &Options) -> Result<Steering> {
        let corpus = options.corpus.as_ref().map(|corpus| corpus.lines(&Language::Ir.file()));
        Ok(Steering {
            aim: options.only.clone(),
            corpus: corpus.transpose()?.map(Into::into),
            seeds: Arc::default(),
        })
    }

    /// 0 without any program.
    pub fn hash(&self) -> u64 {
        self.corpus
            .iter()
            .flat_map(|lines| lines.iter())
            .fold(0, |sum, line| sum.wrapping_add(stable_hash(line)))
    }

    fn is_emitted(&self, instructions: &[Instruction]) -> bool {
        let is_aimed_at = |each: &Instruction| {
            self.aim.matches(each.form.opcode.name) || self.aim.matches(&each.form.mnemonic)
        };
        instructions.iter().any(is_aimed_at)
    }

    pub fn observe(&self, module: &Module, compiled: &Module, code: &Code, counts: &mut Counts) {
        let instructions = coverage::instructions(code, compiled);
        if self.is_emitted(&instructions) {
            counts.add("functions that compile to an instruction of --only", 1);
        }
        let mut coverage = coverage::points(&instructions);
        coverage.extend(coverage::points_of_passes(&code.changed_by));
        coverage.retain(|(key, bits)| counts.cover(key.clone(), *bits));
        if self.corpus.is_some() && !coverage.is_empty() {
            counts.samples.extend(corpus::line(module).map(|line| Sample { line, coverage }));
        }
    }
}

impl Codegen {
    pub(super) fn steered(&self, unit: Unit, is_verified: bool) -> Result<Vec<Case>> {
        // With another corpus, the same unit has other programs, so a night does not repeat the last.
        let unit = Unit { seed: unit.seed ^ self.steering.hash(), ..unit };
        let rng = unit.rng(self.name(), &self.target.chip);
        if !self.steering.aim.is_set() {
            // A short run gets no further than the first unit. Small functions show the worst
            // bugs soonest, and are reduced in a fraction of the time.
            return Ok(unit.draw(rng, ENTROPY, |u| match unit.number == 0 && u.ratio(3, 4)? {
                true => self.small(u, LlcConfig::ALL[0], is_verified),
                false => self.fresh_or_mined(u, is_verified),
            }));
        }
        let seeds = self.seeds()?;
        if seeds.is_empty() {
            return Ok(Vec::new());
        }
        let is_for_operation =
            seeds.iter().any(|seed| aim::holds(&self.steering.aim, &seed.module));
        Ok(unit.draw(rng, ENTROPY, |u| {
            let (seed, fresh) = (u.choose(&seeds)?, self.fresh_or_mined(u, is_verified)?);
            if aim::holds(&self.steering.aim, &fresh.module) {
                return Ok(fresh);
            }
            let module = seed.module.mutant(&fresh.module, u)?;
            // An opcode is mostly selected in one configuration only.
            match is_for_operation {
                true => aim::admitted(&self.steering.aim, Case { module, ..fresh }, |case| {
                    Some(&case.module)
                }),
                false => Ok(Case { module, is_verified, ..seed.clone() }),
            }
        }))
    }

    /// With a corpus, a third are mutants of its programs.
    fn fresh_or_mined(&self, u: &mut Unstructured, is_verified: bool) -> arbitrary::Result<Case> {
        let lines = self.steering.corpus.as_deref().unwrap_or_default();
        if lines.is_empty() || u.ratio(2, 3)? {
            return self.draw(u, is_verified);
        }
        let mut mined =
            || corpus::program(u.choose(lines)?).ok_or(arbitrary::Error::IncorrectFormat);
        let (parent, donor) = (mined()?, mined()?);
        Ok(Case::generated(parent.mutant(&donor, u)?, *u.choose(&LlcConfig::ALL)?, is_verified))
    }

    /// They depend only on the chip, the build and the corpus.
    fn seeds(&self) -> Result<Arc<[Case]>> {
        let mut known = self.steering.seeds.lock().expect("no job panicked");
        if let Some(seeds) = &*known {
            return Ok(seeds.clone());
        }
        let aim = &self.steering.aim;
        let has_opcode = self
            .compiler()
            .isa
            .forms()
            .any(|form| aim.matches(form.opcode.name) || aim.matches(&form.mnemonic));
        let mut seeds = Vec::new();
        for number in 0..SEARCH_ROUNDS {
            let unit = Unit { seed: 0, number, cases: PROGRAMS_PER_ROUND };
            let drawn =
                unit.draw(unit.rng("seeds", ""), ENTROPY, |u| self.fresh_or_mined(u, false));
            let (holders, others): (Vec<_>, Vec<_>) =
                drawn.into_iter().partition(|case| aim::holds(aim, &case.module));
            seeds.extend(holders);
            if has_opcode {
                seeds.extend(self.emitters(others)?);
            }
            if seeds.len() >= ENOUGH_SEEDS {
                break;
            }
        }
        Ok(known.insert(seeds.into()).clone())
    }

    /// The cases for which llc emits an instruction that the run is aimed at, in its usual configuration.
    fn emitters(&self, cases: Vec<Case>) -> Result<Vec<Case>> {
        let (config, mut batches, mut emitters) =
            (LlcConfig::ALL[0], BTreeMap::<_, Vec<_>>::new(), Vec::new());
        for case in &cases {
            if let Ok(prepared) = self.prepare(case)? {
                batches
                    .entry(quick_hash(batch_key(&prepared.module)))
                    .or_default()
                    .push((case, prepared.module));
            }
        }
        for batch in batches.into_values() {
            let modules: Vec<&Module> = batch.iter().map(|(_, module)| &**module).collect();
            for ((case, module), compiled) in
                batch.iter().zip(self.compiler().compile(&modules, config, &[], usize::MAX)?)
            {
                if let Compiled::Code(code) = compiled
                    && self.steering.is_emitted(&coverage::instructions(&code, module))
                {
                    emitters.push(Case { config, ..Case::clone(case) });
                }
            }
        }
        Ok(emitters)
    }
}
