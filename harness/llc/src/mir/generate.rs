//! Draws chains of integer operations, of the two kinds that the general IR generator has too few
//! of for these passes.

use arbitrary::{Result, Unstructured};
use wavediff_ir::{
    Function, IntPredicate, Math, Module, Op, Operand, Parameter, Sampler, Scalar, Type,
};

use super::machine;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Family {
    /// What we can write as machine IR: 32 and 64 bits, mostly uniform, with branches and stores.
    Wide,
    /// Work on parts of registers: 8 to 32 bits, with many shifts by bytes, masks and extensions.
    Narrow,
}

#[derive(Clone, Copy)]
enum Step {
    Math(Math),
    Select,
    Branch,
    Store,
}

/// Each with its weight in either family, and a part of the opcodes that it becomes.
const STEPS: [([usize; 2], &str, Step); 14] = [
    ([4, 3], "_ADD", Step::Math(Math::Add)),
    ([2, 2], "_SUB", Step::Math(Math::Sub)),
    ([1, 2], "_MUL", Step::Math(Math::Mul)),
    ([3, 3], "_AND", Step::Math(Math::And)),
    ([2, 3], "_OR", Step::Math(Math::Or)),
    ([1, 2], "_XOR", Step::Math(Math::Xor)),
    ([0, 1], "_MIN", Step::Math(Math::UMin)),
    ([0, 1], "_MAX", Step::Math(Math::SMax)),
    ([2, 4], "_LSHL", Step::Math(Math::Shl)),
    ([2, 4], "_LSHR", Step::Math(Math::LShr)),
    ([2, 4], "_ASHR", Step::Math(Math::AShr)),
    ([3, 2], "_CMP", Step::Select),
    ([2, 0], "SI_IF", Step::Branch),
    ([1, 0], "BUFFER_STORE", Step::Store),
];

#[derive(Clone)]
pub struct Generator {
    family: Family,
    /// Each as often as its weight says.
    steps: Vec<Step>,
}

impl Family {
    fn widths(self) -> &'static [u32] {
        if self == Family::Wide { &[32, 64] } else { &[8, 16, 16, 32, 32] }
    }
}

struct Builder<'a, 'data> {
    u: &'a mut Unstructured<'data>,
    generator: &'a Generator,
    function: Function,
    /// The integers that the current block may use, the newest last.
    values: Vec<Operand>,
    buffer: Operand,
    block: usize,
}

impl Generator {
    /// What the fragments of a mined corpus have is three times as likely.
    pub fn new(family: Family, fragments: &[String]) -> Generator {
        let opcodes: Vec<_> = fragments.iter().filter_map(|line| machine::opcode(line)).collect();
        let steps = STEPS.iter().flat_map(|&(weight, part, step)| {
            let factor = if opcodes.iter().any(|opcode| opcode.contains(part)) { 3 } else { 1 };
            std::iter::repeat_n(step, weight[family as usize] * factor)
        });
        Generator { family, steps: steps.collect() }
    }

    pub fn draw(&self, u: &mut Unstructured) -> Result<Function> {
        let parameter = |ty: Type, is_uniform| {
            let mut parameter = Parameter::from(ty);
            parameter.attributes.is_inreg = is_uniform;
            parameter
        };
        let mut parameters = vec![parameter(wavediff_ir::Target::Amdgpu.pointer(1).into(), true)];
        for _ in 0..u.int_in_range(2..=4)? {
            let is_uniform = u.ratio(if self.family == Family::Wide { 5 } else { 1 }, 8)?;
            parameters.push(parameter(Type::int(*u.choose(self.family.widths())?), is_uniform));
        }
        let mut function = Function::new("f", parameters, Type::Void);
        if self.family == Family::Wide {
            function.convention = "amdgpu_cs".into();
        }
        let values = (1..function.parameters.len()).map(|at| function.value(at)).collect();
        let buffer = function.value(0);
        let mut builder = Builder { u, generator: self, function, values, buffer, block: 0 };
        for _ in 0..builder.u.int_in_range(2..=7)? {
            builder.step(true)?;
        }
        let Builder { mut function, mut values, .. } = builder;
        let result = values.pop().expect("there are parameters");
        function.result = result.ty.clone();
        function.push(Op::Return, Type::Void, vec![result]);
        function.tidy();
        function.remove_unused_parameters();
        Ok(function)
    }
}

impl Builder<'_, '_> {
    fn math(&mut self, math: Math, ty: &Type, operands: &[Operand]) -> Operand {
        self.function.push(Op::Math(math), ty.clone(), operands.into())
    }

    fn any_type(&mut self) -> Result<Type> {
        let newest = self.values.last().expect("there are parameters").ty.clone();
        let other = Type::int(*self.u.choose(self.generator.family.widths())?);
        Ok(if self.u.ratio(1, 3)? { newest } else { other })
    }

    /// The newest value or any, cast to the type.
    fn value(&mut self, ty: &Type, is_newest: bool) -> Result<Operand> {
        let first = if is_newest { self.values.len() - 1 } else { 0 };
        let value = self.u.choose(&self.values[first..])?.clone();
        let cast = match value.ty.bits().cmp(&ty.bits()) {
            std::cmp::Ordering::Equal => return Ok(value),
            std::cmp::Ordering::Less => *self.u.choose(&[Math::ZExt, Math::ZExt, Math::SExt])?,
            std::cmp::Ordering::Greater => Math::Trunc,
        };
        Ok(self.math(cast, ty, &[value]))
    }

