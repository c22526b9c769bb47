//! How many registers a function may use, given the waves that must fit on a SIMD.

use wavemir_isa::Generation::*;
use wavemir_isa::{Os, PhysReg, RegFile, Target, feature};
use wavemir_mir::Function;
use wavemir_mir::ir::CallingConv;

const LARGEST_WORKGROUP: u32 = 1024;
const TRAP_HANDLER_SGPRS: u32 = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Budget {
    pub sgprs: u32,
    pub vgprs: u32,
    pub agprs: u32,
}

impl Budget {
    /// The VGPR that gfx908 keeps free for copies to AGPRs.
    pub fn vgpr_for_agpr_copy(&self, f: &Function) -> PhysReg {
        match f.info.vgpr_for_agpr_copy {
            PhysReg::NONE => PhysReg::vgpr(self.vgprs - 1),
            named => named,
        }
    }

    /// The highest aligned tuple of SGPRs, which is set aside until a lower one is known to be free.
    pub fn highest_sgprs(&self, dwords: u32) -> PhysReg {
        let first = (self.sgprs / dwords).saturating_sub(1) * dwords;
        PhysReg::tuple(RegFile::Sgpr, first, dwords).expect("an aligned tuple in the budget")
    }

    pub fn of(f: &Function) -> Self {
        let (target, waves) = (&f.target, waves_per_simd(f));
        let vector = vector_budget(f, waves);
        let (vgprs, agprs) =
            match (target.has(feature::GFX90A_INSTS), f.ir.numbers("amdgpu-agpr-alloc").next()) {
                (true, None) => (vector / 2, vector / 2),
                (true, Some(wanted)) => {
                    let least = wanted.min(256).next_multiple_of(4).min(vector);
                    let vgprs = (vector - least).min(256);
                    (vgprs, (vector - vgprs).min(256))
                }
                (false, _) => (vector, if target.has(feature::MAI_INSTS) { vector } else { 0 }),
            };
        Self { sgprs: scalar_budget(f, waves, has_flat_scratch(f)), vgprs, agprs }
    }
}

/// What sets a budget.
pub enum Limit {
    /// `amdgpu-num-sgpr` or `amdgpu-num-vgpr`.
    Stated,
    /// The waves that must fit on a SIMD.
    Waves,
    Addressable,
}

pub fn limit(f: &Function, is_scalar: bool) -> Limit {
    let (target, waves) = (&f.target, waves_per_simd(f));
    let unstated = |least_waves| match is_scalar {
        true => {
            let hidden = hidden_sgprs(target, has_flat_scratch(f));
            (sgprs_for_waves(target, least_waves) - hidden).min(target.addressable_sgprs())
        }
        false => vgprs_for_waves(target, least_waves),
    };
    let budget = if is_scalar { Budget::of(f).sgprs } else { vector_budget(f, waves) };
    if is_scalar && target.has(feature::SGPR_INIT_BUG) || budget == unstated(1) {
        Limit::Addressable
    } else if budget < unstated(waves.0) {
        Limit::Stated
    } else {
        Limit::Waves
    }
}

pub fn most_waves(target: &Target) -> u32 {
    match target.generation() {
        _ if target.has(feature::GFX90A_INSTS) => 8,
        Gfx6 | Gfx7 | Gfx8 | Gfx9 => 10,
        _ if target.has(feature::GFX10_3_INSTS) => 16,
        _ => 20,
    }
}

/// The most work-items that a workgroup running this function has.
pub fn workgroup_size(f: &Function) -> u32 {
    let convention = f.ir.calling_conv;
    let is_graphics =
        convention.is_shader() && convention.is_entry() && convention != CallingConv::Compute;
    let stated =
        f.ir.numbers("amdgpu-flat-work-group-size")
            .nth(1)
            .filter(|size| (1..=LARGEST_WORKGROUP).contains(size));
    stated.unwrap_or(if is_graphics { f.target.wave_size() } else { LARGEST_WORKGROUP })
}

