//! The tokens of one statement of assembly.

use std::ops::Range;

/// What is wrong with a statement, and at which of its bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SyntaxError {
    pub span: Range<usize>,
    pub message: String,
}

impl SyntaxError {
    pub fn new(span: Range<usize>, message: impl Into<String>) -> Self {
        Self { span, message: message.into() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Token<'a> {
    /// Also a reference to a numeric label, such as `1f`. A symbol's `@` suffixes are part of it.
    Name(&'a str),
    Integer(i64),
    Float(f64),
    /// What stands between the quotes, with its escapes as they are written.
    Quoted(&'a str),
    /// An operator, a bracket or a separator.
    Mark(&'a str),
    /// A malformed number or string, or a character that assembly does not use.
    Invalid,
    /// The end of the text, or a comment that runs to it.
    End,
}

/// A place in a statement. Copy it to look ahead.
#[derive(Clone, Copy)]
pub struct Tokens<'a> {
    text: &'a str,
    token: Token<'a>,
    start: usize,
    end: usize,
    previous_end: usize,
}

impl<'a> Tokens<'a> {
    pub fn new(text: &'a str) -> Self {
        let mut tokens = Self { text, token: Token::End, start: 0, end: 0, previous_end: 0 };
        tokens.advance();
        tokens
    }

    pub fn peek(&self) -> Token<'a> {
        self.token
    }

    /// The token after the current one.
    pub fn peek_second(&self) -> Token<'a> {
        let mut ahead = *self;
        ahead.advance();
        ahead.token
    }

    /// Returns the current token, and moves past it.
    pub fn advance(&mut self) -> Token<'a> {
        self.previous_end = self.end;
        self.start = after_blanks(self.text, self.end);
        let (next, length) = lex(&self.text[self.start..]);
        self.end = self.start + length;
        std::mem::replace(&mut self.token, next)
    }

    /// The bytes of the current token.
    pub fn span(&self) -> Range<usize> {
        self.start..self.end
    }

    /// From `start` to the end of the last token that was passed.
    pub fn span_from(&self, start: usize) -> Range<usize> {
        start..self.previous_end.max(start)
    }

    pub fn text_of(&self, span: Range<usize>) -> &'a str {
        &self.text[span]
    }

    pub fn is_at_end(&self) -> bool {
        self.token == Token::End
    }

    pub fn is_at(&self, mark: &str) -> bool {
        self.token == Token::Mark(mark)
    }

    /// Moves past the mark if it is next.
    pub fn eat(&mut self, mark: &str) -> bool {
        let is_next = self.is_at(mark);
        if is_next {
            self.advance();
        }
        is_next
    }

    pub fn expect(&mut self, mark: &str) -> Result<(), SyntaxError> {
        if self.eat(mark) { Ok(()) } else { Err(self.error(format!("expected `{mark}`"))) }
    }

    /// `what` completes "expected …".
    pub fn name(&mut self, what: &str) -> Result<&'a str, SyntaxError> {
        let Token::Name(name) = self.token else {
            return Err(self.error(format!("expected {what}")));
        };
        self.advance();
        Ok(name)
    }

    /// An error at the current token.
    pub fn error(&self, message: impl Into<String>) -> SyntaxError {
        SyntaxError::new(self.span(), message)
    }
}

fn after_blanks(text: &str, mut at: usize) -> usize {
    loop {
        match text.as_bytes()[at..] {
            [b' ' | b'\t' | b'\r' | b'\n', ..] => at += 1,
            [b'/', b'*', ..] => match text[at + 2..].find("*/") {
                Some(length) => at += length + 4,
                None => return at,
            },
            _ => return at,
        }
    }
}

fn is_in_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'$' | b'@' | b'?')
}

fn run_of(bytes: &[u8], from: usize, belongs: impl Fn(u8) -> bool) -> usize {
    from + bytes[from..].iter().take_while(|&&byte| belongs(byte)).count()
}

