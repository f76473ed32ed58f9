//! The text of one FileCheck test, in the form of LLVM's own.

use wavediff_llvm::{Mc, Pipeline, Step};

use crate::finding::{Expectation, Finding, Mode};

/// One way to state a finding's right answer.
pub struct Test {
    pub pipeline: Pipeline,
    check: String,
    /// Output that a release without the bug could give, to try the check on.
    pub right_output: String,
}

/// What a release without the bug says of the input.
#[derive(Default)]
pub struct GoodAnswer {
    pub error: Option<(usize, String)>,
    pub text: Option<String>,
}

fn prefix(finding: &Finding) -> String {
    let generation =
        wavediff_isa::Chip::named(&finding.target).map(|chip| format!("GFX{}", chip.generation));
    generation.unwrap_or_else(|| "CHECK".into())
}

/// The input comes after the RUN line and four notes, each followed by a blank line.
const INPUT_LINE: usize = 8;

impl Test {
    /// The ways to test the finding, the most exact first. Those that quote a release come only
    /// with its answer.
    pub fn candidates(finding: &Finding, good: &GoodAnswer) -> Vec<Test> {
        let step = |flags: &[&str]| Step {
            tool: "llvm-mc",
            arguments: Mc::target_arguments(&finding.target, &finding.mattr)
                .into_iter()
                .chain(flags.iter().map(|f| f.to_string()))
                .collect(),
            must_fail: false,
            passes_on_stderr: false,
        };
        let test = |steps: Vec<Step>, flags: &[&str], check: String, right_output: String| {
            let mut filecheck_arguments = vec![format!("--check-prefix={}", prefix(finding))];
            filecheck_arguments.extend(flags.iter().chain(&["%s"]).map(|flag| flag.to_string()));
            Test { pipeline: Pipeline { steps, filecheck_arguments }, check, right_output }
        };
        let encodes = |text: &str, pattern: &str, bytes: &str| {
            let steps = match finding.mode {
                Mode::Asm => vec![step(&["-show-encoding", "%s"])],
                _ => vec![step(&["-disassemble", "%s"]), step(&["-show-encoding"])],
            };
            test(
                steps,
                &[],
                format!("{text}encoding: [{pattern}"),
                format!("{text}encoding: [{bytes}]"),
            )
        };
        let refuses = |error: Option<&(usize, String)>| match finding.mode {
            Mode::Asm => {
                let steps = vec![Step {
                    must_fail: true,
                    passes_on_stderr: true,
                    ..step(&["-filetype=null", "%s"])
                }];
                let (column, message) = error
                    .map_or(("{{[0-9]+}}".into(), String::new()), |(c, m)| {
                        (c.to_string(), format!(" {m}"))
                    });
                let output = format!(
                    "t.s:{INPUT_LINE}:{}: error:{message}",
                    error.map_or(1, |(column, _)| *column)
                );
                test(
                    steps,
                    &["--implicit-check-not=error:"],
                    format!(":[[@LINE-1]]:{column}: error:{message}"),
                    output,
                )
            }
            _ => {
                const WARNING: &str = "1: warning: invalid instruction encoding";
                let steps = vec![Step { passes_on_stderr: true, ..step(&["-disassemble", "%s"]) }];
                test(
                    steps,
                    &[],
                    format!(":[[@LINE-1]]:{WARNING}"),
                    format!("t.txt:{INPUT_LINE}:{WARNING}"),
                )
            }
        };
        let lawful = || match finding.mode {
            Mode::Asm => encodes("", "", "0x00"),
            _ => encodes(
                "",
                &(vec!["{{0x..}}"; finding.input.split(',').count()].join(",") + "]"),
                &finding.input,
            ),
        };
        match &finding.details.expectation {
            Expectation::Encoding(bytes) => {
                let whole_line = good
                    .text
                    .iter()
                    .map(|text| encodes(&format!("{text} ; "), &format!("{bytes}]"), bytes));
                whole_line
                    .chain([encodes("", &format!("{bytes}]"), bytes), lawful(), refuses(None)])
                    .collect()
            }
            Expectation::Refusal => vec![refuses(good.error.as_ref()), lawful()],
            Expectation::Lawful | Expectation::Meaning => {
                vec![lawful(), refuses(good.error.as_ref())]
            }
        }
    }

    /// `status` says on which releases it was seen to fail and to pass.
    pub fn render(&self, finding: &Finding, status: &str) -> String {
        let comment = finding.mode.comment();
        let Finding { signature, input, llvm, details, .. } = finding;
        let notes = [
            signature.clone(),
            format!("LLVM {llvm} {}.", details.theirs),
            details.reason.clone(),
            status.into(),
        ];
        // lit and FileCheck look for their keywords, which end in a colon, anywhere on a line.
        let notes = notes.map(|note| format!("{comment} {}\n", defuse(&note))).concat();
        let (run, prefix, check) = (&self.pipeline, prefix(finding), &self.check);
        format!("{comment} RUN: {run}\n\n{notes}\n{input}\n{comment} {prefix}: {check}\n")
    }
}

/// Whether lit or FileCheck could take a part of the text for a directive.
pub fn has_keyword(text: &str) -> bool {
    defuse(text) != text
}

/// Puts a space between an upper-case word and the colon or full stop after it.
pub fn defuse(text: &str) -> String {
    let mut defused = String::new();
    for character in text.chars().map(|c| if c.is_control() { ' ' } else { c }) {
        let word = defused
            .rsplit(|c: char| !(c.is_ascii_uppercase() || c.is_ascii_digit()))
            .next()
            .unwrap_or("");
        if (character == ':' && word.contains(char::is_uppercase))
            || (character == '.' && word.ends_with("END"))
        {
            defused.push(' ');
        }
        defused.push(character);
    }
    defused
}
