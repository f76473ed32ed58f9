//! Spells IR as machine IR, as a selector leaves it for `si-fix-sgpr-copies`.
//!
//! Vector registers flow into scalar instructions, but only with values that all lanes share: the
//! pass may read just the first lane.

use wavediff_ir::{Function, Instruction, IntPredicate, Math, Op, Operand, Type};

use super::spelling::{SCALAR_ARGUMENTS, Spelling};
use crate::mir::machine::{self, Machine};

const EXEC: &str = "implicit $exec";
const SETS_SCC: &str = "implicit-def dead $scc";
const SETS_EXEC: &str = "implicit-def dead $exec, implicit-def dead $scc, implicit $exec";

#[derive(Clone)]
struct Value {
    /// A virtual register, or one half of one.
    name: String,
    /// 1 for a mask of lanes.
    bits: u32,
    is_vector: bool,
    is_uniform: bool,
}

struct Writer<'a> {
    function: &'a Function,
    spelling: &'a Spelling,
    style: u32,
    lines: Vec<String>,
    registers: usize,
    /// One for each value of the IR so far.
    values: Vec<Option<Value>>,
    block: usize,
    /// The mask that `SI_IF` saved, and the block that restores it.
    open_branch: Option<(String, usize)>,
    /// For each phi of the next join, its operands so far.
    incoming: Vec<String>,
}

/// Nothing if the function has more than the generator draws. The choices that follow from `style`
/// stay the same while the function shrinks.
pub fn write(function: &Function, style: u32, spelling: &Spelling) -> Option<Machine> {
    let mut writer = Writer {
        function,
        spelling,
        style,
        lines: Vec::new(),
        registers: 0,
        values: Vec::new(),
        block: 0,
        open_branch: None,
        incoming: Vec::new(),
    };
    writer.arguments()?;
    for (at, instruction) in function.body.iter().enumerate() {
        let value = writer.instruction(at, instruction)?;
        writer.values.push(value);
    }
    let body = if writer.chooses("killed") { with_kills(&writer.lines) } else { writer.lines };
    Some(Machine { convention: "amdgpu_cs".into(), header: spelling.sample.header.clone(), body })
}

/// Marks each register that is read just once, in the block that defines it.
fn with_kills(lines: &[String]) -> Vec<String> {
    let all: Vec<_> = lines.iter().flat_map(|line| machine::registers(line)).collect();
    let mut local = Vec::new();
    let mark = |line: &String| {
        let (results, rest) = line.split_at(line.len() - machine::sides(line).1.len());
        if line.starts_with("bb.") {
            local.clear();
        }
        let rest = machine::map_registers(rest, |register| {
            let is_last = all.iter().filter(|each| **each == register).count() == 2;
            let flag =
                if is_last && local.iter().any(|each| each == register) { "killed " } else { "" };
            format!("{flag}{register}")
        });
        local.extend(machine::registers(results).map(String::from));
        format!("{results}{rest}")
    };
    lines.iter().map(mark).collect()
}

fn width(ty: &Type) -> Option<u32> {
    [1, 32, 64].into_iter().find(|&bits| *ty == Type::int(bits))
}

