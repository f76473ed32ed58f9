//! Takes streams of one wave size through llvm-mc.
//!
//! Each instruction first goes alone through the steps of the `asm` lane. One that shows a fault
//! there is left out, so that a known cause does not cost the rest of its stream.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use wavediff_core::{Error, Finding, Hit, Judgement, Lane, Result, quick_hash};
use wavediff_isa::Instruction;
use wavediff_llvm::{Death, NoObject, Piece};
use wavediff_sim::{Comparison, Counterexample, Register};

use super::stream::{Construct, LABEL, Line, Stream};
use crate::case::Case;
use crate::image::Image;
use crate::instruction::InstructionLane;
use crate::source::{Item, Layout};

/// Far more than the loops of a generated stream take.
const STEPS: u64 = 2000;

#[derive(Clone)]
pub enum StreamFault {
    /// One instruction shows it alone.
    Instruction(Arc<Finding>),
    Stream(Stream, Flaw),
}

#[derive(Clone)]
pub enum Flaw {
    Died(Death),
    Refused(String),
    Differs {
        /// What the first differing byte belongs to. Nothing if the lengths differ.
        part: Option<Construct>,
        theirs: Vec<u8>,
        example: Counterexample,
    },
}

/// The code of one stream, or why there is none.
type Object = std::result::Result<Vec<u8>, Flaw>;

pub struct StreamJudge {
    pub instructions: InstructionLane,
}

impl StreamJudge {
    pub fn fork(&self) -> StreamJudge {
        StreamJudge { instructions: self.instructions.fork() }
    }

    pub fn judge(
        &self,
        streams: &[&Stream],
        max_deaths: usize,
    ) -> Result<Vec<Judgement<StreamFault>>> {
        let lines = streams.iter().flat_map(|stream| &stream.lines);
        let texts = lines.filter(|line| line.plain().is_some());
        let alone = self.faults(texts.map(|line| Case::Text(line.text.clone())))?;
        let fault_of = |line: &Line| alone.get(&Case::Text(line.text.clone()));
        let (mut sound, mut judgements) = (Vec::new(), Vec::new());
        for stream in streams {
            let (left_out, kept): (Vec<_>, _) =
                stream.lines.iter().cloned().partition(|line| fault_of(line).is_some());
            let findings = left_out.iter().filter_map(fault_of).filter(|_| !stream.is_users);
            // The first would hide a rare cause behind a common one.
            let first = findings.min_by_key(|finding| quick_hash((&finding.id, stream)));
            judgements.push(first.map_or(Judgement::Agreed, of_instruction));
            sound.push(stream.with_lines(kept));
        }
        let mut resolved = Vec::new();
        for (index, theirs) in self.assemble(&sound, max_deaths)?.into_iter().enumerate() {
            let stream = &sound[index];
            let flawed = |flaw| Judgement::Fault(StreamFault::Stream(stream.clone(), flaw));
            judgements[index] = match (stream.layout(), theirs) {
                (Err((_, why)), _) => Judgement::Unsupported(why),
                (_, None) => Judgement::Untried,
                (_, Some(Err(Flaw::Refused(why)))) if has_optional_instruction(stream) => {
                    Judgement::Unsupported(format!("llvm-mc refuses it, as it may: {why}"))
                }
                (_, Some(Err(flaw))) => flawed(flaw),
                (Ok(ours), Some(Ok(theirs))) if ours.code == theirs => {
                    resolved.extend(self.resolved(stream, &ours).map(|case| (index, case)));
                    continue;
                }
                (Ok(ours), Some(Ok(theirs))) => match self.compare(stream, &ours, &theirs) {
                    Comparison::Same => continue,
                    Comparison::Unsupported(why) => Judgement::Unsupported(why),
                    Comparison::Different(example) => {
                        let part = first_difference(stream, &ours, &theirs);
                        flawed(Flaw::Differs { part, theirs, example })
                    }
                },
            };
        }
        let misread = self.faults(resolved.iter().map(|(_, case)| case.clone()))?;
        for (index, case) in resolved {
            if let Some(finding) = misread.get(&case) {
                judgements[index] = of_instruction(finding);
            }
        }
        Ok(judgements)
    }

    /// The cases that show a fault by themselves.
    fn faults(&self, cases: impl Iterator<Item = Case>) -> Result<FxHashMap<Case, Arc<Finding>>> {
        let mut cases: Vec<Case> = cases.collect();
        cases.sort_unstable();
        cases.dedup();
        let hits = self.instructions.examine(cases.clone())?.hits;
        Ok(hits.into_iter().map(|Hit { case, finding }| (cases[case].clone(), finding)).collect())
    }