/// The fewest and the most waves a SIMD that the function is built for.
pub fn waves_per_simd(f: &Function) -> (u32, u32) {
    let target = &f.target;
    let simds = if target.generation() >= Gfx10 && target.has(feature::CUMODE) { 2 } else { 4 };
    let reachable = waves_by_work_groups(f, f.ir.numbers("amdgpu-lds-size").next().unwrap_or(0));
    let needed = workgroup_size(f).div_ceil(target.wave_size()).div_ceil(simds).min(reachable);
    let mut stated = f.ir.numbers("amdgpu-waves-per-eu");
    let (least, most) = (stated.next().unwrap_or(1), stated.next().unwrap_or(most_waves(target)));
    // A request that the work groups cannot meet is dropped whole.
    if (needed..=reachable).contains(&least) && (least..=most_waves(target)).contains(&most) {
        (least, most.min(reachable))
    } else {
        (needed, reachable)
    }
}

/// The LDS that one work group can address.
pub fn addressable_lds(target: &Target) -> u32 {
    match target.generation() {
        _ if target.has(feature::ADDRESSABLELOCALMEMORYSIZE163840) => 160 << 10,
        _ if target.has(feature::ADDRESSABLELOCALMEMORYSIZE65536) => 64 << 10,
        _ => 32 << 10,
    }
}

/// The most waves a SIMD: a work group takes its LDS and a barrier, and all its waves must fit on one compute unit.
pub fn waves_by_work_groups(function: &Function, lds: u32) -> u32 {
    waves_by_group_sizes(function, lds).1
}

/// The same, for the worst and the best of the sizes that its work groups may have.
pub fn waves_by_group_sizes(function: &Function, lds: u32) -> (u32, u32) {
    let target = &function.target;
    let is_rdna = target.generation() >= Gfx10;
    let is_paired = is_rdna && !target.has(feature::CUMODE);
    let simds = if is_rdna && !is_paired { 2 } else { 4 };
    let slots = simds * most_waves(target);
    let by_lds = (addressable_lds(target) << u32::from(is_paired)) / lds.max(1);
    let groups_of = |waves: u32| {
        let barriers = if waves == 1 { slots } else { 16 << u32::from(is_paired) };
        (slots / waves).min(barriers).min(by_lds)
    };
    let largest = workgroup_size(function);
    let stated = function.ir.numbers("amdgpu-flat-work-group-size").next();
    let smallest = stated.filter(|size| (1..=largest).contains(size)).unwrap_or(1);
    let [fewest, most] = [smallest, largest].map(|size| size.div_ceil(target.wave_size()));
    let [of_small, of_large] = [fewest, most].map(|waves| waves * groups_of(waves));
    let best = match groups_of(fewest) {
        _ if of_large >= of_small => of_large,
        // As many groups as of the smallest size, each as large as the free slots allow.
        groups => groups * (slots / groups).min(most),
    };
    let worst = match groups_of(most) {
        groups if groups == 0 || of_large >= of_small => of_small.min(of_large),
        // As many groups as of the largest size, each just too large for one more to fit.
        groups => groups * slots.div_ceil(groups + 1).clamp(fewest, most),
    };
    let [worst, best] =
        [worst / simds, best.div_ceil(simds)].map(|it| it.clamp(1, most_waves(target)));
    (worst, best)
}

pub fn waves_by_sgprs(target: &Target, sgprs: u32) -> u32 {
    target.generation().waves_by_sgprs(sgprs).unwrap_or(most_waves(target))
}

pub fn waves_by_vgprs(target: &Target, vgprs: u32) -> u32 {
    let (total, granule) = vector_file(target);
    (total / vgprs.max(1).next_multiple_of(granule)).clamp(1, most_waves(target))
}

/// The size of a SIMD's file of vector registers, and the step in which waves are given them.
pub fn vector_file(target: &Target) -> (u32, u32) {
    match target.generation() {
        _ if target.has(feature::GFX90A_INSTS) => (512, 8),
        Gfx6 | Gfx7 | Gfx8 | Gfx9 => (256, 4),
        _ if target.has(feature::ALLOCATE1_5XVGPRS) => target.by_wave((1536, 24), (768, 12)),
        _ if target.has(feature::GFX10_3_INSTS) => target.by_wave((1024, 16), (512, 8)),
        _ => target.by_wave((1024, 8), (512, 4)),
    }
}

