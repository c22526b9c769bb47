//! The load on the register files before allocation, as llc counts it to foresee occupancy.

use wavemir_analysis::{LiveLanes, Slot};
use wavemir_isa::{LaneMask, RegClass, Target, feature};
use wavemir_mir::Function;

use crate::budget::{
    Budget, scalar_budget, sgprs_for_waves, vector_budget, vgprs_for_waves, waves_by_sgprs,
    waves_by_vgprs, waves_by_work_groups, waves_per_simd,
};

const SCALAR: usize = 0;
const VECTOR: usize = 1;
const ACCUMULATOR: usize = 2;
/// Registers that may become either, which count as VGPRs.
const EITHER: usize = 3;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Load {
    /// By file, the dwords that hold a value.
    dwords: [i32; 4],
    /// By file, all dwords of the tuples that hold one.
    tuples: [i32; 4],
}

fn dword_count(lanes: LaneMask) -> i32 {
    ((lanes.0 | lanes.0 >> 1) & 0x5555_5555_5555_5555).count_ones() as i32
}

impl Load {
    /// Counts a register whose live lanes go from one set to another.
    pub fn change(&mut self, class: RegClass, from: LaneMask, to: LaneMask) {
        let file = match () {
            () if class.is_sgpr() => SCALAR,
            () if class.is_agpr() => ACCUMULATOR,
            () if class.is_vgpr_or_agpr() => EITHER,
            () => VECTOR,
        };
        self.dwords[file] += dword_count(to) - dword_count(from);
        if class.bits() != 32 {
            let width = class.dwords().max(1) as i32;
            self.tuples[file] += (i32::from(to.any()) - i32::from(from.any())) * width;
        }
    }

    /// The larger count of each kind.
    pub fn max(self, other: Self) -> Self {
        self.combined(other, i32::max)
    }

    fn combined(self, other: Self, combine: fn(i32, i32) -> i32) -> Self {
        Self {
            dwords: std::array::from_fn(|file| combine(self.dwords[file], other.dwords[file])),
            tuples: std::array::from_fn(|file| combine(self.tuples[file], other.tuples[file])),
        }
    }

    pub fn sgprs(&self) -> u32 {
        self.dwords[SCALAR].max(0) as u32
    }

    pub fn plain_vgprs(&self) -> u32 {
        (self.dwords[VECTOR] + self.dwords[EITHER]).max(0) as u32
    }

    fn agprs(&self) -> u32 {
        self.dwords[ACCUMULATOR].max(0) as u32
    }

    /// What it takes of the file that limits the waves. Where that is one file, AGPRs follow the VGPRs.
    pub fn vgprs(&self, target: &Target) -> u32 {
        match (self.plain_vgprs(), self.agprs()) {
            (plain, agprs) if agprs > 0 && target.has(feature::GFX90A_INSTS) => {
                plain.next_multiple_of(4) + agprs
            }
            (plain, agprs) => plain.max(agprs),
        }
    }

    /// Of SGPR tuples, and of vector tuples.
    fn tuple_weights(&self) -> [i32; 2] {
        let [scalar, vector, accumulator, either] = self.tuples;
        [scalar, (vector + either).max(accumulator)]
    }

    pub fn waves(&self, target: &Target) -> u32 {
        waves_by_sgprs(target, self.sgprs()).min(waves_by_vgprs(target, self.vgprs(target)))
    }
}

/// The load just before each instruction.
pub struct Loads(Vec<Load>);

impl Loads {
    pub fn new(f: &Function, live: &LiveLanes) -> Self {
        let row = |slot: Slot| slot.0.div_ceil(4) as usize;
        let mut steps = vec![Load::default(); row(live.slots.end()) + 1];
        let mut flips: Vec<(usize, LaneMask)> = Vec::new();
        for (reg, class) in f.vregs().filter_map(|reg| Some((reg, f[reg].class()?))) {
            for (lanes, range) in live.groups(reg) {
                flips.extend(
                    range.0.iter().flat_map(|it| [it.start, it.end].map(|at| (row(at), *lanes))),
                );
            }
            flips.sort_unstable();
            let mut held = LaneMask::NONE;
            for (row, lanes) in flips.drain(..) {
                let next = LaneMask(held.0 ^ lanes.0);
                steps[row].change(class, std::mem::replace(&mut held, next), next);
            }
        }
        for row in 1..steps.len() {
            steps[row] = steps[row].combined(steps[row - 1], |step, so_far| step + so_far);
        }
        Self(steps)
    }

