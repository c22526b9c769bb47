//! The live ranges of registers that are being edited, and the flags and dead code that follow
//! from them.
//!
//! A range is computed from the code when it is asked for. That of a register which many places
//! name outlasts the removal of a read, too long but safe, until `catch_up`.

use std::rc::Rc;

use smallvec::SmallVec;
use wavemir_analysis::{Intervals, LiveRange, Slot, Slots};
use wavemir_isa::{LaneMask, op};
use wavemir_mir::{
    BlockId, Cursor, Function, IdSet, InstId, NewInst, Operand, Reason, RegFlags, SideTable, Site,
    VReg,
};
use wavemir_target::Reserved;
use wavemir_target::effects::is_safe_to_move;

use super::pair::is_alone;
use super::voids::Voids;
use crate::lower::liveness::intervals::{
    UNCONNECTED_VALUE, mark_definitions, split_unconnected, take_over_from_flags,
};
use crate::{Analyses, Context};

/// llc's `-late-remat-update-threshold`.
const MANY_COPIES: usize = 100;
const MANY_MENTIONS: usize = 500;

const UNREAD: Reason = Reason::new("Nothing that is left reads its result.").overriding();
const ONLY_ENDS_INPUTS: Reason = Reason::new(
    "Nothing that is left reads its result. A KILL stays, so that the physical registers it read are live as far as before.",
)
.overriding();
pub const NO_VALUE: Reason =
    Reason::FLAGS.adds(RegFlags::UNDEF, "Nothing defines the lanes of {reg} that are read here.");
const LIVES_ON: Reason =
    Reason::FLAGS.removes(RegFlags::DEAD, "With a copy gone, the register is read after this.");

#[derive(Clone)]
pub struct Life {
    /// Of the register as a whole, where writing a part reads the rest.
    pub whole: LiveRange,
    /// The values of `whole`, in order.
    pub values: SmallVec<[Slot; 2]>,
    /// Empty if no operand names a part.
    pub by_lanes: Vec<(LaneMask, LiveRange)>,
    pub lanes: LaneMask,
    pub mentions: usize,
    /// How many of the mentions are in copies.
    pub copies: usize,
}

impl Life {
    pub fn groups(&self) -> impl Iterator<Item = (LaneMask, &LiveRange)> {
        let undivided = self.by_lanes.is_empty().then_some((self.lanes, &self.whole));
        self.by_lanes.iter().map(|(lanes, range)| (*lanes, range)).chain(undivided)
    }

    /// The lanes that hold a value at the slot for which the test holds.
    pub fn lanes_where(&self, slot: Slot, test: impl Fn(Slot) -> bool) -> LaneMask {
        let live = self.groups().filter(|(_, range)| range.value_at(slot).is_some_and(&test));
        live.fold(LaneMask::NONE, |all, (lanes, _)| all | lanes)
    }

    pub fn lanes_at(&self, slot: Slot) -> LaneMask {
        self.lanes_where(slot, |_| true)
    }
}

pub struct Lives {
    pub intervals: Intervals,
    pub voids: Voids,
    known: SideTable<VReg, Option<Rc<Life>>>,
    /// Where values of a register have met. As in llc, they count as different even after they have
    /// become the same.
    merges: SideTable<VReg, Vec<BlockId>>,
    /// Registers that have ceased to be live at one of those, and so may have come apart.
    loosened: IdSet<VReg>,
    behind: IdSet<VReg>,
    reserved: Reserved,
}

impl Lives {
    /// `room` says how many instructions may be put before the terminators of a block.
    pub fn new(
        f: &mut Cursor<'_>,
        context: &Context,
        room: &dyn Fn(&Function, BlockId) -> usize,
    ) -> Self {
        let slots = Slots::with_room(f, &|block| room(f, block));
        let mut intervals = Intervals::with_slots(f, slots).remembering();
        if context.alive.contains(Analyses::LIVE_INTERVALS) {
            let mut f = f.because(&crate::lower::liveness::intervals::INTERVALS_REPLACE_KILLS);
            f.vregs().for_each(|reg| f.clear_kills(reg));
        } else {
            take_over_from_flags(f, &mut intervals);
        }
        let (voids, known, merges, loosened, behind) = Default::default();
        Self { intervals, voids, known, merges, loosened, behind, reserved: Reserved::of(f) }
    }

