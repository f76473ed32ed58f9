//! Reads tokens, types and constants.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::token::{Kind, Token};
use super::{Error, limits};
use crate::{Cell, Scalar, Struct, Type};

pub(super) type Result<T> = std::result::Result<T, Error>;

pub(super) struct Cursor<'a> {
    pub tokens: &'a [Token<'a>],
    pub at: usize,
    /// Where the body of each named type starts.
    pub type_bodies: FxHashMap<&'a str, usize>,
    named_types: FxHashMap<&'a str, Type>,
}

impl<'a> Cursor<'a> {
    pub fn new(tokens: &'a [Token<'a>]) -> Self {
        Self { tokens, at: 0, type_bodies: Default::default(), named_types: Default::default() }
    }

    pub fn ahead(&self, count: usize) -> Token<'a> {
        self.tokens[(self.at + count).min(self.tokens.len() - 1)]
    }

    pub fn peek(&self) -> Token<'a> {
        self.ahead(0)
    }

    pub fn take(&mut self) -> Token<'a> {
        let token = self.peek();
        self.at += usize::from(token.kind != Kind::End);
        token
    }

    pub fn accept(&mut self, text: &str) -> bool {
        let is_there = self.peek().is(text);
        self.at += usize::from(is_there);
        is_there
    }

    pub fn expect(&mut self, text: &str) -> Result<()> {
        if self.accept(text) { Ok(()) } else { self.expected(&format!("`{text}`")) }
    }

    pub fn expect_kind(&mut self, kind: Kind, what: &str) -> Result<&'a str> {
        if self.peek().kind == kind { Ok(self.take().text) } else { self.expected(what) }
    }

    pub fn fail<T>(&self, reason: String) -> Result<T> {
        Err(Error { line: self.peek().line, reason })
    }

    pub fn expected<T>(&self, what: &str) -> Result<T> {
        self.fail(format!("expected {what}, found `{:.40}`", self.peek().text))
    }

    pub fn outside<T>(&self, what: impl std::fmt::Display) -> Result<T> {
        self.fail(format!("{what} is outside the supported subset"))
    }

    pub fn number(&mut self) -> Result<u32> {
        let Ok(number) = self.peek().text.parse() else { return self.expected("a number") };
        self.take();
        Ok(number)
    }

    pub fn alignment(&mut self) -> Result<u64> {
        let align = self.number()?;
        if align.is_power_of_two() { Ok(align.into()) } else { self.expected("a power of two") }
    }

    /// Skips from an opening bracket to after its partner.
    pub fn skip_group(&mut self) {
        let mut depth = 0_usize;
        loop {
            let token = self.take();
            depth += usize::from(token.is("(") || token.is("{"));
            depth = depth.saturating_sub(usize::from(token.is(")") || token.is("}")));
            if depth == 0 || token.kind == Kind::End {
                return;
            }
        }
    }

    /// Items with commas between them, up to and including `close`.
    pub fn list<T>(
        &mut self,
        close: &str,
        mut item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.accept(close) {
            if items.len() == limits::TYPE_SIZE {
                return self.outside(format!("a list of over {} items", limits::TYPE_SIZE));
            }
            if !items.is_empty() {
                self.expect(",")?;
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    pub fn address_space(&mut self) -> Result<u32> {
        if !self.accept("addrspace") {
            return Ok(0);
        }
        self.expect("(")?;
        let space = self.number()?;
        self.expect(")")?;
        if space < 10 { Ok(space) } else { self.outside(format!("address space {space}")) }
    }

    pub fn is_at_type(&self) -> bool {
        let token = self.peek();
        let words = ["void", "half", "bfloat", "float", "double", "fp128", "ptr", "<", "[", "{"];
        token.kind == Kind::Local || words.iter().any(|w| token.is(w)) || width(token).is_some()
    }

    pub fn ty(&mut self) -> Result<Type> {
        self.nested_type(0)
    }

    fn nested_type(&mut self, depth: usize) -> Result<Type> {
        let too_deep = || format!("a type nested over {} deep", limits::NESTING);
        if depth > limits::NESTING {
            return self.outside(too_deep());
        }
        let mut ty = self.base_type(depth)?;
        while self.peek().is("*") || self.peek().is("addrspace") {
            ty = Scalar::Pointer(self.address_space()?).into();
            self.expect("*")?;
        }
        let (size, nesting) = measure(&ty);
        match ty {
            _ if size > limits::TYPE_SIZE => {
                self.outside(format!("a type of over {} parts", limits::TYPE_SIZE))
            }
            _ if nesting > limits::NESTING => self.outside(too_deep()),
            Type::Void if depth > 0 => self.expected("a type with a size"),
            _ => Ok(ty),
        }
    }

    fn base_type(&mut self, depth: usize) -> Result<Type> {
        let token = self.peek();
        match width(token) {
            _ if !self.is_at_type() => return self.expected("a type"),
            Some(1..=64) => {}
            None if !token.is("bfloat") && !token.is("fp128") => {}
            _ => return self.outside(format!("the type {}", token.text)),
        }
        self.take();
        if token.kind == Kind::Local {
            return self.named_type(token.text, depth);
        }
        let member = |cursor: &mut Self| cursor.nested_type(depth + 1);
        Ok(match token.text {
            "void" => Type::Void,
            "half" => Scalar::Half.into(),
            "float" => Scalar::Float.into(),
            "double" => Scalar::Double.into(),
            "ptr" => Scalar::Pointer(self.address_space()?).into(),
            "{" => Type::structure(self.list("}", member)?, false),
            "<" if self.accept("{") => {
                let fields = self.list("}", member)?;
                self.expect(">")?;
                Type::structure(fields, true)
            }
            "<" | "[" => {
                let length = self.number()?;
                self.expect("x")?;
                let element = member(self)?;
                self.expect(if token.is("[") { "]" } else { ">" })?;
                match element {
                    _ if token.is("[") => Type::array(length, element),
                    Type::Scalar(e) if !e.is_pointer() && length > 0 => Type::Vector(length, e),
                    _ => return self.outside(format!("the type <{length} x {element}>")),
                }
            }
            _ => Type::int(width(token).unwrap_or(1)),
        })
    }

    fn named_type(&mut self, name: &'a str, depth: usize) -> Result<Type> {
        // What a typed pointer points to does not matter, and may hold that pointer.
        if self.peek().is("*") || self.peek().is("addrspace") {
            return Ok(Type::int(8));
        }
        if let Some(known) = self.named_types.get(name) {
            return Ok(known.clone());
        }
        let Some(&body) = self.type_bodies.get(name) else {
            return self.fail(format!("the type %{name:.40} is not defined"));
        };
        let after = std::mem::replace(&mut self.at, body);
        let ty = match self.nested_type(depth + 1)? {
            Type::Struct(body) => {
                Type::Struct(Arc::new(Struct { is_named: true, ..(*body).clone() }))
            }
            alias => alias,
        };
        self.at = after;
        self.named_types.insert(name, ty.clone());
        Ok(ty)
    }

    pub fn constant(&mut self, ty: &Type) -> Result<Vec<Cell>> {
        let count = ty.leaf_count();
        if self.accept("poison") || self.accept("undef") {
            return Ok(vec![Cell::POISON; count]);
        }
        if self.accept("zeroinitializer") {
            return Ok(vec![Cell::exact(0); count]);
        }
        let token = self.peek();
        let is_splat = ty.is_vector() && token.is("splat");
        if token.kind == Kind::Global {
            return self.outside(format!("the global @{:.40}", token.text));
        }
        if token.kind == Kind::Word && self.ahead(1).is("(") && !is_splat {
            return self.outside("a constant expression");
        }
        let (brackets, members): (&[&str], Vec<Type>) = match ty {
            Type::Void => return self.expected("a type with a size"),
            Type::Scalar(scalar) => {
                let bits = literal(token.text, *scalar).filter(|_| token.kind == Kind::Word);
                let Some(bits) = bits else {
                    return self.expected(&format!("a value of type {ty}"));
                };
                self.take();
                return Ok(vec![Cell::exact(bits)]);
            }
            Type::Vector(_, element) if is_splat => (&["splat", "(", ")"], vec![(*element).into()]),
            Type::Vector(_, element) => (&["<", ">"], vec![(*element).into(); count]),
            Type::Array(length, element) => {
                (&["[", "]"], vec![(**element).clone(); *length as usize])
            }
            Type::Struct(body) if body.is_packed => (&["<", "{", "}", ">"], body.fields.clone()),
            Type::Struct(body) => (&["{", "}"], body.fields.clone()),
        };
        let (open, close) = brackets.split_at(brackets.len().div_ceil(2));
        open.iter().try_for_each(|bracket| self.expect(bracket))?;
        let mut cells = Vec::new();
        for (at, member) in members.iter().enumerate() {
            if at > 0 {
                self.expect(",")?;
            }
            if self.ty()? != *member {
                return self.fail(format!("expected an element of type {member}"));
            }
            cells.extend(self.constant(member)?);
        }
        close.iter().try_for_each(|bracket| self.expect(bracket))?;
        Ok(if is_splat { cells.repeat(count) } else { cells })
    }
}

fn width(token: Token) -> Option<u32> {
    token.text.strip_prefix('i').filter(|_| token.kind == Kind::Word)?.parse().ok()
}

/// How many parts a type has, and how deep they nest.
fn measure(ty: &Type) -> (usize, usize) {
    match ty {
        Type::Array(length, element) => {
            let (size, nesting) = measure(element);
            (1 + size * (*length).max(1) as usize, nesting + 1)
        }
        Type::Struct(body) => body
            .fields
            .iter()
            .map(measure)
            .fold((1, 1), |sum, field| (sum.0 + field.0, sum.1.max(field.1 + 1))),
        _ => (ty.leaf_count(), 0),
    }
}

fn literal(text: &str, scalar: Scalar) -> Option<u64> {
    let hex = |prefix| u64::from_str_radix(text.strip_prefix(prefix)?, 16).ok();
    match scalar {
        Scalar::Pointer(_) => (text == "null").then_some(0),
        Scalar::Int(1) if text == "true" || text == "false" => Some((text == "true").into()),
        Scalar::Int(_) => {
            Some(hex("u0x").or(text.parse::<i128>().ok().map(|n| n as u64))? & scalar.mask())
        }
        Scalar::Half if text.starts_with("0xH") => hex("0xH").filter(|&bits| bits <= 0xffff),
        _ => {
            let decimal = text.parse::<f64>().ok().filter(|_| text.contains('.'));
            let double = hex("0x").or(decimal.map(f64::to_bits))?;
            let value = f64::from_bits(double);
            if value.is_nan() {
                let payload = (double & ((1 << 52) - 1)) >> (51 - scalar.quiet_bit().ilog2());
                return Some(((double >> 63) * scalar.sign_bit()) | scalar.infinity() | payload);
            }
            Some(scalar.round(value)).filter(|&bits| scalar.to_f64(bits) == value)
        }
    }
}
