//! Cuts a text into statements, without their comments.

use std::ops::Range;

#[derive(Clone, Copy)]
pub(super) struct Statement<'a> {
    /// Empty for a line that holds nothing.
    pub text: &'a str,
    pub start: usize,
    pub has_comment: bool,
}

#[derive(Clone)]
pub(super) struct Statements<'a> {
    text: &'a str,
    at: usize,
}

impl<'a> Statements<'a> {
    pub fn new(text: &'a str, range: Range<usize>) -> Self {
        Self { text: &text[..range.end], at: range.start }
    }

    /// The text that is left, and where it starts.
    pub fn rest(&self) -> (&'a str, usize) {
        (&self.text[self.at..], self.at)
    }

    pub fn skip_rest(&mut self) {
        self.at = self.text.len();
    }

    /// Takes the statements up to the directive that closes a block, and passes that. Blocks that
    /// start with one of `openers` nest. `None` if the text ends first.
    pub fn block(&mut self, openers: &[&str], closers: &[&str]) -> Option<Self> {
        let (start, mut depth) = (self.at, 0);
        loop {
            let end = self.at;
            let word = self.next()?.text.split([' ', '\t']).next().unwrap_or("");
            if openers.contains(&word) {
                depth += 1;
            } else if closers.contains(&word) && depth > 0 {
                depth -= 1;
            } else if closers.contains(&word) {
                return Some(Self::new(self.text, start..end));
            }
        }
    }
}

impl<'a> Iterator for Statements<'a> {
    type Item = Statement<'a>;

    fn next(&mut self) -> Option<Statement<'a>> {
        let bytes = self.text.as_bytes();
        if self.at == bytes.len() {
            return None;
        }
        let (mut at, mut code, mut has_comment) = (self.at, None, false);
        loop {
            let length = match bytes[at..] {
                [] | [b'\n' | b'\r', ..] => break,
                [b' ' | b'\t', ..] => {
                    at += 1;
                    continue;
                }
                [b'/', b'*', ..] => {
                    // One that is never closed is an error of this statement, and ends the text.
                    let Some(length) = self.text[at + 2..].find("*/") else {
                        code = Some(code.map_or(at, |code: Range<usize>| code.start)..at + 2);
                        at = bytes.len();
                        break;
                    };
                    (at, has_comment) = (at + length + 4, true);
                    continue;
                }
                [b';', ..] | [b'/', b'/', ..] => 0,
                [b'#', ..] if code.is_none() => 0,
                [b'"', ..] => string_length(&bytes[at..]),
                [b'\'', b'\\', b' '..0x80, b'\'', ..] => 4,
                [b'\'', b' '..0x80, b'\'', ..] => 3,
                _ => 1 + bytes[at + 1..].iter().take_while(|&&byte| is_plain(byte)).count(),
            };
            if length == 0 {
                (at, has_comment) = (at + line_length(&bytes[at..]), true);
                break;
            }
            code = Some(code.map_or(at, |code| code.start)..at + length);
            at += length;
        }
        self.at = bytes.len().min(at + if bytes[at..].starts_with(b"\r\n") { 2 } else { 1 });
        let code = code.unwrap_or(at..at);
        Some(Statement { start: code.start, text: &self.text[code], has_comment })
    }
}

fn is_plain(byte: u8) -> bool {
    byte > b'\'' && byte != b';' && byte != b'/'
}

fn line_length(bytes: &[u8]) -> usize {
    bytes.iter().take_while(|&&byte| byte != b'\n' && byte != b'\r').count()
}

/// One that is not closed runs to the end of its line.
fn string_length(bytes: &[u8]) -> usize {
    let mut is_escaped = false;
    for (at, &byte) in bytes.iter().enumerate().skip(1) {
        match byte {
            b'\n' | b'\r' => return at,
            b'"' if !is_escaped => return at + 1,
            _ => is_escaped = byte == b'\\' && !is_escaped,
        }
    }
    bytes.len()
}