    pub fn slot(&self, inst: InstId) -> Slot {
        self.intervals.slots.of(inst)
    }

    /// The last slot before the operand is read or written.
    pub fn slot_before(&self, f: &Function, site: Site) -> Slot {
        self.intervals.slot_of(f, site).0.previous()
    }

    /// `None` for a value that is made where paths meet.
    pub fn writer(&self, value: Slot) -> Option<InstId> {
        self.intervals.slots.inst_at(value)
    }

    pub fn of(&mut self, f: &Function, reg: VReg) -> Rc<Life> {
        if let Some(life) = &self.known[reg] {
            return life.clone();
        }
        let (mut mentions, mut copies, mut has_parts) = (0, 0, false);
        for site in f.defs(reg).chain(f.uses(reg)) {
            mentions += 1;
            copies += usize::from(f[site.inst].is_copy_like());
            has_parts |= f[site].sub.is_part();
        }
        let whole = self.intervals.whole_merging_at(f, reg, &self.merges[reg]);
        let values = whole.values();
        let starts = values.iter().filter(|value| value.is_boundary());
        let slots = &self.intervals.slots;
        let merges: Vec<_> = starts.filter_map(|&value| slots.block_starting_at(value)).collect();
        if self.merges[reg].iter().any(|&block| whole.value_at(slots.start_of(block)).is_none()) {
            self.loosened.insert(reg);
        }
        self.merges[reg] = merges;
        self.intervals.voids.clear();
        self.intervals.voids.extend(self.voids.of(reg));
        let by_lanes = if has_parts || !self.intervals.voids.is_empty() {
            self.intervals.by_lanes(f, reg).into_vec()
        } else {
            Vec::new()
        };
        let lanes = f[reg].class().map_or(LaneMask::ALL, |class| class.lanes());
        let life = Rc::new(Life { whole, values, by_lanes, lanes, mentions, copies });
        self.known[reg].insert(life).clone()
    }

    pub fn is_in_one_block(&self, f: &Function, life: &Life) -> bool {
        let block_of = |slot: Slot| self.writer(slot).map(|inst| f[inst].block);
        let ends = life.whole.0.first().zip(life.whole.0.last());
        ends.and_then(|(first, last)| block_of(first.start).zip(block_of(last.end)))
            .is_some_and(|(first, last)| first == last)
    }

    pub fn edit(&mut self, reg: VReg) -> Option<&mut Life> {
        self.known[reg].as_mut().map(Rc::make_mut)
    }

    pub fn forget(&mut self, reg: VReg) {
        self.known[reg] = None;
    }

    /// Notes that the guest has become the host. Gives whether its range was too long.
    pub fn hand_over(&mut self, guest: VReg, host: VReg) -> bool {
        self.forget(guest);
        let merges = std::mem::take(&mut self.merges[guest]);
        self.merges[host].extend(merges);
        self.behind.remove(guest)
    }

    /// Notes that an instruction, which is about to go, no longer reads anything.
    pub fn release_reads(&mut self, f: &Function, inst: InstId) {
        for reg in f[inst].uses().filter_map(Operand::virt) {
            let is_behind = self.behind.contains(reg);
            match self.known[reg].as_mut() {
                Some(life)
                    if is_behind || life.copies > MANY_COPIES || life.mentions > MANY_MENTIONS =>
                {
                    let life = Rc::make_mut(life);
                    life.copies = life.copies.saturating_sub(f[inst].is_copy_like().into());
                    self.behind.insert(reg);
                }
                _ => self.forget(reg),
            }
        }
    }

    pub fn erase(&mut self, f: &mut Cursor<'_>, inst: InstId) {
        self.release_reads(f, inst);
        f[inst].defs().filter_map(Operand::virt).for_each(|reg| self.forget(reg));
        f.erase(inst);
    }

    /// Brings the flags of a register's definitions up to date after reads have gone, and parts
    /// values that no longer meet. Gives the instructions that have no live result left.
    pub fn trim(&mut self, f: &mut Cursor<'_>, reg: VReg) -> Vec<InstId> {
        if self.behind.contains(reg) {
            return Vec::new();
        }
        let life = self.of(f, reg);
        let has_dead = mark_definitions(f, &self.intervals, reg, &life.whole);
        let unread = life.values.iter().filter(|&&value| life.whole.is_dead(value));
        let writers = unread.filter_map(|&value| self.writer(value));
        let dead = writers.filter(|&inst| f[inst].defs().all(Operand::is_dead)).collect();
        if (self.loosened.remove(reg) || has_dead) && life.values.len() > 1 {
            let known = f.vregs().len();
            split_unconnected(
                &mut f.because(&UNCONNECTED_VALUE),
                &self.intervals,
                reg,
                &life.whole,
            );
            if f.vregs().len() > known {
                self.forget(reg);
            }
        }
        dead
    }

