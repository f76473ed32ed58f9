//! Reads one register or constant with its input modifiers, before any form judges it.

use super::cursor::{Cursor, Parsed};
use crate::constant::Number;
use crate::features::Features;
use crate::isa::Isa;
use crate::rule::Rule;
use crate::selector::{Kind, NAMED};

#[derive(Clone, Copy)]
pub struct Registers {
    pub selector: u16,
    pub kind: Kind,
    pub count: u8,
    /// `.l` is false and `.h` is true.
    pub half: Option<bool>,
}

#[derive(Clone, Copy)]
pub enum Atom {
    Registers(Registers),
    Number {
        number: Number,
        forces_literal: bool,
    },
    /// `lit64(..)`, which forces a literal of two words.
    WideLiteral(u64),
    /// An expression with a label in it.
    Unresolved,
    Off,
}

#[derive(Clone, Copy)]
pub struct Written {
    pub atom: Atom,
    pub neg: bool,
    pub abs: bool,
    pub sext: bool,
}

#[inline]
pub fn written(isa: &Isa, text: &mut Cursor) -> Parsed<Written> {
    let plain = |atom| Written { atom, neg: false, abs: false, sext: false };
    if let Some(registers) = registers(isa, text)? {
        return Ok(plain(Atom::Registers(registers)));
    }
    if text.eat_call("sext") {
        let atom = atom(isa, text, true)?;
        return text.expect(b')').map(|()| Written { sext: true, ..plain(atom) });
    }
    // A minus sign before a number belongs to the number.
    let mut ahead = *text;
    let has_minus = ahead.eat(b'-') && {
        let mut further = ahead;
        ahead.peek() == b'|'
            || ahead.peek_word() == "abs"
            || registers(isa, &mut further)?.is_some()
    };
    if has_minus {
        *text = ahead;
    }
    let has_neg_call = !has_minus && text.eat_call("neg");
    let closer = if text.eat(b'|') { Some(b'|') } else { text.eat_call("abs").then_some(b')') };
    let atom = atom(isa, text, closer != Some(b'|'))?;
    for closer in closer.into_iter().chain(has_neg_call.then_some(b')')) {
        text.expect(closer)?;
    }
    Ok(Written { atom, neg: has_minus || has_neg_call, abs: closer.is_some(), sext: false })
}

fn atom(isa: &Isa, text: &mut Cursor, allows_operators: bool) -> Parsed<Atom> {
    if !text.peek().is_ascii_digit() {
        if let Some(registers) = registers(isa, text)? {
            return Ok(Atom::Registers(registers));
        }
        if text.peek_word() == "off" {
            text.word();
            return Ok(Atom::Off);
        }
        if isa.has(Features::LITERAL_64) && text.eat_call("lit64") {
            let bits = text.number(true)?.bits();
            return text.expect(b')').map(|()| Atom::WideLiteral(bits));
        }
        if text.eat_call("lit") {
            let number = text.number(true)?;
            return text.expect(b')').map(|()| Atom::Number { number, forces_literal: true });
        }
    }
    let start = *text;
    match text.number(allows_operators) {
        Err(Rule::UndefinedSymbol) => {
            *text = start;
            if text.skip_unresolved() { Ok(Atom::Unresolved) } else { Err(Rule::Syntax) }
        }
        number => Ok(Atom::Number { number: number?, forces_literal: false }),
    }
}

