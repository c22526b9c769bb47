//! Undoes what editors, shells and web pages do to characters.

use std::borrow::Cow;

use encoding::all::UTF_8;
use encoding::{DecoderTrap, Encoding};

use super::rewrite::Rewrite;

/// Turns a file's bytes into text, with a note unless they were UTF-8. UTF-16, which Windows
/// PowerShell writes for `>`, is known by its byte order mark.
pub fn decode(bytes: &[u8]) -> (Cow<'_, str>, Option<String>) {
    let (text, encoding) = encoding::decode(bytes, DecoderTrap::Replace, UTF_8);
    let (text, name) = (text.unwrap_or_default(), encoding.name().to_uppercase());
    let is_lossy = text.contains(char::REPLACEMENT_CHARACTER)
        && encoding.decode(bytes, DecoderTrap::Strict).is_err();
    let note = match is_lossy {
        true => Some(format!("Replaced bytes that are not {name}.")),
        false => (encoding.name() != UTF_8.name()).then(|| format!("Read the file as {name}.")),
    };
    (text.into(), note)
}

const BOM: &str = "Skipped a byte order mark.";
const LINE_ENDS: &str = "Read CR and CRLF as line ends.";
pub const TABS: &str = "Read tabs as spaces.";
const SPACES: &str = "Read no-break and other special spaces as plain ones.";
const INVISIBLE: &str = "Skipped invisible characters.";
const COLOURS: &str = "Skipped terminal colour codes.";

pub fn simplify<'a>(text: &'a str, notes: &mut Vec<String>) -> Option<Rewrite<'a>> {
    let has_any =
        |bytes: &[u8]| bytes.iter().any(|&byte| memchr::memchr(byte, text.as_bytes()).is_some());
    if text.is_ascii() && !has_any(b"\r\t\x1a\x1b") {
        return None;
    }
    let mut out = Rewrite::of(text);
    let (mut done, mut in_string, mut in_comment) = (0, false, false);
    for (at, character) in text.char_indices() {
        let mut length = character.len_utf8();
        let (new, note) = match character {
            _ if at < done => continue,
            '\r' => {
                (in_string, in_comment) = (false, false);
                (
                    if ["\n", "\r\n"].iter().any(|end| text[at + 1..].starts_with(end)) {
                        ""
                    } else {
                        "\n"
                    },
                    LINE_ENDS,
                )
            }
            '\n' | '"' | ';' => {
                in_comment = character != '\n' && (in_comment || (character == ';' && !in_string));
                in_string = character != '\n' && in_string != (character == '"');
                continue;
            }
            _ if in_string || in_comment => continue,
            '\u{feff}' if at == 0 => ("", BOM),
            '\u{feff}' | '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{ad}' | '\u{1a}' => {
                ("", INVISIBLE)
            }
            '\t' if text[..at]
                .bytes()
                .rev()
                .take(64)
                .take_while(|&byte| byte != b'\n')
                .all(|byte| byte.is_ascii_whitespace()) =>
            {
                ("        ", TABS)
            }
            '\t' => (" ", TABS),
            '\u{1b}' => {
                let Some(code) = text[at + 1..].strip_prefix('[') else { continue };
                let digits =
                    code.bytes().take_while(|byte| byte.is_ascii_digit() || *byte == b';').count();
                length += 1 + digits + usize::from(code[digits..].starts_with(['m', 'K']));
                ("", COLOURS)
            }
            _ if character.is_whitespace() && !character.is_ascii() => (" ", SPACES),
            _ => continue,
        };
        out.keep(&text[done..at]);
        out.replace(&text[at..], new);
        done = at + length;
        if !notes.iter().any(|known| known == note) {
            notes.push(note.to_owned());
        }
    }
    out.keep(&text[done..]);
    (done > 0).then_some(out)
}
