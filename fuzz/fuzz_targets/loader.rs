//! Any bytes as a code object or a bundle: its listing, and the audit of that.
#![no_main]

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    let options = wavemir::Options::default();
    if let Ok(text) = wavemir::open(file, &options) {
        wavemir::audit(&text, &options);
    }
});
