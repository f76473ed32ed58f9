//! Says of each line of a file what it holds, or why it is skipped. It does no I/O.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use wavediff_isa::Rule;
use wavediff_llvm::{Code, is_safe_statement};

use super::chips::{self, ChipConfig};
use super::line::{self, Check};
use super::pattern::{self, Variables};
use super::{MAX_STATEMENT, Reason, solver};
use wavediff_core::corpus::Language;
use wavediff_core::files;
use wavediff_core::run_lines::{self, Architecture, RunLine, RunLines};
use wavediff_core::{Error, Result};
use wavediff_mc::Case;
use wavediff_mc::input::listing::{self, Listed};
use wavediff_mc::input::{self, Statements};

/// An instruction for one chip. With both text and bytes, the one is recorded as the other.
#[derive(Debug)]
pub struct MinedInstruction {
    pub setting: Arc<ChipConfig>,
    pub text: Option<String>,
    pub code: Option<Code>,
    /// Whether it is a tool's expected output, and not its input.
    pub is_output: bool,
}

#[derive(Debug)]
pub enum Taken {
    Instruction(Vec<MinedInstruction>),
    Fragment(Language, String),
}

pub type Line = std::result::Result<Taken, Reason>;

/// The settings of the lines that have one check prefix, or none.
#[derive(Default)]
struct PrefixChips {
    settings: Vec<Arc<ChipConfig>>,
    /// If so, a line is for the first setting that suits it. If not, it is for all.
    is_guessed: bool,
}

struct Reader<'a> {
    runs: Vec<RunLine>,
    /// Whether it is a whole test, whose RUN lines name every prefix that counts.
    is_test: bool,
    /// Whether a line that is no comment may be llvm-mc's input.
    has_input: bool,
    fallback: Option<Arc<ChipConfig>>,
    audiences: FxHashMap<String, PrefixChips>,
    /// By chip, since each RUN line has variables of its own.
    variables: FxHashMap<String, Variables>,
    statements: Option<Statements>,
    visit: &'a mut dyn FnMut(usize, &str, Line),
}

/// Calls `visit` with the number and text of each line that is not blank, and what it holds. In a
/// code object, the number counts instructions.
pub fn read(
    name: &str,
    contents: &[u8],
    fallback: Option<&Arc<ChipConfig>>,
    visit: &mut dyn FnMut(usize, &str, Line),
) -> Result<()> {
    if contents.starts_with(files::ELF_MAGIC) {
        return read_code_object(name, contents, fallback, visit);
    }
    let (mut run_lines, mut cut, mut is_test) = (RunLines::default(), FxHashSet::default(), false);
    let (mut fallback, mut previous) = (fallback.cloned(), 0);
    files::for_each_line(name, contents, |number, text| -> Result<()> {
        let text = text.trim();
        if run_lines::command_of(text).is_some() {
            is_test |= line::comment(text).is_some();
            run_lines.read(text);
        } else if line::marks_cut_above(text) {
            cut.insert(previous);
        } else if let Some(id) = input::target_of_directive(text) {
            fallback = ChipConfig::new(&id.processor, "").ok().or(fallback.take());
        }
        previous = if text.is_empty() { previous } else { number };
        Ok(())
    })?;
    let runs = run_lines.runs;
    let is_for = |architecture| runs.iter().any(|run| run.architecture == architecture);
    let is_foreign = is_test
        && is_for(Architecture::Other)
        && !(is_for(Architecture::Amdgpu) || is_for(Architecture::Nvptx));
    let is_ir = [".ll", ".mir"].iter().any(|end| name.to_lowercase().ends_with(end));
    let (audiences, variables, statements) = Default::default();
    let has_input = !is_ir;
    let mut reader =
        Reader { runs, is_test, has_input, fallback, audiences, variables, statements, visit };
    files::for_each_line(name, contents, |number, text| -> Result<()> {
        let text = text.trim();
        let bare = if is_test { text } else { line::undecorated(text) };
        let held = match () {
            () if text.trim_matches(['|', ' ']).is_empty() => return Ok(()),
            () if is_foreign => Err(Reason::OtherArchitecture),
            () if line::marks_cut_above(text) => Err(Reason::NoInstruction),
            () if cut.contains(&number) || (!is_test && line::is_cut(bare)) => Err(Reason::CutOff),
            () if bare.len() > MAX_STATEMENT && listing::bytes(bare).is_none() => {
                Err(Reason::TooLong)
            }
            () => reader.line(bare),
        };
        (reader.visit)(number, text, held);
        Ok(())
    })
}

