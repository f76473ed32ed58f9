//! An assembly file as a list of statements that are safe to give to llvm-mc.

use std::fmt;
use std::sync::Arc;

use wavediff_isa::code_object::TargetId;
use wavediff_isa::program::{Comments, quoted};

use crate::input::target_of_directive;
use crate::source::{block_opened_by, is_ordinary};

/// They read files, or could put together a directive that does.
const FORBIDDEN: [&str; 5] = [".include", ".incbin", ".macro", ".irp", ".irpc"];

/// The symbols of generated programs. Each program of a batch adds its suffix to them.
pub const SYMBOLS: [&str; 9] =
    ["kernel", "near", ".Lnear", "shared", "table", "outside", "early", "late", "alias"];

const SECTIONS: [(&str, &str); 3] = [(".text", "ax"), (".data", "aw"), (".rodata", "a")];

/// The directives that define nothing.
const PLAIN: &str =
    ".byte .short .long .quad .fill .space .asciz .org .p2align .p2alignl .balign .reloc";

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Program {
    /// A label is a statement of its own, and so is a whole block of metadata.
    pub statements: Vec<Arc<str>>,
    /// Whether it keeps to [`SYMBOLS`] and the plain sections.
    pub is_generated: bool,
}

pub fn is_in_word(character: char) -> bool {
    character.is_ascii_alphanumeric() || "_.$".contains(character)
}

/// The first word, and the rest.
pub fn split_word(statement: &str) -> (&str, &str) {
    let (word, rest) =
        statement.split_at(statement.find(|c| !is_in_word(c)).unwrap_or(statement.len()));
    (word, rest.trim())
}

/// The text with each word replaced for which `replace` gives something.
pub fn replace_words(text: &str, mut replace: impl FnMut(&str) -> Option<String>) -> String {
    let mut replaced = String::with_capacity(text.len());
    for piece in text.split_inclusive(|c| !is_in_word(c)) {
        let word = piece.trim_end_matches(|c| !is_in_word(c));
        replaced.push_str(replace(word).as_deref().unwrap_or(word));
        replaced.push_str(&piece[word.len()..]);
    }
    replaced
}

/// Whether llvm-mc finds the ends of its strings and of the statement where we do.
fn is_delimited(statement: &str) -> bool {
    let mut rest = statement;
    while let Some(at) = rest.find(['"', '\'', '\\']) {
        let Some(length) = quoted(&rest[at..]).map(str::len) else { return false };
        rest = &rest[at + length..];
    }
    !statement.contains(|c: char| c.is_control() && c != '\t')
}

impl Program {
    pub fn generated(text: &str) -> Program {
        Program { statements: text.lines().map(Arc::from).collect(), is_generated: true }
    }

    /// Fails with the reason why the text must not reach llvm-mc.
    pub fn read(text: &str) -> Result<Program, String> {
        let (mut statements, mut comments) = (Vec::new(), Comments::default());
        let mut lines = text.lines();
        while let Some(line) = lines.next() {
            let code = comments.strip(line);
            let mut statement = code.trim();
            while let (label @ (1..), Some(rest)) =
                (split_word(statement).0.len(), split_word(statement).1.strip_prefix(':'))
            {
                statements.push(format!("{}:", &statement[..label]).into());
                statement = rest.trim_start();
            }
            let (word, rest) = split_word(statement);
            let is_directive = word.starts_with('.') && !rest.starts_with('=');
            if word == ".end" {
                break;
            } else if is_directive && !is_ordinary(word) && !word.starts_with(".end_") {
                return Err(format!("the directive '{word:.80}' is not given to llvm-mc"));
            } else if !is_delimited(statement) || (word.is_empty() && !statement.is_empty()) {
                return Err("a line is no plain statement".into());
            }
            let mut whole = statement.to_owned();
            if let Some(block) = block_opened_by(word).filter(|&block| block != "amdhsa_kernel") {
                for inner in lines.by_ref() {
                    whole.extend(["\n", inner]);
                    if inner
                        .trim_start()
                        .strip_prefix(".end_")
                        .is_some_and(|end| end.starts_with(block))
                    {
                        break;
                    }
                }
            }
            let is_forbidden =
                |word: &&str| FORBIDDEN.iter().any(|bad| bad.eq_ignore_ascii_case(word));
            if let Some(word) = whole.split(|c| !is_in_word(c)).find(is_forbidden) {
                return Err(format!("the directive '{word}' is not given to llvm-mc"));
            }
            statements.extend((!whole.is_empty()).then(|| whole.into()));
        }
        Ok(Program { statements, is_generated: false })
    }