/// Reads registers if they come next.
#[inline]
pub fn registers(isa: &Isa, text: &mut Cursor) -> Parsed<Option<Registers>> {
    let (kind, prefix) = match text.rest() {
        [b'v', b'0'..=b'9' | b'[' | b' ', ..] => (Kind::Vgpr, 1),
        [b's', b'0'..=b'9' | b'[' | b' ', ..] => (Kind::Sgpr, 1),
        [b'a', b'0'..=b'9' | b'[', ..] => (Kind::Agpr, 1),
        [b'a', b'c', b'c', b'0'..=b'9' | b'[', ..] => (Kind::Agpr, 3),
        [b't', b't', b'm', b'p', b'0'..=b'9' | b'[', ..] => (Kind::Ttmp, 4),
        [b'[', ..] => return list(isa, text).map(Some),
        [b'a'..=b'z', ..] => return named(isa, text),
        _ => return Ok(None),
    };
    let mut ahead = *text;
    let word = &ahead.word().as_bytes()[prefix..];
    let (digits, mut half) = split_half(word);
    let (first, last) = if digits.is_empty() {
        if !ahead.eat(b'[') {
            return Ok(None);
        }
        let first = ahead.integer()?;
        let last = if ahead.eat(b':') { ahead.integer()? } else { first };
        ahead.expect(b']')?;
        if ahead.peek() == b'.' {
            half = Some(split_half(ahead.word().as_bytes()).1.ok_or(Rule::Syntax)?);
        }
        (first, last)
    } else if digits.iter().all(u8::is_ascii_digit) {
        let append = |sum: i64, digit: &u8| (10 * sum + i64::from(digit - b'0')).min(1 << 32);
        let number = digits.iter().fold(0, append);
        (number, number)
    } else {
        return Ok(None);
    };
    let (_, base, size) = isa.selectors.file(kind).expect("a numbered register has a file");
    // A number far past the file is not a mere overrun: a tool that takes it has let it wrap.
    if first < 0 || !(0..1 << 16).contains(&last) {
        return Err(Rule::RegisterNumber);
    } else if last < first {
        return Err(Rule::Syntax);
    } else if last >= size.into() {
        return Err(Rule::RegisterRange);
    } else if last - first >= 32 {
        return Err(Rule::Size);
    }
    *text = ahead;
    let selector = base + first as u16;
    let kind = isa.selectors.kind(selector);
    Ok(Some(Registers { selector, kind, count: (last - first + 1) as u8, half }))
}

fn split_half(word: &[u8]) -> (&[u8], Option<bool>) {
    match word {
        [number @ .., b'.', b'l'] => (number, Some(false)),
        [number @ .., b'.', b'h'] => (number, Some(true)),
        _ => (word, None),
    }
}

fn named(isa: &Isa, text: &mut Cursor) -> Parsed<Option<Registers>> {
    let word = text.peek_word();
    let (name, half) = match word.as_bytes() {
        [.., b'_', b'l', b'o'] => (&word[..word.len() - 3], Some(0)),
        [.., b'_', b'h', b'i'] => (&word[..word.len() - 3], Some(1)),
        _ => (word, None),
    };
    let is_named = |known: &&crate::selector::Named| {
        (known.name == name || known.name.strip_prefix("src_") == Some(name))
            && (half.is_none() || known.is_pair())
    };
    let Some(register) = isa.selectors.named.iter().copied().find(is_named) else {
        return NAMED.iter().find(is_named).map_or(Ok(None), |_| Err(Rule::ReservedSelector));
    };
    text.advance(word.len());
    Ok(Some(Registers {
        selector: register.selector + half.unwrap_or(0),
        kind: register.kind,
        count: 1 + u8::from(register.is_pair() && half.is_none()),
        half: None,
    }))
}

/// `[s0,s1]`: consecutive single registers.
fn list(isa: &Isa, text: &mut Cursor) -> Parsed<Registers> {
    let next = |text: &mut Cursor| {
        text.advance(1);
        let register = if text.peek() == b'[' { None } else { registers(isa, text)? };
        register.filter(|register| register.count == 1).ok_or(Rule::Syntax)
    };
    let mut run = next(text)?;
    while text.peek() == b',' {
        let register = next(text)?;
        let follows = register.selector == run.selector + u16::from(run.count);
        if !follows || register.kind != run.kind || run.count == 32 {
            return Err(Rule::Syntax);
        }
        run.count += 1;
    }
    text.expect(b']').map(|()| run)
}