fn read_code_object(
    name: &str,
    contents: &[u8],
    fallback: Option<&Arc<ChipConfig>>,
    visit: &mut dyn FnMut(usize, &str, Line),
) -> Result<()> {
    let object = input::code_object(name, contents)?;
    let chip = Some(object.target_id.processor.clone()).filter(|name| name.starts_with("gfx"));
    // The header has no features, so those of `--mattr` hold if `--target` names the same chip.
    let setting = match (chip, fallback) {
        (Some(chip), Some(fallback)) if chip == fallback.chip => fallback.clone(),
        (Some(chip), _) => ChipConfig::new(&chip, "")?,
        (None, Some(fallback)) => fallback.clone(),
        (None, None) => return Err(Error::Input(name.into(), Reason::NoChip.to_string())),
    };
    let readings =
        object.code_sections().flat_map(|section| readings_of_code(&setting, section.data));
    for (reading, number) in readings.zip(1..) {
        visit(number, "", Ok(Taken::Instruction(vec![reading])));
    }
    Ok(())
}

fn readings_of_code(setting: &Arc<ChipConfig>, code: &[u8]) -> Vec<MinedInstruction> {
    let reading = |case| {
        let Case::Bytes(code) = case else { return None };
        Some(MinedInstruction {
            setting: setting.clone(),
            text: None,
            code: Some(code),
            is_output: false,
        })
    };
    let cases = input::split_code(setting.isa(), setting.has_table, code);
    cases.into_iter().filter_map(reading).collect()
}

impl Reader<'_> {
    fn line(&mut self, text: &str) -> Line {
        let comment = line::comment(text);
        let is_prefix = |check: &Check| {
            let is_named = |run: &RunLine| run.prefixes.iter().any(|prefix| prefix == check.prefix);
            self.runs.iter().any(is_named)
                || !self.is_test && !check.prefix.contains(char::is_lowercase) && comment.is_some()
        };
        match line::check(comment.unwrap_or(text)) {
            Some(check) if is_prefix(&check) => self.check(&check),
            Some(check) if comment.is_some() && line::has_mnemonic(check.pattern) => {
                Err(Reason::UnusedPrefix)
            }
            _ if comment.is_some() && !text.starts_with("/*") => Err(Reason::Comment),
            _ => self.fragment(text).unwrap_or_else(|| self.plain(text)),
        }
    }

    fn fragment(&mut self, text: &str) -> Option<Line> {
        let language = match () {
            () if line::has_mnemonic(text) && text.starts_with(char::is_lowercase) => return None,
            () if line::is_mir(text) && (!self.has_input || text.contains(['%', '$'])) => {
                Language::Mir
            }
            () if line::is_ptx(text) => Language::Ptx,
            () => return None,
        };
        let sample = pattern::sample(text, self.variables.entry(String::new()).or_default());
        let tidy = |text: String| text.split_whitespace().collect::<Vec<_>>().join(" ");
        Some(sample.map(|text| Taken::Fragment(language, tidy(text))).ok_or(Reason::NoMatch))
    }

    /// `prefix` is empty for input lines.
    fn audience(&mut self, prefix: &str) -> std::result::Result<&mut PrefixChips, Reason> {
        if !self.audiences.contains_key(prefix) {
            let reads = |run: &&RunLine| match prefix {
                "" => run.is_mc,
                _ => run.prefixes.iter().any(|own| own == prefix),
            };
            let runs: Vec<&RunLine> = self.runs.iter().filter(reads).collect();
            let is_ours = |run: &&&RunLine| run.architecture == Architecture::Amdgpu;
            let own = runs.iter().filter(is_ours);
            let mut settings: Vec<_> = own.filter_map(|run| ChipConfig::of_run(run)).collect();
            settings.sort_by(|a, b| a.key().cmp(&b.key()));
            settings.dedup_by(|a, b| a.key() == b.key());
            let is_open = |run: &&RunLine| {
                let architectures = [Architecture::Amdgpu, Architecture::Unstated];
                run.chip.is_none() && architectures.contains(&run.architecture)
            };
            let is_guessed = settings.is_empty() && (runs.is_empty() || runs.iter().any(is_open));
            if is_guessed {
                settings = chips::guesses(prefix, self.fallback.as_ref());
            }
            self.audiences.insert(prefix.into(), PrefixChips { settings, is_guessed });
        }
        let audience = self.audiences.get_mut(prefix);
        audience.filter(|audience| !audience.settings.is_empty()).ok_or(Reason::UnknownTarget)
    }

    /// A line that is no comment: llvm-mc's input, or a tool's listing.
    fn plain(&mut self, text: &str) -> Line {
        let is_dump = !self.is_test || self.runs.iter().any(|run| run.disassembles);
        if !self.has_input {
            return Err(Reason::NoInstruction);
        } else if let Some(code) = listing::bytes(text).filter(|_| is_dump) {
            let has_fallback = self.fallback.is_some();
            let audience = self.audience("")?;
            if audience.is_guessed && !has_fallback {
                return Err(Reason::NoChip);
            }
            let readings = audience.settings.iter().map(|own| readings_of_code(own, &code));
            return Ok(Taken::Instruction(readings.flatten().collect()));
        }
        let listed = listing::listed(text);
        if listed.code.is_some() && !self.is_test {
            return self.output("", &listed);
        }
        let isa = self.audience("")?.settings[0].isa();
        let statement = self.statements.get_or_insert_with(|| Statements::new(isa));
        let statement = statement.instruction(text).filter(|text| line::has_mnemonic(text));
        let statement = statement.ok_or(Reason::NoInstruction)?;
        let audience = self.audience("")?;
        let read = |setting: &Arc<ChipConfig>| {
            let text = Some(statement.clone());
            MinedInstruction { setting: setting.clone(), text, code: None, is_output: false }
        };
        if !audience.is_guessed {
            return Ok(Taken::Instruction(audience.settings.iter().map(read).collect()));
        }
        audience.prefer(|setting| setting.isa().parse(&statement).is_ok());
        Ok(Taken::Instruction(vec![read(&audience.settings[0])]))
    }

    fn check(&mut self, check: &Check) -> Line {
        match check.suffix {
            "NOT" => Err(Reason::Forbidden),
            "LABEL" | "SAME" | "EMPTY" => Err(Reason::NoInstruction),
            _ => self
                .fragment(check.pattern)
                .unwrap_or_else(|| self.output(check.prefix, &listing::listed(check.pattern))),
        }
    }

    /// What a tool printed, or is expected to.
    fn output(&mut self, prefix: &str, listed: &Listed) -> Line {
        let start = listed.text.trim_start_matches("{{^}}").trim_start();
        let may_match = line::has_mnemonic(start)
            || start.starts_with("{{") && start.contains('_') && !start.contains("error:");
        if !may_match && listed.code.is_none() {
            return Err(Reason::NoInstruction);
        }
        let listed = Listed {
            text: if may_match { start } else { "" },
            code: listed.code.clone(),
            ..*listed
        };
        let mut variables = std::mem::take(&mut self.variables);
        let readings = self.audience(prefix).and_then(|audience| {
            if audience.is_guessed {
                audience.guess(&listed);
            }
            let count = if audience.is_guessed { 1 } else { audience.settings.len() };
            let (mut readings, mut reason) = (Vec::new(), Reason::NoMatch);
            for setting in &audience.settings[..count] {
                match reading(setting, &listed, &mut variables) {
                    Ok(reading) => readings.push(reading),
                    Err(why) => reason = why,
                }
            }
            if readings.is_empty() { Err(reason) } else { Ok(readings) }
        });
        self.variables = variables;
        readings.map(Taken::Instruction)
    }
}