    fn value_or_constant(&mut self, ty: &Type) -> Result<Operand> {
        if self.u.ratio(3, 5)? {
            return self.value(ty, false);
        }
        let any =
            Sampler::new(&Module::default(), self.u.arbitrary()?).draw(Scalar::Int(ty.bits()));
        Ok(Operand::splat(ty.clone(), *self.u.choose(&[any, any, any, any, 0xff, 0xffff, 0xff00])?))
    }

    fn pair(&mut self, ty: &Type) -> Result<[Operand; 2]> {
        let mut pair = [self.value(ty, true)?, self.value_or_constant(ty)?];
        pair.rotate_left(self.u.int_in_range(0..=2)? / 2);
        Ok(pair)
    }

    fn condition(&mut self) -> Result<Operand> {
        let ty = self.any_type()?;
        let (op, operands) = (Op::ICmp(*self.u.choose(&IntPredicate::ALL)?), self.pair(&ty)?);
        let first = self.function.push(op, Type::BOOL, operands.into());
        if self.u.ratio(3, 4)? {
            return Ok(first);
        }
        let (math, second) =
            (*self.u.choose(&[Math::And, Math::Or, Math::Xor])?, self.condition()?);
        Ok(self.math(math, &Type::BOOL, &[first, second]))
    }

    fn set_blocks(&mut self, blocks: &[usize]) {
        self.function.body.last_mut().expect("one was just added").blocks = blocks.into();
    }

    fn step(&mut self, may_branch: bool) -> Result<()> {
        let ty = self.any_type()?;
        let result = match *self.u.choose(&self.generator.steps)? {
            Step::Math(math @ (Math::Shl | Math::LShr | Math::AShr)) => {
                let top = u64::from(ty.bits() - 1);
                let any = self.u.int_in_range(0..=top)?;
                let bytes = 8 * self.u.int_in_range(1..=(top / 8).max(1))?;
                let amount = match *self.u.choose(&[0, any, bytes, bytes, bytes])? {
                    0 => {
                        let operands = [self.value(&ty, false)?, Operand::splat(ty.clone(), top)];
                        self.math(Math::And, &ty, &operands)
                    }
                    amount => Operand::splat(ty.clone(), amount.min(top)),
                };
                let value = self.value(&ty, true)?;
                self.math(math, &ty, &[value, amount])
            }
            Step::Math(math) => {
                // Parts mostly matter where whole registers use them.
                let is_whole = self.generator.family == Family::Narrow && self.u.ratio(1, 2)?;
                let is_word = is_whole || math == Math::Mul && ty.bits() == 64;
                let ty = if is_word { Type::int(32) } else { ty };
                let operands = self.pair(&ty)?;
                self.math(math, &ty, &operands)
            }
            Step::Branch if may_branch => self.branch(&ty)?,
            Step::Select | Step::Branch => {
                let condition = self.condition()?;
                let [first, second] = self.pair(&ty)?;
                self.function.push(Op::Select, ty, vec![condition, first, second])
            }
            Step::Store => return self.store(),
        };
        self.values.push(result);
        Ok(())
    }

    fn branch(&mut self, ty: &Type) -> Result<Operand> {
        let (condition, otherwise) = (self.condition()?, self.value_or_constant(ty)?);
        let (head, outer) = (self.block, self.values.len());
        self.function.push(Op::Branch, Type::Void, vec![condition]);
        self.set_blocks(&[head + 1, head + 2]);
        for _ in 0..self.u.int_in_range(1..=3)? {
            self.step(false)?;
        }
        let inner = self.value(ty, true)?;
        self.function.push(Op::Branch, Type::Void, Vec::new());
        self.set_blocks(&[head + 2]);
        self.values.truncate(outer);
        self.block += 2;
        let result = self.function.push(Op::Phi, ty.clone(), vec![otherwise, inner]);
        self.set_blocks(&[head, head + 1]);
        Ok(result)
    }

    fn store(&mut self) -> Result<()> {
        let wide = Type::int(64);
        let (value, index) = (self.value(&Type::int(32), true)?, self.value(&wide, false)?);
        let index = self.math(Math::And, &wide, &[index, Operand::splat(wide.clone(), 255)]);
        let offset = self.math(Math::Shl, &wide, &[index, Operand::splat(wide.clone(), 2)]);
        let (op, buffer) = (Op::GetElementPtr(Type::int(8)), self.buffer.clone());
        let address = self.function.push(op, buffer.ty.clone(), vec![buffer, offset]);
        self.function.push(Op::Store { align: 4 }, Type::Void, vec![value, address]);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mined_opcodes_make_their_steps_more_likely() {
        let stores = |fragments: &[String]| {
            Generator::new(Family::Wide, fragments)
                .steps
                .iter()
                .filter(|step| matches!(step, Step::Store))
                .count()
        };
        assert_eq!(stores(&["BUFFER_STORE_DWORD_ADDR64 killed %29".into()]), 3 * stores(&[]));
    }
}
