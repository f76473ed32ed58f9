//! The two things llvm-mc does for us: how to ask, and how to read the answer.

use arrayvec::ArrayVec;

use crate::batch::Protocol;
use crate::process::Finished;

/// The bytes of one case. No instruction is longer than 20.
pub type Code = ArrayVec<u8, 32>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Assembled {
    Encoded(Code),
    Refused {
        column: usize,
        message: String,
    },
    /// A word was taken for a symbol, so part of the encoding is left to the linker.
    Unresolved,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Disassembled {
    Instruction(String),
    /// The first of several instructions, or one with undecodable bytes after it.
    Partial(String),
    Undecodable,
}

pub(crate) struct Diagnostic<'a> {
    /// Counted from 0.
    pub line: usize,
    pub column: usize,
    pub text: &'a str,
}

/// The lines of standard error that have the form `<stdin>:LINE:COLUMN: TEXT`.
pub(crate) fn diagnostics(stderr: &str) -> impl Iterator<Item = Diagnostic<'_>> {
    stderr.lines().filter_map(|line| {
        let (line, rest) = line.strip_prefix("<stdin>:")?.split_once(':')?;
        let (column, text) = rest.split_once(": ")?;
        Some(Diagnostic {
            line: line.parse::<usize>().ok()?.checked_sub(1)?,
            column: column.parse().ok()?,
            text,
        })
    })
}

pub(crate) struct Assembly;

impl Protocol for Assembly {
    type Case<'a> = &'a str;
    type Answer = Assembled;
    const FLAG: &str = "-show-encoding";
    const MARKER: &str = ".warning";
    const LINE_END: &str = ";·\n";

    fn write(&self, input: &mut String, case: &&str) {
        input.push_str(case);
    }

    fn read(&self, cases: &[&str], output: &Finished) -> Option<Vec<Assembled>> {
        Some(assembled(cases, output)?.into_iter().map(|(answer, _)| answer).collect())
    }

    fn answered(&self, cases: &[&str], output: &Finished) -> usize {
        let encoded = memchr::memmem::find_iter(output.stdout.as_bytes(), LABEL).count();
        // Refusals are not buffered, so they run ahead of the encodings.
        let refused = diagnostics(&output.stderr).filter(|own| own.text.starts_with("error: "));
        let count = refused.fold(encoded, |count, own| count + usize::from(own.line <= count + 1));
        count.min(cases.len())
    }
}

const LABEL: &[u8] = b"; encoding: [";

/// Each answer with the text that is printed before its encoding.
fn assembled<'a>(cases: &[&str], output: &'a Finished) -> Option<Vec<(Assembled, &'a str)>> {
    let mut refusals = std::collections::BTreeMap::new();
    for Diagnostic { line, column, text } in diagnostics(&output.stderr) {
        if let Some(message) = text.strip_prefix("error: ") {
            refusals
                .entry(line.checked_sub(1)?)
                .or_insert(Assembled::Refused { column, message: message.into() });
        }
    }
    let stdout = output.stdout.as_bytes();
    let mut printed = memchr::memmem::find_iter(stdout, LABEL)
        .map(|at| {
            let start = memchr::memrchr(b'\n', &stdout[..at]).map_or(0, |end| end + 1);
            (encoding(&stdout[at + LABEL.len()..]), output.stdout[start..at].trim_ascii())
        })
        .peekable();
    let mut answers = Vec::with_capacity(cases.len());
    for (index, case) in cases.iter().enumerate() {
        answers.push(match refusals.first_entry().filter(|refusal| *refusal.key() == index) {
            Some(refusal) => {
                // LLVM 22 encodes some lines that it has refused, such as `nv` on GFX12.
                printed.next_if(|(_, text)| text == case || cases.len() == 1);
                (refusal.remove(), "")
            }
            None => printed.next()?,
        });
    }
    (printed.next().is_none() && refusals.is_empty()).then_some(answers)
}

/// Assembly, with the text that is printed before each encoding.
pub(crate) struct Echo;

impl Protocol for Echo {
    type Case<'a> = &'a str;
    type Answer = (Assembled, String);
    const FLAG: &str = Assembly::FLAG;
    const MARKER: &str = Assembly::MARKER;
    const LINE_END: &str = Assembly::LINE_END;

    fn write(&self, input: &mut String, case: &&str) {
        Assembly.write(input, case);
    }

    fn read(&self, cases: &[&str], output: &Finished) -> Option<Vec<Self::Answer>> {
        Some(
            assembled(cases, output)?
                .into_iter()
                .map(|(answer, text)| (answer, text.into()))
                .collect(),
        )
    }

