//! `wavediff asm`.

use std::cell::Cell;
use std::io::Read;
use std::ops::Range;

use anyhow::{Context, Result};
use clap::Args;
use rayon::prelude::*;
use wavediff_core::files;
use wavediff_isa::program::{Assembler, Comments, SourceError, Statement};
use wavediff_isa::{Isa, Rule};
use wavediff_mc::input;
use wavediff_mc::source::{block_opened_by, is_ordinary};

use super::{BATCH, Printer, Translation};
use crate::{Out, Status};

#[derive(Args)]
pub struct Asm {
    #[command(flatten)]
    translation: Translation,
}

/// The bytes in which a target directive is looked for.
const HEAD: u64 = 1 << 16;
/// The lines that a core takes at a time.
const PIECE: usize = 256;

impl Asm {
    pub fn run(self, out: Out) -> Result<Status> {
        let (name, mut rest) = self.translation.open()?;
        let mut start = Vec::new();
        rest.by_ref().take(HEAD).read_to_end(&mut start).with_context(|| name.clone())?;
        let declared = String::from_utf8_lossy(&start).lines().find_map(input::target_of_directive);
        let (isa, reader) =
            (self.translation.isa(&name, declared.as_ref())?, start.as_slice().chain(rest));
        let mut source = Source {
            name: &name,
            assembler: Assembler::new(isa),
            printer: Printer::new(out),
            number: 0,
            comment_start: 0,
            block: None,
        };
        let mut batch = Lines::default();
        let read = files::for_each_line(&name, reader, |_, line| -> Result<()> {
            if let Some(declared) = input::target_of_directive(line) {
                input::agrees_with_declared(&name, isa.target.chip.name, &declared)?;
            }
            batch.push(|text| text.push_str(line));
            if batch.text.len() + batch.spans.len() > BATCH {
                source.drain(&mut batch)?;
            }
            Ok(())
        });
        // What stands before an unreadable part is still printed.
        source.drain(&mut batch)?;
        source.refuse_what_is_open();
        read.map(|()| source.printer.status())
    }
}

#[derive(Default)]
struct Lines {
    text: String,
    spans: Vec<Range<usize>>,
}

impl Lines {
    fn push(&mut self, write: impl FnOnce(&mut String)) {
        let start = self.text.len();
        write(&mut self.text);
        self.spans.push(start..self.text.len());
    }
}

/// Prints a line whose meaning no earlier line can change: one instruction that asks for no symbol.
fn assemble_alone(isa: &'static Isa, line: &str, out: &mut String) {
    let (mut comments, needs_symbol) = (Comments::default(), Cell::new(false));
    let look_up = |_: &str| {
        needs_symbol.set(true);
        None
    };
    if let Ok((instruction, None)) = isa.parse_among(&comments.strip(line), &look_up)
        && !needs_symbol.get()
        && !comments.is_in_block()
    {
        Statement::Instruction { instruction, symbol: None }.print(out);
    }
}

/// What the lines so far mean for the next.
struct Source<'a> {
    name: &'a str,
    assembler: Assembler,
    printer: Printer<'a>,
    number: usize,
    comment_start: usize,
    /// The directive whose lines are passed on until its `.end_`.
    block: Option<&'static str>,
}

impl Source<'_> {
    fn drain(&mut self, batch: &mut Lines) -> Result<()> {
        let (isa, line) = (self.assembler.isa, |span: &Range<usize>| &batch.text[span.clone()]);
        let assemble = |piece: &[Range<usize>]| {
            let text = String::with_capacity(128 * piece.len());
            let mut printed = Lines { text, spans: Vec::with_capacity(piece.len()) };
            for span in piece {
                printed.push(|out| assemble_alone(isa, line(span), out));
            }
            printed
        };
        let pieces: Vec<Lines> = batch.spans.par_chunks(PIECE).map(assemble).collect();
        let mut text = String::new();
        for (piece, printed) in batch.spans.chunks(PIECE).zip(pieces) {
            for (span, alone) in piece.iter().zip(printed.spans) {
                self.number += 1;
                let is_open = self.block.is_some() || self.assembler.comments.is_in_block();
                match is_open || alone.is_empty() {
                    true => self.assemble(line(span), &mut text),
                    false => text.push_str(&printed.text[alone]),
                }
            }
            self.printer.out.write_all(text.as_bytes())?;
            text.clear();
        }
        batch.text.clear();
        batch.spans.clear();
        Ok(())
    }

    fn assemble(&mut self, line: &str, out: &mut String) {
        let word = || line.split_whitespace().next().unwrap_or("");
        if let Some(name) = self.block {
            self.block.take_if(|_| word().strip_prefix(".end_") == Some(name));
            return out.extend([line, "\n"]);
        }
        if !self.assembler.comments.is_in_block() {
            self.comment_start = self.number;
        }
        let printed = out.len();
        let Err(error) = self.assembler.line(line, |statement| statement.print(out)) else {
            return;
        };
        if is_passed_on(&error, line) {
            self.block = block_opened_by(word());
            out.truncate(printed);
            return out.extend([line, "\n"]);
        }
        let (name, number, column) = (self.name, self.number, error.column());
        let indent: String =
            line.chars().take(column - 1).map(|c| if c == '\t' { c } else { ' ' }).collect();
        self.printer
            .refuse(format_args!("{name}:{number}:{column}: error: {error}\n{line}\n{indent}^"));
    }

    fn refuse_what_is_open(&mut self) {
        let (name, line) = (self.name, self.comment_start);
        if self.assembler.comments.is_in_block() {
            self.printer
                .refuse(format_args!("{name}:{line}:1: error: the comment is never closed"));
        }
        if let Some(block) = self.block {
            self.printer.refuse(format_args!("{name}: error: .{block} never ends"));
        }
    }
}

/// What compilers write beside their instructions changes no encoding, and is printed as it stands.
fn is_passed_on(error: &SourceError, line: &str) -> bool {
    match error {
        SourceError::Directive { name, .. } => is_ordinary(name),
        SourceError::Refused(refusal) => {
            let mut words = line.split_whitespace();
            let is_directive = words.next().is_some_and(is_ordinary) || words.next() == Some("=");
            refusal.rule == Rule::UndefinedSymbol && is_directive
        }
        SourceError::LetterCase { .. } => false,
    }
}
