//! The operand of `S_WAITCNT`: how many operations may still be pending on each counter.

use wavemir_isa::{Generation, Target};

/// Vector memory; exports and reads of store data; LDS, GDS, scalar memory and messages.
pub(super) const VM: usize = 0;
pub(super) const EXP: usize = 1;
pub(super) const LGKM: usize = 2;
pub(super) const COUNTERS: [usize; 3] = [VM, EXP, LGKM];

/// By counter.
pub(super) type Counts = [u32; 3];
pub(super) const NO_WAIT: u32 = u32::MAX;

/// The largest value of each field.
pub(super) fn limits(target: &Target) -> Counts {
    [if target.generation() >= Generation::Gfx9 { 63 } else { 15 }, 7, 15]
}

pub(super) fn encode(target: &Target, counts: Counts) -> i64 {
    let [vm, exp, lgkm] = COUNTERS.map(|counter| counts[counter].min(limits(target)[counter]));
    (vm & 15 | exp << 4 | lgkm << 8 | vm >> 4 << 14).into()
}

pub(super) fn decode(target: &Target, operand: i64) -> Counts {
    let bits = operand as u32;
    [(bits & 15 | bits >> 14 << 4) & limits(target)[VM], bits >> 4 & 7, bits >> 8 & 15]
}
