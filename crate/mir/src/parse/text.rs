//! Small scans of MIR and IR text that need no context.

use std::borrow::Cow;

/// The keywords that may follow the operands of an instruction.
pub(super) const TRAILERS: [&str; 9] = [
    "pre-instr-symbol",
    "post-instr-symbol",
    "heap-alloc-marker",
    "pcsections",
    "mmra",
    "cfi-type",
    "deactivation-symbol",
    "debug-instr-number",
    "debug-location",
];

/// Splits at each `separator` that is outside brackets, quotes and `/* */`.
pub fn split_outside_brackets(text: &str, separator: u8) -> impl Iterator<Item = &str> {
    let mut rest = Some(text);
    std::iter::from_fn(move || {
        let text = rest?;
        let end = find_outside_brackets(text, |byte| byte == separator);
        rest = end.map(|end| &text[end + 1..]);
        Some(&text[..end.unwrap_or(text.len())])
    })
}

/// The first ASCII byte outside brackets, quotes and `/* */` that the test accepts.
pub fn find_outside_brackets(text: &str, wanted: impl Fn(u8) -> bool) -> Option<usize> {
    let bytes = text.as_bytes();
    let (mut depth, mut at) = (0usize, 0);
    while let Some(&byte) = bytes.get(at) {
        match byte {
            _ if depth == 0 && wanted(byte) => return Some(at),
            b'"' | b'`' => at += 1 + memchr::memchr(byte, &bytes[at + 1..])?,
            b'/' if bytes.get(at + 1) == Some(&b'*') => at += 1 + text[at..].find("*/")?,
            b'(' | b'[' | b'{' | b'<' => depth += 1,
            b')' | b']' | b'}' | b'>' => depth = depth.saturating_sub(1),
            _ => {}
        }
        at += 1;
    }
    None
}

/// A name as IR writes it, without its quotes and `\XX` escapes.
pub fn unquote(name: &str) -> Cow<'_, str> {
    let Some(inside) = name.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) else {
        return name.into();
    };
    let (mut bytes, mut rest) = (Vec::new(), inside);
    while let Some((plain, escape)) = rest.split_once('\\') {
        bytes.extend(plain.bytes());
        let code = escape.get(..2).and_then(|digits| u8::from_str_radix(digits, 16).ok());
        bytes.push(code.unwrap_or(b'\\'));
        rest =
            if code.is_some() { &escape[2..] } else { escape.strip_prefix('\\').unwrap_or(escape) };
    }
    bytes.extend(rest.bytes());
    String::from_utf8_lossy(&bytes).into_owned().into()
}