impl PrefixChips {
    /// Moves the first setting that suits to the front, where the next lines find it.
    fn prefer(&mut self, suits: impl Fn(&ChipConfig) -> bool) -> bool {
        let found = self.settings.iter().position(|setting| suits(setting));
        found.inspect(|&index| self.settings[..=index].rotate_right(1)).is_some()
    }

    fn guess(&mut self, listed: &Listed) {
        let has_record = |setting: &ChipConfig| {
            let Some(code) = &listed.code else { return false };
            match setting.isa().parse(listed.text) {
                Ok(parsed) => *parsed.bytes() == **code,
                Err(_) => setting.isa().decode(code).is_ok_and(|decoded| {
                    let named =
                        setting.isa().opcode_of(listed.text.split(' ').next().unwrap_or(""));
                    named.is_some_and(|named| std::ptr::eq(named, decoded.form.opcode))
                }),
            }
        };
        let has_text = |setting: &ChipConfig| {
            let variables = &mut Variables::default();
            solver::instruction(setting.isa(), listed.text, listed.has_comment, variables).is_some()
        };
        let _ = self.prefer(has_record) || self.prefer(has_text);
    }
}

fn reading(
    setting: &Arc<ChipConfig>,
    listed: &Listed,
    variables: &mut FxHashMap<String, Variables>,
) -> std::result::Result<MinedInstruction, Reason> {
    let (isa, code) = (setting.isa(), listed.code.clone());
    let has_holes = pattern::has_holes(listed.text);
    let mut solve = || {
        let variables = variables.entry(setting.chip.clone()).or_default();
        solver::instruction(isa, listed.text, listed.has_comment, variables).ok_or(Reason::NoMatch)
    };
    let text = match () {
        // The bytes say what the holes were filled with.
        () if code.is_some() => (!has_holes).then(|| listed.text.to_owned()),
        () if has_holes => Some(solve()?),
        () => Some(match isa.parse(listed.text).err().map(|refusal| refusal.rule) {
            Some(Rule::MissingOperand) => solve()?,
            Some(Rule::UndefinedSymbol) => return Err(Reason::Symbol),
            Some(Rule::Syntax | Rule::MissingModifier | Rule::UnknownOpcode)
                if setting.has_table =>
            {
                return Err(Reason::NoMatch);
            }
            _ => listed.text.to_owned(),
        }),
    };
    // A disassembler's complaint in a comment is not meant to assemble.
    let text = text.filter(|text| is_safe_statement(text) && !text.contains("/*"));
    if text.is_none() && code.is_none() {
        return Err(Reason::NoMatch);
    }
    Ok(MinedInstruction { setting: setting.clone(), text, code, is_output: true })
}
