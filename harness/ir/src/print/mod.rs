//! Writes LLVM IR. Values, blocks and named types get their names from their numbers.

mod constant;
mod instruction;

use std::collections::BTreeMap;
use std::fmt::{self, Display, Write};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::extract::{Symbol, symbol_table};
use crate::flow::Flow;
use crate::text::Fragment;
use crate::{Attachment, Attributes, Function, Global, Module, Scalar, Struct, Text, Type};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Pointers {
    #[default]
    Opaque,
    /// For LLVM 13 and 14. Every pointer is an `i8*`, cast where it is used.
    Typed,
}

impl Module {
    pub fn print(&self, pointers: Pointers) -> String {
        let mut printer = Printer::new(self, pointers);
        self.globals.iter().for_each(|global| printer.global(global));
        if !self.globals.is_empty() {
            printer.text.push('\n');
        }
        self.functions.iter().for_each(|function| printer.definition(function));
        self.declarations.iter().for_each(|function| printer.declaration(function));
        let intrinsics = std::mem::take(&mut printer.intrinsics);
        printer.text.extend(intrinsics.into_values());
        printer.metadata();
        let mut text = printer.type_definitions + &printer.text;
        text.truncate(text.trim_end().len());
        text + "\n"
    }
}

impl Display for Module {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.print(Pointers::Opaque))
    }
}

impl Display for Scalar {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Int(bits) | Self::Wide { bits, .. } => write!(out, "i{bits}"),
            Self::Half => out.write_str("half"),
            Self::BFloat => out.write_str("bfloat"),
            Self::Float => out.write_str("float"),
            Self::Double => out.write_str("double"),
            Self::Pointer { space, .. } => write!(out, "ptr{}", address_space(*space)),
        }
    }
}

/// Named structs are spelled out.
impl Display for Type {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Void => out.write_str("void"),
            Self::Metadata => out.write_str("metadata"),
            Self::Scalar(scalar) => scalar.fmt(out),
            Self::Vector(length, element) => write!(out, "<{length} x {element}>"),
            Self::Array(length, element) => write!(out, "[{length} x {element}]"),
            Self::Struct(structure) => {
                out.write_str(&braces(structure, structure.fields.iter().map(Self::to_string)))
            }
        }
    }
}

impl Type {
    /// As in the name of an intrinsic: `f16`, `v2i8`.
    pub fn suffix(&self) -> String {
        match self {
            Self::Scalar(Scalar::BFloat) => "bf16".into(),
            Self::Scalar(Scalar::Pointer { space, .. }) if *space != 0 => format!("p{space}"),
            Self::Scalar(float) if float.is_float() => format!("f{}", float.bits()),
            Self::Vector(length, element) => format!("v{length}{}", Self::from(*element).suffix()),
            _ => self.to_string(),
        }
    }
}

fn address_space(space: u32) -> String {
    if space == 0 { String::new() } else { format!(" addrspace({space})") }
}

fn commas(items: impl IntoIterator<Item = String>) -> String {
    items.into_iter().collect::<Vec<_>>().join(", ")
}

fn braces(structure: &Struct, fields: impl Iterator<Item = String>) -> String {
    let (open, close) = if structure.is_packed { ("<{", "}>") } else { ("{", "}") };
    format!("{open} {} {close}", commas(fields))
}

/// The words with a space after them, if there are any.
fn spaced(words: &str) -> String {
    if words.is_empty() { String::new() } else { format!("{words} ") }
}

/// Each with a space before it.
fn trailing(attributes: &[String]) -> String {
    attributes.iter().flat_map(|attribute| [" ", attribute]).collect()
}

fn quoted(text: &str) -> String {
    let mut quoted = String::from('"');
    for byte in text.bytes() {
        match byte {
            b' '..=b'~' if !b"\"\\".contains(&byte) => quoted.push(byte.into()),
            _ => quoted += &format!("\\{byte:02X}"),
        }
    }
    quoted + "\""
}

fn symbol(name: &str) -> String {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_.".contains(&byte);
    match name.bytes().all(is_plain) && !name.starts_with(|first: char| first.is_ascii_digit()) {
        true => format!("@{name}"),
        false => format!("@{}", quoted(name)),
    }
}

