//! Writes LLVM IR. Values and blocks get names from their numbers, so that of a parsed file's
//! text only the functions' names, escaped, reach a tool.

use std::collections::BTreeSet;
use std::fmt::{self, Display, Write};
use std::sync::Arc;

use crate::flow::Flow;
use crate::{
    Attributes, Cell, Flags, Function, Instruction, Module, Op, Operand, Scalar, Shape, Source,
    Struct, Type,
};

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
        self.functions.iter().for_each(|function| printer.function(function));
        let mut text = printer.definitions + &printer.text;
        text.extend(printer.declarations);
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
            Self::Int(bits) => write!(out, "i{bits}"),
            Self::Half => out.write_str("half"),
            Self::Float => out.write_str("float"),
            Self::Double => out.write_str("double"),
            Self::Pointer(space) => write!(out, "ptr{}", address_space(*space)),
        }
    }
}

/// Named structs are spelled out.
impl Display for Type {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Void => out.write_str("void"),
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

fn symbol(name: &str) -> String {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_.".contains(&byte);
    if name.bytes().all(is_plain) && !name.starts_with(|first: char| first.is_ascii_digit()) {
        return format!("@{name}");
    }
    let escape =
        |byte| if is_plain(byte) { char::from(byte).into() } else { format!("\\{byte:02X}") };
    format!("@\"{}\"", name.bytes().map(escape).collect::<String>())
}

fn literal(scalar: Scalar, cell: Cell) -> String {
    let Some(bits) = cell.known() else { return "poison".into() };
    let value = scalar.to_f64(bits);
    match scalar {
        Scalar::Int(1) => (bits == 1).to_string(),
        Scalar::Int(_) => scalar.signed(bits).to_string(),
        Scalar::Pointer(_) => "null".into(),
        _ if value.abs() < 1e9
            && (value * 256.0).fract() == 0.0
            && value as f32 as f64 == value =>
        {
            format!("{value:?}")
        }
        Scalar::Half => format!("0xH{bits:04X}"),
        // A float is written as a double. Converting a NaN would quiet it.
        Scalar::Float if value.is_nan() => {
            format!("0x{:016X}", (bits >> 31 << 63) | (0x7ff << 52) | ((bits & 0x7f_ffff) << 29))
        }
        _ => format!("0x{:016X}", value.to_bits()),
    }
}

struct Printer<'a> {
    module: &'a Module,
    is_typed: bool,
    named: Vec<Arc<Struct>>,
    definitions: String,
    declarations: BTreeSet<String>,
    text: String,
    parameter_count: usize,
    cast_count: usize,
}

impl<'a> Printer<'a> {
    fn new(module: &'a Module, pointers: Pointers) -> Self {
        Self {
            module,
            is_typed: pointers == Pointers::Typed,
            named: Vec::new(),
            definitions: String::new(),
            declarations: BTreeSet::new(),
            text: String::new(),
            parameter_count: 0,
            cast_count: 0,
        }
    }

    fn line(&mut self, line: fmt::Arguments) {
        writeln!(self.text, "{line}").expect("a string takes any text");
    }

    fn ty(&mut self, ty: &Type) -> String {
        match ty {
            Type::Scalar(Scalar::Pointer(_)) => self.pointer_to(&Type::int(8), ty),
            Type::Array(length, element) => format!("[{length} x {}]", self.ty(element)),
            Type::Struct(structure) => {
                if let Some(number) = self.named.iter().position(|known| known == structure) {
                    return format!("%struct.{number}");
                }
                let body = braces(structure, structure.fields.iter().map(|field| self.ty(field)));
                if !structure.is_named {
                    return body;
                }
                let name = format!("%struct.{}", self.named.len());
                self.named.push(structure.clone());
                self.definitions += &format!("{name} = type {body}\n");
                name
            }
            _ => ty.to_string(),
        }
    }

    fn pointer_to(&mut self, held: &Type, pointer: &Type) -> String {
        match pointer {
            Type::Scalar(Scalar::Pointer(space)) if self.is_typed => {
                format!("{}{}*", self.ty(held), address_space(*space))
            }
            _ => pointer.to_string(),
        }
    }

    fn constant(&mut self, ty: &Type, cells: &[Cell]) -> String {
        match ty {
            Type::Scalar(scalar) => return literal(*scalar, cells[0]),
            _ if cells.iter().all(|cell| cell.known() == Some(0)) => {
                return "zeroinitializer".into();
            }
            _ if cells.iter().all(|cell| cell.is_poison()) => return "poison".into(),
            Type::Vector(_, element) => {
                let elements = cells.iter().map(|&c| format!("{element} {}", literal(*element, c)));
                return format!("<{}>", commas(elements));
            }
            _ => {}
        }
        let mut rest = cells;
        let members = ty.members().map(|(member, _)| {
            let own;
            (own, rest) = rest.split_at(member.leaf_count());
            format!("{} {}", self.ty(member), self.constant(member, own))
        });
        match ty {
            Type::Struct(structure) => braces(structure, members),
            _ => format!("[{}]", commas(members)),
        }
    }

