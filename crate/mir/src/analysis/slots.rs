//! Numbers for the points of a function, in layout order.

use crate::{BlockId, Function, InstId, SideTable};

/// Each block start and each instruction has four slots: its base, where early clobbers are
/// written, where registers are read and written, and where a dead value ends.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Slot(pub u32);

impl Slot {
    pub fn base(self) -> Self {
        Self(self.0 & !3)
    }

    pub fn early(self) -> Self {
        Self(self.base().0 + 1)
    }

    pub fn register(self) -> Self {
        Self(self.base().0 + 2)
    }

    pub fn dead(self) -> Self {
        Self(self.base().0 + 3)
    }

    pub fn previous(self) -> Self {
        Self(self.0 - 1)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Slots {
    of_inst: SideTable<InstId, Slot>,
    of_block: SideTable<BlockId, (Slot, Slot)>,
    /// By slot number over four. `None` at the start of a block.
    insts: Vec<Option<InstId>>,
    blocks: Vec<BlockId>,
}

impl Slots {
    /// The members of a bundle, and debug instructions, share the slot of what comes before them.
    pub fn new(f: &Function) -> Self {
        let mut slots = Self::default();
        for block in f.blocks() {
            let start = slots.end();
            slots.insts.push(None);
            slots.blocks.push(block);
            for inst in f.insts(block) {
                if !f[inst].is_bundled && !f[inst].is_debug() {
                    slots.insts.push(Some(inst));
                }
                slots.of_inst[inst] = Slot(slots.end().0 - 4);
            }
            slots.of_block[block] = (start, slots.end());
        }
        slots
    }

    pub fn end(&self) -> Slot {
        Slot(4 * self.insts.len() as u32)
    }

    #[inline]
    pub fn of(&self, inst: InstId) -> Slot {
        self.of_inst[inst]
    }

    #[inline]
    pub fn start_of(&self, block: BlockId) -> Slot {
        self.of_block[block].0
    }

    /// The start of the next block.
    #[inline]
    pub fn end_of(&self, block: BlockId) -> Slot {
        self.of_block[block].1
    }

    pub fn block_at(&self, slot: Slot) -> Option<BlockId> {
        self.blocks.get(self.blocks.partition_point(|&block| self.end_of(block) <= slot)).copied()
    }

    pub fn block_starting_at(&self, slot: Slot) -> Option<BlockId> {
        self.block_at(slot).filter(|&block| self.start_of(block) == slot)
    }

    /// `None` at the boundary of a block.
    #[inline]
    pub fn inst_at(&self, slot: Slot) -> Option<InstId> {
        *self.insts.get(slot.0 as usize / 4)?
    }
}