    /// Erases dead instructions, and then those that only they read.
    pub fn eliminate(&mut self, f: &mut Cursor<'_>, mut dead: Vec<InstId>) {
        let mut sources: Vec<VReg> = Vec::new();
        loop {
            while let Some(inst) = dead.pop() {
                let can_go = is_alone(f, inst)
                    && !f[inst].is_inline_asm()
                    && is_safe_to_move(f, &f[inst], false);
                if can_go && !f[inst].is_erased {
                    let reads = f[inst].operands.iter().filter(|operand| operand.reads_value());
                    let reads: SmallVec<[VReg; 4]> = reads.filter_map(Operand::virt).collect();
                    // Ranges must be known to be kept.
                    reads.iter().for_each(|&reg| drop(self.of(f, reg)));
                    sources.extend(reads);
                    self.erase_dead(f, inst);
                }
            }
            let Some(reg) = sources.pop() else { return };
            dead = self.trim(f, reg);
        }
    }

    fn erase_dead(&mut self, f: &mut Cursor<'_>, inst: InstId) {
        let physical = f[inst].operands.iter().filter(|operand| operand.phys().is_some());
        let is_tracked = |operand: &Operand| {
            operand.reads_value() && operand.phys().is_some_and(|reg| !self.reserved.contains(reg))
        };
        if !physical.clone().any(is_tracked) {
            return self.erase(&mut f.because(&UNREAD), inst);
        }
        let kill = NewInst::new(op::KILL).operands(physical.copied()).flags(f[inst].flags);
        self.release_reads(f, inst);
        f[inst].defs().filter_map(Operand::virt).for_each(|reg| self.forget(reg));
        let kill = f.because(&ONLY_ENDS_INPUTS).replace(inst, kill);
        self.intervals.slots.replace(inst, kill);
    }

    /// Trims the ranges that were left too long.
    pub fn catch_up(&mut self, f: &mut Cursor<'_>) {
        while !self.behind.is_empty() {
            let behind: Vec<VReg> = self.behind.iter().collect();
            for reg in behind {
                self.behind.remove(reg);
                self.forget(reg);
                let dead = self.trim(f, reg);
                self.eliminate(f, dead);
            }
        }
    }

    /// Marks the reads for which `lanes_at` gives no lane. Gives whether there were any.
    pub fn mark_empty_reads(
        &mut self,
        f: &mut Cursor<'_>,
        reg: VReg,
        lanes_at: &dyn Fn(Slot) -> LaneMask,
    ) -> bool {
        let is_empty = |&site: &Site| {
            f[site].reads_value()
                && !lanes_at(self.slot_before(f, site)).overlaps(f[site].sub.lanes())
        };
        let empty: Vec<Site> = f.uses(reg).filter(is_empty).collect();
        for &site in &empty {
            f.because(&NO_VALUE).set_flag(site, RegFlags::UNDEF, true);
            self.forget(reg);
        }
        !empty.is_empty()
    }

    /// Mends the flags of a register that has lost a definition, so that older values reach further.
    pub fn mend(&mut self, f: &mut Cursor<'_>, reg: VReg) {
        self.forget(reg);
        let life = self.of(f, reg);
        self.mark_empty_reads(f, reg, &|slot| life.lanes_at(slot));
        self.revive(f, reg);
    }

    /// Clears the `dead` flags that no longer hold.
    pub fn revive(&mut self, f: &mut Cursor<'_>, reg: VReg) {
        for site in f.defs(reg).filter(|&site| f[site].is_dead()).collect::<Vec<_>>() {
            let slot = self.intervals.slot_of(f, site).0;
            if !self.of(f, reg).whole.is_dead(slot) && !f[site.inst].is_bundled {
                f.because(&LIVES_ON).set_flag(site, RegFlags::DEAD, false);
            }
        }
    }
}
