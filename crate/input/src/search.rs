//! Searches of a whole input, for which those of `str` are several times too slow.

use memchr::memmem;

pub fn places<'a>(text: &'a str, word: &'a str) -> impl Iterator<Item = usize> {
    memmem::find_iter(text.as_bytes(), word.as_bytes())
}

pub fn has(text: &str, word: &str) -> bool {
    places(text, word).next().is_some()
}
