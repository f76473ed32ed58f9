//! Drafts the `.mir` tests of a finding. None records output that the simulator has not passed.

use super::capture::Captures;
use super::describe::only_in;
use super::machine::{self, Machine};
use super::tools::{self, LEGALIZER, Phase};
use super::{Mir, MirFault, Problem};
use wavediff_core::Finding;
use wavediff_core::Judgement;
use wavediff_core::ProgramTest;
use wavediff_core::{Lane, Result};

const REGISTER: &str = "%[0-9]+";

impl Mir {
    pub(super) fn regression_tests(
        &self,
        finding: &Finding,
        is_good_here: bool,
    ) -> Result<Vec<ProgramTest>> {
        let mut cases = self.cases_of(finding)?;
        cases.truncate(1);
        let traces = self.trace(&cases, usize::MAX)?;
        let (Some(trace), Some(judgement)) = (traces.first(), self.attribute(&traces)?.pop())
        else {
            return Ok(Vec::new());
        };
        if finding.reproducer().unguarded().is_some() {
            return Ok(self.unguarded_tests(finding, trace));
        }
        let arguments = tools::run_pass(trace.case.last_pass());
        let compiler = self.tools.compiler(&trace.current.convention);
        let pipeline = |more: &[&str]| {
            let own = arguments.iter().map(String::as_str);
            compiler.pipeline(&own.chain(more.iter().copied()).collect::<Vec<_>>())
        };
        let test = |checks: String, origin: Option<&str>| ProgramTest {
            pipeline: pipeline(&[]),
            body: format!("# CHECK-LABEL: name: f{{{{$}}}}\n{checks}\n{}", finding.input),
            origin: origin.map(Into::into),
        };
        if !finding.kind.needs_running() {
            let mut to_code = test(String::new(), None);
            let start = format!("-start-after={LEGALIZER}");
            let finish = compiler.pipeline(&["-x=mir", "-O0", &start]).steps;
            for mut step in finish.into_iter().filter(|_| trace.case.stage == Phase::Ssa) {
                step.arguments.retain(|argument| argument != "%s");
                to_code.pipeline.steps.push(step);
            }
            to_code.body = format!("# CHECK: {{{{^}}}}f:\n\n{}", finding.input);
            return Ok(vec![test(String::new(), None), to_code]);
        }
        Ok(match judgement {
            Judgement::Agreed if is_good_here => vec![test(String::new(), None)],
            Judgement::Fault(MirFault { before, problem: Problem::Wrong(after, _), .. }) => {
                let origin = "The checks forbid the faulty change, and do not prove another right.";
                let ways = prohibitions(&before, &after).into_iter();
                ways.map(|checks| test(checks, Some(origin))).collect()
            }
            _ => Vec::new(),
        })
    }
}

/// Without what the RUN line may print otherwise, such as a memory operand.
fn code(line: &str) -> &str {
    line.split(" :: ").next().unwrap_or(line)
}

fn instructions(function: &Machine) -> impl Iterator<Item = &str> {
    function.body.iter().filter(|line| machine::opcode(line).is_some()).map(|line| code(line))
}

fn captured(line: &str, captures: &mut Captures) -> String {
    machine::map_registers(line, |register| captures.mention(register, REGISTER))
}

fn expectations(right: &Machine) -> String {
    let (mut captures, mut checks, mut follows) = (Captures::default(), String::new(), false);
    for line in &right.body {
        let is_instruction = machine::opcode(line).is_some();
        if is_instruction {
            let directive = if follows { "CHECK-NEXT" } else { "CHECK" };
            checks += &format!("# {directive}: {}\n", captured(code(line), &mut captures));
        }
        follows = is_instruction;
    }
    checks
}

/// Releases number the source modifiers of SDWA differently.
fn with_any_modifier(line: &str) -> String {
    if !line.contains("_sdwa") {
        return line.into();
    }
    let words: Vec<_> = line.split(' ').collect();
    let word = |at: usize| {
        let is_set = words[at].trim_end_matches(',').parse().is_ok_and(|bits: u32| bits != 0);
        let precedes_source = |next: &&str| *next == "killed" || next.starts_with('%');
        let is_modifier = is_set && words.get(at + 1).is_some_and(precedes_source);
        if is_modifier { "{{[1-9][0-9]*}}," } else { words[at] }
    };
    (0..words.len()).map(word).collect::<Vec<_>>().join(" ")
}

/// Captures the arguments, and forbids what the pass wrote. If it wrote nothing, they ask for the
/// opcodes that it removed, and last for the input as it was.
fn prohibitions(before: &Machine, after: &Machine) -> Vec<String> {
    let (written, removed) = (only_in(after, before), only_in(before, after));
    let (mut captures, mut arguments, mut checks) =
        (Captures::default(), Vec::new(), String::new());
    let copies = instructions(after).take_while(|line| line.contains(" = COPY $"));
    for line in copies.take_while(|line| !written.iter().any(|each| each == line)) {
        checks += &format!("# CHECK: {}\n", captured(line, &mut captures));
        arguments.extend(machine::registers(line));
    }
    let shapes = written.iter().map(|line| {
        machine::map_registers(&with_any_modifier(code(line)), |register| {
            match arguments.contains(&register) {
                true => captures.mention(register, REGISTER),
                false => format!("{{{{{REGISTER}}}}}"),
            }
        })
    });
    let sequence = shapes.collect::<Vec<_>>().join("{{(.|[[:space:]])*}}");
    let opcodes = removed.iter().filter_map(|line| machine::opcode(line));
    let kept: String = opcodes.map(|opcode| format!("# CHECK: {opcode}\n")).collect();
    let first =
        if written.is_empty() { kept } else { format!("{checks}# CHECK-NOT: {sequence}\n") };
    vec![first, expectations(before)]
}
