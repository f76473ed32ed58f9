//! Reads `.ll` files. Only function definitions and the types and attributes that they name are
//! looked at. Metadata, and attributes that only promise something, are dropped.

mod body;
mod cursor;
mod token;

use rustc_hash::FxHashMap;

use crate::{Attributes, Function, Module, Parameter};
use body::Body;
use cursor::{Cursor, Result};
use token::Kind;

/// Past these, a file or function is refused.
pub mod limits {
    pub const FILE_BYTES: usize = 16 << 20;
    pub const FUNCTIONS: usize = 10_000;
    /// In one function.
    pub const INSTRUCTIONS: usize = 4096;
    /// Scalars and aggregates in one type, and parameters of one function.
    pub const TYPE_SIZE: usize = 1024;
    /// Scalars in all constants of a file.
    pub const CONSTANT_CELLS: usize = 4 << 20;
    /// Of types.
    pub const NESTING: usize = 16;
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {reason}")]
pub struct Error {
    pub line: usize,
    pub reason: String,
}

/// A function that is invalid or outside the subset.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: @{function}: {reason}")]
pub struct Refusal {
    pub function: String,
    pub line: usize,
    pub reason: String,
}

#[derive(Clone, Debug, Default)]
pub struct Parsed {
    /// The functions that can be used. All are verified, and call only each other.
    pub module: Module,
    /// The line of each one's `define`.
    pub lines: Vec<usize>,
    pub refusals: Vec<Refusal>,
}

/// Fails only for a file that is too large or defines no function.
pub fn parse(text: &str) -> std::result::Result<Parsed, Error> {
    let refuse = |reason| Err(Error { line: 1, reason });
    if text.len() > limits::FILE_BYTES {
        return refuse(format!("the file is larger than {} MiB", limits::FILE_BYTES >> 20));
    }
    let tokens = token::tokenize(text);
    let mut reader = Reader { cursor: Cursor::new(&tokens), groups: Default::default(), cells: 0 };
    let definitions = reader.survey();
    if definitions.is_empty() {
        return refuse("the file defines no function".into());
    }
    if definitions.len() > limits::FUNCTIONS {
        return refuse(format!("the file has more than {} functions", limits::FUNCTIONS));
    }
    let (mut parsed, mut instruction_lines) = (Parsed::default(), Vec::new());
    for start in definitions {
        let name = tokens[start..].iter().take(256).find(|token| token.kind == Kind::Global);
        let name = token::unescape(name.map_or("", |token| token.text));
        reader.cursor.at = start + 1;
        let function = match parsed.module.position(&name) {
            Some(_) => reader.cursor.fail("the function is defined twice".into()),
            None => reader.function(&name),
        };
        match function {
            Ok((function, lines)) => {
                parsed.module.functions.push(function);
                parsed.lines.push(tokens[start].line);
                instruction_lines.push(lines);
            }
            Err(Error { line, reason }) => {
                parsed.refusals.push(Refusal { function: name, line, reason })
            }
        }
    }
    parsed.drop_invalid(instruction_lines);
    Ok(parsed)
}

impl Parsed {
    fn drop_invalid(&mut self, mut instruction_lines: Vec<Vec<usize>>) {
        let mut at = 0;
        while let Some(function) = self.module.functions.get(at) {
            let Err((index, reason)) = function.verify(&self.module) else {
                at += 1;
                continue;
            };
            let reason = match function.body.get(index).map(|instruction| &instruction.op) {
                Some(crate::Op::Call(callee)) if self.module.position(callee).is_none() => {
                    format!("the call of @{callee:.60} is outside the supported subset")
                }
                _ => reason.into(),
            };
            let header = self.lines.remove(at);
            let line = instruction_lines.remove(at).get(index).copied().unwrap_or(header);
            let name = self.module.functions.remove(at).name;
            // Its callers have lost their callee.
            let mut earlier = self.module.functions[..at].iter();
            at = earlier.position(|caller| caller.callees().any(|c| c == name)).unwrap_or(at);
            self.refusals.push(Refusal { function: name, line, reason });
        }
        self.refusals.sort_by_key(|refusal| refusal.line);
    }
}

struct Reader<'a> {
    cursor: Cursor<'a>,
    /// Where each `attributes #N` has its opening brace.
    groups: FxHashMap<&'a str, usize>,
    /// Counts towards `limits::CONSTANT_CELLS`.
    cells: usize,
}

