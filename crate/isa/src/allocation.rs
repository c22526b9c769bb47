//! How many registers a wave is given, and what that does to the number of waves.

use crate::Generation::*;
use crate::{Generation, Target, feature};

impl Generation {
    /// The most waves on a SIMD. `None` where SGPRs do not limit them.
    pub fn waves_by_sgprs(self, sgprs: u32) -> Option<u32> {
        // The most SGPRs for ten waves, for nine, and so on.
        let steps: &[u32] = match self {
            Gfx6 | Gfx7 => &[48, 56, 64, 72, 80],
            Gfx8 | Gfx9 => &[80, 88, 100],
            _ => return None,
        };
        Some(10 - steps.iter().filter(|&&most| sgprs > most).count() as u32)
    }
}

impl Target {
    pub fn addressable_sgprs(&self) -> u32 {
        match self.generation() {
            _ if self.has(feature::SGPR_INIT_BUG) => 96,
            Gfx10 | Gfx11 | Gfx12 => 106,
            Gfx8 | Gfx9 => 102,
            _ => 104,
        }
    }

    /// The SGPRs that hardware adds for VCC, the flat scratch base and XNACK.
    pub fn extra_sgprs(&self, uses_vcc: bool, uses_flat_scratch: bool, uses_xnack: bool) -> u32 {
        let flat_scratch = uses_flat_scratch || self.has(feature::ARCHITECTED_FLAT_SCRATCH);
        match self.generation() {
            Gfx8 | Gfx9 if flat_scratch => 6,
            Gfx8 | Gfx9 if uses_xnack => 4,
            Gfx6 | Gfx7 if flat_scratch => 4,
            _ => 2 * u32::from(uses_vcc),
        }
    }

    /// Whether those count against the addressable ones. Later GPUs keep them apart.
    pub fn addresses_extra_sgprs(&self) -> bool {
        self.generation() <= Gfx7 || self.has(feature::SGPR_INIT_BUG)
    }

    /// From gfx90a on, AGPRs follow the VGPRs in one file.
    pub fn total_vgprs(&self, vgprs: u32, agprs: u32) -> u32 {
        match self.has(feature::GFX90A_INSTS) && agprs > 0 {
            true => vgprs.next_multiple_of(4) + agprs,
            false => vgprs.max(agprs),
        }
    }

    /// The low bits of `PGM_RSRC1`, for a wave that asks for at least one register of each kind.
    pub fn register_blocks(&self, vgprs: u32, sgprs: u32) -> u32 {
        let scalar = if self.generation() >= Gfx10 { 0 } else { sgprs.div_ceil(8) - 1 };
        (vgprs.div_ceil(self.vgpr_block()) - 1) & 63 | (scalar & 15) << 6
    }

    /// The unit in which `PGM_RSRC1` counts VGPRs.
    pub fn vgpr_block(&self) -> u32 {
        if self.has(feature::GFX90A_INSTS) || self.is_wave32() { 8 } else { 4 }
    }
}
