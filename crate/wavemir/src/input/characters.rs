//! Undoes what editors, shells and web pages do to characters.

use std::borrow::Cow;

use super::rewrite::Rewrite;

/// Turns a file's bytes into text. UTF-16, which Windows PowerShell writes for `>`, is known by
/// its byte order mark or its zero bytes. Other bytes that are not UTF-8 become U+FFFD.
pub fn decode(bytes: &[u8]) -> (Cow<'_, str>, Option<&'static str>) {
    let unit: fn([u8; 2]) -> u16 = match bytes {
        [0xff, 0xfe, ..] | [1..=0x7f, 0, 1..=0x7f, 0, ..] => u16::from_le_bytes,
        [0xfe, 0xff, ..] | [0, 1..=0x7f, 0, 1..=0x7f, ..] => u16::from_be_bytes,
        _ => {
            return match std::str::from_utf8(bytes) {
                Ok(text) => (text.into(), None),
                Err(_) => {
                    (String::from_utf8_lossy(bytes), Some("Replaced bytes that are not UTF-8."))
                }
            };
        }
    };
    let units: Vec<_> = bytes.as_chunks().0.iter().map(|&pair| unit(pair)).collect();
    let text = String::from_utf16_lossy(units.strip_prefix(&[0xfeff]).unwrap_or(&units));
    (text.into(), Some("Read the file as UTF-16."))
}

const BOM: &str = "Skipped a byte order mark.";
const LINE_ENDS: &str = "Read CR and CRLF as line ends.";
pub const TABS: &str = "Read tabs as spaces.";
const SPACES: &str = "Read no-break and other special spaces as plain ones.";
const INVISIBLE: &str = "Skipped invisible characters.";
const COLOURS: &str = "Skipped terminal colour codes.";

pub fn simplify<'a>(text: &'a str, notes: &mut Vec<String>) -> Option<Rewrite<'a>> {
    // Without an early exit, this compiles to vector instructions.
    let is_odd = |byte: u8| !(b' '..0x7f).contains(&byte) & (byte != b'\n');
    if !text
        .as_bytes()
        .chunks(4096)
        .any(|chunk| chunk.iter().fold(false, |odd, &byte| odd | is_odd(byte)))
    {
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
