//! Reads the instructions of users' files: assembly, listings, bytes as text and code objects.

mod bytes;
pub mod listing;
mod statements;

use rustc_hash::FxHashSet;
use wavediff_core::files::{ELF_MAGIC, for_each_line};
use wavediff_core::{Document, Error, Located, Mode, Reading, Result, run_lines};
use wavediff_isa::Isa;
use wavediff_isa::code_object::{CodeObject, TargetId};

pub use bytes::{ByteLines, without_comment};
pub use statements::{Statement, Statements};

use crate::case::Case;
use crate::oracle::Oracle;
use crate::source::label_names;

pub fn code_object<'a>(name: &str, file: &'a [u8]) -> Result<CodeObject<'a>> {
    CodeObject::parse(file).map_err(|error| Error::Input(name.into(), error.to_string()))
}

/// What a code object's header or an `.amdgcn_target` directive says that the code is for.
pub fn declared_target(name: &str, contents: &[u8]) -> Result<Option<TargetId>> {
    let declared = match contents.starts_with(ELF_MAGIC) {
        true => Some(code_object(name, contents)?.target_id),
        false => {
            String::from_utf8_lossy(contents).split(['\n', '\r']).find_map(target_of_directive)
        }
    };
    Ok(declared.filter(|id| !id.processor.is_empty()))
}

/// Fails if the user names another chip than the file does, whose bytes would mean something else.
pub fn agrees_with_declared(name: &str, chip: &str, declared: &TargetId) -> Result<()> {
    let named = TargetId::parse(&chip.trim().to_lowercase());
    let is_same = named.processor == declared.processor
        || named.chip().is_some_and(|chip| declared.chip() == Some(chip));
    match is_same {
        true => Ok(()),
        false => Err(Error::Input(
            name.into(),
            format!("it is for {}, and --target names {chip}", declared.processor),
        )),
    }
}

/// Reads `.amdgcn_target "amdgcn-amd-amdhsa--gfx90a:xnack+"`, or `.amd_amdgpu_isa`, which
/// compilers write for other runtimes.
pub fn target_of_directive(line: &str) -> Option<TargetId> {
    let line = line.trim_start_matches(['\u{feff}', ' ', '\t']);
    let quoted = line.strip_prefix(".amdgcn_target").or(line.strip_prefix(".amd_amdgpu_isa"))?;
    quoted.split('"').nth(1).map(TargetId::parse)
}

/// Splits code into one case for each instruction.
pub fn split_code(isa: &'static Isa, has_table: bool, mut code: &[u8]) -> Vec<Case> {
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

/// The instructions of a code object, of lines of bytes or of assembly.
pub fn cases_of(oracle: &Oracle, document: Document) -> Result<Vec<Located<Case>>> {
    let Document { name, mode, contents } = document;
    let split = |code: &[u8]| split_code(oracle.isa(), oracle.has_table, code);
    let mut cases = Vec::new();
    if contents.starts_with(ELF_MAGIC) {
        for section in code_object(name, contents)?.code_sections() {
            let mut offset = 0;
            for case in split(section.data) {
                let place = format!("{name}+{offset:#x}");
                offset += if let Case::Bytes(code) = &case { code.len() } else { 0 };
                cases.push(Located::new(&place, None, Ok(case)));
            }
        }
    } else if mode == Mode::Bytes {
        let mut lines = ByteLines::default();
        for_each_line(name, contents, |number, line| -> Result<()> {
            let (mut code, place) = (Vec::new(), format!("{name}:{number}"));
            lines.read(name, number, line, &mut code)?;
            cases.extend(split(&code).into_iter().map(|case| Located::new(&place, None, Ok(case))));
            Ok(())
        })?;
    } else {
        cases = cases_of_assembly(oracle, name, &document.text()?);
    }
    Ok(cases)
}

fn cases_of_assembly(oracle: &Oracle, name: &str, text: &str) -> Vec<Located<Case>> {
    // In a test, a comment may record the bytes of any of its chips.
    let is_listing = text.lines().all(|line| run_lines::command_of(line).is_none());
    let labels: FxHashSet<&str> = label_names(text).collect();
    // The `exec` lane judges what names a label of the program, or asks for a relocation.
    let is_linked = |statement: &str| {
        let mut words = statement.split([' ', '\t', ',', '(', ')', '-', '+']).skip(1);
        !labels.is_empty()
            && oracle.has_table
            && words.any(|word| labels.contains(word) || word.contains('@'))
            && oracle.isa().parse(statement).is_err()
    };
    let (mut statements, mut cases) = (Statements::new(oracle.isa()), Vec::new());
    for (line, number) in text.lines().zip(1..) {
        let mut add = |reading| {
            cases.push(Located { place: format!("{name}:{number}"), function: None, reading })
        };
        match statements.read(line) {
            Statement::Nothing => {}
            Statement::Unread(why) => add(Reading::Skipped(why)),
            Statement::Instruction(statement) if is_linked(&statement) => {}
            Statement::Instruction(statement) => {
                let recorded = if is_listing { listing::listed(line).code } else { None };
                let wrong = recorded
                    .as_ref()
                    .and_then(|code| listing::wrong_record(oracle, &statement, code));
                // Judging text takes its own bytes through the disassembler too.
                let is_other = |code: &wavediff_llvm::Code| {
                    !oracle.isa().parse(&statement).is_ok_and(|ours| *ours.bytes() == **code)
                };
                let other = recorded.filter(is_other);
                add(Reading::Case(Case::Text(statement)));
                other.into_iter().for_each(|code| add(Reading::Case(Case::Bytes(code))));
                wrong.into_iter().for_each(|finding| add(Reading::Suspect(finding.into())));
            }
        }
    }
    cases
}
