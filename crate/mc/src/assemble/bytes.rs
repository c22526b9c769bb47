//! A list of bytes, as `llvm-mc -disassemble` reads it, to assembly.

use super::assembled::{Assembled, Options, Problem};
use super::choice::opening_comments;
use super::tables::decoder_for;
use crate::decode::Decoder;
use crate::encoder::Encoder;
use std::ops::Range;
use std::rc::Rc;

struct Disassembly {
    encoder: Encoder,
    decoder: Rc<Decoder>,
    shows_encoding: bool,
    /// Those that are not decoded yet, and where each is written.
    bytes: Vec<u8>,
    spans: Vec<Range<usize>>,
    text: String,
    problems: Vec<Problem>,
}

/// Bytes are numbers as in C, or with `is_hex` pairs of digits. No instruction reaches across a
/// bracket, and what does not decode is an error between brackets and a warning elsewhere.
pub fn disassemble_list(
    list: &str,
    options: &Options,
    is_hex: bool,
    shows_encoding: bool,
) -> (String, Vec<Problem>) {
    let target = options.completed_by(opening_comments(list)).target();
    let Some(encoder) = Encoder::new(&target) else {
        return (String::new(), Assembled::unknown_gpu(target).problems);
    };
    let (bytes, spans, text, problems) = Default::default();
    let mut all = Disassembly {
        encoder,
        decoder: decoder_for(encoder),
        shows_encoding,
        bytes,
        spans,
        text,
        problems,
    };
    let (mut at, mut opening) = (list.len() - list.trim_start_matches('\u{feff}').len(), None);
    while let Some(&first) = list.as_bytes().get(at) {
        if let Some(byte) = usual_byte(&list.as_bytes()[at..]).filter(|_| !is_hex) {
            all.bytes.push(byte);
            all.spans.push(at..at + 4);
            at += 4 + usize::from(list.as_bytes()[at + 4] == b',');
            continue;
        }
        let rest = &list[at..];
        let to_end_of_line = || rest.find('\n').unwrap_or(rest.len());
        at += match first {
            _ if is_separator(first) => 1,
            b'#' | b';' | b'/' => to_end_of_line(),
            b'[' | b']' => {
                all.decode(opening.is_some());
                if opening.is_some() == (first == b'[') {
                    all.fail(at..at + 1, "this bracket has no partner", false);
                }
                opening = (first == b'[').then_some(at);
                1
            }
            _ => {
                let length = rest
                    .bytes()
                    .take_while(|&it| !is_separator(it) && !b"[]#".contains(&it))
                    .count();
                let length =
                    if is_hex && rest.is_char_boundary(2) { length.min(2) } else { length };
                match byte(&rest[..length], is_hex) {
                    Some(byte) => {
                        all.bytes.push(byte);
                        all.spans.push(at..at + length);
                        length
                    }
                    None => {
                        let example =
                            if is_hex { "`bf`" } else { "`0xbf`; bare digits need `-hex`" };
                        all.fail(
                            at..at + length,
                            &format!("expected a byte, such as {example}"),
                            false,
                        );
                        opening = None;
                        to_end_of_line()
                    }
                }
            }
        };
    }
    all.decode(opening.is_some());
    opening.into_iter().for_each(|at| all.fail(at..at + 1, "this bracket has no partner", false));
    all.problems.sort_by_cached_key(|problem| problem.span.start);
    (all.text, all.problems)
}

fn is_separator(byte: u8) -> bool {
    byte.is_ascii_whitespace() || byte == b','
}

/// Such as `0xbf`, which is nearly all that a list holds.
fn usual_byte(text: &[u8]) -> Option<u8> {
    let [b'0', b'x', high, low, b',' | b']' | b' ' | b'\n', ..] = *text else { return None };
    let digit = |byte: u8| char::from(byte).to_digit(16);
    Some((digit(high)? << 4 | digit(low)?) as u8)
}

fn byte(word: &str, is_hex: bool) -> Option<u8> {
    let (digits, radix) = match word.as_bytes() {
        [_, _] if is_hex => (word, 16),
        _ if is_hex => return None,
        [b'0', b'x' | b'X', ..] => (&word[2..], 16),
        [b'0', b'b' | b'B', ..] => (&word[2..], 2),
        [b'0', _, ..] => (word, 8),
        _ => (word, 10),
    };
    u8::from_str_radix(digits, radix).ok()
}

impl Disassembly {
    fn fail(&mut self, span: Range<usize>, message: &str, is_warning: bool) {
        self.problems.push(Problem { span, message: message.into(), is_warning });
    }

    fn decode(&mut self, is_bracketed: bool) {
        let mut at = 0;
        while at < self.bytes.len() {
            if let Some((inst, size)) = self.decoder.decode(&self.bytes[at..]) {
                // As llvm-mc, which encodes the instruction again: bits that mean nothing are lost.
                let bytes = self.shows_encoding.then(|| self.encoder.bytes(&inst));
                self.encoder.write_line(&mut self.text, &inst, bytes.as_deref());
                at += size;
                continue;
            }
            let end = if is_bracketed { self.bytes.len() } else { self.bytes.len().min(at + 4) };
            let message = format!("these bytes are no instruction of {}", self.encoder.gpu.name);
            self.fail(self.spans[at].start..self.spans[end - 1].end, &message, !is_bracketed);
            at = end;
        }
        self.bytes.clear();
        self.spans.clear();
    }
}
