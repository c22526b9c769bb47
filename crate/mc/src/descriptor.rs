//! The fields of the 64 bytes that tell the hardware how to start an HSA kernel.

use crate::bits::{deposit, low_bits};
use wavemir_isa::Generation::{self, *};
use wavemir_isa::{Feature, Target, feature};

pub const SIZE: usize = 64;
/// Where the distance from the descriptor to the code goes.
pub const ENTRY_OFFSET: u64 = 16;

// The first bit of each packed word.
pub const RSRC3: u32 = 44 * 8;
pub const RSRC1: u32 = 48 * 8;
pub const RSRC2: u32 = 52 * 8;
pub const PROPERTIES: u32 = 56 * 8;

#[derive(Clone, Copy)]
enum Gpus {
    All,
    Within(Generation, Generation),
    With(Feature),
    Without(Feature),
    /// From gfx7 on, unless hardware sets up the flat scratch base.
    FlatScratch,
}

/// What one `.amdhsa_` directive sets. One with no bits only enters into the count of registers.
pub struct Field {
    pub name: &'static str,
    pub at: u32,
    pub bits: u32,
    gpus: Gpus,
}

const fn row(name: &'static str, at: u32, bits: u32, gpus: Gpus) -> Field {
    Field { name, at, bits, gpus }
}

const ALL: Gpus = Gpus::All;
const RDNA: Gpus = Gpus::Within(Gfx10, Gfx12);
const BEFORE_GFX12: Gpus = Gpus::Within(Gfx6, Gfx11);
const GFX90A: Gpus = Gpus::With(feature::GFX90A_INSTS);
const PRELOADING: Gpus = Gpus::With(feature::KERNARG_PRELOAD);
const ARCHITECTED: Gpus = Gpus::With(feature::ARCHITECTED_FLAT_SCRATCH);
const NOT_ARCHITECTED: Gpus = Gpus::Without(feature::ARCHITECTED_FLAT_SCRATCH);