    /// It counts as generated if it defines no other symbols and enters no other sections than those.
    pub fn shared_if_plain(self) -> Program {
        let is_generated = self.statements.iter().all(|statement| match split_word(statement) {
            (name, rest) if rest.starts_with([':', '=']) => SYMBOLS.contains(&name),
            (".set" | ".globl" | ".size" | ".amdhsa_kernel", rest) => {
                SYMBOLS.contains(&split_word(rest).0)
            }
            (word, rest) if SECTIONS.iter().any(|(name, _)| *name == word) => rest.is_empty(),
            (word, _) => {
                !word.starts_with('.')
                    || word.contains("amdhsa_")
                    || PLAIN.split(' ').any(|own| own == word)
            }
        });
        Program { is_generated, ..self }
    }

    /// The statements that hold for a whole file, so that it can share no call of llvm-mc.
    pub fn header(&self) -> impl Iterator<Item = &str> {
        let is_global = |statement: &&str| {
            matches!(split_word(statement).0, ".amdgcn_target" | ".amdhsa_code_object_version")
        };
        self.statements.iter().map(|statement| &**statement).filter(is_global)
    }

    pub fn declared_target(&self) -> Option<TargetId> {
        self.header().find_map(target_of_directive)
    }

    /// That of `.amdgcn_target`, or the one that its directives need.
    pub fn triple(&self) -> &'static str {
        let has = |mark: &str| {
            self.statements.iter().any(|s| {
                s.starts_with(".amd") && s.lines().next().is_some_and(|first| first.contains(mark))
            })
        };
        if has("-amdpal") || has("pal_metadata") {
            "amdgcn-amd-amdpal"
        } else if has("-mesa3d") {
            "amdgcn-mesa-mesa3d"
        } else {
            HSA
        }
    }

    /// Without its plain instructions, and without a run of statements, the longest runs first.
    pub fn smaller(&self) -> Vec<Program> {
        const MOST: usize = 256;
        let count = self.statements.len();
        let mut runs = Vec::new();
        let mut length = count / 2;
        while length > 0 {
            runs.extend((0..count).step_by(length).map(|start| start..count.min(start + length)));
            length /= 2;
        }
        // The ends of a descriptor go only together.
        let position = |word| self.statements.iter().position(|s| split_word(s).0 == word);
        let descriptor = position(".amdhsa_kernel").zip(position(".end_amdhsa_kernel"));
        let whole =
            descriptor.filter(|(first, last)| first < last).map(|(first, last)| first..last + 1);
        let without = |run: std::ops::Range<usize>| Program {
            statements: [&self.statements[..run.start], &self.statements[run.end..]].concat(),
            ..*self
        };
        let mut directives = self.clone();
        directives
            .statements
            .retain(|own| own.starts_with('.') || own.contains(['@', '=']) || own.ends_with(':'));
        let directives = (directives.statements.len() < count).then_some(directives);
        directives
            .into_iter()
            .chain(whole.into_iter().chain(runs).take(MOST).map(without))
            .collect()
    }
}

pub const HSA: &str = "amdgcn-amd-amdhsa";

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.statements.iter().try_for_each(|statement| writeln!(f, "{statement}"))
    }
}

/// What a program's sections and symbols are called in the object that it shares with others.
#[derive(Clone, Copy)]
pub struct Naming(pub Option<usize>);

/// A symbol that is set to the number of each program of a batch, before that program.
pub const MARKER: &str = "wavediff_program";

impl Naming {
    pub fn of(self, name: &str) -> String {
        let is_renamed = SYMBOLS.contains(&name) || SECTIONS.iter().any(|(own, _)| *own == name);
        self.0
            .filter(|_| is_renamed)
            .map_or_else(|| name.into(), |number| format!("{name}.{number}"))
    }

    /// The directive that enters a section.
    pub fn entering(self, section: &str, flags: &str) -> String {
        format!(".section \"{}\",\"{flags}\",@progbits\n", self.of(section))
    }

    /// Gives the program the state of a new file.
    pub fn preamble(self) -> String {
        let Some(number) = self.0 else { return String::new() };
        let counts = ".amdgcn.next_free_vgpr = 0\n.amdgcn.next_free_sgpr = 0\n";
        format!("{MARKER} = {number}\n{counts}{}", self.entering(".text", "ax"))
    }

    /// After the preamble, it has the lines of the program.
    pub fn render(self, program: &Program) -> String {
        if self.0.is_none() {
            return program.to_string();
        }
        let mut text = self.preamble();
        for statement in &program.statements {
            text += &match SECTIONS.iter().find(|(name, _)| **name == **statement) {
                Some((name, flags)) => self.entering(name, flags),
                None => {
                    replace_words(statement, |word| SYMBOLS.contains(&word).then(|| self.of(word)))
                        + "\n"
                }
            };
        }
        text
    }
}
