//! Reads users' files: assembly, bytes as text, raw code and code objects.

use std::io::{self, Read};

use object::{Object, ObjectSection, SectionKind};
use strum::VariantArray;
use wavediff_isa::program::{Assembler, Comments, Statement};
use wavediff_isa::{Isa, Rule, hex};

use crate::examiner::Document;
use crate::finding::Mode;
use crate::lanes::mc::case::Case;
use crate::lanes::mc::oracle::Oracle;
use crate::{Error, Result};

/// In bytes. A line of `.byte` values for a whole kernel stays far below it.
pub const MAX_LINE: usize = 1 << 20;

pub const ELF_MAGIC: &[u8] = b"\x7fELF";

/// Calls `visit` with each line and its number, in memory that does not grow with the input.
pub fn for_each_line<E: From<Error>>(
    name: &str,
    mut reader: impl Read,
    mut visit: impl FnMut(usize, &str) -> std::result::Result<(), E>,
) -> std::result::Result<(), E> {
    let (mut buffer, mut number) = (Vec::new(), 0);
    loop {
        let read = reader
            .by_ref()
            .take(1 << 16)
            .read_to_end(&mut buffer)
            .map_err(|e| Error::Io(name.into(), e))?;
        let whole_lines = if read == 0 {
            buffer.len()
        } else {
            memchr::memrchr(b'\n', &buffer).map_or(0, |end| end + 1)
        };
        let fault = |line: usize, what: &str| Error::Input(format!("{name}:{line}"), what.into());
        if buffer.len() > MAX_LINE
            && memchr::memchr(b'\n', &buffer).is_none_or(|end| end > MAX_LINE)
        {
            return Err(fault(number + 1, "the line is longer than 1 MiB").into());
        }
        let text = str::from_utf8(&buffer[..whole_lines]).map_err(|error| {
            let line =
                number + 1 + memchr::memchr_iter(b'\n', &buffer[..error.valid_up_to()]).count();
            fault(line, "the text is not UTF-8")
        })?;
        let text = if number == 0 { text.trim_start_matches('\u{feff}') } else { text };
        let mut start = 0;
        // LLVM also ends a line at a carriage return alone.
        let ends = memchr::memchr2_iter(b'\n', b'\r', text.as_bytes());
        for end in ends.chain((read == 0 && !text.is_empty()).then_some(text.len())) {
            if !(start == end && text[..end].ends_with('\r') && text[end..].starts_with('\n')) {
                number += 1;
                visit(number, &text[start..end])?;
            }
            start = end + 1;
        }
        if read == 0 {
            return Ok(());
        }
        buffer.drain(..whole_lines);
    }
}

/// The executable sections of an AMDGPU code object.
pub fn code_sections<'a>(name: &str, file: &'a [u8]) -> Result<Vec<&'a [u8]>> {
    let fault = |what: String| Error::Input(name.into(), what);
    let unreadable = |error: object::Error| fault(format!("not a readable code object: {error}"));
    let elf =
        object::read::elf::ElfFile64::<object::Endianness>::parse(file).map_err(unreadable)?;
    if elf.elf_header().e_machine.get(elf.endian()) != object::elf::EM_AMDGPU {
        return Err(fault("the ELF file is not for AMDGPU".into()));
    }
    let sections = elf.sections().filter(|section| section.kind() == SectionKind::Text);
    sections.map(|section| section.data().map_err(unreadable)).collect()
}

/// A line of bytes up to its comment. A `;` right after a digit is more likely a mistaken separator.
pub fn without_comment(line: &str) -> &str {
    let follows_digit = |at: usize| line[..at].ends_with(|c: char| c.is_ascii_hexdigit());
    let mut marks = line.match_indices(['#', ';', '/']);
    &line[..marks
        .find(|&(at, mark)| mark != ";" || !follows_digit(at))
        .map_or(line.len(), |(at, _)| at)]
}

/// Appends the bytes on one line of llvm-mc's byte syntax or of plain hex.
pub fn read_byte_line(name: &str, number: usize, line: &str, bytes: &mut Vec<u8>) -> Result<()> {
    hex::read(without_comment(line), bytes).map_err(|error| {
        Error::Input(format!("{name}:{number}:{}", error.offset + 1), error.to_string())
    })
}

/// Splits code into one case for each instruction.
pub fn cases_of_code(oracle: &Oracle, code: &[u8]) -> Vec<Case> {
    split_code(oracle.isa(), oracle.has_table, code)
}

