//! How many waves of a function fit on one SIMD.

use wavemir_isa::{Generation, Target, feature};
use wavemir_mir::Function;
use wavemir_target::budget::{most_waves, vector_file, waves_per_simd, workgroup_size};

pub(crate) fn occupancy(function: &Function, sgprs: u32, vgprs: u32) -> u32 {
    let target = &function.target;
    by_work_groups(function)
        .min(by_sgprs(target, sgprs))
        .min(by_vgprs(target, vgprs))
        .min(waves_per_simd(function).1)
        .max(1)
}

fn by_sgprs(target: &Target, sgprs: u32) -> u32 {
    // The most SGPRs for ten waves, for nine, and so on.
    let steps: &[u32] = match target.generation() {
        Generation::Gfx6 | Generation::Gfx7 => &[48, 56, 64, 72, 80],
        Generation::Gfx8 | Generation::Gfx9 => &[80, 88, 100],
        _ => return u32::MAX,
    };
    10 - steps.iter().filter(|&&most| sgprs > most).count() as u32
}

fn by_vgprs(target: &Target, vgprs: u32) -> u32 {
    let (total, granule) = vector_file(target);
    total / vgprs.max(1).next_multiple_of(granule)
}

/// A work group takes its LDS and a barrier, and all its waves must fit on one compute unit.
fn by_work_groups(function: &Function) -> u32 {
    let target = &function.target;
    let is_rdna = target.generation() >= Generation::Gfx10;
    let is_paired = is_rdna && !target.has(feature::CUMODE);
    let simds = if is_rdna && !is_paired { 2 } else { 4 };
    let lds = match target.generation() {
        Generation::Gfx6 => 32 << 10,
        _ if target.has(feature::ADDRESSABLELOCALMEMORYSIZE163840) => 160 << 10,
        _ => (64 << 10) << u32::from(is_paired),
    };
    let slots = simds * most_waves(target);
    let groups_of = |waves: u32| {
        let barriers = if waves == 1 { slots } else { 16 << u32::from(is_paired) };
        (slots / waves).min(barriers).min(lds / function.info.lds_size.max(1))
    };
    let smallest = function.ir.numbers("amdgpu-flat-work-group-size").next().unwrap_or(1).max(1);
    let [fewest, most] =
        [smallest, workgroup_size(function)].map(|size| size.div_ceil(target.wave_size()));
    let best = (fewest..=most).map(|waves| waves * groups_of(waves)).max().unwrap_or(slots);
    best.div_ceil(simds)
}