    fn answered(&self, cases: &[&str], output: &Finished) -> usize {
        Assembly.answered(cases, output)
    }
}

/// Reads `0x7e,0x03]`. A byte that awaits a fixup is spelled otherwise.
fn encoding(mut text: &[u8]) -> Assembled {
    let digit = |digit: u8| char::from(digit).to_digit(16);
    let mut code = Code::new();
    while let &[b'0', b'x', high, low, separator, ref rest @ ..] = text
        && let Some((high, low)) = digit(high).zip(digit(low))
        && code.try_push((16 * high + low) as u8).is_ok()
    {
        if separator == b']' {
            return Assembled::Encoded(code);
        }
        text = rest;
    }
    Assembled::Unresolved
}

/// A case that can hold two instructions is followed by a sentinel, an `s_nop` that no case
/// contains, since the output does not say where a case ends.
pub(crate) struct Disassembly {
    sentinel: String,
}

impl Disassembly {
    pub fn for_cases(cases: &[&[u8]]) -> Disassembly {
        let mut is_taken = vec![false; 1 << 16];
        for word in cases.iter().flat_map(|case| case.chunks(4)) {
            if let &[low, high, 0x80, 0xbf] = word {
                is_taken[usize::from(u16::from_le_bytes([low, high]))] = true;
            }
        }
        let free = is_taken.iter().position(|taken| !taken).unwrap_or(0);
        Disassembly { sentinel: format!("[{},{},128,191]", free & 255, free >> 8) }
    }
}

impl Protocol for Disassembly {
    type Case<'a> = &'a [u8];
    type Answer = Disassembled;
    const FLAG: &str = "-disassemble";
    const MARKER: &str = "[0]";
    const LINE_END: &str = "#·\n";

    fn first_line(&self) -> &str {
        &self.sentinel
    }

    /// Brackets keep an undecodable or short case from running into the next.
    fn write(&self, input: &mut String, case: &&[u8]) {
        let mut line = ArrayVec::<u8, { 5 * 32 + 1 }>::new();
        for (index, byte) in case.iter().enumerate() {
            let digit = |digit: u8| b"0123456789abcdef"[usize::from(digit)];
            let separator = if index == 0 { b'[' } else { b',' };
            line.extend([separator, b'0', b'x', digit(byte >> 4), digit(byte & 15)]);
        }
        line.push(b']');
        input.push_str(str::from_utf8(&line).expect("digits are ASCII"));
        if case.len() > 4 {
            input.push_str(&self.sentinel);
        }
    }

    fn read(&self, cases: &[&[u8]], output: &Finished) -> Option<Vec<Disassembled>> {
        const FIRST_BYTE: usize = 2;
        let mut stuck_at = vec![None; cases.len()];
        for Diagnostic { line, column, text } in diagnostics(&output.stderr) {
            if text == "warning: invalid instruction encoding" {
                *stuck_at.get_mut(line.checked_sub(1)?)? = Some(column);
            }
        }
        let mut lines = output.stdout.lines().filter_map(instruction_text);
        let sentinel = lines.next().filter(|line| line.starts_with("s_nop"))?;
        let mut answers = Vec::with_capacity(cases.len());
        for (case, stuck_at) in cases.iter().zip(stuck_at) {
            let first = if stuck_at == Some(FIRST_BYTE) { None } else { Some(lines.next()?) };
            let more = match case.len() {
                ..=4 => 0,
                _ => lines.position(|line| line == sentinel)?,
            };
            answers.push(match first {
                None => Disassembled::Undecodable,
                Some(text) if more > 0 || stuck_at.is_some() => Disassembled::Partial(text.into()),
                Some(text) => Disassembled::Instruction(text.into()),
            });
        }
        lines.next().is_none().then_some(answers)
    }

    fn answered(&self, cases: &[&[u8]], output: &Finished) -> usize {
        let mut lines = output.stdout.lines().filter_map(instruction_text);
        let sentinel = lines.next();
        let sentinels = lines.filter(|&line| Some(line) == sentinel).count();
        let long = cases.iter().enumerate().filter(|(_, case)| case.len() > 4);
        long.take(sentinels).last().map_or(0, |(index, _)| index + 1)
    }
}

/// The instruction on a line of output. Older releases print a leading `.text`, and a comment may
/// run over several lines.
fn instruction_text(line: &str) -> Option<&str> {
    let end = memchr::memchr(b';', line.as_bytes()).unwrap_or(line.len());
    Some(line[..end].trim_ascii()).filter(|text| !text.is_empty() && *text != ".text")
}
