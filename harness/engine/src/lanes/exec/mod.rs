//! The `exec` lane: streams with labels, loops and divergent branches.
//!
//! It proves that llvm-mc's object behaves as our bytes do, and that each of its instructions
//! survives being disassembled and assembled again. Equal bytes need no simulation. It cannot see
//! a wrong offset that no start state takes, or that leads to the same end.

mod describe;
mod generate;
mod judge;
mod stream;

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use arbitrary::Unstructured;
use wavediff_isa::{Isa, Target};
use wavediff_llvm::Mc;

use crate::Result;
use crate::emit::ProgramTest;
use crate::examiner::{Document, Examiner, Place};
use crate::finding::{Finding, Lane, Mode};
use crate::hunter::{Hunter, Judgement, Located, ProgramLane, Symptom};
use crate::lanes::mc::detective::Detective;
use crate::lanes::mc::oracle::Oracle;
use crate::source::{Item, Source, label_names};
use judge::{Fault, Flaw, Judge};
use stream::Stream;

const WAVE64: &str = "+wavefrontsize64";

struct ExecLane {
    own: Judge,
    /// For wave64, where the chip has both sizes and the user chose neither.
    wide: OnceLock<Judge>,
}

pub fn examiner(place: &Place) -> Result<Box<dyn Examiner>> {
    let oracle = Oracle::new(&place.build, &place.chip, &place.features)?;
    Ok(Hunter::boxed(ExecLane { own: Judge::new(Detective::new(oracle)), wide: OnceLock::new() }))
}

impl ExecLane {
    fn oracle(&self) -> &Oracle {
        &self.own.detective.oracle
    }

    fn judge_of(&self, is_wide: bool) -> &Judge {
        let widened = || {
            let own = self.oracle();
            let features = format!("{},{WAVE64}", own.mc.features).trim_start_matches(',').into();
            let mc = Mc { features, ..own.mc.clone() };
            let place = Place::new(&mc.build, &mc.chip, &mc.features);
            let isa = Isa::of(Target { wave64: true, ..own.isa().target });
            Judge::new(Detective::new(Oracle { mc, place, ..own.with_isa(isa) }))
        };
        if is_wide { self.wide.get_or_init(widened) } else { &self.own }
    }

    /// One stream for each function, or one for all if a branch leads out of its function.
    fn streams(&self, document: Document) -> Result<Vec<Located<Stream>>> {
        let source = Source::read(self.oracle().isa(), document.name, document.contents)?;
        let is_function =
            |item: &Item| matches!(item, Item::Label(l) if source.functions.contains(l));
        let place = |line: usize| format!("{}:{line}", document.name);
        let stream =
            |items: &[(usize, Item)]| Stream::of_items(items, &source).map(|s| (items[0].0, s));
        let functions = source.items.chunk_by(|_, (_, next)| !is_function(next)).map(stream);
        let streams = functions.collect::<std::result::Result<Vec<_>, _>>();
        Ok(match streams.or_else(|_| stream(&source.items).map(|whole| vec![whole])) {
            Err((line, why)) => vec![(place(line), Err(format!("as a program: {why}")))],
            Ok(mut streams) => {
                streams.retain(|(_, stream)| stream.instructions() > 0);
                streams.into_iter().map(|(line, stream)| (place(line), Ok(stream))).collect()
            }
        })
    }
}

/// Whether it has a label, or a directive that only this lane gives to llvm-mc.
fn has_layout(text: &str) -> bool {
    let is_padding = |line: &str| [".p2align", ".fill"].iter().any(|d| line.trim().starts_with(d));
    label_names(text).next().is_some() || text.lines().any(is_padding)
}

impl ProgramLane for ExecLane {
    type Case = Stream;
    type Fault = Fault;

    const LANE: Lane = Lane::Exec;
    const UNIT_SIZE: usize = 2000;
    const ENTROPY: usize = 2048;

