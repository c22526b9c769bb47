//! Made-up inputs: a pure function of a seed and a location, so two runs see the same ones.

/// What a made-up value is for. Each kind has its own stream.
#[derive(Clone, Copy)]
pub(crate) enum Stream {
    Scalar,
    Vector,
    Global,
    Local,
    Private,
    Opaque,
}

const EDGES: [u32; 8] = [
    u32::MAX,
    0x8000_0000,
    0x7fff_ffff,
    0xffff,
    0x3f80_0000,
    0x7f80_0000,
    0x7fc0_0000,
    0xffff_fff0,
];

pub(crate) fn mix(mut x: u64) -> u64 {
    x = (x ^ x >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    x = (x ^ x >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    x ^ x >> 31
}

/// Uniform bits would never make two values equal or a loop short, so these are a blend of small
/// integers, everyday floats, edge cases and noise.
pub(crate) fn word(seed: u64, stream: Stream, location: u64) -> u32 {
    let random = mix(mix(seed.wrapping_mul(8) + stream as u64 + 1).wrapping_add(mix(location)));
    let noise = (random >> 32) as u32;
    match random % 16 {
        0..4 => noise % 8,
        4..8 => noise % 4096,
        8..12 => noise & 0x807f_ffff | (122 + (random >> 8) as u32 % 12) << 23,
        12 => EDGES[noise as usize % EDGES.len()],
        _ => noise,
    }
}
