//! Searches of a whole input, for which those of `str` are several times too slow.

use memchr::memmem;

pub fn places<'a>(text: &'a str, word: &'a str) -> impl Iterator<Item = usize> {
    memmem::find_iter(text.as_bytes(), word.as_bytes())
}

/// As `str::lines`, for a text with no carriage returns.
pub fn lines(text: &str) -> impl Iterator<Item = &str> {
    let unended = (!text.is_empty() && !text.ends_with('\n')).then_some(text.len());
    let mut start = 0;
    let ends = memchr::memchr_iter(b'\n', text.as_bytes()).chain(unended);
    ends.map(move |end| &text[std::mem::replace(&mut start, end + 1)..end])
}

pub fn has(text: &str, word: &str) -> bool {
    places(text, word).next().is_some()
}
