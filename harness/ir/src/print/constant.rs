//! Writes operands.

use super::{Printer, braces, commas, symbol};
use crate::extract::Symbol;
use crate::{Cell, Instruction, Op, Operand, Scalar, Source, Type, wide};

fn literal(scalar: Scalar, cells: &[Cell]) -> String {
    let Some(bits) = cells[0].known() else { return unknown(cells[0]).into() };
    let value = scalar.to_f64(bits);
    match scalar {
        Scalar::Int(1) => (bits == 1).to_string(),
        Scalar::Int(_) => scalar.signed(bits).to_string(),
        Scalar::Wide { bits, .. } => wide::signed(&wide::join(cells), bits).to_string(),
        Scalar::Pointer { .. } => "null".into(),
        _ if value.abs() < 1e9
            && (value * 256.0).fract() == 0.0
            && value as f32 as f64 == value =>
        {
            format!("{value:?}")
        }
        Scalar::Half => format!("0xH{bits:04X}"),
        Scalar::BFloat => format!("0xR{bits:04X}"),
        // A float is written as a double. Converting a NaN would quiet it.
        Scalar::Float if value.is_nan() => {
            format!("0x{:016X}", (bits >> 31 << 63) | (0x7ff << 52) | ((bits & 0x7f_ffff) << 29))
        }
        _ => format!("0x{:016X}", value.to_bits()),
    }
}

fn unknown(cell: Cell) -> &'static str {
    if cell == Cell::UNDEF { "undef" } else { "poison" }
}

fn bracketed(ty: &Type, members: impl Iterator<Item = String>) -> String {
    match ty {
        Type::Struct(structure) => braces(structure, members),
        Type::Vector(..) => format!("<{}>", commas(members)),
        _ => format!("[{}]", commas(members)),
    }
}

/// The type that the indices of a `getelementptr` lead to.
pub(super) fn indexed_type(base: &Type, indices: &[Operand]) -> Type {
    indices.iter().skip(1).fold(base.clone(), |within, index| {
        let first = index.cells().and_then(<[Cell]>::first);
        within.step(first.map_or(0, |cell| cell.bits as i64)).0
    })
}

impl Printer<'_> {
    pub(super) fn bare(&mut self, operand: &Operand) -> String {
        let ty = &operand.ty;
        match &operand.source {
            Source::Value(value) => match value.checked_sub(self.parameter_count) {
                Some(index) => format!("%v{index}"),
                None => format!("%a{value}"),
            },
            Source::Constant(cells) => self.constant(ty, cells),
            Source::Filled(cell) => self.constant(ty, &[*cell]),
            Source::Symbol(name) => self.address_of(name, ty),
            Source::Expression(expression) => self.expression(expression),
            Source::Members(members) => bracketed(ty, members.iter().map(|m| self.typed(m))),
            Source::Metadata(text) => self.text(text),
        }
    }

    pub(super) fn typed(&mut self, operand: &Operand) -> String {
        format!("{} {}", self.ty(&operand.ty), self.bare(operand))
    }

    pub(super) fn list(&mut self, operands: &[Operand]) -> String {
        commas(operands.iter().map(|operand| self.typed(operand)))
    }

    fn constant(&mut self, ty: &Type, cells: &[Cell]) -> String {
        match ty {
            Type::Scalar(scalar) => literal(*scalar, cells),
            _ if cells.iter().all(|cell| cell.known() == Some(0)) => "zeroinitializer".into(),
            _ if cells[0].is_poison() && cells.iter().all(|cell| *cell == cells[0]) => {
                unknown(cells[0]).into()
            }
            Type::Vector(_, element) => {
                let name = self.ty(&Type::from(*element));
                let elements = cells.chunks(element.leaf_count());
                bracketed(ty, elements.map(|own| format!("{name} {}", literal(*element, own))))
            }
            _ => {
                let mut rest = cells;
                let members = ty.members().map(|(member, _)| {
                    let own;
                    (own, rest) = rest.split_at(member.leaf_count());
                    format!("{} {}", self.ty(member), self.constant(member, own))
                });
                bracketed(ty, members)
            }
        }
    }

    fn address_of(&mut self, name: &str, pointer: &Type) -> String {
        let module = self.module;
        let held = match (self.symbols.get(name), self.function_named(name)) {
            _ if !self.is_typed => return symbol(name),
            (Some(&Symbol::Global(at)), _) => self.ty(&module.globals[at].ty),
            (_, Some(function)) => self.function_type(function),
            _ => return symbol(name),
        };
        let own = self.pointer_to_text(&held, pointer);
        format!("bitcast ({own} {} to {})", symbol(name), self.ty(pointer))
    }

    fn expression(&mut self, expression: &Instruction) -> String {
        let Instruction { op, flags, ty, operands, .. } = expression;
        let name = format!("{}{}", op.name(), flags.keywords());
        match (op, &operands[..]) {
            (Op::GetElementPtr(base), [address, indices @ ..]) => {
                let mut parts = vec![self.ty(base), self.typed(address)];
                if self.is_typed {
                    let pointer = self.pointer_to(base, &address.ty);
                    parts[1] = format!("{pointer} bitcast ({} to {pointer})", parts[1]);
                }
                parts.extend(indices.iter().map(|index| self.typed(index)));
                let text = format!("{name} ({})", commas(parts));
                if !self.is_typed {
                    return text;
                }
                let reached = self.pointer_to(&indexed_type(base, indices), ty);
                format!("bitcast ({reached} {text} to {})", self.ty(ty))
            }
            (_, [only]) => format!("{name} ({} to {})", self.typed(only), self.ty(ty)),
            _ => format!("{name} ({})", self.list(operands)),
        }
    }
}
