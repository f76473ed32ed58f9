//! One try at reading the operands and modifiers of a statement as those of a given form.

use arrayvec::ArrayVec;

use super::cursor::{Cursor, Parsed};
use super::operand::{self, Atom, Registers, Written};
use crate::bits::Field;
use crate::constant::{Format, Number};
use crate::features::Features;
use crate::form::{Coding, Encoding, Form, Half, Immediate, Operand, OperandKind, Support, Value};
use crate::instruction::{Instruction, Selection};
use crate::legality::check_source;
use crate::names::{Modifier, Role};
use crate::notation::{Notation, join_buffer_format};
use crate::rule::{Refusal, Rule};
use crate::selector::{self, Kind};
use crate::size::Size;
use crate::tags::Tag;

/// How far the attempt got, which picks the most telling of several refusals, and the refusal.
pub type Failure = (usize, Refusal);

/// A register or constant that is stored, but judged only once the modifiers are known.
struct Pending<'a> {
    operand: &'a Operand,
    value: &'a Value,
    source: Selection,
    half: Option<bool>,
    offset: usize,
}

pub struct Attempt<'a> {
    instruction: Instruction,
    text: Cursor<'a>,
    omits_vcc: bool,
    pending: ArrayVec<Pending<'static>, 8>,
    addresses: ArrayVec<u8, 16>,
    has_literal: bool,
    /// The indices in `pending` of 16-bit operands that were given 32 bits.
    wide_literals: ArrayVec<usize, 4>,
    /// The first fault that did not stop the reading.
    deferred: Option<Refusal>,
}

