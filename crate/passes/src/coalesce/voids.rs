//! The points where erased copies left lanes with no value.
//!
//! Once such a copy is gone, an older value of those lanes seems to reach the reads after it. llc's
//! ranges remember that it does not, and `rename-independent-subregs` parts registers by them.

use wavemir_analysis::{Slot, Slots};
use wavemir_isa::LaneMask;
use wavemir_mir::{Function, SideTable, VReg, Void};

use super::conflicts::{Fate, Side};

/// A merge looks at each void of its registers. One that is dropped only makes a range longer.
const MOST_VOIDS: usize = 256;

/// Nothing after the slot needs what these lanes of the register held before it.
#[derive(Default)]
pub struct Voids(SideTable<VReg, Vec<(Slot, LaneMask)>>);

impl Voids {
    /// Notes that the sides are about to become `merged`.
    pub fn merge(&mut self, f: &Function, sides: &[Side; 2], merged: VReg) {
        let [host, guest] = sides;
        let mut voids = Vec::new();
        for (own, other) in [(host, guest), (guest, host)] {
            let old = std::mem::take(&mut self.0[own.reg]).into_iter();
            let old = old.map(|(slot, lanes)| (slot, own.place.lanes_to_whole(lanes)));
            let erased = own.values.iter().filter(|value| value.loses_writer());
            let new = erased.filter_map(|value| {
                let forgets = f[value.writer?].defs().any(|def| def.is(own.reg) && def.is_undef());
                let void = if forgets { value.void | !value.written } else { value.void };
                Some((value.slot, void & own.place.lanes_to_whole(own.life.lanes)))
            });
            let idle = old.chain(new).map(|(at, lanes)| (at, lanes & !other.lanes_at(at.dead())));
            voids.extend(idle.filter(|(_, lanes)| lanes.any()));
        }
        // A twin's readers take an older value, which then lives through the voids in between.
        let has_twin = host.values.iter().chain(&guest.values).any(|it| it.fate == Fate::Twin);
        voids.truncate(if has_twin { 0 } else { MOST_VOIDS });
        self.0[merged] = voids;
    }

    pub fn of(&self, reg: VReg) -> &[(Slot, LaneMask)] {
        &self.0[reg]
    }

    /// For a register whose values may now be needed for longer.
    pub fn forget(&mut self, reg: VReg) {
        self.0[reg].clear();
    }

    /// Ties each void to the instruction that follows it.
    pub fn in_code(&self, f: &Function, slots: &Slots) -> Vec<Void> {
        let mut all: Vec<(Slot, VReg, LaneMask)> = Vec::new();
        for reg in f.vregs() {
            all.extend(self.0[reg].iter().map(|&(slot, lanes)| (slot, reg, lanes)));
        }
        all.sort_unstable();
        let mut searched = 0;
        let tie = |(slot, reg, lanes)| {
            let block = slots.block_at(slot);
            let end = slots.rank(slots.end_of(block));
            let inst_at = |rank| slots.inst_at(slots.of_rank(rank)).filter(|&it| !f[it].is_erased);
            let mut ranks = searched.max(slots.rank(slot) + 1)..end;
            searched = ranks.find(|&rank| inst_at(rank).is_some()).unwrap_or(end);
            Void { reg, lanes, block, before: inst_at(searched).filter(|_| searched < end) }
        };
        all.into_iter().map(tie).collect()
    }
}
