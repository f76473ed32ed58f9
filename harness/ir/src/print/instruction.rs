//! Writes instructions.

use super::constant::indexed_type;
use super::{Printer, address_space, commas, quoted, spaced, symbol, trailing};
use crate::{Attributes, CallSite, Flags, Instruction, Op, Operand, Scalar, Shape, Type};

impl Printer<'_> {
    pub(super) fn instruction(&mut self, instruction: &Instruction, index: usize) -> String {
        let Instruction { op, flags, ty, operands, blocks, .. } = instruction;
        let name = op.name();
        if op.is_call() || name.starts_with("llvm.") {
            return self.call(instruction);
        }
        let is_plain_access = matches!(op, Op::Load { .. } | Op::Store { .. });
        let ordering = match instruction.ordering() {
            "" => String::new(),
            words => format!(" {words}"),
        };
        let atomic = if is_plain_access && !ordering.is_empty() { " atomic" } else { "" };
        let name = format!("{name}{atomic}{}", flags.keywords());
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
            (Op::Math(_) | Op::Bitcast | Op::AddrSpaceCast | Op::PtrToInt | Op::IntToPtr, [a]) => {
                format!("{} to {}", self.typed(a), self.ty(ty))
            }
            (Op::ExtractValue(path) | Op::InsertValue(path), _) => {
                format!("{}, {}", self.list(operands), commas(path.iter().map(u32::to_string)))
            }
            (Op::Alloca { ty: held, align }, _) => {
                let mut parts = vec![self.ty(held)];
                parts.extend(operands.iter().map(|count| self.typed(count)));
                parts.extend((*align != 0).then(|| format!("align {align}")));
                let space = address_space(ty.element().and_then(Scalar::space).unwrap_or(0));
                parts.extend((!space.is_empty()).then(|| space.trim_start().into()));
                return self.as_plain_pointer(format!("alloca {}", commas(parts)), held, ty, index);
            }
            (Op::Load { align }, [address]) => {
                format!("{}, {}{ordering}, align {align}", self.ty(ty), self.address(address, ty))
            }
            (Op::Store { align }, [value, address]) => {
                let address = self.address(address, &value.ty);
                format!("{}, {address}{ordering}, align {align}", self.typed(value))
            }
            (Op::AtomicRmw { align, .. } | Op::CmpXchg { align }, [address, values @ ..]) => {
                let update = if let Op::AtomicRmw { update, .. } = op { update.name() } else { "" };
                let (address, values) = (self.address(address, &values[0].ty), self.list(values));
                format!("{}{address}, {values}{ordering}, align {align}", spaced(update))
            }
            (Op::GetElementPtr(base), [address, indices @ ..]) => {
                let mut parts = vec![self.ty(base), self.address(address, base)];
                parts.extend(indices.iter().map(|index| self.typed(index)));
                let text = format!("{name} {}", commas(parts));
                return self.as_plain_pointer(text, &indexed_type(base, indices), ty, index);
            }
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
            (Op::Unreachable | Op::Fence, _) => return name + &ordering,
            _ => self.list(operands),
        };
        format!("{name} {rest}")
    }

    /// The name of `address` as one of the type `pointer`, which only typed pointers tell apart.
    fn cast(&mut self, address: &Operand, pointer: &str) -> String {
        if !self.is_typed {
            return self.bare(address);
        }
        self.cast_count += 1;
        let (name, from) = (format!("%p{}", self.cast_count), self.typed(address));
        self.line(format_args!("  {name} = bitcast {from} to {pointer}"));
        name
    }

    fn address(&mut self, address: &Operand, held: &Type) -> String {
        let pointer = self.pointer_to(held, &address.ty);
        format!("{pointer} {}", self.cast(address, &pointer))
    }

    /// `text` gives a pointer to `held`, which typed pointers need cast back to `i8*`.
    fn as_plain_pointer(&mut self, text: String, held: &Type, ty: &Type, index: usize) -> String {
        if !self.is_typed {
            return text;
        }
        self.line(format_args!("  %t{index} = {text}"));
        format!("bitcast {} %t{index} to {}", self.pointer_to(held, ty), self.ty(ty))
    }

    fn call(&mut self, call: &Instruction) -> String {
        let implied = match (&call.op, call.call_site()) {
            (Op::Call(name), None) => self.function_named(name).map(CallSite::of),
            _ => None,
        };
        let implied = implied.unwrap_or_default();
        let site = call.call_site().unwrap_or(&implied);
        let immediate = match call.op {
            Op::IsClass(mask) => Some(Operand::splat(Type::int(32), mask.into())),
            _ if call.op.allowed_flags() == Flags::EDGE_IS_POISON => {
                Some(Operand::splat(Type::BOOL, call.flags.has(Flags::EDGE_IS_POISON).into()))
            }
            _ => None,
        };
        let count = call.operands.len() - usize::from(call.op == Op::CallIndirect);
        let (mut types, mut arguments, none) = (Vec::new(), Vec::new(), Attributes::default());
        for (at, value) in call.operands[..count].iter().chain(&immediate).enumerate() {
            let attributes = site.arguments.get(at).unwrap_or(&none);
            let ty = self.passed_type(&value.ty, attributes);
            let name = match attributes.pointee() {
                _ if attributes.is_metadata => self.typed(value),
                Some(_) => self.cast(value, &ty),
                None => self.bare(value),
            };
            arguments.push(format!("{ty} {}{name}", self.attributes(attributes)));
            types.push(ty);
        }
        if let Some(count) = site.fixed_count {
            types.truncate(count);
            types.push("...".into());
        }
        let (result, types) = (self.ty(&call.ty), commas(types));
        let callee = self.callee(call, &result, &types);
        format!(
            "{}call{} {}{}{result} {}{callee}({}){}",
            spaced(&site.marker),
            call.flags.keywords(),
            spaced(&site.convention),
            self.attributes(&site.result),
            site.fixed_count.map(|_| format!("({types}) ")).unwrap_or_default(),
            commas(arguments),
            trailing(&site.attributes),
        )
    }

    fn callee(&mut self, call: &Instruction, result: &str, types: &str) -> String {
        let name = match &call.op {
            Op::Call(name) => return symbol(name),
            Op::Asm(asm) => {
                let [template, constraints] = [&asm.template, &asm.constraints].map(|t| quoted(t));
                return format!("asm {}{template}, {constraints}", asm.keywords);
            }
            Op::CallIndirect => {
                let callee = call.operands.last().expect("a verified call");
                let pointer = self.pointer_to_text(&format!("{result} ({types})"), &callee.ty);
                return self.cast(callee, &pointer);
            }
            Op::Intrinsic(name) => name.to_string(),
            _ => mangled_name(call),
        };
        // A name can be declared only once. LLVM puts an overloaded one right when it reads it.
        let mut unique = name.clone();
        for number in 1.. {
            let declaration = format!("declare {result} {}({types})\n", symbol(&unique));
            if *self.intrinsics.entry(unique.clone()).or_insert_with(|| declaration.clone())
                == declaration
            {
                break;
            }
            unique = format!("{name}.i{number}");
        }
        symbol(&unique)
    }
}

fn mangled_name(Instruction { op, ty, operands, .. }: &Instruction) -> String {
    let first = operands.first().map_or(ty, |operand| &operand.ty);
    let overloads = match op {
        Op::Math(math) if math.shape() == Shape::Scale => vec![ty, &operands[1].ty],
        Op::Math(math) if matches!(math.shape(), Shape::Order | Shape::FloatToInt) => {
            vec![ty, first]
        }
        _ => vec![first],
    };
    overloads.iter().fold(op.name().into_owned(), |name, ty| format!("{name}.{}", ty.suffix()))
}
