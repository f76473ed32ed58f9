//! Reads constants.

use std::sync::Arc;

use num_bigint::{BigInt, BigUint};

use super::cursor::{Cursor, Result};
use super::limits;
use super::token::{Kind, unescape_bytes};
use crate::{Cell, Flags, Instruction, Math, Op, Operand, Scalar, Shape, Source, Type, wide};

/// The operation of a cast's keyword.
pub(super) fn cast(keyword: &str) -> Option<Op> {
    match keyword {
        "bitcast" => Some(Op::Bitcast),
        "addrspacecast" => Some(Op::AddrSpaceCast),
        "ptrtoint" => Some(Op::PtrToInt),
        "inttoptr" => Some(Op::IntToPtr),
        _ => {
            Math::named(keyword).filter(|m| m.shape().is_cast() && !m.is_intrinsic()).map(Op::Math)
        }
    }
}

/// The type that a `getelementptr` gives: a vector if any operand is one.
pub(super) fn address_type(operands: &[Operand]) -> Type {
    let Some(pointer) = operands.first().and_then(|base| base.ty.element()) else {
        return Type::POINTER;
    };
    let vector = operands.iter().find(|operand| operand.ty.is_vector());
    vector.map_or(pointer.into(), |vector| vector.ty.with_element(pointer))
}

impl Cursor<'_> {
    pub fn flags(&mut self) -> Flags {
        let mut flags = Flags::NONE;
        while let Some((flag, _)) = Flags::KEYWORDS.iter().find(|row| self.peek().is(row.1)) {
            flags |= *flag;
            self.take();
        }
        flags
    }

    pub fn typed_constant(&mut self) -> Result<Operand> {
        let ty = self.ty()?;
        self.constant(ty)
    }

    pub fn constant(&mut self, ty: Type) -> Result<Operand> {
        let source = self.nested(|cursor| cursor.source(&ty))?;
        Ok(Operand { ty, source })
    }

    fn count_cells(&mut self, count: usize) -> Result<()> {
        self.cell_count += count;
        match self.cell_count > limits::CONSTANT_CELLS {
            true => self.beyond(format!("a file with over {} constants", limits::CONSTANT_CELLS)),
            false => Ok(()),
        }
    }

    fn source(&mut self, ty: &Type) -> Result<Source> {
        let token = self.peek();
        if matches!(ty, Type::Void | Type::Metadata) {
            return self.expected("a type with a size");
        }
        let fillers =
            [("poison", Cell::POISON), ("undef", Cell::UNDEF), ("zeroinitializer", Cell::exact(0))];
        if let Some(&(_, cell)) = fillers.iter().find(|(word, _)| token.is(word)) {
            self.take();
            if ty.leaf_count() > limits::VALUE_LEAVES {
                return Ok(Source::Filled(cell));
            }
            self.count_cells(ty.leaf_count())?;
            return Ok(Source::Constant(vec![cell; ty.leaf_count()].into()));
        }
        match (token.kind, ty) {
            (Kind::Global, Type::Scalar(Scalar::Pointer { .. })) => {
                Ok(Source::Symbol(self.symbol()?))
            }
            (Kind::Word, Type::Array(length, element)) if token.is("c") => {
                self.take();
                let bytes = unescape_bytes(self.expect_kind(Kind::Text, "a string")?);
                if bytes.len() != *length as usize || **element != Type::int(8) {
                    return self.invalid(format!("the string is not of type {ty}"));
                }
                self.count_cells(bytes.len())?;
                Ok(Source::Constant(bytes.iter().map(|&byte| Cell::exact(byte.into())).collect()))
            }
            (Kind::Word, Type::Vector(length, element)) if token.is("splat") => {
                self.take();
                self.expect("(")?;
                let member = self.member(&Type::from(*element))?;
                self.expect(")")?;
                self.count_cells(ty.leaf_count())?;
                Ok(gather(vec![member; *length as usize]))
            }
            (Kind::Word, Type::Scalar(scalar)) if is_literal(token.text) => {
                let Some(cells) = literal(token.text, *scalar) else {
                    return self.expected(&format!("a value of type {ty}"));
                };
                self.take();
                self.count_cells(cells.len())?;
                Ok(Source::Constant(cells.into()))
            }
            (Kind::Word, _) if !is_literal(token.text) => self.expression(ty),
            (Kind::Punctuation, Type::Vector(..) | Type::Array(..) | Type::Struct(_)) => {
                self.members(ty)
            }
            _ => self.expected(&format!("a value of type {ty}")),
        }
    }

    fn member(&mut self, ty: &Type) -> Result<Operand> {
        let member = self.typed_constant()?;
        if member.ty == *ty {
            Ok(member)
        } else {
            self.invalid(format!("expected an element of type {ty}"))
        }
    }

    fn members(&mut self, ty: &Type) -> Result<Source> {
        let element = ty.element().map_or(Type::Void, Type::from);
        let (open, close, types, repeats): (&[&str], &[&str], &[Type], u32) = match ty {
            Type::Struct(body) if body.is_packed => (&["<", "{"], &["}", ">"], &body.fields, 1),
            Type::Struct(body) => (&["{"], &["}"], &body.fields, 1),
            Type::Array(length, each) => (&["["], &["]"], std::slice::from_ref(each), *length),
            _ => (&["<"], &[">"], std::slice::from_ref(&element), ty.length() as u32),
        };
        open.iter().try_for_each(|bracket| self.expect(bracket))?;
        let mut members = Vec::new();
        for ty in (0..repeats).flat_map(|_| types) {
            if !members.is_empty() {
                self.expect(",")?;
            }
            members.push(self.member(ty)?);
        }
        close.iter().try_for_each(|bracket| self.expect(bracket))?;
        Ok(gather(members))
    }

    fn expression(&mut self, ty: &Type) -> Result<Source> {
        let has_operands = (1..4).any(|ahead| self.ahead(ahead).is("("));
        if !has_operands && !["dso_local_equivalent", "no_cfi"].contains(&self.peek().text) {
            return self.expected(&format!("a value of type {ty}"));
        }
        let keyword = self.take().text;
        let flags = self.flags();
        let binary =
            Math::named(keyword).filter(|m| m.shape() == Shape::Int(2) && !m.is_intrinsic());
        let is_known = cast(keyword).is_some() || binary.is_some() || keyword == "getelementptr";
        if !is_known || !self.accept("(") {
            return self.beyond(format!("the constant `{keyword:.40}`"));
        }
        let mut expression = if let Some(op) = cast(keyword) {
            let from = self.typed_constant()?;
            self.expect("to")?;
            let to = self.ty()?;
            self.expect(")")?;
            // Only typed pointers need it, and the printer makes it anew for them.
            if op == Op::Bitcast && from.ty == to && to == *ty {
                return Ok(from.source);
            }
            Instruction::new(op, to, vec![from])
        } else if let Some(math) = binary {
            Instruction::new(Op::Math(math), ty.clone(), self.list(")", Self::typed_constant)?)
        } else {
            let base = self.ty()?;
            self.expect(",")?;
            let operands = self.list(")", Self::typed_constant)?;
            Instruction::new(Op::GetElementPtr(base), address_type(&operands), operands)
        };
        expression.flags = flags;
        if expression.ty != *ty || !expression.types_fit(&Type::Void) {
            return self.invalid("the types do not fit the constant expression".into());
        }
        Ok(Source::Expression(Arc::new(expression)))
    }
}