/// In the order in which LLVM prints them.
pub static FIELDS: [Field; 50] = [
    row("group_segment_fixed_size", 0, 32, ALL),
    row("private_segment_fixed_size", 32, 32, ALL),
    row("kernarg_size", 64, 32, ALL),
    row("user_sgpr_count", RSRC2 + 1, 5, ALL),
    row("user_sgpr_private_segment_buffer", PROPERTIES, 1, NOT_ARCHITECTED),
    row("user_sgpr_dispatch_ptr", PROPERTIES + 1, 1, ALL),
    row("user_sgpr_queue_ptr", PROPERTIES + 2, 1, ALL),
    row("user_sgpr_kernarg_segment_ptr", PROPERTIES + 3, 1, ALL),
    row("user_sgpr_dispatch_id", PROPERTIES + 4, 1, ALL),
    row("user_sgpr_flat_scratch_init", PROPERTIES + 5, 1, NOT_ARCHITECTED),
    row("user_sgpr_kernarg_preload_length", PROPERTIES + 16, 7, PRELOADING),
    row("user_sgpr_kernarg_preload_offset", PROPERTIES + 23, 9, PRELOADING),
    row("user_sgpr_private_segment_size", PROPERTIES + 6, 1, ALL),
    row("wavefront_size32", PROPERTIES + 10, 1, RDNA),
    row("uses_dynamic_stack", PROPERTIES + 11, 1, ALL),
    row("enable_private_segment", RSRC2, 1, ARCHITECTED),
    row("system_sgpr_private_segment_wavefront_offset", RSRC2, 1, NOT_ARCHITECTED),
    row("system_sgpr_workgroup_id_x", RSRC2 + 7, 1, ALL),
    row("system_sgpr_workgroup_id_y", RSRC2 + 8, 1, ALL),
    row("system_sgpr_workgroup_id_z", RSRC2 + 9, 1, ALL),
    row("system_sgpr_workgroup_info", RSRC2 + 10, 1, ALL),
    row("system_vgpr_workitem_id", RSRC2 + 11, 2, ALL),
    row("next_free_vgpr", 0, 0, ALL),
    row("next_free_sgpr", 0, 0, ALL),
    row("accum_offset", 0, 0, GFX90A),
    row("reserve_vcc", 0, 0, ALL),
    row("reserve_flat_scratch", 0, 0, Gpus::FlatScratch),
    row("reserve_xnack_mask", 0, 0, Gpus::Within(Gfx8, Gfx12)),
    row("float_round_mode_32", RSRC1 + 12, 2, ALL),
    row("float_round_mode_16_64", RSRC1 + 14, 2, ALL),
    row("float_denorm_mode_32", RSRC1 + 16, 2, ALL),
    row("float_denorm_mode_16_64", RSRC1 + 18, 2, ALL),
    row("dx10_clamp", RSRC1 + 21, 1, BEFORE_GFX12),
    row("ieee_mode", RSRC1 + 23, 1, BEFORE_GFX12),
    row("fp16_overflow", RSRC1 + 26, 1, Gpus::Within(Gfx9, Gfx12)),
    row("tg_split", RSRC3 + 16, 1, GFX90A),
    row("workgroup_processor_mode", RSRC1 + 29, 1, RDNA),
    row("memory_ordered", RSRC1 + 30, 1, RDNA),
    row("forward_progress", RSRC1 + 31, 1, RDNA),
    row("shared_vgpr_count", RSRC3, 4, Gpus::Within(Gfx10, Gfx11)),
    row("inst_pref_size", RSRC3 + 4, 6, Gpus::Within(Gfx11, Gfx11)),
    row("inst_pref_size", RSRC3 + 4, 8, Gpus::Within(Gfx12, Gfx12)),
    row("round_robin_scheduling", RSRC1 + 21, 1, Gpus::Within(Gfx12, Gfx12)),
    row("exception_fp_ieee_invalid_op", RSRC2 + 24, 1, ALL),
    row("exception_fp_denorm_src", RSRC2 + 25, 1, ALL),
    row("exception_fp_ieee_div_zero", RSRC2 + 26, 1, ALL),
    row("exception_fp_ieee_overflow", RSRC2 + 27, 1, ALL),
    row("exception_fp_ieee_underflow", RSRC2 + 28, 1, ALL),
    row("exception_fp_ieee_inexact", RSRC2 + 29, 1, ALL),
    row("exception_int_div_zero", RSRC2 + 30, 1, ALL),
];

/// The field of this name, without its `.amdhsa_`, if the target has it.
pub fn field(target: &Target, name: &str) -> Option<&'static Field> {
    FIELDS.iter().find(|field| field.name == name && field.exists_on(target))
}

/// Sets the first AGPR of a file that holds both kinds: a multiple of 4 from 4 to 256.
pub fn set_first_agpr(bytes: &mut [u8], number: u32) {
    deposit(bytes, RSRC3, 6, (number / 4 - 1).into());
}

impl Field {
    pub fn exists_on(&self, target: &Target) -> bool {
        match self.gpus {
            Gpus::All => true,
            Gpus::Within(first, last) => (first..=last).contains(&target.generation()),
            Gpus::With(feature) => target.has(feature),
            Gpus::Without(feature) => !target.has(feature),
            Gpus::FlatScratch => {
                target.generation() >= Gfx7 && !target.has(feature::ARCHITECTED_FLAT_SCRATCH)
            }
        }
    }

    pub fn most(&self) -> u64 {
        low_bits(self.bits)
    }

    pub fn read(&self, bytes: &[u8]) -> u64 {
        read(bytes, self.at, self.bits)
    }
}

/// `length` bits from bit `at`.
pub fn read(bytes: &[u8], at: u32, length: u32) -> u64 {
    let bit = |at: u32| u64::from(bytes[at as usize / 8] >> (at % 8) & 1);
    (0..length).map(|nth| bit(at + nth) << nth).sum()
}