struct Printer<'a> {
    module: &'a Module,
    symbols: FxHashMap<&'a str, Symbol>,
    is_typed: bool,
    type_numbers: FxHashMap<Arc<Struct>, usize>,
    type_definitions: String,
    /// The declaration of each one that is called, by its name.
    intrinsics: BTreeMap<String, String>,
    text: String,
    parameter_count: usize,
    cast_count: usize,
}

impl<'a> Printer<'a> {
    fn new(module: &'a Module, pointers: Pointers) -> Self {
        Self {
            module,
            symbols: symbol_table(module),
            is_typed: pointers == Pointers::Typed,
            type_numbers: FxHashMap::default(),
            type_definitions: String::new(),
            intrinsics: BTreeMap::new(),
            text: String::new(),
            parameter_count: 0,
            cast_count: 0,
        }
    }

    fn line(&mut self, line: fmt::Arguments) {
        writeln!(self.text, "{line}").expect("a string takes any text");
    }

    fn function_named(&self, name: &str) -> Option<&'a Function> {
        match *self.symbols.get(name)? {
            Symbol::Function(at) => Some(&self.module.functions[at]),
            Symbol::Declaration(at) => Some(&self.module.declarations[at]),
            Symbol::Global(_) => None,
        }
    }

    fn ty(&mut self, ty: &Type) -> String {
        match ty {
            Type::Array(length, element) => format!("[{length} x {}]", self.ty(element)),
            Type::Struct(structure) => {
                if let Some(number) = self.type_numbers.get(structure) {
                    return format!("%struct.{number}");
                }
                let body = braces(structure, structure.fields.iter().map(|field| self.ty(field)));
                if !structure.is_named {
                    return body;
                }
                let number = self.type_numbers.len();
                self.type_numbers.insert(structure.clone(), number);
                self.type_definitions += &format!("%struct.{number} = type {body}\n");
                format!("%struct.{number}")
            }
            _ => self.pointer_to_text("i8", ty),
        }
    }

    /// The type `pointer`, which may be a vector, as one that points to `held`.
    fn pointer_to(&mut self, held: &Type, pointer: &Type) -> String {
        if !self.is_typed {
            return pointer.to_string();
        }
        let held = self.ty(held);
        self.pointer_to_text(&held, pointer)
    }

    fn pointer_to_text(&self, held: &str, pointer: &Type) -> String {
        match (pointer, pointer.element().and_then(Scalar::space)) {
            (Type::Vector(length, _), Some(space)) if self.is_typed => {
                format!("<{length} x {held}{}*>", address_space(space))
            }
            (_, Some(space)) if self.is_typed => format!("{held}{}*", address_space(space)),
            _ => pointer.to_string(),
        }
    }

    /// The type of a parameter or an argument.
    fn passed_type(&mut self, ty: &Type, attributes: &Attributes) -> String {
        match attributes.pointee() {
            _ if attributes.is_metadata => "metadata".into(),
            Some(held) => self.pointer_to(held, ty),
            None => self.ty(ty),
        }
    }

    fn function_type(&mut self, function: &Function) -> String {
        let parameters = function.parameters.iter();
        let mut types: Vec<_> =
            parameters.map(|p| self.passed_type(&p.ty, &p.attributes)).collect();
        types.extend(function.is_variadic.then(|| "...".into()));
        format!("{} ({})", self.ty(&function.result), commas(types))
    }

    /// With a space after each.
    fn attributes(&mut self, attributes: &Attributes) -> String {
        let Attributes { is_inreg, is_zeroext, is_signext, byval, byref, sret, .. } = attributes;
        let words = [(is_inreg, "inreg "), (is_zeroext, "zeroext "), (is_signext, "signext ")];
        let mut text: String = words.iter().filter(|word| *word.0).map(|word| word.1).collect();
        for (held, word) in [(byval, "byval"), (byref, "byref"), (sret, "sret")] {
            text.extend(held.as_ref().map(|held| format!("{word}({}) ", self.ty(held))));
        }
        text.extend(attributes.align.map(|align| format!("align {align} ")));
        text.extend(attributes.others.iter().map(|other| spaced(other)));
        text
    }

    fn text(&mut self, text: &Text) -> String {
        let fragment = |fragment: &Fragment| match fragment {
            Fragment::Words(words) => words.clone(),
            Fragment::Symbol(name) => symbol(name),
            Fragment::Node(node) => format!("!{}", node.0),
            Fragment::Type(ty) => self.ty(ty),
            Fragment::Operand(operand) => self.typed(operand),
        };
        text.0.iter().map(fragment).collect()
    }

    fn attachments(&mut self, attachments: &[Attachment], before: &str) -> String {
        let one = |each: &Attachment| format!("{before}!{} {}", each.kind, self.text(&each.node));
        attachments.iter().map(one).collect()
    }

    fn metadata(&mut self) {
        let module = self.module;
        for named in &module.named_metadata {
            let nodes = commas(named.nodes.iter().map(|node| format!("!{}", node.0)));
            self.line(format_args!("!{} = !{{{nodes}}}", named.name));
        }
        for (node, text) in &module.nodes {
            let text = self.text(text);
            self.line(format_args!("!{} = {text}", node.0));
        }
    }

    fn global(&mut self, global: &Global) {
        if let Some(verbatim) = &global.verbatim {
            let text = self.text(&verbatim.text);
            return self.line(format_args!("{text}"));
        }
        let mut text = format!("{} = {}", symbol(&global.name), spaced(&global.linkage));
        text += &spaced(address_space(global.space).trim_start());
        text += if global.is_externally_initialized { "externally_initialized " } else { "" };
        text += if global.is_constant { "constant " } else { "global " };
        text += &match &global.initializer {
            Some(initializer) => self.typed(initializer),
            None => self.ty(&global.ty),
        };
        text.extend(global.align.map(|align| format!(", align {align}")));
        text.extend(global.options.iter().flat_map(|option| [", ", option]));
        text += &self.attachments(&global.metadata, ", ");
        text += &trailing(&global.attributes);
        self.line(format_args!("{text}"));
    }

    /// From the linkage to the attributes, and the casts that typed pointers need at the entry.
    fn header(&mut self, function: &Function) -> (String, String) {
        let (mut parameters, mut casts) = (Vec::new(), String::new());
        for (at, parameter) in function.parameters.iter().enumerate() {
            let ty = self.passed_type(&parameter.ty, &parameter.attributes);
            let mut name = format!("%a{at}");
            if self.is_typed && parameter.attributes.pointee().is_some() {
                let plain = self.ty(&parameter.ty);
                casts += &format!("  {name} = bitcast {ty} %byval{at} to {plain}\n");
                name = format!("%byval{at}");
            }
            parameters.push(format!("{ty} {}{name}", self.attributes(&parameter.attributes)));
        }
        parameters.extend(function.is_variadic.then(|| "...".into()));
        let header = format!(
            "{}{}{}{} {}({}){}",
            spaced(&function.linkage),
            spaced(&function.convention),
            self.attributes(&function.result_attributes),
            self.ty(&function.result),
            symbol(&function.name),
            commas(parameters),
            trailing(&function.attributes),
        );
        (header, casts)
    }

    fn declaration(&mut self, function: &Function) {
        self.intrinsics.remove(&function.name);
        let text = match &function.verbatim {
            Some(verbatim) => self.text(&verbatim.text),
            None => {
                let metadata = self.attachments(&function.metadata, " ");
                format!("declare{metadata} {}", self.header(function).0)
            }
        };
        self.line(format_args!("{text}"));
    }

    fn definition(&mut self, function: &Function) {
        if let Some(verbatim) = &function.verbatim {
            let text = self.text(&verbatim.text);
            return self.line(format_args!("{text}\n"));
        }
        (self.parameter_count, self.cast_count) = (function.parameters.len(), 0);
        let (header, mut casts) = self.header(function);
        let metadata = self.attachments(&function.metadata, " ");
        self.line(format_args!("define {header}{metadata} {{"));
        let flow = Flow::of(function);
        for (index, instruction) in function.body.iter().enumerate() {
            let block = flow.block_of[index];
            if flow.starts[block] == index && flow.starts.len() > 1 {
                self.line(format_args!("b{block}:"));
            }
            self.text += &std::mem::take(&mut casts);
            let text = self.instruction(instruction, index);
            let metadata = self.attachments(instruction.metadata(), ", ");
            match instruction.ty {
                Type::Void => self.line(format_args!("  {text}{metadata}")),
                _ => self.line(format_args!("  %v{index} = {text}{metadata}")),
            }
        }
        self.text += "}\n\n";
    }
}
