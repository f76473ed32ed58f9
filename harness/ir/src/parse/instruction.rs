//! Reads one instruction.

use super::body::Body;
use super::constant::{address_type, cast};
use super::cursor::Result;
use super::token::Kind;
use super::types::starts_type;
use crate::{FloatPredicate, Instruction, IntPredicate, Math, Op, Operand, Scalar, Type, Update};

const ORDERINGS: [&str; 6] = ["unordered", "monotonic", "acquire", "release", "acq_rel", "seq_cst"];

const OTHER_INSTRUCTIONS: [&str; 12] = [
    "invoke",
    "callbr",
    "indirectbr",
    "resume",
    "landingpad",
    "catchswitch",
    "catchpad",
    "catchret",
    "cleanuppad",
    "cleanupret",
    "va_arg",
    "ptrtoaddr",
];

impl Body<'_, '_> {
    pub fn instruction(&mut self) -> Result<Instruction> {
        let first = self.cursor.peek();
        let mut instruction = match first.text {
            _ if first.kind == Kind::Hash => self.debug_record()?,
            _ if first.kind != Kind::Word => return self.cursor.expected("an instruction"),
            "call" | "tail" | "musttail" | "notail" => self.call()?,
            keyword => self.operation(keyword)?,
        };
        while self.cursor.ahead(1).kind == Kind::Metadata && self.cursor.accept(",") {
            let attachment = self.cursor.attachment()?;
            instruction.edit_details(|details| details.metadata.push(attachment));
        }
        Ok(instruction)
    }

    fn operation(&mut self, keyword: &str) -> Result<Instruction> {
        let start = self.cursor.at;
        self.cursor.take();
        self.cursor.accept("atomic");
        let flags = self.cursor.flags();
        let instruction = match keyword {
            "br" | "switch" | "phi" => self.with_blocks(keyword)?,
            "alloca" => self.alloca()?,
            "load" | "store" | "atomicrmw" | "cmpxchg" | "fence" => self.access(keyword)?,
            "getelementptr" => {
                let base = self.cursor.ty()?;
                self.cursor.expect(",")?;
                let operands = self.operands()?;
                Instruction::new(Op::GetElementPtr(base), address_type(&operands), operands)
            }
            "unreachable" => Instruction::new(Op::Unreachable, Type::Void, Vec::new()),
            "ret" => {
                let values = match self.cursor.value_type()? {
                    Type::Void => Vec::new(),
                    ty => vec![self.value(ty)?],
                };
                Instruction::new(Op::Return, Type::Void, values)
            }
            "icmp" | "fcmp" => self.comparison(keyword == "icmp")?,
            "select" | "freeze" | "fneg" | "extractelement" | "insertelement" | "shufflevector"
            | "extractvalue" | "insertvalue" => self.listed(keyword)?,
            _ => match (cast(keyword), Math::named(keyword)) {
                (Some(op), _) => {
                    let operand = self.operand()?;
                    self.cursor.expect("to")?;
                    Instruction::new(op, self.cursor.value_type()?, vec![operand])
                }
                (_, Some(math)) if !math.is_intrinsic() => {
                    let operands = self.pair()?;
                    Instruction::new(Op::Math(math), operands[0].ty.clone(), operands)
                }
                _ if OTHER_INSTRUCTIONS.contains(&keyword) => {
                    return self.cursor.beyond(format!("`{keyword}`"));
                }
                _ => {
                    self.cursor.at = start;
                    return self.cursor.expected("an instruction");
                }
            },
        };
        Ok(Instruction { flags, ..instruction })
    }

    /// Takes a comma that leads to another operand, and not to an option, index or metadata.
    fn has_more(&mut self) -> bool {
        starts_type(self.cursor.ahead(1)) && self.cursor.accept(",")
    }

    fn operands(&mut self) -> Result<Vec<Operand>> {
        let mut operands = vec![self.operand()?];
        while self.has_more() {
            operands.push(self.operand()?);
        }
        Ok(operands)
    }

    fn pair(&mut self) -> Result<Vec<Operand>> {
        let first = self.operand()?;
        self.cursor.expect(",")?;
        let second = self.value(first.ty.clone())?;
        Ok(vec![first, second])
    }

    fn comparison(&mut self, is_integer: bool) -> Result<Instruction> {
        let word = self.cursor.peek().text;
        let op = if is_integer {
            IntPredicate::ALL.into_iter().find(|how| how.name() == word).map(Op::ICmp)
        } else {
            (0..16).map(FloatPredicate).find(|how| how.name() == word).map(Op::FCmp)
        };
        let Some(op) = op else { return self.cursor.expected("a predicate") };
        self.cursor.take();
        let operands = self.pair()?;
        Ok(Instruction::new(op, operands[0].ty.with_element(Scalar::Int(1)), operands))
    }

