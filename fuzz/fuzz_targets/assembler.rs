//! Assembles a text to text and to an object, and reads it as a listing and as a list of bytes.
//! A comment with `-mcpu=` at its top picks the GPU.

#![no_main]

use wavemir_mc::assemble::{Options, assemble, disassemble_list, is_listing, read_listing, reprint};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let options = Options::default();
    reprint(text, &options, true);
    disassemble_list(text, &options, false, true);
    let assembled =
        if is_listing(text) { read_listing(text, &options) } else { assemble(text, &options) };
    assert!(assembled.problems.iter().all(|problem| text.get(problem.span.clone()).is_some()));
    assert!(assembled.instructions.iter().all(|placed| text.get(placed.span.clone()).is_some()));
    if !assembled.has_errors() {
        wavemir_mc::elf::write(assembled.image);
    }
});
