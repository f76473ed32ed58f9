//! The findings and tests of faults that take a whole stream.

use wavediff_core::{
    Blame, Cause, Details, Evidence, Finding, Grade, Kind, Mode, ProgramReproducer, ProgramTest,
    Reproducer, Stage, Symptom, Trigger,
};
use wavediff_isa::Isa;
use wavediff_llvm::{Death, Mc, Pipeline, Step};

use super::judge::Flaw;
use super::stream::{Construct, Stream};
use crate::oracle::Oracle;

pub fn symptom(flaw: &Flaw) -> Symptom {
    let plain = |message: &str| message.replace(|c: char| c.is_ascii_digit() || c == '_', "");
    let (kind, detail) = match flaw {
        Flaw::Died(Death::Hang) => (Kind::Hang, String::new()),
        Flaw::Died(death) => (Kind::Crash, plain(&death.to_string())),
        Flaw::Refused(message) => (Kind::RejectsValid, plain(message)),
        Flaw::Differs { part, .. } => {
            (Kind::WrongResult, part.map_or("layout".into(), |part| part.to_string()))
        }
    };
    Symptom { kind, detail }
}

pub fn finding(oracle: &Oracle, stream: &Stream, flaw: &Flaw) -> Finding {
    let (Symptom { kind, detail }, constructs) = (symptom(flaw), stream.constructs());
    let trigger = match flaw {
        Flaw::Died(death) if matches!(death, Death::Reported { .. }) => {
            Trigger::of_death(death).expect("it has a place")
        }
        Flaw::Differs { .. } if constructs.contains(&Construct::Far) => {
            Trigger::part(format!("{detail}:far"))
        }
        Flaw::Differs { .. } => Trigger::part(detail),
        _ if constructs.is_empty() => Trigger::part("object"),
        _ => Trigger::Parts(constructs.iter().map(Construct::to_string).collect()),
    };
    let ours = stream.layout().map_or(String::new(), |layout| listing(oracle.isa(), &layout.code));
    let command = ["llvm-mc".into()].into_iter().chain(arguments(oracle, "-o=stream.o")).collect();
    let mut reproducer = ProgramReproducer { command, ..ProgramReproducer::default() };
    let (grade, theirs, reason) = match flaw {
        Flaw::Died(death) => (
            Grade(Blame::Llvm, Evidence::Law),
            death.to_string(),
            "No input may crash or hang a tool.",
        ),
        Flaw::Refused(message) => (
            Grade(Blame::Unknown, Evidence::TableOnly),
            format!("refuses it: {message}"),
            "It takes each instruction alone, and every label is in reach.",
        ),
        Flaw::Differs { theirs, example, .. } => {
            reproducer.listing = Some(listing(oracle.isa(), theirs));
            reproducer.behaviour = Some(example.to_string());
            let reason = "Both sides agree on each instruction alone, and a branch goes to \
                          PC + 4 + 4 * SIMM16 (RDNA3 ISA 5.4).";
            (
                Grade(Blame::Llvm, Evidence::Simulator),
                "makes an object that behaves otherwise".into(),
                reason,
            )
        }
    };
    let details = Details {
        ours: format!("lays it out as\n{ours}"),
        theirs,
        reason: reason.into(),
        extent: String::new(),
        reproducer: Reproducer::Program(reproducer),
    };
    let cause = Cause::new(Stage::Assembler, kind, trigger);
    oracle.target.finding(super::LANE.name, cause, grade, (Mode::Asm, stream.to_string()), details)
}

fn arguments(oracle: &Oracle, last: &str) -> Vec<String> {
    let mut arguments = Mc::target_arguments(&oracle.mc.chip, &oracle.mc.features);
    arguments.extend(["-filetype=obj".into(), last.into()]);
    arguments
}

/// A run of equal instructions is shown by its first.
fn listing(isa: &'static Isa, code: &[u8]) -> String {
    let (mut lines, mut address) = (Vec::new(), 0);
    while address < code.len() {
        let decoded = isa.decode(&code[address..]).ok();
        lines.push((address, decoded.map_or("(no instruction)".into(), |i| i.to_string())));
        address += decoded.map_or(4, |instruction| instruction.size());
    }
    lines.dedup_by(|(_, later), (_, earlier)| later == earlier);
    lines.iter().map(|(address, text)| format!("{address:4x}  {text}\n")).collect()
}

/// Asks for our bytes in a hex dump, which works on the chips that have no disassembler too.
pub fn test(oracle: &Oracle, stream: &Stream) -> Option<ProgramTest> {
    let code = stream.layout().ok()?.code;
    let step =
        |tool, arguments| Step { tool, arguments, must_fail: false, passes_on_stderr: false };
    let dump = ["-s", "-j", ".text", "-"].map(String::from).into();
    let steps = vec![step("llvm-mc", arguments(oracle, "%s")), step("llvm-objdump", dump)];
    let mut rows: Vec<(usize, &[u8])> = (0..).step_by(16).zip(code.chunks(16)).collect();
    rows.dedup_by_key(|(_, row)| *row);
    let mut body = format!("{stream}\n// CHECK: Contents of section .text\n");
    for (address, row) in rows {
        let word = |word: &[u8]| word.iter().map(|byte| format!("{byte:02x}")).collect::<String>();
        let words: Vec<String> = row.chunks(4).map(word).collect();
        body += &format!("// CHECK: {address:04x} {}\n", words.join(" "));
    }
    Some(ProgramTest {
        pipeline: Pipeline { steps, filecheck_arguments: vec!["%s".into()] },
        body,
        origin: Some("The bytes are those of wavediff's assembler.".into()),
    })
}