impl<'a> Attempt<'a> {
    #[inline]
    pub fn new(form: &'static Form, text: Cursor<'a>, omits_vcc: bool) -> Attempt<'a> {
        Attempt {
            instruction: Instruction::new(form, form.template),
            text,
            omits_vcc,
            pending: ArrayVec::new(),
            addresses: ArrayVec::new(),
            has_literal: false,
            wide_literals: ArrayVec::new(),
            deferred: None,
        }
    }

    #[inline]
    pub fn run(&mut self) -> Result<(Instruction, Option<(usize, usize)>), Failure> {
        let form = Some(self.instruction.form);
        let start = self.text.offset;
        if let Err(refusal) = self.operands().and_then(|()| self.modifiers()) {
            return Err((1 + self.text.offset, Refusal { form, ..refusal }));
        }
        let read = 1 + self.text.offset;
        self.judge(start)
            .map_err(|(passed, refusal)| (read + 1 + passed, Refusal { form, ..refusal }))?;
        Ok((self.instruction, self.text.unresolved))
    }

    fn defer(&mut self, refusal: Refusal, offset: usize) {
        self.deferred.get_or_insert(Refusal { offset, ..refusal });
    }

    fn operands(&mut self) -> Result<(), Refusal> {
        let form = self.instruction.form;
        for (index, operand) in form.operands.iter().enumerate() {
            let is_implied = |value: &Value| matches!(value.coding, Coding::Implied(_));
            if self.omits_vcc && operand.value().is_some_and(is_implied) {
                self.instruction.spelling.has_optional_part = true;
                continue;
            }
            let offset = self.text.offset;
            let at = |rule| Refusal { offset, ..Refusal::new(rule, operand.role.name()) };
            if form.partner.is_some_and(|(_, first)| first == index) {
                if !self.text.rest().starts_with(b"::") {
                    return Err(at(Rule::Syntax));
                }
                self.text.advance(2);
                self.text.word();
            }
            let is_at_modifiers =
                |text: &Cursor| text.is_done() || text.peek_word().parse::<Modifier>().is_ok();
            if operand.role == Role::Offset
                && index + 1 == form.operands.len()
                && is_at_modifiers(&self.text)
            {
                break;
            }
            if self.text.is_done() {
                return Err(at(Rule::MissingOperand));
            }
            if operand.role == Role::Soffset && form.modifier(Modifier::Format).is_some() {
                self.early_format().map_err(|rule| Refusal { subject: "format", ..at(rule) })?;
            }
            self.operand(operand).map_err(at)?;
            self.text.eat(b',');
        }
        Ok(())
    }

    #[inline]
    fn operand(&mut self, operand: &'static Operand) -> Parsed<()> {
        let (isa, offset) = (self.instruction.form.isa, self.text.offset);
        match &operand.kind {
            OperandKind::Value(value) => {
                let is_list = self.text.peek() == b'[';
                let written = operand::written(isa, &mut self.text)?;
                // From GFX10 on, a list of addresses asks for NSA even if they are in sequence.
                let is_tuple =
                    matches!(written.atom, Atom::Registers(Registers { count: 2.., .. }));
                if is_list && is_tuple && value.size == Size::ImageAddress && isa.has(Features::NSA)
                {
                    self.text.offset = offset;
                    return Err(Rule::Syntax);
                }
                self.store(operand, value, written, offset);
            }
            OperandKind::Immediate(immediate) => {
                self.instruction.spelling.is_negative = self.text.peek() == b'-';
                let value = immediate.parse(isa, &mut self.text)?;
                immediate.bits.set(&mut self.instruction.words, value);
            }
            OperandKind::Literal(_) if !self.text.is_at_call() && self.text.skip_unresolved() => {
                self.has_literal = true
            }
            OperandKind::Literal(format) => {
                let is_wrapped = self.text.eat_call("lit");
                self.instruction.spelling.has_lit |= is_wrapped;
                let number = self.text.number(true)?;
                if is_wrapped {
                    self.text.expect(b')')?;
                }
                let literal = format.convert(number, false).literal?;
                self.store_literal(literal, offset);
            }
            OperandKind::Off if self.text.word() == "off" => {}
            OperandKind::Off if self.takes_null_for_off(operand, offset) => {
                self.instruction.spelling.has_null = true
            }
            OperandKind::Off => {
                self.text.offset = offset;
                return Err(Rule::Class);
            }
            OperandKind::Addresses(fields) => self.address_list(fields)?,
        }
        Ok(())
    }

    /// `null` has the code of `off`. That is harmless unless it would halve the vector address.
    fn takes_null_for_off(&self, operand: &Operand, offset: usize) -> bool {
        let form = self.instruction.form;
        operand.role == Role::Saddr
            && self.text.since(offset) == "null"
            && form.isa.has(Features::NULL_FOR_OFF)
            && (form.encoding == Encoding::Scratch || form.operand(Role::Addr).is_none())
    }

    fn store_literal(&mut self, literal: u32, offset: usize) {
        if self.has_literal && literal != self.instruction.literal() {
            self.defer(Refusal::new(Rule::SecondLiteral, ""), offset);
        }
        self.has_literal = true;
        self.instruction.set_literal(literal);
    }

    fn store_wide_literal(&mut self, bits: u64, offset: usize) -> u16 {
        // A longer form has no room for it, and no operand whose class takes it.
        if self.instruction.form.words == 1 {
            if self.has_literal && bits != self.instruction.wide_literal() {
                self.defer(Refusal::new(Rule::SecondLiteral, ""), offset);
            }
            self.store_literal(bits as u32, offset);
            self.instruction.words[2] = (bits >> 32) as u32;
        }
        selector::LITERAL_64
    }

    #[inline]
    fn store(
        &mut self,
        operand: &'static Operand,
        value: &'static Value,
        mut written: Written,
        offset: usize,
    ) {
        let form = self.instruction.form;
        let (selector, registers, half) = match written.atom {
            Atom::Registers(Registers { selector, count, half, .. }) => (selector, count, half),
            Atom::Off => (selector::VGPR, 0, None),
            Atom::WideLiteral(bits) => (self.store_wide_literal(bits, offset), 1, None),
            Atom::Unresolved => {
                self.store_literal(0, offset);
                (selector::LITERAL, 1, None)
            }
            Atom::Number { mut number, forces_literal } => {
                self.instruction.spelling.has_lit |= forces_literal;
                self.instruction.spelling.is_negative |=
                    value.format == Format::Integer16 && matches!(number, Number::Integer(..0));
                let is_float = || value.data_type.is_float() || form.has(Tag::Neg0);
                if (written.neg || written.abs) && !value.neg.exists() && is_float() {
                    self.instruction.spelling.has_optional_part = true;
                    self.instruction.spelling.is_ambiguous |= value.format.is_packed();
                    number = fold_sign(number, value.format, &mut written);
                }
                (self.constant(operand, value, number, forces_literal, offset), 1, None)
            }
        };
        let words = &mut self.instruction.words;
        if registers > 0 {
            value.set(words, selector, half == Some(true));
            if let (Encoding::Exp, Size::Flagged { flags, .. }) = (form.encoding, &value.size) {
                flags[0].0.set(words, 1);
            }
        }
        if written.neg || written.abs || written.sext {
            let flags = [("neg", value.neg), ("abs", value.abs), ("sext", value.sext)];
            for ((name, flag), is_set) in
                flags.into_iter().zip([written.neg, written.abs, written.sext])
            {
                if is_set && flag.exists() {
                    flag.set(&mut self.instruction.words, 1);
                } else if is_set {
                    self.defer(Refusal::new(Rule::Inapplicable, name), offset);
                }
            }
        }
        let kind = form.isa.selectors.kind(selector);
        let source = Selection { selector, kind, registers, is_high_half: half == Some(true) };
        self.pending.push(Pending { operand, value, source, half, offset });
    }

    fn constant(
        &mut self,
        operand: &Operand,
        value: &Value,
        number: Number,
        forces_literal: bool,
        offset: usize,
    ) -> u16 {
        let (format, has_inverse_two_pi) =
            (value.format, self.instruction.form.isa.has(Features::INVERSE_TWO_PI));
        let mut conversion = format.convert(number, has_inverse_two_pi);
        // Where the manual calls an integer operand a half too, the bits of an inline half may stand for it.
        if (format, conversion.inline) == (Format::Integer16, None)
            && !forces_literal
            && self.instruction.form.has(Tag::IntegerOrHalf)
            && let Some(inline) = Format::Half.convert(number, has_inverse_two_pi).inline
        {
            self.instruction.spelling.is_ambiguous = true;
            conversion.inline = Some(inline).filter(|_| !value.class.has(selector::LITERAL));
        }
        // Where no literal is allowed, an inline constant may stand for one of the same value.
        let stand_in = || {
            let word = conversion.literal.ok().filter(|_| !value.class.has(selector::LITERAL))?;
            format.inline_for(format.literal_value(word), has_inverse_two_pi)
        };
        match (conversion.inline.or_else(stand_in), conversion.literal) {
            (Some(inline), _) if !forces_literal => {
                self.instruction.spelling.has_optional_part |= conversion.inline.is_none()
                    || matches!(number, Number::Integer(bits) if !(-16..=64).contains(&bits));
                return inline;
            }
            _ if !value.class.has(selector::LITERAL) => {}
            _ if self.instruction.form.isa.has(Features::LITERAL_64)
                && value.class.has(selector::LITERAL_64)
                && !conversion.literal.is_ok_and(|word| {
                    matches!(number, Number::Integer(_))
                        || format.literal_value(word) == number.bits()
                }) =>
            {
                return self.store_wide_literal(number.bits(), offset);
            }
            (_, Ok(literal)) => self.store_literal(literal, offset),
            (_, Err(rule)) => {
                // Whether the operand reads 32 bits depends on modifiers that are yet to come.
                if rule == Rule::TooWide
                    && let Ok(word) = Format::Word.convert(number, false).literal
                {
                    self.wide_literals.push(self.pending.len());
                    self.store_literal(word, offset);
                    return selector::LITERAL;
                }
                self.defer(Refusal::new(rule, operand.role.name()).of("literal"), offset)
            }
        }
        selector::LITERAL
    }

    fn address_list(&mut self, fields: &[Field]) -> Parsed<()> {
        let form = self.instruction.form;
        let is_list = self.text.eat(b'[');
        if !is_list && form.encoding == Encoding::Mimg {
            return Err(Rule::Syntax);
        }
        for field in fields {
            let registers = operand::registers(form.isa, &mut self.text)?;
            let registers = registers.filter(|r| r.kind == Kind::Vgpr).ok_or(Rule::Class)?;
            field.set(&mut self.instruction.words, registers.selector.into());
            self.addresses.push(registers.count);
            if !is_list || self.text.eat(b']') {
                return Ok(());
            }
            self.text.expect(b',')?;
        }
        Err(Rule::AddressCount)
    }

    /// The older syntax puts `dfmt:`, `nfmt:` or `format:` before the last operand.
    fn early_format(&mut self) -> Parsed<()> {
        let form = self.instruction.form;
        let is_unified = form.isa.has(Features::UNIFIED_BUFFER_FORMAT);
        let (mut data, mut numeric, mut unified) = (None, None, None);
        loop {
            let (part, last) = match self.text.peek_word() {
                "dfmt" if !is_unified => (&mut data, 15),
                "nfmt" if !is_unified => (&mut numeric, 7),
                "format" if is_unified => (&mut unified, 127),
                _ => break,
            };
            self.text.word();
            self.text.expect(b':')?;
            part.replace(self.text.bounded(0..=last)?)
                .map_or(Ok(()), |_| Err(Rule::ModifierOrder))?;
            self.text.eat(b',');
        }
        let split = || join_buffer_format(form.isa, data.unwrap_or(1), numeric.unwrap_or(0));
        let format = form.modifier(Modifier::Format).ok_or(Rule::Inapplicable)?;
        format.bits.set(&mut self.instruction.words, unified.map_or_else(split, Ok)?);
        Ok(())
    }

    fn modifiers(&mut self) -> Result<(), Refusal> {
        let form = self.instruction.form;
        let (mut seen, mut rank) = (0u32, 0);
        self.instruction.spelling.omits_op_sel =
            form.encoding == Encoding::Vinterp && form.isa.target.true16;
        while !self.text.is_done() {
            let offset = self.text.offset;
            let word = self.text.peek_word();
            let is_this = |m: &Immediate| m.is_named(word) || m.notation == Notation::Bare;
            let Some(index) = form.modifiers.iter().position(is_this) else {
                return Err(Refusal { offset, ..misplaced_word(word) });
            };
            let modifier = &form.modifiers[index];
            let at = |rule| Refusal { offset, ..Refusal::new(rule, modifier.name.as_str()) };
            if seen >> index & 1 != 0 || modifier.rank < rank {
                return Err(at(Rule::ModifierOrder));
            }
            (seen, rank) = (seen | 1 << index, modifier.rank);
            let is_negated = modifier.notation == Notation::Flag && word != modifier.name.as_str();
            self.instruction.spelling.has_optional_part |=
                is_negated || modifier.support == Support::Optional;
            let value = if modifier.notation == Notation::Bare {
                modifier.parse(form.isa, &mut self.text)
            } else {
                self.text.advance(word.len());
                modifier.parse_modifier(word, form.isa, &mut self.text)
            };
            // Register halves have set their bits of `op_sel` already.
            let halves = if modifier.name == Modifier::OpSel {
                modifier.bits.get(&self.instruction.words)
            } else {
                0
            };
            let value = value.map_err(at)?;
            if value != 0 && halves & !value != 0 {
                return Err(at(Rule::Conflict));
            }
            modifier.bits.set(&mut self.instruction.words, value | halves);
            self.instruction.spelling.omits_op_sel &= modifier.name != Modifier::OpSel;
            self.text.eat(b',');
        }
        let is_missing = |(index, m): &(usize, &Immediate)| m.is_required && seen >> index & 1 == 0;
        if let Some((_, missing)) = form.modifiers.iter().enumerate().find(is_missing) {
            let offset = self.text.offset;
            return Err(Refusal {
                offset,
                ..Refusal::new(Rule::MissingModifier, missing.name.as_str())
            });
        }
        Ok(())
    }

    /// Fails with the number of checks that passed.
    fn judge(&mut self, start: usize) -> Result<(), Failure> {
        let form = self.instruction.form;
        let words = self.instruction.words;
        if form.isa.target.true16 {
            let is_half = |p: &&Pending| p.value.half != Half::None && p.source.kind == Kind::Vgpr;
            let mut halves = self.pending.iter().filter(is_half).peekable();
            self.instruction.spelling.omits_halves =
                halves.peek().is_some() && halves.all(|p| p.half.is_none());
        }
        for (passed, pending) in self.pending.iter().enumerate() {
            let Pending { operand, value, source, offset, .. } = *pending;
            let class = || if source.registers == 0 { "off" } else { source.kind.name() };
            let at = |rule| {
                (passed, Refusal { offset, ..Refusal::new(rule, operand.role.name()).of(class()) })
            };
            check_source(form.isa, value, source).map_err(at)?;
            let is_resized = || self.instruction.selection(value).registers != source.registers;
            if value.has_free_size()
                && is_resized()
                && takes_size(form, value, &words, source.registers)
            {
                self.instruction.spelling.size = source.registers;
            }
            judge_spelling(&self.instruction, pending).map_err(at)?;
        }
        for &index in &self.wide_literals {
            let Pending { operand, value, offset, .. } = self.pending[index];
            self.instruction.spelling.has_optional_part = true;
            if self.instruction.literal_bits(operand.role, value) == 16 {
                let refusal = Refusal::new(Rule::TooWide, operand.role.name()).of("literal");
                self.deferred = Some(Refusal { offset, ..refusal });
            }
        }
        let passed = self.pending.len();
        if let Some(refusal) = self.deferred {
            // No other form could hold such a number either, so this is the most telling refusal.
            let is_final = matches!(refusal.rule, Rule::TooWide | Rule::FloatRange);
            return Err((if is_final { passed + 1 } else { 0 }, refusal));
        }
        let at_start = |refusal| (passed + 1, Refusal { offset: start, ..refusal });
        if (0..3).any(|i| (words[i] ^ form.template[i]) & form.identifying[i] != 0) {
            let differs = |m: &&Immediate| {
                m.bits.get(&words) != m.default && m.bits.get(&form.identifying) != 0
            };
            let subject =
                form.modifiers.iter().find(differs).map_or("", |modifier| modifier.name.as_str());
            return Err((
                passed,
                Refusal { offset: start, ..Refusal::new(Rule::Conflict, subject) },
            ));
        }
        if !self.addresses.is_empty()
            && let Some(OperandKind::Addresses(fields)) = form.operand(Role::Vaddr).map(|o| &o.kind)
            && self.addresses != form.address_groups(&words, fields.len())
        {
            return Err(at_start(Refusal::new(Rule::AddressCount, "vaddr")));
        }
        self.instruction.check_rest().map_err(at_start)
    }
}

