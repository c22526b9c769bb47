//! The YAML of a metadata block: maps and lists, by indentation or in brackets, and scalars.

use crate::document::Node;
use crate::lexer::SyntaxError;
use std::collections::BTreeMap;

const MAX_DEPTH: usize = 64;

type Parsed<T = Node> = Result<T, SyntaxError>;

pub(super) fn parse(text: &str) -> Parsed {
    let mut parser = Parser { text, at: 0, line_start: 0, depth: 0 };
    parser.skip_blank();
    parser.skip_marker("---");
    let root = if parser.is_at_end() { Node::default() } else { parser.block()? };
    parser.skip_marker("...");
    if parser.rest().is_empty() {
        Ok(root)
    } else {
        parser.fail("this is not indented as what it follows")
    }
}

struct Parser<'a> {
    text: &'a str,
    at: usize,
    line_start: usize,
    depth: usize,
}

fn ends_word(rest: &str) -> bool {
    rest.chars().next().is_none_or(|next| next.is_ascii_whitespace())
}

fn starts_comment(rest: &str) -> bool {
    rest.starts_with([';', '#']) || rest.starts_with("//")
}

impl<'a> Parser<'a> {
    fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    fn column(&self) -> usize {
        self.at - self.line_start
    }

    fn fail<T>(&self, message: &str) -> Parsed<T> {
        let length = self.rest().find(['\n', '\r']).unwrap_or(self.rest().len());
        Err(SyntaxError::new(self.at..self.at + length, message))
    }

    /// Whether this word comes next.
    fn is_at(&self, word: &str) -> bool {
        self.rest().strip_prefix(word).is_some_and(ends_word)
    }

    fn is_at_end(&self) -> bool {
        self.rest().is_empty() || self.is_at("...")
    }

    fn skip_marker(&mut self, marker: &str) {
        if self.is_at(marker) {
            self.pass(marker.len());
        }
    }

    fn pass(&mut self, length: usize) {
        self.at += length;
        self.skip_blank();
    }

    fn skip_blank(&mut self) {
        loop {
            let rest = self.rest();
            match rest.bytes().next() {
                Some(b' ' | b'\t') => self.at += 1,
                Some(b'\n' | b'\r') => (self.at, self.line_start) = (self.at + 1, self.at + 1),
                _ if starts_comment(rest) => {
                    self.at += rest.find(['\n', '\r']).unwrap_or(rest.len())
                }
                _ => return,
            }
        }
    }

    fn nested(&mut self, read: fn(&mut Self) -> Parsed) -> Parsed {
        if self.depth == MAX_DEPTH {
            return self.fail("metadata may be 64 levels deep");
        }
        self.depth += 1;
        let node = read(self);
        self.depth -= 1;
        node
    }

    /// A node whose parts are the lines that start in the current column.
    fn block(&mut self) -> Parsed {
        let column = self.column();
        if self.is_at("-") {
            let mut items = Vec::new();
            while self.is_at("-") && self.column() == column {
                self.pass(1);
                items.push(self.inside(column, false)?);
            }
            return Ok(Node::List(items));
        }
        let (mut start, mut entries) = (self.at, BTreeMap::new());
        let mut key = self.value(false)?;
        if !self.is_at(":") {
            return Ok(key);
        }
        loop {
            let span = start..self.at;
            self.pass(1);
            if entries.insert(key, self.inside(column, true)?).is_some() {
                return Err(SyntaxError::new(span, "this key is given twice"));
            }
            if self.is_at_end() || self.column() != column {
                return Ok(Node::Map(entries));
            }
            start = self.at;
            key = self.value(false)?;
            if !self.is_at(":") {
                self.at = start;
                return self.fail("expected a key and a colon");
            }
        }
    }

    /// What follows a key or a dash in this column. A key's list need not be indented.
    fn inside(&mut self, column: usize, is_after_key: bool) -> Parsed {
        let is_inside =
            self.column() > column || is_after_key && self.column() == column && self.is_at("-");
        if is_inside && !self.is_at_end() { self.nested(Self::block) } else { Ok("".into()) }
    }

