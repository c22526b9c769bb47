//! Any bytes as machine code, for the family that the first picks.
#![no_main]

use std::sync::LazyLock;

use wavemir_isa::Target;
use wavemir_mc::{Decoder, Encoder, FAMILIES};

static DECODERS: LazyLock<Vec<Decoder>> = LazyLock::new(|| {
    let encoders = FAMILIES.iter().filter_map(|gpu| Encoder::new(&Target::named(gpu)?));
    encoders.map(Decoder::new).collect()
});

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Some((&family, bytes)) = data.split_first() else { return };
    let decoder = &DECODERS[usize::from(family) % DECODERS.len()];
    let Some((inst, size)) = decoder.decode(bytes) else { return };
    assert!((4..=bytes.len()).contains(&size));
    let encoder = decoder.encoder();
    let (again, _) = decoder.decode(&encoder.bytes(&inst)).expect("its own bytes decode");
    assert_eq!(encoder.text(&again), encoder.text(&inst));
});
