//! Machine code in hexadecimal: bytes, words, or the lines of a dump.

use std::ops::Range;

/// A run of digits, and the bytes that it stands for.
pub(super) struct Group {
    /// In the line.
    pub span: Range<usize>,
    pub size: usize,
    /// Whether each two digits are the next byte. Otherwise they are one little-endian number.
    pub is_in_order: bool,
}

#[derive(Default)]
pub(super) struct Hex {
    pub bytes: Vec<u8>,
    pub groups: Vec<Group>,
    /// Where what is not hex starts in the line.
    pub end: usize,
}

/// What earlier lines have shown of a dump's habits.
#[derive(Clone, Copy, Default)]
pub(super) struct Habits {
    /// Numbers with `0x` are words, so `0x0` is one too.
    pub has_words: bool,
    /// Groups of 4 or 8 digits are bytes in order, as with `xxd` and `llvm-objdump -s`.
    pub is_in_order: bool,
    /// A line starts with an address that has no colon, as with `od` and `hexdump`.
    pub has_bare_addresses: bool,
}

fn is_separator(letter: char) -> bool {
    letter.is_ascii_whitespace() || ",[]{}".contains(letter)
}

/// The digits of a number, and whether it has `0x`.
pub(super) fn digits(word: &str) -> Option<(&str, bool)> {
    let prefixed = word.strip_prefix("0x").or(word.strip_prefix("0X"));
    let digits = prefixed.map_or(word, |digits| digits.trim_end_matches(['u', 'U']));
    let is_hex = !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_hexdigit());
    is_hex.then_some((digits, prefixed.is_some()))
}

pub(super) fn number(word: &str) -> Option<u64> {
    u64::from_str_radix(digits(word)?.0, 16).ok()
}

/// Reads from `start` on. `may_have_letters` if the line may end with its bytes as characters.
pub(super) fn read(line: &str, start: usize, may_have_letters: bool, habits: &mut Habits) -> Hex {
    let is_word =
        |word| digits(word).is_some_and(|(digits, is_prefixed)| is_prefixed && digits.len() > 2);
    habits.has_words |= line[start..]
        .split(is_separator)
        .map_while(|it| (it.is_empty() || digits(it).is_some()).then_some(it))
        .any(is_word);
    let (hex, letters) = groups(line, start, may_have_letters, *habits);
    let Some(letters) = letters else { return hex };
    // The characters tell `xxd -e` from `xxd`.
    let shown = |&byte: &u8| if (b' '..=b'~').contains(&byte) { char::from(byte) } else { '.' };
    let agrees = |hex: &Hex| hex.bytes.iter().map(shown).collect::<String>().trim() == letters;
    let other = Habits { is_in_order: !habits.is_in_order, ..*habits };
    let (reversed, _) = groups(line, start, true, other);
    if agrees(&reversed) && !agrees(&hex) {
        *habits = other;
        return reversed;
    }
    hex
}

fn groups(line: &str, start: usize, may_have_letters: bool, habits: Habits) -> (Hex, Option<&str>) {
    let mut hex = Hex { end: start, ..Hex::default() };
    loop {
        let rest = &line[hex.end..];
        // Two blanks come before the characters, but `llvm-readelf` has only one after a full line.
        let is_apart = rest.starts_with("  ") || hex.bytes.len() == 16 && rest.len() == 17;
        if may_have_letters && is_apart && rest.trim().len() <= hex.bytes.len() {
            hex.end = line.len();
            return (hex, Some(rest.trim()));
        }
        let rest = rest.trim_start_matches(is_separator);
        hex.end = line.len() - rest.len();
        let word = rest.split(is_separator).next().unwrap_or("");
        let Some((digits, is_prefixed)) = digits(word) else { return (hex, None) };
        let (size, is_in_order) = match (digits.len(), is_prefixed) {
            (..=2, true) if !habits.has_words => (1, false),
            (..=8, true) => (4, false),
            (..=16, true) => (8, false),
            (length @ (4 | 8), false) => (length / 2, habits.is_in_order),
            (length @ (2 | 10..), false) if length % 2 == 0 => (length / 2, true),
            _ => return (hex, None),
        };
        if is_in_order {
            let pairs = (0..size).filter_map(|nth| number(&digits[2 * nth..][..2]));
            hex.bytes.extend(pairs.map(|byte| byte as u8));
        } else {
            hex.bytes.extend(&number(digits).unwrap_or(0).to_le_bytes()[..size]);
        }
        hex.groups.push(Group { span: hex.end..hex.end + word.len(), size, is_in_order });
        hex.end += word.len();
    }
}