    fn value_name(&self, value: usize) -> String {
        match value.checked_sub(self.parameter_count) {
            Some(index) => format!("%v{index}"),
            None => format!("%a{value}"),
        }
    }

    fn bare(&mut self, operand: &Operand) -> String {
        match &operand.source {
            Source::Value(value) => self.value_name(*value),
            Source::Constant(cells) => self.constant(&operand.ty, cells),
            Source::Undef => "undef".into(),
        }
    }

    fn typed(&mut self, operand: &Operand) -> String {
        format!("{} {}", self.ty(&operand.ty), self.bare(operand))
    }

    fn list(&mut self, operands: &[Operand]) -> String {
        commas(operands.iter().map(|operand| self.typed(operand)))
    }

    /// The name of `address` as a pointer to `held`.
    fn cast(&mut self, address: &Operand, held: &Type) -> String {
        if !self.is_typed {
            return self.bare(address);
        }
        self.cast_count += 1;
        let name = format!("%p{}", self.cast_count);
        let (from, to) = (self.typed(address), self.pointer_to(held, &address.ty));
        self.line(format_args!("  {name} = bitcast {from} to {to}"));
        name
    }

    fn address(&mut self, address: &Operand, held: &Type) -> String {
        format!("{} {}", self.pointer_to(held, &address.ty), self.cast(address, held))
    }

    /// With a space after each.
    fn attributes(&mut self, attributes: &Attributes) -> String {
        let Attributes { is_inreg, is_zeroext, is_signext, byval, align } = attributes;
        let words = [(is_inreg, "inreg "), (is_zeroext, "zeroext "), (is_signext, "signext ")];
        let mut text: String = words.iter().filter(|word| *word.0).map(|word| word.1).collect();
        text.extend(byval.as_ref().map(|held| format!("byval({}) ", self.ty(held))));
        text.extend(align.map(|align| format!("align {align} ")));
        text
    }

    /// What a definition and a call both have before the arguments.
    fn head(&mut self, function: &Function) -> String {
        let space = if function.convention.is_empty() { "" } else { " " };
        let attributes = self.attributes(&function.result_attributes);
        let (result, name) = (self.ty(&function.result), symbol(&function.name));
        format!("{}{space}{attributes}{result} {name}", function.convention)
    }

    fn function(&mut self, function: &Function) {
        (self.parameter_count, self.cast_count) = (function.parameters.len(), 0);
        let mut casts = String::new();
        let parameters = commas(function.parameters.iter().enumerate().map(|(at, parameter)| {
            let (plain, attributes) =
                (self.ty(&parameter.ty), self.attributes(&parameter.attributes));
            match &parameter.attributes.byval {
                Some(held) if self.is_typed => {
                    let pointer = self.pointer_to(held, &parameter.ty);
                    casts += &format!("  %a{at} = bitcast {pointer} %byval{at} to {plain}\n");
                    format!("{pointer} {attributes}%byval{at}")
                }
                _ => format!("{plain} {attributes}%a{at}"),
            }
        }));
        let head = self.head(function);
        let noinline = if function.is_noinline { " noinline" } else { "" };
        self.line(format_args!("define {head}({parameters}){noinline} {{"));
        let flow = Flow::of(function);
        for (index, instruction) in function.body.iter().enumerate() {
            let block = flow.block_of[index];
            if flow.starts[block] == index && flow.starts.len() > 1 {
                self.line(format_args!("b{block}:"));
            }
            self.text += &std::mem::take(&mut casts);
            let text = self.instruction(instruction, index);
            match instruction.ty {
                Type::Void => self.line(format_args!("  {text}")),
                _ => self.line(format_args!("  %v{index} = {text}")),
            }
        }
        self.text += "}\n\n";
    }