    fn value(&mut self, is_in_brackets: bool) -> Parsed {
        let is_text = self.is_at("!str");
        if is_text || self.is_at("!int") {
            self.pass(4);
        }
        let text = match self.rest().bytes().next() {
            Some(b'[' | b'{') => return self.nested(Self::bracketed),
            Some(b'"' | b'\'') => self.quoted()?,
            Some(b'&' | b'*' | b'!' | b'|' | b'>') => {
                return self.fail("anchors, tags and text of several lines are not supported");
            }
            _ => self.plain(is_in_brackets).into(),
        };
        self.skip_blank();
        // As in LLVM, quotes do not keep a scalar from being a number.
        Ok(if is_text { None } else { typed(&text) }.unwrap_or(text.as_str().into()))
    }

    fn plain(&mut self, is_in_brackets: bool) -> &'a str {
        let rest = self.rest();
        let ends = |&(at, letter): &(usize, char)| match letter {
            '\n' | '\r' | ';' => true,
            ':' => ends_word(&rest[at + 1..]),
            ' ' | '\t' => starts_comment(&rest[at + 1..]),
            ',' | ']' | '}' => is_in_brackets,
            _ => false,
        };
        let length = rest.char_indices().find(ends).map_or(rest.len(), |it| it.0);
        self.at += length;
        rest[..length].trim_end()
    }

    fn quoted(&mut self) -> Parsed<String> {
        let (mut letters, mut text) = (self.rest().chars(), String::new());
        let quote = letters.next();
        loop {
            let letter = match letters.next() {
                None | Some('\n' | '\r') => return self.fail("this string is not closed"),
                Some('\'') if quote == Some('\'') && letters.as_str().starts_with('\'') => {
                    letters.next()
                }
                Some('\\') if quote == Some('"') => escaped(&mut letters),
                letter if letter == quote => break,
                letter => letter,
            };
            let Some(letter) = letter else {
                return self.fail("this string has an unknown escape");
            };
            text.push(letter);
        }
        self.at = self.text.len() - letters.as_str().len();
        Ok(text)
    }

    fn bracketed(&mut self) -> Parsed {
        let is_map = self.rest().starts_with('{');
        let (close, mut items, mut entries) =
            (if is_map { '}' } else { ']' }, Vec::new(), BTreeMap::new());
        self.pass(1);
        while !self.rest().starts_with(close) {
            let item = self.value(true)?;
            if !is_map {
                items.push(item);
            } else if self.rest().starts_with(':') {
                self.pass(1);
                entries.insert(item, self.value(true)?);
            } else {
                return self.fail("expected a colon");
            }
            if self.rest().starts_with(',') {
                self.pass(1);
            } else if !self.rest().starts_with(close) {
                return self.fail("expected a comma or a closing bracket");
            }
        }
        self.pass(1);
        Ok(if is_map { Node::Map(entries) } else { Node::List(items) })
    }
}

fn escaped(letters: &mut std::str::Chars) -> Option<char> {
    let digits = match letters.next()? {
        'x' => 2,
        'u' => 4,
        'U' => 8,
        letter => {
            let at = "0abtnvfre \"/\\N_LP".find(letter)?;
            return "\0\x07\x08\t\n\x0b\x0c\r\x1b \"/\\\u{85}\u{a0}\u{2028}\u{2029}"
                .chars()
                .nth(at);
        }
    };
    let number = u32::from_str_radix(letters.as_str().get(..digits)?, 16).ok()?;
    letters.nth(digits - 1);
    char::from_u32(number)
}

fn typed(text: &str) -> Option<Node> {
    let is_any = |words: [&str; 4]| words.iter().any(|word| text.eq_ignore_ascii_case(word));
    match text.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok().map(Node::Number),
        None if is_any(["true", "yes", "y", "on"]) => Some(true.into()),
        None if is_any(["false", "no", "n", "off"]) => Some(false.into()),
        None => text.parse().map(Node::Number).or(text.parse().map(Node::Negative)).ok(),
    }
}