/// Whether the operand has the size and half that the finished instruction gives it.
#[inline]
fn judge_spelling(instruction: &Instruction, pending: &Pending) -> Parsed<()> {
    let Pending { value, source, half, .. } = *pending;
    let stored = instruction.selection(value);
    let is_sizeless = source.kind.is_sizeless() && source.registers != 0 && stored.registers != 0;
    if stored.registers != source.registers && !is_sizeless {
        return Err(if value.size == Size::ImageAddress { Rule::AddressCount } else { Rule::Size });
    }
    let has_halves = value.half != Half::None
        && instruction.form.isa.target.true16
        && !instruction.spelling.omits_halves;
    if source.registers == 0 {
        Ok(())
    } else if half.is_some() != (has_halves && source.kind == Kind::Vgpr) {
        Err(Rule::RegisterHalf)
    } else if stored.selector == source.selector
        && half.is_none_or(|high| high == stored.is_high_half)
    {
        Ok(())
    } else if matches!(value.coding, Coding::DualDestination(_)) {
        Err(Rule::DualParity)
    } else {
        Err(Rule::Conflict)
    }
}

/// Before GFX10 an address has no encoded size. Later, five to seven may be written as eight.
fn takes_size(form: &Form, value: &Value, words: &crate::Words, registers: u8) -> bool {
    match form.shortcuts.image.dim.exists() || form.has(Tag::Bvh) {
        _ if value.data_type.is_mask() => form.isa.target.takes_both_masks && registers <= 2,
        false => matches!(registers, 1..=12 | 16),
        true => registers == 8 && (5..8).contains(&form.shortcuts.image.registers(words)),
    }
}

/// Without modifier bits, `neg` and `abs` act on the constant itself.
fn fold_sign(number: Number, format: Format, written: &mut Written) -> Number {
    if format == Format::Double && matches!(number, Number::Integer(_)) {
        // The integer may stand for all 64 bits or for the high half, so its sign is ambiguous.
        return number;
    }
    let (neg, abs) = (std::mem::take(&mut written.neg), std::mem::take(&mut written.abs));
    match number {
        Number::Float(value) => {
            let value = if abs { value.abs() } else { value };
            Number::Float(if neg { -value } else { value })
        }
        Number::Integer(value) if neg || abs => {
            let sign = 1i64 << (format.bits() - 1);
            let value = if value < 0 && value >= -sign { value + 2 * sign } else { value };
            Number::Integer((value & !(i64::from(abs) * sign)) ^ (i64::from(neg) * sign))
        }
        integer => integer,
    }
}

/// The refusal for a word where a modifier of the form should be.
fn misplaced_word(word: &str) -> Refusal {
    match Modifier::starting_with(word) {
        Some(modifier) => Refusal::new(Rule::Inapplicable, modifier.name()),
        None => Refusal::new(Rule::Syntax, ""),
    }
}
