//! Reads the instructions of one function.

use rustc_hash::FxHashMap;

use super::cursor::{Cursor, Result};
use super::token::{Kind, unescape};
use super::{Error, FAST_MATH, attributes, limits, prefix};
use crate::{
    Flags, FloatPredicate, Function, Instruction, IntPredicate, Math, Op, Operand, Scalar, Source,
    Type,
};

/// Calls that only give hints. Without them a function means the same, or is defined more often.
const HINTS: [&str; 4] =
    ["llvm.dbg.", "llvm.lifetime.", "llvm.assume", "llvm.experimental.noalias.scope.decl"];

pub(super) struct Body<'c, 'a> {
    cursor: &'c mut Cursor<'a>,
    /// The names used so far. Operands hold an index into this until all are defined.
    uses: Vec<&'a str>,
    values: FxHashMap<String, usize>,
    blocks: FxHashMap<String, usize>,
    /// What the next value or block without a name is called.
    next_number: u64,
}

impl<'c, 'a> Body<'c, 'a> {
    /// Reads to the closing brace, and gives the line of each instruction.
    pub fn read(
        cursor: &'c mut Cursor<'a>,
        function: &mut Function,
        parameters: &[Option<&'a str>],
        cell_count: &mut usize,
    ) -> Result<Vec<usize>> {
        let (values, blocks) = Default::default();
        let mut body = Self { cursor, uses: Vec::new(), values, blocks, next_number: 0 };
        for (value, name) in parameters.iter().enumerate() {
            let name = body.define(*name)?;
            body.values.insert(name, value);
        }
        let (mut lines, mut starts_block) = (Vec::new(), true);
        while !body.cursor.accept("}") {
            if std::mem::take(&mut starts_block) {
                let label =
                    (body.cursor.peek().kind == Kind::Label).then(|| body.cursor.take().text);
                let name = body.define(label)?;
                body.blocks.insert(name, body.blocks.len());
            }
            let first = body.cursor.peek();
            let name = (first.kind == Kind::Local).then(|| body.cursor.take().text);
            if name.is_some() {
                body.cursor.expect("=")?;
            }
            let instruction = body.instruction()?;
            body.trailer()?;
            let Some(instruction) = instruction else { continue };
            if instruction.ty != Type::Void {
                let name = body.define(name)?;
                body.values.insert(name, function.value_count());
            }
            let constants = instruction.operands.iter().filter(|each| each.value().is_none());
            *cell_count += constants.map(|constant| constant.ty.leaf_count()).sum::<usize>();
            if lines.len() == limits::INSTRUCTIONS {
                let limit = limits::INSTRUCTIONS;
                return body.cursor.outside(format!("a function of over {limit} instructions"));
            }
            if *cell_count > limits::CONSTANT_CELLS {
                let limit = limits::CONSTANT_CELLS;
                return body.cursor.outside(format!("a file with over {limit} constants"));
            }
            starts_block = instruction.op.is_terminator();
            lines.push(first.line);
            function.body.push(instruction);
        }
        for (instruction, &line) in function.body.iter_mut().zip(&lines) {
            body.resolve(instruction, line)?;
        }
        Ok(lines)
    }

    fn define(&mut self, name: Option<&str>) -> Result<String> {
        let name = name.map_or_else(|| self.next_number.to_string(), str::to_owned);
        if let Ok(number) = name.parse::<u32>() {
            self.next_number = u64::from(number) + 1;
        }
        if self.values.contains_key(&name) || self.blocks.contains_key(&name) {
            let line = self.cursor.tokens[self.cursor.at - 1].line;
            return Err(Error { line, reason: format!("%{name:.40} is defined twice") });
        }
        Ok(name)
    }

    fn resolve(&self, instruction: &mut Instruction, line: usize) -> Result<()> {
        let find = |names: &FxHashMap<String, usize>, index: &mut usize| {
            let name = self.uses[*index];
            let missing = || Error { line, reason: format!("%{name:.40} is not defined") };
            names.get(name).map(|&number| *index = number).ok_or_else(missing)
        };
        for operand in &mut instruction.operands {
            if let Source::Value(index) = &mut operand.source {
                find(&self.values, index)?;
            }
        }
        instruction.blocks.iter_mut().try_for_each(|index| find(&self.blocks, index))
    }

    /// Skips attribute groups and metadata after an instruction.
    fn trailer(&mut self) -> Result<()> {
        let cursor = &mut *self.cursor;
        while cursor.peek().kind == Kind::Hash && !cursor.ahead(1).is("(") {
            cursor.take();
        }
        while cursor.peek().is(",") && cursor.ahead(1).kind == Kind::Metadata {
            if cursor.ahead(1).text == "fpmath" {
                return cursor.outside("!fpmath");
            }
            cursor.at += 2;
            cursor.take();
            if cursor.peek().is("{") || cursor.peek().is("(") {
                cursor.skip_group();
            }
        }
        Ok(())
    }

    fn name(&mut self) -> Result<usize> {
        self.uses.push(self.cursor.expect_kind(Kind::Local, "a name")?);
        Ok(self.uses.len() - 1)
    }

    fn label(&mut self) -> Result<usize> {
        self.cursor.expect("label")?;
        self.name()
    }

    fn value(&mut self, ty: Type) -> Result<Operand> {
        let source = if self.cursor.peek().kind == Kind::Local {
            Source::Value(self.name()?)
        } else if self.cursor.accept("undef") {
            Source::Undef
        } else {
            Source::Constant(self.cursor.constant(&ty)?.into())
        };
        Ok(Operand { ty, source })
    }

    fn operand(&mut self) -> Result<Operand> {
        let ty = self.cursor.ty()?;
        self.value(ty)
    }

    /// Takes a comma that leads to another operand, and not to an option, index or metadata.
    fn has_more(&mut self) -> bool {
        let start = self.cursor.at;
        let has_more = self.cursor.accept(",") && self.cursor.is_at_type();
        self.cursor.at = start + usize::from(has_more);
        has_more
    }

    fn operands(&mut self) -> Result<Vec<Operand>> {
        let mut operands = vec![self.operand()?];
        while operands.len() < limits::TYPE_SIZE && self.has_more() {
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

    fn has_option(&mut self, keyword: &str) -> bool {
        self.cursor.ahead(1).is(keyword) && self.cursor.accept(",")
    }

    fn align(&mut self, accessed: &Type) -> Result<u64> {
        if !self.has_option("align") {
            return Ok(accessed.alignment());
        }
        self.cursor.take();
        self.cursor.alignment()
    }

    fn flags(&mut self) -> Result<Flags> {
        let mut flags = Flags::NONE;
        loop {
            let token = self.cursor.peek();
            match Flags::KEYWORDS.iter().find(|(_, keyword)| token.is(keyword)) {
                Some((flag, _)) => flags = flags | *flag,
                None if FAST_MATH.iter().any(|keyword| token.is(keyword)) => {
                    return self.cursor.outside(format!("the fast-math flag `{}`", token.text));
                }
                None if token.is("atomic") => return self.cursor.outside("an atomic access"),
                None if token.is("volatile") || token.is("nusw") => {}
                None => return Ok(flags),
            }
            self.cursor.take();
        }
    }

    /// `None` for a hint.
    fn instruction(&mut self) -> Result<Option<Instruction>> {
        if self.cursor.peek().kind == Kind::Hash {
            self.cursor.take();
            self.cursor.skip_group();
            return Ok(None);
        }
        let _ = ["tail", "musttail", "notail"].iter().any(|marker| self.cursor.accept(marker));
        if self.cursor.accept("call") {
            return self.call();
        }
        let line = self.cursor.peek().line;
        let keyword = self.cursor.expect_kind(Kind::Word, "an instruction")?;
        let flags = self.flags()?;
        let instruction = match keyword {
            "br" | "switch" | "phi" => self.with_blocks(keyword)?,
            "alloca" | "load" | "store" | "getelementptr" => self.memory(keyword)?,
            "unreachable" => Instruction::new(Op::Unreachable, Type::Void, Vec::new()),
            "ret" => {
                let values =
                    if self.cursor.accept("void") { Vec::new() } else { vec![self.operand()?] };
                Instruction::new(Op::Return, Type::Void, values)
            }
            "icmp" | "fcmp" => self.comparison(keyword == "icmp")?,
            "bitcast" => self.cast(Op::Bitcast)?,
            "addrspacecast" => self.cast(Op::AddrSpaceCast)?,
            "select" | "freeze" | "fneg" | "extractelement" | "insertelement" | "shufflevector"
            | "extractvalue" | "insertvalue" => self.listed(keyword)?,
            _ => match Math::named(keyword).filter(|math| !math.is_intrinsic()) {
                Some(math) if math.shape().is_cast() => self.cast(Op::Math(math))?,
                Some(math) => {
                    let operands = self.pair()?;
                    Instruction::new(Op::Math(math), operands[0].ty.clone(), operands)
                }
                None => {
                    let reason = format!("`{keyword:.40}` is outside the supported subset");
                    return Err(Error { line, reason });
                }
            },
        };
        Ok(Some(Instruction { flags, ..instruction }))
    }

    fn cast(&mut self, op: Op) -> Result<Instruction> {
        let operand = self.operand()?;
        self.cursor.expect("to")?;
        Ok(Instruction::new(op, self.cursor.ty()?, vec![operand]))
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
        if self.cursor.peek().is("ptr") {
            return self.cursor.outside("comparing pointers");
        }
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

    fn memory(&mut self, keyword: &str) -> Result<Instruction> {
        if keyword == "store" {
            let operands = self.operands()?;
            let align = self.align(&operands[0].ty)?;
            return Ok(Instruction::new(Op::Store { align }, Type::Void, operands));
        }
        let ty = self.cursor.ty()?;
        let operands = if self.has_more() { self.operands()? } else { Vec::new() };
        let align = self.align(&ty)?;
        Ok(match keyword {
            "load" => Instruction::new(Op::Load { align }, ty, operands),
            "alloca" if operands.iter().any(|count| count.known() != Some(1)) => {
                return self.cursor.outside("an alloca with a count");
            }
            "alloca" => {
                let space =
                    if self.has_option("addrspace") { self.cursor.address_space()? } else { 0 };
                Instruction::new(
                    Op::Alloca { ty, align },
                    Scalar::Pointer(space).into(),
                    Vec::new(),
                )
            }
            _ => {
                let pointer = operands.first().map_or(Type::POINTER, |base| base.ty.clone());
                Instruction::new(Op::GetElementPtr(ty), pointer, operands)
            }
        })
    }

    fn with_blocks(&mut self, keyword: &str) -> Result<Instruction> {
        let mut new = Instruction::new(Op::Branch, Type::Void, Vec::new());
        if keyword == "phi" {
            (new.op, new.ty) = (Op::Phi, self.cursor.ty()?);
            while new.blocks.is_empty() || new.blocks.len() < limits::TYPE_SIZE && self.has_more() {
                self.cursor.expect("[")?;
                new.operands.push(self.value(new.ty.clone())?);
                self.cursor.expect(",")?;
                new.blocks.push(self.name()?);
                self.cursor.expect("]")?;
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
        while new.blocks.len() < limits::TYPE_SIZE && !self.cursor.accept("]") {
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

    fn call(&mut self) -> Result<Option<Instruction>> {
        prefix(self.cursor)?;
        let ty = self.cursor.ty()?;
        if self.cursor.peek().is("(") {
            self.cursor.skip_group();
        }
        let callee = self.cursor.peek();
        if callee.kind != Kind::Global {
            return self.cursor.outside("inline assembly or an indirect call");
        }
        let name = unescape(callee.text);
        if HINTS.iter().any(|hint| name.starts_with(hint)) {
            self.cursor.take();
            self.cursor.skip_group();
            return Ok(None);
        }
        let op = match intrinsic(&name) {
            Some(op) => op,
            None if name.starts_with("llvm.") => {
                return self.cursor.outside(format!("@{name:.60}"));
            }
            None => Op::Call(name),
        };
        self.cursor.take();
        self.cursor.expect("(")?;
        let mut call = Instruction::new(op, ty, Vec::new());
        while !self.cursor.accept(")") {
            if call.operands.len() == limits::TYPE_SIZE {
                return self.cursor.expected("fewer arguments");
            }
            if !call.operands.is_empty() {
                self.cursor.expect(",")?;
            }
            let ty = self.cursor.ty()?;
            attributes(self.cursor)?;
            call.operands.push(self.value(ty)?);
        }
        while self.cursor.peek().line == callee.line && self.cursor.peek().kind == Kind::Word {
            if !self.cursor.peek().text.starts_with("no") && !self.cursor.peek().is("readnone") {
                break;
            }
            self.cursor.take();
        }
        if matches!(call.op, Op::IsClass(_)) || call.op.allowed_flags() == Flags::EDGE_IS_POISON {
            match (call.operands.pop().and_then(|last| last.known()), &mut call.op) {
                (Some(mask @ 0..1024), Op::IsClass(own)) => *own = mask as u16,
                (Some(0), _) => {}
                (Some(1), _) => call.flags = Flags::EDGE_IS_POISON,
                _ => {
                    let reason = "the last argument must be a constant in range".into();
                    return Err(Error { line: callee.line, reason });
                }
            }
        }
        Ok(Some(call))
    }
}

/// The operation that a name stands for, with or without its types.
fn intrinsic(name: &str) -> Option<Op> {
    let is_type = |part: &str| {
        part.starts_with(['i', 'f', 'v', 'b']) && part.ends_with(|last: char| last.is_ascii_digit())
    };
    let mut stem = name;
    while let Some((before, _)) = stem.rsplit_once('.').filter(|(_, last)| is_type(last)) {
        stem = before;
    }
    Op::intrinsics().find(|op| op.name() == stem)
}
