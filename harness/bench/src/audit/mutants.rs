//! Takes out or weakens one wait of llc's code at a time, and counts how often `audit` notices.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use fastrand::Rng;
use wavediff_audit::{Function, audit, functions_of};
use wavediff_isa::code_object::CodeObject;
use wavediff_isa::{Flow, Instruction, Isa, Subtarget};

const GROUPS: [(&str, &str); 7] = [
    ("GFX8", "8"),
    ("GFX9", "gfx9"),
    ("CDNA2", "cdna2"),
    ("CDNA3", "cdna3"),
    ("GFX10", "10"),
    ("GFX11", "11"),
    ("GFX12", "12"),
];

/// The instructions that are shown on either side of a miss.
const CONTEXT: usize = 6;

#[derive(Clone, Copy, Default)]
struct Score {
    planted: usize,
    flagged: usize,
}

#[derive(Default)]
struct Scores {
    /// By group, opcode and change.
    rows: BTreeMap<[&'static str; 3], Score>,
    misses: Vec<String>,
}

/// Changes one in `every` of the waits of the objects in `folder`, and shows `shown` of the misses.
pub fn run(folder: &str, every: usize, shown: usize) -> Result<()> {
    let (mut rng, mut scores) = (Rng::with_seed(1), Scores::default());
    let paths = std::fs::read_dir(folder)?.map(|entry| Ok(entry?.path()));
    let mut paths = paths.collect::<Result<Vec<PathBuf>>>()?;
    paths.sort();
    for path in paths {
        scores.plant(&path, &mut || rng.usize(..every) == 0)?;
    }
    rng.shuffle(&mut scores.misses);
    scores.misses.iter().take(shown).for_each(|miss| println!("{miss}\n"));
    let mut sums = BTreeMap::<String, Score>::new();
    for ([group, opcode, change], score) in scores.rows {
        for key in ["all".into(), format!("chip {group}"), format!("{change} {opcode}")] {
            let sum = sums.entry(key).or_default();
            (sum.planted, sum.flagged) = (sum.planted + score.planted, sum.flagged + score.flagged);
        }
    }
    for (key, Score { planted, flagged }) in sums {
        let share = 100.0 * flagged as f64 / planted as f64;
        println!("{key:32} {flagged:7} of {planted:7} flagged, {share:5.1}%");
    }
    Ok(())
}

impl Scores {
    fn plant(&mut self, path: &Path, is_drawn: &mut dyn FnMut() -> bool) -> Result<()> {
        let contents = std::fs::read(path)?;
        let object = CodeObject::parse(&contents)?;
        let Some(chip) = object.target_id.chip() else { return Ok(()) };
        let Some(&(group, _)) = GROUPS.iter().find(|(_, chips)| chip.is_among(chips)) else {
            return Ok(());
        };
        for symbol in functions_of(&object, Subtarget::new(chip.name, "")?, false) {
            let Some(code) = movable(&symbol.function) else { continue };
            for index in waits_of(&code, symbol.address).into_iter().filter(|_| is_drawn()) {
                let (instruction, opcode) = (&code[index], code[index].form.opcode.name);
                let mut mutants = vec![("take out", without(&code, index))];
                for weaker in weakenings(instruction) {
                    let mut mutant = code.clone();
                    mutant[index] = weaker;
                    mutants.push(("weaken", mutant));
                }
                for (change, mutant) in mutants {
                    let bytes: Vec<u8> = mutant.iter().flat_map(Instruction::bytes).collect();
                    let report = audit(&Function { code: &bytes, ..symbol.function });
                    let score = self.rows.entry([group, opcode, change]).or_default();
                    score.planted += 1;
                    score.flagged += usize::from(!report.diagnostics.is_empty());
                    if report.diagnostics.is_empty() {
                        let weaker = (mutant.len() == code.len()).then(|| mutant[index]);
                        let miss = excerpt(&code, index, weaker);
                        self.misses.push(format!("{}: {}{miss}", path.display(), symbol.name));
                    }
                }
            }
        }
        Ok(())
    }
}

/// The instructions of a function that has no diagnostic, and no long branch to put right.
fn movable(function: &Function) -> Option<Vec<Instruction>> {
    const LONGEST_SHORT_BRANCH: usize = 1 << 17;
    let (isa, mut rest) = (Isa::of(function.subtarget.target), function.code);
    let mut code = Vec::new();
    while !rest.is_empty() {
        code.push(isa.decode(rest).ok()?);
        rest = &rest[code[code.len() - 1].size()..];
    }
    let is_short = function.code.len() < LONGEST_SHORT_BRANCH;
    (is_short && audit(function).diagnostics.is_empty()).then_some(code)
}

/// Not the runs of `s_nop 0` that end at a multiple of 64 bytes, with which the assembler aligns code.
fn waits_of(code: &[Instruction], start: u64) -> Vec<usize> {
    let mut end = start + code.iter().map(Instruction::size).sum::<usize>() as u64;
    let (mut waits, mut is_padding) = (Vec::new(), false);
    for (index, instruction) in code.iter().enumerate().rev() {
        let opcode = instruction.form.opcode.name;
        let is_short_nop = opcode == "s_nop" && instruction.words[0] & 0xffff == 0;
        is_padding = is_short_nop && (is_padding || end.is_multiple_of(64));
        waits.extend(
            (opcode.starts_with("s_wait") || opcode == "s_nop" && !is_padding).then_some(index),
        );
        end -= instruction.size() as u64;
    }
    waits
}

fn with_immediate(instruction: &Instruction, change: i32) -> Instruction {
    let mut words = instruction.words;
    words[0] = words[0] & !0xffff | words[0].wrapping_add_signed(change) & 0xffff;
    Instruction::new(instruction.form, words)
}

fn without(code: &[Instruction], lost: usize) -> Vec<Instruction> {
    let gap = code[..lost].iter().map(Instruction::size).sum::<usize>() as i32;
    let (mut kept, mut offset) = (Vec::new(), 0);
    for (index, instruction) in code.iter().enumerate() {
        let crossings = match instruction.effects().flow {
            Flow::Jump(by) | Flow::Branch(by) => {
                i32::from(offset > gap) - i32::from(offset + by > gap)
            }
            _ => 0,
        };
        kept.extend((index != lost).then(|| with_immediate(instruction, crossings)));
        offset += instruction.size() as i32;
    }
    kept
}

/// One wait state less, or one more event in flight for each counter in turn.
fn weakenings(instruction: &Instruction) -> Vec<Instruction> {
    if instruction.form.opcode.name == "s_nop" {
        let is_long = instruction.words[0] & 0xffff > 0;
        return Vec::from_iter(is_long.then(|| with_immediate(instruction, -1)));
    }
    let weaken = |(raised, count): (_, u8)| {
        let wanted =
            instruction.waits().map(|w| (w.0, if w.0 == raised { count + 1 } else { w.1 }));
        let wanted: Vec<_> = wanted.collect();
        let mut candidates = (0..16).map(|bit| with_immediate(instruction, 1 << bit));
        candidates.find(|candidate| candidate.waits().eq(wanted.iter().copied()))
    };
    instruction.waits().filter_map(weaken).collect()
}

fn excerpt(code: &[Instruction], changed: usize, weaker: Option<Instruction>) -> String {
    let mut text = String::new();
    for (index, instruction) in code.iter().enumerate() {
        if index == changed {
            let new = weaker.map_or("nothing".into(), |weaker| weaker.to_string());
            text += &format!("\n> {instruction}  =>  {new}");
        } else if index.abs_diff(changed) <= CONTEXT {
            text += &format!("\n  {instruction}");
        }
    }
    text
}