/// The token that the text starts with, and its length.
fn lex(text: &str) -> (Token<'_>, usize) {
    let bytes = text.as_bytes();
    match bytes {
        [] | [b';', ..] | [b'/', b'/', ..] => (Token::End, 0),
        [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => number(text),
        [b'a'..=b'z' | b'A'..=b'Z' | b'_' | b'.' | b'$', ..] => {
            let length = run_of(bytes, 1, is_in_name);
            (Token::Name(&text[..length]), length)
        }
        [b'"', ..] => quoted(text),
        [b'\'', b'\\', letter @ ..0x80, b'\'', ..] => {
            let control =
                b"btnfr".iter().position(|it| it == letter).map(|nth| [8, 9, 10, 12, 13][nth]);
            (Token::Integer(control.unwrap_or((*letter).into())), 4)
        }
        [b'\'', letter @ ..0x80, b'\'', ..] => (Token::Integer((*letter).into()), 3),
        [b'<', b'<' | b'=' | b'>', ..]
        | [b'>', b'>' | b'=', ..]
        | [b'=' | b'!', b'=', ..]
        | [b'&', b'&', ..]
        | [b'|', b'|', ..]
        | [b':', b':', ..] => (Token::Mark(&text[..2]), 2),
        [first, ..] if first.is_ascii_punctuation() => (Token::Mark(&text[..1]), 1),
        _ => (Token::Invalid, text.chars().next().map_or(0, char::len_utf8)),
    }
}

fn quoted(text: &str) -> (Token<'_>, usize) {
    let mut is_escaped = false;
    for (at, byte) in text.bytes().enumerate().skip(1) {
        if byte == b'"' && !is_escaped {
            return (Token::Quoted(&text[1..at]), at + 1);
        }
        is_escaped = byte == b'\\' && !is_escaped;
    }
    (Token::Invalid, text.len())
}

fn number(text: &str) -> (Token<'_>, usize) {
    let bytes = text.as_bytes();
    let (radix, start) = match bytes {
        [b'0', b'x' | b'X', ..] => (16, 2),
        [b'0', b'b' | b'B', b'0'..=b'9', ..] => (2, 2),
        [b'0', b'0'..=b'9', ..] => (8, 1),
        _ => (10, 0),
    };
    let end = run_of(bytes, start, |byte| char::from(byte).is_digit(radix.max(10)));
    match (radix, &bytes[end..]) {
        (16, [b'.' | b'p' | b'P', ..]) => hex_float(text),
        (10, [b'.' | b'e' | b'E', ..]) => decimal_float(text, end),
        (10, [b'b' | b'f', rest @ ..]) if rest.first().is_none_or(|&next| !is_in_name(next)) => {
            (Token::Name(&text[..=end]), end + 1)
        }
        _ => {
            let value = u64::from_str_radix(&text[start..end], radix);
            // C's suffixes, as in `1ULL`, mean nothing.
            let end = run_of(bytes, end, |byte| matches!(byte, b'u' | b'U' | b'l' | b'L'));
            (value.map_or(Token::Invalid, |value| Token::Integer(value as i64)), end)
        }
    }
}

/// The end of an exponent whose letter is at `at`.
fn after_exponent(bytes: &[u8], at: usize) -> usize {
    let digits = at + 1 + usize::from(matches!(bytes.get(at + 1), Some(b'+' | b'-')));
    run_of(bytes, digits, |byte| byte.is_ascii_digit())
}

fn decimal_float(text: &str, mut end: usize) -> (Token<'_>, usize) {
    let bytes = text.as_bytes();
    if bytes[end] == b'.' {
        end = run_of(bytes, end + 1, |byte| byte.is_ascii_digit());
    }
    if matches!(bytes.get(end), Some(b'e' | b'E')) {
        end = after_exponent(bytes, end);
    }
    (text[..end].parse().map_or(Token::Invalid, Token::Float), end)
}

/// Such as `0x1.8p3`.
fn hex_float(text: &str) -> (Token<'_>, usize) {
    let bytes = text.as_bytes();
    let letter = run_of(bytes, 2, |byte| byte.is_ascii_hexdigit() || byte == b'.');
    if !matches!(bytes.get(letter), Some(b'p' | b'P')) {
        return (Token::Invalid, letter);
    }
    let end = after_exponent(bytes, letter);
    let (whole, fraction) = text[2..letter].split_once('.').unwrap_or((&text[2..letter], ""));
    let value = || {
        let digits = u128::from_str_radix(&format!("{whole}{fraction}"), 16).ok()?;
        let exponent: i16 = text[letter + 1..end].parse().ok()?;
        Some(digits as f64 * 2f64.powf(f64::from(exponent) - 4.0 * fraction.len() as f64))
    };
    (value().map_or(Token::Invalid, Token::Float), end)
}
