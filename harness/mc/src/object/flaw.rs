//! One thing that is wrong with what LLVM makes of a program, and the finding and test for it.

use wavediff_core::{
    Blame, Cause, Details, Evidence, Finding, Grade, Kind, Mode, ProgramReproducer, ProgramTest,
    Reproducer, Stage, Symptom, TargetBuild, Trigger,
};
use wavediff_llvm::{Death, Mc, Pipeline, Step};

use super::model::Model;
use super::program::Program;

/// Why LLVM is taken to be wrong.
#[derive(Clone, Copy)]
pub enum Basis {
    Law(&'static str),
    /// This part of AMDGPUUsage.
    Guide(&'static str),
    /// No document settles it, for this reason.
    Open(&'static str),
}

pub const DESCRIPTOR_TABLES: Basis =
    Basis::Guide("the tables of the kernel descriptor and its directives");

/// What a test asks for.
#[derive(Clone)]
pub enum Check {
    Refusal,
    Acceptance,
    /// Either of those.
    Survival,
    Bytes {
        section: String,
        offset: usize,
        bytes: Vec<u8>,
    },
    /// llvm-objdump prints this line when it is given these flags.
    Dumps(&'static str, String),
    DumpLacks(&'static str, String),
    /// What llvm-mc prints assembles, and passes that check.
    Reprinted(Box<Check>),
}

#[derive(Clone)]
pub struct Flaw {
    pub stage: Stage,
    pub kind: Kind,
    pub trigger: Trigger,
    pub basis: Basis,
    pub ours: String,
    pub theirs: String,
    pub check: Check,
}

impl Flaw {
    pub fn of_assembler(
        kind: Kind,
        cause: String,
        basis: Basis,
        [ours, theirs]: [String; 2],
        check: Check,
    ) -> Flaw {
        Flaw {
            stage: Stage::Assembler,
            kind,
            trigger: Trigger::part(cause),
            basis,
            ours,
            theirs,
            check,
        }
    }

    pub fn of_objdump(
        kind: Kind,
        cause: String,
        basis: Basis,
        sides: [String; 2],
        check: Check,
    ) -> Flaw {
        Flaw { stage: Stage::Disassembler, ..Flaw::of_assembler(kind, cause, basis, sides, check) }
    }

    pub fn of_death(stage: Stage, death: &Death, model: &Model, check: Check) -> Flaw {
        let parts = Trigger::Parts(model.features.iter().cloned().collect());
        let trigger = if model.features.is_empty() { Trigger::part("object") } else { parts };
        Flaw {
            stage,
            kind: Kind::of_death(death),
            trigger: Trigger::of_death(death).unwrap_or(trigger),
            basis: Basis::Law("No input may crash or hang a tool."),
            ours: "expects an object or an error".into(),
            theirs: death.to_string(),
            check,
        }
    }

    /// A death is named by what is left once its program is reduced. Any other flaw has its name.
    pub fn symptom(&self) -> Symptom {
        let detail = match self.kind.is_death() {
            true => self.theirs.replace(char::is_numeric, ""),
            false => self.trigger.to_string(),
        };
        Symptom { kind: self.kind, detail: format!("{} {detail}", self.stage) }
    }

    pub fn cause(&self) -> Cause {
        Cause::new(self.stage.clone(), self.kind, self.trigger.clone())
    }

    pub fn finding(&self, target: &TargetBuild, mc: &Mc, program: &Program) -> Finding {
        let (grade, reason) = match self.basis {
            Basis::Law(law) => (Grade(Blame::Llvm, Evidence::Law), law.into()),
            Basis::Guide(part) => {
                (Grade(Blame::Llvm, Evidence::Manual), format!("Source: AMDGPUUsage, {part}."))
            }
            Basis::Open(why) => (Grade(Blame::Unknown, Evidence::TableOnly), why.into()),
        };
        let command = [vec!["llvm-mc".into()], assembling(mc, "-o=program.o").arguments].concat();
        let details = Details {
            ours: self.ours.clone(),
            theirs: self.theirs.clone(),
            reason,
            extent: String::new(),
            reproducer: Reproducer::Program(ProgramReproducer {
                command,
                ..ProgramReproducer::default()
            }),
        };
        target.finding(
            super::LANE.name,
            self.cause(),
            grade,
            (Mode::Asm, program.to_string()),
            details,
        )
    }
}

fn step(tool: &'static str, arguments: Vec<String>) -> Step {
    Step { tool, arguments, must_fail: false, passes_on_stderr: false }
}

fn assembling(mc: &Mc, last: &str) -> Step {
    step("llvm-mc", [mc.arguments(), vec!["-filetype=obj".into(), last.into()]].concat())
}

/// The rows of a hex dump that hold these bytes.
fn rows(offset: usize, bytes: &[u8]) -> String {
    let mut checks = String::new();
    for row in (offset - offset % 16..offset + bytes.len()).step_by(16) {
        checks += &format!("// CHECK: {{{{^}}}} {row:04x}");
        for at in row..(row + 16).min(offset + bytes.len()) {
            let byte = at
                .checked_sub(offset)
                .map_or("{{..}}".into(), |index| format!("{:02x}", bytes[index]));
            checks.extend([if at % 4 == 0 { " " } else { "" }, &byte]);
        }
        checks.push('\n');
    }
    checks
}

impl Check {
    /// Each way to test it: the steps after those that give `input`, and the check lines.
    fn ways(&self, mc: &Mc, input: &str) -> Vec<(Vec<Step>, String)> {
        let dump = |flags: &str| {
            let mut arguments: Vec<String> =
                flags.split(' ').chain(["-"]).map(String::from).collect();
            arguments.extend((!mc.features.is_empty()).then(|| format!("--mattr={}", mc.features)));
            vec![assembling(mc, input), step("llvm-objdump", arguments)]
        };
        match self {
            Check::Refusal => {
                let mut refusing =
                    Step { must_fail: true, passes_on_stderr: true, ..assembling(mc, input) };
                refusing.arguments.push("-o=/dev/null".into());
                vec![(vec![refusing], "// CHECK: error:\n".into())]
            }
            Check::Acceptance => vec![(dump("-h"), "// CHECK: elf64-amdgpu\n".into())],
            Check::Survival => [Check::Acceptance, Check::Refusal]
                .iter()
                .flat_map(|own| own.ways(mc, input))
                .collect(),
            Check::Bytes { section, offset, bytes } => {
                vec![(
                    dump("-s"),
                    format!("// CHECK: Contents of section {section}\n{}", rows(*offset, bytes)),
                )]
            }
            Check::Dumps(flags, line) => vec![(dump(flags), format!("// CHECK: {line}\n"))],
            Check::DumpLacks(flags, line) => vec![(dump(flags), format!("// CHECK-NOT: {line}\n"))],
            Check::Reprinted(check) => {
                let printing = step("llvm-mc", [mc.arguments(), vec![input.into()]].concat());
                let ways = check.ways(mc, "-").into_iter();
                ways.map(|(steps, checks)| ([vec![printing.clone()], steps].concat(), checks))
                    .collect()
            }
        }
    }

    pub fn tests(&self, mc: &Mc, program: &Program) -> Vec<ProgramTest> {
        let test = |(steps, checks)| ProgramTest {
            pipeline: Pipeline { steps, filecheck_arguments: vec!["%s".into()] },
            body: format!("{program}\n{checks}"),
            origin: Some("The checks are from wavediff's assembler.".into()),
        };
        self.ways(mc, "%s").into_iter().map(test).collect()
    }
}