impl Writer<'_> {
    fn chooses(&self, what: impl std::hash::Hash) -> bool {
        fastrand::Rng::with_seed(wavediff_core::quick_hash((self.style, what))).bool()
    }

    fn class(&self, bits: u32, is_vector: bool) -> &str {
        match (bits, is_vector) {
            (1, _) if self.spelling.lanes == 32 => "sreg_32_xm0_xexec",
            (1, _) => "sreg_64_xexec",
            (32, true) => "vgpr_32",
            (32, false) => "sreg_32",
            (64, true) => self.spelling.vector_pair(),
            (64, false) => "sreg_64",
            _ => "sgpr_128",
        }
    }

    fn fresh(&mut self) -> String {
        self.registers += 1;
        format!("%{}", self.registers - 1)
    }

    /// The caller knows better whether a vector is uniform.
    fn emit(&mut self, bits: u32, is_vector: bool, text: String) -> Value {
        let name = self.fresh();
        self.lines.push(format!("{name}:{} = {text}", self.class(bits, is_vector)));
        Value { name, bits, is_vector, is_uniform: true }
    }

    /// Gives the sum and the carry.
    fn emit_with_carry(&mut self, text: String) -> (Value, String) {
        let (name, carry) = (self.fresh(), self.fresh());
        self.lines.push(format!("{name}:vgpr_32, {carry}:{} = {text}", self.class(1, false)));
        (Value { name, bits: 32, is_vector: true, is_uniform: true }, carry)
    }

    fn join(&mut self, [low, high]: &[Value; 2], is_vector: bool) -> Value {
        let (low, high) = (&low.name, &high.name);
        self.emit(64, is_vector, format!("REG_SEQUENCE {low}, %subreg.sub0, {high}, %subreg.sub1"))
    }

    fn half(&mut self, value: &Value, at: usize) -> Value {
        let name = format!("{}.sub{at}", value.name);
        match value.bits {
            32 => value.clone(),
            _ if self.chooses(("subregister", value.is_vector)) => {
                Value { name, bits: 32, ..value.clone() }
            }
            _ => self.emit(32, value.is_vector, format!("COPY {name}")),
        }
    }

    /// The name of the value in that kind of register.
    fn moved(&mut self, value: &Value, is_vector: bool) -> String {
        match value.is_vector == is_vector {
            true => value.name.clone(),
            false => self.emit(value.bits, is_vector, format!("COPY {}", value.name)).name,
        }
    }

    /// Only the first operand of a vector instruction may be a scalar register.
    fn sources(&mut self, a: &Value, b: &Value, is_vector: bool) -> [String; 2] {
        let is_kept = is_vector && self.chooses("scalar source");
        [if is_kept { a.name.clone() } else { self.moved(a, is_vector) }, self.moved(b, is_vector)]
    }

    fn constant(&mut self, bits: u32, number: u64) -> Value {
        match bits {
            64 if (-16..=64).contains(&(number as i64)) && self.chooses("S_MOV_B64") => {
                self.emit(64, false, format!("S_MOV_B64 {}", number as i64))
            }
            64 => {
                let halves = [number, number >> 32].map(|half| self.constant(32, half));
                self.join(&halves, false)
            }
            _ if self.chooses(("V_MOV_B32", number as u8)) && self.chooses("V_MOV_B32") => {
                self.emit(32, true, format!("V_MOV_B32_e32 {}, {EXEC}", number as i32))
            }
            _ => self.emit(32, false, format!("S_MOV_B32 {}", number as i32)),
        }
    }

    fn operand(&mut self, operand: &Operand) -> Option<Value> {
        match operand.value() {
            Some(value) => self.values.get(value)?.clone(),
            None => {
                Some(self.constant(width(&operand.ty).filter(|&bits| bits > 1)?, operand.known()?))
            }
        }
    }

    fn arguments(&mut self) -> Option<()> {
        self.lines.extend(["bb.0:".into(), String::new()]);
        let (mut live, mut next) = (Vec::new(), [0, 0]);
        for parameter in &self.function.parameters {
            let is_uniform = parameter.attributes.is_inreg;
            let is_buffer =
                is_uniform && parameter.ty == wavediff_ir::Target::Amdgpu.pointer(1).into();
            let bits =
                if is_buffer { 64 } else { width(&parameter.ty).filter(|&bits| bits > 1)? };
            let mut word = |writer: &mut Self| {
                let (file, next) =
                    (if is_uniform { 's' } else { 'v' }, &mut next[usize::from(is_uniform)]);
                live.push(format!("${file}gpr{next}"));
                *next += 1;
                writer.emit(32, !is_uniform, format!("COPY {}", live[live.len() - 1]))
            };
            let mut value = word(self);
            if bits == 64 {
                let halves = [value, word(self)];
                value = self.join(&halves, !is_uniform);
            }
            if is_uniform && !is_buffer && self.chooses(("argument", bits)) {
                value = self.emit(bits, true, format!("COPY {}", value.name));
            }
            self.values.push(Some(Value { is_uniform, ..value }));
        }
        self.lines[1] = format!("liveins: {}", live.join(", "));
        (!live.is_empty() && next[1] <= SCALAR_ARGUMENTS).then_some(())
    }

    /// The outer nothing says that it cannot be written, and the inner that it has no result.
    fn instruction(&mut self, at: usize, instruction: &Instruction) -> Option<Option<Value>> {
        let Instruction { op, ty, operands, blocks, .. } = instruction;
        match op {
            Op::Phi => return self.phi(at, ty).map(Some),
            Op::GetElementPtr(_) => return Some(None),
            Op::Store { .. } => return self.store(operands).map(|()| None),
            Op::Branch => return self.branch(at, operands.first(), blocks).map(|()| None),
            _ => {}
        }
        let values: Vec<_> =
            operands.iter().map(|each| self.operand(each)).collect::<Option<_>>()?;
        let is_uniform = values.iter().all(|value| value.is_uniform);
        // Most of what is uniform goes to the scalar unit.
        let key = (op.name(), ty);
        let is_vector = !is_uniform || self.chooses(&key) && self.chooses((&key, "vector"));
        let value = match (op, &values[..]) {
            (Op::Return, [result]) => return self.finish(result).map(|()| None),
            (Op::Bitcast, [value]) if value.bits > 1 => value.clone(),
            (Op::ICmp(predicate), [a, b]) if width(&operands[0].ty)? > 1 => {
                let ([a, b], bits) = (self.sources(a, b, true), a.bits);
                self.emit(
                    1,
                    false,
                    format!("V_CMP_{}{bits}_e64 {a}, {b}, {EXEC}", relation(*predicate)),
                )
            }
            (Op::Select, [mask, a, b]) if width(ty)? > 1 => {
                self.select(&operands[0], mask, [a, b], is_vector)?
            }
            (Op::Math(Math::Trunc), [value]) if width(ty)? == 32 => self.half(value, 0),
            (Op::Math(cast @ (Math::ZExt | Math::SExt)), [value])
                if width(&operands[0].ty)? == 32 =>
            {
                width(ty)?;
                let mut high = self.constant(32, if *cast == Math::ZExt { 0 } else { 31 });
                if *cast == Math::SExt {
                    high = self.word(Math::AShr, value, &high, is_vector)?;
                }
                self.join(&[value.clone(), high], is_vector)
            }
            (Op::Math(math), [a, b]) => match width(ty)? {
                1 => {
                    let (name, lanes) = (logic(*math)?, self.spelling.lanes);
                    self.emit(
                        1,
                        false,
                        format!("S_{name}_B{lanes} {}, {}, {SETS_SCC}", a.name, b.name),
                    )
                }
                32 => self.word(*math, a, b, is_vector)?,
                _ => self.pair(*math, a, b, is_vector)?,
            },
            _ => return None,
        };
        Some(Some(Value { is_uniform, ..value }))
    }

    fn word(&mut self, math: Math, a: &Value, b: &Value, is_vector: bool) -> Option<Value> {
        let is_reversed = is_vector && shift(math).is_some();
        let (a, b) = if is_reversed { (b, a) } else { (a, b) };
        let [a, b] = self.sources(a, b, is_vector);
        let text = match (math, is_vector) {
            (Math::Mul, false) => format!("S_MUL_I32 {a}, {b}"),
            (Math::Mul, true) => self.spelling.like(&["V_MUL_LO_U32"], &[&a, &b])?,
            (Math::Add | Math::Sub, _) => {
                let name = if math == Math::Add { "ADD" } else { "SUB" };
                match self.spelling.like(&["V_ADD_U32"], &[&a, &b]) {
                    _ if !is_vector => format!("S_{name}_I32 {a}, {b}, {SETS_SCC}"),
                    Some(sum) => sum.replace("ADD", name),
                    None => {
                        let text = format!("V_{name}_CO_U32_e64 {a}, {b}, 0, {EXEC}");
                        return Some(self.emit_with_carry(text).0);
                    }
                }
            }
            _ => {
                let (name, ty) = shift(math).or(logic(math).map(|name| (name, 'B')))?;
                let reversed = if is_reversed { "REV" } else { "" };
                match is_vector {
                    true => format!("V_{name}{reversed}_{ty}32_e64 {a}, {b}, {EXEC}"),
                    false => format!("S_{name}_{ty}32 {a}, {b}, {SETS_SCC}"),
                }
            }
        };
        Some(self.emit(32, is_vector, text))
    }

    fn pair(&mut self, math: Math, a: &Value, b: &Value, is_vector: bool) -> Option<Value> {
        if let Some((name, ty)) = shift(math) {
            let amount = self.half(b, 0);
            let [a, b] = [a, &amount].map(|value| self.moved(value, is_vector));
            let parts = [&format!("V_{name}")[..], &format!("_{ty}64")];
            let text = match is_vector {
                false => format!("S_{name}_{ty}64 {a}, {b}, {SETS_SCC}"),
                true if self.spelling.find(&parts)?.contains("REV") => {
                    self.spelling.like(&parts, &[&b, &a])?
                }
                true => self.spelling.like(&parts, &[&a, &b])?,
            };
            return Some(self.emit(64, is_vector, text));
        } else if let Some(name) = logic(math).filter(|_| !is_vector) {
            let [a, b] = self.sources(a, b, false);
            return Some(self.emit(64, false, format!("S_{name}_B64 {a}, {b}, {SETS_SCC}")));
        }
        let [a0, b0, a1, b1] = [(a, 0), (b, 0), (a, 1), (b, 1)].map(|(v, at)| self.half(v, at));
        let (first, second) = match math {
            Math::Add => ("ADD", "ADDC"),
            Math::Sub => ("SUB", "SUBB"),
            _ => {
                logic(math)?;
                let halves = [self.word(math, &a0, &b0, true)?, self.word(math, &a1, &b1, true)?];
                return Some(self.join(&halves, true));
            }
        };
        let [a0, b0, a1, b1] = [a0, b0, a1, b1].map(|half| self.moved(&half, is_vector));
        let halves = if is_vector {
            let (low, carry) =
                self.emit_with_carry(format!("V_{first}_CO_U32_e64 {a0}, {b0}, 0, {EXEC}"));
            [
                low,
                self.emit_with_carry(format!("V_{second}_U32_e64 {a1}, {b1}, {carry}, 0, {EXEC}"))
                    .0,
            ]
        } else {
            let low = format!("S_{first}_U32 {a0}, {b0}, implicit-def $scc");
            let high = format!("S_{second}_U32 {a1}, {b1}, {SETS_SCC}, implicit $scc");
            [low, high].map(|text| self.emit(32, false, text))
        };
        Some(self.join(&halves, is_vector))
    }

    /// The instruction that defines an operand.
    fn definition(&self, operand: &Operand) -> Option<&Instruction> {
        self.function.body.get(operand.value()?.checked_sub(self.function.parameters.len())?)
    }

    fn select(
        &mut self,
        condition: &Operand,
        mask: &Value,
        [a, b]: [&Value; 2],
        is_vector: bool,
    ) -> Option<Value> {
        if let Some(Instruction { op: Op::ICmp(predicate), operands, .. }) =
            self.definition(condition).cloned().filter(|_| !is_vector)
            && operands[0].ty == Type::int(32)
        {
            let (left, right) = (self.operand(&operands[0])?, self.operand(&operands[1])?);
            let ([left, right], bits) = (self.sources(&left, &right, false), a.bits);
            let ([a, b], name) =
                (self.sources(a, b, false), relation(predicate).replace("NE", "LG"));
            self.lines.push(format!("S_CMP_{name}32 {left}, {right}, implicit-def $scc"));
            return Some(self.emit(
                bits,
                false,
                format!("S_CSELECT_B{bits} {a}, {b}, implicit $scc"),
            ));
        }
        let mut choose = |at: usize| {
            let [a, b] =
                [a, b].map(|value| self.half(value, at)).map(|half| self.moved(&half, true));
            self.emit(32, true, format!("V_CNDMASK_B32_e64 0, {b}, 0, {a}, {}, {EXEC}", mask.name))
        };
        let low = choose(0);
        if a.bits == 32 {
            return Some(low);
        }
        let halves = [low, choose(1)];
        Some(self.join(&halves, true))
    }

    fn store(&mut self, operands: &[Operand]) -> Option<()> {
        let Instruction { op, operands: parts, .. } = self.definition(&operands[1])?.clone();
        let is_usual = op == Op::GetElementPtr(Type::int(8)) && operands[0].ty == Type::int(32);
        let [base, offset] = parts.as_slice() else { return None };
        if !is_usual || offset.ty != Type::int(64) {
            return None;
        }
        let (value, base, offset) =
            (self.operand(&operands[0])?, self.operand(base)?, self.operand(offset)?);
        let rest = [u32::MAX, self.spelling.buffer_format]
            .map(|word| self.emit(32, false, format!("S_MOV_B32 {}", word as i32)));
        let (base, rest) = (base.name, self.join(&rest, false).name);
        let text = format!("REG_SEQUENCE {base}, %subreg.sub0_sub1, {rest}, %subreg.sub2_sub3");
        let descriptor = self.emit(128, false, text).name;
        let is_wide = self.spelling.find(&["BUFFER_STORE", "ADDR64"]).is_some();
        let offset = if is_wide { offset } else { self.half(&offset, 0) };
        let [value, offset] = [value, offset].map(|each| self.moved(&each, true));
        let zero = self.emit(32, false, "S_MOV_B32 0".into()).name;
        let parts = ["BUFFER_STORE", if is_wide { "ADDR64" } else { "OFFEN" }];
        self.lines.push(self.spelling.like(&parts, &[&value, &offset, &descriptor, &zero])?);
        Some(())
    }

    /// Around one block that some lanes skip, or out of it.
    fn branch(&mut self, at: usize, condition: Option<&Operand>, targets: &[usize]) -> Option<()> {
        let (block, function) = (self.block, self.function);
        let join = match (condition, &self.open_branch) {
            (Some(_), None) if targets == [block + 1, block + 2] => block + 2,
            (None, Some((_, join))) if targets == [*join] => *join,
            _ => return None,
        };
        let blocks = function.body[at + 1..].split_inclusive(|each| each.op.is_terminator());
        let phis =
            blocks.into_iter().nth(join - block - 1)?.iter().filter(|each| each.op == Op::Phi);
        for (number, phi) in phis.enumerate() {
            let value =
                self.operand(&phi.operands[phi.blocks.iter().position(|&b| b == block)?])?;
            let name = self.emit(value.bits, true, format!("COPY {}", value.name)).name;
            match self.incoming.get_mut(number) {
                Some(operands) => *operands += &format!(", {name}, %bb.{block}"),
                None => self.incoming.push(format!("{name}, %bb.{block}")),
            }
        }
        self.block += 1;
        if let Some(condition) = condition {
            let mask = self.operand(condition)?.name;
            let text = format!("SI_IF {mask}, %bb.{join}, {SETS_EXEC}");
            self.open_branch =
                Some((self.emit(self.spelling.lanes as u32, false, text).name, join));
        }
        self.lines.extend([format!("S_BRANCH %bb.{}", self.block), format!("bb.{}:", self.block)]);
        if condition.is_none() && self.incoming.is_empty() {
            self.end_branch()?;
        }
        Some(())
    }

    fn end_branch(&mut self) -> Option<()> {
        self.lines.push(format!("SI_END_CF {}, {SETS_EXEC}", self.open_branch.take()?.0));
        Some(())
    }

    fn phi(&mut self, at: usize, ty: &Type) -> Option<Value> {
        let operands = (!self.incoming.is_empty()).then(|| self.incoming.remove(0))?;
        let value = self.emit(width(ty).filter(|&bits| bits > 1)?, true, format!("PHI {operands}"));
        if self.function.body[at + 1].op != Op::Phi {
            self.end_branch()?;
        }
        Some(Value { is_uniform: false, ..value })
    }

    fn finish(&mut self, result: &Value) -> Option<()> {
        let words = result.bits as usize / 32;
        let halves: Vec<_> = (0..words).map(|at| self.half(result, at)).collect();
        let copies =
            halves.iter().enumerate().map(|(at, half)| format!("$vgpr{at} = COPY {}", half.name));
        self.lines.extend(copies);
        let names = ["$vgpr0", "$vgpr1"][..words].join(", ");
        self.lines.push(format!("SI_RETURN_TO_EPILOG {names}"));
        (words > 0 && self.open_branch.is_none()).then_some(())
    }
}

fn logic(math: Math) -> Option<&'static str> {
    let names = [(Math::And, "AND"), (Math::Or, "OR"), (Math::Xor, "XOR")];
    names.into_iter().find(|each| each.0 == math).map(|each| each.1)
}

/// With the letter of its type.
fn shift(math: Math) -> Option<(&'static str, char)> {
    let names = [(Math::Shl, "LSHL", 'B'), (Math::LShr, "LSHR", 'B'), (Math::AShr, "ASHR", 'I')];
    names.into_iter().find(|each| each.0 == math).map(|each| (each.1, each.2))
}

/// Such as `LT_U`.
fn relation(predicate: IntPredicate) -> String {
    let name = predicate.name().to_uppercase();
    match name.split_at(name.len() - 2) {
        ("S", order) => format!("{order}_I"),
        (_, order) => format!("{order}_U"),
    }
}
