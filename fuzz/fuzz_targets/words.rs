//! Mutations by line and by word. Most of them still parse, so they reach the passes.

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    let text = std::str::from_utf8(&data[..size]).ok();
    match text.and_then(|text| mutate(text, seed)).filter(|new| new.len() <= max_size) {
        Some(new) => {
            data[..new.len()].copy_from_slice(new.as_bytes());
            new.len()
        }
        None => libfuzzer_sys::fuzzer_mutate(data, size, max_size),
    }
});

/// `None` leaves the text to the fuzzer's own mutations.
fn mutate(text: &str, seed: u32) -> Option<String> {
    let mut random = fastrand::Rng::with_seed(seed.into());
    let mut lines: Vec<&str> = text.split_inclusive('\n').collect();
    let (a, b) = (random.choice(0..lines.len())?, random.choice(0..lines.len())?);
    match random.u8(..8) {
        0 => _ = lines.remove(a),
        1 => lines.insert(a, lines[b]),
        2 => lines.swap(a, b),
        3..6 => return replace_word(text, &mut random),
        _ => return None,
    }
    Some(lines.concat())
}

/// Puts another word of the text, of the same kind, in the place of one.
fn replace_word(text: &str, random: &mut fastrand::Rng) -> Option<String> {
    let kind = |word: &str| match word.as_bytes()[0] {
        b'A'..=b'Z' => b'A',
        b'a'..=b'z' => b'a',
        b'0'..=b'9' | b'-' => b'0',
        sign => sign,
    };
    let words: Vec<&str> =
        text.split([' ', '\n', ',', ':', '.']).filter(|w| !w.is_empty()).collect();
    let old = *random.choice(&words)?;
    let others: Vec<_> =
        words.iter().filter(|&&word| word != old && kind(word) == kind(old)).collect();
    let start = wavemir_mir::line::offset_in(text, old);
    Some([&text[..start], random.choice(others)?, &text[start + old.len()..]].concat())
}