impl Reader<'_> {
    /// Notes named types and attribute groups, and gives the place of each `define`.
    fn survey(&mut self) -> Vec<usize> {
        let mut definitions = Vec::new();
        for (at, window) in self.cursor.tokens.windows(3).enumerate() {
            let starts_line = at == 0 || self.cursor.tokens[at - 1].line < window[0].line;
            if window[0].is("define") && (starts_line || self.cursor.tokens[at - 1].is("}")) {
                definitions.push(at);
            } else if window[0].kind == Kind::Local && window[1].is("=") && window[2].is("type") {
                self.cursor.type_bodies.insert(window[0].text, at + 3);
            } else if window[0].is("attributes") && window[1].kind == Kind::Hash {
                self.groups.insert(window[1].text, at + 3);
            }
        }
        definitions
    }

    /// The function, and the line of each instruction.
    fn function(&mut self, name: &str) -> Result<(Function, Vec<usize>)> {
        let cursor = &mut self.cursor;
        let (convention, result_attributes) = prefix(cursor)?;
        let result = cursor.ty()?;
        cursor.expect_kind(Kind::Global, "the function's name")?;
        if name.is_empty() || name.starts_with("llvm.") || name.contains(char::is_control) {
            return cursor.outside("this name");
        }
        cursor.expect("(")?;
        let mut names = Vec::new();
        let parameters = cursor.list(")", |cursor| {
            if cursor.peek().is("...") {
                return cursor.outside("a variable number of arguments");
            }
            let parameter = Parameter { ty: cursor.ty()?, attributes: attributes(cursor)? };
            names.push((cursor.peek().kind == Kind::Local).then(|| cursor.take().text));
            Ok(parameter)
        })?;
        let mut function = Function::new(name, parameters, result);
        (function.convention, function.result_attributes) = (convention, result_attributes);
        self.function_attributes(&mut function, "{")?;
        let lines = Body::read(&mut self.cursor, &mut function, &names, &mut self.cells)?;
        Ok((function, lines))
    }

    fn function_attributes(&mut self, function: &mut Function, close: &str) -> Result<()> {
        while !self.cursor.accept(close) {
            let (token, value) = (self.cursor.peek(), self.cursor.ahead(2));
            let changes_results = match token.text {
                "strictfp" | "denormal_fpenv" => true,
                key if token.kind != Kind::Text || !self.cursor.ahead(1).is("=") => key == "naked",
                key if key.starts_with("denormal-fp-math") => {
                    value.text.split(',').any(|mode| mode != "ieee")
                }
                key => key.ends_with("-fp-math") && value.text == "true",
            };
            if changes_results {
                return self.cursor.outside(format!("the attribute {:.40}", token.text));
            }
            if token.kind == Kind::End || token.is("define") {
                return self.cursor.expect(close);
            }
            self.cursor.take();
            function.is_noinline |= token.is("noinline");
            if let (Kind::Hash, "{", Some(&group)) =
                (token.kind, close, self.groups.get(token.text))
            {
                let after = std::mem::replace(&mut self.cursor.at, group);
                self.function_attributes(function, "}")?;
                self.cursor.at = after;
            }
        }
        Ok(())
    }
}

const CONVENTIONS: [&str; 15] = [
    "fastcc",
    "coldcc",
    "amdgpu_cs",
    "amdgpu_ps",
    "amdgpu_vs",
    "amdgpu_gs",
    "amdgpu_hs",
    "amdgpu_es",
    "amdgpu_ls",
    "amdgpu_gfx",
    "amdgpu_kernel",
    "spir_kernel",
    "spir_func",
    "ptx_kernel",
    "ptx_device",
];

const FAST_MATH: [&str; 8] = ["fast", "nnan", "ninf", "nsz", "arcp", "contract", "afn", "reassoc"];

/// The calling convention and the result's attributes, which precede the result's type.
fn prefix(cursor: &mut Cursor) -> Result<(String, Attributes)> {
    let (mut convention, mut attributes) = (String::new(), Attributes::default());
    while !cursor.is_at_type() && cursor.peek().kind == Kind::Word {
        let word = cursor.peek().text;
        if CONVENTIONS.contains(&word) {
            convention = word.into();
        } else if FAST_MATH.contains(&word) {
            return cursor.outside(format!("the fast-math flag `{word}`"));
        } else if word.starts_with("amdgpu_") || word.ends_with("cc") && word != "ccc" {
            return cursor.outside(format!("the calling convention {word:.40}"));
        }
        attribute(cursor, &mut attributes)?;
    }
    Ok((convention, attributes))
}

/// Those between a parameter's type and its name or value.
fn attributes(cursor: &mut Cursor) -> Result<Attributes> {
    const VALUES: [&str; 8] =
        ["true", "false", "null", "undef", "poison", "zeroinitializer", "splat", "getelementptr"];
    let mut attributes = Attributes::default();
    loop {
        let token = cursor.peek();
        let is_keyword = token.kind == Kind::Word
            && token.text.starts_with(char::is_alphabetic)
            && !token.text.starts_with("u0x");
        if !is_keyword || VALUES.contains(&token.text) {
            return Ok(attributes);
        }
        attribute(cursor, &mut attributes)?;
    }
}

fn attribute(cursor: &mut Cursor, attributes: &mut Attributes) -> Result<()> {
    match cursor.take().text {
        "inreg" => attributes.is_inreg = true,
        "zeroext" => attributes.is_zeroext = true,
        "signext" => attributes.is_signext = true,
        "align" => attributes.align = Some(cursor.alignment()?),
        "byval" => {
            cursor.expect("(")?;
            attributes.byval = Some(cursor.ty()?);
            cursor.expect(")")?;
        }
        word @ ("byref" | "inalloca" | "preallocated") => {
            return cursor.outside(format!("the attribute {word}"));
        }
        _ if cursor.peek().is("(") => cursor.skip_group(),
        _ => {}
    }
    Ok(())
}