pub fn addressable_vgprs(target: &Target) -> u32 {
    if target.has(feature::HAS_1024_ADDRESSABLE_VGPRS) {
        1024
    } else {
        256 << u32::from(target.has(feature::GFX90A_INSTS))
    }
}

pub fn vgprs_for_waves(target: &Target, waves: u32) -> u32 {
    let (total, step) = vector_file(target);
    (total / waves / step * step).min(addressable_vgprs(target))
}

/// With those that hardware takes.
pub fn sgprs_for_waves(target: &Target, waves: u32) -> u32 {
    let share = |total: u32, step: u32, cap: u32| {
        let for_traps = if target.has(feature::TRAP_HANDLER) { TRAP_HANDLER_SGPRS } else { 0 };
        ((total / waves).saturating_sub(for_traps) / step * step).min(cap)
    };
    match target.generation() {
        Gfx10 | Gfx11 | Gfx12 => 108,
        Gfx8 | Gfx9 => share(800, 16, 112),
        _ => share(512, 8, 104),
    }
}

/// Where VGPRs and AGPRs are one file, of both together.
pub(crate) fn vector_budget(f: &Function, (least_waves, most): (u32, u32)) -> u32 {
    let target = &f.target;
    let (step, is_unified) = (vector_file(target).1, target.has(feature::GFX90A_INSTS));
    let for_waves = |waves: u32| vgprs_for_waves(target, waves);
    let ceiling = for_waves(least_waves);
    let floor = if most >= most_waves(target) {
        0
    } else {
        for_waves(most + 1).min(for_waves(most) - step) + 1
    };
    let stated = f.ir.numbers("amdgpu-num-vgpr").next().filter(|&count| count != 0);
    stated.map_or(ceiling, |count| {
        count.saturating_mul(1 << u32::from(is_unified)).max(floor).min(ceiling)
    })
}

fn has_flat_scratch(f: &Function) -> bool {
    let is_set_up = f.target.os() == Os::AmdHsa
        && f.ir.calling_conv.is_entry()
        && !f.ir.has_attribute("amdgpu-no-flat-scratch-init");
    is_set_up || f.target.uses_flat_scratch()
}

/// The SGPRs at the top that hardware takes for VCC, the flat scratch base and the XNACK mask.
fn hidden_sgprs(target: &Target, has_flat_scratch: bool) -> u32 {
    match (target.generation(), has_flat_scratch) {
        (Gfx10 | Gfx11 | Gfx12, _) => 2,
        (Gfx8 | Gfx9, true) => 6,
        (Gfx7, true) => 4,
        _ if target.may_use_xnack() => 4,
        _ => 2,
    }
}

pub(crate) fn scalar_budget(
    f: &Function,
    (least_waves, _): (u32, u32),
    has_flat_scratch: bool,
) -> u32 {
    let target = &f.target;
    let ceiling = sgprs_for_waves(target, least_waves);
    let hidden = hidden_sgprs(target, has_flat_scratch);
    let stated = f.ir.numbers("amdgpu-num-sgpr").next().filter(|&count| hidden < count);
    let stated = stated.map(|count| count.max(preloaded_sgprs(f))).filter(|&it| it <= ceiling);
    let total = if target.has(feature::SGPR_INIT_BUG) { 96 } else { stated.unwrap_or(ceiling) };
    (total - hidden).min(target.addressable_sgprs())
}

/// Those that hardware fills before a kernel starts. A request for fewer is raised to these.
fn preloaded_sgprs(f: &Function) -> u32 {
    let Some(given) = &f.info.arguments else { return 0 };
    let arguments = [
        given.private_segment_buffer,
        given.dispatch_ptr,
        given.queue_ptr,
        given.kernarg_segment_ptr,
        given.dispatch_id,
        given.flat_scratch_init,
        given.private_segment_size,
        given.workgroup_id_x,
        given.workgroup_id_y,
        given.workgroup_id_z,
        given.workgroup_info,
        given.private_segment_wave_offset,
        given.implicit_buffer_ptr,
    ];
    let regs = arguments.into_iter().flatten().map(|argument| argument.reg);
    regs.filter(|reg| reg.file() == RegFile::Sgpr).map(PhysReg::dwords).sum()
}
