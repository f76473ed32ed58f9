//! Tokens and constant expressions.

use std::ops::RangeInclusive;

use rustc_hash::FxHashMap;

use crate::constant::Number;
use crate::rule::Rule;

pub(crate) type Parsed<T> = Result<T, Rule>;

/// The values given to symbols by `=` and `.set`.
pub type Symbols = FxHashMap<String, i64>;

/// Far above real use, and far below what would overflow the stack.
pub const MAX_NESTING: u32 = 200;

/// A place in one statement, always at the start of a token.
#[derive(Clone, Copy)]
pub(crate) struct Cursor<'a> {
    text: &'a str,
    pub offset: usize,
    symbols: &'a dyn Fn(&str) -> Option<i64>,
    /// The span of an expression that was skipped because it names a label.
    pub unresolved: Option<(usize, usize)>,
}

const fn word_bytes() -> [bool; 256] {
    let mut table = [false; 256];
    let mut byte = 0u8;
    while byte < 128 {
        table[byte as usize] =
            byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'$' | b'@');
        byte += 1;
    }
    table
}

static IS_WORD: [bool; 256] = word_bytes();

/// The binary operators by precedence, as in the GNU assembler. Longer spellings come first.
const OPERATORS: [(&str, u8); 19] = [
    ("||", 1),
    ("&&", 2),
    ("==", 3),
    ("!=", 3),
    ("<>", 3),
    ("<=", 3),
    (">=", 3),
    ("<<", 6),
    (">>", 6),
    ("<", 3),
    (">", 3),
    ("+", 4),
    ("-", 4),
    ("|", 5),
    ("^", 5),
    ("&", 5),
    ("*", 6),
    ("/", 6),
    ("%", 6),
];

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str, symbols: &'a dyn Fn(&str) -> Option<i64>) -> Cursor<'a> {
        let mut cursor = Cursor { text, offset: 0, symbols, unresolved: None };
        cursor.advance(0);
        cursor
    }

    #[inline]
    pub fn rest(&self) -> &'a [u8] {
        &self.text.as_bytes()[self.offset..]
    }

    /// The next byte, or 0 at the end.
    #[inline]
    pub fn peek(&self) -> u8 {
        self.text.as_bytes().get(self.offset).copied().unwrap_or(0)
    }

    #[inline]
    pub fn is_done(&self) -> bool {
        self.offset == self.text.len()
    }

    #[inline]
    pub fn advance(&mut self, bytes: usize) {
        self.offset += bytes;
        while matches!(self.peek(), b' ' | b'\t') {
            self.offset += 1;
        }
    }

    #[inline]
    pub fn eat(&mut self, byte: u8) -> bool {
        let is_next = self.peek() == byte;
        if is_next {
            self.advance(1);
        }
        is_next
    }

    #[inline]
    pub fn expect(&mut self, byte: u8) -> Parsed<()> {
        if self.eat(byte) { Ok(()) } else { Err(Rule::Syntax) }
    }

    /// The run of letters, digits and `_.$@` that comes next. It may be empty.
    #[inline]
    pub fn peek_word(&self) -> &'a str {
        let rest = self.rest();
        let length = rest.iter().position(|&b| !IS_WORD[usize::from(b)]).unwrap_or(rest.len());
        &self.text[self.offset..self.offset + length]
    }

    #[inline]
    pub fn word(&mut self) -> &'a str {
        let word = self.peek_word();
        self.advance(word.len());
        word
    }

    /// What has been read from `offset` on.
    pub fn since(&self, offset: usize) -> &'a str {
        self.text[offset..self.offset].trim_end()
    }

    /// Whether `name(` comes next, for any name.
    pub fn is_at_call(&self) -> bool {
        let mut ahead = *self;
        !ahead.word().is_empty() && ahead.peek() == b'('
    }

    #[inline]
    pub fn eat_call(&mut self, name: &str) -> bool {
        if !self.rest().starts_with(name.as_bytes()) {
            return false;
        }
        let mut ahead = *self;
        let is_next = ahead.word() == name && ahead.eat(b'(');
        if is_next {
            *self = ahead;
        }
        is_next
    }

    /// The index of the next word in `names`.
    pub fn choice(&mut self, names: &[&str]) -> Parsed<u32> {
        let word = self.word();
        names.iter().position(|name| *name == word).map(|i| i as u32).ok_or(Rule::UnknownName)
    }

    /// `[a,b,..]` packed with `bits` bits for each entry, and the number of entries.
    pub fn list(&mut self, bits: u32, entries: RangeInclusive<u32>) -> Parsed<(u32, u32)> {
        self.expect(b'[')?;
        let mut value = 0;
        for count in 1..=*entries.end() {
            value |= self.bounded(0..=(1 << bits) - 1)? << (bits * (count - 1));
            if entries.contains(&count) && self.eat(b']') {
                return Ok((value, count));
            }
            self.expect(b',')?;
        }
        Err(Rule::Syntax)
    }

    /// An integer expression within `range`, cut to 32 bits.
    #[inline]
    pub fn bounded(&mut self, range: RangeInclusive<i64>) -> Parsed<u32> {
        match self.integer()? {
            value if range.contains(&value) => Ok(value as u32),
            ..0 if *range.start() >= 0 => Err(Rule::Negative),
            _ => Err(Rule::TooWide),
        }
    }

    #[inline]
    pub fn integer(&mut self) -> Parsed<i64> {
        self.expression(1, 0)
    }

    /// A float or an integer expression. Between the bars of `|x|`, an operator would be ambiguous.
    pub fn number(&mut self, allows_operators: bool) -> Parsed<Number> {
        let mut ahead = *self;
        let sign = if ahead.eat(b'-') { -1.0 } else { 1.0 };
        if let Some(value) = ahead.float() {
            *self = ahead;
            return Ok(Number::Float(sign * value));
        }
        if allows_operators { self.integer() } else { self.term(0) }.map(Number::Integer)
    }

    fn float(&mut self) -> Option<f64> {
        let rest = self.rest();
        let whole = rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
        if !matches!(rest.get(whole), Some(b'.' | b'e' | b'E')) {
            return None;
        }
        let mut length = self.peek_word().len();
        if matches!(rest[length - 1..], [b'e' | b'E', b'+' | b'-', ..]) {
            length += 1 + rest[length + 1..].iter().take_while(|b| b.is_ascii_digit()).count();
        }
        let value = self.text[self.offset..][..length].parse().ok()?;
        self.advance(length);
        Some(value)
    }

    /// Skips an expression that names an undefined symbol, which the linker is to resolve.
    pub fn skip_unresolved(&mut self) -> bool {
        let start = *self;
        let mut trial = *self;
        if trial.integer() != Err(Rule::UndefinedSymbol) {
            return false;
        }
        let mut lenient = Cursor { symbols: &|_| Some(1), ..start };
        let is_expression = lenient.integer().is_ok();
        if is_expression {
            let end = start.offset + self.text[start.offset..lenient.offset].trim_end().len();
            (self.offset, self.unresolved) = (lenient.offset, Some((start.offset, end)));
        }
        is_expression
    }

    fn expression(&mut self, precedence: u8, depth: u32) -> Parsed<i64> {
        let mut left = self.term(depth)?;
        while !matches!(self.peek(), 0 | b',' | b']' | b')' | b':' | b'a'..=b'z') {
            let is_next = |(op, _): &&(&str, u8)| self.rest().starts_with(op.as_bytes());
            match OPERATORS.iter().find(is_next) {
                Some(&(operator, level)) if level >= precedence => {
                    self.advance(operator.len());
                    left = apply(operator, left, self.expression(level + 1, depth + 1)?)?;
                }
                _ => break,
            }
        }
        Ok(left)
    }

    fn term(&mut self, depth: u32) -> Parsed<i64> {
        let first = self.peek();
        match first {
            b'0'..=b'9' => self.literal(),
            _ if depth > MAX_NESTING => Err(Rule::Nesting),
            b'-' if depth == 0 && self.rest().starts_with(b"--") => Err(Rule::Syntax),
            b'-' | b'+' | b'~' | b'!' => {
                self.advance(1);
                let value = self.term(depth + 1)?;
                Ok(match first {
                    b'-' => value.wrapping_neg(),
                    b'~' => !value,
                    b'!' => (value == 0).into(),
                    _ => value,
                })
            }
            b'(' => {
                self.advance(1);
                let value = self.expression(1, depth + 1)?;
                self.expect(b')').map(|()| value)
            }
            _ => match self.word() {
                "" => Err(Rule::Syntax),
                name => (self.symbols)(name).ok_or(Rule::UndefinedSymbol),
            },
        }
    }

    #[inline]
    fn literal(&mut self) -> Parsed<i64> {
        let word = self.word();
        let (digits, radix) = match word.as_bytes() {
            &[digit] => return Ok((digit - b'0').into()),
            [b'0', b'x' | b'X', ..] => (&word[2..], 16),
            [.., b'h' | b'H'] => (&word[..word.len() - 1], 16),
            [b'0', b'b' | b'B', ..] => (&word[2..], 2),
            [b'0', ..] => (word, 8),
            _ => (word, 10),
        };
        u64::from_str_radix(digits, radix).map(|value| value as i64).map_err(|_| {
            if word.parse::<f64>().is_ok() && word.contains(['.', 'e']) {
                Rule::FloatForInteger
            } else {
                Rule::Syntax
            }
        })
    }
}

fn apply(operator: &str, left: i64, right: i64) -> Parsed<i64> {
    // A comparison that holds gives -1.
    let truth = |holds: bool| -i64::from(holds);
    Ok(match operator {
        "||" => (left != 0 || right != 0).into(),
        "&&" => (left != 0 && right != 0).into(),
        "==" => truth(left == right),
        "!=" | "<>" => truth(left != right),
        "<=" => truth(left <= right),
        ">=" => truth(left >= right),
        "<" => truth(left < right),
        ">" => truth(left > right),
        "<<" => left.wrapping_shl(right as u32),
        ">>" => (left as u64).wrapping_shr(right as u32) as i64,
        "+" => left.wrapping_add(right),
        "-" => left.wrapping_sub(right),
        "|" => left | right,
        "^" => left ^ right,
        "&" => left & right,
        "*" => left.wrapping_mul(right),
        "/" => left.checked_div(right).ok_or(Rule::Syntax)?,
        _ => left.checked_rem(right).ok_or(Rule::Syntax)?,
    })
}
