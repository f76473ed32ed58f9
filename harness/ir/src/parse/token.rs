//! Splits LLVM IR into tokens.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// A keyword or number.
    Word,
    /// `%name`
    Local,
    /// `@name`
    Global,
    /// `!name`, or `!` alone
    Metadata,
    /// `#0`, `#dbg_value`
    Hash,
    /// `name:`
    Label,
    Text,
    Punctuation,
    End,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Token<'a> {
    pub kind: Kind,
    /// Without the sigil, quotes or colon.
    pub text: &'a str,
    pub line: usize,
}

impl Token<'_> {
    pub fn is(&self, text: &str) -> bool {
        matches!(self.kind, Kind::Word | Kind::Punctuation) && self.text == text
    }
}

/// Always ends with `Kind::End`. Nothing is an error here, as most lines are never looked at.
pub(super) fn tokenize(text: &str) -> Vec<Token<'_>> {
    let (mut tokens, mut line) = (Vec::new(), 0);
    let text = text.trim_start_matches('\u{feff}');
    let line_end = if text.contains('\n') { '\n' } else { '\r' };
    for whole in text.split(line_end) {
        line += 1;
        let mut rest = whole.trim_start();
        while let Some(first) = rest.chars().next().filter(|&first| first != ';') {
            let mut kind = match first {
                '%' => Kind::Local,
                '@' => Kind::Global,
                '!' => Kind::Metadata,
                '#' => Kind::Hash,
                '"' => Kind::Text,
                _ if is_word(first) => Kind::Word,
                _ => Kind::Punctuation,
            };
            let (text, mut after) = match kind {
                Kind::Punctuation => rest.split_at(first.len_utf8()),
                Kind::Word | Kind::Text => name(rest),
                _ => name(&rest[1..]),
            };
            if let (Kind::Word | Kind::Text, Some(beyond)) = (kind, after.strip_prefix(':')) {
                (kind, after) = (Kind::Label, beyond);
            }
            tokens.push(Token { kind, text, line });
            rest = after.trim_start();
        }
    }
    tokens.push(Token { kind: Kind::End, text: "the end of the file", line });
    tokens
}

fn is_word(character: char) -> bool {
    character.is_ascii_alphanumeric() || "_.$-+".contains(character)
}

fn name(text: &str) -> (&str, &str) {
    match text.strip_prefix('"') {
        Some(quoted) => quoted.split_once('"').unwrap_or((quoted, "")),
        None => text.split_at(text.find(|character| !is_word(character)).unwrap_or(text.len())),
    }
}

/// Resolves the `\5C` escapes of a quoted name.
pub(super) fn unescape(name: &str) -> String {
    let mut pieces = name.split('\\');
    let mut bytes = pieces.next().unwrap_or_default().as_bytes().to_vec();
    for piece in pieces {
        let escaped = piece.get(..2).and_then(|digits| u8::from_str_radix(digits, 16).ok());
        bytes.push(escaped.unwrap_or(b'\\'));
        bytes.extend(piece.bytes().skip(if escaped.is_some() { 2 } else { 0 }));
    }
    String::from_utf8_lossy(&bytes).into_owned()
}
