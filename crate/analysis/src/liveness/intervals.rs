//! Live intervals: where each virtual register, and each group of its lanes, holds which value.

use smallvec::SmallVec;
use wavemir_isa::{LaneMask, Opcode, op};
use wavemir_mir::{BlockId, Function, Operand, Site, VReg};

use super::LiveRange;
use super::solver::{Event, EventKind, Memory, Solver};
use crate::{Slot, Slots};

/// An operand that names a register, and where it is written or read.
#[derive(Clone, Copy)]
pub struct Mention {
    pub site: Site,
    pub operand: Operand,
    pub opcode: Opcode,
    pub slot: Slot,
    /// Those that it writes, or needs.
    pub lanes: LaneMask,
    block: BlockId,
}

/// Computes ranges on demand. The cost of one follows its size, not that of the function.
///
/// Lanes are live only where a definition reaches them and a read lies ahead.
pub struct Intervals {
    pub slots: Slots,
    /// Whether, in ranges by lane, `IMPLICIT_DEF` leaves lanes with no value instead of an arbitrary one.
    pub ignores_implicit_defs: bool,
    /// Where, in ranges by lane, lanes of the register that is asked about lose their value.
    pub voids: Vec<(Slot, LaneMask)>,
    mentions: Vec<Mention>,
    solver: Solver,
}

impl Intervals {
    pub fn new(f: &Function) -> Self {
        Self::with_slots(f, Slots::new(f))
    }

    pub fn with_slots(f: &Function, slots: Slots) -> Self {
        let (voids, mentions) = Default::default();
        Self { slots, ignores_implicit_defs: false, voids, mentions, solver: Solver::new(f) }
    }

    /// For a pass that asks about a register again after edits to some of its lanes.
    pub fn remembering(mut self) -> Self {
        self.solver.memory = Some(Memory::default());
        self
    }

    /// The slot at which the operand is written, or read. A PHI reads at the end of a predecessor.
    #[inline]
    pub fn slot_of(&self, f: &Function, site: Site) -> (Slot, BlockId) {
        let (inst, operand) = (&f[site.inst], &f[site]);
        let is_early = operand.is_early_clobber()
            || operand.tied_to().is_some_and(|def| inst[def].is_early_clobber());
        match f.incoming_block(site) {
            Some(block) => (self.slots.end_of(block), block),
            None if is_early => (self.slots.of(site.inst).early(), inst.block),
            None => (self.slots.of(site.inst).register(), inst.block),
        }
    }

    /// The range of the register as a whole. Writing a part of it reads the rest.
    pub fn whole(&mut self, f: &Function, reg: VReg) -> LiveRange {
        self.whole_merging_at(f, reg, &[])
    }

    /// The same, with a new value at the start of each of these blocks that it is live into.
    pub fn whole_merging_at(&mut self, f: &Function, reg: VReg, merges: &[BlockId]) -> LiveRange {
        self.solver.events.clear();
        for &block in merges {
            self.solver.events.push(Event {
                slot: self.slots.start_of(block),
                kind: EventKind::Merge,
                block,
            });
        }
        f.defs(reg).chain(f.uses(reg)).for_each(|site| {
            let (slot, block) = self.slot_of(f, site);
            if f[site].reads_value() {
                self.solver.events.push(Event { slot, kind: EventKind::Read, block });
            }
            if f[site].is_def() {
                self.solver.events.push(Event { slot, kind: EventKind::Write, block });
            }
        });
        self.solver.solve(f, &self.slots)
    }

    /// A range for each group of lanes that the operands tell apart.
    pub fn by_lanes(&mut self, f: &Function, reg: VReg) -> SmallVec<[(LaneMask, LiveRange); 1]> {
        let mut groups: SmallVec<[LaneMask; 8]> =
            SmallVec::from_slice(&[f[reg].class().map_or(LaneMask::ALL, |class| class.lanes())]);
        self.mentions.clear();
        f.defs(reg).chain(f.uses(reg)).for_each(|site| {
            let (operand, (slot, block)) = (f[site], self.slot_of(f, site));
            let (opcode, lanes) = (f[site.inst].opcode, f.needed_lanes(site));
            self.mentions.push(Mention { site, operand, opcode, slot, lanes, block });
            if lanes != LaneMask::ALL {
                divide(&mut groups, lanes);
            }
        });
        self.voids.iter().for_each(|&(_, lanes)| divide(&mut groups, lanes));
        groups.sort_unstable();
        let mut ranges = SmallVec::with_capacity(groups.len());
        groups.iter().for_each(|&lanes| ranges.push((lanes, self.of_lanes(f, lanes))));
        ranges
    }

    /// The definitions, then the uses, of the register last given to `by_lanes`. They are quicker
    /// to read here than in the function, over which they are scattered.
    pub fn mentions(&self) -> &[Mention] {
        &self.mentions
    }

    /// The range of lanes that are always written together.
    fn of_lanes(&mut self, f: &Function, lanes: LaneMask) -> LiveRange {
        self.solver.events.clear();
        for &Mention { operand, opcode, slot, block, lanes: own, .. } in &self.mentions {
            let kind = match (operand.is_def(), own.overlaps(lanes)) {
                (true, true) if self.ignores_implicit_defs && opcode == op::IMPLICIT_DEF => {
                    EventKind::Forget
                }
                (true, true) => EventKind::Write,
                (true, false) if operand.is_undef() => EventKind::Forget,
                (false, true) if operand.reads_value() => EventKind::Read,
                _ => continue,
            };
            self.solver.events.push(Event { slot, kind, block });
        }
        for &(slot, _) in self.voids.iter().filter(|(_, void)| void.contains(lanes)) {
            let block = self.slots.block_at(slot);
            self.solver.events.push(Event { slot, kind: EventKind::Forget, block });
        }
        self.solver.solve(f, &self.slots)
    }
}

/// Splits each group that has both some of these lanes and others.
fn divide(groups: &mut SmallVec<[LaneMask; 8]>, lanes: LaneMask) {
    for index in 0..groups.len() {
        let (inside, outside) = (groups[index] & lanes, groups[index] & !lanes);
        if inside.any() && outside.any() {
            groups[index] = inside;
            groups.push(outside);
        }
    }
}
