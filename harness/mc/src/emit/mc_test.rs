//! One test file for llvm-mc, in the form of LLVM's own: RUN lines, then each input line with its
//! checks. Chips that give the same answer share a check prefix.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::path::Path;

use wavediff_isa::Chip;
use wavediff_llvm::{Build, Mc, Pipeline, Step, Verdict};

use wavediff_core::Mode;
use wavediff_core::test_text::defuse;
use wavediff_core::{Error, Result};

/// A chip and its features.
pub type Subtarget = (String, String);

/// What a test asks of llvm-mc. Bytes are disassembled, and that text is assembled.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answer {
    Encoding {
        text: Option<String>,
        bytes: String,
    },
    /// Any encoding, as long as the input if that is bytes.
    Lawful,
    Refusal {
        column: Option<usize>,
        message: Option<String>,
    },
}

impl Answer {
    pub const ANY_REFUSAL: Answer = Answer::Refusal { column: None, message: None };

    pub fn is_refusal(&self) -> bool {
        matches!(self, Answer::Refusal { .. })
    }
}

#[derive(Clone)]
pub struct Item {
    pub notes: Vec<String>,
    pub input: String,
    /// One for each subtarget of the test.
    pub answers: Vec<Answer>,
}

/// Its answers are all refusals, or none is.
#[derive(Clone)]
pub struct McTest {
    pub mode: Mode,
    pub subtargets: Vec<Subtarget>,
    pub items: Vec<Item>,
}

/// A test as text, with each RUN line and some output that its checks must accept.
pub struct Rendered {
    pub text: String,
    runs: Vec<(Pipeline, String)>,
}

/// The indices of the subtargets that share a prefix.
type Sharers = Vec<usize>;

impl Item {
    fn checks(&self) -> Vec<(Sharers, &Answer)> {
        let mut checks: Vec<(Sharers, &Answer)> = Vec::new();
        for (index, answer) in self.answers.iter().enumerate() {
            match checks.iter_mut().find(|(_, known)| *known == answer) {
                Some((sharers, _)) => sharers.push(index),
                None => checks.push((vec![index], answer)),
            }
        }
        checks.sort_by_key(|(sharers, _)| std::cmp::Reverse(sharers.len()));
        checks
    }
}

impl McTest {
    pub fn is_refusal(&self) -> bool {
        self.items[0].answers[0].is_refusal()
    }

    /// Brackets keep undecodable bytes from running into the next line.
    fn has_brackets(&self) -> bool {
        self.mode == Mode::Bytes && self.is_refusal() && self.items.len() > 1
    }

    fn prefix(&self, sharers: &[usize]) -> String {
        let generation = |index: usize| Some(Chip::named(&self.subtargets[index].0)?.generation);
        let own = generation(sharers[0]);
        let peers = (0..self.subtargets.len()).filter(|&index| generation(index) == own);
        let name = |&index: &usize| label(&self.subtargets[index]).to_uppercase();
        match own {
            Some(own) if peers.eq(sharers.iter().copied()) => format!("GFX{own}"),
            _ if sharers.len() > 1 && sharers.len() == self.subtargets.len() => "GCN".into(),
            _ => sharers.iter().map(name).collect::<Vec<_>>().join("_"),
        }
    }

    fn pipeline(&self, index: usize, groups: &BTreeSet<Sharers>) -> Pipeline {
        let (chip, features) = &self.subtargets[index];
        let step = |flags: &[&str]| {
            let mut arguments = Mc::target_arguments(chip, features);
            arguments.extend(flags.iter().map(|&flag| flag.into()));
            Step { tool: "llvm-mc", arguments, must_fail: false, passes_on_stderr: false }
        };
        let refusing =
            |flag, must_fail| Step { must_fail, passes_on_stderr: true, ..step(&[flag, "%s"]) };
        let steps = match (self.mode, self.is_refusal()) {
            (Mode::Asm, false) => vec![step(&["-show-encoding", "%s"])],
            (Mode::Asm, true) => vec![refusing("-filetype=null", true)],
            (_, false) => vec![step(&["-disassemble", "%s"]), step(&["-show-encoding"])],
            (_, true) => vec![refusing("-disassemble", self.has_brackets())],
        };
        let own = groups.iter().filter(|sharers| sharers.contains(&index));
        let prefixes: Vec<_> = own.map(|sharers| self.prefix(sharers)).collect();
        let plural = if prefixes.len() > 1 { "es" } else { "" };
        let mut filecheck_arguments =
            vec![format!("--check-prefix{plural}={}", prefixes.join(","))];
        if self.mode == Mode::Asm && self.is_refusal() {
            filecheck_arguments.push("--implicit-check-not=error:".into());
        }
        filecheck_arguments.push("%s".into());
        Pipeline { steps, filecheck_arguments }
    }