    fn place(&self) -> &Place {
        &self.oracle().place
    }

    fn fork(self: &Arc<Self>) -> Arc<Self> {
        let wide = self.wide.get().map_or_else(OnceLock::new, |wide| wide.fork().into());
        Arc::new(ExecLane { own: self.own.fork(), wide })
    }

    fn weight(&self, stream: &Stream) -> u64 {
        stream.instructions() as u64
    }

    fn generate(&self, u: &mut Unstructured) -> arbitrary::Result<Stream> {
        let is_open = !self.oracle().isa().target.wave64
            && !self.place().features.to_lowercase().contains("wavefrontsize");
        let is_wide = u.ratio(1, 3)? && is_open;
        let lines = generate::lines(self.judge_of(is_wide).detective.oracle.catalog, u)?;
        Ok(Stream { is_wide, is_users: false, lines })
    }

    fn read(&self, document: Document) -> Result<Vec<Located<Stream>>> {
        if document.mode != Mode::Asm || !has_layout(&document.text()?) {
            return Ok(Vec::new());
        }
        match self.streams(document) {
            Err(crate::Error::Input(place, why)) => {
                Ok(vec![(place, Err(format!("as a program: {why}")))])
            }
            streams => streams,
        }
    }

    fn judge(
        &self,
        streams: &[Stream],
        max_deaths: usize,
        _: &mut BTreeMap<String, u64>,
    ) -> Result<Vec<Judgement<Fault>>> {
        let of_size = |is_wide: bool| -> Result<_> {
            let own: Vec<&Stream> = streams.iter().filter(|s| s.is_wide == is_wide).collect();
            let judgements = match own.is_empty() {
                true => Vec::new(),
                false => self.judge_of(is_wide).judge(&own, max_deaths)?,
            };
            Ok(judgements.into_iter())
        };
        let mut judgements = [of_size(false)?, of_size(true)?];
        Ok(streams.iter().filter_map(|s| judgements[usize::from(s.is_wide)].next()).collect())
    }

    fn symptom(&self, fault: &Fault) -> Symptom {
        match fault {
            Fault::Instruction(found) => {
                Symptom { kind: found.kind, detail: found.signature.clone() }
            }
            Fault::Stream(_, flaw) => describe::symptom(flaw),
        }
    }

    fn neighbours(&self, fault: &Fault) -> Vec<Stream> {
        let Fault::Stream(stream, _) = fault else { return Vec::new() };
        stream.neighbours()
    }

    fn has_cause_of(&self, stream: &Stream, minimal: &Fault) -> bool {
        let Fault::Stream(needed, _) = minimal else { return true };
        // A crash holds back its like, which must not be every stream with a branch.
        stream.constructs().is_superset(&needed.constructs())
            && (!self.kills_tool(minimal) || stream.opcodes().is_superset(&needed.opcodes()))
    }

    fn kills_tool(&self, fault: &Fault) -> bool {
        matches!(fault, Fault::Stream(_, Flaw::Died(_)))
    }

    fn describe(&self, minimal: &[Fault]) -> Result<Vec<Finding>> {
        let finding = |fault: &Fault| match fault {
            Fault::Instruction(finding) => (**finding).clone(),
            Fault::Stream(stream, flaw) => {
                describe::finding(&self.judge_of(stream.is_wide).detective.oracle, stream, flaw)
            }
        };
        Ok(minimal.iter().map(finding).collect())
    }

    fn is_finding(&self, fault: &Fault, finding: &Finding) -> bool {
        matches!(fault, Fault::Stream(..)) && self.symptom(fault).kind == finding.kind
    }

    fn tests(&self, finding: &Finding, _: bool) -> Result<Vec<ProgramTest>> {
        let streams = self.streams(finding.document())?.into_iter().filter_map(|(_, s)| s.ok());
        Ok(streams.filter_map(|stream| describe::test(self.oracle(), &stream)).collect())
    }
}