/// Whether a word is a value by itself, and no keyword of an expression.
pub(super) fn is_literal(word: &str) -> bool {
    !word.starts_with(char::is_alphabetic)
        || ["true", "false", "null"].contains(&word)
        || word[1..].starts_with("0x")
}

fn gather(members: Vec<Operand>) -> Source {
    match members.iter().all(|member| member.cells().is_some()) {
        true => {
            Source::Constant(members.iter().filter_map(Operand::cells).flatten().copied().collect())
        }
        false => Source::Members(members),
    }
}

fn literal(text: &str, scalar: Scalar) -> Option<Vec<Cell>> {
    match scalar {
        Scalar::Pointer { .. } => {
            (text == "null").then(|| vec![Cell::exact(0); scalar.leaf_count()])
        }
        Scalar::Int(1) if text == "true" || text == "false" => {
            Some(vec![Cell::exact((text == "true").into())])
        }
        _ if scalar.is_float() => Some(vec![Cell::exact(float_literal(text, scalar)?)]),
        _ if text.len() > limits::INTEGER_BITS as usize => None,
        _ => {
            let hex = |digits: &str| BigUint::parse_bytes(digits.as_bytes(), 16);
            let value = match text.split_once("0x") {
                Some(("u", digits)) => hex(digits)?.into(),
                // The highest bit that is set is the sign.
                Some(("s", digits)) => {
                    hex(digits).map(|bits| wide::signed(&bits, bits.bits().max(1) as u32))?
                }
                _ => text.parse::<BigInt>().ok()?,
            };
            Some(wide::split(&value, scalar.bits()))
        }
    }
}

fn float_literal(text: &str, scalar: Scalar) -> Option<u64> {
    let hex = |prefix| u64::from_str_radix(text.strip_prefix(prefix)?, 16).ok();
    match (scalar, hex("0xH"), hex("0xR")) {
        (Scalar::Half, Some(bits), _) | (Scalar::BFloat, _, Some(bits)) => {
            return (bits <= 0xffff).then_some(bits);
        }
        _ => {}
    }
    let decimal = if text.contains('.') { text.parse::<f64>().ok() } else { None };
    let double = hex("0x").or(decimal.map(f64::to_bits))?;
    let value = f64::from_bits(double);
    if value.is_nan() {
        let payload = (double & ((1 << 52) - 1)) >> (53 - scalar.precision());
        return Some(((double >> 63) * scalar.sign_bit()) | scalar.infinity() | payload);
    }
    Some(scalar.round(value)).filter(|&bits| scalar.to_f64(bits) == value)
}