    pub fn before(&self, slot: Slot) -> Load {
        self.0[slot.0 as usize / 4]
    }
}

/// The most that a load may be.
#[derive(Clone, Copy)]
pub struct Ceiling {
    sgprs: u32,
    /// Where VGPRs and AGPRs are one file, of both together.
    vgprs: u32,
}

/// Of each vector file.
const NAMEABLE: u32 = 256;

impl Ceiling {
    /// Beyond it, registers spill.
    pub fn of(f: &Function) -> Self {
        Self { sgprs: Budget::of(f).sgprs, vgprs: vector_budget(f, waves_per_simd(f)) }
    }

    /// The same, as if hardware took the SGPRs for flat scratch.
    pub fn cautious(f: &Function) -> Self {
        Self { sgprs: scalar_budget(f, waves_per_simd(f), true), ..Self::of(f) }
    }

    pub fn for_waves(target: &Target, waves: u32) -> Self {
        let sgprs = sgprs_for_waves(target, waves).min(target.addressable_sgprs());
        Self { sgprs, vgprs: vgprs_for_waves(target, waves) }
    }

    pub fn holds(&self, target: &Target, load: &Load) -> bool {
        load.sgprs() <= self.sgprs
            && load.vgprs(target) <= self.vgprs
            && load.plain_vgprs().max(load.agprs()) <= NAMEABLE
    }

    /// Whether a register of this class is among those that there are too many of.
    pub fn lacks(&self, target: &Target, load: &Load, class: RegClass) -> bool {
        let own = if class.is_agpr() { load.agprs() } else { load.plain_vgprs() };
        match class.is_sgpr() {
            true => load.sgprs() > self.sgprs,
            false => {
                own > self.vgprs.min(NAMEABLE)
                    || target.has(feature::GFX90A_INSTS) && load.vgprs(target) > self.vgprs
            }
        }
    }

    /// Whether one load is lighter than another: by waves, then spills, then tuples, then dwords.
    pub fn prefers(&self, target: &Target, one: &Load, other: &Load) -> bool {
        let is_scalar_bound = |load: &Load| {
            waves_by_sgprs(target, load.sgprs()) < waves_by_vgprs(target, load.vgprs(target))
        };
        let sgprs_first = is_scalar_bound(one) && is_scalar_bound(other);
        let weight = |load: &Load| {
            let scalar_spills = load.sgprs().saturating_sub(self.sgprs);
            let for_spills = scalar_spills.div_ceil(target.wave_size());
            let for_agprs = if target.has(feature::GFX90A_INSTS) { NAMEABLE } else { self.vgprs };
            let vector_spills = (load.vgprs(target) + for_spills).saturating_sub(self.vgprs)
                + (load.plain_vgprs().max(load.agprs()) + for_spills).saturating_sub(NAMEABLE)
                + load.agprs().saturating_sub(for_agprs);
            let [scalar, vector] = load.tuple_weights();
            let rest = match sgprs_first {
                true => (scalar, vector, load.sgprs()),
                false => (vector, scalar, load.vgprs(target)),
            };
            (std::cmp::Reverse(load.waves(target)), vector_spills, scalar_spills, rest)
        };
        weight(one) < weight(other)
    }
}

/// The waves that its attributes, its work groups and its LDS allow.
pub fn possible_waves(f: &Function) -> u32 {
    waves_by_work_groups(f, f.info.lds_size).min(waves_per_simd(f).1)
}

/// The waves that the function is still expected to reach.
pub fn expected_waves(f: &Function) -> u32 {
    f.info.occupancy.filter(|&waves| waves != 0).unwrap_or_else(|| possible_waves(f))
}

/// Of so many expected waves, those that must stay. A function that waits on memory can do with four.
pub fn needed_waves(f: &Function, expected: u32) -> u32 {
    if f.info.memory_bound || f.info.wave_limiter { expected.min(4) } else { expected }
}
