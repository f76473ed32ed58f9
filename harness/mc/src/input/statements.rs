//! Picks the instructions out of assembly. Directives never reach llvm-mc.

use rustc_hash::{FxHashMap, FxHashSet};
use wavediff_isa::Isa;
use wavediff_isa::program::{Comments, evaluate};

use crate::source::{block_opened_by, without_labels};

/// What a line holds.
pub enum Statement {
    /// With the values of symbols filled in.
    Instruction(String),
    /// It may stand for instructions, and is not read for this reason.
    Unread(String),
    Nothing,
}

/// Directives that decide which instructions there are. So do those that start with `.if`.
const EXPANDING: [&str; 6] = [".rept", ".rep", ".irp", ".irpc", ".include", ".incbin"];

pub struct Statements {
    isa: &'static Isa,
    comments: Comments,
    symbols: FxHashMap<String, i64>,
    macros: FxHashSet<String>,
    /// The block of metadata that is open.
    block: Option<&'static str>,
}

impl Statements {
    pub fn new(isa: &'static Isa) -> Statements {
        let (comments, symbols, macros) = Default::default();
        Statements { isa, comments, symbols, macros, block: None }
    }

    /// The line's instruction, if it has one that can be read.
    pub fn instruction(&mut self, line: &str) -> Option<String> {
        if let Statement::Instruction(text) = self.read(line) { Some(text) } else { None }
    }

    pub fn read(&mut self, line: &str) -> Statement {
        let code = self.comments.strip(line);
        let statement = without_labels(code.trim());
        let (word, rest) =
            statement.split_at(statement.find(|c| !is_in_word(c)).unwrap_or(statement.len()));
        let (rest, directive) = (rest.trim_start(), word.to_ascii_lowercase());
        if let Some(block) = self.block {
            self.block = (word.strip_prefix(".end_") != Some(block)).then_some(block);
        } else if let Some(expression) = rest.strip_prefix('=') {
            self.assign(word, expression);
        } else if let (".set" | ".equ" | ".equiv", Some((name, expression))) =
            (&*directive, rest.split_once(','))
        {
            self.assign(name.trim(), expression);
        } else if directive == ".macro" {
            self.macros.extend(rest.split([' ', '\t', ',']).next().map(String::from));
        } else if self.macros.contains(word) {
            return Statement::Unread(format!("the macro '{word:.80}' is not expanded"));
        } else if EXPANDING.contains(&&*directive) || directive.starts_with(".if") {
            return Statement::Unread(format!("the directive '{word:.80}' is not expanded"));
        } else if word.starts_with('.') {
            self.block = block_opened_by(word);
        } else if wavediff_llvm::is_safe_statement(statement) {
            return Statement::Instruction(self.resolved(statement));
        } else if statement.contains('\\') {
            return Statement::Unread("a macro's parameters are not expanded".into());
        } else if !statement.is_empty() {
            return Statement::Unread("it is no instruction".into());
        }
        Statement::Nothing
    }

    fn assign(&mut self, name: &str, expression: &str) {
        match evaluate(expression.trim(), &|name| self.symbols.get(name).copied()) {
            Some(value) => self.symbols.insert(name.into(), value),
            None => self.symbols.remove(name),
        };
    }

    /// The text stays as it is written, since our assembler may refuse what LLVM's takes.
    fn resolved(&self, statement: &str) -> String {
        if self.symbols.is_empty() || self.isa.parse(statement).is_ok() {
            return statement.into();
        }
        let (mut resolved, mut depth) = (String::new(), 0);
        for piece in statement.split_inclusive(|c| !is_in_word(c)) {
            let word = piece.trim_end_matches(|c| !is_in_word(c));
            let mark = &piece[word.len()..];
            let names_modifier = mark == "(" || mark == ":" && depth == 0;
            match self.symbols.get(word) {
                Some(value) if !resolved.is_empty() && !names_modifier => {
                    resolved += &format!("{value}{mark}")
                }
                _ => resolved += piece,
            }
            depth += i32::from(mark == "[") - i32::from(mark == "]");
        }
        resolved
    }
}

fn is_in_word(character: char) -> bool {
    character.is_ascii_alphanumeric() || "_.$".contains(character)
}
