//! Drafts the `.ll` tests of a finding.

use wavediff_ptx::Stop;

use super::execute::{self, Misbehaviour};
use super::{CONFIGS, Ptx, THOROUGH_TRIALS};

use wavediff_core::Lane;
use wavediff_core::ProgramTest;
use wavediff_core::Result;
use wavediff_core::{Finding, Kind};

const REGISTER: &str = "%[a-z]+[0-9]+";
/// Any text, over any number of lines.
const GAP: &str = "{{(.|[[:space:]])*}}";

impl Ptx {
    pub(super) fn draft_tests(
        &self,
        finding: &Finding,
        is_good_here: bool,
    ) -> Result<Vec<ProgramTest>> {
        let Some(case) = self.cases_of(finding)?.into_iter().next() else { return Ok(Vec::new()) };
        let (module, level) =
            (&*case.module, finding.reproducer().config().unwrap_or(CONFIGS[0]).level());
        let text = self.compiled(module, level)?.unwrap_or_default();
        let ptx = wavediff_ptx::Module::parse(&text);
        // Releases from 15 on read typed pointers too, so one test serves the old and the new.
        let is_typed = finding.input.contains('*');
        let program = if is_typed { finding.input.clone() } else { module.to_string() };
        let names = || module.functions.iter().map(|function| function.name.as_str());
        let test = |checks: &dyn Fn(Vec<&str>) -> String, origin: Option<&str>| {
            let section = |name| {
                let checks = checks(instructions(ptx.text(name).unwrap_or_default()));
                // A prototype has no such comment.
                format!("; CHECK-LABEL: Begin function {name}{{{{$}}}}\n{checks}")
            };
            ProgramTest {
                pipeline: self.compiler.pipeline(&[level]),
                body: format!("{}\n{program}", names().map(section).collect::<String>()),
                origin: origin.map(Into::into),
            }
        };

        let is_failure = !matches!(finding.kind, Kind::WrongResult | Kind::Misaligned);
        Ok(match execute::compare(module, &ptx, None, THOROUGH_TRIALS) {
            _ if is_failure || is_good_here => vec![test(&|_| String::new(), None)],
            Ok(Some(how)) => {
                let origin =
                    "The checks forbid the faulty code, and do not prove other code right.";
                vec![test(&|code| forbid(&code, &how), Some(origin))]
            }
            _ => Vec::new(),
        })
    }
}

fn lines(ptx: &str) -> impl Iterator<Item = &str> {
    ptx.lines().map(|line| line.split("//").next().unwrap_or_default().trim_end())
}

/// The code without comments, blank lines and the declarations of registers.
pub fn listing(ptx: &str) -> String {
    let is_shown = |line: &&str| !line.is_empty() && !line.trim_start().starts_with(".reg");
    lines(ptx).filter(is_shown).collect::<Vec<_>>().join("\n")
}

/// The instructions with operands that compute or move data. Calls and labels are spelled
/// differently by each release.
fn instructions(function: &str) -> Vec<&str> {
    let is_instruction = |line: &&str| {
        let opcode = line.split_whitespace().next().unwrap_or_default();
        opcode.starts_with(char::is_lowercase)
            && opcode.contains('.')
            && line.ends_with(';')
            && !["call", "bra", "brx"].iter().any(|jump| opcode.starts_with(jump))
    };
    lines(function).map(str::trim_start).filter(is_instruction).collect()
}

fn is_move(instruction: &str) -> bool {
    ["ld.", "st.", "mov.", "selp."].iter().any(|name| instruction.starts_with(name))
}

/// The one faulty access where that is the fault, or else what the function computes. The moves
/// around that differ between releases that have the same fault.
fn forbid(code: &[&str], how: &Misbehaviour) -> String {
    let computes = code.iter().any(|instruction| !is_move(instruction));
    let is_faulty = |instruction: &&&str| match how {
        Misbehaviour::Stopped(Stop::Misaligned(access) | Stop::OutOfBounds(access)) => {
            instruction.split_whitespace().eq(access.instruction.split_whitespace())
        }
        _ => !computes || !is_move(instruction),
    };
    let shape = |instruction: &&str| pattern(instruction);
    let shapes: Vec<_> = code.iter().filter(is_faulty).map(shape).collect();
    if shapes.is_empty() { String::new() } else { format!("; CHECK-NOT: {}\n", shapes.join(GAP)) }
}

/// Leaves open what releases spell differently with the same meaning: `+0` in an address, and the
/// letter of a type that is only moved or tested for equality.
fn pattern(instruction: &str) -> String {
    let (opcode, operands) =
        instruction.split_once(char::is_whitespace).unwrap_or((instruction, ""));

    let mut pattern = match opcode.rsplit_once('.') {
        Some((head @ ("setp.eq" | "setp.ne"), ty)) if ty.starts_with(['b', 's', 'u']) => {
            format!("{head}.{{{{[bsu]}}}}{} ", &ty[1..])
        }
        Some((head, ty)) if is_move(opcode) && ty.starts_with(['b', 'u', 'f']) => {
            format!("{head}.{{{{[buf]}}}}{} ", &ty[1..])
        }
        _ => format!("{opcode} "),
    };
    let operands = operands.trim_start().replace("+0]", "]");
    let is_mark = |letter: char| !letter.is_ascii_alphanumeric() && !"%_+-".contains(letter);
    for piece in operands.split_inclusive(is_mark) {
        let word = piece.trim_end_matches(is_mark);
        let (name, offset) = word.split_at(word.find('+').unwrap_or(word.len()));
        let is_register =
            name.starts_with('%') && name.ends_with(|last: char| last.is_ascii_digit());
        let is_register = is_register && name[1..].starts_with(char::is_lowercase);
        // FileCheck would take a bracket or brace beside a variable for a part of it.
        if is_register && pattern.ends_with(['[', '{']) {
            let mark = pattern.pop().unwrap_or_default();
            pattern += &format!("{{{{[{mark}]}}}}");
        }
        pattern += &if is_register { format!("{{{{{REGISTER}}}}}") } else { name.into() };
        pattern += offset;
        pattern += match &piece[word.len()..] {
            "]" if offset.is_empty() => r"{{(\+0)?}}]",
            mark => mark,
        };
    }
    pattern
}
