//! How many waves of a function fit on one SIMD, and how registers can hold that number down.

use wavemir_isa::{Generation, Target, feature};
use wavemir_mir::Function;
use wavemir_target::budget::{
    most_waves, vector_file, waves_by_sgprs, waves_by_vgprs, waves_by_work_groups, waves_per_simd,
};

pub fn occupancy(function: &Function, sgprs: u32, vgprs: u32) -> u32 {
    let target = &function.target;
    waves_by_work_groups(function, function.info.lds_size)
        .min(waves_by_sgprs(target, sgprs))
        .min(waves_by_vgprs(target, vgprs.max(function.lifted.map_or(0, |lifted| lifted.vgprs))))
        .min(waves_per_simd(function).1)
        .max(1)
}

/// The SGPRs and VGPRs to ask for so that no more waves start than the function is built for.
pub(crate) fn least_registers(function: &Function) -> (u32, u32) {
    let (target, waves) = (&function.target, waves_per_simd(function).1);
    match waves < most_waves(target) {
        true => (least_sgprs(target, waves), least_vgprs(function, waves)),
        false => (0, 0),
    }
}

fn least_sgprs(target: &Target, waves: u32) -> u32 {
    let (total, granule) = match target.generation() {
        Generation::Gfx6 | Generation::Gfx7 => (512, 8),
        Generation::Gfx8 | Generation::Gfx9 => (800, 16),
        _ => return 0,
    };
    let for_traps = if target.has(feature::TRAP_HANDLER) { 16 } else { 0 };
    let for_one_more = (total / (waves + 1)).saturating_sub(for_traps);
    (for_one_more / granule * granule + 1).min(target.addressable_sgprs())
}

fn least_vgprs(function: &Function, waves: u32) -> u32 {
    let (target, (total, usual)) = (&function.target, vector_file(&function.target));
    let (granule, addressable) = match function.info.dynamic_vgpr_block_size {
        block @ (16 | 32) => (block, 8 * block),
        _ => (usual, 256 << u32::from(target.has(feature::GFX90A_INSTS))),
    };
    let share = |waves: u32| total / waves / granule * granule;
    let waves = waves.max(total / addressable.next_multiple_of(granule)).min(most_waves(target));
    match share(waves) == share(most_waves(target)) {
        true => 0,
        false => (share(waves + 1).min(share(waves) - granule) + 1).min(addressable),
    }
}