    /// The instructions that named a label, as they are in the object, for the disassembler. Text
    /// cannot say that a small number is a literal, so those are left out.
    fn resolved(&self, stream: &Stream, layout: &Layout) -> impl Iterator<Item = Case> {
        let oracle = &self.instructions.oracle;
        let places = stream.lines.iter().zip(&layout.addresses);
        places
            .filter(|(line, _)| matches!(line.item, Item::Instruction(_, Some(_))))
            .filter(|_| oracle.mc.dialect.disassembles)
            .filter_map(|(_, &address)| oracle.isa().decode(&layout.code[address as usize..]).ok())
            .filter(|instruction| instruction.with_inline_constants().size() == instruction.size())
            .map(|instruction| Case::of_bytes(&instruction.bytes()))
    }

    /// Nothing for a stream that was not tried.
    fn assemble(&self, streams: &[Stream], max_deaths: usize) -> Result<Vec<Option<Object>>> {
        let program = |(index, stream): (usize, &Stream)| {
            let alignments = stream.lines.iter().filter_map(|line| match line.item {
                Item::Align(bytes, _) => Some(bytes.ilog2()),
                _ => None,
            });
            let text = stream.to_string().replace(LABEL, &format!("{LABEL}{index}_"));
            format!(".p2align {}\nfrom{index}:\n{text}to{index}:\n", alignments.fold(2, u32::max))
        };
        let programs: Vec<String> = streams.iter().enumerate().map(program).collect();
        let mc = &self.instructions.oracle.mc;
        let broken = |why| wavediff_llvm::Error::Broken(mc.build.llvm_mc.clone(), why);
        let mut results = vec![None; streams.len()];
        for objects in mc.objects(&programs, max_deaths)? {
            match objects {
                Piece::Failed(index, NoObject::Died(death)) => {
                    results[index] = Some(Err(Flaw::Died(death)))
                }
                Piece::Failed(index, NoObject::Refused(why, _)) => {
                    results[index] = Some(Err(Flaw::Refused(why)))
                }
                Piece::Passed(indices, object) => {
                    let image = Image::of_object(&object)
                        .map_err(|error| broken(format!("its object cannot be read: {error}")))?;
                    for index in indices {
                        let at =
                            |edge| Some(*image.symbols.get(&format!("{edge}{index}"))? as usize);
                        let code = at("from").zip(at("to")).and_then(|(a, b)| image.code.get(a..b));
                        let lost = || Error::from(broken("its object lacks a symbol".into()));
                        results[index] = Some(Ok(code.ok_or_else(lost)?.to_vec()));
                    }
                }
            }
        }
        Ok(results)
    }

    fn compare(&self, stream: &Stream, ours: &Layout, theirs: &[u8]) -> Comparison {
        // An assembler may pad the code, as for a flaw of GFX10.1, and addresses then differ.
        let lines = stream.lines.iter().filter(|_| ours.code.len() != theirs.len());
        let addresses: Vec<Register> = lines.flat_map(address_registers).collect();
        let isa = self.instructions.oracle.isa();
        wavediff_sim::compare_programs(isa, [&ours.code, theirs], STEPS, &addresses)
    }
}

fn of_instruction(finding: &Arc<Finding>) -> Judgement<StreamFault> {
    Judgement::Fault(StreamFault::Instruction(finding.clone()))
}

fn has_optional_instruction(stream: &Stream) -> bool {
    let is_optional = |i: &Instruction| i.is_optional() || i.has_optional_spelling();
    let mut lines = stream.lines.iter();
    lines.any(|line| line.plain().is_some_and(is_optional) || line.text.contains("lit("))
}

/// The registers into which the line puts an address or a distance.
fn address_registers(line: &Line) -> Vec<Register> {
    let Item::Instruction(instruction, symbol) = &line.item else { return Vec::new() };
    let form = instruction.form;
    let is_address = symbol.is_some() || form.opcode.name.contains("pc_");
    let results =
        form.operands.iter().filter(|operand| is_address && operand.role.is_destination());
    let sources = results.filter_map(|operand| Some(instruction.selection(operand.value()?)));
    let selectors = sources.flat_map(|s| s.selector..s.selector + u16::from(s.registers));
    selectors.filter_map(|selector| Register::selected(form.isa, selector)).collect()
}

fn first_difference(stream: &Stream, ours: &Layout, theirs: &[u8]) -> Option<Construct> {
    let same = ours.code.iter().zip(theirs).take_while(|(ours, theirs)| ours == theirs).count();
    let line = ours.addresses.partition_point(|&address| address <= same as u64).checked_sub(1)?;
    stream.lines[line].construct().filter(|_| ours.code.len() == theirs.len())
}
