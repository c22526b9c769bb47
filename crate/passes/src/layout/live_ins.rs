//! Working out a block's live-ins from those of its successors, in the order that llc lists them.

use rustc_hash::FxHashMap;
use wavemir_analysis::UnitSet;
use wavemir_isa::{LaneMask, PhysReg};
use wavemir_mir::{BlockId, Cursor, Function, InstId, LiveIn, Operand};
use wavemir_target::Reserved;

/// Registers with all their parts. The last takes the place of one that leaves.
#[derive(Default)]
struct Live {
    regs: Vec<PhysReg>,
    places: FxHashMap<PhysReg, usize>,
    /// Every unit that a member has or had.
    units: UnitSet,
}

impl Live {
    fn add(&mut self, reg: PhysReg) {
        self.units.insert(reg);
        for part in [reg].into_iter().chain(reg.sub_regs()) {
            if !self.places.contains_key(&part) {
                self.places.insert(part, self.regs.len());
                self.regs.push(part);
            }
        }
    }

    fn take(&mut self, reg: PhysReg) {
        let Some(place) = self.places.remove(&reg) else { return };
        self.regs.swap_remove(place);
        if let Some(&moved) = self.regs.get(place) {
            self.places.insert(moved, place);
        }
    }

    fn add_listed(&mut self, LiveIn { reg, lanes }: LiveIn) {
        if lanes == LaneMask::ALL || reg.sub_regs().next().is_none() {
            return self.add(reg);
        }
        let is_live =
            |part: &PhysReg| reg.sub_index(*part).is_some_and(|it| it.lanes().overlaps(lanes));
        reg.sub_regs().filter(is_live).for_each(|part| self.add(part));
    }

    fn overwrite(&mut self, reg: PhysReg) {
        if self.units.overlaps(reg) {
            self.units.remove(reg);
            let mut lost: Vec<_> =
                self.regs.iter().copied().filter(|it| it.overlaps(reg)).collect();
            lost.sort_by_cached_key(|&it| (it == reg, it));
            lost.into_iter().for_each(|it| self.take(it));
        }
    }

    fn step_backward(&mut self, f: &Function, head: InstId) {
        let operands = f.bundle(head).flat_map(|inst| &f[inst].operands);
        for operand in operands.clone() {
            match operand.phys() {
                Some(reg) if operand.is_def() => self.overwrite(reg),
                None if operand.is_mask() => {
                    let mut place = 0;
                    while let Some(&reg) = self.regs.get(place) {
                        match f.mask_clobbers(operand, reg) {
                            true => self.take(reg),
                            false => place += 1,
                        }
                    }
                }
                _ => {}
            }
        }
        let reads = operands.filter(|operand| operand.reads_value() && !operand.is_debug());
        reads.filter_map(Operand::phys).for_each(|reg| self.add(reg));
    }
}

/// Lists what is live at the start of the block, whose branches must have been written.
pub fn list_afresh(f: &mut Cursor<'_>, block: BlockId, reserved: &Reserved) {
    let mut live = Live::default();
    f[block].succs().flat_map(|next| &f[next].live_ins).for_each(|&it| live.add_listed(it));
    if f.is_return_block(block) {
        let objects = f.frame.objects().map(|index| &f.frame[index]).filter(|it| it.is_restored);
        let restored = objects.map(|it| it.saved_register).filter(|&reg| reg != PhysReg::NONE);
        restored.for_each(|reg| live.add(reg));
    }
    let heads = f.insts_reversed(block).filter(|&inst| !f[inst].is_bundled);
    heads.for_each(|head| live.step_backward(f, head));
    let mut listed: Vec<_> =
        live.regs.iter().copied().filter(|&it| !reserved.contains(it)).collect();
    let parts: Vec<_> = listed.iter().flat_map(|reg| reg.sub_regs()).collect();
    parts.iter().for_each(|part| _ = live.places.remove(part));
    listed.retain(|reg| live.places.contains_key(reg));
    f.live_ins_mut(block).clear();
    listed.into_iter().for_each(|reg| f.add_live_in(block, reg));
}
