//! On gfx90a, a 64-bit shift may borrow a VGPR between two swaps. llc does not update liveness
//! there, and marks the reads `undef` for its verifier's sake, although their values are needed.

use wavemir_isa::op;
use wavemir_mir::{Function, Site};

/// A shift that borrows a pair is followed by two swaps, and each may have no-ops before it.
const REACH: usize = 4;

pub fn is_read_despite_undef(f: &Function, read: Site) -> bool {
    let Some(reg) = f[read].phys() else { return false };
    match f[read.inst].opcode {
        op::V_SWAP_B32 => true,
        op::V_LSHLREV_B64_e64 | op::V_LSHRREV_B64_e64 | op::V_ASHRREV_I64_e64 => {
            let mut later = f.forward_from(f[read.inst].next).take(REACH);
            later.any(|it| f[it].opcode == op::V_SWAP_B32 && f[it].reads(reg))
        }
        _ => false,
    }
}