    fn instruction(&mut self, instruction: &Instruction, index: usize) -> String {
        let Instruction { op, flags, ty, operands, blocks } = instruction;
        let mut name = op.name().into_owned();
        if name.starts_with("llvm.") {
            return self.intrinsic(name, instruction);
        }
        for (_, keyword) in Flags::KEYWORDS.iter().filter(|(flag, _)| flags.has(*flag)) {
            name = format!("{name} {keyword}");
        }
        let path = |path: &[u32]| commas(path.iter().map(u32::to_string));
        let labels = blocks.iter().map(|block| format!("label %b{block}"));
        let rest = match (op, &operands[..]) {
            (Op::Math(_), [a, b]) => format!("{}, {}", self.typed(a), self.bare(b)),
            (Op::ICmp(how), [a, b]) => {
                format!("{} {}, {}", how.name(), self.typed(a), self.bare(b))
            }
            (Op::FCmp(how), [a, b]) => {
                format!("{} {}, {}", how.name(), self.typed(a), self.bare(b))
            }
            (Op::Math(math), [a]) if !math.shape().is_cast() => self.typed(a),
            (Op::Math(_) | Op::Bitcast | Op::AddrSpaceCast, [a]) => {
                format!("{} to {}", self.typed(a), self.ty(ty))
            }
            (Op::ExtractValue(at) | Op::InsertValue(at), _) => {
                format!("{}, {}", self.list(operands), path(at))
            }
            (Op::Alloca { ty: held, align }, _) => {
                let space = ty.to_string().replace("ptr ", ", ").replace("ptr", "");
                let text = format!("alloca {}, align {align}{space}", self.ty(held));
                return self.as_plain_pointer(text, held, ty, index);
            }
            (Op::Load { align }, [address]) => {
                format!("{}, {}, align {align}", self.ty(ty), self.address(address, ty))
            }
            (Op::Store { align }, [value, address]) => {
                let address = self.address(address, &value.ty);
                format!("{}, {address}, align {align}", self.typed(value))
            }
            (Op::GetElementPtr(base), [address, indices @ ..]) => {
                let mut parts = vec![self.ty(base), self.address(address, base)];
                parts.extend(indices.iter().map(|index| self.typed(index)));
                let reached = indices.iter().skip(1).fold(base.clone(), |within, index| {
                    within.step(index.known().unwrap_or(0) as i64).0
                });
                return self.as_plain_pointer(
                    format!("{name} {}", commas(parts)),
                    &reached,
                    ty,
                    index,
                );
            }
            (Op::Call(callee), _) => self.call(callee, instruction),
            (Op::Phi, _) => {
                let ty = self.ty(ty);
                let edges = operands.iter().zip(blocks);
                let edges =
                    edges.map(|(value, from)| format!("[ {}, %b{from} ]", self.bare(value)));
                format!("{ty} {}", commas(edges))
            }
            (Op::Branch, _) => commas(operands.iter().map(|c| self.typed(c)).chain(labels)),
            (Op::Switch, _) => {
                let cases = operands.iter().zip(labels);
                let cases: Vec<_> =
                    cases.map(|(c, to)| format!("{}, {to}", self.typed(c))).collect();
                format!("{} [ {} ]", cases[0], cases[1..].join(" "))
            }
            (Op::Return, []) => "void".into(),
            (Op::Unreachable, _) => return name,
            _ => self.list(operands),
        };
        format!("{name} {rest}")
    }

    /// `text` gives a pointer to `held`, which typed pointers need cast back to `i8*`.
    fn as_plain_pointer(&mut self, text: String, held: &Type, ty: &Type, index: usize) -> String {
        if !self.is_typed {
            return text;
        }
        self.line(format_args!("  %t{index} = {text}"));
        format!("bitcast {} %t{index} to {}", self.pointer_to(held, ty), self.ty(ty))
    }

    fn call(&mut self, name: &str, call: &Instruction) -> String {
        let Some(callee) = self.module.position(name).map(|at| &self.module.functions[at]) else {
            return format!(
                "{} {}({})",
                self.ty(&call.ty),
                symbol(name),
                self.list(&call.operands)
            );
        };
        let arguments = call.operands.iter().zip(&callee.parameters).map(|(value, parameter)| {
            let (ty, name) = match &parameter.attributes.byval {
                Some(held) => (self.pointer_to(held, &value.ty), self.cast(value, held)),
                None => (self.ty(&value.ty), self.bare(value)),
            };
            format!("{ty} {}{name}", self.attributes(&parameter.attributes))
        });
        let arguments = commas(arguments);
        format!("{}({arguments})", self.head(callee))
    }

    fn intrinsic(&mut self, name: String, instruction: &Instruction) -> String {
        let Instruction { op, flags, ty, operands, .. } = instruction;
        let first = operands.first().map_or(ty, |operand| &operand.ty);
        let overloads = match op {
            Op::WorkItem => Vec::new(),
            Op::Math(math) if math.shape() == Shape::Scale => vec![ty, &operands[1].ty],
            Op::Math(math) if matches!(math.shape(), Shape::Order | Shape::FloatToInt) => {
                vec![ty, first]
            }
            _ => vec![first],
        };
        let name = overloads.iter().fold(name, |name, ty| format!("{name}.{}", ty.suffix()));
        let mut arguments = operands.clone();
        if let Op::IsClass(mask) = op {
            arguments.push(Operand::splat(Type::int(32), (*mask).into()));
        } else if op.allowed_flags() == Flags::EDGE_IS_POISON {
            arguments.push(Operand::splat(Type::BOOL, flags.has(Flags::EDGE_IS_POISON).into()));
        }
        let types = commas(arguments.iter().map(|argument| argument.ty.to_string()));
        self.declarations.insert(format!("declare {ty} @{name}({types})\n"));
        format!("call {ty} @{name}({})", self.list(&arguments))
    }
}