pub(crate) fn split_code(isa: &'static Isa, has_table: bool, mut code: &[u8]) -> Vec<Case> {
    const LONGEST: usize = 20;
    let mut cases = Vec::new();
    while !code.is_empty() {
        let decoded = isa.decode(code).ok();
        let length = match decoded.filter(|instruction| instruction.check().is_ok()) {
            Some(legal) if has_table || code.len() > LONGEST => legal.size(),
            // Where we cannot tell the length, a short rest is best taken as one instruction.
            _ if code.len() <= LONGEST => code.len(),
            _ => decoded.map_or(4, |illegal| illegal.size()),
        };
        cases.push(Case::of_bytes(&code[..length]));
        code = &code[length..];
    }
    cases
}

/// Picks the instruction statements out of assembly. Directives never reach llvm-mc.
pub struct Statements {
    isa: &'static Isa,
    comments: Comments,
    assembler: Assembler,
    is_in_metadata: bool,
}

impl Statements {
    pub fn new(isa: &'static Isa) -> Statements {
        Statements {
            isa,
            comments: Comments::default(),
            assembler: Assembler::new(isa),
            is_in_metadata: false,
        }
    }

    /// The line's instruction, with the values of symbols filled in.
    pub fn instruction(&mut self, line: &str) -> Option<String> {
        let code = self.comments.strip(line);
        let mut statement = code.trim();
        while let Some((_, rest)) =
            statement.split_once(':').filter(|(label, _)| !label.contains([' ', '\t']))
        {
            statement = rest.trim_start();
        }
        if statement.starts_with(".amdgpu_metadata")
            || statement.starts_with(".end_amdgpu_metadata")
        {
            self.is_in_metadata = !statement.starts_with(".end");
        }
        let is_instruction = wavediff_llvm::is_safe_statement(statement) && !self.is_in_metadata;
        if is_instruction
            && !self
                .isa
                .parse(statement)
                .is_err_and(|refusal| refusal.rule == Rule::UndefinedSymbol)
        {
            return Some(statement.into());
        }
        let mut resolved = None;
        // What our assembler cannot read is no instruction of ours, and is for others to report.
        let _ = self.assembler.line(statement, |statement| {
            if let Statement::Instruction { instruction, symbol: None } = statement {
                resolved = Some(instruction.to_string());
            }
        });
        resolved.or_else(|| is_instruction.then(|| statement.into()))
    }
}

impl<'a> Document<'a> {
    /// A file is assembly unless it is a code object or its extension says otherwise.
    pub fn of_file(name: &'a str, contents: &'a [u8]) -> Document<'a> {
        let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
        let named =
            Mode::VARIANTS.iter().find(|mode| extension.eq_ignore_ascii_case(mode.extension()));
        let mode = if contents.starts_with(ELF_MAGIC) {
            Mode::Bytes
        } else {
            *named.unwrap_or(&Mode::Asm)
        };
        Document { name, mode, contents }
    }

    /// The contents with plain line ends, and without a byte order mark.
    pub fn text(&self) -> Result<String> {
        let mut text = String::with_capacity(self.contents.len() + 1);
        for_each_line(self.name, self.contents, |_, line| -> Result<()> {
            text.extend([line, "\n"]);
            Ok(())
        })?;
        Ok(text)
    }
}

/// The instructions of a code object, of lines of bytes or of assembly, each with its place.
pub fn cases_of(oracle: &Oracle, document: Document) -> Result<Vec<(String, Case)>> {
    let Document { name, mode, contents } = document;
    let (mut cases, is_bytes) = (Vec::new(), mode == Mode::Bytes);
    if contents.starts_with(ELF_MAGIC) {
        for section in code_sections(name, contents)? {
            let mut offset = 0;
            for case in cases_of_code(oracle, section) {
                let Case::Bytes(code) = &case else { continue };
                let place = format!("{name}+{offset:#x}");
                offset += code.len();
                cases.push((place, case));
            }
        }
        return Ok(cases);
    }
    let mut statements = Statements::new(oracle.isa());
    for_each_line(name, contents, |number, line| -> Result<()> {
        let mut bytes = Vec::new();
        let found = match is_bytes {
            true => read_byte_line(name, number, line, &mut bytes)
                .map(|()| cases_of_code(oracle, &bytes))?,
            false => statements.instruction(line).map(Case::Text).into_iter().collect(),
        };
        cases.extend(found.into_iter().map(|case| (format!("{name}:{number}"), case)));
        Ok(())
    })?;
    Ok(cases)
}

/// In bytes, for the files that are read whole.
pub const MAX_FILE: u64 = 1 << 30;

pub fn read_whole(name: &str, reader: impl Read) -> Result<Vec<u8>> {
    let mut contents = Vec::new();
    reader
        .take(MAX_FILE + 1)
        .read_to_end(&mut contents)
        .map_err(|e: io::Error| Error::Io(name.into(), e))?;
    if contents.len() as u64 > MAX_FILE {
        return Err(Error::Input(name.into(), "the file is larger than 1 GiB".into()));
    }
    Ok(contents)
}
