//! Plants a fault in our own tables, and sees whether the lanes catch it and whom they blame.

use std::time::{Duration, Instant};

use wavediff_core::{Finding, Lane, Result, Unit};
use wavediff_isa::{Form, Isa, Support};
use wavediff_mc::generate::{self, SWEEP_UNITS, UNIT_SIZE};
use wavediff_mc::judge::{Outcome, judge};
use wavediff_mc::{Case, InstructionLane, McLane};

/// Cases are judged in pieces of this size, so that a catch is timed to a fraction of a unit.
const PIECE: usize = 12_000;

/// Correction lines that move a field, swap two opcodes or drop a modifier.
pub fn random_fault(lane: &InstructionLane, rng: &mut fastrand::Rng) -> String {
    let forms = &lane.oracle.catalog.forms;
    let mut pick = || loop {
        let form = forms[rng.usize(..forms.len())];
        if !form.is_optional && form.partner.is_none() {
            return (form, rng.usize(..));
        }
    };
    let kind = pick().1 % 3;
    loop {
        let (form, choice) = pick();
        let lines = match kind {
            0 => moved_field(form, choice),
            1 => swapped_opcodes(form, pick().0),
            _ => dropped_modifier(form, choice),
        };
        if let Some(lines) = lines {
            return format!("source a planted fault\n{lines}\n");
        }
    }
}

/// Two fields of one width trade places.
fn moved_field(form: &Form, choice: usize) -> Option<String> {
    let layout = form.isa.layout(form.encoding.name())?;
    let is_movable = |(name, _): &&(&str, _)| !["encoding", "op", "opm", "seg"].contains(name);
    let fields: Vec<_> = layout.fields.iter().filter(is_movable).collect();
    let (name, field) =
        fields.get(choice % fields.len().max(1)).filter(|(_, field)| field.is_set(&form.used))?;
    let (other_name, other) =
        fields.iter().find(|(n, f)| n != name && f.width() == field.width())?;
    let (encoding, width) = (form.encoding.name(), field.width());
    Some(format!(
        "6+ | field | {encoding} | {name}:{}.{width} {other_name}:{}.{width}",
        other.lsb(),
        field.lsb()
    ))
}

fn swapped_opcodes(first: &Form, second: &Form) -> Option<String> {
    let encodings =
        |form: &Form| form.opcode.numbers().map(|(encoding, _)| encoding).collect::<Vec<_>>();
    let renumber = |form: &Form, like: &Form| {
        let numbers: Vec<_> =
            like.opcode.numbers().map(|(e, number)| format!("{}={number}", e.name())).collect();
        format!("6+ | number | {} | {}", numbers.join(" "), form.opcode.name)
    };
    let is_swappable =
        first.opcode.name != second.opcode.name && encodings(first) == encodings(second);
    is_swappable.then(|| format!("{}\n{}", renumber(first, second), renumber(second, first)))
}

fn dropped_modifier(form: &Form, choice: usize) -> Option<String> {
    let modifier = form.modifiers.get(choice % form.modifiers.len().max(1))?;
    let is_droppable = modifier.support != Support::Optional && !modifier.is_required;
    is_droppable.then(|| format!("6+ | tag | no-{} | {}", modifier.name, form.opcode.name))
}

pub struct Catch {
    pub after: Duration,
    pub findings: Vec<Finding>,
}

/// Runs the lanes' cases for the faulty tables until one draws a disagreement that the sound
/// tables do not draw. `sound` should know the crashes of its llvm-mc, which are then left out.
pub fn hunt(
    sound: &InstructionLane,
    fault: String,
    seed: u64,
    limit: Duration,
) -> Result<Option<Catch>> {
    let start = Instant::now();
    let mut mutant = InstructionLane::new(
        sound.oracle.with_isa(Isa::with_corrections(sound.oracle.isa().target, fault.leak())),
    );
    mutant.asks_later_releases = false;
    for number in 0..2 * SWEEP_UNITS {
        let unit = |lane| {
            let cases = generate::unit(
                mutant.oracle.catalog,
                &[],
                lane,
                Unit { seed, number, cases: UNIT_SIZE },
            );
            let mut avoided = sound.avoid(&cases).into_iter().map(|(index, _)| index).peekable();
            let kept = cases
                .into_iter()
                .enumerate()
                .filter(|(index, _)| avoided.next_if_eq(index).is_none());
            kept.map(|(_, case)| case).collect::<Vec<_>>()
        };
        let (text, bytes) = (unit(McLane::Asm), unit(McLane::Bytes));
        for piece in
            text.chunks(PIECE).zip(bytes.chunks(PIECE)).flat_map(|(text, bytes)| [text, bytes])
        {
            if start.elapsed() > limit {
                return Ok(None);
            }
            let outcomes = judge(&mutant.oracle, piece, 8)?;
            let suspects: Vec<Case> = piece
                .iter()
                .zip(outcomes)
                .filter(|(_, outcome)| outcome.fault().is_some_and(|f| !f.is_death()))
                .map(|(case, _)| case.clone())
                .collect();
            let is_sound = |outcome: &Outcome| matches!(outcome, Outcome::Agreed(_));
            let outcomes = judge(&sound.oracle, &suspects, 8)?;
            let planted: Vec<Case> = suspects
                .into_iter()
                .zip(outcomes)
                .filter(|(_, o)| is_sound(o))
                .map(|(case, _)| case)
                .take(4)
                .collect();
            if !planted.is_empty() {
                let (after, report) = (start.elapsed(), mutant.examine(planted)?);
                let findings =
                    report.findings().into_iter().map(|finding| Finding::clone(finding)).collect();
                return Ok(Some(Catch { after, findings }));
            }
        }
    }
    Ok(None)
}