    /// An instruction whose operands each have a type. A wrong one is left to the verifier.
    fn listed(&mut self, keyword: &str) -> Result<Instruction> {
        let operands = self.operands()?;
        let mut path = Vec::new();
        while self.cursor.ahead(1).kind == Kind::Word && self.cursor.accept(",") {
            path.push(self.cursor.number()?);
        }
        let (first, last) = (operands[0].ty.clone(), &operands[operands.len() - 1].ty);
        let element = first.element().unwrap_or(Scalar::Int(1));
        let (op, ty) = match keyword {
            "select" => (Op::Select, last.clone()),
            "freeze" => (Op::Freeze, first),
            "fneg" => (Op::Math(Math::FNeg), first),
            "extractelement" => (Op::ExtractElement, element.into()),
            "insertelement" => (Op::InsertElement, first),
            "shufflevector" => (Op::Shuffle, last.with_element(element)),
            "insertvalue" => (Op::InsertValue(path), first),
            _ => {
                let member = first.member(&path).map_or(&first, |(member, _)| member).clone();
                (Op::ExtractValue(path), member)
            }
        };
        Ok(Instruction::new(op, ty, operands))
    }

    fn alloca(&mut self) -> Result<Instruction> {
        if self.cursor.peek().is("inalloca") || self.cursor.peek().is("swifterror") {
            return self.cursor.beyond(format!("`alloca {}`", self.cursor.peek().text));
        }
        let ty = self.cursor.ty()?;
        let operands = if self.has_more() { self.operands()? } else { Vec::new() };
        let align = if self.cursor.accept_option("align") { self.cursor.alignment()? } else { 0 };
        let has_space = self.cursor.ahead(1).is("addrspace") && self.cursor.accept(",");
        let space = if has_space { self.cursor.address_space()? } else { 0 };
        let pointer = self.cursor.target.pointer(space).into();
        Ok(Instruction::new(Op::Alloca { ty, align }, pointer, operands))
    }

    fn ordering(&mut self) -> Result<String> {
        let mut words = Vec::new();
        while self.cursor.peek().is("syncscope")
            || ORDERINGS.iter().any(|o| self.cursor.peek().is(o))
        {
            words.push(self.cursor.word_and_group()?);
        }
        Ok(words.join(" "))
    }

    fn access(&mut self, keyword: &str) -> Result<Instruction> {
        let (mut ty, mut update) = (Type::Void, Update::Exchange);
        if keyword == "load" {
            ty = self.cursor.value_type()?;
            self.cursor.expect(",")?;
        } else if keyword == "atomicrmw" {
            let word = self.cursor.take().text;
            let Some(row) = Update::ALL.iter().find(|row| row.1 == word) else {
                return self.cursor.beyond(format!("`atomicrmw {word:.40}`"));
            };
            update = row.0;
        }
        let operands = if keyword == "fence" { Vec::new() } else { self.operands()? };
        let ordering = self.ordering()?;
        let last = operands.last().map_or(Type::Void, |operand| operand.ty.clone());
        let align = match keyword {
            _ if self.cursor.accept_option("align") => self.cursor.alignment()?,
            "load" => ty.alignment(),
            "store" => operands[0].ty.alignment(),
            _ => last.store_size().next_power_of_two(),
        };
        let (op, ty) = match keyword {
            "load" => (Op::Load { align }, ty),
            "store" => (Op::Store { align }, ty),
            "atomicrmw" => (Op::AtomicRmw { update, align }, last),
            "cmpxchg" => (Op::CmpXchg { align }, Type::structure(vec![last, Type::BOOL], false)),
            _ => (Op::Fence, ty),
        };
        let mut instruction = Instruction::new(op, ty, operands);
        instruction.edit_details(|details| details.ordering = ordering);
        Ok(instruction)
    }

    fn label(&mut self) -> Result<usize> {
        self.cursor.expect("label")?;
        self.name()
    }

    fn with_blocks(&mut self, keyword: &str) -> Result<Instruction> {
        let mut new = Instruction::new(Op::Branch, Type::Void, Vec::new());
        if keyword == "phi" {
            (new.op, new.ty) = (Op::Phi, self.cursor.value_type()?);
            while self.cursor.accept("[") {
                new.operands.push(self.value(new.ty.clone())?);
                self.cursor.expect(",")?;
                new.blocks.push(self.name()?);
                self.cursor.expect("]")?;
                if !self.has_more() {
                    break;
                }
            }
            return Ok(new);
        }
        if keyword == "br" && self.cursor.peek().is("label") {
            new.blocks.push(self.label()?);
            return Ok(new);
        }
        self.case(&mut new)?;
        if keyword == "br" {
            self.cursor.expect(",")?;
            new.blocks.push(self.label()?);
            return Ok(new);
        }
        new.op = Op::Switch;
        self.cursor.expect("[")?;
        while !self.cursor.accept("]") {
            self.case(&mut new)?;
        }
        Ok(new)
    }

    fn case(&mut self, terminator: &mut Instruction) -> Result<()> {
        terminator.operands.push(self.operand()?);
        self.cursor.expect(",")?;
        terminator.blocks.push(self.label()?);
        Ok(())
    }
}
