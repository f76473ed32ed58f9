//! Splits PTX into words, strings and single marks, without comments.

#[derive(Clone, Copy)]
pub struct Tokens<'a> {
    text: &'a str,
    /// Empty at the end.
    pub current: &'a str,
    /// Where `current` starts.
    pub start: usize,
    /// Where the token before `current` ends.
    end: usize,
}

fn is_in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'_' | b'%' | b'$') || !byte.is_ascii()
}

impl<'a> Tokens<'a> {
    pub fn new(text: &'a str) -> Self {
        let text = text.trim_start_matches('\u{feff}');
        let mut tokens = Self { text, current: "", start: 0, end: 0 };
        tokens.take();
        tokens
    }

    pub fn take(&mut self) -> &'a str {
        let bytes = self.text.as_bytes();
        let past =
            |from: usize, found: Option<usize>| found.map_or(bytes.len(), |at| from + at + 1);
        self.end = self.start + self.current.len();
        let mut start = self.end;
        loop {
            start = match &bytes[start..] {
                [b' ' | b'\t' | b'\r' | b'\n', ..] => start + 1,
                [b'/', b'/', rest @ ..] => past(start + 2, memchr::memchr(b'\n', rest)),
                [b'/', b'*', rest @ ..] => past(start + 3, memchr::memmem::find(rest, b"*/")),
                _ => break,
            };
        }
        let mut end = start;
        loop {
            end += match &bytes[end..] {
                [byte, ..] if is_in_word(*byte) => 1,
                [b':', b':', ..] => 2,
                _ => break,
            };
        }
        if end == start {
            end = match &bytes[start..] {
                [b'"', rest @ ..] => past(start + 1, memchr::memchr2(b'"', b'\n', rest)),
                rest => start + rest.len().min(1),
            };
        }
        self.start = start;
        std::mem::replace(&mut self.current, &self.text[start..end])
    }

    pub fn eat(&mut self, token: &str) -> bool {
        let found = self.current == token;
        if found {
            self.take();
        }
        found
    }

    pub fn expect(&mut self, token: &str) -> Option<()> {
        self.eat(token).then_some(())
    }

    /// The text from `start` to the last token taken.
    pub fn since(&self, start: usize) -> &'a str {
        self.text.get(start..self.end).unwrap_or_default()
    }

    /// At the end, or where another function starts.
    pub fn at_boundary(&self) -> bool {
        matches!(self.current, "" | ".func" | ".entry")
    }

    /// Skips the rest of the line that `current` is on.
    pub fn skip_line(&mut self) {
        self.current = self.text[self.start..].lines().next().unwrap_or_default();
        self.take();
    }

    /// An integer, or the bits of a float written as `0f` or `0d` and hex digits.
    pub fn constant(&mut self) -> Option<u64> {
        let negative = self.eat("-");
        let word = self.take();
        let word = word.strip_suffix('U').unwrap_or(word);
        let (digits, radix) = match word.split_at_checked(2) {
            Some(("0x" | "0X", digits)) => (digits, 16),
            Some(("0f" | "0F" | "0d" | "0D", digits)) if !negative => (digits, 16),
            Some(("0b" | "0B", digits)) => (digits, 2),
            _ => (word, if word.starts_with('0') { 8 } else { 10 }),
        };
        let value = u64::from_str_radix(digits, radix).ok()?;
        Some(if negative { value.wrapping_neg() } else { value })
    }
}