    /// The check that stands `below` lines under the input on `line`, and output that it matches.
    fn check(&self, item: &Item, answer: &Answer, line: usize, below: usize) -> (String, String) {
        let place = |column: Option<usize>, rest: &str| {
            let pattern = column.map_or("{{[0-9]+}}".into(), |column| column.to_string());
            let output = format!("test:{line}:{}: {rest}", column.unwrap_or(1));
            (format!(":[[@LINE-{below}]]:{pattern}: {rest}"), output)
        };
        match (answer, self.mode) {
            (Answer::Encoding { text, bytes }, _) => {
                let text = text.as_ref().map_or(String::new(), |text| format!("{text:39} ; "));
                let whole = format!("{text}encoding: [{bytes}]");
                (whole.clone(), whole)
            }
            (Answer::Lawful, Mode::Asm) => ("encoding: [".into(), "encoding: [0x00]".into()),
            (Answer::Lawful, _) => {
                let bytes = vec!["{{0x..}}"; item.input.split(',').count()].join(",");
                (format!("encoding: [{bytes}]"), format!("encoding: [{}]", item.input))
            }
            (Answer::Refusal { column, message }, Mode::Asm) => {
                place(*column, format!("error: {}", message.as_deref().unwrap_or("")).trim_end())
            }
            (Answer::Refusal { .. }, _) => {
                let column = 1 + usize::from(self.has_brackets());
                place(Some(column), "warning: invalid instruction encoding")
            }
        }
    }

    pub fn render(&self) -> Rendered {
        let comment = self.mode.comment();
        let groups = self.items.iter().flat_map(Item::checks).map(|(sharers, _)| sharers).collect();
        let run = |index| (self.pipeline(index, &groups), String::new());
        let mut runs: Vec<_> = (0..self.subtargets.len()).map(run).collect();
        let mut lines: Vec<_> =
            runs.iter().map(|(run, _)| format!("{comment} RUN: {run}")).collect();
        for item in &self.items {
            lines.push(String::new());
            lines.extend(item.notes.iter().map(|note| format!("{comment} {}", defuse(note))));
            let input = &item.input;
            lines.push(if self.has_brackets() { format!("[{input}]") } else { input.clone() });
            let line = lines.len();
            for ((sharers, answer), below) in item.checks().into_iter().zip(1..) {
                let (check, output) = self.check(item, answer, line, below);
                lines.push(format!("{comment} {}: {check}", self.prefix(&sharers)));
                for index in sharers {
                    writeln!(runs[index].1, "{output}").expect("a string takes any text");
                }
            }
        }
        Rendered { text: lines.join("\n") + "\n", runs }
    }

    /// Whether every RUN line passes under each build. With none, real FileCheck is given the
    /// output that a release without the bug could give.
    pub fn passes(&self, builds: &[&Build], filecheck: &Path) -> Result<bool> {
        let Rendered { text, mut runs } = self.render();
        if builds.is_empty() {
            runs.dedup_by(|a, b| a.0.filecheck_arguments == b.0.filecheck_arguments);
        }
        let file = wavediff_llvm::scratch_file()?;
        std::fs::write(&file, text).map_err(|e| Error::Io(file.path().into(), e))?;
        for (pipeline, output) in &runs {
            let real = builds.iter().map(|build| pipeline.run(build, filecheck, file.path()));
            let imagined =
                builds.is_empty().then(|| pipeline.check(filecheck, file.path(), output));
            for verdict in real.chain(imagined) {
                if verdict? != Verdict::Passes {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }
}

/// For a file name or a prefix: `gfx1100_w64_fake16`.
pub fn label((chip, features): &Subtarget) -> String {
    let word = |feature: &str| match feature {
        "+wavefrontsize32" => "w32".into(),
        "+wavefrontsize64" => "w64".into(),
        "+real-true16" => "true16".into(),
        "-real-true16" => "fake16".into(),
        _ if feature.starts_with('-') => format!("no{}", feature.replace('-', "")),
        _ => feature.replace(['+', '-'], ""),
    };
    let features = features.split(',').filter(|feature| !feature.is_empty()).map(word);
    [chip.replace('-', "_")].into_iter().chain(features).collect::<Vec<_>>().join("_")
}

/// The part of upstream's file names that says which encoding a file is about: `vop3_dpp8`.
pub fn topic(form: &wavediff_isa::Form) -> String {
    let extension = form.extension.map_or(String::new(), |e| format!("_{}", e.name()));
    format!("{}{extension}", form.encoding.name()).to_lowercase()
}
