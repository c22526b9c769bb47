//! llc's rough count of the registers in use, for deciding whether a loop has room for one more value.

use wavemir_isa::op;
use wavemir_mir::{Function, IdSet, InstId, VReg};
use wavemir_target::budget::{self, Budget};

/// Dwords of SGPRs, VGPRs and AGPRs.
#[derive(Clone, Copy, Default)]
pub struct Dwords(pub [i32; 3]);

impl Dwords {
    /// What the function may use and still have the waves that its worst work groups allow.
    pub fn limit(f: &Function) -> Self {
        let (target, own) = (&f.target, Budget::of(f));
        let (waves, _) = budget::waves_by_group_sizes(f, f.info.lds_size);
        let scalars = budget::sgprs_for_waves(target, waves).min(own.sgprs);
        let vectors = budget::vgprs_for_waves(target, waves).min(own.vgprs + own.agprs);
        Self([scalars, vectors, vectors].map(|it| it as i32))
    }

    /// A register that may go in either of two files counts in neither.
    pub fn of(f: &Function, reg: VReg) -> Self {
        let Some(class) = f[reg].class() else { return Self::default() };
        let files = [class.is_sgpr(), class.is_vgpr(), class.is_agpr()];
        Self(files.map(|has| if has { class.dwords() as i32 } else { 0 }))
    }

    pub fn with(self, other: Self, join: fn(i32, i32) -> i32) -> Self {
        Self([0, 1, 2].map(|file| join(self.0[file], other.0[file])))
    }

    pub fn plus(self, other: Self) -> Self {
        self.with(other, |a, b| a + b)
    }

    pub fn minus(self, other: Self) -> Self {
        self.with(other, |a, b| a - b)
    }

    pub fn reaches(self, limit: Self) -> bool {
        (0..3).any(|file| self.0[file] >= limit.0[file])
    }

    /// Whether `more` adds to a file, and brings it to the limit.
    pub fn overflows(self, more: Self, limit: Self) -> bool {
        (0..3).any(|file| more.0[file] > 0 && self.0[file] + more.0[file] >= limit.0[file])
    }
}

/// How the count changes at an instruction. `is_new` says whether a register has not been met yet,
/// and then counts as `arriving` or not at all. The kills of `lengthened` no longer hold.
pub fn change(
    f: &Function,
    id: InstId,
    lengthened: &IdSet<VReg>,
    is_new: &mut dyn FnMut(VReg) -> bool,
    arriving: bool,
) -> Dwords {
    let (inst, mut change) = (&f[id], Dwords::default());
    let count = if inst.opcode == op::IMPLICIT_DEF { 0 } else { inst.opcode.operand_count() };
    for operand in inst.explicit().iter().take(count) {
        let Some(reg) = operand.virt() else { continue };
        let is_killed = operand.is_kill() && !lengthened.contains(reg);
        let (is_new, ends) = (is_new(reg), is_killed || f.only_use(reg).is_some());
        if operand.is_def() || is_new && !ends && arriving {
            change = change.plus(Dwords::of(f, reg));
        } else if !is_new && ends {
            change = change.minus(Dwords::of(f, reg));
        }
    }
    change
}

/// A running count, as a walk goes down through the code.
#[derive(Default)]
pub struct Tally {
    pub now: Dwords,
    seen: rustc_hash::FxHashSet<VReg>,
}

impl Tally {
    pub fn pass(&mut self, f: &Function, inst: InstId, lengthened: &IdSet<VReg>, arriving: bool) {
        let change = change(f, inst, lengthened, &mut |reg| self.seen.insert(reg), arriving);
        self.now = self.now.with(change, |a, b| (a + b).max(0));
    }
}

/// The most that is in use in a block, counting only the registers that it names.
pub fn peak(f: &Function, block: wavemir_mir::BlockId) -> Dwords {
    let (mut live, mut now, mut peak) = (IdSet::default(), Dwords::default(), Dwords::default());
    for inst in f.insts_reversed(block).filter(|&inst| !f[inst].is_debug()) {
        for reg in f[inst].defs().filter_map(|def| def.virt()) {
            match live.remove(reg) {
                true => now = now.minus(Dwords::of(f, reg)),
                false => peak = peak.plus(Dwords::of(f, reg)),
            }
        }
        for reg in f[inst].uses().filter_map(|read| read.virt()).filter(|&reg| live.insert(reg)) {
            now = now.plus(Dwords::of(f, reg));
        }
        peak = peak.with(now, i32::max);
    }
    peak
}
